"""`--scheduler`: an evaluation on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hitmiss import distributed
from hitmiss.base.errors import InputError
from hitmiss.cli.flags import Outputs, Questions, given_flags
from hitmiss.cli.tasks import Job
from hitmiss.distributed.dask.tasks import local_cluster, require_dask, require_supported
from hitmiss.results.result import Result


def evaluate_on(
    scheduler: str, job: Job, paths: list[Path], questions: Questions, outputs: Outputs
) -> Result:
    evaluate = getattr(distributed, f"evaluate_{job.task}")
    flags = given_flags(outputs, job.thresholds)
    refused = [flag for flag in flags if flag in ("--miss-cost", "--thresholds")]
    refused += ["--image-level"] * job.image_level
    # A result of label maps holds each image's counts, as on one machine.
    if job.task != "segmentation":
        refused += given_flags(questions)
        refused += [flag for flag in flags if flag in ("--plots", "--html", "--serve")]
    if refused:
        raise InputError(
            "{flags} cannot be used with --scheduler. A cluster reads Parquet tables, and gives "
            "the summary, the per-class figures and the matrix; the rest needs a single machine.",
            flags=", ".join(refused),
        )
    if job.task == "classification" and len(paths) > 1:
        raise InputError(
            "With --scheduler, give one table that holds both the truth and the predictions."
        )
    require_supported(job.options)
    if job.thresholds.chooses_threshold:
        raise InputError(
            "Choosing a threshold (--score best, --min-precision, --min-recall, "
            "--threshold-per-class) needs a single machine. On a cluster, give --score a number."
        )
    keywords = job._replace(options=job.options.checked()).keywords()
    with _client(scheduler) as client:
        result: Result = evaluate(*map(_location, paths), client=client, **keywords)
    return result


def _location(path: Path) -> str:
    """Give workers an absolute path, or a URL with the slash that `Path` dropped from `s3://`."""
    scheme, *rest = path.parts or ("",)
    if len(scheme) > 2 and scheme.endswith(":") and not path.drive:
        return f"{scheme}//{'/'.join(rest)}"
    return str(path.absolute())


@contextmanager
def _client(scheduler: str) -> Iterator[Any]:
    require_dask()
    from distributed import Client, KilledWorker

    with ExitStack() as stack:
        is_local = scheduler.lower() == "local"
        cluster = stack.enter_context(local_cluster()) if is_local else scheduler
        try:
            client = stack.enter_context(Client(cluster, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                "--scheduler={address}: cannot connect ({cause}). Give local, or the address of a "
                "running Dask scheduler, such as tcp://127.0.0.1:8786.",
                address=scheduler,
                cause=error,
            ) from None
        try:
            yield client
        except KilledWorker as error:
            raise InputError(
                "Workers died again and again on the task {task!r}, most likely for lack of "
                "memory. Give them more per thread, or write Parquet with smaller row groups.",
                task=error.task,
            ) from None
