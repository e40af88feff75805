"""Differences between models with paired-bootstrap intervals, and the ranking that follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.language import ENGLISH, _, in_language, sentences
from hitmiss.base.text import format_rate
from hitmiss.metrics.resampling import Bootstrap, ClassVerdictRule, Metric
from hitmiss.report.table import Table
from hitmiss.report.titles import metric_title
from hitmiss.results.itemized import ItemizedResult

RANKING_COLUMNS = ("rank", "model", "tied_with_best", "gap", "low", "high")
"""Its other columns hold the models' figures, the deciding one first."""

MIN_UNITS = 10
"""Drawing from fewer images or samples gives intervals that are narrow and mean little."""

WORSE, BETTER, CLOSE, TOO_FEW = "worse", "better", "too close", "too few"

Row = Mapping[str, Any]


class Resampled(NamedTuple):
    """One model's figures, as they are and in each resample."""

    name: str
    metrics: Sequence[Metric]
    values: Floats
    samples: Floats
    classes: ClassVerdictRule | None

    @classmethod
    def of(cls, name: str, result: ItemizedResult, bootstrap: Bootstrap) -> Self:
        resampler = result._resampler()
        return cls(name, resampler.metrics, *bootstrap.run(resampler), resampler.classes)

    def without_classes(self) -> Self:
        """The whole model's figures, which are few enough to keep for every model."""
        kept = [index for index, metric in enumerate(self.metrics) if metric[1] is None]
        metrics = [self.metrics[index] for index in kept]
        return self._replace(
            metrics=metrics, values=self.values[kept], samples=self.samples[:, kept]
        )


def differences(
    model: Resampled, baseline: Resampled, bootstrap: Bootstrap
) -> list[dict[str, Any]]:
    """Subtract the baseline from the model: a row for each figure that both have."""
    position = {name: index for index, name in enumerate(model.metrics)}
    theirs = [index for index, name in enumerate(baseline.metrics) if name in position]
    ours = [position[baseline.metrics[index]] for index in theirs]
    low, high = bootstrap.interval(model.samples[:, ours] - baseline.samples[:, theirs])
    return [
        {
            "model": model.name,
            "baseline": baseline.name,
            "metric": baseline.metrics[before][0],
            "class": baseline.metrics[before][1],
            "value": float(model.values[after] - baseline.values[before]),
            "low": float(low[row]),
            "high": float(high[row]),
            "model_value": float(model.values[after]),
            "baseline_value": float(baseline.values[before]),
        }
        for row, (after, before) in enumerate(zip(ours, theirs, strict=True))
    ]


def verdict(deciding: Row, fixed: int, broken: int, beta: float) -> dict[str, Any]:
    """Name the winner, if the interval of the deciding difference excludes 0."""
    model, baseline = deciding["model"], deciding["baseline"]
    winner = model if deciding["low"] > 0 else baseline if deciding["high"] < 0 else None
    row = {
        "model": model,
        "baseline": baseline,
        "metric": deciding["metric"],
        "winner": winner,
        "fixed": fixed,
        "broken": broken,
    }
    with in_language(ENGLISH):
        return row | {"text": verdict_text(row, deciding, beta)}


def verdict_text(verdict: Row, deciding: Row, beta: float) -> str:
    values = {key: format_rate(deciding[key], 4, signed=True) for key in ("value", "low", "high")}
    values |= {key: verdict[key] for key in ("model", "baseline")}
    values["metric"] = metric_title(deciding["metric"], beta)
    if verdict["winner"] == verdict["model"]:
        text = _("{model} is better than {baseline}: {metric} {value} ({low} to {high}).", **values)
    elif verdict["winner"] == verdict["baseline"]:
        text = _("{model} is worse than {baseline}: {metric} {value} ({low} to {high}).", **values)
    else:
        text = _(
            "{model} against {baseline} is too close to call: {metric} {value} ({low} to {high}).",
            **values,
        )
    changes = _(
        "It fixed {fixed:,} of the baseline's errors and broke {broken:,} of its hits.",
        fixed=verdict["fixed"],
        broken=verdict["broken"],
    )
    return sentences([text, changes])


def class_verdicts(differences: Sequence[Row], judging: ClassVerdictRule) -> list[dict[str, Any]]:
    """Judge each class that has truth, from one model's rows of `differences`."""
    rows = {(row["metric"], row["class"]): row for row in differences}
    verdicts = []
    for label, units in judging.units.items():
        if not units or (row := rows.get((judging.metric, label))) is None:
            continue
        beside = {
            f"{side}_{metric}": rows.get((metric, label), {}).get(f"{side}_value", math.nan)
            for metric in judging.beside
            for side in ("model", "baseline")
        }
        names = {key: row[key] for key in ("model", "baseline", "class")}
        word = WORSE if row["high"] < 0 else BETTER if row["low"] > 0 else CLOSE
        verdicts.append(
            {**names, "verdict": TOO_FEW if units < MIN_UNITS else word, **row, **beside}
        )
    return verdicts


def ranking(models: Sequence[Resampled], bootstrap: Bootstrap) -> Table:
    """Rank by the first figure that all have. Equal models share a rank, and keep their order."""
    shared = [name for name in models[0].metrics if all(name in one.metrics for one in models)]
    metrics = {
        name[0]: np.array([one.values[one.metrics.index(name)] for one in models])
        for name in shared
    }
    samples = np.column_stack([one.samples[:, one.metrics.index(shared[0])] for one in models])
    values = metrics[shared[0][0]]
    order = np.argsort(-values, kind="stable")
    best = order[0]
    low, high = _bonferroni(len(models), bootstrap).interval(samples - samples[:, [best]])
    columns = {
        "rank": 1 + np.searchsorted(-values[order], -values),
        "model": [one.name for one in models],
        **metrics,
        "tied_with_best": ~(high < 0),
        "gap": values - values[best],
        "low": low,
        "high": high,
    }
    return Table(columns)[order]


def _bonferroni(models: int, bootstrap: Bootstrap) -> Bootstrap:
    """Widen the intervals with the number of rivals, since the best of many is partly lucky.

    Only an interval's upper end can rule a model out. Shared among its rivals (Bonferroni), that
    tail keeps the truly best model tied as often as the level says. Up to three models, the plain
    interval does so already.
    """
    tail = (1 - bootstrap.level) / (models - 1)
    return bootstrap if models <= 3 else replace(bootstrap, level=1 - 2 * tail)
