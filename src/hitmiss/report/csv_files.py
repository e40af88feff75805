"""Tables as a folder of CSV files that a spreadsheet opens safely."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import lay_out
from hitmiss.report.locale import ENGLISH, in_language
from hitmiss.report.views.files import CsvFile
from hitmiss.report.views.matrix import Layout, MatrixView

MAX_GRID_CLASSES = 1000

_BLOCK_ROWS = 1 << 14
_FORMULA = re.compile(r"(?!-\d+\Z)(?:\s*[=+\-@＝＋－＠]|[\t\r])")

Rows: TypeAlias = Iterator[Iterable[Any]]


@in_language(ENGLISH)
def write_csv(files: Iterable[CsvFile], folder: Path, staging: Staging, layout: Layout) -> None:
    """Programs read these files, so they are the same in every language."""
    for name, content in files:
        if not isinstance(content, MatrixView):
            rows = _table_rows(content)
        elif len(content.labels) <= MAX_GRID_CLASSES:
            rows = _matrix_rows(content, layout)
        else:
            continue
        # Without the byte-order mark, Excel misreads Chinese names.
        path = staging.path(folder / f"{name}.csv")
        with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows(rows)


def _matrix_rows(matrix: MatrixView, layout: Layout) -> Rows:
    heatmap = lay_out(matrix, layout)
    yield [f"{heatmap.rows.key} \\ {heatmap.columns.key}", *map(_field, heatmap.columns.names)]
    values = heatmap.values.astype(object)
    values[heatmap.blank] = None
    for name, row in zip(heatmap.rows.names, values.tolist(), strict=True):
        yield [_field(name), *map(_field, row)]


def _table_rows(parts: Iterable[Mapping[str, Array]]) -> Rows:
    for index, columns in enumerate(parts):
        if not index:
            yield list(map(_field, columns))
        for start in range(0, len(next(iter(columns.values()), ())), _BLOCK_ROWS):
            block = (_fields(values[start : start + _BLOCK_ROWS]) for values in columns.values())
            yield from zip(*block, strict=True)


def _fields(values: Array) -> Iterable[Any]:
    as_is = values.dtype.kind in "iub" or (values.dtype.kind == "f" and not np.isnan(values).any())
    fields: list[Any] = values.tolist()
    return fields if as_is else map(_field, fields)


def _field(value: Any) -> Any:
    """Undefined is blank."""
    if isinstance(value, str):
        return _as_text(value)
    return None if value != value else value


@lru_cache(maxsize=1 << 14)
def _as_text(text: str) -> str:
    """Text that a spreadsheet would run gets an apostrophe."""
    return f"'{text}" if _FORMULA.match(text) else text
