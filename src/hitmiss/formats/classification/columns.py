"""What the readers of a classifier's input give: one side, or both sides as columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row
from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message
from hitmiss.base.names import normalize_name
from hitmiss.formats.classification.roles import ColumnRoles, ReaderOptions
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import is_fraction, parse_label, require_finite

Labels: TypeAlias = Categorical | Flags
"""One class per sample, or a column of flags per class."""

UNLABELLED = -100
"""The true label that PyTorch and Hugging Face give a sample or a token without one."""

MASKS_HINT = Message("For masks, use evaluate_segmentation, or the command hitmiss segmentation.")

_PER_ROW = ("truth", "predicted", "scores", "confidence", "weights", "ids", "pictures")


class IgnoredSamples(NamedTuple):
    """The samples that an option took out of the input."""

    flags: Flags
    """For each row as it was given."""
    keys: Array
    """Their ids, or else their rows."""

    @property
    def kept_rows(self) -> Ints:
        return np.flatnonzero(~self.flags)


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleColumns:
    """Both sides, with a row per sample. Numbers are finite, and weights are not negative."""

    truth: Labels
    predicted: Labels | None = None
    scores: Floats | None = None
    """One column, (rows,), or one per class."""
    confidence: Floats | None = None
    weights: Floats | None = None
    ids: Array | None = None
    pictures: Array | None = None
    """The path of each sample's file, where the truth shows it."""
    origin: Origin | None = None
    """Where each true label is written, if in a file's rows."""
    truth_has_names: bool = False
    """Whether the true labels are names, even those that look like numbers."""
    names: Mapping[Key, str] = field(default_factory=dict)
    """The names of the predictions' class numbers, where the truth implies them."""
    headers: Mapping[str, tuple[Key, ...]] = field(default_factory=dict)
    """The column names of "truth", "predicted" and "scores", where they have a column per class."""
    source: str = ""
    """The files that were read, for messages."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """How the input was read, for the report."""
    warnings: tuple[InputWarning, ...] = ()
    ignored: IgnoredSamples | None = None

    def single_labels(self) -> dict[str, Categorical]:
        """Give "truth" and "predicted", where they have one label per sample."""
        sides = {"truth": self.truth, "predicted": self.predicted}
        return {side: labels for side, labels in sides.items() if isinstance(labels, Categorical)}

    def widths(self) -> dict[str, int]:
        """Count the columns of each side that has one per class."""
        sides = {side: getattr(self, side) for side in ("truth", "predicted", "scores")}
        return {side: one.shape[1] for side, one in sides.items() if getattr(one, "ndim", 1) > 1}

    def with_settings(self, **more: Any) -> Self:
        return replace(self, settings={**self.settings, **more})

    def with_warnings(self, more: Iterable[InputWarning]) -> Self:
        return replace(self, warnings=(*self.warnings, *more))

    def take(self, rows: Ints) -> Self:
        taken: dict[str, Any] = {name: take_rows(getattr(self, name), rows) for name in _PER_ROW}
        return replace(self, **taken, origin=self.origin and self.origin.take(rows))

    def without_truths(self, labels: Collection[Key]) -> Self:
        """Drop the samples whose one true label is among these, and labels that only they had."""
        assert isinstance(self.truth, Categorical)
        dropped = self.truth.positions_in(list(labels)) >= 0
        earlier = self.ignored or IgnoredSamples(np.zeros_like(dropped), np.zeros(0, np.int64))
        flags = earlier.flags.copy()
        flags[earlier.kept_rows] = dropped
        keys = (earlier.kept_rows if self.ids is None else self.ids)[dropped]
        ignored = IgnoredSamples(flags, np.concatenate([earlier.keys, keys]))
        rest = self.take(np.flatnonzero(~dropped))
        sides: dict[str, Any] = {
            side: column.without_unused() for side, column in rest.single_labels().items()
        }
        return replace(rest, **sides, ignored=ignored)


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleFile:
    """One side as a file holds it: the truth, or a model's predictions."""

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
    title_may_be_label: bool = False
    """Whether the first line is a column's usual name, but a word such as `gold` too."""
    roles: ColumnRoles | None = None
    """For a table: its columns."""
    may_repeat_truth: bool = False
    """Whether the labels, under a name that suits either side, may be a copy of the truth."""
    warnings: tuple[InputWarning, ...] = ()

    @property
    def classes(self) -> tuple[Key, ...]:
        return self.labels.values if isinstance(self.labels, Categorical) else self.label_header


class ReadRequest(NamedTuple):
    """Which side to read, and how."""

    options: ReaderOptions
    truth: SampleFile | None = None
    """None while the truth itself is read. Its labels tell the predictions' labels from scores."""
    expects_scores: bool = False
    """Whether the predictions' unnamed numbers are scores, even if all are whole."""
    has_no_title: bool = False
    """Whether the first line is a sample, whatever it says."""


def side_from_numbers(numbers: Array, origin: Origin, request: ReadRequest) -> SampleFile:
    """Read unnamed numbers as labels or scores. In the truth they can only be labels."""
    require_finite(numbers, origin.place)
    side, is_flat = SampleFile(origin=origin, rows=len(numbers)), numbers.ndim == 1
    if (truth := request.truth) is not None:
        may_be_flags = not is_flat and not isinstance(truth.labels, Categorical)
        could_be_labels = are_whole(numbers) if is_flat else may_be_flags and are_flags(numbers)
        if request.expects_scores or not could_be_labels:
            return replace(side, scores=numbers.astype(np.float64))
    if is_flat:
        return replace(side, labels=encode(numbers, origin.name, origin.place))
    remedy = Message("If these are scores, give the truth first.")
    return replace(side, labels=to_flags(numbers, origin.place, remedy))


def look_like_scores(keys: Iterable[Key], truth: SampleFile) -> bool:
    """Whether there is a fraction that is none of the truth's labels."""
    known = set(truth.classes)
    return any(isinstance(key, str) and key not in known and is_fraction(key) for key in keys)


def split_labels(cell: Key, separator: str) -> list[Key]:
    """Split a cell into the labels that it lists, also as a printed list.

    >>> split_labels("cat, 2", ","), split_labels("['a', 'b']", ","), split_labels("", " ")
    (['cat', 2], ['a', 'b'], [])
    """
    text = normalize_name(str(cell))
    is_printed = text[:1] + text[-1:] in ("[]", "{}")
    parts = (text[1:-1] if is_printed else text).split(None if separator == " " else separator)
    marks = " ,'\"" if is_printed else " "
    return [label for part in parts if (label := parse_label(part.strip(marks))) != ""]


def to_flags(values: Array, place: SourceLocation, remedy: str) -> Flags:
    """Check a column of 0 and 1 per class, in which 1 says that the sample has that label."""
    flags: Flags = values == 1
    invalid = ~flags & (values != 0)
    if invalid.any():
        row = first_row(invalid)
        raise InputError(
            "{place}: holds {value:g}, but labels in several columns must be 0 or 1. {remedy} "
            "{hint}",
            place=place(row),
            value=values[row][invalid[row]][0],
            remedy=remedy,
            hint=MASKS_HINT if are_whole(values) else "",
        )
    return flags


def checked_weights(weights: Floats, place: SourceLocation) -> Floats:
    if (weights < 0).any():
        row = first_row(weights < 0)
        raise InputError(
            "{place}: the weight {weight:g} is negative. Use 0 or more.",
            place=place(row),
            weight=weights[row],
        )
    return weights


def are_flags(numbers: Array) -> bool:
    return bool(((numbers == 0) | (numbers == 1)).all())


def are_whole(numbers: Array) -> bool:
    return numbers.dtype.kind != "f" or bool((numbers == np.floor(numbers)).all())


def take_rows(column: Categorical | Array | None, rows: Ints) -> Any:
    if isinstance(column, Categorical):
        return column.take(rows)
    return None if column is None else column[rows]
