"""The entry point for a classifier on Dask."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Key
from hitmiss.base.errors import announce
from hitmiss.classification.classes import Declared
from hitmiss.classification.evaluate import declare
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import Samples, average_areas
from hitmiss.distributed.dask.classification.areas import areas_of, ranked_subjects
from hitmiss.distributed.dask.classification.result import ClusterClassificationResult
from hitmiss.distributed.dask.classification.specimen import (
    Job,
    evaluate_specimen,
    merge_specimens,
    specimen_of,
)
from hitmiss.distributed.dask.classification.tallies import Tallies, count_partition, merge_tallies
from hitmiss.distributed.dask.stretches import plan_groups
from hitmiss.distributed.dask.tables import open_table
from hitmiss.distributed.dask.tasks import (
    ROWS_PER_TASK,
    checked_rows,
    fetch,
    keep,
    reduce,
    running_on,
    task,
)
from hitmiss.formats.classification.roles import TableOptions
from hitmiss.formats.options import Names
from hitmiss.results.result import Score


def evaluate_classification(
    table: Any,
    *,
    client: Any = None,
    rows_per_task: int = ROWS_PER_TASK,
    positive: Key | None = None,
    labels: Sequence[Key] | None = None,
    names: Names | None = None,
    score: Score | None = None,
    beta: float = 1.0,
    truth_column: str | Sequence[str] | None = None,
    pred_column: str | Sequence[str] | None = None,
    score_columns: str | Sequence[str] | None = None,
    confidence_column: str | None = None,
    weight_column: str | None = None,
) -> ClusterClassificationResult:
    """A classifier's summary, per-class figures and matrix, worked out on Dask.

    Args:
        table: A Parquet file, a folder or glob of them, or a Dask data frame, with a row per
            sample that holds both the truth and the prediction.
        client: A `distributed.Client`; by default, whatever Dask would use.
        rows_per_task: About how many scores one task ranks.

    The other keywords are those of `hitmiss.evaluate_classification`.
    """
    declared, rows_per_task = declare(labels, names, positive), checked_rows(rows_per_task)
    options = TableOptions(
        truth_column=truth_column,
        pred_column=pred_column,
        score_columns=score_columns,
        confidence_column=confidence_column,
        weight_column=weight_column,
        classes=[str(key) for key in (*(declared.classes or ()), *declared.names.values())],
        positive=None if declared.positive is None else str(declared.positive),
    )
    with running_on(client):
        name, frames = open_table(table, "table")
        model, parts = _count(
            keep(frames), Job(name, options, declared, score, beta, rows_per_task)
        )
        steps, counts = (list(map(task(itemgetter(at)), parts)) for at in range(2))
        (tallies,) = fetch(reduce(merge_tallies, counts))
        counted = _counted(model, tallies)
        figures, per_class = _score_figures(model._samples, tallies, steps, rows_per_task)
    announce(model.warnings)
    return ClusterClassificationResult(
        _labels=tuple(model.labels),
        _described=model._settings(),
        _summary=figures,
        _per_class=per_class,
        _counted=counted,
        _in_use=model._thresholds(),
        _score=model.score,
        positive=model.positive,
        beta=beta,
        warnings=model.warnings,
    )


def _count(frames: list[Any], job: Job) -> tuple[ClassificationResult, list[Any]]:
    """The specimen's result, which has the whole table's classes, and a task per partition."""
    shared = task(job)
    specimens = [task(specimen_of)(frame, at, shared) for at, frame in enumerate(frames)]
    (specimen,) = keep([reduce(partial(merge_specimens, job), specimens)])
    (model,) = fetch(task(evaluate_specimen)(specimen, shared))
    parts = [task(count_partition)(frame, specimen, at, shared) for at, frame in enumerate(frames)]
    return model, keep(parts)


def _counted(model: ClassificationResult, tallies: Tallies) -> ClassificationResult:
    is_weighted, positions = model._samples.weights is not None, range(len(model.labels))
    totals, _ = tallies.counts.totals(Declared(positions), tallies.samples, is_weighted)
    totals.matrix._labels = tuple(model.labels)
    return ClassificationResult(_source=totals, _score=None, beta=model.beta, warnings=())


def _score_figures(
    model: Samples, tallies: Tallies, steps: list[Any], rows_per_task: int
) -> tuple[dict[str, float], dict[str, Floats]]:
    """The summary, and each class's areas."""
    if tallies.census is None:
        return {}, {}
    areas = areas_of(steps, plan_groups(tallies.census, rows_per_task))
    of_subject = dict(zip(ranked_subjects(model), areas, strict=True))
    table = np.array([of_subject.get(at, (np.nan, np.nan)) for at in range(len(model.labels))])
    per_class = dict(zip(areas[0]._fields, table.T, strict=True))
    if model.headline_class is not None:
        return of_subject[model.headline_class]._asdict(), per_class
    top = {name: right / tallies.weight for name, right in tallies.within_top.items()}
    return average_areas(per_class, tallies.support, of_subject[None]) | top, per_class
