"""Stable orders in linear time, from NumPy's radix sort of 16-bit keys.

Its vectorised sort of wider keys is faster on some processors, but six times slower on others.
"""

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints


def stable_order(keys: Array) -> Ints:
    """`np.argsort(keys, kind="stable")` for integers from 0 up, 16 bits at a time."""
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
    return places_in_runs(starts_run(keys[order]), order)


def places_in_runs(starts: Flags, order: Ints) -> Ints:
    """For each row, how far it stands in `order` from the start of its run."""
    steps = np.arange(len(order))
    places = steps * starts
    steps -= np.maximum.accumulate(places, out=places)
    places[order] = steps
    return places


def narrowed(positions: Ints) -> Ints:
    """In half the memory, to look up and to compare. Widen them before multiplying."""
    return positions.astype(np.int32) if len(positions) < 1 << 30 else positions


def inverse(order: Ints) -> Ints:
    """For each row, its position in `order`."""
    positions = np.empty(len(order), np.int64)
    positions[order] = np.arange(len(order))
    return positions
