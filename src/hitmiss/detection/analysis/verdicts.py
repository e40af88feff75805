"""AP from several matches, each on its own images, whose predictions never meet in one place.

A prediction's verdict says where it is a hit and where it is false. The verdicts of all matches are
cut into score ranges. Each range counts the false positives above each of its hits, so only the
hits of a class have to meet.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints, falling_order, running_total, stable_order
from hitmiss.detection.analysis.curves import Accumulated, accumulate, size_ranges_of
from hitmiss.detection.matching import Match
from hitmiss.detection.protocols import Protocol
from hitmiss.metrics.average_precision import Hits


class RangeHits(NamedTuple):
    """A score range's hits at one IoU threshold and in one size range."""

    starts: Ints
    fp: Array
    false: int
    """All its false positives, which rank above every hit of the next range."""


def verdicts(match: Match, cap: int | None) -> dict[str, Array]:
    """List the predictions class by class, best first, with their `label` and `score`.

    Bit `t` of the columns `hit<size range>` and `false<size range>` is for AP's IoU threshold `t`.
    `within_cap` goes by `cap`. Only all matches together show whether that cap is lifted.
    """
    predictions, ious = match.scene.predictions, match.protocol.ap_ious
    bits = np.min_scalar_type((1 << len(ious)) - 1).type
    every_bit = bits((1 << len(ious)) - 1)
    columns: dict[str, Array] = {
        "label": predictions.label.astype(np.int32),
        "score": predictions.score,
        "within_cap": match.ranking.within(cap),
    }
    for size in size_ranges_of(match):
        # A prediction may have several pairs, of which one is matched at each threshold.
        matched = (match.matched[size] & np.uint64(every_bit)).astype(bits)
        hit, taken = np.zeros((2, len(predictions)), bits)
        np.bitwise_or.at(taken, match.pairs.prediction, matched)
        np.bitwise_or.at(hit, match.pairs.prediction, matched * match.counts_as_hit(size))
        false = match.false_if_unmatched[size] * (every_bit ^ taken)
        columns |= {f"hit{size}": hit, f"false{size}": false}
    return {name: values[match.ranking.by_class] for name, values in columns.items()}


def find_hits(
    rows: Mapping[str, Any], classes: range, sizes: int, protocol: Protocol
) -> list[list[RangeHits]]:
    """Rank one score range, and find its hits in each size range at each IoU threshold.

    `rows` are verdicts of some `classes`. Those of equal score stand in the order of their images.
    """
    label = np.asarray(rows["label"]) - classes.start
    order = falling_order(np.asarray(rows["score"]))
    if protocol.cap_per_image_and_class:
        order = order[np.asarray(rows["within_cap"])[order]]
    order = order[stable_order(label[order])]
    class_starts = running_total(np.bincount(label[order], minlength=len(classes)))

    def in_size_range(size: int) -> Iterator[RangeHits]:
        hit, false = (np.asarray(rows[f"{name}{size}"])[order] for name in ("hit", "false"))
        for position in range(len(protocol.ap_ious)):
            bit = hit.dtype.type(1 << position)
            found, above = np.flatnonzero(hit & bit != 0), running_total(false & bit != 0)
            starts = np.searchsorted(found, class_starts)
            fp = above[found] - np.repeat(above[class_starts[:-1]], np.diff(starts))
            yield RangeHits(starts, fp.astype(np.uint32), int(above[-1]))

    return [list(in_size_range(size)) for size in range(sizes)]


def accumulate_ranges(
    score_ranges: list[list[list[RangeHits]]], classes: range, support: Ints, protocol: Protocol
) -> list[Accumulated]:
    """Give some classes' figures in each size range. Only a lone class has several score ranges."""
    by_size = []
    for size, truths in zip(zip(*score_ranges, strict=True), support, strict=True):
        accumulated = accumulate(protocol, map(_end_to_end, zip(*size, strict=True)), truths)
        by_size.append(accumulated._replace(classes=accumulated.classes + classes.start))
    return by_size


def side_by_side(groups: Sequence[Accumulated]) -> Accumulated:
    """Join one size range's figures for all classes. The memory order decides AP's last bit."""
    with_truth = [group for group in groups if len(group.classes)] or groups[:1]
    columns = (np.concatenate(parts, axis=-1) for parts in zip(*with_truth, strict=True))
    return Accumulated._make(map(np.ascontiguousarray, columns))


def _end_to_end(score_ranges: Sequence[RangeHits]) -> Hits:
    above = running_total(np.array([part.false for part in score_ranges]))
    fp = np.concatenate([part.fp + above[index] for index, part in enumerate(score_ranges)])
    starts = np.sum([part.starts for part in score_ranges], axis=0)
    return Hits(starts, np.ones(len(fp), np.int64), fp)
