"""A detector's curves, read off the match."""

import numpy as np

from hitmiss.base.arrays import Ints, count_earlier_equals
from hitmiss.base.categorical import Key
from hitmiss.detection.matching import Match, verified_groups
from hitmiss.detection.protocols import ALL_SIZES
from hitmiss.detection.scene import Objects
from hitmiss.metrics.curves import Curve, RocCurve, sweep


def threshold_curve(match: Match, label: int | None) -> Curve:
    """One class's curve, or the micro average's."""
    rows = _predictions_of(match, label)
    rows = rows[match.is_hit[rows] | match.is_false[rows]]
    support = match.support().sum() if label is None else match.support()[label]
    points = sweep(match.scene.predictions.score[rows], match.is_hit[rows])
    return Curve(_name(match, label), *points, int(support))


def image_roc(match: Match, label: int | None) -> RocCurve:
    """Each image and class is a sample: is the class there, and what is its best score there.

    A sample is left out where the class has only ignored objects, or was not checked.
    """
    scene, classes = match.scene, len(match.scene.labels)

    def samples_of(objects: Objects, rows: Ints | slice) -> Ints:
        images = objects.image[rows]
        return images * classes + objects.label[rows] if label is None else images

    of_class = slice(None) if label is None else np.flatnonzero(scene.truths.label == label)
    groups = samples_of(scene.truths, of_class)
    present = np.unique(groups[~match.ignored_truths[ALL_SIZES][of_class]])
    annotated = np.unique(groups)
    rows = _predictions_of(match, label)
    if match.protocol.min_size:
        rows = rows[match.is_hit[rows] | match.false_if_unmatched[ALL_SIZES][rows]]
        rows = rows[count_earlier_equals(samples_of(scene.predictions, rows)) == 0]
    else:
        rows = rows[match.place[rows] == 0]
    predicted = samples_of(scene.predictions, rows)
    positive = np.isin(predicted, present)
    counted = positive | ~np.isin(predicted, annotated)
    points = sweep(scene.predictions.score[rows[counted]], positive[counted])
    samples = len(scene.images) * (classes if label is None else 1)
    if match.protocol.verified_by:
        verified = verified_groups(scene) % classes
        samples = len(verified) if label is None else int(np.count_nonzero(verified == label))
    return RocCurve(_name(match, label), *points, len(present), samples - len(annotated))


def _predictions_of(match: Match, label: int | None) -> Ints:
    if label is None:
        return match.ranking.order
    order, starts = match.by_class
    return order[starts[label] : starts[label + 1]]


def _name(match: Match, label: int | None) -> Key | None:
    return None if label is None else match.scene.labels[label]
