"""A table's columns, by name, as labels or numbers."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row
from hitmiss.base.categorical import Categorical, encode
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import Message
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import is_blank, keys_of, numbers_of, simplified


class Sheet:
    """Columns by name. Each accessor takes a name from `columns`, or a position."""

    def __init__(self, columns: Sequence[str], rows: int, origin: Origin, store: Any) -> None:
        self.columns = list(columns)
        self.origin = origin
        self.warnings: tuple[InputWarning, ...] = ()
        self.header_place = ""
        """Where the names were found, when that is below a title."""
        self.decimal_comma = False
        """Whether the separator shows that `1,250` cannot mean a thousand and more."""
        self.title: list[str] = []
        """The cells of the last row that was skipped above the table."""
        self.is_typed = True
        """Whether the names are certain, as in Parquet, and not just what the first row holds."""
        self._rows, self._store = rows, store
        self._positions = {name: index for index, name in enumerate(self.columns)}
        self._repeated = {name for name, count in Counter(self.columns).items() if count > 1}

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[Any]], rows: int, origin: Origin) -> "Sheet":
        """From cells that a reader has collected."""
        return cls(list(columns), rows, origin, _Cells(list(columns.values())))

    def renamed(self, columns: Sequence[str]) -> "Sheet":
        """The same cells under other names. A column named "" is hidden."""
        sheet = Sheet(columns, self._rows, self.origin, self._store)
        sheet.warnings, sheet.header_place = self.warnings, self.header_place
        sheet.decimal_comma, sheet.is_typed = self.decimal_comma, self.is_typed
        return sheet

    def __len__(self) -> int:
        return self._rows

    def find(self, *aliases: str) -> str | None:
        """The column of the first alias that has one, in any case and spacing."""
        for alias in aliases:
            if alias in self._positions:
                return alias
            wanted = simplified(alias)
            found = [name for name in self.columns if wanted and simplified(name) == wanted]
            if len(found) > 1:
                raise InputError(
                    f"{self.origin.name}: the columns {format_some(found)} all stand for "
                    f"{alias!r}. Rename or remove all but one."
                )
            if found:
                return found[0]
        return None

    def require(self, *aliases: str, remedy: str = "") -> str:
        """Like `find`, with an error that lists the columns present."""
        column = self.find(*aliases)
        if column is None:
            wanted = (
                repr(aliases[0]) if len(aliases) == 1 else f"such as {format_some(aliases[:3])}"
            )
            raise InputError(
                f"{self.origin.name}: has no column {wanted}. Its columns{self.header_place} are "
                f"{format_some(self.columns, 30)}. {remedy}".rstrip()
            )
        return column

    def place(self, column: str | int, row: int) -> str:
        name = repr(column) if isinstance(column, str) else column + 1
        return Message("{place}, column {column}", place=self.origin.place(row), column=name)

    def values(self, column: str | int) -> Array:
        """The cells as stored: text for CSV and xlsx. An empty cell is None or NaN."""
        values: Array = self._store.values(self._position(column))
        return values

    def texts(self, column: str | int) -> list[str]:
        """The cells as trimmed text; an empty cell is ""."""
        return [
            cell.strip() if isinstance(cell, str) else "" if is_blank(cell) else str(cell).strip()
            for cell in self.values(column).tolist()
        ]

    def numbers(self, column: str | int, *, empty: float | None = None) -> Floats:
        """Finite float64. An empty cell is an error, unless `empty` gives its value."""
        numbers: Floats | None = self._store.numbers(self._position(column))
        if numbers is not None and np.isfinite(numbers).all():
            return numbers
        values = self.values(column)
        numbers, blank = numbers_of(values, lambda row: self.place(column, row), self.decimal_comma)
        invalid = ~np.isfinite(numbers) & (~blank | (empty is None))
        if invalid.any():
            row = first_row(invalid)
            fault = "missing or NaN" if np.isnan(numbers[row]) else "infinite"
            raise InputError(
                f"{self.place(column, row)}: the number is {fault}. Correct it, or remove the row."
            )
        return np.where(blank, empty or 0.0, numbers)

    def holds_lists(self, column: str | int) -> bool:
        return self.is_typed and isinstance(self.values(column)[0], np.ndarray | list | tuple)

    def vectors(self, column: str | int) -> Floats:
        """A column of equally long lists of finite numbers: (rows, length)."""
        cells = self.values(column)
        vectors = np.empty((len(cells), len(cells[0])))
        for row, cell in enumerate(cells):
            fits = np.shape(cell) == vectors.shape[1:] and not np.ma.is_masked(cell)
            try:
                vectors[row] = cell if fits else np.nan
            except (TypeError, ValueError, OverflowError):
                vectors[row] = np.nan
        if (invalid := ~np.isfinite(vectors)).any() or not vectors.size:
            raise InputError(
                f"{self.place(column, first_row(invalid) if vectors.size else 0)}: every row must "
                "list as many numbers as the first, and none may be missing, NaN or infinite."
            )
        return vectors

    def keys(self, column: str | int) -> Categorical:
        """Labels or ids. `NA`, `None` and `007` are text; `1` and `1.0` are one number."""
        values = self.values(column)
        coded = encode(values, str(column), lambda row: self.place(column, row))
        return keys_of(coded, lambda row: self.place(column, row))

    def _position(self, column: str | int) -> int:
        if column in self._repeated:
            raise InputError(
                f"{self.origin.name}: has several columns named {column!r}. Rename all but one."
            )
        return column if isinstance(column, int) else self._positions[self.require(column)]


def is_frame(source: Any) -> bool:
    """Whether this is a pandas or Polars data frame."""
    return hasattr(type(source), "columns") and hasattr(source, "to_numpy")


def read_sheet(
    source: Any, encoding: str = "utf-8", *, expected: Collection[str] = (), header: bool = True
) -> Sheet:
    """Read a file or a data frame.

    A row with one of the `expected` names is the header, even below a title as wide as the
    table. Without `header`, the first row of a text file or workbook stays a row.
    """
    if is_frame(source):
        names = [str(name).strip() for name in source.columns]
        origin = Origin("the data frame", "table", "row", numbers=range(len(source)))
        return Sheet(names, len(source), origin, _Frame(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table must be a file or a data frame, not {type(source).__name__}.")
    from hitmiss.formats.tables import files

    path = Path(source)
    with reading(path, encoding):
        found = files.read_file(path, encoding, set(map(simplified, expected)), header)
    sheet = Sheet(found.names, found.rows, found.origin, found.store)
    sheet.warnings, sheet.decimal_comma = found.warnings, found.separator == ";"
    sheet.is_typed, sheet.title = found.is_typed, list(found.title)
    if found.header_line > 1:
        sheet.header_place = f", in {found.origin.unit} {found.header_line},"
    return sheet


class _Cells:
    def __init__(self, columns: Sequence[Sequence[Any]]) -> None:
        self._columns = columns

    def values(self, position: int) -> Array:
        column = self._columns[position]
        return np.fromiter(column, object, len(column))

    def numbers(self, position: int) -> None:
        return None


class _Frame:
    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def values(self, position: int) -> Array:
        frame = self._frame
        column = frame.iloc[:, position] if hasattr(frame, "iloc") else frame.to_series(position)
        return np.asarray(column.to_numpy())

    def numbers(self, position: int) -> Floats | None:
        values = self.values(position)
        plain = values.dtype.kind in "biuf" and values.ndim == 1
        return values.astype(np.float64) if plain else None
