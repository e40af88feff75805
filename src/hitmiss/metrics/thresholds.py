"""Choosing a score threshold on a curve, and printing it."""

import math
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from hitmiss.base.arrays import Flags, Floats, to_number
from hitmiss.base.errors import InputError
from hitmiss.base.language import option_name
from hitmiss.metrics.curves import Curve

MAX_MISS_COST = 10**9


def choose_threshold(
    curve: Curve,
    beta: float,
    min_precision: float | None,
    min_recall: float | None,
    miss_cost: float | None = None,
) -> float:
    """The best of all distinct scores; a tie goes to the higher one.

    One floor asks for the most of the other rate. No floor, or both, asks for the best F-beta.
    A cost asks for the least FP + cost·FN that the floors allow.
    """
    subject = "" if curve.label is None else f" for class {curve.label!r}"
    if not len(curve) or not curve.support:
        lacking = "truth" if len(curve) else "predictions, so the best reachable recall is 0"
        raise InputError(f"No threshold can be chosen{subject}: it has no {lacking}.")
    allowed = np.ones(len(curve), bool)
    if min_precision is not None:
        allowed = _reaching("precision", curve.precision, min_precision, allowed, subject)
        subject += f" at precision {min_precision} or more"
    if min_recall is not None:
        allowed = _reaching("recall", curve.recall, min_recall, allowed, subject)
    if miss_cost is not None:
        has_floor = (min_precision, min_recall) != (None, None)
        return _cheapest(
            curve, checked_miss_cost(miss_cost), allowed, may_keep_nothing=not has_floor
        )
    if (min_precision is None) == (min_recall is None):
        goal = curve.f_score(beta)
    else:
        goal = curve.recall if min_recall is None else curve.precision
    return float(curve.thresholds[np.argmax(np.where(allowed & (goal >= 0), goal, -1))])


def checked_miss_cost(miss_cost: object) -> float:
    cost = to_number(miss_cost, option_name("miss_cost"))
    if not 0 < cost <= MAX_MISS_COST:
        raise InputError(
            f"{option_name('miss_cost')} cannot be {cost:g}. Give the number of false alarms that "
            f"cost as much as one miss: above 0, and at most {MAX_MISS_COST:,}."
        )
    return cost


def _cheapest(curve: Curve, miss_cost: float, allowed: Flags, may_keep_nothing: bool) -> float:
    costs = np.where(allowed, curve.fp + miss_cost * curve.fn, math.inf)
    # Rounding must not decide a tie.
    limit = costs.min() * (1 + 1e-13)
    if may_keep_nothing and miss_cost * curve.support * (1 + 1e-13) < costs.min():
        highest = float(curve.thresholds[0])
        return max(round(highest + 1e-4, 4), math.nextafter(highest, math.inf))
    return float(curve.thresholds[np.argmax(costs <= limit)])


def _reaching(name: str, values: Floats, floor: float, allowed: Flags, subject: str) -> Flags:
    keyword = option_name(f"min_{name}")
    floor = to_number(floor, keyword)
    if not 0 <= floor <= 1:
        raise InputError(f"{keyword} cannot be {floor:g}. Give a share from 0 to 1.")
    reaching = allowed & (values >= floor)
    if not reaching.any():
        best = _rounded_down(float(np.nanmax(values[allowed], initial=0)), 4)
        raise InputError(
            f"No threshold gives {name} {floor:g}{subject}. The best reachable {name} is {best}."
        )
    return reaching


def typed_threshold(threshold: float, scores: Floats) -> str:
    """A short decimal that keeps exactly the scores that `threshold` keeps."""
    if abs(threshold) < 1e6 and float(text := _rounded_down(threshold, 4)) == threshold:
        return text
    next_lower = scores.max(where=scores < threshold, initial=-math.inf)
    if abs(threshold) < 1e6:
        for places in range(4, 17):
            text = _rounded_down(threshold, places)
            if next_lower < float(text) <= threshold:
                return text
    return repr(threshold)


def _rounded_down(value: float, places: int) -> str:
    rounded = Decimal(repr(value)).quantize(Decimal(10) ** -places, ROUND_FLOOR)
    return format(rounded.normalize(), "f")
