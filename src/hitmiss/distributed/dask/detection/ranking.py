"""AP from predictions that were matched on different workers.

AP needs each class's predictions in one order. That order is cut into score ranges that fit a task.
Each range counts the false positives above each of its hits, so only the hits of a class, with
no box, ever meet in one place.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints, falling_order, running_total, stable_order
from hitmiss.detection.analysis.curves import Accumulated, accumulate
from hitmiss.detection.matching import Match
from hitmiss.detection.protocols import Protocol
from hitmiss.distributed.dask.score_ranges import ClassGroup, to_score_ranges
from hitmiss.distributed.dask.tasks import Columns, shuffle, task
from hitmiss.metrics.average_precision import Hits


class _RangeHits(NamedTuple):
    """A score range's hits at one IoU threshold and in one size range."""

    starts: Ints
    fp: Array
    false: int
    """All its false positives, which rank above every hit of the next range."""


def verdicts_of(match: Match, sizes: int, first_image: int) -> Columns:
    """The predictions by class. Bit `t` of `hit<size>` and `false<size>` is for AP's IoU `t`."""
    predictions, ious = match.scene.predictions, match.protocol.ap_ious
    every_bit = np.min_scalar_type((1 << len(ious)) - 1).type((1 << len(ious)) - 1)
    columns: Columns = {
        "label": predictions.label.astype(np.int32),
        "score": predictions.score,
        "image": (predictions.image + first_image).astype(np.uint32),
        "place": match.place.astype(np.int32),
    }
    for size in range(sizes):
        false = match.false_if_unmatched[size] * every_bit
        hit = np.zeros_like(false)
        for position, iou in enumerate(ious):
            matched, bit = (
                match.pairs.take(match.matched_at(iou, size)),
                hit.dtype.type(1 << position),
            )
            false[matched.prediction] &= ~bit
            hit[matched.prediction[~match.ignored_truths[size][matched.truth]]] |= bit
        columns |= {f"hit{size}": hit, f"false{size}": false}
    return {name: values[match.ranking.by_class] for name, values in columns.items()}


def accumulate_groups(
    verdicts: Sequence[Any], groups: list[ClassGroup], protocol: Protocol, support: Ints
) -> list[Any]:
    """A task per group, which gives its `Accumulated` for each row of `support`."""
    plan, rules, ious = task(groups), task(protocol), len(protocol.ap_ious)
    addressed = [task(to_score_ranges)(part, plan) for part in verdicts]
    score_ranges = shuffle(addressed, groups[-1].score_ranges.stop)
    return [
        task(_accumulate_group)(
            [
                task(_rank)(score_ranges[index], group.classes, len(support), ious)
                for index in group.score_ranges
            ],
            rules,
            support[:, group.classes.start : group.classes.stop],
            group.classes.start,
        )
        for group in groups
    ]


def side_by_side(groups: Sequence[Accumulated]) -> Accumulated:
    """One size range's figures for all classes. The memory order decides AP's last bit."""
    with_truth = [group for group in groups if len(group.classes)] or groups[:1]
    columns = (np.concatenate(parts, axis=-1) for parts in zip(*with_truth, strict=True))
    classes, precision, recall = map(np.ascontiguousarray, columns)
    return Accumulated(classes, precision, recall)


def _rank(verdicts: Columns, classes: range, sizes: int, ious: int) -> list[list[_RangeHits]]:
    """Put one score range in order, and find its hits in each size range at each IoU threshold."""
    label, place = verdicts["label"].astype(np.int64) - classes.start, verdicts["place"]
    order = stable_order(verdicts["image"].astype(np.int64) * (place.max(initial=0) + 1) + place)
    order = order[falling_order(verdicts["score"][order])]
    order = order[stable_order(label[order])]
    starts = running_total(np.bincount(label, minlength=len(classes)))
    return [
        list(_hits(verdicts[f"hit{size}"][order], verdicts[f"false{size}"][order], starts, ious))
        for size in range(sizes)
    ]


def _hits(hit: Array, false: Array, class_starts: Ints, ious: int) -> Iterator[_RangeHits]:
    for position in range(ious):
        bit = hit.dtype.type(1 << position)
        rows, above = np.flatnonzero(hit & bit != 0), running_total(false & bit != 0)
        starts = np.searchsorted(rows, class_starts)
        fp = above[rows] - np.repeat(above[class_starts[:-1]], np.diff(starts))
        yield _RangeHits(starts, fp.astype(np.uint32), int(above[-1]))


def _accumulate_group(
    score_ranges: list[list[list[_RangeHits]]], protocol: Protocol, support: Ints, first_class: int
) -> list[Accumulated]:
    by_size = []
    for size, truths in zip(zip(*score_ranges, strict=True), support, strict=True):
        accumulated = accumulate(protocol, map(_end_to_end, zip(*size, strict=True)), truths)
        by_size.append(accumulated._replace(classes=accumulated.classes + first_class))
    return by_size


def _end_to_end(score_ranges: Sequence[_RangeHits]) -> Hits:
    """Several score ranges are always those of one class."""
    above = running_total(np.array([part.false for part in score_ranges]))
    fp = np.concatenate([part.fp + above[index] for index, part in enumerate(score_ranges)])
    starts = np.sum([part.starts for part in score_ranges], axis=0)
    return Hits(starts, np.ones(len(fp), np.int64), fp)
