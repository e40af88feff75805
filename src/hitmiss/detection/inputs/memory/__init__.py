"""Other libraries' objects as columns. They are known by their attributes, and never changed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.detection.inputs.memory.coco import (
    from_coco_dict,
    from_coco_results,
    from_pycocotools,
)
from hitmiss.detection.inputs.memory.images import from_images
from hitmiss.detection.inputs.memory.recognition import KINDS_OF_OUTPUT, is_output
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.names import read_names
from hitmiss.formats.tables import is_frame

_COCO_FIELDS = ("category_id", "bbox", "score")


def read_objects(source: Any, options: ReadOptions) -> ObjectColumns | None:
    """None for an ordinary data frame, which the reader of tables takes."""
    columns = _read(source, options)
    if columns is not None and not options.predictions and not columns.images.values:
        raise InputError(f"{columns.origin.name}: holds no images and no boxes, so no truth.")
    return columns


def _read(source: Any, options: ReadOptions) -> ObjectColumns | None:
    if is_frame(source):
        from hitmiss.detection.inputs.memory.frames import from_frame

        return from_frame(source, options)
    if isinstance(getattr(source, "dataset", None), Mapping):
        return from_pycocotools(source, options)
    if isinstance(getattr(source, "annotations", None), Mapping) and hasattr(source, "classes"):
        return _from_supervision_dataset(source, options)
    if isinstance(source, Mapping):
        return (from_coco_dict if "annotations" in source else from_images)(source, options)
    if isinstance(source, list | tuple | Iterator):
        return _from_list(source, options)
    if is_output(source):
        return from_images([source], options)
    side = "predictions" if options.predictions else "truth"
    raise InputError(
        f"The {side} must be a path, a data frame, hitmiss.Boxes, COCO's dicts or objects, or a "
        f"dict from each image to {KINDS_OF_OUTPUT}; not {type(source).__name__}."
    )


def _from_list(source: Any, options: ReadOptions) -> ObjectColumns:
    first = list(islice(source, 1))
    is_stream = isinstance(source, Iterator)
    items: Any = chain(first, source) if is_stream else source
    if first and not (isinstance(first[0], Mapping) and first[0].keys() & _COCO_FIELDS):
        return from_images(items, options)
    return from_coco_results(list(items) if is_stream else items, options)


def _from_supervision_dataset(dataset: Any, options: ReadOptions) -> ObjectColumns:
    return replace(from_images(dataset.annotations, options), names=read_names(dataset.classes))
