"""The rows of an Excel workbook, as text."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.formats.tables.cells import simplified
from hitmiss.formats.tables.layout import HEAD_ROWS, Row

MAX_WORKBOOK_BYTES = 300 * 2**20
MAX_CELLS = 20_000_000

_CELL = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)([0-9]+)""")
_BLOCK_BYTES = 1 << 20


def read_workbook(path: Path, expected: Collection[str]) -> tuple[Any, tuple[Notice, ...]]:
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
    message = f"{path}: read the worksheet {fitting[0]!r}, and not {sample(fitting[1:])}."
    return chosen, (Notice("several-sheets", message),) if fitting[1:] else ()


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
