"""Finding the usual mix-up that would explain why too few confident predictions match.

A sample of images is read again in other ways, the sharpest cause first. A reading is named only if
it matches clearly more, so a model that is merely weak raises no alarm. No result is changed.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, Message
from hitmiss.detection.class_filter import ClassTable
from hitmiss.detection.class_pairing import pair_classes
from hitmiss.detection.diagnosis.coordinates import (
    frame_warnings,
    layout_warnings,
    normalized_warnings,
    padding_warnings,
    truth_layout_warnings,
)
from hitmiss.detection.diagnosis.images import coverage_warnings, wrong_image_warnings
from hitmiss.detection.diagnosis.trials import (
    HEALTHY_SHARE,
    IOU,
    TIGHT_IOU,
    Sample,
    Trial,
    best_pairs,
    chance_of,
)
from hitmiss.detection.image_pairing import pair_by_stem, positions_of, with_one_spelling
from hitmiss.detection.options import DetectionOptions
from hitmiss.detection.scene import Scene, find_pairs
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.search import TooManyPairs

_MIN_PREDICTIONS = 10
_ENOUGH_FOR_CHANCE = 25
_ALMOST_NONE = 0.1
_LOOSE_IOU = 0.2
_OTHER_ORDERS = 3
_CONSISTENT_SHARE = 0.75
_TIGHT_SHARE = 0.4
_EXACT = 0.99
_RARE = 2e-4
_USUAL_CAUSES = N_(
    "Unless the model is untrained, the usual causes are another box layout (--pred-boxes, "
    "--truth-boxes), coordinates of a resized or cropped image, wrong image sizes, image ids that "
    "count in another way, or predictions for another data set."
)


def diagnose(
    scene: Scene,
    truth: ObjectColumns,
    predictions: ObjectColumns,
    table: ClassTable,
    options: DetectionOptions,
) -> tuple[InputWarning, ...]:
    """Look for mix-ups in the two sides that `scene` joins, before `table` is applied to it."""
    if not len(scene.truths) or not len(scene.predictions):
        return ()
    if unscaled := tuple(normalized_warnings(truth, predictions)):
        return unscaled
    sample = Sample(scene, with_one_spelling(truth), predictions, table.groups())
    with suppress(TooManyPairs), np.errstate(all="ignore"):
        now = sample.as_read()
        cause = next(filter(None, map(_tried, _causes(sample, now, options))), ())
        if options.subset is None and all(each and each.code == "nothing-fits" for each in cause):
            cause += _tried(coverage_warnings(sample, table))
        return tuple(filter(None, cause))
    return ()


def _causes(
    sample: Sample, now: Trial, options: DetectionOptions
) -> Iterator[Iterator[InputWarning | None]]:
    """Yield a lazy trial of each cause that is worth one, the sharpest first.

    A trial gives None where it finds a cause that an option of the user's has answered.
    """
    is_healthy = now.hits >= HEALTHY_SHARE * now.confident > 0
    if not is_healthy:
        yield _numbering_warnings(sample, now)
    if now.confident:
        yield padding_warnings(sample, now)
        yield layout_warnings(sample, now)
        yield truth_layout_warnings(sample)
    if np.count_nonzero(now.pairs.iou >= TIGHT_IOU) < _TIGHT_SHARE * now.confident:
        yield frame_warnings(sample)
    if not is_healthy:
        yield _class_warnings(sample, now, options)
        yield wrong_image_warnings(sample, now)
        yield _nothing_fits_warnings(sample, now)


def _tried(warnings: Iterator[InputWarning | None]) -> tuple[InputWarning | None, ...]:
    """Run one trial. If it cannot be made, as with an unreadable image, it finds nothing."""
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


def _class_warnings(
    sample: Sample, now: Trial, options: DetectionOptions
) -> Iterator[InputWarning | None]:
    """Warn of boxes that fit, with classes that are shifted or in another order."""
    placed = len(now.pairs.iou)
    if now.hits >= placed / 2:
        return
    # The last group is for the class -1, which a shift may give and the scene does not have.
    true_groups, groups = sample.class_groups[0], np.append(sample.class_groups[1], -1)
    true_labels = sample.true.label[now.pairs.truth]
    true = true_groups[true_labels]
    evidence = Message(
        "The boxes overlap, but the classes do not agree: in a sample, {placed:,} confident "
        "predictions lie on an object, and {hits:,} have its class.",
        placed=placed,
        hits=now.hits,
    )
    in_use = pair_classes(*sample.sides, options)
    for offset, labels, has_strays in _shifted_labels(sample, options):
        agrees = groups[labels[now.pairs.prediction]] == true
        # The numbering in use was inferred from the numbers' range, so from these strays alone.
        is_doubtful = has_strays and bool(in_use.numbering)
        if agrees.sum() >= _CONSISTENT_SHARE * placed and (
            is_doubtful or _is_steady_shift(agrees, true, now, len(set(groups.tolist())) - 1)
        ):
            if options.class_offset is not None and not in_use.has_strays:
                yield None
            else:
                yield InputWarning(
                    "class-offset",
                    "{evidence} With --class-offset={offset}, {hits:,} would.",
                    evidence=evidence,
                    offset=offset,
                    hits=int(agrees.sum()),
                )
            return
    labels = sample.predicted.label[now.pairs.prediction]
    if (row := _steady_mix_up(groups[labels], true)) is not None:
        yield InputWarning(
            "class-order",
            "{evidence} The mix-up is steady, such as {predicted!r} for {true!r}. Check how the "
            "classes are numbered and spelt. Give the model's own list with --names, or rename its "
            "classes with --pred-class-map.",
            evidence=evidence,
            predicted=sample.scene.labels[labels[row]],
            true=sample.scene.labels[true_labels[row]],
        )


def _shifted_labels(sample: Sample, options: DetectionOptions) -> Iterator[tuple[int, Ints, bool]]:
    """Yield each nearby offset that pairing accepts, the sample's classes, and `has_strays`."""
    position = {label: index for index, label in enumerate(sample.scene.labels)}
    in_use = sample.scene.settings["class_offset"]
    for offset in (in_use + 1, in_use - 1, in_use + 2, in_use - 2, in_use):
        try:
            classes = pair_classes(*sample.sides, replace(options, class_offset=offset))
        except InputError:
            continue
        in_scene = np.array([position.get(label, -1) for label in classes.labels], np.int64)
        yield offset, in_scene[classes.of_predictions[sample.written_labels]], classes.has_strays


def _is_steady_shift(agrees: Flags, true: Ints, now: Trial, classes: int) -> bool:
    """Whether a model that guesses, or that always says one class, would not agree so often."""
    commonest = [label for label, _count in Counter(true.tolist()).most_common(2)]
    if any(agrees[true == label].mean() < 0.5 for label in commonest):
        return False
    is_exact = agrees.sum() == now.confident >= 4 - len(commonest) and now.pairs.iou.min() > _EXACT
    return is_exact or chance_of(int(agrees.sum()), len(agrees), 1 / max(classes, 2)) < _RARE


def _steady_mix_up(predicted: Ints, true: Ints) -> int | None:
    """Find a row with the commonest confusion, if renaming classes one to one would fix most."""
    pairs = list(zip(predicted.tolist(), true.tolist(), strict=True))
    renamed: dict[int, int] = {}
    fixed: Counter[tuple[int, int]] = Counter()
    for (ours, theirs), count in Counter(pairs).most_common():
        if ours not in renamed and theirs not in renamed.values():
            renamed[ours], fixed[ours, theirs] = theirs, count
    support = Counter(true.tolist())
    wrong = [
        pair for pair in fixed if pair[0] != pair[1] and fixed[pair] >= max(support[pair[1]] / 2, 2)
    ]
    # A class that occurs once can always be fixed, so that proves nothing.
    proof, tries = fixed.total() - len(fixed), len(pairs) - len(fixed)
    if len(wrong) < 2 or proof < _CONSISTENT_SHARE * tries:
        return None
    by_chance = sum(np.mean(predicted == ours) * np.mean(true == theirs) for ours, theirs in fixed)
    return pairs.index(wrong[0]) if chance_of(proof, tries, by_chance) < _RARE / 10 else None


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
    near = find_pairs(best, sample.true_bounds, _LOOSE_IOU)
    hit = find_pairs(every, sample.true_bounds, IOU)
    return len(set(near.truth.tolist())), len(set(hit.truth.tolist()))
