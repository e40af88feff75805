"""A classifier's samples, with one label each or with several."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, read_only
from hitmiss.base.categorical import Key, keys_at
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message, option_name
from hitmiss.base.text import format_rate, is_undefined
from hitmiss.classification.classes import either_option, name_of_rest
from hitmiss.classification.ranking import Areas, ClassScores
from hitmiss.formats.classification.columns import IgnoredSamples, take_rows
from hitmiss.formats.origin import Origin
from hitmiss.metrics.confusion import Cells, ConfusionMatrix, count_cells, sum_by
from hitmiss.metrics.rates import ClassCounts, Counts, average, ratio
from hitmiss.report.table import Table

DEFAULT_SCORE = 0.5

_PER_ROW = ("truth", "predicted", "scores", "confidence", "weights", "pictures")
_BLOCK_ROWS = 1 << 18
_TOP_K = (2, 3, 5)


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples(ABC):
    """Columns of equal length, in which a class is its position in `labels`.

    What needs no threshold is worked out once, on first use. Samples that have their predicted
    labels are called decided.
    """

    labels: tuple[Key, ...]
    truth: Array
    predicted: Array | None = None
    scores: Floats | None = None
    """A column per class, or the positive class's alone."""
    confidence: Floats | None = None
    weights: Array | None = None
    ids: Array | None = None
    pictures: Array | None = None
    """The path of each sample's file, where that is known, or else empty text."""
    origin: Origin | None = None
    ignored: IgnoredSamples | None = None
    positive: int | None = None
    sorted_by_id: bool = False
    """Whether the rows have left the order in which they were given."""

    def __len__(self) -> int:
        return len(self.truth)

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @abstractmethod
    def members(self, position: int) -> Flags:
        """Flag the samples that truly have a class."""

    @abstractmethod
    def with_predictions(self, thresholds: Floats | None, per_class: bool) -> "Samples":
        """Decide each sample's predicted labels: at these thresholds, or else as given."""

    @abstractmethod
    def confusion(self, zero_division: float = 0) -> ClassCounts:
        """Count decided samples into their matrix."""

    @abstractmethod
    def present_classes(self, rows: Flags | slice) -> Flags:
        """Flag the classes that these decided samples have on either side, whatever they weigh."""

    @abstractmethod
    def right(self) -> Flags:
        """Flag the decided samples that have no error."""

    @abstractmethod
    def truth_table(self) -> Table: ...

    @abstractmethod
    def prediction_texts(self) -> list[str]:
        """Write what was predicted for each decided sample."""

    @abstractmethod
    def outcomes(self) -> Table: ...

    @abstractmethod
    def examples(self, truth: int | None, predicted: int | None) -> Table: ...

    @abstractmethod
    def claims(self) -> ClassScores | None:
        """Give the probabilities that calibration judges, and whether each came true."""

    @cached_property
    def keys(self) -> Array:
        """What tables call each sample: its id, or else its row, from 0."""
        if self.ids is not None:
            return self.ids
        return np.arange(len(self)) if self.ignored is None else self.ignored.kept_rows

    def take(self, rows: Ints) -> Self:
        """Take the samples at some rows, which keep their `keys`."""
        taken: dict[str, Any] = {name: take_rows(getattr(self, name), rows) for name in _PER_ROW}
        taken["origin"] = self.origin and self.origin.take(rows)
        is_plain = self.ids is None and self.ignored is None
        return replace(self, **taken, ids=rows if is_plain else self.keys[rows], ignored=None)

    def require_positive(self) -> int:
        if self.positive is None:
            raise InputError(
                "A threshold is one class against the rest, among {classes}. Name that class with "
                "--positive, or choose one for each class with {per_class}.",
                per_class=option_name("best_thresholds()", flag="--threshold-per-class"),
                classes=format_some(self.labels, 10),
            )
        return self.positive

    def require_scores(self) -> Floats:
        if self.scores is None:
            hint = Message("A confidence is no one class's score.")
            raise InputError(
                "Curves and thresholds need scores. {hint} Give them with {option}.",
                hint="" if self.confidence is None else hint,
                option=either_option("y_score"),
            )
        return self.scores

    @property
    def has_scores_or_confidence(self) -> bool:
        return self.scores is not None or self.confidence is not None

    @property
    def needs_threshold(self) -> bool:
        """Whether neither given labels nor the best column say what is predicted."""
        return self.predicted is None and (self.truth.ndim > 1 or len(self.scored_classes) == 1)

    @property
    def scored_classes(self) -> list[int]:
        """The classes that have scores."""
        if self.scores is None:
            return []
        return list(range(len(self.labels))) if self.scores.ndim > 1 else [self.require_positive()]

    def class_scores(self, position: int) -> Floats:
        scores = self.require_scores()
        if scores.ndim == 1 and position != self.positive:
            raise InputError(
                "The class {label!r} has no scores: the one column is that of {positive!r}.",
                label=self.labels[position],
                positive=self.labels[self.require_positive()],
            )
        return scores if scores.ndim == 1 else scores[:, position]

    def scores_at(self, rows: Ints, positions: Ints) -> Floats:
        """Give each row's score for one class, or NaN where there are no scores."""
        return np.full(len(rows), np.nan) if self.scores is None else self.scores[rows, positions]

    def ranking(self, position: int | None) -> ClassScores:
        """Set a class against the rest; for None, every pair of sample and class (micro)."""
        if position is not None:
            scores = self.class_scores(position)
            return ClassScores(self.labels[position], scores, self.members(position), self.weights)
        scores, classes = self.require_scores(), len(self.labels)
        weights = None if self.weights is None else np.repeat(self.weights, classes)
        return ClassScores(None, scores.ravel(), self.truth_flags().ravel(), weights)

    def truth_flags(self) -> Flags:
        """Give the truth as a column of flags per class."""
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
        for position in filter(has_truth.__getitem__, self.scored_classes):
            areas[position] = self.ranking(position).areas()
        return {"roc_auc": areas[:, 0], "ap": areas[:, 1]} if self.scored_classes else {}

    def main_areas(self) -> dict[str, float]:
        """Give the summary's `roc_auc` and `ap`: the headline class's, or the macro averages."""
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
        return averages | self.top_k_accuracies()

    def support(self) -> Array:
        if self.truth.ndim == 1:
            return sum_by(self.truth, self.weights, len(self.labels))
        return self.weighted_count(self.truth)

    def weighted_count(self, flags: Flags) -> Array:
        """Count the flags that are set in each column, by weight."""
        return np.asarray(flags.sum(axis=0) if self.weights is None else self.weights @ flags)

    @property
    def total(self) -> float:
        """The number of samples, or the sum of their weights."""
        total: float = self.weighted_count(np.ones(len(self), bool)).item()
        return total

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    def top_k_accuracies(self) -> dict[str, float]:
        return {}

    def listing(self, rows: Ints, **columns: Any) -> Table:
        """Make a table of some samples: their keys, these columns, and any weights."""
        weights = {} if self.weights is None else {"weight": self.weights[rows]}
        return Table({"sample": self.keys[rows], **columns, **weights})


@dataclass(frozen=True, eq=False, kw_only=True)
class SingleLabel(Samples):
    """Samples that have one class each."""

    @property
    def kind(self) -> str:
        return "binary" if len(self.labels) <= 2 else "multiclass"

    def members(self, position: int) -> Flags:
        members: Flags = self.truth == position
        return members

    def one_vs_rest(self) -> Self:
        """Reduce to two classes: all the others together, and the positive one."""
        position = self.require_positive()
        label = self.labels[position]
        return replace(
            self,
            labels=(name_of_rest(label), label),
            truth=self.members(position).astype(np.int8),
            predicted=None,
            scores=self.class_scores(position),
            confidence=None,
            positive=1,
        )

    def with_predictions(self, thresholds: Floats | None, per_class: bool) -> Samples:
        if thresholds is None:
            return replace(self, predicted=self.predictions) if self.predicted is None else self
        if per_class:
            # Each class then stands against the rest.
            columns = {each.name: getattr(self, each.name) for each in fields(self)}
            columns |= {"truth": self.truth_flags(), "confidence": None}
            return MultiLabel(**columns).with_predictions(thresholds, per_class)
        position = self.require_positive()
        kept = self.class_scores(position) >= thresholds[position]
        return replace(self, predicted=(kept if position else ~kept).view(np.int8), confidence=None)

    def confusion(self, zero_division: float = 0) -> ConfusionMatrix:
        occurring = None if self.weights is None else self.present_classes(slice(None))
        return ConfusionMatrix._from_cells(
            self._cells, self.labels, zero_division=zero_division, averaged=occurring
        )

    @cached_property
    def _cells(self) -> Cells:
        """The matrix's cells. Blocks stay in the cache, and bound the memory for many classes."""
        classes, parts = len(self.labels), []
        for start in range(0, max(len(self), 1), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            truth, weights = self.truth[rows].astype(np.int64), self.weights
            weights = None if weights is None else weights[rows]
            parts.append(count_cells(truth, self.predictions[rows], classes, weights))
        truth, predicted, amounts = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        return count_cells(truth, predicted, classes, amounts)

    def present_classes(self, rows: Flags | slice) -> Flags:
        occurring = np.zeros(len(self.labels), bool)
        occurring[self.truth[rows]] = occurring[self.predictions[rows]] = True
        return occurring

    def right(self) -> Flags:
        right: Flags = self.truth == self.predictions
        return right

    def truth_table(self) -> Table:
        return self.listing(np.arange(len(self)), truth=keys_at(self.labels, self.truth))

    def prediction_texts(self) -> list[str]:
        names = keys_at(self.labels, self.predictions)
        scores = self.reported_scores(np.arange(len(self)))
        both = zip(names.tolist(), scores.tolist(), strict=True)
        return [
            str(name) if is_undefined(score) else f"{name} {format_rate(score)}"
            for name, score in both
        ]

    def outcomes(self) -> Table:
        return self._outcome_table(np.arange(len(self)))

    def examples(self, truth: int | None, predicted: int | None) -> Table:
        if truth is None or predicted is None:
            raise InputError("A classifier has no background. Name a class on both sides.")
        rows = np.flatnonzero((self.truth == truth) & (self.predictions == predicted))
        scores = self.reported_scores(rows)
        # The lower the positive class's score, the surer the answer that it is the other one.
        falling = not self.reports_positive_score or predicted == self.positive
        return self._outcome_table(rows[np.argsort(-scores if falling else scores, kind="stable")])

    def claims(self) -> ClassScores | None:
        if self.reports_positive_score:
            return self.ranking(self.positive)
        if not self.has_scores_or_confidence:
            return None
        scores = self.reported_scores(np.arange(len(self)))
        return ClassScores(None, scores, self.right(), self.weights)

    def top_k_accuracy(self, k: int) -> float:
        return float(ratio(self.weighted_count(self._truth_ranks < k), self.total))

    def top_k_accuracies(self) -> dict[str, float]:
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
    def reports_positive_score(self) -> bool:
        return self.scores is not None and self.headline_class is not None

    def reported_scores(self, rows: Ints) -> Floats:
        """Give the positive class's score in a binary task, and otherwise the predicted class's."""
        if self.reports_positive_score:
            return self.class_scores(self.require_positive())[rows]
        if self.confidence is not None:
            return self.confidence[rows]
        return self.scores_at(rows, self.predictions[rows])

    def _outcome_table(self, rows: Ints) -> Table:
        truth, predicted = self.truth[rows], self.predictions[rows]
        return self.listing(
            rows,
            outcome=keys_at(("hit", "confused"), (truth != predicted).astype(np.int64)),
            truth=keys_at(self.labels, truth),
            predicted=keys_at(self.labels, predicted),
            score=self.reported_scores(rows),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiLabel(Samples):
    """Samples with any number of labels: both sides have a column of flags per label."""

    @property
    def kind(self) -> str:
        return "multilabel"

    def members(self, position: int) -> Flags:
        return self.truth[:, position]

    def with_predictions(self, thresholds: Floats | None, per_class: bool) -> Self:
        if thresholds is None:
            return self
        return replace(self, predicted=self.require_scores() >= thresholds)

    def confusion(self, zero_division: float = 0) -> "LabelMatrices":
        truth, predicted = self.truth, self.predictions
        cells = (truth & predicted, ~truth & predicted, truth & ~predicted, ~truth & ~predicted)
        return LabelMatrices(
            self.labels,
            Counts(*map(self.weighted_count, cells)),
            self.present_classes(slice(None)),
            zero_division,
            exact=self.weighted_count(self.right()).item(),
            total=self.total,
        )

    def present_classes(self, rows: Flags | slice) -> Flags:
        occurring: Flags = np.any(self.truth[rows] | self.predictions[rows], axis=0)
        return occurring

    def right(self) -> Flags:
        right: Flags = np.all(self.truth == self.predictions, axis=1)
        return right

    def truth_table(self) -> Table:
        return self.listing(np.arange(len(self)), truth=self._as_text(self.truth))

    def prediction_texts(self) -> list[str]:
        return self._as_text(self.predictions)

    def _as_text(self, flags: Flags) -> list[str]:
        names = np.array(list(map(str, self.labels)), object)
        return [", ".join(names[row]) for row in flags]

    def outcomes(self) -> Table:
        """List a row for each label that a sample has on either side."""
        rows, positions = np.nonzero(self.truth | self.predictions)
        return self._outcome_table(rows, positions)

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
        return self._outcome_table(rows, np.full(len(rows), position))

    def claims(self) -> ClassScores | None:
        return None if self.scores is None else self.ranking(None)

    @property
    def predictions(self) -> Flags:
        assert self.predicted is not None
        return self.predicted

    def _outcome_table(self, rows: Ints, positions: Ints) -> Table:
        true, predicted = self.truth[rows, positions], self.predictions[rows, positions]
        return self.listing(
            rows,
            outcome=keys_at(("hit", "missed", "false alarm"), ~predicted + 2 * ~true),
            truth=keys_at(self.labels, np.where(true, positions, -1)),
            predicted=keys_at(self.labels, np.where(predicted, positions, -1)),
            score=self.scores_at(rows, positions),
        )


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


def average_areas(areas: Mapping[str, Floats], support: Array, micro: Areas) -> dict[str, float]:
    """Average each area over the classes for which it is defined. A plain name is the macro."""
    return {
        **{name: average(values) for name, values in areas.items()},
        **{f"{name}_weighted": average(values, support) for name, values in areas.items()},
        **{f"{name}_micro": value for name, value in micro._asdict().items()},
    }
