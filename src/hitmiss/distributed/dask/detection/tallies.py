"""Matching one bucket of images, and the counts that add up across buckets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.errors import Notice
from hitmiss.detection.analysis.cells import entries_at
from hitmiss.detection.analysis.summary import found_within_caps
from hitmiss.detection.inputs.diagnosis import diagnose
from hitmiss.detection.inputs.join import join
from hitmiss.detection.matching.match import match_scene
from hitmiss.detection.protocols.rules import Protocol
from hitmiss.detection.result import count_inputs
from hitmiss.distributed.dask.detection.buckets import Catalogue, bucket_columns
from hitmiss.distributed.dask.detection.ranking import verdicts_of
from hitmiss.distributed.dask.stretches import Census, merge_censuses, take_census
from hitmiss.distributed.dask.tasks import Columns
from hitmiss.metrics.confusion import Cells, count_cells


class Job(NamedTuple):
    protocol: Protocol
    thresholds: Floats
    rows_per_task: int


class Tallies(NamedTuple):
    cells: Cells
    support: Ints
    """(size ranges, classes)."""
    found_early: Ints
    inputs: dict[str, int]
    census: Census
    diagnosis: tuple[Notice, ...]


def match_bucket(
    truths: Columns, predictions: Columns, catalogue: Catalogue, bucket: int, job: Job
) -> tuple[Columns, Tallies]:
    """The verdict on each prediction, which needs no box any more, and the counts."""
    true = bucket_columns(truths, catalogue, 0, bucket)
    predicted = bucket_columns(predictions, catalogue, 1, bucket)
    scene = join(true, predicted, class_offset=catalogue.class_offset)
    # The diagnosis looks at a sample, for which one bucket serves.
    diagnosis = diagnose(scene, true, predicted) if bucket == 0 else ()
    match, classes = match_scene(scene, job.protocol), len(scene.labels)
    sizes = len(job.protocol.size_ranges) if catalogue.outline.in_pixels else 1
    verdicts = verdicts_of(match, sizes, int(catalogue.bucket_starts[bucket]))
    return verdicts, Tallies(
        entries_at(match, job.thresholds).cells(classes),
        np.array([match.support(size) for size in range(sizes)]),
        found_within_caps(match),
        count_inputs(match, job.thresholds),
        take_census(verdicts, classes, job.rows_per_task, seed=bucket),
        diagnosis,
    )


def merge_tallies(parts: Sequence[Tallies]) -> Tallies:
    cells, support, found_early, inputs, censuses, _ = zip(*parts, strict=True)
    truth, predicted, amounts = map(np.concatenate, zip(*cells, strict=True))
    return Tallies(
        count_cells(truth, predicted, support[0].shape[1] + 1, amounts),
        np.sum(support, axis=0),
        np.sum(found_early, axis=0),
        {name: sum(counts[name] for counts in inputs) for name in inputs[0]},
        merge_censuses(censuses),
        parts[0].diagnosis,
    )
