"""The table in which results hand out rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from hitmiss.base.arrays import Array, read_only
from hitmiss.base.language import _
from hitmiss.base.text import format_count, format_rate, is_undefined
from hitmiss.report.display import Printable
from hitmiss.report.paths import ITEM_COLUMNS, short_item_names
from hitmiss.report.titles import code_title, metric_title
from hitmiss.report.views import Block, Section, TextTable

_CORNERS = ("x1", "y1", "x2", "y2")
_COUNT_COLUMNS = frozenset({"count", "support", "tp", "fp", "fn", "tn", "negatives"})
_PRINTED_ROWS = 20


class Table(Printable):
    """Named columns of equal length.

    `table["score"]` is a column, `table[0]` a row as a dict, and `table[:5]` a shorter table.
    Iterating gives the rows.

    Args:
        columns: Name to list or array. In a 2-D array each row holds several numbers. Four of them
            in a column called `box` or `..._box` are a box: `(x1, y1, x2, y2)`, or NaN for none,
            which a row gives as None.

    Examples:
        >>> table = Table({"class": ["cat", "dog"], "recall": np.array([0.9, 0.6])})
        >>> table[table["recall"] < 0.8][0]
        {'class': 'dog', 'recall': 0.6}
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self._columns = {
            name: np.array(values, dtype=object) if isinstance(values, list) else values
            for name, values in columns.items()
        }

    @classmethod
    def _from_rows(cls, rows: Sequence[Mapping[str, Any]]) -> "Table":
        names = dict.fromkeys(name for row in rows for name in row)
        return cls({name: _column([row.get(name) for row in rows]) for name in names})

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, key: slice | Array) -> "Table": ...
    def __getitem__(self, key: str | int | slice | Array) -> "Array | dict[str, Any] | Table":
        if isinstance(key, str):
            return read_only(np.asarray(self._columns[key]))
        if isinstance(key, int | np.integer):
            return next(iter(self[np.array([key])]))
        return Table({name: values[key] for name, values in self._columns.items()})

    def __iter__(self) -> Iterator[dict[str, Any]]:
        columns = (_python_values(name, values) for name, values in self._columns.items())
        for row in zip(*columns, strict=True):
            yield dict(zip(self._columns, row, strict=True))

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self._columns)}>"

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns as lists, from which any data frame can be made.

        Returns:
            Name to list, with one value in each row. `truth_box` becomes `truth_x1` to `truth_y2`,
            and any other 2-D column `name_0`, `name_1` and so on.
        """
        return {name: values.tolist() for name, values in self._flat_columns().items()}

    def to_pandas(self) -> Any:
        """The table as a data frame. Needs pandas.

        Returns:
            A `pandas.DataFrame` with the columns of `to_dict`.
        """
        import pandas

        return pandas.DataFrame(self._flat_columns()).infer_objects()

    def _flat_columns(self) -> dict[str, Array]:
        flat = {}
        for name, values in self._columns.items():
            if values.ndim == 1:
                flat[name] = values
            elif _is_box(name, values):
                names = (f"{name.removesuffix('_box')}_{corner}" for corner in _CORNERS)
                flat.update(zip(names, values.T, strict=True))
            else:
                flat |= {f"{name}_{index}": values[:, index] for index in range(values.shape[1])}
        return flat

    def _printed_sections(self) -> list[Section]:
        return [Section("table", "", table_blocks(self, beta=None))]

    def _markup_sections(self) -> list[Section]:
        columns = [self._columns.get(key, ()) for key in ITEM_COLUMNS]
        table = with_short_names(self, lambda: short_item_names(*columns))
        return [Section("table", "", table_blocks(table, None, beta=None))]


def with_short_names(table: Table, short_names: Callable[[], Mapping[str, str]]) -> Table:
    """Rename a table's images or samples. `short_names` is called only if it has such a column."""
    keys = [key for key in ITEM_COLUMNS if key in table.columns]
    if not keys or not (names := short_names()):
        return table
    renamed = {key: [names.get(name, name) for name in table[key].tolist()] for key in keys}
    return Table(table._columns | renamed)


def table_blocks(
    table: Table, limit: int | None = _PRINTED_ROWS, beta: float | None = 1.0
) -> list[Block]:
    """Show any table as text: its names first, and `limit` rows. A `beta` of None is unknown."""
    rows = list(table[:limit])
    names = [key for key in table.columns if any(isinstance(row[key], str | tuple) for row in rows)]
    keys = names + [key for key in table.columns if key not in names]
    boxes = {key for key, values in table._columns.items() if _is_box(key, values)}
    text = TextTable(
        [_column_title(key, beta) for key in keys],
        [[_cell_text(key, row[key], key in boxes) for key in keys] for row in rows],
        len(names),
    )
    if len(rows) == len(table):
        return [text]
    return [text, _("The first {shown} of {total:,} rows.", shown=len(rows), total=len(table))]


def _column_title(key: str, beta: float | None) -> str:
    return metric_title(key.replace("f_score", "F")) if beta is None else metric_title(key, beta)


def _cell_text(column: str, value: Any, is_box: bool) -> str:
    if isinstance(value, tuple):
        if is_box:
            return " ".join(f"{number:.{0 if max(value) > 2 else 2}f}" for number in value)
        return " ".join(_cell_text(column, item, False) for item in value)
    if isinstance(value, str):
        return code_title(column, value)
    if column in _COUNT_COLUMNS:
        return format_count(value)
    return format_rate(value) if is_undefined(value) or isinstance(value, float) else str(value)


def _is_box(name: str, values: Array) -> bool:
    return values.shape[1:] == (4,) and name.rpartition("_")[2] == "box"


def _column(values: list[Any]) -> Array:
    all_floats = all(isinstance(value, float) for value in values)
    return np.array(values, np.float64 if all_floats else object)


def _python_values(name: str, column: Array) -> list[Any]:
    values: list[Any] = column.tolist()
    if _is_box(name, column):
        return [None if math.isnan(box[0]) else tuple(box) for box in values]
    return values if column.ndim == 1 else list(map(tuple, values))
