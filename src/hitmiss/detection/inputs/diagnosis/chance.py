"""The safety net: predictions that fit their own images no better than they fit any other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hitmiss.base.errors import Notice
from hitmiss.base.options import option
from hitmiss.detection.inputs.diagnosis.sample import IOU, Sample, Trial, best_pairs
from hitmiss.detection.inputs.scene import find_pairs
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
    best = sample.predicted_bounds.take(sample.confident_rows)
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
    elif not _beats_chance(sample):
        yield _notice(facts, _box_causes())


def _beats_chance(sample: Sample) -> bool:
    """Whether clearly more objects are covered than when each image gets another's boxes."""
    # Neighbours may be frames of one video, so the images move far.
    count = len(sample.images)
    moves = {count * step // (_OTHER_ORDERS + 1) for step in range(1, _OTHER_ORDERS + 1)} - {0}
    by_chance = np.mean([_covered(sample, move) for move in moves] or [(0, 0)], axis=0)
    return bool((_covered(sample, 0) > 1.2 * by_chance + 3 * np.sqrt(by_chance) + 2).any())


def _covered(sample: Sample, move: int) -> tuple[int, int]:
    """The objects with a confident prediction near them, and those with any prediction on them."""
    every, images = sample.predicted_bounds, sample.images
    every = replace(every, image=np.roll(images, move)[np.searchsorted(images, every.image)])
    best = every.take(sample.most_confident(sample.predicted.score, every.image))
    near, hit = (
        find_pairs(best, sample.true_bounds, _LOOSE_IOU),
        find_pairs(every, sample.true_bounds, IOU),
    )
    return len(set(near.truth.tolist())), len(set(hit.truth.tolist()))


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
