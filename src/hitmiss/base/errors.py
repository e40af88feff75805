"""The one error and the one warning that users meet, and the pieces of their messages."""

import sys
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from hitmiss.base.language import Message, _

NOUNS = {"class": Message("class"), "image": Message("image"), "sample": Message("sample")}
"""For the messages that are about any of these."""

_MAX_QUOTED = 80


class InputError(ValueError):
    """Input that cannot be evaluated. The message gives place, cause and remedy.

    Attributes:
        code: For a run that stopped on evidence, the code that `allow` takes. Otherwise None.
    """

    code: str | None = None

    def __init__(self, message: str, /, **values: object) -> None:
        self.message = _as_message(message, values)
        super().__init__(self.message)

    def __str__(self) -> str:
        return _(self.message)


class InputWarning(UserWarning):
    """Something worth knowing about input that was evaluated.

    Attributes:
        code: A stable name, such as `unknown-class`.
        message: What was found, in English.
    """

    def __init__(self, code: str, message: str, /, **values: object) -> None:
        self.code, self.message = code, _as_message(message, values)
        super().__init__(code, self.message)

    def __str__(self) -> str:
        return f"[{self.code}] {_(self.message)}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputWarning) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)


def emit_warnings(found: Iterable[InputWarning]) -> None:
    """Warn the caller of a public function, who may never look at `result.warnings`."""
    # Public functions call each other, and a warning should point at the user's own line.
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("hitmiss."):
        frame, level = frame.f_back, level + 1
    for warning in found:
        warnings.warn(warning, stacklevel=level)


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is none of the choices. `option` is its flag or keyword."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            "{option} cannot be {value!r}. Use one of: {choices}.",
            option=option,
            value=value,
            choices=", ".join(choices),
        )


def format_some(values: Collection[object], limit: int = 5) -> str:
    """Quote the first few values, for a message."""
    shown = ", ".join(map(_quoted, islice(values, limit)))
    if len(values) <= limit:
        return shown or Message("none")
    return Message("{names} and {count:,} more", names=shown, count=len(values) - limit)


def format_range(ids: Collection[object]) -> str:
    """Give many whole numbers by their ends, and anything else as `format_some` does."""
    numbers = sorted(key for key in ids if isinstance(key, int))
    if len(numbers) < max(len(ids), 6):
        return format_some(ids)
    if numbers[-1] - numbers[0] >= len(numbers):
        return Message("{first} to {last} with gaps", first=numbers[0], last=numbers[-1])
    return Message("{first} to {last}", first=numbers[0], last=numbers[-1])


def counted(number: int, noun: str, plural: str = "") -> Message:
    """Give a number with its noun: `1 image`, `2,000 images`. The catalogue has each form."""
    return Message("{count:,} " + (noun if number == 1 else plural or noun + "s"), count=number)


def text_id_hint(label: object, ids: Collection[object]) -> str:
    """Explain a number that `ids` have as text, as `json.load` gives Hugging Face's `id2label`."""
    if not isinstance(label, int) or str(label) not in ids:
        return ""
    return Message(
        "Those ids are text: make them numbers, or give --names the path of their JSON file."
    )


def _quoted(value: object) -> str:
    """Quote a value. A long one keeps its end, which in a path is the file's name."""
    text = repr(value)
    return text if len(text) <= _MAX_QUOTED else f"{text[0]}…{text[2 - _MAX_QUOTED :]}"


def _as_message(message: str, values: dict[str, Any]) -> Message:
    return message if isinstance(message, Message) else Message(message, **values)
