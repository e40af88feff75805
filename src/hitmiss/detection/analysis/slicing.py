"""The match of some images alone. Images are matched apart, so nothing is redone."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from hitmiss.base.arrays import Ints, running_total
from hitmiss.base.sorting import stable_order
from hitmiss.detection.inputs.scene import LeftOut, Rows
from hitmiss.detection.matching.match import Match
from hitmiss.detection.matching.ranking import PredictionOrder
from hitmiss.geometry.candidates import ranges
from hitmiss.geometry.shapes import Pairs

AnyRows = TypeVar("AnyRows", bound=Rows)


class _RowsByImage:
    def __init__(self, image: Ints, images: int) -> None:
        self._order, self._counts = stable_order(image), np.bincount(image, minlength=images)
        self._starts = running_total(self._counts)

    def on(self, images: Ints) -> Ints:
        """The rows of these images, in their own order."""
        rows = self._order[ranges(self._starts[images], self._counts[images])]
        # A merge sort only has to join the images' runs.
        rows.sort(kind="stable")
        return rows


class Slicer:
    """Finds each image's rows once. A slice then takes time for its own rows only."""

    def __init__(self, match: Match) -> None:
        scene, images = match.scene, len(match.scene.images)
        self._match = match
        self._truths = _RowsByImage(scene.truths.image, images)
        self._predictions = _RowsByImage(scene.predictions.image, images)
        self._pairs = _RowsByImage(scene.truths.image[match.pairs.truth], images)
        labelled = np.zeros(0, np.int64) if scene.image_labels is None else scene.image_labels.image
        self._image_labels = _RowsByImage(labelled, images)

    def on_images(self, images: Ints) -> Match:
        """`images` are positions, which rise. Images and rows are numbered anew."""
        match, scene = self._match, self._match.scene

        def taken(side: AnyRows, rows: Ints) -> AnyRows:
            side = side.take(rows)
            return replace(side, image=images.searchsorted(side.image))

        truths, predictions = self._truths.on(images), self._predictions.on(images)
        labels, left_out = scene.image_labels, scene.left_out
        scene = replace(
            scene,
            truths=taken(scene.truths, truths),
            predictions=taken(scene.predictions, predictions),
            images=tuple(map(scene.images.__getitem__, images.tolist())),
            image_labels=None if labels is None else taken(labels, self._image_labels.on(images)),
            left_out=left_out and LeftOut(*(counts[images] for counts in left_out)),
        )
        ranking = PredictionOrder(
            match.ranking.overall[predictions].argsort(),
            match.ranking.position[predictions].argsort(),
            running_total(np.bincount(scene.predictions.label, minlength=len(scene.labels))),
            match.place[predictions],
        )
        rows = self._pairs.on(images)
        prediction, truth, iou = match.pairs.take(rows)
        pairs = Pairs(predictions.searchsorted(prediction), truths.searchsorted(truth), iou)
        return Match(
            scene, match.protocol, ranking, pairs, match.matched[:, rows], match.absorbed[rows]
        )
