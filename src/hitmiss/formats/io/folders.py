"""A folder, an archive or a lone file, as one set of named files."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.progress import track
from hitmiss.base.text import without_stray_bytes
from hitmiss.formats.io.decoding import (
    BLOCK_BYTES,
    decode,
    read_bytes,
    read_text,
    read_text_blocks,
    reading,
)

_NOTE = re.compile(r"(^|/)(ImageSets/|(readme(\.\w+)?|labelmap)\.txt$)", re.IGNORECASE)


@dataclass(frozen=True)
class Folder:
    path: Path
    """What the user named."""
    root: Path
    names: Sequence[str]
    """Relative to `root`, with forward slashes, sorted."""
    encoding: str
    unpacked: Mapping[str, bytes] | None = None
    """For an archive: the files that may hold annotations."""

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def files(self, *suffixes: str) -> Sequence[str]:
        """Those of one kind. A file that was named on its own counts whatever its suffix."""
        names = self.with_suffix(*suffixes) if self.path == self.root else self.names
        if self.names and not names:
            raise InputError(
                f"{self.path}: holds no {suffixes[0]} file: {format_some(self.names)}."
            )
        return names

    def only_file(self, *suffixes: str) -> str:
        names = self.files(*suffixes)
        if len(names) != 1:
            raise InputError(
                f"{self.path}: name one {suffixes[0]} file. It has: {format_some(names)}."
            )
        return names[0]

    def text(self, name: str) -> str:
        if self.unpacked is None:
            return read_text(self._prefix + name, self.encoding)
        return decode(self.unpacked[name], self.place(name), self.encoding)

    def data(self, name: str) -> bytes:
        return read_bytes(self._prefix + name) if self.unpacked is None else self.unpacked[name]

    def start(self, name: str) -> str:
        """The first block that is not blank, good enough to tell the format in any encoding."""
        if self.unpacked is not None:
            return decode(
                self.unpacked[name].lstrip()[:BLOCK_BYTES], name, self.encoding, "replace"
            )
        blocks = read_text_blocks(self.root / name, self.encoding, "replace")
        return next((block for block in blocks if block.strip()), "")

    def blocks(self, name: str) -> Iterator[str]:
        if self.unpacked is None:
            return read_text_blocks(self.root / name, self.encoding)
        text = self.text(name)
        return (text[start : start + BLOCK_BYTES] for start in range(0, len(text), BLOCK_BYTES))

    def place(self, name: str) -> str:
        return without_stray_bytes(self._prefix + name.replace("/", os.sep))

    @cached_property
    def _prefix(self) -> str:
        """Joining paths is slow enough to show over thousands of small files."""
        return str(self.root / "_")[:-1]

    def with_progress(self, names: Sequence[str]) -> Iterator[str]:
        return track(names, f"Reading {self.path.name}", len(names))

    def texts(self, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        return ((name, self.text(name)) for name in self.with_progress(names))


def open_folder(path: Path, encoding: str) -> Folder:
    if path.is_dir():
        with reading(path, encoding):
            return Folder(path, path, list_files(path), encoding)
    return Folder(path, path.parent, [path.name], encoding)


def list_files(root: Path) -> list[str]:
    """Every file below a folder, without hidden ones. Linked folders are entered once."""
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
    """Text that exports put beside annotations of any format."""
    return bool(_NOTE.search(name))


def image_keys(names: Sequence[str]) -> dict[str, str]:
    """The image that each file describes: its path, less the suffix and the folders all share."""
    first, last = min(names, default=""), max(names, default="")
    ends = [index + 1 for index, letter in enumerate(first) if letter == "/"]
    shared = max((end for end in ends if last.startswith(first[:end])), default=0)
    return {name: without_stray_bytes(posixpath.splitext(name[shared:])[0]) for name in names}
