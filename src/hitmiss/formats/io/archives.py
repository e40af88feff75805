"""Zip and tar archives, read in memory. Nothing is written to disk."""

import lzma
import posixpath
import tarfile
import threading
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.base.names import is_image_name
from hitmiss.base.progress import track
from hitmiss.formats.io.decoding import (
    BLOCK_BYTES,
    TEXT_SUFFIXES,
    XML_SUFFIXES,
    YAML_SUFFIXES,
    archive_kind,
    file_size,
    find_encoding,
    limit_unpacking,
    open_unpacked,
    reading,
)
from hitmiss.formats.io.folders import Folder, is_hidden
from hitmiss.formats.io.temporary import regular_file

_ANNOTATION_SUFFIXES = (
    *(*XML_SUFFIXES, *TEXT_SUFFIXES, *YAML_SUFFIXES),
    *(".json", ".jsonl", ".names", ".labels"),
)
_MAX_LINKS_IN_A_CHAIN = 8
_FAULTS = (
    *(tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error),
    *(EOFError, RuntimeError, ValueError),
)

_Members = Iterator[tuple[str, bytes]]


def open_archive(
    path: Path, encoding: str, wanted: tuple[str, ...] = _ANNOTATION_SUFFIXES
) -> Folder:
    """Unpack the files whose suffix is `wanted`, and list the others."""
    links: dict[str, str] = {}
    is_zip = archive_kind(path) == "zip"
    members = (
        ZippedFiles(path, encoding).members(wanted) if is_zip else _tar_members(path, links, wanted)
    )
    with _unpacking(path):
        members = track(members, Message("Unpacking {name}", name=path.name), None)
        files = {_plain_name(name): data for name, data in members}
    return _as_folder(path, encoding, files | _linked_files(path, files, links, wanted))


class ZippedFiles(Mapping[str, bytes]):
    """A zip's files, each unpacked when it is asked for, so that they need not fit in memory."""

    def __init__(self, path: Path, encoding: str) -> None:
        self._path, self._encoding, self._packed_bytes = path, encoding, file_size(path)
        self._lock = threading.Lock()
        # Windows writes the names in the machine's own encoding, without saying which.
        codec = find_encoding(encoding).codec_info.name
        self._open = partial(
            zipfile.ZipFile, regular_file(path), metadata_encoding=None if "utf" in codec else codec
        )
        with _unpacking(path):
            self._archive = self._open()
        files = (one for one in self._archive.infolist() if not one.filename.endswith("/"))
        self._members = {_plain_name(one.filename): one for one in files}

    def members(self, wanted: tuple[str, ...]) -> _Members:
        """Yield every name, with its content if its suffix is `wanted`. Then close the zip."""
        with self._archive:
            chosen = {
                name: one for name, one in self._members.items() if name.lower().endswith(wanted)
            }
            size = sum(one.file_size for one in chosen.values())
            limit_unpacking(self._path, self._packed_bytes, size)
            yield from ((name, b"") for name in self if name not in chosen)
            for name, member in chosen.items():
                with self._archive.open(member) as file:
                    yield name, file.read(member.file_size)

    def as_folder(self) -> Folder:
        return _as_folder(self._path, self._encoding, self)

    def close(self) -> None:
        """Keep the zip open only during a read from now on, so that Windows does not lock it."""
        self._archive.close()

    def __getitem__(self, name: str) -> bytes:
        member, place = self._members[name], self._path / name
        limit_unpacking(place, self._packed_bytes, member.file_size)
        with self._lock, _unpacking(place), ExitStack() as opened:
            archive = self._archive if self._archive.fp else opened.enter_context(self._open())
            return opened.enter_context(archive.open(member)).read(member.file_size)

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except InputError:
            raise
        except _FAULTS as error:
            raise InputError(
                "{path}: the archive is truncated, damaged or locked ({cause!s:.100}).",
                path=path,
                cause=error,
            ) from None


def _as_folder(path: Path, encoding: str, files: Mapping[str, bytes]) -> Folder:
    names = sorted(name for name in files if not any(map(is_hidden, name.split("/"))))
    return Folder(path, path, names, encoding, files)


def _plain_name(name: str) -> str:
    return name.replace("\\", "/").lstrip("/")


def _tar_members(path: Path, links: dict[str, str], wanted: tuple[str, ...]) -> _Members:
    """Yield the files, and fill `links` with the name and the target of each link."""
    packed, unpacked = file_size(path), 0
    stream: Any
    with open_unpacked(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.issym() or member.islnk():
                start = posixpath.dirname(member.name) if member.issym() else ""
                links[member.name] = posixpath.normpath(posixpath.join(start, member.linkname))
            if not member.isfile():
                continue
            file = archive.extractfile(member) if member.name.lower().endswith(wanted) else None
            unpacked += member.size if file else 0
            limit_unpacking(path, packed, unpacked)
            yield member.name, file.read() if file else b""
        # A tar file ends in two blocks of zeros. The library takes a cut between files for an end.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise InputError("{path}: is truncated or damaged, and cannot be unpacked.", path=path)
        # Only at its end does a packed file verify its checksum.
        while stream.read(BLOCK_BYTES):
            pass


def _linked_files(
    path: Path, files: dict[str, bytes], links: dict[str, str], wanted: tuple[str, ...]
) -> dict[str, bytes]:
    """Give what each link stands for, under its own name. Only the archive is searched."""
    if not links:
        return {}
    stored = {posixpath.normpath(name): data for name, data in files.items()}
    targets = {posixpath.normpath(name): target for name, target in links.items()}
    names, packed = sorted(stored), file_size(path)
    linked, size = {}, 0
    for link, target in links.items():
        for _ in range(_MAX_LINKS_IN_A_CHAIN):
            target = targets.get(target, target)
        # "0" is the character after "/".
        below = names[bisect_left(names, f"{target}/") : bisect_left(names, f"{target}0")]
        found = [target] if target in stored else below
        if is_image_name(link) and not found and not link.lower().endswith(wanted):
            linked[link] = b""
        elif not found and _may_hold_annotations(link, wanted):
            raise InputError(
                "{path}: {link!r:.200} is a link to {target!r:.200}, which is not in the archive. "
                "Pack the files themselves, as `tar -h` does.",
                path=path,
                link=link,
                target=target,
            )
        for name in found:
            linked[link + name.removeprefix(target)] = stored[name]
            size += len(stored[name]) + tarfile.BLOCKSIZE
        limit_unpacking(path, packed, size)
    return linked


def _may_hold_annotations(link: str, wanted: tuple[str, ...]) -> bool:
    """Tell a file of annotations, or a folder that is not named for images."""
    name = posixpath.basename(link).lower()
    return not is_hidden(name) and (
        name.endswith(wanted) or not ("." in name or "images" in link.lower())
    )
