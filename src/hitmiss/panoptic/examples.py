"""A panoptic result's examples for the page: the segments of a cell, on their images."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.base.language import _
from hitmiss.base.text import format_count, format_rate
from hitmiss.panoptic.classes import Classes
from hitmiss.panoptic.matching import Outcomes
from hitmiss.panoptic.overlaps import Overlaps, overlaps_of, positions_in
from hitmiss.report.views import CellMembers, Example, Examples, ImageView, Layer, Regions, Size
from hitmiss.segmentation.examples import Drawing, changed_notice
from hitmiss.segmentation.pairs import MapPair

_BORDERS_PER_SIDE = 480
"""Borders are so thick that they survive when the page reduces a map."""


class SegmentSources(NamedTuple):
    """What it takes to draw the images again."""

    pairs: Mapping[Key, MapPair]
    overlaps: Mapping[Key, Overlaps]
    folder: Path | None
    pictures: Mapping[Key, str]

    def read(self, key: Key) -> tuple[Array, Array] | None:
        """Read both maps of ids. None if their overlaps have changed."""
        pair = self.pairs[key]
        try:
            truth, predicted = pair.truth.load(), pair.predicted.load()
            now = overlaps_of(pair, truth, predicted)
        except InputError:
            return None
        before = self.overlaps[key]
        is_same = all(np.array_equal(now[field], before[field]) for field in range(len(now)))
        return (truth.ids, predicted.ids) if is_same else None


class SegmentImages:
    """The images' names, sizes and pictures."""

    in_pixels = True

    def __init__(self, images: list[Key], names: Mapping[Key, Key], sources: SegmentSources):
        self._images, self._names, self._sources = images, names, sources
        self.folder = sources.folder

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> ImageView:
        key, sources = self._images[index], self._sources
        height, width = sources.overlaps[key].shape
        return ImageView(self._names.get(key, key), sources.pictures.get(key, ""), (width, height))

    def extent(self) -> Size:
        height, width = np.max([one.shape for one in self._sources.overlaps.values()], axis=0)
        return width, height


class SegmentExamples(Examples):
    """The segments in each cell. An example's key is a row of the outcomes.

    Without `sources`, an example is a row of figures.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        images: list[Key],
        classes: Classes,
        sources: SegmentSources | None,
    ) -> None:
        self._outcomes, self._images, self._classes = outcomes, images, classes
        self._sources = sources
        self._read = lru_cache(1)(lambda image: sources and sources.read(images[image]))

    def members(self, score: float | None, limit: int | None) -> CellMembers:
        outcomes = self._outcomes
        keys, ranks = np.arange(len(outcomes.image)), -outcomes.pixels.astype(np.float64)
        images = None if self._sources is None else outcomes.image
        return CellMembers(outcomes.truth, outcomes.predicted, keys, ranks, images)

    def order(self) -> str:
        return _("most pixels first")

    def describe(self, keys: Ints) -> Sequence[Example]:
        columns = (column.tolist() for column in self._outcomes.take(keys))
        return list(map(self._example, *columns))

    def _example(
        self, image: int, row: int, column: int, true_id: int, said_id: int, pixels: int, iou: float
    ) -> Example:
        labels = self._classes.labels
        has_truth, has_prediction = row < len(labels), column < len(labels)
        sides = (_("truth"), row), (_("predicted"), column)
        fields = {title: str(labels[label]) for title, label in sides if label < len(labels)}
        fields[_("pixels")] = format_count(pixels)
        fields["IoU" if has_truth and has_prediction else _("best IoU")] = format_rate(iou)
        reason = _("hit") if row == column else _("confused")
        if not (has_truth and has_prediction):
            reason = _("missed") if has_truth else _("false alarm")
        if self._sources is None:
            return Example(fields={_("image"): str(self._images[image]), **fields}, reason=reason)
        ids = true_id if has_truth else None, said_id if has_prediction else None
        layers = [
            Layer(_("Truth"), Drawing(image, partial(self._side, image, 0))),
            Layer(_("Prediction"), Drawing((self, image), partial(self._side, image, 1))),
            Layer(_("This segment"), Drawing((self, image, ids), partial(self._pair, image, ids))),
        ]
        return Example(image, layers=layers, fields=fields, reason=reason)

    def _side(self, image: int, side: int) -> Regions:
        """Colour the segments by class, with a gap between neighbours."""
        if (maps := self._read(image)) is None or self._sources is None:
            return changed_notice()
        overlaps, labels = self._sources.overlaps[self._images[image]], self._classes.labels
        segments, ids = overlaps.predicted if side else overlaps.truth, maps[side]
        table = np.append(self._classes.positions(side, segments), len(labels))
        codes = table.astype(np.min_scalar_type(len(labels)))[positions_in(segments, ids)]
        gap = -(-max(ids.shape) // _BORDERS_PER_SIDE)
        codes[gap:][ids[gap:] != ids[:-gap]] = len(labels)
        codes[:, gap:][ids[:, gap:] != ids[:, :-gap]] = len(labels)
        return Regions(codes, dict(enumerate(map(str, labels))))

    def _pair(self, image: int, ids: tuple[int | None, int | None]) -> Regions:
        if (maps := self._read(image)) is None:
            return changed_notice()
        true, said = (side == one for side, one in zip(maps, ids, strict=True))
        if None in ids:
            return Regions(true | said)
        codes = np.select([true & said, true, said], [0, 1, 2], 3).astype(np.uint8)
        return Regions(codes, {0: _("in both"), 1: _("only true"), 2: _("only predicted")})
