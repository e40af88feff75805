"""COCO's run-length strings, many at a time.

Counts alternate background and object. From the fourth on, a string holds the difference from
the count two places earlier. A signed number is written in groups of five bits, lowest first;
every group but the last has 32 added, and then all have 48.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints, running_total
from hitmiss.geometry.masks.runs import POSITION_BITS, Runs

_MAX_GROUPS = 7


class BrokenString(ValueError):
    """Some string of a block is not COCO's RLE."""

    def __str__(self) -> str:
        return "the RLE's `counts` is damaged. Save the string as the encoder gave it."


class Counts(NamedTuple):
    """The counts of some masks, laid end to end. Mask `m` has the rows `first[m]:first[m + 1]`."""

    pairs: Array
    """(rows, 2) int32: background, then object."""
    first: Ints

    def sums(self) -> Array:
        """(masks, 2): each mask's background and object pixels."""
        return np.add.reduceat(_as_words(self.pairs), self.first[:-1]).view("<u4").reshape(-1, 2)

    def margins(self) -> tuple[Array, Array]:
        """At least this many pixels are background before each mask's object, and after it."""
        last = self.pairs[self.first[1:] - 1]
        return self.pairs[self.first[:-1], 0], np.where(last[:, 1] == 0, last[:, 0], 0)

    def runs(self, pixels: Ints) -> Runs:
        edges = self.pairs.astype(np.int64)
        edges[self.first[1:-1], 0] += (1 << POSITION_BITS) - pixels[:-1]
        np.cumsum(edges.ravel(), out=edges.ravel())
        return Runs(edges, self.first)


def decode(strings: Sequence[str]) -> Counts:
    """Raises `BrokenString`."""
    if not all(strings):
        raise BrokenString
    # The 0 after each string stays only where it completes the last pair.
    text = "0".join([*strings, ""])
    ends = np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)) + 1) - 1
    groups = np.frombuffer(text.encode("ascii", "replace"), np.uint8) - np.uint8(48)
    if not text.isascii() or groups.max() > 63 or groups[ends - 1].max() > 31:
        raise BrokenString
    is_last = groups < 32
    early = np.flatnonzero(~is_last)
    numbers = np.diff(ends - np.searchsorted(early, ends), prepend=-1) - 1
    is_odd = numbers % 2 == 1
    is_last[ends] = is_odd
    values = ((groups[is_last] * np.uint8(8)).view(np.int8) >> 3).astype("<i4")
    dropped = np.searchsorted(early, ends[~is_odd])
    skipped = np.arange(len(early)) + np.bincount(dropped, minlength=len(early) + 1).cumsum()[:-1]
    _add_lower_groups(values, early - skipped, groups[early] & 31)
    first = running_total((numbers + 1) // 2)
    pairs = _undo_differences(values.reshape(-1, 2), first)
    pairs[first[1:][is_odd] - 1, 1] = 0
    if pairs.min() < 0:
        raise BrokenString
    return Counts(pairs, first)


def _add_lower_groups(values: Array, owner: Ints, groups: Array) -> None:
    """Each value holds its highest group. Shift the others in, from the highest down."""
    following = np.append(owner[1:], -1)
    rows = np.flatnonzero(owner != following)
    for _ in range(_MAX_GROUPS - 1):
        index = owner[rows]
        values[index] = values[index] * 32 + groups[rows]
        rows = rows[following[rows - 1] == owner[rows - 1]] - 1
        if not len(rows):
            return
    raise BrokenString


def _undo_differences(pairs: Array, first: Ints) -> Array:
    """One running total serves both columns, as the two halves of a 64-bit word."""
    starts = first[:-1]
    leading = pairs[starts, 0]
    pairs[starts, 0] = 0
    # A negative lower half borrows from the upper one.
    pairs[:, 1] += pairs[:, 0] >> 31
    words = _as_words(pairs)
    words[starts[1:]] -= np.add.reduceat(words, starts)[:-1]
    np.cumsum(words, out=words)
    pairs[starts, 0] = leading
    return pairs


def _as_words(pairs: Array) -> Array:
    return pairs.view("<i8").ravel()


def encode(counts: Ints) -> str:
    """One mask's counts as a string.

    >>> encode(np.array([5, 40, 3, 38, 14]))
    '5X13N;'
    """
    values = counts.copy()
    values[3:] -= counts[1:-2]
    groups = values[:, None] >> np.arange(0, 5 * _MAX_GROUPS, 5)
    goes_on = (groups < -16) | (groups > 15)
    is_written = np.ones(groups.shape, bool)
    is_written[:, 1:] = goes_on[:, :-1]
    letters = (groups & 31) + 32 * goes_on + 48
    return letters[is_written].astype(np.uint8).tobytes().decode("ascii")
