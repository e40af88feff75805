"""What one file holds of an evaluation."""

from dataclasses import dataclass

import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, Notice
from hitmiss.formats.classification.columns import Labels, to_flags
from hitmiss.formats.classification.roles import Roles
from hitmiss.formats.origin import Origin


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleFile:
    """The truth, or a model's predictions."""

    origin: Origin
    rows: int
    labels: Labels | None = None
    scores: Floats | None = None
    confidence: Floats | None = None
    weights: Floats | None = None
    label_header: tuple[Key, ...] = ()
    score_header: tuple[Key, ...] = ()
    ids: Array | None = None
    """For folders and lists of files. A table's ids are in one of its columns."""
    pictures: Array | None = None
    folders: tuple[Key, ...] = ()
    """For a folder per class: the classes, in the order in which loaders number them."""
    may_have_header: bool = False
    """Whether the first value may be the `0` that pandas writes above a column without a name."""
    title: str = ""
    """For one value per line: the name above them, if any."""
    roles: Roles | None = None
    """For a table: its columns."""
    may_repeat_truth: bool = False
    """Whether the labels, under a name that suits either side, may be a copy of the truth."""
    notices: tuple[Notice, ...] = ()

    @property
    def classes(self) -> tuple[Key, ...]:
        return self.labels.values if isinstance(self.labels, Coded) else self.label_header


def side_of_numbers(
    numbers: Array, origin: Origin, truth: SampleFile | None, are_scores: bool
) -> SampleFile:
    """Numbers without names. In the truth, which is read first, they can only be labels."""
    if not (finite := np.isfinite(numbers)).all():
        row = first_row(~finite)
        fault = "missing or NaN" if np.isnan(numbers[row]).any() else "infinite"
        raise InputError(
            f"{origin.place(row)}: a number is {fault}. Correct it, or remove the row."
        )
    if truth is not None and (are_scores or not _could_be_labels(numbers, truth)):
        return SampleFile(origin=origin, rows=len(numbers), scores=numbers.astype(np.float64))
    if numbers.ndim == 1:
        labels = encode(numbers, origin.name, origin.place)
        return SampleFile(origin=origin, rows=len(numbers), labels=labels)
    flags = to_flags(numbers, origin.place, "If these are scores, give the truth first.")
    return SampleFile(origin=origin, rows=len(numbers), labels=flags)


def _could_be_labels(numbers: Array, truth: SampleFile) -> bool:
    if numbers.ndim == 1:
        return numbers.dtype.kind != "f" or bool((numbers == np.floor(numbers)).all())
    return not isinstance(truth.labels, Coded) and are_flags(numbers)


def are_flags(numbers: Array) -> bool:
    return bool(((numbers == 0) | (numbers == 1)).all())
