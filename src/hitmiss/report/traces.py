"""Curves thinned to what a picture can show, for the plots and the HTML report alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.metrics.curves import Curve, FrocCurve, RocCurve

AnyCurve = Curve | RocCurve | FrocCurve


class Trace(NamedTuple):
    """One point per threshold, highest first."""

    x: Floats
    y: Floats
    thresholds: Floats

    def point_at(self, score: float) -> tuple[float, float] | None:
        kept = int(np.count_nonzero(self.thresholds >= score))
        return (float(self.x[kept - 1]), float(self.y[kept - 1])) if kept else None

    def spaced_rows(self, points: int) -> Ints:
        """Some of the curve's own points, evenly spaced along it. None is interpolated."""
        if len(self.x) <= points:
            return np.arange(len(self.x))
        length = np.zeros(len(self.x))
        for values in map(np.nan_to_num, (self.x, self.y, _finite(self.thresholds))):
            length[1:] += np.abs(np.diff(values)) / (np.ptp(values) or 1)
        length = np.cumsum(length)
        rows = np.searchsorted(length, np.linspace(0, length[-1], points)[:-1])
        return np.unique(np.append(rows, len(self.x) - 1))


def trace_of(curve: AnyCurve) -> Trace:
    """A ROC curve starts and ends in the corners, as its area does."""
    if isinstance(curve, Curve):
        return Trace(curve.recall, curve.precision, curve.thresholds)
    if isinstance(curve, FrocCurve):
        return Trace(curve.false_positives_per_image, curve.recall, curve.thresholds)
    if not (curve.support and curve.negatives):
        return Trace(*np.empty((3, 0)))
    return Trace(
        np.concatenate([[0], curve.false_positive_rate, [1]]),
        np.concatenate([[0], curve.recall, [1]]),
        np.concatenate([[np.inf], curve.thresholds, [-np.inf]]),
    )


def score_traces(curve: Curve, beta: float) -> Iterator[Trace]:
    """Precision, recall and F, each against the score."""
    for rate in (curve.precision, curve.recall, curve.f_score(beta)):
        yield Trace(curve.thresholds, rate, curve.thresholds)


def _finite(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    return np.clip(values, finite.min(), finite.max())
