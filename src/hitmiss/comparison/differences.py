"""Each figure of a model minus the baseline's, with a paired-bootstrap interval."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from hitmiss.base.arrays import Floats
from hitmiss.base.wording import figure
from hitmiss.metrics.resampling import Bootstrap, ClassJudging, Metric
from hitmiss.report.locale import ENGLISH, _, in_language
from hitmiss.report.phrases import (
    sentences,
)
from hitmiss.report.titles import metric_title
from hitmiss.results.itemized import ItemizedResult


class Resampled(NamedTuple):
    """One model's figures, as they are and in each resample."""

    name: str
    metrics: Sequence[Metric]
    values: Floats
    samples: Floats
    classes: ClassJudging | None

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
    """A row for each figure that both have, in the baseline's order."""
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


def verdict(deciding: Mapping[str, Any], fixed: int, broken: int, beta: float) -> dict[str, Any]:
    """A model wins only where the interval of the deciding difference excludes 0."""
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


def verdict_text(verdict: Mapping[str, Any], deciding: Mapping[str, Any], beta: float) -> str:
    values = {key: figure(deciding[key], 4, signed=True) for key in ("value", "low", "high")}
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
