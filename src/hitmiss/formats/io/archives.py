"""Zip and tar archives, read in memory. Nothing is written to disk."""

import lzma
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import webencodings

from hitmiss.base.errors import InputError
from hitmiss.base.progress import track
from hitmiss.formats.io.decoding import BLOCK_BYTES, limit_unpacking, open_unpacked, reading
from hitmiss.formats.io.folders import Folder, is_hidden

_ANNOTATION_SUFFIXES = (".xml", ".txt", ".json", ".names", ".labels", ".yaml", ".yml")

_Members = Iterator[tuple[str, bytes]]


def open_archive(path: Path, encoding: str, *, is_zip: bool) -> Folder:
    members = _zip_members(path, encoding) if is_zip else _tar_members(path)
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
    names = sorted(name for name in files if not any(map(is_hidden, name.split("/"))))
    return Folder(path, path, names, encoding, files)


def _is_wanted(name: str) -> bool:
    return name.lower().endswith(_ANNOTATION_SUFFIXES)


def _zip_members(path: Path, encoding: str) -> _Members:
    # Windows writes the names in the machine's own encoding, without saying which.
    codec = webencodings.lookup(encoding).codec_info.name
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


def _tar_members(path: Path) -> _Members:
    packed, unpacked = path.stat().st_size, 0
    stream: Any
    with open_unpacked(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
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
