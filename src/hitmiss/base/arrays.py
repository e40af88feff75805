"""Array helpers: conversion from any library, running totals, and sorting in linear time."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hitmiss.base.errors import InputError

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

AnyArray = TypeVar("AnyArray", bound=Array)

STRIP_PIXELS = 1 << 19


def to_numpy(values: Any) -> Array:
    """Convert a list, series or tensor (any device or precision). The array may share memory."""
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
    """Copy values as float64, so that nothing the caller does later can change a result.

    `what` names them in errors: a keyword, a flag, or a `Message`.
    """
    try:
        return to_numpy(values).astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            "{what} must hold numbers, in rows of equal length: {cause}", what=what, cause=error
        ) from None


def to_number(value: Any, what: str) -> float:
    """Convert one value to a float that is not NaN. `what` is as in `to_floats`."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        raise InputError("{what} must be a number, not {value!r}.", what=what, value=value)
    return number


def read_only(array: AnyArray) -> AnyArray:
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


def stable_order(keys: Array) -> Ints:
    """Sort integers from 0 up in linear time, as `np.argsort(keys, kind="stable")` does.

    NumPy has a radix sort for 16-bit keys. Its vectorised sort of wider keys is faster on some
    processors, but six times slower on others.
    """
    order = np.argsort(keys.astype(np.uint16), kind="stable")
    for shift in range(16, int(keys.max(initial=0)).bit_length(), 16):
        digits = np.right_shift(keys, shift, out=np.empty(len(keys), np.uint16), casting="unsafe")
        order = order[np.argsort(digits[order], kind="stable")]
    return order


def falling_order(values: Floats) -> Ints:
    """The rows by falling value; equal values stay in row order.

    Sorting the bits of the values as float32 leaves little or nothing for a merge sort to fix.
    """
    with np.errstate(over="ignore"):
        # Adding 0 turns -0.0, whose bits differ, into 0.0.
        bits = (values.astype(np.float32) + np.float32(0)).view(np.int32)
    bits ^= ~(bits >> 31) & 0x7FFFFFFF
    order = stable_order(bits.view(np.uint32))
    ordered = values[order]
    if (ordered[1:] > ordered[:-1]).any():
        return order[np.argsort(-ordered, kind="stable")]
    return order


def starts_run(values: Array) -> Flags:
    """True where a value differs from the one before it."""
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def ends_run(values: Array) -> Flags:
    """True where a value differs from the one after it."""
    return starts_run(values[::-1])[::-1]


def count_earlier_equals(keys: Ints) -> Ints:
    """For each row, how many rows above it have the same key."""
    order = stable_order(keys)
    return ranks_in_runs(starts_run(keys[order]), order)


def ranks_in_runs(starts: Flags, order: Ints) -> Ints:
    """For each row, how far it stands in `order` from the start of its run."""
    steps = np.arange(len(order))
    places = steps * starts
    steps -= np.maximum.accumulate(places, out=places)
    places[order] = steps
    return places


def as_int32(positions: Ints) -> Ints:
    """Store positions in half the memory, for look-ups. Widen them before multiplying."""
    return positions.astype(np.int32) if len(positions) < 1 << 30 else positions


def inverse(order: Ints) -> Ints:
    """For each row, its position in `order`."""
    positions = np.empty(len(order), np.int64)
    positions[order] = np.arange(len(order))
    return positions


def strips(shape: tuple[int, ...]) -> Iterator[slice]:
    """Cut the rows of a (height, width) map into slices of about `STRIP_PIXELS`."""
    rows = max(1, STRIP_PIXELS // shape[1])
    return (slice(top, top + rows) for top in range(0, shape[0], rows))
