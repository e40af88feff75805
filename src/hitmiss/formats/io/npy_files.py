"""Arrays that NumPy saved. Pickled ones are refused, since loading them runs code."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.errors import InputError
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.temporary import regular_file

_NOT_ENOUGH_MEMORY = 8
"""What Windows answers to mapping more than a file holds."""


def map_npy(path: Path) -> Array:
    """Map a file into memory. Only its header is read, and checked against the file's size."""
    with _reading_npy(path):
        try:
            stored: Array = np.lib.format.open_memmap(regular_file(path), "r")
        except OSError as error:
            if getattr(error, "winerror", None) == _NOT_ENOUGH_MEMORY:
                raise EOFError("it is shorter than its header says") from None
            raise
    return stored


def decode_npy(data: bytes, place: str) -> Array:
    with _reading_npy(place):
        array: Array = np.lib.format.read_array(io.BytesIO(data))
    return array


@contextmanager
def _reading_npy(place: Path | str) -> Iterator[None]:
    with reading(place):
        try:
            yield
        except InputError:
            raise
        except (ValueError, TypeError, OverflowError, SyntaxError, TokenError, EOFError) as error:
            if "Python objects" in str(error) or "Object arrays" in str(error):
                raise InputError(
                    "{path}: holds pickled Python objects, which are never loaded because that can "
                    "run code. Save numbers or text instead, such as "
                    "np.save(path, labels.astype(str)).",
                    path=place,
                ) from None
            raise InputError(
                "{path}: is not a sound .npy file ({cause!s:.100}). Save it again with np.save.",
                path=place,
                cause=error,
            ) from None
