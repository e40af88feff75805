"""One model's part of the report: words for the template, and data for the script."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hitmiss.base.progress import track
from hitmiss.base.wording import figure, printable
from hitmiss.report.html.curves import describe_curves
from hitmiss.report.html.examples import describe_examples
from hitmiss.report.html.gallery import Gallery
from hitmiss.report.html.matrix import PageMatrix
from hitmiss.report.html.threshold_steps import (
    Step,
    choose_thresholds,
    describe_step,
    shown_columns,
    shown_row,
)
from hitmiss.report.views.charts import Reliability
from hitmiss.report.views.model import ModelView, Verdict
from hitmiss.report.views.sections import Section

# For all models of a report together. They hold its data to about 10 MB.
_STEP_NUMBERS = 600_000
_CURVE_NUMBERS = 450_000
_EXAMPLES = 30_000


class PageModel(NamedTuple):
    view: ModelView
    verdict: Verdict
    sections: Sequence[Section]
    reliability_note: str
    data: dict[str, Any]


def describe_model(name: str, model: ModelView, models: int, gallery: Gallery | None) -> PageModel:
    thresholds = choose_thresholds(model, _STEP_NUMBERS // models)
    steps = [
        Step(threshold, model.counts_at(threshold.score))
        for threshold in track(thresholds, "Counting at each threshold", len(thresholds))
    ]
    start = thresholds.index(model.in_use)
    matrix, count_keys = PageMatrix(steps[start].counts.matrix), model.columns.count_keys
    bins = model.reliability if model.reliability and len(model.reliability.counts) else None
    data = {
        "name": printable(name),
        **matrix.describe(),
        "stops": [
            describe_step(step, count_keys) | matrix.describe_cells(step.counts.matrix)
            for step in steps
        ],
        "start": start,
        "best": thresholds.index(model.best) if model.best in thresholds else None,
        **_class_columns(model),
        **describe_curves(model.curves, steps, matrix.ranked, _CURVE_NUMBERS // models),
        "reliability": bins and _bins(bins),
        "weighted": model.is_weighted,
        **describe_examples(model.examples, steps, start, _EXAMPLES // models, gallery),
    }
    note = _reliability_note(bins) if bins else ""
    return PageModel(model, model.verdict_at(None), model.sections(), note, data)


def _bins(bins: Reliability) -> dict[str, list[Any]]:
    columns = {"mean_score": bins.mean_score, "hit_rate": bins.hit_rate, "count": bins.counts}
    return {name: values.tolist() for name, values in columns.items()}


def _reliability_note(bins: Reliability) -> str:
    error = f"Expected calibration error {figure(bins.ece)}."
    if bins.setting:
        error = f"Expected calibration error {figure(bins.ece)} at {bins.setting}."
    return f"{error} Below the diagonal, scores are too confident."


def _class_columns(model: ModelView) -> dict[str, Any]:
    """The class table's columns, and the values of those that the slider does not change."""
    columns, terms = model.columns, model.terms
    return {
        "classColumns": [
            {
                "key": key,
                "title": terms[key].title,
                "hint": f"{terms[key].meaning} {terms[key].formula}",
                "isCount": key in columns.count_keys,
            }
            for key in columns.keys
        ],
        "classFigures": shown_columns(columns.classes, columns.count_keys),
        "averageFigures": [shown_row(row, columns.count_keys) for row in columns.averages],
    }
