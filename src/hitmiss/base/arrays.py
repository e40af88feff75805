"""Whatever array a caller holds, as NumPy."""

import math
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hitmiss.base.errors import InputError

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

AnyArray = TypeVar("AnyArray", bound=Array)


def to_numpy(values: Any) -> Array:
    """A list, series or tensor (any device or precision) as an array, which may share memory."""
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [to_numpy(row) for row in values]
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16, and float32 holds every narrower float exactly.
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
        values = values.numpy()
    return np.asarray(values)


def to_floats(values: Any, what: str) -> Floats:
    """A float64 copy, so that nothing the caller does later can change a result."""
    try:
        return to_numpy(values).astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must hold numbers, in rows of equal length: {error}") from None


def to_number(value: Any, what: str) -> float:
    """One option as a float that is not NaN."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"{what} must be a number, not {value!r}.")
    return number


def frozen(array: AnyArray) -> AnyArray:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def first_row(flags: Flags) -> int:
    """The first row that has a flag set, in an array of any rank."""
    return int(np.unravel_index(np.argmax(flags), flags.shape)[0])


def running_total(values: Array) -> Array:
    """The sum before each position, then the sum of all: one longer than `values`."""
    totals = np.zeros(len(values) + 1, np.result_type(values, np.int64))
    values.cumsum(out=totals[1:])
    return totals
