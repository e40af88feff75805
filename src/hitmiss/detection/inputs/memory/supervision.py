"""supervision's `Detections` and `KeyPoints`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Key
from hitmiss.detection.inputs.memory.output import Output


def from_supervision(detections: Any) -> Output:
    data = detections.data
    fields = {
        "boxes": data.get("xyxyxyxy", detections.xyxy),
        "scores": detections.confidence,
        "masks": detections.mask,
        "keypoints": _unpacked_joints(data) if "keypoints_xy" in data else None,
    }
    layout = "xyxyxyxy" if "xyxyxyxy" in data else "xyxy"
    return Output(fields | _shared_fields(detections), "supervision", layout, _names(detections))


def from_supervision_keypoints(poses: Any) -> Output:
    joints = _with_visibility(poses.xy[..., :2], getattr(poses, "visible", None))
    fields = {
        "boxes": poses.data.get("xyxy"),
        "scores": getattr(poses, "detection_confidence", None),
        "keypoints": joints,
    }
    return Output(fields | _shared_fields(poses), "supervision", "xyxy", _names(poses))


def _shared_fields(objects: Any) -> dict[str, Any]:
    labels = objects.data.get("class_name") if objects.class_id is None else objects.class_id
    return {"labels": labels} | {name: objects.data.get(name) for name in ("iscrowd", "area")}


def _names(objects: Any) -> dict[Key, str] | None:
    if objects.class_id is None or "class_name" not in objects.data:
        return None
    pairs = set(zip(objects.class_id.tolist(), map(str, objects.data["class_name"]), strict=True))
    if len(names := dict(pairs)) < len(pairs):
        raise ValueError("one class_id has several class names. Give each class an id of its own.")
    return names


def _unpacked_joints(data: Mapping[str, Any]) -> Array:
    """In `Detections`, the joints that an object has lead its row, each with its number."""
    packed = _with_visibility(np.asarray(data["keypoints_xy"]), data.get("keypoints_visible"))
    if "keypoints_class_id" not in data or not packed.size:
        return packed
    rows, columns = np.nonzero(np.asarray(data["keypoints_class_name"]) != "")
    numbers = np.asarray(data["keypoints_class_id"])[rows, columns]
    joints = np.zeros((len(packed), max(packed.shape[1], numbers.max(initial=0) + 1), 3))
    joints[rows, numbers] = packed[rows, columns]
    return joints


def _with_visibility(points: Array, visible: Any) -> Array:
    """supervision writes a missing joint as (0, 0)."""
    if not points.size:
        return np.zeros((len(points), 0, 3))
    return np.dstack([points, points.any(axis=2) & (True if visible is None else visible)])
