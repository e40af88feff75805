"""A detector's examples for a report: any cell's objects at any threshold, and their images."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from hitmiss.base.arrays import Ints, running_total
from hitmiss.base.sorting import count_earlier_equals, stable_order
from hitmiss.detection.analysis.cells import NO_BOX, Entries, values_at
from hitmiss.detection.inputs.scene import Objects, Scene
from hitmiss.report.views.examples import Cell, Example, ExampleKey, ImageView, Shape, Size


class ObjectExamples:
    """A key is the negated score, the image, the prediction's row, the truth's, and their IoU."""

    def __init__(self, scene: Scene, entries_at: Callable[[float | None], Entries]) -> None:
        self._scene, self._entries_at = scene, entries_at

    def keys(
        self, score: float | None, cells: Sequence[Cell], limit: int
    ) -> dict[Cell, list[ExampleKey]]:
        entries, size = self._entries_at(score), len(self._scene.labels) + 1
        unsure = -values_at(self._scene.predictions.score, entries.prediction, -np.inf)
        order = np.lexsort((entries.prediction, entries.image, unsure))
        cell_of = entries.truth_class * size + entries.predicted_class
        rows = order[count_earlier_equals(cell_of[order]) < limit]
        # NaN would not equal itself.
        ious = np.nan_to_num(entries.iou, nan=-1)
        columns = (unsure, entries.image, entries.prediction, entries.truth, ious)
        keys = zip(*(column[rows].tolist() for column in columns), strict=True)
        found: dict[Cell, list[ExampleKey]] = {}
        for cell, key in zip(cell_of[rows].tolist(), keys, strict=True):
            found.setdefault(divmod(cell, size), []).append(key)
        return {cell: found[cell] for cell in cells if cell in found}

    def describe(self, keys: Sequence[ExampleKey]) -> list[Example]:
        scene = self._scene
        predictions, truths = (np.array([key[side] for key in keys], np.int64) for side in (2, 3))
        predicted = _shapes(scene, scene.predictions, predictions[predictions != NO_BOX])
        true = _shapes(scene, scene.truths, truths[truths != NO_BOX])
        return [
            Example(
                score=None if prediction == NO_BOX else -unsure,
                image=image,
                truth=true.get(truth),
                predicted=predicted.get(prediction),
                iou=None if iou < 0 else iou,
            )
            for unsure, image, prediction, truth, iou in keys
        ]


def truth_examples(scene: Scene, rows: Ints) -> list[Example]:
    """True objects alone, such as those that a model fixed."""
    shapes, images = _shapes(scene, scene.truths, rows), scene.truths.image
    return [Example(image=int(images[row]), truth=shapes[row]) for row in rows.tolist()]


class SceneImages:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    @property
    def folder(self) -> Path | None:
        return self._scene.image_folder

    @property
    def in_pixels(self) -> bool:
        return self._scene.in_pixels

    def __len__(self) -> int:
        return len(self._scene.images)

    def __getitem__(self, index: int) -> ImageView:
        image, files = self._scene.images[index], self._scene.file_names
        return ImageView(
            files.get(image, image), files.get(image, ""), self._scene.sizes.get(image)
        )

    def extent(self) -> Size:
        sides = (self._scene.truths, self._scene.predictions)
        corners = np.vstack([side.shapes.bounds()[:, 2:] for side in sides])
        width, height = corners.max(axis=0, initial=1).tolist()
        return width, height

    def truths(self, index: int, limit: int) -> list[Shape]:
        order, starts = self._truths_by_image
        rows = order[starts[index] : starts[index + 1]]
        if len(rows) > limit:
            return []
        return list(_shapes(self._scene, self._scene.truths, rows).values())

    @cached_property
    def _truths_by_image(self) -> tuple[Ints, Ints]:
        images = self._scene.truths.image
        return stable_order(images), running_total(np.bincount(images, minlength=len(self)))


def _shapes(scene: Scene, side: Objects, rows: Ints) -> dict[int, Shape]:
    """By row."""
    labels, bounds = side.label[rows].tolist(), side.shapes.take(rows).bounds().tolist()
    return {
        row: Shape(scene.labels[label], tuple(box), partial(side.shapes.outline, row))
        for row, label, box in zip(rows.tolist(), labels, bounds, strict=True)
    }
