"""A column of masks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any, ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row
from hitmiss.base.coded import Place
from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_MASK_PIXELS, MAX_MASK_RUNS, MAX_POLYGON_COORDINATE
from hitmiss.base.sorting import stable_order
from hitmiss.base.threads import map_on_threads
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.candidates import bounds_meet, meeting_pairs, slices_by_cost
from hitmiss.geometry.masks import strings
from hitmiss.geometry.masks.encodings import Rle, checked_size, require_whole_image, to_mask
from hitmiss.geometry.masks.polygons import Rings, rasterize
from hitmiss.geometry.masks.runs import Runs, contours, from_edges, renumbered
from hitmiss.geometry.shapes import Outline, Pairs, Search, Shapes, iou_from_areas, require_finite

# In edges of runs. Larger blocks leave the cache, and smaller ones keep the threads waiting.
_BLOCK = 1 << 19
_UNKNOWN = -1


class BrokenMask(Exception):
    def __init__(self, row: int, cause: object) -> None:
        super().__init__(cause)
        self.row = row


@dataclass(frozen=True, eq=False)
class Masks(Shapes):
    """Each row is COCO's string or polygons, and becomes runs only while it is measured."""

    geometry: ClassVar[str] = "mask"
    needs_pixels: ClassVar[bool] = True

    encoded: Array
    """Objects: a string, or `Polygons`."""
    sizes: Ints
    """Width and height. Polygons have 0 until `on_images` has placed them."""
    pixels: Ints
    """A string's area. That of polygons is not known beforehand."""
    spans: Floats
    """(rows, 2): each mask lies between these two x."""
    costs: Ints
    """About how many edges each mask's runs have."""
    normalized: bool = False

    @classmethod
    def of(cls, masks: Iterable[Any], place: Place, *, normalized: bool = False) -> Self:
        """From whatever `to_mask` takes. `normalized` says that the polygons are in 0-1."""
        encoded, sizes = [], []
        for row, given in enumerate(masks):
            try:
                mask = to_mask(given)
            except (TypeError, ValueError, OverflowError) as cause:
                raise InputError(f"{place(row)}: {cause}") from None
            encoded.append(mask.string if isinstance(mask, Rle) else mask)
            sizes.append(mask[1:] if isinstance(mask, Rle) else (0, 0))
        return cls.from_encoded(encoded, np.array(sizes, np.int64), place, normalized=normalized)

    @classmethod
    def from_encoded(
        cls, encoded: Sequence[Any], sizes: Ints, place: Place, *, normalized: bool = False
    ) -> Self:
        """Every string is checked here, which also gives its area and its span."""
        with _placed(place):
            return replace(cls.scanned(encoded, sizes), normalized=normalized)

    @classmethod
    def scanned(cls, encoded: Sequence[Any], sizes: Ints) -> Self:
        """`from_encoded`, for a reader that places a `BrokenMask` itself."""
        count = len(encoded)
        lengths = np.fromiter(map(len, encoded), np.int64, count)
        column = np.fromiter(encoded, object, count)
        pixels, spans = np.full(count, _UNKNOWN), np.zeros((count, 2))
        masks = cls(column, sizes.reshape(-1, 2), pixels, spans, lengths)
        is_string = np.fromiter(map(isinstance, encoded, repeat(str)), bool, count)
        for rows, found in masks._by_block(masks._scan, np.flatnonzero(is_string)):
            pixels[rows], spans[rows, 0], spans[rows, 1] = found
        pixels[lengths == 0] = 0
        return masks

    def __len__(self) -> int:
        return len(self.encoded)

    @property
    def layout(self) -> str:
        kinds = {"polygons": self.pixels == _UNKNOWN, "RLE": self.pixels > 0}
        return " and ".join(name for name, rows in kinds.items() if rows.any()) or "RLE"

    @property
    def is_normalized(self) -> bool:
        return self.normalized

    def lacks_outline(self) -> Flags:
        lacking: Flags = self.costs == 0
        return lacking

    def filled_with(self, boxes: UprightBoxes) -> Self:
        """Each object that has no outline gets that of its box."""
        rows = np.flatnonzero(self.lacks_outline())
        encoded, pixels, costs = self.encoded.copy(), self.pixels.copy(), self.costs.copy()
        for row, ring in zip(rows, boxes.take(rows).corners(), strict=True):
            encoded[row] = (ring,)
        pixels[rows], costs[rows] = _UNKNOWN, 1
        return replace(self, encoded=encoded, pixels=pixels, costs=costs)

    def take(self, rows: Ints) -> Self:
        columns: list[Array] = [self.encoded, self.sizes, self.pixels, self.spans, self.costs]
        encoded, sizes, pixels, spans, costs = (column.take(rows, axis=0) for column in columns)
        return type(self)(encoded, sizes, pixels, spans, costs, self.normalized)

    def areas(self) -> Floats:
        areas = self.pixels.astype(np.float64)
        polygons = np.flatnonzero(self.pixels == _UNKNOWN)
        for rows, found in self._by_block(lambda rows: self._runs(rows).areas(), polygons):
            areas[rows] = found
        return areas

    def bounds(self) -> Floats:
        bounds = np.zeros((len(self), 4))
        for rows, found in self._by_block(self._string_bounds, np.flatnonzero(self.pixels > 0)):
            bounds[rows] = found
        for rows, rings in self._rings():
            bounds[rows] = rings.bounds()
        return bounds

    def scaled(self, image_sizes: Floats) -> Self:
        encoded = self.encoded.copy()
        for row in np.flatnonzero(self.pixels == _UNKNOWN).tolist():
            size = image_sizes[row]
            encoded[row] = tuple((ring.reshape(-1, 2) * size).ravel() for ring in encoded[row])
        return replace(self, encoded=encoded, normalized=False)

    def check(self, place: Place) -> None:
        """The strings were checked as they came."""
        for rows, rings in self._rings():
            require_finite(rings.bounds(), _at_rows(place, rows), limit=MAX_POLYGON_COORDINATE)

    def corners(self) -> Floats | None:
        if not all(
            isinstance(mask, tuple) and list(map(len, mask)) == [8] for mask in self.encoded
        ):
            return None
        return np.array(self.encoded.tolist()).reshape(-1, 8)

    def stated_image_sizes(self) -> Floats:
        return np.where(self.sizes > 0, self.sizes, np.nan)

    def on_images(self, image_sizes: Floats, place: Place) -> Self:
        sizes = image_sizes.round()
        if (differs := (self.sizes != sizes) & (self.sizes > 0)).any():
            row = first_row(differs)
            raise InputError(
                "{}: the mask is {}x{}, but its image is {:.0f}x{:.0f}. Scale masks back to the "
                "image's own size before saving them.".format(
                    place(row), *self.sizes[row], *sizes[row]
                )
            )
        with _placed(place):
            _require_sizes(sizes, np.arange(len(sizes)))
        placed = replace(
            self, sizes=sizes.astype(np.int64), spans=self.spans.copy(), costs=self.costs.copy()
        )
        for rows, rings in placed._rings():
            bounds = rings.bounds()
            require_finite(bounds, _at_rows(place, rows), limit=MAX_POLYGON_COORDINATE)
            placed.spans[rows] = bounds[:, ::2] + (-1, 1)
            placed.costs[rows] = rings.crossings(placed.sizes[rows, 0]) + 1
        if (too_fine := placed.costs > 2 * MAX_MASK_RUNS).any():
            raise InputError(
                f"{place(first_row(too_fine))}: the mask is over the limit of {MAX_MASK_RUNS:,} "
                "runs of pixels. Simplify it."
            )
        return placed

    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        for rows, truth_rows in meeting_pairs(self.spans, truths.spans, search):
            # Images stay together, so that each mask is decoded about once.
            order = stable_order(search.truth_groups[truth_rows])
            rows, truth_rows = rows[order], truth_rows[order]
            parts = slices_by_cost(self.costs[rows] + truths.costs[truth_rows], _BLOCK)
            blocks = ((rows[part], truth_rows[part]) for part in parts)
            yield from map_on_threads(partial(self._measure, truths, search), blocks)

    def outline(self, row: int) -> Outline:
        if self.pixels[row] == _UNKNOWN:
            return Outline(tuple(ring.reshape(-1, 2) for ring in self.encoded[row]))
        if not self.pixels[row]:
            return Outline()
        return Outline(contours(self._runs(np.array([row])), int(self.sizes[row, 1])))

    def _measure(self, truths: Self, search: Search, block: tuple[Ints, Ints]) -> Pairs:
        """Sizes and bounds rule most pairs out, each before the next step's cost."""
        rows, truth_rows = block
        regions = (
            np.zeros(len(rows), bool) if search.regions is None else search.regions[truth_rows]
        )
        listed_truths, truth = np.unique(truth_rows, return_inverse=True)
        true = truths._runs(listed_truths)
        true_area, area = true.areas()[truth], self.pixels[rows]
        at_best = iou_from_areas(np.minimum(area, true_area), area, true_area, regions)
        kept = np.flatnonzero((at_best >= search.min_iou) | (area == _UNKNOWN))
        listed, mask = np.unique(rows[kept], return_inverse=True)
        found = self._runs(listed)
        area = found.areas()[mask]
        bounds = found.bounds(self.sizes[listed, 1])[mask]
        true_bounds = true.bounds(truths.sizes[listed_truths, 1])[truth[kept]]
        meeting = np.flatnonzero(bounds_meet(bounds, true_bounds))
        kept, mask, area = kept[meeting], mask[meeting], area[meeting]
        shared = found.shared_areas(mask, true, truth[kept]) if len(kept) else np.zeros(0)
        iou = iou_from_areas(shared, area, true_area[kept], regions[kept])
        return Pairs(rows[kept], truth_rows[kept], iou)

    def _runs(self, rows: Ints) -> Runs:
        """The masks are numbered from 0, in the order of `rows`."""
        pixels, parts = self.pixels[rows], []
        for chosen, runs_of in ((pixels > 0, self._decode), (pixels < 0, self._rasterize)):
            if chosen.any():
                runs = runs_of(rows[chosen])
                if chosen.all():
                    return runs
                parts.append(renumbered(runs.edges.ravel(), np.flatnonzero(chosen)))
        edges = np.sort(np.concatenate([*parts, np.zeros(0, np.int64)]), kind="stable")
        return from_edges(edges, len(rows))

    def _decode(self, rows: Ints) -> Runs:
        return strings.decode(self.encoded[rows].tolist()).runs(self.sizes[rows].prod(axis=1))

    def _rasterize(self, rows: Ints) -> Runs:
        return rasterize(Rings.of(self.encoded[rows].tolist()), self.sizes[rows])

    def _string_bounds(self, rows: Ints) -> Floats:
        return self._decode(rows).bounds(self.sizes[rows, 1])

    def _scan(self, rows: Ints) -> tuple[Array, Array, Array]:
        """The strings' areas, and their left and right ends."""
        width, height = self.sizes[rows].T
        _require_sizes(self.sizes[rows], rows)
        try:
            counts = strings.decode(self.encoded[rows].tolist())
            sums = counts.sums().astype(np.int64)
            worst = np.argmax(sums[:, 0] + sums[:, 1] != width * height)
            require_whole_image(sums[worst].sum(), width[worst], height[worst])
        except ValueError as cause:
            for half in np.array_split(rows, 2) if len(rows) > 1 else ():
                self._scan(half)
            raise BrokenMask(int(rows[0]), cause) from None
        before, after = counts.margins()
        return sums[:, 1], before // height, width - after // height

    def _by_block(self, work: Any, rows: Ints) -> Iterator[tuple[Ints, Any]]:
        blocks = [rows[part] for part in slices_by_cost(self.costs[rows], _BLOCK)]
        return zip(blocks, map_on_threads(work, blocks), strict=True)

    def _rings(self) -> Iterator[tuple[Ints, Rings]]:
        polygons = np.flatnonzero(self.pixels == _UNKNOWN)
        for start in range(0, len(polygons), 2048):
            rows = polygons[start : start + 2048]
            yield rows, Rings.of(self.encoded[rows].tolist())


@contextmanager
def _placed(place: Place) -> Iterator[None]:
    try:
        yield
    except BrokenMask as broken:
        raise InputError(f"{place(broken.row)}: {broken}") from None


def _require_sizes(sizes: Array, rows: Ints) -> None:
    width, height = sizes.T.astype(np.float64)
    wrong = (np.minimum(width, height) < 1) | (width * height > MAX_MASK_PIXELS)
    try:
        if wrong.any():
            checked_size(*sizes[first_row(wrong)].tolist())
    except ValueError as cause:
        raise BrokenMask(int(rows[first_row(wrong)]), cause) from None


def _at_rows(place: Place, rows: Ints) -> Place:
    return lambda index: place(int(rows[index]))
