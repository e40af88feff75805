"""Columns built shape by shape, for the formats that labelling tools write."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.file_names import is_image_name, without_extension
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.drawn_shapes import Drawn
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.rotated import RotatedBoxes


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
            images=Coded(np.array(images, np.int64), tuple(self._file_names)),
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
        return replace(columns, notices=shape_notices(self._name, enclosed, self._left_out))

    def _with_masks(self, columns: ObjectColumns, boxes: UprightBoxes) -> ObjectColumns:
        from hitmiss.geometry.masks.column import Masks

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


def named_like(key: str, written: str | None) -> str:
    """An image is named after its annotation file, since the name inside goes stale on renaming."""
    written = (written or "").strip()
    return key if is_image_name(key) else key + written.removeprefix(without_extension(written))
