"""One model's part of the page: its curves, and its figures at each stop of the slider."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.language import _, sentences
from hitmiss.base.text import format_rate, printable
from hitmiss.report.html.matrix import PageMatrix
from hitmiss.report.html.text import rounded
from hitmiss.report.titles import metric_title
from hitmiss.report.views import (
    CountsView,
    Curves,
    CurveView,
    MatrixView,
    ModelView,
    TextTable,
)

MAX_POINTS = 400

_MIN_POINTS = 20
_CURVE_COLUMNS = 8

_MAX_STEPS = 100
_MIN_STEPS = 4
_STEPS_IN_CROWDS = 0.25
"""Beside the round ones, as a share of them."""
_NUMBERS_PER_CLASS = 12
"""Its row of the class table, and its point on each curve."""

_STEP_NUMBERS = 600_000
"""For all models of a report together."""
_LARGEST_FIRST = ("support", "fp", "fn", "case_hd95", "case_assd")
"""The other columns sort their lowest, which is their worst, to the top."""


class Step(NamedTuple):
    score: float | None
    counts: CountsView


class Stops(NamedTuple):
    """The scores at which the slider stops, and the one at which it starts."""

    scores: list[float | None]
    """Rising. None is the threshold in use, where that is no single number."""
    start: int


class PageModel:
    """Describes one model for the page's script."""

    def __init__(self, name: str, view: ModelView, models: int) -> None:
        self.name, self.view = printable(name), view
        self.has_sums = view.is_weighted or bool(
            view.examples and view.examples.members(None, 1).amounts is not None
        )
        self.in_use = Step(view.in_use.score, view.counts_at(None))
        self.stops = _choose_stops(view, self.in_use.counts, _STEP_NUMBERS // models)
        self.matrix = PageMatrix(self.in_use.counts.matrix)
        has_curves = view.curves and (view.curves.has_default or view.curves.classes)
        self.curves = PageCurves(view.curves, self.matrix) if view.curves and has_curves else None
        has_bins = view.reliability and len(view.reliability.counts)
        self.reliability = view.reliability if has_bins else None

    def step(self, score: float | None) -> Step:
        return self.in_use if score is None else Step(score, self.view.counts_at(score))

    def describe(self) -> dict[str, Any]:
        view, columns, bins = self.view, self.view.columns, self.reliability
        return {
            "name": self.name,
            **self.matrix.describe(),
            "stops": self.stops.scores,
            "start": self.stops.start,
            "classColumns": self._class_columns(),
            "classFigures": _shown_columns(columns.classes, columns.count_keys),
            "averageFigures": [_shown_row(row, columns.count_keys) for row in columns.averages],
            "sentences": view.mistakes,
            "hasExamples": view.examples is not None,
            "countsExamples": not self.has_sums,
            "order": view.examples.order() if view.examples else "",
            "curves": self.curves and self.curves.describe(),
            "reliability": bins
            and {
                "mean_score": bins.mean_score.tolist(),
                "hit_rate": bins.hit_rate.tolist(),
                "count": bins.counts.tolist(),
                "title": printable(bins.measure),
            },
        }

    def describe_step(self, step: Step) -> dict[str, Any]:
        score, counts = step
        verdict, columns = self.view.verdict_at(score), self.view.columns
        shown = {key: counts.classes[key] for key in columns.keys if key in counts.classes}
        classes = _shown_columns(shown, columns.count_keys)
        if columns.thresholds:
            texts = [verdict.threshold] * len(counts.thresholds)
            classes["threshold"] = list(map(float, columns.thresholds if score is None else texts))
        return {
            "score": score,
            "text": verdict.threshold,
            "tiles": [
                {"title": tile.title, "value": tile.value, "note": printable(tile.note)}
                for tile in verdict.tiles
            ],
            "setting": self._setting(verdict.setting),
            "figures": verdict.all_figures,
            "headline": {key: round(counts.headline[key], 3) for key in self.view.lead_rates},
            "classes": classes,
            "averages": [
                {"name": title, "figures": _shown_row(metrics, columns.count_keys)}
                for title, metrics in counts.averages
            ],
            **self.matrix.describe_cells(counts.matrix),
        }

    @property
    def has_slider(self) -> bool:
        return len(self.stops.scores) > 1

    @property
    def reliability_note(self) -> str:
        return _(
            "Expected calibration error {ece}. Below the diagonal, scores are too high.",
            ece=format_rate(self.reliability.ece if self.reliability else None),
        )

    def _setting(self, setting: str) -> str:
        if setting:
            return _("At {setting}.", setting=setting)
        return _("With the labels as given.") if self.has_slider else ""

    def _class_columns(self) -> list[dict[str, Any]]:
        columns, terms = self.view.columns, self.view.terms
        threshold = {"key": "threshold", "title": metric_title("threshold"), "hint": ""}
        return [threshold | {"isCount": False, "lowIsBad": True}] * bool(columns.thresholds) + [
            {
                "key": key,
                "title": terms[key].title,
                "hint": f"{terms[key].meaning} {terms[key].formula}",
                "isCount": key in columns.count_keys,
                "lowIsBad": key not in _LARGEST_FIRST,
            }
            for key in columns.keys
        ]


class PageCurves:
    """A model's curves. A class is its position, and None is the whole model."""

    def __init__(self, curves: Curves, matrix: PageMatrix) -> None:
        self._curves, self._labels = curves, matrix.labels
        with_curve = set(curves.classes)
        self._ranked = [position for position in matrix.ranked.tolist() if position in with_curve]

    def __contains__(self, position: int | None) -> bool:
        return self._curves.has_default if position is None else position in self._ranked

    def describe(self) -> dict[str, Any]:
        """Give the titles. A model with no curve of its own opens with its most confused class."""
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

    def points_per_curve(self, steps: int, numbers: int) -> dict[int | None, int]:
        """The points that each curve may have. Where not all fit, the most confused get one."""
        ranked = self._ranked[: numbers // (_CURVE_COLUMNS * (_MIN_POINTS + steps))]
        points = min(MAX_POINTS, numbers // (_CURVE_COLUMNS * max(1, len(ranked))) - steps)
        points_per_curve: dict[int | None, int] = (
            {None: MAX_POINTS} if self._curves.has_default else {}
        )
        return points_per_curve | dict.fromkeys(ranked, points)

    def of(self, position: int | None, points: int) -> "ClassCurves":
        return ClassCurves(self._curves, position, points)


class ClassCurves:
    """One class's curves, thinned, with an exact dot for each threshold."""

    def __init__(self, curves: Curves, position: int | None, points: int) -> None:
        self._whose = curves.default_class if position is None else position
        pr, roc = curves.curve("pr", position), curves.curve("roc", position)
        rates = pr.rates()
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
        """Give the threshold, or NaN for labels as given or for all classes with one each."""
        thresholds = counts.thresholds
        if self._whose is not None:
            return float(thresholds[self._whose])
        return float(thresholds[0]) if len(thresholds) and np.ptp(thresholds) == 0 else np.nan

    def _counted(self, counts: CountsView, rate: str) -> float:
        if self._whose is None:
            return counts.headline.get(rate, np.nan)
        return float(counts.classes[rate][self._whose]) if rate in counts.classes else np.nan


def _choose_stops(model: ModelView, in_use: CountsView, numbers: int) -> Stops:
    """Choose round scores, more where scores crowd, those that cards offer, and the one in use.

    They are as many as about `numbers` numbers allow.
    """
    if model.score_range is None or model.curves is None:
        return Stops([model.in_use.score], 0)
    low, high = model.score_range
    fullest = model.counts_at(low).matrix
    # A threshold turns many classes into one against the rest, which is another report.
    if (fullest.labels, fullest.per_label) != (in_use.matrix.labels, in_use.matrix.per_label):
        return Stops([model.in_use.score], 0)
    per_step = _NUMBERS_PER_CLASS * len(fullest.labels) + 3 * len(fullest.amounts)
    steps = min(_MAX_STEPS, max(_MIN_STEPS, numbers // per_step))
    curve = model.curves.curve("pr", None)
    chosen = _round_scores(low, high, steps)
    chosen += _in_crowds(curve.thresholds[::-1], chosen, round(steps * _STEPS_IN_CROWDS))
    tables = (one for card in model.choices for one in card.blocks if isinstance(one, TextTable))
    chosen += [score for table in tables for score in table.scores]
    advised = model.advice and model.advice.threshold.score
    scores = sorted({*chosen, *(one for one in (advised, model.in_use.score) if one is not None)})
    if model.in_use.score is not None:
        return Stops([*scores], scores.index(model.in_use.score))
    # Labels as given, or a threshold per class, stand where the recall is the same.
    reached = np.append(0, np.nan_to_num(curve.x))
    recalls = reached[np.searchsorted(-curve.thresholds, -np.array(scores), "right")]
    recall = np.nan_to_num(in_use.headline["recall"])
    if np.isnan(in_use.thresholds).all():
        for place in _middle_first(np.flatnonzero(recalls == recall).tolist(), scores):
            if _are_equal(model.counts_at(scores[place]).matrix, in_use.matrix):
                return Stops([*scores], place)
    place = int(np.count_nonzero(recalls > recall))
    return Stops([*scores[:place], None, *scores[place:]], place)


def _thinned(curve: CurveView, rates: dict[str, Floats], points: int) -> dict[str, Any]:
    rows = curve.trace().spaced_rows(points)
    thresholds = [float(f"{score:.6g}") for score in curve.thresholds[rows].tolist()]
    return {"threshold": thresholds} | _four_places({key: rates[key][rows] for key in rates})


def _four_places(columns: dict[str, Floats]) -> dict[str, list[Any]]:
    return {name: values.round(4).tolist() for name, values in columns.items()}


def _middle_first(places: list[int], scores: list[float]) -> list[int]:
    """Sort by distance from 0.5, where the greater of two scores that add up to 1 changes."""
    return sorted(places, key=lambda place: abs(scores[place] - 0.5))


def _are_equal(first: MatrixView, second: MatrixView) -> bool:
    cells = ((matrix.rows, matrix.columns, matrix.amounts) for matrix in (first, second))
    return all(map(np.array_equal, *cells))


def _round_scores(low: float, high: float, steps: int) -> list[float]:
    min_step = high / steps - low / steps
    if min_step < 1e-12 * max(1, abs(low)):
        return [low, high]
    digits = -math.floor(math.log10(min_step))
    scaled = round(min_step * 10**digits, 9)
    step = next(size for size in (1, 2, 2.5, 5, 10) if size >= scaled) / 10**digits
    multiples = range(math.floor(low / step), math.floor(round(high / step, 9)) + 1)
    return [float(round(multiple * step, digits + 1)) for multiple in multiples]


def _in_crowds(scores: Floats, stops: list[float], most: int) -> Iterator[float]:
    """Split the gap with the most distinct scores, while it holds far more than its share."""
    edges = [*np.searchsorted(scores, stops).tolist(), len(scores)]
    crowded = max(4, 4 * len(scores) // len(stops))
    for _step in range(most):
        gap = int(np.argmax(np.diff(edges)))
        inside = scores[edges[gap] : edges[gap + 1]]
        if len(inside) < crowded:
            return
        stop = _short_decimal(*(float(inside[len(inside) * part // 4]) for part in (1, 2, 3)))
        edges.insert(gap + 1, int(np.searchsorted(scores, stop)))
        yield stop


def _short_decimal(low: float, middle: float, high: float) -> float:
    """Round the middle to as few digits as keep it between the two ends."""
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((value for value in rounded if low <= value <= high), middle)


def _shown_columns(columns: Mapping[str, Array], count_keys: Collection[str]) -> dict[str, Any]:
    return {
        key: values.tolist() if key in count_keys else rounded(values, 3)
        for key, values in columns.items()
    }


def _shown_row(row: Mapping[str, float], count_keys: Collection[str]) -> dict[str, float]:
    return {key: value if key in count_keys else round(value, 3) for key, value in row.items()}
