"""A model's curves for the page: few points, among them the exact one for every step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.wording import printable
from hitmiss.report.html.threshold_steps import Step, rounded
from hitmiss.report.traces import rates_of, trace_of
from hitmiss.report.views.charts import Curves, CurveView

_MOST_POINTS = 400
_FEWEST_POINTS = 20
_COLUMNS = 8


def describe_curves(
    curves: Curves | None, steps: Sequence[Step], most_confused: Ints, numbers: int
) -> dict[str, Any]:
    """By class position, and "default". Where not all fit, the most confused classes have one."""
    if curves is None:
        return {"curves": {}}
    with_curve = set(curves.classes)
    ranked = [position for position in most_confused.tolist() if position in with_curve]
    ranked = ranked[: numbers // (_COLUMNS * (_FEWEST_POINTS + len(steps)))]
    points = min(_MOST_POINTS, numbers // (_COLUMNS * max(1, len(ranked))) - len(steps))
    described = {str(position): _curves_of(curves, position, steps, points) for position in ranked}
    notes, name = [curves.notes.get("pr", "")], "all classes"
    if curves.has_default:
        described["default"] = _curves_of(curves, None, steps, _MOST_POINTS)
        notes.append("A dot marks the threshold.")
    if curves.default_class is not None:
        name = f"“{printable(steps[0].counts.matrix.labels[curves.default_class])}”"
    return {
        "curves": described,
        "defaultCurveName": name,
        "curveNote": " ".join([*notes, "Choose a class in the table to see its curves."]).strip(),
        "rocTitle": curves.roc_title,
    }


def _curves_of(
    curves: Curves, position: int | None, steps: Sequence[Step], points: int
) -> dict[str, Any]:
    whose = curves.default_class if position is None else position
    if whose is None:
        scores = np.array([step.threshold.score for step in steps], float)
    else:
        scores = np.array([step.counts.thresholds[whose] for step in steps])
    pr, roc = curves.curve("pr", position), curves.curve("roc", position)
    rates = rates_of(pr)
    if "froc" in curves.kinds:
        rates["false_positives_per_image"] = curves.curve("froc", position).x
    roc_rates = {"false_positive_rate": roc.x, "recall": roc.y}
    return {
        "pr": _sampled(pr, rates, scores, points),
        "roc": _sampled(roc, roc_rates, scores, points) | {"auc": round(roc.auc, 3)},
    }


def _sampled(
    curve: CurveView, rates: dict[str, Floats], scores: Floats, points: int
) -> dict[str, Any]:
    """`atStop` is each step's point, or -1 where the step keeps nothing."""
    marked: Ints = np.searchsorted(-curve.thresholds, -scores, "right") - 1
    marked[np.isnan(scores)] = -1
    rows = np.union1d(trace_of(curve).spaced_rows(points), marked[marked >= 0])
    return {
        "threshold": [float(f"{score:.4g}") for score in curve.thresholds[rows]],
        **{name: rounded(values[rows], 4) for name, values in rates.items()},
        "atStop": np.where(marked < 0, -1, np.searchsorted(rows, marked)).tolist(),
    }
