"""The entry point for a detector on Dask."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from hitmiss.base.errors import announce, require_choice
from hitmiss.detection.analysis.summary import assemble_summary
from hitmiss.detection.evaluate import checked_offset
from hitmiss.detection.protocols.options import DEFAULT_CAP, make_protocol
from hitmiss.detection.protocols.rules import Protocol, SizeRange
from hitmiss.detection.result import DEFAULT_SCORE, cut_notices, describe_settings
from hitmiss.distributed.dask.detection.buckets import (
    Outline,
    make_catalogue,
    outline_of,
    to_buckets,
)
from hitmiss.distributed.dask.detection.listings import (
    listing_of,
    merge_listings,
    read_partition,
    stand_in,
)
from hitmiss.distributed.dask.detection.ranking import accumulate_groups, side_by_side
from hitmiss.distributed.dask.detection.result import ClusterDetectionResult
from hitmiss.distributed.dask.detection.tallies import Job, match_bucket, merge_tallies
from hitmiss.distributed.dask.stretches import plan_groups
from hitmiss.distributed.dask.tables import open_table
from hitmiss.distributed.dask.tasks import (
    ROWS_PER_TASK,
    checked_rows,
    deal,
    fetch,
    keep,
    reduce,
    running_on,
    task,
)
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.names import read_names
from hitmiss.formats.options import Names
from hitmiss.geometry.layouts import BOX_FORMATS
from hitmiss.results.result import Score


def evaluate_detection(
    truth: Any,
    predictions: Any,
    *,
    client: Any = None,
    rows_per_task: int = ROWS_PER_TASK,
    protocol: str = "coco",
    iou: float = 0.5,
    max_detections: int | None = DEFAULT_CAP,
    iou_thresholds: Sequence[float] | None = None,
    size_ranges: Mapping[str, SizeRange] | None = None,
    score: Score = DEFAULT_SCORE,
    beta: float = 1.0,
    truth_boxes: str | None = None,
    pred_boxes: str | None = None,
    class_offset: int | None = None,
    names: Names | None = None,
    image_size: tuple[float, float] | str | None = None,
) -> ClusterDetectionResult:
    """A detector's summary, per-class figures and matrix at `score`, worked out on Dask.

    Args:
        truth: A Parquet file, a folder or glob of them, or a Dask data frame, with a row per box.
            An image's rows may lie in any partitions.
        predictions: The same, with scores.
        client: A `distributed.Client`; by default, whatever Dask would use.
        rows_per_task: About how many boxes one task handles. It changes no figure.

    The other keywords are those of `hitmiss.evaluate_detection`.
    """
    rules = make_protocol(protocol, iou, max_detections, iou_thresholds, size_ranges)
    rows_per_task, offset = checked_rows(rows_per_task), checked_offset(class_offset)
    # Workers need not see a file of names.
    names = None if names is None else read_names(names)
    shared: dict[str, Any] = {"names": names, "image_size": image_size}
    reading = [
        ReadOptions(predictions=False, box_format=_checked("truth_boxes", truth_boxes), **shared),
        ReadOptions(predictions=True, box_format=_checked("pred_boxes", pred_boxes), **shared),
    ]
    with running_on(client):
        sides, catalogue = _read([truth, predictions], reading, offset, rows_per_task)
        (outline,) = fetch(task(outline_of)(catalogue))
        result = _without_figures(outline, rules, score, beta)
        job = Job(rules, result._thresholds(), rows_per_task)
        matched = _match(sides, catalogue, outline.buckets, job)
        # The workers can now drop each partition as soon as they have dealt it out.
        del sides, catalogue
        result = _with_figures(result, matched, job)
    announce(result.warnings)
    return result


def _checked(keyword: str, box_format: str | None) -> str | None:
    if box_format is not None:
        require_choice(keyword, box_format, BOX_FORMATS)
    return box_format


def _read(
    tables: list[Any], reading: list[ReadOptions], offset: int | None, rows_per_task: int
) -> tuple[list[list[Any]], Any]:
    """Each side's partitions, read once and left with the workers, and the catalogue."""
    sides, listings, stand_ins = [], [], []
    for table, role, options in zip(tables, ("truth", "predictions"), reading, strict=True):
        (name, frames), shared = open_table(table, role), task(options)
        read = [task(read_partition)(frame, name, at, shared) for at, frame in enumerate(frames)]
        sides.append(keep(read))
        listings.append(reduce(merge_listings, list(map(task(listing_of), sides[-1]))))
        stand_ins.append(task(stand_in)(listings[-1], name, shared))
    return sides, keep([task(make_catalogue)(stand_ins, listings, offset, rows_per_task)])[0]


def _match(sides: list[list[Any]], catalogue: Any, buckets: int, job: Job) -> list[Any]:
    truths, predictions = (
        deal([task(to_buckets)(partition, catalogue, side) for partition in partitions], buckets)
        for side, partitions in enumerate(sides)
    )
    shared = task(job)
    return keep(
        [
            task(match_bucket)(truths[at], predictions[at], catalogue, at, shared)
            for at in range(buckets)
        ]
    )


def _without_figures(
    outline: Outline, protocol: Protocol, score: Score, beta: float
) -> ClusterDetectionResult:
    """It checks the threshold and beta before the long part begins."""
    return ClusterDetectionResult(
        _labels=outline.labels,
        _described=describe_settings(protocol) | dict(outline.settings),
        _score=score,
        beta=beta,
        warnings=(*outline.notices, *protocol.notices),
    )


def _with_figures(
    result: ClusterDetectionResult, matched: list[Any], job: Job
) -> ClusterDetectionResult:
    verdicts, counts = (list(map(task(itemgetter(at)), matched)) for at in range(2))
    (tallies,) = fetch(reduce(merge_tallies, counts))
    groups, protocol = plan_groups(tallies.census, job.rows_per_task), job.protocol
    by_group = fetch(*accumulate_groups(verdicts, groups, protocol, tallies.support))
    by_size = list(map(side_by_side, zip(*by_group, strict=True)))
    summary = assemble_summary(protocol, by_size, tallies.support[0], tallies.found_early)
    cut = cut_notices(tallies.inputs["over_cap"], protocol)
    return replace(
        result,
        _summary=summary.metrics,
        _per_class=summary.per_class,
        _cells=tallies.cells,
        _inputs=tallies.inputs,
        warnings=(*tallies.diagnosis, *result.warnings, *cut),
    )
