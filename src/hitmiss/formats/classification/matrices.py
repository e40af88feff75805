"""Grids of numbers: a ready-made confusion matrix, or labels and scores that NumPy saved."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, to_floats
from hitmiss.base.categorical import Key, encode
from hitmiss.base.errors import InputError, counted, format_some
from hitmiss.formats.classification.columns import FOR_MASKS, SampleFile, side_of_numbers
from hitmiss.formats.io.decoding import read_text, read_text_blocks, reading
from hitmiss.formats.io.npy_files import map_npy
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.formats.tables.cells import is_number, key_of, numbers_of, simplified
from hitmiss.formats.tables.files import refuse_over

MAGIC = b"\x93NUMPY"
MAX_VALUES = 500_000_000
_BINARY_TABLES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".npz")


def npy_side(path: Path, truth: SampleFile | None, are_scores: bool) -> SampleFile:
    array = read_npy(path)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    origin = Origin(str(path), "npy", "index", numbers=range(len(array)))
    if array.dtype.kind != "U":
        return side_of_numbers(array, origin, truth, are_scores)
    if array.ndim > 1:
        raise InputError(f"{path}: holds several columns of text. Save one label per sample.")
    return SampleFile(origin=origin, rows=len(array), labels=encode(array, str(path), origin.place))


def read_npy(path: Path) -> Array:
    """Numbers or text, in one or two dimensions."""
    with warnings.catch_warnings(action="ignore"):
        stored = map_npy(path)
    if stored.dtype.kind not in "biufU" or stored.ndim not in (1, 2) or not stored.nbytes:
        raise InputError(
            f"{path}: holds {stored.dtype} of shape {stored.shape}. It must hold numbers or text: "
            f"one value or one row per sample. {FOR_MASKS if stored.ndim > 2 else ''}".rstrip()
        )
    if stored.size > MAX_VALUES:
        raise InputError(
            f"{path}: is over the limit of {MAX_VALUES:,} values. Split it into parts."
        )
    array = np.array(stored, stored.dtype.newbyteorder("="))
    if array.dtype.kind == "U" and array.ravel().view(np.uint32).max() > 0x10FFFF:
        raise InputError(f"{path}: its text is damaged. Save it again.")
    return array


def is_npy(path: Path, encoding: str) -> bool:
    if path.suffix.lower() in _PICKLE_SUFFIXES:
        raise InputError(
            f"{path}: pickles and archives of arrays are not read. Save each array with np.save, "
            "or the whole as CSV or Parquet."
        )
    return path.suffix.lower() == ".npy" or _first_bytes(path, encoding).startswith(MAGIC)


def is_text(path: Path, encoding: str) -> bool:
    return not _first_bytes(path, encoding).startswith(_BINARY_TABLES)


def _first_bytes(path: Path, encoding: str) -> bytes:
    with reading(path, encoding), path.open("rb") as file:
        return file.read(8)


MAX_MATRIX_CLASSES = 2000
MAX_PRINTED_BYTES = 64 << 20

_TOTALS = ("all", "total", "totals", "sum", "合计", "总计")
_OPENING = re.compile(r"\[\s*\[")
_CLOSING = re.compile(r"\][\s,]*\]")
_ROW = re.compile(r"\[([^\[\]]*)\]")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_PREDICTED = re.compile(r"\W*(y_pred|predicted|predictions?|pred)(\b|_)\W*|预测\W*", re.IGNORECASE)
_TRUE = re.compile(r"\W*(truth|true|actual)(\b|_)\W*|(真实|实际)\W*", re.IGNORECASE)


class Grid(NamedTuple):
    counts: Any
    labels: list[Key] | None = None
    suggests_predicted_rows: bool = False


def read_matrix(path: Path, encoding: str) -> Grid:
    if is_npy(path, encoding):
        return Grid(read_npy(path))
    if (printed := _printed(path, encoding)) is not None:
        return Grid(printed)
    sheet = read_sheet(path, encoding, header=False)
    if max(len(sheet), len(sheet.columns)) > MAX_MATRIX_CLASSES + 2:
        raise InputError(
            f"{path}: has {len(sheet):,} rows and {len(sheet.columns):,} columns, but a matrix "
            f"is square, with at most {MAX_MATRIX_CLASSES:,} classes. Save a larger one as .npy."
        )
    columns = [sheet.texts(column) for column in range(len(sheet.columns))]
    filled = [position for position, cells in enumerate(columns) if any(cells)]
    cells = np.array([columns[position] for position in filled], object).T.reshape(len(sheet), -1)
    if not cells.size:
        raise InputError(f"{path}: is empty.")
    top, left = _edges(cells, sheet.is_typed)
    counts = _counts(sheet, cells[top:, left:], top, filled[left:])
    down = cells[top:, 0].tolist() if left else None
    header = [sheet.columns[index] for index in filled] if sheet.is_typed else cells[0].tolist()
    has_header = top or (sheet.is_typed and header[left:] != _numbered(counts))
    across = header[left:] if has_header else None
    # R writes no corner, which makes the header look like a title.
    if down and not across and len(sheet.title) == counts.shape[1] and set(sheet.title) & set(down):
        across = sheet.title
    return _grid(str(path), counts, down, across, header[0] if left and has_header else "")


def _printed(path: Path, encoding: str) -> Floats | None:
    """Rows in brackets, as NumPy, PyTorch and JSON write them. None for a table."""
    if not is_text(path, encoding) or not _OPENING.search(
        next(read_text_blocks(path, encoding), "")
    ):
        return None
    refuse_over(path, path.stat().st_size, MAX_PRINTED_BYTES, "bytes")
    text = read_text(path, encoding)
    starts, end = [found.start() for found in _OPENING.finditer(text)], _CLOSING.search(text)
    if (
        len(starts) > 1
        or not end
        or end.start() < starts[0]
        or "..." in text[starts[0] : end.end()]
    ):
        raise InputError(
            f"{path}: must hold one whole printed matrix, with nothing left out as `...`. Save the "
            "matrix with np.save or np.savetxt."
        )
    rows = [row.replace(",", " ").split() for row in _ROW.findall(text, starts[0], end.end())]
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows) or not all(map(is_number, row)):
            raise InputError(
                f"{path}: row {number} of the matrix must hold {counted(len(rows), 'count')}, one "
                f"for each row, but holds {format_some(row)}."
            )
    return numbers_of(np.array(rows, object).ravel(), lambda _: str(path), False)[0].reshape(
        len(rows), -1
    )


def matrix_of_frame(frame: Any) -> Grid:
    """A data frame such as `pandas.crosstab` gives, whose index and columns may be the labels."""
    counts = to_floats(frame, "The matrix")
    index = getattr(frame, "index", None)
    across, down = (
        None if edge is None or type(edge).__name__ == "RangeIndex" else list(map(str, edge))
        for edge in (frame.columns, index)
    )
    return _grid("the data frame", counts, down, across, str(getattr(index, "name", "")))


def _grid(
    name: str, counts: Floats, down: list[str] | None, across: list[str] | None, corner: str
) -> Grid:
    said_down = any(map(_PREDICTED.match, [corner, *(down or ())[:1]]))
    said_across = across is not None and len(across) > 1 and all(map(_TRUE.match, across))
    square, labels = _squared(name, *_without_totals(counts, down, across))
    return Grid(square, labels, said_down or said_across)


def _edges(cells: Any, is_typed: bool) -> tuple[int, int]:
    """How many rows at the top and columns on the left are labels: 0 or 1 each."""
    rows, columns = cells.shape
    if is_typed:
        return 0, int(columns > rows or not all(map(is_number, cells[:, 0])))
    corner, across, down = cells[0, 0], cells[0, 1:], cells[1:, 0]
    worded_top, worded_left = (
        any(cell and not is_number(cell) for cell in edge) for edge in (across, down)
    )
    if not is_number(corner) and (not corner or worded_top == worded_left or rows == columns):
        return 1, 1
    top = worded_top or (rows > columns and cells[0].tolist() == _numbered(cells))
    return int(top), int(worded_left)


def _numbered(counts: Any) -> list[str]:
    return list(map(str, range(counts.shape[1])))


def _counts(sheet: Sheet, cells: Any, top: int, columns: Sequence[int]) -> Floats:
    def place(index: int) -> str:
        return sheet.place(columns[index % len(columns)], top + index // len(columns))

    counts, _ = numbers_of(cells.ravel(), place, sheet.decimal_comma)
    if (invalid := ~(np.isfinite(counts) & (counts >= 0))).any():
        index = int(invalid.argmax())
        raise InputError(f"{place(index)}: {cells.flat[index]!r} is no count. Write 0 or more.")
    broken = [index for index, cell in enumerate(cells.flat) if not cell.isdecimal()]
    if broken and all(_GROUPED.fullmatch(cells.flat[index]) for index in broken):
        raise InputError(
            f"{place(broken[0])}: {cells.flat[broken[0]]!r} may mark thousands or decimals. Save "
            "the counts without thousands separators."
        )
    return counts.reshape(cells.shape)


def _without_totals(
    counts: Floats, down: list[str] | None, across: list[str] | None
) -> tuple[Floats, list[str] | None, list[str] | None]:
    """A last row or column that is named as a total, and is one, is no class."""
    if _ends_in_total(down, counts):
        counts, down = counts[:-1], down and down[:-1]
    if _ends_in_total(across, counts.T):
        counts, across = counts[:, :-1], across and across[:-1]
    return counts, down, across


def _ends_in_total(names: list[str] | None, rows: Floats) -> bool:
    is_named = bool(names and simplified(names[-1]) in _TOTALS)
    return is_named and np.allclose(rows[:-1].sum(axis=0), rows[-1])


def _squared(
    name: str, counts: Floats, down: list[str] | None, across: list[str] | None
) -> tuple[Floats, list[Key] | None]:
    """Columns in the order of the rows. A cross-table leaves out a class that a side never has."""
    rows, columns = (None if edge is None else _keys(name, edge) for edge in (down, across))
    if rows is None or columns is None:
        if counts.shape[0] != counts.shape[1]:
            raise InputError(
                f"{name}: has {counted(counts.shape[0], 'row')} of {counts.shape[1]:,} counts, but "
                "a confusion matrix is square. Label its rows and columns, and remove any totals."
            )
        return counts, rows or columns
    spelt = {str(key).casefold(): key for key in rows}
    if len(spelt) == len(rows) and len({str(key).casefold() for key in columns}) == len(columns):
        columns = [spelt.get(str(key).casefold(), key) for key in columns]
    labels = list(dict.fromkeys([*rows, *columns]))
    if len(labels) > max(len(rows), len(columns)):
        raise InputError(
            f"{name}: the rows are labelled {format_some(rows)}, but the columns "
            f"{format_some(columns)}. Give each class the same label on both edges."
        )
    position = {label: index for index, label in enumerate(labels)}
    square = np.zeros((len(labels), len(labels)))
    square[: len(rows), [position[label] for label in columns]] = counts
    return square, labels


def _keys(name: str, texts: list[str]) -> list[Key]:
    """Without a word such as `Predicted` that all of them start with."""
    for word in (_PREDICTED, _TRUE):
        if len(texts) > 1 and all(word.match(text) and word.sub("", text, 1) for text in texts):
            texts = [word.sub("", text, 1) for text in texts]
    keys = list(map(key_of, texts))
    if "" in keys or len(set(keys)) < len(keys):
        raise InputError(
            f"{name}: the labels {format_some(keys, 10)} must be filled in, and differ."
        )
    return keys
