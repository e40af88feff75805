"""Which adapter one image's objects need."""

from collections.abc import Callable, Mapping
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.detection.inputs.memory.hugging_face import (
    from_hugging_face_labels,
    from_hugging_face_pipeline,
    from_hugging_face_segments,
)
from hitmiss.detection.inputs.memory.output import Output
from hitmiss.detection.inputs.memory.supervision import from_supervision, from_supervision_keypoints
from hitmiss.detection.inputs.memory.ultralytics import from_ultralytics

KINDS_OF_OUTPUT = (
    "a dict of torchvision or Hugging Face, Ultralytics' Results, or supervision's Detections"
)


def is_output(given: Any) -> bool:
    return _adapter(given) is not None


def to_output(given: Any, place: str) -> Output:
    adapter = _adapter(given)
    if adapter is None:
        raise InputError(f"{place} must be {KINDS_OF_OUTPUT}, not {type(given).__name__}.")
    try:
        return adapter(given)
    except (KeyError, TypeError, ValueError) as cause:
        lacks = "has no " if isinstance(cause, KeyError) else ""
        raise InputError(f"{place}: {lacks}{cause}") from None


def _adapter(given: Any) -> Callable[[Any], Output] | None:
    if isinstance(given, Mapping):
        if "segments_info" in given and "segmentation" in given:
            return from_hugging_face_segments
        is_processed = "class_labels" in given and "labels" not in given
        return from_hugging_face_labels if is_processed else Output
    if isinstance(given, list):
        if all(isinstance(each, Mapping) and "label" in each for each in given):
            return from_hugging_face_pipeline
        # Models answer with a list, also for a single image.
        adapter = _adapter(given[0]) if len(given) == 1 else None
        return adapter and (lambda outputs: adapter(outputs[0]))
    if hasattr(given, "orig_shape") and hasattr(given, "names"):
        return from_ultralytics
    if hasattr(given, "class_id") and hasattr(given, "data"):
        return from_supervision if hasattr(given, "xyxy") else from_supervision_keypoints
    return None
