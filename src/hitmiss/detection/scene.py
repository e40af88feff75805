"""Both sides after joining: images and classes are positions in lists that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning
from hitmiss.formats.origin import Origin
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Pairs, Search, Shapes
from hitmiss.inputs.classes import class_spellings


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


AnyRows = TypeVar("AnyRows", bound=Rows)


@dataclass(frozen=True, eq=False)
class Objects(Rows):
    """Rows that each have a shape."""

    shapes: Shapes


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
    """What `LabelSources` takes. It stays the same however the scene is cut."""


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


class LabelSources(NamedTuple):
    """Where the labels of the true objects stand in the input."""

    origin: Origin
    ids: Array | None

    def of(self, source_row: int) -> tuple[str, Key | None]:
        """Give the file with the line or record, and the annotation's id if it has one."""
        return self.origin.place(source_row), None if self.ids is None else self.ids.item(
            source_row
        )


class TruthClasses(NamedTuple):
    """The classes that the truth declares or uses on any image, evaluated or not."""

    names: frozenset[str]
    are_declared: bool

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
    in_pixels: bool = True
    """False when both sides are in 0-1 and the image sizes are unknown."""
    file_names: Mapping[Key, str] = field(default_factory=dict)
    sizes: Mapping[Key, tuple[float, float]] = field(default_factory=dict)
    image_folder: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """How the input was read, for the report."""
    warnings: tuple[InputWarning, ...] = ()
    label_sources: LabelSources | None = None
    truth_classes: TruthClasses | None = None
    class_numbers: Mapping[int, int] = field(default_factory=dict)
    """The position in `labels` for each of the predictions' class numbers."""
    image_labels: CheckedClasses | None = None
    frequencies: tuple[str, ...] = ()
    """LVIS's rating of each class that has truth."""
    left_out: LeftOut | None = None
    has_scores: bool = True
    """False for a format in which predictions have none. Each then has the score 1."""
    has_probabilities: bool = True
    """Whether all scores of the input lie in 0-1."""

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
    truths: Truths,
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
