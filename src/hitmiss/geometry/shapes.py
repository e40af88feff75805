"""What every geometry offers. Code outside this package and the readers uses nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_COORDINATE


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


class Shapes(ABC):
    """A column of shapes, one per object."""

    geometry: ClassVar[str]
    """As the `geometry` option spells it."""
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
        """The sizes that decide the size ranges, where the input states none."""

    @abstractmethod
    def bounds(self) -> Floats:
        """The upright box around each shape: left, top, right and bottom."""

    @abstractmethod
    def scaled(self, image_sizes: Floats) -> Self:
        """From 0-1 to pixels, given each row's image width and height."""

    @abstractmethod
    def check(self, place: SourceLocation) -> None:
        """Raise `InputError` at the first shape that cannot be measured."""

    @abstractmethod
    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        """The candidate pairs of these predictions and the truths, measured, block by block.

        Every pair that reaches `search.min_iou` comes once. Others may come too.
        """

    # What only some geometries have a say in.

    def read_as(self, layout: str) -> "Shapes":
        """The same numbers, taken to be written in another layout."""
        raise InputError(
            f"The shapes are written as {self.layout}, and cannot be read as {layout}. Leave that "
            "layout out."
        )

    def true_areas(self) -> Floats:
        """`areas`, for the truth."""
        return self.areas()

    def unlabelled(self) -> Flags:
        """The truths that hold nothing to compare with, and are ignored."""
        return np.zeros(len(self), bool)

    def corners(self) -> Floats | None:
        """(rows, 8), if every shape is a quadrilateral."""
        return None

    def stated_image_sizes(self) -> Floats | None:
        """Each row's image width and height, or NaN. None for shapes that need no image."""
        return None

    def on_images(self, image_sizes: Floats, place: SourceLocation) -> Self:
        """Shapes that need an image, placed on theirs."""
        return self

    def settings(self) -> dict[str, Any]:
        """What the report says of how the truth's shapes are compared."""
        return {"geometry": self.geometry}

    def outline(self, row: int) -> Outline | None:
        """None where the bounds say it all."""
        return None


def require_finite(
    values: Floats, place: SourceLocation, what: str = "a coordinate", limit: float = MAX_COORDINATE
) -> None:
    """NaN spreads to the extremes, so the usual case makes no array of flags."""
    if -limit <= values.min(initial=0) and values.max(initial=0) <= limit:
        return
    row = first_row(~(np.abs(values) <= limit))
    fault = f"beyond ±{limit:g}" if np.isfinite(values[row]).all() else "NaN or infinite"
    raise InputError(
        f"{place(row)}: {what} is {fault} ({str(values[row].tolist())[:200]}). Correct or remove "
        "that object."
    )


def iou_from_areas(shared: Array, predicted: Array, true: Array, regions: Flags | None) -> Floats:
    """Intersection over union; against a region, over the prediction's area alone."""
    union = predicted + true - shared
    iou: Floats = shared / (union if regions is None else np.where(regions, predicted, union))
    return iou
