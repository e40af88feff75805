"""A result that also knows the scores, and so answers for any threshold."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message, _, remarked
from hitmiss.inputs.evidence import stop_on_evidence
from hitmiss.inputs.options import Score
from hitmiss.metrics.calibration import Calibration, are_probabilities
from hitmiss.metrics.curves import Curve, FrocCurve, OverkillCurve, RocCurve
from hitmiss.metrics.thresholds import checked_miss_cost, choose_threshold, typed_threshold
from hitmiss.report.table import Table
from hitmiss.report.views import Bars, CsvFile, CurveKind, Curves, CurveView, ModelView, Reliability
from hitmiss.results.document import Document, table_file
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.views import TaskViews, best_advice, calibration_terms

CurveMakers: TypeAlias = Mapping[
    CurveKind, Callable[[Any], Curve | RocCurve | FrocCurve | OverkillCurve]
]
"""For each kind of curve, a function of the class."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScoredResult(ItemizedResult):
    """Items with scores, which give curves, calibration and the choice of a threshold."""

    _miss_cost: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        others = (warning for warning in self.warnings if warning.code != "threshold-range")
        own = threshold_warnings(self._score, self._any_scores)
        if self._allow is not None:
            stop_on_evidence(own, self._allow)
        object.__setattr__(self, "warnings", (*others, *own))

    def at(
        self,
        score: Score | None = None,
        *,
        beta: float | None = None,
        miss_cost: float | None = None,
    ) -> Self:
        """The same evaluation, reported at another threshold or beta. Nothing is matched again.

        Args:
            score: A threshold, which keeps the scores at or above it, or a dict of class to
                threshold. By default it stays.
            beta: The F-score's beta. By default it stays.
            miss_cost: How many false alarms cost as much as one miss. The report then gives the
                `cost`, FP + miss_cost·FN. By default it stays.

        Returns:
            A new result. This one does not change.

        Examples:
            >>> import hitmiss as hm
            >>> result = hm.evaluate_classification([0, 1, 1], y_score=[0.2, 0.4, 0.9])
            >>> result.confusion()[1].recall, result.at(0.3).confusion()[1].recall
            (0.5, 1.0)
        """
        return replace(
            self,
            _score=self._score if score is None else score,
            beta=self.beta if beta is None else beta,
            _miss_cost=self._miss_cost if miss_cost is None else checked_miss_cost(miss_cost),
        )

    @abstractmethod
    def curve(self, label: Key | None = None) -> Curve:
        """Precision, recall and F-score at every threshold.

        Args:
            label: The class. By default a classifier's positive class, or else all classes
                together. That is the curve on which `best_threshold` chooses.

        Returns:
            The curve, with one point for each distinct score.
        """

    @abstractmethod
    def roc(self, label: Key | None = None) -> RocCurve:
        """Recall against the false-positive rate, for one class against the rest.

        Args:
            label: The class, with the same default as in `curve`.

        Returns:
            The curve. Its `auc` is the area under it.
        """

    @abstractmethod
    def calibration(self, *, bins: int = 10) -> Calibration:
        """The reliability curve and the expected calibration error."""

    @abstractmethod
    def examples(
        self, *, truth: Key | None, predicted: Key | None, score: Score | None = None
    ) -> Table:
        """Exactly what one cell of the matrix counts, most confident first."""

    @abstractmethod
    def outcomes(self, score: Score | None = None) -> Table:
        """What became of every object or sample."""

    def best_threshold(
        self,
        label: Key | None = None,
        *,
        beta: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        miss_cost: float | None = None,
    ) -> float:
        """The threshold with the best F-score, the least cost, or the best rate at a floor.

        Every distinct score is tried, and a tie goes to the higher one.

        Args:
            label: The class to choose for. By default a classifier's positive class, or else all
                classes together.
            beta: The F-score's beta. By default the result's own.
            min_precision: Choose the most recall among the thresholds with this precision.
            min_recall: Choose the most precision among the thresholds with this recall. With both
                floors, the best F-score that meets both.
            miss_cost: Choose the least FP + miss_cost·FN, within any floors. Without this or
                `beta`, it is the one that `at` was given.

        Returns:
            One of the model's scores, to give to `at`. Only where it is cheapest to keep nothing,
            a number just above them all.

        Raises:
            InputError: No threshold reaches a floor. The message gives the best reachable value.

        Examples:
            >>> import hitmiss as hm
            >>> result = hm.evaluate_classification([0, 1, 0, 1], y_score=[0.1, 0.4, 0.6, 0.9])
            >>> result.best_threshold(), result.best_threshold(min_precision=0.9)
            (0.4, 0.9)
        """
        beta, miss_cost = self._beta_and_cost(beta, miss_cost)
        return choose_threshold(self.curve(label), beta, min_precision, min_recall, miss_cost)

    def best_thresholds(
        self,
        *,
        beta: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        miss_cost: float | None = None,
    ) -> dict[Key, float]:
        """`best_threshold` for each class that has both truth and predictions.

        Args:
            beta: The F-score's beta. By default the result's own.
            min_precision: Choose the most recall among the thresholds with this precision.
            min_recall: Choose the most precision among the thresholds with this recall.
            miss_cost: Choose the least FP + miss_cost·FN, within any floors. Without this or
                `beta`, it is the one that `at` was given.

        Returns:
            Class to threshold, to give to `at`.
        """
        beta, miss_cost = self._beta_and_cost(beta, miss_cost)
        # Where no class has scores, asking for a curve says so.
        curves = ((label, self.curve(label)) for label in self._curve_labels() or self.labels)
        return {
            label: choose_threshold(curve, beta, min_precision, min_recall, miss_cost)
            for label, curve in curves
            if curve.support and (len(curve) or min_recall)
        }

    def _beta_and_cost(
        self, beta: float | None, miss_cost: float | None
    ) -> tuple[float, float | None]:
        if beta is not None:
            return beta, miss_cost
        return self.beta, self._miss_cost if miss_cost is None else miss_cost

    # What each task supplies to the shared code.

    @abstractmethod
    def _scores(self) -> Floats | None:
        """The scores that `best_threshold()` chooses among, or None where it has no default."""

    @abstractmethod
    def _curve_labels(self) -> list[Key]:
        """The classes for which `curve` and `roc` answer."""

    def _default_class(self) -> int | None:
        """The class whose curve `curve()` gives, if it is not that of all together."""
        return None

    def _curve_kinds(self) -> CurveMakers:
        return {"pr": self.curve, "roc": self.roc}

    # The shared code.

    def _any_scores(self) -> Floats:
        return self.curve().thresholds if (scores := self._scores()) is None else scores

    def _document(
        self, *, details: bool = False, cells: bool = False, best: bool = True
    ) -> dict[str, Any]:
        document = super()._document(details=details, cells=cells, best=best)
        if (miss_cost := self._miss_cost) is None:
            return document
        for row in (*document["classes"], document["micro"]):
            row["cost"] = row["fp"] + miss_cost * row["fn"]
        position = self._default_class()
        whole = document["micro"] if position is None else document["classes"][position]
        document["settings"]["miss_cost"], document["cost"] = miss_cost, whole["cost"]
        return document

    def _model_view(self, views: TaskViews) -> ModelView:
        model, curves = super()._model_view(views), self._curves_view()
        reliability = self._reliability()
        is_calibrated = reliability is not None and len(reliability.counts) > 0
        title, measure = _("AP per class"), remarked("AP", views.ap_rule())
        ap = self._class_metrics().get("ap") if curves.classes else None
        return model._replace(
            terms={**model.terms, **(calibration_terms() if is_calibrated else {})},
            advice=best_advice(views),
            score_range=self._score_range(),
            curves=curves,
            reliability=reliability and reliability._replace(measure=views.hit_rate_title()),
            bars={} if ap is None else {"ap": lambda: Bars(title, measure, self.labels, ap, True)},
        )

    def _curves_view(self) -> Curves:
        labels, kinds = self.labels, self._curve_kinds()

        def curve(kind: CurveKind, position: int | None) -> CurveView:
            view = kinds[kind](None if position is None else labels[position])._view(self.beta)
            return view._replace(label=self._views.class_words.get(str(view.label), view.label))

        classes = list(map(self._find_class, self._curve_labels()))
        return Curves(
            curve, list(kinds), classes, self._scores() is not None, self._default_class()
        )

    def _reliability(self) -> Reliability | None:
        """Give the reliability curve, or None without scores that are probabilities."""
        try:
            return self.calibration()._view()
        except InputError:
            return None

    def _score_range(self) -> tuple[float, float] | None:
        scores = self._scores()
        if scores is None or not len(scores):
            return None
        return (
            (0.0, 1.0) if are_probabilities(scores) else (float(scores.min()), float(scores.max()))
        )

    def _csv_files(self, document: Document, normalize: str | None) -> Iterator[CsvFile]:
        yield from super()._csv_files(document, normalize)
        if labels := self._curve_labels():
            has_micro_curve = self._scores() is not None and self._default_class() is None
            whose = [None, *labels] if has_micro_curve else labels
            curves = _by_class(whose, lambda label: self.curve(label).to_table(beta=self.beta))
            yield CsvFile("curves", curves)
            yield CsvFile("roc", _by_class(whose, lambda label: self.roc(label).to_table()))
        if calibration := document.get("calibration"):
            yield table_file("calibration", Table._from_rows(calibration["bins"]))

    @cached_property
    def _labels_with_curve(self) -> frozenset[Key]:
        return frozenset(self._curve_labels())

    def _score_text(self, score: float, label: Key | None = None) -> str:
        if label is None:
            scores = self._scores()
        else:
            scores = self.curve(label).thresholds if label in self._labels_with_curve else None
        return repr(score) if scores is None else typed_threshold(score, scores)

    def _describe_best_threshold(self) -> dict[str, Any] | None:
        if self._scores() is None or not len(curve := self.curve()) or not curve.support:
            return None
        score = choose_threshold(curve, self.beta, None, None)
        rates = curve.at(score)
        return {
            "score": score,
            "score_text": self._score_text(score),
            "precision": rates.precision,
            "recall": rates.recall,
            "f_score": rates.f_score(self.beta),
        }


def threshold_warnings(score: Score | None, all_scores: Callable[[], Floats]) -> list[InputWarning]:
    """Warn of a threshold in percent, which keeps no probability.

    `all_scores` is called only for a threshold above 1.
    """
    highest = max(score.values() if isinstance(score, Mapping) else [score or 0], default=0)
    if highest <= 1 or are_probabilities(np.array(highest)):
        return []
    if not len(scores := all_scores()) or not are_probabilities(scores):
        return []
    hint = Message("For {percent:g}%, give --score={share}.", percent=highest, share=highest / 100)
    warning = InputWarning(
        "threshold-range",
        "The scores lie within 0-1, so the threshold {score:g} keeps none. {hint}",
        score=highest,
        hint=hint if highest <= 100 else "",
    )
    return [warning]


def _by_class(
    labels: Iterable[Key | None], table_of: Callable[[Key | None], Table]
) -> Iterator[dict[str, Array]]:
    """Yield one class's table after another. The class None, which is all together, is blank."""
    for label in labels:
        table = table_of(label)
        yield {"class": np.full(len(table), label, object), **table._flat_columns()}
