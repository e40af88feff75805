"""What a detector's weak spots are sought in: its true objects and its predictions."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.detection.analysis.cells import NO_BOX, Entries
from hitmiss.detection.scene import Predictions, Scene, Truths
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.search import TooManyPairs, overlapping_pairs
from hitmiss.geometry.shapes import Search
from hitmiss.metrics.weak_spots import Feature, Items
from hitmiss.report.views import Example, Examples
from hitmiss.results.weak_spots import OBJECTS, PREDICTIONS, Outcomes, objects_per_image

_BORDER = 0.01
"""Of the image's side."""


def object_outcomes(scene: Scene, entries: Entries, examples: Examples) -> list[Outcomes]:
    """Give recall's items and precision's, from what the matrix counts at the threshold in use."""
    is_hit = (entries.truth_class == entries.predicted_class).astype(float)
    unknown = (np.nan, np.nan)
    sizes = [scene.sizes.get(key, unknown) if scene.in_pixels else (1, 1) for key in scene.images]

    def show(chosen: Ints, rows: Ints) -> Sequence[Example]:
        # The members stand in the order of the entries.
        return examples.describe(examples.members(None, None).keys[chosen[rows]])

    def outcomes(figure: str, side: Truths | Predictions, rows: Ints, **details: Any) -> Outcomes:
        chosen = np.flatnonzero(rows != NO_BOX)
        side = side.take(rows[chosen])
        features = _features(side, np.reshape(sizes, (-1, 2))[side.image])
        # Precision would fall wherever objects are few, even with false alarms spread evenly.
        if is_true := isinstance(side, Truths):
            features["objects"] = objects_per_image(side.image)
        items = Items(is_hit[chosen], side.label, side.image, features, **details)
        return Outcomes(figure, items, OBJECTS if is_true else PREDICTIONS, partial(show, chosen))

    # A confusion is one error, and is searched with its true object.
    is_confused = (entries.truth != NO_BOX) & (is_hit == 0)
    is_tested = ~is_confused[entries.prediction != NO_BOX]
    return [
        outcomes("recall", scene.truths, entries.truth),
        outcomes("precision", scene.predictions, entries.prediction, is_tested=is_tested),
    ]


def _features(side: Truths | Predictions, image_sizes: Floats) -> dict[Hashable, Feature]:
    bounds = side.shapes.bounds()
    with np.errstate(all="ignore"):
        width, height = (bounds[:, 2:] - bounds[:, :2]).T
        gaps = np.hstack([bounds[:, :2] / image_sizes, 1 - bounds[:, 2:] / image_sizes]).min(axis=1)
        features: dict[Hashable, Feature] = {
            "size": Feature(np.sqrt(side.area)),
            "aspect": Feature(width / height),
            "border": Feature(np.where(gaps <= _BORDER, 0, np.nan), ["touches"]),
        }
    # Where too many objects overlap to be paired, the other features are still searched.
    with suppress(TooManyPairs):
        features["overlap"] = Feature(_overlaps(np.nan_to_num(bounds), side.image), only_high=True)
    return features


def _overlaps(bounds: Floats, image: Ints) -> Floats:
    """Give each box its highest IoU with another on its image, in whole tenths."""
    boxes, groups = UprightBoxes(bounds, "xyxy"), image.astype(np.int64)
    pairs = overlapping_pairs(boxes, boxes, Search(groups, groups, boxes.areas(), 0.1))
    pairs, highest = pairs.take(pairs.prediction != pairs.truth), np.zeros(len(bounds))
    np.maximum.at(highest, pairs.prediction, np.floor(10 * pairs.iou) / 10)
    return highest
