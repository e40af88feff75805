"""Opening a user's file: its bytes, unpacked if need be, and its text."""

import codecs
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO

import webencodings

from hitmiss.base.errors import InputError
from hitmiss.base.language import N_, Message
from hitmiss.base.limits import ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO, MAX_UNPACKED_BYTES
from hitmiss.formats.io.temporary import regular_file

BLOCK_BYTES = 1 << 17

PACKED_SUFFIXES = (".gz", ".xz", ".bz2")
XML_SUFFIXES = (".xml",)
TEXT_SUFFIXES = (".txt",)
YAML_SUFFIXES = (".yaml", ".yml")
JSON_SUFFIXES = tuple(
    kind + end for kind in (".json", ".jsonl", ".ndjson") for end in ("", *PACKED_SUFFIXES)
)
TABLE_SUFFIXES = (
    *(kind + end for kind in (".csv", ".tsv") for end in ("", *PACKED_SUFFIXES)),
    *(".parquet", ".pq", ".xlsx", ".xlsm", ".xls"),
)

# How the binary kinds of table start. A workbook is a zip.
PARQUET_MARK, ZIP_MARK, OLD_EXCEL_MARK = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
NPY_MARK = b"\x93NUMPY"

_EMPTY_ZIP_MARK = b"PK\x05\x06"
_HEAD_BYTES = 512
# Each group is named after the module that unpacks it.
_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<lzma>\xfd7zXZ\0)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8))"
)
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x19]")
_BINARY_KINDS = {
    rb"\xff\xd8\xff|\x89PNG": N_("It is an image."),
    rb"%PDF": N_("It is a PDF document."),
    rb"PK\x03\x04|Rar!|7z\xbc\xaf|\(\xb5/\xfd|.{257}ustar": N_(
        "It is an archive. Unpack it first."
    ),
    rb"\x80[\x02-\x05]": N_("It is a pickle, which is never opened. Save it as JSON or CSV."),
    # No control character, and a run of ASCII.
    rb"(?!(..){0,2000}?[\0-\x08]\0)(..){0,40}?([\t-~]\0){3}": N_(
        "If it is UTF-16, add --encoding=utf-16le."
    ),
}


def read_text(path: Path | str, encoding: str) -> str:
    """Read a file as text. A byte-order mark overrides `encoding`, and a binary file is refused."""
    return decode(read_bytes(path), path, encoding)


def read_text_blocks(path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    """Read the same text in pieces, so that a large file is never in memory whole."""
    with reading(path), open_unpacked(path) as file:
        head = file.read(BLOCK_BYTES)
        blocks = chain([head], iter(partial(file.read, BLOCK_BYTES), b""))
        try:
            for text in webencodings.iter_decode(blocks, find_encoding(encoding), errors)[0]:
                yield _without_nul(text, path, head, errors)
        except UnicodeError as error:
            raise _undecodable(path, head, getattr(error, "encoding", encoding)) from None


def decode(data: bytes, name: Path | str, encoding: str, errors: str = "strict") -> str:
    """Turn a file's bytes into text. With `errors="replace"`, nothing is refused."""
    try:
        text: str = webencodings.decode(data, find_encoding(encoding), errors)[0]
    except UnicodeError as error:
        raise _undecodable(name, data, getattr(error, "encoding", encoding)) from None
    except MemoryError as error:
        raise _unreadable(name, error) from None
    return _without_nul(text, name, data, errors)


def read_bytes(path: Path | str, *, is_one_of_many: bool = False) -> bytes:
    """Read a whole file, unpacked."""
    # Over thousands of small files, a check for a pipe, a buffer or a `Path` for each would show.
    try:
        with io.FileIO(regular_file(path, check=not is_one_of_many)) as file:
            data = file.readall()
        packed = _PACKED.match(data)
        return _Unpacked(io.BytesIO(data), str(packed.lastgroup), path).read() if packed else data
    except (OSError, MemoryError) as error:
        raise _unreadable(path, error) from None


def first_bytes(path: Path) -> bytes:
    """Read enough of a file, unpacked, to tell what it holds."""
    with reading(path), open_unpacked(path) as file:
        return file.read(_HEAD_BYTES)


def is_binary_table(path: Path) -> bool:
    return first_bytes(path).startswith((PARQUET_MARK, ZIP_MARK, OLD_EXCEL_MARK))


def archive_kind(path: Path) -> str | None:
    """Tell a "zip" or a "tar" by its first bytes."""
    start = first_bytes(path)
    if start.startswith((ZIP_MARK, _EMPTY_ZIP_MARK)):
        return "zip"
    return "tar" if start[257:262] == b"ustar" else None


def file_size(path: Path) -> int:
    """Give a file's size in bytes, as it is stored."""
    with reading(path):
        return Path(regular_file(path)).stat().st_size


def open_binary(path: Path | str) -> io.BufferedReader:
    """Open a file as it is stored. Call it inside `reading`."""
    return Path(regular_file(path)).open("rb")


@contextmanager
def open_unpacked(path: Path | str) -> Iterator["IO[bytes] | _Unpacked"]:
    """Open a file, through gzip, xz or bzip2 if it is packed. Call it inside `reading`."""
    with open_binary(path) as file:
        packed = _PACKED.match(file.peek(_HEAD_BYTES))
        yield _Unpacked(file, str(packed.lastgroup), path) if packed else file


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn what can go wrong in reading a file into one message."""
    try:
        yield
    except (OSError, MemoryError) as error:
        raise _unreadable(path, error) from None


@cache
def find_encoding(name: str) -> webencodings.Encoding:
    """Find an encoding by its name on the web or in Python."""
    if known := webencodings.lookup(name):
        return known
    try:
        # This refuses the codecs that are not for text, such as `zlib`.
        "".encode(name)
        return webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise InputError(
            "There is no encoding {name!r}. Use one such as utf-8, gbk, big5, shift_jis, euc-kr or "
            "windows-1252.",
            name=name,
        ) from None


def limit_unpacking(path: Path | str, packed: int, unpacked: int) -> None:
    """Refuse a file that unpacks past the limits. Both sizes are in bytes."""
    if unpacked > min(max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed), MAX_UNPACKED_BYTES):
        raise InputError(
            "{path}: unpacks to more than the limit of {ratio} times its size, or {limit} GB. If "
            "you trust it, unpack it yourself.",
            path=path,
            ratio=MAX_PACKING_RATIO,
            limit=MAX_UNPACKED_BYTES >> 30,
        )


class _Unpacked:
    """A packed file's content. It counts as it reads, and so refuses before memory is full."""

    def __init__(self, packed: IO[bytes], library: str, path: Path | str) -> None:
        module = import_module(library)
        self._packed, self._path, self._file = packed, path, module.open(packed)
        self._faults = (EOFError, OSError, getattr(module, "LZMAError", zlib.error))

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(iter(partial(self.read, BLOCK_BYTES), b""))
        try:
            data: bytes = self._file.read(size)
            # xz and bzip2 take a damaged stream, after a sound one, for the end. Zeros are padding.
            if len(data) < size and any(self._packed.read(BLOCK_BYTES)):
                raise EOFError
        except self._faults:
            raise InputError(
                "{path}: is truncated or damaged, and cannot be unpacked.", path=self._path
            ) from None
        limit_unpacking(self._path, self._packed.tell(), self._file.tell())
        return data


def _unreadable(path: Path | str, error: OSError | MemoryError) -> InputError:
    if isinstance(error, MemoryError):
        return InputError("{path}: does not fit in memory. Split it into parts.", path=path)
    if isinstance(error, FileNotFoundError):
        return InputError("{path}: there is no such file or folder.", path=path)
    return InputError("{path}: cannot be read ({cause}).", path=path, cause=error.strerror or error)


def _without_nul(text: str, name: Path | str, data: bytes, errors: str) -> str:
    if errors == "strict" and "\0" in text:
        raise _binary_error(name, data)
    return text


def _undecodable(name: Path | str, data: bytes, encoding: str) -> InputError:
    """Advise another encoding, unless no encoding would make text of the file."""
    is_binary = _CONTROL_BYTE.search(data, 0, BLOCK_BYTES) or _binary_kind(data)
    if is_binary and not encoding.startswith("utf-16"):
        return _binary_error(name, data)
    if encoding == "utf-8":
        return InputError(
            "{path}: is not utf-8 text. Name its encoding, such as --encoding=gbk for simplified "
            "Chinese or --encoding=big5 for traditional.",
            path=name,
        )
    return InputError(
        "{path}: is not {encoding} text. --encoding applies to all files. If they differ, save "
        "them as UTF-8.",
        path=name,
        encoding=encoding,
    )


def _binary_error(name: Path | str, data: bytes) -> InputError:
    return InputError(
        "{path}: is a binary file, not text. {hint}", path=name, hint=_binary_kind(data)
    )


def _binary_kind(data: bytes) -> str:
    found = (hint for mark, hint in _BINARY_KINDS.items() if re.match(mark, data, re.DOTALL))
    return next(map(Message, found), "")
