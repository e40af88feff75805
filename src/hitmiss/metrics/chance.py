"""How hard it is for chance to explain a count, so that no weak or tiny run is taken for a mistake.

Each function gives a surprise s: chance goes that far with a probability of about exp(-s) or less.
"""

from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Floats

BEYOND_CHANCE = 9.0
"""The surprise that counts as evidence: a little over four standard deviations."""


def count_surprise(hits: Any, trials: Any, rate: Any) -> Floats:
    """Give Chernoff's bound for so many hits at this rate. It is 0 where they are no more.

    >>> count_surprise(np.array([10, 5]), 10, 0.5).round(2).tolist()
    [6.93, 0.0]
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = ((hits, trials * rate), (trials - hits, trials * (1 - rate)))
        terms = [np.where(seen > 0, seen * np.log(np.divide(seen, due)), 0) for seen, due in parts]
    return np.where(hits > trials * rate, terms[0] + terms[1], 0)


def agreement_surprise(first: Array, second: Array, repeats: Array | None = None) -> float:
    """Weigh how often two columns of class positions agree, given how common each class is."""
    size = int(max(first.max(), second.max())) + 1
    own, other = (np.bincount(side, repeats, size) for side in (first, second))
    hits, total = np.bincount(first == second, repeats, 2)[1], float(own.sum())
    return float(count_surprise(hits, total, (own / total) @ (other / total)))


def auc_surprise(auc: float, positives: float, negatives: float) -> float:
    """Weigh how far a ROC AUC lies above 0.5, by the variance of Mann and Whitney's test."""
    if not auc > 0.5:
        return 0.0
    return (auc - 0.5) ** 2 * 6 * positives * negatives / (positives + negatives + 1)
