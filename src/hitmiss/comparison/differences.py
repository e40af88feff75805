"""Each figure of a model minus the baseline's, with a paired-bootstrap interval."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from hitmiss.base.arrays import Floats
from hitmiss.base.wording import figure, metric_title
from hitmiss.metrics.resampling import Bootstrap, Metric
from hitmiss.results.itemized import ItemizedResult


class Resampled(NamedTuple):
    """One model's figures, as they are and in each resample."""

    name: str
    metrics: Sequence[Metric]
    values: Floats
    samples: Floats

    @classmethod
    def of(cls, name: str, result: ItemizedResult, bootstrap: Bootstrap) -> Self:
        resampler = result._resampler()
        return cls(name, resampler.metrics, *bootstrap.run(resampler))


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
    if deciding["low"] > 0:
        winner, text = model, f"{model} is better than {baseline}"
    elif deciding["high"] < 0:
        winner, text = baseline, f"{model} is worse than {baseline}"
    else:
        winner, text = None, f"{model} against {baseline} is too close to call"
    value, low, high = (figure(deciding[key], 4, signed=True) for key in ("value", "low", "high"))
    return {
        "model": model,
        "baseline": baseline,
        "metric": deciding["metric"],
        "winner": winner,
        "fixed": fixed,
        "broken": broken,
        "text": f"{text}: {metric_title(deciding['metric'], beta)} {value} ({low} to {high}). "
        f"It fixed {fixed:,} of the baseline's errors and broke {broken:,} of its hits.",
    }
