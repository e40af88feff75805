"""Curves thinned to what a picture can show, for the plots and the HTML report alike."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.sorting import starts_run
from hitmiss.report.views.charts import CurveView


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
        for values in (self.x, self.y, self.thresholds):
            length[1:] += _shares_of_the_way(values)
        length.cumsum(out=length)
        rows: Ints = length.searchsorted(np.arange(points) * (length[-1] / (points - 1)))
        rows[-1] = len(length) - 1
        return rows[starts_run(rows)]


def trace_of(curve: CurveView) -> Trace:
    return Trace(curve.x, curve.y, curve.thresholds)


def rates_of(curve: CurveView) -> dict[str, Floats]:
    """A PR curve's precision, recall and F."""
    assert curve.f_score is not None
    return {"precision": curve.y, "recall": curve.x, "f_score": curve.f_score}


def _shares_of_the_way(values: Floats) -> Floats:
    """Each step, as a share of the values' range. One from or to no number is none."""
    is_finite = np.isfinite(values)
    span = np.ptp(values[is_finite]) if is_finite.any() else 0
    steps = np.zeros(len(values) - 1)
    np.subtract(values[1:], values[:-1], out=steps, where=is_finite[1:] & is_finite[:-1])
    np.abs(steps, out=steps)
    steps /= span or 1
    return steps
