"""One image's objects, checked and copied into packed rows."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row, to_floats
from hitmiss.base.coded import Key, encode
from hitmiss.base.errors import InputError, counted, sample
from hitmiss.base.options import option
from hitmiss.detection.inputs.memory.output import Output
from hitmiss.detection.inputs.packing import count_joints, masks_to_bytes, to_numbers
from hitmiss.detection.inputs.shape_arrays import shapes_of_arrays, to_coordinates
from hitmiss.formats.names import one_name_each, read_names
from hitmiss.geometry.conversions import upright
from hitmiss.geometry.rotated import ROTATED_FORMATS

_FIELD_OF = {"mask": "masks", "keypoints": "keypoints"}


class PackedImage(NamedTuple):
    """As bytes, rows cost little per image, and compare in one step."""

    rows: bytes = b""
    masks: bytes = b""
    size: tuple[float, float] | None = None


class SideFacts(NamedTuple):
    """What all the images of one side share."""

    layout: str = ""
    """Empty until an object has come."""
    width: int = 4
    """How many numbers a row's `box` has."""
    names: Mapping[Key, str] = {}
    unread: frozenset[str] = frozenset()
    """The geometries that were there and are not kept."""

    def joined(self, other: "SideFacts", place: str) -> "SideFacts":
        if self.layout and other.layout and self[:2] != other[:2]:
            raise InputError(
                f"{place}: has {other._shapes()}, but earlier images have {self._shapes()}. Give "
                "every image of a side in the same way."
            )
        names = self.names
        if other.names and other.names != names:
            names = one_name_each([*names.items(), *other.names.items()], "class", place)
        layout, width, *_ = self if self.layout else other
        return SideFacts(layout, width, names, self.unread | other.unread)

    def _shapes(self) -> str:
        joints = count_joints(self.width, self.layout)
        return f"{self.layout} boxes" + (f" with {counted(joints, 'joint')}" if joints else "")


@cache
def row_type(width: int, *, predictions: bool) -> np.dtype[Any]:
    """Pickled states hold these fields by name, so a field can be added but never renamed."""
    shared = [("box", "<f8", width), ("label", "<i4")]
    marks = [("area", "<f8"), ("iscrowd", "?"), ("difficult", "?")]
    return np.dtype([*shared, *([("score", "<f8")] if predictions else marks)])


class RowReader:
    """Reads one side's images. An error names the image and the field.

    A row's label is its value in `codes`, to which new labels are added. With `names`, a label
    must be among them, unless the image brings names of its own.
    """

    def __init__(
        self,
        *,
        predictions: bool,
        geometry: str,
        box_format: str,
        facts: SideFacts,
        codes: dict[Key, int],
        names: Mapping[Key, str] | None = None,
        layout_keyword: str = "box_format",
    ) -> None:
        self.facts, self._codes, self._names = facts, codes, names
        self._predictions, self._geometry = predictions, geometry
        self._box_format, self._layout_keyword = box_format, layout_keyword
        self._last_names: object = None

    def read(self, output: Output, place: str) -> PackedImage:
        if output.names and output.names is not self._last_names:
            self._note(SideFacts(names=read_names(output.names)), place)
            self._last_names = output.names
        size = output.size and _checked_size(output.size, place)
        fields = _Fields(output.fields, place)
        numbers, layout, masks = self._shapes(fields, output.box_format or self._box_format)
        fields.count = len(numbers)
        rows = np.zeros(len(numbers), row_type(numbers.shape[1], predictions=self._predictions))
        rows["box"], rows["label"] = numbers, self._labels(fields, has_names=bool(output.names))
        if self._predictions:
            rows["score"] = fields.numbers("scores")
        else:
            rows["area"] = fields.numbers("area") if fields.has("area") else np.nan
            for name in filter(fields.has, ("iscrowd", "difficult")):
                rows[name] = fields.flags(name)
        if len(rows) and (layout, numbers.shape[1]) != self.facts[:2]:
            self._note(SideFacts(layout, numbers.shape[1]), place)
        return PackedImage(rows.tobytes(), masks, size)

    def _note(self, facts: SideFacts, place: str) -> None:
        self.facts = self.facts.joined(facts, place)

    def _shapes(self, fields: "_Fields", layout: str) -> tuple[Floats, str, bytes]:
        """A row of numbers for each object, their layout, and the masks."""
        boxes = None
        if fields.has("boxes") or fields.says_no_objects():
            what, keyword = f"{fields.place}, boxes", self._layout_keyword
            given = fields.get("boxes") if fields.has("boxes") else ()
            boxes = fields.finite("boxes", to_coordinates(given, what, layout, keyword))
            if not len(boxes):
                return boxes, layout, b""
        if self._geometry in _FIELD_OF:
            return self._scored_shapes(fields, boxes, layout)
        held = [geometry for geometry, name in _FIELD_OF.items() if fields.has(name)]
        # Masks beside a truth's boxes are no news to the owner of a box model.
        if (self._predictions or boxes is None) and not self.facts.unread.issuperset(held):
            self._note(SideFacts(unread=frozenset(held)), fields.place)
        if boxes is not None:
            return boxes, layout, b""
        if not held or self._geometry != "box":
            raise fields.lacking("boxes")
        (shapes,) = fields.shapes(None, layout, _FIELD_OF[held[0]])
        return *to_numbers(upright(shapes)), b""

    def _scored_shapes(
        self, fields: "_Fields", boxes: Floats | None, layout: str
    ) -> tuple[Floats, str, bytes]:
        name = _FIELD_OF[self._geometry]
        if not fields.has(name):
            raise fields.lacking(name, f" {option('geometry', self._geometry)} needs them.")
        *given_boxes, shapes = fields.shapes(boxes, layout, name)
        if self._geometry == "keypoints":
            return *to_numbers(shapes), b""
        if boxes is None or layout in ROTATED_FORMATS:
            _require_outlines(shapes, fields.place)
        numbers, layout = to_numbers(given_boxes[0] if given_boxes else upright(shapes))
        return numbers, layout, masks_to_bytes(shapes) if len(shapes) else b""

    def _labels(self, fields: "_Fields", *, has_names: bool) -> Array:
        labels = encode(fields.column("labels"), f"{fields.place}, labels")
        codes, names = self._codes, None if has_names else self._names
        for label in labels.values if names else ():
            if names and label not in names and label not in names.values():
                raise InputError(
                    f"{fields.place}, labels: {label!r} is not among the names, whose ids are "
                    f"{sample(names, 10)}. A list of names counts from 0; give a dict to number "
                    "the classes otherwise."
                )
        known = np.array([codes.setdefault(key, len(codes)) for key in labels.values], np.int32)
        return fields.per_object("labels", known[labels.codes])


class _Fields:
    """One image's dict, whose fields come out with one value for each of `count` objects."""

    def __init__(self, fields: Mapping[str, Any], place: str) -> None:
        self._fields, self.get, self.place, self.count = fields, fields.get, place, 0

    def has(self, name: str) -> bool:
        return self.get(name) is not None

    def says_no_objects(self) -> bool:
        labels = self.get("labels")
        has_no_labels = isinstance(labels, list | tuple) and not labels
        is_blank = self._fields.keys() <= {"image_id"}
        return is_blank or has_no_labels or getattr(labels, "shape", None) == (0,)

    def shapes(self, boxes: Floats | None, layout: str, name: str) -> list[Any]:
        masks, keypoints = (self.get(name) if name == each else None for each in _FIELD_OF.values())
        held = shapes_of_arrays(boxes, layout, masks, keypoints, f"{self.place}, ")
        held[-1].check(lambda row: f"{self.place}, {name}, index {row}")
        return held

    def column(self, name: str) -> Any:
        if self.count and not self.has(name):
            raise self.lacking(name, " Are targets and predictions swapped?" * (name == "scores"))
        return self.get(name) if self.has(name) else ()

    def numbers(self, name: str) -> Array:
        values = to_floats(self.column(name), f"{self.place}, {name}")
        return self.finite(name, self.per_object(name, values))

    def flags(self, name: str) -> Array:
        values = self.numbers(name)
        self._refuse(name, values, (values != 0) & (values != 1), "is neither 0 nor 1")
        return values

    def lacking(self, name: str, hint: str = "") -> InputError:
        keys = list(filter(self.has, self._fields))
        return InputError(f"{self.place} has no {name!r}. Its keys are: {sample(keys, 10)}.{hint}")

    def per_object(self, name: str, values: Array) -> Array:
        if values.shape != (self.count,) and (values.size or self.count):
            raise InputError(
                f"{self.place}, {name} has the shape {values.shape}, but the image has "
                f"{counted(self.count, 'box', 'boxes')}. Give one value per box."
            )
        return values.ravel()

    def finite(self, name: str, values: Array) -> Array:
        cause = "is NaN or infinite. Correct or remove it"
        self._refuse(name, values, ~np.isfinite(values), cause)
        return values

    def _refuse(self, name: str, values: Array, faulty: Array, cause: str) -> None:
        if faulty.any():
            row = first_row(faulty)
            raise InputError(f"{self.place}, {name}, index {row}: {values[row].tolist()} {cause}.")


def _require_outlines(masks: Any, place: str) -> None:
    if (lacking := masks.lacks_outline()).any():
        raise InputError(
            f"{place}, masks, index {first_row(lacking)}: has neither an outline nor an upright "
            "box. Give it one, or remove it."
        )


def _checked_size(size: Any, place: str) -> tuple[float, float]:
    width, height = to_floats(size, f"{place}, the image's size").tolist()
    if not (0 < width < 1e9 and 0 < height < 1e9):
        raise InputError(f"{place}: the image's size cannot be {width:g}x{height:g}.")
    return width, height
