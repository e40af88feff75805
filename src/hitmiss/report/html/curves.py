"""A model's curves for the page: a few of their points, and the exact dot at each threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.wording import printable
from hitmiss.report.html.matrix import PageMatrix
from hitmiss.report.locale import _
from hitmiss.report.phrases import sentences
from hitmiss.report.traces import rates_of, trace_of
from hitmiss.report.views.charts import Curves, CurveView
from hitmiss.report.views.model import CountsView

MOST_POINTS = 400

_FEWEST_POINTS = 20
_COLUMNS = 8


class PageCurves:
    """A class is its position, and None is the whole model."""

    def __init__(self, curves: Curves, matrix: PageMatrix) -> None:
        self._curves, self._labels = curves, matrix.labels
        with_curve = set(curves.classes)
        self._ranked = [position for position in matrix.ranked.tolist() if position in with_curve]

    def __contains__(self, position: int | None) -> bool:
        return self._curves.has_default if position is None else position in self._ranked

    def describe(self) -> dict[str, Any]:
        """A model with no curve of its own opens with its most confused class."""
        curves, title = self._curves, _("Curves of all classes")
        if curves.default_class is not None:
            title = _("Curves of “{name}”", name=printable(self._labels[curves.default_class]))
        notes = [
            curves.notes.get("pr", ""),
            _("A dot marks the figures above."),
            _("Choose a class in the table to see its curves."),
        ]
        return {
            "first": None if curves.has_default else self._ranked[0],
            "title": title,
            "note": sentences(notes),
            "rocTitle": curves.roc_title,
        }

    def fitting(self, steps: int, numbers: int) -> dict[int | None, int]:
        """The points that each curve may have. Where not all fit, the most confused get one."""
        ranked = self._ranked[: numbers // (_COLUMNS * (_FEWEST_POINTS + steps))]
        points = min(MOST_POINTS, numbers // (_COLUMNS * max(1, len(ranked))) - steps)
        fitting: dict[int | None, int] = {None: MOST_POINTS} if self._curves.has_default else {}
        return fitting | dict.fromkeys(ranked, points)

    def of(self, position: int | None, points: int) -> "ClassCurves":
        return ClassCurves(self._curves, position, points)


class ClassCurves:
    def __init__(self, curves: Curves, position: int | None, points: int) -> None:
        self._whose = curves.default_class if position is None else position
        pr, roc = curves.curve("pr", position), curves.curve("roc", position)
        rates = rates_of(pr)
        if "froc" in curves.kinds:
            rates["false_positives_per_image"] = curves.curve("froc", position).x
        if "overkill" in curves.kinds:
            overkill = curves.curve("overkill", position)
            rates |= {"overkill_rate": overkill.x, "miss_rate": overkill.y}
        roc_rates = {"false_positive_rate": roc.x, "recall": roc.y}
        self._kinds = {"pr": (pr, rates), "roc": (roc, roc_rates)}
        self._points = {kind: _thinned(*both, points) for kind, both in self._kinds.items()}

    def describe(self, steps: Sequence[CountsView]) -> dict[str, Any]:
        scores = np.array([self._threshold(counts) for counts in steps])
        without_score, described = np.flatnonzero(np.isnan(scores)).tolist(), {}
        for kind, (curve, rates) in self._kinds.items():
            # The curve falls, and a step that keeps nothing has no point on it.
            rows = len(curve.thresholds) - curve.thresholds[::-1].searchsorted(scores) - 1
            is_on_curve = rows >= 0
            rows = rows[is_on_curve]
            dots = dict(zip(rates, np.full((len(rates), len(steps)), np.nan), strict=True))
            for name, values in rates.items():
                dots[name][is_on_curve] = values[rows]
                for step in without_score:
                    dots[name][step] = self._counted(steps[step], name)
            described[kind] = {
                "points": self._points[kind],
                "dots": {"threshold": scores.tolist()} | _four_places(dots),
                "auc": round(curve.auc, 3),
            }
        return described

    def _threshold(self, counts: CountsView) -> float:
        """NaN for labels as given, and for all classes together where each has its own."""
        thresholds = counts.thresholds
        if self._whose is not None:
            return float(thresholds[self._whose])
        return float(thresholds[0]) if len(thresholds) and np.ptp(thresholds) == 0 else np.nan

    def _counted(self, counts: CountsView, rate: str) -> float:
        if self._whose is None:
            return counts.headline.get(rate, np.nan)
        return float(counts.classes[rate][self._whose]) if rate in counts.classes else np.nan


def _thinned(curve: CurveView, rates: dict[str, Floats], points: int) -> dict[str, Any]:
    rows = trace_of(curve).spaced_rows(points)
    thresholds = [float(f"{score:.6g}") for score in curve.thresholds[rows].tolist()]
    return {"threshold": thresholds} | _four_places({key: rates[key][rows] for key in rates})


def _four_places(columns: dict[str, Floats]) -> dict[str, list[Any]]:
    return {name: values.round(4).tolist() for name, values in columns.items()}
