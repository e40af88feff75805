"""A side that comes image by image: checked, packed into bytes, and joined into columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row, running_total, to_floats
from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode, sort_keys
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.detection.checks import padding_warning, require_flags, require_one_per_box
from hitmiss.detection.frameworks import STRETCHED, Output, given_images
from hitmiss.formats.class_names import names_by_id, read_names
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import BOX_LAYOUTS
from hitmiss.geometry.building import (
    GEOMETRY_OF_FIELD,
    NUMBERS_IN_LAYOUT,
    boxes_from_numbers,
    boxes_of,
    no_outline_error,
    shapes_from_arrays,
    to_coordinates,
)
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES, Shapes, shapes_class

_SWAPPED = Message("Are targets and predictions swapped?")


def from_images(source: Any, options: ReadOptions) -> ObjectColumns:
    """Read a whole side that is given image by image."""
    name = "predictions" if options.predictions else "truth"
    images, formats = dict[Key, PackedImage](), set[str]()
    codes, layout = dict[Key, int](), options.box_format or "xyxy"
    reader = RowReader(
        predictions=options.predictions,
        box_format=layout,
        facts=SideFacts(options.geometry),
        codes=codes,
        layout_keyword=f"{options.side}_boxes",
    )
    for image in given_images(source, name):
        if (key := image.required_key()) in images:
            raise InputError(
                "{place}: the image {key!r} comes twice. Give a dict from each image's "
                "own id or file name to its objects.",
                place=image.position,
                key=key,
            )
        packed = images[key] = reader.read(image.output, image.place(key))
        formats |= {image.output.format} if packed.rows else set()
    side = PackedSide(images, reader.facts, options.predictions)
    format = formats.pop() if len(formats) == 1 else "dicts"
    return side.to_columns(name, format, list(codes), layout)


class PackedImage(NamedTuple):
    """One image's objects as bytes, which cost little per image and compare in one step."""

    rows: bytes = b""
    masks: bytes = b""
    """The bytes of `Shapes.pack`."""
    size: tuple[float, float] | None = None


class SideFacts(NamedTuple):
    """What all the images of one side share."""

    geometry: str
    """The one to be scored."""
    layout: str = ""
    """Empty until an object has come."""
    width: int = 4
    """How many numbers a row's `box` has: the box's own, then those of `Shapes.pack`."""
    names: Mapping[Key, str] = {}
    unread: frozenset[str] = frozenset()
    """The geometries that were there and are not kept."""
    frames: frozenset[float] = frozenset()
    """Each `Output.frame` that has come."""

    def joined(self, other: "SideFacts", place: str) -> "SideFacts":
        """Add what later images have. `place` names those in errors."""
        is_layout = self.layout != other.layout
        if self.layout and other.layout and (is_layout or self.width != other.width):
            earlier, later = (each.layout if is_layout else each._title() for each in (self, other))
            raise InputError(
                "{place}: has {later}, but earlier images have {earlier}. Give every image of a "
                "side in the same way.",
                place=place,
                later=later,
                earlier=earlier,
            )
        names = self.names
        if other.names and other.names != names:
            names = names_by_id([*names.items(), *other.names.items()], "class", place)
        return (self if self.layout else other)._replace(
            names=names, unread=self.unread | other.unread, frames=self.frames | other.frames
        )

    def unpack(
        self, numbers: Floats, parts: Sequence[bytes], place: SourceLocation
    ) -> tuple[Shapes, ...]:
        """Rebuild the shapes from the rows' `box` and the images' `masks`."""
        width = NUMBERS_IN_LAYOUT[self.layout]
        boxes = boxes_from_numbers(numbers[:, :width].copy(), self.layout)
        return shapes_class(self.geometry).unpack(boxes, numbers[:, width:].copy(), parts, place)

    def _title(self) -> str:
        shapes = self.unpack(np.zeros((0, self.width)), (), str)[0]
        return shapes.layout_title(shapes.layout)


@dataclass(kw_only=True)
class RowReader:
    """Reads one side's images. An error names the image and the field.

    A row's label is its value in `codes`, to which new labels are added. With `names`, a label
    must be among them, unless the image brings names of its own.
    """

    predictions: bool
    box_format: str
    facts: SideFacts
    codes: dict[Key, int]
    names: Mapping[Key, str] | None = None
    layout_keyword: str = "box_format"
    _last_names: object = None

    def read(self, output: Output, place: str) -> PackedImage:
        if output.names and output.names is not self._last_names:
            self._note(place, names=read_names(output.names))
            self._last_names = output.names
        if output.frame is not None and output.frame not in self.facts.frames:
            self._note(place, frames=frozenset([output.frame]))
        size = output.size and _checked_size(output.size, place)
        fields = _Fields(output.fields, place)
        numbers, layout, masks = self._pack_shapes(fields, output.box_format or self.box_format)
        fields.count = len(numbers)
        rows = np.zeros(len(numbers), row_type(numbers.shape[1], predictions=self.predictions))
        rows["box"], rows["label"] = numbers, self._labels(fields, has_names=bool(output.names))
        if self.predictions:
            rows["score"] = fields.numbers("scores")
        else:
            rows["area"] = fields.numbers("area") if fields.has("area") else np.nan
            for name in filter(fields.has, ("iscrowd", "difficult")):
                rows[name] = fields.flags(name)
        if len(rows) and (layout, numbers.shape[1]) != (self.facts.layout, self.facts.width):
            self._note(place, layout=layout, width=numbers.shape[1])
        return PackedImage(rows.tobytes(), masks, size)

    def _note(self, place: str, **facts: Any) -> None:
        self.facts = self.facts.joined(SideFacts(self.facts.geometry, **facts), place)

    def _labels(self, fields: "_Fields", *, has_names: bool) -> Array:
        labels = encode(fields.column("labels"), f"{fields.place}, labels")
        codes, names = self.codes, None if has_names else self.names
        for label in labels.values if names else ():
            if names and label not in names and label not in names.values():
                raise InputError(
                    "{place}, labels: {label!r} is not among the names, whose ids are "
                    "{ids}. A list of names counts from 0; give a dict to "
                    "number the classes otherwise.",
                    place=fields.place,
                    label=label,
                    ids=format_some(names, 10),
                )
        known = np.array([codes.setdefault(key, len(codes)) for key in labels.values], np.int32)
        return fields.per_object("labels", known[labels.codes])

    def _pack_shapes(self, fields: "_Fields", layout: str) -> tuple[Floats, str, bytes]:
        """Give a row of numbers for each object, the layout of its box, and any bytes."""
        boxes, geometry = None, self.facts.geometry
        if fields.has("boxes") or fields.says_no_objects():
            what, keyword = f"{fields.place}, boxes", self.layout_keyword
            given = fields.get("boxes") if fields.has("boxes") else ()
            boxes = fields.finite("boxes", to_coordinates(given, what, layout, keyword))
            if not len(boxes):
                return boxes, layout, b""
        if field := GEOMETRIES[geometry].field:
            return self._pack_field(fields, field, boxes, layout)
        unread = {name: field for field, name in GEOMETRY_OF_FIELD.items() if fields.has(field)}
        # Masks beside a truth's boxes are no news to the owner of a box model.
        if (self.predictions or boxes is None) and not self.facts.unread.issuperset(unread):
            self._note(fields.place, unread=frozenset(unread))
        if boxes is not None:
            return boxes, layout, b""
        if not unread or geometry != DEFAULT_GEOMETRY:
            raise fields.lacking("boxes")
        around = boxes_of(*fields.shapes(None, layout, next(iter(unread.values()))))
        return around.coordinates, around.layout, b""

    def _pack_field(
        self, fields: "_Fields", field: str, boxes: Floats | None, layout: str
    ) -> tuple[Floats, str, bytes]:
        if not fields.has(field):
            hint = Message("--geometry={geometry} needs them.", geometry=self.facts.geometry)
            raise fields.lacking(field, hint)
        *given_boxes, shapes = fields.shapes(boxes, layout, field)
        can_be_filled = boxes is not None and layout in BOX_LAYOUTS
        if not can_be_filled and (lacking := shapes.lacks_outline()).any():
            raise no_outline_error(fields.place_of(field, first_row(lacking)))
        own, (numbers, packed) = boxes_of(shapes, *given_boxes), shapes.pack()
        return np.hstack([own.coordinates, numbers]), own.layout, packed if len(shapes) else b""


@dataclass(frozen=True)
class PackedSide:
    """One side's packed images, in the order of their arrival.

    A row's label is a position in a list of labels.
    """

    images: Mapping[Key, PackedImage]
    facts: SideFacts
    predictions: bool

    def recoded(self, codes: Array) -> list[PackedImage]:
        """Give every image, with `codes[label]` for each label."""
        rows, counts = self._end_to_end()
        rows["label"] = codes[rows["label"]]
        both = zip(self.images.values(), _per_image(rows, counts), strict=True)
        return [image._replace(rows=packed) for image, packed in both]

    def as_boxes(self) -> Self:
        """Leave out the masks or the joints."""
        (rows, counts), facts = self._end_to_end(), self.facts
        width = NUMBERS_IN_LAYOUT.get(facts.layout, facts.width)
        kept = np.zeros(len(rows), row_type(width, predictions=self.predictions))
        for name in kept.dtype.names or ():
            kept[name] = rows[name][:, :width] if name == "box" else rows[name]
        is_lost = self.predictions and len(rows) and GEOMETRIES[facts.geometry].field
        unread = facts.unread | ({facts.geometry} if is_lost else set())
        both = zip(self.images.items(), _per_image(kept, counts), strict=True)
        images = {key: PackedImage(packed, size=image.size) for (key, image), packed in both}
        return replace(self, images=images, facts=facts._replace(width=width, unread=unread))

    def to_columns(
        self, name: str, format: str, labels: Sequence[Key], box_format: str
    ) -> ObjectColumns:
        """Join the images into unchecked columns. An empty side has the layout `box_format`."""
        (rows, counts), ids, facts = self._end_to_end(), tuple(self.images), self.facts
        places = [f"{name}, image_id {key!r}" for key in ids]
        origin = Origin(name, format, "box", places, running_total(counts)[:-1].tolist())
        facts = facts._replace(layout=facts.layout or box_format)
        numbers = rows["box"] if len(rows) else np.zeros((0, NUMBERS_IN_LAYOUT[facts.layout]))
        shapes, *more_shapes = facts.unpack(numbers, list(self._masks.values()), origin.place)
        if self.predictions:
            more: dict[str, Any] = {"scores": rows["score"].copy()}
        else:
            more = {name: rows[name].copy() for name in ("iscrowd", "difficult")}
            # As in torchmetrics, whose users fill in 0 where they have no area.
            more["area"] = np.where(rows["area"] == 0, np.nan, rows["area"])
        frames = [] if STRETCHED in facts.frames else list(facts.frames)
        return ObjectColumns(
            origin=origin,
            images=Categorical(np.repeat(np.arange(len(ids)), counts), ids),
            labels=_used_labels(rows["label"], labels),
            shapes=shapes,
            more_shapes=tuple(more_shapes),
            unread_geometries=tuple(sorted(facts.unread)),
            names={key: facts.names[key] for key in sort_keys(facts.names)} or None,
            sizes=self._sizes,
            padded_aspect=frames[0] if len(frames) == 1 else None,
            # A processor stretches every image to one shape, and pads each batch to its own.
            warnings=(padding_warning(name),) if len(frames) > 1 else (),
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
            "frames": sorted(self.facts.frames),
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], ids: Sequence[Key], geometry: str, *, predictions: bool
    ) -> Self:
        """Undo `to_state`. Only `rows`, `counts` and `layout` must be there."""
        rows, masks, sizes = state["rows"], state.get("masks", {}), state.get("sizes", {})
        layout, width = state["layout"] if len(rows) else "", rows["box"].shape[1]
        unread, frames = (frozenset(state.get(name, ())) for name in ("unread", "frames"))
        facts = SideFacts(geometry, layout, width, state.get("names", {}), unread, frames)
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


@cache
def row_type(width: int, *, predictions: bool) -> np.dtype[Any]:
    """Give the type of a packed row.

    Pickled states hold these fields by name, so a field can be added but never renamed.
    """
    shared = [("box", "<f8", width), ("label", "<i4")]
    marks = [("area", "<f8"), ("iscrowd", "?"), ("difficult", "?")]
    return np.dtype([*shared, *([("score", "<f8")] if predictions else marks)])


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

    def shapes(self, boxes: Floats | None, layout: str, name: str) -> list[Shapes]:
        held = shapes_from_arrays(boxes, layout, {name: self.get(name)}, f"{self.place}, ")
        held[-1].check(partial(self.place_of, name))
        return held

    def column(self, name: str) -> Any:
        if self.count and not self.has(name):
            raise self.lacking(name, _SWAPPED if name == "scores" else "")
        return self.get(name) if self.has(name) else ()

    def numbers(self, name: str) -> Array:
        values = to_floats(self.column(name), f"{self.place}, {name}")
        return self.finite(name, self.per_object(name, values))

    def flags(self, name: str) -> Array:
        values = self.numbers(name)
        require_flags(values, f"{self.place}, {name}")
        return values

    def lacking(self, name: str, hint: str = "") -> InputError:
        keys = format_some([key for key in self._fields if self.has(key)], 10)
        return InputError(
            "{place} has no {name!r}. Its keys are: {keys}. {hint}",
            place=self.place,
            name=name,
            keys=keys,
            hint=hint,
        )

    def per_object(self, name: str, values: Array) -> Array:
        if values.size or self.count:
            require_one_per_box(values, f"{self.place}, {name}", self.count)
        return values.ravel()

    def finite(self, name: str, values: Array) -> Array:
        if not (is_finite := np.isfinite(values)).all():
            row = first_row(~is_finite)
            raise InputError(
                "{place}: {value} is NaN or infinite. Correct or remove it.",
                place=self.place_of(name, row),
                value=values[row].tolist(),
            )
        return values

    def place_of(self, name: str, row: int) -> str:
        return Message("{what}, index {row}", what=f"{self.place}, {name}", row=row)


def _checked_size(size: Any, place: str) -> tuple[float, float]:
    width, height = to_floats(size, f"{place}, size").tolist()
    if not (0 < width < 1e9 and 0 < height < 1e9):
        raise InputError(
            "{place}: the image's size cannot be {width:g}x{height:g}.",
            place=place,
            width=width,
            height=height,
        )
    return width, height


def _per_image(rows: Array, counts: Array) -> list[bytes]:
    return [rows[start:end].tobytes() for start, end in pairwise(running_total(counts).tolist())]


def _used_labels(codes: Array, labels: Sequence[Key]) -> Categorical:
    """Make a column of labels that does not depend on the order in which they first came."""
    column = Categorical(codes.astype(np.int64), tuple(labels))
    used = sort_keys(column.used())
    return Categorical(column.positions_in(used), tuple(used))
