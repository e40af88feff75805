"""Masks as runs of pixels, and COCO's run-length strings, many at a time.

Pixel (x, y) is at x * height + y. A string's counts alternate background and object. From the
fourth on, it holds the difference from the count two places earlier. A signed number is written in
groups of five bits, lowest first; every group but the last has 32 added, and then all have 48.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints, running_total
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_
from hitmiss.base.limits import FREE_RUNS_PER_MASK, FREE_RUNS_PER_POINT, MAX_MASK_RUNS
from hitmiss.geometry.search import concatenated_ranges

POSITION_BITS = 32
"""An edge holds its position in these bits, and the number of its mask above them."""

_POSITION = (1 << POSITION_BITS) - 1
_MAX_GROUPS = 7
_DAMAGED = N_("the RLE's `counts` is damaged. Save the string as the encoder gave it.")


class Runs(NamedTuple):
    """The runs of some masks. Mask `m` has `first[m]:first[m + 1]`, and a run may be empty."""

    edges: Ints
    """(runs, 2): where each run starts, and where it has ended. They rise throughout."""
    first: Ints

    def take(self, masks: Ints) -> "Runs":
        """Give the runs of these masks, which are numbered anew from 0."""
        counts = np.diff(self.first)[masks]
        edges = self._as_masks(masks, np.arange(len(masks)), counts)
        return Runs(edges.reshape(-1, 2), running_total(counts))

    def areas(self) -> Ints:
        return np.diff(running_total(self.edges[:, 1] - self.edges[:, 0])[self.first])

    def bounds(self, heights: Ints) -> Floats:
        """Give left, top, right and bottom, which are all 0 for an empty mask."""
        edges = self.edges.compress(self.edges[:, 0] < self.edges[:, 1], axis=0)
        first = np.searchsorted(edges[:, 0], np.arange(len(heights) + 1) << POSITION_BITS)
        height = np.repeat(heights.astype(np.int32), np.diff(first))
        start, end = edges.astype(np.int32).T
        top = start % height
        bottom = top + (end - start)
        # A run that goes on in the next column reaches both borders.
        top[bottom > height] = 0
        filled = np.flatnonzero(np.diff(first))
        begins, heights = first[filled], heights[filled]
        bounds = np.zeros((len(first) - 1, 4))
        bounds[filled, 0] = start[begins] // heights
        bounds[filled, 1] = np.minimum.reduceat(top, begins)
        bounds[filled, 2] = (end[first[filled + 1] - 1] - 1) // heights + 1
        bounds[filled, 3] = np.minimum(np.maximum.reduceat(bottom, begins), heights)
        return bounds

    def shared_areas(self, masks: Ints, others: "Runs", other_masks: Ints) -> Floats:
        """Count the pixels that each pair has in common. Neither of its masks may be empty.

        The other mask's area up to a position is piecewise linear. It is read at both ends of
        each run of this one.
        """
        counts = np.diff(self.first)[masks]
        edges = self._as_masks(masks, other_masks, counts)
        before = running_total(others.edges[:, 1] - others.edges[:, 0]).astype(np.float64)
        area = np.interp(edges, others.edges.ravel(), np.repeat(before, 2)[1:-1])
        return np.add.reduceat(area[1::2] - area[::2], running_total(counts)[:-1])

    def _as_masks(self, masks: Ints, numbers: Ints, counts: Ints) -> Ints:
        """Lay the edges of some masks end to end, under other numbers."""
        edges = self.edges.take(concatenated_ranges(self.first[masks], counts), axis=0).ravel()
        edges += np.repeat((numbers - masks) << POSITION_BITS, 2 * counts)
        return edges


class Counts(NamedTuple):
    """The counts of some masks, laid end to end. Mask `m` has the rows `first[m]:first[m + 1]`."""

    pairs: Array
    """(rows, 2) int32: background, then object."""
    first: Ints
    sums: Ints
    """(masks, 2): each mask's background and object pixels."""

    def margins(self) -> tuple[Array, Array]:
        """Give the fewest pixels that are background before each mask's object, and after it."""
        last = self.pairs[self.first[1:] - 1]
        return self.pairs[self.first[:-1], 0], np.where(last[:, 1] == 0, last[:, 0], 0)

    def runs(self, pixels: Ints) -> Runs:
        edges = self.pairs.astype(np.int64)
        edges[self.first[1:-1], 0] += (1 << POSITION_BITS) - pixels[:-1]
        np.cumsum(edges.ravel(), out=edges.ravel())
        return Runs(edges, self.first)


class RunBudget:
    """Limits the runs that one source's masks grow to as they are converted."""

    def __init__(self) -> None:
        self._excess = 0

    def spend(self, edges: int, numbers: int) -> None:
        """Count the edges of a mask that was written as so many numbers."""
        self._excess += excess_edges(edges, numbers)
        if max(self._excess, edges) > 2 * MAX_MASK_RUNS:
            raise too_many_runs()


def excess_edges(edges: int, points: int) -> int:
    """Count a mask's edges beyond those that a real outline of so many points has."""
    return max(edges - 2 * (FREE_RUNS_PER_MASK + FREE_RUNS_PER_POINT * points), 0)


def too_many_runs() -> InputError:
    return InputError(
        "the masks so far are over the limit of {limit:,} runs of pixels in all. Simplify them, "
        "or scale the images down.",
        limit=MAX_MASK_RUNS,
    )


def decode(strings: Sequence[str]) -> Counts:
    """Read strings as counts. The error for a damaged one does not say which it is."""
    if not all(strings):
        raise InputError(_DAMAGED)
    # The 0 after each string stays only where it completes the last pair.
    text = "0".join([*strings, ""])
    ends = np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)) + 1) - 1
    groups = np.frombuffer(text.encode("ascii", "replace"), np.uint8) - np.uint8(48)
    if not text.isascii() or groups.max() > 63 or groups[ends - 1].max() > 31:
        raise InputError(_DAMAGED)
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
        raise InputError(_DAMAGED)
    sums = np.add.reduceat(_as_words(pairs), first[:-1]).view("<u4").reshape(-1, 2)
    return Counts(pairs, first, sums.astype(np.int64))


def encode(counts: Ints) -> str:
    """Write one mask's counts as a string.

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


def from_edges(edges: Ints, masks: int) -> Runs:
    pairs = edges.reshape(-1, 2)
    return Runs(pairs, np.searchsorted(pairs[:, 0], np.arange(masks + 1) << POSITION_BITS))


def united(edges: Ints) -> Ints:
    """Merge runs that may overlap and come in any order into rising runs that do not touch."""
    starts, ends = (np.sort(side, kind="stable") for side in edges.reshape(-1, 2).T)
    apart = np.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > ends[:-1]
    return np.column_stack([starts[apart[:-1]], ends[apart[1:]]])


def renumbered(edges: Ints, numbers: Ints) -> Ints:
    """Put `numbers[m]` in place of the mask `m` in each edge."""
    moved: Ints = numbers[edges >> POSITION_BITS] << POSITION_BITS | edges & _POSITION
    return moved


def contours(runs: Runs, height: int) -> tuple[Floats, ...]:
    """Trace the closed lines around the pixels of a single mask."""
    start, end = united(runs.edges[runs.edges[:, 0] < runs.edges[:, 1]]).T
    pieces = (end - 1) // height - start // height + 1
    column = concatenated_ranges(start // height, pieces)
    spans = np.repeat([start, end], pieces, axis=1) - column * height
    # Each piece has a level line at either end, whose two points stand side by side here.
    x = np.tile(column[:, None] + np.arange(2), (2, 1)).ravel()
    y = np.repeat(spans.clip(0, height).ravel(), 2)
    # Along a pixel border, an upright line joins each point to the next.
    order = np.lexsort((y, x))
    partner = np.empty(len(x), np.int64)
    partner[order] = order.reshape(-1, 2)[:, ::-1].ravel()
    points = np.column_stack([x, y]).astype(np.float64)
    return tuple(_corners(points[ring]) for ring in _walk(partner.tolist()))


def _add_lower_groups(values: Array, owner: Ints, groups: Array) -> None:
    """Shift each value's other groups in below its highest, from the highest down."""
    following = np.append(owner[1:], -1)
    rows = np.flatnonzero(owner != following)
    for _ in range(_MAX_GROUPS - 1):
        index = owner[rows]
        values[index] = values[index] * 32 + groups[rows]
        rows = rows[following[rows - 1] == owner[rows - 1]] - 1
        if not len(rows):
            return
    raise InputError(_DAMAGED)


def _undo_differences(pairs: Array, first: Ints) -> Array:
    """Turn differences into counts, with both columns as the halves of one 64-bit word."""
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


def _walk(partner: list[int]) -> list[list[int]]:
    rings, seen = [], bytearray(len(partner))
    for point in range(0, len(partner), 2):
        ring: list[int] = []
        while not seen[point]:
            seen[point] = seen[point ^ 1] = True
            ring += point, point ^ 1
            point = partner[point ^ 1]
        if ring:
            rings.append(ring)
    return rings


def _corners(ring: Floats) -> Floats:
    """Keep only the points at which the line turns."""
    ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
    before, after = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    corners: Floats = ring[(np.sign(before) != np.sign(after)).any(axis=1)]
    return corners
