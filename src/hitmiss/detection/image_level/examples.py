"""The images of a cell, each with its true objects and the prediction that decides it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.sorting import count_earlier_equals
from hitmiss.classification.examples import SampleExamples
from hitmiss.classification.samples import Samples
from hitmiss.detection.image_level.samples import best_predictions
from hitmiss.detection.images import shapes_at
from hitmiss.detection.matching.match import Match
from hitmiss.detection.protocols.rules import ALL_SIZES
from hitmiss.report.locale import _
from hitmiss.report.table import Table
from hitmiss.report.views.examples import Example, Shape

_TRUTHS_SHOWN = 10


class ImageExamples(SampleExamples):
    """A sample's row is its image's position in the scene."""

    def __init__(self, decided_at: Callable[[float | None], Samples], match: Match) -> None:
        super().__init__(decided_at, has_images=True)
        self._match = match

    def of_truths(self, rows: Ints) -> list[Example]:
        samples = self._decided_at(None).take(rows)
        both = zip(self.of_rows(rows, Table({})), samples.right(), samples.truth, strict=True)
        return [example._replace(reason=_outcome(right, truth)) for example, right, truth in both]

    def of_rows(self, rows: Ints, table: Table) -> list[Example]:
        """The shapes say all that the table does."""
        scene = self._match.scene
        truths = np.flatnonzero(
            ~self._match.ignored_truths[ALL_SIZES] & np.isin(scene.truths.image, rows)
        )
        truths = truths[count_earlier_equals(scene.truths.image[truths]) < _TRUTHS_SHOWN]
        on_image: dict[int, list[Shape | None]] = {image: [] for image in rows.tolist()}
        for row, shape in zip(truths, shapes_at(scene, scene.truths, truths), strict=True):
            on_image[scene.truths.image[row]].append(shape)
        predicted = shapes_at(scene, scene.predictions, self._best[rows])
        return [
            Example(
                image,
                [shape for shape in (*on_image[image], best) if shape],
                reason="" if best else _("no prediction"),
            )
            for image, best in zip(rows.tolist(), predicted, strict=True)
        ]

    @cached_property
    def _best(self) -> Ints:
        return best_predictions(self._match)


def _outcome(is_right: bool, has_object: bool) -> str:
    if has_object:
        return _("rejected") if is_right else _("missed")
    return _("passed") if is_right else _("overkill")
