"""What a classifier's scores are: probabilities, logits, or numbers on some other scale."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.inputs.options import Score
from hitmiss.metrics.calibration import are_probabilities

Scale = Literal["probabilities", "signed", "other"]

# Scores that were saved with two decimals, or computed in half precision, add up no better.
_SUM_TOLERANCE = 0.03


def scale_of(scores: Floats) -> Scale:
    """Tell scores within 0-1 from those with both signs, and from any others."""
    if are_probabilities(scores):
        return "probabilities"
    return "signed" if are_logits(scores) and scores.max() > 0 else "other"


def are_logits(scores: Floats) -> bool:
    """Whether any score is negative by more than rounding."""
    return not are_probabilities(scores.min(initial=0))


def are_distributions(scores: Floats) -> bool:
    """Whether each row adds up to a whole: as shares, as percentages, or as their logarithms."""
    if are_logits(scores):
        return bool(scores.max() <= _SUM_TOLERANCE) and are_distributions(np.exp(scores))
    totals = scores.sum(axis=1)
    return any(np.allclose(totals, whole, rtol=_SUM_TOLERANCE) for whole in (1, 100))


def suits_probabilities(score: Score | None) -> bool:
    """Whether a threshold can be meant for probabilities. The 0 of logits cannot."""
    given = score.values() if isinstance(score, Mapping) else [] if score is None else [score]
    return all(0 < threshold <= 1 for threshold in given)


def softmax(logits: Floats) -> Floats:
    with np.errstate(over="ignore"):
        shares: Floats = logits - logits.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def sigmoid(logits: Floats) -> Floats:
    with np.errstate(over="ignore"):
        shares: Floats = 1 / (1 + np.exp(-logits))
    return shares
