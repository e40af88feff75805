"""Samples whose true label the model doubts.

If a label is swapped at random, the chance that it is wrong grows as the model's probability for
it falls. So that probability ranks the suspects.
"""

from collections.abc import Sequence

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.categorical import keys_at
from hitmiss.base.language import Message
from hitmiss.classification.samples import Samples, SingleLabel
from hitmiss.classification.scales import are_logits, sigmoid, softmax
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.report.table import Table
from hitmiss.results.suspects import label_places

_KINDS = ("wrong class", "missing label", "extra label")


def suspect_labels(samples: Samples) -> Table:
    """List the labels that the model's scores contradict, the most suspect first."""
    if not isinstance(samples, SingleLabel):
        return _multi_label_suspects(samples)
    if samples.scores is None and samples.predicted is not None and samples.confidence is not None:
        rows = np.flatnonzero(samples.truth != samples.predicted)
        suspicion = _as_probabilities(samples.confidence)[rows]
        sides = samples.truth[rows], samples.predicted[rows]
        return _suspect_table(samples, rows, *sides, suspicion, samples.confidence[rows])
    if samples.require_scores().ndim == 1 and len(samples.labels) != 2:
        samples = samples.one_vs_rest()
    probabilities, everyone = _class_probabilities(samples), np.arange(len(samples))
    suggested, own = probabilities.argmax(axis=1), probabilities[everyone, samples.truth]
    rows = np.flatnonzero(probabilities[everyone, suggested] > own)
    # Sort before subtracting from 1, which would round the smallest probabilities to one value.
    rows = rows[np.argsort(own[rows], kind="stable")]
    scores = samples.require_scores()
    shown = scores[rows] if scores.ndim == 1 else scores[rows, suggested[rows]]
    return _suspect_table(samples, rows, samples.truth[rows], suggested[rows], 1 - own[rows], shown)


def truth_places(samples: Samples, rows: Ints) -> Sequence[Message | None]:
    """Give the file and line of some samples' true labels, where those are known."""
    return label_places(samples.origin, rows) if samples.origin else [None] * len(rows)


def _multi_label_suspects(samples: Samples) -> Table:
    scores = samples.require_scores()
    probabilities = _as_probabilities(scores)
    suspicion = np.where(samples.truth, 1 - probabilities, probabilities)
    rows, labels = np.nonzero(suspicion > 0.5)
    is_true = samples.truth[rows, labels]
    truth, suggested = np.where(is_true, labels, -1), np.where(is_true, -1, labels)
    return _suspect_table(
        samples, rows, truth, suggested, suspicion[rows, labels], scores[rows, labels]
    )


def _class_probabilities(samples: SingleLabel) -> Floats:
    """Give a probability per sample and class. Scores of which some are negative are logits."""
    scores = samples.require_scores()
    if scores.ndim == 1:
        positive = _as_probabilities(scores)[:, None]
        return np.where(np.arange(2) == samples.positive, positive, 1 - positive)
    if are_logits(scores):
        return softmax(scores)
    totals = scores.sum(axis=1, keepdims=True)
    probabilities: Floats = scores / np.where(totals > 0, totals, 1)
    return probabilities


def _as_probabilities(scores: Floats) -> Floats:
    """Read each score alone as a probability: as it is, from a logit, or from a percentage."""
    if are_logits(scores):
        return sigmoid(scores)
    return np.clip(scores if are_probabilities(scores) else scores / max(scores.max(), 100), 0, 1)


def _suspect_table(
    samples: Samples, rows: Ints, truth: Ints, suggested: Ints, suspicion: Floats, scores: Floats
) -> Table:
    """Rank the suspects. In `truth` and `suggested`, -1 is no class."""
    table = Table(
        {
            "sample": samples.keys[rows],
            "kind": keys_at(_KINDS, (truth < 0) + 2 * (suggested < 0)),
            "suspicion": suspicion,
            "truth": keys_at(samples.labels, truth),
            "suggested": keys_at(samples.labels, suggested),
            "score": scores,
            "annotation": [None] * len(rows),
            "source": [place and str(place) for place in truth_places(samples, rows)],
        }
    )
    return table[np.argsort(-suspicion, kind="stable")]
