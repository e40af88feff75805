"""Which boxes fall in which cell of the confusion matrix, at one score threshold."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, as_int32, running_total
from hitmiss.detection.matching import Match, by_preference, match_greedily
from hitmiss.detection.protocols import ALL_SIZES
from hitmiss.detection.scene import Scene, find_pairs
from hitmiss.geometry.search import concatenated_ranges
from hitmiss.geometry.shapes import Pairs
from hitmiss.metrics.confusion import Cells, count_cells

NO_BOX = -1


class Entries(NamedTuple):
    """One row per count in the matrix: a hit, a confusion, a false alarm or a miss."""

    prediction: Ints
    """A row of the scene's predictions, or NO_BOX."""
    truth: Ints
    iou: Floats
    image: Ints
    truth_class: Ints
    """A position among the labels; one past the last is the background."""
    predicted_class: Ints

    def take(self, rows: Array) -> "Entries":
        return Entries._make(column[rows] for column in self)


class Pairing(NamedTuple):
    """What becomes of the truths at one threshold. The other kept predictions are false alarms."""

    hits: Pairs
    confused: Pairs
    missed: Ints


class CellFinder:
    """Finds the cells at any score thresholds, which are given for each class.

    Hits come from the stored match, of which any threshold keeps a prefix. What is left over pairs
    up across classes, and the rest meets the background.
    """

    def __init__(self, match: Match) -> None:
        self.match, self._min_iou = match, match.protocol.min_iou(match.protocol.iou)
        self._expects_many = False
        self._latest: tuple[bytes, Pairing] | None = None

    def expect_many_thresholds(self) -> None:
        """Find all overlaps once and filter them, where each threshold would search its own."""
        self._expects_many = True

    def pairing(self, thresholds: Floats) -> Pairing:
        latest = self._latest
        if latest is None or latest[0] != thresholds.tobytes():
            latest = self._latest = thresholds.tobytes(), self._pair_up(thresholds)
        return latest[1]

    def cells(self, thresholds: Floats) -> Cells:
        hits, confused, missed = self.pairing(thresholds)
        truths, background = self.match.scene.truths, len(thresholds)
        said = self.match.scene.predictions.label[confused.prediction]
        classes, blank = np.arange(background), np.full(background, background)
        found, unfound, mistaken = (
            np.bincount(labels, minlength=background)
            for labels in (truths.label[hits.truth], truths.label[missed], said)
        )
        return count_cells(
            np.concatenate([classes, classes, blank, truths.label[confused.truth]]),
            np.concatenate([classes, blank, classes, said]),
            background + 1,
            np.concatenate(
                [found, unfound, self._false_counts(thresholds) - mistaken, np.ones_like(said)]
            ),
        )

    def false_alarms(self, thresholds: Floats, limit: int | None = None) -> Ints:
        """List them class by class, best first. With a limit, at least so many of each class."""
        confused = self.pairing(thresholds).confused.prediction
        (rows, starts), counts = self._false_by_class, self._false_counts(thresholds)
        if limit is not None:
            said = self.match.scene.predictions.label[confused]
            counts = np.minimum(counts, limit + np.bincount(said, minlength=len(counts)))
        rows = rows[concatenated_ranges(starts[:-1], counts)]
        is_confused = np.zeros(len(self.match.place), bool)
        is_confused[confused] = True
        return rows[~is_confused[rows]]

    def entries(self, thresholds: Floats) -> Entries:
        hits, confused, missed = self.pairing(thresholds)
        false_alarms = lone_predictions(self.false_alarms(thresholds))
        return entries_of(self.match.scene, hits, confused, false_alarms, lone_truths(missed))

    def _pair_up(self, thresholds: Floats) -> Pairing:
        match, (labels, scores) = self.match, self._hit_scores
        hits = match.hits.take(np.flatnonzero(scores >= thresholds[labels]))
        unfound = ~match.ignored_truths[ALL_SIZES]
        unfound[hits.truth] = False
        if self._expects_many:
            pairs, labels, scores = self._overlaps
            is_open = unfound[pairs.truth] & (scores >= thresholds[labels])
            pairs = pairs.take(np.flatnonzero(is_open))
        else:
            rows = match.ranking.best_first(kept_at(match, thresholds) & match.is_false)
            truths = np.flatnonzero(unfound & self._is_single)
            pairs = self._confusable(pairs_among(match, rows, truths, self._min_iou))
        # Each prediction in turn takes the free truth that it overlaps most.
        confused = pairs.take(match_greedily(pairs, np.ones(len(pairs.iou), np.uint64)) != 0)
        unfound[confused.truth] = False
        return Pairing(hits, confused, np.flatnonzero(unfound))

    @cached_property
    def _overlaps(self) -> tuple[Pairs, Ints, Floats]:
        """The pairs that any threshold may confuse, with each prediction's class and score."""
        match, pairs = self.match, self.match.near_pairs
        is_candidate = (pairs.iou >= self._min_iou) & match.is_false[pairs.prediction]
        pairs = self._confusable(pairs.take(is_candidate))
        pairs = pairs.take(np.argsort(match.ranking.overall[pairs.prediction], kind="stable"))
        return pairs, *self._labels_and_scores(pairs.prediction)

    def _confusable(self, pairs: Pairs) -> Pairs:
        truths, said = self.match.scene.truths, self.match.scene.predictions.label[pairs.prediction]
        return pairs.take(self._is_single[pairs.truth] & (truths.label[pairs.truth] != said))

    @cached_property
    def _is_single(self) -> Flags:
        """The truths that can be confused: no groups, and no copies for a class above their own."""
        return ~(self.match.scene.truths.iscrowd | self.match.scene.truths.is_copy)

    @cached_property
    def _hit_scores(self) -> tuple[Ints, Floats]:
        return self._labels_and_scores(self.match.hits.prediction)

    def _labels_and_scores(self, rows: Ints) -> tuple[Ints, Floats]:
        predictions = self.match.scene.predictions
        return predictions.label[rows], predictions.score[rows]

    @cached_property
    def _false_by_class(self) -> tuple[Ints, Ints]:
        """The false positives' rows, and where each class starts."""
        order, starts = self.match.by_class
        is_false = self.match.is_false[order]
        return as_int32(order[is_false]), running_total(is_false)[starts]

    def _false_counts(self, thresholds: Floats) -> Ints:
        """Count the false positives that each class's threshold keeps, in one bisection."""
        (rows, starts), scores = self._false_by_class, self.match.scene.predictions.score
        ends, sizes = starts[:-1].copy(), np.diff(starts)
        for power in reversed(range(int(sizes.max(initial=0)).bit_length())):
            further = ends + (1 << power)
            is_kept = scores[rows.take(further - 1, mode="clip")] >= thresholds
            np.copyto(ends, further, where=is_kept & (further <= starts[1:]))
        return ends - starts[:-1]


def kept_at(match: Match, thresholds: Floats) -> Flags:
    """Mark the predictions that reach their class's threshold."""
    predictions = match.scene.predictions
    uniform = len(thresholds) and thresholds.min() == thresholds.max()
    return predictions.score >= (thresholds[0] if uniform else thresholds[predictions.label])


def counted_at(match: Match, thresholds: Floats) -> Flags:
    """Mark the predictions that are in a cell: those that are kept, and not ignored."""
    return kept_at(match, thresholds) & (match.is_hit | match.is_false)


def pairs_among(match: Match, predictions: Ints, truths: Ints, min_iou: float) -> Pairs:
    """Find the pairs of any classes among some rows, in the order of `predictions`, best first."""
    sides = match.scene.predictions.take(predictions), match.scene.truths.take(truths)
    pairs = by_preference(find_pairs(*sides, min_iou, inclusive=match.protocol.inclusive_pixels))
    return Pairs(predictions[pairs.prediction], truths[pairs.truth], pairs.iou)


def lone_predictions(rows: Ints) -> Pairs:
    return Pairs(rows, np.full(len(rows), NO_BOX), np.full(len(rows), np.nan))


def lone_truths(rows: Ints) -> Pairs:
    return Pairs(np.full(len(rows), NO_BOX), rows, np.full(len(rows), np.nan))


def entries_of(scene: Scene, *parts: Pairs) -> Entries:
    """Join some pairs, and look up their images and classes."""
    prediction, truth, iou = map(np.concatenate, zip(*parts, strict=True))
    image = np.maximum(
        values_at(scene.predictions.image, prediction, 0), values_at(scene.truths.image, truth, 0)
    )
    background = len(scene.labels)
    truth_class = values_at(scene.truths.label, truth, background)
    predicted_class = values_at(scene.predictions.label, prediction, background)
    return Entries(prediction, truth, iou, image, truth_class, predicted_class)


def values_at(column: Array, rows: Ints, blank: float) -> Array:
    """Give a column at some rows, with `blank` for NO_BOX."""
    if not len(column):
        return np.full((len(rows), *column.shape[1:]), blank, column.dtype)
    values: Array = column.take(rows, axis=0)
    values[rows == NO_BOX] = blank
    return values
