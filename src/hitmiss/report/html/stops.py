"""The stops of the slider, each with its own counts and rates."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.metrics import rates
from hitmiss.metrics.calibration import are_probabilities
from hitmiss.metrics.confusion import Cells, ConfusionMatrix
from hitmiss.metrics.tally import Tally
from hitmiss.report.views import threshold_text
from hitmiss.results.document import AVERAGES
from hitmiss.results.scored import ScoredResult as Result

_MOST_STEPS = 100
_FEWEST_STEPS = 4
_NUMBERS_PER_CLASS = 12
"""Its row of the class table, and its point on each curve."""


class Stop(NamedTuple):
    score: float | None
    """None where the result has a threshold per class, or labels as given."""
    text: str
    thresholds: Floats
    """Each class's, or NaN."""
    matrix: Tally


def stop_scores(result: Result, best: float | None, numbers: int) -> list[float | None]:
    """Round scores, as many as about `numbers` numbers allow, with the best and the one in use."""
    in_use = result.score if isinstance(result.score, float) else None
    scores = result._scores()
    if scores is None or not len(scores):
        return [in_use]
    low, high = (0.0, 1.0) if are_probabilities(scores) else (scores.min(), scores.max())
    fullest = result.confusion(low)
    # A threshold turns many classes into one against the rest, which is another report.
    if fullest.labels != result.labels or type(fullest) is not type(result.confusion()):
        return [in_use]
    per_stop = _NUMBERS_PER_CLASS * len(result.labels) + 3 * len(cells_of(fullest).amount)
    steps = min(_MOST_STEPS, max(_FEWEST_STEPS, numbers // per_stop))
    chosen = {*_round_scores(float(low), float(high), steps), best, in_use}
    return [None] * (in_use is None) + sorted(score for score in chosen if score is not None)


def _round_scores(low: float, high: float, steps: int) -> list[float]:
    least = high / steps - low / steps
    if least < 1e-12 * max(1, abs(low)):
        return [low, high]
    digits = -math.floor(math.log10(least))
    step = next(at for at in (1, 2, 2.5, 5, 10) if at >= round(least * 10**digits, 9)) / 10**digits
    multiples = range(math.floor(low / step), math.floor(round(high / step, 9)) + 1)
    return [float(round(at * step, digits + 1)) for at in multiples]


def make_stop(result: Result, score: float | None, exact: bool) -> Stop:
    """`exact` is for a score that came from the data, and has more digits than it needs."""
    there = result.at(score)
    if score is None:
        text = "as given" if result.score is None else "per class"
    else:
        text = threshold_text(result, score) if exact else f"{score:.12g}"
    return Stop(score, text, there._thresholds(), there.confusion())


def cells_of(matrix: Tally) -> Cells:
    """With several labels per sample, a row is a label and the columns are TP, FN, FP and TN."""
    if isinstance(matrix, ConfusionMatrix):
        return matrix._cells
    tp, fp, fn, tn = matrix._per_class
    dense = np.column_stack([tp, fn, fp, tn])
    rows, columns = np.nonzero(dense)
    return Cells(rows, columns, dense[rows, columns])


def describe_stop(stop: Stop, beta: float, headline_class: int | None) -> dict[str, Any]:
    matrix = stop.matrix
    rows, columns, amounts = cells_of(matrix)
    counts = matrix._per_class
    classes = {name: column.tolist() for name, column in counts._asdict().items()}
    classes |= {name: rounded(column, 3) for name, column in _rates(counts, beta).items()}
    if np.isnan(counts.tn).all():
        del classes["tn"]
    averages = [_average(matrix, name, beta) for name in AVERAGES]
    headline = {
        name: averages[0][name] if headline_class is None else classes[name][headline_class]
        for name in ("precision", "recall", "f_score")
    }
    return {
        "score": stop.score,
        "text": stop.text,
        "cells": {"row": rows.tolist(), "column": columns.tolist(), "count": amounts.tolist()},
        "classes": classes,
        "averages": averages,
        "headline": headline,
    }


def _rates(counts: rates.Counts, beta: float) -> dict[str, Floats]:
    return {
        "precision": rates.precision(counts),
        "recall": rates.recall(counts),
        "f_score": rates.f_score(counts, beta),
    }


def _average(matrix: Tally, name: str, beta: float) -> dict[str, Any]:
    average = getattr(matrix, name)
    values = rounded([average.precision, average.recall, average.f_score(beta)], 3)
    row = dict(zip(("precision", "recall", "f_score"), values, strict=True))
    if name == "micro":
        row |= {key: getattr(average, key) for key in ("support", "tp", "fp", "fn")}
    covered = len(matrix.labels) if name == "micro" else average.classes
    part = f" ({covered:,} classes)" * (covered < len(matrix.labels))
    return {"name": f"{name} average{part}", **row}


def rounded(values: Array | Iterable[float], places: int) -> list[Any]:
    """As Python prints them, so that page and terminal agree. JSON writes NaN as null."""
    numbers = values.tolist() if isinstance(values, np.ndarray) else values
    return [round(value, places) for value in numbers]
