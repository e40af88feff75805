"""Both sides after joining: images and classes are positions in lists that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import Message
from hitmiss.formats.origin import Origin
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Pairs, Search, Shapes
from hitmiss.inputs.classes import class_spellings
from hitmiss.inputs.images import KeyList


@dataclass(frozen=True, eq=False)
class Rows:
    """Columns of equal length, which `take` filters or reorders together."""

    image: Ints
    label: Ints

    def __len__(self) -> int:
        return len(self.image)

    def take(self, rows: Ints) -> Self:
        taken = {column.name: getattr(self, column.name).take(rows) for column in fields(self)}
        return replace(self, **taken)

    def where(self, chosen: Flags) -> Self:
        return self.take(np.flatnonzero(chosen))


AnyRows = TypeVar("AnyRows", bound=Rows)


@dataclass(frozen=True, eq=False)
class Objects(Rows):
    """Rows that each have a shape."""

    shapes: Shapes

    def as_bounds(self) -> Self:
        """Replace each shape by the upright box around it."""
        return replace(self, shapes=UprightBoxes(self.shapes.bounds(), "xyxy"))


AnyObjects = TypeVar("AnyObjects", bound=Objects)


@dataclass(frozen=True, eq=False)
class Truths(Objects):
    """The true objects, with the marks that protocols read."""

    area: Floats
    iscrowd: Flags
    difficult: Flags
    ignore: Flags
    is_copy: Flags
    source_row: Ints
    """Its row in `Scene.truth_origin` and `annotation_ids`, however the scene is cut."""


@dataclass(frozen=True, eq=False)
class Predictions(Objects):
    score: Floats
    area: Floats
    ignored: Flags
    """Ignored, and not false, when it takes no truth."""


@dataclass(frozen=True, eq=False)
class CheckedClasses(Rows):
    """The classes that the truth's makers looked for on each image, besides those with objects."""

    incomplete: Flags
    """Not a check, but a note that some objects of the class have no box."""


class LeftOut(NamedTuple):
    """For each image, the predictions that the protocol took out of the scene."""

    over_cap: Ints
    dropped: Ints


class TruthClasses(NamedTuple):
    """The classes that the truth declares or uses on any image, evaluated or not."""

    names: frozenset[str] = frozenset()
    are_declared: bool = False

    def lacks(self, labels: Sequence[Key]) -> Flags:
        """Mark the labels that are none of these."""
        return np.array([self.names.isdisjoint(class_spellings(label)) for label in labels], bool)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """Everything that an evaluation starts from. Both sides are in the same units."""

    truths: Truths
    predictions: Predictions
    labels: tuple[Key, ...]
    """The classes as reports show them, in the order of the truth's ids."""
    images: tuple[Key, ...]
    """The truth's image ids, sorted: their order breaks ties in score."""
    in_pixels: bool
    """False when both sides are in 0-1 and the image sizes are unknown."""
    file_names: Mapping[Key, str]
    sizes: Mapping[Key, tuple[float, float]]
    image_folder: Path | None
    settings: Mapping[str, Any]
    """How the input was read, for the report."""
    warnings: tuple[InputWarning, ...]
    truth_origin: Origin
    annotation_ids: Array | None
    class_numbers: Mapping[int, int]
    """The position in `labels` for each of the predictions' class numbers."""
    image_labels: CheckedClasses | None
    frequencies: tuple[str, ...]
    """LVIS's rating of each class that has truth."""
    has_scores: bool
    """False for a format in which predictions have none. Each then has the score 1."""
    has_probabilities: bool
    """Whether all scores of the input lie in 0-1."""
    truth_classes: TruthClasses = field(default_factory=TruthClasses)
    """Set by `filter_classes`."""
    left_out: LeftOut | None = None
    """Set by the match."""

    def image_names(self) -> KeyList:
        return KeyList(self.images, Message("the truth"), self.file_names)

    def with_decisions(self, decisions: Mapping[str, Any]) -> Self:
        """Record what was decided from the input, for the heading."""
        decided = {**self.settings.get("decided", {}), **decisions}
        return replace(self, settings={**self.settings, "decided": decided})

    def groups(self, rows: Rows) -> Ints:
        """Give one number for each row's image and class."""
        groups: Ints = rows.image * len(self.labels)
        groups += rows.label
        return groups


def find_pairs(
    predictions: Objects,
    truths: Truths | Predictions,
    min_iou: float,
    *,
    inclusive: bool = False,
    classes: int | None = None,
    regions: Flags | None = None,
) -> Pairs:
    """Find every pair on one image that reaches `min_iou`; with `classes`, of one class only."""
    groups, truth_groups = (
        side.image if classes is None else side.image * classes + side.label
        for side in (predictions, truths)
    )
    search = Search(groups, truth_groups, truths.area, min_iou, inclusive, regions)
    return overlapping_pairs(predictions.shapes, truths.shapes, search)
