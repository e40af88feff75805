"""Options as their user spells them: flags for the command, and keywords for the library."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

Returned = TypeVar("Returned")

_AS_FLAGS = ContextVar("as_flags", default=False)


def option(keyword: str, value: object = None, *, flag: str = "") -> str:
    """How to give an option, for a message. `flag` is for one not named after its keyword.

    >>> option("pred_boxes", "xyxy"), option("subset")
    ('pred_boxes="xyxy"', 'subset=')
    >>> with spelled_as_flags():
    ...     option("pred_boxes", "xyxy"), option("subset"), option("matrix", True)
    ('--pred-boxes xyxy', '--subset', '--matrix')
    """
    if not _AS_FLAGS.get():
        written = f'"{value}"' if isinstance(value, str) else value
        return f"{keyword}={'' if value is None else written}"
    flag = flag or "--" + keyword.replace("_", "-")
    if value is None or value is True:
        return flag
    needs_quotes = not str(value) or any(mark in str(value) for mark in " ;|<>&*")
    return f'{flag} "{value}"' if needs_quotes else f"{flag} {value}"


def option_name(keyword: str, *, flag: str = "") -> str:
    """An option as the subject of a sentence: `max_detections` or `--max-detections`."""
    return option(keyword, flag=flag).removesuffix("=")


@contextmanager
def spelled_as_flags(as_flags: bool = True) -> Iterator[None]:
    token = _AS_FLAGS.set(as_flags)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)


def with_same_spelling(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """`function` for another thread or process, which would not inherit the spelling."""
    return partial(_call, True, function) if _AS_FLAGS.get() else function


def _call(as_flags: bool, function: Callable[..., Returned], *arguments: Any) -> Returned:
    with spelled_as_flags(as_flags):
        return function(*arguments)
