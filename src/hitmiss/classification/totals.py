"""What is left of the samples when only counts were kept."""

import copy
from dataclasses import dataclass

import numpy as np

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.classification.samples import Samples
from hitmiss.classification.single_label import SingleLabel
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.rates import checked_zero_division
from hitmiss.metrics.tally import Tally

MAX_RESAMPLED = 50_000_000


@dataclass(frozen=True, eq=False)
class Totals:
    matrix: Tally
    kind: str
    positive: int | None
    samples: int | None
    """How many were counted, where that is known."""
    is_weighted: bool

    @property
    def labels(self) -> list[Key]:
        return self.matrix.labels

    def tally(self, zero_division: float = 0) -> Tally:
        matrix = copy.copy(self.matrix)
        matrix._zero_division = checked_zero_division(zero_division)
        return matrix

    def expanded(self) -> Samples:
        """Samples that give this matrix, which is all that one model's bootstrap needs."""
        matrix = self.matrix
        if not isinstance(matrix, ConfusionMatrix) or self.is_weighted:
            raise InputError(
                "Intervals need the samples, but only weighted or multi-label counts were kept. "
                "Evaluate the labels themselves, or give the accumulator ids=."
            )
        if matrix.total > MAX_RESAMPLED:
            raise InputError(f"Intervals from counts take at most {MAX_RESAMPLED:,} samples.")
        cells = matrix._cells
        return SingleLabel(
            labels=tuple(self.labels),
            truth=np.repeat(cells.truth, cells.amount),
            predicted=np.repeat(cells.predicted, cells.amount),
            scores=None,
            weights=None,
            ids=None,
            positive=self.positive,
        )
