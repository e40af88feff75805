"""Reports as data: what every task's JSON report has, reading its figures back, and CSV files."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.errors import InputWarning
from hitmiss.metrics import rates
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.rates import ClassCounts, Rates
from hitmiss.report.table import Table
from hitmiss.report.views import CsvFile

Document: TypeAlias = Mapping[str, Any]

SCHEMA = 1
AVERAGES = ("micro", "macro", "weighted")

_NAME_KEYS = frozenset({"name", "class", "truth", "predicted", "suggested", "image", "group"})


def plain(value: Any) -> Any:
    """Convert to what JSON can hold: names are strings, and an undefined number is None."""
    if value is None or type(value) in (int, str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _plain_field(key, item) for key, item in value.items()}
    if isinstance(value, InputWarning):
        return {"code": value.code, "message": str(value.message)}
    if isinstance(value, Table):
        names = value.columns
        rows = zip(*(_plain_column(value, name) for name in names), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.item()) if isinstance(value, np.generic) else value


def class_table(
    matrix: ClassCounts,
    beta: float,
    thresholds: Floats,
    threshold_texts: list[str] | None,
    task_metrics: Mapping[str, Array],
) -> Table:
    """Build the report's `classes`."""
    counts = matrix._per_class
    columns = {
        "name": matrix.labels,
        "support": counts.tp + counts.fn,
        **counts._asdict(),
        "threshold": thresholds,
        **rates.main_rates(counts, beta),
        "f1": rates.f_score(counts),
    }
    if threshold_texts is not None:
        columns["threshold_text"] = threshold_texts
    if _has_negatives(matrix):
        columns["negatives"] = counts.fp + counts.tn
        columns["specificity"] = rates.specificity(counts)
        columns["false_positive_rate"] = rates.false_positive_rate(counts)
        columns["npv"] = rates.npv(counts)
    return Table(columns | dict(task_metrics))


def average_keys(matrix: ClassCounts, beta: float) -> dict[str, dict[str, float]]:
    """Build the report's `micro`, `macro` and `weighted`."""
    return {name: _average(getattr(matrix, name), matrix, beta) for name in AVERAGES}


def matrix_keys(matrix: ClassCounts, with_cells: bool) -> dict[str, Any]:
    """Build the report's `accuracy`, `error_rate` and `confusion`.

    There are none for several labels per sample, whose task describes its own matrices.
    """
    if not isinstance(matrix, ConfusionMatrix):
        return {}
    confusion: dict[str, Any] = {"labels": list(map(str, matrix.labels))}
    if with_cells:
        cells = matrix.cells()
        confusion["cells"] = Table({name: cells[name] for name in ("truth", "predicted", "count")})
    return {"accuracy": matrix.accuracy, "error_rate": matrix.error_rate, "confusion": confusion}


def flatten(document: Document, per_class: bool, prefix: str) -> dict[str, float]:
    """Give every defined figure under a name with slashes, which loggers show as groups."""
    metrics = overall_metrics(document, "/")
    if per_class:
        for row in document["classes"]:
            metrics |= _prefixed(f"class/{row['name']}/", row)
    return {prefix + name: float(value) for name, value in metrics.items() if value is not None}


def overall_metrics(document: Document, separator: str) -> dict[str, float | None]:
    """Collect the summary, the top-level figures such as accuracy, and the averages."""
    metrics = {**document["summary"], **numbers_in(document)}
    for name in AVERAGES:
        metrics |= _prefixed(name + separator, document[name])
    return metrics


def numbers_in(section: Document) -> dict[str, float | None]:
    """Pick the figures out of one level of the report."""
    return {
        key: value
        for key, value in section.items()
        if (value is None or isinstance(value, int | float))
        and key not in ("schema", "best_threshold", "calibration", "threshold_text")
    }


def table_file(name: str, table: Table | Iterator[Table]) -> CsvFile:
    """Make a table the content of a CSV file. A long table may come in parts."""
    parts = [table] if isinstance(table, Table) else table
    return CsvFile(name, (part._flat_columns() for part in parts))


def _plain_field(key: str, value: Any) -> Any:
    return str(value) if key in _NAME_KEYS and isinstance(value, int) else plain(value)


def _plain_column(table: Table, name: str) -> list[Any]:
    """Convert one column. One of plain numbers is converted all at once."""
    column = table[name]
    if column.ndim > 1:
        return [plain(row[name]) for row in Table({name: column})]
    if name in _NAME_KEYS or column.dtype.kind not in "if":
        return [_plain_field(name, value) for value in column.tolist()]
    values = column.astype(object)
    values[~np.isfinite(column)] = None
    return list(values.tolist())


def _prefixed(prefix: str, section: Document) -> dict[str, float | None]:
    return {prefix + key: value for key, value in numbers_in(section).items()}


def _has_negatives(matrix: ClassCounts) -> bool:
    return not (isinstance(matrix, ConfusionMatrix) and matrix.background)


def _average(average: Rates, matrix: ClassCounts, beta: float) -> dict[str, float]:
    metrics = {
        "precision": average.precision,
        "recall": average.recall,
        "f_score": average.f_score(beta),
        "f1": average.f1,
    }
    if _has_negatives(matrix):
        metrics["specificity"] = average.specificity
        metrics["false_positive_rate"] = average.false_positive_rate
        metrics["npv"] = average.npv
    if isinstance(average, rates.CountedRates):
        counts = {"support": average.support, "tp": average.tp, "fp": average.fp, "fn": average.fn}
        return metrics | counts | {"classes": len(matrix.labels)}
    return metrics | {"classes": matrix.macro.classes}
