"""Per-class counts, and their three averages."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from hitmiss.base.arrays import Flags
from hitmiss.base.coded import Key, KeyIndex
from hitmiss.metrics.rates import AveragedRates, CountedRates, Counts, checked_zero_division
from hitmiss.report.display import Plottable
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.sections import Section


class Tally(Plottable):
    """What every kind of confusion matrix offers: `matrix[label]`, micro, macro and weighted."""

    def __init__(
        self, labels: Sequence[Key], per_class: Counts, averaged: Flags, zero_division: float
    ) -> None:
        self._labels = tuple(labels)
        self._per_class = per_class
        self._averaged = averaged
        self._zero_division = checked_zero_division(zero_division)

    @property
    def labels(self) -> list[Key]:
        """The classes, without background."""
        return list(self._labels)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._labels)

    def __getitem__(self, label: Key) -> CountedRates:
        position = self._find_class(label)
        return CountedRates(*(column[position].item() for column in self._per_class))

    @property
    def micro(self) -> CountedRates:
        """The rates of the counts summed over all classes."""
        return CountedRates(*(column.sum().item() for column in self._per_class))

    @property
    def macro(self) -> AveragedRates:
        """The plain mean of the per-class rates."""
        return AveragedRates(self._averaged_counts(), None, self._zero_division)

    @property
    def weighted(self) -> AveragedRates:
        """The mean of the per-class rates, weighted by support."""
        counts = self._averaged_counts()
        return AveragedRates(counts, counts.tp + counts.fn, self._zero_division)

    def _view(self) -> MatrixView:
        """Each class against the rest, for a kind that has no cells of its own."""
        tp, fp, fn, tn = self._per_class
        dense = np.column_stack([tp, fn, fp, tn])
        rows, columns = np.nonzero(dense)
        return MatrixView(self._labels, rows, columns, dense[rows, columns], per_label=True)

    def _printed(self) -> list[Section]:
        return [Section("matrix", "", [self._view()])]

    def _averaged_counts(self) -> Counts:
        return Counts(*(column[self._averaged] for column in self._per_class))

    @cached_property
    def _find_class(self) -> KeyIndex:
        return KeyIndex(self._labels, "class")
