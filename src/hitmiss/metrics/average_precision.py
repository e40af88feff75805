"""The four things called AP.

Precision peaks at hits, so the detection rules need the curve at its hits only. They take all
classes at once, laid end to end.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints, running_total
from hitmiss.metrics.curves import Curve
from hitmiss.metrics.rates import ratio


class ApRule(NamedTuple):
    """How a detector's PR curve becomes one number."""

    title: str
    recall_points: tuple[float, ...] | None
    """Where precision is read. None takes the area under the whole curve."""
    epsilon: float = 0.0
    """Added to precision's denominator, which makes a lone hit's precision a hair under 1."""


COCO_101_POINTS = ApRule("COCO, 101 points", tuple(np.linspace(0, 1, 101).tolist()), 2.0**-52)
VOC07_11_POINTS = ApRule("VOC07, 11 points", tuple(np.linspace(0, 1, 11).tolist()))
VOC_ALL_POINTS = ApRule("VOC, all points", None)


class Hits(NamedTuple):
    """Every class's hits, best first. Class `c` has the rows `starts[c]:starts[c + 1]`."""

    starts: Ints
    weights: Ints
    """How many times each hit counts: 1, except in a resample."""
    fp: Ints
    """The class's false positives ranked above the hit."""

    def found(self) -> Ints:
        """Each class's true positives."""
        return np.diff(running_total(self.weights)[self.starts])


def hits_needed(support: Ints, grid: Floats) -> Ints:
    """The fewest hits (at least 1) whose recall reaches each grid point: (classes, points)."""
    truths = np.maximum(support, 1)[:, None]
    needed = np.ceil(grid * truths)
    # The product can round to the other side of the division that defines recall.
    needed -= (needed - 1) / truths >= grid
    needed += needed / truths < grid
    return np.maximum(needed, 1).astype(np.int64)


def precision_on_grid(hits: Hits, needed: Ints, epsilon: float = 0.0) -> Floats:
    """The best precision at or past each recall of a grid, 0 past the end: (classes, points)."""
    total = running_total(hits.weights)
    precision = np.append(_precision(hits, total, epsilon), 0.0)
    ends = hits.starts[1:, None]
    first = np.searchsorted(total, total[hits.starts[:-1], None] + needed) - 1
    reached = first < ends
    bounds = np.hstack([np.minimum(first, ends), ends])
    peaks = np.maximum.reduceat(precision, bounds.ravel()).reshape(bounds.shape)
    return _non_increasing(np.where(reached, peaks[:, :-1], 0.0))


def area_over_all_points(hits: Hits, support: Ints) -> Floats:
    """The area under each class's curve once precision is made non-increasing."""
    precision = _precision(hits, running_total(hits.weights), 0.0)
    areas = [
        (_non_increasing(precision[start:end]) * hits.weights[start:end]).sum()
        for start, end in pairwise(hits.starts.tolist())
    ]
    return ratio(np.array(areas), support)


def step_sum(curve: Curve) -> float:
    """A classifier's AP: precision times the gain in recall, summed over thresholds."""
    gains = np.diff(curve.tp, prepend=0)
    return float(ratio((gains * curve.precision)[gains > 0].sum(), curve.support))


def _precision(hits: Hits, total: Array, epsilon: float) -> Floats:
    tp = total[1:] - np.repeat(total[hits.starts[:-1]], np.diff(hits.starts))
    precision: Floats = tp / (np.maximum(hits.fp + tp, 1) + epsilon)
    return precision


def _non_increasing(precision: Floats) -> Floats:
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
