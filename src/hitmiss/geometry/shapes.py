"""The table of geometries, and what each one offers.

A geometry is a subclass of `Shapes` in its own file, and a row in `GEOMETRIES`. Outside this
package and the readers, no code asks which one it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, Message
from hitmiss.base.limits import MAX_COORDINATE


class Geometry(NamedTuple):
    """What is known of a geometry without loading its code."""

    home: str
    """Its module in this package, and its class."""
    title: Message
    layouts: Mapping[str, int] = {}
    """Where callers give it as `boxes`: each `box_format`, and how many numbers that has."""
    field: str = ""
    """Where callers give it beside `boxes`: the keyword or the key."""
    options: tuple[str, ...] = ()
    """The options that apply to it alone, which `Shapes.configured` takes."""
    readings: tuple[str, ...] = ()
    """Layouts of the shapes in its `field`, which leave any boxes as they are."""
    basis: str = ""
    """The geometry whose shapes it measures in another way. Input is read and kept as that."""


THOUSANDTHS = "-1000"
_UNITS = ("", "n", THOUSANDTHS)
"""A layout's ending, for pixels, for 0-1 and for 0-1000 of the image's sides."""
ANGLE_UNITS = {"xywhr": 1.0, "xywhd": np.pi / 180, "xywhr-ccw": -1.0, "xywhd-ccw": -np.pi / 180}
"""For each layout with an angle, its unit in clockwise radians."""

GEOMETRIES = {
    "box": Geometry(
        "boxes.UprightBoxes",
        Message("upright boxes"),
        {order + unit: 4 for unit in _UNITS for order in ("xyxy", "xywh", "cxcywh", "yxyx")},
    ),
    "mask": Geometry("masks.Masks", Message("masks"), field="masks", readings=("rle-rows",)),
    "rotated": Geometry(
        "rotated.RotatedBoxes",
        Message("rotated boxes"),
        {"xyxyxyxy" + unit: 8 for unit in _UNITS} | dict.fromkeys(ANGLE_UNITS, 5),
    ),
    "keypoints": Geometry(
        "keypoints.Keypoints",
        Message("keypoints"),
        field="keypoints",
        options=("sigmas",),
        readings=("openpose",),
    ),
    "boundary": Geometry("boundaries.Boundaries", Message("mask boundaries"), basis="mask"),
}
DEFAULT_GEOMETRY = "box"
"""Shapes of every geometry can be scored as this one."""
PREFERRED_GEOMETRIES = ("keypoints", "mask", "rotated")
"""Unless the user chooses, the first that both sides have is scored, and else the default."""

_MEANINGS = {
    THOUSANDTHS: N_("Its coordinates run from 0 to 1000 across each image."),
    "xywhr": N_("Its angles are clockwise radians."),
    "xywhd": N_("Its angles are clockwise degrees."),
    "xywhr-ccw": N_("Its angles are anticlockwise radians."),
    "xywhd-ccw": N_("Its angles are anticlockwise degrees."),
    "rle-rows": N_("Its RLE runs along rows, and not down columns."),
    "openpose": N_("Its joints are in OpenPose's order."),
}
_COORDINATE = Message("a coordinate")


class Measure(NamedTuple):
    """How the overlap of two shapes is measured, in the words of reports."""

    title: str
    meaning: str
    formula: str


IOU = Measure("IoU", N_("How much two shapes overlap."), N_("intersection / union"))


class Pairs(NamedTuple):
    """Rows of predictions and of truths, and how well each pair overlaps."""

    prediction: Ints
    truth: Ints
    iou: Floats

    def take(self, rows: Array) -> "Pairs":
        return Pairs(self.prediction[rows], self.truth[rows], self.iou[rows])


class Search(NamedTuple):
    """Which pairs are wanted, and how their overlap is counted."""

    groups: Ints
    """A number for each prediction. It pairs only with the truths of the same number."""
    truth_groups: Ints
    truth_areas: Floats
    min_iou: float
    inclusive: bool = False
    """Whether an upright box includes its last pixel, which adds 1 to every side."""
    regions: Flags | None = None
    """The truths against which overlap is the share of the prediction that they cover."""


class Outline(NamedTuple):
    """One shape as a picture shows it."""

    rings: tuple[Floats, ...] = ()
    """Closed lines, each (points, 2). A ring inside another is a hole."""
    joints: Floats | None = None
    """(joints, 2), with NaN for a joint that is not labelled."""
    bones: tuple[tuple[int, int], ...] = ()
    """The pairs of joints that a line connects."""


class Misreading(NamedTuple):
    """The layouts that the input more likely has than those in which it was read."""

    truth_layout: str
    pred_layout: str | None
    """None if the predictions do not share the truth's mistake."""
    evidence: Message


class Shapes(ABC):
    """A column of shapes, one per object. Only the abstract methods must be written."""

    geometry: ClassVar[str]
    """Its key in `GEOMETRIES`."""
    measure: ClassVar[Measure] = IOU
    needs_pixels: ClassVar[bool] = False
    """Whether shapes in 0-1 cannot be compared without the size of their image."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def layout(self) -> str:
        """How the shapes were written, such as `xywh`."""

    @property
    @abstractmethod
    def is_normalized(self) -> bool:
        """Whether the coordinates are shares of the image's size, and not pixels."""

    @abstractmethod
    def take(self, rows: Ints) -> Self: ...

    @abstractmethod
    def areas(self) -> Floats:
        """Give the sizes that decide the size ranges, where the input states none."""

    @abstractmethod
    def bounds(self) -> Floats:
        """Give the upright box around each shape: left, top, right and bottom."""

    @abstractmethod
    def scaled(self, image_sizes: Floats) -> Self:
        """Convert from 0-1 to pixels, given each row's image width and height."""

    @abstractmethod
    def check(self, place: SourceLocation) -> None:
        """Raise `InputError` at the first shape that cannot be measured."""

    @abstractmethod
    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        """Measure the candidate pairs of these predictions and the truths, block by block.

        Every pair that reaches `search.min_iou` comes once. Others may come too.
        """

    # Building and converting.

    source_geometries: ClassVar[tuple[str, ...]] = ()
    """The other geometries as which a file may have written these shapes."""

    @classmethod
    @abstractmethod
    def from_shapes(cls, shapes: "Shapes") -> Self | None:
        """Convert another geometry's shapes, or give None if they hold too little."""

    @classmethod
    def from_arrays(cls, given: Any, what: str, boxes: "Shapes | None", box_format: str) -> Self:
        """Build from a caller's values for the geometry's `field`. `what` names them in errors."""
        raise NotImplementedError

    def own_boxes(self) -> "Coordinates | None":
        """Give the rows of numbers that these shapes are, or that they carry with them."""
        return None

    def corners(self) -> Floats | None:
        """Give (rows, 8) corners, if every shape is a quadrilateral."""
        return None

    def read_as(self, layout: str) -> "Shapes":
        """Take the same numbers to be written in another layout."""
        raise InputError(
            "The shapes are written as {written}, and cannot be read as {layout}. Leave that "
            "layout out.",
            written=self.layout_title(self.layout),
            layout=layout,
        )

    def lacks_outline(self) -> Flags:
        """Mark the objects that came without such a shape."""
        return np.zeros(len(self), bool)

    def filled_with(self, boxes: "Shapes") -> Self:
        """Give each object that lacks an outline that of its upright box."""
        return self

    # Getting ready to be matched.

    def configured(
        self, predictions: Self, places: Sequence[SourceLocation], options: Mapping[str, Any]
    ) -> tuple[Self, tuple[InputWarning, ...]]:
        """Apply the geometry's own options to these true shapes. `places` are both sides'."""
        return self, ()

    @classmethod
    def on_basis(cls, shapes: "Shapes", unsized: Sequence[object]) -> Self:
        """Take over the true shapes of the geometry's `basis`. `unsized` images have no size."""
        raise NotImplementedError

    def true_areas(self) -> Floats:
        """Do what `areas` does, for the truth."""
        return self.areas()

    def visible_bounds(self) -> Floats:
        """Do what `bounds` does, around only the parts that were labelled or found."""
        return self.bounds()

    def unlabelled(self) -> Flags:
        """Mark the truths that hold nothing to compare with, and are ignored."""
        return np.zeros(len(self), bool)

    def stated_image_sizes(self) -> Floats | None:
        """Give each row's image width and height, or NaN. None for shapes that need no image."""
        return None

    def on_images(self, image_sizes: Floats, place: SourceLocation) -> Self:
        """Place shapes that need an image on theirs."""
        return self

    # Storing. Pickles hold these forms, so every later release must open them.

    def pack(self) -> tuple[Floats, bytes]:
        """Give what one image's shapes hold beyond their boxes: numbers per row, and bytes."""
        return np.zeros((len(self), 0)), b""

    @classmethod
    def unpack(
        cls, boxes: "Coordinates", numbers: Floats, parts: Sequence[bytes], place: SourceLocation
    ) -> "tuple[Shapes, ...]":
        """Rebuild a side's columns of shapes from its boxes, and what `pack` gave for it."""
        return (boxes,)

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """Give a whole column as plain values, of the `kind` "shapes" or "masks"."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self | None:
        """Undo `to_state`, or give None for another geometry's state."""

    def frame_columns(self) -> dict[str, Any]:
        """Give the columns that a data frame needs beside those of the boxes."""
        return {}

    # Diagnosing.

    misreading_code: ClassVar[str] = "box-format"
    """That of the stop where one of `layouts_to_try` fits far better."""
    usual_mistake: ClassVar[str] = N_(
        "Unless the model is untrained, the shapes are written in another way than they were read."
    )
    """What to say where the bounds fit the truth's, and the shapes do not."""

    def layouts_to_try(self) -> tuple[str, ...]:
        """List those in which the same numbers are read again when too few predictions match."""
        return ()

    def layout_warnings(
        self, name: str, boxes: "Shapes | None", layout_option: Callable[[str], str]
    ) -> Iterator[InputWarning]:
        """Warn where one side's own values, or the `boxes` beside them, belie its layout."""
        return iter(())

    def inverted_rows(self) -> Ints:
        """Find the shapes that have a negative side, and yet can be scored."""
        return np.zeros(0, np.int64)

    def inversion_remedy(self, layout_option: Callable[[str], str]) -> str:
        """Say which layout would explain many `inverted_rows`."""
        return ""

    def find_misreading(
        self, predictions: Self, image_sizes: Callable[[bool], Floats]
    ) -> Misreading | None:
        """Judge from the numbers of these true shapes alone whether their layout is wrong.

        `image_sizes` gives each row's, or NaN. With True it reads image files too, which is slow.
        """
        return None

    # Reporting.

    has_outlines: ClassVar[bool] = False
    """Whether pictures draw `outline`, and not the bounds."""
    has_joints: ClassVar[bool] = False
    unlabelled_title: ClassVar[str] = ""
    """What reports call the truths that `unlabelled` marks."""

    @classmethod
    def layout_title(cls, layout: str) -> str:
        """Put a `layout` into words that can be translated, unless it is a code like `xywh`."""
        return layout

    def settings(self) -> dict[str, Any]:
        """Say how these true shapes are compared, for the report's `settings`."""
        return {"geometry": self.geometry}

    def outline(self, row: int) -> Outline:
        """Trace one shape, if the geometry `has_outlines`."""
        raise NotImplementedError

    def joint_columns(self, predictions: Self, hits: Pairs, areas: Floats) -> dict[str, Any]:
        """Rate each joint of these true shapes over the hits, if the geometry `has_joints`."""
        raise InputError("Only poses have joints. Evaluate with --geometry=keypoints.")


@dataclass(frozen=True, eq=False)
class Coordinates(Shapes):
    """Shapes that are each a row of numbers, in one of their geometry's `layouts`.

    The numbers stay as written, since converting changes their last bits.
    """

    coordinates: Floats
    box_format: str

    def __len__(self) -> int:
        return len(self.coordinates)

    @property
    def layout(self) -> str:
        return self.box_format

    @property
    def is_normalized(self) -> bool:
        return is_normalized(self.box_format)

    @property
    def numbers(self) -> Floats:
        """The coordinates in pixels or in 0-1."""
        side = full_side(self.box_format)
        return self.coordinates if side == 1 else self.coordinates / side

    def take(self, rows: Ints) -> Self:
        return replace(self, coordinates=self.coordinates.take(rows, axis=0))

    def check(self, place: SourceLocation) -> None:
        require_finite(self.coordinates, place)

    @classmethod
    def from_shapes(cls, shapes: Shapes) -> Self | None:
        layout, width = next(iter(GEOMETRIES[cls.geometry].layouts.items()))
        return None if len(shapes) else cls(np.zeros((0, width)), layout)

    def own_boxes(self) -> Self:
        return self

    def layouts_to_try(self) -> tuple[str, ...]:
        layouts = GEOMETRIES[self.geometry].layouts
        return tuple(layout for layout in layouts if self._fits(self.coordinates, layout))

    def read_as(self, layout: str) -> Self:
        if not self._fits(self.coordinates, layout):
            super().read_as(layout)
        return replace(self, box_format=layout)

    def to_state(self) -> dict[str, Any]:
        numbers, layout = self.coordinates, self.box_format
        return {"kind": "shapes", "numbers": numbers, "layout": layout, "skeleton": {}}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self | None:
        if state["kind"] != "shapes" or not cls._fits(state["numbers"], state["layout"]):
            return None
        return cls(state["numbers"], state["layout"])

    def box_columns(self) -> tuple[str, dict[str, Floats]]:
        """Give a layout in pixels that tables can hold, and a data frame's columns in it."""
        return "xyxy", dict(zip(("xmin", "ymin", "xmax", "ymax"), self.bounds().T, strict=True))

    @classmethod
    def _fits(cls, numbers: Floats, layout: str) -> bool:
        return bool(GEOMETRIES[cls.geometry].layouts.get(layout) == numbers.shape[1])


@cache
def shapes_class(geometry: str) -> type[Shapes]:
    """Load a geometry's class, so that a program pays only for those that it uses."""
    module, name = GEOMETRIES[geometry].home.split(".")
    loaded: type[Shapes] = getattr(import_module(f"hitmiss.geometry.{module}"), name)
    return loaded


def read_geometry(geometry: str) -> str:
    """Give the geometry in which input is read, to be scored in this one."""
    return (
        next((each.basis for name, each in GEOMETRIES.items() if name == geometry), "") or geometry
    )


def is_normalized(layout: str) -> bool:
    return layout.endswith(_UNITS[1:])


def without_unit(layout: str) -> str:
    """Give the layout in pixels that has the same order of numbers."""
    return layout.removesuffix("n").removesuffix(THOUSANDTHS)


def layout_meaning(layout: str) -> str:
    """Explain a layout whose name does not speak for itself."""
    meaning = _MEANINGS.get(THOUSANDTHS if layout.endswith(THOUSANDTHS) else layout)
    return "" if meaning is None else Message(meaning)


def full_side(layout: str) -> int:
    """Give what to divide a layout's coordinates by, for pixels or for 0-1."""
    return 1000 if layout.endswith(THOUSANDTHS) else 1


def are_most(flags: Flags | Sequence[bool]) -> bool:
    return bool(2 * np.count_nonzero(flags) > len(flags))


def some_rows(rows: Ints, count: int) -> Ints:
    """Choose about so many of the rows, evenly spaced."""
    return rows[:: max(len(rows) // count, 1)]


def require_finite(
    values: Floats, place: SourceLocation, what: str = _COORDINATE, limit: float = MAX_COORDINATE
) -> None:
    """Refuse the first row that holds NaN, or a value beyond the limit."""
    # NaN spreads to the extremes, so the usual case makes no array of flags.
    if -limit <= values.min(initial=0) and values.max(initial=0) <= limit:
        return
    row = first_row(~(np.abs(values) <= limit))
    template = (
        N_("{place}: {what} is beyond ±{limit:g} ({values!s:.200}). Correct or remove that object.")
        if np.isfinite(values[row]).all()
        else N_(
            "{place}: {what} is NaN or infinite ({values!s:.200}). Correct or remove that object."
        )
    )
    raise InputError(
        template, place=place(row), what=what, limit=limit, values=values[row].tolist()
    )


def iou_from_areas(shared: Array, predicted: Array, true: Array, regions: Flags | None) -> Floats:
    """Divide the intersection by the union, or against a region by the prediction's area."""
    union = predicted + true - shared
    iou: Floats = shared / (union if regions is None else np.where(regions, predicted, union))
    return iou
