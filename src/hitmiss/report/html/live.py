"""The served page's answers, worked out on request from the live result."""

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hitmiss.base.text import format_count
from hitmiss.report.html.cards import Cards
from hitmiss.report.html.gallery import Gallery
from hitmiss.report.html.image_list import ImageList, ImageQuery
from hitmiss.report.html.model import MAX_POINTS, ClassCurves
from hitmiss.report.html.page import Page
from hitmiss.report.html.pictures import Layers, full_copy, small_copy
from hitmiss.report.views import Box, Cell, Example, Layout, ReportView

_BATCH = 20
_OBJECTS = 50_000
_OUTLINE_POINTS = 500_000
_LAYER_SIDE = 2048


class LiveAnswers:
    """One method for each question of the script.

    A model, a list, an image and a layer are each a position, which the caller has checked.
    """

    def __init__(self, report: ReportView, layout: Layout) -> None:
        self.page, self.layers, self._images = Page(report, layout), Layers(), report.images
        self.html = self.page.html(self.page.data(None), None)
        self._image_list = None if report.images is None else ImageList(report.images)
        self.frames = 0 if report.images is None else len(report.images)
        """How many images the script may ask for. An example on a volume's slice adds some."""
        self._curves = lru_cache(4 * len(report.models))(self._curves_of)
        # What the first example would otherwise wait for.
        for model in self.page.models:
            if examples := model.view.examples:
                examples.describe(examples.members(None, 1).keys[:1])

    def step(self, model: int, score: float | None) -> dict[str, Any]:
        chosen = self.page.models[model]
        return chosen.describe_step(chosen.step(score))

    def curves(self, model: int, score: float | None, position: int | None) -> Any:
        curves = self._curves(model, position)
        return curves and curves.describe([self.page.models[model].step(score).counts])

    def cell(self, model: int, score: float | None, cell: Cell, start: int) -> dict[str, Any]:
        chosen, end = self.page.models[model], start + _BATCH
        if (examples := chosen.view.examples) is None:
            return self._batch([], False)
        # The page knows how many examples a cell has, unless it sums pixels or weights.
        members = examples.members(score, None if chosen.has_sums else end + 1)
        members = members.take(chosen.matrix.counted_by(cell, members.rows, members.columns))
        keys = members.in_order().keys
        batch = self._batch(examples.describe(keys[start:end]), len(keys) > end)
        return batch | {"total": len(keys)} if chosen.has_sums else batch

    def listed(self, number: int, start: int) -> dict[str, Any]:
        listed, end = self.page.lists[number][0], start + _BATCH
        batch = self._batch(listed.examples(slice(start, end)), listed.total > end)
        return batch | {"total": listed.total}

    def images(
        self, model: int, score: float | None, query: ImageQuery, start: int
    ) -> dict[str, Any]:
        chosen, part = self.page.models[model], slice(start, start + _BATCH)
        if (examples := chosen.view.examples) is None or self._image_list is None:
            return self._batch([], False)
        matrix = chosen.in_use.counts.matrix
        listed = self._image_list.select(matrix, examples.members(score, None), query)
        keys = {image: listed.key_on(image) for image in listed.images[part].tolist()}
        found = np.array([key for key in keys.values() if key is not None], np.int64)
        described = iter(examples.describe(found))
        shown = [Example(image) if key is None else next(described) for image, key in keys.items()]
        return self._batch(shown, len(listed.images) > part.stop) | {
            "counts": [list(map(format_count, row)) for row in listed.counts[part].tolist()],
            "total": len(listed.images),
        }

    def objects(self, model: int, score: float | None, image: int) -> dict[str, Any]:
        chosen, cards, images = self.page.models[model], self._cards(), np.array([image])
        examples, described = chosen.view.examples, None
        if examples and (objects := examples.objects(images, images[:0], _OBJECTS)) is not None:
            described = cards.describe_objects(
                objects, images, chosen.step(score).counts.thresholds
            )
        return {
            "objects": described,
            "outlines": cards.outlines.describe(_OUTLINE_POINTS, thin=False),
        }

    def layer(self, number: int) -> dict[str, Any]:
        return self.layers.describe(number, _LAYER_SIDE)

    def picture(self, image: int, box: Box | None, side: int) -> tuple[bytes, str] | None:
        """The file and its type: of the whole image at full size, or of a part at `side` pixels."""
        assert self._images is not None
        gallery = Gallery(self._images, {})
        frame = gallery.frame(image)
        is_inside = box is None or all(
            0 <= box[axis] < box[axis + 2] <= frame.size[axis] for axis in (0, 1)
        )
        if gallery.pictures is None or not is_inside:
            return None
        picture = gallery.pictures.open(frame.image, frame.size)
        if box is None:
            return full_copy(picture), "image/jpeg"
        return small_copy(picture, box, frame.size, side, quality=85), "image/webp"

    def _curves_of(self, model: int, position: int | None) -> ClassCurves | None:
        curves = self.page.models[model].curves
        return curves.of(position, MAX_POINTS) if curves and position in curves else None

    def _cards(self) -> Cards:
        return Cards(self.page, self.layers)

    def _batch(self, examples: Sequence[Example], has_more: bool) -> dict[str, Any]:
        self.frames = max([self.frames, *(one.image + 1 for one in examples if one.image)])
        cards = self._cards()
        described = cards.describe(examples, itertools.count())
        if cards.gallery:
            cards.gallery.link_pictures()
        return {
            "cards": described,
            "frames": cards.gallery.describe() if cards.gallery else {},
            "outlines": cards.outlines.describe(_OUTLINE_POINTS, thin=False),
            "hasMore": has_more,
        }
