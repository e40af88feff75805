"""A segmenter's examples for the page: the images of a cell, each with its maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints, strips
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.base.language import _
from hitmiss.base.text import format_count, format_rate
from hitmiss.metrics.rates import iou
from hitmiss.report.views import CellMembers, Example, Examples, ImageView, Layer, Regions, Size
from hitmiss.segmentation.classes import Classes, ClassLookup, PixelRules
from hitmiss.segmentation.counts import ImageCells, count_pixels
from hitmiss.segmentation.pairs import MapPair

_MAX_COLOUR_CODE = 65_535


class MapSources(NamedTuple):
    """What it takes to draw the images again."""

    pairs: Mapping[Key, MapPair]
    """Empty if the maps came from an iterator."""
    rules: PixelRules
    classes: Classes
    picture_folder: Path | None = None
    picture_files: Mapping[Key, str] = {}

    def read(self, cells: ImageCells, image: int) -> tuple[Array, Array] | None:
        """Read both maps as positions among the labels. None if their counts have changed."""
        try:
            truth, predicted, _was_resized = self.pairs[cells.images[image]].read(self.rules)
        except InputError:
            return None
        truth = _positions(truth, self.classes.truth, len(cells.labels))
        predicted = _positions(predicted, self.classes.predicted, len(cells.labels))
        counts = count_pixels(truth, predicted, "")
        rows = slice(*cells.image.searchsorted([image, image + 1]))
        before = cells.truth[rows], cells.predicted[rows], cells.pixels[rows]
        is_same = np.array_equal(counts[:, counts[0] < len(cells.labels)], before)
        return (truth, predicted) if is_same else None


class PixelExamples(Examples):
    """The images in each cell of a segmenter's matrix. An example's key is a row of the cells.

    Without `sources`, an example is a row of figures.
    """

    def __init__(self, cells: ImageCells, sources: MapSources | None) -> None:
        self._cells, self._sources = cells, sources
        self._painter = _Painter(cells, sources) if sources and sources.pairs else None

    def members(self, score: float | None, limit: int | None) -> CellMembers:
        cells = self._cells
        keys, ranks = np.arange(len(cells.pixels)), -cells.pixels.astype(np.float64)
        images = None if self._sources is None else cells.image
        return CellMembers(cells.truth, cells.predicted, keys, ranks, images, cells.pixels)

    def order(self) -> str:
        return _("most pixels first")

    def describe(self, keys: Ints) -> Sequence[Example]:
        cells, examples = self._cells, []
        names = [*cells.labels, _("no class")]
        for row, share in zip(keys.tolist(), cells.shares_of_truth(keys).tolist(), strict=True):
            image, cell = int(cells.image[row]), (int(cells.truth[row]), int(cells.predicted[row]))
            fields = {
                _("pixels"): format_count(int(cells.pixels[row])),
                _("share of the class"): format_rate(share),
            }
            painter = self._painter
            title = _(
                "This cell: {truth} → {predicted}", truth=names[cell[0]], predicted=names[cell[1]]
            )
            last = None if painter is None else Layer(title, _Cell(painter, image, *cell))
            examples.append(self._example(image, fields, last))
        return examples

    def of_regions(self, rows: Ints) -> list[Example]:
        """Show some rows of the cells' regions, such as those that a model fixed."""
        cells, examples = self._cells, []
        images, labels, counts = cells.regions
        overlaps = iou(counts)[rows].tolist()
        for row, overlap in zip(rows.tolist(), overlaps, strict=True):
            image, label = int(images[row]), int(labels[row])
            fields = {
                _("class"): str(cells.labels[label]),
                _("pixels"): format_count(int(counts.tp[row] + counts.fn[row])),
            }
            example = self._example(image, fields, None)
            examples.append(example._replace(reason=f"IoU {format_rate(overlap, 2)}"))
        return examples

    def _example(self, image: int, fields: dict[str, str], last: Layer | None) -> Example:
        key = self._cells.images[image]
        if self._sources is None:
            return Example(fields={_("image"): str(key), **fields})
        if self._painter is None:
            return Example(image, fields=fields)
        layers = [
            Layer(_("Truth"), _TrueMap(self._painter, image)),
            Layer(_("Prediction"), _PredictedMap(self._painter, image)),
        ]
        return Example(image, layers=[*layers, last] if last else layers, fields=fields)


class MapImages:
    """The images' names, sizes and pictures."""

    in_pixels = True

    def __init__(self, cells: ImageCells, sources: MapSources) -> None:
        self._cells, self._pictures = cells, sources.picture_files
        self.folder = sources.picture_folder

    def __len__(self) -> int:
        return len(self._cells.images)

    def __getitem__(self, index: int) -> ImageView:
        key, (height, width) = self._cells.images[index], self._cells.sizes[index].tolist()
        return ImageView(key, self._pictures.get(key, ""), (width, height))

    def extent(self) -> Size:
        height, width = self._cells.sizes.max(axis=0).tolist()
        return width, height


class _Painter:
    """Draws an example's layers. They are asked for in turn, so the last maps are kept."""

    def __init__(self, cells: ImageCells, sources: MapSources) -> None:
        self._read = lru_cache(1)(partial(sources.read, cells))
        # Numbered classes keep their colours between models that predict different ones.
        are_numbers = all(
            isinstance(one, int) and 0 <= one < _MAX_COLOUR_CODE for one in cells.labels
        )
        codes = list(map(int, cells.labels) if are_numbers else range(len(cells.labels)))
        self._names = dict(zip(codes, map(str, cells.labels), strict=True))
        self._codes = np.array([*codes, max(codes) + 1], np.min_scalar_type(max(codes) + 1))

    def classes(self, image: int, side: int) -> Regions:
        maps = self._read(image)
        return _changed_notice() if maps is None else Regions(self._codes[maps[side]], self._names)

    def cell(self, image: int, row: int, column: int) -> Regions:
        maps = self._read(image)
        return (
            _changed_notice() if maps is None else Regions((maps[0] == row) & (maps[1] == column))
        )


def _changed_notice() -> Regions:
    text = _("The maps have changed or gone since they were evaluated.")
    return Regions(np.zeros((1, 1), np.uint8), {0: text})


@dataclass(frozen=True)
class _TrueMap:
    """The truth's layer. It is equal for all models of a comparison, and so is shown once."""

    painter: _Painter = field(compare=False)
    image: int

    def __call__(self) -> Regions:
        return self.painter.classes(self.image, 0)


@dataclass(frozen=True)
class _PredictedMap:
    painter: _Painter
    image: int

    def __call__(self) -> Regions:
        return self.painter.classes(self.image, 1)


@dataclass(frozen=True)
class _Cell:
    painter: _Painter
    image: int
    row: int
    column: int

    def __call__(self) -> Regions:
        return self.painter.cell(self.image, self.row, self.column)


def _positions(labels: Array, lookup: ClassLookup, classes: int) -> Array:
    positions = np.empty(labels.shape, np.min_scalar_type(classes))
    of_bytes = lookup(np.arange(256)).astype(positions.dtype) if labels.dtype == np.uint8 else None
    for rows in strips(labels.shape):
        positions[rows] = lookup(labels[rows]) if of_bytes is None else of_bytes[labels[rows]]
    return positions
