"""A progress bar for work that turns out to be long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.7


def track(items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    """Yield the items. On a terminal, a bar appears on standard error once they take a while."""
    remaining = iter(items)
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    deadline = time.monotonic() + _QUIET_SECONDS
    for done, item in enumerate(remaining, 1):
        yield item
        if on_terminal and time.monotonic() > deadline:
            yield from _with_bar(remaining, description, total, done)


def _with_bar(items: Iterator[Item], text: str, total: int | None, done: int) -> Iterator[Item]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(text), total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)
