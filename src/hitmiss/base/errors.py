"""The one error and the one warning that users meet, and help with wording them."""

import sys
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice

from hitmiss.base.wording import without_stray_bytes


class InputError(ValueError):
    """Input that cannot be evaluated. The message gives place, cause and remedy."""


class InputWarning(UserWarning):
    """Input that was evaluated, but may not mean what its owner thinks."""


@dataclass(frozen=True)
class Notice:
    """A warning kept with a result: a stable `code`, and a `message` for people."""

    code: str
    message: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", without_stray_bytes(self.message))


def announce(notices: Iterable[Notice]) -> None:
    """Warn the caller of a public function, who may never look at `result.warnings`."""
    # Public functions call each other, and a warning should point at the user's own line.
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("hitmiss."):
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(f"[{notice.code}] {notice.message}", InputWarning, stacklevel=level)


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} cannot be {value!r}. Use one of: {', '.join(choices)}.")


def sample(values: Collection[object], limit: int = 5) -> str:
    """The first few values, quoted, for a message."""
    shown = ", ".join(repr(value)[:80] for value in islice(values, limit)) or "none"
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 image`, `2,000 images`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def span(ids: Collection[object]) -> str:
    """Many whole numbers by their ends, and anything else by a sample."""
    numbers = sorted(key for key in ids if isinstance(key, int))
    if len(numbers) < max(len(ids), 6):
        return sample(ids)
    gaps = " with gaps" if numbers[-1] - numbers[0] >= len(numbers) else ""
    return f"{numbers[0]} to {numbers[-1]}{gaps}"


def text_id_hint(label: object, ids: Collection[object]) -> str:
    """`json.load` gives the ids of Hugging Face's `id2label` as text."""
    hint = " Those ids are text: make them numbers, or give the path of their JSON file as names."
    return hint * (isinstance(label, int) and str(label) in ids)
