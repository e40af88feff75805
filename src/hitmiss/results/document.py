"""Reports as data: what every task's JSON report has, reading its figures back, and CSV files."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Floats
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning
from hitmiss.metrics import rates
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.rates import ClassCounts
from hitmiss.report.table import Table
from hitmiss.report.views import CsvFile

Document: TypeAlias = Mapping[str, Any]

SCHEMA = 1
AVERAGES = ("micro", "macro", "weighted")
OK_OR_NG = {"False": "OK", "True": "NG"}
"""What people call the classes of whole images."""

_NAME_KEYS = frozenset({"name", "class", "truth", "predicted", "suggested", "image", "group"})
_NO_NUMBERS = ("schema", "id", "best_threshold", "calibration", "threshold_text", "truth_checksum")
_UNFIT_FOR_LOGGERS = re.compile(r"[^\w.\- /]|[. /](?=/|\Z)|\A/")
_MAX_LOGGED_NAME = 150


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
    ids: Mapping[str, int],
) -> Table:
    """Build the report's `classes`."""
    counts = matrix._per_class
    columns = {
        "name": matrix.labels,
        "id": [ids.get(str(label)) for label in matrix.labels],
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


def class_ids(labels: Sequence[Key], positions: Mapping[int, int]) -> dict[str, int]:
    """Give each class the model's number that leads to it. A merged class has none."""
    uses = Counter(positions.values())
    return {
        str(labels[position]): number
        for number, position in positions.items()
        if uses[position] == 1 and 0 <= position < len(labels)
    }


def average_figures(matrix: ClassCounts, name: str, beta: float) -> dict[str, float]:
    """Build one of the report's `AVERAGES`."""
    average = getattr(matrix, name)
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
    if name == "micro":
        counts = {"support": average.support, "tp": average.tp, "fp": average.fp, "fn": average.fn}
        return metrics | counts | {"classes": len(matrix.labels)}
    return metrics | {"classes": matrix.macro.classes}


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
    overall = overall_metrics(document, "/")
    metrics = dict(zip(_logger_names(overall), overall.values(), strict=True))
    if per_class:
        rows = document["classes"]
        for name, row in zip(_logger_names(row["name"] for row in rows), rows, strict=True):
            metrics |= _prefixed(f"class/{name}/", row)
    return {prefix + name: float(value) for name, value in metrics.items() if value is not None}


def overall_metrics(document: Document, separator: str) -> dict[str, float | None]:
    """Collect the summary, the top-level figures such as accuracy, and the averages."""
    metrics = {**document["summary"], **numbers_in(document)}
    for name in AVERAGES:
        metrics |= _prefixed(name + separator, document[name])
    return metrics


def named_figures(document: Document) -> dict[str, float | None]:
    """Collect the whole model's figures. A binary classifier's `recall` is its positive class's."""
    figures, positive = overall_metrics(document, "."), _positive_row(document)
    return figures | {key: one for key, one in numbers_in(positive).items() if key not in figures}


def main_figures(document: Document) -> list[str]:
    """Choose the `named_figures` that a short table shows."""
    is_detector = document["task"] == "detection"
    average = "" if _positive_row(document) else "micro." if is_detector else "macro."
    first = ["miss_rate", "overkill_rate", "accuracy"] * (document["task"] == "classification")
    summary = (key for key in document["summary"] if not key.endswith(("_micro", "_weighted")))
    keys = [*first, *summary, *(average + key for key in rates.MAIN_RATES), "mcc", "kappa", "cost"]
    return list(filter(named_figures(document).__contains__, keys))


def class_figures(document: Document) -> list[str]:
    """Choose the figures of a class that a short table shows, the deciding one first."""
    first: Document = next(iter(document["classes"]), {})
    keys: tuple[str, ...] = ("f_score", "precision", "recall", "roc_auc")
    if document["task"] == "panoptic":
        keys = ("pq", "sq", "rq")
    elif document["task"] != "classification":
        keys = ("case_dice", "ap", "iou", "dice" if "dice" in first else "f_score", *keys[1:3])
    return [key for key in keys if key in first]


def class_title(document: Document, name: str) -> str:
    """Call one of a report's classes what people call it."""
    return OK_OR_NG.get(name, name) if document["settings"].get("image_level") else name


def numbers_in(section: Document) -> dict[str, float | None]:
    """Pick the figures out of one level of the report."""
    return {
        key: value
        for key, value in section.items()
        if (value is None or isinstance(value, int | float)) and key not in _NO_NUMBERS
    }


def table_file(name: str, table: Table | Iterator[Table]) -> CsvFile:
    """Make a table the content of a CSV file. A long table may come in parts."""
    parts = [table] if isinstance(table, Table) else table
    return CsvFile(name, (part._flat_columns() for part in parts))


def _positive_row(document: Document) -> Document:
    settings = document["settings"]
    name = settings.get("positive") if settings.get("kind") == "binary" else None
    return next((row for row in document["classes"] if row["name"] == name), {})


def _logger_names(given: Iterable[str]) -> list[str]:
    """Spell names so that MLflow takes them as parts of a path, on Windows too.

    A name that has to change gets its checksum, which keeps it apart and the same in every run.
    """
    names = list(given)
    taken, spelt = Counter(name.casefold() for name in names), []
    for name in names:
        new = _UNFIT_FOR_LOGGERS.sub("_", name)[:_MAX_LOGGED_NAME]
        if new != name or not name or taken[name.casefold()] > 1:
            checksum = f"-{zlib.crc32(name.encode(errors='replace')):08x}"
            new += checksum
            while taken[new.casefold()]:
                new += "_"
            taken[new.casefold()] += 1
        spelt.append(new)
    return spelt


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
