"""A few images, on which other readings of the input can be tried cheaply."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.sorting import count_earlier_equals, starts_run
from hitmiss.detection.inputs.join.images import pair_images
from hitmiss.detection.inputs.join.units import ImageFacts, scale_table
from hitmiss.detection.inputs.scene import AnyObjects, Objects, Scene, Truths, find_pairs
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.shapes import Pairs, Shapes

HEALTHY_SHARE = 0.6
"""Of the confident predictions. Where this many match, nothing is mixed up."""

_SAMPLE_IMAGES = 60
_CONFIDENT_PER_IMAGE = 30
_IOU = 0.5


class Trial(NamedTuple):
    """How one reading of the sample fares."""

    confident: int
    pairs: Pairs
    """Each confident prediction that lies on a truth of any class, with the best such truth."""
    hits: int
    """How many lie on a truth of their own class."""


@dataclass(frozen=True)
class Reading:
    truth_boxes: str
    pred_boxes: str
    score_first: bool = False
    """`class score x y w h` in 0-1 looks just like YOLO's `class x y w h score`."""


class Sample:
    def __init__(self, scene: Scene, truth: ObjectColumns, predictions: ObjectColumns) -> None:
        self.scene, self.truth, self.predictions = scene, truth, predictions
        self._truths_per_image = np.bincount(scene.truths.image, minlength=len(scene.images))
        has_both = np.zeros(len(scene.images), bool)
        has_both[scene.predictions.image] = True
        eligible = np.flatnonzero(has_both & (self._truths_per_image > 0))
        self.images = eligible[:: max(len(eligible) // _SAMPLE_IMAGES, 1)]
        chosen = np.zeros(len(scene.images), bool)
        chosen[self.images] = True
        self._true_rows = np.flatnonzero(chosen[scene.truths.image])
        self._rows = np.flatnonzero(chosen[scene.predictions.image])
        self.true = scene.truths.take(self._true_rows)
        self.predicted = scene.predictions.take(self._rows)
        self.written_labels = predictions.labels.codes[self._rows]

    def as_read(self, labels: Ints | None = None) -> Trial:
        predicted = self.predicted if labels is None else replace(self.predicted, label=labels)
        return self._trial(self.true, predicted, predicted.score)

    def reread(self, reading: Reading, scales: Floats) -> Trial:
        """For upright boxes, whose numbers can be read in several ways."""
        written = cast(UprightBoxes, self.predictions.shapes).take(self._rows)
        boxes, scores = written.read_as(reading.pred_boxes), self.predicted.score
        if reading.score_first:
            numbers = np.column_stack([written.coordinates[:, 1:], scores])
            boxes, scores = replace(boxes, coordinates=numbers), written.coordinates[:, 0]
        true = self.truth.shapes.take(self._true_rows).read_as(reading.truth_boxes)
        if true.is_normalized and boxes.is_normalized:
            scales = np.ones_like(scales)
        sides = _with_shapes(self.true, true, scales), _with_shapes(self.predicted, boxes, scales)
        return self._trial(*sides, scores)

    def scales(self) -> Floats:
        facts = ImageFacts(self.truth, self.predictions, pair_images(*self.sides).truth_of)
        sizes = facts.sizes([self.scene.images[index] for index in self.images.tolist()])
        return scale_table(self.scene.images, sizes)

    @property
    def sides(self) -> tuple[ObjectColumns, ObjectColumns]:
        return self.truth, self.predictions

    def _trial(self, true: Truths, predicted: Objects, scores: Floats) -> Trial:
        """Confident are the best predictions of an image, as many as it has truths."""
        order = np.argsort(-scores, kind="stable")
        image = predicted.image[order]
        room = np.minimum(self._truths_per_image[image], _CONFIDENT_PER_IMAGE)
        rows = order[count_earlier_equals(image) < room]
        pairs = find_pairs(predicted.take(rows), true, _IOU)
        pairs = pairs._replace(prediction=rows[pairs.prediction])
        same = predicted.label[pairs.prediction] == true.label[pairs.truth]
        hits = len(set(pairs.prediction[same].tolist()))
        pairs = pairs.take(np.lexsort((-pairs.iou, pairs.prediction)))
        return Trial(len(rows), pairs.take(starts_run(pairs.prediction)), hits)


def _with_shapes(objects: AnyObjects, shapes: Shapes, scales: Floats) -> AnyObjects:
    """Without a size, a box in 0-1 becomes NaN and matches nothing."""
    in_pixels = shapes.scaled(scales[objects.image]) if shapes.is_normalized else shapes
    return replace(objects, shapes=in_pixels)
