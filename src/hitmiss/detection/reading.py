"""Reading one side into checked columns, from a path or from any object in memory."""

import os
from abc import ABC, abstractmethod
from typing import Any

from hitmiss.base.errors import require_choice
from hitmiss.base.language import option_name
from hitmiss.base.progress import shows_progress
from hitmiss.detection.boxes import Boxes
from hitmiss.detection.checks import check_columns
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.registry import read_object_columns
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT
from hitmiss.geometry.shapes import GEOMETRIES


class SideSource(ABC):
    """A side that reads and checks itself, as a cluster's part of a table does."""

    @abstractmethod
    def read(self, options: ReadOptions) -> ObjectColumns: ...


@shows_progress("Reading")
def read_side(source: Any, options: ReadOptions) -> ObjectColumns:
    """Read and check one side: a path, a data frame, `Boxes`, or another library's objects."""
    require_choice(option_name("geometry"), options.geometry, GEOMETRIES)
    if options.box_format is not None:
        require_choice(option_name(f"{options.side}_boxes"), options.box_format, NUMBERS_IN_LAYOUT)
    if isinstance(source, SideSource):
        return source.read(options)
    checked = source._columns if isinstance(source, Boxes) else None
    columns = read_object_columns(
        _as_source(source, options) if checked is None else checked, options
    )
    if columns is checked:
        return columns
    return check_columns(columns, predictions=options.predictions)


def _as_source(source: Any, options: ReadOptions) -> Any:
    """Convert other libraries' objects to columns. Paths and data frames are for the readers."""
    if isinstance(source, str | os.PathLike):
        return source
    from hitmiss.detection.in_memory import read_objects

    columns = read_objects(source, options)
    return source if columns is None else columns


def read_boxes(source: Any, options: ReadOptions) -> Boxes:
    return Boxes._from_columns(read_side(source, options))
