"""Finding predictions that leave out images, or that belong to other images."""

import math
from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, count_earlier_equals, falling_order, starts_run
from hitmiss.base.errors import InputWarning
from hitmiss.detection.class_filter import ClassTable
from hitmiss.detection.diagnosis.trials import IOU, Sample, Trial, best_pairs, chance_of
from hitmiss.detection.image_pairing import pair_images
from hitmiss.detection.scene import Objects
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Search

_RARE = 1e-5
_MIN_SILENT = 20
_SILENT_SHARE = 1 / 3
_MISPLACED_SHARE = 0.3
_SEARCHED_IMAGES = 40
_SEARCHED_PER_IMAGE = 10
_MAX_SEARCHED_TRUTHS = 200_000
_LEAST_LIKENESS = 0.2
_TELLING_COUNT = 4
_OUTSTANDING_RATE = 0.1


def coverage_warnings(sample: Sample, table: ClassTable) -> Iterator[InputWarning]:
    """Warn of images with objects on which the model seems never to have run.

    An image that the predictions list, even with nothing on it, has been seen.
    """
    scene, (true_class, predicted_class) = sample.scene, table.new_class
    if len(scene.images) - len(sample.predictions.images.values) < 5:
        return
    # A model that does not know a class says nothing of it.
    said = predicted_class[np.bincount(scene.predictions.label, minlength=len(scene.labels)) > 0]
    is_known = np.isin(true_class, said[said >= 0])[scene.truths.label]
    is_known &= ~(scene.truths.difficult | scene.truths.iscrowd)
    objects = np.bincount(scene.truths.image[is_known], minlength=len(scene.images))
    listed = set(pair_images(*sample.sides).known_of.values())
    is_seen = np.array([key in listed for key in scene.images], bool)
    silent = np.flatnonzero((objects > 0) & ~is_seen)
    if len(silent) >= 5 and (
        any(_ends_early(is_seen[order], objects[order] > 0) for order in _orders(sample))
        or _is_silent_too_often(sample, objects, len(silent))
    ):
        yield InputWarning(
            "images-without-predictions",
            "{name} has nothing for {silent:,} of the {images:,} images with objects, such as "
            "{image!r}, which is far more than its other misses explain. Every object there would "
            "count as missed. If the run died, or covered one split only, finish it or list its "
            "images with --subset.",
            name=sample.predictions.origin.name,
            silent=len(silent),
            images=np.count_nonzero(objects),
            image=scene.images[silent[-1]],
        )


def _orders(sample: Sample) -> Iterator[Ints]:
    """Yield the usual orders in which a model goes through the images."""
    images, names = sample.scene.images, sample.truth.file_names
    position = {key: index for index, key in enumerate(images)}
    yield np.arange(len(images))
    yield np.array([position[key] for key in sample.truth.images.values], np.int64)
    yield np.argsort([str(names.get(key, key)) for key in images], kind="stable")


def _ends_early(is_seen: Flags, has_objects: Flags) -> bool:
    """Whether the images after the last one seen are too many to be missed by chance."""
    last = np.flatnonzero(is_seen)[-1]
    tail, is_seen = int(has_objects[last + 1 :].sum()), is_seen[has_objects]
    images, silent = len(is_seen), int(np.count_nonzero(~is_seen))
    log_chance = sum(math.log((silent - step) / (images - step)) for step in range(tail))
    # Frames of a video are missed in runs.
    longest_gap = np.diff(np.flatnonzero(is_seen), prepend=-1).max(initial=1) - 1
    return bool(tail >= max(5, 3 * longest_gap) and log_chance < math.log(_RARE))


def _is_silent_too_often(sample: Sample, objects: Ints, silent: int) -> bool:
    """Whether far more images have no prediction than the misses on the others would give."""
    if silent < max(_MIN_SILENT, _SILENT_SHARE * np.count_nonzero(objects)):
        return False
    truths = best_pairs(sample.predicted_bounds, sample.true_bounds, IOU).truth
    images, found = np.unique(sample.true.image[np.unique(truths)], return_counts=True)
    # An image is among these because of one object, which therefore says nothing.
    further = int((sample.truths_per_image[images] - 1).sum())
    rate = max(float((found - 1).sum()) - math.sqrt(further), 0) / max(further, 1)
    if silent >= 2 * ((1 - rate) ** objects[objects > 0]).sum() + _MIN_SILENT / 2:
        return True
    # A model that keeps its weak guesses says something on every image that it saw.
    guesses = np.bincount(sample.predicted.image[sample.predicted.score < 0.1], None, len(objects))
    return len(sample.images) >= _MIN_SILENT and bool((guesses[sample.images] >= 2).mean() > 0.9)


def wrong_image_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning]:
    """Warn of images whose predictions fit another one better than true images fit each other."""
    scene = sample.scene
    do_many_fit = len(now.pairs.iou) > _MISPLACED_SHARE * now.confident
    if do_many_fit or len(scene.truths) > _MAX_SEARCHED_TRUTHS:
        return
    best = falling_order(scene.predictions.score)[: len(scene.truths)]
    truths = _as_bounds(scene.truths, sample.class_groups[0])
    predicted = _as_bounds(_on_fullest_images(scene.predictions.take(best)), sample.class_groups[1])
    own, likeness, other = _most_alike(predicted, truths)
    # Fewer objects are more often alike by chance, so the truths are judged by as few.
    usual_count = max(len(predicted) // len(own), 1)
    usual = _most_alike(_on_fullest_images(truths, usual_count), truths)[1]
    is_alike = likeness > np.maximum(max(np.quantile(usual, 0.9), _LEAST_LIKENESS), 2 * own)
    count = len(set(other[is_alike].tolist()))
    if count >= len(own) / 3 and chance_of(count, len(own), _OUTSTANDING_RATE) < _RARE:
        row = int(np.argmax(likeness * is_alike))
        yield InputWarning(
            "wrong-images",
            "The predictions seem to belong to other images. Of {images:,} images in a sample, "
            "{count:,} have predictions that fit another image far better, as those on {own!r} fit "
            "{other!r}. Give each prediction the id or file name that the truth has for its image.",
            images=len(own),
            count=count,
            own=scene.images[np.unique(predicted.image)[row]],
            other=scene.images[other[row]],
        )


def _as_bounds(objects: Objects, class_groups: Ints) -> Objects:
    boxes = UprightBoxes(objects.shapes.visible_bounds(), "xyxy")
    return Objects(objects.image, class_groups[objects.label], boxes)


def _on_fullest_images(objects: Objects, each: int = _SEARCHED_PER_IMAGE) -> Objects:
    """Take a few objects on each of the images that have the most, and so say the most."""
    counts = np.minimum(np.bincount(objects.image), _SEARCHED_PER_IMAGE)
    fullest = np.argsort(-counts, kind="stable")[:_SEARCHED_IMAGES]
    objects = objects.where(np.isin(objects.image, fullest))
    return objects.where(count_earlier_equals(objects.image) < each)


def _most_alike(objects: Objects, truths: Objects) -> tuple[Floats, Floats, Ints]:
    """Rate each image of the objects against its own truth, and against the likest other image.

    Likeness is the mean, over its objects, of the best overlap with a truth of the same class.
    """
    images, row_of, counts = np.unique(objects.image, return_inverse=True, return_counts=True)
    search = Search(objects.label, truths.label, np.zeros(len(truths)), IOU)
    pairs = overlapping_pairs(objects.shapes, truths.shapes, search)
    width = int(max(truths.image.max(), images.max())) + 1
    keys = pairs.prediction * width + truths.image[pairs.truth]
    order = np.lexsort((-pairs.iou, keys))
    pairs = pairs.take(order[starts_run(keys[order])])
    cells = row_of[pairs.prediction] * width + truths.image[pairs.truth]
    # One object in common says little of an image that has several.
    true_counts = np.minimum(np.bincount(truths.image, minlength=width), _TELLING_COUNT)
    sums = np.bincount(cells, pairs.iou, len(images) * width).reshape(-1, width)
    likeness = sums / np.maximum(counts[:, None], true_counts)
    rows = np.arange(len(images))
    own = likeness[rows, images]
    likeness[rows, images] = 0
    return own, likeness.max(axis=1), likeness.argmax(axis=1)
