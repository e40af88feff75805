"""The thresholds that the slider offers, each with its own counts and rates."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.report.views.model import CountsView, ModelView, Threshold

_MOST_STEPS = 100
_FEWEST_STEPS = 4
_NUMBERS_PER_CLASS = 12
"""Its row of the class table, and its point on each curve."""


class Step(NamedTuple):
    threshold: Threshold
    counts: CountsView


def choose_thresholds(model: ModelView, numbers: int) -> list[Threshold]:
    """Round scores, as many as about `numbers` numbers allow, with the best and the one in use."""
    if model.score_range is None:
        return [model.in_use]
    low, high = model.score_range
    fullest, in_use = model.counts_at(low).matrix, model.counts_at(None).matrix
    # A threshold turns many classes into one against the rest, which is another report.
    if (fullest.labels, fullest.per_label) != (in_use.labels, in_use.per_label):
        return [model.in_use]
    per_step = _NUMBERS_PER_CLASS * len(fullest.labels) + 3 * len(fullest.amounts)
    steps = min(_MOST_STEPS, max(_FEWEST_STEPS, numbers // per_step))
    rounds = (Threshold(score, f"{score:.12g}") for score in _round_scores(low, high, steps))
    chosen = {each.score: each for each in (*rounds, model.best, model.in_use) if each}
    return [chosen[score] for score in sorted(chosen, key=_lowest_first)]


def _lowest_first(score: float | None) -> float:
    return -math.inf if score is None else score


def _round_scores(low: float, high: float, steps: int) -> list[float]:
    min_step = high / steps - low / steps
    if min_step < 1e-12 * max(1, abs(low)):
        return [low, high]
    digits = -math.floor(math.log10(min_step))
    scaled = round(min_step * 10**digits, 9)
    step = next(size for size in (1, 2, 2.5, 5, 10) if size >= scaled) / 10**digits
    multiples = range(math.floor(low / step), math.floor(round(high / step, 9)) + 1)
    return [float(round(multiple * step, digits + 1)) for multiple in multiples]


def describe_step(step: Step, count_keys: Collection[str]) -> dict[str, Any]:
    """All but the matrix."""
    counts = step.counts
    return {
        "score": step.threshold.score,
        "text": step.threshold.text,
        "classes": shown_columns(counts.classes, count_keys),
        "averages": [
            {"name": average.title, **shown_row(average.metrics, count_keys)}
            for average in counts.averages
        ],
        "headline": shown_row(counts.headline, count_keys),
    }


def shown_columns(columns: Mapping[str, Array], count_keys: Collection[str]) -> dict[str, Any]:
    return {
        key: values.tolist() if key in count_keys else rounded(values, 3)
        for key, values in columns.items()
    }


def shown_row(row: Mapping[str, float], count_keys: Collection[str]) -> dict[str, float]:
    return {key: value if key in count_keys else round(value, 3) for key, value in row.items()}


def rounded(values: Array | Iterable[float], places: int) -> list[Any]:
    """As Python prints them, so that page and terminal agree. JSON writes NaN as null."""
    numbers = values.tolist() if isinstance(values, np.ndarray) else values
    return [round(value, places) for value in numbers]
