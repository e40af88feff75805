"""Shapes as plain numbers and bytes. Pickled accumulators hold them, so neither form may change."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Place
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, boxes_from_numbers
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


def masks_from_bytes(parts: Iterable[bytes], place: Place, *, normalized: bool) -> Shapes:
    from hitmiss.geometry.masks.column import Masks

    encoded, sizes = list[Any](), list[int]()
    for part in parts:
        for mask, size in msgspec.msgpack.decode(part):
            is_string = isinstance(mask, str)
            encoded.append(mask if is_string else tuple(np.frombuffer(r, "<f8") for r in mask))
            sizes += size
    return Masks.from_encoded(encoded, np.array(sizes, np.int64), place, normalized=normalized)
