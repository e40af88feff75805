"""A result that also knows what happened on each image or sample."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

from hitmiss.base.arrays import Flags
from hitmiss.base.coded import Key
from hitmiss.base.display import Reportable
from hitmiss.base.table import Table
from hitmiss.metrics.resampling import Bootstrap, Resampler
from hitmiss.results.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ItemizedResult(Result, Reportable):
    """Counts with the items behind them, which give examples, slices and intervals."""

    @abstractmethod
    def examples(self, *, truth: Key | None, predicted: Key | None) -> Table:
        """Exactly what one cell of the matrix counts."""

    @abstractmethod
    def slice(self, items: Any, /) -> Self:
        """The full result for some of the images or samples."""

    @abstractmethod
    def group_by(self, groups: Any) -> dict[Any, Self]:
        """A full result for each value of an attribute of the images or samples."""

    def intervals(self, *, resamples: int = 1000, seed: int = 0, level: float = 0.95) -> Table:
        """Bootstrap intervals: how far each figure could move on other images or samples.

        Args:
            resamples: How often to draw the images or samples, from 20 to 100,000.
            seed: Decides the draws. The same seed gives the same intervals.
            level: The share of the resampled figures that an interval holds.

        Returns:
            The columns `metric`, `class`, `value`, `low` and `high`. `class` is None in the rows
            for the whole model.
        """
        bootstrap = Bootstrap(resamples, seed, level)
        resampler = self._resampler()
        values, samples = bootstrap.run(resampler)
        low, high = bootstrap.interval(samples)
        metrics, labels = map(list, zip(*resampler.figures, strict=True))
        return Table(
            {"metric": metrics, "class": labels, "value": values, "low": low, "high": high}
        )

    # What each task supplies to the shared code.

    @abstractmethod
    def _resampler(self) -> Resampler:
        """The figures that get intervals, at the threshold in use."""

    @abstractmethod
    def _truth_items(self) -> tuple[Table, Flags]:
        """Each true object or sample, and whether the model gets it right.

        The table holds the truth alone, so it is equal for two models of one truth.
        """
