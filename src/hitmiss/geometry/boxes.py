"""Upright boxes, and the layouts in which four numbers describe one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.categorical import SourceLocation
from hitmiss.geometry.search import points_in_spans
from hitmiss.geometry.shapes import Pairs, Search, Shapes, iou_from_areas, require_finite

LAYOUTS = ("xyxy", "xywh", "cxcywh", "yxyx")
BOX_FORMATS = (*LAYOUTS, *(f"{layout}n" for layout in LAYOUTS))


def is_normalized(box_format: str) -> bool:
    return box_format.endswith("n")


def has_corners(box_format: str) -> bool:
    """Whether the last two numbers are a corner, and not a size."""
    return box_format.startswith(("xyxy", "yxyx"))


def is_y_first(box_format: str) -> bool:
    return box_format.startswith("yx")


def to_xywh(boxes: Floats, box_format: str) -> Floats:
    """Top-left corner and size, in the same units. A width that was given is kept to the bit."""
    if has_corners(box_format):
        corners = to_xyxy(boxes, box_format)
        return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    if box_format.startswith("cxcywh"):
        return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])
    return boxes


def to_xyxy(boxes: Floats, box_format: str) -> Floats:
    """Both corners, in the same units. Corners that were given are kept to the bit."""
    if has_corners(box_format):
        return boxes[:, [1, 0, 3, 2]] if is_y_first(box_format) else boxes
    boxes = to_xywh(boxes, box_format)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def sides(boxes: Floats, box_format: str) -> tuple[Floats, Floats]:
    """Widths and heights."""
    if has_corners(box_format):
        left, top, right, bottom = to_xyxy(boxes, box_format).T
        return right - left, bottom - top
    return boxes[:, 2], boxes[:, 3]


@dataclass(frozen=True, eq=False)
class UprightBoxes(Shapes):
    """Four numbers per box. They stay as written, since converting changes their last bits."""

    geometry: ClassVar[str] = "box"

    coordinates: Floats
    box_format: str

    def __len__(self) -> int:
        return len(self.coordinates)

    @property
    def layout(self) -> str:
        return self.box_format

    @property
    def is_normalized(self) -> bool:
        return is_normalized(self.box_format)

    def take(self, rows: Ints) -> Self:
        return replace(self, coordinates=self.coordinates.take(rows, axis=0))

    def sides(self) -> tuple[Floats, Floats]:
        """Widths and heights."""
        return sides(self.coordinates, self.box_format)

    def areas(self) -> Floats:
        width, height = self.sides()
        return width * height

    def bounds(self) -> Floats:
        return to_xyxy(self.coordinates, self.box_format)

    def scaled(self, image_sizes: Floats) -> Self:
        scales = image_sizes[:, ::-1] if is_y_first(self.box_format) else image_sizes
        pixels = self.coordinates * np.tile(scales, 2)
        return replace(self, coordinates=pixels, box_format=self.box_format.removesuffix("n"))

    def check(self, place: SourceLocation) -> None:
        require_finite(self.coordinates, place)

    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        """To overlap a truth of width w by t, a box's centre must lie within
        w * max(1/2, (1 - t) / 2t) of the truth's."""
        inclusive, min_iou = search.inclusive, search.min_iou
        true = truths._extents(inclusive)
        centres = (true.left + true.right) / 2
        reach = (true.right - true.left + inclusive) * max(0.5, (1 - min_iou) / (2 * min_iou))
        reach = np.abs(reach) + 1e-9 * (np.abs(reach) + np.abs(centres))
        for rows, truth_rows in points_in_spans(
            search.groups, self._centres(), search.truth_groups, centres - reach, centres + reach
        ):
            iou = _iou(
                self.take(rows)._extents(inclusive),
                _Extents(*(column[truth_rows] for column in true)),
                inclusive,
                None if search.regions is None else search.regions[truth_rows],
            )
            yield Pairs(rows, truth_rows, iou)

    def read_as(self, layout: str) -> Self:
        if layout not in BOX_FORMATS:
            super().read_as(layout)
        return replace(self, box_format=layout)

    def corners(self) -> Floats:
        return self.bounds()[:, [0, 1, 2, 1, 2, 3, 0, 3]]

    def _centres(self) -> Floats:
        left = self.coordinates[:, int(is_y_first(self.box_format))]
        return left if self.box_format.startswith("cxcywh") else left + self.sides()[0] / 2

    def _extents(self, inclusive: bool) -> "_Extents":
        """Each reference's own arithmetic: VOC starts from the corners, COCO from the sides."""
        if inclusive:
            left, top, right, bottom = self.bounds().T
            return _Extents(left, top, right, bottom, (right - left + 1) * (bottom - top + 1))
        left, top, width, height = to_xywh(self.coordinates, self.box_format).T
        return _Extents(left, top, left + width, top + height, width * height)


class _Extents(NamedTuple):
    left: Floats
    top: Floats
    right: Floats
    bottom: Floats
    area: Floats


def _iou(predicted: _Extents, true: _Extents, inclusive: bool, regions: Flags | None) -> Floats:
    """Row by row. NaN or 0 where boxes do not meet."""
    width = np.minimum(predicted.right, true.right) - np.maximum(predicted.left, true.left)
    height = np.minimum(predicted.bottom, true.bottom) - np.maximum(predicted.top, true.top)
    if inclusive:
        width += 1
        height += 1
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    return iou_from_areas(shared, predicted.area, true.area, regions)
