"""The ways to write an upright box as four numbers."""

import numpy as np

from hitmiss.base.arrays import Floats

LAYOUTS = ("xyxy", "xywh", "cxcywh")
BOX_FORMATS = (*LAYOUTS, *(f"{layout}n" for layout in LAYOUTS))


def is_normalized(box_format: str) -> bool:
    return box_format.endswith("n")


def to_xywh(boxes: Floats, box_format: str) -> Floats:
    """Top-left corner and size, in the same units. A width that was given is kept to the bit."""
    first, second = boxes[:, :2], boxes[:, 2:]
    if box_format.startswith("xyxy"):
        return np.hstack([first, second - first])
    if box_format.startswith("cxcywh"):
        return np.hstack([first - second / 2, second])
    return boxes


def to_xyxy(boxes: Floats, box_format: str) -> Floats:
    """Both corners, in the same units. Corners that were given are kept to the bit."""
    if box_format.startswith("xyxy"):
        return boxes
    boxes = to_xywh(boxes, box_format)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def sides(boxes: Floats, box_format: str) -> tuple[Floats, Floats]:
    """Widths and heights."""
    if box_format.startswith("xyxy"):
        return boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
    return boxes[:, 2], boxes[:, 3]
