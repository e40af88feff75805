"""Polygons to runs, with the very pixels that pycocotools gives.

It walks each edge in steps of a fifth of a pixel. The mask only changes where an edge crosses the
middle of a pixel column, so just those steps are worked out here.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.geometry.rle import POSITION_BITS, Runs, from_edges, renumbered, united
from hitmiss.geometry.search import concatenated_ranges

_STEPS = 5
_MIDDLE = 2


class Rings(NamedTuple):
    """The polygons of some masks, laid end to end. Every mask has one or more."""

    x: Floats
    y: Floats
    first_point: Ints
    first_ring: Ints

    @classmethod
    def of(cls, masks: Sequence[Sequence[Floats]]) -> "Rings":
        rings = [ring for mask in masks for ring in mask]
        numbers = np.concatenate(rings)
        first_point = running_total(np.fromiter(map(len, rings), np.int64, len(rings)) // 2)
        first_ring = running_total(np.fromiter(map(len, masks), np.int64, len(masks)))
        return cls(numbers[::2], numbers[1::2], first_point, first_ring)

    @property
    def first_point_of_mask(self) -> Ints:
        return self.first_point[self.first_ring]

    def following(self) -> Ints:
        """Give each point's next one around its ring."""
        following = np.arange(1, len(self.x) + 1)
        following[self.first_point[1:] - 1] = self.first_point[:-1]
        return following

    def bounds(self) -> Floats:
        starts = self.first_point_of_mask[:-1]
        ends = (np.minimum, np.maximum)
        return np.column_stack([end.reduceat(axis, starts) for end in ends for axis in self[:2]])

    def crossings(self, widths: Ints) -> Floats:
        """Estimate how many edges each mask's runs will have."""
        starts = self.first_point_of_mask
        x = self.x.clip(0, np.repeat(widths, np.diff(starts)))
        return np.add.reduceat(np.abs(x[self.following()] - x), starts[:-1])


class _Edges(NamedTuple):
    """Polygon edges in steps, from the end with the lower coordinate on the longer axis."""

    x: Floats
    y: Floats
    slope: Floats
    first_column: Ints
    columns: Ints
    height: Ints
    ring: Ints


def rasterize(rings: Rings, sizes: Ints) -> Runs:
    """Turn each mask's rings into runs, and unite them. `sizes` holds widths and heights."""
    x, y = (np.trunc(_STEPS * axis + 0.5) for axis in rings[:2])
    following = rings.following()
    dx, dy = x[following] - x, y[following] - y
    ring = np.repeat(np.arange(len(rings.first_point) - 1), np.diff(rings.first_point))
    width, height = (np.repeat(side, np.diff(rings.first_point_of_mask)) for side in sizes.T)
    column = np.ceil((x - _MIDDLE) / _STEPS).clip(0, width).astype(np.int64)
    first, columns = np.minimum(column, column[following]), np.abs(column[following] - column)
    is_steep = np.abs(dx) < np.abs(dy)
    toggles = []
    for kind, major, minor, toggles_of in ((~is_steep, dx, dy, _flat), (is_steep, dy, dx, _steep)):
        rows = np.flatnonzero(kind & (columns > 0))
        start = np.where(major[rows] > 0, rows, following[rows])
        slope = minor[rows] / major[rows]
        shared = (values[rows] for values in (first, columns, height, ring))
        toggles.append(toggles_of(_Edges(x[start], y[start], slope, *shared)))
    edges = np.concatenate(toggles)
    edges.sort()
    if len(rings.first_point) > len(rings.first_ring):
        mask = np.repeat(np.arange(len(sizes)), np.diff(rings.first_ring))
        edges = united(renumbered(edges, mask))
    return from_edges(edges, len(sizes))


def _flat(edges: _Edges) -> Ints:
    """Find where flat edges cross columns: at the higher end of the step from the middle."""
    column = concatenated_ranges(edges.first_column, edges.columns)
    to_step, slope, start = _each_crossing(
        edges, _MIDDLE + (edges.slope < 0) - edges.x, edges.slope, edges.y
    )
    return _positions(edges, column, np.trunc(start + slope * (_STEPS * column + to_step) + 0.5))


def _steep(edges: _Edges) -> Ints:
    """Find where steep edges cross columns: at the last step before, or the first after."""
    column = concatenated_ranges(edges.first_column, edges.columns)
    x, y, slope = _each_crossing(edges, edges.x, edges.y, edges.slope)
    border = _STEPS * column + (_MIDDLE + 1.0)
    step = np.rint((border - 0.5 - x) / slope)
    has_crossed = (x + slope * step + 0.5 >= border) == (slope > 0)
    return _positions(edges, column, y + step - has_crossed)


def _each_crossing(edges: _Edges, *values: Floats) -> list[Floats]:
    return [np.repeat(each, edges.columns) for each in values]


def _positions(edges: _Edges, column: Ints, y: Floats) -> Ints:
    height = np.repeat(edges.height, edges.columns)
    row = np.ceil((y - _MIDDLE) / _STEPS).astype(np.int64)
    np.minimum(np.maximum(row, 0, out=row), height, out=row)
    row += column * height
    row += np.repeat(edges.ring << POSITION_BITS, edges.columns)
    return row
