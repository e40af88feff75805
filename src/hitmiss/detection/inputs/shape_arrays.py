"""Shapes from the arrays and lists that a caller holds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hitmiss.base.arrays import Floats, to_floats, to_numpy
from hitmiss.base.errors import InputError
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, boxes_from_numbers, upright
from hitmiss.geometry.layouts import is_normalized
from hitmiss.geometry.shapes import Shapes


def shapes_of_arrays(
    boxes: Any, box_format: str, masks: Any, keypoints: Any, prefix: str = ""
) -> list[Shapes]:
    """A column for each that is not None, the boxes first. `prefix` starts every error."""
    held: dict[str, Shapes] = {}
    if boxes is not None:
        coordinates = to_coordinates(boxes, f"{prefix}boxes", box_format)
        held["boxes"] = boxes_from_numbers(coordinates, box_format)
    if masks is not None:
        held["masks"] = _masks(masks, f"{prefix}masks", box_format)
    if keypoints is not None:
        held["keypoints"] = _keypoints(
            keypoints, f"{prefix}keypoints", held.get("boxes"), box_format
        )
    if not held:
        raise InputError(f"{prefix}boxes is None. Give boxes, masks or keypoints.")
    if len(set(map(len, held.values()))) > 1:
        counts = " and ".join(f"{len(shapes):,} {name}" for name, shapes in held.items())
        raise InputError(f"{prefix}there are {counts}. Give one of each per object.")
    return list(held.values())


def to_coordinates(boxes: Any, what: str, box_format: str, keyword: str = "box_format") -> Floats:
    """`keyword` is the option that sets the layout."""
    coordinates, width = to_floats(boxes, what), NUMBERS_IN_LAYOUT[box_format]
    if not coordinates.size or (width == 8 and coordinates.shape[1:] == (4, 2)):
        return coordinates.reshape(-1, width)
    if coordinates.shape[1:] != (width,):
        fitting = {(5,): "xywhr", (8,): "xyxyxyxy", (4, 2): "xyxyxyxy"}.get(coordinates.shape[1:])
        hint = f' For rotated boxes, give {keyword}="{fitting}".' if fitting else ""
        raise InputError(f"{what} must have the shape (N, {width}), not {coordinates.shape}.{hint}")
    return coordinates


def _masks(masks: Any, what: str, box_format: str) -> Shapes:
    from hitmiss.geometry.masks.column import Masks

    is_stack = len(getattr(masks, "shape", ())) in (1, 3, 4)
    if not is_stack and not isinstance(masks, list | tuple | Iterator):
        raise InputError(f"{what} must be a list with a mask per object, or (N, H, W).")
    # Tensors leave their device once each, and one at a time.
    fetched = (to_numpy(mask) if hasattr(mask, "detach") else mask for mask in masks)
    column = Masks.of(fetched, lambda row: f"{what}, index {row}")
    has_polygons = not all(isinstance(mask, str) for mask in column.encoded)
    return replace(column, normalized=has_polygons and is_normalized(box_format))


def _keypoints(keypoints: Any, what: str, boxes: Shapes | None, box_format: str) -> Shapes:
    from hitmiss.geometry.keypoints import Keypoints

    joints = to_floats(keypoints, what)
    if not joints.size and joints.ndim < 3:
        joints = joints.reshape(0, 0, 2)
    if joints.ndim != 3 or joints.shape[2] not in (2, 3) or (len(joints) and not joints.size):
        raise InputError(f"{what} must have the shape (N, joints, 2 or 3), not {joints.shape}.")
    if boxes is not None:
        return Keypoints.of(joints, upright(boxes))
    poses = Keypoints.of(joints)
    extents = UprightBoxes(poses.bounds(), "xyxyn" if is_normalized(box_format) else "xyxy")
    return replace(poses, boxes=extents)
