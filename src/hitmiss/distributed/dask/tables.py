"""Parquet and Dask frames as partitions that the ordinary table readers take."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from hitmiss.base.errors import InputError
from hitmiss.formats.tables import Sheet, read_sheet

# A larger file is cut between its row groups.
_PARTITION_BYTES = 64 << 20


class Source(NamedTuple):
    name: str
    partitions: list[Any]
    """Tasks that each give a pandas frame."""


def open_table(table: Any, role: str) -> Source:
    import dask.dataframe as dd

    if isinstance(table, dd.DataFrame):
        return Source(f"the {role} frame", table.to_delayed())
    if not isinstance(table, str | os.PathLike):
        raise InputError(
            f"On a cluster, the {role} must be the path of Parquet files or a Dask data frame, "
            f"not a {type(table).__name__}. dask.dataframe.from_pandas converts a pandas frame."
        )
    name = os.fspath(table)
    try:
        frame = dd.read_parquet(name, index=False, blocksize=_PARTITION_BYTES)
        if not len(frame.columns):
            raise FileNotFoundError
        return Source(name, frame.to_delayed())
    except (OSError, ValueError, ImportError) as error:
        cause = "no such file is there" if isinstance(error, FileNotFoundError) else error
        raise InputError(
            f"{name}: cannot be read as Parquet ({cause}). On a cluster, give a Parquet file, or a "
            "folder of files that end in .parquet."
        ) from None


def as_sheet(frame: Any, name: str, number: int) -> Sheet:
    """Errors count partitions and their rows from 0, as Dask and pandas do."""
    sheet = read_sheet(frame)
    sheet.origin = replace(sheet.origin, name=f"{name}, partition {number}")
    return sheet
