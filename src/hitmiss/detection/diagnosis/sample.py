"""A few images, on which other readings of the input can be tried cheaply."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.columns import BoxColumns
from hitmiss.base.sorting import count_earlier_equals, starts_run
from hitmiss.detection.join.images import pair_images
from hitmiss.detection.join.units import ImageFacts, scale_table
from hitmiss.detection.layouts import is_normalized
from hitmiss.detection.overlap import Pairs, overlapping_pairs
from hitmiss.detection.scene import Objects, Scene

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
    def __init__(self, scene: Scene, truth: BoxColumns, predictions: BoxColumns) -> None:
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
        boxes, scores = self.predictions.boxes[self._rows], self.predicted.score
        if reading.score_first:
            boxes, scores = np.column_stack([boxes[:, 1:], scores]), boxes[:, 0]
        if is_normalized(reading.truth_boxes) and is_normalized(reading.pred_boxes):
            scales = np.ones_like(scales)
        true = _as(self.true, self.truth.boxes[self._true_rows], reading.truth_boxes, scales)
        return self._trial(true, _as(self.predicted, boxes, reading.pred_boxes, scales), scores)

    def scales(self) -> Floats:
        facts = ImageFacts(self.truth, self.predictions, pair_images(*self.sides).truth_of)
        sizes = facts.sizes([self.scene.images[at] for at in self.images.tolist()])
        return scale_table(self.scene.images, sizes)

    @property
    def sides(self) -> tuple[BoxColumns, BoxColumns]:
        return self.truth, self.predictions

    def _trial(self, true: Objects, predicted: Objects, scores: Floats) -> Trial:
        """Confident are the best predictions of an image, as many as it has truths."""
        order = np.argsort(-scores, kind="stable")
        image = predicted.image[order]
        room = np.minimum(self._truths_per_image[image], _CONFIDENT_PER_IMAGE)
        rows = order[count_earlier_equals(image) < room]
        pairs = overlapping_pairs(predicted.take(rows), true, least=_IOU, inclusive=False)
        pairs = pairs._replace(prediction=rows[pairs.prediction])
        same = predicted.label[pairs.prediction] == true.label[pairs.truth]
        hits = len(set(pairs.prediction[same].tolist()))
        pairs = pairs.take(np.lexsort((-pairs.iou, pairs.prediction)))
        return Trial(len(rows), pairs.take(starts_run(pairs.prediction)), hits)


def _as(objects: Objects, boxes: Floats, box_format: str, scales: Floats) -> Objects:
    """Without a size, a box in 0-1 becomes NaN and matches nothing."""
    scaled = boxes * scales[objects.image] if is_normalized(box_format) else boxes
    return Objects(objects.image, objects.label, scaled, box_format.removesuffix("n"))
