"""COCO files: a document of images, annotations and categories, or a list of results.

A second process shares the decoding of a large list.
"""

import math
import os
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO, Annotated, Any, Protocol

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, first_row
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import Message
from hitmiss.base.progress import track
from hitmiss.base.workers import SecondProcess
from hitmiss.formats.class_names import names_by_id
from hitmiss.formats.detection.coco_keys import RecordKeys, keys_in_text, rotation_in
from hitmiss.formats.detection.coco_records import (
    NO_SCORE,
    BadRecord,
    Field,
    GrowingColumns,
    Packed,
    RecordPacker,
    ResultPacker,
    packed,
    read_results,
    rotated_box,
)
from hitmiss.formats.detection.columns import ImageLabels, ObjectColumns, Preview, ReadOptions
from hitmiss.formats.io.decoding import BLOCK_BYTES, JSON_SUFFIXES
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.json_files import LongArray, decode_array, decode_lines
from hitmiss.formats.io.temporary import is_pipe
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes, to_xywh

MIN_SHARED_BYTES = 16 << 20
"""A smaller file is read before a second process has started."""

_PIECE_BYTES = 1 << 18
_BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")

# What went through pandas has 0.0 and 1.0.
_Flag = bool | Annotated[float, msgspec.Meta(ge=0, le=1)] | None

_ANNOTATION_FIELDS: list[Field] = [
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


class DocumentSource(Protocol):
    """Gives most annotations in batches, and then the document with the others."""

    def batches(self, record: Any) -> Iterable[Sequence[Any]]: ...

    def rest(self, kind: Any) -> Any: ...


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read a document, an array of results, or a result on each line."""
    helper = options.second_process
    if helper is not None and (columns := _read_shared(helper)) is not None:
        return columns
    return _opened(folder, options, track)[1]()


def preview(folder: Folder, options: ReadOptions) -> Preview | None:
    """Say what the first records hold, without decoding any others."""
    return _opened(folder, options, lambda blocks, *_progress: blocks)[0].preview


def _opened(
    folder: Folder, options: ReadOptions, tracked: Callable[..., Iterable[str]]
) -> tuple[RecordKeys, Callable[[], ObjectColumns]]:
    """Read up to the first records. Give their keys, and the function that reads on."""
    name = folder.only_file(*JSON_SUFFIXES)
    path, rest = folder.root / name, folder.blocks(name)
    start = next((block for block in rest if block), "")
    first_line = start.lstrip().partition("\n")[0]
    blocks = tracked(chain([start], rest), Message("Reading {name}", name=path.name), None)
    if first_line.startswith("["):
        origin, records = Origin(str(path), "coco"), partial(decode_array, blocks, path=path)
    elif _is_one_record(first_line):
        lines = array("q")
        origin = Origin(str(path), "coco", "line", numbers=lines)
        records = partial(decode_lines, blocks, path=path, numbers=lines)
    else:
        text, origin = (
            LongArray(blocks, path, "annotations"),
            Origin(str(path), "coco", "annotation"),
        )
        keys = keys_in_text(text.start(), str(path), options)
        return keys, partial(read_document, text, keys, origin, options)
    keys = keys_in_text(start, str(path), options)
    return keys, partial(read_results, records, keys, origin, options)


def read_document(
    source: DocumentSource, keys: RecordKeys, origin: Origin, options: ReadOptions
) -> ObjectColumns:
    """Read a whole document. `keys` are those that its first annotations have."""
    # Unlike a result, an annotation is never sized by its mask.
    if options.geometry != "box":
        keys = keys._replace(fields=keys.fields | {"bbox"})
    packer = _AnnotationPacker(keys, options)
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
        ids=annotations["ids"],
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
        file_names=names_by_id(
            ((image.id, _file_name(image)) for image in images), "image", origin.name
        ),
        sizes={
            image.id: (image.width, image.height)
            for image in images
            if image.width and image.height
            if 0 < image.width < math.inf and 0 < image.height < math.inf
        },
        warnings=columns.warnings
        if options.predictions
        else (*columns.warnings, *_pycocotools_warnings(annotations, origin.name)),
    )
    if columns.shapes.geometry == "keypoints":
        shapes = _with_skeleton(columns.shapes, document.categories or [])
        counts = annotations["joint_counts"]
        return replace(
            columns, shapes=replace(shapes, stated_counts=counts if len(counts) else None)
        )
    return _around_rotated(columns, annotations["turns"])


@contextmanager
def with_second_process(source: Any, options: ReadOptions) -> Iterator[ReadOptions]:
    """Start a second process on large predictions, and yield options that lead the reader to it."""
    pieces = _pieces_of(source, options)
    helper = None if pieces is None else SecondProcess.start(pieces)
    try:
        yield replace(options, second_process=helper)
    finally:
        if helper is not None:
            helper.stop()


def _is_one_record(line: str) -> bool:
    is_whole = line.rstrip().endswith("}") and '"image_id"' in line
    return is_whole and '"annotations"' not in line


class _AnnotationPacker(RecordPacker):
    def __init__(self, keys: RecordKeys, options: ReadOptions) -> None:
        super().__init__(keys, options, _ANNOTATION_FIELDS)
        self._is_scored, self._counts_joints = options.predictions, options.geometry == "keypoints"

    def pack(self, records: Sequence[Any]) -> Packed:
        turns = [(record.attributes and rotation_in(record.attributes)) or 0 for record in records]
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


def _document_type(record: Any) -> Any:
    lists = [("images", list[_Image] | None, None), ("categories", list[_Category] | None, None)]
    return msgspec.defstruct("Document", [("annotations", list[record]), *lists])


def _with_listed(column: Categorical, listed: list[Key], origin: Origin) -> Categorical:
    if listed and (unlisted := column.positions_in(listed) < 0).any():
        row = first_row(unlisted)
        raise InputError(
            "{place}: image {image!r} is not among `images`. List it there, or remove its "
            "annotations.",
            place=origin.place(row),
            image=column.values[column.codes[row]],
        )
    return column.with_values(listed)


def _file_name(image: _Image) -> str | None:
    # LVIS has only the image's address.
    if image.file_name or image.neg_category_ids is None or not isinstance(image.coco_url, str):
        return image.file_name
    return image.coco_url.rpartition("/")[2]


def _image_labels(images: list[_Image], origin: Origin) -> ImageLabels | None:
    """Read LVIS's two lists, if every image has them."""
    lists = [image.neg_category_ids for image in images]
    lists += [image.not_exhaustive_category_ids for image in images]
    if not lists or None in lists:
        return None
    owner = np.repeat(np.arange(len(lists)), [len(labels or ()) for labels in lists])
    keys = encode([image.id for image in images], "images")
    return ImageLabels(
        origin.name,
        keys.take(owner % len(images)),
        encode([label for labels in lists for label in labels or ()], "neg_category_ids"),
        present=owner >= len(images),
        incomplete=owner >= len(images),
    )


def _around_rotated(columns: ObjectColumns, turns: Array) -> ObjectColumns:
    """Replace each box that CVAT has turned by the upright box around it."""
    angles = {row: turns[row] for row in np.flatnonzero(turns).tolist()}
    if not angles or not isinstance(boxes := columns.shapes, UprightBoxes):
        return columns
    for row, degrees in angles.items():
        boxes.coordinates[row] = to_xywh(
            rotated_box(boxes.coordinates[row].tolist(), degrees).bounds(), "xyxy"
        )
    return replace(columns, unread_geometries=(*columns.unread_geometries, "rotated"))


def _declared_joints(categories: list[_Category]) -> int:
    lists = (category.keypoints for category in categories)
    return max((len(joints) for joints in lists if isinstance(joints, list)), default=0)


def _with_skeleton(poses: Any, categories: list[_Category]) -> Any:
    """Add the joints' names and bones. Those of another count of joints are passed over."""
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
    return names_by_id(named, "class", origin.name)


def _pycocotools_warnings(annotations: Packed, name: str) -> Iterator[InputWarning]:
    ids = annotations["ids"]
    if ids.dtype == object:
        ids = ids[[number is not None for number in ids]]
    counting_up = ids.dtype != object and (ids[1:] > ids[:-1]).all()
    distinct = ids if counting_up else set(ids.tolist())
    if 0 in distinct:
        yield InputWarning(
            "annotation-id",
            "{name} has an annotation with id 0. It counts here; pycocotools will differ, "
            "since it takes a match with id 0 for no match.",
            name=name,
        )
    if len(distinct) < len(ids):
        yield InputWarning(
            "annotation-id",
            "{name} repeats {ids}. Every box "
            "counts here; pycocotools will differ, since it keeps the last box of each id.",
            name=name,
            ids=counted(len(ids) - len(distinct), "annotation id"),
        )
    if flagged := int(np.count_nonzero(annotations["ignore"] & ~annotations["crowds"])):
        yield InputWarning(
            "ignore-field",
            "{name} sets `ignore` without `iscrowd` on {annotations}. They "
            "count as ordinary objects, as in pycocotools. Set `iscrowd` to leave them out.",
            name=name,
            annotations=counted(flagged, "annotation"),
        )


@dataclass(frozen=True)
class _Pieces(Sequence[Packed]):
    """A file of results, cut between records. After a cut elsewhere, a piece does not decode."""

    path: Path
    size: int
    piece_bytes: int
    keys: RecordKeys
    options: ReadOptions

    def __len__(self) -> int:
        return -(-self.size // self.piece_bytes)

    def __getitem__(self, number: Any) -> Any:
        with self.path.open("rb", buffering=0) as file:
            start = self._cut(file, number * self.piece_bytes)
            end = self._cut(file, (number + 1) * self.piece_bytes)
            # Past the comma, or the bracket that opens the file.
            file.seek(start + 1)
            records = file.read(max(end - start - 1, 0))
        closing = b"" if start < end == self.size else b"]"
        return self.packer.pack(self._decoder.decode(b"".join([b"[", records, closing])))

    @cached_property
    def packer(self) -> ResultPacker:
        return ResultPacker(self.keys, self.options)

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any]:
        kind: Any = list[self.packer.record]  # type: ignore[name-defined]
        return msgspec.json.Decoder(kind, strict=False)

    def _cut(self, file: IO[bytes], offset: int) -> int:
        """Find the first comma between records from an offset on."""
        window = 1 << 12
        while 0 < offset < self.size:
            file.seek(offset)
            if found := _BETWEEN_RECORDS.search(file.read(window)):
                return offset + found.start(1)
            if offset + window >= self.size:
                return self.size
            window *= 4
        return min(offset, self.size)


def _pieces_of(source: Any, options: ReadOptions) -> _Pieces | None:
    """Cut up a source, if it is a large JSON array of COCO results in plain UTF-8."""
    if options.geometry == "keypoints":
        # Their columns are as large as the file, so sharing would add half to the memory.
        return None
    may_be_coco = options.format in (None, "coco") and options.fields is None
    if not (may_be_coco and isinstance(source, str | os.PathLike) and options.encoding == "utf-8"):
        return None
    with suppress(OSError, ValueError):
        path = Path(source)
        if (size := path.stat().st_size) >= MIN_SHARED_BYTES and not is_pipe(str(path)):
            with path.open("rb") as file:
                start = file.read(BLOCK_BYTES).decode(errors="replace")
            if start.startswith("[") and '"category_id"' in start:
                keys = keys_in_text(start, str(path), options)
                # The second process needs neither of these.
                for_shapes = replace(options, names=None, images=None, parsed=None)
                return _Pieces(path, size, _PIECE_BYTES, keys, for_shapes)
    return None


def _read_shared(helper: Any) -> ObjectColumns | None:
    """Read with the second process. None at any fault, which the usual reader then deals with."""
    pieces, columns = helper.pieces, GrowingColumns()
    description = Message("Reading {name}", name=pieces.path.name)
    try:
        for batch in track(helper.outcomes(), description, len(pieces)):
            columns.append(batch)
    except (msgspec.DecodeError, BadRecord, InputError, RecursionError, UnicodeError):
        return None
    finally:
        helper.stop()
    packer: ResultPacker = pieces.packer
    return packer.finish(columns.arrays(), Origin(str(pieces.path), "coco"))
