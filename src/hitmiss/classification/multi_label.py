"""Samples that each have any number of labels, and their 2×2 matrix per label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, frozen
from hitmiss.base.coded import Key, keys_at
from hitmiss.base.errors import InputError
from hitmiss.classification.ranking import ClassScores
from hitmiss.classification.samples import DEFAULT_SCORE, Samples
from hitmiss.metrics.rates import Counts, ratio
from hitmiss.metrics.tally import Tally
from hitmiss.report.table import Table


class LabelMatrices(Tally):
    """One 2×2 matrix per label. `matrices[label]` and the averages are as in `ConfusionMatrix`."""

    def __init__(
        self,
        labels: Sequence[Key],
        per_class: Counts,
        averaged: Flags,
        zero_division: float,
        *,
        exact: float,
        total: float,
    ) -> None:
        super().__init__(labels, per_class, averaged, zero_division)
        self._exact, self._total = exact, total

    @property
    def counts(self) -> Array:
        """(labels, 2, 2), each `[[TN, FP], [FN, TP]]`: rows are truth, columns predictions."""
        tp, fp, fn, tn = self._per_class
        return frozen(np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2))

    @property
    def total(self) -> float:
        """The number of samples, or the sum of their weights."""
        return self._total

    @property
    def accuracy(self) -> float:
        """The share of samples whose labels are all right."""
        return float(ratio(self._exact, self._total))

    @property
    def error_rate(self) -> float:
        """The share of samples with at least one wrong label."""
        return 1 - self.accuracy

    @property
    def hamming_loss(self) -> float:
        """The share of all pairs of sample and label that are wrong."""
        micro = self.micro
        return float(ratio(micro.fp + micro.fn, self._total * len(self._labels)))

    def __repr__(self) -> str:
        return f"<LabelMatrices of {len(self._labels)} labels, micro F1 {self.micro.f1:.4f}>"


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiLabel(Samples):
    """Truth and predictions have a column of flags per label."""

    @classmethod
    def from_single_label(cls, samples: Samples) -> Self:
        """Each class against the rest."""
        return cls(
            labels=samples.labels,
            truth=samples.member_columns(),
            predicted=None,
            scores=samples.scores,
            weights=samples.weights,
            ids=samples.ids,
            pictures=samples.pictures,
            left_out=samples.left_out,
            positive=samples.positive,
        )

    @property
    def kind(self) -> str:
        return "multilabel"

    def members(self, position: int) -> Flags:
        return self.truth[:, position]

    def decided(self, thresholds: Floats | None, per_class: bool) -> Self:
        if thresholds is None:
            return self
        return replace(self, predicted=self.require_scores() >= thresholds)

    def tally(self, zero_division: float = 0) -> LabelMatrices:
        truth, predicted = self.truth, self.predictions
        cells = (truth & predicted, ~truth & predicted, truth & ~predicted, ~truth & ~predicted)
        return LabelMatrices(
            self.labels,
            Counts(*map(self.amount, cells)),
            self.occurring(slice(None)),
            zero_division,
            exact=self.amount(self.right()).item(),
            total=self.amount(np.ones(len(self), bool)).item(),
        )

    def occurring(self, rows: Flags | slice) -> Flags:
        occurring: Flags = np.any(self.truth[rows] | self.predictions[rows], axis=0)
        return occurring

    def right(self) -> Flags:
        right: Flags = np.all(self.truth == self.predictions, axis=1)
        return right

    def truth_table(self) -> Table:
        return self.listing(np.arange(len(self)), truth=self._as_text(self.truth))

    def answers(self) -> list[str]:
        return self._as_text(self.predictions)

    def _as_text(self, flags: Flags) -> list[str]:
        names = np.array(list(map(str, self.labels)), object)
        return [", ".join(names[row]) for row in flags]

    def outcomes(self) -> Table:
        """A row for each label that a sample has on either side."""
        rows, positions = np.nonzero(self.truth | self.predictions)
        return self._described(rows, positions)

    def examples(self, truth: int | None, predicted: int | None) -> Table:
        position = predicted if truth is None else truth
        if position is None or predicted not in (None, position):
            raise InputError(
                "Each label has its own 2×2 matrix. Name the label on both sides for its hits, "
                "as the truth alone (predicted=None) for its misses, or as the prediction alone."
            )
        in_row = self.truth[:, position] == (truth is not None)
        rows = np.flatnonzero(in_row & (self.predictions[:, position] == (predicted is not None)))
        if self.scores is not None:
            scores = self.scores[rows, position]
            rows = rows[np.argsort(scores if predicted is None else -scores, kind="stable")]
        return self._described(rows, np.full(len(rows), position))

    def claims(self) -> ClassScores | None:
        return None if self.scores is None else self.ranking(None)

    @property
    def predictions(self) -> Flags:
        return self.require_scores() >= DEFAULT_SCORE if self.predicted is None else self.predicted

    def _described(self, rows: Ints, positions: Ints) -> Table:
        true, predicted = self.truth[rows, positions], self.predictions[rows, positions]
        unscored = np.full(len(rows), np.nan)
        return self.listing(
            rows,
            outcome=keys_at(("hit", "missed", "false alarm"), ~predicted + 2 * ~true),
            truth=keys_at(self.labels, np.where(true, positions, -1)),
            predicted=keys_at(self.labels, np.where(predicted, positions, -1)),
            score=unscored if self.scores is None else self.scores[rows, positions],
        )
