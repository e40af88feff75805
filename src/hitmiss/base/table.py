"""The table in which results hand out rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from hitmiss.base.arrays import Array, frozen
from hitmiss.base.display import Printable

_CORNERS = ("x1", "y1", "x2", "y2")


class Table(Printable):
    """Named columns of equal length.

    `table["score"]` is a column, `table[0]` a row as a dict, and `table[:5]` a shorter table.
    Iterating gives the rows. A box is `(x1, y1, x2, y2)`, or None where a row has none.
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
            return frozen(np.asarray(self._columns[key]))
        if isinstance(key, int | np.integer):
            return next(iter(self[np.array([key])]))
        return Table({name: values[key] for name, values in self._columns.items()})

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for row in zip(*map(_python_values, self._columns.values()), strict=True):
            yield dict(zip(self._columns, row, strict=True))

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self._columns)}>"

    def to_dict(self) -> dict[str, list[Any]]:
        """Column name to list, with four columns per box: what any data frame is made from."""
        return {name: values.tolist() for name, values in self._flat_columns().items()}

    def to_pandas(self) -> Any:
        """The same columns as a pandas data frame. Needs pandas."""
        import pandas

        return pandas.DataFrame(self._flat_columns()).infer_objects()

    def _flat_columns(self) -> dict[str, Array]:
        flat = {}
        for name, values in self._columns.items():
            if values.ndim == 1:
                flat[name] = values
            else:
                side = name.removesuffix("_box")
                flat |= {f"{side}_{corner}": values[:, at] for at, corner in enumerate(_CORNERS)}
        return flat


def _column(values: list[Any]) -> Array:
    return np.array(values, np.float64 if all(isinstance(at, float) for at in values) else object)


def _python_values(column: Array) -> list[Any]:
    values: list[Any] = column.tolist()
    if column.ndim == 1:
        return values
    return [None if math.isnan(box[0]) else tuple(box) for box in values]
