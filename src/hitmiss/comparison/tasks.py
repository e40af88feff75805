"""Telling from two sides which task they are for."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.detection.boxes import Boxes
from hitmiss.detection.frameworks import is_output
from hitmiss.formats.classification.class_folders import holds_class_folders
from hitmiss.formats.detection.registry import holds_boxes
from hitmiss.formats.detection.table_shapes import has_boxes
from hitmiss.formats.segmentation.files import are_label_maps
from hitmiss.formats.segmentation.panoptic import is_panoptic_file
from hitmiss.formats.tables import is_frame, read_sheet

_KEYS_OF_OBJECTS = {"category_id", "bbox", "box", "boxes", "masks", "segments_info", "keypoints"}


def task_of_files(first: Path, second: Path, encoding: str) -> str:
    """Tell the task from the truth and predictions, or from two sides of any kind."""
    if is_panoptic_file(first, encoding):
        return "panoptic"
    if are_label_maps(first, second, encoding):
        return "segmentation"
    are_folders = first.is_dir() and holds_class_folders(first)
    return "detection" if not are_folders and holds_boxes(first, encoding) else "classification"


def task_of_sides(a: Any, b: Any, encoding: str) -> tuple[str, Any, Any]:
    """Tell the task of files or objects. Also give the sides, since a stream has moved on."""
    if paths := [Path(side) for side in (a, b) if isinstance(side, str | PathLike)]:
        return task_of_files(paths[0], paths[-1], encoding), a, b
    (first, a), (second, b) = _task_of(a), _task_of(b)
    return second if first == "classification" else first, a, b


def _task_of(side: Any) -> tuple[str, Any]:
    if is_frame(side):
        has_objects = "hitmiss" in getattr(side, "attrs", ()) or has_boxes(
            read_sheet(side, "utf-8")
        )
        return "detection" if has_objects else "classification", side
    if isinstance(side, Boxes) or hasattr(side, "dataset") or hasattr(side, "annotations"):
        return "detection", side
    if hasattr(side, "shape") or not np.iterable(side):
        return "segmentation" if getattr(side, "ndim", 0) > 2 else "classification", side
    if isinstance(side, Mapping) and "annotations" in side:
        return "detection", side
    items = list(islice(side.values() if isinstance(side, Mapping) else side, 1))
    side = chain(items, side) if isinstance(side, Iterator) else side
    first = next(iter(items), None)
    if isinstance(first, Sequence) and first and isinstance(first[0], Mapping):
        first = first[0]
    if getattr(first, "ndim", 0) > 1:
        return "segmentation", side
    if isinstance(first, Mapping):
        return "detection" if first.keys() & _KEYS_OF_OBJECTS else "classification", side
    is_detected = getattr(first, "probs", None) is None and is_output(first)
    return "detection" if is_detected else "classification", side
