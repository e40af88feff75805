"""A table's columns, by name, as labels or numbers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row
from hitmiss.base.categorical import Categorical, encode
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import Message
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import (
    is_blank,
    normalize_column_name,
    parse_labels,
    parse_numbers,
    require_finite,
)


@dataclass(eq=False)
class Sheet:
    """Columns by name. Each accessor takes a name from `columns`, or a position."""

    columns: list[str]
    """A column named "" is hidden."""
    rows: int
    origin: Origin
    cells_at: Callable[[int], Array]
    """Gives the cells of the column at a position."""
    numbers_at: Callable[[int], Floats | None] | None = None
    """Gives them as numbers where that is quick, and else None."""
    warnings: tuple[InputWarning, ...] = ()
    header_line: int = 1
    title: list[str] = field(default_factory=list)
    """The cells of the last row that was skipped above the table."""
    decimal_comma: bool = False
    """Whether the separator shows that `1,250` cannot mean a thousand and more."""
    has_schema: bool = True
    """Whether the names are certain, as in Parquet, and not just what the first row holds."""

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[Any]], rows: int, origin: Origin) -> Self:
        """Make a sheet of the cells that a reader has collected."""
        lists = list(columns.values())
        return cls(list(columns), rows, origin, lambda at: np.fromiter(lists[at], object, rows))

    @classmethod
    def of_frame(cls, frame: Any) -> Self:
        def cells_at(position: int) -> Array:
            column = (
                frame.iloc[:, position] if hasattr(frame, "iloc") else frame.to_series(position)
            )
            return np.asarray(column.to_numpy())

        names = [str(name).strip() for name in frame.columns]
        origin = Origin("DataFrame", "table", "row", numbers=range(len(frame)))
        return cls(names, len(frame), origin, cells_at)

    def __len__(self) -> int:
        return self.rows

    @property
    def header_place(self) -> str:
        """Where the names were found if that is below a title, to follow the word "columns"."""
        return (
            Message(" (in row {number})", number=self.header_line) if self.header_line > 1 else ""
        )

    def find(self, *aliases: str) -> str | None:
        """Find the column of the first alias that has one, in any case and spacing."""
        for alias in aliases:
            if alias in self._positions:
                return alias
            wanted = normalize_column_name(alias)
            found = [
                name for name in self.columns if wanted and normalize_column_name(name) == wanted
            ]
            if len(found) > 1:
                raise InputError(
                    "{path}: the columns {columns} all stand for {alias!r}. Rename or remove all "
                    "but one.",
                    path=self.origin.name,
                    columns=format_some(found),
                    alias=alias,
                )
            if found:
                return found[0]
        return None

    def require(self, *aliases: str) -> str:
        """Find a column as `find` does, or raise an error that lists those present."""
        column = self.find(*aliases)
        if column is None:
            raise InputError(
                "{path}: has no column {wanted}. Its columns{header} are {columns}.",
                path=self.origin.name,
                wanted=" / ".join(map(repr, aliases[:3])),
                header=self.header_place,
                columns=format_some(self.columns, 30),
            )
        return column

    def place(self, column: str | int, row: int) -> str:
        name = repr(column) if isinstance(column, str) else column + 1
        return Message("{place}, column {column}", place=self.origin.place(row), column=name)

    def values(self, column: str | int) -> Array:
        """Give the cells as stored: text for CSV and xlsx. An empty cell is None or NaN."""
        return self.cells_at(self._position(column))

    def texts(self, column: str | int) -> list[str]:
        """Give the cells as trimmed text. An empty cell is ""."""
        return [
            cell.strip() if isinstance(cell, str) else "" if is_blank(cell) else str(cell).strip()
            for cell in self.values(column).tolist()
        ]

    def keys(self, column: str | int) -> Categorical:
        """Give labels or ids. `NA`, `None` and `007` are text; `1` and `1.0` are one number."""
        place = partial(self.place, column)
        return parse_labels(encode(self.values(column), str(column), place), place)

    def numbers(self, column: str | int, *, empty: float | None = None) -> Floats:
        """Give finite numbers. An empty cell is an error, unless `empty` gives its value."""
        numbers = self.numbers_at(self._position(column)) if self.numbers_at else None
        if numbers is not None and np.isfinite(numbers).all():
            return numbers
        place = partial(self.place, column)
        numbers, blank = parse_numbers(self.values(column), place, self.decimal_comma)
        require_finite(numbers if empty is None else np.where(blank, 0.0, numbers), place)
        numbers[blank] = empty
        return numbers

    def holds_lists(self, column: str | int) -> bool:
        return self.has_schema and isinstance(self.values(column)[0], np.ndarray | list | tuple)

    def vectors(self, column: str | int) -> Floats:
        """Give a column of equally long lists of finite numbers, as (rows, length)."""
        cells = self.values(column)
        vectors = np.empty((len(cells), len(cells[0])))
        for row, cell in enumerate(cells):
            try:
                fits = np.shape(cell) == vectors.shape[1:] and not np.ma.is_masked(cell)
                vectors[row] = cell if fits else np.nan
            except (TypeError, ValueError, OverflowError):
                vectors[row] = np.nan
        if (invalid := ~np.isfinite(vectors)).any() or not vectors.size:
            raise InputError(
                "{place}: every row must list as many numbers as the first, and none may be "
                "missing, NaN or infinite.",
                place=self.place(column, first_row(invalid) if vectors.size else 0),
            )
        return vectors

    @cached_property
    def _positions(self) -> dict[str, int | None]:
        """None for a name that several columns have."""
        uses = Counter(self.columns)
        return {name: index if uses[name] == 1 else None for index, name in enumerate(self.columns)}

    def _position(self, column: str | int) -> int:
        position = column if isinstance(column, int) else self._positions[self.require(column)]
        if position is None:
            raise InputError(
                "{path}: has several columns named {column!r}. Rename all but one.",
                path=self.origin.name,
                column=column,
            )
        return position
