"""A confusion matrix in a terminal: whole where it fits, else its largest confusions."""

import numpy as np

from hitmiss.base.wording import count, figure, printable
from hitmiss.report.heatmap import axes_of, background_note, cell_values, largest_mistakes, lay_out
from hitmiss.report.locale import N_, _
from hitmiss.report.terminal.tables import column_widths, table_width
from hitmiss.report.titles import metric_title
from hitmiss.report.views.matrix import Layout, MatrixView
from hitmiss.report.views.sections import Block, Section, TextTable

_TITLE = N_("Confusion matrix")
_RANKED = 15
_FEWEST_MIXUPS = 5
_NAME_ROOM = 20
_UNITS = {
    None: N_("counts"),
    "truth": N_("shares of each true class"),
    "predicted": N_("shares of each predicted class"),
    "all": N_("shares of all"),
}
_SHARE_TITLES = {
    "truth": N_("share of truth"),
    "predicted": N_("share of predicted"),
    "all": N_("share of all"),
}


def matrix_section(matrix: MatrixView, layout: Layout, width: int) -> Section:
    may_fit = matrix.per_label or 3 * len(matrix.labels) < width
    whole = _whole_matrix(matrix, layout, width) if may_fit else None
    return whole or _ranked_confusions(matrix, layout)


def _whole_matrix(matrix: MatrixView, layout: Layout, width: int) -> Section | None:
    """Columns carry the class names, or the rows' numbers where only those fit."""
    heatmap = lay_out(matrix, layout)
    down, across = heatmap.rows, heatmap.columns
    cells = [
        [
            count(amount) if is_count else figure(value)
            for value, amount, is_count in zip(*row, strict=True)
        ]
        for row in zip(
            heatmap.values.tolist(), heatmap.counts.tolist(), heatmap.is_count.tolist(), strict=True
        )
    ]
    for row, column in np.argwhere(heatmap.blank):
        cells[row][column] = _("n/a")
    numbers = [str(number) for number in range(1, down.classes + 1)]
    numbered = [f"{number}: {name}" for number, name in zip(numbers, down.names, strict=False)]
    row_title, column_title = metric_title(down.key), metric_title(across.key)
    for corner, row_names, column_names in (
        (f"{row_title} \\ {column_title}", down.names, across.names),
        ("", numbered + down.names[down.classes :], numbers + across.names[across.classes :]),
    ):
        header = [corner, *column_names]
        rows = [[name, *row] for name, row in zip(row_names, cells, strict=True)]
        widths = column_widths([list(map(printable, row)) for row in (header, *rows)])
        if matrix.per_label or table_width([min(widths[0], _NAME_ROOM), *widths[1:]]) <= width:
            remark = _(
                "rows: {rows}, columns: {columns}; {unit}",
                rows=row_title,
                columns=column_title,
                unit=_(_UNITS[layout.normalize]),
            )
            return Section("matrix", _(_TITLE), [TextTable(header, rows), *heatmap.notes], remark)
    return None


def _ranked_confusions(matrix: MatrixView, layout: Layout) -> Section:
    mistakes, background = largest_mistakes(matrix), len(matrix.labels)
    if not len(mistakes):
        return Section("matrix", _(_TITLE), [_("Nothing lies off the diagonal.")])
    # Misses and false alarms would otherwise crowd out every mix-up of two classes.
    is_mixup = np.maximum(matrix.rows, matrix.columns)[mistakes] < background
    among_first_mixups = is_mixup & (np.cumsum(is_mixup) <= _FEWEST_MIXUPS)
    cells = mistakes[(np.arange(len(mistakes)) < _RANKED) | among_first_mixups]
    by = layout.normalize or "truth"
    lines = {"truth": matrix.rows[cells], "predicted": matrix.columns[cells]}
    axes = axes_of(matrix)[:: 1 if layout.rows == "truth" else -1]
    columns = [[axis.names[line] for line in lines[axis.key]] for axis in axes]
    columns.append(list(map(count, matrix.amounts[cells].tolist())))
    columns.append(list(map(figure, cell_values(matrix, by)[cells].tolist())))
    header = [*(metric_title(axis.key) for axis in axes), _("count"), _(_SHARE_TITLES[by])]
    blocks: list[Block] = [TextTable(header, list(zip(*columns, strict=True)), names=2)]
    if by in lines and background in lines[by]:
        blocks.append(background_note(matrix, by))
    remark = _("largest confusions: {shown} of {total:,}", shown=len(cells), total=len(mistakes))
    return Section("matrix", _(_TITLE), blocks, remark)
