"""Both sides after joining: images and classes are positions in lists that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import Notice
from hitmiss.geometry.pairs import overlapping_pairs
from hitmiss.geometry.shapes import Pairs, Search, Shapes


@dataclass(frozen=True, eq=False)
class Objects:
    """Columns of equal length, which `take` filters or reorders together."""

    image: Ints
    label: Ints
    shapes: Shapes

    def __len__(self) -> int:
        return len(self.image)

    def take(self, rows: Ints) -> Self:
        taken = {column.name: getattr(self, column.name).take(rows) for column in fields(self)}
        return replace(self, **taken)


AnyObjects = TypeVar("AnyObjects", bound=Objects)


@dataclass(frozen=True, eq=False)
class Truths(Objects):
    area: Floats
    iscrowd: Flags
    difficult: Flags


@dataclass(frozen=True, eq=False)
class Predictions(Objects):
    score: Floats
    area: Floats
    excused: Flags
    """Ignored, and not false, when it takes no truth."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """Everything that an evaluation starts from. Both sides are in the same units."""

    truths: Truths
    predictions: Predictions
    labels: tuple[Key, ...]
    """The classes as reports show them, in the order of the truth's ids."""
    images: tuple[Key, ...]
    """The truth's image ids, sorted: their order breaks ties in score."""
    in_pixels: bool = True
    """False when both sides are in 0-1 and the image sizes are unknown."""
    file_names: Mapping[Key, str] = field(default_factory=dict)
    sizes: Mapping[Key, tuple[float, float]] = field(default_factory=dict)
    image_folder: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """How the input was read, for the report."""
    notices: tuple[Notice, ...] = ()


def find_pairs(
    predictions: Objects,
    truths: Truths,
    min_iou: float,
    *,
    inclusive: bool = False,
    classes: int | None = None,
    regions: Flags | None = None,
) -> Pairs:
    """Every pair on one image that reaches `min_iou`. With `classes`, those of one class only."""
    groups, truth_groups = (
        side.image if classes is None else side.image * classes + side.label
        for side in (predictions, truths)
    )
    search = Search(groups, truth_groups, truths.area, min_iou, inclusive, regions)
    return overlapping_pairs(predictions.shapes, truths.shapes, search)
