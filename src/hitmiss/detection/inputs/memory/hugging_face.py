"""What Hugging Face's image processors and pipelines give, where it differs from torchvision."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import to_numpy
from hitmiss.detection.inputs.memory.output import Output

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def from_hugging_face_labels(labels: Mapping[str, Any]) -> Output:
    """A processor's targets. Their `area` is left out, since it is that of the resized image."""
    kept = ("image_id", "boxes", "iscrowd", "masks")
    fields = {name: labels.get(name) for name in kept} | {"labels": labels["class_labels"]}
    size = None
    if labels.get("orig_size") is not None:
        height, width = to_numpy(labels["orig_size"]).tolist()
        size = width, height
    return Output(fields, "huggingface", "cxcywhn", size=size)


def from_hugging_face_segments(output: Mapping[str, Any]) -> Output:
    """From `post_process_instance_segmentation`: a map of segment ids, or a mask for each."""
    segments = output["segments_info"]
    if segments and not hasattr(output["segmentation"], "shape"):
        raise ValueError("its `segmentation` is no array. Give return_coco_annotation=False.")
    pixels = to_numpy(output["segmentation"]) if segments else np.zeros((0, 0))
    fields = {
        "image_id": output.get("image_id"),
        "labels": [segment["label_id"] for segment in segments],
        "scores": [segment["score"] for segment in segments],
        "masks": pixels if pixels.ndim == 3 else (pixels == each["id"] for each in segments),
    }
    return Output(fields, "huggingface", "xyxy")


def from_hugging_face_pipeline(objects: Sequence[Mapping[str, Any]]) -> Output:
    """A dict for each object, with a `box` or a `mask`."""
    fields: dict[str, Any] = {
        "labels": [each["label"] for each in objects],
        "scores": [each.get("score") for each in objects],
    }
    if objects and "mask" in objects[0]:
        fields["masks"] = (np.asarray(each["mask"]) for each in objects)
    else:
        fields["boxes"] = [[each["box"][corner] for corner in _CORNERS] for each in objects]
    return Output(fields, "huggingface", "xyxy")
