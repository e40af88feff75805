"""Running counts, for batches that bring neither scores nor ids."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import Notice
from hitmiss.classification.assemble import assemble, usable_weights
from hitmiss.classification.classes import Declared
from hitmiss.classification.multi_label import LabelMatrices
from hitmiss.classification.totals import Totals
from hitmiss.formats.classification.columns import SampleColumns
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.rates import Counts


@dataclass
class PairCounts:
    """The amount for each pair of true and predicted label."""

    amounts: dict[tuple[Key, Key], float] = field(default_factory=dict)

    @classmethod
    def of(cls, truth: Coded, predicted: Coded, weights: Array | None) -> Self:
        width = len(predicted.values)
        pairs = truth.codes.astype(np.int64) * width + predicted.codes
        cells, cell_of_row = np.unique(pairs, return_inverse=True)
        keys = (
            (truth.values[cell // width], predicted.values[cell % width]) for cell in cells.tolist()
        )
        return cls(dict(zip(keys, sum_by(cell_of_row, weights, len(cells)).tolist(), strict=True)))

    def add(self, other: Self) -> None:
        for pair, amount in list(other.amounts.items()):
            self.amounts[pair] = self.amounts.get(pair, 0) + amount

    def totals(
        self, declared: Declared, samples: int, is_weighted: bool
    ) -> tuple[Totals, tuple[Notice, ...]]:
        truth, predicted = (encode(side, "labels") for side in zip(*self.amounts, strict=True))
        weights = np.array(list(self.amounts.values()), np.float64)
        columns = SampleColumns(truth=truth, predicted=predicted, weights=weights)
        cells, notices = assemble(columns, declared)
        return Totals(cells.tally(), cells.kind, cells.positive, samples, is_weighted), notices


@dataclass
class LabelCounts:
    """Each label's 2×2 matrix."""

    labels: list[Key]
    per_class: Array
    """TP, FP, FN and TN: (4, labels)."""
    occurring: Array
    exact: float
    total: float

    @classmethod
    def of(cls, batch: SampleColumns, declared: Declared) -> Self:
        # One batch may well weigh nothing, which a whole evaluation may not.
        samples, _ = assemble(replace(batch, weights=None), declared)
        tally: Any = replace(samples, weights=batch.weights).tally()
        counts = np.array(tally._per_class)
        return cls(tally.labels, counts, tally._averaged, tally._exact, tally.total)

    def add(self, other: Self) -> None:
        self.per_class = self.per_class + other.per_class
        self.occurring = self.occurring | other.occurring
        self.exact, self.total = self.exact + other.exact, self.total + other.total

    def totals(
        self, declared: Declared, samples: int, is_weighted: bool
    ) -> tuple[Totals, tuple[Notice, ...]]:
        counts = Counts(*usable_weights(self.per_class))
        matrix = LabelMatrices(
            self.labels, counts, self.occurring, 0, exact=self.exact, total=self.total
        )
        return Totals(matrix, "multilabel", None, samples, is_weighted), ()
