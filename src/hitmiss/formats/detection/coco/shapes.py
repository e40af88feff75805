"""The fields of COCO records that hold a shape. Only those of one geometry are decoded."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import msgspec
import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputError
from hitmiss.base.options import option
from hitmiss.formats.detection.coco.rows import GrowingRows
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.growing import GrowingColumn
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, boxes_from_numbers
from hitmiss.geometry.layouts import to_xywh
from hitmiss.geometry.rotated import ROTATED_FORMATS, RotatedBoxes

Field: TypeAlias = tuple[Any, ...]
"""A name, a type, and a default unless the field is required."""

_GEOMETRY_OF = {"segmentation": "mask", "keypoints": "keypoints"} | dict.fromkeys(
    ("poly", "rbox", "obb"), "rotated"
)
_FILLED_FIELD = re.compile(rf'"({"|".join(_GEOMETRY_OF)})"\s*:\s*(?:\{{|[\[\s]+[-\d])')
_OPTIONAL_BOX: Field = ("bbox", list[float] | None, None)
_NO_BOX = (0.0, 0.0, 0.0, 0.0)


def fields_in_text(start: str) -> set[str]:
    """Which of the fields that decide how to read a file its first records have."""
    usual = (name for name in ("bbox", "file_name") if f'"{name}"' in start)
    return {*usual, *_FILLED_FIELD.findall(start)}


def other_geometries(fields: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(kind for name, kind in _GEOMETRY_OF.items() if name in fields))


class ShapeColumns(ABC):
    """Grows batch by batch."""

    fields: Sequence[Field]

    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        self._origin, self._options, self._rows = origin, options, 0

    def add(self, records: Sequence[Any]) -> None:
        self._extend(records)
        self._rows += len(records)

    @abstractmethod
    def _extend(self, records: Sequence[Any]) -> None: ...

    @abstractmethod
    def finish(self) -> dict[str, Any]:
        """Fields of `ObjectColumns`. `result_area` follows pycocotools' rule for results."""

    def _error(self, index: int, cause: object) -> InputError:
        return InputError(f"{self._origin.place(self._rows + index)}: {cause}")


class _Boxes(ShapeColumns):
    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        super().__init__(origin, options)
        self._layout = options.box_format or "xywh"
        self._numbers = GrowingRows(NUMBERS_IN_LAYOUT[self._layout])
        self.fields = [("bbox", tuple[(float,) * self._numbers.width])]  # type: ignore[misc]

    def _extend(self, records: Sequence[Any]) -> None:
        self._numbers.extend([record.bbox for record in records])

    def finish(self) -> dict[str, Any]:
        return {"shapes": boxes_from_numbers(self._numbers.to_array(), self._layout)}


class _WithBoxes(ShapeColumns):
    """A shape that may have a `bbox` beside it."""

    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        super().__init__(origin, options)
        self._boxes, self._boxless = GrowingRows(4), list[int]()

    def _extend_boxes(self, records: Sequence[Any]) -> None:
        boxes = [record.bbox or _NO_BOX for record in records]
        if set(map(len, boxes)) - {4}:
            index = next(index for index, box in enumerate(boxes) if len(box) != 4)
            raise self._error(index, f"`bbox` has {len(boxes[index])} numbers, not 4.")
        self._boxless += [row for row, box in enumerate(boxes, self._rows) if box is _NO_BOX]
        self._boxes.extend(boxes)

    @property
    def _first_has_box(self) -> bool:
        return self._boxless[:1] != [0]


class _Rle(msgspec.Struct, gc=False):
    counts: Any
    size: tuple[int, int]


_SEGMENTATION: Field = ("segmentation", _Rle | list[list[float] | float] | None, None)


class _Masks(_WithBoxes):
    fields = (_OPTIONAL_BOX, _SEGMENTATION)

    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        super().__init__(origin, options)
        self._encoded, self._sizes = list[Any](), GrowingColumn("d")

    def _extend(self, records: Sequence[Any]) -> None:
        self._extend_boxes(records)
        masks = [record.segmentation for record in records]
        try:
            strings = [mask.counts for mask in masks]
        except AttributeError:
            strings = [None]
        if set(map(type, strings)) == {str}:
            self._encoded += strings
            self._sizes.extend([side for mask in masks for side in mask.size])
            return
        for index, record in enumerate(records):
            try:
                self._add_one(record)
            except (ValueError, TypeError, OverflowError) as cause:
                raise self._error(index, cause) from None

    def _add_one(self, record: Any) -> None:
        from hitmiss.geometry.masks.encodings import polygons_of, rle_of_counts

        mask = record.segmentation
        if isinstance(mask, _Rle):
            self._encoded.append(rle_of_counts(mask.counts, mask.size).string)
            self._sizes.extend(list(mask.size))
            return
        self._encoded.append(polygons_of([mask] if mask and type(mask[0]) is float else mask or ()))
        self._sizes.extend([0, 0])
        if not self._encoded[-1] and not record.bbox:
            raise ValueError(
                "has neither a `segmentation` nor a `bbox`. Give it one, or remove it."
            )

    def finish(self) -> dict[str, Any]:
        from hitmiss.geometry.masks.column import Masks

        sizes = self._sizes.to_array().reshape(-1, 2)[:, ::-1].clip(-1e15, 1e15).astype(np.int64)
        masks = Masks.from_encoded(self._encoded, sizes, self._origin.place)
        boxes = UprightBoxes(self._boxes.to_array(), "xywh")
        area = np.where(masks.pixels < 0, np.nan, masks.pixels)
        if self._first_has_box:
            boxless, area = area[self._boxless], boxes.areas()
            area[self._boxless] = boxless
        needs_boxes = len(self._boxless) < len(masks) and bool(masks.lacks_outline().any())
        return {"shapes": masks, "more_shapes": (boxes,) * needs_boxes, "result_area": area}


class _Poses(_WithBoxes):
    fields: Sequence[Field] = (_OPTIONAL_BOX, ("keypoints", list[float] | None, None))

    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        super().__init__(origin, options)
        self._numbers: GrowingRows | None = None
        self._jointless: list[int] = []

    def _extend(self, records: Sequence[Any]) -> None:
        self._extend_boxes(records)
        poses = [record.keypoints for record in records if record.keypoints]
        if len(poses) < len(records):
            self._jointless += [
                row for row, record in enumerate(records, self._rows) if not record.keypoints
            ]
        if not poses:
            return
        if self._numbers is None:
            self._numbers = GrowingRows(len(poses[0]))
        width = self._numbers.width
        if width % 3 or set(map(len, poses)) != {width}:
            counts = (len(record.keypoints or ()) for record in records)
            index, count = next(
                (i, n) for i, n in enumerate(counts) if n % 3 or n not in (0, width)
            )
            wanted = "x, y and v for each joint" if count % 3 else f"{width}, as on earlier objects"
            raise self._error(index, f"`keypoints` has {count} numbers. Give {wanted}.")
        self._numbers.extend(poses)

    def finish(self) -> dict[str, Any]:
        from hitmiss.geometry.keypoints import Keypoints

        boxes = self._boxes.to_array()
        if self._numbers is None:
            return {"shapes": UprightBoxes(boxes, "xywh")}
        joints = self._numbers.to_array().reshape(len(self._numbers), -1, 3)
        if self._jointless and self._options.predictions:
            place = self._origin.place(self._jointless[0])
            raise InputError(f"{place}: has no `keypoints`, though others do.")
        if self._jointless:
            # Objects of other classes, and some crowds: no joint is labelled.
            rows = np.array(self._jointless) - np.arange(len(self._jointless))
            joints = np.insert(joints, rows, 0, axis=0)
        if len(self._boxless) == len(joints):
            return {"shapes": Keypoints.of(joints)}
        boxless = (
            self._boxless if self._first_has_box or not self._options.predictions else slice(None)
        )
        boxes[boxless] = to_xywh(Keypoints.of(joints[boxless]).bounds(), "xyxy")
        return {"shapes": Keypoints.of(joints, UprightBoxes(boxes, "xywh"))}


class _PosesWithMasks(_Poses):
    """Results without a `bbox`, whose size is then their mask's."""

    fields = (*_Poses.fields, _SEGMENTATION)

    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        super().__init__(origin, options)
        self._masks = _Masks(origin, options)

    def _extend(self, records: Sequence[Any]) -> None:
        super()._extend(records)
        self._masks.add(records)

    def finish(self) -> dict[str, Any]:
        return super().finish() | {"result_area": self._masks.finish()["result_area"]}


class _RotatedBoxes(ShapeColumns):
    """Ultralytics writes `poly` and `rbox`, hotcoco `obb`, and DOTA's converters a polygon."""

    _NUMBERS = (("poly", 8), ("rbox", 5), ("obb", 5))
    fields = (
        *((name, tuple[(float,) * count] | None, None) for name, count in _NUMBERS),  # type: ignore[misc]
        _OPTIONAL_BOX,
        _SEGMENTATION,
        ("attributes", Any, None),
    )

    def __init__(self, origin: Origin, options: ReadOptions) -> None:
        super().__init__(origin, options)
        self._corners = [np.zeros((0, 8))]

    def _extend(self, records: Sequence[Any]) -> None:
        corners = self._from_numbers(records)
        if corners is None:
            corners = np.array([self._one(index, record) for index, record in enumerate(records)])
        self._corners.append(corners.reshape(-1, 8))

    def _from_numbers(self, records: Sequence[Any]) -> Floats | None:
        for name, count in self._NUMBERS:
            if all(values := list(map(attrgetter(name), records))):
                numbers = GrowingRows(count)
                numbers.extend(values)
                return _corners(numbers.to_array())
        return None

    def _one(self, index: int, record: Any) -> Floats:
        if (corners := self._from_numbers([record])) is not None:
            return corners.ravel()
        box, rings = record.bbox or (), record.segmentation
        if len(box) == 8:
            return np.array(box)
        if len(box) == 5:
            layout = option(f"{self._options.side}_boxes", "xywhr")
            raise self._error(
                index,
                f"`bbox` has five numbers, and the angle's unit is unknown. For clockwise radians "
                f"give {layout}. Detectron2's anticlockwise degrees must be converted first.",
            )
        if rings and not rotation_of(record):
            ring = rings[0] if isinstance(rings, list) and len(rings) == 1 else rings
            if np.shape(ring) != (8,):
                cause = f"its outline is no quadrilateral. Give {option('geometry', 'mask')}."
                raise self._error(index, cause)
            return np.array(ring)
        if len(box) != 4:
            raise self._error(index, "has no `poly`, `rbox`, polygon or `bbox` of four numbers.")
        return turned(box, rotation_of(record)).corners().ravel()

    def finish(self) -> dict[str, Any]:
        return {"shapes": RotatedBoxes(np.concatenate(self._corners), "xyxyxyxy")}


def shape_columns(fields: Collection[str], origin: Origin, options: ReadOptions) -> ShapeColumns:
    """For the geometry to be scored. Results without a `bbox` get theirs from their shapes."""
    geometry = options.geometry
    if geometry == "box" and "bbox" not in fields:
        geometry = next(iter(other_geometries(fields)), geometry)
    if geometry == "box" or options.box_format in ROTATED_FORMATS:
        return _Boxes(origin, options)
    if geometry == "keypoints" and "segmentation" in fields and "bbox" not in fields:
        return _PosesWithMasks(origin, options)
    kinds: dict[str, Any] = {"mask": _Masks, "keypoints": _Poses, "rotated": _RotatedBoxes}
    columns: ShapeColumns = kinds[geometry](origin, options)
    return columns


def record_type(*groups: Sequence[Field]) -> Any:
    fields = {field[0]: field for group in groups for field in group}
    return msgspec.defstruct("Record", list(fields.values()), kw_only=True, gc=False)


def rotation_of(record: Any) -> float:
    """CVAT writes a box as it was before its turn, and the degrees among its attributes."""
    attributes = record.attributes
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else None
    return degrees if isinstance(degrees, int | float) else 0


def turned(box: Sequence[float], degrees: float) -> RotatedBoxes:
    x, y, width, height = box
    numbers = [x + width / 2, y + height / 2, width, height, math.radians(degrees % 360)]
    return RotatedBoxes(np.array([numbers]), "xywhr")


def _corners(numbers: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return numbers if numbers.shape[1] == 8 else RotatedBoxes(numbers, "xywhr").corners()
