"""Curves with one point per distinct score, highest first. A threshold keeps scores >= it."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, ends_run, read_only, to_number
from hitmiss.base.categorical import Key
from hitmiss.base.language import Message, _
from hitmiss.metrics import rates
from hitmiss.metrics.rates import CountedRates, Counts
from hitmiss.report.display import Plottable
from hitmiss.report.table import Table, table_blocks
from hitmiss.report.views import CurveView, Section

_FROC_BUDGETS = tuple(2.0**power for power in range(-3, 4))
_MISS_RATE_BUDGETS = tuple(10 ** (quarters / 4) for quarters in range(-8, 1))
_LEAST_MISS_RATE = 1e-10


def sweep(scores: Floats, hits: Flags, weights: Array | None = None) -> tuple[Floats, Array, Array]:
    """Give the thresholds, TP and FP of rows that are already in order of falling score."""
    ends = np.flatnonzero(ends_run(scores))
    if weights is None:
        tp = np.cumsum(hits)[ends]
        return scores[ends], tp, ends + 1 - tp
    return scores[ends], np.cumsum(weights * hits)[ends], np.cumsum(weights * ~hits)[ends]


@dataclass(frozen=True, eq=False, repr=False)
class _Sweep(Plottable):
    """True and false positives as the threshold falls."""

    label: Key | None
    """The class, or None for all classes together."""
    thresholds: Floats
    """Every distinct score, highest first."""
    tp: Array
    """The true positives that each threshold keeps."""
    fp: Array
    """The false positives that each threshold keeps."""
    support: float
    """All positives, also those that no threshold finds."""

    def __post_init__(self) -> None:
        for name in ("thresholds", "tp", "fp"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    def __len__(self) -> int:
        return len(self.thresholds)

    @property
    def fn(self) -> Array:
        """The positives that each threshold does not find."""
        return self.support - self.tp

    @property
    def recall(self) -> Floats:
        """TP / (TP + FN) at each threshold."""
        return rates.recall(self._counts)

    @property
    def _counts(self) -> Counts:
        return Counts(self.tp, self.fp, self.fn)

    @abstractmethod
    def to_table(self) -> Table: ...

    @abstractmethod
    def _view(self, beta: float = 1.0) -> CurveView: ...

    def _printed_sections(self) -> list[Section]:
        return [Section("curve", "", [repr(self), *table_blocks(self.to_table())])]

    def _table(self, **columns: Array) -> Table:
        return Table({"threshold": self.thresholds, "tp": self.tp, "fp": self.fp, **columns})

    def __repr__(self) -> str:
        subject = "all classes" if self.label is None else repr(self.label)
        return f"<{type(self).__name__} of {subject}, {len(self):,} points>"


@dataclass(frozen=True, eq=False, repr=False)
class Curve(_Sweep):
    """Precision, recall and F at every threshold: the PR curve, and each against the score."""

    @property
    def precision(self) -> Floats:
        """TP / (TP + FP) at each threshold."""
        return rates.precision(self._counts)

    @property
    def f1(self) -> Floats:
        """2·TP / (2·TP + FP + FN) at each threshold."""
        return self.f_score()

    def f_score(self, beta: float = 1.0) -> Floats:
        """Precision and recall in one figure.

        Args:
            beta: 1 for F1, more to favour recall, or less to favour precision.

        Returns:
            F-beta at each threshold.
        """
        return rates.f_score(self._counts, beta)

    def at(self, score: float) -> CountedRates:
        """The point at any threshold, also one between two scores.

        Args:
            score: The threshold, which keeps the scores at or above it.

        Returns:
            The counts there, with their `precision`, `recall` and `f1`.
        """
        threshold = to_number(score, Message("A score threshold"))
        kept = int(np.count_nonzero(self.thresholds >= threshold))
        tp, fp = (self.tp[kept - 1].item(), self.fp[kept - 1].item()) if kept else (0, 0)
        return CountedRates(tp, fp, self.support - tp, math.nan)

    def to_table(self, *, beta: float = 1.0) -> Table:
        """The points as rows, highest threshold first.

        Args:
            beta: The beta of the column `f_score`.

        Returns:
            The columns `threshold`, `tp`, `fp`, `fn`, `precision`, `recall` and `f_score`.
        """
        return self._table(
            fn=self.fn, precision=self.precision, recall=self.recall, f_score=self.f_score(beta)
        )

    def _view(self, beta: float = 1.0) -> CurveView:
        points = self.thresholds, self.recall, self.precision
        return CurveView("pr", self.label, *points, self.f_score(beta), beta)


@dataclass(frozen=True, eq=False, repr=False)
class RocCurve(_Sweep):
    """Recall against the false-positive rate."""

    negatives: float
    """All negatives, also those that no threshold keeps."""

    @classmethod
    def _from_curve(cls, curve: Curve, negatives: float) -> Self:
        return cls(curve.label, curve.thresholds, curve.tp, curve.fp, curve.support, negatives)

    @property
    def false_positive_rate(self) -> Floats:
        """FP / (TN + FP) at each threshold."""
        return rates.false_positive_rate(self._counts._replace(tn=self.negatives - self.fp))

    @property
    def auc(self) -> float:
        """The area under straight lines from (0, 0) through the points to (1, 1)."""
        tp = np.concatenate([[0.0], self.tp, [self.support]])
        widths = np.diff(self.fp, prepend=0, append=self.negatives)
        area = (widths * (tp[1:] + tp[:-1])).sum() / 2
        return float(rates.ratio(area, self.support * self.negatives))

    def to_table(self) -> Table:
        """The points as rows, highest threshold first.

        Returns:
            The columns `threshold`, `tp`, `fp`, `false_positive_rate` and `recall`.
        """
        return self._table(false_positive_rate=self.false_positive_rate, recall=self.recall)

    def _view(self, beta: float = 1.0) -> CurveView:
        """Give the curve from corner to corner, as its area is measured."""
        if not (self.support and self.negatives):
            return CurveView("roc", self.label, np.empty(0), np.empty(0), np.empty(0))
        thresholds = np.concatenate([[np.inf], self.thresholds, [-np.inf]])
        x, y = (
            np.concatenate([[0], rate, [1]]) for rate in (self.false_positive_rate, self.recall)
        )
        return CurveView("roc", self.label, thresholds, x, y, auc=self.auc)


@dataclass(frozen=True, eq=False, repr=False)
class MacroRocCurve(Plottable):
    """The mean of the classes' ROC curves: their mean recall at each false-positive rate."""

    false_positive_rate: Floats
    """Evenly spaced, from 0 to 1."""
    recall: Floats
    """The mean at each. Where a class's curve rises straight up, its top counts."""
    auc: float
    """The mean of the classes' areas, which is the exact area under the mean of their curves."""

    @classmethod
    def _of(cls, curves: Iterable[RocCurve], points: int) -> Self:
        """Average the curves that are defined: those with both positives and negatives."""
        grid, total, areas = np.linspace(0, 1, points), np.zeros(points), []
        for view in (curve._view() for curve in curves if curve.support and curve.negatives):
            total += np.interp(grid, view.x, view.y)
            areas.append(view.auc)
        recall, auc = rates.ratio(total, len(areas)), rates.average(np.array(areas, float))
        return cls(read_only(grid), read_only(recall), auc)

    def to_table(self) -> Table:
        """The points as rows.

        Returns:
            The columns `false_positive_rate` and `recall`.
        """
        return Table({"false_positive_rate": self.false_positive_rate, "recall": self.recall})

    def _view(self, beta: float = 1.0) -> CurveView:
        x, y = np.append(0, self.false_positive_rate), np.append(0, self.recall)
        return CurveView("roc", _("macro average"), np.full(len(x), np.nan), x, y, auc=self.auc)

    def _printed_sections(self) -> list[Section]:
        return [Section("curve", "", [repr(self), *table_blocks(self.to_table())])]

    def __repr__(self) -> str:
        return f"<MacroRocCurve of {len(self.recall):,} points, AUC {self.auc:.4f}>"


class OpenRocCurve(RocCurve):
    """A ROC curve that stops short of (1, 1), since no threshold keeps some of the samples."""

    def _view(self, beta: float = 1.0) -> CurveView:
        view = super()._view(beta)
        return view._replace(thresholds=view.thresholds[:-1], x=view.x[:-1], y=view.y[:-1])


@dataclass(frozen=True, eq=False, repr=False)
class OverkillCurve(_Sweep):
    """The miss rate against the overkill rate, where whole images pass or are rejected."""

    negatives: float
    """All images without an object."""

    @property
    def miss_rate(self) -> Floats:
        """FN / (TP + FN) at each threshold."""
        return rates.ratio(self.fn, self.support)

    @property
    def overkill_rate(self) -> Floats:
        """FP / (FP + TN) at each threshold."""
        return rates.ratio(self.fp, self.negatives)

    def to_table(self) -> Table:
        """The points as rows, highest threshold first.

        Returns:
            The columns `threshold`, `tp`, `fp`, `fn`, `miss_rate` and `overkill_rate`.
        """
        return self._table(fn=self.fn, miss_rate=self.miss_rate, overkill_rate=self.overkill_rate)

    def _view(self, beta: float = 1.0) -> CurveView:
        points = self.thresholds, self.overkill_rate, self.miss_rate
        return CurveView("overkill", self.label, *points)


@dataclass(frozen=True, eq=False, repr=False)
class FrocCurve(_Sweep):
    """A detector's recall against its false positives per image."""

    images: int
    """How many images were evaluated."""

    @property
    def false_positives_per_image(self) -> Floats:
        """FP / images at each threshold."""
        return rates.ratio(self.fp, self.images)

    @property
    def cpm(self) -> float:
        """LUNA16's FROC score: the mean recall at 1/8, 1/4, ... 8 false positives per image."""
        tp = np.interp(
            _FROC_BUDGETS, np.append(0, self.false_positives_per_image), np.append(0, self.tp)
        )
        return float(rates.ratio(tp.mean(), self.support))

    @property
    def log_average_miss_rate(self) -> float:
        """Caltech's: the geometric mean of 1 − recall at 0.01 to 1 false positives per image."""
        missed = np.maximum(1 - self._recall_within(_MISS_RATE_BUDGETS), _LEAST_MISS_RATE)
        return float(np.exp(np.log(missed).mean()))

    def to_table(self) -> Table:
        """The points as rows, highest threshold first.

        Returns:
            The columns `threshold`, `tp`, `fp`, `false_positives_per_image` and `recall`.
        """
        return self._table(
            false_positives_per_image=self.false_positives_per_image, recall=self.recall
        )

    def _view(self, beta: float = 1.0) -> CurveView:
        points = self.thresholds, self.false_positives_per_image, self.recall
        return CurveView("froc", self.label, *points)

    def _landmarks(self) -> Table:
        """The recall reached within the usual budgets of false positives per image."""
        recall = self._recall_within(_FROC_BUDGETS)
        return Table({"false_positives_per_image": np.array(_FROC_BUDGETS), "recall": recall})

    def _scores(self) -> dict[str, float]:
        return {"cpm": self.cpm, "log_average_miss_rate": self.log_average_miss_rate}

    def _recall_within(self, budgets: Sequence[float]) -> Floats:
        within = np.searchsorted(self.false_positives_per_image, budgets, "right")
        return rates.ratio(np.append(0, self.tp)[within], self.support)
