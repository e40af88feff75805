"""Every image's cells of the matrix. All figures, slices and resamples are sums of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.categorical import Key, keys_at
from hitmiss.geometry.search import ranges
from hitmiss.metrics.confusion import ConfusionMatrix, count_cells, sum_by
from hitmiss.metrics.rates import Counts, average, f_score, iou, ratio, recall
from hitmiss.report.table import Table
from hitmiss.segmentation.classes import Classes
from hitmiss.segmentation.pairs import CountedImage


class ClassRegions(NamedTuple):
    """A row for each class that an image has on either side."""

    image: Ints
    label: Ints
    counts: Counts


@dataclass(frozen=True, eq=False)
class ImageCells:
    """A row for each cell that is not 0 in an image, in the order of the images."""

    labels: list[Key]
    has_misses: bool
    """Whether some pixels were given no class. Their column is the one after the last class."""
    images: list[Key]
    sizes: Ints
    """Each image's height and width."""
    was_resized: Ints

    image: Ints
    truth: Ints
    predicted: Ints
    pixels: Ints

    @classmethod
    def of(cls, images: Sequence[CountedImage], counts: Ints, classes: Classes) -> Self:
        """`counts` holds the images' counts, end to end."""
        lines = len(classes.labels) + 1
        image = np.repeat(np.arange(len(images)), [one.counts.shape[1] for one in images])
        truth, predicted = classes.truth(counts[0]), classes.predicted(counts[1])
        is_counted = truth < lines - 1
        # Values that a class map has merged share a cell.
        keys = (image * lines + truth) * lines + predicted
        cells, cell_of_key = np.unique(keys[is_counted], return_inverse=True)
        return cls(
            labels=classes.labels,
            has_misses=bool((predicted[is_counted] == lines - 1).any()),
            images=[row if one.key is None else one.key for row, one in enumerate(images)],
            sizes=np.array([one.shape for one in images], np.int64),
            was_resized=np.array([one.was_resized for one in images], np.int64),
            image=cells // lines**2,
            truth=cells // lines % lines,
            predicted=cells % lines,
            pixels=sum_by(cell_of_key, counts[2][is_counted], len(cells)),
        )

    def on_images(self, positions: list[int]) -> Self:
        """`positions` rise."""
        starts, ends = (self.image.searchsorted(positions, side) for side in ("left", "right"))
        rows = ranges(starts, ends - starts)
        return replace(
            self,
            images=[self.images[position] for position in positions],
            sizes=self.sizes[positions],
            was_resized=self.was_resized[positions],
            image=np.searchsorted(positions, self.image[rows]),
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            pixels=self.pixels[rows],
        )

    def matrix(self, zero_division: float = 0) -> ConfusionMatrix:
        """Its averages cover the classes on either side, with or without a background."""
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
        classes = len(self.labels)
        is_hit, has_class = self.truth == self.predicted, self.predicted < classes
        rows, columns = (self.image * classes + side for side in (self.truth, self.predicted))
        keys = np.union1d(rows, columns[has_class])
        tp, fp, fn = (
            sum_by(np.searchsorted(keys, side[chosen]), self.pixels[chosen], len(keys))
            for side, chosen in ((rows, is_hit), (columns, has_class & ~is_hit), (rows, ~is_hit))
        )
        return ClassRegions(keys // classes, keys % classes, Counts(tp, fp, fn))

    def class_counts(self, uses: Ints) -> Counts:
        """With each image counted as often as `uses` says."""
        image, label, counts = self.regions
        weights = uses[image]
        return Counts(*(sum_by(label, one * weights, len(self.labels)) for one in counts[:3]))

    def image_table(self) -> Table:
        """In the images' own order."""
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
        """Of each row's true class in its image."""
        image, label, counts = self.regions
        classes = len(self.labels)
        region = np.searchsorted(image * classes + label, (self.image * classes + self.truth)[rows])
        return ratio(self.pixels[rows], (counts.tp + counts.fn)[region])


def summarise(counts: Counts) -> dict[str, float]:
    """A class that neither side has is in no mean, and one without truth not in the accuracy's."""
    overlaps = iou(counts)
    return {
        "miou": average(overlaps),
        "mean_dice": average(f_score(counts)),
        "frequency_weighted_iou": average(overlaps, counts.tp + counts.fn),
        "mean_accuracy": average(recall(counts)),
    }
