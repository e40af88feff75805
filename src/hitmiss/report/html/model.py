"""One model's part of the page: what no threshold changes, and its figures at any threshold."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from hitmiss.base.arrays import Array
from hitmiss.base.wording import figure, printable
from hitmiss.report.html.curves import PageCurves
from hitmiss.report.html.figures import rounded
from hitmiss.report.html.matrix import PageMatrix
from hitmiss.report.html.threshold_steps import choose_stops
from hitmiss.report.locale import _
from hitmiss.report.titles import metric_title
from hitmiss.report.views.model import CountsView, ModelView

_STEP_NUMBERS = 600_000
"""For all models of a report together."""
_LARGEST_FIRST = ("support", "fp", "fn")
"""The other columns sort their lowest, which is their worst, to the top."""


class Step(NamedTuple):
    score: float | None
    counts: CountsView


class PageModel:
    def __init__(self, name: str, view: ModelView, models: int) -> None:
        self.name, self.view = printable(name), view
        self._has_sums = view.is_weighted or bool(
            view.examples and view.examples.members(None, 1).amounts is not None
        )
        self.in_use = Step(view.in_use.score, view.counts_at(None))
        self.stops = choose_stops(view, self.in_use.counts, _STEP_NUMBERS // models)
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
            "hasExamples": view.examples is not None,
            "countsExamples": not self._has_sums,
            "order": view.examples.order() if view.examples else "",
            "curves": self.curves and self.curves.describe(),
            "reliability": bins
            and {
                "mean_score": bins.mean_score.tolist(),
                "hit_rate": bins.hit_rate.tolist(),
                "count": bins.counts.tolist(),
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
            "problems": [
                {"cell": cell, "text": printable(text)} for cell, text in verdict.problems
            ],
            "setting": self._setting(verdict.setting),
            "figures": verdict.all_figures,
            "headline": _shown_row(counts.headline, columns.count_keys),
            "classes": classes,
            "averages": [
                {"name": title, "figures": _shown_row(metrics, columns.count_keys)}
                for title, metrics in counts.averages
            ],
            **self.matrix.describe_cells(counts.matrix),
        }

    @property
    def fixed_note(self) -> str:
        """For a card that stays at the threshold in use."""
        if len(self.stops.scores) == 1:
            return ""
        if not self.view.setting:
            return _("With the labels as given. The slider does not change this.")
        return _("At {setting}. The slider does not change this.", setting=self.view.setting)

    @property
    def reliability_note(self) -> str:
        return _(
            "Expected calibration error {ece}. Below the diagonal, scores are too confident.",
            ece=figure(self.reliability.ece if self.reliability else None),
        )

    def _setting(self, setting: str) -> str:
        if setting:
            return _("At {setting}.", setting=setting)
        return _("With the labels as given.") if len(self.stops.scores) > 1 else ""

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


def _shown_columns(columns: Mapping[str, Array], count_keys: Collection[str]) -> dict[str, Any]:
    return {
        key: values.tolist() if key in count_keys else rounded(values, 3)
        for key, values in columns.items()
    }


def _shown_row(row: Mapping[str, float], count_keys: Collection[str]) -> dict[str, float]:
    return {key: value if key in count_keys else round(value, 3) for key, value in row.items()}
