"""The command: arguments in, one library call, report out."""

import io
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from hitmiss import __version__

# Windows has no SIGHUP, and only Windows has SIGBREAK.
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_CLEANING_SECONDS = 2


def main(arguments: list[str] | None = None) -> int:
    """Run the command.

    The status is 0, 1 for a failed `--require`, 2 for bad input, or 128 plus a signal's number.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        # Answered before Typer and NumPy load.
        print(f"hitmiss {__version__}")
        return 0
    from hitmiss.base.errors import InputError, require_choice
    from hitmiss.base.language import LANGUAGES, _, in_language
    from hitmiss.base.text import printable

    for stream in (sys.stdout, sys.stderr):
        # A console that cannot show a class name must not end the run.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=_encoding_for(stream), errors="backslashreplace")
    with in_language(lang := _language_in(arguments)):
        try:
            with _stopping_on_signals():
                from hitmiss.cli.commands import run
                from hitmiss.cli.wildcards import expanded

                if lang is not None:
                    require_choice("--lang", lang, LANGUAGES)
                return run(expanded(arguments))
        except _Stopped as stopped:
            return stopped.status
        except InputError as error:
            print(printable(_("error: {message}", message=error.message)), file=sys.stderr)
            return 2


def _encoding_for(stream: io.TextIOWrapper) -> str:
    """UTF-8 for a file or a pipe, where the system's own encoding has no Chinese.

    Where it has, as on Chinese Windows, it stays: PowerShell and `more` read a pipe in it.
    """
    is_chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
    return stream.encoding if is_chosen or "汉".encode(stream.encoding, "ignore") else "utf-8"


def _language_in(arguments: list[str]) -> str | None:
    """Find the last `--lang`, which must also hold for `--help` and for a wrong command line."""
    words = (word for argument in arguments for word in argument.split("=", 1))
    values = [value for flag, value in pairwise(words) if flag == "--lang"]
    return values[-1] if values else None


class _Stopped(Exception):
    """A signal ended the run, and its temporary files are gone."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Make each signal act like Ctrl-C, and then end the block in `_Stopped`.

    That holds whatever a library has made of the interruption, such as an error of its own.
    """
    received: list[int] = []
    quiet_until = -math.inf

    def interrupt(number: int, _frame: object) -> None:
        nonlocal quiet_until
        received.append(number)
        # A terminal that closes signals twice, and so does an impatient user.
        if time.monotonic() > quiet_until:
            quiet_until = time.monotonic() + _CLEANING_SECONDS
            raise KeyboardInterrupt

    earlier = {number: signal.getsignal(number) for number in _signals_to_handle()}
    try:
        try:
            for number in earlier:
                signal.signal(number, interrupt)
            yield
        finally:
            quiet_until = math.inf
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if received:
            raise _Stopped(received[0])


def _signals_to_handle() -> list[int]:
    """List the signals, but for those that are ignored (`nohup`) or that a caller handles."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = (getattr(signal, name) for name in _SIGNALS if hasattr(signal, name))
    usual = (signal.SIG_DFL, signal.default_int_handler)
    return [number for number in numbers if signal.getsignal(number) in usual]
