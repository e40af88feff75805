"""Folding, normalising and shading a matrix, for every report that shows one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints
from hitmiss.base.language import ENGLISH, N_, _, in_language, ngettext
from hitmiss.base.text import FALSE_ALARM, MISSED, format_count
from hitmiss.report.titles import code_title
from hitmiss.report.views import (
    FALSE_POSITIVE,
    HIT,
    MISS,
    RIGHTLY_ABSENT,
    Layout,
    MatrixView,
)

MEASURES = {
    None: N_("counts"),
    "truth": N_("share of each true class"),
    "predicted": N_("share of each predicted class"),
    "all": N_("share of all"),
}
# Rounding must not pass a rare mistake off as none.
SHARE_TEXTS = (*(f"{percent}%" for percent in range(101)), "<1%", ">99%")

_WITHOUT_SHARE = {
    "truth": N_("False alarms have no true class, so they are shown as counts."),
    "predicted": N_("Misses have no predicted class, so they are shown as counts."),
}
_OUTCOMES = (N_("hit (TP)"), N_("missed (FN)"), N_("false alarm (FP)"), N_("rightly absent (TN)"))
# The outcome with which each one shares a row, or a column, of its label's 2×2 matrix.
_PARTNER_OUTCOMES = {
    "truth": np.array([MISS, HIT, RIGHTLY_ABSENT, FALSE_POSITIVE]),
    "predicted": np.array([FALSE_POSITIVE, RIGHTLY_ABSENT, HIT, MISS]),
}


class Axis(NamedTuple):
    key: str
    """What the lines are: "truth", "predicted", "label" or "outcome"."""
    title: str
    names: list[str]
    classes: int
    """How many of the names, from the first, are neither the others nor the background."""


class Fold(NamedTuple):
    """A matrix of some classes. The others share one row and one column, so that all adds up."""

    matrix: MatrixView
    classes: int
    amounts: Array
    """Of the matrix's cells, as shown: where the others meet, their mix-ups without their hits."""

    def is_right(self, rows: Ints, columns: Ints) -> Flags:
        right: Flags = is_right(self.matrix, rows, columns) & (rows < self.classes)
        return right


class Heatmap(NamedTuple):
    """A matrix laid out in full, as the user wants it turned."""

    rows: Axis
    columns: Axis
    values: Array
    """Counts or shares. The share of nothing is NaN."""
    counts: Array
    is_count: Flags
    """The cells that show their count, even among shares."""
    blank: Flags
    """Background against background, which stands for nothing."""
    right: Flags
    shades: Floats
    normalize: str | None
    notes: list[str]
    """Sentences on what is left out, and on counts among the shares."""

    def text(self, row: int, column: int, places: int | None = None) -> str:
        """Give a cell's count, or its share as a percentage with so many decimal places."""
        if self.blank[row, column]:
            return ""
        if self.is_count[row, column]:
            return format_count(self.counts[row, column].item())
        value = self.values[row, column]
        if np.isnan(value):
            return ""
        if not places:
            return SHARE_TEXTS[int(share_codes(value))]
        least = 0.01 / 10**places
        bound = "<" if 0 < value < least else ">" if 1 - least < value < 1 else ""
        return f"{bound}{np.clip(value, least, 1 - least) if bound else value:.{places}%}"


def lay_out(matrix: MatrixView, layout: Layout, max_classes: int | None = None) -> Heatmap:
    """Fold, normalise, shade and turn a matrix."""
    shown, normalize = most_confused(matrix)[:max_classes], layout.normalize
    part = fold(matrix, np.sort(shown))
    folded = part.matrix
    down, across = axes_of(folded, len(shown))
    amounts = np.zeros(shape_of(folded), matrix.amounts.dtype)
    amounts[folded.rows, folded.columns] = part.amounts
    rows, columns = np.indices(amounts.shape)
    is_count, right = _shows_count(folded, rows, columns, normalize), part.is_right(rows, columns)
    values = _normalized(folded, rows, columns, amounts, normalize)
    on_screen = as_values(folded, rows, columns, amounts, normalize)
    shades = shades_of(on_screen, matrix, normalize)
    blank = (rows == columns) & (rows == len(folded.labels))
    grids = [values, amounts, is_count, blank, right, shades]
    if layout.rows == "predicted" and not matrix.per_label:
        down, across, grids = across, down, [grid.T for grid in grids]
    notes = [
        *filter(None, [background_note(matrix, normalize)]),
        *folding_notes(matrix, len(shown)),
    ]
    return Heatmap._make([down, across, *grids, normalize, notes])


def lay_out_for_file(matrix: MatrixView, layout: Layout) -> tuple[list[str], Heatmap]:
    """Lay a matrix out as a spreadsheet has it, in English, and give its header row too."""
    with in_language(ENGLISH):
        heatmap = lay_out(matrix, layout)
    return [f"{heatmap.rows.key} \\ {heatmap.columns.key}", *heatmap.columns.names], heatmap


def most_confused(matrix: MatrixView) -> Ints:
    """Rank all classes, starting with those in the largest wrong cells."""
    classes, rows, columns = len(matrix.labels), matrix.rows, matrix.columns
    right = is_right(matrix, rows, columns)
    is_hit = columns == HIT if matrix.per_label else right
    hits = np.bincount(rows, matrix.amounts * is_hit, classes + 1)[:classes]
    errors = np.bincount(rows, matrix.amounts * ~right, classes + 1)[:classes]
    order: Ints = np.lexsort((-hits, -errors))
    if matrix.per_label:
        return order
    wrong = largest_mistakes(matrix)
    order = np.append(np.column_stack([rows[wrong], columns[wrong]]), order)
    positions, first = np.unique(order, return_index=True)
    ranked: Ints = positions[np.argsort(first)]
    return ranked[ranked < classes]


def largest_mistakes(matrix: MatrixView) -> Ints:
    """The wrong cells, as indexes into the matrix's cells, largest first."""
    wrong = np.flatnonzero(~is_right(matrix, matrix.rows, matrix.columns))
    return wrong[np.argsort(-matrix.amounts[wrong], kind="stable")]


def fold(matrix: MatrixView, shown: Ints) -> Fold:
    """Keep the `shown` classes, and sum the others.

    Labels that each have their own matrix have nothing to add up to, so their others just go.
    """
    hidden = len(matrix.labels) - len(shown)
    if not hidden:
        return Fold(matrix, len(shown), matrix.amounts)
    labels = [str(matrix.labels[position]) for position in shown]
    line_of = folded_lines(matrix, shown)
    rows = line_of[matrix.rows]
    if matrix.per_label:
        kept = rows < len(shown)
        cells = rows[kept], matrix.columns[kept], matrix.amounts[kept]
        return Fold(MatrixView(labels, *cells, per_label=True), len(shown), cells[-1])
    size = len(shown) + 2
    filled, cell_of = np.unique(rows * size + line_of[matrix.columns], return_inverse=True)
    is_hidden_hit = (matrix.rows == matrix.columns) & (rows == len(shown))
    sums, amounts = (
        np.bincount(cell_of, weights).astype(matrix.amounts.dtype)
        for weights in (matrix.amounts, matrix.amounts * ~is_hidden_hit)
    )
    labels.append(_bracketed(ngettext("{count:,} other", "{count:,} others", hidden), labels))
    folded = MatrixView(labels, filled // size, filled % size, sums, matrix.background)
    return Fold(folded, len(shown), amounts)


def folded_lines(matrix: MatrixView, shown: Ints) -> Ints:
    """Each class's line in a fold, and then the background's."""
    line_of = np.full(len(matrix.labels) + 1, len(shown))
    line_of[shown], line_of[-1] = np.arange(len(shown)), len(shown) + 1
    return line_of


def folding_notes(matrix: MatrixView, shown: int) -> list[str]:
    if shown == (total := len(matrix.labels)):
        return []
    if matrix.per_label:
        return [
            _("Showing the {shown:,} most confused of {total:,} labels.", shown=shown, total=total)
        ]
    return [
        _("Showing the {shown:,} most confused of {total:,} classes.", shown=shown, total=total),
        _("Others against others counts their mix-ups, not their hits."),
    ]


def background_note(matrix: MatrixView, normalize: str | None) -> str:
    """Say which line shows counts among the shares."""
    if not matrix.background or normalize not in _WITHOUT_SHARE:
        return ""
    return _(_WITHOUT_SHARE[normalize])


def axes_of(matrix: MatrixView, classes: int | None = None) -> tuple[Axis, Axis]:
    """The rows and the columns. `classes` is how many were shown, if the matrix is folded."""
    names = list(map(str, matrix.labels))
    classes = len(names) if classes is None else classes
    if matrix.per_label:
        outcomes = Axis("outcome", _("Outcome"), list(map(_, _OUTCOMES)), len(_OUTCOMES))
        return Axis("label", _("Label"), names, classes), outcomes
    truth, predicted = (
        names + [_bracketed(code_title("outcome", meaning), names)] * matrix.background
        for meaning in (FALSE_ALARM, MISSED)
    )
    return (
        Axis("truth", _("True class"), truth, classes),
        Axis("predicted", _("Predicted class"), predicted, classes),
    )


def shape_of(matrix: MatrixView) -> tuple[int, int]:
    lines = len(matrix.labels) + matrix.background
    return lines, len(_OUTCOMES) if matrix.per_label else lines


def is_right(matrix: MatrixView, rows: Ints, columns: Ints) -> Flags:
    right: Flags = np.isin(columns, (HIT, RIGHTLY_ABSENT)) if matrix.per_label else rows == columns
    return right


def cell_values(matrix: MatrixView, normalize: str | None) -> Array:
    return as_values(matrix, matrix.rows, matrix.columns, matrix.amounts, normalize)


def as_values(
    matrix: MatrixView, rows: Ints, columns: Ints, amounts: Array, normalize: str | None
) -> Array:
    """The amounts of some cells as they are shown: as counts, or as shares, NaN where none."""
    values = _normalized(matrix, rows, columns, amounts, normalize)
    if normalize is None:
        return values
    return np.where(_shows_count(matrix, rows, columns, normalize), np.nan, values)


def shades_of(values: Array, matrix: MatrixView, normalize: str | None) -> Floats:
    """Shade values from 0 to 1, on one scale for hits and mistakes.

    The darkest is the largest before folding, since sums of many classes would leave all pale. The
    square root keeps small values visible.
    """
    darkest = np.nan_to_num(cell_values(matrix, normalize)).max(initial=0) or 1
    shades: Floats = np.sqrt(np.minimum(np.nan_to_num(values) / darkest, 1))
    return shades


def share_codes(shares: Floats) -> Ints:
    """Where each share's text stands in `SHARE_TEXTS`, or -1 for NaN."""
    rare, nearly_all = (shares > 0) & (shares < 0.01), (shares > 0.99) & (shares < 1)
    percents = np.nan_to_num(np.rint(100 * shares), nan=-1)
    return np.where(rare, 101, np.where(nearly_all, 102, percents)).astype(np.int64)


def _bracketed(meaning: str, classes: Sequence[str]) -> str:
    """Put a word in as many brackets as it takes to be no class's name."""
    name = f"({meaning})"
    return _bracketed(name, classes) if name in classes else name


def _shows_count(matrix: MatrixView, rows: Ints, columns: Ints, normalize: str | None) -> Flags:
    """Flag the cells that show a count.

    A share of all false alarms would be read as a false-alarm rate, and so for the misses.
    """
    if not matrix.background or normalize not in _WITHOUT_SHARE:
        return np.full(rows.shape, normalize is None)
    is_background: Flags = (rows if normalize == "truth" else columns) == len(matrix.labels)
    return is_background


def _normalized(
    matrix: MatrixView, rows: Ints, columns: Ints, amounts: Array, normalize: str | None
) -> Array:
    if normalize is None:
        return amounts
    with np.errstate(invalid="ignore"):
        shares: Floats = amounts / _totals(matrix, rows, columns, normalize)
    return shares


def _totals(matrix: MatrixView, rows: Ints, columns: Ints, normalize: str) -> Array:
    """What each of these cells is a share of."""
    height, width = shape_of(matrix)
    if matrix.per_label and normalize != "all":
        dense = np.zeros((height, width))
        dense[matrix.rows, matrix.columns] = matrix.amounts
        return np.asarray(dense[rows, columns] + dense[rows, _PARTNER_OUTCOMES[normalize][columns]])
    if matrix.per_label or normalize == "truth":
        return np.bincount(matrix.rows, matrix.amounts, height)[rows]
    if normalize == "predicted":
        return np.bincount(matrix.columns, matrix.amounts, width)[columns]
    return np.asarray(matrix.amounts.sum())
