"""COCO's annotations and results, from batches of records to columns."""

import math
import struct
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, TypeAlias

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row, starts_run
from hitmiss.base.categorical import encode
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.formats.class_names import names_by_id
from hitmiss.formats.detection.coco_keys import (
    ANGLED_BOX,
    RecordKeys,
    other_geometries,
    rotation_in,
)
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.origin import Origin, error_at
from hitmiss.geometry.boxes import UprightBoxes, to_xywh
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT, boxes_from_numbers
from hitmiss.geometry.rotated import ROTATED_LAYOUTS, RotatedBoxes
from hitmiss.geometry.shapes import ANGLE_UNITS

Field: TypeAlias = tuple[Any, ...]
"""A name, a type, and a default unless the field is required."""
Packed: TypeAlias = dict[str, Array]
"""Flat columns by name."""

# Not NaN, which a file may hold and must be told of.
NO_SCORE = -sys.float_info.max


class _Rle(msgspec.Struct, gc=False):
    counts: Any
    size: tuple[float, float]


_COMMON_FIELDS: list[Field] = [
    ("image_id", int | str),
    ("category_id", int | str),
    ("score", float, NO_SCORE),
]
_OPTIONAL_BOX: Field = ("bbox", list[float] | None, None)
_SEGMENTATION: Field = ("segmentation", _Rle | list[list[float] | float] | None, None)


def read_results(
    batches_of: Callable[[Any], Iterable[Sequence[Any]]],
    keys: RecordKeys,
    origin: Origin,
    options: ReadOptions,
) -> ObjectColumns:
    """Read a list of results. `batches_of` decodes its records as a given type."""
    packer = ResultPacker(keys, options)
    return packer.finish(packer.pack_all(batches_of(packer.record), origin), origin)


def rotated_box(box: Sequence[float], degrees: float) -> RotatedBoxes:
    x, y, width, height = box
    numbers = [x + width / 2, y + height / 2, width, height, math.radians(degrees % 360)]
    return RotatedBoxes(np.array([numbers]), "xywhr")


class BadRecord(Exception):
    """A fault in the record at `index` of its batch."""

    def __init__(self, index: int, cause: object) -> None:
        super().__init__(cause)
        self.index = index


class RecordPacker:
    """Packs batches of the type `record` into flat columns, and those into `ObjectColumns`.

    `keys` are those that the first records have, and the fields `more` are decoded too.
    """

    def __init__(self, keys: RecordKeys, options: ReadOptions, more: Sequence[Field]) -> None:
        self._shapes, self._keys = _shape_packer(keys.fields, options), keys
        by_name = {field[0]: field for field in (*_COMMON_FIELDS, *self._shapes.fields, *more)}
        # A key that the user has named for one field is no longer another's.
        rename = {key: f"not {key}" for key in keys.written.values()} | keys.written
        self.record: Any = msgspec.defstruct(
            "Record", list(by_name.values()), kw_only=True, gc=False, rename=rename
        )
        self._is_scored = True

    def pack(self, records: Sequence[Any]) -> Packed:
        scores = [record.score for record in records] if self._is_scored else []
        return self._shapes.pack(records) | {
            "images": packed([record.image_id for record in records], "q"),
            "labels": packed([record.category_id for record in records], "q"),
            "scores": packed(scores, "d"),
        }

    def pack_all(self, batches: Iterable[Sequence[Any]], origin: Origin) -> Packed:
        columns, rows = GrowingColumns(), 0
        for records in chain([[]], batches):
            try:
                columns.append(self.pack(records))
            except BadRecord as bad:
                raise error_at(origin.place(rows + bad.index), bad) from None
            rows += len(records)
        return columns.arrays()

    def finish(self, columns: Packed, origin: Origin) -> ObjectColumns:
        """Build the objects. The ids are taken out of `columns`, which frees them."""
        preview = self._keys.preview
        return ObjectColumns(
            origin=replace(origin, fields=self._keys.for_settings()),
            images=encode(columns.pop("images"), "image_id", origin.place),
            labels=encode(columns.pop("labels"), "category_id", origin.place),
            scores=_checked_scores(columns["scores"], origin) if self._is_scored else None,
            unread_geometries=other_geometries(self._keys.fields),
            common_geometries=tuple(sorted(preview.geometries)) if preview else (),
            **self._shapes.finish(columns, origin),
        )


class ResultPacker(RecordPacker):
    """Packs results, with the file's name if they have one, as Ultralytics' do."""

    def __init__(self, keys: RecordKeys, options: ReadOptions) -> None:
        self._is_named = "file_name" in keys.fields
        super().__init__(keys, options, [("file_name", str | None, None)] * self._is_named)

    def pack(self, records: Sequence[Any]) -> Packed:
        columns = super().pack(records)
        if self._is_named:
            # A name is kept only where it changes.
            names = _as_objects([record.file_name for record in records])
            is_new = starts_run(names) | starts_run(columns["images"])
            columns |= {"names": names[is_new], "is_new_name": is_new}
        return columns

    def finish(self, columns: Packed, origin: Origin) -> ObjectColumns:
        read = super().finish(columns, origin)
        if not self._is_named:
            return read
        is_new, names = columns["is_new_name"], columns["names"].tolist()
        ids = read.images.take(is_new).decode().tolist()
        files = set(zip(ids, names, strict=True))
        if all(names) and len(read.images.values) < len(files):
            # Ultralytics gives both 7.jpg and 007.jpg the id 7.
            keys = encode(names, "file_name")
            images = keys.take(np.cumsum(is_new) - 1)
            return replace(read, images=images, file_names={key: str(key) for key in keys.values})
        return replace(read, file_names=names_by_id(sorted(files, key=str), "image", origin.name))


def _checked_scores(column: Array, origin: Origin) -> Floats | None:
    scores = column.astype(np.float64, copy=False)
    missing = scores == NO_SCORE
    if not missing.any():
        return scores
    if not missing.all():
        raise InputError(
            "{place}: has no `score`, though others do.", place=origin.place(first_row(missing))
        )
    return None


class _ShapePacker(ABC):
    """Packs the shapes of one geometry.

    It keeps nothing between batches, so they can be packed in any order or process.
    """

    fields: Sequence[Field]

    def __init__(self, options: ReadOptions) -> None:
        self._options = options

    @abstractmethod
    def pack(self, records: Sequence[Any]) -> Packed:
        """Pack one batch, or raise `BadRecord`."""

    @abstractmethod
    def finish(self, columns: Packed, origin: Origin) -> dict[str, Any]:
        """Give fields of `ObjectColumns`. `result_area` follows pycocotools' rule for results."""


def _shape_packer(fields: Collection[str], options: ReadOptions) -> _ShapePacker:
    """Choose by the geometry to be scored. Results without a `bbox` get it from their shapes."""
    geometry = options.geometry
    if geometry == "box" and "bbox" not in fields:
        geometry = next(iter(other_geometries(fields)), geometry)
    if options.box_format in ANGLE_UNITS or (geometry == "box" and ANGLED_BOX in fields):
        return _RotatedBoxes(options)
    if geometry == "box" or options.box_format in ROTATED_LAYOUTS:
        return _Boxes(options)
    if geometry == "keypoints":
        is_sized_by_masks = "segmentation" in fields and "bbox" not in fields
        return _PosesWithMasks(options) if is_sized_by_masks else _Poses(options)
    if geometry == "mask":
        return _Masks(options, is_sized_by_boxes=options.predictions and "bbox" in fields)
    return _RotatedBoxes(options)


def _numbers(count: int) -> Any:
    """Make the type of a list of exactly so many numbers."""
    return tuple[(float,) * count]  # type: ignore[misc]


class _Boxes(_ShapePacker):
    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self._layout = options.box_format or "xywh"
        self._width = NUMBERS_IN_LAYOUT[self._layout]
        self.fields = [("bbox", _numbers(self._width))]

    def pack(self, records: Sequence[Any]) -> Packed:
        return {"boxes": _packed_rows([record.bbox for record in records], self._width)}

    def finish(self, columns: Packed, origin: Origin) -> dict[str, Any]:
        return {
            "shapes": boxes_from_numbers(columns["boxes"].reshape(-1, self._width), self._layout)
        }


class _Masks(_ShapePacker):
    fields = (_OPTIONAL_BOX, _SEGMENTATION)
    _COLUMNS = ("encoded", "sizes", "pixels", "spans", "costs")

    def __init__(self, options: ReadOptions, *, is_sized_by_boxes: bool = False) -> None:
        super().__init__(options)
        # No figure then depends on most masks, whose image has no object of their class.
        self._scans_later = is_sized_by_boxes

    def pack(self, records: Sequence[Any]) -> Packed:
        from hitmiss.geometry.masks import BrokenMask, Masks

        try:
            encoded = [record.segmentation.counts for record in records]
            given = [record.segmentation.size for record in records]
            are_plain_strings = "'" not in "".join(encoded)
        except (AttributeError, TypeError):
            given = [getattr(record.segmentation, "size", (0.0, 0.0)) for record in records]
            are_plain_strings = False
        encoded = encoded if are_plain_strings else _all_encoded(records)
        sizes = _packed_rows(given, 2).reshape(-1, 2)[:, ::-1]
        sizes = np.where(np.isnan(sizes), 0, sizes).clip(-1e15, 1e15)
        try:
            masks = Masks.listed(encoded, sizes.astype(np.int64))
            # Here, a second process shares that work.
            masks = masks if self._scans_later else masks.scanned()
        except BrokenMask as broken:
            raise BadRecord(broken.row, broken) from None
        return _optional_boxes(records) | {
            name: getattr(masks, name).ravel() for name in self._COLUMNS
        }

    def finish(self, columns: Packed, origin: Origin) -> dict[str, Any]:
        from hitmiss.geometry.masks import Masks

        encoded, sizes, pixels, spans, costs = (columns[name] for name in self._COLUMNS)
        masks = Masks(encoded, sizes.reshape(-1, 2), pixels, spans.reshape(-1, 2), costs)
        boxes, has_box = UprightBoxes(_boxes_of(columns), "xywh"), columns["has_box"]
        area = np.where(masks.pixels < 0, np.nan, masks.pixels)
        if self._scans_later:
            masks, area[:] = replace(masks, unscanned=(origin.place, np.arange(len(masks)))), np.nan
        if has_box[:1].all():
            area = np.where(has_box, boxes.areas(), area)
        more_shapes = (boxes,) if masks.lacks_outline().any() else ()
        spelt = partial(self._options.option, "boxes")
        warnings = tuple(masks.layout_warnings(origin.name, boxes, spelt)) if has_box.all() else ()
        return {
            "shapes": masks,
            "more_shapes": more_shapes,
            "result_area": area,
            "warnings": warnings,
        }


class _Poses(_ShapePacker):
    fields: Sequence[Field] = (_OPTIONAL_BOX, ("keypoints", list[float] | None, None))

    def pack(self, records: Sequence[Any]) -> Packed:
        poses = [record.keypoints or () for record in records]
        lengths = list(map(len, poses))
        if len(set(lengths)) != 1:
            poses = [[number for pose in poses for number in pose]]
        numbers = _packed_rows(poses, len(poses[0]))
        return _optional_boxes(records) | {"joints": numbers, "lengths": packed(lengths, "q")}

    def finish(self, columns: Packed, origin: Origin) -> dict[str, Any]:
        from hitmiss.geometry.keypoints import Keypoints

        boxes, has_box, lengths = _boxes_of(columns), columns["has_box"], columns["lengths"]
        if not lengths.any():
            return {"shapes": UprightBoxes(boxes, "xywh")}
        width = self._common_length(lengths, origin)
        joints = columns["joints"].reshape(-1, width // 3, 3)
        if not lengths.all():
            # Objects of other classes, and some crowds: no joint is labelled.
            given, joints = joints, np.zeros((len(lengths), *joints.shape[1:]))
            joints[lengths > 0] = given
        if not has_box.any() or (self._options.predictions and not has_box[0]):
            return {"shapes": Keypoints.of(joints)}
        boxes[~has_box] = to_xywh(Keypoints.of(joints[~has_box]).bounds(), "xyxy")
        return {"shapes": Keypoints.of(joints, UprightBoxes(boxes, "xywh"))}

    def _common_length(self, lengths: Any, origin: Origin) -> int:
        width = int(lengths[first_row(lengths > 0)])
        may_lack = (lengths == 0) & (not self._options.predictions)
        if (wrong := (lengths % 3 != 0) | ((lengths != width) & ~may_lack)).any():
            row = first_row(wrong)
            if lengths[row] % 3:
                raise InputError(
                    "{place}: `keypoints` has {count} numbers. Give x, y and v for each joint.",
                    place=origin.place(row),
                    count=lengths[row],
                )
            raise InputError(
                "{place}: `keypoints` has {count} numbers. Give {usual}, as on the others.",
                place=origin.place(row),
                count=lengths[row],
                usual=width,
            )
        return width


class _PosesWithMasks(_Poses):
    """Results without a `bbox`, whose size is then their mask's."""

    fields = (*_Poses.fields, _SEGMENTATION)

    def pack(self, records: Sequence[Any]) -> Packed:
        return super().pack(records) | _Masks(self._options).pack(records)

    def finish(self, columns: Packed, origin: Origin) -> dict[str, Any]:
        area = _Masks(self._options).finish(columns, origin)["result_area"]
        return super().finish(columns, origin) | {"result_area": area}


class _RotatedBoxes(_ShapePacker):
    """Ultralytics writes `poly` and `rbox`, hotcoco `obb`, and DOTA's converters a polygon.

    Five numbers stay as they are written, so that they can be read in another layout.
    """

    fields = (
        ("poly", _numbers(8) | None, None),
        ("obb", _numbers(5) | None, None),
        # Any other key is read as this one.
        ("rbox", list[float | tuple[float, float]] | None, None),
        _OPTIONAL_BOX,
        _SEGMENTATION,
        ("attributes", Any, None),
    )

    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self._has_unit = options.box_format in ANGLE_UNITS
        self._layout = str(options.box_format) if self._has_unit else "xywhr"

    def pack(self, records: Sequence[Any]) -> Packed:
        if not self._has_unit and all(rows := [record.poly for record in records]):
            return {"numbers": _packed_rows(rows, 8), "widths": np.full(len(rows), 8, np.int8)}
        rows = [self._one(index, record) for index, record in enumerate(records)]
        numbers = packed(list(chain.from_iterable(rows)), "d")
        return {"numbers": numbers, "widths": packed(list(map(len, rows)), "b")}

    def finish(self, columns: Packed, origin: Origin) -> dict[str, Any]:
        numbers, widths = columns["numbers"], columns["widths"]
        has_angle, of_angles = widths == 5, np.repeat(widths == 5, widths)
        turned = RotatedBoxes(numbers[of_angles].reshape(-1, 5), self._layout)
        if has_angle.all() and (len(widths) or self._has_unit):
            return {"shapes": turned}
        if not has_angle.any():
            return {"shapes": RotatedBoxes(numbers.reshape(-1, 8), "xyxyxyxy")}
        corners = np.zeros((len(widths), 8))
        with np.errstate(all="ignore"):
            corners[has_angle] = turned.corners()
        corners[~has_angle] = numbers[~of_angles].reshape(-1, 8)
        return {"shapes": RotatedBoxes(corners, "xyxyxyxy")}

    def _one(self, index: int, record: Any) -> Sequence[float]:
        box, rings = record.bbox or (), record.segmentation
        own = record.poly or record.rbox or record.obb
        if self._has_unit:
            own = record.rbox or record.obb or (box if len(box) == 5 else own)
        if own:
            if tuple in map(type, own):
                own = np.hstack(own).tolist()
            if len(own) not in (5, 8):
                cause = Message("its rotated box has {count} numbers, not 5 or 8.", count=len(own))
                raise BadRecord(index, cause)
            return list(own)
        if len(box) == 8:
            return box
        if len(box) == 5:
            raise BadRecord(index, self._options.angle_advice)
        if rings and not rotation_in(record.attributes):
            ring = rings[0] if isinstance(rings, list) and len(rings) == 1 else rings
            if not isinstance(ring, list) or list(map(type, ring)) != [float] * 8:
                cause = Message("its outline is no quadrilateral. Give --geometry=mask.")
                raise BadRecord(index, cause)
            return ring
        if len(box) != 4:
            raise BadRecord(
                index, Message("has no `poly`, `rbox`, polygon or `bbox` of four numbers.")
            )
        return list(rotated_box(box, rotation_in(record.attributes)).corners().ravel())


def _all_encoded(records: Sequence[Any]) -> list[Any]:
    from hitmiss.geometry.mask_encoding import checked_polygons, rle_from_counts

    encoded: list[Any] = []
    for index, record in enumerate(records):
        mask = record.segmentation or ()
        try:
            if type(mask) is _Rle:
                encoded.append(rle_from_counts(mask.counts, mask.size).string)
                continue
            encoded.append(checked_polygons([mask] if mask and type(mask[0]) is float else mask))
        except (ValueError, TypeError, OverflowError) as cause:
            raise BadRecord(index, cause) from None
        if not encoded[-1] and not record.bbox:
            raise BadRecord(
                index, Message("has neither a `segmentation` nor a `bbox`. Give it one.")
            )
    return encoded


def _optional_boxes(records: Sequence[Any]) -> Packed:
    boxes = [record.bbox for record in records]
    given = list(filter(None, boxes))
    if set(map(len, given)) - {4}:
        index = next(index for index, box in enumerate(boxes) if box and len(box) != 4)
        raise BadRecord(
            index, Message("`bbox` has {count} numbers, not 4.", count=len(boxes[index]))
        )
    return {"boxes": _packed_rows(given, 4), "has_box": packed(boxes, "?")}


def _boxes_of(columns: Packed) -> Floats:
    """Give each record's box, all 0 where it has none."""
    given, has_box = columns["boxes"].reshape(-1, 4), columns["has_box"]
    if has_box.all():
        return given
    boxes = np.zeros((len(has_box), 4))
    boxes[has_box] = given
    return boxes


class GrowingColumns:
    """Columns that grow batch by batch. Each holds machine numbers until a batch brings objects."""

    def __init__(self) -> None:
        self._numbers: dict[str, tuple[np.dtype[Any], bytearray]] = {}
        self._objects: dict[str, list[Array]] = {}

    def append(self, batch: Packed) -> None:
        for name, values in batch.items():
            if name in self._objects or values.dtype == object:
                earlier = [self._array(name)] if name in self._numbers else []
                self._objects.setdefault(name, earlier).append(values)
                self._numbers.pop(name, None)
            else:
                self._numbers.setdefault(name, (values.dtype, bytearray()))[1].extend(values.data)

    def arrays(self) -> Packed:
        objects = {
            name: np.concatenate(parts, dtype=object) for name, parts in self._objects.items()
        }
        return {name: self._array(name) for name in self._numbers} | objects

    def _array(self, name: str) -> Array:
        dtype, data = self._numbers[name]
        return np.frombuffer(data, dtype)


def packed(values: Sequence[Any], code: str) -> Array:
    """Pack values as machine numbers of a `struct` code if all fit it, and else as objects."""
    try:
        return np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*values), code)
    except struct.error:
        return _as_objects(values)


def _as_objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _packed_rows(rows: Sequence[Sequence[float]], width: int) -> Floats:
    """Pack rows of `width` floats end to end. MessagePack writes each in equally many bytes."""
    written, row = msgspec.msgpack.encode(rows), _written_row(width)
    numbers = np.frombuffer(written, row, offset=len(written) - len(rows) * row.itemsize)
    return numbers["numbers"]["value"].astype(np.float64).ravel()


@cache
def _written_row(width: int) -> np.dtype[Any]:
    header = len(msgspec.msgpack.encode([None] * width)) - width
    number = [("tag", "u1"), ("value", ">f8")]
    return np.dtype([("header", "u1", (header,)), ("numbers", number, (width,))])
