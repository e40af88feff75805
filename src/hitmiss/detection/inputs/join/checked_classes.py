"""The truth's notes on whole images and on classes, under the scene's numbers.

`class_of` gives the scene's class for each value of the truth's label column, or -1.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Key
from hitmiss.detection.inputs.scene import CheckedClasses
from hitmiss.formats.detection.columns import ObjectColumns

_RATINGS = "rcf"


def with_checked_classes(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """A class that is only known to be absent joins like the others, if anything refers to it."""
    if truth.image_labels is None:
        return truth
    known = truth.names or {*predictions.labels.values, *(predictions.names or {}).values()}
    checked = (key for key in truth.image_labels.labels.values if key in known)
    return replace(truth, labels=truth.labels.with_values(checked))


def checked_classes(
    truth: ObjectColumns, images: Sequence[Key], class_of: Ints
) -> CheckedClasses | None:
    if (given := truth.image_labels) is None:
        return None
    image = given.images.positions_in(images)
    label = np.append(class_of, -1)[given.labels.positions_in(truth.labels.values)]
    rows = np.flatnonzero((image >= 0) & (label >= 0))
    return CheckedClasses(image, label, given.incomplete).take(rows)


def frequencies(truth: ObjectColumns, class_of: Ints, classes: int) -> tuple[str, ...]:
    """Classes that were merged are as frequent as the most frequent of them."""
    if not truth.frequencies:
        return ()
    ratings = zip(map(truth.frequencies.get, truth.labels.values), class_of.tolist(), strict=True)
    ranked = sorted((_RATINGS.index(rating), index) for rating, index in ratings if rating)
    rank_of = {index: rank for rank, index in ranked}
    return tuple(_RATINGS[rank_of.get(index, 0)] for index in range(classes))
