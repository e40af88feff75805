"""What every reader of a classifier's files gives: samples as plain columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row
from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.names import normalize_name
from hitmiss.formats.classification.roles import Roles
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import key_of

Labels: TypeAlias = Categorical | Flags
"""One class per sample, or a column of flags per class."""

FOR_MASKS = "For masks, use evaluate_segmentation, or the command hitmiss segmentation."

_PER_ROW = ("truth", "predicted", "scores", "confidence", "weights", "ids", "pictures")


class LeftOut(NamedTuple):
    """The samples that an option took out of the input."""

    flags: Flags
    """For each row as it was given."""
    numbers: Array
    """Their ids, or else their rows."""

    @property
    def kept_rows(self) -> Ints:
        return np.flatnonzero(~self.flags)


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleColumns:
    """One row per sample in each. Numbers are finite, and weights are not negative."""

    truth: Labels
    predicted: Labels | None = None
    scores: Floats | None = None
    """One column, (rows,), or one per class."""
    confidence: Floats | None = None
    weights: Floats | None = None
    ids: Array | None = None
    pictures: Array | None = None
    """The path of each sample's file, where the truth shows it."""
    names: Mapping[Key, str] = field(default_factory=dict)
    """The names of the predictions' class numbers, where the truth implies them."""
    headers: Mapping[str, tuple[Key, ...]] = field(default_factory=dict)
    """The column names of "truth", "predicted" and "scores", where they have a column per class."""
    source: str = ""
    """The files that were read, for messages."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """How the input was read, for the report."""
    warnings: tuple[InputWarning, ...] = ()
    left_out: LeftOut | None = None

    def take(self, rows: Ints) -> Self:
        taken: dict[str, Any] = {name: rows_of(getattr(self, name), rows) for name in _PER_ROW}
        return replace(self, **taken)

    def without_truths(self, labels: Collection[Key]) -> Self:
        """Without the samples whose one true label is among these, nor labels only they had."""
        assert isinstance(self.truth, Categorical)
        dropped = self.truth.positions_in(list(labels)) >= 0
        earlier = self.left_out or LeftOut(np.zeros(len(dropped), bool), np.zeros(0, np.int64))
        flags = earlier.flags.copy()
        flags[earlier.kept_rows] = dropped
        numbers = (earlier.kept_rows if self.ids is None else self.ids)[dropped]
        left_out = LeftOut(flags, np.concatenate([earlier.numbers, numbers]))
        rest = self.take(np.flatnonzero(~dropped))
        truth, predicted = _only_used(rest.truth), _only_used(rest.predicted)
        return replace(rest, truth=truth, predicted=predicted, left_out=left_out)


def _only_used(column: Any) -> Any:
    if not isinstance(column, Categorical):
        return column
    used = column.used()
    return Categorical(column.positions_in(used), tuple(used))


def rows_of(column: Categorical | Array | None, rows: Ints) -> Any:
    if isinstance(column, Categorical):
        return Categorical(column.codes[rows], column.values)
    return None if column is None else column[rows]


def split_labels(cell: Key, separator: str) -> list[Key]:
    """The labels that one cell lists, also as a printed list.

    >>> split_labels("cat, 2", ","), split_labels("['a', 'b']", ","), split_labels("", " ")
    (['cat', 2], ['a', 'b'], [])
    """
    text = normalize_name(str(cell))
    is_printed = text[:1] + text[-1:] in ("[]", "{}")
    parts = (text[1:-1] if is_printed else text).split(None if separator == " " else separator)
    marks = " ,'\"" if is_printed else " "
    return [label for part in parts if (label := key_of(part.strip(marks))) != ""]


def checked_weights(weights: Floats, place: SourceLocation) -> Floats:
    if (weights < 0).any():
        row = first_row(weights < 0)
        raise InputError(f"{place(row)}: the weight {weights[row]:g} is negative. Use 0 or more.")
    return weights


def to_flags(values: Array, place: SourceLocation, remedy: str) -> Flags:
    """A column per class, in which 1 says that the sample has that label."""
    flags: Flags = values == 1
    invalid = ~flags & (values != 0)
    if invalid.any():
        row = first_row(invalid)
        raise InputError(
            f"{place(row)}: holds {values[row][invalid[row]][0]:g}, but labels in several columns "
            f"must be 0 or 1. {remedy}"
            + (f" {FOR_MASKS}" if (values == np.floor(values)).all() else "")
        )
    return flags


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
    warnings: tuple[InputWarning, ...] = ()

    @property
    def classes(self) -> tuple[Key, ...]:
        return self.labels.values if isinstance(self.labels, Categorical) else self.label_header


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
    return not isinstance(truth.labels, Categorical) and are_flags(numbers)


def are_flags(numbers: Array) -> bool:
    return bool(((numbers == 0) | (numbers == 1)).all())
