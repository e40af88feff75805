"""Where rows came from, so that an error can name the file and the place in it."""

import os
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_, Message

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = PathLike | Mapping[Any, str] | Sequence[str]
Fields: TypeAlias = str | Mapping[str, str] | Sequence[str]

_PLACE_BY_UNIT = {
    "annotation": N_("{name}, annotation {number}"),
    "box": N_("{name}, box {number}"),
    "file": N_("{name}, file {number}"),
    "image": N_("{name}, image {number}"),
    "index": N_("{name}, index {number}"),
    "line": N_("{name}, line {number}"),
    "object": N_("{name}, object {number}"),
    "record": N_("{name}, record {number}"),
    "region": N_("{name}, region {number}"),
    "row": N_("{name}, row {number}"),
    "shape": N_("{name}, shape {number}"),
    "task": N_("{name}, task {number}"),
}


@dataclass(frozen=True, eq=False)
class Origin:
    """The source of some rows. Accumulators store its fields by name."""

    name: str
    format: str = "arrays"
    unit: str = "record"
    """What a row is called in the source, as `place_in` takes it."""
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

    def file_of_rows(self, rows: int) -> Ints:
        """For each of all the rows, the position of its file."""
        return np.repeat(np.arange(len(self.first_rows)), np.diff([*self.first_rows, rows]))

    def place(self, row: int) -> str:
        """Name a row's file and its place there. Call it for a message, never for every row."""
        row = row if self.kept is None else int(self.kept[row])
        file = bisect_right(self.first_rows, row) - 1
        number = row - self.first_rows[file] + 1 if self.numbers is None else self.numbers[row]
        return place_in(self.files[file] if self.files else self.name, self.unit, number)


def place_in(name: object, unit: str, number: int) -> Message:
    """Name a place in a file or an array.

    >>> place_in("a.txt", "line", 3)
    'a.txt, line 3'
    """
    return Message(_PLACE_BY_UNIT[unit], name=name, number=number)


def error_at(place: object, cause: object) -> InputError:
    """Add a place to a cause. That is text, or an exception that may hold a `Message`."""
    while isinstance(cause, Exception) and len(cause.args) == 1:
        cause = cause.args[0]
    return InputError("{place}: {cause}", place=place, cause=cause)


def repeated_image_error(place: object, key: object) -> InputError:
    return InputError("{place}: the image {key!r} comes twice. Keep one.", place=place, key=key)
