"""Table files, held in DuckDB until a column is asked for.

Text reaches DuckDB as a decoded copy under a name of ours, with the dialect spelt out. Its result
stands only if it has a row for every line; otherwise the rows are tidied one by one first.
"""

import csv
import glob
import io
import os
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_
from hitmiss.formats.io.decoding import (
    OLD_EXCEL_MARK,
    PARQUET_MARK,
    ZIP_MARK,
    file_size,
    open_binary,
    read_text,
    read_text_blocks,
    reading,
)
from hitmiss.formats.io.temporary import copying_pipes, regular_file, scratch_file, scratch_folder
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.rows import (
    HEAD_ROWS,
    Row,
    body_rows,
    find_header,
    find_separator,
    read_workbook,
    refuse_rows_above,
    split_rows,
    title_above,
    worksheet_rows,
)
from hitmiss.formats.tables.sheet import Sheet

MAX_TEXT_BYTES = 2**30
MAX_ROWS = 50_000_000
MAX_COLUMNS = 25_000
MAX_LINE_BYTES = 2**21

_HEAD_LINES = 1000
_OVER_THE_LIMIT = {
    "bytes": N_("{path}: is over the limit of {limit:,} bytes. Split it into parts."),
    "rows": N_("{path}: is over the limit of {limit:,} rows. Split it into parts."),
    "lines": N_("{path}: is over the limit of {limit:,} lines. Split it into parts."),
    "columns": N_("{path}: is over the limit of {limit:,} columns. Split it into parts."),
    "characters in a line": N_("{path}: is over the limit of {limit:,} characters in a line."),
}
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
    with copying_pipes(), reading(path, encoding), _parsing(path):
        mark = _mark(path)
        if mark == OLD_EXCEL_MARK:
            raise InputError(
                "{path}: is an old or protected Excel file. Save it as xlsx or CSV.", path=path
            )
        if mark == PARQUET_MARK:
            return _read_parquet(path)
        with _allowing_long_cells(), scratch_folder() as folder:
            if mark == ZIP_MARK:
                return _read_workbook(path, folder, expected, header)
            return _read_text(path, encoding, folder, expected, header)


def read_rows(path: Path, encoding: str) -> tuple[list[Row], str] | None:
    """Read every row of a text file or a workbook, and the separator. None for other tables."""
    with reading(path, encoding), _allowing_long_cells():
        mark = _mark(path)
        if mark in (PARQUET_MARK, OLD_EXCEL_MARK):
            return None
        if mark == ZIP_MARK:
            return list(worksheet_rows(read_workbook(path, ())[0])), ""
        check_limit(path, file_size(path), MAX_TEXT_BYTES, "bytes")
        lines = list(io.StringIO(read_text(path, encoding), newline=None))
        separator = find_separator(lines[:_HEAD_LINES])
        return list(split_rows(lines, separator, str(path))), separator


def check_limit(path: Path, amount: int, limit: int, unit: str) -> None:
    """Refuse too many bytes, rows, lines, columns or "characters in a line"."""
    if amount > limit:
        raise InputError(_OVER_THE_LIMIT[unit], path=path, limit=limit)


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


def _mark(path: Path) -> bytes:
    with open_binary(path) as file:
        return file.read(4)


def _read_parquet(path: Path) -> Sheet:
    store = Store(path)
    names, rows = store.load_parquet(), store.count()
    check_limit(path, rows, MAX_ROWS, "rows")
    return Sheet(names, rows, Origin(str(path), "table", "row"), store)


def _read_workbook(path: Path, folder: Path, expected: Collection[str], header: bool) -> Sheet:
    worksheet, warnings = read_workbook(path, expected)
    head = list(islice(worksheet_rows(worksheet), HEAD_ROWS))
    top = find_header(head, expected)
    if header:
        refuse_rows_above(head, top, str(path), "row")
    sheet = _load_tidied(path, folder, lambda: worksheet_rows(worksheet), top, header, "row")
    return replace(sheet, warnings=warnings, title=title_above(head, top))


def _read_text(
    path: Path, encoding: str, folder: Path, expected: Collection[str], header: bool
) -> Sheet:
    check_limit(path, file_size(path), MAX_TEXT_BYTES, "bytes")
    copy = folder / "decoded.csv"
    lines = _decode_into(copy, path, encoding)
    separator = find_separator(list(islice(_lines(copy, path), _HEAD_LINES)))

    def rows() -> Iterator[Row]:
        return split_rows(_lines(copy, path), separator, str(path))

    if not (head := list(islice(rows(), HEAD_ROWS))):
        raise InputError("{path}: is empty.", path=path)
    top = find_header(head, expected)
    check_limit(path, len(top.cells), MAX_COLUMNS, "columns")
    if header:
        refuse_rows_above(head, top, str(path), "line")
    is_plain = header and separator != " "
    sheet = _load_as_written(path, copy, separator, top, lines) if is_plain else None
    if sheet is None:
        sheet = _load_tidied(path, folder, rows, top, header, "line")
    return replace(sheet, decimal_comma=separator == ";", title=title_above(head, top))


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
    return Sheet(_names(top.cells), rows, origin, store, header_line=top.line, has_schema=False)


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
    return Sheet(names, len(numbers), origin, store, header_line=top.line, has_schema=False)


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
