"""What a classifier's weak spots are sought in: its samples, or each of their labels."""

from collections.abc import Callable, Sequence

import numpy as np

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.language import N_
from hitmiss.classification.samples import MultiLabel, Samples
from hitmiss.metrics.weak_spots import Items
from hitmiss.report.views import Example
from hitmiss.results.weak_spots import Outcomes


def sample_outcomes(samples: Samples, show: Callable[[Ints], Sequence[Example]]) -> list[Outcomes]:
    """Give the items of accuracy or, with several labels per sample, of recall and precision.

    Each sample counts once, unless its weight is 0.
    """
    counted = np.ones(len(samples), bool) if samples.weights is None else samples.weights > 0
    if not isinstance(samples, MultiLabel):
        rows = np.flatnonzero(counted)
        items = Items(samples.right()[rows].astype(float), samples.truth[rows], rows, {})
        return [Outcomes("accuracy", items, N_("{count:,} samples"), lambda some: show(rows[some]))]

    def of(figure: str, own: Flags, other: Flags) -> Outcomes:
        rows, labels = np.nonzero(own & counted[:, None])
        items = Items(other[rows, labels].astype(float), labels, rows, {})
        amount = N_("{count:,} labels of {images:,} samples")
        return Outcomes(figure, items, amount, lambda some: show(rows[some]))

    truth, predicted = samples.truth, samples.predictions
    return [of("recall", truth, predicted), of("precision", predicted, truth)]
