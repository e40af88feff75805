"""A COCO document: images, annotations and categories."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Protocol

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, first_row
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.formats.detection.coco.packing import Field
from hitmiss.formats.detection.coco.results import NO_SCORE, RecordPacker
from hitmiss.formats.detection.coco.shapes import rotation_of, turned
from hitmiss.formats.detection.columns import ImageLabels, ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.growing import Packed, packed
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


class _AnnotationPacker(RecordPacker):
    def __init__(self, fields: Collection[str], options: ReadOptions) -> None:
        super().__init__(fields, options, _FIELDS)
        self._is_scored, self._counts_joints = options.predictions, options.geometry == "keypoints"

    def pack(self, records: Sequence[Any]) -> Packed:
        turns = [(record.attributes and rotation_of(record)) or 0 for record in records]
        counts = [record.num_keypoints for record in records] if self._counts_joints else []
        return super().pack(records) | {
            "ids": packed([record.id for record in records], "q"),
            "crowds": packed([record.iscrowd for record in records], "?"),
            "ignore": packed([record.ignore for record in records], "?"),
            "areas": packed([record.area for record in records], "d"),
            "turns": packed(turns, "d"),
            "joint_counts": packed(
                [n if isinstance(n, int | float) else math.nan for n in counts], "d"
            ),
        }


def read_document(
    source: Source, fields: Collection[str], origin: Origin, options: ReadOptions
) -> ObjectColumns:
    packer = _AnnotationPacker({"bbox", *fields}, options)
    document: Any = None

    def batches() -> Iterator[Sequence[Any]]:
        nonlocal document
        yield from source.batches(packer.record)
        document = source.rest(_document_type(packer.record))
        yield document.annotations

    annotations = packer.pack_all(batches(), origin)
    columns, images = packer.finish(annotations, origin), document.images or []
    columns = replace(
        columns,
        images=_with_listed(columns.images, [image.id for image in images], origin),
        iscrowd=annotations["crowds"],
        area=annotations["areas"].astype(np.float64, copy=False),
        ignore=annotations["ignore"] if annotations["ignore"].any() else None,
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
        counts = annotations["joint_counts"]
        return replace(
            columns, shapes=replace(shapes, stated_counts=counts if len(counts) else None)
        )
    return _around_rotated(columns, annotations["turns"])


def _document_type(record: Any) -> Any:
    lists = [("images", list[_Image] | None, None), ("categories", list[_Category] | None, None)]
    return msgspec.defstruct("Document", [("annotations", list[record]), *lists])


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


def _around_rotated(columns: ObjectColumns, turns: Array) -> ObjectColumns:
    angles = {row: turns[row] for row in np.flatnonzero(turns).tolist()}
    if not angles or not isinstance(boxes := columns.shapes, UprightBoxes):
        return columns
    from hitmiss.formats.detection.collector import shape_notices

    for row, degrees in angles.items():
        boxes.coordinates[row] = to_xywh(
            turned(boxes.coordinates[row].tolist(), degrees).bounds(), "xyxy"
        )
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


def _reference_notices(annotations: Packed, name: str) -> Iterator[Notice]:
    ids = annotations["ids"]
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
    if flagged := int(np.count_nonzero(annotations["ignore"] & ~annotations["crowds"])):
        yield Notice(
            "ignore-field",
            f"{name} sets `ignore` without `iscrowd` on {counted(flagged, 'annotation')}. They "
            "count as ordinary objects, as in pycocotools. Set `iscrowd` to leave them out.",
        )
