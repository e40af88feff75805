"""A folder, an archive or a lone file, as one set of named files."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.base.progress import track
from hitmiss.base.text import without_stray_bytes
from hitmiss.formats.io.decoding import (
    BLOCK_BYTES,
    decode,
    read_bytes,
    read_text_blocks,
    reading,
)

_NOTE = re.compile(r"(^|/)(ImageSets/|(readme(\.\w+)?|labelmap)\.txt$)", re.IGNORECASE)


@dataclass(frozen=True)
class Folder:
    """Some files, and the ways to read each by its name."""

    path: Path
    """What the user named."""
    root: Path
    names: Sequence[str]
    """Relative to `root`, with forward slashes, sorted."""
    encoding: str
    unpacked: Mapping[str, bytes] | None = None
    """For an archive: the files that may hold annotations."""

    @property
    def is_one_file(self) -> bool:
        """Whether the user named a file, and not a folder or an archive."""
        return self.path != self.root

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def files(self, *suffixes: str) -> Sequence[str]:
        """List the files of one kind. One that was named on its own counts whatever its suffix."""
        names = self.names if self.is_one_file else self.with_suffix(*suffixes)
        if self.names and not names:
            raise InputError(
                "{path}: holds no {suffix} file: {names}.",
                path=self.path,
                suffix=suffixes[0],
                names=format_some(self.names),
            )
        return names

    def only_file(self, *suffixes: str) -> str:
        names = self.files(*suffixes)
        if len(names) != 1:
            raise InputError(
                "{path}: name one {suffix} file. It has: {names}.",
                path=self.path,
                suffix=suffixes[0],
                names=format_some(names),
            )
        return names[0]

    def data(self, name: str) -> bytes:
        if self.unpacked is not None:
            return self.unpacked[name]
        return read_bytes(self._prefix + name, is_one_of_many=len(self.names) > 1)

    def text(self, name: str) -> str:
        return decode(self.data(name), self.place(name), self.encoding)

    def texts(self, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield each name with its text, and show progress."""
        return ((name, self.text(name)) for name in self.with_progress(names))

    def blocks(self, name: str) -> Iterator[str]:
        """Yield a file's text in pieces."""
        if self.unpacked is None:
            return read_text_blocks(self.root / name, self.encoding)
        text = self.text(name)
        return (text[start : start + BLOCK_BYTES] for start in range(0, len(text), BLOCK_BYTES))

    def start(self, name: str) -> str:
        """Read the first block that is not blank, in any encoding, to tell the format."""
        if self.unpacked is not None:
            head = self.unpacked[name].lstrip()[:BLOCK_BYTES]
            return decode(head, name, self.encoding, "replace")
        blocks = read_text_blocks(self.root / name, self.encoding, "replace")
        return next((block for block in blocks if block.strip()), "")

    def place(self, name: str) -> str:
        """Give a file's path, for messages."""
        return without_stray_bytes(self._prefix + name.replace("/", os.sep))

    def with_progress(self, names: Sequence[str]) -> Iterator[str]:
        return track(names, Message("Reading {name}", name=self.path.name), len(names))

    @cached_property
    def _prefix(self) -> str:
        # Joining paths is slow enough to show over thousands of small files.
        return str(self.root / "_")[:-1]


def open_folder(path: Path, encoding: str) -> Folder:
    """List a folder's files, or take one file for a folder of its own."""
    if path.is_dir():
        with reading(path):
            return Folder(path, path, list_files(path), encoding)
    return Folder(path, path.parent, [path.name], encoding)


def list_files(root: Path) -> list[str]:
    """List every file below a folder, without hidden ones. Linked folders are entered once."""
    found, waiting, seen = [], [""], set()
    while waiting:
        prefix = waiting.pop()
        if (real := os.path.realpath(root / prefix)) in seen:
            continue
        seen.add(real)
        with os.scandir(real) as entries:
            for entry in entries:
                if is_hidden(entry.name):
                    continue
                if entry.is_dir():
                    waiting.append(f"{prefix}{entry.name}/")
                else:
                    found.append(prefix + entry.name)
    return sorted(found)


def is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name not in (".", ".."))


def is_note(name: str) -> bool:
    """Tell the text that exports put beside annotations of any format."""
    return bool(_NOTE.search(name))


def image_keys(names: Sequence[str]) -> dict[str, str]:
    """Map each file to its image: its path, less the suffix and the folders that all share."""
    first, last = min(names, default=""), max(names, default="")
    ends = [index + 1 for index, letter in enumerate(first) if letter == "/"]
    shared = max((end for end in ends if last.startswith(first[:end])), default=0)
    return {name: without_stray_bytes(posixpath.splitext(name[shared:])[0]) for name in names}
