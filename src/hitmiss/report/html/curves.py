"""A model's curves for the page: few points, among them the exact one for every stop."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.detection.result import DetectionResult
from hitmiss.report.heatmap import most_confused
from hitmiss.report.html.stops import Stop, rounded
from hitmiss.report.traces import Trace, trace_of
from hitmiss.report.views import has_default_curve
from hitmiss.results.scored import ScoredResult as Result

_MOST_POINTS = 400
_FEWEST_POINTS = 20
_COLUMNS = 8


def describe_curves(
    result: Result, stops: Sequence[Stop], start: int, numbers: int
) -> dict[str, Any]:
    """By class position, and "default". Where not all fit, the most confused classes have one."""
    labels, with_curve = result.labels, set(result._curve_labels())
    ranked = [at for at in most_confused(stops[start].matrix).tolist() if labels[at] in with_curve]
    ranked = ranked[: numbers // (_COLUMNS * (_FEWEST_POINTS + len(stops)))]
    points = min(_MOST_POINTS, numbers // (_COLUMNS * max(1, len(ranked))) - len(stops))
    curves = {str(at): _curves_of(result, labels[at], stops, points) for at in ranked}
    if has_default_curve(result):
        curves["default"] = _curves_of(result, None, stops, _MOST_POINTS)
    return curves


def _curves_of(
    result: Result, label: Key | None, stops: Sequence[Stop], points: int
) -> dict[str, Any]:
    curve, roc = result.curve(label), result.roc(label)
    if curve.label is None:
        scores = np.array([math.nan if stop.score is None else stop.score for stop in stops])
    else:
        scores = np.array([stop.thresholds[result._find_class(curve.label)] for stop in stops])
    rates = {
        "precision": curve.precision,
        "recall": curve.recall,
        "f_score": curve.f_score(result.beta),
    }
    if isinstance(result, DetectionResult):
        rates["false_positives_per_image"] = result.froc(label).false_positives_per_image
    roc_trace = trace_of(roc)
    roc_rates = {"false_positive_rate": roc_trace.x, "recall": roc_trace.y}
    return {
        "pr": _sampled(trace_of(curve), rates, scores, points),
        "roc": _sampled(roc_trace, roc_rates, scores, points) | {"auc": round(roc.auc, 3)},
    }


def _sampled(trace: Trace, rates: dict[str, Floats], scores: Floats, points: int) -> dict[str, Any]:
    """`atStop` is each stop's point, or -1 where the stop keeps nothing."""
    marked: Ints = np.searchsorted(-trace.thresholds, -scores, "right") - 1
    marked[np.isnan(scores)] = -1
    rows = np.union1d(trace.spaced_rows(points), marked[marked >= 0])
    return {
        "threshold": [float(f"{score:.4g}") for score in trace.thresholds[rows]],
        **{name: rounded(values[rows], 4) for name, values in rates.items()},
        "atStop": np.where(marked < 0, -1, np.searchsorted(rows, marked)).tolist(),
    }
