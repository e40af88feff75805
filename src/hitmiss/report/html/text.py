"""Names and numbers, shortened for the page."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array

_ENDS = 6


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name to one of about `width` characters. Those that would look alike stay whole.

    >>> short_names([f"surface_defect_type_{kind}_scratch_large" for kind in "AB"], 20).popitem()
    ('surface_defect_type_B_scratch_large', 'surfac…pe_B_s…_large')
    """
    ordered = sorted(set(names))
    neighbours = zip(["", *ordered], ordered, [*ordered[1:], ""], strict=False)
    by_short: dict[str, list[str]] = {}
    for before, name, after in neighbours:
        short = name
        if len(name) > width:
            differs = max(_shared_length(name, other) for other in (before, after))
            short = _cut(name, width, differs)
        by_short.setdefault(short, []).append(name)
    return {
        name: short if len(alike) == 1 else name
        for short, alike in by_short.items()
        for name in alike
    }


def _shared_length(name: str, other: str) -> int:
    differences = (index for index, letter in enumerate(other) if name[index : index + 1] != letter)
    return next(differences, len(other))


def _cut(name: str, width: int, differs: int) -> str:
    """Shorten a name, keeping both ends and the character at `differs`."""
    tail = width // 2 - 1
    head = width - 1 - tail
    if differs < head or differs >= len(name) - tail:
        return f"{name[:head]}…{name[-tail:]}"
    middle = width - 2 - 2 * _ENDS
    start = min(differs - middle // 2, len(name) - _ENDS - middle)
    return f"{name[:_ENDS]}…{name[start : start + middle]}…{name[-_ENDS:]}"


def rounded(values: Array, places: int) -> list[Any]:
    """Round as Python prints, so that page and terminal agree. JSON writes NaN as null."""
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = values * 10.0**places
        # Only near a tie, or where scaling loses digits, can NumPy's answer be another.
        doubtful = np.flatnonzero((np.abs(scaled % 1 - 0.5) < 1e-4) | (np.abs(scaled) > 1e9))
    numbers: list[Any] = (np.rint(scaled) / 10.0**places).tolist()
    for row, value in zip(doubtful.tolist(), values[doubtful].tolist(), strict=True):
        numbers[row] = round(value, places)
    return numbers
