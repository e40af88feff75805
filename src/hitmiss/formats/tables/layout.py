"""Where a table starts among the rows of a file, and which rows belong to it."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from hitmiss.base.errors import InputError, counted
from hitmiss.formats.tables.cells import is_number, simplified

HEAD_ROWS = 60

# On a tie the comma loses, since it also occurs inside decimals.
_SEPARATORS = "\t;|,"


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def extent(self) -> int:
        """The position after the last cell that holds anything."""
        extent = len(self.cells)
        while extent and not self.cells[extent - 1].strip():
            extent -= 1
        return extent


def split_rows(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    """Every row that holds anything, with the line on which it starts."""
    line = 1
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    try:
        for cells in _cells(remembered(), separator):
            if len(taken) > 1:
                # A stray quote would swallow the rows below it. One that is meant closes cleanly.
                list(_cells(taken, separator, strict=True))
            if "".join(cells).strip():
                yield Row(line, cells)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. Is a quote left open?") from None


def _cells(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(lines: Sequence[str]) -> str:
    """The one that cuts the most rows into equally many cells.

    DuckDB's own choice will not do: it cuts `1;0,5` at the decimal comma, and knows no spaces.
    """
    agreeing = {}
    for separator in _SEPARATORS:
        widths = _widths(lines, separator)
        most = max((count for width, count in widths.items() if width > 1), default=0)
        agreeing[separator] = most
    best = max(agreeing, key=agreeing.__getitem__)
    spaced = _widths([line for line in lines if not line.startswith("#")], " ")
    if not agreeing[best] and len(spaced) == 1 and 1 not in spaced:
        return " "
    return best if agreeing[best] else ","


def _widths(lines: Sequence[str], separator: str) -> Counter[int]:
    widths: Counter[int] = Counter()
    filled = (cells for cells in _cells(lines, separator) if "".join(cells).strip())
    # With the wrong separator, a whole line may be longer than a cell can be.
    with suppress(csv.Error):
        widths.update(map(len, islice(filled, HEAD_ROWS)))
    return widths


def find_header(head: Sequence[Row], expected: Collection[str]) -> Row:
    """The first row as wide as the table; or, better, the first with the most expected names."""
    known = [len({simplified(cell) for cell in row.cells} & set(expected)) for row in head]
    extents = Counter(row.extent for row in head)
    usual = max(extents, key=lambda extent: (extents[extent], extent))
    first = next(at for at, row in enumerate(head) if row.extent >= usual)
    # A lone expected name further down may well be a label, such as "class".
    if max(known) > 1 or any(known[at] and head[at].extent > 1 for at in range(first)):
        return head[known.index(max(known))]
    return head[first]


def refuse_rows_above(head: Sequence[Row], top: Row, name: str, unit: str) -> None:
    """Sorting in a spreadsheet can move the header down, and the rows above it are no titles."""
    below = {(at, cell) for row in head if row.line > top.line for at, cell in enumerate(row.cells)}
    for row in head:
        if row.line >= top.line:
            return
        cells = [(at, cell) for at, cell in enumerate(row.cells[: top.extent]) if cell.strip()]
        alike = sum(is_number(cell) or (at, cell) in below for at, cell in cells)
        if 2 * alike >= top.extent > 1 and row.extent == top.extent:
            raise InputError(
                f"{name}, {unit} {row.line}: looks like a row of the table, but the header is in "
                f"{unit} {top.line}. Move the header to the top, or remove what is above it."
            )


def row_above(head: Sequence[Row], top: Row) -> list[str]:
    above = [row.cells for row in head if row.line < top.line]
    return [cell.strip() for cell in above[-1] if cell.strip()] if above else []


def body_rows(rows: Iterable[Row], header: Row, name: str, unit: str) -> Iterator[Row]:
    """The rows under the header, each as wide as it. Files joined end to end repeat the header."""
    width, named = len(header.cells), header.extent
    for row in rows:
        if row.line <= header.line or row.cells == header.cells:
            continue
        yield row if len(row.cells) == width else _fitted(row, width, named, name, unit)


def all_rows(rows: Iterable[Row], first: Row, name: str, unit: str) -> Iterator[Row]:
    """The same for a table without a header."""
    width, named = len(first.cells), first.extent
    return (_fitted(row, width, named, name, unit) for row in rows if row.line >= first.line)


def _fitted(row: Row, width: int, named: int, name: str, unit: str) -> Row:
    if len(row.cells) < named or row.extent > width:
        raise InputError(
            f"{name}, {unit} {row.line}: has {counted(len(row.cells), 'cell')}, but the table has "
            f"{counted(named, 'column')}. Complete or remove the row, and put quotes around any "
            "value that holds the separator."
        )
    return Row(row.line, [*row.cells[:width], *[""] * (width - len(row.cells))])
