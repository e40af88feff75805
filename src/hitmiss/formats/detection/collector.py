"""Columns built shape by shape, for the formats that labelling tools write."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.file_names import is_image_name, without_extension
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes

Box = tuple[float, float, float, float]
Point = Sequence[float]


class Collector:
    """Call `start_file`, then `start_image`, then `start_shape` before adding each shape."""

    def __init__(self, name: str, format: str, unit: str) -> None:
        self._name, self._format, self._unit = name, format, unit
        self._files: list[str] = []
        self._first_rows: list[int] = []
        self._file_names: dict[Key, str] = {}
        self._sizes: dict[Key, tuple[float, float]] = {}
        self._rows: list[tuple[int, str, Box, float | None, bool, int]] = []
        self._number = 0
        self._enclosed: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()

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
        self._file_names[key] = file_name
        if width and height and 0 < width < math.inf and 0 < height < math.inf:
            self._sizes[key] = (width, height)

    def start_shape(self, number: int) -> None:
        self._number = number

    def add(
        self, label: str | None, box: Box, score: float | None = None, difficult: bool = False
    ) -> None:
        if not label or not (label := label.strip()):
            raise InputError(f"{self.place}: has no class. Give it one, or remove it.")
        self._rows.append((len(self._file_names) - 1, label, box, score, difficult, self._number))

    def enclose(self, kind: str, points: Sequence[Point]) -> Box:
        """The box around a shape that is not an upright box, counted for the warning."""
        self._enclosed[kind] += 1
        return self.bounds(points)

    def bounds(self, points: Sequence[Point]) -> Box:
        if len(points) < 2 or any(len(point) != 2 for point in points):
            raise InputError(f"{self.place}: needs two or more points, each of an x and a y.")
        corners = np.array(points, np.float64)
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return left, top, right, bottom

    def leave_out(self, kind: str) -> None:
        self._left_out[kind[:40]] += 1

    def number(self, text: str | None, what: str) -> float:
        try:
            return float((text or "").replace(",", "."))
        except ValueError:
            found = "is missing" if text is None else f"is {text[:80]!r}, not a number"
            raise InputError(f"{self.place}: {what} {found}.") from None

    def columns(self, classes: Iterable[str] = ()) -> ObjectColumns:
        """`classes` are those that the source declares, used or not."""
        images, labels, boxes, scores, difficult, numbers = (
            zip(*self._rows, strict=True) if self._rows else [()] * 6
        )
        origin = Origin(
            self._name, self._format, self._unit, self._files, self._first_rows, numbers
        )
        return ObjectColumns(
            origin=origin,
            images=Coded(np.array(images, np.int64), tuple(self._file_names)),
            labels=encode(labels, "class").with_values(classes),
            shapes=UprightBoxes(np.array(boxes, np.float64).reshape(-1, 4), "xyxy"),
            scores=None if None in scores else np.array(scores, np.float64),
            difficult=np.array(difficult, bool),
            file_names=self._file_names,
            sizes=self._sizes,
            notices=shape_notices(self._name, self._enclosed, self._left_out),
        )


def shape_notices(
    name: str, enclosed: Counter[str], left_out: Counter[str] | None = None, hint: str = ""
) -> tuple[Notice, ...]:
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
    return (Notice("other-shapes", message),) if sentences else ()


def turned_box(box: Box, degrees: float, pivot: Point | None = None) -> list[Point]:
    """The corners after a clockwise turn about `pivot`, by default the centre."""
    left, top, right, bottom = box
    x0, y0 = pivot or ((left + right) / 2, (top + bottom) / 2)
    cos, sin = _direction(degrees)
    offsets = [(x - x0, y - y0) for x in (left, right) for y in (top, bottom)]
    return [(x0 + x * cos - y * sin, y0 + x * sin + y * cos) for x, y in offsets]


def ellipse_corners(x: float, y: float, rx: float, ry: float, degrees: float = 0) -> list[Point]:
    """Two opposite corners of the upright box that just holds an ellipse."""
    cos, sin = _direction(degrees)
    across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
    return [(x - across, y - down), (x + across, y + down)]


def _direction(degrees: float) -> tuple[float, float]:
    # An infinite angle becomes NaN, which the check of coordinates then places.
    angle = math.radians(degrees % 360)
    return math.cos(angle), math.sin(angle)


def named_like(key: str, written: str | None) -> str:
    """An image is named after its annotation file, since the name inside goes stale on renaming."""
    written = (written or "").strip()
    return key if is_image_name(key) else key + written.removeprefix(without_extension(written))
