"""The four things called AP.

Precision peaks at hits, so the detection rules need the curve at its hits only. They take all
classes at once, laid end to end.
"""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.metrics.rates import ratio

if TYPE_CHECKING:
    from hitmiss.metrics.curves import Curve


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

    def so_far(self) -> Ints:
        """The class's true positives down to each hit."""
        total = running_total(self.weights)
        tp: Ints = total[1:] - np.repeat(total[self.starts[:-1]], np.diff(self.starts))
        return tp


def hits_needed(support: Ints, grid: Floats) -> Ints:
    """The fewest hits (at least 1) whose recall reaches each grid point: (classes, points)."""
    truths = np.maximum(support, 1)[:, None]
    needed = np.ceil(grid * truths)
    # The product can round to the other side of the division that defines recall.
    needed -= (needed - 1) / truths >= grid
    needed += needed / truths < grid
    return np.maximum(needed, 1).astype(np.int64)


class RecallGrid:
    """A rule's recall points, for classes with so many truths each. Some class must have one."""

    def __init__(self, rule: ApRule, support: Ints) -> None:
        self._epsilon, points = rule.epsilon, np.array(rule.recall_points)
        truths = support[support > 0]
        # Row 0 takes what reaches no recall point, and all of the classes without truth.
        self._shape = len(points) + 1, len(truths)
        limits = np.empty((len(truths), len(points) + 2), np.int64)
        limits[:, 0], limits[:, -1] = 0, truths + 1
        np.minimum(hits_needed(truths, points), limits[:, -1:], out=limits[:, 1:-1])
        cells = np.arange(math.prod(self._shape)).reshape(self._shape).T
        # For each class and number of hits, the cell of the last recall point that they reach.
        self._cell = cells.ravel().repeat((limits[:, 1:] - limits[:, :-1]).ravel())
        self._starts = np.zeros(len(support), np.int64)
        self._starts[support > 0] = running_total(truths + 1)[:-1]

    def best_precision(
        self, labels: Ints, tp: Ints, kept: Ints, layers: Ints | int = 0, layer_count: int = 1
    ) -> Floats:
        """The best precision at or past each recall, and 0 past a curve's end.

        Each point of a curve has a class, the hits and all predictions kept so far, and a layer,
        such as its IoU threshold. The result is (layers, recall points, classes with truth).
        """
        best = np.zeros((layer_count, *self._shape))
        cells = self._starts.take(labels)
        cells += tp
        cells = self._cell.take(cells)
        if layer_count > 1:
            cells += layers * best[0].size
        np.maximum.at(best.ravel(), cells, _precision(tp, kept, self._epsilon))
        # Floats from 0 up have the order of their bits, which compare four times faster.
        from_the_end = best.view(np.int64)[:, :0:-1]
        np.maximum.accumulate(from_the_end, axis=1, out=from_the_end)
        return np.ascontiguousarray(best[:, 1:])


def area_over_all_points(hits: Hits, support: Ints) -> Floats:
    """The area under each class's curve once precision is made non-increasing."""
    tp = hits.so_far()
    # A hit that a resample leaves out is no point. It may be of a class that has gone with it.
    precision = _precision(tp, tp + hits.fp) * (hits.weights > 0)
    areas = [
        (np.maximum.accumulate(precision[start:end][::-1])[::-1] * hits.weights[start:end]).sum()
        for start, end in pairwise(hits.starts.tolist())
    ]
    return ratio(np.array(areas), support)


def step_sum(curve: "Curve") -> float:
    """A classifier's AP: precision times the gain in recall, summed over thresholds."""
    gains = np.diff(curve.tp, prepend=0)
    return float(ratio((gains * curve.precision)[gains > 0].sum(), curve.support))


def _precision(tp: Ints, kept: Ints, epsilon: float = 0.0) -> Floats:
    precision: Floats = np.maximum(kept, 1, dtype=np.float64)
    precision += epsilon
    return np.divide(tp, precision, out=precision)
