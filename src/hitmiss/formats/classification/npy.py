"""A classifier's labels or scores, as NumPy saved them."""

import warnings
from pathlib import Path

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import encode
from hitmiss.base.errors import InputError
from hitmiss.formats.classification.columns import FOR_MASKS
from hitmiss.formats.classification.sides import SampleFile, side_of_numbers
from hitmiss.formats.io.npy_files import map_npy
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
    with warnings.catch_warnings(action="ignore"):
        stored = map_npy(path)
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
