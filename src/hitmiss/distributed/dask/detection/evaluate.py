"""The entry point for a detector on Dask."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, emit_warnings, require_choice
from hitmiss.base.language import option, option_name
from hitmiss.base.progress import shows_progress
from hitmiss.detection.analysis.curves import assemble_summary
from hitmiss.detection.diagnosis.result_warnings import cap_warnings, unknown_class_warnings
from hitmiss.detection.options import DEFAULT_SCORE, ScoringOptions
from hitmiss.detection.protocols import Protocol, SizeRange
from hitmiss.detection.result import describe_settings
from hitmiss.distributed.dask.detection.buckets import (
    Overview,
    index_images,
    overview_of,
    to_buckets,
)
from hitmiss.distributed.dask.detection.counts import MatchJob, match_bucket, merge_counts
from hitmiss.distributed.dask.detection.listings import (
    listing_of,
    merge_listings,
    read_partition,
    stand_in,
)
from hitmiss.distributed.dask.detection.ranking import accumulate_groups, side_by_side
from hitmiss.distributed.dask.detection.result import ClusterDetectionResult
from hitmiss.distributed.dask.score_ranges import plan_groups
from hitmiss.distributed.dask.tables import open_table
from hitmiss.distributed.dask.tasks import (
    ROWS_PER_TASK,
    checked_rows,
    fetch,
    keep,
    reduce,
    running_on,
    shuffle,
    task,
    unzip,
)
from hitmiss.formats.class_names import read_names
from hitmiss.formats.detection.columns import ReadOptions
from hitmiss.formats.origin import Fields, Names, PathLike
from hitmiss.geometry.boxes import BOX_LAYOUTS
from hitmiss.geometry.rotated import ROTATED_LAYOUTS
from hitmiss.inputs.options import Score
from hitmiss.results.scored import threshold_warnings


@shows_progress("Evaluating on the cluster")
def evaluate_detection(
    truth: Any,
    predictions: Any,
    *,
    client: Any = None,
    rows_per_task: int = ROWS_PER_TASK,
    geometry: str | None = None,
    protocol: str = "coco",
    iou: float = 0.5,
    max_detections: int | Literal["auto"] | None = "auto",
    iou_thresholds: Sequence[float] | None = None,
    size_ranges: Mapping[str, SizeRange] | None = None,
    class_map: PathLike | Mapping[Any, Any] | None = None,
    classes: str | Iterable[Key] | None = None,
    class_agnostic: bool = False,
    min_size: float | None = None,
    score: Score = DEFAULT_SCORE,
    beta: float = 1.0,
    truth_boxes: str | None = None,
    pred_boxes: str | None = None,
    truth_fields: Fields | None = None,
    pred_fields: Fields | None = None,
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
        rows_per_task: About how many boxes one task handles, by default a million. It changes no
            figure.
        geometry: A cluster scores upright boxes. "box" says that those are meant, so that tables
            which hold more get no warning.
        protocol: "coco", "voc" or "voc07". The others need a single machine.
        iou: The overlap that a hit needs in the matrix and the counts.
        max_detections: How many predictions count per image and class, or None for all.
        iou_thresholds: The overlaps that AP averages over, in place of the protocol's.
        size_ranges: Name to lowest and highest area, in place of the protocol's.
        class_map: Old class name to new name or None, or a file of that.
        classes: The only classes to keep, after the map. "truth" keeps those that the truth has.
        class_agnostic: Whether all classes that are left count as one.
        min_size: Objects with less area than a square of this side, in pixels, are ignored.
        score: The threshold of the matrix: a number (by default 0.25), or class to number.
        beta: How much more recall matters than precision in the F-score.
        truth_boxes: The layout of the truth's boxes, such as `"xywh"`, if its columns do not say.
        pred_boxes: The same for the predictions.
        truth_fields: What the truth's columns hold, as in `hitmiss.read_truth`.
        pred_fields: The same for the predictions.
        class_offset: A number to add to the predictions' class ids.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.
        image_size: The width and height of every image, for boxes given in 0-1.

    Returns:
        A result with the figures and the matrix, but not the boxes behind them.
    """
    scoring = ScoringOptions(
        protocol=protocol,
        iou=iou,
        max_detections=max_detections,
        iou_thresholds=iou_thresholds,
        size_ranges=size_ranges,
        geometry=geometry,
        min_size=min_size,
        class_map=class_map,
        classes=classes,
        class_agnostic=class_agnostic,
        class_offset=class_offset,
    ).checked()
    rules, rows_per_task = scoring.rules(), checked_rows(rows_per_task)
    _require_supported(rules, geometry)
    # Workers need not see a file of names.
    names = None if names is None else read_names(names)
    shared: dict[str, Any] = {"names": names, "image_size": image_size}
    reading = [
        ReadOptions(
            predictions=False,
            box_format=_checked("truth_boxes", truth_boxes),
            fields=truth_fields,
            **shared,
        ),
        ReadOptions(
            predictions=True,
            box_format=_checked("pred_boxes", pred_boxes),
            fields=pred_fields,
            **shared,
        ),
    ]
    with running_on(client):
        sides, image_index = _read([truth, predictions], reading, rules, scoring, rows_per_task)
        (overview,) = fetch(task(overview_of)(image_index))
        if geometry is not None:
            warnings = tuple(warning for warning in overview.warnings if warning.code != "geometry")
            overview = overview._replace(warnings=warnings)
        result = _without_metrics(overview, rules, score, beta)
        job = MatchJob(rules, result._thresholds(), rows_per_task)
        matched = _match(sides, image_index, overview.buckets, job)
        # The workers can now drop each partition as soon as they have shuffled it.
        del sides, image_index
        result = _with_metrics(result, matched, job, overview)
    emit_warnings(result.warnings)
    return result


def _require_supported(protocol: Protocol, geometry: str | None) -> None:
    if geometry not in (None, "box"):
        raise _single_machine_only(option("geometry", geometry))
    if protocol.geometry != "box" or protocol.verified_by:
        raise _single_machine_only(option("protocol", protocol.name))


def _single_machine_only(given: str) -> InputError:
    return InputError(
        f"{given} needs a single machine. A cluster scores upright boxes under coco, voc or voc07."
    )


def _checked(keyword: str, box_format: str | None) -> str | None:
    if box_format in ROTATED_LAYOUTS:
        raise _single_machine_only(option(keyword, box_format))
    if box_format is not None:
        require_choice(option_name(keyword), box_format, BOX_LAYOUTS)
    return box_format


def _read(
    tables: list[Any],
    reading: list[ReadOptions],
    protocol: Protocol,
    scoring: ScoringOptions,
    rows_per_task: int,
) -> tuple[list[list[Any]], Any]:
    """Each side's partitions, read once and left with the workers, and the image index."""
    sides, listings, stand_ins, rules = [], [], [], task(protocol)
    for table, role, options in zip(tables, ("truth", "predictions"), reading, strict=True):
        (name, frames), shared = open_table(table, role), task(options)
        read = [
            task(read_partition)(frame, name, number, shared, rules)
            for number, frame in enumerate(frames)
        ]
        sides.append(keep(read))
        listings.append(reduce(merge_listings, list(map(task(listing_of), sides[-1]))))
        stand_ins.append(task(stand_in)(listings[-1], name, shared))
    return sides, keep([task(index_images)(stand_ins, listings, scoring, rows_per_task)])[0]


def _match(sides: list[list[Any]], image_index: Any, buckets: int, job: MatchJob) -> list[Any]:
    truths, predictions = (
        shuffle(
            [task(to_buckets)(partition, image_index, side) for partition in partitions], buckets
        )
        for side, partitions in enumerate(sides)
    )
    shared = task(job)
    return keep(
        [
            task(match_bucket)(truths[bucket], predictions[bucket], image_index, bucket, shared)
            for bucket in range(buckets)
        ]
    )


def _without_metrics(
    overview: Overview, protocol: Protocol, score: Score, beta: float
) -> ClusterDetectionResult:
    """It checks the threshold and beta before the long part begins."""
    return ClusterDetectionResult(
        _labels=overview.classes.labels,
        _described=describe_settings(protocol) | dict(overview.settings),
        _score=score,
        beta=beta,
        warnings=(),
    )


def _with_metrics(
    result: ClusterDetectionResult, matched: list[Any], job: MatchJob, overview: Overview
) -> ClusterDetectionResult:
    verdicts, bucket_counts = unzip(matched)
    (counts,) = fetch(reduce(merge_counts, bucket_counts))
    groups, protocol = plan_groups(counts.row_counts, job.rows_per_task), job.protocol
    by_group = fetch(*accumulate_groups(verdicts, groups, protocol, counts.support))
    by_size = list(map(side_by_side, zip(*by_group, strict=True)))
    summary = assemble_summary(protocol, by_size, counts.support[0], counts.found_early)
    _, labels, of_truth = overview.classes
    warnings = (
        *counts.diagnosis,
        *overview.warnings,
        *unknown_class_warnings(labels, of_truth, counts.predicted, counts.cells, result.score),
        *counts.repeats.warnings(),
        *protocol.warnings,
        *cap_warnings(counts.inputs["over_cap"], protocol),
        *threshold_warnings(result.score, lambda: np.array(overview.score_range)),
    )
    return replace(
        result,
        _summary=summary.metrics,
        _per_class=summary.per_class,
        _cells=counts.cells,
        _inputs=counts.inputs,
        warnings=warnings,
    )
