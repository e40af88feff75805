"""Why each false positive is one, and why each truth can be missed. No threshold changes either."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.sorting import starts_run
from hitmiss.detection.analysis.cells import NO_BOX
from hitmiss.detection.analysis.error_types import classify
from hitmiss.detection.matching.match import Match

LOW_SCORE, SHARED, OTHER_CLASS, BADLY_PLACED, NO_PREDICTION = range(5)
"""For a missed truth. The first that fits is its reason."""


class Closest(NamedTuple):
    """For each truth, the prediction that comes closest to finding it."""

    reason: Ints
    prediction: Ints
    """Its hit, if it has one at any threshold. Or NO_BOX."""
    iou: Floats


class Causes(NamedTuple):
    """For each prediction."""

    kind: Array
    """Its error type, or NO_ERROR."""
    truth: Ints
    """The one that the error is about, or NO_BOX."""


def causes_of(match: Match) -> Causes:
    errors = classify(match)
    return Causes(errors.kind, errors.target)


def closest_predictions(match: Match) -> Closest:
    """Among those that give the same reason, the most confident."""
    scene, pairs = match.scene, match.near_pairs
    same = scene.predictions.label[pairs.prediction] == scene.truths.label[pairs.truth]
    reaches = pairs.iou >= match.protocol.min_iou(match.protocol.iou)
    tests = [same & reaches, reaches, same & match.is_false[pairs.prediction]]
    reasons = np.select(tests, [SHARED, OTHER_CLASS, BADLY_PLACED], NO_PREDICTION)
    is_found = np.zeros(len(scene.truths), bool)
    is_found[match.hits.truth] = True
    rows = np.flatnonzero((reasons != NO_PREDICTION) & ~is_found[pairs.truth])
    scores = scene.predictions.score[pairs.prediction[rows]]
    rows = rows[np.lexsort((-scores, reasons[rows], pairs.truth[rows]))]
    rows = rows[starts_run(pairs.truth[rows])]
    closest = Closest(*(np.full(len(is_found), blank) for blank in (NO_PREDICTION, NO_BOX, np.nan)))
    for chosen, reason in ((pairs.take(rows), reasons[rows]), (match.hits, LOW_SCORE)):
        closest.reason[chosen.truth] = reason
        closest.prediction[chosen.truth], closest.iou[chosen.truth] = chosen.prediction, chosen.iou
    return closest


def overlaps_of(match: Match, predictions: Ints, truths: Ints) -> Floats:
    """Of pairs that are near each other, and NaN for the others."""
    pairs = match.near_pairs
    first, last = (pairs.prediction.searchsorted(predictions, side) for side in ("left", "right"))
    ious = np.full(len(predictions), np.nan)
    # A prediction has few near truths, and the wanted one tends to come first.
    open_rows = np.flatnonzero((first < last) & (truths != NO_BOX))
    while len(open_rows):
        is_it = pairs.truth[first[open_rows]] == truths[open_rows]
        ious[open_rows[is_it]] = pairs.iou[first[open_rows[is_it]]]
        first[open_rows] += 1
        open_rows = open_rows[~is_it & (first[open_rows] < last[open_rows])]
    return ious
