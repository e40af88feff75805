"""A classifier's samples, with one label each or with several."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, read_only
from hitmiss.base.categorical import Key, keys_at
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import option
from hitmiss.base.text import figure, is_undefined
from hitmiss.classification.classes import rest_of, scores_option
from hitmiss.classification.ranking import Areas, ClassScores
from hitmiss.formats.classification.columns import LeftOut, rows_of
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.metrics.confusion import Cells, ConfusionMatrix, count_cells, sum_by
from hitmiss.metrics.rates import ClassCounts, Counts, average, ratio
from hitmiss.report.table import Table

DEFAULT_SCORE = 0.5

_PER_ROW = ("truth", "predicted", "scores", "confidence", "weights", "pictures")


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples(ABC):
    """Columns of equal length. What needs no threshold is worked out once, on first use."""

    labels: tuple[Key, ...]
    truth: Array
    predicted: Array | None
    scores: Floats | None
    """A column per class, or the positive class's alone."""
    confidence: Floats | None = None
    weights: Array | None
    ids: Array | None
    pictures: Array | None = None
    """The path of each sample's file, where that is known, or else empty text."""
    left_out: LeftOut | None = None
    positive: int | None
    sorted_by_id: bool = False
    """Whether the rows have left the order in which they were given."""

    def __len__(self) -> int:
        return len(self.truth)

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @abstractmethod
    def members(self, position: int) -> Flags:
        """Which samples truly have a class."""

    @abstractmethod
    def decided(self, thresholds: Floats | None, per_class: bool) -> "Samples":
        """The same samples with predicted labels: at these thresholds, or else as given."""

    @abstractmethod
    def tally(self, zero_division: float = 0) -> ClassCounts:
        """The matrix of decided samples."""

    @abstractmethod
    def occurring(self, rows: Flags | slice) -> Flags:
        """The classes that these decided samples have on either side, whatever their weight."""

    @abstractmethod
    def right(self) -> Flags:
        """Which decided samples have no error."""

    @abstractmethod
    def truth_table(self) -> Table: ...

    @abstractmethod
    def answers(self) -> list[str]:
        """What was predicted for each decided sample, as text."""

    @abstractmethod
    def outcomes(self) -> Table: ...

    @abstractmethod
    def examples(self, truth: int | None, predicted: int | None) -> Table: ...

    @abstractmethod
    def claims(self) -> ClassScores | None:
        """The probabilities that calibration judges, and whether each came true."""

    @cached_property
    def numbers(self) -> Array:
        """What tables call each sample: its id, or else its row, from 0."""
        if self.ids is not None:
            return self.ids
        return np.arange(len(self)) if self.left_out is None else self.left_out.kept_rows

    def take(self, rows: Ints) -> Self:
        """The samples at some rows, which keep their numbers."""
        taken: dict[str, Any] = {name: rows_of(getattr(self, name), rows) for name in _PER_ROW}
        is_plain = self.ids is None and self.left_out is None
        return replace(self, **taken, ids=rows if is_plain else self.numbers[rows], left_out=None)

    def require_positive(self) -> int:
        if self.positive is None:
            raise InputError(
                f"A threshold is one class against the rest, among {format_some(self.labels, 10)}. "
                f"Name that class with {option('positive')}, or use a threshold per class."
            )
        return self.positive

    def require_scores(self) -> Floats:
        if self.scores is None:
            held = "" if self.confidence is None else ", and a confidence is no one class's score"
            raise InputError(
                f"Curves and thresholds need scores{held}. Give them with {scores_option()}."
            )
        return self.scores

    @property
    def scored(self) -> list[int]:
        """The classes that have scores."""
        if self.scores is None:
            return []
        return list(range(len(self.labels))) if self.scores.ndim > 1 else [self.require_positive()]

    def class_scores(self, position: int) -> Floats:
        scores = self.require_scores()
        if scores.ndim == 1 and position != self.positive:
            raise InputError(
                f"The class {self.labels[position]!r} has no scores: the one column is that of "
                f"{self.labels[self.require_positive()]!r}."
            )
        return scores if scores.ndim == 1 else scores[:, position]

    def ranking(self, position: int | None) -> ClassScores:
        """A class against the rest; for None, every pair of sample and class (micro)."""
        if position is not None:
            scores = self.class_scores(position)
            return ClassScores(self.labels[position], scores, self.members(position), self.weights)
        scores, classes = self.require_scores(), len(self.labels)
        weights = None if self.weights is None else np.repeat(self.weights, classes)
        return ClassScores(None, scores.ravel(), self.member_columns().ravel(), weights)

    def member_columns(self) -> Flags:
        flags: Flags = self.truth
        return flags if flags.ndim > 1 else flags[:, None] == np.arange(len(self.labels))

    @property
    def headline_class(self) -> int | None:
        """The class whose AP and AUC stand for the model, where those are no averages."""
        one_column = self.scores is not None and self.scores.ndim == 1
        return self.positive if one_column or self.kind == "binary" else None

    @cached_property
    def class_areas(self) -> dict[str, Floats]:
        """Each class's `roc_auc` and `ap`, NaN where it has no scores or no truth."""
        areas = np.full((len(self.labels), 2), np.nan)
        has_truth = (self.support() > 0).tolist()
        for position in filter(has_truth.__getitem__, self.scored):
            areas[position] = self.ranking(position).areas()
        return {"roc_auc": areas[:, 0], "ap": areas[:, 1]} if self.scored else {}

    def main_areas(self) -> dict[str, float]:
        """The summary's `roc_auc` and `ap`: the headline class's, or else the macro averages."""
        headline = self.headline_class
        return {
            name: average(values) if headline is None else float(values[headline])
            for name, values in self.class_areas.items()
        }

    @cached_property
    def summary(self) -> dict[str, float]:
        areas = self.class_areas
        if self.headline_class is not None or not areas:
            return self.main_areas()
        averages = average_areas(areas, self.support(), self.ranking(None).areas())
        return averages | self._top_accuracies()

    def support(self) -> Array:
        if self.truth.ndim == 1:
            return sum_by(self.truth, self.weights, len(self.labels))
        return self.amount(self.truth)

    def amount(self, flags: Flags) -> Array:
        """The number of flags set in each column, by weight."""
        return np.asarray(flags.sum(axis=0) if self.weights is None else self.weights @ flags)

    def share(self, flags: Flags) -> float:
        return float(ratio(self.amount(flags), self.amount(np.ones_like(flags))))

    def is_calibratable(self) -> bool:
        claims = self.claims()
        return claims is not None and are_probabilities(claims.scores)

    def _top_accuracies(self) -> dict[str, float]:
        return {}

    def listing(self, rows: Ints, **columns: Any) -> Table:
        weights = {} if self.weights is None else {"weight": self.weights[rows]}
        return Table({"sample": self.numbers[rows], **columns, **weights})


def average_areas(areas: Mapping[str, Floats], support: Array, micro: Areas) -> dict[str, float]:
    """The plain names are the macro averages, over the classes for which an area is defined."""
    return {
        **{name: average(values) for name, values in areas.items()},
        **{f"{name}_weighted": average(values, support) for name, values in areas.items()},
        **{f"{name}_micro": value for name, value in micro._asdict().items()},
    }


class LabelMatrices(ClassCounts):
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
        return read_only(np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2))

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
