"""Finding the slices of items on which a model does worse than chance can explain.

An item is set against the others of its class, and the items of one image are one witness. The
level is shared out among all slices tried, by Bonferroni's rule.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, running_total, stable_order

MIN_IMAGES = 20
"""With fewer, hardly any slice could pass."""

_LEVELS = {False: 0.04, True: 0.02}
"""For the slices of all classes, and for those within one. They overlap, so less is spent."""
_MIN_ITEMS = 10
_MIN_CLASS_ITEMS = 50
_MIN_EXCESS = 0.1
"""The share of a slice's errors that must be its own. In large data, any trifle is significant."""
_CUTS = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 0.9])


class Feature(NamedTuple):
    """A number for each item, or a position among `names`. NaN is unknown."""

    values: Array
    names: Sequence[str] = ()
    only_high: bool = False
    """Whether low values are the ordinary case, and so no weak spot."""

    def take(self, rows: Array) -> "Feature":
        return self._replace(values=self.values[rows])


class Items(NamedTuple):
    """What one figure is the mean of, such as the true objects for recall."""

    outcome: Floats
    """From 0 for wrong to 1 for right."""
    label: Ints
    image: Ints
    features: Mapping[Hashable, Feature]
    is_tested: Flags | bool = True
    """The others count in the figure, but their errors are searched among other items."""


class Slice(NamedTuple):
    """The items whose feature is at least `low` and under `high`, in one class or in all."""

    feature: Hashable
    low: float
    high: float
    label: int | None

    def scope(self, items: Items) -> Flags:
        return np.ones(len(items.label), bool) if self.label is None else items.label == self.label

    def holds(self, values: Array) -> Flags:
        return (values >= self.low) & (values < self.high)

    def covers(self, other: "Slice") -> bool:
        """Whether `other` says the same again, with other ends or of one class."""
        meet = self.low <= other.high and other.low <= self.high
        return meet and self.feature == other.feature and self.label in (None, other.label)


class Finding(NamedTuple):
    kind: int
    """Which of the searched `Items` it is about."""
    slice: Slice
    rows: Ints
    inside: float
    outside: float
    cost: float
    """The errors beyond those of like items outside the slice."""


def find_weak_spots(kinds: Sequence[Items]) -> list[Finding]:
    """Search every feature of each kind of item. The most costly finding comes first."""
    from statistics import NormalDist

    tried = [list(_tested_slices(items)) for items in kinds]
    in_class = [part.label is not None for tests in tried for _tested, part in tests]
    limits = {
        family: -NormalDist().inv_cdf(level / max(in_class.count(family), 1))
        for family, level in _LEVELS.items()
    }
    findings = []
    for kind, tests in enumerate(tried):
        passed = [(one, part) for one, part in tests if one.z > limits[part.label is not None]]
        passed.sort(key=lambda test: -test[0].fit)
        findings += _distinct(kind, kinds[kind], [part for _tested, part in passed], limits)
    return sorted(findings, key=lambda finding: -finding.cost)


class _Tested(NamedTuple):
    z: float
    loss: float
    """Per item, against like items outside."""
    fit: float
    """How much of the outcomes' variance the slice explains."""


class _Test:
    """A score test of a slice, within strata, with a variance that is robust to clusters."""

    def __init__(self, outcome: Floats, strata: Ints, image: Ints) -> None:
        self._strata, self._image = np.unique(strata, return_inverse=True)[1], image
        self._sizes = np.bincount(self._strata)
        self._losses = (np.bincount(self._strata, outcome) / self._sizes)[self._strata] - outcome
        self._variances = np.bincount(self._strata, self._losses**2) / self._sizes

    def __call__(self, inside: Flags) -> _Tested | None:
        """Test a slice, or give None if there is too little to compare."""
        counts = np.bincount(self._strata[inside], minlength=len(self._sizes))
        shares = counts / self._sizes
        spreads = counts * (1 - shares)
        total, information = self._losses[inside].sum(), spreads.sum()
        if information < _MIN_ITEMS / 2 or (variance := spreads @ self._variances) < 1e-12:
            return None
        # The larger variance counts, so a slice that fails as independent items needs no other.
        if total > math.sqrt(variance):
            by_image = np.bincount(self._image, (inside - shares[self._strata]) * self._losses)
            variance = max(variance, np.square(by_image).sum())
        return _Tested(total / math.sqrt(variance), total / information, total**2 / information)


def _tested_slices(items: Items) -> Iterator[tuple[_Tested, Slice]]:
    order = np.flatnonzero(np.broadcast_to(items.is_tested, items.label.shape))
    sizes = np.bincount(items.label[order])
    order, starts = order[stable_order(items.label[order])], running_total(sizes)
    scopes: dict[int | None, Ints] = {None: order} if len(order) else {}
    for large in np.flatnonzero((sizes >= _MIN_CLASS_ITEMS) & (sizes < len(order))).tolist():
        scopes[large] = order[starts[large] : starts[large + 1]]
    for label, rows in scopes.items():
        images = np.unique(items.image[rows], return_inverse=True)[1]
        test = _Test(items.outcome[rows], items.label[rows], images)
        for name, (values, names, only_high) in items.features.items():
            own = values[rows]
            ranges = [(code, code + 0.5) for code in range(len(names))] if names else _ranges(own)
            for part in (Slice(name, low, high, label) for low, high in ranges):
                if (part.high == math.inf or not only_high) and (tested := test(part.holds(own))):
                    yield tested, part


def _ranges(values: Array) -> list[tuple[float, float]]:
    """List the lowest and the highest 10%, 20% and 40%, and the three fifths in the middle."""
    values = np.sort(values[np.isfinite(values)])
    if not len(values) or values[0] == values[-1]:
        return []
    # Nothing lies under the least value, so a cut there moves up to the next.
    places = np.maximum((_CUTS * len(values)).astype(int), values.searchsorted(values[0], "right"))
    cuts = [_rounded(cut, values) for cut in values[places].tolist()]
    tails = [(-math.inf, cut) for cut in cuts[:3]] + [(cut, math.inf) for cut in cuts[3:]]
    return list(dict.fromkeys(tails + [pair for pair in pairwise(cuts[1:5]) if pair[0] < pair[1]]))


def _rounded(cut: float, rising: Array) -> float:
    """Round a cut as far as it moves at most 1% of the values to the other side."""
    place = rising.searchsorted(cut)
    shorter = (float(f"{cut:.{digits}g}") for digits in range(2, 18))
    return next(
        one for one in shorter if abs(rising.searchsorted(one) - place) <= len(rising) / 100
    )


def _distinct(
    kind: int, items: Items, best_first: list[Slice], limits: Mapping[bool, float]
) -> list[Finding]:
    """Keep each slice that still passes among items alike in the slices kept before it."""
    kept: list[Finding] = []
    for part in best_first:
        if any(earlier.slice.covers(part) for earlier in kept):
            continue
        scope = part.scope(items)
        inside = part.holds(items.features[part.feature].values) & scope
        count, strata = np.count_nonzero(inside), items.label.astype(np.int64)
        others = [earlier for earlier in kept if not part.covers(earlier.slice)]
        shared = ((np.count_nonzero(inside[each.rows]), len(each.rows)) for each in others)
        if any(2 * both > count + size - both for both, size in shared):
            continue
        for earlier in kept:
            strata = np.unique(strata, return_inverse=True)[1] * 2
            strata[earlier.rows] += 1
        rows = np.flatnonzero(scope & items.is_tested)
        tested = _Test(items.outcome[rows], strata[rows], items.image[rows])(inside[rows])
        if tested is None or tested.z <= limits[part.label is not None]:
            continue
        alone = _Test(items.outcome[rows], items.label[rows], items.image[rows])(inside[rows])
        cost = (alone or tested).loss * int(np.count_nonzero(inside[rows]))
        here, elsewhere = (float(items.outcome[one].mean()) for one in (inside, scope & ~inside))
        if here < elsewhere and cost >= _MIN_EXCESS * (1 - here) * count:
            finding = Finding(kind, part, np.flatnonzero(inside), here, elsewhere, cost)
            kept = [*others, finding]
    return kept
