"""Shapes that were read in the wrong layout, units or frame."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import option
from hitmiss.detection.checks import layout_option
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
from hitmiss.geometry.boxes import BOX_FORMATS, LAYOUTS, UprightBoxes, has_corners

_CONVINCING_SHARE = 0.25
# Centres taken for corners on one side look just like corners taken for centres on the other.
_TRUTH_DISCOUNT = 0.85


def layout_warnings(sample: Sample, now: Trial) -> Iterator[InputWarning]:
    """Classes are left aside here, since they may be mixed up too."""
    placed = len(now.pairs.iou)
    if placed >= HEALTHY_SHARE * now.confident or not _are_upright(*sample.sides):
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
            f"The boxes seem to be read in the wrong layout. In a sample of {now.confident:,} "
            f"confident predictions, {placed:,} lie on an object; with "
            f"{_options(reading, *sample.sides)}, {len(best):,} would, which is "
            f"{len(best) - placed:,} more.",
        )
    elif not placed:
        yield from _unit_warnings(*sample.sides)


def tiny_warnings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[InputWarning]:
    """Two sides in 0-1 that are both taken for pixels match well, and still score wrongly."""
    if _are_upright(truth, predictions) and _looks_relative(truth) and _looks_relative(predictions):
        options = (
            layout_option(side, side is predictions, f"{side.shapes.layout}n")
            for side in (truth, predictions)
        )
        yield InputWarning(
            "box-format",
            "Both sides are read as pixels, yet all coordinates lie in 0-1, which makes VOC's AP "
            f"and the figures by size wrong. Give {' and '.join(dict.fromkeys(options))}, or "
            "another layout that ends in n.",
        )


def _are_upright(*sides: ObjectColumns) -> bool:
    return all(isinstance(side.shapes, UprightBoxes) for side in sides)


def _numbers(side: ObjectColumns) -> Floats:
    return cast(UprightBoxes, side.shapes).coordinates


def _looks_relative(side: ObjectColumns) -> bool:
    if side.shapes.is_normalized or _numbers(side).max() > 1.5:
        return False
    return bool((_numbers(side) != _numbers(side).round()).any())


def _is_convincing(ious: Floats, placed: int, confident: int) -> bool:
    """A few loose overlaps come by chance; a few that are nearly exact do not."""
    gain = len(ious) - placed
    if gain < max(placed / 2, _CONVINCING_SHARE * confident):
        return False
    return bool(np.median(ious) >= (0.65 if gain >= 5 else 0.9))


def _readings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[Reading]:
    """Of equally good readings the first is named, so the likelier come first."""
    true, predicted = truth.shapes.layout, predictions.shapes.layout
    yield from (Reading(true, layout) for layout in BOX_FORMATS)
    if predictions.facts.score_position == "last":
        yield from (Reading(true, layout, score_first=True) for layout in BOX_FORMATS)
    if truth.facts.layout_varies:
        yield from (Reading(layout, predicted) for layout in BOX_FORMATS)


def _options(reading: Reading, truth: ObjectColumns, predictions: ObjectColumns) -> str:
    if reading.truth_boxes != truth.shapes.layout:
        side = " for the truth" if truth.facts.is_arrays else ""
        return layout_option(truth, False, reading.truth_boxes) + side
    order = f"{option('pred_format', 'text')} and " if reading.score_first else ""
    return order + layout_option(predictions, True, reading.pred_boxes)


def _unit_warnings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[InputWarning]:
    """Without image sizes no reading in 0-1 can be tried, but the numbers speak for themselves."""
    for side, name in ((predictions, "predictions"), (truth, "truth")):
        reach, is_predicted = float(np.abs(_numbers(side)).max()), side is predictions
        if side.shapes.is_normalized and np.median(_numbers(side).max(axis=1)) > 3:
            remedy = layout_option(side, is_predicted, side.shapes.layout.removesuffix("n"))
            message = f"are read as 0-1, yet reach {reach:g}. If they are pixels, give {remedy}."
        elif _looks_relative(side):
            remedy = layout_option(side, is_predicted, f"{side.shapes.layout}n")
            message = (
                f"are read as pixels, yet all lie in 0-1, and none matches. Give {remedy}, or "
                f"another layout that ends in n, and if need be {option('images')} or "
                f"{option('image_size')}."
            )
        else:
            continue
        yield InputWarning("box-format", f"The coordinates of the {name} {message}")


_MIN_BOXES = 3
_MIN_BOXES_WITHOUT_SIZES = 10
_MANY = 0.2
_HARDLY_ANY = 0.02
_MARGIN = 0.02


def corner_warnings(sample: Sample) -> Iterator[InputWarning]:
    """The truth's own numbers tell. The predictions are named too if they fit it as it is read."""
    true, predicted = sample.written
    if not isinstance(true, UprightBoxes) or not isinstance(predicted, UprightBoxes):
        return
    if has_corners(true.layout) or not (found := _better_layout(true, sample)):
        return
    layout, evidence = found
    options = [layout_option(sample.truth, False, layout + "n" * true.is_normalized)]
    is_shared = predicted.layout.removesuffix("n") == true.layout.removesuffix("n") and (
        not has_corners(layout) or _may_be_corners(predicted, 1 - 10 * _HARDLY_ANY)
    )
    if is_shared:
        options.append(
            layout_option(sample.predictions, True, layout + "n" * predicted.is_normalized)
        )
    yield InputWarning(
        "box-format",
        f"The boxes of {'both sides' if is_shared else 'the truth'} seem to be read in the wrong "
        f"layout, which makes every overlap wrong. In a sample of {len(true):,} true boxes read as "
        f"{true.layout}, {evidence}. Give {' and '.join(dict.fromkeys(options))}.",
    )


def _better_layout(true: UprightBoxes, sample: Sample) -> tuple[str, str] | None:
    """One under which the boxes stay on their images, and what shows it."""
    may_be_corners = _may_be_corners(true, 1 - _HARDLY_ANY)
    ordered = 'every "width" exceeds its x and every "height" its y'
    if true.is_normalized:
        sizes = np.ones((len(true), 2))
    else:
        # Reading the sizes of image files is only worth it on a suspicion.
        sizes = (sample.sizes if may_be_corners else sample.declared_sizes)[sample.true.image]
    if np.isnan(sizes).all():
        return ("xyxy", ordered) if may_be_corners and _ends_follow_starts(true) else None
    leaving = _count_leaving(true, sizes)
    if leaving < max(_MIN_BOXES, _MANY * len(true)):
        return None
    for layout in LAYOUTS:
        is_possible = may_be_corners or not has_corners(layout)
        if is_possible and _count_leaving(true.read_as(layout), sizes) <= _HARDLY_ANY * len(true):
            return layout, f"{leaving:,} leave their image" + f", and {ordered}" * has_corners(
                layout
            )
    return None


def _may_be_corners(boxes: UprightBoxes, share: float) -> bool:
    starts, ends = boxes.coordinates[:, :2], boxes.coordinates[:, 2:]
    return bool((ends >= starts).all(axis=1).mean() >= share)


def _ends_follow_starts(boxes: UprightBoxes) -> bool:
    """A far corner moves with the near one. A size does not: large boxes start near 0."""
    if len(boxes) < _MIN_BOXES_WITHOUT_SIZES:
        return False
    correlations = np.asarray(np.corrcoef(boxes.coordinates.T))
    return bool(min(correlations[0, 2], correlations[1, 3]) > 0.5)


def _count_leaving(boxes: UprightBoxes, sizes: Floats) -> int:
    shares = boxes.bounds() / np.tile(sizes, 2)
    return int(np.count_nonzero(((shares < -_MARGIN) | (shares > 1 + _MARGIN)).any(axis=1)))


_FITTING_IOUS = (0.2, 0.35, 0.5)
# Four numbers are fitted, so a few boxes would always fit.
_MIN_GAIN = 5
_CONVINCING_FRAME_SHARE = 0.2
_NOTICEABLE = 0.04


class _Frame(NamedTuple):
    """Where each image lies in the frame: its x and y become `x * scale + shift`."""

    scale: Floats
    """(images, 2)."""
    shift: Floats

    def undone(self, predicted: Objects) -> Objects:
        scale, shift = (np.tile(part[predicted.image], 2) for part in self)
        corners = (predicted.shapes.bounds() - shift) / scale
        return replace(predicted, shapes=UprightBoxes(corners, "xyxy"))


def frame_warnings(sample: Sample) -> Iterator[InputWarning]:
    """Every geometry is judged by the upright boxes around its shapes."""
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
            f"The predictions seem to be in a resized or letterboxed frame, not in the pixels of "
            f"the truth's images. In a sample of {len(predicted):,} confident predictions, "
            f"{before:,} fit an object closely, and {max(fits):,} would if they were scaled back. "
            f"On the image {sample.scene.images[image]!r}, x has become about "
            f"{x_scale:.3g}x{round(left):+} and y about {y_scale:.3g}y{round(top):+}. Map the "
            "predictions back to each image's own size.",
        )


def _kinds_of_frame(sizes: Floats) -> Iterator[_Frame]:
    """How frames depend on an image's size. One scale and shift for all images remain to fit."""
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
    """First from where all boxes lie, and then from ever closer pairs."""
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
    """The frame that gives the true corners the mean and spread of the predicted ones."""
    meant, seen = meant.reshape(-1, 2), seen.reshape(-1, 2)
    meant = meant if np.isnan(meant).all() else meant[~np.isnan(meant[:, 0])]
    scale = seen.std(axis=0) / meant.std(axis=0)
    shift = seen.mean(axis=0) - scale * meant.mean(axis=0)
    return _Frame(kind.scale * scale, kind.shift * scale + shift)


def _points(bounds: Floats) -> Floats:
    return bounds.reshape(-1, 2, 2)


def _is_resized(frame: _Frame, sample: Sample) -> bool:
    """A model whose boxes are all too large, or all off to one side, is only weak.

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
