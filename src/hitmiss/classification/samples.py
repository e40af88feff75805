"""Samples with their classes as positions, and what follows from them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError, sample
from hitmiss.base.options import option
from hitmiss.classification.ranking import Areas, ClassScores
from hitmiss.classification.remedies import scores_option
from hitmiss.formats.classification.columns import LeftOut, rows_of
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.rates import average, ratio
from hitmiss.metrics.tally import Tally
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
    def tally(self, zero_division: float = 0) -> Tally:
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
                f"A threshold is one class against the rest, among {sample(self.labels, 10)}. "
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
