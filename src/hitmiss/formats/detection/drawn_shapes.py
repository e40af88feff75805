"""The shapes that people draw in labelling tools, collected into columns."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.names import is_image_name, without_extension
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.rotated import RotatedBoxes

Box = tuple[float, float, float, float]
Point = Sequence[float]

_ELLIPSE_POINTS = 128


class Drawn(NamedTuple):
    box: Box
    """The upright box around it."""
    kind: str = ""
    """What a warning calls it. Empty for an upright box."""
    geometry: str = "box"
    """The one that holds it exactly."""
    ring: Floats | None = None
    """Its outline, as (points, 2)."""
    pixels: Any = None
    """A mask that was painted, as RLE."""


def rectangle(box: Box, degrees: float = 0, pivot: Point | None = None) -> Drawn:
    """After a clockwise turn about `pivot`, by default the centre."""
    if not degrees:
        return Drawn(box)
    left, top, right, bottom = box
    x0, y0 = pivot or ((left + right) / 2, (top + bottom) / 2)
    cos, sin = _direction(degrees)
    corners = ((left, top), (right, top), (right, bottom), (left, bottom))
    offsets = [(x - x0, y - y0) for x, y in corners]
    turned = [(x0 + x * cos - y * sin, y0 + x * sin + y * cos) for x, y in offsets]
    return polygon(turned, "rotated box", "rotated")


def polygon(points: Sequence[Point], kind: str = "polygon", geometry: str = "mask") -> Drawn:
    """Raises ValueError with the cause."""
    if len(points) < 2 or any(len(point) != 2 for point in points):
        raise ValueError("needs two or more points, each of an x and a y.")
    ring = np.array(points, np.float64)
    (left, top), (right, bottom) = ring.min(axis=0).tolist(), ring.max(axis=0).tolist()
    return Drawn((left, top, right, bottom), kind, geometry, ring)


def ellipse(
    centre: Point, rx: float, ry: float, degrees: float = 0, kind: str = "ellipse"
) -> Drawn:
    (x, y), (cos, sin) = centre, _direction(degrees)
    across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    with np.errstate(all="ignore"):
        dx, dy = rx * np.cos(angles), ry * np.sin(angles)
        ring = np.column_stack([x + dx * cos - dy * sin, y + dx * sin + dy * cos])
    return Drawn((x - across, y - down, x + across, y + down), kind, "mask", ring)


def _direction(degrees: float) -> tuple[float, float]:
    # An infinite angle becomes NaN, which the check of coordinates then places.
    angle = math.radians(degrees % 360)
    return math.cos(angle), math.sin(angle)


class _Row(NamedTuple):
    image: int
    label: str
    shape: Drawn
    score: float | None
    difficult: bool
    number: int


class Collector:
    """Call `start_file`, then `start_image`, then `start_shape` before adding each shape."""

    def __init__(self, name: str, format: str, unit: str, geometry: str) -> None:
        self._name, self._format, self._unit, self.geometry = name, format, unit, geometry
        self._files: list[str] = []
        self._first_rows: list[int] = []
        self._file_names: dict[Key, str] = {}
        self._sizes: dict[Key, tuple[float, float]] = {}
        self._rows: list[_Row] = []
        self._row_of_group: dict[Hashable, int] = {}
        self._further_parts: dict[int, list[Drawn]] = {}
        self._number = 0
        self._left_out: Counter[str] = Counter()
        self.size: tuple[float, float] | None = None
        """Of the image at hand, if it is known."""

    @property
    def place(self) -> str:
        return f"{self._files[-1]}, {self._unit} {self._number}"

    def start_file(self, place: str) -> None:
        self._files.append(place)
        self._first_rows.append(len(self._rows))

    def start_image(
        self, key: str, file_name: str, width: float | None, height: float | None
    ) -> None:
        if key in self._file_names:
            raise InputError(f"{self._files[-1]}: the image {key!r} comes twice. Keep one.")
        self._file_names[key], self.size = file_name, None
        if width and height and 0 < width < math.inf and 0 < height < math.inf:
            self._sizes[key] = self.size = (width, height)

    def start_shape(self, number: int) -> None:
        self._number = number

    def add(
        self,
        label: str | None,
        shape: Drawn,
        score: float | None = None,
        difficult: bool = False,
        group: Hashable = None,
    ) -> None:
        """As masks, the outlines of one class and `group` on an image are parts of one object."""
        if not label or not (label := label.strip()):
            raise InputError(f"{self.place}: has no class. Give it one, or remove it.")
        image = len(self._file_names) - 1
        if group is not None and self.geometry == "mask" and shape.pixels is None:
            first = self._row_of_group.setdefault((image, label, group), len(self._rows))
            if first < len(self._rows):
                self._further_parts.setdefault(first, []).append(shape)
                return
        self._rows.append(_Row(image, label, shape, score, difficult, self._number))

    def leave_out(self, kind: str) -> None:
        self._left_out[kind[:40]] += 1

    def number(self, text: str | None, what: str) -> float:
        try:
            return float((text or "").replace(",", "."))
        except ValueError:
            found = "is missing" if text is None else f"is {text[:80]!r}, not a number"
            raise InputError(f"{self.place}: {what} {found}.") from None

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Gives the shape's place to the cause that a function of shapes raises."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, OverflowError) as cause:
            raise InputError(f"{self.place}: {cause}") from None

    def columns(self, classes: Iterable[str] = (), *, in_0_1: bool = False) -> ObjectColumns:
        """`classes` are those that the source declares, used or not."""
        images, labels, shapes, scores, difficult, numbers = (
            zip(*self._rows, strict=True) if self._rows else [()] * 6
        )
        origin = Origin(
            self._name, self._format, self._unit, self._files, self._first_rows, numbers
        )
        coordinates = np.array([shape.box for shape in shapes], np.float64).reshape(-1, 4)
        boxes = UprightBoxes(coordinates, "xyxyn" if in_0_1 else "xyxy")
        columns = ObjectColumns(
            origin=origin,
            images=Categorical(np.array(images, np.int64), tuple(self._file_names)),
            labels=encode(labels, "class").with_values(classes),
            shapes=boxes,
            scores=None if None in scores else np.array(scores, np.float64),
            difficult=np.array(difficult, bool),
            file_names=self._file_names,
            sizes=self._sizes,
        )
        others = {row: shape for row, shape in enumerate(shapes) if shape.kind}
        if self.geometry == "mask":
            columns, others = self._with_masks(columns, boxes), {}
        elif self.geometry == "rotated":
            columns, others = _with_corners(columns, boxes, others)
        else:
            held = dict.fromkeys(shape.geometry for shape in others.values())
            columns = replace(columns, unread_geometries=tuple(held))
        enclosed = Counter(shape.kind for shape in others.values())
        return replace(columns, warnings=shape_warnings(self._name, enclosed, self._left_out))

    def _with_masks(self, columns: ObjectColumns, boxes: UprightBoxes) -> ObjectColumns:
        from hitmiss.geometry.masks import Masks

        masks: list[Any] = []
        for index, row in enumerate(self._rows):
            parts = (row.shape, *self._further_parts.get(index, ()))
            masks.append(row.shape.pixels or [part.ring for part in parts if part.ring is not None])
        shapes = Masks.of(masks, columns.origin.place, normalized=boxes.is_normalized)
        return replace(columns, shapes=shapes, more_shapes=(boxes,))


def _with_corners(
    columns: ObjectColumns, boxes: UprightBoxes, others: dict[int, Drawn]
) -> tuple[ObjectColumns, dict[int, Drawn]]:
    """And the shapes that have no four corners, and so count as their upright box."""
    corners, enclosed = boxes.corners(), {}
    for row, shape in others.items():
        if shape.ring is not None and len(shape.ring) == 4:
            corners[row] = shape.ring.ravel()
        else:
            enclosed[row] = shape
    shapes = RotatedBoxes(corners, "xyxyxyxyn" if boxes.is_normalized else "xyxyxyxy")
    return replace(columns, shapes=shapes), enclosed


def shape_warnings(
    name: str, enclosed: Counter[str], left_out: Counter[str] | None = None, hint: str = ""
) -> tuple[InputWarning, ...]:
    treatments = (
        ("Each of these counts as the upright box around it", enclosed),
        ("These outline no object, and are left out", left_out),
    )
    sentences = [
        f"{treatment}: {', '.join(f'{kind} ({count:,})' for kind, count in kinds.items())}."
        for treatment, kinds in treatments
        if kinds
    ]
    message = f"{name} has shapes that are not upright boxes. {' '.join(sentences)}{hint}"
    return (InputWarning("other-shapes", message),) if sentences else ()


def named_like(key: str, written: str | None) -> str:
    """An image is named after its annotation file, since the name inside goes stale on renaming."""
    written = (written or "").strip()
    return key if is_image_name(key) else key + written.removeprefix(without_extension(written))
