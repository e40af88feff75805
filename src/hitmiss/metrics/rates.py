"""Rates from counts, for each class and averaged. A rate with a zero denominator is NaN."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, to_number
from hitmiss.base.categorical import Key, KeyIndex
from hitmiss.base.errors import InputError
from hitmiss.base.language import option_name
from hitmiss.report.display import Plottable
from hitmiss.report.views import MatrixView, Section

MAIN_RATES = ("precision", "recall", "f_score")


class Counts(NamedTuple):
    """TP, FP, FN and TN, as numbers or arrays. `tn` is NaN where there are no true negatives."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any = math.nan


Formula = Callable[[Counts], Floats]


def ratio(numerator: Any, denominator: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(denominator == 0, np.nan, np.true_divide(numerator, denominator))


def precision(counts: Counts) -> Floats:
    return ratio(counts.tp, counts.tp + counts.fp)


def recall(counts: Counts) -> Floats:
    return ratio(counts.tp, counts.tp + counts.fn)


def specificity(counts: Counts) -> Floats:
    return ratio(counts.tn, counts.tn + counts.fp)


def false_positive_rate(counts: Counts) -> Floats:
    return ratio(counts.fp, counts.tn + counts.fp)


def npv(counts: Counts) -> Floats:
    return ratio(counts.tn, counts.tn + counts.fn)


def iou(counts: Counts) -> Floats:
    return ratio(counts.tp, counts.tp + counts.fp + counts.fn)


def f_score(counts: Counts, beta: float = 1.0) -> Floats:
    recall_weight = checked_beta(beta) ** 2
    hits = (1 + recall_weight) * counts.tp
    return ratio(hits, hits + recall_weight * counts.fn + counts.fp)


def main_rates(counts: Counts, beta: float) -> dict[str, Floats]:
    values = precision(counts), recall(counts), f_score(counts, beta)
    return dict(zip(MAIN_RATES, values, strict=True))


def checked_beta(beta: float) -> float:
    beta = to_number(beta, option_name("beta"))
    if not 0 <= beta <= 1e100:
        raise InputError(
            "{option} cannot be {beta}. Use 1 for F1, more to favour recall, or less.",
            option=option_name("beta"),
            beta=beta,
        )
    return beta


def checked_zero_division(value: float) -> float:
    if value not in (0, 1) and not (isinstance(value, Real) and math.isnan(value)):
        raise InputError(
            "zero_division cannot be {value!r}. Use 0, 1 or float('nan').", value=value
        )
    return float(value)


def average(values: Floats, weights: Array | None = None, undefined: float = math.nan) -> float:
    """The mean, in which NaN counts as `undefined`; if that is NaN too, the value is left out."""
    values = np.where(np.isnan(values), undefined, values)
    defined = ~np.isnan(values)
    weights = defined[defined] if weights is None else weights[defined]
    return float(ratio((values[defined] * weights).sum(), weights.sum()))


class Rates(ABC):
    """The rates of one class, or an average of them over classes."""

    @abstractmethod
    def _apply(self, formula: Formula) -> float: ...

    @property
    def precision(self) -> float:
        """TP / (TP + FP)."""
        return self._apply(precision)

    @property
    def recall(self) -> float:
        """TP / (TP + FN)."""
        return self._apply(recall)

    @property
    def specificity(self) -> float:
        """TN / (TN + FP). NaN for boxes."""
        return self._apply(specificity)

    @property
    def false_positive_rate(self) -> float:
        """FP / (TN + FP). NaN for boxes."""
        return self._apply(false_positive_rate)

    @property
    def npv(self) -> float:
        """The negative predictive value, TN / (TN + FN). NaN for boxes."""
        return self._apply(npv)

    @property
    def f1(self) -> float:
        """2·TP / (2·TP + FP + FN)."""
        return self.f_score()

    def f_score(self, beta: float = 1.0) -> float:
        """Precision and recall in one figure.

        Args:
            beta: 1 for F1, more to favour recall, or less to favour precision.

        Returns:
            F-beta, from 0 to 1. NaN where there is neither truth nor a prediction.
        """
        return self._apply(lambda counts: f_score(counts, beta))

    def _describe(self) -> str:
        return f"precision {self.precision:.4f}, recall {self.recall:.4f}, F1 {self.f1:.4f}"


@dataclass(frozen=True, repr=False)
class CountedRates(Rates):
    """Rates with the counts behind them: one class, or all classes summed (micro)."""

    tp: float
    """True positives: the hits."""
    fp: float
    """False positives: the false alarms."""
    fn: float
    """False negatives: the misses."""
    tn: float
    """True negatives. NaN for boxes, which have none."""

    @property
    def support(self) -> float:
        """P, the positives: TP + FN."""
        return self.tp + self.fn

    @property
    def negatives(self) -> float:
        """N: FP + TN."""
        return self.fp + self.tn

    def _apply(self, formula: Formula) -> float:
        return float(formula(Counts(self.tp, self.fp, self.fn, self.tn)))

    def __repr__(self) -> str:
        return f"<TP {self.tp}, FP {self.fp}, FN {self.fn}, {self._describe()}>"


class AveragedRates(Rates):
    """The mean of per-class rates, plain (macro) or weighted by support."""

    def __init__(self, counts: Counts, weights: Array | None, zero_division: float) -> None:
        self._counts, self._weights, self._zero_division = counts, weights, zero_division

    @property
    def classes(self) -> int:
        """How many classes the average covers."""
        return len(self._counts.tp)

    def _apply(self, formula: Formula) -> float:
        # A rate that needs true negatives does not apply to boxes, which is not "undefined".
        if formula in (specificity, false_positive_rate, npv) and np.isnan(self._counts.tn).any():
            return math.nan
        return average(formula(self._counts), self._weights, self._zero_division)

    def __repr__(self) -> str:
        return f"<{self._describe()} over {self.classes} classes>"


class ClassCounts(Plottable):
    """What every kind of confusion matrix offers: `matrix[label]`, micro, macro and weighted."""

    def __init__(
        self, labels: Sequence[Key], per_class: Counts, averaged: Flags, zero_division: float
    ) -> None:
        self._labels = tuple(labels)
        self._per_class = per_class
        self._averaged = averaged
        self._zero_division = checked_zero_division(zero_division)

    @property
    def labels(self) -> list[Key]:
        """The classes, without background."""
        return list(self._labels)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._labels)

    def __getitem__(self, label: Key) -> CountedRates:
        position = self._find_class(label)
        return CountedRates(*(column[position].item() for column in self._per_class))

    @property
    def micro(self) -> CountedRates:
        """The rates of the counts summed over all classes."""
        return CountedRates(*(column.sum().item() for column in self._per_class))

    @property
    def macro(self) -> AveragedRates:
        """The plain mean of the per-class rates."""
        return AveragedRates(self._averaged_counts(), None, self._zero_division)

    @property
    def weighted(self) -> AveragedRates:
        """The mean of the per-class rates, weighted by support."""
        counts = self._averaged_counts()
        return AveragedRates(counts, counts.tp + counts.fn, self._zero_division)

    def _view(self) -> MatrixView:
        """Each class against the rest, for a kind that has no cells of its own."""
        tp, fp, fn, tn = self._per_class
        dense = np.column_stack([tp, fn, fp, tn])
        rows, columns = np.nonzero(dense)
        return MatrixView(self._labels, rows, columns, dense[rows, columns], per_label=True)

    def _printed_sections(self) -> list[Section]:
        return [Section("matrix", "", [self._view()])]

    def _averaged_counts(self) -> Counts:
        return Counts(*(column[self._averaged] for column in self._per_class))

    @cached_property
    def _find_class(self) -> KeyIndex:
        return KeyIndex(self._labels, "class")
