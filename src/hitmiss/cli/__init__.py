"""The command: arguments in, one library call, report out."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hitmiss import __version__


def main(arguments: list[str] | None = None) -> int:
    """Run the command.

    The status is 0, 1 for a failed `--require`, 2 for bad input, or 128 plus a signal's number.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        # Answered before Typer and NumPy load.
        print(f"hitmiss {__version__}")
        return 0
    from hitmiss.base.errors import InputError
    from hitmiss.base.text import printable

    try:
        with stopping_on_signals():
            from hitmiss.cli.commands import run

            return run(arguments)
    except Stopped as stopped:
        return stopped.status
    except InputError as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        return 2


# Windows has no SIGHUP, and only Windows has SIGBREAK.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_CLEANING_SECONDS = 2


class Stopped(Exception):
    """A signal ended the run, and its temporary files are gone."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Each signal acts like Ctrl-C, and the block then ends in `Stopped`.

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
            raise Stopped(received[0])


def _signals_to_handle() -> list[int]:
    """Not one that is ignored, as under `nohup`, nor one that a calling program handles."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = (getattr(signal, name) for name in _NAMES if hasattr(signal, name))
    usual = (signal.SIG_DFL, signal.default_int_handler)
    return [number for number in numbers if signal.getsignal(number) in usual]
