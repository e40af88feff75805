"""Running on Dask: the options of a cluster, its tasks, and the tables that they read and move."""

import errno
import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base import __version__
from hitmiss.base.arrays import Ints, running_total, stable_order, starts_run
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message, keep_flag_spelling, option, option_name
from hitmiss.base.progress import progress_stage
from hitmiss.detection.options import DetectionOptions
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.inputs.options import Options, declare, option_group
from hitmiss.segmentation.options import PixelOptions

Frame: TypeAlias = Any
"""A pandas frame. The index of a user's rows holds each one's partition and its row there."""
Task: TypeAlias = Any
"""A value that a worker will compute, or holds."""

_SINGLE_MACHINE_OPTIONS = (
    *("images", "subset", "split", "truth_format", "pred_format", "image_labels", "hierarchy"),
    *("matrix", "rows"),
)
# A larger file is cut between its row groups.
_PARTITION_BYTES = 64 << 20
_ROW_BITS = 32
_FAN_IN = 8


def _checked_count(count: object) -> int:
    if not isinstance(count, Integral) or int(count) < 1:
        raise InputError(
            "rows_per_task cannot be {count!r}. Give a whole number above 0.", count=count
        )
    return int(count)


@option_group
class ClientOptions(Options):
    client: Any = declare(None, "A `distributed.Client`; by default, whatever Dask would use.")


@option_group
class TableOptions(ClientOptions):
    rows_per_task: int = declare(
        1_000_000,
        "About how many objects or scores one task handles. Lower it to save memory.",
        check=_checked_count,
    )


def require_supported(options: Options) -> None:
    """Refuse by name the options that need the whole set at once, or other files than tables."""
    # The client pairs label maps itself, and so can take a subset of them.
    allowed = ("subset",) if isinstance(options, PixelOptions) else ()
    given = (name for name in options.given() if name not in allowed)
    refused = [option_name(name) for name in given if name in _SINGLE_MACHINE_OPTIONS]
    if isinstance(options, DetectionOptions) and options.rules().verified_by:
        refused.append(option("protocol", options.protocol))
    if isinstance(options, DetectionOptions) and options.nms == "best":
        refused.append(option("nms", options.nms))
    if refused:
        raise InputError(
            "{option} needs a single machine. Leave it out, or evaluate without a cluster.",
            option=refused[0],
        )


def require_dask() -> None:
    try:
        import dask.dataframe  # noqa: F401
        import distributed  # noqa: F401
    except ImportError:
        raise InputError(
            "A cluster run needs Dask, which comes with the extra hitmiss[dask]. "
            'Run: pip install "dask[dataframe,distributed]"'
        ) from None


def local_cluster(**options: Any) -> Any:
    """Start worker processes that listen on loopback alone, with no dashboard and no log."""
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
    """Run the block's tasks on a client, or with None wherever Dask runs any collection."""
    require_dask()
    import dask
    from pyarrow import ArrowException

    # Users' text must reach the readers as it is stored.
    settings = {"dataframe.convert-string": False}
    if client is not None:
        _require_same_release(client)
        settings["scheduler"] = client
    try:
        with (
            progress_stage("Evaluating on the cluster"),
            dask.config.set(settings),
            nullcontext() if client is None else client.as_current(),
        ):
            yield
    except InputError as error:
        if advised := [name for name in _SINGLE_MACHINE_OPTIONS if option(name) in error.message]:
            raise InputError(
                "{error} A cluster has no option {option}: take another way, or change the input.",
                error=error,
                option=option_name(advised[0]),
            ) from None
        raise
    except (OSError, ArrowException) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(
                "The cluster could not write its temporary files: {cause}. Free some space, or "
                "name another folder in Dask's setting temporary-directory.",
                cause=error,
            ) from error
        raise InputError(
            "The cluster could not read or move its data: {cause}. Every file must be whole, have "
            "the first file's columns, and be in every worker's reach.",
            cause=error,
        ) from error


def _require_same_release(client: Any) -> None:
    found = client.get_versions(packages=["hitmiss"])
    for name, process in {client.scheduler.address: found["scheduler"], **found["workers"]}.items():
        if (release := process["packages"].get("hitmiss")) != __version__:
            raise InputError(
                "This is hitmiss {own}, but {address} has {release}. Install the same release on "
                "the scheduler and on every worker.",
                own=__version__,
                address=name,
                release=release or Message("none"),
            )


# Tasks. Dask may run one again, so none changes its input.


def task(subject: Any) -> Task:
    """Make a function whose calls become tasks, or a value that many tasks share."""
    import dask

    subject = keep_flag_spelling(subject) if callable(subject) else subject
    return dask.delayed(subject, pure=False, traverse=False)


def keep(tasks: Sequence[Task]) -> list[Task]:
    """Start the tasks, and leave their results with the workers, who spill them to disk."""
    import dask

    return list(dask.persist(*tasks, optimize_graph=False))


def fetch(*tasks: Task) -> tuple[Any, ...]:
    import dask

    return tuple(dask.compute(*tasks, optimize_graph=False))


def reduce(merge: Callable[..., Any], tasks: Sequence[Task], *shared: Any) -> Task:
    """Merge all results into one, in their order and a few at a time."""
    while len(tasks) > 1:
        tasks = [
            task(merge)(list(tasks[start : start + _FAN_IN]), *shared)
            for start in range(0, len(tasks), _FAN_IN)
        ]
    return tasks[0]


def unzip(pairs: Sequence[Task]) -> tuple[list[Task], list[Task]]:
    """From tasks that each give a pair, make the tasks for the firsts and for the seconds."""
    return list(map(task(itemgetter(0)), pairs)), list(map(task(itemgetter(1)), pairs))


def shuffle(addressed: Sequence[Task], count: int) -> list[Task]:
    """From tasks that give a frame and each row's address, make a frame per address from 0 up.

    The rows keep their order. They travel in pickled pieces, so Dask never converts a cell.
    """
    import dask.dataframe as dd

    pieces = [task(_to_pieces)(each, sender, count) for sender, each in enumerate(addressed)]
    types = {"address": "int64", "sender": "int64", "piece": "object"}
    table = dd.from_delayed(pieces, meta=types, verify_meta=False)
    moved = table.set_index("address", divisions=list(range(count + 1)))
    return list(map(task(_from_pieces), moved.to_delayed()))


def _to_pieces(addressed: tuple[Frame, Ints], sender: int, count: int) -> Frame:
    import pandas as pd

    frame, addresses = addressed
    order, bounds = stable_order(addresses), running_total(np.bincount(addresses, minlength=count))
    # The first sender writes to every address, so that each knows the columns.
    pieces = {
        address: pickle.dumps(frame.take(order[start:end]), pickle.HIGHEST_PROTOCOL)
        for address, (start, end) in enumerate(pairwise(bounds.tolist()))
        if start < end or not sender
    }
    numbers = pd.DataFrame({"address": list(pieces), "sender": sender}, dtype="int64")
    return numbers.assign(piece=np.array(list(pieces.values()), object))


def _from_pieces(pieces: Frame) -> Frame:
    return stacked(list(map(pickle.loads, pieces.sort_values("sender")["piece"])))


# Tables.


def open_table(table: Any, keyword: str) -> tuple[str, list[Task]]:
    """Give what messages call a table, and a frame for each of its partitions."""
    import dask.dataframe as dd

    name = os.fspath(table) if isinstance(table, str | os.PathLike) else keyword
    if isinstance(table, str | os.PathLike):
        try:
            table = dd.read_parquet(name, index=False, blocksize=_PARTITION_BYTES)
            if not len(table.columns):
                raise FileNotFoundError
        except (OSError, ValueError, ImportError) as error:
            is_missing = isinstance(error, FileNotFoundError)
            raise InputError(
                "{path}: cannot be read as Parquet ({cause}). On a cluster, give a Parquet file, "
                "or a folder of files that end in .parquet.",
                path=name,
                cause=Message("no such file is there") if is_missing else error,
            ) from None
    if not isinstance(table, dd.DataFrame):
        raise InputError(
            "On a cluster, {keyword} must be the path of Parquet files or a Dask data frame, not a "
            "{kind}. dask.dataframe.from_pandas converts a pandas frame.",
            keyword=keyword,
            kind=type(table).__name__,
        )
    return name, [task(_numbered)(frame, number) for number, frame in enumerate(table.to_delayed())]


def _numbered(frame: Frame, partition: int) -> Frame:
    return frame.set_axis(range(partition << _ROW_BITS, (partition << _ROW_BITS) + len(frame)))


def as_sheet(frame: Frame, name: str, partition: int | None = None) -> Sheet:
    """Open some rows of a table for the readers. With `partition`, they are all of that one."""
    sheet, places = read_sheet(frame), frame.index.to_numpy(np.int64)
    partitions, rows = places >> _ROW_BITS, places & ((1 << _ROW_BITS) - 1)
    starts = np.flatnonzero(starts_run(partitions))
    sheet.origin = replace(
        sheet.origin,
        name=name if partition is None else partition_name(name, partition),
        files=[partition_name(name, number) for number in partitions[starts].tolist()],
        first_rows=starts.tolist(),
        numbers=rows,
    )
    return sheet


def partition_name(table: str, number: int) -> str:
    return Message("{name}, partition {number}", name=table, number=number)


def stacked(frames: Sequence[Frame]) -> Frame:
    """Put frames end to end. Empty ones are left out, since they would change the types."""
    import pandas as pd

    return pd.concat([frame for frame in frames if len(frame)] or frames[:1])


def extreme_rows(frame: Frame) -> Ints:
    """Find each column's lowest and highest number, and its first filled and first empty cell.

    What a reader or a check decides from any one row, such as that a box is turned or that a score
    is negative, it also decides from these.
    """
    rows = []
    for _name, column in frame.items() if len(frame) else ():
        is_empty = column.isna().to_numpy()
        rows += [is_empty.argmin(), is_empty.argmax()]
        if column.dtype.kind in "biuf" and not is_empty.all():
            rows += [column.argmin(), column.argmax()]
    return np.unique(np.array(rows, np.int64))
