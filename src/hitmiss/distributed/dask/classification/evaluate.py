"""The entry point for a classifier on Dask."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.categorical import Key
from hitmiss.base.errors import emit_warnings
from hitmiss.base.progress import shows_progress
from hitmiss.classification.classes import DeclaredClasses
from hitmiss.classification.options import ClassificationOptions, LabelOptions
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import Samples, average_areas
from hitmiss.distributed.dask.classification.areas import areas_of, ranked_subjects
from hitmiss.distributed.dask.classification.counts import (
    PartitionCounts,
    count_partition,
    merge_counts,
)
from hitmiss.distributed.dask.classification.result import ClusterClassificationResult
from hitmiss.distributed.dask.classification.schema_sample import (
    LabelJob,
    find_schema,
    label_columns,
    merge_samples,
    sample_partition,
)
from hitmiss.distributed.dask.score_ranges import plan_groups
from hitmiss.distributed.dask.tables import open_table
from hitmiss.distributed.dask.tasks import (
    ROWS_PER_TASK,
    checked_rows,
    fetch,
    keep,
    reduce,
    running_on,
    task,
    unzip,
)
from hitmiss.formats.class_map import ClassMap
from hitmiss.formats.origin import Names
from hitmiss.inputs.options import Score


@shows_progress("Evaluating on the cluster")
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
    ignore_label: Key | None = None,
    single_label: bool = False,
    label_separator: str | None = None,
    class_map: ClassMap | None = None,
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
        rows_per_task: About how many scores one task ranks, by default a million.
        positive: The class that one column of scores and a threshold are about.
        labels: Every class, in the order of the matrix and of unnamed columns of scores.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.
        score: The threshold of the matrix: a number, or a dict of class to number.
        beta: How much more recall matters than precision in the F-score.
        ignore_label: Samples with this true label, such as -100, are left out.
        single_label: Whether columns of 0 and 1 are one-hot, and not several labels per sample.
        label_separator: The text between the labels of a sample that has several, such as `" "`.
        class_map: Old class name to new name, or a file of that. Classes with one new name merge,
            and their scores add up. None drops a class, and the samples that have it.
        truth_column: The column of true labels; for multi-label, a 0/1 column per class.
        pred_column: The same for predicted labels.
        score_columns: The positive class's column of scores, or one per class, such as `"p_*"`.
        confidence_column: The column with the score of whichever class was predicted.
        weight_column: The column that says how much each row counts.

    Returns:
        A result with the figures and the matrix, but not the samples behind them.
    """
    options = ClassificationOptions(
        labels=labels,
        names=names,
        positive=positive,
        score=score,
        beta=beta,
        ignore_label=ignore_label,
        single_label=single_label,
        label_separator=label_separator,
        class_map=class_map,
        truth_column=truth_column,
        pred_column=pred_column,
        score_columns=score_columns,
        confidence_column=confidence_column,
        weight_column=weight_column,
    ).checked()
    rows_per_task = checked_rows(rows_per_task)
    with running_on(client):
        name, frames = open_table(table, "table")
        frames = keep(frames)
        model, parts = _count(frames, LabelJob(name, options, rows_per_task))
        steps, partition_counts = unzip(parts)
        sizes = reduce(sum, list(map(task(len), frames)))
        counts, rows = fetch(reduce(merge_counts, partition_counts), sizes)
        # The workers can now drop the table.
        del frames, sizes
        counted = _counted(model, counts)
        summary, per_class = _score_metrics(model._samples, counts, steps, rows_per_task)
    emit_warnings(model.warnings)
    return ClusterClassificationResult(
        _labels=tuple(model.labels),
        _described=model._settings(),
        _summary=summary,
        _per_class=per_class,
        _counted=counted,
        _ignored=rows - counts.samples,
        _in_use=model._thresholds(),
        _score=model.score,
        positive=model.positive,
        beta=beta,
        warnings=model.warnings,
    )


def _count(frames: list[Any], job: LabelJob) -> tuple[ClassificationResult, list[Any]]:
    """A few rows' result, which has the whole table's classes, and a task per partition."""
    shared, numbered = task(job), list(enumerate(frames))
    columns = task(label_columns)(frames[0], shared)
    samples = [task(sample_partition)(frame, number, columns, shared) for number, frame in numbered]
    (schema,) = keep([task(find_schema)(reduce(merge_samples, samples, columns, shared), shared)])
    (model,) = fetch(task(attrgetter("result"))(schema))
    parts = [task(count_partition)(frame, schema, number, shared) for number, frame in numbered]
    return model, keep(parts)


def _counted(model: ClassificationResult, counts: PartitionCounts) -> ClassificationResult:
    is_weighted, positions = model._samples.weights is not None, range(len(model.labels))
    declared = DeclaredClasses(LabelOptions(labels=positions))
    totals = counts.matrix.totals(declared, counts.samples, is_weighted)
    totals.matrix._labels = tuple(model.labels)
    return ClassificationResult(_source=totals, _score=None, beta=model.beta, warnings=())


def _score_metrics(
    model: Samples, counts: PartitionCounts, steps: list[Any], rows_per_task: int
) -> tuple[dict[str, float], dict[str, Floats]]:
    """The summary, and each class's areas."""
    if counts.row_counts is None:
        return {}, {}
    areas = areas_of(steps, plan_groups(counts.row_counts, rows_per_task))
    of_subject = dict(zip(ranked_subjects(model), areas, strict=True))
    positions = range(len(model.labels))
    table = np.array([of_subject.get(position, (np.nan, np.nan)) for position in positions])
    per_class = dict(zip(areas[0]._fields, table.T, strict=True))
    if model.headline_class is not None:
        return of_subject[model.headline_class]._asdict(), per_class
    top = {name: right / counts.weight for name, right in counts.within_top.items()}
    return average_areas(per_class, counts.support, of_subject[None]) | top, per_class
