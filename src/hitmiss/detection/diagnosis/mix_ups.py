"""Finding the usual mix-up that would explain why too few confident predictions match.

A sample of images is read again in other ways, the sharpest cause first. A reading is named only if
it matches clearly more, so a model that is merely weak raises no alarm. No result is changed.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, Message
from hitmiss.detection.class_pairing import pair_classes
from hitmiss.detection.diagnosis.coordinates import (
    frame_warnings,
    layout_warnings,
    normalized_warnings,
    truth_layout_warnings,
)
from hitmiss.detection.diagnosis.trials import (
    HEALTHY_SHARE,
    IOU,
    TIGHT_IOU,
    Sample,
    Trial,
    best_pairs,
)
from hitmiss.detection.image_pairing import pair_by_stem, positions_of, with_one_spelling
from hitmiss.detection.options import ScoringOptions
from hitmiss.detection.scene import Scene, find_pairs
from hitmiss.formats.detection.columns import ObjectColumns

_MIN_PREDICTIONS = 10
_ENOUGH_FOR_CHANCE = 25
_ALMOST_NONE = 0.1
_LOOSE_IOU = 0.2
_OTHER_ORDERS = 3
_CONSISTENT_SHARE = 0.75
_TIGHT_SHARE = 0.4
_USUAL_CAUSES = N_(
    "Unless the model is untrained, the usual causes are another box layout (--pred-boxes, "
    "--truth-boxes), coordinates of a resized or cropped image, wrong image sizes, image ids that "
    "count in another way, or predictions for another data set."
)


def diagnose(
    scene: Scene, truth: ObjectColumns, predictions: ObjectColumns, class_groups: Ints | None = None
) -> tuple[InputWarning, ...]:
    """Look for mix-ups in the two sides that `scene` joins. Classes of one group count as one."""
    if not len(scene.truths) or not len(scene.predictions):
        return ()
    if unscaled := tuple(normalized_warnings(truth, predictions)):
        return unscaled
    groups = np.arange(len(scene.labels)) if class_groups is None else class_groups
    sample = Sample(scene, with_one_spelling(truth), predictions, groups)
    # Too many overlaps, or an unreadable image: a guess is no reason to stop an evaluation.
    with suppress(InputError), np.errstate(all="ignore"):
        now = sample.as_read()
        is_healthy = now.hits >= HEALTHY_SHARE * now.confident > 0
        cause = next(filter(None, map(_tried, _causes(sample, now, is_healthy))), ())
        return (*cause, *_coverage_warnings(sample, now, is_healthy))
    return ()


def _causes(sample: Sample, now: Trial, is_healthy: bool) -> Iterator[Iterator[InputWarning]]:
    """Yield a lazy trial of each cause that is worth one, the sharpest first."""
    if not is_healthy:
        yield _numbering_warnings(sample, now)
    if now.confident:
        yield layout_warnings(sample, now)
        yield truth_layout_warnings(sample)
    if np.count_nonzero(now.pairs.iou >= TIGHT_IOU) < _TIGHT_SHARE * now.confident:
        yield frame_warnings(sample)
    if not is_healthy:
        yield _class_warnings(sample, now)
        yield _nothing_fits_warnings(sample, now)


def _tried(warnings: Iterator[InputWarning]) -> tuple[InputWarning, ...]:
    """Run one trial. A cause that cannot be tried leaves the others to be."""
    try:
        return tuple(warnings)
    except InputError:
        return ()


def _numbering_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning]:
    """Warn of image numbers that fit the truth's ids, but are the stems of its files."""
    scene, (truth, predictions) = sample.scene, sample.sides
    if predictions.file_names or not truth.file_names:
        return
    # COCO's own files are named after their ids, and pairing them all again takes long.
    if all(name.lstrip("0") == f"{key}.jpg" for key, name in truth.file_names.items()):
        return
    image = positions_of(predictions.images, pair_by_stem(truth, predictions), scene.images)
    if (image < 0).any() or (image == scene.predictions.image).all():
        return
    moved = replace(scene, predictions=replace(scene.predictions, image=image))
    other = Sample(moved, truth, predictions, sample.class_groups).as_read()
    if other.hits >= max(other.confident / 2, 2 * now.hits + 3):
        yield InputWarning(
            "image-numbering",
            "The image numbers in {name} were read as the truth's ids, but "
            "seem to be its file names: in a sample, {hits:,} confident predictions are hits, "
            "and {other:,} would be. Write each with its extension, such as 1.jpg.",
            name=predictions.origin.name,
            hits=now.hits,
            other=other.hits,
        )


def _class_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning]:
    """Warn of boxes that fit, with classes that are shifted or in another order."""
    placed = len(now.pairs.iou)
    if now.hits >= placed / 2:
        return
    true_labels = sample.true.label[now.pairs.truth].tolist()
    evidence = Message(
        "The boxes overlap, but the classes do not agree: in a sample, {placed:,} confident "
        "predictions lie on an object, and {hits:,} have its class.",
        placed=placed,
        hits=now.hits,
    )
    enough = 2 if len(set(true_labels)) > 1 else 3
    for offset, labels in _shifted_labels(sample):
        hits = sample.as_read(labels).hits
        if hits >= max(_CONSISTENT_SHARE * placed, now.hits + enough):
            yield InputWarning(
                "class-offset",
                "{evidence} With --class-offset={offset}, {hits:,} would.",
                evidence=evidence,
                offset=offset,
                hits=hits,
            )
            return
    predicted_labels = sample.predicted.label[now.pairs.prediction].tolist()
    if mix_up := _steady_mix_up(predicted_labels, true_labels):
        predicted, true = (sample.scene.labels[label] for label in mix_up)
        yield InputWarning(
            "class-order",
            "{evidence} The mix-up is steady, such as {predicted!r} for {true!r}. Check how the "
            "classes are numbered and spelt, and give the model's own list with --names.",
            evidence=evidence,
            predicted=predicted,
            true=true,
        )


def _shifted_labels(sample: Sample) -> Iterator[tuple[int, Ints]]:
    """Yield the sample's classes under each nearby offset that pairing would accept."""
    position = {label: index for index, label in enumerate(sample.scene.labels)}
    in_use = sample.scene.settings["class_offset"]
    for offset in (in_use + 1, in_use - 1, in_use + 2, in_use - 2):
        try:
            classes = pair_classes(*sample.sides, ScoringOptions(class_offset=offset))
        except InputError:
            continue
        in_scene = np.array([position.get(label, -1) for label in classes.labels], np.int64)
        yield offset, in_scene[classes.of_predictions[sample.written_labels]]


def _steady_mix_up(predicted: list[int], true: list[int]) -> tuple[int, int] | None:
    """Give the commonest confusion, if renaming the classes one to one would fix most boxes."""
    renamed: dict[int, int] = {}
    fixed: Counter[tuple[int, int]] = Counter()
    for (ours, theirs), count in Counter(zip(predicted, true, strict=True)).most_common():
        if ours not in renamed and theirs not in renamed.values():
            renamed[ours], fixed[ours, theirs] = theirs, count
    # A class that occurs once can always be fixed, so that proves nothing.
    proof = fixed.total() - len(fixed)
    wrong = [pair for pair in fixed if pair[0] != pair[1]]
    steady = proof >= max(20, _CONSISTENT_SHARE * (len(true) - len(fixed)))
    return wrong[0] if steady and len(wrong) > 1 else None


def _nothing_fits_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning]:
    """Warn where no sharper cause is found. Even a weak model lies nearer than chance would."""
    placed, confident = len(now.pairs.iou), now.confident
    if not len(sample.images) and len(sample.scene.predictions) >= _MIN_PREDICTIONS:
        yield _nothing_fits(Message("No image has both a true object and a prediction."))
    if confident < _MIN_PREDICTIONS or placed > _ALMOST_NONE * confident:
        return
    facts = Message(
        "In a sample of {confident:,} confident predictions, {placed:,} lie on an object.",
        confident=confident,
        placed=placed,
    )
    best = sample.predicted_bounds.take(sample.confident_rows)
    near = best_pairs(best, sample.true_bounds, _LOOSE_IOU).iou
    if placed <= confident / 100 and np.count_nonzero(near >= IOU) > confident / 2:
        facts = Message("{facts} The upright boxes around them do fit.", facts=facts)
        yield _nothing_fits(facts, sample.true.shapes.usual_mistake)
    elif confident < _ENOUGH_FOR_CHANCE:
        if len(near) <= _ALMOST_NONE * confident:
            yield _nothing_fits(facts)
    elif not _beats_chance(sample):
        yield _nothing_fits(facts)


def _nothing_fits(facts: Message, causes: str = _USUAL_CAUSES) -> InputWarning:
    return InputWarning(
        "nothing-fits",
        "Almost nothing fits. {facts} {causes} Look at one image with both sides drawn on it.",
        facts=facts,
        causes=Message(causes),
    )


def _beats_chance(sample: Sample) -> bool:
    """Whether clearly more objects are covered than when each image gets another's boxes."""
    # Neighbours may be frames of one video, so the images move far.
    count = len(sample.images)
    moves = {count * step // (_OTHER_ORDERS + 1) for step in range(1, _OTHER_ORDERS + 1)} - {0}
    by_chance = np.mean([_covered(sample, move) for move in moves] or [(0, 0)], axis=0)
    return bool((_covered(sample, 0) > 1.2 * by_chance + 3 * np.sqrt(by_chance) + 2).any())


def _covered(sample: Sample, move: int) -> tuple[int, int]:
    """Count the objects with a confident prediction near them, and those with any on them."""
    every, images = sample.predicted_bounds, sample.images
    every = replace(every, image=np.roll(images, move)[np.searchsorted(images, every.image)])
    best = every.take(sample.most_confident(sample.predicted.score, every.image))
    near, hit = (
        find_pairs(best, sample.true_bounds, _LOOSE_IOU),
        find_pairs(every, sample.true_bounds, IOU),
    )
    return len(set(near.truth.tolist())), len(set(hit.truth.tolist()))


def _coverage_warnings(sample: Sample, now: Trial, is_healthy: bool) -> Iterator[InputWarning]:
    """Warn of a model that predicts much on some images and nothing on the rest."""
    listed, images = len(sample.predictions.images.values), len(sample.scene.images)
    if listed > 0.7 * images or not now.confident:
        return
    scores, with_truth = sample.predicted.score, np.count_nonzero(sample.truths_per_image)
    # A good model that keeps its weak guesses says something on nearly every image that it saw.
    keeps_guesses = is_healthy and len(scores) >= 3 * len(sample.images) and scores.min() < 0.1
    predicts_much = len(scores) >= len(sample.true) / 2
    if (keeps_guesses and listed <= images - 20) or (
        predicts_much and listed <= min(0.4 * with_truth, with_truth - 5)
    ):
        yield InputWarning(
            "images-without-predictions",
            "{name} covers {listed:,} of the truth's {images:,} images, "
            "and every object on the others counts as missed. If the model ran on one split "
            "only, list its images with --subset.",
            name=sample.predictions.origin.name,
            listed=listed,
            images=images,
        )
