"""COCO: a document of images, annotations and categories, or results as an array or lines."""

import math
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.columns import BoxColumns, Origin
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.base.progress import track
from hitmiss.formats.folders import Folder
from hitmiss.formats.json_records import decode_array, decode_document, decode_lines
from hitmiss.formats.options import ReadOptions

# Not NaN, which a file may hold and must be told of.
_NO_SCORE = -sys.float_info.max


class _Result(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    score: float = _NO_SCORE


class _NamedResult(_Result, gc=False):
    file_name: str | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    id: int | str | None = None
    area: float | None = None
    iscrowd: bool | None = None
    ignore: bool | None = None
    score: float | None = _NO_SCORE
    attributes: Any = None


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


def read(folder: Folder, options: ReadOptions) -> BoxColumns:
    name = folder.only_file(".json", ".jsonl", ".json.gz", ".jsonl.gz")
    path, blocks = folder.root / name, folder.blocks(name)
    start = next((block for block in blocks if block), "")
    first_line = start.lstrip().partition("\n")[0]
    is_array = first_line.startswith("[")
    if not is_array and not _is_one_record(first_line):
        return _read_document(decode_document(folder.text(name), _Document, path), path, options)
    # Ultralytics adds the file's name, which costs the other results nothing this way.
    record = _NamedResult if '"file_name"' in start else _Result
    blocks = chain([start], blocks)
    if is_array:
        return _read_results(decode_array(blocks, record, path), Origin(str(path), "coco"))
    lines = array("q")
    origin = Origin(str(path), "coco", "line", numbers=lines)
    return _read_results(decode_lines(blocks, record, path, lines), origin)


def _is_one_record(line: str) -> bool:
    is_whole = line.rstrip().endswith("}") and '"image_id"' in line
    return is_whole and '"annotations"' not in line


def _read_results(batches: Iterable[Sequence[_Result]], origin: Origin) -> BoxColumns:
    images, labels, boxes, scores = [], [], [], []
    files: set[tuple[Key, str | None]] = set()
    for records in track(batches, f"Reading {Path(origin.name).name}", None):
        if records and isinstance(records[0], _NamedResult):
            files.update((at.image_id, at.file_name) for at in cast(list[_NamedResult], records))
        images.append(_ids([record.image_id for record in records]))
        labels.append(_ids([record.category_id for record in records]))
        boxes.append(_coordinates([record.bbox for record in records]))
        scores.append(np.array([record.score for record in records], np.float64))
    return BoxColumns(
        origin=origin,
        images=encode(np.concatenate(images), "image_id", origin.place),
        labels=encode(np.concatenate(labels), "category_id", origin.place),
        boxes=np.concatenate(boxes),
        box_format="xywh",
        scores=_scores(np.concatenate(scores), origin),
        file_names=_one_name_each(sorted(files, key=str), origin),
    )


def _one_name_each(files: Iterable[tuple[Key, str | None]], origin: Origin) -> dict[Key, str]:
    names: dict[Key, str] = {}
    for key, name in files:
        if name and names.setdefault(key, name) != name:
            raise InputError(
                f"{origin.name}: the image id {key!r} stands for both {names[key]!r} and {name!r}. "
                "Give each image an id of its own."
            )
    return names


def _read_document(document: _Document, path: Path, options: ReadOptions) -> BoxColumns:
    annotations, images = document.annotations, document.images or []
    origin = Origin(str(path), "coco", "annotation")
    scores = [box.score for box in annotations] if options.predictions else [_NO_SCORE]
    boxes = _coordinates([box.bbox for box in annotations])
    notices = _enclose_rotated(boxes, annotations, origin)
    return BoxColumns(
        origin=origin,
        images=_image_column(annotations, images, origin),
        labels=encode(_ids([box.category_id for box in annotations]), "category_id", origin.place),
        boxes=boxes,
        box_format="xywh",
        scores=_scores(np.array(scores, np.float64), origin),
        iscrowd=np.array([box.iscrowd for box in annotations], bool),
        area=np.array([math.nan if box.area is None else box.area for box in annotations]),
        names=_names(document.categories),
        file_names=_one_name_each([(image.id, image.file_name) for image in images], origin),
        sizes={
            image.id: (image.width, image.height)
            for image in images
            if image.width and image.height
            if 0 < image.width < math.inf and 0 < image.height < math.inf
        },
        notices=notices
        if options.predictions
        else (*notices, *_reference_notices(annotations, path)),
    )


def _image_column(annotations: list[_Annotation], images: list[_Image], origin: Origin) -> Coded:
    column = encode(_ids([box.image_id for box in annotations]), "image_id", origin.place)
    listed: list[Key] = [image.id for image in images]
    if listed and (unlisted := column.positions_in(listed) < 0).any():
        row = first_row(unlisted)
        raise InputError(
            f"{origin.place(row)}: image {annotations[row].image_id!r} is not among `images`. "
            "List it there, or remove its annotations."
        )
    return column.with_values(listed)


def _scores(scores: Floats, origin: Origin) -> Floats | None:
    missing = scores == _NO_SCORE
    if not missing.any():
        return scores
    if not missing.all():
        raise InputError(f"{origin.place(first_row(missing))}: has no `score`, though others do.")
    return None


def _enclose_rotated(
    boxes: Floats, annotations: list[_Annotation], origin: Origin
) -> tuple[Notice, ...]:
    """CVAT writes a box as it was before its turn, and the angle among its attributes."""
    angles = {
        row: degrees
        for row, box in enumerate(annotations)
        if isinstance(box.attributes, dict) and (degrees := box.attributes.get("rotation"))
        if isinstance(degrees, int | float)
    }
    if not angles:
        return ()
    from hitmiss.formats.collector import shape_notices, turned_box

    for row, degrees in angles.items():
        x, y, width, height = annotations[row].bbox
        xs, ys = zip(*turned_box((x, y, x + width, y + height), degrees), strict=True)
        boxes[row] = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    return shape_notices(origin.name, Counter({"rotated box": len(angles)}))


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
