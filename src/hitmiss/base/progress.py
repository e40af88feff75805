"""Progress on a terminal, for work that turns out to be long.

Work is a stack of stages. Once the outermost has taken a while, one line on standard error shows
the innermost. A thread draws it, so it also moves during a single long step.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from threading import Event, Lock, Thread
from typing import ParamSpec, TypeVar

from hitmiss.base.language import _
from hitmiss.base.text import printable
from hitmiss.base.workers import run_uninterrupted

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")

_QUIET_SECONDS = 1.0
_FRAME_SECONDS = 0.125

_display: "_Display | None" = None
_opening = Lock()


@dataclass(eq=False)
class Stage:
    description: str
    total: int | None
    done: int = 0


@contextmanager
def progress_stage(description: str, total: int | None = None) -> Iterator[Stage]:
    """Run the block as a stage. Nothing is shown unless standard error is a terminal.

    `description` is a template without fields, or a `Message`.
    """
    global _display
    stage = Stage(_(description), total)
    # While the line is shown, Rich stands in for standard error.
    if _display is None and not _on_terminal():
        yield stage
        return
    with _opening:
        if _display is None:
            _display = _Display(stage)
            _display.start()
        else:
            _display.stages.append(stage)
        display = _display
    try:
        yield stage
    finally:
        if display.stages[0] is stage:
            _display = None
            run_uninterrupted(display.close)
        else:
            display.stages.remove(stage)


def track(items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    """Yield the items, as a stage that counts them."""
    with progress_stage(description, total) as stage:
        for item in items:
            yield item
            stage.done += 1


def shows_progress(
    description: str,
) -> Callable[[Callable[Arguments, Item]], Callable[Arguments, Item]]:
    """Make each call a stage. Under contextlib's decorator, warnings would name its file."""

    def decorate(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
        @wraps(function)
        def as_stage(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Item:
            with progress_stage(description):
                return function(*arguments, **keywords)

        return as_stage

    return decorate


class _Display(Thread):
    """The thread that draws the innermost stage."""

    def __init__(self, outermost: Stage) -> None:
        super().__init__(daemon=True)
        self.stages, self._is_over = [outermost], Event()

    def run(self) -> None:
        # A terminal that has gone must not disturb the work.
        with suppress(OSError):
            if not self._is_over.wait(_QUIET_SECONDS):
                self._draw()

    def close(self) -> None:
        """Stop drawing, and wait until the line is erased."""
        self._is_over.set()
        self.join()

    def _draw(self) -> None:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn

        name = TextColumn("{task.description}", markup=False)
        columns = SpinnerColumn("line"), name, *Progress.get_default_columns()[1:]
        console, shown = Console(stderr=True), None
        with Progress(
            *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as bar:
            while not self._is_over.is_set():
                stage = self.stages[-1]
                text = printable(stage.description)
                if stage is not shown:
                    for earlier in bar.task_ids:
                        bar.remove_task(earlier)
                    task, shown = bar.add_task(text, total=stage.total, completed=stage.done), stage
                bar.update(task, description=text, completed=stage.done, refresh=True)
                self._is_over.wait(_FRAME_SECONDS)


def _on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):
        # It may be None, closed, or a logger that only writes.
        return False
