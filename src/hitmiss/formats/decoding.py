"""Files as text. A byte-order mark decides the encoding; without one, the user's option does."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import webencodings

from hitmiss.base.errors import InputError

BLOCK_BYTES = 1 << 17


def read_text(path: Path, encoding: str) -> str:
    with reading(path, encoding):
        text: str = webencodings.decode(path.read_bytes(), encoding, errors="strict")[0]
        return text


def read_text_blocks(path: Path, encoding: str) -> Iterator[str]:
    """The same text in pieces, so that a large file is never in memory whole."""
    with reading(path, encoding), path.open("rb") as file:
        blocks = iter(partial(file.read, BLOCK_BYTES), b"")
        yield from webencodings.iter_decode(blocks, encoding, errors="strict")[0]


@contextmanager
def reading(path: Path, encoding: str) -> Iterator[None]:
    """Turns what can go wrong in opening and decoding a file into one message."""
    if webencodings.lookup(encoding) is None:
        raise InputError(
            f"There is no encoding {encoding!r}. Use one such as utf-8, gbk, big5, shift_jis, "
            "euc-kr or windows-1252."
        )
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file or folder.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: is not {error.encoding} text. Name its encoding, such as --encoding gbk for "
            "simplified Chinese or --encoding big5 for traditional."
        ) from None
