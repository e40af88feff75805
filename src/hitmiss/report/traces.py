"""Curves thinned to what a picture can show, for the plots and the HTML report alike."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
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
        for values in map(np.nan_to_num, (self.x, self.y, _finite(self.thresholds))):
            length[1:] += np.abs(np.diff(values)) / (np.ptp(values) or 1)
        length = np.cumsum(length)
        rows = np.searchsorted(length, np.linspace(0, length[-1], points)[:-1])
        return np.unique(np.append(rows, len(self.x) - 1))


def trace_of(curve: CurveView) -> Trace:
    return Trace(curve.x, curve.y, curve.thresholds)


def rates_of(curve: CurveView) -> dict[str, Floats]:
    """A PR curve's precision, recall and F."""
    assert curve.f_score is not None
    return {"precision": curve.y, "recall": curve.x, "f_score": curve.f_score}


def _finite(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    return np.clip(values, finite.min(), finite.max())
