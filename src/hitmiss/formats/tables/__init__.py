"""The one table reader: CSV, TSV, Parquet, xlsx and data frames, as named columns."""

from hitmiss.formats.tables.sheet import Sheet, is_frame, read_sheet

__all__ = ["Sheet", "is_frame", "read_sheet"]
