"""The parts of a `ModelView` that follow from the counts."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.wording import count, figure
from hitmiss.metrics.rates import MAIN_RATES, false_positive_rate, main_rates
from hitmiss.metrics.tally import Tally
from hitmiss.report.heatmap import largest_mistakes
from hitmiss.report.locale import N_, _, ngettext
from hitmiss.report.phrases import remarked, sentences
from hitmiss.report.views.matrix import MISS
from hitmiss.report.views.model import (
    Advice,
    Average,
    ClassColumns,
    CountsView,
    Problem,
    Threshold,
    Verdict,
)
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
    else:
        classes["false_positive_rate"] = false_positive_rate(counts)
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
    terms, rows = views.terms(), views.document["classes"]
    own = {key: values for key, values in task_metrics.items() if key in terms}
    averages = [
        {key: math.nan if value is None else value for key, value in metrics.items()}
        for metrics in map(views.average_metrics, AVERAGES)
    ]
    keys = [key for key in (*COUNT_KEYS, *MAIN_RATES, *own) if key in terms]
    thresholds = [row["threshold_text"] for row in rows if "threshold_text" in row]
    classes = own | {"support": np.array([row["support"] for row in rows])}
    return ClassColumns(keys, COUNT_KEYS, classes, averages, views.dash_note(), thresholds)


def verdict(views: TaskViews, matrix: Tally) -> Verdict:
    all_figures = views.figures(views.overall_metrics()).by_title
    problems = list(_problems(views, matrix))
    return Verdict(list(views.tiles()), problems, views.setting(), all_figures, views.score_text())


def _problems(views: TaskViews, matrix: Tally) -> Iterator[Problem]:
    """The largest wrong cells."""
    cells, background = matrix._view(), len(matrix.labels)
    for index in largest_mistakes(cells)[:_PROBLEMS]:
        row, column = int(cells.rows[index]), int(cells.columns[index])
        sides = (row, column)
        if cells.per_label:
            sides = (row, background) if column == MISS else (background, row)
        amount = count(cells.amounts[index].item())
        yield Problem((row, column), _in_words(views, matrix, *sides, amount))


def _in_words(views: TaskViews, matrix: Tally, truth: int, predicted: int, amount: str) -> str:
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
        "name": views.class_in_words(labels[truth]),
        "amount": amount,
        "total": count(matrix[labels[truth]].support),
    }
    if predicted == len(labels):
        return _(views.missed_sentence, **values)
    return _(views.confused_sentence, other=views.class_in_words(labels[predicted]), **values)


def best_advice(views: TaskViews) -> Advice | None:
    if (best := views.document["best_threshold"]) is None:
        return None
    f_name = views.title_of("f_score")
    texts = [rates_there(best, f_name, views.settings.get("positive"))]
    texts += [_("It is the threshold in use.")] * (views.settings["score"] == best["score"])
    title = _("Threshold with the best {metric}", metric=f_name)
    return Advice(title, sentences(texts), Threshold(best["score"], best["score_text"]))


def rates_there(rates: Mapping[str, float], f_name: str, name: str | None = None) -> str:
    """`name` is the class that they are of, if they are no average."""
    values = {key: figure(rates[key]) for key in MAIN_RATES} | {"metric": f_name}
    if name is None:
        return _(
            "There {metric} is {f_score}, with precision {precision} and recall {recall}.", **values
        )
    return _(
        "There {metric} for “{name}” is {f_score}, with precision {precision} and recall {recall}.",
        name=name,
        **values,
    )
