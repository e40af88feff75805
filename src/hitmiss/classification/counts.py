"""A classifier's counts without its samples: a ready-made matrix, or the sum of batches."""

import copy
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message
from hitmiss.classification.assemble import assemble_samples, usable_weights
from hitmiss.classification.classes import SIDE_NAMES, DeclaredClasses, class_positions
from hitmiss.classification.label_rules import apply_label_rules
from hitmiss.classification.samples import LabelMatrices
from hitmiss.formats.classification.columns import UNLABELLED, SampleColumns
from hitmiss.metrics.confusion import ConfusionMatrix, count_cells, sum_by
from hitmiss.metrics.rates import ClassCounts, Counts, checked_zero_division


@dataclass(frozen=True, eq=False)
class Totals:
    """What a result holds where it has no samples."""

    matrix: ClassCounts
    kind: str
    positive: int | None
    samples: int | None
    """How many were counted, where that is known."""
    is_weighted: bool
    warnings: tuple[InputWarning, ...] = ()
    ignored: int = 0
    """How many more samples were left out."""

    @property
    def labels(self) -> list[Key]:
        return self.matrix.labels

    def confusion(self, zero_division: float = 0) -> ClassCounts:
        matrix = copy.copy(self.matrix)
        matrix._zero_division = checked_zero_division(zero_division)
        return matrix


@dataclass
class LabelPairCounts:
    """The running amount of each pair of true and predicted label."""

    amounts: dict[tuple[Key, Key], float] = field(default_factory=dict)
    unlabelled: int = 0
    """How many samples have the true label -100, whatever they weigh."""

    @classmethod
    def of(cls, truth: Categorical, predicted: Categorical, weights: Array | None) -> Self:
        width = len(predicted.values)
        pairs = truth.codes.astype(np.int64) * width + predicted.codes
        cells, cell_of_row = np.unique(pairs, return_inverse=True)
        keys = (
            (truth.values[cell // width], predicted.values[cell % width]) for cell in cells.tolist()
        )
        amounts = dict(zip(keys, sum_by(cell_of_row, weights, len(cells)).tolist(), strict=True))
        return cls(amounts, int(np.count_nonzero(truth.positions_in([UNLABELLED]) == 0)))

    def add(self, other: Self) -> None:
        for pair, amount in list(other.amounts.items()):
            self.amounts[pair] = self.amounts.get(pair, 0) + amount
        self.unlabelled += other.unlabelled

    def totals(self, declared: DeclaredClasses, samples: int, is_weighted: bool) -> Totals:
        """Evaluate each pair as one sample that weighs its amount."""
        truth, predicted = (encode(side, "labels") for side in zip(*self.amounts, strict=True))
        weights = np.array(list(self.amounts.values()), np.float64)
        columns = SampleColumns(truth=truth, predicted=predicted, weights=weights)
        columns, declared = apply_label_rules(columns, declared)
        ignored = self.unlabelled if columns.ignored else 0
        kept: Any = columns.weights
        repeats = usable_weights(kept) * ((samples - ignored) / kept.sum())
        pairs, warnings, _ = assemble_samples(columns, declared, repeats)
        counted = pairs.confusion(), pairs.kind, pairs.positive, samples - ignored, is_weighted
        return Totals(*counted, tuple(warnings), ignored)


@dataclass
class MultiLabelCounts:
    """The running 2×2 matrix of each label."""

    labels: list[Key]
    per_class: Array
    """TP, FP, FN and TN: (4, labels)."""
    occurring: Array
    """Which labels either side has."""
    exact: float
    """The amount of samples whose labels are all right."""
    total: float

    @classmethod
    def of(cls, batch: SampleColumns, declared: DeclaredClasses) -> Self:
        # One batch may well weigh nothing, which a whole evaluation may not.
        samples = assemble_samples(replace(batch, weights=None), declared).samples
        matrices: Any = replace(samples, weights=batch.weights).confusion()
        counts = np.array(matrices._per_class)
        return cls(matrices.labels, counts, matrices._averaged, matrices._exact, matrices.total)

    def add(self, other: Self) -> None:
        self.per_class = self.per_class + other.per_class
        self.occurring = self.occurring | other.occurring
        self.exact, self.total = self.exact + other.exact, self.total + other.total

    def totals(self, declared: DeclaredClasses, samples: int, is_weighted: bool) -> Totals:
        counts = Counts(*usable_weights(self.per_class))
        matrices = LabelMatrices(
            self.labels, counts, self.occurring, 0, exact=self.exact, total=self.total
        )
        return Totals(matrices, "multilabel", None, samples, is_weighted)


def totals_from_matrix(source: Any, rows: str | None, declared: DeclaredClasses) -> Totals:
    """Read a `ConfusionMatrix`, a square array, a data frame or a file."""
    name = str(source) if isinstance(source, str | os.PathLike) else Message("The matrix")
    given = _as_matrix(source, name, rows, declared)
    if not given.total:
        raise InputError("{name} holds only zeros, so there is nothing to evaluate.", name=name)
    own = declared.ids_of(given.labels)
    classes = declared.classes or own
    positions, (truth, predicted, amounts) = class_positions(own, classes, name), given._cells
    cells = count_cells(positions[truth], positions[predicted], len(classes), amounts)
    matrix = ConfusionMatrix._from_cells(cells, declared.display_names(classes))
    are_counts = isinstance(matrix.total, int)
    return Totals(
        matrix,
        kind="binary" if len(classes) <= 2 else "multiclass",
        positive=declared.find_positive(classes),
        samples=int(matrix.total) if are_counts else None,
        is_weighted=not are_counts,
        warnings=() if are_counts else tuple(_normalized_warnings(matrix)),
    )


def _as_matrix(
    source: Any, name: str, rows: str | None, declared: DeclaredClasses
) -> ConfusionMatrix:
    if isinstance(source, ConfusionMatrix):
        if source.background:
            raise InputError("A matrix with a background is a detector's. Use its own attributes.")
        if rows is not None:
            raise InputError(
                "A ConfusionMatrix knows its axes. Give rows= when creating it instead."
            )
        return source
    is_file = isinstance(source, str | os.PathLike)
    if not is_file and not hasattr(type(source), "columns"):
        return ConfusionMatrix(source, declared.classes, rows=rows or "truth")
    # Arrays need none of the readers.
    from hitmiss.formats.classification.matrices import matrix_from_frame, read_matrix

    encoding = declared.options.encoding
    raw = read_matrix(Path(source), encoding) if is_file else matrix_from_frame(source)
    if rows is None and raw.suggests_predicted_rows:
        raise InputError(
            "{name}: its labels suggest that the rows are the predictions. Say which they are, "
            "with --rows=predicted or --rows=truth.",
            name=name,
        )
    try:
        return ConfusionMatrix(raw.counts, raw.labels or declared.classes, rows=rows or "truth")
    except InputError as error:
        raise InputError("{place}: {cause}", place=name, cause=error.message) from None


def _normalized_warnings(matrix: ConfusionMatrix) -> Iterator[InputWarning]:
    tp, fp, fn, _ = matrix._per_class
    for side, sums in (("truth", tp + fn), ("predicted", tp + fp)):
        if any(np.allclose(sums[sums > 0], whole, rtol=0.03) for whole in (1, 100)):
            yield InputWarning(
                "normalized-matrix",
                "The matrix holds shares of each class in {side}, not counts, so every such class "
                "weighs the same. Give counts, or accuracy and most rates will not be your data's.",
                side=SIDE_NAMES[side],
            )
            return
