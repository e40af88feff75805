"""Each image's pixels by true and predicted class. All figures and resamples are sums of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.categorical import Key, encode, keys_at
from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_VALUE_PAIRS
from hitmiss.formats.segmentation.arrays import slabs
from hitmiss.geometry.search import concatenated_ranges
from hitmiss.metrics.confusion import ConfusionMatrix, count_cells, sum_by
from hitmiss.metrics.rates import Counts, iou, ratio
from hitmiss.report.table import Table
from hitmiss.segmentation.classes import Classes

_SHORTEST_RUN = 8
"""Where runs are shorter on average, counting each pixel is faster."""


Palette: TypeAlias = tuple[tuple[int, int], ...]
"""Indices with their colours."""
Measured: TypeAlias = Mapping[tuple[Key, int, int, int], tuple[float, ...]]
"""Surface figures, by the structure's name and the TP, FP and FN with which it was measured."""


class CountedImage(NamedTuple):
    """All that is kept of an image. Its values are as stored, before any rule applies."""

    key: Key | None
    shape: tuple[int, ...]
    was_fitted: bool
    """Whether the prediction was resized or, in a volume, flipped or turned."""
    counts: Ints
    """True values, predicted values and pixels, in three rows."""
    edge_pixels: int = 0
    """How many of the truth's pixels between 0 and 255 are stray, or lie on edges."""
    palettes: tuple[Palette, Palette] = (), ()
    """For each side that was read by its palette's indices: those in use."""
    spacing: tuple[float, ...] | None = None
    """In millimetres."""
    measured: Measured | None = None


class ClassRegions(NamedTuple):
    """A row for each class that an image has on either side."""

    image: Ints
    label: Ints
    counts: Counts


@dataclass(frozen=True, eq=False)
class ImageCells:
    """A row for each cell that is not 0 in an image, in the order of the images."""

    labels: list[Key]
    foreground: int | None
    """Of two classes, where the one that is not the background stands."""
    has_misses: bool
    """Whether some pixels were given no class. Their column is the one after the last class."""
    images: list[Key]
    sizes: Ints
    """Each image's height and width, or each volume's three sides."""
    spacings: Floats
    """Likewise, in millimetres or else 1."""
    was_fitted: Ints

    image: Ints
    truth: Ints
    predicted: Ints
    pixels: Ints

    @classmethod
    def of(cls, images: Sequence[CountedImage], counts: Ints, classes: Classes) -> Self:
        """Turn stored values into classes. `counts` holds the images' counts, end to end."""
        size = len(classes.labels) + 1
        image = np.repeat(np.arange(len(images)), [one.counts.shape[1] for one in images])
        truth, predicted = classes.truth(counts[0]), classes.predicted(counts[1])
        is_counted = truth < size - 1
        # Values that a class map has merged share a cell.
        keys = (image * size + truth) * size + predicted
        cells, cell_of_key = np.unique(keys[is_counted], return_inverse=True)
        return cls(
            labels=classes.labels,
            foreground=classes.foreground,
            has_misses=bool((predicted[is_counted] == size - 1).any()),
            images=[row if one.key is None else one.key for row, one in enumerate(images)],
            sizes=np.array([one.shape for one in images], np.int64),
            spacings=np.array([one.spacing or (1, 1) for one in images], np.float64),
            was_fitted=np.array([one.was_fitted for one in images], np.int64),
            image=cells // size**2,
            truth=cells // size % size,
            predicted=cells % size,
            pixels=sum_by(cell_of_key, counts[2][is_counted], len(cells)),
        )

    @property
    def are_volumes(self) -> bool:
        return len(self.sizes[0]) == 3

    def on_images(self, positions: list[int]) -> Self:
        """Take the cells of some images, whose `positions` rise."""
        starts, ends = (self.image.searchsorted(positions, side) for side in ("left", "right"))
        rows = concatenated_ranges(starts, ends - starts)
        return replace(
            self,
            images=[self.images[position] for position in positions],
            sizes=self.sizes[positions],
            spacings=self.spacings[positions],
            was_fitted=self.was_fitted[positions],
            image=np.searchsorted(positions, self.image[rows]),
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            pixels=self.pixels[rows],
        )

    def matrix(self, zero_division: float = 0) -> ConfusionMatrix:
        """Sum the images. The averages cover the classes on either side, but no background."""
        classes = len(self.labels)
        return ConfusionMatrix._from_cells(
            count_cells(self.truth, self.predicted, classes + 1, self.pixels),
            self.labels,
            background=self.has_misses,
            zero_division=zero_division,
            averaged=np.bincount(self.regions.label, minlength=classes) > 0,
        )

    @cached_property
    def regions(self) -> ClassRegions:
        return count_by_image(self.image, self.truth, self.predicted, self.pixels, len(self.labels))

    def class_counts(self, uses: Ints) -> Counts:
        """Sum each class's counts, with each image counted as often as `uses` says."""
        image, label, counts = self.regions
        weights = uses[image]
        return Counts(*(sum_by(label, one * weights, len(self.labels)) for one in counts[:3]))

    def image_table(self) -> Table:
        """List each image's figures, in the images' own order."""
        images, (image, _label, counts) = len(self.images), self.regions
        hits, errors = (sum_by(image, amounts, images) for amounts in (counts.tp, counts.fn))
        wrong = np.flatnonzero(self.truth != self.predicted)
        wrong = wrong[np.argsort(-self.pixels[wrong], kind="stable")]
        with_errors, first = np.unique(self.image[wrong], return_index=True)
        largest = np.full((2, images), -1)
        largest[:, with_errors] = self.truth[wrong[first]], self.predicted[wrong[first]]
        return Table(
            {
                "image": self.images,
                "errors": errors,
                "pixels": hits + errors,
                "accuracy": ratio(hits, hits + errors),
                "miou": ratio(sum_by(image, iou(counts), images), sum_by(image, None, images)),
                "truth": keys_at(self.labels, largest[0]),
                "predicted": keys_at(self.labels, largest[1]),
            }
        )

    def shares_of_truth(self, rows: Ints) -> Floats:
        """Give each row's share of its true class's pixels in its image."""
        image, label, counts = self.regions
        classes = len(self.labels)
        region = np.searchsorted(image * classes + label, (self.image * classes + self.truth)[rows])
        return ratio(self.pixels[rows], (counts.tp + counts.fn)[region])


def require_one_kind(images: Sequence[CountedImage], place: Callable[[int], str]) -> None:
    kinds = [(len(image.shape), image.spacing is None) for image in images]
    if others := [row for row, kind in enumerate(kinds) if kind != kinds[0]]:
        raise InputError(
            "{place}: is not of the first map's kind. Give only volumes or only flat maps, and a "
            "spacing for all or for none.",
            place=place(others[0]),
        )


def count_by_image(
    image: Ints, truth: Array, predicted: Array, pixels: Ints, classes: int
) -> ClassRegions:
    """Sum cells into each class's TP, FP and FN on each image."""
    is_hit, has_class = truth == predicted, predicted < classes
    rows, columns = (image * classes + side for side in (truth, predicted))
    keys = np.union1d(rows, columns[has_class])
    tp, fp, fn = (
        sum_by(np.searchsorted(keys, side[chosen]), pixels[chosen], len(keys))
        for side, chosen in ((rows, is_hit), (columns, has_class & ~is_hit), (rows, ~is_hit))
    )
    return ClassRegions(keys // classes, keys % classes, Counts(tp, fp, fn))


def count_pixels(truth: Array, predicted: Array, place: str) -> Ints:
    """Count each pair of values in two integer maps of one size.

    The result's three rows hold true values, predicted values and pixels.

    >>> count_pixels(np.array([[0, 0, 7]]), np.array([[0, 0, 0]]), "a.png").T.tolist()
    [[0, 0, 2], [7, 0, 1]]
    """
    parts: list[Ints] = []
    pairs = 0
    if truth.flags.fnc:
        truth, predicted = truth.T, predicted.T
    for rows in slabs(truth.shape):
        parts.append(_count_strip(truth[rows].ravel(), predicted[rows].ravel()))
        pairs += parts[-1].shape[1]
        if pairs > 2 * MAX_VALUE_PAIRS:
            parts = [_sum_parts(parts, place)]
            pairs = parts[0].shape[1]
    return _sum_parts(parts, place)


def _count_strip(truth: Array, predicted: Array) -> Ints:
    """Count runs of equal pixels, which are long in real maps.

    NumPy compares many neighbours in one instruction, so only each run's end takes the slow step of
    adding to a scattered counter.
    """
    is_last = np.ones(len(truth), bool)
    np.not_equal(truth[1:], truth[:-1], out=is_last[:-1])
    is_last[:-1] |= predicted[1:] != predicted[:-1]
    if np.count_nonzero(is_last) * _SHORTEST_RUN > len(truth):
        return count_pairs(truth, predicted, None)
    ends = np.flatnonzero(is_last)
    return count_pairs(truth[ends], predicted[ends], np.diff(ends, prepend=-1))


def count_pairs(truth: Array, predicted: Array, pixels: Ints | None) -> Ints:
    """Do what `count_pixels` does for two columns, whose rows each stand for some `pixels`."""
    lowest_true, lowest_predicted = int(truth.min()), int(predicted.min())
    height, width = int(truth.max()) - lowest_true + 1, int(predicted.max()) - lowest_predicted + 1
    if height * width > 1 << 16 or width == 1 << 16:
        return _count_scattered(truth, predicted, pixels)
    # Steps that overflow 16 bits do no harm, since the result fits.
    cells = truth.astype(np.uint16)
    cells *= width
    cells += predicted.astype(np.uint16)
    cells -= (lowest_true * width + lowest_predicted) % (1 << 16)
    amounts = np.bincount(cells, pixels)
    filled = np.flatnonzero(amounts)
    rows, columns = np.divmod(filled, width)
    return np.array([rows + lowest_true, columns + lowest_predicted, amounts[filled].astype(int)])


def _count_scattered(truth: Array, predicted: Array, pixels: Ints | None) -> Ints:
    """Count values that lie far apart, such as an ignore label of 65,535."""
    rows, columns = encode(truth, "truth"), encode(predicted, "predictions")
    size = max(len(rows.values), len(columns.values))
    cells = count_cells(rows.codes, columns.codes, size, pixels)
    values = np.array(rows.values)[cells.truth], np.array(columns.values)[cells.predicted]
    return np.array([*values, cells.amount], np.int64)


def _sum_parts(parts: list[Ints], place: str) -> Ints:
    truth, predicted, pixels = np.concatenate(parts, axis=1)
    counts = parts[0] if len(parts) == 1 else count_pairs(truth, predicted, pixels)
    if counts.shape[1] > MAX_VALUE_PAIRS:
        raise InputError(
            "{place}: the two maps have over {limit:,} different pairs of values, which is the "
            "limit. Are they photographs or depth maps? Give maps of class numbers.",
            place=place,
            limit=MAX_VALUE_PAIRS,
        )
    return counts
