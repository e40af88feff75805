"""Choosing a score threshold on a curve, and printing it."""

import math
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from hitmiss.base.arrays import Flags, Floats, to_number
from hitmiss.base.errors import InputError
from hitmiss.base.options import option_name
from hitmiss.metrics.curves import Curve


def choose_threshold(
    curve: Curve, beta: float, min_precision: float | None, min_recall: float | None
) -> float:
    """The best of all distinct scores; a tie goes to the higher one.

    One floor asks for the most of the other rate. No floor, or both, asks for the best F-beta.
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
    if (min_precision is None) == (min_recall is None):
        goal = curve.f_score(beta)
    else:
        goal = curve.recall if min_recall is None else curve.precision
    return float(curve.thresholds[np.argmax(np.where(allowed & (goal >= 0), goal, -1))])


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
