"""A confusion matrix that was counted elsewhere."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.coded import Coded, sort_keys
from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.base.options import option
from hitmiss.classification.classes import Declared
from hitmiss.classification.totals import Totals
from hitmiss.metrics.confusion import ConfusionMatrix, count_cells


def totals_of_matrix(
    source: Any, rows: str | None, declared: Declared, encoding: str
) -> tuple[Totals, tuple[Notice, ...]]:
    """From a `ConfusionMatrix`, a square array or a file."""
    is_file = isinstance(source, str | os.PathLike)
    name = str(source) if is_file else "The matrix"
    if is_file or hasattr(type(source), "columns"):
        given = _read(Path(source) if is_file else source, name, rows, declared, encoding)
    elif isinstance(source, ConfusionMatrix):
        given = _checked(source, rows)
    else:
        given = ConfusionMatrix(source, declared.classes, rows=rows or "truth")
    if not given.total:
        raise InputError(f"{name} holds only zeros, so there is nothing to evaluate.")
    classes = declared.ids_of(given.labels)
    listed = declared.classes or classes
    if unknown := sort_keys(set(classes) - set(listed)):
        raise InputError(
            f"{name} has the class {unknown[0]!r}, which is not among those listed: "
            f"{sample(declared.classes or (), 10)}."
        )
    truth, predicted = (
        Coded(codes, tuple(classes)).positions_in(listed) for codes in given._cells[:2]
    )
    cells = count_cells(truth, predicted, len(listed), given._cells.amount)
    matrix = ConfusionMatrix._from_cells(cells, declared.shown(listed))
    whole = isinstance(matrix.total, int)
    kind = "binary" if len(listed) <= 2 else "multiclass"
    samples = int(matrix.total) if whole else None
    totals = Totals(matrix, kind, declared.find_positive(listed), samples, not whole)
    return totals, () if whole else _share_notices(matrix)


def _checked(matrix: ConfusionMatrix, rows: str | None) -> ConfusionMatrix:
    if matrix.background:
        raise InputError("A matrix with a background is a detector's. Use its own attributes.")
    if rows is not None:
        raise InputError("A ConfusionMatrix knows its axes. Give rows= when creating it instead.")
    return matrix


def _read(
    source: Any, name: str, rows: str | None, declared: Declared, encoding: str
) -> ConfusionMatrix:
    from hitmiss.formats.classification.matrices import matrix_of_frame, read_matrix

    grid = read_matrix(source, encoding) if isinstance(source, Path) else matrix_of_frame(source)
    if rows is None and grid.suggests_predicted_rows:
        raise InputError(
            f"{name}: its labels suggest that the rows are the predictions. Say which they are, "
            f"with {option('rows', 'predicted')} or {option('rows', 'truth')}."
        )
    try:
        return ConfusionMatrix(grid.counts, grid.labels or declared.classes, rows=rows or "truth")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _share_notices(matrix: ConfusionMatrix) -> tuple[Notice, ...]:
    tp, fp, fn, _ = matrix._per_class
    for side, sums in (("true", tp + fn), ("predicted", tp + fp)):
        if any(np.allclose(sums[sums > 0], whole, rtol=0.03) for whole in (1, 100)):
            message = (
                f"The matrix holds shares of each {side} class, not counts, so every such class "
                "weighs the same. Give counts, or accuracy and most rates will not be your data's."
            )
            return (Notice("normalized-matrix", message),)
    return ()
