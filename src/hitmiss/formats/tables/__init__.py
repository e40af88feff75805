"""The one table reader: CSV, TSV, Parquet, xlsx and data frames, as named columns."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.formats.tables.cells import normalize_column_name
from hitmiss.formats.tables.sheet import Sheet

__all__ = ["Sheet", "is_frame", "read_sheet"]


def read_sheet(
    source: Any, encoding: str = "utf-8", *, expected: Collection[str] = (), header: bool = True
) -> Sheet:
    """Read a file or a data frame.

    A row with one of the `expected` names is the header, even below a title as wide as the
    table. Without `header`, the first row of a text file or workbook stays a row.
    """
    if is_frame(source):
        return Sheet.of_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "A table must be a file or a data frame, not {kind}.", kind=type(source).__name__
        )
    from hitmiss.formats.tables.files import read_file

    return read_file(Path(source), encoding, set(map(normalize_column_name, expected)), header)


def is_frame(source: Any) -> bool:
    """Whether this is a pandas or Polars data frame."""
    return hasattr(type(source), "columns") and hasattr(source, "to_numpy")
