"""Arrays that NumPy saved. Pickled ones are refused, since loading them runs code."""

import warnings
from pathlib import Path
from tokenize import TokenError

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import encode
from hitmiss.base.errors import InputError
from hitmiss.formats.classification.columns import FOR_MASKS
from hitmiss.formats.classification.sides import SampleFile, side_of_numbers
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.origin import Origin

MAGIC = b"\x93NUMPY"
MAX_VALUES = 500_000_000


def npy_side(path: Path, truth: SampleFile | None, are_scores: bool) -> SampleFile:
    array = read_npy(path)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    origin = Origin(str(path), "npy", "index", numbers=range(len(array)))
    if array.dtype.kind != "U":
        return side_of_numbers(array, origin, truth, are_scores)
    if array.ndim > 1:
        raise InputError(f"{path}: holds several columns of text. Save one label per sample.")
    return SampleFile(origin=origin, rows=len(array), labels=encode(array, str(path), origin.place))


def read_npy(path: Path) -> Array:
    """Numbers or text, in one or two dimensions."""
    with reading(path, "utf-8"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # Mapping reads the header alone, and checks the shape against the file's size.
            stored = np.lib.format.open_memmap(path, "r")
        except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
            raise InputError(f"{path}: {_cause(error)}") from None
    if stored.dtype.kind not in "biufU" or stored.ndim not in (1, 2) or not stored.nbytes:
        raise InputError(
            f"{path}: holds {stored.dtype} of shape {stored.shape}. It must hold numbers or text: "
            f"one value or one row per sample. {FOR_MASKS if stored.ndim > 2 else ''}".rstrip()
        )
    if stored.size > MAX_VALUES:
        raise InputError(
            f"{path}: is over the limit of {MAX_VALUES:,} values. Split it into parts."
        )
    array = np.array(stored, stored.dtype.newbyteorder("="))
    if array.dtype.kind == "U" and array.ravel().view(np.uint32).max() > 0x10FFFF:
        raise InputError(f"{path}: its text is damaged. Save it again.")
    return array


def _cause(error: Exception) -> str:
    if "Python objects" in str(error):
        return (
            "holds pickled Python objects, which are never loaded because that can run code. Save "
            "numbers or text instead, such as np.save(path, labels.astype(str))."
        )
    return f"is not a sound .npy file ({str(error)[:100]}). Save it again with np.save."
