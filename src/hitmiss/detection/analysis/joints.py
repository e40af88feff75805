"""Which joint of a pose is weak."""

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputError
from hitmiss.base.options import option
from hitmiss.detection.analysis.cells import kept_at
from hitmiss.detection.matching.match import Match
from hitmiss.metrics.rates import ratio
from hitmiss.report.table import Table


def joint_table(match: Match, thresholds: Floats) -> Table:
    """Each joint's mean similarity, over the hits whose truth has that joint labelled."""
    from hitmiss.geometry.keypoints import Keypoints

    truths, predicted = match.scene.truths, match.scene.predictions.shapes
    if not isinstance(true := truths.shapes, Keypoints) or not isinstance(predicted, Keypoints):
        raise InputError(
            f"Only poses have joints. Evaluate with {option('geometry', 'keypoints')}."
        )
    hits = match.hits.take(kept_at(match, thresholds)[match.hits.prediction])
    is_labelled, sums = true.visibility[hits.truth] > 0, np.zeros(true.joints)
    if len(hits.truth):
        similarities = predicted.similarities(hits.prediction, true, hits.truth, truths.area)
        sums = (similarities * is_labelled).sum(axis=0)
    counts = is_labelled.sum(axis=0)
    return Table(
        {"joint": list(true.joint_names), "count": counts, "similarity": ratio(sums, counts)}
    )
