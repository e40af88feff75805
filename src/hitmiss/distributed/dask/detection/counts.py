"""Matching one bucket of images, and the counts that add up across buckets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.errors import InputWarning
from hitmiss.detection.analysis.cells import CellFinder
from hitmiss.detection.analysis.curves import found_within_caps
from hitmiss.detection.class_filter import filter_classes
from hitmiss.detection.diagnosis.mix_ups import diagnose
from hitmiss.detection.diagnosis.result_warnings import Repeats, find_repeats, merge_repeats
from hitmiss.detection.matching import match_scene
from hitmiss.detection.prepare import join_sides
from hitmiss.detection.protocols import Protocol
from hitmiss.detection.result import count_inputs
from hitmiss.distributed.dask.detection.buckets import ImageIndex, bucket_columns
from hitmiss.distributed.dask.detection.ranking import verdicts_of
from hitmiss.distributed.dask.score_ranges import RowCounts, count_rows, merge_row_counts
from hitmiss.distributed.dask.tasks import Columns
from hitmiss.metrics.confusion import Cells, count_cells


class MatchJob(NamedTuple):
    protocol: Protocol
    thresholds: Floats
    rows_per_task: int


class MatchCounts(NamedTuple):
    cells: Cells
    support: Ints
    """(size ranges, classes)."""
    found_early: Ints
    inputs: dict[str, int]
    row_counts: RowCounts
    predicted: Ints
    """Each class's predictions."""
    repeats: Repeats
    diagnosis: tuple[InputWarning, ...]


def match_bucket(
    truths: Columns, predictions: Columns, image_index: ImageIndex, bucket: int, job: MatchJob
) -> tuple[Columns, MatchCounts]:
    """The verdict on each prediction, which needs no box any more, and the counts."""
    true = bucket_columns(truths, image_index, 0, bucket)
    predicted = bucket_columns(predictions, image_index, 1, bucket)
    scene = join_sides(
        true,
        predicted,
        image_index.options,
    )
    table = image_index.overview.classes
    # The diagnosis looks at a sample, for which one bucket serves.
    diagnosis = diagnose(scene, true, predicted, table.groups()) if bucket == 0 else ()
    scene = filter_classes(scene, table)
    match, classes = match_scene(scene, job.protocol), len(scene.labels)
    sizes = len(job.protocol.size_ranges) if image_index.overview.in_pixels else 1
    verdicts = verdicts_of(match, sizes, int(image_index.bucket_starts[bucket]))
    return verdicts, MatchCounts(
        CellFinder(match).cells(job.thresholds),
        np.array([match.support(size) for size in range(sizes)]),
        found_within_caps(match),
        count_inputs(match, job.thresholds),
        count_rows(verdicts, classes, job.rows_per_task, seed=bucket),
        np.bincount(scene.predictions.label, minlength=classes),
        find_repeats(scene),
        diagnosis,
    )


def merge_counts(parts: Sequence[MatchCounts]) -> MatchCounts:
    cells, support, found_early, inputs, row_counts, per_class, repeats, _ = zip(
        *parts, strict=True
    )
    truth, predicted, amounts = map(np.concatenate, zip(*cells, strict=True))
    return MatchCounts(
        count_cells(truth, predicted, support[0].shape[1] + 1, amounts),
        np.sum(support, axis=0),
        np.sum(found_early, axis=0),
        {name: sum(counts[name] for counts in inputs) for name in inputs[0]},
        merge_row_counts(row_counts),
        np.sum(per_class, axis=0),
        merge_repeats(repeats),
        parts[0].diagnosis,
    )
