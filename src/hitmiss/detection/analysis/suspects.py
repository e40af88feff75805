"""True labels that the model's confident disagreement, or a twin in the truth, puts in doubt.

A prediction's weight says how seldom the model errs when it is so sure of that class. Each kind of
disagreement multiplies that weight, and the product is the odds that the label is wrong. The
factors were chosen with benchmarks/label_issues.py.
"""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, count_earlier_equals
from hitmiss.detection.analysis.cells import NO_BOX, lone_predictions, values_at
from hitmiss.detection.matching import Match
from hitmiss.detection.protocols import ALL_SIZES
from hitmiss.detection.scene import Predictions, Truths, find_pairs
from hitmiss.geometry.shapes import Pairs
from hitmiss.metrics.calibration import are_probabilities

KINDS = ("missing label", "wrong class", "badly placed", "repeated label")
MISSING, WRONG_CLASS, BADLY_PLACED, REPEATED = range(len(KINDS))

MIN_SUSPICION = 0.1

_SAME_OBJECT_IOU = 0.5
_SAME_GUESS_IOU = 0.7
_WELL_PLACED_IOU = 0.75
_REPEAT_IOU = 0.9
_REPEAT_SUSPICION = 0.8
_SCORE_POWER = 1.5
_WRONG_CLASS_FACTOR = 3
_BADLY_PLACED_FACTOR = 12
_LOWEST_TRUST = 0.1
"""A disagreement that recurs is mostly the model's habit, but may be the annotators'."""


class Suspects(NamedTuple):
    """Suspect labels, as rows of the scene or NO_BOX. No truth or prediction stands in two."""

    truth: Ints
    prediction: Ints
    iou: Floats
    kind: Ints
    """A position in `KINDS`."""
    suspicion: Floats

    def take(self, rows: Array) -> "Suspects":
        return Suspects._make(column[rows] for column in self)


def find_suspects(match: Match) -> Suspects:
    """Find the suspect labels, the most suspect first."""
    scene, evidence = match.scene, _Evidence(match)
    repeats = _repeated_labels(match, evidence.support)
    can_be_wrong = _are_ordinary(match)
    can_be_wrong[repeats.truth] = False
    # Most near pairs are of another class and far apart, and say nothing.
    pairs = match.near_pairs
    is_same = scene.predictions.label[pairs.prediction] == scene.truths.label[pairs.truth]
    pairs = pairs.take(can_be_wrong[pairs.truth] & (is_same | (pairs.iou >= _SAME_OBJECT_IOU)))
    parts = [repeats, _wrong_classes(evidence, pairs), _badly_placed(evidence, pairs)]
    # A prediction that speaks against a label is no sign of a missing one.
    is_free = match.is_false.copy()
    for part in parts[1:]:
        is_free[part.prediction] = False
    parts.append(_missing_labels(evidence, is_free))
    suspects = Suspects._make(map(np.concatenate, zip(*parts, strict=True)))
    suspects = suspects.take(suspects.suspicion >= MIN_SUSPICION)
    scores = values_at(scene.predictions.score, suspects.prediction, np.inf)
    suspects = suspects.take(np.lexsort((-scores, -suspects.suspicion)))
    suspects = suspects.take(_is_first(suspects.truth))
    return suspects.take(_is_first(suspects.prediction))


class _Evidence:
    """How far each prediction can be trusted, and how well the model backs each truth."""

    def __init__(self, match: Match) -> None:
        self.match, scene = match, match.scene
        self.confidence = _confidence(match)
        of_hits = self.confidence[match.hits.prediction]
        self.support = np.zeros(len(scene.truths))
        self.support[match.hits.truth] = of_hits
        lowest, usual = np.quantile(of_hits, [0.1, 0.5]) if len(of_hits) else (0, 0.5)
        self.is_confident = self.confidence >= lowest
        self.class_hits, false = (
            np.bincount(scene.predictions.label[self.is_confident & rows], None, len(scene.labels))
            for rows in (match.is_hit, match.is_false)
        )
        # A class's false positives against those of an average class. Few say little.
        expected = self.class_hits * (false.sum() + 1) / (self.class_hits.sum() + 1)
        trust = np.maximum((expected + 3) / (false + 3), _LOWEST_TRUST)
        trust[scene.truth_classes.lacks(scene.labels)] = 0
        # Some models give low scores even to what they find.
        self.weight = _odds(self.confidence)
        self.weight /= _odds(np.minimum(usual, 0.75))
        self.weight **= _SCORE_POWER
        self.weight *= trust[scene.predictions.label]

    def doubt(self, pairs: Pairs) -> Floats:
        """Rate truths from 1, where nothing found them, to 0, where as sure a prediction did."""
        share = self.support[pairs.truth] / self.confidence[pairs.prediction]
        doubt: Floats = np.maximum(1 - share, 0) ** 2
        return doubt

    def suspects(self, pairs: Pairs, kind: int, factors: Floats) -> Suspects:
        odds = self.weight[pairs.prediction] * factors
        kinds = np.full(len(odds), kind)
        return Suspects(pairs.truth, pairs.prediction, pairs.iou, kinds, odds / (1 + odds))


def _wrong_classes(evidence: _Evidence, pairs: Pairs) -> Suspects:
    match, scene = evidence.match, evidence.match.scene
    said, true = scene.predictions.label[pairs.prediction], scene.truths.label[pairs.truth]
    doubt = evidence.doubt(pairs) * match.is_false[pairs.prediction]
    rows = np.flatnonzero((said != true) & (pairs.iou >= _SAME_OBJECT_IOU) & (doubt > 0))
    pairs, said, classes = pairs.take(rows), said[rows], len(scene.labels)
    _, confusion = np.unique(said * classes + true[rows], return_inverse=True)
    seen = np.bincount(confusion, evidence.is_confident[pairs.prediction])[confusion]
    # So many would occur if one label in a hundred were wrong at random.
    expected = 1 + 0.01 * evidence.class_hits[said] / classes
    trust = np.maximum((expected / np.maximum(seen, expected)) ** 2, _LOWEST_TRUST)
    return evidence.suspects(pairs, WRONG_CLASS, _WRONG_CLASS_FACTOR * doubt[rows] * trust)


def _badly_placed(evidence: _Evidence, pairs: Pairs) -> Suspects:
    """Find truths that a prediction of their class overlaps poorly.

    A near miss is mostly the model's fault, so the factor grows fast with the distance.
    """
    match, scene = evidence.match, evidence.match.scene
    found = np.full(len(scene.predictions), NO_BOX)
    found[match.hits.prediction] = match.hits.truth
    is_hit = found[pairs.prediction] == pairs.truth
    doubt = np.where(is_hit, 1, evidence.doubt(pairs) * match.is_false[pairs.prediction])
    same_class = scene.predictions.label[pairs.prediction] == scene.truths.label[pairs.truth]
    rows = np.flatnonzero(same_class & (pairs.iou < _WELL_PLACED_IOU) & (doubt > 0.25))
    factors = _BADLY_PLACED_FACTOR * doubt[rows] * (_WELL_PLACED_IOU - pairs.iou[rows]) ** 3
    return evidence.suspects(pairs.take(rows), BADLY_PLACED, factors)


def _missing_labels(evidence: _Evidence, is_free: Flags) -> Suspects:
    """Find false positives that lie on no object: not on an ignored one, nor on a surer guess."""
    match, scene = evidence.match, evidence.match.scene
    overlap = np.zeros(len(scene.predictions))
    np.maximum.at(overlap, match.near_pairs.prediction, match.near_pairs.iou)
    is_free = is_free & (overlap < _SAME_OBJECT_IOU) & (evidence.weight >= MIN_SUSPICION)
    rows = np.flatnonzero(is_free)
    rows = rows[np.argsort(-evidence.weight[rows], kind="stable")]
    guesses = scene.predictions.take(rows)
    ignored = scene.truths.where(match.ignored_truths[ALL_SIZES])
    is_new = np.ones(len(rows), bool)
    is_new[find_pairs(guesses, ignored, _SAME_OBJECT_IOU).prediction] = False
    # By their bounds, since a pose can only be measured against a true one.
    is_new[_overlapping_earlier(guesses.as_bounds(), _SAME_GUESS_IOU).prediction] = False
    rows = rows[is_new]
    return evidence.suspects(lone_predictions(rows), MISSING, 1 - overlap[rows])


def _repeated_labels(match: Match, support: Floats) -> Suspects:
    """Find truths that nothing found, on top of another of their class."""
    rows = np.flatnonzero(_are_ordinary(match))
    rows = rows[np.argsort(-support[rows], kind="stable")]
    truths, classes = match.scene.truths.take(rows), len(match.scene.labels)
    twins = _overlapping_earlier(truths, _REPEAT_IOU, classes)
    later, _, iou = twins.take(support[rows[twins.prediction]] == 0)
    nothing, kinds = np.full(len(iou), NO_BOX), np.full(len(iou), REPEATED)
    return Suspects(rows[later], nothing, iou, kinds, _REPEAT_SUSPICION * iou)


def _overlapping_earlier(
    side: Truths | Predictions, iou: float, classes: int | None = None
) -> Pairs:
    """Pair each object (as `prediction`) with the earlier ones that it overlaps."""
    pairs = find_pairs(side, side, iou, classes=classes)
    return pairs.take(pairs.prediction > pairs.truth)


def _are_ordinary(match: Match) -> Flags:
    """Mark the truths that count, and that somebody drew around one object."""
    truths = match.scene.truths
    ordinary: Flags = ~(match.ignored_truths[ALL_SIZES] | truths.iscrowd | truths.is_copy)
    return ordinary


def _confidence(match: Match) -> Floats:
    """Give each score as a probability. One on another scale becomes its rank among the hits'."""
    scores = match.scene.predictions.score
    if not are_probabilities(scores):
        others = np.sort(scores[match.is_hit] if match.is_hit.any() else scores)
        scores = (np.searchsorted(others, scores, "right") + 0.5) / (len(others) + 1)
    return np.clip(scores, 1e-4, 1 - 1e-4)


def _odds(chances: Floats) -> Floats:
    return chances / (1 - chances)


def _is_first(rows: Ints) -> Flags:
    is_first: Flags = (rows == NO_BOX) | (count_earlier_equals(rows + 1) == 0)
    return is_first
