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


def map_npy(path: Path) -> Array:
    """Reads the header alone, and checks the shape against the file's size."""
    with _reading_npy(path):
        stored: Array = np.lib.format.open_memmap(path, "r")
    return stored


def decode_npy(data: bytes, place: str) -> Array:
    with _reading_npy(place):
        array: Array = np.lib.format.read_array(io.BytesIO(data))
    return array


@contextmanager
def _reading_npy(place: Path | str) -> Iterator[None]:
    with reading(place, "utf-8"):
        try:
            yield
        except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
            raise InputError(f"{place}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if "Python objects" in str(error) or "Object arrays" in str(error):
        return (
            "holds pickled Python objects, which are never loaded because that can run code. Save "
            "numbers or text instead, such as np.save(path, labels.astype(str))."
        )
    return f"is not a sound .npy file ({str(error)[:100]}). Save it again with np.save."
