"""Tables in a terminal, laid out by Rich at widths that cut no number."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from hitmiss.base.wording import printable
from hitmiss.report.views.sections import TextTable

_GAP = 2
_NARROWEST_NAME = 8
_BOLD = Style(bold=True)

Rows = Sequence[Sequence[str]]


def print_table(console: Console, table: TextTable) -> None:
    """Names fold when the table is too wide, and past that it continues in a second table."""
    gap = [[""] * len(table.header)] if table.totals else []
    rows = [list(map(printable, row)) for row in (table.header, *table.rows, *gap, *table.totals)]
    if table.header:
        _print_rows(console, rows, table.names)


def column_widths(rows: Rows) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def table_width(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _print_rows(console: Console, rows: Rows, names: int) -> None:
    widths, room = column_widths(rows), console.width
    while table_width(widths) > room and max(widths[:names], default=0) > _NARROWEST_NAME:
        widest = max(widths[:names])
        widths[widths.index(widest)] = min(widest - 1, room)
    if table_width(widths) > room and len(widths) > names + 1:
        middle = (names + len(widths)) // 2
        for part in (slice(names, middle), slice(middle, None)):
            _print_rows(console, [[*row[:names], *row[part]] for row in rows], names)
        return
    for part_rows, style in ((rows[:1], _BOLD), (rows[1:], None)):
        # Given less than its width, Rich would cut the numbers.
        options = console.options.update(width=max(1, table_width(widths)))
        lines = console.render_lines(_grid(part_rows, widths, names), options)
        texts = ("".join(segment.text for segment in line).rstrip() for line in lines)
        console.print(Segments(Segment(text + "\n", style) for text in texts), crop=False)


def _grid(rows: Rows, widths: Sequence[int], names: int) -> Table:
    """The gaps are columns of their own, since versions of Rich count padding differently."""
    grid = Table.grid()
    for index, width in enumerate(widths):
        if index:
            grid.add_column(width=_GAP)
        grid.add_column(width=width, justify="left" if index < names else "right", overflow="fold")
    gap = Segments([])
    for first, *others in _grid_rows(rows, widths, names):
        grid.add_row(first, *(part for cell in others for part in (gap, cell)))
    return grid


def _grid_rows(rows: Rows, widths: Sequence[int], names: int) -> Iterator[Sequence[RenderableType]]:
    """Rich takes 0.1 ms a cell, so rows in which nothing folds go to it as one tall row."""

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
