"""Images as samples: positive with a truth that counts, and scored by their best prediction."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import keys_at
from hitmiss.classification.ranking import UNSCORED, Areas, ClassScores, areas_under
from hitmiss.classification.single_label import SingleLabel
from hitmiss.detection.analysis.cells import NO_BOX, kept_at, values_at
from hitmiss.detection.matching.match import Match
from hitmiss.detection.protocols.rules import ALL_SIZES
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.metrics.curves import Curve
from hitmiss.report.table import Table


class _SomeUnscored(ClassScores):
    def areas(self) -> Areas:
        return areas_under(self.curve())


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageSamples(SingleLabel):
    """An image with no prediction that counts is `UNSCORED`. `pictures` holds the file names."""

    @classmethod
    def of(cls, match: Match, thresholds: Floats | None) -> Self:
        """With a threshold for each class, the answers are given: no one threshold makes them."""
        scene, images = match.scene, len(match.scene.images)
        truth = np.bincount(scene.truths.image[~match.ignored_truths[ALL_SIZES]], None, images) > 0
        predicted = None
        if thresholds is not None:
            kept = kept_at(match, thresholds) & (match.is_hit | match.is_false)
            predicted = (np.bincount(scene.predictions.image[kept], None, images) > 0).view(np.int8)
        return cls(
            labels=(False, True),
            truth=truth.view(np.int8),
            predicted=predicted,
            scores=values_at(scene.predictions.score, best_predictions(match), UNSCORED),
            weights=None,
            ids=keys_at(scene.images, np.arange(images)),
            pictures=np.array([scene.file_names.get(key, "") for key in scene.images], object),
            positive=1,
        )

    @cached_property
    def whole_curve(self) -> Curve:
        """With a last point for the unscored images, which no threshold reaches."""
        return self.ranking(1).curve()

    @property
    def given_scores(self) -> Floats:
        scores = self.require_scores()
        given: Floats = scores[scores != UNSCORED]
        return given

    def with_lowest_scores(self) -> Self:
        """For what needs a number from every image."""
        lowest = 0 if are_probabilities(self.given_scores) else self.given_scores.min()
        return replace(self, scores=np.maximum(self.require_scores(), lowest))

    def ranking(self, position: int | None) -> ClassScores:
        return _SomeUnscored(*super().ranking(position))

    def claims(self) -> ClassScores:
        label, scores, members, _weights = self.ranking(1)
        return ClassScores(label, self.given_scores, members[scores != UNSCORED], None)

    def listing(self, rows: Ints, **columns: Any) -> Table:
        if "score" in columns:
            columns["score"] = np.where(columns["score"] == UNSCORED, np.nan, columns["score"])
        assert self.pictures is not None
        names = self.pictures[rows]
        return super().listing(rows, file_name=np.where(names == "", None, names), **columns)  # type: ignore[call-overload]


def best_predictions(match: Match) -> Ints:
    """For each image, the row of its best prediction that counts, or NO_BOX."""
    rows = match.ranking.best_first(match.is_hit | match.is_false)
    images, first = np.unique(match.scene.predictions.image[rows], return_index=True)
    best = np.full(len(match.scene.images), NO_BOX)
    best[images] = rows[first]
    return best
