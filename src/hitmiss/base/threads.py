"""Blocks of work on several cores. NumPy and Pillow let other threads run while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Returned = TypeVar("Returned")

_MAX_THREADS = 4


def map_on_threads(
    function: Callable[[Item], Returned], items: Iterable[Item]
) -> Iterator[Returned]:
    """`map`, in order, with only a few items in hand at a time."""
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


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
