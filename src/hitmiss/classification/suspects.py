"""Samples whose true label the model doubts.

If a label is swapped at random, the chance that it is wrong grows as the model's probability for
it falls. So that probability ranks the suspects.
"""

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.categorical import keys_at
from hitmiss.classification.samples import Samples, SingleLabel
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.report.table import Table

_KINDS = ("wrong class", "missing label", "extra label")


def suspect_labels(samples: Samples) -> Table:
    if not isinstance(samples, SingleLabel):
        return _of_several_labels(samples)
    if samples.scores is None and samples.predicted is not None and samples.confidence is not None:
        rows = np.flatnonzero(samples.truth != samples.predicted)
        confidence = samples.confidence[rows]
        suspicion = _each_alone(samples.confidence)[rows]
        return _ranked(
            samples, rows, samples.truth[rows], samples.predicted[rows], suspicion, confidence
        )
    if samples.require_scores().ndim == 1 and len(samples.labels) != 2:
        samples = samples.against_rest()
    chances, everyone = _class_chances(samples), np.arange(len(samples))
    suggested, own = chances.argmax(axis=1), chances[everyone, samples.truth]
    rows = np.flatnonzero(chances[everyone, suggested] > own)
    # Before taking them from 1, which makes the smallest equal.
    rows = rows[np.argsort(own[rows], kind="stable")]
    scores = samples.require_scores()
    shown = scores[rows] if scores.ndim == 1 else scores[rows, suggested[rows]]
    return _ranked(samples, rows, samples.truth[rows], suggested[rows], 1 - own[rows], shown)


def _of_several_labels(samples: Samples) -> Table:
    scores = samples.require_scores()
    chances = _each_alone(scores)
    suspicion = np.where(samples.truth, 1 - chances, chances)
    rows, labels = np.nonzero(suspicion > 0.5)
    is_given = samples.truth[rows, labels]
    truth, suggested = np.where(is_given, labels, -1), np.where(is_given, -1, labels)
    return _ranked(samples, rows, truth, suggested, suspicion[rows, labels], scores[rows, labels])


def _class_chances(samples: SingleLabel) -> Floats:
    """A probability per sample and class. Scores of which some are negative are logits."""
    scores = samples.require_scores()
    if scores.ndim == 1:
        chance = _each_alone(scores)
        return np.column_stack([1 - chance, chance] if samples.positive else [chance, 1 - chance])
    if _are_logits(scores):
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    totals = scores.sum(axis=1, keepdims=True)
    chances: Floats = scores / np.where(totals > 0, totals, 1)
    return chances


def _each_alone(scores: Floats) -> Floats:
    """Each score as a probability: as it is, from a logit, or from a percentage."""
    if _are_logits(scores):
        from_logits: Floats = (1 + np.tanh(scores / 2)) / 2
        return from_logits
    return np.clip(scores if are_probabilities(scores) else scores / max(scores.max(), 100), 0, 1)


def _are_logits(scores: Floats) -> bool:
    return bool(scores.min() < 0) and not are_probabilities(scores)


def _ranked(
    samples: Samples, rows: Ints, truth: Ints, suggested: Ints, suspicion: Floats, scores: Floats
) -> Table:
    """-1 is no class."""
    table = Table(
        {
            "sample": samples.numbers[rows],
            "kind": keys_at(_KINDS, (truth < 0) + 2 * (suggested < 0)),
            "suspicion": suspicion,
            "truth": keys_at(samples.labels, truth),
            "suggested": keys_at(samples.labels, suggested),
            "score": scores,
        }
    )
    return table[np.argsort(-suspicion, kind="stable")]
