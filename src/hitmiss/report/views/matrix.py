"""A confusion matrix, and how the user wants it shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import require_choice

ORIENTATIONS = ("truth", "predicted")
NORMALIZATIONS = ("truth", "predicted", "all")

HIT, MISS, FALSE_POSITIVE, RIGHTLY_ABSENT = range(4)
"""The columns of a matrix that is `per_label`."""


class MatrixView(NamedTuple):
    """The cells that are not 0, in reading order. A row is a true class, a column a predicted."""

    labels: Sequence[Key]
    rows: Ints
    columns: Ints
    amounts: Array
    background: bool = False
    """Whether a row of false alarms and a column of misses follow the classes."""
    per_label: bool = False
    """Whether each row is one label's own 2×2 matrix, in the four columns named above."""


@dataclass(frozen=True)
class Layout:
    rows: str = "truth"
    normalize: str | None = None

    def __post_init__(self) -> None:
        require_choice("rows", self.rows, ORIENTATIONS)
        if self.normalize is not None:
            require_choice("normalize", self.normalize, NORMALIZATIONS)
