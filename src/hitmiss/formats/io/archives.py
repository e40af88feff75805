"""Zip and tar archives, read in memory. Nothing is written to disk."""

import lzma
import posixpath
import tarfile
import zipfile
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.base.file_names import is_image_name
from hitmiss.base.progress import track
from hitmiss.formats.io.decoding import (
    BLOCK_BYTES,
    find_encoding,
    limit_unpacking,
    open_unpacked,
    reading,
)
from hitmiss.formats.io.folders import Folder, is_hidden

_ANNOTATION_SUFFIXES = (".xml", ".txt", ".json", ".names", ".labels", ".yaml", ".yml")

_LONGEST_CHAIN = 8

_Members = Iterator[tuple[str, bytes]]


def open_archive(path: Path, encoding: str, *, is_zip: bool) -> Folder:
    links: dict[str, str] = {}
    members = _zip_members(path, encoding) if is_zip else _tar_members(path, links)
    with reading(path, encoding):
        try:
            files = {
                name.replace("\\", "/").lstrip("/"): data
                for name, data in track(members, f"Unpacking {path.name}", None)
            }
        except InputError:
            raise
        except (tarfile.TarError, zipfile.error, lzma.LZMAError, RuntimeError, ValueError) as error:
            raise InputError(
                f"{path}: the archive is truncated, damaged or locked ({str(error)[:100]})."
            ) from None
    files |= _linked_files(path, files, links)
    names = sorted(name for name in files if not any(map(is_hidden, name.split("/"))))
    return Folder(path, path, names, encoding, files)


def _is_wanted(name: str) -> bool:
    return name.lower().endswith(_ANNOTATION_SUFFIXES)


def _zip_members(path: Path, encoding: str) -> _Members:
    # Windows writes the names in the machine's own encoding, without saying which.
    codec = find_encoding(encoding).codec_info.name
    with zipfile.ZipFile(path, metadata_encoding=None if "utf" in codec else codec) as archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        size = sum(member.file_size for member in members if _is_wanted(member.filename))
        limit_unpacking(path, path.stat().st_size, size)
        for member in members:
            if not _is_wanted(member.filename):
                yield member.filename, b""
                continue
            with archive.open(member) as file:
                yield member.filename, file.read(member.file_size)


def _tar_members(path: Path, links: dict[str, str]) -> _Members:
    """Fills `links` with the name and the target of each link."""
    packed, unpacked = path.stat().st_size, 0
    stream: Any
    with open_unpacked(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.issym() or member.islnk():
                start = posixpath.dirname(member.name) if member.issym() else ""
                links[member.name] = posixpath.normpath(posixpath.join(start, member.linkname))
            if not member.isfile():
                continue
            file = archive.extractfile(member) if _is_wanted(member.name) else None
            unpacked += member.size if file else 0
            limit_unpacking(path, packed, unpacked)
            yield member.name, file.read() if file else b""
        # A tar file ends in two blocks of zeros. The library takes a cut between files for an end.
        rest = archive.fileobj.read(tarfile.BLOCKSIZE)
        if rest != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("its end is missing")
        # Reading on to the end makes gzip verify its checksum.
        while stream.read(BLOCK_BYTES):
            pass


def _linked_files(path: Path, files: dict[str, bytes], links: dict[str, str]) -> dict[str, bytes]:
    """What each link stands for, under its own name. Targets are sought in the archive alone."""
    if not links:
        return {}
    stored = {posixpath.normpath(name): data for name, data in files.items()}
    targets = {posixpath.normpath(name): target for name, target in links.items()}
    names, packed = sorted(stored), path.stat().st_size
    linked, size = {}, 0
    for link, target in links.items():
        for _ in range(_LONGEST_CHAIN):
            target = targets.get(target, target)
        # "0" is the character after "/".
        below = names[bisect_left(names, f"{target}/") : bisect_left(names, f"{target}0")]
        found = [target] if target in stored else below
        if is_image_name(link) and not found:
            linked[link] = b""
        elif not found and _may_hold_annotations(link):
            raise InputError(
                f"{path}: {link[:200]!r} is a link to {target[:200]!r}, which is not in the "
                "archive. Pack the files themselves, as `tar -h` does."
            )
        for name in found:
            linked[link + name.removeprefix(target)] = stored[name]
            size += len(stored[name]) + tarfile.BLOCKSIZE
        limit_unpacking(path, packed, size)
    return linked


def _may_hold_annotations(link: str) -> bool:
    """A file of annotations, or a folder that is not named for images."""
    name = posixpath.basename(link).lower()
    return not is_hidden(name) and (
        _is_wanted(name) or not ("." in name or "images" in link.lower())
    )
