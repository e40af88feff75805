"""Non-maximum suppression (NMS) of a scene's predictions, at a given overlap or at the best one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import (
    Flags,
    Floats,
    Ints,
    falling_order,
    running_total,
    stable_order,
    starts_run,
)
from hitmiss.base.errors import InputError
from hitmiss.base.progress import track
from hitmiss.detection.analysis.curves import summarize, threshold_curve
from hitmiss.detection.matching import match_scene
from hitmiss.detection.protocols import Protocol
from hitmiss.detection.scene import Scene
from hitmiss.geometry.search import TooManyPairs, overlapping_pairs
from hitmiss.geometry.shapes import Pairs, Search, Shapes
from hitmiss.report.table import Table

_TRIED = (0.1, 0.2, 0.3, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8, 0.9, 1.0)
_BLOCK_ROWS = 1 << 13


def with_nms(scene: Scene, iou: float) -> Scene:
    """Drop each prediction that overlaps a better, kept one of its image and class above `iou`."""
    return _keeping(scene, _kept_at(scene, [iou])[0])


def with_best_nms(scene: Scene, protocol: Protocol) -> tuple[Scene, Table]:
    """Apply the NMS with the best AP, of equals the mildest, and give the figures of each trial."""
    kept, protocol = _kept_at(scene, _TRIED), replace(protocol, named_sizes=())
    figures: list[tuple[float, float]] = []
    for index, flags in enumerate(track(kept, "Trying NMS", len(kept))):
        if index and np.array_equal(flags, kept[index - 1]):
            figures.append(figures[-1])
            continue
        match = match_scene(_keeping(scene, flags), protocol)
        best_f1 = threshold_curve(match, None).f1.max(initial=0)
        figures.append((summarize(match).metrics["ap"], best_f1))
    ap, f1 = np.array(figures).T
    best = int(np.argsort(ap, kind="stable")[-1])
    trials = Table({"nms": np.array(_TRIED), "predictions": kept.sum(1), "ap": ap, "best_f1": f1})
    return _keeping(scene, kept[best]).with_decisions({"best_nms": _TRIED[best]}), trials


def _keeping(scene: Scene, kept: Flags) -> Scene:
    return replace(scene, predictions=scene.predictions.where(kept))


def _kept_at(scene: Scene, ious: Sequence[float]) -> Flags:
    """(ious, predictions): those that NMS keeps. Each overlap is measured once for all values."""
    if not scene.has_scores:
        raise InputError(
            "--nms keeps the best predictions, but these have no scores. Leave it out."
        )
    groups, order = scene.groups(scene.predictions), falling_order(scene.predictions.score)
    order = order[stable_order(groups[order])]
    kept = np.ones((len(ious), len(order)), bool)
    # Blocks of whole groups bound the memory: before any NMS, a prediction overlaps many.
    starts = np.flatnonzero(starts_run(groups[order]))
    blocks = np.split(order, starts[starts_run(starts // _BLOCK_ROWS)])[1:]
    for rows in track(blocks, "Finding overlaps", len(blocks)):
        pairs = _overlaps(scene, rows, min(ious))
        for flags, iou in zip(kept, ious, strict=True):
            flags[rows] = _survivors(pairs.take(pairs.iou > iou), len(rows))
    return kept


def _overlaps(scene: Scene, rows: Ints, min_iou: float) -> Pairs:
    """Pair each of these ranked predictions with the better ones, which stand as its truths."""
    found = scene.predictions.take(rows)
    groups = running_total(starts_run(scene.groups(found)))[1:]
    truths, areas = found.shapes, found.area
    if truths.has_joints:
        truths, areas = _as_true_poses(truths, scene.settings["sigmas"])
    try:
        pairs = overlapping_pairs(found.shapes, truths, Search(groups, groups, areas, min_iou))
    except TooManyPairs as error:
        raise InputError(
            "Too many predictions overlap for --nms. Leave out those with the lowest scores."
        ) from error
    pairs = pairs.take(pairs.truth < pairs.prediction)
    return pairs._replace(iou=np.minimum(pairs.iou, 1))


def _as_true_poses(poses: Any, sigmas: Sequence[float]) -> tuple[Shapes, Floats]:
    """Give predicted poses what OKS needs of a truth: sigmas, labelled joints, and areas."""
    # Some models write a missing joint as 0, 0, 0, and others give every joint the visibility 0.
    is_given = poses.visibility > 0
    is_given |= ~is_given.any(axis=1, keepdims=True)
    truths = replace(poses, sigmas=sigmas, visibility=1.0 * is_given, stated_counts=None)
    bounds = truths.visible_bounds()
    return truths, (bounds[:, 2:] - bounds[:, :2]).prod(axis=1)


def _survivors(pairs: Pairs, count: int) -> Flags:
    """Run greedy NMS in rounds. One that no better one overlaps is kept, and drops the worse."""
    kept, (worse, better, _iou) = np.ones(count, bool), pairs
    while len(worse):
        is_threatened = np.zeros(count, bool)
        is_threatened[worse] = True
        kept[worse[~is_threatened[better]]] = False
        is_open = kept[worse] & kept[better]
        worse, better = worse[is_open], better[is_open]
    return kept
