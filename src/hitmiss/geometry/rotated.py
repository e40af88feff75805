"""Rotated boxes, and any other quadrilaterals that do not cross themselves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Floats, Ints, first_row
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_
from hitmiss.base.workers import map_on_threads
from hitmiss.geometry.search import in_blocks, meeting_pairs
from hitmiss.geometry.shapes import (
    ANGLE_UNITS,
    GEOMETRIES,
    Coordinates,
    Outline,
    Pairs,
    Search,
    Shapes,
    iou_from_areas,
)

ROTATED_LAYOUTS = GEOMETRIES["rotated"].layouts

_BLOCK_PAIRS = 1 << 14
_FULL_TURN = 6.3
"""In radians, rounded up."""
_MANY = 0.25
_NEXT = [1, 2, 3, 0]
_COLUMNS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")


@dataclass(frozen=True, eq=False)
class RotatedBoxes(Coordinates):
    """Four corners in either winding; or centre, size, and an angle in one of `ANGLE_UNITS`."""

    geometry: ClassVar[str] = "rotated"
    source_geometries: ClassVar[tuple[str, ...]] = ("mask",)
    usual_mistake: ClassVar[str] = N_(
        "Unless the model is untrained, the usual cause is angles in another unit or direction."
    )
    has_outlines: ClassVar[bool] = True

    @property
    def misreading_code(self) -> str:  # type: ignore[override]
        return "angle-format" if self.box_format in ANGLE_UNITS else super().misreading_code

    def areas(self) -> Floats:
        return np.abs(self._signed_areas)

    def bounds(self) -> Floats:
        return np.vstack([self._corners.min(axis=1), self._corners.max(axis=1)]).T

    def scaled(self, image_sizes: Floats) -> Self:
        return type(self)(self.numbers * np.tile(image_sizes, 4), "xyxyxyxy")

    def check(self, place: SourceLocation) -> None:
        super().check(place)
        if self.box_format in ANGLE_UNITS and (negative := self.coordinates[:, 2:4] < 0).any():
            raise InputError(
                "{place}: read as {layout}, a side is negative. Give the "
                "centre, the width, the height and the angle.",
                place=place(first_row(negative)),
                layout=self.box_format,
            )
        dx, dy = self._corners[:, _NEXT] - self._corners
        turns = dx * dy[_NEXT] - dy * dx[_NEXT]
        # Rounding can twist a box that is thinner than a pixel.
        slack = np.hypot(dx, dy).max(axis=0) * (1e-3 if self.is_normalized else 1)
        crosses = ((turns > slack).sum(axis=0) == 2) & ((turns < -slack).sum(axis=0) == 2)
        if crosses.any():
            row = first_row(crosses)
            raise InputError(
                "{place}: the quadrilateral {corners} crosses "
                "itself. List its corners in order around it.",
                place=place(row),
                corners=self.coordinates[row].tolist(),
            )

    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        blocks = in_blocks(meeting_pairs(self.bounds(), truths.bounds(), search), _BLOCK_PAIRS)
        return map_on_threads(partial(self._measure, truths, search), blocks)

    def outline(self, row: int) -> Outline:
        return Outline((self._corners[:, :, row].T,))

    def corners(self) -> Floats:
        return self._corners.T.reshape(-1, 8)

    @classmethod
    def from_shapes(cls, shapes: Shapes) -> Self | None:
        corners = shapes.corners() if len(shapes) else np.zeros((0, 8))
        layout = "xyxyxyxyn" if shapes.is_normalized else "xyxyxyxy"
        return None if corners is None else cls(corners, layout)

    def box_columns(self) -> tuple[str, dict[str, Floats]]:
        return "xyxyxyxy", dict(zip(_COLUMNS, self.corners().T, strict=True))

    def layout_warnings(
        self, name: str, boxes: Shapes | None, layout_option: Callable[[str], str]
    ) -> Iterator[InputWarning]:
        if abs(ANGLE_UNITS.get(self.box_format, 0)) != 1:
            return
        angles = np.abs(self.coordinates[:, 4])
        if np.count_nonzero(angles > _FULL_TURN) > _MANY * np.count_nonzero(angles):
            yield InputWarning(
                "angle-format",
                "The angles in {name} are read as radians, but reach {reach:g}, which is over a "
                "full turn. For clockwise degrees give {clockwise}. For anticlockwise degrees, as "
                "Detectron2 writes them, give {anticlockwise}.",
                name=name,
                reach=angles.max(),
                clockwise=layout_option("xywhd"),
                anticlockwise=layout_option("xywhd-ccw"),
            )

    def _measure(self, truths: Self, search: Search, block: tuple[Ints, Ints]) -> Pairs:
        rows, truth_rows = block
        area, true_area = self._signed_areas[rows], truths._signed_areas[truth_rows]
        shared = _signed_overlap(self._corners.take(rows, 2), truths._corners.take(truth_rows, 2))
        shared *= np.sign(area * true_area)
        area, true_area = np.abs(area), np.abs(true_area)
        regions = None if search.regions is None else search.regions[truth_rows]
        shared = shared.clip(0, np.minimum(area, true_area))
        return Pairs(rows, truth_rows, iou_from_areas(shared, area, true_area, regions))

    @cached_property
    def _corners(self) -> Floats:
        """(2, 4, rows): x and y of each corner."""
        if self.box_format not in ANGLE_UNITS:
            return np.ascontiguousarray(self.numbers.reshape(-1, 4, 2).T)
        x, y, width, height = self.coordinates.T[:4]
        angle = self.coordinates[:, 4] * ANGLE_UNITS[self.box_format]
        across, down = (
            np.outer([-0.5, 0.5, 0.5, -0.5], width),
            np.outer([-0.5, -0.5, 0.5, 0.5], height),
        )
        cos, sin = np.cos(angle), np.sin(angle)
        return np.array([x + across * cos - down * sin, y + across * sin + down * cos])

    @cached_property
    def _signed_areas(self) -> Floats:
        """Half the cross product of the diagonals."""
        dx, dy = self._corners[:, 2:] - self._corners[:, :2]
        areas: Floats = (dx[0] * dy[1] - dx[1] * dy[0]) / 2
        return areas


def _signed_overlap(first: Floats, second: Floats) -> Floats:
    """Measure the area that two polygons share, negative where their windings differ.

    A polygon is the signed sum of the areas under its edges. So the overlap is minus half the
    signed sum, over all pairs of edges, of the area between the two. That needs no clipping, has
    no special case where edges touch, and holds for concave polygons.
    """
    total = np.zeros(first.shape[-1])
    (x, y), (u, v) = first, second
    width, rise = u[_NEXT] - u, v[_NEXT] - v
    low, high = np.minimum(u, u[_NEXT]), np.maximum(u, u[_NEXT])
    slope, direction = np.where(width == 0, 0, rise / width), np.sign(width)
    for corner, following in enumerate(_NEXT):
        own_width = x[following] - x[corner]
        own_slope = np.where(own_width == 0, 0, (y[following] - y[corner]) / own_width)
        start, end = (np.minimum(np.maximum(x[index], low), high) for index in (corner, following))
        gap, end_gap = (
            y[corner] + own_slope * (ends - x[corner]) - v - slope * (ends - u)
            for ends in (start, end)
        )
        # Edges that cross enclose two triangles, and others a trapezoid.
        height = np.abs(gap) + np.abs(end_gap)
        height += 2 * np.minimum(gap * end_gap, 0) / np.maximum(height, 1e-300)
        total += ((end - start) * direction * height).sum(axis=0)
    return -total / 4
