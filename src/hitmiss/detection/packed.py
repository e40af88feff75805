"""A side that comes image by image: checked, packed into bytes, and joined into columns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row, running_total, to_floats
from hitmiss.base.categorical import Categorical, Key, encode, sort_keys, to_key
from hitmiss.base.errors import InputError, counted, format_some
from hitmiss.base.language import option
from hitmiss.detection.frameworks import KINDS_OF_OUTPUT, Output, is_output, to_output
from hitmiss.detection.packing import (
    count_joints,
    from_numbers,
    masks_from_bytes,
    masks_to_bytes,
    shapes_of_arrays,
    to_coordinates,
    to_numbers,
)
from hitmiss.formats.class_names import one_name_each, read_names
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import is_normalized
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, upright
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
                    f"{format_some(names, 10)}. A list of names counts from 0; give a dict to "
                    "number the classes otherwise."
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
        return InputError(
            f"{self.place} has no {name!r}. Its keys are: {format_some(keys, 10)}.{hint}"
        )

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


@dataclass(frozen=True)
class PackedSide:
    """Images in the order of their arrival. A row's label is a position in a list of labels."""

    images: Mapping[Key, PackedImage]
    facts: SideFacts
    predictions: bool

    def recoded(self, codes: Array) -> list[PackedImage]:
        """Give every image, with `codes[label]` for each label."""
        rows, counts = self._end_to_end()
        rows["label"] = codes[rows["label"]]
        both = zip(self.images.values(), _per_image(rows, counts), strict=True)
        return [image._replace(rows=packed) for image, packed in both]

    def to_columns(
        self, name: str, format: str, labels: Sequence[Key], box_format: str
    ) -> ObjectColumns:
        """Unchecked. `box_format` is the layout of a side without objects."""
        (rows, counts), ids, facts = self._end_to_end(), tuple(self.images), self.facts
        places = [f"{name}, image {key!r}" for key in ids]
        origin = Origin(name, format, "box", places, running_total(counts)[:-1].tolist())
        layout = facts.layout or box_format
        numbers = rows["box"].copy() if len(rows) else np.zeros((0, NUMBERS_IN_LAYOUT[layout]))
        more: dict[str, Any] = {"scores": rows["score"].copy()} if self.predictions else {}
        if not self.predictions:
            # As in torchmetrics, whose users fill in 0 where they have no area.
            more = {name: rows[name].copy() for name in ("iscrowd", "difficult")}
            more["area"] = np.where(rows["area"] == 0, np.nan, rows["area"])
        if masks := list(self._masks.values()):
            relative = is_normalized(layout)
            more["more_shapes"] = (masks_from_bytes(masks, origin.place, normalized=relative),)
        return ObjectColumns(
            origin=origin,
            images=Categorical(np.repeat(np.arange(len(ids)), counts), ids),
            labels=_used_labels(rows["label"], labels),
            shapes=from_numbers(numbers, layout),
            unread_geometries=tuple(sorted(facts.unread)),
            names={key: facts.names[key] for key in sort_keys(facts.names)} or None,
            sizes=self._sizes,
            **more,
        )

    def to_state(self) -> dict[str, Any]:
        rows, counts = self._end_to_end()
        return {
            "rows": rows,
            "counts": counts,
            "layout": self.facts.layout,
            "masks": self._masks,
            "sizes": self._sizes,
            "names": dict(self.facts.names),
            "unread": sorted(self.facts.unread),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], ids: Sequence[Key], *, predictions: bool) -> Self:
        """Only `rows`, `counts` and `layout` must be there."""
        rows, masks, sizes = state["rows"], state.get("masks", {}), state.get("sizes", {})
        layout, width = state["layout"] if len(rows) else "", rows["box"].shape[1]
        facts = SideFacts(layout, width, state.get("names", {}), frozenset(state.get("unread", ())))
        images = {
            key: PackedImage(packed, masks.get(key, b""), sizes.get(key))
            for key, packed in zip(ids, _per_image(rows, state["counts"]), strict=True)
        }
        return cls(images, facts, predictions)

    @property
    def _masks(self) -> dict[Key, bytes]:
        return {key: image.masks for key, image in self.images.items() if image.masks}

    @property
    def _sizes(self) -> dict[Key, tuple[float, float]]:
        return {key: image.size for key, image in self.images.items() if image.size}

    def _end_to_end(self) -> tuple[Array, Array]:
        """Copy all rows, and count each image's."""
        row = row_type(self.facts.width, predictions=self.predictions)
        packed = [image.rows for image in self.images.values()]
        lengths = np.fromiter(map(len, packed), np.int64, len(packed))
        return np.frombuffer(bytearray().join(packed), row), lengths // row.itemsize


def _per_image(rows: Array, counts: Array) -> list[bytes]:
    return [rows[start:end].tobytes() for start, end in pairwise(running_total(counts).tolist())]


def _used_labels(codes: Array, labels: Sequence[Key]) -> Categorical:
    """The same column whatever the order in which the labels first came."""
    column = Categorical(codes.astype(np.int64), tuple(labels))
    used = sort_keys(column.used())
    return Categorical(column.positions_in(used), tuple(used))


class GivenImage(NamedTuple):
    key: Key | None
    output: Output
    position: str
    """As Python would write it: `predictions[3]`."""
    is_in_mapping: bool = False

    def place(self, key: Key | None) -> str:
        return self.position + ("" if key is None or self.is_in_mapping else f" (image {key!r})")

    def required_key(self) -> Key:
        key = self.output.path if self.key is None else self.key
        if key is None:
            raise InputError(
                f"{self.position} does not say which image it is. Give a dict from each image's id "
                "or file name to its objects, such as dict(zip(images, outputs))."
            )
        return key


def given_images(side: Any, name: str) -> Iterator[GivenImage]:
    """One at a time, so that a stream of outputs is never held whole."""
    remedy = f"{name} must be a list or a dict that holds, for each image, {KINDS_OF_OUTPUT}"
    if isinstance(side, Mapping) and all(map(is_output, side.values())):
        for image, given in side.items():
            image = _key(image, f"{name}, among the keys")
            position = f"{name}[{image!r}]"
            yield GivenImage(image, to_output(given, position), position, is_in_mapping=True)
        return
    is_single = is_output(side) and not isinstance(side, list)
    if is_single or isinstance(side, str) or not hasattr(side, "__iter__"):
        raise InputError(f"{remedy}; not one {type(side).__name__}{_first_stray(side)}.")
    for index, given in enumerate(side):
        if not is_output(given):
            raise InputError(f"{remedy}; not a list that holds a {type(given).__name__}.")
        position = f"{name}[{index}]"
        output = to_output(given, position)
        image = output.fields.get("image_id")
        key = None if image is None else _key(image, f"{position}, image_id")
        yield GivenImage(key, output, position)


def from_images(source: Any, options: ReadOptions) -> ObjectColumns:
    name = "predictions" if options.predictions else "truth"
    images, formats = dict[Key, PackedImage](), set[str]()
    codes, layout = dict[Key, int](), options.box_format or "xyxy"
    reader = RowReader(
        predictions=options.predictions,
        geometry=options.geometry,
        box_format=layout,
        facts=SideFacts(),
        codes=codes,
        layout_keyword=f"{options.side}_boxes",
    )
    for image in given_images(source, name):
        if (key := image.required_key()) in images:
            raise InputError(
                f"{image.position}: the image {key!r} comes twice. Give a dict from each image's "
                "own id or file name to its objects."
            )
        packed = images[key] = reader.read(image.output, image.place(key))
        formats |= {image.output.format} if packed.rows else set()
    side = PackedSide(images, reader.facts, options.predictions)
    format = formats.pop() if len(formats) == 1 else "dicts"
    return side.to_columns(name, format, list(codes), layout)


def _key(image: Any, place: str) -> Key:
    try:
        return to_key(os.fspath(image) if isinstance(image, os.PathLike) else image)
    except ValueError as cause:
        raise InputError(f"{place}: {cause}") from None


def _first_stray(side: Any) -> str:
    if not isinstance(side, Mapping):
        return ""
    key = next(key for key, given in side.items() if not is_output(given))
    return f" whose {key!r:.80} is a {type(side[key]).__name__}"
