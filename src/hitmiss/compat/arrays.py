"""pycocotools' three arrays, and its summary of them, from one match."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputError
from hitmiss.detection.analysis.summary import HitFinder, accumulate
from hitmiss.detection.matching.match import Match
from hitmiss.metrics.average_precision import hits_needed

UNDEFINED = -1.0


def eval_arrays(match: Match, caps: Sequence[int], classes: int) -> dict[str, Floats]:
    """Each is by IoU threshold, then recall point (but for `recall`), class, size range and cap."""
    protocol, finder = match.protocol, HitFinder(match)
    points = np.array(protocol.ap_rule.recall_points)
    shape = len(protocol.ap_ious), len(points), len(match.scene.labels), len(protocol.size_ranges)
    precision, scores = np.full((2, *shape, len(caps)), UNDEFINED)
    recall = precision[:, 0].copy()
    pair_scores = match.scene.predictions.score[match.pairs.prediction]
    for size, column in np.ndindex(precision.shape[-2:]):
        support, found = match.support(size), list(finder.hits_and_pairs(size, cap=caps[column]))
        counted, precisions, recalls = accumulate(protocol, (hits for hits, _ in found), support)
        precision[:, :, counted, size, column], recall[:, counted, size, column] = (
            precisions,
            recalls,
        )
        needed = hits_needed(support, points)
        for threshold, (hits, pairs) in enumerate(found):
            rows = hits.starts[:-1, None] + needed - 1
            rows[rows >= hits.starts[1:, None]] = -1
            at_points = np.append(pair_scores[pairs], 0)[rows]
            at_points[:, points == 0] = _best_scores(match)[:, None]
            scores[threshold, :, :, size, column][:, counted] = at_points[counted].T
    return {
        "precision": precision[:, :, :classes],
        "recall": recall[:, :classes],
        "scores": scores[:, :, :classes],
    }


def _best_scores(match: Match) -> Floats:
    """Recall 0 is reached at a class's first prediction, whatever became of it."""
    order, starts = match.by_class
    best, predicted = np.zeros(len(starts) - 1), np.flatnonzero(np.diff(starts))
    best[predicted] = match.scene.predictions.score[order[starts[predicted]]]
    return best


class Stat(NamedTuple):
    """One line of the summary."""

    array: str
    cap: int
    iou: float | None = None
    size: str = "all"

    def value(self, arrays: dict[str, Any], params: Any) -> float:
        values = arrays[self.array]
        if self.iou is not None:
            values = values[np.asarray(params.iouThrs) == self.iou]
        sizes = [index for index, name in enumerate(params.areaRngLbl) if name == self.size]
        caps = [index for index, cap in enumerate(params.maxDets) if cap == self.cap]
        if not sizes or not caps or sizes[0] >= values.shape[-2]:
            return UNDEFINED
        values = values[..., sizes, caps]
        defined = values[values > UNDEFINED]
        return float(defined.mean()) if len(defined) else UNDEFINED

    def line(self, value: float, params: Any) -> str:
        title, short = ("Precision", "AP") if self.array == "precision" else ("Recall", "AR")
        ious = [self.iou] if self.iou else [params.iouThrs[0], params.iouThrs[-1]]
        return (
            f" Average {title:<10} ({short}) @[ IoU={':'.join(f'{iou:.2f}' for iou in ious):<9} | "
            f"area={self.size:>6} | maxDets={self.cap:>3} ] = {value:.3f}"
        )


def stats_of(params: Any) -> Iterator[Stat]:
    if params.iouType == "keypoints":
        for array in ("precision", "recall"):
            yield from (Stat(array, 20, iou) for iou in (None, 0.5, 0.75))
            yield from (Stat(array, 20, size=size) for size in ("medium", "large"))
        return
    caps, sizes = params.maxDets, ("small", "medium", "large")
    if len(caps) < 3:
        raise InputError(
            f"summarize() needs three params.maxDets, such as [1, 10, 100], not {caps}."
        )
    yield Stat("precision", 100 if 100 in caps else max(caps))
    yield from (Stat("precision", caps[2], iou) for iou in (0.5, 0.75))
    yield from (Stat("precision", caps[2], size=size) for size in sizes)
    yield from (Stat("recall", cap) for cap in caps[:3])
    yield from (Stat("recall", caps[2], size=size) for size in sizes)
