"""A confusion matrix in a terminal: whole where it fits, else its largest confusions."""

from rich.cells import cell_len

from hitmiss.base.wording import FALSE_ALARM, MISSED, count, figure, printable
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.report.matrix_layout import background_name, lay_out
from hitmiss.report.terminal.grid import Lines, View, grid, heading, sentence, table_width

_RANKED = 15
_NAME_ROOM = 20
_SHARE_OF = {"truth": "each true class", "predicted": "each predicted class", "all": "all"}
_BACKGROUND_SHARE = {
    "truth": "For a false alarm, the share is of all false alarms.",
    "predicted": "For a miss, the share is of all misses.",
}


def matrix_lines(matrix: ConfusionMatrix, view: View) -> Lines:
    whole = 3 * len(matrix.labels) < view.width and _whole_matrix(matrix, view)
    return whole or _ranked_confusions(matrix, view)


def _whole_matrix(matrix: ConfusionMatrix, view: View) -> Lines | None:
    """Columns carry the class names, or the rows' numbers where only those fit."""
    layout = lay_out(matrix, view.rows, view.normalize)
    text_of = count if view.normalize is None else figure
    cells = [["n/a" if value is None else text_of(value) for value in row] for row in layout.values]
    classes = len(matrix.labels)
    numbers = [str(number) for number in range(1, classes + 1)]
    numbered = [f"{at}: {name}" for at, name in zip(numbers, layout.row_names, strict=False)]
    for corner, row_names, column_names in (
        (layout.corner, layout.row_names, layout.column_names),
        ("", numbered + layout.row_names[classes:], numbers + layout.column_names[classes:]),
    ):
        header = [corner, *column_names]
        rows = [[name, *row] for name, row in zip(row_names, cells, strict=True)]
        widths = [
            max(cell_len(printable(cell)) for cell in column)
            for column in zip(header, *rows, strict=True)
        ]
        if table_width([min(widths[0], _NAME_ROOM), *widths[1:]]) <= view.width:
            unit = "counts" if view.normalize is None else f"shares of {_SHARE_OF[view.normalize]}"
            axes = f"rows: {layout.row_axis}, columns: {layout.column_axis}; {unit}"
            return [heading("Confusion matrix", axes), *grid(header, rows, view)]
    return None


def _ranked_confusions(matrix: ConfusionMatrix, view: View) -> Lines:
    by = view.normalize or "truth"
    confusions, labels = matrix.confusions(normalize=by), list(map(str, matrix.labels))
    if not len(confusions):
        return [heading("Confusion matrix"), sentence("Nothing lies off the diagonal.")]
    blank = {"truth": FALSE_ALARM, "predicted": MISSED}
    axes = list(blank) if view.rows == "truth" else list(reversed(blank))
    cells = list(confusions[:_RANKED])
    if matrix.background:
        # Misses and false alarms would otherwise crowd out every mix-up of two classes.
        mixups = [cell for cell in confusions[_RANKED:] if None not in map(cell.get, axes)]
        cells += mixups[: max(5 - sum(None not in map(cell.get, axes) for cell in cells), 0)]
    rows = [
        [
            *(background_name(blank[at], labels) if cell[at] is None else cell[at] for at in axes),
            count(cell["count"]),
            figure(cell["share"]),
        ]
        for cell in cells
    ]
    lines = [
        heading("Confusion matrix", f"largest confusions: {len(rows)} of {len(confusions):,}"),
        *grid([*axes, "count", f"share of {by}"], rows, view, names=2),
    ]
    if by in blank and any(cell[by] is None for cell in cells):
        lines.append(sentence(_BACKGROUND_SHARE[by]))
    return lines
