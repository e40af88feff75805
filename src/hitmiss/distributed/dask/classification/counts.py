"""Evaluating one partition of labels, and the counts that add up across partitions."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.categorical import Categorical
from hitmiss.base.errors import InputError
from hitmiss.classification.classes import DeclaredClasses
from hitmiss.classification.counts import LabelPairCounts, MultiLabelCounts
from hitmiss.classification.options import LabelOptions
from hitmiss.classification.samples import Samples
from hitmiss.distributed.dask.classification.areas import ranked_subjects, steps_of
from hitmiss.distributed.dask.classification.schema_sample import LabelJob, Schema, read_partition
from hitmiss.distributed.dask.score_ranges import RowCounts, count_rows, merge_row_counts
from hitmiss.distributed.dask.tasks import Columns
from hitmiss.formats.classification.columns import SampleColumns


class PartitionCounts(NamedTuple):
    matrix: Any
    """An accumulator's running counts, with the classes as positions."""
    samples: int
    weight: float
    within_top: dict[str, float]
    """For each top-k accuracy, the weight of the samples that it counts as right."""
    support: Array
    row_counts: RowCounts | None


def count_partition(
    frame: Any, schema: Schema, number: int, job: LabelJob
) -> tuple[Columns | None, PartitionCounts | None]:
    """The steps of its curves, if it has scores, and its counts, if it has rows."""
    columns = read_partition(frame, schema, number, job)
    result = job.evaluate(columns)
    if result.labels != schema.result.labels:
        raise InputError(
            f"{job.name}, partition {number}: has a class that a sample of the whole table does "
            "not show. List every class, or evaluate on a single machine."
        )
    rows = result._samples.keys
    own = np.flatnonzero(rows < len(frame))
    weights = None if columns.weights is None else columns.weights[rows[own]]
    samples, decided = (
        replace(part.take(own), weights=weights)
        for part in (result._samples, result._with_predictions)
    )
    subjects = len(ranked_subjects(samples))
    steps = steps_of(samples) if subjects else None
    if not len(own):
        return steps, None
    weight = len(own) if weights is None else float(weights.sum())
    top = samples.top_k_accuracies() if subjects > 1 else {}
    return steps, PartitionCounts(
        _counts(decided),
        len(own),
        weight,
        {name: share * weight if weight else 0 for name, share in top.items()},
        samples.support(),
        None if steps is None else count_rows(steps, subjects, job.rows_per_task, seed=number),
    )


def merge_counts(given: Sequence[PartitionCounts | None]) -> PartitionCounts | None:
    if not (parts := [part for part in given if part is not None]):
        return None
    counts, samples, weights, within_top, support, row_counts = zip(*parts, strict=True)
    # A task must leave its input as it is, since Dask may run it again.
    merged = copy.deepcopy(counts[0])
    for other in counts[1:]:
        merged.add(other)
    return PartitionCounts(
        merged,
        sum(samples),
        sum(weights),
        {name: sum(part[name] for part in within_top) for name in within_top[0]},
        np.sum(support, axis=0),
        None if row_counts[0] is None else merge_row_counts(row_counts),
    )


def _counts(decided: Samples) -> LabelPairCounts | MultiLabelCounts:
    truth, predicted = decided.truth, np.asarray(decided.predicted)
    positions = tuple(range(len(decided.labels)))
    if truth.ndim == 1:
        return LabelPairCounts.of(
            Categorical(truth, positions), Categorical(predicted, positions), decided.weights
        )
    columns = SampleColumns(truth=truth, predicted=predicted, weights=decided.weights)
    return MultiLabelCounts.of(columns, DeclaredClasses(LabelOptions(labels=positions)))
