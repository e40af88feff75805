"""The confusion matrix, stored as its non-zero cells."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, read_only, to_floats
from hitmiss.base.categorical import Key, encode, keys_at
from hitmiss.base.errors import InputError, format_some, require_choice
from hitmiss.base.language import Message
from hitmiss.metrics.rates import ClassCounts, Counts, average, ratio, recall
from hitmiss.report.table import Table
from hitmiss.report.views import NORMALIZATIONS, ORIENTATIONS, MatrixView


class Cells(NamedTuple):
    """Non-zero cells in reading order. Background is the position after the last class."""

    truth: Ints
    predicted: Ints
    amount: Array


class ConfusionMatrix(ClassCounts):
    """Counts of truth against prediction.

    Args:
        counts: A square array, with one more row and column than labels if `background`.
        labels: The classes, without background. By default those on both edges of a data frame,
            or else 0, 1, 2...
        rows: Whether the rows of `counts` are the "truth" or the "predicted" classes.
        background: Whether the last row and column are a detector's background.
        zero_division: What an undefined rate counts as inside an average: 0, 1, or NaN to
            leave its class out.

    Examples:
        >>> matrix = ConfusionMatrix([[50, 10], [5, 100]], labels=["yes", "no"])
        >>> round(matrix["yes"].precision, 4), round(matrix.macro.recall, 4)
        (0.9091, 0.8929)
    """

    def __init__(
        self,
        counts: Any,
        labels: Sequence[Key] | None = None,
        *,
        rows: str = "truth",
        background: bool = False,
        zero_division: float = 0,
    ) -> None:
        require_choice("rows", rows, ORIENTATIONS)
        dense = _checked_counts(counts, background)
        labels = _checked_labels(labels, _edge_labels(counts, background), len(dense), background)
        dense = dense if rows == "truth" else dense.T
        truth, predicted = np.nonzero(dense)
        cells = Cells(truth, predicted, dense[truth, predicted])
        self._fill(cells, labels, background, zero_division)

    @classmethod
    def _from_cells(
        cls,
        cells: Cells,
        labels: Sequence[Key],
        *,
        background: bool = False,
        zero_division: float = 0,
        averaged: Flags | None = None,
    ) -> Self:
        matrix = cls.__new__(cls)
        matrix._fill(cells, labels, background, zero_division, averaged)
        return matrix

    def _fill(
        self,
        cells: Cells,
        labels: Sequence[Key],
        background: bool,
        zero_division: float,
        averaged: Flags | None = None,
    ) -> None:
        self._cells, self._background = cells, bool(background)
        counts = _class_counts(cells, len(labels), background)
        if averaged is None:
            averaged = counts.tp + counts.fn + (0 if background else counts.fp) > 0
        ClassCounts.__init__(self, labels, counts, averaged, zero_division)

    @property
    def background(self) -> bool:
        """Whether the last row (false alarms) and column (missed) are background."""
        return self._background

    @property
    def counts(self) -> Array:
        """The full matrix: rows are truth, columns predictions, background last."""
        size = len(self._labels) + self._background
        dense = np.zeros((size, size), self._cells.amount.dtype)
        dense[self._cells.truth, self._cells.predicted] = self._cells.amount
        return read_only(dense)

    def normalized(self, by: str = "truth") -> Floats:
        """`counts` as shares.

        Args:
            by: Divide by the sum of each "truth" row, of each "predicted" column, or of "all".

        Returns:
            An array with the shape of `counts`. An empty row or column is NaN, and so is background
            against background.
        """
        shares = np.where(self.counts == 0, ratio(0.0, self._totals(by)), 0.0)
        shares[self._cells.truth, self._cells.predicted] = self._shares(by)
        if self._background:
            shares[-1, -1] = np.nan
        return shares

    def cells(self, *, normalize: str = "truth") -> Table:
        """The cells that are not 0, row by row.

        Args:
            normalize: Whether `share` is of the cell's "truth" row, of its "predicted" column, or
                of "all" cells.

        Returns:
            The columns `truth`, `predicted`, `count` and `share`. The class None is the background.
        """
        return Table(
            {
                "truth": keys_at(self._labels, self._cells.truth),
                "predicted": keys_at(self._labels, self._cells.predicted),
                "count": self._cells.amount,
                "share": self._shares(normalize),
            }
        )

    def confusions(self, *, normalize: str = "truth") -> Table:
        """The cells off the diagonal, largest first.

        Args:
            normalize: Whether `share` is of the cell's "truth" row, of its "predicted" column, or
                of "all" cells.

        Returns:
            The columns of `cells`.
        """
        wrong = np.flatnonzero(self._cells.truth != self._cells.predicted)
        ranked = wrong[np.argsort(-self._cells.amount[wrong], kind="stable")]
        return self.cells(normalize=normalize)[ranked]

    @property
    def total(self) -> float:
        """The sum of all cells."""
        total: float = self._cells.amount.sum().item()
        return total

    @property
    def accuracy(self) -> float:
        """The diagonal over all cells."""
        return float(ratio(self._per_class.tp.sum(), self.total))

    @property
    def error_rate(self) -> float:
        """The cells off the diagonal over all cells."""
        return 1 - self.accuracy

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have truth."""
        return average(recall(self._per_class))

    @property
    def baseline_accuracy(self) -> float:
        """The accuracy of always answering the commonest class. NaN for boxes."""
        commonest = (self._per_class.tp + self._per_class.fn).max(initial=0)
        return math.nan if self._background else float(ratio(commonest, self.total))

    @property
    def mcc(self) -> float:
        """Matthews' correlation coefficient. NaN for boxes, or when a side has one class only."""
        covariance, truth, predicted = self._agreement()
        spreads = _unlike_pairs(truth, truth) * _unlike_pairs(predicted, predicted)
        return float(ratio(covariance, np.sqrt(spreads)))

    @property
    def kappa(self) -> float:
        """Cohen's kappa: accuracy beyond chance. NaN for boxes."""
        covariance, truth, predicted = self._agreement()
        return float(ratio(covariance, _unlike_pairs(truth, predicted)))

    @property
    def linear_kappa(self) -> float:
        """Kappa for grades: a mistake costs its distance within `labels`. NaN for boxes."""
        return self._weighted_kappa(1)

    @property
    def quadratic_kappa(self) -> float:
        """Kappa for grades, in which a mistake costs the square of that distance. NaN for boxes."""
        return self._weighted_kappa(2)

    def _weighted_kappa(self, power: int) -> float:
        """Give 1 minus the mean cost over that of chance, without laying the matrix out in full."""
        if self._background or not self.total:
            return math.nan
        cells, (tp, fp, fn, _tn) = self._cells, self._per_class
        cost = np.abs(cells.truth - cells.predicted) ** power @ (cells.amount / self.total)
        truth, predicted = (tp + fn) / self.total, (tp + fp) / self.total
        if power == 1:
            # Two grades are as far apart as there are steps with one of them on each side.
            below = np.cumsum([truth, predicted], axis=1)[:, :-1]
            above = np.cumsum([predicted[::-1], truth[::-1]], axis=1)[:, -2::-1]
            return float(1 - ratio(cost, (below * above).sum()))
        grades = np.arange(len(truth))
        means = [np.average(grades, weights=side) for side in (truth, predicted)]
        spread = truth @ (grades - means[0]) ** 2 + predicted @ (grades - means[1]) ** 2
        return float(1 - ratio(cost, spread + (means[0] - means[1]) ** 2))

    def _agreement(self) -> tuple[float, Floats, Floats]:
        """The covariance of the two sides, and each side's amount per class, on one scale.

        The textbook's accuracy minus chance would lose its digits where one class dominates.
        """
        # A power of two keeps the products in range, and rounds nothing.
        tp, fp, fn, tn = np.ldexp(np.array(self._per_class, float), -math.frexp(self.total)[1])
        return (tp * tn - fp * fn).sum(), tp + fn, tp + fp

    def _totals(self, by: str) -> Array:
        """What normalising divides by, in a shape that broadcasts over the full matrix."""
        require_choice("normalize", by, NORMALIZATIONS)
        size = len(self._labels) + self._background
        if by == "truth":
            totals = sum_by(self._cells.truth, self._cells.amount, size)[:, None]
        elif by == "predicted":
            totals = sum_by(self._cells.predicted, self._cells.amount, size)
        else:
            totals = np.array(self.total)
        return np.broadcast_to(totals, (size, size))

    def _shares(self, by: str) -> Floats:
        return ratio(self._cells.amount, self._totals(by)[self._cells.truth, self._cells.predicted])

    def _view(self) -> MatrixView:
        return MatrixView(self._labels, *self._cells, background=self._background)

    def __repr__(self) -> str:
        return f"<ConfusionMatrix of {len(self._labels)} classes, accuracy {self.accuracy:.4f}>"


def count_cells(truth: Ints, predicted: Ints, size: int, weights: Array | None = None) -> Cells:
    """Count pairs of positions below `size`. Only a small matrix is ever laid out in full."""
    pairs = truth * size
    pairs += predicted
    if size * size <= max(len(pairs), 1 << 16):
        amounts = sum_by(pairs, weights, size * size)
        cells = np.arange(len(amounts))
    else:
        cells, cell_of_pair = np.unique(pairs, return_inverse=True)
        amounts = sum_by(cell_of_pair, weights, len(cells))
    filled = np.flatnonzero(amounts)
    return Cells(cells[filled] // size, cells[filled] % size, amounts[filled])


def sum_by(positions: Ints, amounts: Array | None, size: int) -> Array:
    """Do what `np.bincount` does, but keep integer amounts integers."""
    sums = np.bincount(positions, amounts, size)
    return sums.astype(np.int64 if amounts is None else amounts.dtype, copy=False)


def ordered_labels(labels: Any) -> list[Key]:
    """Check that labels are a list with an order, and give them as plain keys."""
    if isinstance(labels, str | set | frozenset) or not np.iterable(labels):
        raise InputError(
            "labels must be a list of classes, in order, not {value!r:.80}.", value=labels
        )
    column = encode(labels if hasattr(labels, "shape") else list(labels), "labels")
    keys: list[Key] = column.decode().tolist()
    return keys


def _unlike_pairs(first: Floats, second: Floats) -> float:
    """How often a draw from one side's classes differs from a draw from the other's."""
    return float((first * (second.sum() - second)).sum())


def _class_counts(cells: Cells, classes: int, background: bool) -> Counts:
    """Count each class against the rest."""
    hits = np.where(cells.truth == cells.predicted, cells.amount, 0)
    tp, fp, fn = (
        sum_by(positions, amounts, classes + background)[:classes]
        for positions, amounts in (
            (cells.truth, hits),
            (cells.predicted, cells.amount - hits),
            (cells.truth, cells.amount - hits),
        )
    )
    if background:
        return Counts(tp, fp, fn, np.full(classes, np.nan))
    support = tp + fn
    return Counts(tp, fp, fn, np.maximum(support.sum() - support - fp, 0))


def _checked_counts(counts: Any, background: bool) -> Array:
    dense = to_floats(counts, Message("The matrix"))
    if dense.ndim != 2 or dense.shape[0] != dense.shape[1] or not dense.size:
        raise InputError(
            "A confusion matrix must be square, but its shape is {shape}.", shape=dense.shape
        )
    if background:
        if dense[-1, -1] > 0:
            raise InputError(
                "Background against background is {count:g}, but boxes have no true negatives. "
                "Make it 0, or pass background=False if it is an ordinary class.",
                count=dense[-1, -1],
            )
        dense[-1, -1] = 0
    invalid = ~(np.isfinite(dense) & (dense >= 0))
    if invalid.any():
        row, column = np.argwhere(invalid)[0]
        raise InputError(
            "The matrix holds {value} in row {row}, column {column}. Counts must be finite and not "
            "negative.",
            value=dense[row, column],
            row=row + 1,
            column=column + 1,
        )
    whole = (dense == np.floor(dense)).all() and dense.sum() < 2**53
    return dense.astype(np.int64) if whole else dense


def _edge_labels(counts: Any, background: bool) -> list[Any] | None:
    """The classes that a data frame has on both edges. Captions such as "true cat" are none."""
    if not (hasattr(counts, "index") and hasattr(counts, "columns")):
        return None
    rows, columns = list(counts.index), list(counts.columns)
    if rows == columns == list(range(len(rows))) or set(rows).isdisjoint(columns):
        return None
    if rows != columns:
        raise InputError(
            "The matrix has the rows {rows}, but the columns {columns}. Give both edges the same "
            "classes in the same order, with reindex(fill_value=0).",
            rows=format_some(rows),
            columns=format_some(columns),
        )
    if rows[-1] == "All":
        raise InputError("The matrix ends in totals, called 'All'. Make it without margins.")
    return rows[: len(rows) - background]


def _checked_labels(labels: Any, edges: list[Any] | None, size: int, background: bool) -> list[Key]:
    classes = size - background
    if labels is None:
        labels = edges or range(classes)
    keys = ordered_labels(labels)
    if edges and keys != edges and set(keys) == set(edges):
        raise InputError(
            "labels lists {labels}, but the matrix has the order {order}. Leave labels out.",
            labels=format_some(keys),
            order=format_some(edges),
        )
    if len(keys) != classes:
        raise InputError(
            "A {size}x{size} matrix needs {needed} labels, not {given}. {hint}",
            size=size,
            needed=classes,
            given=len(keys),
            hint=Message("The background takes no label.") if background else "",
        )
    if len(set(map(str, keys))) < len(keys):
        raise InputError("labels holds a class twice. Give each class its own label.")
    return keys
