"""Finding coordinates that were read in the wrong layout, units or frame."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import Message, option
from hitmiss.detection.checks import layout_option, one_or_both, padding_warning
from hitmiss.detection.diagnosis.trials import (
    HEALTHY_SHARE,
    IOU,
    TIGHT_IOU,
    Reading,
    Sample,
    Trial,
    best_pairs,
)
from hitmiss.detection.scene import Objects, Truths
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import BOX_LAYOUTS, UprightBoxes
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT, boxes_of
from hitmiss.geometry.shapes import GEOMETRIES, full_side, layout_meaning, without_unit

_CONVINCING_SHARE = 0.25
# Centres taken for corners on one side look just like corners taken for centres on the other.
_TRUTH_DISCOUNT = 0.85
_FITTING_IOUS = (0.2, 0.35, 0.5)
# Four numbers are fitted, so a few boxes would always fit.
_MIN_GAIN = 5
_CONVINCING_FRAME_SHARE = 0.2
_NOTICEABLE = 0.04
_CLEARLY_MORE = 1.05
_BEYOND_CHANCE = ((25, 0.65), (10, 0.7), (5, 0.75), (3, 0.85), (1, 0.95))
"""So many more predictions on an object, with this median IoU."""


def layout_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning | None]:
    """Name a layout under which clearly more predictions lie on an object, of any class.

    Where the user has stated that side's layout, give None: the cause is known, and meant.
    """
    truth, predictions = sample.sides
    if np.count_nonzero(now.pairs.iou >= TIGHT_IOU) >= HEALTHY_SHARE * now.confident:
        return
    # Upright truths that are misread leave few predictions on an object, and cost much to try.
    is_truth_sound = (
        len(now.pairs.iou) >= HEALTHY_SHARE * now.confident and truth.shapes.layout in BOX_LAYOUTS
    )
    trials = {
        reading: sample.reread(reading).pairs.iou
        for reading in _readings(truth, predictions)
        if not (reading.truth_boxes and is_truth_sound)
    }

    def merit(reading: Reading) -> float:
        return float(trials[reading].sum()) * (_TRUTH_DISCOUNT if reading.truth_boxes else 1)

    better = [reading for reading, ious in trials.items() if _is_convincing(ious, now)]
    is_open = {
        reading: not (truth if reading.truth_boxes else predictions).is_layout_stated
        for reading in better
    }
    if impossible := not len(now.pairs.iou) and tuple(_unit_warnings(truth, predictions)):
        is_open = dict.fromkeys(better, True)
    if not any(is_open.values()):
        yield from impossible or [None] * bool(better)
        return
    reading = max(filter(is_open.get, better), key=merit)
    # Boxes in a letterboxed frame of 1,024 pixels fit fairly well as thousandths too.
    frame = full_side(reading.pred_boxes or "") > 1 and _resized_frame(sample)
    if frame and frame[1] > _CLEARLY_MORE * merit(reading) + 0.5:
        yield frame[0]
        return
    before, after = max(_counts(now.pairs.iou, trials[reading]), key=lambda pair: pair[1] - pair[0])
    meaning = layout_meaning(reading.truth_boxes or reading.pred_boxes or "")
    # The other side may only mirror the mistake of a stated layout, and overlaps cannot tell.
    rival = max((each for each in better if not is_open[each]), key=merit, default=None)
    if rival and trials[rival].sum() >= _TRUTH_DISCOUNT * trials[reading].sum():
        meaning = Message(
            "{meaning} Or the layout that was given is wrong: {options} fits too.",
            meaning=meaning,
            options=_options(rival, truth, predictions),
        )
    yield InputWarning(
        (truth if reading.truth_boxes else predictions).shapes.misreading_code,
        "The {shapes} seem to be read in the wrong layout. In a sample of {confident:,} confident "
        "predictions, {placed:,} fit an object; with {options}, {better:,} would, which is "
        "{gain:,} more. {meaning}",
        shapes=GEOMETRIES[truth.shapes.geometry].title,
        confident=now.confident,
        placed=before,
        options=_options(reading, truth, predictions),
        better=after,
        gain=after - before,
        meaning=meaning,
    )


def padding_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning]:
    """Warn of true boxes that fit far better as shares of a padded frame than of their images."""
    if (aspect := sample.truth.padded_aspect) is None:
        return
    true = sample.true_bounds
    shares = sample.sizes[true.image] / (aspect, 1)
    shares /= shares.max(axis=1, keepdims=True)
    unpadded = replace(true, shapes=UprightBoxes(true.shapes.bounds() / np.tile(shares, 2), "xyxy"))
    ious = sample.trial(unpadded, sample.predicted_bounds, sample.confident_rows).pairs.iou
    before, after = _counts(now.pairs.iou, ious)[1]
    # The labels alone have made it likely, so that a weak model will do.
    if _is_convincing(ious, now) or after >= 3 * before + 2 * _MIN_GAIN:
        yield padding_warning(sample.truth.origin.name)


def normalized_warnings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[InputWarning]:
    """Warn of two sides in 0-1 that are taken for pixels. They match well, yet score wrongly."""
    if _looks_normalized(truth) and _looks_normalized(predictions):
        options = (
            layout_option(side, side is predictions, f"{side.shapes.layout}n")
            for side in (truth, predictions)
        )
        yield InputWarning(
            "box-format",
            "Both sides are read as pixels, yet all coordinates lie in 0-1, which makes VOC's AP "
            "and the figures by size wrong. Give {options}, or another layout that ends in n.",
            options=one_or_both(options),
        )


def truth_layout_warnings(sample: Sample) -> Iterator[InputWarning]:
    """Name a layout that the truth's own numbers show to be wrong, even if the predictions fit."""
    if sample.truth.is_layout_stated:
        return
    true, predicted = sample.written

    def image_sizes(from_files: bool) -> Floats:
        return (sample.sizes if from_files else sample.declared_sizes)[sample.true.image]

    found = true.find_misreading(predicted, image_sizes)
    if found is None:
        return
    options = [layout_option(sample.truth, False, found.truth_layout)]
    if found.pred_layout:
        options.append(layout_option(sample.predictions, True, found.pred_layout))
    yield InputWarning(
        "box-format",
        "The boxes of {side} seem to be read in the wrong layout, which makes every overlap wrong. "
        "{evidence} Give {options}.",
        side=Message("both sides") if found.pred_layout else Message("the truth"),
        evidence=found.evidence,
        options=one_or_both(options),
    )


def frame_warnings(sample: Sample) -> Iterator[InputWarning]:
    """Warn of predictions in a resized frame. Any shapes are judged by their bounds."""
    if found := _resized_frame(sample):
        yield found[0]


def _resized_frame(sample: Sample) -> tuple[InputWarning, float] | None:
    """Give the warning of a frame that fits far better, and the sum of the overlaps in it."""
    true, predicted = sample.true_bounds, sample.predicted_bounds.take(sample.confident_rows)
    # An untrained model may give the same box on every image, which is one piece of evidence.
    first = np.unique(predicted.shapes.bounds(), axis=0, return_index=True)[1]
    predicted = predicted.take(np.sort(first))
    before = len(best_pairs(predicted, true, TIGHT_IOU).iou)
    needed = before + max(before, _MIN_GAIN, _CONVINCING_FRAME_SHARE * len(predicted))
    if needed > len(predicted):
        return None
    sizes = sample.sizes
    frames = [_fitted(start, predicted, true) for start in _kinds_of_frame(sizes)]
    fits = [len(best_pairs(frame.undone(predicted), true, TIGHT_IOU).iou) for frame in frames]
    frame, image = frames[int(np.argmax(fits))], int(predicted.image[0])
    if max(fits) >= needed and _is_resized(frame, sample):
        (x_scale, y_scale), (left, top) = frame.scale[image], frame.shift[image]
        warning = InputWarning(
            "resized-frame",
            "The predictions seem to be in a resized or letterboxed frame, not in the pixels of "
            "the truth's images. In a sample of {confident:,} confident predictions, {before:,} "
            "fit an object closely, and {after:,} would if they were scaled back. On the image "
            "{image!r}, x has become about {x} and y about {y}. Map the predictions back to each "
            "image's own size.",
            confident=len(predicted),
            before=before,
            after=max(fits),
            image=sample.scene.images[image],
            x=f"{x_scale:.3g}x{round(left):+}",
            y=f"{y_scale:.3g}y{round(top):+}",
        )
        return warning, float(best_pairs(frame.undone(predicted), true, IOU).iou.sum())
    return None


def _numbers(side: ObjectColumns) -> Floats:
    return boxes_of(side.shapes).numbers


def _looks_normalized(side: ObjectColumns) -> bool:
    if f"{side.shapes.layout}n" not in NUMBERS_IN_LAYOUT or _numbers(side).max() > 1.5:
        return False
    return bool((_numbers(side) != _numbers(side).round()).any())


def _counts(before: Floats, after: Floats) -> list[tuple[int, int]]:
    """Count the overlaps of two trials: all of them, and the tight ones."""
    return [(int((before >= iou).sum()), int((after >= iou).sum())) for iou in (IOU, TIGHT_IOU)]


def _is_convincing(ious: Floats, now: Trial) -> bool:
    """Whether a gain is beyond chance, which gives a few loose overlaps but no exact ones."""
    gain, tight_gain = (
        after - before
        if after - before >= max(before / 2, _CONVINCING_SHARE * now.confident)
        else 0
        for before, after in _counts(now.pairs.iou, ious)
    )
    if tight_gain >= 2 * _MIN_GAIN:
        return True
    # Among many readings, one may well put a box or two close to an object.
    return any(gain >= least and np.median(ious) >= iou for least, iou in _BEYOND_CHANCE)


def _readings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[Reading]:
    """Yield the readings to try, the likelier first: of equally good ones, the first is named."""
    layouts = predictions.shapes.layouts_to_try()
    yield from (Reading(None, layout) for layout in layouts)
    if predictions.facts.score_position == "last" and predictions.shapes.layout in BOX_LAYOUTS:
        yield from (Reading(None, layout, score_first=True) for layout in layouts)
    if truth.facts.layout_varies:
        yield from map(Reading, truth.shapes.layouts_to_try())


def _options(reading: Reading, truth: ObjectColumns, predictions: ObjectColumns) -> str:
    if reading.truth_boxes:
        spelt = layout_option(truth, False, reading.truth_boxes)
        return Message("{option} for the truth", option=spelt) if truth.facts.is_arrays else spelt
    spelt = layout_option(predictions, True, str(reading.pred_boxes))
    return one_or_both([option("pred_format", "text"), spelt]) if reading.score_first else spelt


def _unit_warnings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[InputWarning]:
    """Judge the units by the numbers alone. Without image sizes, no reading in 0-1 can be tried."""
    for side, name in ((predictions, Message("the predictions")), (truth, Message("the truth"))):
        layout, spelt = side.shapes.layout, partial(layout_option, side, side is predictions)
        is_read_as_shares = layout in NUMBERS_IN_LAYOUT and side.shapes.is_normalized
        if is_read_as_shares and np.median(_numbers(side).max(axis=1)) > 3:
            yield InputWarning(
                "box-format",
                "The coordinates of {side} are read as 0-1, yet reach {reach:g}. If they are "
                "pixels, give {option}.",
                side=name,
                reach=np.abs(_numbers(side)).max(),
                option=spelt(without_unit(layout)),
            )
        elif _looks_normalized(side):
            yield InputWarning(
                "box-format",
                "The coordinates of {side} are read as pixels, yet all lie in 0-1, and none "
                "matches. Give {option}, or another layout that ends in n, and if need be --images "
                "or --image-size.",
                side=name,
                option=spelt(f"{layout}n"),
            )


class _Frame(NamedTuple):
    """Where each image lies in the frame: its x and y become `x * scale + shift`."""

    scale: Floats
    """(images, 2)."""
    shift: Floats

    def undone(self, predicted: Objects) -> Objects:
        scale, shift = (np.tile(part[predicted.image], 2) for part in self)
        corners = (predicted.shapes.bounds() - shift) / scale
        return replace(predicted, shapes=UprightBoxes(corners, "xyxy"))


def _kinds_of_frame(sizes: Floats) -> Iterator[_Frame]:
    """Yield the ways in which frames depend on an image's size, up to one scale and shift."""
    ones, zeros = np.ones_like(sizes), np.zeros_like(sizes)
    yield _Frame(ones, zeros)
    known = sizes[~np.isnan(sizes[:, 0])]
    if len(known) and (known != known[0]).any():
        long, short = ones / sizes.max(axis=1)[:, None], ones / sizes.min(axis=1)[:, None]
        yield _Frame(1 / sizes, zeros)
        yield _Frame(long, zeros)
        yield _Frame(long, -sizes * long / 2)
        yield _Frame(short, zeros)


def _fitted(kind: _Frame, predicted: Objects, true: Truths) -> _Frame:
    """Fit a frame to where all boxes lie, and then to ever closer pairs."""
    seen, meant = (side.shapes.bounds().reshape(-1, 2, 2) for side in (predicted, true))
    meant = meant * kind.scale[true.image, None] + kind.shift[true.image, None]
    frame = _aligned(kind, meant, seen)
    for min_iou in _FITTING_IOUS:
        pairs = best_pairs(frame.undone(predicted), true, min_iou)
        if len(pairs.iou) < _MIN_GAIN:
            break
        frame = _aligned(kind, meant[pairs.truth], seen[pairs.prediction])
    return frame


def _aligned(kind: _Frame, meant: Floats, seen: Floats) -> _Frame:
    """Scale and shift a frame, to give the true corners the predicted ones' mean and spread."""
    meant, seen = meant.reshape(-1, 2), seen.reshape(-1, 2)
    meant = meant if np.isnan(meant).all() else meant[~np.isnan(meant[:, 0])]
    scale = seen.std(axis=0) / meant.std(axis=0)
    shift = seen.mean(axis=0) - scale * meant.mean(axis=0)
    return _Frame(kind.scale * scale, kind.shift * scale + shift)


def _is_resized(frame: _Frame, sample: Sample) -> bool:
    """Whether a frame comes from resizing, and not from boxes that are all too large or off-centre.

    A resized image touches the frame's left or top edge, and padding alone makes a square.
    """
    scale, shift = (part[sample.images] for part in frame)
    extent = np.percentile(sample.predicted_bounds.shapes.bounds()[:, 2:], 95)
    touches_edge = np.abs(shift.min(axis=1)) < _NOTICEABLE * extent
    width, height = (sample.sizes[sample.images] * scale + 2 * shift).T
    is_square = np.abs(width / height - 1) < _NOTICEABLE
    is_padded = is_square & (shift.max(axis=1) > _NOTICEABLE * extent)
    is_scaled = (np.abs(scale - 1) > _NOTICEABLE).any(axis=1)
    return bool(np.mean(touches_edge & (is_scaled | is_padded)) > 0.5)
