"""How sure it is that precision or recall holds a floor on other data of the same kind.

The bound is one-sided Clopper-Pearson on an effective sample size, since the objects on one image
succeed and fail together.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, starts_run, to_number
from hitmiss.base.errors import InputError
from hitmiss.base.language import option_name
from hitmiss.metrics.rates import ratio

DEFAULT_ASSURANCE = 0.95

_SEARCH_PENALTY = 50
"""The best of many thresholds is partly lucky, so a walk starts there only at a lower risk."""


class Floors(NamedTuple):
    """What a threshold has to reach. The names are those of the keywords and the settings."""

    min_precision: float | None = None
    min_recall: float | None = None
    assurance: float | None = None

    def checked(self) -> Self:
        precision, recall, assurance = (
            None if value is None else to_number(value, option_name(keyword))
            for keyword, value in self._asdict().items()
        )
        floors = type(self)(precision, recall, assurance)
        for rate, floor in floors.by_rate().items():
            if not 0 <= floor <= 1:
                raise InputError(
                    "{option} cannot be {floor:g}. Give a share from 0 to 1.",
                    option=option_name(f"min_{rate}"),
                    floor=floor,
                )
        if assurance is not None:
            checked_assurance(assurance)
            if not floors.by_rate():
                raise InputError("--assurance needs a floor: --min-precision or --min-recall.")
            if 1 in (precision, recall):
                raise InputError("No amount of data assures a floor of 1. Give one such as 0.99.")
        return floors

    def by_rate(self) -> dict[str, float]:
        floors = {"precision": self.min_precision, "recall": self.min_recall}
        return {rate: floor for rate, floor in floors.items() if floor is not None}


def checked_assurance(assurance: object) -> float:
    level = to_number(assurance, option_name("assurance"))
    if not 0.5 <= level < 1:
        raise InputError(
            "--assurance cannot be {level:g}. Give a share from 0.5 to under 1, such as 0.95.",
            level=level,
        )
    return level


class Estimate(NamedTuple):
    """A rate at each of some thresholds, and how many independent trials it is worth."""

    rate: Floats
    size: Floats

    def lower_bound(self, assurance: float) -> Floats:
        from scipy.special import betaincinv

        hits = self.rate * self.size
        bound: Floats = betaincinv(hits, self.size - hits + 1, 1 - assurance)
        return np.where(hits == 0, 0, bound)

    def risk(self, floor: float) -> Floats:
        """Give 1 minus the assurance at which the bound is `floor`. Under the floor it is 1."""
        from scipy.special import betainc

        risk, rows = np.ones(len(self.rate)), (self.rate >= floor) & (self.rate > 0)
        hits = (self.rate * self.size)[rows]
        risk[rows] = betainc(hits, self.size[rows] - hits + 1, floor)
        return risk if floor else np.zeros(len(risk))


class Trials(NamedTuple):
    """Every prediction of a curve, and with the score -inf every truth that none finds."""

    scores: Floats
    is_true: Flags
    units: Ints | None = None
    """The image or sample of each row, where rows share them."""
    weights: Array | None = None

    def estimate(self, rate: str, thresholds: Floats) -> Estimate:
        """Work out "precision" or "recall" at each threshold.

        With k hits of m on each unit, the variance of p = Σk / Σm is Σ(k − p·m)² / (Σm)².
        """
        order = np.argsort(-self.scores, kind="stable")
        if rate == "recall":
            order = order[self.is_true[order]]
        kept = np.searchsorted(-self.scores[order], -thresholds, "right")
        units = None if self.units is None else self.units[order]
        m = np.ones(len(order)) if self.weights is None else self.weights[order].astype(float)
        k = m * self.is_true[order]
        k_before, m_before = _sums_before(k, units), _sums_before(m, units)

        def total(steps: Floats, rows: Ints = kept) -> Floats:
            sums: Floats = np.append(0, np.cumsum(steps))[rows]
            return sums

        if rate == "recall":
            # Every truth counts, whatever the threshold keeps.
            counted = np.full(len(kept), len(order))
            km = total(k * (m if units is None else np.bincount(units, m)[units]))
        else:
            counted, km = kept, total(k * m_before + k_before * m + k * m)
        kk, mm = total(k * (2 * k_before + k)), total(m * (2 * m_before + m), counted)
        count = total(m, counted)
        p = ratio(total(k), count)
        # Without weights, this is the count.
        most = ratio(count**2, total(m * m, counted))
        spread = kk - 2 * p * km + p * p * mm
        size = ratio(p * (1 - p) * count**2, np.where(spread > 1e-12 * mm, spread, 0))
        return Estimate(p, np.fmin(size, most))


def assured_range(estimate: Estimate, rate: str, floor: float, assurance: float) -> range:
    """Walk from where the floor is easiest, and stop before the first threshold that fails.

    The range of thresholds runs in the direction of the walk, and is empty if its start fails.
    """
    risk, allowed = estimate.risk(floor), 1 - assurance
    if rate == "recall":
        walk = range(len(risk) - 1, -1, -1)
    elif risk.min() <= allowed / _SEARCH_PENALTY:
        # One early false alarm must not end a walk that more predictions clearly support.
        walk = range(int(risk.argmin()), len(risk))
    else:
        could_pass = floor**estimate.size <= allowed
        walk = range(int(could_pass.argmax()), len(risk))
    fails = risk[walk.start :: walk.step] > allowed
    return walk[: fails.argmax()] if fails.any() else walk


def growth_needed(estimate: Estimate, rate: str, floor: float, assurance: float) -> float:
    """Give how many times more data with the same rates would assure a floor, or infinity."""
    best = len(estimate.rate) - 1 if rate == "recall" else int(estimate.risk(floor).argmin())
    p, factors = estimate.rate[best], 1.03 ** np.arange(1, 500)
    allowed = (1 - assurance) / (1 if rate == "recall" or p == 1 else _SEARCH_PENALTY)
    passes = (
        Estimate(np.full(len(factors), p), estimate.size[best] * factors).risk(floor) <= allowed
    )
    return float(factors[passes.argmax()]) if passes.any() else math.inf


def _sums_before(values: Floats, units: Ints | None) -> Floats:
    """Add up, for each row, the earlier rows of its unit."""
    sums = np.zeros(len(values))
    if units is not None and len(values):
        order = np.argsort(units, kind="stable")
        before = np.cumsum(values[order]) - values[order]
        sums[order] = before - np.maximum.accumulate(np.where(starts_run(units[order]), before, 0))
    return sums
