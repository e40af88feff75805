"""Choosing a score threshold on a curve, and printing it."""

import math
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from hitmiss.base.arrays import Flags, Floats, to_number
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_, Message, option, option_name
from hitmiss.metrics.curves import Curve
from hitmiss.metrics.floors import Floors, Trials, assured_range, growth_needed

MAX_MISS_COST = 10**9

_UNREACHABLE = {
    "precision": N_(
        "No threshold gives precision {floor:g}. The best reachable precision is {best}."
    ),
    "recall": N_("No threshold gives recall {floor:g}. The best reachable recall is {best}."),
    "both": N_(
        "No threshold gives recall {floor:g} at precision {precision:g} or more. The best "
        "reachable recall is {best}."
    ),
}


def choose_threshold(
    curve: Curve,
    beta: float,
    floors: Floors | None = None,
    miss_cost: float | None = None,
    trials: Trials | None = None,
) -> float:
    """Choose the best of all distinct scores. A tie goes to the higher one.

    One floor asks for the most of the other rate. No floor, or both, asks for the best F-beta.
    A cost asks for the least FP + cost·FN that the floors allow. An assurance needs the `trials`.
    """
    min_precision, min_recall, assurance = floors = (floors or Floors()).checked()
    if not len(curve) or not curve.support:
        cause = Message("No threshold can be chosen, since there is no truth.")
        if not len(curve):
            cause = Message(
                "No threshold can be chosen, since there are no predictions. The best reachable "
                "recall is 0."
            )
        raise _refusal(curve, cause)
    allowed = _meeting_floors(curve, floors)
    if assurance is not None:
        assert trials is not None
        walks = [_assured(curve, trials, *floor, assurance) for floor in floors.by_rate().items()]
        if len(walks) == 1 and miss_cost is None:
            return float(curve.thresholds[walks[0][-1]])
        for walk in walks:
            allowed[: min(walk[0], walk[-1])] = allowed[max(walk[0], walk[-1]) + 1 :] = False
        if not allowed.any():
            cause = Message("No threshold assures both floors. Lower one, or add data.")
            raise _refusal(curve, cause)
    if miss_cost is not None:
        cost = checked_miss_cost(miss_cost)
        return _cheapest(curve, cost, allowed, may_keep_nothing=not floors.by_rate())
    if (min_precision is None) == (min_recall is None):
        goal = curve.f_score(beta)
    else:
        goal = curve.recall if min_recall is None else curve.precision
    return float(curve.thresholds[np.argmax(np.where(allowed & (goal >= 0), goal, -1))])


def typed_threshold(threshold: float, scores: Floats) -> str:
    """Write a threshold as a short decimal that keeps exactly the same scores."""
    if abs(threshold) >= 1e6:
        return repr(threshold)
    # This is the usual case, and needs no pass over the scores.
    if float(text := _rounded_down(threshold, 4)) == threshold:
        return text
    next_lower = scores.max(where=scores < threshold, initial=-math.inf)
    for places in range(4, 17):
        if next_lower < float(text := _rounded_down(threshold, places)) <= threshold:
            return text
    return repr(threshold)


def checked_miss_cost(miss_cost: object) -> float:
    cost = to_number(miss_cost, option_name("miss_cost"))
    if not 0 < cost <= MAX_MISS_COST:
        raise InputError(
            "{option} cannot be {cost:g}. Give the number of false alarms that cost as much as one "
            "miss: above 0, and at most {limit:,}.",
            option=option_name("miss_cost"),
            cost=cost,
            limit=MAX_MISS_COST,
        )
    return cost


def _meeting_floors(curve: Curve, floors: Floors) -> Flags:
    """Flag the thresholds that reach both floors. It is an error if none does."""
    allowed = np.ones(len(curve), bool)
    for rate, floor in floors.by_rate().items():
        values = getattr(curve, rate)
        reachable, allowed = values[allowed], allowed & (values >= floor)
        if not allowed.any():
            template = _UNREACHABLE[rate]
            if rate == "recall" and floors.min_precision is not None:
                template = _UNREACHABLE["both"]
            best = _rounded_down(float(np.nanmax(reachable, initial=0)), 4)
            cause = Message(template, floor=floor, precision=floors.min_precision, best=best)
            raise _refusal(curve, cause)
    return allowed


def _assured(curve: Curve, trials: Trials, rate: str, floor: float, assurance: float) -> range:
    """Find the thresholds that assure a floor, or say how much data that would take."""
    estimate = trials.estimate(rate, curve.thresholds)
    if walk := assured_range(estimate, rate, floor, assurance):
        return walk
    count = int(np.count_nonzero(trials.is_true))
    remedy = Message("Lower the floor.")
    if (needed := count * growth_needed(estimate, rate, floor, assurance)) < math.inf:
        step = 10 ** max(len(str(int(needed))) - 2, 0)
        remedy = Message(
            "It would take about {needed:,} like them. Add data, or lower the floor.",
            needed=math.ceil(needed / step) * step,
        )
    cause = Message(
        "The data is too small to assure {floor} with {level:g}% confidence. True cases: "
        "{count:,}. {remedy}",
        floor=option(f"min_{rate}", floor),
        level=100 * assurance,
        count=count,
        remedy=remedy,
    )
    raise _refusal(curve, cause)


def _cheapest(curve: Curve, miss_cost: float, allowed: Flags, may_keep_nothing: bool) -> float:
    costs = np.where(allowed, curve.fp + miss_cost * curve.fn, math.inf)
    # Rounding must not decide a tie.
    limit = costs.min() * (1 + 1e-13)
    if may_keep_nothing and miss_cost * curve.support * (1 + 1e-13) < costs.min():
        highest = float(curve.thresholds[0])
        return max(round(highest + 1e-4, 4), math.nextafter(highest, math.inf))
    return float(curve.thresholds[np.argmax(costs <= limit)])


def _refusal(curve: Curve, cause: Message) -> InputError:
    if curve.label is None:
        return InputError(cause)
    return InputError("For class {label!r}: {cause}", label=curve.label, cause=cause)


def _rounded_down(value: float, places: int) -> str:
    rounded = Decimal(repr(value)).quantize(Decimal(10) ** -places, ROUND_FLOOR)
    return format(rounded.normalize(), "f")
