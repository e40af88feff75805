"""Upright boxes, and the layouts in which four numbers describe one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.language import N_, Message
from hitmiss.geometry.search import points_in_spans
from hitmiss.geometry.shapes import (
    GEOMETRIES,
    Coordinates,
    Misreading,
    Pairs,
    Search,
    Shapes,
    iou_from_areas,
    is_normalized,
    without_unit,
)

BOX_LAYOUTS = tuple(GEOMETRIES["box"].layouts)

_PIXEL_LAYOUTS = tuple(layout for layout in BOX_LAYOUTS if not is_normalized(layout))
_COLUMNS_OF_LAYOUT = {"xywh": ("x", "y", "w", "h"), "cxcywh": ("cx", "cy", "w", "h")}
# The evidence for a wrong layout: counts and shares of boxes, and a share of the image.
_MIN_BOXES = 3
_MIN_BOXES_WITHOUT_SIZES = 10
_MANY = 0.2
_HARDLY_ANY = 0.02
_MARGIN = 0.02
_LEAVING = N_(
    "In a sample of {count:,} true boxes read as {layout}, {leaving:,} leave their image."
)
_ORDERED = N_(
    'In a sample of {count:,} true boxes read as {layout}, every "width" exceeds its x and every '
    '"height" its y.'
)
_LEAVING_AND_ORDERED = N_(
    "In a sample of {count:,} true boxes read as {layout}, {leaving:,} leave their image, and "
    'every "width" exceeds its x and every "height" its y.'
)


@dataclass(frozen=True, eq=False)
class UprightBoxes(Coordinates):
    """Boxes whose sides follow the image's, as four numbers each."""

    geometry: ClassVar[str] = "box"

    def sides(self) -> tuple[Floats, Floats]:
        """Give the widths and the heights."""
        if has_corners(self.box_format):
            left, top, right, bottom = self.bounds().T
            return right - left, bottom - top
        return self.numbers[:, 2], self.numbers[:, 3]

    def areas(self) -> Floats:
        width, height = self.sides()
        return width * height

    def bounds(self) -> Floats:
        return to_xyxy(self.numbers, self.box_format)

    def scaled(self, image_sizes: Floats) -> Self:
        scales = image_sizes[:, ::-1] if is_y_first(self.box_format) else image_sizes
        pixels = self.numbers * np.tile(scales, 2)
        return replace(self, coordinates=pixels, box_format=without_unit(self.box_format))

    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        """Measure the pairs whose centres are close enough.

        To overlap a truth of width w by t, a box's centre must lie within w * max(1/2, (1 - t) /
        2t) of the truth's.
        """
        inclusive, min_iou = search.inclusive, search.min_iou
        true = truths._extents(inclusive)
        factor = max(0.5, (1 - min_iou) / (2 * min_iou))

        def reach(starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
            centres, distance = (starts + ends) / 2, np.abs((ends - starts + inclusive) * factor)
            distance += 1e-9 * (distance + np.abs(centres))
            return centres - distance, centres + distance

        for rows, truth_rows in points_in_spans(
            search.groups,
            self._centres(),
            search.truth_groups,
            *reach(true.left, true.right),
            lambda: (self.bounds()[:, 1::2].mean(axis=1), *reach(true.top, true.bottom)),
        ):
            iou = _iou(
                self.take(rows)._extents(inclusive),
                _Extents(*(column[truth_rows] for column in true)),
                inclusive,
                None if search.regions is None else search.regions[truth_rows],
            )
            yield Pairs(rows, truth_rows, iou)

    def corners(self) -> Floats:
        return self.bounds()[:, [0, 1, 2, 1, 2, 3, 0, 3]]

    @classmethod
    def from_shapes(cls, shapes: Shapes) -> Self:
        if isinstance(boxes := shapes.own_boxes(), cls):
            return boxes
        return cls(shapes.bounds(), "xyxyn" if shapes.is_normalized else "xyxy")

    def box_columns(self) -> tuple[str, dict[str, Floats]]:
        if has_corners(layout := without_unit(self.box_format)):
            return super().box_columns()
        return layout, dict(zip(_COLUMNS_OF_LAYOUT[layout], self.numbers.T, strict=True))

    def inverted_rows(self) -> Ints:
        width, height = self.sides()
        return np.flatnonzero((width < 0) | (height < 0))

    def inversion_remedy(self, layout_option: Callable[[str], str]) -> str:
        if not has_corners(self.box_format):
            return Message(
                "Was the layout xywh already when a script converted it from xyxy? If these are "
                "corners, give {option}.",
                option=layout_option("xyxy"),
            )
        is_relative = self.is_normalized or self.coordinates.max() <= 1.5
        likely, other = ("cxcywhn", "xywhn") if is_relative else ("xywh", "cxcywh")
        return Message(
            "The layout is likely {likely}, or else {other}: give {option}.",
            likely=likely,
            other=other,
            option=layout_option(likely),
        )

    def find_misreading(
        self, predictions: Self, image_sizes: Callable[[bool], Floats]
    ) -> Misreading | None:
        if has_corners(self.box_format) or not (found := self._likelier_layout(image_sizes)):
            return None
        layout, evidence = found
        is_shared = without_unit(predictions.layout) == without_unit(self.layout) and (
            not has_corners(layout) or predictions._may_be_corners(1 - 10 * _HARDLY_ANY)
        )
        true, predicted = (
            side.layout.replace(without_unit(side.layout), layout) for side in (self, predictions)
        )
        return Misreading(true, predicted if is_shared else None, evidence)

    def _centres(self) -> Floats:
        left = self.numbers[:, int(is_y_first(self.box_format))]
        return left if self.box_format.startswith("cxcywh") else left + self.sides()[0] / 2

    def _extents(self, inclusive: bool) -> "_Extents":
        """Give edges and areas as the references do: VOC from corners, COCO from sides."""
        if inclusive:
            left, top, right, bottom = self.bounds().T
            return _Extents(left, top, right, bottom, (right - left + 1) * (bottom - top + 1))
        left, top, width, height = to_xywh(self.numbers, self.box_format).T
        return _Extents(left, top, left + width, top + height, width * height)

    def _likelier_layout(self, image_sizes: Callable[[bool], Floats]) -> tuple[str, Message] | None:
        """Find a layout under which the boxes stay on their images, and say what shows it."""
        may_be_corners = self._may_be_corners(1 - _HARDLY_ANY)
        sizes = np.ones((len(self), 2)) if self.is_normalized else image_sizes(may_be_corners)
        if np.isnan(sizes).all():
            if may_be_corners and self._ends_follow_starts():
                return "xyxy", Message(_ORDERED, count=len(self), layout=self.layout)
            return None
        leaving = self._count_leaving(sizes)
        if leaving < max(_MIN_BOXES, _MANY * len(self)):
            return None
        for layout in _PIXEL_LAYOUTS:
            is_possible = may_be_corners or not has_corners(layout)
            other = type(self)(self.numbers, layout)
            if is_possible and other._count_leaving(sizes) <= _HARDLY_ANY * len(self):
                template = _LEAVING_AND_ORDERED if has_corners(layout) else _LEAVING
                return layout, Message(
                    template, count=len(self), layout=self.layout, leaving=leaving
                )
        return None

    def _may_be_corners(self, share: float) -> bool:
        starts, ends = self.coordinates[:, :2], self.coordinates[:, 2:]
        return bool((ends >= starts).all(axis=1).mean() >= share)

    def _ends_follow_starts(self) -> bool:
        """Whether the last two numbers rise with the first two, as corners do and sizes don't."""
        if len(self) < _MIN_BOXES_WITHOUT_SIZES:
            return False
        correlations = np.asarray(np.corrcoef(self.coordinates.T))
        return bool(min(correlations[0, 2], correlations[1, 3]) > 0.5)

    def _count_leaving(self, image_sizes: Floats) -> int:
        shares = self.bounds() / np.tile(image_sizes, 2)
        return int(np.count_nonzero(((shares < -_MARGIN) | (shares > 1 + _MARGIN)).any(axis=1)))


def to_xywh(boxes: Floats, box_format: str) -> Floats:
    """Convert to top-left corner and size. A width that was given is kept to the bit."""
    if has_corners(box_format):
        corners = to_xyxy(boxes, box_format)
        return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    if box_format.startswith("cxcywh"):
        return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])
    return boxes


def to_xyxy(boxes: Floats, box_format: str) -> Floats:
    """Convert to both corners. Corners that were given are kept to the bit."""
    if has_corners(box_format):
        return boxes[:, [1, 0, 3, 2]] if is_y_first(box_format) else boxes
    boxes = to_xywh(boxes, box_format)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def has_corners(box_format: str) -> bool:
    """Whether the last two numbers are a corner, and not a size."""
    return box_format.startswith(("xyxy", "yxyx"))


def is_y_first(box_format: str) -> bool:
    return box_format.startswith("yx")


class _Extents(NamedTuple):
    left: Floats
    top: Floats
    right: Floats
    bottom: Floats
    area: Floats


def _iou(predicted: _Extents, true: _Extents, inclusive: bool, regions: Flags | None) -> Floats:
    """Measure row by row. Boxes that do not meet give NaN or 0."""
    width = np.minimum(predicted.right, true.right) - np.maximum(predicted.left, true.left)
    height = np.minimum(predicted.bottom, true.bottom) - np.maximum(predicted.top, true.top)
    if inclusive:
        width += 1
        height += 1
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    return iou_from_areas(shared, predicted.area, true.area, regions)
