"""`--scheduler`: the two evaluations on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError
from hitmiss.cli.classification import ClassificationFlags
from hitmiss.cli.detection import DetectionFlags
from hitmiss.cli.flags import Common, Outputs, Questions
from hitmiss.cli.groups import given_flags
from hitmiss.distributed import evaluate_classification, evaluate_detection
from hitmiss.distributed.dask.tasks import local_cluster, require_dask
from hitmiss.formats.class_map import read_class_map
from hitmiss.formats.names import read_names
from hitmiss.results.result import Result

_DETECTION_KEYWORDS = (
    *("geometry", "protocol", "iou", "max_detections", "classes", "class_agnostic", "min_size"),
    *("truth_boxes", "pred_boxes", "truth_fields", "pred_fields", "class_offset", "image_size"),
)
_CLASSIFICATION_KEYWORDS = (
    *("truth_column", "pred_column", "score_columns"),
    *("confidence_column", "weight_column", "positive"),
    *("ignore_label", "single_label", "label_separator"),
)


def refuse_single_machine_flags(questions: Questions, outputs: Outputs) -> None:
    pictures = [flag for flag in given_flags(outputs) if flag in ("--plots", "--html", "--serve")]
    _refuse([*given_flags(questions), *pictures])


def evaluate_detection_on(
    scheduler: str, truth: Path, predictions: Path, flags: DetectionFlags, common: Common
) -> Result:
    keywords = _keywords(flags, _DETECTION_KEYWORDS, common)
    with _client(scheduler) as client:
        return evaluate_detection(
            _location(truth), _location(predictions), client=client, **keywords
        )


def evaluate_classification_on(
    scheduler: str, paths: list[Path], flags: ClassificationFlags, common: Common
) -> Result:
    if len(paths) > 1:
        raise InputError(
            "With --scheduler, give one table that holds both the truth and the predictions."
        )
    keywords = _keywords(flags, _CLASSIFICATION_KEYWORDS, common)
    with _client(scheduler) as client:
        return evaluate_classification(_location(paths[0]), client=client, **keywords)


def _keywords(flags: Any, honoured: Sequence[str], common: Common) -> dict[str, Any]:
    _refuse([flag for flag in given_flags(flags) if flag[2:].replace("-", "_") not in honoured])
    _refuse([] if common.miss_cost is None else ["--miss-cost"])
    if common.chooses_threshold:
        raise InputError(
            "Choosing a threshold (--score best, --min-precision, --min-recall, "
            "--threshold-per-class) needs a single machine. On a cluster, give --score a number."
        )
    keywords = {name: value for name, value in asdict(flags).items() if name in honoured}
    if common.typed_score is not None:
        keywords["score"] = common.typed_score
    if common.names is not None:
        keywords["names"] = read_names(common.names, common.encoding)
    if common.class_map is not None:
        keywords["class_map"] = read_class_map(common.class_map, common.encoding)
    return keywords | {"beta": common.beta}


def _refuse(flags: Sequence[str]) -> None:
    if flags:
        raise InputError(
            f"{', '.join(flags)} cannot be used with --scheduler. A cluster reads Parquet tables, "
            "and gives the summary, the per-class figures and the matrix; the rest needs a single "
            "machine."
        )


def _location(path: Path) -> str:
    """Workers may run in another folder. A `Path` has dropped a slash of `s3://`."""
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
            client = stack.enter_context(Client(cluster))
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {scheduler}: cannot connect ({error}). Give local, or the address of "
                "a running Dask scheduler, such as tcp://127.0.0.1:8786."
            ) from None
        try:
            yield client
        except KilledWorker as error:
            raise InputError(
                f"Workers died again and again on the task {error.task!r}, most likely for lack of "
                "memory. Give them more per thread, or write Parquet with smaller row groups."
            ) from None
