"""The contract between readers and the evaluator: a classifier's samples, as plain columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row
from hitmiss.base.coded import Coded, Key, Place
from hitmiss.base.errors import InputError, Notice

Labels: TypeAlias = Coded | Flags
"""One class per sample, or a column of flags per class."""

_PER_ROW = ("truth", "predicted", "scores", "confidence", "weights", "ids")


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
    headers: Mapping[str, tuple[Key, ...]] = field(default_factory=dict)
    """The column names of "truth", "predicted" and "scores", where they have a column per class."""
    source: str = ""
    """The files that were read, for messages."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """How the input was read, for the report."""
    notices: tuple[Notice, ...] = ()

    def take(self, rows: Ints) -> Self:
        taken: dict[str, Any] = {name: rows_of(getattr(self, name), rows) for name in _PER_ROW}
        return replace(self, **taken)


def rows_of(column: Coded | Array | None, rows: Ints) -> Any:
    if isinstance(column, Coded):
        return Coded(column.codes[rows], column.values)
    return None if column is None else column[rows]


def checked_weights(weights: Floats, place: Place) -> Floats:
    if (weights < 0).any():
        row = first_row(weights < 0)
        raise InputError(f"{place(row)}: the weight {weights[row]:g} is negative. Use 0 or more.")
    return weights


def to_flags(values: Array, place: Place, remedy: str) -> Flags:
    """A column per class, in which 1 says that the sample has that label."""
    flags: Flags = values == 1
    invalid = ~flags & (values != 0)
    if invalid.any():
        row = first_row(invalid)
        raise InputError(
            f"{place(row)}: holds {values[row][invalid[row]][0]:g}, but labels in several columns "
            f"must be 0 or 1. {remedy}"
        )
    return flags
