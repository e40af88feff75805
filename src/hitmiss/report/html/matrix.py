"""The page's matrix, folded and shaded for every choice that a reader can make.

The script only looks cells up. A line is a class's position, then comes the background, and then
the others of each fold.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Ints, running_total, stable_order
from hitmiss.base.language import N_, _, sentences
from hitmiss.base.text import printable
from hitmiss.report import heatmap
from hitmiss.report.html.text import short_names
from hitmiss.report.views import Cell, MatrixView

_NAME_WIDTH = 22
_LIMITS = (10, 20, 40, 100)
_SHORT_TITLES = {"truth": N_("True"), "predicted": N_("Predicted")}
_CAPTIONS = {
    None: N_("Each cell is a count."),
    "truth": N_("Each cell is a share of its true class."),
    "predicted": N_("Each cell is a share of its predicted class."),
    "all": N_("Each cell is a share of all."),
}
_MAX_PARTNERS = 19
SHADES = 31
"""Few, so that moving the slider repaints few cells."""


class _Part(NamedTuple):
    """Some cells of the matrix, or of a fold of it."""

    matrix: MatrixView
    rows: Ints
    columns: Ints
    amounts: Array
    right: Flags
    lines: Ints
    """What the page calls each of this matrix's rows and columns."""


class PageMatrix:
    """Describes a model's matrix for the page's script.

    Which classes are shown follows the threshold in use, so they stay put under the slider.
    """

    def __init__(self, in_use: MatrixView) -> None:
        self._in_use, self.labels = in_use, in_use.labels
        self.ranked = heatmap.most_confused(in_use)
        needed = 1 + sum(limit < len(in_use.labels) for limit in _LIMITS)
        self._shown = {limit: np.sort(self.ranked[:limit]) for limit in _LIMITS[:needed]}
        self.short_names = short_names(map(printable, self.labels), _NAME_WIDTH)

    def describe(self) -> dict[str, Any]:
        """What no threshold changes."""
        matrix = self._in_use
        axes = heatmap.axes_of(matrix)
        rows, columns = (
            [self._line(line, name, line >= axis.classes) for line, name in enumerate(axis.names)]
            for axis in axes
        )
        first = _in_order(matrix)[:1]
        return {
            "labels": list(map(printable, matrix.labels)),
            "rows": rows,
            "columns": columns,
            "perLabel": matrix.per_label,
            "axes": [
                _(_SHORT_TITLES[key]) if key in _SHORT_TITLES else title
                for key, title, *_rest in axes
            ],
            "folds": list(self._folds()),
            "closeUps": _close_ups(matrix),
            "captions": {
                normalize or "counts": sentences(
                    [_(caption), heatmap.background_note(matrix, normalize)]
                )
                for normalize, caption in _CAPTIONS.items()
            },
            "firstCell": [*matrix.rows[first].tolist(), *matrix.columns[first].tolist()] or None,
        }

    def describe_cells(self, matrix: MatrixView) -> dict[str, Any]:
        order, lines = _in_order(matrix), np.arange(max(heatmap.shape_of(matrix)))
        rows, columns = matrix.rows[order], matrix.columns[order]
        is_right = heatmap.is_right(matrix, rows, columns)
        whole = _Part(matrix, rows, columns, matrix.amounts[order], is_right, lines)
        parts = [whole, *self._others(matrix)]
        right, paint = np.concatenate([part.right for part in parts]), {}
        for normalize in heatmap.MEASURES:
            values = np.concatenate([heatmap.as_values(*part[:4], normalize) for part in parts])
            shades = heatmap.shades_of(values, matrix, normalize)
            paint[normalize or "counts"] = {
                "shade": np.rint(SHADES * shades).astype(np.int64).tolist(),
                "share": normalize and heatmap.share_codes(values).tolist(),
            }
        cells = {
            "row": np.concatenate([part.lines[part.rows] for part in parts]).tolist(),
            "column": np.concatenate([part.lines[part.columns] for part in parts]).tolist(),
            "count": np.concatenate([part.amounts for part in parts]).tolist(),
            "isRight": right.tolist(),
        }
        return {"cells": cells, "mistakes": int(np.count_nonzero(~is_right)), "paint": paint}

    def counting_cells(self, rows: Ints, columns: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
        """For things in these cells, the page's cells that count them: their own, and the others'.

        Each part gives which of the things, and the rows and columns.
        """
        yield np.arange(len(rows)), rows, columns
        for shown, lines in self._folds_with_others():
            line_of, others = lines[heatmap.folded_lines(self._in_use, shown)], lines[len(shown)]
            down, across = line_of[rows], line_of[columns]
            which = np.flatnonzero(((down == others) | (across == others)) & (rows != columns))
            yield which, down[which], across[which]

    def counted_by(self, cell: Cell, rows: Ints, columns: Ints) -> Ints:
        """Which of the things in these cells one of the page's cells counts."""
        parts = self.counting_cells(rows, columns)
        return np.concatenate(
            [which[(down == cell[0]) & (across == cell[1])] for which, down, across in parts]
        )

    def _line(self, line: int, name: str, is_extra: bool) -> dict[str, Any]:
        name = printable(name)
        short = self.short_names.get(name, name)
        return {"line": line, "name": name, "short": short, "isExtra": is_extra}

    def _folds(self) -> Iterator[dict[str, Any]]:
        matrix = self._in_use
        for number, (limit, shown) in enumerate(self._shown.items()):
            labels, others = heatmap.fold(matrix, shown).matrix.labels, None
            if len(labels) > len(shown):
                others = self._line(self._line_of_others(number), str(labels[-1]), True)
            is_all = limit >= len(matrix.labels)
            yield {
                "limit": limit,
                "title": _("all") if is_all else _("{count} most confused", count=limit),
                "classes": shown.tolist(),
                "others": others,
                "note": sentences(heatmap.folding_notes(matrix, len(shown))),
            }

    def _folds_with_others(self) -> Iterator[tuple[Ints, Ints]]:
        """The classes shown, and what the page calls each line of their fold."""
        for number, shown in enumerate(self._shown.values()):
            if len(shown) < len(self.labels) and not self._in_use.per_label:
                yield shown, np.append(shown, [self._line_of_others(number), len(self.labels)])

    def _others(self, matrix: MatrixView) -> Iterator[_Part]:
        """Yield the cells of each fold's others. Its single cells are the matrix's own."""
        for shown, lines in self._folds_with_others():
            folded, others, amounts = heatmap.fold(matrix, shown)
            wanted = ((folded.rows == others) | (folded.columns == others)) & (amounts > 0)
            cells = folded.rows[wanted], folded.columns[wanted], amounts[wanted]
            yield _Part(folded, *cells, np.zeros(len(cells[0]), bool), lines)

    def _line_of_others(self, fold: int) -> int:
        return len(self.labels) + 1 + fold


def _in_order(matrix: MatrixView) -> Ints:
    """The mistakes, largest first, and then the right cells."""
    right = np.flatnonzero(heatmap.is_right(matrix, matrix.rows, matrix.columns))
    return np.append(heatmap.largest_mistakes(matrix), right)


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
