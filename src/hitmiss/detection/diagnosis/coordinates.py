"""Finding coordinates that were read in the wrong layout, units or frame."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import Message, option
from hitmiss.detection.checks import layout_option, one_or_both
from hitmiss.detection.diagnosis.trials import (
    HEALTHY_SHARE,
    TIGHT_IOU,
    Reading,
    Sample,
    Trial,
    best_pairs,
)
from hitmiss.detection.scene import Objects, Truths
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.building import boxes_of

_CONVINCING_SHARE = 0.25
# Centres taken for corners on one side look just like corners taken for centres on the other.
_TRUTH_DISCOUNT = 0.85
_FITTING_IOUS = (0.2, 0.35, 0.5)
# Four numbers are fitted, so a few boxes would always fit.
_MIN_GAIN = 5
_CONVINCING_FRAME_SHARE = 0.2
_NOTICEABLE = 0.04


def layout_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning]:
    """Name a layout under which clearly more predictions lie on an object, of any class."""
    placed = len(now.pairs.iou)
    if placed >= HEALTHY_SHARE * now.confident or not _can_be_reread(*sample.sides):
        return
    trials = {reading: sample.reread(reading) for reading in _readings(*sample.sides)}

    def merit(reading: Reading) -> float:
        blames_truth = reading.truth_boxes != sample.truth.shapes.layout
        return float(trials[reading].pairs.iou.sum()) * (_TRUTH_DISCOUNT if blames_truth else 1)

    reading = max(trials, key=merit)
    best = trials[reading].pairs.iou
    if _is_convincing(best, placed, now.confident):
        yield InputWarning(
            "box-format",
            "The boxes seem to be read in the wrong layout. In a sample of {confident:,} confident "
            "predictions, {placed:,} lie on an object; with {options}, {better:,} would, which is "
            "{gain:,} more.",
            confident=now.confident,
            placed=placed,
            options=_options(reading, *sample.sides),
            better=len(best),
            gain=len(best) - placed,
        )
    elif not placed:
        yield from _unit_warnings(*sample.sides)


def normalized_warnings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[InputWarning]:
    """Warn of two sides in 0-1 that are taken for pixels. They match well, yet score wrongly."""
    if (
        _can_be_reread(truth, predictions)
        and _looks_normalized(truth)
        and _looks_normalized(predictions)
    ):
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
    true, predicted = sample.written
    found = true.find_misreading(
        predicted,
        lambda from_files: (sample.sizes if from_files else sample.declared_sizes)[
            sample.true.image
        ],
    )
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
    true, predicted = sample.true_bounds, sample.predicted_bounds.take(sample.confident_rows)
    before = len(best_pairs(predicted, true, TIGHT_IOU).iou)
    needed = before + max(before, _MIN_GAIN, _CONVINCING_FRAME_SHARE * len(predicted))
    if needed > len(predicted):
        return
    sizes = sample.sizes
    frames = [_fitted(start, predicted, true) for start in _kinds_of_frame(sizes)]
    fits = [len(best_pairs(frame.undone(predicted), true, TIGHT_IOU).iou) for frame in frames]
    frame, image = frames[int(np.argmax(fits))], int(predicted.image[0])
    if max(fits) >= needed and _is_resized(frame, sample):
        (x_scale, y_scale), (left, top) = frame.scale[image], frame.shift[image]
        yield InputWarning(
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


def _numbers(side: ObjectColumns) -> Floats:
    return boxes_of(side.shapes).coordinates


def _looks_normalized(side: ObjectColumns) -> bool:
    if side.shapes.is_normalized or _numbers(side).max() > 1.5:
        return False
    return bool((_numbers(side) != _numbers(side).round()).any())


def _is_convincing(ious: Floats, placed: int, confident: int) -> bool:
    """Whether a gain is beyond chance, which gives a few loose overlaps but no exact ones."""
    gain = len(ious) - placed
    if gain < max(placed / 2, _CONVINCING_SHARE * confident):
        return False
    return bool(np.median(ious) >= (0.65 if gain >= 5 else 0.9))


def _readings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[Reading]:
    """Yield the readings to try, the likelier first: of equally good ones, the first is named."""
    true, predicted = truth.shapes.layout, predictions.shapes.layout
    layouts = truth.shapes.layouts_to_try
    yield from (Reading(true, layout) for layout in layouts)
    if predictions.facts.score_position == "last":
        yield from (Reading(true, layout, score_first=True) for layout in layouts)
    if truth.facts.layout_varies:
        yield from (Reading(layout, predicted) for layout in layouts)


def _options(reading: Reading, truth: ObjectColumns, predictions: ObjectColumns) -> str:
    if reading.truth_boxes != truth.shapes.layout:
        spelt = layout_option(truth, False, reading.truth_boxes)
        return Message("{option} for the truth", option=spelt) if truth.facts.is_arrays else spelt
    spelt = layout_option(predictions, True, reading.pred_boxes)
    return one_or_both([option("pred_format", "text"), spelt]) if reading.score_first else spelt


def _unit_warnings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[InputWarning]:
    """Judge the units by the numbers alone. Without image sizes, no reading in 0-1 can be tried."""
    for side, name in ((predictions, Message("the predictions")), (truth, Message("the truth"))):
        layout, spelt = side.shapes.layout, partial(layout_option, side, side is predictions)
        if side.shapes.is_normalized and np.median(_numbers(side).max(axis=1)) > 3:
            yield InputWarning(
                "box-format",
                "The coordinates of {side} are read as 0-1, yet reach {reach:g}. If they are "
                "pixels, give {option}.",
                side=name,
                reach=np.abs(_numbers(side)).max(),
                option=spelt(layout.removesuffix("n")),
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
    seen = _points(predicted.shapes.bounds())
    meant = (
        _points(true.shapes.bounds()) * kind.scale[true.image, None] + kind.shift[true.image, None]
    )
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


def _points(bounds: Floats) -> Floats:
    return bounds.reshape(-1, 2, 2)


def _is_resized(frame: _Frame, sample: Sample) -> bool:
    """Whether a frame comes from resizing, and not from boxes that are all too large or off-centre.

    A resized image touches the frame's left or top edge, and padding alone makes a square.
    """
    scale, shift = (part[sample.images] for part in frame)
    extent = np.percentile(sample.predicted_bounds.shapes.bounds()[:, 2:], 95)
    touches_edge = np.abs(shift.min(axis=1)) < _NOTICEABLE * extent
    width, height = (sample.sizes[sample.images] * scale + 2 * shift).T
    is_padded = (np.abs(width / height - 1) < _NOTICEABLE) & (
        shift.max(axis=1) > _NOTICEABLE * extent
    )
    is_scaled = (np.abs(scale - 1) > _NOTICEABLE).any(axis=1)
    return bool(np.mean(touches_edge & (is_scaled | is_padded)) > 0.5)


def _can_be_reread(*sides: ObjectColumns) -> bool:
    return all(side.shapes.layouts_to_try for side in sides)
