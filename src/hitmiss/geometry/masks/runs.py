"""Some masks as runs of pixels. Pixel (x, y) has the position x * height + y."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.geometry.candidates import ranges

POSITION_BITS = 32
"""An edge holds its position in these bits, and the number of its mask above them."""
_POSITION = (1 << POSITION_BITS) - 1


class Runs(NamedTuple):
    """Mask `m` has the runs `first[m]:first[m + 1]`. A run may be empty."""

    edges: Ints
    """(runs, 2): where each run starts, and where it has ended. They rise throughout."""
    first: Ints

    def areas(self) -> Ints:
        return np.diff(running_total(self.edges[:, 1] - self.edges[:, 0])[self.first])

    def bounds(self, heights: Ints) -> Floats:
        """Left, top, right and bottom; all 0 for an empty mask."""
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
        """The pixels that each pair has in common. Neither of its masks may be empty.

        The other mask's area up to a position is piecewise linear. It is read at both ends of
        each run of this one.
        """
        counts = np.diff(self.first)[masks]
        edges = self.edges.take(ranges(self.first[masks], counts), axis=0).ravel()
        edges += np.repeat((other_masks - masks) << POSITION_BITS, 2 * counts)
        before = running_total(others.edges[:, 1] - others.edges[:, 0]).astype(np.float64)
        area = np.interp(edges, others.edges.ravel(), np.repeat(before, 2)[1:-1])
        return np.add.reduceat(area[1::2] - area[::2], running_total(counts)[:-1])


def from_edges(edges: Ints, masks: int) -> Runs:
    pairs = edges.reshape(-1, 2)
    return Runs(pairs, np.searchsorted(pairs[:, 0], np.arange(masks + 1) << POSITION_BITS))


def united(edges: Ints) -> Ints:
    """Runs that may overlap and come in any order, as rising runs that do not touch."""
    starts, ends = (np.sort(side, kind="stable") for side in edges.reshape(-1, 2).T)
    apart = np.ones(len(starts) + 1, bool)
    apart[1:-1] = starts[1:] > ends[:-1]
    return np.column_stack([starts[apart[:-1]], ends[apart[1:]]])


def renumbered(edges: Ints, numbers: Ints) -> Ints:
    """The same edges, with `numbers[m]` in place of the mask `m`."""
    moved: Ints = numbers[edges >> POSITION_BITS] << POSITION_BITS | edges & _POSITION
    return moved


def contours(runs: Runs, height: int) -> tuple[Floats, ...]:
    """The closed lines around the pixels of a single mask."""
    start, end = united(runs.edges[runs.edges[:, 0] < runs.edges[:, 1]]).T
    pieces = (end - 1) // height - start // height + 1
    column = ranges(start // height, pieces)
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
    """Only the points at which the line turns."""
    ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
    before, after = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    corners: Floats = ring[(np.sign(before) != np.sign(after)).any(axis=1)]
    return corners
