"""Why AP is lost: TIDE's six error types (Bolya et al., ECCV 2020), and each mistake's reason."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    count_earlier_equals,
    running_total,
    stable_order,
    starts_run,
)
from hitmiss.detection.analysis.cells import NO_BOX
from hitmiss.detection.analysis.curves import accumulate
from hitmiss.detection.matching import NEAR_IOU, Match
from hitmiss.detection.protocols import ALL_SIZES
from hitmiss.geometry.shapes import Pairs
from hitmiss.metrics.average_precision import Hits
from hitmiss.metrics.rates import ratio
from hitmiss.report.table import Table

ERROR_TYPES = ("class", "localisation", "both", "duplicate", "background", "missed")
CLASS, LOCALISATION, BOTH, DUPLICATE, BACKGROUND, MISSED = range(len(ERROR_TYPES))
NO_ERROR = -1
LOW_SCORE, SHARED, OTHER_CLASS, BADLY_PLACED, NO_PREDICTION = range(5)
"""For a missed truth. The first that fits is its reason."""


def error_table(match: Match) -> Table:
    """Give each type's count, and the AP at the protocol's `iou` that fixing it alone gains."""
    errors = classify_errors(match)
    counts = np.bincount(errors.kind[errors.kind != NO_ERROR], minlength=len(ERROR_TYPES))
    counts[MISSED] = errors.missed.sum()
    if match.capped is not match:
        errors = classify_errors(match := match.capped)
    as_is = _ap_after_fixing(match, errors, None)
    fixed = np.array([_ap_after_fixing(match, errors, kind) for kind in range(len(ERROR_TYPES))])
    # Fewer truths move the recall grid, which can cost a hair of AP.
    gains = np.maximum(fixed - as_is, 0 if match.scene.has_scores else np.nan)
    return Table({"type": list(ERROR_TYPES), "count": counts, "ap_gain": gains})


class Errors(NamedTuple):
    """What is wrong with each prediction, and which truths nothing could be fixed to find."""

    kind: Array
    """Each prediction's error type, or NO_ERROR."""
    target: Ints
    """The truth that its error is about, or NO_BOX."""
    fixes: Ints
    """The unfound truth that a prediction would find if its error were fixed, or NO_BOX."""
    missed: Flags
    """The unfound truths that no fixed prediction would find."""


def classify_errors(match: Match) -> Errors:
    """Give each error the first type of: localisation, class, duplicate, both, background."""
    scene, iou = match.scene, match.protocol.min_iou(match.protocol.iou)
    unfound = ~match.ignored_truths[ALL_SIZES]
    pairs = match.near_pairs.take(match.is_false[match.near_pairs.prediction])
    unfound[match.hits.truth] = False
    same = scene.predictions.label[pairs.prediction] == scene.truths.label[pairs.truth]
    own, other = best_of_each(pairs.take(same)), best_of_each(pairs.take(~same))
    kind = np.where(match.is_false, np.int8(BACKGROUND), np.int8(NO_ERROR))
    target: Array = np.full(len(kind), NO_BOX, np.int32)
    for error, found in (
        (BOTH, other.take(other.iou > NEAR_IOU)),
        (DUPLICATE, own),
        (CLASS, other.take(other.iou >= iou)),
        (LOCALISATION, own.take(own.iou <= iou)),
    ):
        kind[found.prediction], target[found.prediction] = error, found.truth
    # Of all predictions that could be fixed to find one truth, the most confident one does.
    rows = match.ranking.best_first((kind == CLASS) | (kind == LOCALISATION))
    rows = rows[unfound[target[rows]] & (count_earlier_equals(target[rows]) == 0)]
    fixes: Array = np.full(len(kind), NO_BOX, np.int32)
    fixes[rows] = target[rows]
    unfound[target[rows]] = False
    return Errors(kind, target, fixes, unfound)


class Closest(NamedTuple):
    """For each truth, the prediction that comes closest to finding it."""

    reason: Ints
    prediction: Ints
    """Its hit, if it has one at any threshold. Or NO_BOX."""
    iou: Floats


def closest_predictions(match: Match) -> Closest:
    """Find each truth's closest prediction. Of those with one reason, the most confident wins."""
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
    """Give the IoU of pairs that are near each other, and NaN for the others."""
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


def best_of_each(pairs: Pairs) -> Pairs:
    """Keep each prediction's first pair, of pairs that stand in order of preference."""
    return pairs.take(starts_run(pairs.prediction))


def _ap_after_fixing(match: Match, errors: Errors, kind: int | None) -> float:
    """Give AP once one type is fixed: a prediction becomes a hit or goes, and a miss goes."""
    scene, support = match.scene, match.support()
    classes_with_truth = np.count_nonzero(support)
    fixed = errors.kind == kind
    promoted = fixed & (errors.fixes != NO_BOX)
    labels = scene.predictions.label.astype(np.min_scalar_type(len(support)))
    labels[promoted] = scene.truths.label[errors.fixes[promoted]]
    if kind == MISSED:
        support = support - np.bincount(scene.truths.label[errors.missed], minlength=len(support))
    is_hit = match.is_hit | promoted
    order = match.ranking.order
    counts = (is_hit | (match.is_false & ~fixed))[order]
    hits = _ranked_hits(labels[order][counts], is_hit[order][counts], len(support))
    class_ap = accumulate(match.protocol, [hits], support).class_ap(len(support))
    # As in TIDE, a class left with neither truth nor predictions leaves the mean.
    predicted = np.bincount(labels[match.is_false], minlength=len(support))
    vanished = np.count_nonzero((match.support() > 0) & (support == 0) & (predicted == 0))
    return float(ratio(np.nansum(class_ap), classes_with_truth - vanished))


def _ranked_hits(labels: Ints, is_hit: Flags, classes: int) -> Hits:
    """Build `Hits` from the hits and the false positives, best first."""
    positions = np.flatnonzero(is_hit[stable_order(labels)])
    class_starts = running_total(np.bincount(labels, minlength=classes))
    starts = np.searchsorted(positions, class_starts)
    false_above = positions - np.arange(len(positions))
    fp = false_above - np.repeat((class_starts - starts)[:-1], np.diff(starts))
    return Hits(starts, np.ones(len(fp), np.int64), fp)
