"""Tables as one Excel workbook, in which text is never a formula, a link or a number."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from hitmiss.base.arrays import Array
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message
from hitmiss.base.progress import track
from hitmiss.report.csv_files import MAX_GRID_CLASSES
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import lay_out_for_file
from hitmiss.report.views import CsvFile, Layout, MatrixView

MAX_ROWS = 1_048_575
"""Excel's limit, less the header."""

_NAME_COLUMNS = (
    *("name", "class", "truth", "predicted", "suggested", "group", "model", "baseline"),
    *("image", "file_name", "sample", "case"),
)
_EXACT_BELOW = 10**15
_SHADES = np.linspace((255, 255, 255), (8, 81, 156), 21).round().astype(np.uint8)
_MIN_WIDTH, _MAX_WIDTH = 10, 40


def write_workbook(
    tables: Iterable[CsvFile], path: Path, staging: Staging, layout: Layout
) -> list[InputWarning]:
    """Write a sheet for each table, and warn of those that are too large for one."""
    if path.suffix.lower() != ".xlsx":
        raise InputError(
            "{path}: Excel opens a workbook only if its name ends in .xlsx.", path=path
        )
    warnings = []
    with staging.path(path).open("wb") as file, ExitStack() as cleanup:
        # Rows wait on disk, since a cell in memory takes over 100 bytes.
        scratch = cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        for name, content in tables:
            sheet = book.add_worksheet(name)
            cleanup.enter_context(sheet.row_data_fh)
            if isinstance(content, MatrixView):
                problem = _write_matrix(book, sheet, content, layout)
            else:
                problem = _write_table(book, sheet, content)
            if problem is not None:
                sheet.write_string(0, 0, str(problem))
                warnings.append(InputWarning("sheet-too-large", problem))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    return warnings


def _write_table(book: Any, sheet: Any, content: Iterable[Mapping[str, Array]]) -> Message | None:
    parts, count = [], 0
    for part in content:
        parts.append(part)
        count += len(next(iter(part.values()), ()))
        if count > MAX_ROWS:
            # Sums over a table that was cut short would be wrong.
            return Message(
                "The sheet {name} is empty, as Excel holds only {limit:,} rows. The CSV files have "
                "the whole table.",
                name=sheet.name,
                limit=MAX_ROWS,
            )
    if not parts or not (header := list(parts[0])):
        return None
    _write_header(book, sheet, header, next(iter(parts[0].values()))[:100].tolist())
    sheet.autofilter(0, 0, count, len(header) - 1)
    is_name = [key in _NAME_COLUMNS for key in header]
    rows = (row for part in parts for row in zip(*part.values(), strict=True))
    stage = Message("Writing the sheet {name}", name=sheet.name)
    for row, values in enumerate(track(rows, stage, count), 1):
        for column, value in enumerate(values):
            _write_cell(sheet, row, column, value, is_name[column])
    return None


def _write_matrix(book: Any, sheet: Any, matrix: MatrixView, layout: Layout) -> Message | None:
    if len(matrix.labels) > MAX_GRID_CLASSES:
        return Message(
            "The sheet {name} is empty, as the matrix has over {limit:,} classes. The sheet cells "
            "has all its counts.",
            name=sheet.name,
            limit=MAX_GRID_CLASSES,
        )
    header, heatmap = lay_out_for_file(matrix, layout)
    _write_header(book, sheet, header, heatmap.rows.names)
    styles = [
        book.add_format(
            {
                "bg_color": f"#{shade.tobytes().hex()}",
                "font_color": "white" if shade[0] < 90 else "black",
                "num_format": "0.0%" if layout.normalize else "General",
            }
        )
        for shade in _SHADES
    ]
    levels = np.ceil(heatmap.shades * (len(styles) - 1)).astype(int)
    bold = book.add_format({"bold": True})
    for row, name in enumerate(heatmap.rows.names):
        _write_text(sheet, row + 1, 0, name, bold)
        for column in np.flatnonzero(~heatmap.blank[row] & ~np.isnan(heatmap.values[row])).tolist():
            value, style = heatmap.values[row, column], styles[levels[row, column]]
            sheet.write_number(row + 1, column + 1, value, style)
    return None


def _write_header(book: Any, sheet: Any, header: Sequence[str], names: Sequence[object]) -> None:
    """Write the first row, and keep it in view with the first column, which holds `names`."""
    bold = book.add_format({"bold": True, "bottom": 1})
    for column, title in enumerate(header):
        width = max(len(str(text)) for text in [title, *(() if column else names)]) + 4
        sheet.set_column(column, column, min(max(width, _MIN_WIDTH), _MAX_WIDTH))
        _write_text(sheet, 0, column, title, bold)
    sheet.freeze_panes(1, 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})


def _write_cell(sheet: Any, row: int, column: int, value: Any, is_name: bool) -> None:
    if isinstance(value, float | np.floating):
        if math.isfinite(value):
            sheet.write_number(row, column, float(value))
        elif value == value:
            sheet.write_string(row, column, str(value))
    elif isinstance(value, bool | np.bool_) and not is_name:
        sheet.write_boolean(row, column, bool(value))
    elif isinstance(value, int | np.integer) and not is_name and abs(int(value)) < _EXACT_BELOW:
        sheet.write_number(row, column, int(value))
    elif value is not None:
        _write_text(sheet, row, column, str(value))


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    text = text.encode(errors="backslashreplace").decode()
    if text.startswith("<r>"):
        # XlsxWriter would take it for its own markup. Given in pieces, it is escaped.
        sheet.write_rich_string(row, column, "<", "r", text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)
