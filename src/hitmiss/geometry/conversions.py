"""The table of geometries, and shapes of one as those of another."""

from typing import TYPE_CHECKING

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.geometry.boxes import BOX_FORMATS, UprightBoxes
from hitmiss.geometry.rotated import ROTATED_FORMATS, RotatedBoxes
from hitmiss.geometry.shapes import Shapes

if TYPE_CHECKING:
    from hitmiss.geometry.masks import Masks

GEOMETRIES = {
    "box": "upright boxes",
    "mask": "masks",
    "rotated": "rotated boxes",
    "keypoints": "keypoints",
}
"""Each geometry, and its shapes in words."""

NUMBERS_IN_LAYOUT = dict.fromkeys(BOX_FORMATS, 4) | ROTATED_FORMATS


def boxes_from_numbers(coordinates: Floats, layout: str) -> UprightBoxes | RotatedBoxes:
    return (RotatedBoxes if layout in ROTATED_FORMATS else UprightBoxes)(coordinates, layout)


def upright(shapes: Shapes) -> UprightBoxes:
    """The box around each shape, or the box that came with it."""
    from hitmiss.geometry.keypoints import Keypoints

    if isinstance(shapes, UprightBoxes):
        return shapes
    if isinstance(shapes, Keypoints):
        return shapes.boxes
    return UprightBoxes(shapes.bounds(), "xyxyn" if shapes.is_normalized else "xyxy")


def convert(shapes: Shapes, geometry: str) -> Shapes | None:
    """None where the shapes do not hold what the geometry needs."""
    if shapes.geometry == geometry:
        return shapes
    if geometry == "box":
        return upright(shapes)
    if geometry == "keypoints":
        from hitmiss.geometry.keypoints import Keypoints

        return None if len(shapes) else Keypoints.of(np.zeros((0, 0, 2)))
    corners = shapes.corners() if len(shapes) else np.zeros((0, 8))
    if corners is None:
        return None
    if geometry == "rotated":
        return RotatedBoxes(corners, "xyxyxyxyn" if shapes.is_normalized else "xyxyxyxy")
    is_outline = geometry == "mask" and not (len(shapes) and shapes.geometry == "box")
    return _masks(corners, shapes) if is_outline else None


def _masks(corners: Floats, shapes: Shapes) -> "Masks":
    from hitmiss.geometry.masks import Masks

    return Masks.of(([ring] for ring in corners), "row {}".format, normalized=shapes.is_normalized)
