"""Grids of numbers: a ready-made confusion matrix, and arrays that NumPy saved."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, to_floats
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, counted, format_some
from hitmiss.base.language import Message
from hitmiss.base.limits import MAX_MATRIX_CLASSES, MAX_NPY_VALUES, MAX_PRINTED_BYTES, check_limit
from hitmiss.formats.classification.columns import MASKS_HINT
from hitmiss.formats.io.decoding import (
    NPY_MARK,
    file_size,
    first_bytes,
    is_binary_table,
    read_text,
    read_text_blocks,
)
from hitmiss.formats.io.npy_files import map_npy
from hitmiss.formats.origin import place_in
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.formats.tables.cells import (
    is_number,
    normalize_column_name,
    parse_label,
    parse_numbers,
)
from hitmiss.formats.tables.rows import HEAD_ROWS, find_separator

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".npz")

_TOTALS = ("all", "total", "totals", "sum", "合计", "总计")
_OPENING = re.compile(r"\[\s*\[")
_CLOSING = re.compile(r"\][\s,]*\]")
_ROW = re.compile(r"\[([^\[\]]*)\]")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_PREDICTED = re.compile(r"\W*(y_pred|predicted|predictions?|pred)(\b|_)\W*|预测\W*", re.IGNORECASE)
_TRUE = re.compile(r"\W*(truth|true|actual)(\b|_)\W*|(真实|实际)\W*", re.IGNORECASE)


class RawMatrix(NamedTuple):
    """A ready-made matrix as it was written, whatever its rows are."""

    counts: Any
    labels: list[Key] | None = None
    suggests_predicted_rows: bool = False


def read_matrix(path: Path, encoding: str) -> RawMatrix:
    """Read a confusion matrix from a .npy file, printed rows in brackets, or a table."""
    if is_npy(path):
        return RawMatrix(read_npy(path))
    head = "" if is_binary_table(path) else next(read_text_blocks(path, encoding), "")
    if _OPENING.search(head):
        return RawMatrix(_read_printed(path, encoding))
    _refuse_extra_names(head.splitlines()[:HEAD_ROWS], path)
    return _read_table(path, encoding)


def matrix_from_frame(frame: Any) -> RawMatrix:
    """Read a data frame such as `pandas.crosstab` gives, whose two edges may be the labels."""
    name, index = Message("the data frame"), getattr(frame, "index", None)
    across, down = (
        None if edge is None or type(edge).__name__ == "RangeIndex" else list(map(str, edge))
        for edge in (frame.columns, index)
    )
    counts = to_floats(frame, Message("The matrix"))
    return _labelled_matrix(name, counts, down, across, str(getattr(index, "name", "")))


def read_npy(path: Path) -> Array:
    """Read numbers or text, in one or two dimensions."""
    with warnings.catch_warnings(action="ignore"):
        stored = map_npy(path)
    if stored.dtype.kind not in "biufU" or stored.ndim not in (1, 2) or not stored.nbytes:
        raise InputError(
            "{path}: holds {dtype} of shape {shape}. It must hold numbers or text: one value or "
            "one row per sample. {hint}",
            path=path,
            dtype=stored.dtype,
            shape=stored.shape,
            hint=MASKS_HINT if stored.ndim > 2 else "",
        )
    check_limit(path, stored.size, MAX_NPY_VALUES, "values")
    array = np.array(stored, stored.dtype.newbyteorder("="))
    if array.dtype.kind == "U" and array.ravel().view(np.uint32).max() > 0x10FFFF:
        raise InputError("{path}: its text is damaged. Save it again.", path=path)
    return array


def is_npy(path: Path) -> bool:
    """Whether NumPy saved the file. A pickle is refused."""
    if path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(
            "{path}: pickles and archives of arrays are not read. Save each array with np.save, or "
            "the whole as CSV or Parquet.",
            path=path,
        )
    return path.suffix.lower() == ".npy" or first_bytes(path).startswith(NPY_MARK)


def _read_printed(path: Path, encoding: str) -> Floats:
    """Read rows in brackets, as NumPy, PyTorch and JSON write them."""
    check_limit(path, file_size(path), MAX_PRINTED_BYTES, "bytes")
    text = read_text(path, encoding)
    start, *others = (found.start() for found in _OPENING.finditer(text))
    end = _CLOSING.search(text)
    if others or not end or end.start() < start or "..." in text[start : end.end()]:
        raise InputError(
            "{path}: must hold one whole printed matrix, with nothing left out as `...`. Save the "
            "matrix with np.save or np.savetxt.",
            path=path,
        )
    rows = [row.replace(",", " ").split() for row in _ROW.findall(text, start, end.end())]
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows) or not all(map(is_number, row)):
            raise InputError(
                "{path}: row {number} of the matrix must hold {counts}, one for each row, but "
                "holds {cells}.",
                path=path,
                number=number,
                counts=counted(len(rows), "count"),
                cells=format_some(row),
            )
    counts, _ = parse_numbers(np.array(rows, object).ravel(), lambda _: str(path), False)
    return counts.reshape(len(rows), -1)


def _refuse_extra_names(lines: list[str], path: Path) -> None:
    """Refuse more names than columns, as where a class that never occurred got no row."""
    separator = find_separator(lines)
    is_spaced = separator == " " or sum(separator in line for line in lines) < 2
    cells = (line.split(None if is_spaced else separator) for line in lines)
    rows = [[cell.strip(' "') for cell in row if cell.strip()] for row in cells]
    for number, (names, first, second) in enumerate(zip(rows, rows[1:], rows[2:], strict=False), 1):
        is_top = len(first) == len(second) > 1 and all(map(is_number, first[1:] + second[1:]))
        if is_top and len(names) > len(first):
            columns = len(first) - (not is_number(first[0]))
            raise InputError(
                "{place}: has {count:,} names, but the matrix below has {columns:,} classes. "
                "Remove the name of any class that never occurred, or the line if it is a title.",
                place=place_in(path, "line", number),
                count=len(names),
                columns=columns,
            )
        if is_top:
            return


def _split_at_spaces(sheet: Sheet) -> Sheet:
    """Cut a pasted matrix into cells, where a title or a header has another number of words."""
    rows = [line.split() for line in sheet.texts(0)]
    width = len(rows[-1])
    top = next(index for index, row in enumerate(rows) if len(row) == width)
    if width < 2 or any(len(row) != width for row in rows[top:]):
        return sheet
    columns = {str(index): cells for index, cells in enumerate(zip(*rows[top:], strict=True))}
    origin = replace(sheet.origin, numbers=(sheet.origin.numbers or ())[top:])
    split = Sheet.of(columns, len(rows) - top, origin)
    return replace(split, has_schema=False, title=rows[top - 1] if top else [])


def _read_table(path: Path, encoding: str) -> RawMatrix:
    sheet = read_sheet(path, encoding, header=False)
    if len(sheet.columns) == 1 and 1 < len(sheet) <= MAX_MATRIX_CLASSES + HEAD_ROWS:
        sheet = _split_at_spaces(sheet)
    if max(len(sheet), len(sheet.columns)) > MAX_MATRIX_CLASSES + 2:
        raise InputError(
            "{path}: has {rows:,} rows and {columns:,} columns, but a matrix is square, with at "
            "most {limit:,} classes. Save a larger one as .npy.",
            path=path,
            rows=len(sheet),
            columns=len(sheet.columns),
            limit=MAX_MATRIX_CLASSES,
        )
    columns = [sheet.texts(column) for column in range(len(sheet.columns))]
    filled = [position for position, cells in enumerate(columns) if any(cells)]
    cells = np.array([columns[position] for position in filled], object).T.reshape(len(sheet), -1)
    if not cells.size:
        raise InputError("{path}: is empty.", path=path)
    top, left = _count_label_edges(cells, sheet.has_schema)
    counts = _parse_counts(sheet, cells[top:, left:], top, filled[left:])
    down = cells[top:, 0].tolist() if left else None
    header = [sheet.columns[index] for index in filled] if sheet.has_schema else cells[0].tolist()
    has_header = top or (sheet.has_schema and header[left:] != _column_numbers(counts))
    across = header[left:] if has_header else None
    # R writes no corner, which makes the header look like a title.
    if down and not across and len(sheet.title) == counts.shape[1] and set(sheet.title) & set(down):
        across = sheet.title
    corner = header[0] if left and has_header else ""
    return _labelled_matrix(str(path), counts, down, across, corner)


def _count_label_edges(cells: Any, has_schema: bool) -> tuple[int, int]:
    """Count the rows at the top and the columns on the left that are labels: 0 or 1 each."""
    rows, columns = cells.shape
    if has_schema:
        return 0, int(columns > rows or not all(map(is_number, cells[:, 0])))
    corner, across, down = cells[0, 0], cells[0, 1:], cells[1:, 0]
    worded_top, worded_left = (
        any(cell and not is_number(cell) for cell in edge) for edge in (across, down)
    )
    if not is_number(corner) and (not corner or worded_top == worded_left or rows == columns):
        return 1, 1
    top = worded_top or (rows > columns and cells[0].tolist() == _column_numbers(cells))
    return int(top), int(worded_left)


def _column_numbers(counts: Any) -> list[str]:
    return list(map(str, range(counts.shape[1])))


def _parse_counts(sheet: Sheet, cells: Any, top: int, columns: Sequence[int]) -> Floats:
    def place(index: int) -> str:
        return sheet.place(columns[index % len(columns)], top + index // len(columns))

    counts, _ = parse_numbers(cells.ravel(), place, sheet.decimal_comma)
    if (invalid := ~(np.isfinite(counts) & (counts >= 0))).any():
        index = int(invalid.argmax())
        raise InputError(
            "{place}: {cell!r} is no count. Write 0 or more.",
            place=place(index),
            cell=cells.flat[index],
        )
    broken = [index for index, cell in enumerate(cells.flat) if not cell.isdecimal()]
    if broken and all(_GROUPED.fullmatch(cells.flat[index]) for index in broken):
        raise InputError(
            "{place}: {cell!r} may mark thousands or decimals. Save the counts without thousands "
            "separators.",
            place=place(broken[0]),
            cell=cells.flat[broken[0]],
        )
    return counts.reshape(cells.shape)


def _labelled_matrix(
    name: str, counts: Floats, down: list[str] | None, across: list[str] | None, corner: str
) -> RawMatrix:
    """Match the labels down the left edge with those across the top, and drop any totals."""
    down_says_predicted = any(map(_PREDICTED.match, [corner, *(down or ())[:1]]))
    across_says_true = across is not None and len(across) > 1 and all(map(_TRUE.match, across))
    if _ends_in_total(down, counts):
        counts, down = counts[:-1], down and down[:-1]
    if _ends_in_total(across, counts.T):
        counts, across = counts[:, :-1], across and across[:-1]
    square, labels = _make_square(name, counts, down, across)
    return RawMatrix(square, labels, down_says_predicted or across_says_true)


def _ends_in_total(names: list[str] | None, rows: Floats) -> bool:
    is_named = bool(names and normalize_column_name(names[-1]) in _TOTALS)
    return is_named and np.allclose(rows[:-1].sum(axis=0), rows[-1])


def _make_square(
    name: str, counts: Floats, down: list[str] | None, across: list[str] | None
) -> tuple[Floats, list[Key] | None]:
    """Put the columns in the rows' order, and add any class that a cross-table has left out."""
    rows, columns = (None if edge is None else _edge_labels(name, edge) for edge in (down, across))
    if rows is None or columns is None:
        if counts.shape[0] != counts.shape[1]:
            raise InputError(
                "{file}: has {rows} of {columns:,} counts, but a confusion matrix is square. Label "
                "its rows and columns, and remove any totals.",
                file=name,
                rows=counted(counts.shape[0], "row"),
                columns=counts.shape[1],
            )
        return counts, rows or columns
    spelt = {str(key).casefold(): key for key in rows}
    if len(spelt) == len(rows) and len({str(key).casefold() for key in columns}) == len(columns):
        columns = [spelt.get(str(key).casefold(), key) for key in columns]
    labels = list(dict.fromkeys([*rows, *columns]))
    if len(labels) > max(len(rows), len(columns)):
        raise InputError(
            "{file}: the rows are labelled {rows}, but the columns {columns}. Give each class the "
            "same label on both edges.",
            file=name,
            rows=format_some(rows),
            columns=format_some(columns),
        )
    position = {label: index for index, label in enumerate(labels)}
    square = np.zeros((len(labels), len(labels)))
    square[: len(rows), [position[label] for label in columns]] = counts
    return square, labels


def _edge_labels(name: str, texts: list[str]) -> list[Key]:
    """Read an edge's labels, without a word such as `Predicted` that all of them start with."""
    for word in (_PREDICTED, _TRUE):
        if len(texts) > 1 and all(word.match(text) and word.sub("", text, 1) for text in texts):
            texts = [word.sub("", text, 1) for text in texts]
    keys = list(map(parse_label, texts))
    if "" in keys or len(set(keys)) < len(keys):
        raise InputError(
            "{file}: the labels {labels} must be filled in, and differ.",
            file=name,
            labels=format_some(keys, 10),
        )
    return keys
