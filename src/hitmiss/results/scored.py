"""A result that also knows the scores, and so answers for any threshold."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Key
from hitmiss.base.table import Table
from hitmiss.metrics.calibration import Calibration
from hitmiss.metrics.curves import Curve, RocCurve
from hitmiss.metrics.thresholds import choose_threshold, typed_threshold
from hitmiss.results.itemized import ItemizedResult
from hitmiss.results.result import Score


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScoredResult(ItemizedResult):
    """Items with scores, which give curves, calibration and the choice of a threshold."""

    def at(self, score: Score | None = None, *, beta: float | None = None) -> Self:
        """The same evaluation, reported at another threshold or beta. Nothing is matched again.

        Args:
            score: A threshold, which keeps the scores at or above it, or a dict of class to
                threshold. By default it stays.
            beta: The F-score's beta. By default it stays.

        Returns:
            A new result. This one does not change.

        Example:
            >>> import hitmiss as hm
            >>> result = hm.evaluate_classification([0, 1, 1], y_score=[0.2, 0.4, 0.9])
            >>> result.confusion()[1].recall, result.at(0.3).confusion()[1].recall
            (0.5, 1.0)
        """
        return replace(
            self,
            _score=self._score if score is None else score,
            beta=self.beta if beta is None else beta,
        )

    @abstractmethod
    def curve(self, label: Key | None = None) -> Curve:
        """A class's PR curve, or by default the one on which `best_threshold` chooses."""

    @abstractmethod
    def roc(self, label: Key | None = None) -> RocCurve:
        """A class's ROC curve, with the same default as `curve`."""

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
    ) -> float:
        """The threshold with the best F-score, or the most of one rate at a floor on the other.

        Every distinct score is tried, and a tie goes to the higher one.

        Args:
            label: The class to choose for. By default a classifier's positive class, or else all
                classes together.
            beta: The F-score's beta. By default the result's own.
            min_precision: Choose the most recall among the thresholds with this precision.
            min_recall: Choose the most precision among the thresholds with this recall. With both
                floors, the best F-score that meets both.

        Returns:
            One of the model's scores, to give to `at`.

        Raises:
            InputError: No threshold reaches a floor. The message gives the best reachable value.

        Example:
            >>> import hitmiss as hm
            >>> result = hm.evaluate_classification([0, 1, 0, 1], y_score=[0.1, 0.4, 0.6, 0.9])
            >>> result.best_threshold(), result.best_threshold(min_precision=0.9)
            (0.4, 0.9)
        """
        beta = self.beta if beta is None else beta
        return choose_threshold(self.curve(label), beta, min_precision, min_recall)

    def best_thresholds(
        self,
        *,
        beta: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
    ) -> dict[Key, float]:
        """`best_threshold` for each class that has both truth and predictions.

        Args:
            beta: The F-score's beta. By default the result's own.
            min_precision: Choose the most recall among the thresholds with this precision.
            min_recall: Choose the most precision among the thresholds with this recall.

        Returns:
            Class to threshold, to give to `at`.
        """
        beta = self.beta if beta is None else beta
        # Where no class has scores, asking for a curve says so.
        curves = ((label, self.curve(label)) for label in self._curve_labels() or self.labels)
        return {
            label: choose_threshold(curve, beta, min_precision, min_recall)
            for label, curve in curves
            if curve.support and (len(curve) or min_recall)
        }

    # What each task supplies to the shared code.

    @abstractmethod
    def _scores(self) -> Floats | None:
        """The scores that `best_threshold()` chooses among, or None where it has no default."""

    @abstractmethod
    def _curve_labels(self) -> list[Key]:
        """The classes for which `curve` and `roc` answer."""

    # The shared code.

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
