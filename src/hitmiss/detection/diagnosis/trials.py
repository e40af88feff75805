"""A few images, on which other readings of the input can be tried cheaply."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, count_earlier_equals, starts_run
from hitmiss.base.categorical import Key
from hitmiss.detection.image_pairing import pair_images
from hitmiss.detection.image_sizes import ImageFacts, size_table
from hitmiss.detection.scene import AnyObjects, Objects, Scene, Truths, find_pairs
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.building import boxes_from_numbers, boxes_of
from hitmiss.geometry.shapes import Pairs, Shapes, some_rows

HEALTHY_SHARE = 0.6
"""Of the confident predictions. Where this many match, no layout or class is mixed up."""
IOU = 0.5
TIGHT_IOU = 0.75

_SAMPLE_IMAGES = 60
_CONFIDENT_PER_IMAGE = 30


class Trial(NamedTuple):
    """How one reading of the sample fares."""

    confident: int
    pairs: Pairs
    """Each confident prediction that lies on a truth of any class, with the best such truth."""
    hits: int
    """How many lie on a truth of their own class."""


class Reading(NamedTuple):
    """One way to read the numbers of both sides."""

    truth_boxes: str | None = None
    """None leaves a side as it was read."""
    pred_boxes: str | None = None
    score_first: bool = False
    """`class score x y w h` in 0-1 looks just like YOLO's `class x y w h score`."""


class Sample:
    """Evenly spaced images that have both truths and predictions."""

    def __init__(
        self, scene: Scene, truth: ObjectColumns, predictions: ObjectColumns, class_groups: Ints
    ) -> None:
        """`class_groups` has a row for each side, in which classes of one number count as one."""
        self.scene, self.truth, self.predictions = scene, truth, predictions
        self.class_groups = class_groups
        labelled = ~scene.truths.shapes.unlabelled()
        self.truths_per_image = np.bincount(
            scene.truths.image[labelled], minlength=len(scene.images)
        )
        is_predicted = np.zeros(len(scene.images), bool)
        is_predicted[scene.predictions.image] = True
        has_both = is_predicted & (self.truths_per_image > 0)
        self.images = some_rows(np.flatnonzero(has_both), _SAMPLE_IMAGES)
        chosen = np.zeros(len(scene.images), bool)
        chosen[self.images] = True
        self._true_rows = np.flatnonzero(chosen[scene.truths.image] & labelled)
        self._rows = np.flatnonzero(chosen[scene.predictions.image])
        self.true = scene.truths.take(self._true_rows)
        self.predicted = scene.predictions.take(self._rows)
        self.written_labels = predictions.labels.codes[self._rows]
        self.confident_rows = self.most_confident(self.predicted.score, self.predicted.image)

    @property
    def sides(self) -> tuple[ObjectColumns, ObjectColumns]:
        return self.truth, self.predictions

    @cached_property
    def written(self) -> tuple[Shapes, Shapes]:
        """Both sides' shapes as they stand in the input, before any scaling."""
        return self.truth.shapes.take(self._true_rows), self.predictions.shapes.take(self._rows)

    @cached_property
    def true_bounds(self) -> Truths:
        return self.true.as_bounds()

    @cached_property
    def predicted_bounds(self) -> Objects:
        return self.predicted.as_bounds()

    @cached_property
    def declared_sizes(self) -> Floats:
        """(images of the scene, 2): the sample's widths and heights. NaN where unknown."""
        return self._size_table(self.scene.sizes)

    @cached_property
    def sizes(self) -> Floats:
        """The same, with those that the image files and the user give."""
        if not np.isnan(self.declared_sizes[self.images]).any():
            return self.declared_sizes
        facts = ImageFacts(self.truth, self.predictions, pair_images(*self.sides).known_of)
        return self._size_table(facts.sizes(self._image_ids))

    def most_confident(self, scores: Floats, image: Ints) -> Ints:
        """List the best predictions of each image, as many as it has truths."""
        order = np.argsort(-scores, kind="stable")
        room = np.minimum(self.truths_per_image[image[order]], _CONFIDENT_PER_IMAGE)
        rows: Ints = order[count_earlier_equals(image[order]) < room]
        return rows

    def as_read(self) -> Trial:
        return self.trial(self.true, self.predicted, self.confident_rows)

    def reread(self, reading: Reading) -> Trial:
        """Try the same numbers in other layouts."""
        true, rows = self.written[0], self.confident_rows
        true = true if reading.truth_boxes is None else true.read_as(reading.truth_boxes)
        if reading.score_first:
            written = boxes_of(self.written[1]).coordinates
            rows = self.most_confident(written[:, 0], self.predicted.image)
            numbers = np.column_stack([written[rows, 1:], self.predicted.score[rows]])
            found: Shapes = boxes_from_numbers(numbers, str(reading.pred_boxes))
        else:
            found = self.written[1].take(rows)
            found = found if reading.pred_boxes is None else found.read_as(reading.pred_boxes)
        is_normalized = true.is_normalized and found.is_normalized and not true.needs_pixels
        sizes = np.ones_like(self.sizes) if is_normalized else self.sizes
        confident = _with_shapes(self.predicted.take(rows), found, sizes)
        return self.trial(_with_shapes(self.true, true, sizes), confident, np.arange(len(rows)))

    @property
    def _image_ids(self) -> list[Key]:
        return [self.scene.images[index] for index in self.images.tolist()]

    def _size_table(self, sizes: Mapping[Key, tuple[float, float]]) -> Floats:
        table = np.full((len(self.scene.images), 2), np.nan)
        table[self.images] = size_table(self._image_ids, sizes)
        return table

    def trial(self, true: Truths, predicted: Objects, rows: Ints) -> Trial:
        """Try these `rows` of the predictions."""
        pairs = find_pairs(predicted.take(rows), true, IOU)
        pairs = pairs._replace(prediction=rows[pairs.prediction])
        true_groups, groups = self.class_groups
        same = groups[predicted.label[pairs.prediction]] == true_groups[true.label[pairs.truth]]
        return Trial(len(rows), _best_of_each(pairs), len(set(pairs.prediction[same].tolist())))


def best_pairs(predicted: Objects, true: Truths, min_iou: float) -> Pairs:
    """Pair each prediction that lies on a truth of any class with the best such truth."""
    return _best_of_each(find_pairs(predicted, true, min_iou))


def chance_of(successes: int, tries: int, rate: float) -> float:
    """Give the probability of at least so many successes, if each try has this rate."""
    if successes <= 0 or rate >= 1:
        return 1.0
    logs = (
        math.lgamma(tries + 1)
        - math.lgamma(count + 1)
        - math.lgamma(tries - count + 1)
        + count * math.log(rate)
        + (tries - count) * math.log1p(-rate)
        for count in range(successes, tries + 1)
    )
    return sum(map(math.exp, logs))


def _best_of_each(pairs: Pairs) -> Pairs:
    pairs = pairs.take(np.lexsort((-pairs.iou, pairs.prediction)))
    return pairs.take(starts_run(pairs.prediction))


def _with_shapes(objects: AnyObjects, shapes: Shapes, sizes: Floats) -> AnyObjects:
    """Replace the shapes, in pixels. Without a size, one in 0-1 becomes NaN and matches nothing."""
    in_pixels = shapes.scaled(sizes[objects.image]) if shapes.is_normalized else shapes
    if (placed := objects.shapes.stated_image_sizes()) is not None:
        in_pixels = in_pixels.on_images(placed, str)
    return replace(objects, shapes=in_pixels)
