"""Numbers with the digits that the page shows."""

from typing import Any

import numpy as np

from hitmiss.base.arrays import Array


def rounded(values: Array, places: int) -> list[Any]:
    """As Python prints them, so that page and terminal agree. JSON writes NaN as null."""
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = values * 10.0**places
        # Only near a tie, or where scaling loses digits, can NumPy's answer be another.
        doubtful = np.flatnonzero((np.abs(scaled % 1 - 0.5) < 1e-4) | (np.abs(scaled) > 1e9))
    numbers: list[Any] = (np.rint(scaled) / 10.0**places).tolist()
    for row, value in zip(doubtful.tolist(), values[doubtful].tolist(), strict=True):
        numbers[row] = round(value, places)
    return numbers
