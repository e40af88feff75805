"""Sections as text in a terminal. Nothing that passes through is read as markup."""

import errno
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from hitmiss.base.language import ENGLISH, N_, _, current_language, remarked
from hitmiss.base.text import format_count, format_rate, printable
from hitmiss.report.heatmap import axes_of, background_note, cell_values, largest_mistakes, lay_out
from hitmiss.report.titles import metric_title
from hitmiss.report.views import Block, Figures, Layout, MatrixView, Section, TextTable

_GAP = 2
_MIN_NAME_WIDTH = len("(weighted)")
_MIN_MEANING_WIDTH = 20
_BOLD = Style(bold=True)

Rows = Sequence[Sequence[str]]

_TITLE = N_("Confusion matrix")
_MAX_CONFUSIONS = 15
_MIN_MIXUPS = 5
_MATRIX_NAME_WIDTH = 20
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

_HAN, _OPENING, _CLOSING = "\u4e00-\u9fff", "（“", "，。、；：？）”"
# A character, a number with its counter, or a Latin word, with the marks that cling to it.
_UNBROKEN = re.compile(
    rf"[{_OPENING}]*(?:[{_HAN}]|[\d,]+ [{_HAN}]|[^ {_HAN}{_OPENING}{_CLOSING}]+)[{_CLOSING}]* *|."
)

_TEXT_WIDTH = 80


def show(sections: Iterable[Section], layout: Layout) -> None:
    """Print on standard output, as wide as the terminal is."""
    _print(_Console(highlight=False), sections, layout)


def as_text(sections: Iterable[Section]) -> str:
    file = io.StringIO()
    console = Console(file=file, width=_TEXT_WIDTH, color_system=None, force_jupyter=False)
    _print(console, sections, Layout())
    return file.getvalue().strip("\n")


def as_glossary(meanings: Mapping[str, str]) -> str:
    """Set each meaning beside its term, wrapped to the terminal's width."""
    console, lines = Console(), []
    indent = max(map(cell_len, meanings)) + 2 * _GAP
    width = max(console.width - indent, _MIN_MEANING_WIDTH)
    for term, meaning in meanings.items():
        margin = (" " * _GAP + term).ljust(indent)
        for line in wrapped(Text(meaning), width).wrap(console, width):
            lines.append((margin + line.plain).rstrip())
            margin = " " * indent
    return "\n".join(lines)


def in_notebook() -> bool:
    return Console().is_jupyter


def wrapped(text: Text, width: int) -> Text:
    """Break Chinese text into lines, which Rich does only at spaces."""
    if current_language() == ENGLISH:
        return text
    breaks, used = [], 0
    for piece in _UNBROKEN.finditer(text.plain):
        if used and used + cell_len(piece[0].rstrip()) > width:
            breaks.append(piece.start())
            used = 0
        used += cell_len(piece[0])
    lines = text.divide(breaks)
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines)


def matrix_section(matrix: MatrixView, layout: Layout, width: int) -> Section:
    """Show the whole matrix if it fits the width, or else its largest confusions."""
    may_fit = matrix.per_label or 3 * len(matrix.labels) < width
    whole = _whole_matrix(matrix, layout, width) if may_fit else None
    return whole or _ranked_confusions(matrix, layout)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Raise the error. Rich would exit with the status of a failed `--require`."""
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def _print(console: Console, sections: Iterable[Section], layout: Layout) -> None:
    for section in sections:
        if section.title:
            console.print(wrapped(_heading(section), console.width))
        for block in section.blocks:
            if isinstance(block, str):
                console.print(wrapped(Text(printable(block)), console.width))
            elif isinstance(block, TextTable):
                _print_table(console, block)
            elif isinstance(block, Figures):
                titles, texts = list(block.by_title), list(block.by_title.values())
                _print_table(console, TextTable(titles, [texts], names=0))
            elif isinstance(block, MatrixView):
                _print(console, [matrix_section(block, layout, console.width)], layout)


def _heading(section: Section) -> Text:
    """Give a section's title, after a blank line."""
    text = Text("\n").append(printable(section.title), "bold")
    return text.append(remarked("", printable(section.remark)))


def _print_table(console: Console, table: TextTable) -> None:
    """Print a table. Names fold if it is too wide, and past that it continues in a second one."""
    gap = [[""] * len(table.header)] if table.totals else []
    rows = [list(map(printable, row)) for row in (table.header, *table.rows, *gap, *table.totals)]
    if table.header:
        _print_rows(console, rows, table.names)


def _column_widths(rows: Rows) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _table_width(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _print_rows(console: Console, rows: Rows, names: int) -> None:
    widths, room = _column_widths(rows), console.width
    while _table_width(widths) > room and max(widths[:names], default=0) > _MIN_NAME_WIDTH:
        widest = max(widths[:names])
        widths[widths.index(widest)] = min(widest - 1, room)
    if _table_width(widths) > room and len(widths) > names + 1:
        middle = (names + len(widths)) // 2
        for part in (slice(names, middle), slice(middle, None)):
            _print_rows(console, [[*row[:names], *row[part]] for row in rows], names)
        return
    for part_rows, style in ((rows[:1], _BOLD), (rows[1:], None)):
        # Given less than its width, Rich would cut the numbers.
        options = console.options.update(width=max(1, _table_width(widths)))
        lines = console.render_lines(_grid(part_rows, widths, names), options)
        texts = ("".join(segment.text for segment in line).rstrip() for line in lines)
        console.print(Segments(Segment(text + "\n", style) for text in texts), crop=False)


def _grid(rows: Rows, widths: Sequence[int], names: int) -> Table:
    """Build a grid whose gaps are columns, since versions of Rich count padding differently."""
    grid = Table.grid()
    for index, width in enumerate(widths):
        if index:
            grid.add_column(width=_GAP)
        grid.add_column(width=width, justify="left" if index < names else "right", overflow="fold")
    gap = Segments([])
    for first, *others in _merged_rows(rows, widths, names):
        grid.add_row(first, *(part for cell in others for part in (gap, cell)))
    return grid


def _merged_rows(
    rows: Rows, widths: Sequence[int], names: int
) -> Iterator[Sequence[RenderableType]]:
    """Merge rows that need no wrapping into one. Rich is slow per cell."""

    def folds(row: Sequence[str]) -> bool:
        return any(cell_len(row[index]) > widths[index] for index in range(names))

    for folding, run in groupby(rows, folds):
        if folding:
            yield from (list(map(Text, row)) for row in run)
        else:
            yield [
                _tall_cell(column, 0 if index < names else widths[index])
                for index, column in enumerate(zip(*run, strict=True))
            ]


def _tall_cell(texts: Sequence[str], right_edge: int) -> Segments:
    return Segments((Segment(" " * (right_edge - cell_len(text)) + text) for text in texts), True)


def _whole_matrix(matrix: MatrixView, layout: Layout, width: int) -> Section | None:
    """Show every cell, under the class names or else the rows' numbers. None if neither fits."""
    heatmap = lay_out(matrix, layout)
    down, across = heatmap.rows, heatmap.columns
    cells = [
        [
            format_count(amount) if is_count else format_rate(value)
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
        widths = _column_widths([list(map(printable, row)) for row in (header, *rows)])
        if (
            matrix.per_label
            or _table_width([min(widths[0], _MATRIX_NAME_WIDTH), *widths[1:]]) <= width
        ):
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
    among_first_mixups = is_mixup & (np.cumsum(is_mixup) <= _MIN_MIXUPS)
    cells = mistakes[(np.arange(len(mistakes)) < _MAX_CONFUSIONS) | among_first_mixups]
    by = layout.normalize or "truth"
    lines = {"truth": matrix.rows[cells], "predicted": matrix.columns[cells]}
    axes = axes_of(matrix)[:: 1 if layout.rows == "truth" else -1]
    columns = [[axis.names[line] for line in lines[axis.key]] for axis in axes]
    columns.append(list(map(format_count, matrix.amounts[cells].tolist())))
    columns.append(list(map(format_rate, cell_values(matrix, by)[cells].tolist())))
    header = [*(metric_title(axis.key) for axis in axes), _("count"), _(_SHARE_TITLES[by])]
    blocks: list[Block] = [TextTable(header, list(zip(*columns, strict=True)), names=2)]
    if by in lines and background in lines[by]:
        blocks.append(background_note(matrix, by))
    remark = _("largest confusions: {shown} of {total:,}", shown=len(cells), total=len(mistakes))
    return Section("matrix", _(_TITLE), blocks, remark)
