"""The page's matrix, folded and shaded for every choice that a reader can make.

The script only looks cells up. A line is a class's position, then comes the background, and then
the others of each fold.
"""

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints, running_total
from hitmiss.base.sorting import stable_order
from hitmiss.base.wording import printable
from hitmiss.report import heatmap
from hitmiss.report.views.matrix import MatrixView

_LIMITS = (10, 20, 40, 100)
_SHORT_TITLES = {"truth": "True", "predicted": "Predicted"}
_MAX_PARTNERS = 19
_SHADES = 31
"""Few, so that moving the slider repaints few cells."""


class _Part(NamedTuple):
    """Some cells of the matrix, or of a fold of it."""

    matrix: MatrixView
    cells: Ints | slice
    lines: Ints
    """What the page calls each of this matrix's rows and columns."""


class PageMatrix:
    """Which classes are shown follows the threshold in use, so they stay put under the slider."""

    def __init__(self, in_use: MatrixView) -> None:
        self._in_use, self.ranked = in_use, heatmap.most_confused(in_use)
        needed = 1 + sum(limit < len(in_use.labels) for limit in _LIMITS)
        self._shown = {limit: np.sort(self.ranked[:limit]) for limit in _LIMITS[:needed]}

    def describe(self) -> dict[str, Any]:
        """What no threshold changes."""
        matrix = self._in_use
        down, across = heatmap.axes_of(matrix)
        return {
            "labels": list(map(printable, matrix.labels)),
            "mostConfused": self.ranked.tolist(),
            "rowNames": list(map(printable, down.names)),
            "columnNames": list(map(printable, across.names)),
            "multilabel": matrix.per_label,
            "axes": [_SHORT_TITLES.get(axis.key, axis.title) for axis in (down, across)],
            "folds": list(self._folds()),
            "closeUps": _close_ups(matrix),
        }

    def describe_cells(self, matrix: MatrixView) -> dict[str, Any]:
        """`paint` has a byte for each of `cells`, and then for each of `folded`."""
        lines = np.arange(max(heatmap.shape_of(matrix)))
        whole, others = _Part(matrix, slice(None), lines), list(self._others(matrix))
        parts = [whole, *others]
        right = _joined(
            [heatmap.is_right(one, one.rows[cells], one.columns[cells]) for one, cells, _ in parts]
        )
        paint: dict[str, Any] = {"right": _packed(right)}
        for normalize in heatmap.MEASURES:
            values = _joined(
                [heatmap.cell_values(one, normalize)[cells] for one, cells, _ in parts]
            )
            shades = heatmap.scale_of(matrix, normalize).shades(values, right)
            shares = normalize and _packed(heatmap.share_codes(values))
            paint[normalize or "counts"] = {
                "shade": _packed(np.rint(_SHADES * shades)),
                "share": shares,
            }
        return {"cells": _columns([whole]), "folded": _columns(others), "paint": paint}

    def _folds(self) -> Iterator[dict[str, Any]]:
        matrix = self._in_use
        for number, (limit, shown) in enumerate(self._shown.items()):
            labels, others = heatmap.fold(matrix, shown).labels, None
            if len(labels) > len(shown):
                others = {"line": self._line_of_others(number), "name": labels[-1]}
            yield {
                "limit": limit,
                "title": f"{limit} most confused" if limit < len(matrix.labels) else "all",
                "classes": shown.tolist(),
                "others": others,
                "note": heatmap.left_out(matrix, len(shown)),
            }

    def _others(self, matrix: MatrixView) -> Iterator[_Part]:
        """Only a fold's others are new: its single cells are the matrix's own."""
        for number, shown in enumerate(self._shown.values()):
            folded, others = heatmap.fold(matrix, shown), len(shown)
            if len(folded.labels) > others:
                wanted = (folded.rows == others) | (folded.columns == others)
                wanted &= ~heatmap.is_blank(folded, folded.rows, folded.columns, others)
                lines = np.append(shown, [self._line_of_others(number), len(matrix.labels)])
                yield _Part(folded, np.flatnonzero(wanted), lines)

    def _line_of_others(self, fold: int) -> int:
        return len(self._in_use.labels) + 1 + fold


def _close_ups(matrix: MatrixView) -> list[list[int]]:
    """For each class, itself and those that it is most mixed up with."""
    classes, mistakes = len(matrix.labels), heatmap.largest_mistakes(matrix)
    pairs = np.column_stack([matrix.rows[mistakes], matrix.columns[mistakes]])
    pairs = pairs[(pairs.max(axis=1) < classes) & (not matrix.per_label)]
    own, partners = pairs.ravel(), pairs[:, ::-1].ravel()
    partners = partners[stable_order(own)]
    starts = running_total(np.bincount(own, minlength=classes)).tolist()
    close_ups = []
    for position in range(classes):
        # A partner comes twice at most: once in the row, and once in the column.
        first = partners[starts[position] : starts[position + 1]][: 2 * _MAX_PARTNERS]
        close_ups.append(sorted([position, *list(dict.fromkeys(first.tolist()))[:_MAX_PARTNERS]]))
    return close_ups


def _columns(parts: list[_Part]) -> dict[str, list[Any]]:
    return {
        "row": _joined([lines[one.rows[cells]] for one, cells, lines in parts]).tolist(),
        "column": _joined([lines[one.columns[cells]] for one, cells, lines in parts]).tolist(),
        "count": _joined([one.amounts[cells] for one, cells, _ in parts]).tolist(),
    }


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate(arrays) if arrays else np.empty(0)


def _packed(small_numbers: Array) -> str:
    return base64.b64encode(small_numbers.astype(np.uint8).tobytes()).decode("ascii")
