"""The shapes that people draw in labelling tools, collected into columns."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, Message
from hitmiss.base.names import is_image_name, without_extension
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.io.images import Size
from hitmiss.formats.origin import Origin, error_at, place_in, repeated_image_error
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.rotated import RotatedBoxes
from hitmiss.geometry.shapes import are_most

Box = tuple[float, float, float, float]
Point = Sequence[float]

ROTATED_BOX, POLYGON = Message("rotated box"), Message("polygon")

_ELLIPSE_POINTS = 128
_KINDS_SHOWN = 20


class DrawnShape(NamedTuple):
    box: Box
    """The upright box around it."""
    kind: str = ""
    """What a warning calls it. Empty for an upright box."""
    geometry: str = "box"
    """The one that holds it exactly."""
    ring: Floats | None = None
    """Its outline, as (points, 2)."""
    pixels: Any = None
    """Its mask, where `ring` is not all of it: RLE, or several rings."""

    @property
    def mask(self) -> Any:
        return self.pixels or ([] if self.ring is None else [self.ring])


class _Row(NamedTuple):
    label: str
    shape: DrawnShape
    score: float | None
    difficult: bool
    number: int


class ShapeCollector:
    """Gathers the shapes of one source. Inside `image`, call `start_shape` and then `add`.

    With `boxes_are_frames`, a group's boxes are drawn around its object, and are no part of it.
    """

    def __init__(
        self, name: str, format: str, unit: str, geometry: str, *, boxes_are_frames: bool = False
    ) -> None:
        self._boxes_are_frames = boxes_are_frames
        self._name, self._format, self._unit, self.geometry = name, format, unit, geometry
        self._places: list[str] = []
        self._first_rows: list[int] = []
        self._file_names: dict[Key, str] = {}
        self._sizes: dict[Key, Size] = {}
        self._rows: list[_Row] = []
        self._row_of_group: dict[Hashable, int] = {}
        self._parts: dict[int, list[DrawnShape]] = {}
        self._number = 0
        self._left_out: Counter[str] = Counter()
        self.size: Size | None = None
        """Of the image at hand, if it is known."""

    @contextmanager
    def image(self, place: str, key: str, file_name: str, size: Size | None) -> Iterator[None]:
        """Start an image. An error in the block is only a cause, and gains the shape's place."""
        if key in self._file_names:
            raise repeated_image_error(place, key)
        self._places.append(place)
        self._first_rows.append(len(self._rows))
        self._file_names[key], self.size = file_name, size
        if size:
            self._sizes[key] = size
        try:
            yield
            for row, parts in self._parts.items():
                self._rows[row] = self._rows[row]._replace(shape=self._joined(parts))
            self._parts, self._row_of_group = {}, {}
        except (ValueError, OverflowError) as cause:
            raise error_at(place_in(place, self._unit, self._number), cause) from None

    def start_shape(self, number: int) -> None:
        self._number = number

    def add(
        self,
        label: str | None,
        shape: DrawnShape,
        score: float | None = None,
        difficult: bool = False,
        group: Hashable = None,
    ) -> None:
        """Add an object. The shapes of one class and `group` are parts of one."""
        if not label or not (label := label.strip()):
            raise InputError("has no class. Give it one, or remove it.")
        if group is not None:
            first = self._row_of_group.setdefault((label, group), len(self._rows))
            if first < len(self._rows):
                self._parts.setdefault(first, [self._rows[first].shape]).append(shape)
                return
        self._rows.append(_Row(label, shape, score, difficult, self._number))

    def leave_out(self, kind: str) -> None:
        """Count a shape that outlines no object."""
        self._left_out[kind[:40]] += 1

    def columns(self, classes: Iterable[str] = (), *, normalized: bool = False) -> ObjectColumns:
        """Give all that was added. `classes` are those that the source declares, used or not."""
        labels, shapes, scores, difficult, numbers = (
            zip(*self._rows, strict=True) if self._rows else [()] * 5
        )
        origin = Origin(
            self._name, self._format, self._unit, self._places, self._first_rows, numbers
        )
        coordinates = np.array([shape.box for shape in shapes], np.float64).reshape(-1, 4)
        boxes = UprightBoxes(coordinates, "xyxyn" if normalized else "xyxy")
        columns = ObjectColumns(
            origin=origin,
            images=Categorical(origin.file_of_rows(len(labels)), tuple(self._file_names)),
            labels=encode(labels, "class").with_values(classes),
            shapes=boxes,
            scores=None if None in scores else np.array(scores, np.float64),
            difficult=np.array(difficult, bool),
            file_names=self._file_names,
            sizes=self._sizes,
        )
        mark = columns.facts.region_class
        objects = {
            row: each.shape for row, each in enumerate(self._rows) if each.label.lower() != mark
        }
        others = {row: shape for row, shape in objects.items() if shape.kind}
        columns = replace(columns, common_geometries=_common_geometries(list(objects.values())))
        if self.geometry == "mask":
            from hitmiss.geometry.masks import Masks

            masks = Masks.of((each.mask for each in shapes), origin.place, normalized=normalized)
            columns, others = replace(columns, shapes=masks, more_shapes=(boxes,)), {}
        elif self.geometry == "rotated":
            columns, others = _with_corners(columns, boxes, others)
        else:
            held = dict.fromkeys(shape.geometry for shape in shapes if shape.geometry != "box")
            columns = replace(columns, unread_geometries=tuple(held))
            # Where they are the rule, the heading says that their boxes were scored.
            others = {} if 2 * len(others) > len(objects) else others
        enclosed = Counter(shape.kind for shape in others.values())
        return replace(columns, warnings=_shape_warnings(self._name, enclosed, self._left_out))

    def with_drawn_regions(self, columns: ObjectColumns) -> ObjectColumns:
        """Set the regions apart from what `columns` gave, each with its outline."""
        columns = columns.with_regions(columns.facts.region_class)
        if (regions := columns.ignored_regions) is None:
            return columns
        from hitmiss.geometry.masks import Masks

        drawn = (self._rows[row].shape.mask for row in np.asarray(regions.origin.kept))
        masks = Masks.of(drawn, regions.origin.place)
        return replace(columns, ignored_regions=replace(regions, more_shapes=(masks,)))

    def _joined(self, parts: list[DrawnShape]) -> DrawnShape:
        frames = [part for part in parts if part.geometry != "mask" and self._boxes_are_frames]
        if self.geometry != "mask" and len(frames) == 1:
            return frames[0]
        left, top, right, bottom = np.array([part.box for part in frames or parts]).T
        box = left.min(), top.min(), right.max(), bottom.max()
        outlines = [part for part in parts if part.geometry == "mask" or not frames] or parts
        if self.geometry != "mask":
            is_boxed = frames or not any(part.kind for part in parts)
            return DrawnShape(box) if is_boxed else DrawnShape(box, POLYGON, "mask")
        masks = [part.mask or [_ring(part.box)] for part in outlines]
        if not any(part.pixels for part in outlines):
            return DrawnShape(box, POLYGON, "mask", pixels=[rings[0] for rings in masks])
        from hitmiss.geometry.masks import Masks

        assert self.size is not None, "A mask cannot be painted without it."
        return DrawnShape(box, POLYGON, "mask", pixels=Masks.of(masks, str).united(self.size, str))


def rectangle(box: Box, degrees: float = 0, pivot: Point | None = None) -> DrawnShape:
    """Draw a box, turned clockwise about `pivot`, which is by default its centre."""
    if not degrees:
        return DrawnShape(box)
    left, top, right, bottom = box
    x0, y0 = pivot or ((left + right) / 2, (top + bottom) / 2)
    cos, sin = _direction(degrees)
    offsets = [(x - x0, y - y0) for x, y in _ring(box).tolist()]
    turned = [(x0 + x * cos - y * sin, y0 + x * sin + y * cos) for x, y in offsets]
    return polygon(turned, ROTATED_BOX, "rotated")


def polygon(points: Sequence[Point], kind: str = POLYGON, geometry: str = "mask") -> DrawnShape:
    if len(points) < 2 or any(len(point) != 2 for point in points):
        raise InputError("needs two or more points, each of an x and a y.")
    ring = np.array(points, np.float64)
    (left, top), (right, bottom) = ring.min(axis=0).tolist(), ring.max(axis=0).tolist()
    return DrawnShape((left, top, right, bottom), kind, geometry, ring)


def ellipse(
    centre: Point, rx: float, ry: float, degrees: float = 0, kind: str = "ellipse"
) -> DrawnShape:
    (x, y), (cos, sin) = centre, _direction(degrees)
    across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    with np.errstate(all="ignore"):
        dx, dy = rx * np.cos(angles), ry * np.sin(angles)
        ring = np.column_stack([x + dx * cos - dy * sin, y + dx * sin + dy * cos])
    return DrawnShape((x - across, y - down, x + across, y + down), kind, "mask", ring)


def parse_number(text: str | None, name: str) -> float:
    """Read a number of a shape. `name` is its tag or attribute, for the cause of an error."""
    if text is None:
        raise InputError("{name} is missing.", name=name)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError("{name} is {text!r:.80}, not a number.", name=name, text=text) from None


def image_file_name(key: str, written: str | None) -> str:
    """Name an image after its annotation file, since the name inside goes stale on renaming."""
    written = (written or "").strip()
    return key if is_image_name(key) else key + written.removeprefix(without_extension(written))


def _shape_warnings(
    name: str, enclosed: Counter[str], left_out: Counter[str]
) -> tuple[InputWarning, ...]:
    """Count, by kind, the shapes that were read as their upright box and those left out."""
    if not enclosed and not left_out:
        return ()
    around = N_("Each of these counts as the upright box around it: {kinds}.")
    unused = N_("These outline no object, and are left out: {kinds}.")
    warning = InputWarning(
        "other-shapes",
        "{name} has shapes that are not upright boxes. {enclosed} {left_out}",
        name=name,
        enclosed=Message(around, kinds=_list_kinds(enclosed)) if enclosed else "",
        left_out=Message(unused, kinds=_list_kinds(left_out)) if left_out else "",
    )
    return (warning,)


def _common_geometries(shapes: Sequence[DrawnShape]) -> tuple[str, ...]:
    """List those that most shapes have. Beside turned boxes, an upright one has the angle 0."""
    turned = [
        shape.geometry == "rotated" or (shape.ring is not None and len(shape.ring) == 4)
        for shape in shapes
    ]
    upright = [shape.geometry == "box" for shape in shapes]
    is_common = {
        "box": are_most(upright),
        "mask": are_most([shape.geometry == "mask" for shape in shapes]),
        "rotated": any(turned) and are_most(np.logical_or(turned, upright)),
    }
    return tuple(name for name in is_common if is_common[name])


def _list_kinds(kinds: Counter[str]) -> str:
    shown = list(kinds.items())[:_KINDS_SHOWN]
    counts = (Message("{kind} ({count:,})", kind=kind, count=count) for kind, count in shown)
    return reduce(lambda first, last: Message("{kinds}, {kind}", kinds=first, kind=last), counts)


def _with_corners(
    columns: ObjectColumns, boxes: UprightBoxes, others: dict[int, DrawnShape]
) -> tuple[ObjectColumns, dict[int, DrawnShape]]:
    """Make rotated boxes. Also give the shapes without four corners, which stay upright."""
    corners, enclosed = boxes.corners(), {}
    for row, shape in others.items():
        if shape.ring is not None and len(shape.ring) == 4:
            corners[row] = shape.ring.ravel()
        else:
            enclosed[row] = shape
    shapes = RotatedBoxes(corners, "xyxyxyxyn" if boxes.is_normalized else "xyxyxyxy")
    return replace(columns, shapes=shapes), enclosed


def _ring(box: Box) -> Floats:
    left, top, right, bottom = box
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float64)


def _direction(degrees: float) -> tuple[float, float]:
    # An infinite angle becomes NaN, which the check of coordinates then places.
    angle = math.radians(degrees % 360)
    return math.cos(angle), math.sin(angle)
