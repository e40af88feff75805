"""Table files, held in DuckDB until a column is asked for.

Text reaches DuckDB as a decoded copy under a name of ours, with the dialect spelt out. Its result
stands only if it has a row for every line; otherwise the rows are tidied one by one first.
"""

import csv
import glob
import io
import os
import re
import zipfile
import zlib
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb
import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.limits import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_LINE_BYTES,
    MAX_ROWS,
    MAX_TEXT_BYTES,
    MAX_WORKBOOK_BYTES,
    check_limit,
)
from hitmiss.formats.io.decoding import (
    BLOCK_BYTES,
    OLD_EXCEL_MARK,
    PARQUET_MARK,
    ZIP_MARK,
    file_size,
    first_bytes,
    open_binary,
    read_text,
    read_text_blocks,
    reading,
)
from hitmiss.formats.io.temporary import copying_pipes, regular_file, scratch_file, scratch_folder
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import normalize_column_name
from hitmiss.formats.tables.rows import (
    HEAD_ROWS,
    Row,
    body_rows,
    find_separator,
    first_full_row,
    named_header,
    refuse_rows_above,
    split_rows,
)
from hitmiss.formats.tables.sheet import Sheet

_HEAD_LINES = 1000
_CELL_ADDRESS = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)([0-9]+)""")
_DUCKDB_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Otherwise Ctrl-C waits until a whole file has been read.
    "scheduler_process_partial": True,
    "temp_directory": "",
}


def read_file(path: Path, encoding: str, expected: Collection[str], header: bool) -> Sheet:
    """Read a table, for `read_sheet`. The first bytes say what a file holds, whatever its name."""
    with copying_pipes(), reading(path), _parsing(path):
        mark = first_bytes(path)[:4]
        if mark == OLD_EXCEL_MARK:
            raise InputError(
                "{path}: is an old or protected Excel file. Save it as xlsx or CSV.", path=path
            )
        if mark == PARQUET_MARK:
            store = Store(path)
            names, count = store.load_parquet(), store.count()
            check_limit(path, count, MAX_ROWS, "rows")
            return store.sheet(names, count, Origin(str(path), "table", "row"))
        with _allowing_long_cells(), scratch_folder() as folder:
            if mark != ZIP_MARK:
                return _read_text(path, encoding, folder, expected, header)
            worksheet, warnings = _open_worksheet(path, expected)
            rows = partial(_worksheet_rows, worksheet)
            top, title = _find_top(path, rows(), expected, header, "row")
            sheet = _load_tidied(path, folder, rows, top, header, "row")
            return replace(sheet, warnings=warnings, title=title)


def read_rows(path: Path, encoding: str) -> tuple[list[Row], str] | None:
    """Read every row of a text file or a workbook, and the separator. None for other tables."""
    mark = first_bytes(path)[:4]
    if mark in (PARQUET_MARK, OLD_EXCEL_MARK):
        return None
    if mark == ZIP_MARK:
        return workbook_rows(path), ""
    check_limit(path, file_size(path), MAX_TEXT_BYTES, "bytes")
    lines = list(io.StringIO(read_text(path, encoding), newline=None))
    with _allowing_long_cells():
        separator = find_separator(lines[:_HEAD_LINES])
        return list(split_rows(lines, separator, str(path))), separator


def workbook_rows(path: Path) -> list[Row]:
    """Read every row of the first worksheet that holds anything."""
    with reading(path):
        return list(_worksheet_rows(_open_worksheet(path, ())[0]))


class Store:
    """A file's cells in DuckDB, as a table whose columns are named by position."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = duckdb.connect(config=_DUCKDB_SETTINGS)
        self._execute("SET enable_progress_bar = false")

    def load_text(self, file: Path, separator: str, width: int, skip: int) -> int:
        """Load a CSV file, and count its rows that hold anything."""
        self._execute(
            "CREATE OR REPLACE TABLE cells AS FROM read_csv(?, columns = ?, delim = ?, skip = ?, "
            "auto_detect = false, header = false, quote = '\"', escape = '\"', strict_mode = true, "
            "hive_partitioning = false, buffer_size = ?, max_line_size = ?) "
            f"WHERE trim(concat({_columns(width)})) <> ''",
            [
                glob.escape(str(file)),
                {f"c{position}": "VARCHAR" for position in range(width)},
                separator,
                skip,
                4 * MAX_LINE_BYTES,
                MAX_LINE_BYTES,
            ],
        )
        return self.count()

    def load_parquet(self) -> list[str]:
        """Open the file, and give its columns' names. Only those that are asked for are read."""
        file = regular_file(self._path)
        pattern = glob.escape(os.path.realpath(file))
        relation = self._database.read_parquet(pattern, hive_partitioning=False)
        renamed = (f"#{position + 1} AS c{position}" for position in range(len(relation.columns)))
        cells = relation.project(", ".join(renamed))
        # A pipe's copy may be gone before a column is asked for.
        (cells.create_view if file == self._path else cells.create)("cells")
        return [name.strip() for name in relation.columns]

    def sheet(self, names: list[str], rows: int, origin: Origin, **details: Any) -> Sheet:
        return Sheet(names, rows, origin, self.values, self.numbers, **details)

    def needs_tidying(self, header: Sequence[str]) -> bool:
        """Whether a row repeats the header, or a quote was taken for part of its cell."""
        first = ", ".join(f"trim(coalesce(c{index}, ''))" for index in range(min(len(header), 8)))
        query = (
            f"SELECT 1 FROM cells WHERE [{first}] = ? "
            f"OR contains(concat({_columns(len(header))}), ' \"') LIMIT 1"
        )
        return bool(self._execute(query, [_names(header[:8])]).fetchall())

    def count(self) -> int:
        return int(self._fetch("count(*)")[0])

    def values(self, position: int) -> Array:
        values = self._fetch(f"c{position}")
        if not np.ma.is_masked(values):
            return np.asarray(values)
        if values.dtype.kind == "f":
            return np.ma.filled(values, np.nan)
        cells = np.ma.getdata(values).astype(object)
        cells[np.ma.getmaskarray(values)] = None
        return cells

    def numbers(self, position: int) -> Floats | None:
        """Give a column as numbers, or None unless every cell is a plain one."""
        numbers = self._fetch(f"TRY_CAST(c{position} AS DOUBLE)")
        return None if np.ma.is_masked(numbers) else np.asarray(numbers)

    def _execute(self, query: str, parameters: Sequence[object] = ()) -> duckdb.DuckDBPyConnection:
        try:
            return self._database.execute(query, parameters or None)
        except RuntimeError:
            # After Ctrl-C, DuckDB 1.4 would leave the query running.
            self._database.interrupt()
            raise

    def _fetch(self, expression: str) -> Array:
        with _parsing(self._path):
            query = self._execute(f"SELECT {expression} AS it FROM cells")
            return np.asanyarray(query.fetchnumpy()["it"])


def _find_top(
    path: Path, rows: Iterable[Row], expected: Collection[str], header: bool, unit: str
) -> tuple[Row, list[str]]:
    """Find the table's first row, by its names or as the first full one, and any title's cells."""
    if not (head := list(islice(rows, HEAD_ROWS))):
        raise InputError("{path}: is empty.", path=path)
    top = named_header(head, expected) or head[first_full_row(head)]
    check_limit(path, len(top.cells), MAX_COLUMNS, "columns")
    if header:
        refuse_rows_above(head, top, str(path), unit)
    above = head[: head.index(top)]
    return top, list(filter(None, _names(above[-1].cells))) if above else []


def _read_text(
    path: Path, encoding: str, folder: Path, expected: Collection[str], header: bool
) -> Sheet:
    check_limit(path, file_size(path), MAX_TEXT_BYTES, "bytes")
    copy = folder / "decoded.csv"
    lines = _decode_into(copy, path, encoding)
    separator = find_separator(list(islice(_lines(copy, path), _HEAD_LINES)))

    def rows() -> Iterator[Row]:
        return split_rows(_lines(copy, path), separator, str(path))

    top, title = _find_top(path, rows(), expected, header, "line")
    is_plain = header and separator != " "
    sheet = _load_as_written(path, copy, separator, top, lines) if is_plain else None
    if sheet is None:
        sheet = _load_tidied(path, folder, rows, top, header, "line")
    return replace(sheet, decimal_comma=separator == ";", title=title)


def _decode_into(copy: Path, path: Path, encoding: str) -> int:
    """Copy a file as UTF-8, and give the number of the last line that holds anything."""
    breaks = last = 0
    with scratch_file(copy) as file:
        for block in read_text_blocks(path, encoding):
            file.write(block)
            if filled := block.rstrip("\r\n"):
                last = breaks + filled.count("\n") + 1
            breaks += block.count("\n")
    check_limit(path, last, MAX_ROWS, "lines")
    return last


def _lines(copy: Path, path: Path) -> Iterator[str]:
    with copy.open(encoding="utf-8") as file:
        while line := file.readline(MAX_LINE_BYTES + 1):
            check_limit(path, len(line), MAX_LINE_BYTES, "characters in a line")
            yield line


def _load_as_written(path: Path, copy: Path, separator: str, top: Row, lines: int) -> Sheet | None:
    """Load a file the quick way. None unless it has one whole row on each line."""
    store = Store(path)
    try:
        rows = store.load_text(copy, separator, len(top.cells), top.line)
    except duckdb.InvalidInputException:
        return None
    if rows != lines - top.line or store.needs_tidying(top.cells):
        return None
    origin = Origin(str(path), "table", "line", numbers=range(top.line + 1, lines + 1))
    return store.sheet(_names(top.cells), rows, origin, header_line=top.line, has_schema=False)


def _load_tidied(
    path: Path, folder: Path, rows: Callable[[], Iterable[Row]], top: Row, header: bool, unit: str
) -> Sheet:
    tidy, numbers = folder / "tidy.csv", array("q")
    with scratch_file(tidy) as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for row in body_rows(rows, top, header, str(path), unit):
            numbers.append(row.line)
            writer.writerow(row.cells)
    store = Store(path)
    if store.load_text(tidy, ",", len(top.cells), 0) != len(numbers):
        raise InputError("{path}: its rows cannot be told apart. Is a quote left open?", path=path)
    names = _names(top.cells) if header else [""] * len(top.cells)
    origin = Origin(str(path), "table", unit, numbers=numbers)
    return store.sheet(names, len(numbers), origin, header_line=top.line, has_schema=False)


def _columns(width: int) -> str:
    return ", ".join(f"c{position}" for position in range(width))


def _names(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells]


@contextmanager
def _allowing_long_cells() -> Iterator[None]:
    """Raise the limit of Python's CSV reader, which has one for the whole process."""
    before = csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    try:
        yield
    finally:
        # Another thread may be reading too, so only the one that raised the limit lowers it.
        if before < MAX_LINE_BYTES:
            csv.field_size_limit(before)


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except (MemoryError, duckdb.OutOfMemoryException):
        raise InputError(
            "{path}: does not fit in memory. Remove columns, or split it.", path=path
        ) from None
    # DuckDB 1.4 lets the RuntimeError of a damaged Parquet file through.
    except (duckdb.Error, UnicodeError, RuntimeError) as error:
        if str(error) == "Query interrupted":
            # DuckDB catches Ctrl-C, and raises this in its place.
            raise KeyboardInterrupt from None
        raise InputError(
            "{path}: cannot be read as a table ({cause:.200}).",
            path=path,
            cause=str(error).partition("\n")[0],
        ) from None


# Workbooks.


def _open_worksheet(path: Path, expected: Collection[str]) -> tuple[Any, tuple[InputWarning, ...]]:
    """Open the first worksheet with an expected column, or else the first that holds anything.

    Hidden ones come last.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _refuse_oversized(path)
        with open_binary(path) as file, CalamineWorkbook.from_filelike(file) as book:
            shown = SheetVisibleEnum.Visible
            sheets = sorted(book.sheets_metadata, key=lambda sheet: sheet.visible != shown)
            read = partial(book.get_sheet_by_name, load_merged_cells=False)
            heads = {sheet.name: _names_in_head(read(sheet.name)) for sheet in sheets}
            filled = [name for name, cells in heads.items() if cells]
            fitting = [name for name in filled if not heads[name].isdisjoint(expected)] or filled
            if not fitting:
                raise InputError("{path}: is empty.", path=path)
            chosen = read(fitting[0])
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError) as e:
        raise InputError(
            "{path}: is not a sound xlsx workbook ({cause}). Save it again.", path=path, cause=e
        ) from None
    if len(fitting) == 1:
        return chosen, ()
    warning = InputWarning(
        "several-sheets",
        "{path}: read the worksheet {chosen!r}, and not {others}.",
        path=path,
        chosen=fitting[0],
        others=format_some(fitting[1:]),
    )
    return chosen, (warning,)


def _worksheet_rows(worksheet: Any) -> Iterator[Row]:
    """Yield every row that holds anything, as text."""
    for line, values in enumerate(worksheet.iter_rows() if worksheet.height else (), 1):
        # A workbook stores every number as a float.
        cells = [
            str(int(one) if type(one) is float and one.is_integer() else one) for one in values
        ]
        if "".join(cells).strip():
            yield Row(line, cells)


def _names_in_head(worksheet: Any) -> set[str]:
    rows = islice(_worksheet_rows(worksheet), HEAD_ROWS)
    return {normalize_column_name(cell) for row in rows for cell in row.cells}


def _refuse_oversized(path: Path) -> None:
    """Check the limits first: the reader lays a worksheet out in full, up to its farthest cell."""
    with zipfile.ZipFile(regular_file(path)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                "{path}: unpacks to over {limit} MB. Save the table alone as CSV or Parquet.",
                path=path,
                limit=MAX_WORKBOOK_BYTES >> 20,
            )
        for member in archive.infolist():
            with archive.open(member) as file:
                rows, columns = _last_cell(file)
            if "sheet" in member.filename.lower() and rows * columns > MAX_CELLS:
                raise InputError(
                    "{path}: a worksheet spans {rows:,} rows and {columns:,} columns, over the "
                    "limit of {limit:,} cells. Save the table alone as CSV or Parquet.",
                    path=path,
                    rows=rows,
                    columns=columns,
                    limit=MAX_CELLS,
                )


def _last_cell(file: IO[bytes]) -> tuple[int, int]:
    """Find the last row and column that any cell names."""
    rows, letters, rest = 0, {b"A"}, b""
    while block := file.read(BLOCK_BYTES):
        found = _CELL_ADDRESS.findall(rest + block)
        letters |= {column for column, _ in found}
        rows = max(rows, *(int(row[:12]) for row in {row for _, row in found}), 0)
        rest = block[-32:]
    last = max(letters, key=lambda column: (len(column), column.upper())).upper()[:8]
    return rows, sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
