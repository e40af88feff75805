"""Masks and keypoints that lie whole in a cell of a table, or under a key of JSON."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputError
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.fields import FieldFinder
from hitmiss.formats.tables.cells import is_blank
from hitmiss.geometry.conversions import upright

_JOINT_COLUMN = re.compile(r"(kps?|kpts?|keypoints?)(\b|[_\d]).*", re.IGNORECASE)
_VISIBILITIES = ("visible", "visibility", "v", "confidence", "score")


def with_outlines(columns: ObjectColumns, finder: FieldFinder, geometry: str) -> ObjectColumns:
    """With the masks or the keypoints if those are to be scored, and else a note of them."""
    sheet, unread = finder.sheet, list(columns.unread_geometries)
    for field in "mask", "keypoints":
        column = finder.find(field)
        cells = sheet.values(column).tolist() if column else []
        # A column `mask` may as well say who wears one.
        if column is None or not any(map(_holds_several, cells)):
            continue
        if field != geometry:
            unread.append(field)
            continue
        finder.use(field)
        values = []
        for row, cell in enumerate(cells):
            try:
                values.append((_mask if field == "mask" else _joints)(_parsed(cell)))
            except (TypeError, ValueError, LookupError, OverflowError) as cause:
                raise InputError(f"{sheet.place(column, row)}: {cause}") from None
        columns = (_with_masks if field == "mask" else _with_poses)(columns, values)
    if geometry != "keypoints" and any(map(_JOINT_COLUMN.fullmatch, sheet.columns)):
        unread += ["keypoints"] * (finder.find("keypoints") is None)
    return replace(columns, unread_geometries=tuple(unread))


def _holds_several(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.lstrip().startswith(("[", "{", "(")) and bool(cell.strip("[]{}() "))
    if isinstance(cell, np.ndarray):
        return cell.size > 1
    return isinstance(cell, list | tuple | Mapping) and bool(cell)


def _parsed(cell: Any) -> Any:
    """pandas writes a list or a dict as Python does."""
    if isinstance(cell, list | tuple | Mapping | np.ndarray):
        return cell
    if is_blank(cell):
        return ()
    try:
        return ast.literal_eval(str(cell).strip())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"{str(cell)[:80]!r} is not a list of numbers.") from None


def _points(value: Any) -> Any:
    """Points that name their `x` and `y`, one by one or all together, as rows of numbers."""
    if not isinstance(value, Mapping) and len(value) and isinstance(value[0], Mapping):
        value = {name: [point.get(name) for point in value] for name in value[0]}
    if not isinstance(value, Mapping) or not {"x", "y"} <= value.keys():
        return value
    names = ["x", "y", *[name for name in _VISIBILITIES if name in value][:1]]
    return np.array([value[name] for name in names], np.float64).T


def _mask(value: Any) -> Any:
    points = _points(value)
    return value if points is value else [points[:, :2]]


def _joints(value: Any) -> Floats:
    """(joints, 2 or 3). A flat list is COCO's, with three numbers to a joint."""
    joints = np.array(_points(value), np.float64)
    if joints.ndim == 1 and len(joints) % 3 == 0:
        return joints.reshape(-1, 3)
    if joints.ndim != 2 or joints.shape[1] not in (2, 3):
        raise ValueError("each joint needs an x, a y, and in a flat list its visibility.")
    return joints


def _with_masks(columns: ObjectColumns, masks: list[Any]) -> ObjectColumns:
    from hitmiss.geometry.masks.column import Masks

    boxes = upright(columns.shapes)
    shapes = Masks.of(masks, columns.origin.place, normalized=boxes.is_normalized)
    return replace(columns, shapes=shapes, more_shapes=(boxes,))


def _with_poses(columns: ObjectColumns, poses: list[Floats]) -> ObjectColumns:
    from hitmiss.geometry.keypoints import Keypoints

    first = next((pose for pose in poses if len(pose)), np.zeros((0, 3)))
    joints = np.zeros((len(poses), len(first), 3))
    for row, pose in enumerate(poses):
        if len(pose) not in (0, len(first)):
            raise InputError(
                f"{columns.origin.place(row)}: has {len(pose):,} joints, but the first object has "
                f"{len(first):,}. Give every object the same joints."
            )
        if len(pose):
            joints[row, :, 2] = (pose[:, :2] >= 0).all(axis=1)
            joints[row, :, : pose.shape[1]] = pose
    return replace(columns, shapes=Keypoints.of(joints, upright(columns.shapes)))
