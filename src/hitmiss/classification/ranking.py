"""How well scores rank one class above the rest: its curves, AP and ROC AUC."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.base.sorting import starts_run
from hitmiss.metrics.average_precision import step_sum
from hitmiss.metrics.curves import Curve, RocCurve, sweep
from hitmiss.metrics.rates import ratio

_BLOCK = 1 << 15


class Areas(NamedTuple):
    roc_auc: float
    ap: float


class Ranking(NamedTuple):
    """One class against the rest."""

    label: Key | None
    scores: Floats
    members: Flags
    weights: Array | None

    def curve(self) -> Curve:
        order = np.argsort(self.scores)[::-1]
        if self.weights is not None:
            order = order[self.weights[order] > 0]
        weights = None if self.weights is None else self.weights[order]
        thresholds, tp, fp = sweep(self.scores[order], self.members[order], weights)
        return Curve(self.label, thresholds, tp, fp, tp[-1].item() if len(tp) else 0)

    def areas(self) -> Areas:
        if self.weights is not None:
            return areas_under(self.curve())
        positives, negatives = (
            self.scores.compress(self.members),
            self.scores.compress(~self.members),
        )
        positives.sort()
        negatives.sort()
        return _areas_of_sorted(positives, negatives)


def roc_of(curve: Curve) -> RocCurve:
    """A classifier's lowest threshold keeps every negative."""
    return RocCurve._from_curve(curve, curve.fp[-1].item() if len(curve) else 0)


def areas_under(curve: Curve) -> Areas:
    return Areas(roc_of(curve).auc, step_sum(curve))


def _areas_of_sorted(positives: Floats, negatives: Floats) -> Areas:
    """`areas_under` without the curve, which would take several times longer than the sorting.

    Both areas grow only at a positive, by an amount that depends on how many of each kind score
    at least as much. Blocks keep those counts in the processor's cache.
    """
    support = len(positives)
    pairs_won = precisions = 0.0
    for start in range(0, support, _BLOCK):
        block = positives[start : start + _BLOCK]
        firsts = np.flatnonzero(starts_run(block))
        values, repeats = block[firsts], np.diff(firsts, append=len(block))
        below, tied = _below_and_tied(negatives, values)
        tp = support - start - firsts
        tp[0] = support - np.searchsorted(positives, values[0])
        pairs_won += float((repeats * (2 * below + tied)).sum()) / 2
        precisions += (repeats * tp / (tp + (len(negatives) - below))).sum()
    auc = ratio(pairs_won, float(support * len(negatives)))
    return Areas(float(auc), float(ratio(precisions, support)))


def _below_and_tied(negatives: Floats, values: Floats) -> tuple[Ints, Ints]:
    """How many of the sorted negatives score less than each rising value, and the same."""
    low = np.searchsorted(negatives, values[0])
    near = negatives[low : np.searchsorted(negatives, values[-1], "right")]
    below, tied = np.searchsorted(near, values), np.zeros(len(values), np.int64)
    if len(near):
        at = np.flatnonzero(near.take(below, mode="clip") == values)
        tied[at] = np.searchsorted(near, values[at], "right") - below[at]
    return below + low, tied
