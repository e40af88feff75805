"""The thresholds that the slider offers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.model import CountsView, ModelView

_MOST_STEPS = 100
_FEWEST_STEPS = 4
_STEPS_IN_CROWDS = 0.25
"""Beside the round ones, as a share of them."""
_NUMBERS_PER_CLASS = 12
"""Its row of the class table, and its point on each curve."""


class Stops(NamedTuple):
    scores: list[float | None]
    """Rising. None is the threshold in use, where that is no single number."""
    start: int


def choose_stops(model: ModelView, in_use: CountsView, numbers: int) -> Stops:
    """Round scores, more where scores crowd, the advised one and the one in use.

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
    steps = min(_MOST_STEPS, max(_FEWEST_STEPS, numbers // per_step))
    curve = model.curves.curve("pr", None)
    chosen = _round_scores(low, high, steps)
    chosen += _in_crowds(curve.thresholds[::-1], chosen, round(steps * _STEPS_IN_CROWDS))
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


def _middle_first(places: list[int], scores: list[float]) -> list[int]:
    """The greater of two scores that add up to 1 is the one above 0.5."""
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
    """Splits the gap with the most distinct scores, while it holds far more than its share."""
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
    """Near the middle, with as few digits as keep it between the two ends."""
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((value for value in rounded if low <= value <= high), middle)
