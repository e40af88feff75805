"""Curves thinned to what a picture can show, for the plots and the HTML report alike."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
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
        axes = np.array([self.x, self.y, _finite(self.thresholds)])
        axes[np.isnan(axes)] = 0
        spans = axes.max(axis=1) - axes.min(axis=1)
        length = running_total((1 / np.where(spans > 0, spans, 1)) @ np.abs(np.diff(axes)))
        rows = np.searchsorted(length, np.linspace(0, length[-1], points)[:-1])
        rows = np.append(rows, len(self.x) - 1)
        return rows[starts_run(rows)]


def trace_of(curve: CurveView) -> Trace:
    return Trace(curve.x, curve.y, curve.thresholds)


def rates_of(curve: CurveView) -> dict[str, Floats]:
    """A PR curve's precision, recall and F."""
    assert curve.f_score is not None
    return {"precision": curve.y, "recall": curve.x, "f_score": curve.f_score}


def _finite(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    return np.clip(values, finite.min(), finite.max())
