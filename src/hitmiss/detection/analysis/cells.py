"""Which boxes fall in which cell of the confusion matrix, at one score threshold."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.detection.inputs.scene import find_pairs
from hitmiss.detection.matching.greedy import by_preference, match_greedily
from hitmiss.detection.matching.match import Match
from hitmiss.detection.protocols.rules import ALL_SIZES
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

    def cells(self, classes: int) -> Cells:
        return count_cells(self.truth_class, self.predicted_class, classes + 1)


def kept_at(match: Match, thresholds: Floats) -> Flags:
    """The predictions that reach their class's threshold."""
    predictions = match.scene.predictions
    uniform = len(thresholds) and thresholds.min() == thresholds.max()
    return predictions.score >= (thresholds[0] if uniform else thresholds[predictions.label])


def entries_at(match: Match, thresholds: Floats) -> Entries:
    """Hits come from the stored match, of which any threshold keeps a prefix.

    What is left over pairs up across classes, and the rest meets the background.
    """
    kept = kept_at(match, thresholds)
    hits = match.hits.take(kept[match.hits.prediction])
    false, unfound = kept & match.is_false, ~match.ignored_truths[ALL_SIZES]
    unfound[hits.truth] = False
    truths = match.scene.truths
    confusable = np.flatnonzero(unfound & ~truths.iscrowd & ~truths.is_copy)
    confused = _confused_pairs(match, match.ranking.best_first(false), confusable)
    false[confused.prediction] = unfound[confused.truth] = False
    return entries_of(match, [hits, confused], np.flatnonzero(false), np.flatnonzero(unfound))


def entries_of(match: Match, paired: list[Pairs], predictions: Ints, truths: Ints) -> Entries:
    """Some pairs, then some predictions that stand alone, then some truths that do."""
    scene = match.scene
    parts = [
        *paired,
        Pairs(predictions, np.full(len(predictions), NO_BOX), np.full(len(predictions), np.nan)),
        Pairs(np.full(len(truths), NO_BOX), truths, np.full(len(truths), np.nan)),
    ]
    prediction, truth, iou = map(np.concatenate, zip(*parts, strict=True))
    image = np.maximum(
        values_at(scene.predictions.image, prediction, 0), values_at(scene.truths.image, truth, 0)
    )
    background = len(scene.labels)
    truth_class = values_at(scene.truths.label, truth, background)
    predicted_class = values_at(scene.predictions.label, prediction, background)
    return Entries(prediction, truth, iou, image, truth_class, predicted_class)


def values_at(column: Array, rows: Ints, blank: float) -> Array:
    """A column at some rows, with `blank` for NO_BOX."""
    values = np.full((len(rows), *column.shape[1:]), blank, column.dtype)
    present = rows != NO_BOX
    values[present] = column[rows[present]]
    return values


def _confused_pairs(match: Match, prediction_rows: Ints, truth_rows: Ints) -> Pairs:
    """Each prediction in turn takes the free truth of another class that it overlaps most."""
    protocol = match.protocol
    predictions = match.scene.predictions.take(prediction_rows)
    truths = match.scene.truths.take(truth_rows)
    pairs = find_pairs(
        predictions, truths, protocol.min_iou(protocol.iou), inclusive=protocol.inclusive_pixels
    )
    pairs = by_preference(
        pairs.take(predictions.label[pairs.prediction] != truths.label[pairs.truth])
    )
    matched = pairs.take(match_greedily(pairs, np.ones(len(pairs.iou), np.uint64)) != 0)
    return Pairs(prediction_rows[matched.prediction], truth_rows[matched.truth], matched.iou)
