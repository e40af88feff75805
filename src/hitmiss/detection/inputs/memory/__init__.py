"""Other libraries' objects as columns. They are known by their attributes, and never changed."""

from collections.abc import Mapping
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.detection.inputs.memory.coco import (
    from_coco_dict,
    from_coco_results,
    from_pycocotools,
)
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions


def read_objects(source: Any, options: ReadOptions) -> ObjectColumns | None:
    """None for what is no such object: a data frame, for one."""
    columns = _read(source, options)
    if columns is not None and not options.predictions and not columns.images.values:
        raise InputError(f"{columns.origin.name}: holds no images and no boxes, so no truth.")
    return columns


def _read(source: Any, options: ReadOptions) -> ObjectColumns | None:
    if isinstance(getattr(source, "dataset", None), Mapping):
        return from_pycocotools(source, options)
    if isinstance(source, Mapping) and "annotations" in source:
        return from_coco_dict(source, options)
    if isinstance(source, list | tuple):
        return from_coco_results(source, options)
    return None
