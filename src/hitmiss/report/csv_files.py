"""Tables as a folder of CSV files that a spreadsheet opens safely."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import NoneType
from typing import Any

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import Message
from hitmiss.base.progress import track
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import lay_out_for_file
from hitmiss.report.views import CsvFile, Layout, MatrixView

MAX_GRID_CLASSES = 1000

_BLOCK_CELLS = 1 << 16
_REMEMBERED_TEXTS = 1 << 16
_FORMULA = re.compile(r"(?!-\d+\Z)(?:\s*[=+\-@＝＋－＠]|[\t\r])")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_BLANK = msgspec.Raw(b"")
# No UTF-8 text holds this byte.
_ROW_END = b"\xff"


def write_csv(
    files: Iterable[CsvFile], folder: Path, staging: Staging, layout: Layout
) -> list[InputWarning]:
    """Write the files, and warn of stale ones. They are the same in every language."""
    for name, content in files:
        if not isinstance(content, MatrixView):
            blocks = _table_blocks(content)
        elif len(content.labels) <= MAX_GRID_CLASSES:
            blocks = _matrix_blocks(content, layout)
        else:
            continue
        with staging.path(folder / f"{name}.csv").open("wb") as file:
            # Without the byte-order mark, Excel misreads Chinese names.
            file.write(BOM_UTF8)
            file.writelines(track(blocks, Message("Writing {name}.csv", name=name), None))
    return staging.stale_warnings(folder, [".csv"], BOM_UTF8)


def _matrix_blocks(matrix: MatrixView, layout: Layout) -> Iterator[bytes]:
    (header, heatmap), encoder = lay_out_for_file(matrix, layout), CsvEncoder()
    yield encoder.header(header)
    values = heatmap.values.astype(object)
    values[heatmap.blank] = None
    yield from encoder.rows([np.array(heatmap.rows.names, object), *values.T])


def _table_blocks(parts: Iterable[Mapping[str, Array]]) -> Iterator[bytes]:
    encoder = CsvEncoder()
    for index, columns in enumerate(parts):
        if not index:
            yield encoder.header(list(columns))
        yield from encoder.rows(list(columns.values()))


class CsvEncoder:
    """Encodes columns as `csv.writer` would, in a fraction of its time.

    Undefined is blank, and text that a spreadsheet would run gets an apostrophe.

    Most of `csv.writer`'s time goes to the digits of floats. msgspec writes the same digits ten
    times faster, and parts the items of a JSON list with commas. So a block of cells is encoded as
    one list, in which all that JSON would write in another way stands as ready bytes.
    """

    def __init__(self) -> None:
        self._texts = _TextCells()

    def header(self, names: Sequence[str]) -> bytes:
        return _lines([[encode_cell(name)] for name in names])

    def rows(self, columns: Sequence[Array]) -> Iterator[bytes]:
        """Encode rows, in blocks that stay in the processor's cache."""
        step = max(_BLOCK_CELLS // (len(columns) + 1), 100)
        for start in range(0, max(map(len, columns), default=0), step):
            yield _lines([self._cells(column[start : start + step]) for column in columns])

    def _cells(self, values: Array) -> list[Any]:
        if values.dtype.kind == "f":
            return _float_cells(values.astype(np.float64, copy=False))
        items: list[Any] = values.tolist()
        if values.dtype.kind in "iu":
            return items
        if items[0] is None or isinstance(items[0], str):
            # A list among them cannot be looked up.
            with suppress(TypeError):
                return list(map(self._texts.__getitem__, items))
        kinds = set(map(type, items))
        if kinds <= {float, NoneType}:
            return _float_cells(np.array(items, np.float64))
        return items if kinds == {int} else list(map(encode_cell, items))


class _TextCells(dict[Any, msgspec.Raw]):
    """A cache of encoded names. It holds no numbers, since 1, 1.0 and True are equal."""

    def __missing__(self, value: Any) -> msgspec.Raw:
        cell = encode_cell(value)
        if value is None or isinstance(value, str):
            if len(self) >= _REMEMBERED_TEXTS:
                self.clear()
            self[value] = cell
        return cell


def _float_cells(values: Floats) -> list[Any]:
    sizes = np.abs(values)
    # Outside this range, Python may write an exponent where JSON has none, or another.
    is_plain = ((sizes >= 1e-4) & (sizes < 1e15)) | (sizes == 0)
    if is_plain.all():
        cells: list[Any] = values.tolist()
        return cells
    is_known = ~np.isnan(values)
    if not is_known.any():
        return [_BLANK] * len(values)
    mixed = np.empty(len(values), object)
    mixed.fill(_BLANK)
    mixed[is_plain] = values[is_plain]
    others = np.flatnonzero(is_known & ~is_plain)
    texts = map(msgspec.Raw, map(repr, values[others].tolist()))
    mixed[others] = np.fromiter(texts, object, len(others))
    return mixed.tolist()


def encode_cell(value: Any) -> msgspec.Raw:
    """Encode one cell, quoted where it must be, and never as a formula."""
    if value is None or value != value:
        return _BLANK
    text = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return msgspec.Raw(text.encode(errors="backslashreplace"))


def _lines(columns: list[list[Any]]) -> bytes:
    if not columns:
        return b"\r\n"
    if len(columns) == 1:
        # A reader would skip an empty line.
        columns = [["" if cell == _BLANK else cell for cell in columns[0]]]
    width = len(columns) + 1
    cells: list[Any] = [msgspec.Raw(_ROW_END)] * (width * len(columns[0]))
    for position, column in enumerate(columns):
        cells[position::width] = column
    text = np.frombuffer(msgspec.json.encode(cells), np.uint8)[1:].copy()
    # The commas on either side of a row's end, or the closing bracket, become the line break.
    ends = np.flatnonzero(text == _ROW_END[0])
    text[ends - 1], text[ends + 1] = b"\r\n"
    return text.tobytes().replace(_ROW_END, b"")
