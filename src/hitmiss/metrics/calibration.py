"""Whether a score of 0.8 means right 80% of the time."""

from dataclasses import dataclass

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, read_only
from hitmiss.base.errors import InputError
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.rates import average, ratio
from hitmiss.report.display import Plottable
from hitmiss.report.table import Table, table_blocks
from hitmiss.report.views import Reliability, Section

MAX_BINS = 10_000

# Probabilities saved in low precision overshoot a little.
_SLACK = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Plottable):
    """The reliability curve: equal bins of score, filled as scikit-learn fills them."""

    edges: Floats
    """The scores that bound the bins: one more than there are bins."""
    counts: Array
    """How many predictions each bin holds."""
    mean_score: Floats
    """The mean score of each bin's predictions."""
    hit_rate: Floats
    """The share of each bin's predictions that are right."""

    @property
    def ece(self) -> float:
        """Expected calibration error: the gap between score and hit rate, weighted by count."""
        return average(np.abs(self.hit_rate - self.mean_score), self.counts)

    def to_table(self) -> Table:
        """The bins as rows.

        Returns:
            The columns `low`, `high`, `count`, `mean_score` and `hit_rate`.
        """
        return Table(
            {
                "low": self.edges[:-1],
                "high": self.edges[1:],
                "count": self.counts,
                "mean_score": self.mean_score,
                "hit_rate": self.hit_rate,
            }
        )

    def _view(self) -> Reliability:
        filled = self.counts > 0
        bins = self.mean_score[filled], self.hit_rate[filled], self.counts[filled]
        return Reliability(*bins, self.ece)

    def _printed_sections(self) -> list[Section]:
        return [Section("calibration", "", [repr(self), *table_blocks(self.to_table())])]

    def __repr__(self) -> str:
        return f"<Calibration in {len(self.counts)} bins, ECE {self.ece:.4f}>"


def calibrate(scores: Floats, right: Flags, weights: Array | None, bins: int) -> Calibration:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= MAX_BINS:
        raise InputError(
            "bins cannot be {bins!r}. Give a whole number from 1 to {limit:,}.",
            bins=bins,
            limit=MAX_BINS,
        )
    if not are_probabilities(scores):
        raise InputError(
            "Calibration needs scores from 0 to 1, but these run from {low:g} to {high:g}. Turn "
            "them into probabilities first.",
            low=scores.min(),
            high=scores.max(),
        )
    edges = np.arange(bins + 1) / bins
    # scikit-learn's edges, whose last bit decides the bin of a score such as 5/6.
    bin_of = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], scores)
    counts = sum_by(bin_of, weights, bins)
    mean_score, hit_rate = (
        ratio(np.bincount(bin_of, values if weights is None else values * weights, bins), counts)
        for values in (scores, right)
    )
    return Calibration(*map(read_only, (edges, counts, mean_score, hit_rate)))


def are_probabilities(scores: Array) -> bool:
    return bool(scores.min(initial=0) >= -_SLACK and scores.max(initial=1) <= 1 + _SLACK)
