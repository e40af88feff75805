"""Shapes from a caller's arrays, and as the numbers and bytes that pickles hold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from hitmiss.base.arrays import Floats, to_floats, to_numpy
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.errors import InputError
from hitmiss.geometry.boxes import UprightBoxes, is_normalized
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, boxes_from_numbers, upright
from hitmiss.geometry.shapes import Shapes


def to_numbers(shapes: Any) -> tuple[Floats, str]:
    """A row for each box or pose, and its layout. Each joint's x, y and v follow a pose's box."""
    if shapes.geometry != "keypoints":
        return shapes.coordinates, shapes.layout
    joints = np.dstack([shapes.points, shapes.visibility]).reshape(len(shapes), 3 * shapes.joints)
    return np.hstack([shapes.boxes.coordinates, joints]), shapes.boxes.layout


def from_numbers(numbers: Floats, layout: str) -> Shapes:
    joints = count_joints(numbers.shape[1], layout)
    if not joints:
        return boxes_from_numbers(numbers, layout)
    from hitmiss.geometry.keypoints import Keypoints

    poses = numbers[:, 4:].reshape(len(numbers), joints, 3)
    return Keypoints.of(poses, UprightBoxes(numbers[:, :4].copy(), layout))


def count_joints(width: int, layout: str) -> int:
    return (width - NUMBERS_IN_LAYOUT[layout]) // 3


def masks_to_bytes(masks: Any) -> bytes:
    """MessagePack: for each mask, its RLE string or its polygons, then its width and height."""
    shapes = (
        mask if isinstance(mask, str) else [ring.astype("<f8").tobytes() for ring in mask]
        for mask in masks.encoded
    )
    return msgspec.msgpack.encode(list(zip(shapes, masks.sizes.tolist(), strict=True)))


def masks_from_bytes(parts: Iterable[bytes], place: SourceLocation, *, normalized: bool) -> Shapes:
    from hitmiss.geometry.masks import Masks

    encoded, sizes = list[Any](), list[int]()
    for part in parts:
        for mask, size in msgspec.msgpack.decode(part):
            is_string = isinstance(mask, str)
            encoded.append(mask if is_string else tuple(np.frombuffer(r, "<f8") for r in mask))
            sizes += size
    return Masks.from_encoded(encoded, np.array(sizes, np.int64), place, normalized=normalized)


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
    from hitmiss.geometry.masks import Masks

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
