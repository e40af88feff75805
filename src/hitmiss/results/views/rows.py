"""Examples that are rows of a table, such as a classifier's samples."""

from collections.abc import Callable, Mapping
from typing import Any

from hitmiss.base.wording import count, figure, is_undefined

_FORMATS: dict[str, Callable[[Any], str]] = {
    "score": lambda score: figure(score, 4),
    "weight": count,
}


def fields_of(row: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    """Each defined value as text. The outcome is left out, since the cell says it."""
    return tuple(
        (name, _FORMATS.get(name, str)(value))
        for name, value in row.items()
        if name != "outcome" and not is_undefined(value)
    )
