"""Instance masks. They stay polygons or COCO's strings, and are measured as runs of pixels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row, stable_order, to_numpy
from hitmiss.base.categorical import SourceLocation
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message
from hitmiss.base.limits import (
    FREE_RUNS_PER_MASK,
    MAX_COMPARED_RUNS,
    MAX_MASK_PIXELS,
    MAX_MASK_RUNS,
    MAX_POLYGON_COORDINATE,
)
from hitmiss.base.workers import map_on_threads
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.mask_encoding import (
    Rle,
    changes_between_lines,
    checked_size,
    require_whole_image,
    rle_from_edges,
    rle_from_rows,
    to_mask,
)
from hitmiss.geometry.polygons import Rings, rasterize
from hitmiss.geometry.rle import (
    Counts,
    RunBudget,
    Runs,
    contours,
    decode,
    excess_edges,
    from_edges,
    renumbered,
    too_many_runs,
    united,
)
from hitmiss.geometry.search import (
    TooManyPairs,
    bounds_meet,
    meeting_pairs,
    slices_by_cost,
)
from hitmiss.geometry.shapes import (
    Coordinates,
    Outline,
    Pairs,
    Search,
    Shapes,
    full_side,
    iou_from_areas,
    is_normalized,
    require_finite,
    some_rows,
)

# In edges of runs. Larger blocks leave the cache, and smaller ones keep the threads waiting.
_BLOCK = 1 << 19
_UNKNOWN = -1
_DENSE_IMAGE = 2000
_SAMPLED_MASKS = 20
_LOOSE_FIT = 0.2
_LAYOUT_TITLES = {"polygons": Message("polygons"), "polygons and RLE": Message("polygons and RLE")}


@dataclass(frozen=True, eq=False)
class Masks(Shapes):
    """Masks as COCO's strings or as polygons. A row becomes runs only while it is measured."""

    geometry: ClassVar[str] = "mask"
    needs_pixels: ClassVar[bool] = True
    misreading_code: ClassVar[str] = "run-order"
    has_outlines: ClassVar[bool] = True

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
    reading: str = ""
    """The layout from which the strings were converted, if any."""
    unscanned: tuple[SourceLocation, Ints] | None = None
    """Where each row came from, if strings are checked only once a figure depends on them.

    Until then a string's `pixels` is 1, and its span is not known.
    """

    @classmethod
    def of(cls, masks: Iterable[Any], place: SourceLocation, *, normalized: bool = False) -> Self:
        """Build from RLE dicts, arrays or polygons. `normalized` says that polygons are in 0-1."""
        encoded, sizes = [], []
        for row, given in enumerate(masks):
            try:
                mask = to_mask(given)
            except (TypeError, ValueError, OverflowError) as cause:
                raise InputError("{place}: {cause}", place=place(row), cause=cause) from None
            encoded.append(mask.string if isinstance(mask, Rle) else mask)
            sizes.append(mask[1:] if isinstance(mask, Rle) else (0, 0))
        return cls.from_encoded(encoded, np.array(sizes, np.int64), place, normalized=normalized)

    @classmethod
    def from_encoded(
        cls, encoded: Sequence[Any], sizes: Ints, place: SourceLocation, *, normalized: bool = False
    ) -> Self:
        """Build from strings and `Polygons`. Checking a string also gives its area and span."""
        with _placed(place):
            return replace(cls.listed(encoded, sizes).scanned(), normalized=normalized)

    @classmethod
    def listed(cls, encoded: Sequence[Any], sizes: Ints) -> Self:
        """Build without looking into the strings. This and `scanned` may raise `BrokenMask`."""
        count, sizes = len(encoded), sizes.reshape(-1, 2)
        lengths = np.fromiter(map(len, encoded), np.int64, count)
        is_string = np.fromiter(map(isinstance, encoded, repeat(str)), bool, count)
        _require_sizes(sizes[is_string], np.flatnonzero(is_string))
        pixels, costs = (
            np.where(is_string, 1, _UNKNOWN * (lengths > 0)),
            np.maximum(lengths, is_string),
        )
        return cls(np.fromiter(encoded, object, count), sizes, pixels, np.zeros((count, 2)), costs)

    def scanned(self) -> Self:
        """Check the strings, and find their areas and spans."""
        pixels, spans = self.pixels.copy(), self.spans.copy()
        for rows, found in self._by_block(self._scan, np.flatnonzero(pixels > 0)):
            pixels[rows], spans[rows, 0], spans[rows, 1] = found
        return replace(self, pixels=pixels, spans=spans, unscanned=None)

    def __len__(self) -> int:
        return len(self.encoded)

    @property
    def layout(self) -> str:
        kinds = {"polygons": self.pixels == _UNKNOWN, "RLE": self.pixels > 0}
        held = " and ".join(name for name, rows in kinds.items() if rows.any())
        return self.reading or held or "RLE"

    @property
    def is_normalized(self) -> bool:
        return self.normalized

    def lacks_outline(self) -> Flags:
        lacking: Flags = self.costs == 0
        return lacking

    def filled_with(self, boxes: Shapes) -> Self:
        rows = np.flatnonzero(self.lacks_outline())
        encoded, pixels, costs = self.encoded.copy(), self.pixels.copy(), self.costs.copy()
        for row, ring in zip(
            rows, UprightBoxes.from_shapes(boxes.take(rows)).corners(), strict=True
        ):
            encoded[row] = (ring,)
        pixels[rows], costs[rows] = _UNKNOWN, 1
        return replace(self, encoded=encoded, pixels=pixels, costs=costs)

    def take(self, rows: Ints) -> Self:
        columns: list[Array] = [self.encoded, self.sizes, self.pixels, self.spans, self.costs]
        encoded, sizes, pixels, spans, costs = (column.take(rows, axis=0) for column in columns)
        unscanned = self.unscanned and (self.unscanned[0], self.unscanned[1].take(rows))
        return type(self)(
            encoded, sizes, pixels, spans, costs, self.normalized, self.reading, unscanned
        )

    def areas(self) -> Floats:
        areas = self._ready().pixels.astype(np.float64)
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

    def in_units_of(self, layout: str) -> Self:
        """Take the polygons to have the units of the boxes beside them."""
        side = full_side(layout)
        masks = self if side == 1 else self.scaled(np.full((len(self), 2), 1 / side))
        return replace(masks, normalized=is_normalized(layout))

    def read_as(self, layout: str) -> Shapes:
        if layout == self.layout:
            return self
        if layout != "rle-rows":
            return super().read_as(layout)
        encoded, budget = self.encoded.copy(), RunBudget()
        for row in np.flatnonzero(self.pixels > 0).tolist():
            size = width, height = self.sizes[row].tolist()
            counts = self._counts(np.array([row])).pairs.ravel().astype(np.int64)
            encoded[row] = rle_from_rows(counts, (0, 0, width, height), size, budget).string
        masks = self.listed(encoded.tolist(), self.sizes).scanned()
        return replace(masks, normalized=self.normalized, reading=layout)

    def layouts_to_try(self) -> tuple[str, ...]:
        """Offer rows unless they make the masks far more ragged, which is also slow to try."""
        outlines = np.zeros(2)
        for row in some_rows(np.flatnonzero(self.pixels > 0), _SAMPLED_MASKS):
            edges = self._decode(np.array([row])).edges.ravel()
            outlines += [
                changes_between_lines(edges, line)[1].sum() + len(edges) for line in self.sizes[row]
            ]
        return ("rle-rows",) if 0 < outlines[0] <= 2 * outlines[1] else ()

    def layout_warnings(
        self, name: str, boxes: Shapes | None, layout_option: Callable[[str], str]
    ) -> Iterator[InputWarning]:
        if boxes is None or boxes.is_normalized or self.reading:
            return
        rows = some_rows(np.flatnonzero(self.pixels > 0), _SAMPLED_MASKS)
        masks, stated = self.take(rows), boxes.take(rows).bounds()
        if 2 * (fitting := _count_fitting(masks.bounds(), stated)) >= len(rows):
            return
        better = _count_fitting(masks.read_as("rle-rows").bounds(), stated)
        if better > max(2 * fitting, len(rows) / 2):
            yield InputWarning(
                "run-order",
                "The RLE in {name} seems to run along rows, and not down columns as COCO's does. "
                "In a sample of {count:,} masks, {fitting:,} fit their own box, and {better:,} "
                "would with {option}.",
                name=name,
                count=len(rows),
                fitting=fitting,
                better=better,
                option=layout_option("rle-rows"),
            )

    def check(self, place: SourceLocation) -> None:
        """Check the polygons. Strings are checked as they are decoded."""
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

    def on_images(self, image_sizes: Floats, place: SourceLocation) -> Self:
        sizes = image_sizes.round()
        if (differs := (self.sizes != sizes) & (self.sizes > 0)).any():
            row = first_row(differs)
            raise InputError(
                "{place}: the mask is {mask}, but its image is {image}. Scale masks back to the "
                "image's own size before saving them.",
                place=place(row),
                mask="{}x{}".format(*self.sizes[row]),
                image="{:.0f}x{:.0f}".format(*sizes[row]),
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
                "{place}: the mask is over the limit of {limit:,} runs of pixels. Simplify it.",
                place=place(first_row(too_fine)),
                limit=MAX_MASK_RUNS,
            )
        if (too_many := placed._excess_edges().cumsum() > 2 * MAX_MASK_RUNS).any():
            raise InputError(
                "{place}: {cause}", place=place(first_row(too_many)), cause=too_many_runs()
            )
        return placed

    def overlaps(self, truths: Self, search: Search) -> Iterator[Pairs]:
        if self.unscanned or truths.unscanned:
            yield from self._ready().overlaps(truths._ready(), search)
            return
        excess, true_excess, compared = self._excess_edges(), truths._excess_edges(), 0
        extents = [self.spans, truths.spans]
        if np.unique(search.truth_groups, return_counts=True)[1].max() > _DENSE_IMAGE:
            # Finding top and bottom takes a pass over the runs, which pays only here.
            extents = [masks.bounds() + np.array([-1, -1, 1, 1]) for masks in (self, truths)]
        for rows, truth_rows in meeting_pairs(extents[0], extents[1], search):
            compared += excess[rows].sum() + true_excess[truth_rows].sum()
            if compared > 2 * MAX_COMPARED_RUNS:
                raise TooManyPairs(
                    "So many very large polygons overlap that over {limit:,} runs of pixels would "
                    "be compared, which is the limit. Simplify them, or scale the images down.",
                    limit=MAX_COMPARED_RUNS,
                )
            # Images stay together, so that each mask is decoded about once.
            order = stable_order(search.truth_groups[truth_rows])
            rows, truth_rows = rows[order], truth_rows[order]
            # A mask is in several pairs, so those cost less than their sum.
            parts = slices_by_cost(self.costs[rows] + truths.costs[truth_rows], 2 * _BLOCK)
            blocks = ((rows[part], truth_rows[part]) for part in parts)
            yield from map_on_threads(partial(self._measure, truths, search), blocks)

    def outline(self, row: int) -> Outline:
        if self.pixels[row] == _UNKNOWN:
            return Outline(tuple(ring.reshape(-1, 2) for ring in self.encoded[row]))
        if not self.pixels[row]:
            return Outline()
        return Outline(contours(self._runs(np.array([row])), int(self.sizes[row, 1])))

    @classmethod
    def from_shapes(cls, shapes: Shapes) -> Self | None:
        """Take quadrilaterals as outlines. An upright box is none: it says nothing of the shape."""
        if len(shapes) and isinstance(shapes, UprightBoxes):
            return None
        corners = shapes.corners() if len(shapes) else np.zeros((0, 8))
        if corners is None:
            return None
        return cls.of(([ring] for ring in corners), str, normalized=shapes.is_normalized)

    @classmethod
    def around(cls, shapes: Shapes, boxes: Shapes) -> "Masks":
        """Give each shape's own outline, or where it has none that of its box."""
        own = shapes if isinstance(shapes, Masks) else cls.from_shapes(shapes)
        return (cls.of([()] * len(shapes), str) if own is None else own).filled_with(boxes)

    @classmethod
    def from_arrays(cls, given: Any, what: str, boxes: Shapes | None, box_format: str) -> Self:
        is_stack = len(getattr(given, "shape", ())) in (1, 3, 4)
        if not is_stack and not isinstance(given, list | tuple | Iterator):
            raise InputError(
                "{what} must be a list with a mask per object, or (N, H, W).", what=what
            )
        # Tensors leave their device once each, and one at a time.
        fetched = (to_numpy(mask) if hasattr(mask, "detach") else mask for mask in given)
        masks = cls.of(fetched, lambda row: Message("{what}, index {row}", what=what, row=row))
        has_polygons = not all(isinstance(mask, str) for mask in masks.encoded)
        return masks.in_units_of(box_format) if has_polygons else masks

    def pack(self) -> tuple[Floats, bytes]:
        """Write MessagePack: each mask's RLE string or polygons, then its width and height."""
        shapes = (
            mask if isinstance(mask, str) else [ring.astype("<f8").tobytes() for ring in mask]
            for mask in self.encoded
        )
        packed = msgspec.msgpack.encode(list(zip(shapes, self.sizes.tolist(), strict=True)))
        return np.zeros((len(self), 0)), packed

    @classmethod
    def unpack(
        cls, boxes: Coordinates, numbers: Floats, parts: Sequence[bytes], place: SourceLocation
    ) -> tuple[Shapes, ...]:
        return (boxes, cls._from_bytes(parts, place, boxes.is_normalized)) if parts else (boxes,)

    def to_state(self) -> dict[str, Any]:
        return {"kind": "masks", "bytes": self.pack()[1], "normalized": self.normalized}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self | None:
        if state["kind"] != "masks":
            return None
        return cls._from_bytes([state["bytes"]], "truth[{}]".format, state["normalized"])

    def frame_columns(self) -> dict[str, Any]:
        """Write the masks as COCO does."""
        masks = [
            {"size": size[::-1], "counts": mask}
            if isinstance(mask, str)
            else [ring.tolist() for ring in mask]
            for mask, size in zip(self.encoded, self.sizes.tolist(), strict=True)
        ]
        return {"segmentation": masks}

    @classmethod
    def layout_title(cls, layout: str) -> str:
        return _LAYOUT_TITLES.get(layout, layout)

    def united(self, size: tuple[float, float], place: SourceLocation) -> "Rle":
        """Make one mask of these, which lie on one image."""
        placed = self.on_images(np.tile(size, (len(self), 1)), place)
        edges = placed._runs(np.arange(len(self))).edges.ravel()
        edges = renumbered(edges, np.zeros(len(self), np.int64))
        return rle_from_edges(united(edges).ravel(), *checked_size(*size))

    def refined(self, iou: Floats, sides: Sequence[tuple[Runs, Ints]], sizes: Ints) -> Floats:
        """Let true masks lower some pairs' IoU. Each side has runs, and each pair's mask there."""
        return iou

    def _measure(self, truths: Self, search: Search, block: tuple[Ints, Ints]) -> Pairs:
        """Measure a block. Areas and bounds rule most pairs out, each before a dearer step."""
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
        close = np.flatnonzero((iou >= search.min_iou) & ~regions[kept])
        if len(close):
            sides = (found, mask[close]), (true, truth[kept[close]])
            iou[close] = truths.refined(iou[close], sides, self.sizes[rows[kept[close]]])
        return Pairs(rows[kept], truth_rows[kept], iou)

    def _ready(self) -> Self:
        return self.scanned() if self.unscanned else self

    def _excess_edges(self) -> Ints:
        """Count the edges of each polygon's runs beyond those that any real outline has."""
        excess = np.zeros(len(self), np.int64)
        for row in np.flatnonzero(
            (self.pixels == _UNKNOWN) & (self.costs > 2 * FREE_RUNS_PER_MASK)
        ):
            excess[row] = excess_edges(self.costs[row], sum(map(len, self.encoded[row])) // 2)
        return excess

    def _runs(self, rows: Ints) -> Runs:
        """Give the runs of some masks, which are numbered from 0 in the order of `rows`."""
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
        return self._counts(rows).runs(self.sizes[rows].prod(axis=1))

    def _rasterize(self, rows: Ints) -> Runs:
        return rasterize(Rings.of(self.encoded[rows].tolist()), self.sizes[rows])

    def _string_bounds(self, rows: Ints) -> Floats:
        return self._decode(rows).bounds(self.sizes[rows, 1])

    def _scan(self, rows: Ints) -> tuple[Array, Array, Array]:
        """Give some strings' areas, and their left and right ends."""
        (width, height), counts = self.sizes[rows].T, self._counts(rows)
        before, after = counts.margins()
        return counts.sums[:, 1], before // height, width - after // height

    def _counts(self, rows: Ints) -> Counts:
        """Decode and check some strings."""
        width, height = self.sizes[rows].T
        try:
            counts = decode(self.encoded[rows].tolist())
            totals = counts.sums[:, 0] + counts.sums[:, 1]
            worst = np.argmax(totals != width * height)
            require_whole_image(totals[worst], width[worst], height[worst])
        except ValueError as cause:
            for half in np.array_split(rows, 2) if len(rows) > 1 else ():
                self._counts(half)
            if self.unscanned is None:
                raise BrokenMask(int(rows[0]), cause) from None
            place = _at_rows(*self.unscanned)(int(rows[0]))
            raise InputError("{place}: {cause}", place=place, cause=cause) from None
        return counts

    def _by_block(self, work: Any, rows: Ints) -> Iterator[tuple[Ints, Any]]:
        blocks = [rows[part] for part in slices_by_cost(self.costs[rows], _BLOCK)]
        return zip(blocks, map_on_threads(work, blocks), strict=True)

    def _rings(self) -> Iterator[tuple[Ints, Rings]]:
        polygons = np.flatnonzero(self.pixels == _UNKNOWN)
        for start in range(0, len(polygons), 2048):
            rows = polygons[start : start + 2048]
            yield rows, Rings.of(self.encoded[rows].tolist())

    @classmethod
    def _from_bytes(cls, parts: Iterable[bytes], place: SourceLocation, normalized: bool) -> Self:
        encoded, sizes = list[Any](), list[int]()
        for part in parts:
            for mask, size in msgspec.msgpack.decode(part):
                is_string = isinstance(mask, str)
                encoded.append(mask if is_string else tuple(np.frombuffer(r, "<f8") for r in mask))
                sizes += size
        return cls.from_encoded(encoded, np.array(sizes, np.int64), place, normalized=normalized)


class BrokenMask(Exception):
    """The cause of a mask's fault, and its row, for a reader that names the place itself."""

    def __init__(self, row: int, cause: object) -> None:
        super().__init__(cause)
        self.row = row


@contextmanager
def _placed(place: SourceLocation) -> Iterator[None]:
    try:
        yield
    except BrokenMask as broken:
        raise InputError(
            "{place}: {cause}", place=place(broken.row), cause=broken.args[0]
        ) from None


def _require_sizes(sizes: Array, rows: Ints) -> None:
    width, height = sizes.T.astype(np.float64)
    wrong = (np.minimum(width, height) < 1) | (width * height > MAX_MASK_PIXELS)
    try:
        if wrong.any():
            checked_size(*sizes[first_row(wrong)].tolist())
    except ValueError as cause:
        raise BrokenMask(int(rows[first_row(wrong)]), cause) from None


def _count_fitting(bounds: Floats, boxes: Floats) -> int:
    """Count the bounds whose every side is near that of the box in the same row."""
    slack = np.tile(boxes[:, 2:] - boxes[:, :2], 2) * _LOOSE_FIT + 1
    return int((np.abs(bounds - boxes) <= slack).all(axis=1).sum())


def _at_rows(place: SourceLocation, rows: Ints) -> SourceLocation:
    return lambda index: place(int(rows[index]))
