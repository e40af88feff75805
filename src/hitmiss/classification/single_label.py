"""Samples that each have one class."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.coded import keys_at
from hitmiss.base.errors import InputError
from hitmiss.base.wording import figure, is_undefined
from hitmiss.classification.classes import rest_of
from hitmiss.classification.multi_label import MultiLabel
from hitmiss.classification.ranking import ClassScores
from hitmiss.classification.samples import Samples
from hitmiss.metrics.confusion import Cells, ConfusionMatrix, count_cells
from hitmiss.report.table import Table

_BLOCK_ROWS = 1 << 18
_TOP_K = (2, 3, 5)


@dataclass(frozen=True, eq=False, kw_only=True)
class SingleLabel(Samples):
    """Each sample has one class."""

    @property
    def kind(self) -> str:
        return "binary" if len(self.labels) <= 2 else "multiclass"

    def members(self, position: int) -> Flags:
        members: Flags = self.truth == position
        return members

    def against_rest(self) -> Self:
        """Two classes: all the others together, and the positive one."""
        position = self.require_positive()
        label = self.labels[position]
        return replace(
            self,
            labels=(rest_of(label), label),
            truth=self.members(position).astype(np.int8),
            predicted=None,
            scores=self.class_scores(position),
            confidence=None,
            positive=1,
        )

    def decided(self, thresholds: Floats | None, per_class: bool) -> Samples:
        if thresholds is None:
            if self.predicted is not None:
                return self
            return replace(self, predicted=self.require_scores().argmax(axis=1))
        if per_class:
            return MultiLabel.from_single_label(self).decided(thresholds, per_class)
        position = self.require_positive()
        kept = self.class_scores(position) >= thresholds[position]
        return replace(self, predicted=(kept if position else ~kept).view(np.int8), confidence=None)

    def tally(self, zero_division: float = 0) -> ConfusionMatrix:
        occurring = None if self.weights is None else self.occurring(slice(None))
        return ConfusionMatrix._from_cells(
            self._cells, self.labels, zero_division=zero_division, averaged=occurring
        )

    @cached_property
    def _cells(self) -> Cells:
        """Block by block, which stays in the cache and bounds the memory for many classes."""
        classes, parts = len(self.labels), []
        for start in range(0, len(self), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            truth, weights = self.truth[rows].astype(np.int64), self.weights
            weights = None if weights is None else weights[rows]
            parts.append(count_cells(truth, self.predictions[rows], classes, weights))
        truth, predicted, amounts = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        return count_cells(truth, predicted, classes, amounts)

    def occurring(self, rows: Flags | slice) -> Flags:
        occurring = np.zeros(len(self.labels), bool)
        occurring[self.truth[rows]] = occurring[self.predictions[rows]] = True
        return occurring

    def right(self) -> Flags:
        right: Flags = self.truth == self.predictions
        return right

    def truth_table(self) -> Table:
        return self.listing(np.arange(len(self)), truth=keys_at(self.labels, self.truth))

    def answers(self) -> list[str]:
        names, scores = (
            keys_at(self.labels, self.predictions),
            self.shown_scores(np.arange(len(self))),
        )
        both = zip(names.tolist(), scores.tolist(), strict=True)
        return [
            str(name) if is_undefined(score) else f"{name} {figure(score)}" for name, score in both
        ]

    def outcomes(self) -> Table:
        return self._described(np.arange(len(self)))

    def examples(self, truth: int | None, predicted: int | None) -> Table:
        if truth is None or predicted is None:
            raise InputError("A classifier has no background. Name a class on both sides.")
        rows = np.flatnonzero((self.truth == truth) & (self.predictions == predicted))
        scores = self.shown_scores(rows)
        # The lower the positive class's score, the surer the answer that it is the other one.
        falling = not self.shows_positive_score or predicted == self.positive
        return self._described(rows[np.argsort(-scores if falling else scores, kind="stable")])

    def claims(self) -> ClassScores | None:
        if self.shows_positive_score:
            return self.ranking(self.positive)
        if self.scores is None and self.confidence is None:
            return None
        return ClassScores(
            None, self.shown_scores(np.arange(len(self))), self.right(), self.weights
        )

    def top_k_accuracy(self, k: int) -> float:
        return self.share(self._truth_ranks < k)

    def _top_accuracies(self) -> dict[str, float]:
        return {f"top{k}_accuracy": self.top_k_accuracy(k) for k in _TOP_K if k < len(self.labels)}

    @cached_property
    def _truth_ranks(self) -> Ints:
        """How many classes come before the true one. Of equal scores the later column is first."""
        scores = self.require_scores()
        own = scores[np.arange(len(self)), self.truth][:, None]
        later = np.arange(len(self.labels)) > self.truth[:, None]
        ranks: Ints = np.count_nonzero((scores > own) | ((scores == own) & later), axis=1)
        return ranks

    @property
    def predictions(self) -> Array:
        return self.require_scores().argmax(axis=1) if self.predicted is None else self.predicted

    @property
    def shows_positive_score(self) -> bool:
        return self.scores is not None and self.headline_class is not None

    def shown_scores(self, rows: Ints) -> Floats:
        """The positive class's score in a binary task, and otherwise the predicted class's."""
        if self.shows_positive_score:
            return self.class_scores(self.require_positive())[rows]
        if self.confidence is not None:
            return self.confidence[rows]
        if self.scores is None:
            return np.full(len(rows), np.nan)
        return self.scores[rows, self.predictions[rows]]

    def _described(self, rows: Ints) -> Table:
        truth, predicted = self.truth[rows], self.predictions[rows]
        return self.listing(
            rows,
            outcome=keys_at(("hit", "confused"), (truth != predicted).astype(np.int64)),
            truth=keys_at(self.labels, truth),
            predicted=keys_at(self.labels, predicted),
            score=self.shown_scores(rows),
        )
