"""ROC AUC and AP from scores that lie on different workers.

Equal scores always share a score range. Each range says how much its points add to the areas under
the curve that ends just above it, and those gains add up to the whole.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Floats, running_total
from hitmiss.classification.ranking import Areas, ClassScores
from hitmiss.classification.samples import Samples
from hitmiss.distributed.dask.score_ranges import ClassGroup, to_score_ranges
from hitmiss.distributed.dask.tasks import Columns, fetch, reduce, shuffle, task
from hitmiss.metrics.average_precision import step_sum
from hitmiss.metrics.curves import Curve, RocCurve


def ranked_subjects(samples: Samples) -> list[int | None]:
    """The classes that have scores, then None for the micro average if the summary has one."""
    micro = [None] if samples.scored_classes and samples.headline_class is None else []
    return [*samples.scored_classes, *micro]


def steps_of(samples: Samples) -> Columns:
    """For each subject and score, the weight of its members and that of the others."""
    parts = []
    for subject, position in enumerate(ranked_subjects(samples)):
        curve = samples.ranking(position).curve()
        for member, total in ((True, curve.tp), (False, curve.fp)):
            weights = np.diff(total, prepend=0).astype(np.float64)
            rows = np.flatnonzero(weights)
            marks = np.full(len(rows), subject, np.int32), np.full(len(rows), member)
            parts.append((*marks, curve.thresholds[rows], weights[rows]))
    columns = map(np.concatenate, zip(*parts, strict=True))
    return dict(zip(("label", "member", "score", "weight"), columns, strict=True))


def areas_of(steps: Sequence[Any], groups: list[ClassGroup]) -> list[Areas]:
    """Each subject's areas, given the tasks that hold the steps."""
    plan = task(groups)
    (amounts,) = fetch(reduce(sum, [task(_amounts)(part, plan) for part in steps]))
    score_ranges = shuffle([task(to_score_ranges)(part, plan) for part in steps], len(amounts))
    sums = []
    for group in groups:
        # Only a group of one subject has several ranges, which must be told of each other.
        above = np.column_stack(list(map(running_total, amounts[list(group.score_ranges)].T)))
        whole = above[-1] if len(group.score_ranges) > 1 else None
        parts = zip(group.score_ranges, above, strict=False)
        gains = [
            task(_gains)(score_ranges[index], group.classes, top, whole) for index, top in parts
        ]
        sums.append(task(sum)(gains))
    # Before any point, ROC is the diagonal and AP is 0.
    areas = np.clip(np.vstack(fetch(*sums)) + Areas(roc_auc=0.5, ap=0), 0, 1)
    return list(map(Areas._make, areas.tolist()))


def _amounts(steps: Columns, groups: list[ClassGroup]) -> Array:
    """The weight of the members and of the others in each score range: (ranges, 2)."""
    cells = to_score_ranges(steps, groups)[1] * 2 + ~steps["member"]
    return np.bincount(cells, steps["weight"], 2 * groups[-1].score_ranges.stop).reshape(-1, 2)


def _gains(steps: Columns, subjects: range, above: Floats, whole: Floats | None) -> Floats:
    """What one score range adds to each subject's `Areas`."""
    # One order of adding weights, however the rows arrived.
    order = np.lexsort((steps["weight"], steps["member"], steps["label"]))
    starts = np.searchsorted(steps["label"][order], subjects[1:])
    gains = []
    for rows in np.split(order, starts):
        own = ClassScores(
            None, *(steps[name][rows] for name in ("score", "member", "weight"))
        ).curve()
        points = above[:, None] + np.hstack([np.zeros((2, 1)), [own.tp, own.fp]])
        end = points[:, -1] if whole is None else whole
        gains.append(np.subtract(_areas(points, end), _areas(points[:, :1], end)))
    return np.array(gains)


def _areas(points: Floats, end: Floats) -> Areas:
    """Under the first points of a curve, given as rows of TP and FP."""
    curve = Curve(None, -np.arange(points.shape[1], dtype=np.float64), points[0], points[1], end[0])
    return Areas(RocCurve._from_curve(curve, end[1]).auc, step_sum(curve))
