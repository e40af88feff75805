"""Data to save, with every digit."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hitmiss.base.arrays import Array
from hitmiss.report.views.matrix import MatrixView


class CsvFile(NamedTuple):
    name: str
    content: MatrixView | Iterable[Mapping[str, Array]]
    """A table comes in parts with the same 1-D columns, so that only one part is in memory."""
