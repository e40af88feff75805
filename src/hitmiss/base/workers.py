"""Sharing work between threads, or with a second process."""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from itertools import chain, islice
from pathlib import Path
from threading import Thread
from typing import IO, Any, Self, TypeVar, cast

Item = TypeVar("Item")
Returned = TypeVar("Returned")

THREADED_ROWS = 200_000
"""With fewer rows, starting threads costs more than they save."""

_MAX_THREADS = 4

# A fresh interpreter runs none of the user's program, which so needs no `__main__` guard.
_PROGRAM = """
import gc, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
from hitmiss.base.workers import serve
serve()
"""
_DONE = b"+"


def map_on_threads(
    function: Callable[[Item], Returned], items: Iterable[Item]
) -> Iterator[Returned]:
    """Do what `map` does on a few threads, with only a few items in hand at a time."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    threads = min(cores(), _MAX_THREADS)
    if len(first) < 2 or threads < 2:
        yield from map(function, chain(first, remaining))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    started: deque[Future[Returned]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first, remaining):
            # The context holds NumPy's error state and the spelling of options.
            started.append(pool.submit(copy_context().run, function, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pause the search for reference cycles, which short-lived records start again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def run_uninterrupted(step: Callable[[], None]) -> None:
    """Run a short step that can be repeated. An interruption is raised once the step is done."""
    try:
        step()
    except KeyboardInterrupt:
        step()
        raise


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class SecondProcess:
    """Shares numbered pieces of work with another Python process, which starts at once.

    Threads cannot share work that holds the interpreter's lock, such as decoding JSON. The second
    process works from the last piece down, and this one from the first up, until they meet. This
    one never waits for a piece that the other has not begun, so a failed one costs little.

    Args:
        pieces: Gives the outcome of each piece by its number. It must pickle.
    """

    def __init__(self, pieces: Sequence[Any]) -> None:
        self.pieces, self._done = pieces, 0
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", *["-B"] * sys.dont_write_bytecode, "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # NumPy would start threads that only spin.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        self._counter = Thread(target=self._count, daemon=True)
        self._counter.start()
        with suppress(OSError):
            pickle.dump([str(Path(__file__).parents[2]), *map(str, sys.path)], self._orders)
            pickle.dump(pieces, self._orders)
            self._orders.flush()

    @classmethod
    def start(cls, pieces: Sequence[Any]) -> Self | None:
        """Start one, unless there is one core or the program is not run by plain Python."""
        is_python = Path(sys.executable or "").name.lower().startswith("python")
        if cores() > 1 and is_python and not hasattr(sys, "frozen"):
            with suppress(OSError):
                return cls(pieces)
        return None

    def outcomes(self) -> Iterator[Any]:
        """Yield the outcome of each piece, in order."""
        number, count = 0, len(self.pieces)
        while number < count - self._done:
            yield self.pieces[number]
            number += 1
        if number < count:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                self._orders.close()
                self._counter.join()
                while number < count:
                    theirs, outcome = pickle.load(self._answers)
                    if theirs == number:
                        yield outcome
                        number += 1
        yield from map(self.pieces.__getitem__, range(number, count))

    def stop(self) -> None:
        self._process.kill()
        self._counter.join()
        with suppress(OSError), self._process:
            pass

    def _count(self) -> None:
        while self._answers.read(1) == _DONE:
            self._done += 1


def serve() -> None:
    """Be the second process: keep the outcomes until the input closes or the pieces run out."""
    pieces, answers = pickle.load(sys.stdin.buffer), sys.stdout.buffer
    # On Windows, a library that loads looks at standard input, and hangs while that is being read.
    orders = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    waiting = Thread(target=os.read, args=[orders, 1], daemon=True)
    waiting.start()
    outcomes = []
    # The first process meets any fault again, and reports it.
    with suppress(Exception):
        for number in reversed(range(len(pieces))):
            if not waiting.is_alive():
                break
            outcomes.append(pickle.dumps((number, pieces[number]), pickle.HIGHEST_PROTOCOL))
            answers.write(_DONE)
            answers.flush()
    answers.write(b".")
    while outcomes:
        answers.write(outcomes.pop())
    answers.flush()
