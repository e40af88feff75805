"""The ways to write an upright box as four numbers."""

import numpy as np

from hitmiss.base.arrays import Floats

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
