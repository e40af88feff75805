"""The report as a folder of CSV files that a spreadsheet opens safely."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.table import Table
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.report.files import Staging
from hitmiss.report.matrix_layout import lay_out
from hitmiss.results.document import overall_metrics
from hitmiss.results.result import Result
from hitmiss.results.scored import ScoredResult

if TYPE_CHECKING:
    from hitmiss.comparison.result import Comparison

MAX_GRID_CLASSES = 1000

_BLOCK_ROWS = 1 << 14
_FORMULA = re.compile(r"(?!-\d+\Z)(?:\s*[=+\-@＝＋－＠]|[\t\r])")

Rows = Iterable[Iterable[Any]]


def write_csv(
    subject: "Result | Comparison",
    document: Mapping[str, Any],
    answers: Mapping[str, Table],
    folder: Path,
    staging: Staging,
    *,
    rows: str,
    normalize: str | None,
) -> None:
    tables = chain(subject._tables(), answers.items())
    files: Iterable[tuple[str, Rows]] = ((name, _rows(table)) for name, table in tables)
    if isinstance(subject, Result):
        files = chain(_result_files(subject, document, rows, normalize), files)
    for name, lines in files:
        # Without the byte-order mark, Excel misreads Chinese names.
        path = staging.path(folder / f"{name}.csv")
        with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows(lines)


def _result_files(
    result: Result, document: Mapping[str, Any], rows: str, normalize: str | None
) -> Iterator[tuple[str, Rows]]:
    yield "summary", _rows(_summary(document))
    yield "classes", _rows(Table._from_rows(document["classes"]))
    matrix = result.confusion()
    if isinstance(matrix, ConfusionMatrix):
        yield "cells", _rows(matrix.cells(normalize=normalize or "truth"))
        if len(matrix.labels) <= MAX_GRID_CLASSES:
            yield "confusion", _grid(matrix, rows, normalize)
    if isinstance(result, ScoredResult) and (labels := result._curve_labels()):
        has_micro_curve = result._scores() is not None and result.curve().label is None
        subjects = (None, *labels) if has_micro_curve else tuple(labels)
        yield "curves", _by_class(subjects, lambda at: result.curve(at).to_table(beta=result.beta))
        yield "roc", _by_class(subjects, lambda at: result.roc(at).to_table())
    if calibration := document.get("calibration"):
        yield "calibration", _rows(Table._from_rows(calibration["bins"]))


def _summary(document: Mapping[str, Any]) -> Table:
    figures: dict[str, Any] = overall_metrics(document, ".")
    for section in ("best_threshold", "settings"):
        figures |= {
            f"{section}.{name}": value
            for name, value in (document[section] or {}).items()
            if not isinstance(value, list | dict)
        }
    return Table({"name": list(figures), "value": list(figures.values())})


def _grid(matrix: ConfusionMatrix, rows: str, normalize: str | None) -> Rows:
    layout = lay_out(matrix, rows, normalize)
    yield [layout.corner, *map(_field, layout.column_names)]
    for name, values in zip(layout.row_names, layout.values, strict=True):
        yield [_field(name), *map(_field, values)]


def _by_class(labels: Iterable[Any], table_of: Callable[[Any], Table]) -> Rows:
    """One class's table after another, so that only one is in memory. All together is blank."""
    for position, label in enumerate(labels):
        lines, name = _rows(table_of(label)), _field(label)
        header = next(lines)
        if not position:
            yield ["class", *header]
        yield from ((name, *line) for line in lines)


def _rows(table: Table) -> Iterator[Iterable[Any]]:
    columns = table._flat_columns()
    yield list(map(_field, columns))
    for start in range(0, len(table), _BLOCK_ROWS):
        block = (_fields(values[start : start + _BLOCK_ROWS]) for values in columns.values())
        yield from zip(*block, strict=True)


def _fields(values: Array) -> Iterable[Any]:
    as_is = values.dtype.kind in "iub" or (values.dtype.kind == "f" and not np.isnan(values).any())
    fields: list[Any] = values.tolist()
    return fields if as_is else map(_field, fields)


def _field(value: Any) -> Any:
    """Undefined is blank, and text that a spreadsheet would run gets an apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return None if value != value else value
