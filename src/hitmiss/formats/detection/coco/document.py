"""A COCO document: images, annotations and categories."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Protocol

import msgspec
import numpy as np

from hitmiss.base.arrays import first_row
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.formats.detection.coco.results import NO_SCORE, RecordColumns
from hitmiss.formats.detection.coco.shapes import Field, rotation_of, turned
from hitmiss.formats.detection.columns import ImageLabels, ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.growing import GrowingColumn
from hitmiss.formats.names import one_name_each
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.layouts import to_xywh

# What went through pandas has 0.0 and 1.0.
_Flag = bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None

_FIELDS: list[Field] = [
    ("id", int | str | None, None),
    ("area", float | None, None),
    ("iscrowd", _Flag, None),
    ("ignore", _Flag, None),
    ("score", float | None, NO_SCORE),
    ("attributes", Any, None),
    ("num_keypoints", Any, None),
]


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None
    coco_url: Any = None
    neg_category_ids: list[int | str] | None = None
    not_exhaustive_category_ids: list[int | str] | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str | int | None = None
    frequency: Any = None
    keypoints: Any = None
    skeleton: Any = None


class Source(Protocol):
    """Gives most annotations in batches, and then the document with the others."""

    def batches(self, record: Any) -> Iterable[Sequence[Any]]: ...

    def rest(self, kind: Any) -> Any: ...


class _AnnotationColumns(RecordColumns):
    def __init__(self, fields: Collection[str], origin: Origin, options: ReadOptions) -> None:
        super().__init__(fields, origin, options)
        self._is_scored, self._counts_joints = options.predictions, options.geometry == "keypoints"
        self.ids, self.crowds = GrowingColumn("q"), GrowingColumn("?")
        self.areas, self.joint_counts = GrowingColumn("d"), GrowingColumn("d")
        self.flagged: dict[int, Any] = {}
        """By row, those that set `ignore` or are rotated."""
        self._rows = 0

    def add(self, records: Sequence[Any]) -> None:
        super().add(records)
        self.flagged |= {
            row: record
            for row, record in enumerate(records, self._rows)
            if record.ignore or (record.attributes and rotation_of(record))
        }
        self._rows += len(records)
        self.ids.extend([record.id for record in records])
        self.crowds.extend([record.iscrowd for record in records])
        self.areas.extend([record.area for record in records])
        if self._counts_joints:
            counts = (record.num_keypoints for record in records)
            self.joint_counts.extend(
                [n if isinstance(n, int | float) else math.nan for n in counts]
            )


def read_document(
    source: Source, fields: Collection[str], origin: Origin, options: ReadOptions
) -> ObjectColumns:
    # Most truths have polygons beside their boxes, which are no reason for a warning.
    annotations = _AnnotationColumns(
        {"bbox", *(fields if options.predictions else ())}, origin, options
    )
    record = annotations.record_type(_FIELDS)
    for records in source.batches(record):
        annotations.add(records)
    lists = [("images", list[_Image] | None, None), ("categories", list[_Category] | None, None)]
    document = source.rest(msgspec.defstruct("Document", [("annotations", list[record]), *lists]))  # type: ignore[valid-type]
    annotations.add(document.annotations)
    columns, images = annotations.finish(), document.images or []
    ignored = [row for row, record in annotations.flagged.items() if record.ignore]
    columns = replace(
        columns,
        images=_with_listed(columns.images, [image.id for image in images], origin),
        iscrowd=annotations.crowds.to_array(),
        area=annotations.areas.to_array().astype(np.float64, copy=False),
        ignore=np.isin(np.arange(len(columns)), ignored) if ignored else None,
        result_area=None,
        image_labels=_image_labels(images, origin),
        frequencies={
            category.id: category.frequency
            for category in document.categories or ()
            if category.frequency in ("r", "c", "f")
        },
        names=_names(document.categories, origin),
        keypoint_shape=(_declared_joints(document.categories or []), 0),
        file_names=one_name_each(
            ((image.id, _file_name(image)) for image in images), "image", origin.name
        ),
        sizes={
            image.id: (image.width, image.height)
            for image in images
            if image.width and image.height
            if 0 < image.width < math.inf and 0 < image.height < math.inf
        },
        notices=() if options.predictions else tuple(_reference_notices(annotations, origin.name)),
    )
    if columns.shapes.geometry == "keypoints":
        shapes = _with_skeleton(columns.shapes, document.categories or [])
        counts = annotations.joint_counts.to_array()
        return replace(
            columns, shapes=replace(shapes, stated_counts=counts if len(counts) else None)
        )
    return _around_rotated(columns, annotations.flagged)


def _with_listed(column: Coded, listed: list[Key], origin: Origin) -> Coded:
    if listed and (unlisted := column.positions_in(listed) < 0).any():
        row = first_row(unlisted)
        raise InputError(
            f"{origin.place(row)}: image {column.values[column.codes[row]]!r} is not among "
            "`images`. List it there, or remove its annotations."
        )
    return column.with_values(listed)


def _file_name(image: _Image) -> str | None:
    """LVIS has only the image's address."""
    if image.file_name or image.neg_category_ids is None or not isinstance(image.coco_url, str):
        return image.file_name
    return image.coco_url.rpartition("/")[2]


def _image_labels(images: list[_Image], origin: Origin) -> ImageLabels | None:
    """LVIS's two lists, if every image has them."""
    lists = [image.neg_category_ids for image in images]
    lists += [image.not_exhaustive_category_ids for image in images]
    if not lists or None in lists:
        return None
    owner = np.repeat(np.arange(len(lists)), [len(labels or ()) for labels in lists])
    keys = encode([image.id for image in images], "images")
    return ImageLabels(
        origin.name,
        Coded(keys.codes[owner % len(images)], keys.values),
        encode([label for labels in lists for label in labels or ()], "neg_category_ids"),
        present=owner >= len(images),
        incomplete=owner >= len(images),
    )


def _around_rotated(columns: ObjectColumns, flagged: dict[int, Any]) -> ObjectColumns:
    angles = {row: degrees for row, record in flagged.items() if (degrees := rotation_of(record))}
    if not angles or not isinstance(boxes := columns.shapes, UprightBoxes):
        return columns
    from hitmiss.formats.detection.collector import shape_notices

    for row, degrees in angles.items():
        boxes.coordinates[row] = to_xywh(turned(flagged[row].bbox, degrees).bounds(), "xyxy")
    notices = shape_notices(columns.origin.name, Counter({"rotated box": len(angles)}))
    unread = (*columns.unread_geometries, "rotated")
    return replace(columns, notices=(*notices, *columns.notices), unread_geometries=unread)


def _declared_joints(categories: list[_Category]) -> int:
    lists = (category.keypoints for category in categories)
    return max((len(joints) for joints in lists if isinstance(joints, list)), default=0)


def _with_skeleton(poses: Any, categories: list[_Category]) -> Any:
    """For names and pictures only, so what does not fit is passed over."""
    for category in categories:
        if isinstance(category.keypoints, list) and len(category.keypoints) == poses.joints:
            try:
                bones = msgspec.convert(category.skeleton, list[tuple[int, int]])
            except msgspec.ValidationError:
                bones = []
            # COCO counts its joints from 1 here, and some tools from 0.
            base = int(all(0 not in bone for bone in bones))
            bones = [(first - base, second - base) for first, second in bones]
            fitting = tuple(bone for bone in bones if min(bone) >= 0 and max(bone) < poses.joints)
            return replace(poses, names=tuple(map(str, category.keypoints)), bones=fitting)
    return poses


def _names(categories: list[_Category] | None, origin: Origin) -> dict[Key, str] | None:
    if not categories:
        return None
    named = (
        (kind.id, str(kind.id if kind.name in (None, "") else kind.name)) for kind in categories
    )
    return one_name_each(named, "category", origin.name)


def _reference_notices(annotations: _AnnotationColumns, name: str) -> Iterator[Notice]:
    ids = annotations.ids.to_array()
    if ids.dtype == object:
        ids = ids[[number is not None for number in ids]]
    counting_up = ids.dtype != object and (ids[1:] > ids[:-1]).all()
    distinct = ids if counting_up else set(ids.tolist())
    if 0 in distinct:
        yield Notice(
            "annotation-id",
            f"{name} has an annotation with id 0. It counts here; pycocotools will differ, "
            "since it takes a match with id 0 for no match.",
        )
    if len(distinct) < len(ids):
        yield Notice(
            "annotation-id",
            f"{name} repeats {counted(len(ids) - len(distinct), 'annotation id')}. Every box "
            "counts here; pycocotools will differ, since it keeps the last box of each id.",
        )
    if flagged := sum(1 for box in annotations.flagged.values() if box.ignore and not box.iscrowd):
        yield Notice(
            "ignore-field",
            f"{name} sets `ignore` without `iscrowd` on {counted(flagged, 'annotation')}. They "
            "count as ordinary objects, as in pycocotools. Set `iscrowd` to leave them out.",
        )
