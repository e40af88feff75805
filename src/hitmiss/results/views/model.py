"""The parts of a `ModelView` that follow from the counts."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.options import option
from hitmiss.base.wording import count, figure
from hitmiss.metrics.rates import MAIN_RATES, main_rates
from hitmiss.metrics.tally import Tally
from hitmiss.report.heatmap import largest_mistakes
from hitmiss.report.locale import N_, _, ngettext
from hitmiss.report.phrases import (
    remarked,
    sentences,
)
from hitmiss.report.views.charts import Curves
from hitmiss.report.views.matrix import MISS
from hitmiss.report.views.model import Advice, Average, ClassColumns, CountsView, Problem, Verdict
from hitmiss.results.document import AVERAGES
from hitmiss.results.views.task import COUNT_KEYS, TaskViews

_PROBLEMS = 3
_AVERAGE_TITLES = {
    "micro": N_("micro average"),
    "macro": N_("macro average"),
    "weighted": N_("weighted average"),
}


def counts_view(
    matrix: Tally, thresholds: Floats, beta: float, headline_class: int | None
) -> CountsView:
    counts = matrix._per_class
    classes = counts._asdict() | main_rates(counts, beta)
    if np.isnan(counts.tn).all():
        del classes["tn"]
    averages = [_average(matrix, name, beta) for name in AVERAGES]
    if headline_class is None:
        headline = {key: averages[0].metrics[key] for key in MAIN_RATES}
    else:
        headline = {key: float(classes[key][headline_class]) for key in MAIN_RATES}
    return CountsView(matrix._view(), thresholds, classes, averages, headline)


def _average(matrix: Tally, name: str, beta: float) -> Average:
    rates, title = getattr(matrix, name), _(_AVERAGE_TITLES[name])
    metrics = {"precision": rates.precision, "recall": rates.recall, "f_score": rates.f_score(beta)}
    if name == "micro":
        metrics |= {key: getattr(rates, key) for key in ("support", "tp", "fp", "fn")}
    elif rates.classes < len(matrix.labels):
        title = remarked(title, ngettext("{count:,} class", "{count:,} classes", rates.classes))
    return Average(title, metrics)


def class_columns(views: TaskViews, task_metrics: Mapping[str, Array]) -> ClassColumns:
    terms = views.terms()
    own = {key: values for key, values in task_metrics.items() if key in terms}
    support = np.array([row["support"] for row in views.document["classes"]])
    averages = [
        {key: math.nan if value is None else value for key, value in metrics.items()}
        for metrics in map(views.average_metrics, AVERAGES)
    ]
    keys = [key for key in (*COUNT_KEYS, *MAIN_RATES, *own) if key in terms]
    return ClassColumns(keys, COUNT_KEYS, own | {"support": support}, averages)


def verdict(views: TaskViews, matrix: Tally, advice: Advice | None) -> Verdict:
    all_figures = views.figures(views.overall_metrics()).by_title
    problems = list(_problems(matrix))
    return Verdict(list(views.tiles()), problems, views.setting(), all_figures, advice)


def _problems(matrix: Tally) -> Iterator[Problem]:
    """The largest wrong cells."""
    cells, background = matrix._view(), len(matrix.labels)
    for index in largest_mistakes(cells)[:_PROBLEMS]:
        row, column = int(cells.rows[index]), int(cells.columns[index])
        sides = (row, column)
        if cells.per_label:
            sides = (row, background) if column == MISS else (background, row)
        yield Problem((row, column), _in_words(matrix, *sides, count(cells.amounts[index].item())))


def _in_words(matrix: Tally, truth: int, predicted: int, amount: str) -> str:
    labels = matrix.labels
    if truth == len(labels):
        name, rates = labels[predicted], matrix[labels[predicted]]
        return _(
            "“{name}” is a false alarm in {amount} of {total} predictions.",
            name=name,
            amount=amount,
            total=count(rates.tp + rates.fp),
        )
    values = {
        "name": labels[truth],
        "amount": amount,
        "total": count(matrix[labels[truth]].support),
    }
    if predicted == len(labels):
        return _("“{name}” is missed in {amount} of {total} cases.", **values)
    return _(
        "“{name}” is taken for “{other}” in {amount} of {total} cases.",
        other=labels[predicted],
        **values,
    )


def threshold_advice(views: TaskViews, curves: Curves) -> Advice:
    f_name = views.title_of("f_score")
    title = _("Threshold with the best {metric}", metric=f_name)
    return Advice(title, sentences(_advice(views, curves, f_name)))


def _advice(views: TaskViews, curves: Curves, f_name: str) -> Sequence[str]:
    if (best := views.document["best_threshold"]) is None:
        if curves.has_default:
            return [_("None can be chosen without both truth and predictions.")]
        if curves.classes:
            remedy = _(
                "Name a class with {option} to get its threshold.", option=option("positive")
            )
            return [_("None for the whole model."), remedy]
        return [_("None, since a threshold needs a score for each class.")]
    values = {key: figure(best[key]) for key in MAIN_RATES} | {"metric": f_name}
    text = _(
        "There {metric} is {f_score}, with precision {precision} and recall {recall}.", **values
    )
    if curves.default_class is not None:
        text = _(
            "There {metric} for “{name}” is {f_score}, with precision {precision} and recall "
            "{recall}.",
            name=views.document["classes"][curves.default_class]["name"],
            **values,
        )
    return [text] + [_("It is the threshold in use.")] * (views.settings["score"] == best["score"])
