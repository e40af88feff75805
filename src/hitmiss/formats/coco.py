"""COCO: a document of images, annotations and categories, or an array of results."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row
from hitmiss.base.coded import Key, encode
from hitmiss.base.columns import BoxColumns, Origin
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.formats.decoding import read_text, read_text_blocks
from hitmiss.formats.json_records import decode_array, decode_document
from hitmiss.formats.options import ReadOptions


class _Result(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    score: float


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    id: int | str | None = None
    area: float | None = None
    iscrowd: bool | None = None
    ignore: bool | None = None
    score: float | None = None


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str | int | None = None


class _Document(msgspec.Struct):
    annotations: list[_Annotation]
    images: list[_Image] | None = None
    categories: list[_Category] | None = None


def read_results(path: Path, options: ReadOptions) -> BoxColumns:
    origin = Origin(str(path), "coco")
    images, labels, boxes, scores = [], [], [], []
    for records in decode_array(read_text_blocks(path, options.encoding), _Result, path):
        images.append(_ids([record.image_id for record in records]))
        labels.append(_ids([record.category_id for record in records]))
        boxes.append(_coordinates([record.bbox for record in records]))
        scores.append(np.array([record.score for record in records], np.float64))
    return BoxColumns(
        origin=origin,
        images=encode(np.concatenate(images), "image_id", origin.place),
        labels=encode(np.concatenate(labels), "category_id", origin.place),
        boxes=np.concatenate(boxes),
        box_format=options.box_format or "xywh",
        scores=np.concatenate(scores),
    )


def read_document(path: Path, options: ReadOptions) -> BoxColumns:
    document = decode_document(read_text(path, options.encoding), _Document, path)
    annotations, images = document.annotations, document.images or []
    origin = Origin(str(path), "coco", "annotation")
    image_column = encode(_ids([box.image_id for box in annotations]), "image_id", origin.place)
    listed: list[Key] = [image.id for image in images]
    if listed and (unlisted := image_column.positions_in(listed) < 0).any():
        row = first_row(unlisted)
        raise InputError(
            f"{origin.place(row)}: image {annotations[row].image_id!r} is not among `images`. "
            "List it there, or remove its annotations."
        )
    scored = options.predictions and all(box.score is not None for box in annotations)
    return BoxColumns(
        origin=origin,
        images=image_column.with_values(listed),
        labels=encode(_ids([box.category_id for box in annotations]), "category_id", origin.place),
        boxes=_coordinates([box.bbox for box in annotations]),
        box_format=options.box_format or "xywh",
        scores=np.array([box.score for box in annotations], np.float64) if scored else None,
        iscrowd=np.array([box.iscrowd for box in annotations], bool),
        area=np.array([math.nan if box.area is None else box.area for box in annotations]),
        names=_names(document.categories),
        file_names={image.id: image.file_name for image in images if image.file_name},
        sizes={
            image.id: (image.width, image.height)
            for image in images
            if image.width and image.height
        },
        notices=() if options.predictions else tuple(_reference_notices(annotations, path)),
    )


def _ids(values: list[Any]) -> Array:
    """int64 where all are integers, as nearly always; otherwise objects."""
    ids = np.array(values, None if values else np.int64)
    return ids if ids.dtype == np.int64 else np.array(values, object)


def _coordinates(boxes: Sequence[tuple[float, float, float, float]]) -> Floats:
    """Five times faster than `np.array`: MessagePack writes each box as the same 37 bytes."""
    packed = msgspec.msgpack.encode(boxes)
    box = np.dtype([("header", "u1"), ("numbers", [("tag", "u1"), ("value", ">f8")], 4)])
    rows = np.frombuffer(packed, box, offset=len(packed) - len(boxes) * box.itemsize)
    return rows["numbers"]["value"].astype(np.float64)


def _names(categories: list[_Category] | None) -> dict[Key, str] | None:
    if not categories:
        return None
    return {kind.id: str(kind.id if kind.name in (None, "") else kind.name) for kind in categories}


def _reference_notices(annotations: list[_Annotation], path: Path) -> Iterable[Notice]:
    ids = [box.id for box in annotations if box.id is not None]
    distinct = set(ids)
    if 0 in distinct:
        yield Notice(
            "annotation-id",
            f"{path} has an annotation with id 0. It counts here; pycocotools will differ, "
            "since it takes a match with id 0 for no match.",
        )
    if len(distinct) < len(ids):
        yield Notice(
            "annotation-id",
            f"{path} repeats {counted(len(ids) - len(distinct), 'annotation id')}. Every box "
            "counts here; pycocotools will differ, since it keeps the last box of each id.",
        )
    if flagged := sum(1 for box in annotations if box.ignore and not box.iscrowd):
        yield Notice(
            "ignore-field",
            f"{path} sets `ignore` without `iscrowd` on {counted(flagged, 'annotation')}. They "
            "count as ordinary objects, as in pycocotools. Set `iscrowd` to leave them out.",
        )
