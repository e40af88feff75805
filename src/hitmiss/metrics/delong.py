"""DeLong's test of two ROC AUCs on the same samples (DeLong, DeLong and Clarke-Pearson, 1988)."""

import math
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Flags, Floats


class AucTest(NamedTuple):
    value: float
    """The first AUC minus the second."""
    standard_error: float
    z: float
    p_value: float
    """Two-sided: how often equally good models would differ by this much."""


def delong_test(members: Flags, first: Floats, second: Floats) -> AucTest:
    """Test two models' scores for one class. Without two samples of each kind, all is NaN.

    >>> members = np.array([True, True, True, False, False, False])
    >>> test = delong_test(members, np.array([6, 5, 4, 3, 2, 1]), np.array([6, 3, 1, 5, 4, 2]))
    >>> round(test.value, 4), round(test.p_value, 4)
    (0.5556, 0.0771)
    """
    if min(members.sum(), (~members).sum()) < 2:
        return AucTest(*[math.nan] * 4)
    positives, negatives = (
        _placements(first[rows], first[~rows]) - _placements(second[rows], second[~rows])
        for rows in (members, ~members)
    )
    value = float(positives.mean())
    error = math.sqrt(sum(side.var(ddof=1) / len(side) for side in (positives, negatives)))
    z = value / error if error else math.copysign(math.inf, value) if value else 0.0
    return AucTest(value, error, z, math.erfc(abs(z) / math.sqrt(2)))


def _placements(scores: Floats, others: Floats) -> Floats:
    """Give the share of the others that each score beats. A tie counts half."""
    others = np.sort(others)
    beaten = np.searchsorted(others, scores) + np.searchsorted(others, scores, "right")
    return beaten / (2 * len(others))
