"""A matrix laid out for the eye: few enough classes to read, with every axis named."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.errors import InputError, counted, require_choice
from hitmiss.base.wording import FALSE_ALARM, MISSED, count
from hitmiss.metrics.confusion import NORMALIZATIONS, ORIENTATIONS, ConfusionMatrix, count_cells
from hitmiss.metrics.rates import ratio
from hitmiss.metrics.tally import Tally
from hitmiss.report.matrix_layout import background_name

MEASURES = {
    None: "counts",
    "truth": "share of each true class",
    "predicted": "share of each predicted class",
    "all": "share of all",
}

OUTCOMES = ["hit (TP)", "missed (FN)", "false alarm (FP)", "rightly absent (TN)"]


class Axis(NamedTuple):
    title: str
    names: list[str]
    classes: int
    """How many of the names, from the first, are classes."""


class Heatmap(NamedTuple):
    rows: Axis
    columns: Axis
    values: Floats
    """NaN is a blank cell."""
    right: Flags
    normalize: str | None
    left_out: str
    """A sentence, or nothing where all classes are shown."""

    def text(self, row: int, column: int) -> str:
        value = float(self.values[row, column])
        if np.isnan(value):
            return ""
        if self.normalize is None:
            return count(value)
        # Rounding must not pass a rare mistake off as none.
        if 0 < value < 0.01:
            return "<1%"
        return ">99%" if 0.99 < value < 1 else f"{value:.0%}"

    def shades(self) -> Floats:
        """From 0 to 1. The root, and a scale of their own, keep a good model's mistakes apart."""
        values = np.nan_to_num(self.values)
        single = values.copy()
        if self.left_out:
            # The sums of many classes would set a scale on which all else is pale.
            row, column = self.rows.classes, self.columns.classes
            single[row : row + 1] = single[:, column : column + 1] = 0
        right, wrong = single[self.right].max(initial=0), single[~self.right].max(initial=0)
        darkest = np.where(self.right, right or 1, max(wrong, right / 5) or 1)
        shades: Floats = np.sqrt(np.minimum(values / darkest, 1))
        return shades


def check_layout(rows: str, normalize: str | None) -> None:
    require_choice("rows", rows, ORIENTATIONS)
    if normalize is not None:
        require_choice("normalize", normalize, NORMALIZATIONS)


def checked_limit(max_classes: int) -> int:
    if not isinstance(max_classes, int | np.integer) or max_classes < 1:
        raise InputError(f"max_classes cannot be {max_classes!r}. Give a whole number from 1 up.")
    return int(max_classes)


def most_confused(matrix: Tally) -> Ints:
    """All class positions, starting with those in the largest wrong cells."""
    tp, fp, fn, _ = matrix._per_class
    order = np.lexsort((-tp, -(fp + fn)))
    if isinstance(matrix, ConfusionMatrix):
        truth, predicted, amount = matrix._cells
        wrong = np.flatnonzero(truth != predicted)
        wrong = wrong[np.argsort(-amount[wrong], kind="stable")]
        order = np.append(np.column_stack([truth[wrong], predicted[wrong]]), order)
    positions, first = np.unique(order, return_index=True)
    ranked: Ints = positions[np.argsort(first)]
    return ranked[ranked < len(tp)]


def lay_out(matrix: Tally, *, rows: str, normalize: str | None, max_classes: int) -> Heatmap:
    check_layout(rows, normalize)
    shown = np.sort(most_confused(matrix)[: checked_limit(max_classes)])
    if not isinstance(matrix, ConfusionMatrix):
        return _label_heatmap(matrix, shown, normalize)
    heatmap = _class_heatmap(matrix, shown, normalize)
    if rows == "truth":
        return heatmap
    return heatmap._replace(
        rows=heatmap.columns, columns=heatmap.rows, values=heatmap.values.T, right=heatmap.right.T
    )


def _class_heatmap(matrix: ConfusionMatrix, shown: Ints, normalize: str | None) -> Heatmap:
    """The classes left out share one row and one column, so that the others still add up."""
    labels = matrix.labels
    hidden = len(labels) - len(shown)
    names = [str(labels[at]) for at in shown]
    names += [background_name(counted(hidden, "other"), names)] * bool(hidden)
    place = np.full(len(labels) + 1, len(shown))
    place[shown], place[-1] = np.arange(len(shown)), len(names)
    truth, predicted, amount = matrix._cells
    cells = count_cells(place[truth], place[predicted], len(names) + 1, amount)
    merged = ConfusionMatrix._from_cells(cells, names, background=matrix.background)
    values = merged.normalized(normalize) if normalize else merged.counts.astype(float)
    no_class = np.arange(len(shown), len(values))
    values[no_class, no_class] = np.nan
    truth_names, predicted_names = (
        names + [background_name(meaning, names)] * matrix.background
        for meaning in (FALSE_ALARM, MISSED)
    )
    return Heatmap(
        Axis("True class", truth_names, len(shown)),
        Axis("Predicted class", predicted_names, len(shown)),
        values,
        np.eye(len(values), dtype=bool),
        normalize,
        _left_out(len(shown), len(labels), "classes"),
    )


def _label_heatmap(matrix: Tally, shown: Ints, normalize: str | None) -> Heatmap:
    """With several labels per sample, each label's 2x2 matrix is one row."""
    labels = matrix.labels
    tp, fp, fn, tn = (column[shown] for column in matrix._per_class)
    values = np.column_stack([tp, fn, fp, tn]).astype(float)
    if normalize:
        totals = {
            "truth": [tp + fn, tp + fn, fp + tn, fp + tn],
            "predicted": [tp + fp, fn + tn, tp + fp, fn + tn],
            "all": [tp + fn + fp + tn],
        }
        values = ratio(values, np.column_stack(totals[normalize]))
    return Heatmap(
        Axis("Label", [str(labels[at]) for at in shown], len(shown)),
        Axis("Outcome", OUTCOMES, len(OUTCOMES)),
        values,
        np.broadcast_to([True, False, False, True], values.shape),
        normalize,
        _left_out(len(shown), len(labels), "labels"),
    )


def _left_out(shown: int, total: int, noun: str) -> str:
    return f"Showing the {shown:,} most confused of {total:,} {noun}." if shown < total else ""
