"""The CSV files that every task has."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Key
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.tally import Tally
from hitmiss.report.table import Table
from hitmiss.report.views.files import CsvFile
from hitmiss.results.document import Document, overall_metrics


def table_file(name: str, table: Table | Iterator[Table]) -> CsvFile:
    """A long table may come in parts."""
    parts = [table] if isinstance(table, Table) else table
    return CsvFile(name, (part._flat_columns() for part in parts))


def count_files(document: Document, matrix: Tally, normalize: str | None) -> Iterator[CsvFile]:
    yield table_file("summary", _summary(document))
    yield table_file("classes", Table._from_rows(document["classes"]))
    if isinstance(matrix, ConfusionMatrix):
        yield table_file("cells", matrix.cells(normalize=normalize or "truth"))
        yield CsvFile("confusion", matrix._view())


def by_class(
    labels: Iterable[Key | None], table_of: Callable[[Key | None], Table]
) -> Iterator[dict[str, Array]]:
    """One class's table after another. The class None, which is all together, is left blank."""
    for label in labels:
        table = table_of(label)
        yield {"class": np.full(len(table), label, object), **table._flat_columns()}


def _summary(document: Document) -> Table:
    values: dict[str, Any] = overall_metrics(document, ".")
    for section in ("best_threshold", "settings"):
        values |= {
            f"{section}.{name}": value
            for name, value in (document[section] or {}).items()
            if not isinstance(value, list | dict)
        }
    return Table({"name": list(values), "value": list(values.values())})
