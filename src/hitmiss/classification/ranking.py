"""How well scores rank one class above the rest: its curves, AP and ROC AUC."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, starts_run
from hitmiss.base.categorical import Key
from hitmiss.metrics.average_precision import step_sum
from hitmiss.metrics.curves import Curve, RocCurve, sweep
from hitmiss.metrics.rates import ratio

UNSCORED = -np.inf
"""The score of a sample that no threshold keeps. Users' own scores are finite."""

_BLOCK = 1 << 15
_THREADED_ROWS = 1 << 19


class Areas(NamedTuple):
    roc_auc: float
    ap: float


class ClassScores(NamedTuple):
    """One class against the rest: each sample's score, and whether it has the class."""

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
        if len(self.scores) < _THREADED_ROWS:
            return self._unweighted_areas(map)
        with ThreadPoolExecutor(2) as threads:
            return self._unweighted_areas(threads.map)

    def _unweighted_areas(self, each: Callable[..., Iterable[Any]]) -> Areas:
        """Do `areas_under` without the curve, which would take several times longer than sorting.

        Both areas grow only at a positive, by an amount that depends on how many of each kind
        score at least as much. Blocks keep those counts in the processor's cache.
        """
        positives, negatives = each(self._sorted_scores, (self.members, ~self.members))
        blocks = each(partial(_block_sums, positives, negatives), range(0, len(positives), _BLOCK))
        pairs_won, precisions = np.reshape(list(blocks), (-1, 2)).sum(axis=0)
        auc = ratio(pairs_won, float(len(positives) * len(negatives)))
        return Areas(float(auc), float(ratio(precisions, len(positives))))

    def _sorted_scores(self, rows: Flags) -> Floats:
        scores = self.scores.compress(rows)
        scores.sort()
        return scores


def roc_from_curve(curve: Curve) -> RocCurve:
    """Make the ROC curve. A classifier's lowest threshold keeps every negative."""
    return RocCurve._from_curve(curve, curve.fp[-1].item() if len(curve) else 0)


def areas_under(curve: Curve) -> Areas:
    """Give ROC AUC and AP. Unscored samples tie in the last place, and AP never finds them."""
    return Areas(roc_from_curve(curve).auc, step_sum(without_unscored(curve)))


def without_unscored(curve: Curve) -> Curve:
    """Drop the points of the unscored samples."""
    kept = slice(np.count_nonzero(curve.thresholds != UNSCORED))
    return Curve(curve.label, curve.thresholds[kept], curve.tp[kept], curve.fp[kept], curve.support)


def _block_sums(positives: Floats, negatives: Floats, start: int) -> tuple[float, float]:
    """Count the negatives that a block of the sorted positives beats, and sum its precisions."""
    block = positives[start : start + _BLOCK]
    firsts = np.flatnonzero(starts_run(block))
    values, repeats = block[firsts], np.append(firsts[1:], len(block)) - firsts
    below, tied = _below_and_tied(negatives, values)
    tp = len(positives) - start - firsts
    tp[0] = len(positives) - np.searchsorted(positives, values[0])
    precision = tp / (tp + (len(negatives) - below))
    return (repeats * (2 * below + tied)).sum() / 2, (repeats * precision).sum()


def _below_and_tied(negatives: Floats, values: Floats) -> tuple[Ints, Ints]:
    """Count the sorted negatives that score less than each rising value, and the same."""
    low = np.searchsorted(negatives, values[0])
    near = negatives[low : np.searchsorted(negatives, values[-1], "right")]
    below, tied = np.searchsorted(near, values), np.zeros(len(values), np.int64)
    if len(near):
        ties = np.flatnonzero(near.take(below, mode="clip") == values)
        tied[ties] = np.searchsorted(near, values[ties], "right") - below[ties]
    return below + low, tied
