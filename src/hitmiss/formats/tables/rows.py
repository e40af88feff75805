"""The rows of a text file or a workbook, and where the table starts among them."""

import csv
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.formats.tables.cells import is_number, simplified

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
    """For a table that must have one: the named header, or else the first full row."""
    return named_header(head, expected) or head[_first_full_row(head)]


def named_header(head: Sequence[Row], expected: Collection[str]) -> Row | None:
    """The first row with the most `expected` names, which are `simplified`. None if in doubt.

    One expected name may also be a label, such as "class". So it counts only where a header
    stands: at the top of the table, or right below a title.
    """
    known = [len({simplified(cell) for cell in row.cells}.intersection(expected)) for row in head]
    if max(known, default=0) != 1:
        return head[known.index(max(known))] if any(known) else None
    first = _first_full_row(head)
    is_one_column = head[first].extent == 1
    for index, row in enumerate(head):
        if not known[index]:
            continue
        if index <= first and (row.extent > 1 or is_one_column):
            return row
        if index > first and row.extent >= head[first].extent and _is_below_title(head, index):
            return row
    return None


def _first_full_row(head: Sequence[Row]) -> int:
    extents = Counter(row.extent for row in head)
    usual = max(extents, key=lambda extent: (extents[extent], extent))
    return next(index for index, row in enumerate(head) if row.extent >= usual)


def _is_below_title(head: Sequence[Row], index: int) -> bool:
    """A title is set apart by a blank line or a `#`, or by the table holding only numbers."""
    above, below = head[:index], head[index + 1 :]
    if index > MAX_TITLE_ROWS or any(row.cells == top.cells for top in above for row in below):
        return False
    if head[index].line > above[-1].line + 1 or above[0].cells[0].startswith("#"):
        return True
    return bool(below) and all(is_number(cell) for row in below for cell in row.cells[: row.extent])


def refuse_rows_above(head: Sequence[Row], top: Row, name: str, unit: str) -> None:
    """Sorting in a spreadsheet can move the header down, and the rows above it are no titles."""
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


MAX_WORKBOOK_BYTES = 300 * 2**20
MAX_CELLS = 20_000_000

_CELL = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)([0-9]+)""")
_BLOCK_BYTES = 1 << 20


def read_workbook(path: Path, expected: Collection[str]) -> tuple[Any, tuple[InputWarning, ...]]:
    """The first worksheet with an expected column, or else the first that holds anything.

    Hidden ones come last.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _refuse_oversized(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            shown = SheetVisibleEnum.Visible
            sheets = sorted(book.sheets_metadata, key=lambda sheet: sheet.visible != shown)
            heads = {sheet.name: _head(book.get_sheet_by_name(sheet.name)) for sheet in sheets}
            filled = [name for name, cells in heads.items() if cells]
            fitting = [name for name in filled if not heads[name].isdisjoint(expected)] or filled
            if not fitting:
                raise InputError(f"{path}: is empty.")
            chosen = book.get_sheet_by_name(fitting[0])
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError) as e:
        raise InputError(f"{path}: is not a sound xlsx workbook ({e}). Save it again.") from None
    message = f"{path}: read the worksheet {fitting[0]!r}, and not {format_some(fitting[1:])}."
    return chosen, (InputWarning("several-sheets", message),) if fitting[1:] else ()


def worksheet_rows(worksheet: Any) -> Iterator[Row]:
    if not worksheet.height:
        return
    for line, values in enumerate(worksheet.iter_rows(), 1):
        cells = [_text(value) for value in values]
        if "".join(cells).strip():
            yield Row(line, cells)


def _text(value: Any) -> str:
    # A workbook stores every number as a float.
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole else value)


def _head(worksheet: Any) -> set[str]:
    rows = islice(worksheet_rows(worksheet), HEAD_ROWS)
    return {simplified(cell) for row in rows for cell in row.cells}


def _refuse_oversized(path: Path) -> None:
    """The reader lays a worksheet out in full, so one far cell could exhaust the memory."""
    remedy = "Save the table alone as CSV or Parquet."
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path}: unpacks to over {MAX_WORKBOOK_BYTES >> 20} MB. {remedy}")
        for member in archive.infolist():
            with archive.open(member) as file:
                rows, columns = _reach(file)
            if "sheet" in member.filename.lower() and rows * columns > MAX_CELLS:
                raise InputError(
                    f"{path}: a worksheet spans {rows:,} rows and {columns:,} columns, over the "
                    f"limit of {MAX_CELLS:,} cells. {remedy}"
                )


def _reach(file: IO[bytes]) -> tuple[int, int]:
    """The last row and column that any cell names."""
    rows, letters, rest = 0, {b"A"}, b""
    while block := file.read(_BLOCK_BYTES):
        found = _CELL.findall(rest + block)
        letters |= {column for column, _ in found}
        rows = max(rows, *(int(row[:12]) for row in {row for _, row in found}), 0)
        rest = block[-32:]
    last = max(letters, key=lambda column: (len(column), column.upper())).upper()[:8]
    return rows, sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
