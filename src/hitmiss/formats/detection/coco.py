"""COCO: a document of images, annotations and categories, or results as an array or lines."""

import math
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.base.progress import track
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.growing import GrowingBoxes, GrowingColumn
from hitmiss.formats.io.json_records import LongArray, decode_array, decode_lines
from hitmiss.formats.names import one_name_each
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes

# Not NaN, which a file may hold and must be told of.
_NO_SCORE = -sys.float_info.max

# What went through pandas has 0.0 and 1.0.
_Flag = bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None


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
    iscrowd: _Flag = None
    ignore: _Flag = None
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


class _Columns:
    """What results and annotations both hold."""

    def __init__(self) -> None:
        self.images, self.labels = GrowingColumn("q"), GrowingColumn("q")
        self.boxes, self.scores = GrowingBoxes(), GrowingColumn("d")

    def add(self, records: Sequence[_Result | _Annotation], *, scored: bool) -> None:
        self.images.extend([record.image_id for record in records])
        self.labels.extend([record.category_id for record in records])
        self.boxes.extend([record.bbox for record in records])
        if scored:
            self.scores.extend([record.score for record in records])

    def finish(self, origin: Origin, *, scored: bool) -> ObjectColumns:
        return ObjectColumns(
            origin=origin,
            images=encode(self.images.to_array(), "image_id", origin.place),
            labels=encode(self.labels.to_array(), "category_id", origin.place),
            shapes=UprightBoxes(self.boxes.to_array(), "xywh"),
            scores=_scores(self.scores.to_array(), origin) if scored else None,
        )


class _AnnotationColumns(_Columns):
    def __init__(self) -> None:
        super().__init__()
        self.ids, self.crowds = GrowingColumn("q"), GrowingColumn("?")
        self.areas = GrowingColumn("d")
        self.flagged: dict[int, _Annotation] = {}
        """By row, those that set `ignore` or are rotated."""

    def add_annotations(self, records: Sequence[_Annotation], *, scored: bool) -> None:
        self.flagged |= {
            row: record
            for row, record in enumerate(records, len(self.boxes))
            if record.ignore or (record.attributes and _rotation(record))
        }
        self.add(records, scored=scored)
        self.ids.extend([record.id for record in records])
        self.crowds.extend([record.iscrowd for record in records])
        self.areas.extend([record.area for record in records])


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    name = folder.only_file(".json", ".jsonl", ".json.gz", ".jsonl.gz")
    path, blocks = folder.root / name, folder.blocks(name)
    start = next((block for block in blocks if block), "")
    first_line = start.lstrip().partition("\n")[0]
    blocks = track(chain([start], blocks), f"Reading {path.name}", None)
    is_array = first_line.startswith("[")
    if not is_array and not _is_one_record(first_line):
        return _read_document(LongArray(blocks, path, "annotations"), path, options)
    # Ultralytics adds the file's name, which costs the other results nothing this way.
    record = _NamedResult if '"file_name"' in start else _Result
    if is_array:
        return _read_results(decode_array(blocks, record, path), Origin(str(path), "coco"))
    lines = array("q")
    origin = Origin(str(path), "coco", "line", numbers=lines)
    return _read_results(decode_lines(blocks, record, path, lines), origin)


def _is_one_record(line: str) -> bool:
    is_whole = line.rstrip().endswith("}") and '"image_id"' in line
    return is_whole and '"annotations"' not in line


def _read_results(batches: Iterable[Sequence[_Result]], origin: Origin) -> ObjectColumns:
    columns = _Columns()
    files: set[tuple[Key, str | None]] = set()
    for records in batches:
        if records and isinstance(records[0], _NamedResult):
            files.update((at.image_id, at.file_name) for at in cast(list[_NamedResult], records))
        columns.add(records, scored=True)
    file_names = one_name_each(sorted(files, key=str), "image", origin.name)
    return replace(columns.finish(origin, scored=True), file_names=file_names)


def _read_document(text: LongArray, path: Path, options: ReadOptions) -> ObjectColumns:
    annotations, origin = _AnnotationColumns(), Origin(str(path), "coco", "annotation")
    for records in text.batches(_Annotation):
        annotations.add_annotations(records, scored=options.predictions)
    document = text.rest(_Document)
    annotations.add_annotations(document.annotations, scored=options.predictions)
    columns, images = annotations.finish(origin, scored=options.predictions), document.images or []
    notices = _enclose_rotated(annotations.boxes.to_array(), annotations.flagged, origin)
    if not options.predictions:
        notices += tuple(_reference_notices(annotations, path))
    return replace(
        columns,
        images=_with_listed(columns.images, [image.id for image in images], origin),
        iscrowd=annotations.crowds.to_array(),
        area=annotations.areas.to_array().astype(np.float64, copy=False),
        names=_names(document.categories),
        file_names=one_name_each(
            ((image.id, image.file_name) for image in images), "image", origin.name
        ),
        sizes={
            image.id: (image.width, image.height)
            for image in images
            if image.width and image.height
            if 0 < image.width < math.inf and 0 < image.height < math.inf
        },
        notices=notices,
    )


def _with_listed(column: Coded, listed: list[Key], origin: Origin) -> Coded:
    if listed and (unlisted := column.positions_in(listed) < 0).any():
        row = first_row(unlisted)
        raise InputError(
            f"{origin.place(row)}: image {column.values[column.codes[row]]!r} is not among "
            "`images`. List it there, or remove its annotations."
        )
    return column.with_values(listed)


def _scores(scores: Array, origin: Origin) -> Floats | None:
    scores = scores.astype(np.float64, copy=False)
    missing = scores == _NO_SCORE
    if not missing.any():
        return scores
    if not missing.all():
        raise InputError(f"{origin.place(first_row(missing))}: has no `score`, though others do.")
    return None


def _rotation(annotation: _Annotation) -> float:
    attributes = annotation.attributes
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else None
    return degrees if isinstance(degrees, int | float) else 0


def _enclose_rotated(
    boxes: Floats, annotations: Mapping[int, _Annotation], origin: Origin
) -> tuple[Notice, ...]:
    """CVAT writes a box as it was before its turn, and the angle among its attributes."""
    angles = {row: degrees for row, box in annotations.items() if (degrees := _rotation(box))}
    if not angles:
        return ()
    from hitmiss.formats.detection.collector import shape_notices, turned_box

    for row, degrees in angles.items():
        x, y, width, height = annotations[row].bbox
        xs, ys = zip(*turned_box((x, y, x + width, y + height), degrees), strict=True)
        boxes[row] = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    return shape_notices(origin.name, Counter({"rotated box": len(angles)}))


def _names(categories: list[_Category] | None) -> dict[Key, str] | None:
    if not categories:
        return None
    return {kind.id: str(kind.id if kind.name in (None, "") else kind.name) for kind in categories}


def _reference_notices(annotations: _AnnotationColumns, path: Path) -> Iterable[Notice]:
    ids = annotations.ids.to_array()
    if ids.dtype == object:
        ids = ids[[number is not None for number in ids]]
    counting_up = ids.dtype != object and (ids[1:] > ids[:-1]).all()
    distinct = ids if counting_up else set(ids.tolist())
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
    if flagged := sum(1 for box in annotations.flagged.values() if box.ignore and not box.iscrowd):
        yield Notice(
            "ignore-field",
            f"{path} sets `ignore` without `iscrowd` on {counted(flagged, 'annotation')}. They "
            "count as ordinary objects, as in pycocotools. Set `iscrowd` to leave them out.",
        )
