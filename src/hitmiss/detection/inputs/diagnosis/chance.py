"""The safety net: predictions that fit their own images no better than they fit any other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hitmiss.base.errors import Notice
from hitmiss.base.options import option
from hitmiss.detection.inputs.diagnosis.sample import IOU, Sample, Trial, best_pairs
from hitmiss.detection.inputs.scene import Objects, find_pairs
from hitmiss.geometry.boxes import UprightBoxes

_TELLING_PREDICTIONS = 10
_ENOUGH_FOR_CHANCE = 25
_ALMOST_NONE = 0.1
_LOOSE_IOU = 0.2
_OTHER_ORDERS = 3


def nothing_fits_notices(sample: Sample, now: Trial) -> Iterator[Notice]:
    """A weak model misses too, but it lies near the objects more often than chance would."""
    placed, confident = len(now.pairs.iou), now.confident
    if not len(sample.images) and len(sample.scene.predictions) >= _TELLING_PREDICTIONS:
        yield _notice("No image has both a true object and a prediction.", _box_causes())
    if confident < _TELLING_PREDICTIONS or placed > _ALMOST_NONE * confident:
        return
    facts = f"In a sample of {confident:,} confident predictions, {placed:,} lie on an object."
    every = sample.predicted_bounds
    best = every.take(sample.confident_rows)
    near = best_pairs(best, sample.true_bounds, _LOOSE_IOU).iou
    is_upright = isinstance(sample.true.shapes, UprightBoxes)
    if (
        not is_upright
        and placed <= confident / 100
        and np.count_nonzero(near >= IOU) > confident / 2
    ):
        causes = "joints in another order, or angles in another unit or direction"
        yield _notice(f"{facts} The upright boxes around them do fit.", causes)
    elif confident < _ENOUGH_FOR_CHANCE:
        if len(near) <= _ALMOST_NONE * confident:
            yield _notice(facts, _box_causes())
    elif not _beats_chance(sample, best, _LOOSE_IOU) and not _beats_chance(sample, every, IOU):
        yield _notice(facts, _box_causes())


def _beats_chance(sample: Sample, predicted: Objects, min_iou: float) -> bool:
    """Whether clearly more objects are covered than when each image gets another's boxes."""
    true, images = sample.true_bounds, sample.images

    def covered(moved_by: int) -> int:
        image = np.roll(images, moved_by)[np.searchsorted(images, predicted.image)]
        return len(set(find_pairs(replace(predicted, image=image), true, min_iou).truth.tolist()))

    # Neighbours may be frames of one video, so the images move far.
    moves = {len(images) * step // (_OTHER_ORDERS + 1) for step in range(1, _OTHER_ORDERS + 1)}
    by_chance = np.mean([covered(move) for move in moves - {0}] or [0])
    return bool(covered(0) > 1.2 * by_chance + 3 * np.sqrt(by_chance) + 2)


def _box_causes() -> str:
    return (
        f"another box layout ({option('pred_boxes')}, {option('truth_boxes')}), coordinates of a "
        "resized or cropped image, wrong image sizes, image ids that count in another way, or "
        "predictions for another data set"
    )


def _notice(facts: str, causes: str) -> Notice:
    return Notice(
        "nothing-fits",
        f"Almost nothing fits. {facts} Unless the model is untrained, the usual causes are "
        f"{causes}. Look at one image with both sides drawn on it.",
    )
