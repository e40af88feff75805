"""Where rows came from, so that an error can name the file and the place in it."""

import os
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from hitmiss.base.arrays import Ints


@dataclass(frozen=True, eq=False)
class Origin:
    name: str
    format: str = "arrays"
    unit: str = "record"
    files: Sequence[str] = ()
    """For a folder: its files, in row order."""
    first_rows: Sequence[int] = (0,)
    """The first row of each file."""
    numbers: Sequence[int] | None = None
    """Each row's line or record number. By default rows count from 1 in each file."""
    kept: Ints | None = None
    """After a filter: where each row stood at first."""
    fields: Mapping[str, str] | Sequence[str] | None = None
    """The column that each field was read from, or the fields in the order of the columns."""
    layout: str | None = None
    """How the coordinates were written, where the reader has applied that already."""
    lacks_classes: bool = False
    """Whether the source names no class, so that all its objects are of one."""

    def take(self, rows: Ints) -> "Origin":
        return replace(self, kept=rows if self.kept is None else self.kept[rows])

    def place(self, row: int) -> str:
        row = row if self.kept is None else int(self.kept[row])
        file = bisect_right(self.first_rows, row) - 1
        number = row - self.first_rows[file] + 1 if self.numbers is None else self.numbers[row]
        return f"{self.files[file] if self.files else self.name}, {self.unit} {number}"


PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = PathLike | Mapping[Any, str] | Sequence[str]
Fields: TypeAlias = str | Mapping[str, str] | Sequence[str]
