"""The rows of a table, and where the table starts among them."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

from hitmiss.base.errors import InputError, counted
from hitmiss.formats.origin import place_in
from hitmiss.formats.tables.cells import is_number, normalize_column_name

HEAD_ROWS = 60
MAX_TITLE_ROWS = 4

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
    """Yield every row that holds anything, with the line on which it starts."""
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
        raise InputError(
            "{place}: {cause}. Is a quote left open?",
            place=place_in(name, "line", line),
            cause=error,
        ) from None


def find_separator(lines: Sequence[str]) -> str:
    """Find the separator that cuts the most rows into equally many cells.

    DuckDB's own choice will not do: it cuts `1;0,5` at the decimal comma, and knows no spaces.
    """
    agreeing = {}
    for separator in _SEPARATORS:
        widths = _widths(lines, separator)
        agreeing[separator] = max((n for width, n in widths.items() if width > 1), default=0)
    best = max(agreeing, key=agreeing.__getitem__)
    spaced = _widths([line for line in lines if not line.startswith("#")], " ")
    if not agreeing[best] and len(spaced) == 1 and 1 not in spaced:
        return " "
    return best if agreeing[best] else ","


def named_header(head: Sequence[Row], expected: Collection[str]) -> Row | None:
    """Find the first row with the most `expected` names, or None if in doubt.

    The names are as `normalize_column_name` gives them.
    One expected name may also be a label, such as "class". So it counts only where a header
    stands: at the top of the table, or right below a title.
    """
    known = [
        len({normalize_column_name(cell) for cell in row.cells}.intersection(expected))
        for row in head
    ]
    if max(known, default=0) != 1:
        return head[known.index(max(known))] if any(known) else None
    first = first_full_row(head)
    is_one_column = head[first].extent == 1
    for index, row in enumerate(head):
        if not known[index]:
            continue
        if index <= first and (row.extent > 1 or is_one_column):
            return row
        if index > first and row.extent >= head[first].extent and _is_below_title(head, index):
            return row
    return None


def refuse_rows_above(head: Sequence[Row], top: Row, name: str, unit: str) -> None:
    """Refuse data above the header, where sorting in a spreadsheet can put it."""
    below = {pair for row in head if row.line > top.line for pair in enumerate(row.cells)}
    for row in head:
        if row.line >= top.line:
            return
        cells = [
            (index, cell) for index, cell in enumerate(row.cells[: top.extent]) if cell.strip()
        ]
        alike = sum(is_number(cell) or (index, cell) in below for index, cell in cells)
        if 2 * alike >= top.extent > 1 and row.extent == top.extent:
            raise InputError(
                "{place}: looks like a row of the table, but the header is in row {header}. Move "
                "the header to the top, or remove what is above it.",
                place=place_in(name, unit, row.line),
                header=top.line,
            )


def body_rows(
    rows: Callable[[], Iterable[Row]], top: Row, has_header: bool, name: str, unit: str
) -> Iterator[Row]:
    """Yield the rows of data from `top` on, each as wide as it.

    Files that were joined end to end repeat the header. But under a header such as `0,1`, a row
    that equals it is data.
    """
    width, named, first = len(top.cells), top.extent, top.line + has_header
    could_be_data = cache(lambda: _could_be_data(top, rows()))
    for row in rows():
        if row.line >= first and (not has_header or row.cells != top.cells or could_be_data()):
            yield row if len(row.cells) == width else _fitted(row, width, named, name, unit)


def _cells(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _widths(lines: Sequence[str], separator: str) -> Counter[int]:
    widths: Counter[int] = Counter()
    filled = (cells for cells in _cells(lines, separator) if "".join(cells).strip())
    # With the wrong separator, a whole line may be longer than a cell can be.
    with suppress(csv.Error):
        widths.update(map(len, islice(filled, HEAD_ROWS)))
    return widths


def first_full_row(head: Sequence[Row]) -> int:
    extents = Counter(row.extent for row in head)
    usual = max(extents, key=lambda extent: (extents[extent], extent))
    return next(index for index, row in enumerate(head) if row.extent >= usual)


def _is_below_title(head: Sequence[Row], index: int) -> bool:
    """Tell a title by a blank line or a `#`, or by the table below holding only numbers."""
    above, below = head[:index], head[index + 1 :]
    if index > MAX_TITLE_ROWS or any(row.cells == top.cells for top in above for row in below):
        return False
    if head[index].line > above[-1].line + 1 or above[0].cells[0].startswith("#"):
        return True
    return bool(below) and all(is_number(cell) for row in below for cell in row.cells[: row.extent])


def _could_be_data(header: Row, rows: Iterable[Row]) -> bool:
    """Whether each name is also a value of its column, or a whole number among whole numbers."""
    unseen = {index: cell.strip() for index, cell in enumerate(header.cells[: header.extent])}
    whole = {index for index, name in unseen.items() if name.isdecimal()}
    for row in rows:
        if row.line > header.line and row.cells != header.cells:
            cells = {index: row.cells[index].strip() for index in unseen if index < len(row.cells)}
            unseen = {index: name for index, name in unseen.items() if cells.get(index) != name}
            whole -= {index for index, cell in cells.items() if not cell.lstrip("-").isdecimal()}
    return unseen.keys() <= whole


def _fitted(row: Row, width: int, named: int, name: str, unit: str) -> Row:
    if len(row.cells) < named or row.extent > width:
        raise InputError(
            "{place}: has {cells}, but the table has {columns}. Complete or remove the row, and "
            "put quotes around any value that holds the separator.",
            place=place_in(name, unit, row.line),
            cells=counted(len(row.cells), "cell"),
            columns=counted(named, "column"),
        )
    return Row(row.line, [*row.cells[:width], *[""] * (width - len(row.cells))])
