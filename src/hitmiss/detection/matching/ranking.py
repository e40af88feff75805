"""The order of predictions: by falling score, then by image, then by row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hitmiss.base.arrays import Flags, Ints, running_total
from hitmiss.base.sorting import (
    falling_order,
    inverse,
    narrowed,
    places_in_runs,
    stable_order,
    starts_run,
)
from hitmiss.detection.inputs.scene import Predictions


@dataclass(frozen=True, eq=False)
class PredictionOrder:
    order: Ints
    """All rows, best first."""
    by_class: Ints
    """The rows of one class after another, each best first."""
    class_starts: Ints
    """Where each class starts in `by_class`, and where the last one ends."""
    place: Ints
    """Each row's place, from 0, among those of its image and class."""

    @cached_property
    def position(self) -> Ints:
        """Where each row stands in `by_class`."""
        return narrowed(inverse(self.by_class))

    @cached_property
    def overall(self) -> Ints:
        """Where each row stands in `order`."""
        return narrowed(inverse(self.order))

    def within(self, cap: int | None) -> Flags:
        return self.place < min(cap or len(self.place), len(self.place))

    def best_first(self, chosen: Flags) -> Ints:
        return self.order[chosen[self.order]]


def rank(predictions: Predictions, classes: int) -> PredictionOrder:
    """Each sort is stable, so each keeps the order of the one before within its own key."""
    if (predictions.image[1:] >= predictions.image[:-1]).all():
        order = falling_order(predictions.score)
    else:
        by_image = stable_order(predictions.image)
        order = by_image[falling_order(predictions.score[by_image])]
    # Narrow columns stay in the cache while they are read out of order.
    image, label = (
        column.astype(np.min_scalar_type(column.max(initial=0)))
        for column in (predictions.image, predictions.label)
    )
    by_class = order[stable_order(label[order])]
    by_group = by_class[stable_order(image[by_class])]
    place = places_in_runs(starts_run(image[by_group]) | starts_run(label[by_group]), by_group)
    class_starts = running_total(np.bincount(predictions.label, minlength=classes))
    return PredictionOrder(order, by_class, class_starts, narrowed(place))
