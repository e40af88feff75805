"""What a detector's and a classifier's results have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, to_number
from hitmiss.base.coded import Key, KeyIndex, encode
from hitmiss.base.display import Reportable
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.table import Table
from hitmiss.metrics.calibration import Calibration
from hitmiss.metrics.curves import Curve, RocCurve
from hitmiss.metrics.rates import checked_beta
from hitmiss.metrics.resampling import Bootstrap, Resampler
from hitmiss.metrics.tally import Tally
from hitmiss.metrics.thresholds import choose_threshold
from hitmiss.results.document import describe, flatten

Score: TypeAlias = float | Mapping[Any, float]
"""One threshold, or one per class."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC, Reportable):
    """An evaluation, with the threshold and the beta that its report uses."""

    task: ClassVar[str]
    _default_score: ClassVar[float]

    _score: Score | None
    beta: float
    warnings: tuple[Notice, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", checked_beta(self.beta))
        if self._score is not None:
            object.__setattr__(self, "_score", self._checked_score(self._score))

    @property
    @abstractmethod
    def labels(self) -> list[Key]:
        """The classes."""

    @property
    @abstractmethod
    def summary(self) -> dict[str, float]:
        """The headline figures, which need no threshold. NaN is undefined."""

    @property
    def score(self) -> Score | None:
        """The threshold in use: a number, one per class, or None where none applies."""
        return dict(self._score) if isinstance(self._score, Mapping) else self._score

    def at(self, score: Score | None = None, *, beta: float | None = None) -> Self:
        """The same evaluation, reporting at another threshold or beta."""
        return replace(
            self,
            _score=self._score if score is None else score,
            beta=self.beta if beta is None else beta,
        )

    @abstractmethod
    def confusion(self, score: Score | None = None, *, zero_division: float = 0) -> Tally:
        """The confusion matrix at a threshold, by default the one in use."""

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
        """What became of every box or sample."""

    def best_threshold(
        self,
        label: Key | None = None,
        *,
        beta: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
    ) -> float:
        """The threshold with the best F-beta, or the most of one rate at a floor on the other.

        Every distinct score is tried, and a tie goes to the higher one. A floor out of reach
        raises `InputError` with the best reachable value.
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
        """`best_threshold` for each class that has both truth and predictions."""
        beta = self.beta if beta is None else beta
        # Where no class has scores, asking for a curve says so.
        curves = ((label, self.curve(label)) for label in self._curve_labels() or self.labels)
        return {
            label: choose_threshold(curve, beta, min_precision, min_recall)
            for label, curve in curves
            if curve.support and (len(curve) or min_recall)
        }

    def intervals(self, *, resamples: int = 1000, seed: int = 0, level: float = 0.95) -> Table:
        """Bootstrap intervals over images or samples: `metric`, `class`, `value`, `low`, `high`.

        `class` is None in the rows for the whole model.
        """
        bootstrap = Bootstrap(resamples, seed, level)
        resampler = self._resampler()
        values, samples = bootstrap.run(resampler)
        low, high = bootstrap.interval(samples)
        metrics, labels = map(list, zip(*resampler.figures, strict=True))
        return Table(
            {"metric": metrics, "class": labels, "value": values, "low": low, "high": high}
        )

    def to_dict(self, *, details: bool = True) -> dict[str, Any]:
        """The JSON report. `details=False` leaves out the analyses that cost extra time."""
        return self._document(details=details, cells=True)

    def to_flat_dict(self, *, per_class: bool = False, prefix: str = "") -> dict[str, float]:
        """Name to number, such as `"macro/recall"`, for TensorBoard, W&B or MLflow."""
        return flatten(self._document(), per_class, prefix)

    def __repr__(self) -> str:
        figures = [f"{name} {value:.4f}" for name, value in list(self.summary.items())[:2]]
        return f"<{type(self).__name__}: {', '.join([f'{len(self.labels)} classes', *figures])}>"

    # What each task supplies to the shared code.

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The report's settings, besides the threshold and beta."""

    @abstractmethod
    def _class_figures(self) -> dict[str, Array]:
        """Per-class columns beyond the counts and their rates, such as `ap`."""

    @abstractmethod
    def _sections(self, matrix: Any, details: bool) -> dict[str, Any]:
        """The task's own top-level keys in the report, given `confusion()`."""

    @abstractmethod
    def _scores(self) -> Floats | None:
        """The scores that `best_threshold()` chooses among, or None where it has no default."""

    @abstractmethod
    def _curve_labels(self) -> list[Key]:
        """The classes for which `curve` and `roc` answer."""

    @abstractmethod
    def _tables(self) -> Iterator[tuple[str, Table]]:
        """The task's own CSV files by name, `outcomes` among them."""

    @abstractmethod
    def _resampler(self) -> Resampler:
        """The figures that get intervals, at the threshold in use."""

    @abstractmethod
    def _truth_items(self) -> tuple[Table, Flags]:
        """Each true object or sample, and whether the model gets it right.

        The table holds the truth alone, so it is equal for two models of one truth.
        """

    def _document(self, *, details: bool = False, cells: bool = False) -> dict[str, Any]:
        return describe(self, details, cells)

    @cached_property
    def _find_class(self) -> KeyIndex:
        return KeyIndex(self.labels, "class")

    def _checked_score(self, score: Score) -> Score:
        if not isinstance(score, Mapping):
            return _finite_threshold(score)
        labels = self.labels
        return {labels[self._find_class(key)]: _finite_threshold(at) for key, at in score.items()}

    def _thresholds(self, score: Score | None = None) -> Floats:
        """Each class's threshold, or NaN. One that a mapping leaves out has the task's default."""
        score = self._score if score is None else self._checked_score(score)
        if isinstance(score, Mapping):
            return np.array([score.get(label, self._default_score) for label in self.labels])
        return np.full(len(self.labels), math.nan if score is None else score)


def plain_score(score: Score) -> Score:
    """For an accumulator, which can check the classes only once it knows the labels."""
    if not isinstance(score, Mapping):
        return _finite_threshold(score)
    labels = encode(list(score), "score").decode()
    return dict(zip(labels, map(_finite_threshold, score.values()), strict=True))


def _finite_threshold(score: Any) -> float:
    threshold = to_number(score, "A score threshold")
    if math.isinf(threshold):
        raise InputError(f"A score threshold must be finite, not {threshold}.")
    return threshold
