"""A result that also knows the scores, and so answers for any threshold."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.categorical import Key, encode
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import Message, _, remarked
from hitmiss.base.text import FALSE_ALARM, MISSED
from hitmiss.inputs.evidence import stop_on_evidence
from hitmiss.inputs.options import Score
from hitmiss.metrics.calibration import Calibration, are_probabilities
from hitmiss.metrics.curves import Curve, FrocCurve, OverkillCurve, RocCurve
from hitmiss.metrics.floors import DEFAULT_ASSURANCE, Floors, Trials, checked_assurance
from hitmiss.metrics.thresholds import checked_miss_cost, choose_threshold, typed_threshold
from hitmiss.report.table import Table
from hitmiss.report.views import Bars, CsvFile, CurveKind, Curves, CurveView, ModelView, Reliability
from hitmiss.results.document import Document, plain, table_file
from hitmiss.results.given_thresholds import fitted, source_of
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
    _floors: Floors | None = None
    """What the threshold in use was chosen to reach."""
    _thresholds_from: str | None = None
    """The name of the file that gave the threshold in use."""

    def __post_init__(self) -> None:
        super().__post_init__()
        others = (warning for warning in self.warnings if warning.code != "threshold-range")
        own = self._threshold_warnings()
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
                threshold; or what `read_thresholds` gives. By default it stays.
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
        if (source := source_of(score)) and score is not None:
            score = fitted(score, source, self.labels, self._settings())
        return replace(
            self,
            _score=self._score if score is None else score,
            _floors=self._floors if score is None else None,
            _thresholds_from=self._thresholds_from if score is None else source and source.name,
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
    def label_issues(self) -> Table:
        """The true labels that the model doubts, most suspect first."""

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
        assurance: float | None = None,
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
            assurance: Meet the floors with the lower bound at this confidence, such as 0.95, so
                that they also hold on new data of the same kind.

        Returns:
            One of the model's scores, to give to `at`. Only where it is cheapest to keep nothing,
            a number just above them all.

        Raises:
            InputError: No threshold reaches a floor. The message gives the best reachable value,
                or how much data the assurance would take.

        Examples:
            >>> import hitmiss as hm
            >>> result = hm.evaluate_classification([0, 1, 0, 1], y_score=[0.1, 0.4, 0.6, 0.9])
            >>> result.best_threshold(), result.best_threshold(min_precision=0.9)
            (0.4, 0.9)
        """
        floors = Floors(min_precision, min_recall, assurance)
        return self._chosen(self.curve(label), beta, floors, miss_cost)

    def best_thresholds(
        self,
        *,
        beta: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        miss_cost: float | None = None,
        assurance: float | None = None,
    ) -> dict[Key, float]:
        """`best_threshold` for each class that has both truth and predictions.

        Args:
            beta: The F-score's beta. By default the result's own.
            min_precision: Choose the most recall among the thresholds with this precision.
            min_recall: Choose the most precision among the thresholds with this recall.
            miss_cost: Choose the least FP + miss_cost·FN, within any floors. Without this or
                `beta`, it is the one that `at` was given.
            assurance: Meet the floors with the lower bound at this confidence, such as 0.95, so
                that they also hold on new data of the same kind.

        Returns:
            Class to threshold, to give to `at`.
        """
        floors, chosen, refusals = Floors(min_precision, min_recall, assurance).checked(), {}, {}
        # Where no class has scores, asking for a curve says so.
        for label in self._curve_labels() or self.labels:
            if (curve := self.curve(label)).support and (len(curve) or min_recall):
                try:
                    chosen[label] = self._chosen(curve, beta, floors, miss_cost)
                except InputError as refusal:
                    if not floors.by_rate():
                        raise
                    refusals[label] = refusal
        if not refusals:
            return chosen
        first, *others = refusals
        if not others:
            raise refusals[first]
        raise InputError(
            "{cause} These classes fail too: {others}.",
            cause=refusals[first],
            others=format_some(others, 20),
        )

    def lower_bounds(self, *, assurance: float = DEFAULT_ASSURANCE) -> Table:
        """How low precision and recall may be on new data, at the threshold in use.

        Args:
            assurance: The confidence with which each bound holds.

        Returns:
            The columns `class`, `metric`, `value` and `low`. With one threshold for all classes,
            the rows with the `class` None are for all of them together.

        Examples:
            >>> import hitmiss as hm
            >>> result = hm.evaluate_classification([0, 1] * 59, y_score=[0.1, 0.9] * 59)
            >>> result.lower_bounds()["low"].round(2).tolist()
            [0.95, 0.95]
        """
        if self._score is None:
            raise InputError("Bounds need a threshold. Give one with at().")
        whole = (
            [] if isinstance(self._score, Mapping) or self._default_class() is not None else [None]
        )
        rows = self._bounds([*whole, *self._curve_labels()], ("precision", "recall"), assurance)
        return Table._from_rows(list(rows))

    def _chosen(
        self, curve: Curve, beta: float | None, floors: Floors, miss_cost: float | None
    ) -> float:
        if beta is None:
            beta, miss_cost = self.beta, self._miss_cost if miss_cost is None else miss_cost
        trials = None if floors.assurance is None else self._trials(curve.label)
        return choose_threshold(curve, beta, floors, miss_cost, trials)

    def _bounds(
        self, labels: Iterable[Key | None], rates: Collection[str], assurance: float
    ) -> Iterator[dict[str, Any]]:
        """Bound the rates of each class that has truth and a threshold. None is all together."""
        thresholds, assurance = self._thresholds(), checked_assurance(assurance)
        for label in labels:
            threshold = thresholds[[0 if label is None else self._find_class(label)]]
            if np.isnan(threshold).any() or not (trials := self._trials(label)).is_true.any():
                continue
            for rate in rates:
                estimate = trials.estimate(rate, threshold)
                value, low = estimate.rate.item(), estimate.lower_bound(assurance).item()
                yield {"class": label, "metric": rate, "value": value, "low": low}

    def _floor_rows(self, floors: Floors) -> list[dict[str, Any]]:
        by_rate, is_per_class = floors.by_rate(), isinstance(self._score, Mapping)
        labels: list[Key | None] = [*self._curve_labels()] if is_per_class else [self.curve().label]
        rows = self._bounds(labels, by_rate, floors.assurance or DEFAULT_ASSURANCE)
        return [row | {"floor": by_rate[row["metric"]]} for row in rows]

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

    def _trials(self, label: Key | None) -> Trials:
        """What `curve(label)` counts, with the image of each row. None is all classes together."""
        classes, trials = self._all_trials
        if label is None:
            return trials
        rows = np.flatnonzero(classes == self._find_class(label))
        return Trials(*(None if column is None else column[rows] for column in trials))  # type: ignore[arg-type]

    # The shared code.

    @cached_property
    def _all_trials(self) -> tuple[Ints, Trials]:
        """Take the trials and their classes from the outcomes at the lowest threshold."""
        table = self.outcomes(float(self.curve().thresholds.min(initial=0)))
        table = table[np.isin(table["outcome"], ("hit", "confused", MISSED, FALSE_ALARM))]
        position = {label: index for index, label in enumerate(self.labels)}
        truth, predicted = (
            np.array([position.get(label, -1) for label in table[side].tolist()], np.int64)
            for side in ("truth", "predicted")
        )
        is_hit, images = table["outcome"] == "hit", encode(table["image"], "image").codes
        found, missed = predicted >= 0, (truth >= 0) & ~is_hit
        trials = Trials(
            np.append(table["score"][found], np.full(missed.sum(), -np.inf)),
            np.append(is_hit[found], missed[missed]),
            np.append(images[found], images[missed]),
        )
        return np.append(predicted[found], truth[missed]), trials

    def _threshold_warnings(self) -> list[InputWarning]:
        """Warn of a threshold in percent, which keeps no probability."""
        score = self._score
        highest = max(score.values() if isinstance(score, Mapping) else [score or 0], default=0)
        if highest <= 1 or are_probabilities(np.array(highest)):
            return []
        if (scores := self._scores()) is None:
            scores = self.curve().thresholds
        if not len(scores) or not are_probabilities(scores):
            return []
        share = highest / 100
        hint = Message("For {percent:g}%, give --score={share}.", percent=highest, share=share)
        warning = InputWarning(
            "threshold-range",
            "The scores lie within 0-1, so the threshold {score:g} keeps none. {hint}",
            score=highest,
            hint=hint if share <= 1 else "",
        )
        return [warning]

    def _document(
        self, *, details: bool = False, cells: bool = False, best: bool = True
    ) -> dict[str, Any]:
        document = super()._document(details=details, cells=cells, best=best)
        settings = document["settings"]
        if self._thresholds_from is not None:
            settings["thresholds_from"] = self._thresholds_from
            if isinstance(given := self._score, Mapping):
                settings["thresholds_lack"] = [str(one) for one in self.labels if one not in given]
        if (floors := self._floors) is not None:
            settings |= {key: one for key, one in floors._asdict().items() if one is not None}
            document["floors"] = plain(self._floor_rows(floors))
        if (miss_cost := self._miss_cost) is None:
            return document
        for row in (*document["classes"], document["micro"]):
            row["cost"] = row["fp"] + miss_cost * row["fn"]
        position = self._default_class()
        whole = document["micro"] if position is None else document["classes"][position]
        settings["miss_cost"], document["cost"] = miss_cost, whole["cost"]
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
            choices=list(views.floor_sections()),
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
        if floors := document.get("floors"):
            yield table_file("floors", Table._from_rows(floors))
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
        # A threshold that is tuned on the test set would flatter the model.
        if self._thresholds_from is not None:
            return None
        if self._scores() is None or not len(curve := self.curve()) or not curve.support:
            return None
        score = choose_threshold(curve, self.beta)
        rates = curve.at(score)
        return {
            "score": score,
            "score_text": self._score_text(score),
            "precision": rates.precision,
            "recall": rates.recall,
            "f_score": rates.f_score(self.beta),
        }


def _by_class(
    labels: Iterable[Key | None], table_of: Callable[[Key | None], Table]
) -> Iterator[dict[str, Array]]:
    """Yield one class's table after another. The class None, which is all together, is blank."""
    for label in labels:
        table = table_of(label)
        yield {"class": np.full(len(table), label, object), **table._flat_columns()}
