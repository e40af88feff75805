"""What one side's boxes must satisfy, whatever they were read from."""

import numpy as np

from hitmiss.base.arrays import first_row
from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import InputError


def check_columns(columns: BoxColumns) -> BoxColumns:
    """The same columns, with any warnings about them added."""
    for what, values in (("a coordinate", columns.boxes), ("the score", columns.scores)):
        if values is not None and not np.isfinite(values).all():
            row = first_row(~np.isfinite(values))
            raise InputError(
                f"{columns.origin.place(row)}: {what} is NaN or infinite "
                f"({values[row].tolist()}). Mend or remove that box."
            )
    return columns
