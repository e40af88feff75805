"""Files as text, and the kinds of file by their endings."""

import codecs
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO

import webencodings

from hitmiss.base.errors import InputError
from hitmiss.base.language import option, option_name
from hitmiss.base.limits import ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO, MAX_UNPACKED_BYTES

BLOCK_BYTES = 1 << 17

_GZIP = b"\x1f\x8b"


def read_bytes(path: Path | str) -> bytes:
    # Over thousands of small files, a buffer and a `Path` for each would show.
    with reading(path, "utf-8"), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        data = file.readall()
        return _Gunzipped(io.BytesIO(data), path).read() if data.startswith(_GZIP) else data


def read_text(path: Path | str, encoding: str) -> str:
    return decode(read_bytes(path), path, encoding)


def read_text_blocks(path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    """The same text in pieces, so that a large file is never in memory whole."""
    with reading(path, encoding), open_unpacked(path) as file:
        blocks = iter(partial(file.read, BLOCK_BYTES), b"")
        yield from webencodings.iter_decode(blocks, find_encoding(encoding), errors)[0]


def decode(data: bytes, name: Path | str, encoding: str, errors: str = "strict") -> str:
    with reading(name, encoding):
        return _decode(data, encoding, errors)


def _decode(data: bytes, encoding: str, errors: str = "strict") -> str:
    text: str = webencodings.decode(data, find_encoding(encoding), errors)[0]
    return text


@cache
def find_encoding(name: str) -> webencodings.Encoding:
    """By its name on the web or in Python."""
    if known := webencodings.lookup(name):
        return known
    try:
        # This refuses the codecs that are not for text, such as `zlib`.
        "".encode(name)
        return webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {name!r}. Use one such as utf-8, gbk, big5, shift_jis, "
            "euc-kr or windows-1252."
        ) from None


class _Gunzipped:
    """Counts as it unpacks, so that a file past the limits is refused before it fills memory."""

    def __init__(self, packed: IO[bytes], path: Path | str) -> None:
        from gzip import GzipFile

        self._packed, self._path = packed, path
        self._file = GzipFile(fileobj=packed)

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(iter(partial(self.read, BLOCK_BYTES), b""))
        data = self._file.read(size)
        limit_unpacking(self._path, self._packed.tell(), self._file.tell())
        return data


@contextmanager
def open_unpacked(path: Path | str) -> Iterator[IO[bytes] | _Gunzipped]:
    """A file's bytes, through gzip if it is packed."""
    with open(path, "rb") as file:  # noqa: PTH123 (a Path per file slows large folders)
        yield _Gunzipped(file, path) if file.peek(2)[:2] == _GZIP else file


def limit_unpacking(path: Path | str, packed: int, unpacked: int) -> None:
    if unpacked > min(max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed), MAX_UNPACKED_BYTES):
        raise InputError(
            f"{path}: unpacks to more than the limit of {MAX_PACKING_RATIO} times its size, or "
            f"{MAX_UNPACKED_BYTES >> 30} GB. If you trust it, unpack it yourself."
        )


@contextmanager
def reading(path: Path | str, encoding: str) -> Iterator[None]:
    """Turns what can go wrong in opening and decoding a file into one message."""
    find_encoding(encoding)
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file or folder.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from None
    except (EOFError, zlib.error):
        raise InputError(f"{path}: is truncated or damaged, and cannot be unpacked.") from None
    except MemoryError:
        raise InputError(f"{path}: does not fit in memory. Split it into parts.") from None
    except UnicodeError as error:
        tried = getattr(error, "encoding", encoding)
        remedy = (
            f"Name its encoding, such as {option('encoding', 'gbk')} for simplified Chinese or "
            f"{option('encoding', 'big5')} for traditional."
            if tried == "utf-8"
            else f"{option_name('encoding')} applies to all files. If they differ, save them as "
            "UTF-8."
        )
        raise InputError(f"{path}: is not {tried} text. {remedy}") from None


XML_SUFFIXES = (".xml",)
JSON_SUFFIXES = (".json", ".jsonl", ".json.gz")
TEXT_SUFFIXES = (".txt",)
TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls")
YAML_SUFFIXES = (".yaml", ".yml")
