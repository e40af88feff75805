"""A segmenter's examples for the page: the images of a cell, each with its maps."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.base.language import _
from hitmiss.base.text import format_count, format_rate
from hitmiss.formats.segmentation.arrays import Picture
from hitmiss.metrics.rates import iou
from hitmiss.report.views import CellMembers, Example, Examples, ImageView, Layer, Regions, Size
from hitmiss.segmentation.cases import Cases
from hitmiss.segmentation.classes import Classes, PixelRules
from hitmiss.segmentation.counts import ImageCells, count_pixels
from hitmiss.segmentation.pairs import MapPair
from hitmiss.segmentation.scans import ScanPictures
from hitmiss.segmentation.slices import Slices

_MAX_COLOUR_CODE = 65_535
_SLICE_SIZE = (512, 512)

_Wanted: TypeAlias = Callable[[Array, Array], Array]
"""Marks pixels by their true and predicted class."""


@dataclass(frozen=True)
class MapSources:
    """What it takes to draw the images again."""

    pairs: Mapping[Key, MapPair]
    """Empty if the maps came from an iterator."""
    rules: PixelRules
    classes: Classes
    picture_folder: Path | None = None
    picture_files: Mapping[Key, str] = field(default_factory=dict)
    _slices: dict[Key, Slices | None] = field(default_factory=dict)

    def read(self, cells: ImageCells, image: int) -> tuple[Picture, Array] | None:
        """Read both maps as positions among the labels. None if their counts have changed."""
        try:
            truth, said, _was_fitted = self.pairs[cells.images[image]].read(self.rules)
        except InputError:
            return None
        truth = truth._replace(pixels=self.classes.truth.of_map(truth.pixels))
        predicted = self.classes.predicted.of_map(said.pixels)
        counts = count_pixels(truth.pixels, predicted, "")
        rows = slice(*cells.image.searchsorted([image, image + 1]))
        before = cells.truth[rows], cells.predicted[rows], cells.pixels[rows]
        is_same = np.array_equal(counts[:, counts[0] < len(cells.labels)], before)
        return (truth, predicted) if is_same else None

    def slices(self, cells: ImageCells, image: int) -> Slices | None:
        if (key := cells.images[image]) not in self._slices:
            maps, spacing = self.read(cells, image), cells.spacings[image].tolist()
            self._slices[key] = maps and Slices(*maps, spacing, len(cells.labels))
        return self._slices[key]


class PixelExamples(Examples):
    """The images in each cell of a segmenter's matrix. An example's key is a row of the cells.

    Without `sources`, an example is a row of figures.
    """

    def __init__(self, cells: ImageCells, sources: MapSources | None) -> None:
        self._cells, self._sources = cells, sources
        self._unit = _("voxels") if cells.are_volumes else _("pixels")
        self._read = lru_cache(1)(self._read_maps)
        """An example's layers are drawn in turn, so the last maps are kept."""

    def members(self, score: float | None, limit: int | None) -> CellMembers:
        cells = self._cells
        keys, ranks = np.arange(len(cells.pixels)), -cells.pixels.astype(np.float64)
        images = None if self._sources is None else cells.image
        return CellMembers(cells.truth, cells.predicted, keys, ranks, images, cells.pixels)

    def order(self) -> str:
        return _("most voxels first") if self._cells.are_volumes else _("most pixels first")

    def describe(self, keys: Ints) -> Sequence[Example]:
        cells, examples = self._cells, []
        names = [*cells.labels, _("no class")]
        for row, share in zip(keys.tolist(), cells.shares_of_truth(keys).tolist(), strict=True):
            true, said = int(cells.truth[row]), int(cells.predicted[row])
            fields = {
                self._unit: format_count(int(cells.pixels[row])),
                _("share of the class"): format_rate(share),
            }
            title = _("This cell: {truth} → {predicted}", truth=names[true], predicted=names[said])
            in_cell = partial(_is_in_cell, true, said)
            examples.append(self._example(int(cells.image[row]), fields, in_cell, title))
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
                self._unit: format_count(int(counts.tp[row] + counts.fn[row])),
            }
            # The truth alone chooses the slice, so that all models show the same.
            example = self._example(image, fields, partial(_is_in_cell, label, None))
            examples.append(example._replace(reason=f"IoU {format_rate(overlap, 2)}"))
        return examples

    def of_cases(self, cases: Cases, rows: Ints) -> list[Example]:
        """Show some structures, each with its wrong pixels."""
        examples = []
        structures = self._sources.classes.structures if self._sources else {}
        for row in rows.tolist():
            name = cases.names[cases.structure[row]]
            fields = {
                _("class"): str(name),
                "Dice": format_rate(cases.figures["dice"][row]),
                "HD95": format_rate(cases.figures["hd95"][row], 2),
            }
            wrong = partial(_is_wrong, structures.get(name, []), len(self._cells.labels))
            title = _("Errors of “{name}”", name=name)
            examples.append(self._example(int(cases.image[row]), fields, wrong, title))
        return examples

    def _example(
        self, image: int, fields: dict[str, str], wanted: _Wanted, title: str = ""
    ) -> Example:
        """With a `title`, the `wanted` pixels get a layer. A volume is cut where it has most."""
        cells, number = self._cells, None
        if self._sources is None:
            return Example(fields={_("image"): str(cells.images[image]), **fields})
        if not self._sources.pairs:
            return Example(image, fields=fields)
        if cells.are_volumes and (slices := self._sources.slices(cells, image)):
            number = slices.with_most(wanted)
            fields = fields | {_("slice"): f"{number + 1} / {len(slices)}"}
        at = image, number
        layers = [
            Layer(_("Truth"), Drawing(at, partial(self._draw_classes, *at, 0))),
            Layer(_("Prediction"), Drawing((self, at), partial(self._draw_classes, *at, 1))),
            Layer(title, Drawing((self, at, title), partial(self._draw_wanted, *at, wanted))),
        ]
        frame = image if number is None else image + len(cells.images) * (number + 1)
        return Example(frame, layers=layers if title else layers[:2], fields=fields)

    def _draw_classes(self, image: int, number: int | None, side: int) -> Regions:
        maps, (codes, names) = self._read(image, number), self._legend
        return changed_notice() if maps is None else Regions(codes[maps[side]], names)

    def _draw_wanted(self, image: int, number: int | None, wanted: _Wanted) -> Regions:
        maps = self._read(image, number)
        return changed_notice() if maps is None else Regions(wanted(*maps))

    def _read_maps(self, image: int, number: int | None) -> Array | tuple[Array, Array] | None:
        assert self._sources is not None
        if self._cells.are_volumes:
            slices = self._sources.slices(self._cells, image)
            return None if slices is None else slices[number or 0]
        maps = self._sources.read(self._cells, image)
        return maps and (maps[0].pixels, maps[1])

    @cached_property
    def _legend(self) -> tuple[Array, dict[int, str]]:
        """The code of each class's colour, then that of no class, and the names by code."""
        assert self._sources is not None
        labels, lookup = self._cells.labels, self._sources.classes.truth
        # Numbered classes keep their colours between models that predict different ones.
        are_numbers = all(isinstance(one, int) and 0 <= one < _MAX_COLOUR_CODE for one in labels)
        codes = list(map(int, labels) if are_numbers else range(len(labels)))
        names = dict(zip(codes, map(str, labels), strict=True))
        codes.append(max(codes) + 1)
        if self._cells.are_volumes and 0 in lookup.values:
            # The scan shows through the background.
            names.pop(codes[lookup(np.array(0))], None)
        return np.array(codes, np.min_scalar_type(codes[-1])), names


class MapImages:
    """The images' names, sizes and pictures. Slice n of a case, from 1, is at case + n · cases."""

    in_pixels = True

    def __init__(self, cells: ImageCells, sources: MapSources) -> None:
        self._cells, self._pictures = cells, sources.picture_files
        self.folder, self._sources, self._scans = sources.picture_folder, sources, ScanPictures()

    def __len__(self) -> int:
        return len(self._cells.images)

    def __getitem__(self, index: int) -> ImageView:
        number, image = divmod(index, len(self))
        file = self._pictures.get(key := self._cells.images[image], "")
        if not self._cells.are_volumes:
            height, width = self._cells.sizes[image].tolist()
            return ImageView(key, file, (width, height))
        slices = self._sources.slices(self._cells, image) if number and file else None
        if slices is None or number > len(slices):
            return ImageView(key, "", _SLICE_SIZE)
        return ImageView(key, file, _SLICE_SIZE, self._scans.reader(slices, number - 1))

    def extent(self) -> Size:
        height, width = self._cells.sizes.max(axis=0)[-2:].tolist()
        return width, height


def changed_notice() -> Regions:
    text = _("The maps have changed or gone since they were evaluated.")
    return Regions(np.zeros((1, 1), np.uint8), {0: text})


@dataclass(frozen=True)
class Drawing:
    """Draws a layer. Those with one key are shown once, as the truth is in a comparison."""

    key: Hashable
    draw: Callable[[], Regions] = field(compare=False)

    def __call__(self) -> Regions:
        return self.draw()


def _is_in_cell(row: int, column: int | None, truth: Array, predicted: Array) -> Array:
    return np.asarray((truth == row) & (column is None or predicted == column))


def _is_wrong(structure: list[int], no_class: int, truth: Array, predicted: Array) -> Array:
    differs = np.isin(truth, structure) != np.isin(predicted, structure)
    return np.asarray(differs & (truth != no_class))
