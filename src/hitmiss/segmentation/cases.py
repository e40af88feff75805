"""Figures by case. A case is one volume or image, and a structure is a class or a region in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.categorical import Key, keys_at
from hitmiss.metrics.confusion import sum_by
from hitmiss.metrics.rates import Counts, average, f_score, iou, ratio
from hitmiss.metrics.surfaces import SURFACE_FIGURES, surface_figures
from hitmiss.report.table import Table
from hitmiss.segmentation.classes import Classes
from hitmiss.segmentation.counts import CountedImage, ImageCells, Measured, count_by_image

MAIN_FIGURES = ("dice", "hd95", "assd", "nsd")
"""Those whose means stand in the summary, with `case_` before them."""


@dataclass(frozen=True, eq=False)
class Cases:
    """A row for each structure that a case has on either side, in the order of the cases."""

    names: list[Key]
    """Of the structures."""
    image: Ints
    structure: Ints
    figures: dict[str, Floats]

    @classmethod
    def of(
        cls,
        images: Sequence[CountedImage],
        cells: ImageCells,
        classes: Classes,
        measure_again: Callable[[int], Measured],
    ) -> Self:
        """Join the counts with what was measured when each case was read.

        A value may mean something else in all cases together than it seemed to in one alone.
        `measure_again` then gets that case's position.
        """
        names, (image, structure, counts) = list(classes.structures), _count(cells, classes)
        measured, surfaces = [one.measured or {} for one in images], []
        for case, key in zip(image.tolist(), _keys(names, structure, counts), strict=True):
            _name, tp, fp, fn = key
            if not (tp + fp and tp + fn):
                # No distance is longer, so to miss a structure never improves a mean.
                diagonal = np.linalg.norm(cells.sizes[case] * cells.spacings[case])
                surfaces.append((*[float(diagonal)] * 3, 0.0))
                continue
            if key not in measured[case]:
                measured[case] = measure_again(case)
            surfaces.append(measured[case][key])
        unit = cells.spacings.prod(axis=1)[image] / (1000 if cells.are_volumes else 1)
        figures = {
            "dice": f_score(counts),
            "iou": iou(counts),
            **dict(zip(SURFACE_FIGURES, np.reshape(surfaces, (-1, 4)).T, strict=True)),
            "truth_volume": (counts.tp + counts.fn) * unit,
            "predicted_volume": (counts.tp + counts.fp) * unit,
        }
        return cls(names, image, structure, figures)

    @property
    def has_truth(self) -> Flags:
        return self.figures["truth_volume"] > 0

    def on_images(self, positions: list[int]) -> Self:
        """Take the rows of some cases, whose `positions` rise."""
        rows = np.isin(self.image, positions)
        return replace(
            self,
            image=np.searchsorted(positions, self.image[rows]),
            structure=self.structure[rows],
            figures={key: values[rows] for key, values in self.figures.items()},
        )

    def means(self, uses: Ints | None = None) -> dict[str, Floats]:
        """Average each structure over the cases, each counted as often as `uses` says."""
        weights = np.ones(len(self.image)) if uses is None else uses[self.image]
        cases = self._sum(weights)
        return {
            f"case_{key}": ratio(self._sum(self.figures[key] * weights), cases)
            for key in MAIN_FIGURES
        }

    def summary(self, uses: Ints | None = None) -> dict[str, float]:
        return {key: average(means) for key, means in self.means(uses).items()}

    def grid(self, key: str) -> Floats:
        """Give one figure by structure and case, with NaN where neither side has the structure."""
        values = np.full((len(self.names), self.image.max(initial=-1) + 1), np.nan)
        values[self.structure, self.image] = self.figures[key]
        return values

    def case_table(self, images: list[Key]) -> Table:
        names = {"case": keys_at(images, self.image), "class": keys_at(self.names, self.structure)}
        return Table(names | self.figures)

    def structure_table(self) -> Table:
        """List each structure's cases, and the mean, SD and median of each figure over them."""
        columns: dict[str, Array | list[Key]] = {
            "class": self.names,
            "cases": self._sum(None),
            "missed": self._sum((self.figures["predicted_volume"] == 0).astype(int)),
            "invented": self._sum((~self.has_truth).astype(int)),
        }
        rows = np.split(np.argsort(self.structure, kind="stable"), self._sum(None).cumsum())[:-1]
        for key in ("dice", "iou", *SURFACE_FIGURES):
            spreads = np.reshape([_spread(self.figures[key][own]) for own in rows], (-1, 3))
            columns |= dict(zip((key, f"{key}_sd", f"{key}_median"), spreads.T, strict=True))
        return Table(columns)

    def worst(self) -> Ints:
        """Sort the rows by rising Dice, and equal ones by falling volume."""
        volumes = self.figures["truth_volume"] + self.figures["predicted_volume"]
        return np.lexsort((-volumes, self.figures["dice"]))

    def _sum(self, amounts: Array | None) -> Array:
        return sum_by(self.structure, amounts, len(self.names))


def measure_surfaces(
    image: CountedImage, truth: Array, predicted: Array, classes: Classes, tolerance: float
) -> Measured:
    """Measure the structures that one case has on both sides, given its maps as they are stored."""
    cells, tables = ImageCells.of([image], image.counts, classes), classes.structure_tables()
    spacing, zeros = cells.spacings[0], [classes.truth(np.array(0)), classes.predicted(np.array(0))]
    if not any(table[zeros].any() for table in tables):
        # The value 0 is in no structure, so the margin that holds nothing else can go.
        box = _box_of_nonzero(truth, predicted)
        truth, predicted = truth[box], predicted[box]
    if cells.are_volumes and 1 in image.shape:
        # Of a lone slice, the surface is its outline.
        axis = image.shape.index(1)
        truth, predicted = truth.squeeze(axis), predicted.squeeze(axis)
        spacing = np.delete(spacing, axis)
    truth, predicted = classes.truth.of_map(truth), classes.predicted.of_map(predicted)
    predicted[truth == len(classes.labels)] = len(classes.labels)
    found: dict[int, tuple[float, ...]] = {}
    for table in tables:
        found |= surface_figures(table[truth], table[predicted], spacing.tolist(), tolerance)
    _image, structure, counts = _count(cells, classes)
    keys = zip(structure.tolist(), _keys(list(classes.structures), structure, counts), strict=True)
    return {key: found[position + 1] for position, key in keys if position + 1 in found}


def _count(cells: ImageCells, classes: Classes) -> tuple[Ints, Ints, Counts]:
    """Give the case, the structure and the counts of each row."""
    size, parts = len(classes.structures) + 1, []
    for table in classes.structure_tables():
        sides = table[cells.truth], table[cells.predicted]
        image, number, counts = count_by_image(cells.image, *sides, cells.pixels, size)
        parts.append(np.array([image, number - 1, *counts[:3]])[:, number > 0])
    rows = np.hstack(parts)
    image, structure, *sums = rows[:, np.lexsort(rows[1::-1])]
    return image, structure, Counts(*sums)


def _keys(names: list[Key], structure: Ints, counts: Counts) -> list[tuple[Key, int, int, int]]:
    tp, fp, fn = (one.tolist() for one in counts[:3])
    return list(zip(keys_at(names, structure).tolist(), tp, fp, fn, strict=True))


def _box_of_nonzero(truth: Array, predicted: Array) -> tuple[slice, ...]:
    is_used, box = np.logical_or(truth, predicted), []
    for axis in range(truth.ndim):
        used: Any = is_used.any(tuple({*range(truth.ndim)} - {axis}))
        box.append(slice(used.argmax(), len(used) - used[::-1].argmax()))
    return tuple(box)


def _spread(values: Floats) -> tuple[float, ...]:
    if not len(values):
        return np.nan, np.nan, np.nan
    return values.mean(), values.std(ddof=1) if len(values) > 1 else np.nan, np.median(values)
