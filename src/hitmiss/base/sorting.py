"""Stable orders at the speed of NumPy's vectorised, unstable sort."""

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints


def stable_order(keys: Ints) -> Ints:
    """`np.argsort(keys, kind="stable")` for keys from 0 up, several times faster.

    Each key and its row number share one int64, so that a plain sort keeps ties in row order.
    Keys too wide for that are sorted in two passes, low bits first.
    """
    row_bits = len(keys).bit_length()
    key_bits = 63 - row_bits
    if int(keys.max(initial=0)) >> key_bits:
        by_low_bits = stable_order(keys & ((1 << key_bits) - 1))
        return by_low_bits[stable_order(keys[by_low_bits] >> key_bits)]
    packed = np.left_shift(keys, row_bits, dtype=np.int64)
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def falling_ranks(values: Floats) -> Ints:
    """0 for the highest value, 1 for the next; equal values share a rank."""
    order = np.argsort(values)[::-1]
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.cumsum(starts_run(values[order])) - 1
    return ranks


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
    starts = np.flatnonzero(starts_run(keys[order]))
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.repeat(starts, np.diff(starts, append=len(keys)))
    return counts


def inverse(order: Ints) -> Ints:
    """For each row, its position in `order`."""
    positions = np.empty(len(order), np.int64)
    positions[order] = np.arange(len(order))
    return positions
