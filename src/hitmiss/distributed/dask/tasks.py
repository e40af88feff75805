"""Making Dask tasks, and moving rows between them."""

import errno
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from numbers import Integral
from operator import itemgetter
from typing import Any, TypeAlias

from hitmiss.base import __version__
from hitmiss.base.arrays import Array, Ints
from hitmiss.base.errors import InputError
from hitmiss.base.language import keep_flag_spelling

Columns: TypeAlias = dict[str, Array]
"""Rows as flat, numeric columns of equal length."""

ROWS_PER_TASK = 1_000_000

_FAN_IN = 8
_ADDRESS = "address"


def require_dask() -> None:
    try:
        import dask.dataframe  # noqa: F401
        import distributed  # noqa: F401
    except ImportError:
        raise InputError(
            "A cluster run needs Dask, which comes with the extra hitmiss[dask]. "
            'Run: pip install "dask[dataframe,distributed]"'
        ) from None


def checked_rows(rows_per_task: object) -> int:
    if not isinstance(rows_per_task, Integral) or int(rows_per_task) < 1:
        raise InputError(f"rows_per_task cannot be {rows_per_task!r}. Give a whole number above 0.")
    return int(rows_per_task)


def local_cluster(**options: Any) -> Any:
    """Worker processes that listen on loopback alone, with no dashboard and no log on screen."""
    from distributed import LocalCluster

    return LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler's health page would otherwise claim the dashboard's fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )


@contextmanager
def running_on(client: Any) -> Iterator[None]:
    """Without a client, Dask chooses as it does for any collection."""
    require_dask()
    import dask
    from pyarrow import ArrowException

    # Users' text must reach the readers as it is stored.
    settings = {"dataframe.convert-string": False}
    if client is not None:
        _require_same_release(client)
        settings["scheduler"] = client
    try:
        with dask.config.set(settings), nullcontext() if client is None else client.as_current():
            yield
    except (OSError, ArrowException) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(
                f"The cluster could not write its temporary files: {error}. Free some space, or "
                "name another folder in Dask's setting temporary-directory."
            ) from error
        raise InputError(
            f"The cluster could not read or move its data: {error}. Every file must be whole, have "
            "the first file's columns, and be in every worker's reach."
        ) from error


def _require_same_release(client: Any) -> None:
    found = client.get_versions(packages=["hitmiss"])
    for name, process in {"the scheduler": found["scheduler"], **found["workers"]}.items():
        if (release := process["packages"].get("hitmiss")) != __version__:
            raise InputError(
                f"This is hitmiss {__version__}, but {name} has {release or 'none'}. Install the "
                "same release on the scheduler and on every worker."
            )


def task(subject: Any) -> Any:
    """A function whose calls become tasks, or a value that many tasks share."""
    import dask

    subject = keep_flag_spelling(subject) if callable(subject) else subject
    return dask.delayed(subject, pure=False, traverse=False)


def keep(tasks: Sequence[Any]) -> list[Any]:
    """Start the tasks, and leave their results with the workers, who spill them to disk."""
    import dask

    return list(dask.persist(*tasks, optimize_graph=False))


def fetch(*tasks: Any) -> tuple[Any, ...]:
    import dask

    return tuple(dask.compute(*tasks, optimize_graph=False))


def reduce(merge: Callable[..., Any], tasks: Sequence[Any], *shared: Any) -> Any:
    """One task that merges all results, in their order and a few at a time."""
    while len(tasks) > 1:
        tasks = [
            task(merge)(list(tasks[start : start + _FAN_IN]), *shared)
            for start in range(0, len(tasks), _FAN_IN)
        ]
    return tasks[0]


def unzip(pairs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """From tasks that each give a pair, the tasks for the firsts and those for the seconds."""
    return list(map(task(itemgetter(0)), pairs)), list(map(task(itemgetter(1)), pairs))


def shuffle(addressed: Sequence[Any], count: int) -> list[Any]:
    """From tasks that give `Columns` and each row's address, a task per address from 0 up.

    The rows arrive in no particular order.
    """
    import dask.dataframe as dd

    frames = [task(_to_frame)(part) for part in addressed]
    (empty,) = fetch(task(_no_rows)(frames[0]))
    table = dd.from_delayed(frames, meta=empty, verify_meta=False)
    shuffled = table.set_index(_ADDRESS, divisions=list(range(count + 1)))
    return [task(_to_columns)(frame) for frame in shuffled.to_delayed()]


def _to_frame(addressed: tuple[Columns, Ints]) -> Any:
    import pandas as pd

    return pd.DataFrame(addressed[0] | {_ADDRESS: addressed[1]}, copy=False)


def _no_rows(frame: Any) -> Any:
    return frame.iloc[:0].copy()


def _to_columns(frame: Any) -> Columns:
    return {name: frame[name].to_numpy() for name in frame.columns}
