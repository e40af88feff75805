"""Table files, held in DuckDB until a column is asked for.

Text reaches DuckDB as a decoded copy under a name of ours, with the dialect spelt out. Its result
stands only if it has a row for every line; otherwise the rows are tidied one by one first.
"""

import csv
import glob
import io
import secrets
import shutil
import tempfile
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import duckdb
import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import option
from hitmiss.base.workers import run_uninterrupted
from hitmiss.formats.io.decoding import read_text, read_text_blocks, reading
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.rows import (
    HEAD_ROWS,
    Row,
    all_rows,
    body_rows,
    find_header,
    find_separator,
    read_workbook,
    refuse_rows_above,
    row_above,
    split_rows,
    worksheet_rows,
)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that only this user can open, and that goes however the block ends."""
    with _blaming_scratch("The temporary folder"):
        # Named before it is made, so that no interruption can come between making and knowing it.
        folder = Path(tempfile.gettempdir()) / f"hitmiss-{secrets.token_hex(8)}"
    try:
        with _blaming_scratch(folder.parent):
            folder.mkdir(mode=0o700)
        yield folder
    finally:
        run_uninterrupted(partial(shutil.rmtree, folder, ignore_errors=True))


@contextmanager
def scratch_text(path: Path) -> Iterator[TextIO]:
    """A new file in a `scratch_folder`, open for writing."""
    with _blaming_scratch(path.parents[1]), path.open("w", encoding="utf-8", newline="") as file:
        yield file


@contextmanager
def _blaming_scratch(place: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{place}: a temporary file cannot be written there ({error.strerror or error}). Free "
            "some space, or name another folder in the environment variable TMPDIR."
        ) from None


MAX_TEXT_BYTES = 2**30
MAX_ROWS = 50_000_000
MAX_COLUMNS = 25_000
MAX_LINE_BYTES = 2**21

_HEAD_LINES = 1000
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Otherwise Ctrl-C waits until a whole file has been read.
    "scheduler_process_partial": True,
    "temp_directory": "",
}


class Store:
    """A table `cells`, whose columns are named by position."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = duckdb.connect(config=_SETTINGS)
        self._execute("SET enable_progress_bar = false")

    def load_text(self, file: Path, separator: str, width: int, skip: int) -> int:
        """Returns the number of rows that hold anything."""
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

    def view_parquet(self) -> list[str]:
        """Returns the columns' names. Only the columns that are asked for are ever read."""
        pattern = glob.escape(str(self._path.resolve()))
        relation = self._database.read_parquet(pattern, hive_partitioning=False)
        renamed = (f"#{position + 1} AS c{position}" for position in range(len(relation.columns)))
        relation.project(", ".join(renamed)).create_view("cells")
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
        """None unless every cell is a plain number."""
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
            values: Array = query.fetchnumpy()["it"]
            return values if isinstance(values, np.ndarray) else np.asarray(values)


@dataclass(frozen=True)
class Found:
    names: list[str]
    rows: int
    origin: Origin
    store: Store
    header_line: int = 1
    separator: str = ""
    warnings: tuple[InputWarning, ...] = ()
    is_typed: bool = False
    title: Sequence[str] = ()


def read_file(path: Path, encoding: str, expected: Collection[str], header: bool) -> Found:
    """The first bytes say what a file holds, whatever its name."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == _OLD_EXCEL:
        raise InputError(f"{path}: is an old or protected Excel file. Save it as xlsx or CSV.")
    if start == b"PAR1":
        with _parsing(path):
            return _read_parquet(path)
    with long_cells(), scratch_folder() as folder, _parsing(path):
        if start == b"PK\x03\x04":
            return _read_workbook(path, folder, expected, header)
        return _read_text(path, encoding, folder, expected, header)


def read_rows(path: Path, encoding: str) -> tuple[list[Row], str] | None:
    """Every row of a text file or a workbook, and the separator. None for Parquet."""
    with reading(path, encoding), long_cells():
        with path.open("rb") as file:
            start = file.read(4)
        if start in (b"PAR1", _OLD_EXCEL):
            return None
        if start == b"PK\x03\x04":
            return list(worksheet_rows(read_workbook(path, ())[0])), ""
        refuse_over(path, path.stat().st_size, MAX_TEXT_BYTES, "bytes")
        lines = list(io.StringIO(_without_nul(read_text(path, encoding), path), newline=None))
        separator = find_separator(lines[:_HEAD_LINES])
        return list(split_rows(lines, separator, str(path))), separator


@contextmanager
def long_cells() -> Iterator[None]:
    """Python's CSV reader has one limit for the whole process, which is below that of a line."""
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
        raise InputError(f"{path}: does not fit in memory. Remove columns, or split it.") from None
    except (duckdb.Error, UnicodeDecodeError, RuntimeError) as error:
        if str(error) == "Query interrupted":
            # DuckDB catches Ctrl-C, and raises this in its place.
            raise KeyboardInterrupt from None
        # DuckDB 1.4 lets the RuntimeError of a damaged Parquet file through.
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path}: cannot be read as a table ({cause}).") from None


def _read_parquet(path: Path) -> Found:
    store = Store(path)
    names, rows = store.view_parquet(), store.count()
    refuse_over(path, rows, MAX_ROWS, "rows")
    return Found(names, rows, Origin(str(path), "table", "row"), store, is_typed=True)


def _read_workbook(path: Path, folder: Path, expected: Collection[str], header: bool) -> Found:
    worksheet, warnings = read_workbook(path, expected)
    head = list(islice(worksheet_rows(worksheet), HEAD_ROWS))
    top = find_header(head, expected)
    if header:
        refuse_rows_above(head, top, str(path), "row")
    found = _tidied(path, folder, worksheet_rows(worksheet), top, header, "row")
    return replace(found, warnings=warnings, title=row_above(head, top))


def _read_text(
    path: Path, encoding: str, folder: Path, expected: Collection[str], header: bool
) -> Found:
    refuse_over(path, path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    copy = folder / "decoded.csv"
    lines = _decode_into(copy, path, encoding)
    separator = find_separator(list(islice(_lines(copy, path), _HEAD_LINES)))

    def rows() -> Iterator[Row]:
        return split_rows(_lines(copy, path), separator, str(path))

    if not (head := list(islice(rows(), HEAD_ROWS))):
        raise InputError(f"{path}: is empty.")
    top = find_header(head, expected)
    refuse_over(path, len(top.cells), MAX_COLUMNS, "columns")
    if header:
        refuse_rows_above(head, top, str(path), "line")
    found = _as_written(path, copy, separator, top, lines) if header and separator != " " else None
    found = found or _tidied(path, folder, rows(), top, header, "line")
    return replace(found, separator=separator, title=row_above(head, top))


def _decode_into(copy: Path, path: Path, encoding: str) -> int:
    """Returns the number of the last line that holds anything."""
    breaks = last = 0
    with scratch_text(copy) as file:
        for block in read_text_blocks(path, encoding):
            file.write(_without_nul(block, path))
            if filled := block.rstrip("\r\n"):
                last = breaks + filled.count("\n") + 1
            breaks += block.count("\n")
    refuse_over(path, last, MAX_ROWS, "lines")
    return last


def _without_nul(text: str, path: Path) -> str:
    if "\0" in text:
        raise InputError(
            f"{path}: is not a table as text. If it is UTF-16, add "
            f"{option('encoding', 'utf-16le')}."
        )
    return text


def _lines(copy: Path, path: Path) -> Iterator[str]:
    with copy.open(encoding="utf-8") as file:
        while line := file.readline(MAX_LINE_BYTES + 1):
            refuse_over(path, len(line), MAX_LINE_BYTES, "characters in a line")
            yield line


def _as_written(path: Path, copy: Path, separator: str, top: Row, lines: int) -> Found | None:
    """The quick way, for a file with one whole row on each line."""
    store = Store(path)
    try:
        rows = store.load_text(copy, separator, len(top.cells), top.line)
    except duckdb.InvalidInputException:
        return None
    if rows != lines - top.line or store.needs_tidying(top.cells):
        return None
    origin = Origin(str(path), "table", "line", numbers=range(top.line + 1, lines + 1))
    return Found(_names(top.cells), rows, origin, store, top.line)


def _tidied(
    path: Path, folder: Path, rows: Iterable[Row], top: Row, header: bool, unit: str
) -> Found:
    tidy, numbers = folder / "tidy.csv", array("q")
    with scratch_text(tidy) as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for row in (body_rows if header else all_rows)(rows, top, str(path), unit):
            numbers.append(row.line)
            writer.writerow(row.cells)
    store = Store(path)
    if store.load_text(tidy, ",", len(top.cells), 0) != len(numbers):
        raise InputError(f"{path}: its rows cannot be told apart. Is a quote left open?")
    names = _names(top.cells) if header else [""] * len(top.cells)
    origin = Origin(str(path), "table", unit, numbers=numbers)
    return Found(names, len(numbers), origin, store, top.line)


def _columns(width: int) -> str:
    return ", ".join(f"c{position}" for position in range(width))


def _names(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def refuse_over(path: Path, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{path}: is over the limit of {limit:,} {unit}. Split it into parts.")
