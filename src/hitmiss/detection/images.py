"""A detector's images, and the shapes on them, as a report sees them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.detection.analysis.cells import NO_BOX
from hitmiss.detection.inputs.scene import Objects, Predictions, Scene
from hitmiss.geometry.shapes import Outline, Shapes
from hitmiss.report.views.examples import ImageView, Role, Shape, Size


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
        corners = [side.shapes.bounds()[:, 2:].max(axis=0, initial=1) for side in sides]
        width, height = np.max(corners, axis=0).tolist()
        return width, height


@dataclass(frozen=True, slots=True)
class RowTracer:
    """Equal for one shape, however often it is asked for."""

    shapes: Shapes
    row: int

    def __call__(self) -> Outline | None:
        return self.shapes.outline(self.row)


def has_outlines(shapes: Shapes) -> bool:
    return type(shapes).outline is not Shapes.outline


def shapes_at(scene: Scene, side: Objects, rows: Ints) -> list[Shape | None]:
    """None for NO_BOX."""
    present = rows[rows != NO_BOX]
    role: Role = "predicted" if isinstance(side, Predictions) else "truth"
    scores = (
        side.score[present].tolist() if isinstance(side, Predictions) else [None] * len(present)
    )
    is_traced, bounds = has_outlines(side.shapes), side.shapes.take(present).bounds().tolist()
    columns = zip(present.tolist(), side.label[present].tolist(), bounds, scores, strict=True)
    shapes = (
        Shape(
            role,
            scene.labels[label],
            tuple(box),
            RowTracer(side.shapes, row) if is_traced else None,
            score,
        )
        for row, label, box, score in columns
    )
    return [None if row == NO_BOX else next(shapes) for row in rows.tolist()]
