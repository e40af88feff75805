"""Which objects a protocol judges at all, and what the truth's marks mean under it."""

from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.sorting import count_earlier_equals, falling_order
from hitmiss.detection.inputs.scene import LeftOut, Rows, Scene
from hitmiss.detection.protocols.rules import Protocol


def select(scene: Scene, protocol: Protocol) -> Scene:
    """Without the rows that the protocol drops, of which LVIS has millions. They are counted."""
    truths, predictions = scene.truths, scene.predictions
    if protocol.crowds == "ordinary":
        truths = replace(truths, iscrowd=np.zeros(len(truths), bool))
    if protocol.honours_ignore:
        truths = replace(truths, difficult=truths.difficult | truths.ignore)
    if protocol.drops == "no area":
        truths = truths.take(np.flatnonzero(truths.area > 0))
    scene = replace(scene, truths=truths)
    if protocol.cap_scope == "image and class" and not protocol.verified_by and not protocol.drops:
        return scene
    over_cap = _over_cap(scene, protocol)
    rows = np.flatnonzero(_is_verified(scene) & ~over_cap if protocol.verified_by else ~over_cap)
    kept = predictions.take(rows)
    if protocol.drops:
        bounds = kept.shapes.bounds() if protocol.drops == "no sides" else None
        is_filled = kept.area > 0 if bounds is None else (bounds[:, :2] < bounds[:, 2:]).all(axis=1)
        kept = kept.take(np.flatnonzero(is_filled))
    if (labels := scene.image_labels) is not None:
        incomplete = scene.groups(labels.take(np.flatnonzero(labels.incomplete)))
        kept = replace(kept, excused=kept.excused | np.isin(scene.groups(kept), incomplete))
    given, cut, judged = (
        np.bincount(image, minlength=len(scene.images))
        for image in (predictions.image, predictions.image[over_cap], kept.image)
    )
    return replace(scene, predictions=kept, left_out=LeftOut(cut, given - cut - judged))


def verified_groups(scene: Scene) -> Ints:
    """Each image and class for which the truth has an object or a label."""
    known: list[Rows] = [scene.truths]
    if (labels := scene.image_labels) is not None:
        known.append(labels.take(np.flatnonzero(~labels.incomplete)))
    return np.unique(np.concatenate([scene.groups(rows) for rows in known]))


def _is_verified(scene: Scene) -> Flags:
    return np.isin(scene.groups(scene.predictions), verified_groups(scene))


def _over_cap(scene: Scene, protocol: Protocol) -> Flags:
    """For a cap per image or per class. Equal scores keep the order of the file."""
    predictions, cap = scene.predictions, protocol.max_detections
    over_cap = np.zeros(len(predictions), bool)
    if cap is not None and protocol.cap_scope != "image and class":
        keys = predictions.image if protocol.cap_scope == "image" else predictions.label
        rows = np.flatnonzero((np.bincount(keys) > cap)[keys])
        rows = rows[falling_order(predictions.score[rows])]
        over_cap[rows] = count_earlier_equals(keys[rows]) >= cap
    return over_cap
