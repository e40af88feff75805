"""Predictions left in the frame that the network saw: stretched, scaled or letterboxed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import Notice
from hitmiss.detection.inputs.diagnosis.sample import TIGHT_IOU, Sample, best_pairs
from hitmiss.detection.inputs.scene import Objects, Truths
from hitmiss.geometry.boxes import UprightBoxes

_FITTING_IOUS = (0.2, 0.35, 0.5)
# Four numbers are fitted, so a few boxes would always fit.
_MIN_GAIN = 5
_CONVINCING_SHARE = 0.2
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


def frame_notices(sample: Sample) -> Iterator[Notice]:
    """Every geometry is judged by the upright boxes around its shapes."""
    true, predicted = sample.true_bounds, sample.predicted_bounds.take(sample.confident_rows)
    before = len(best_pairs(predicted, true, TIGHT_IOU).iou)
    needed = before + max(before, _MIN_GAIN, _CONVINCING_SHARE * len(predicted))
    if needed > len(predicted):
        return
    sizes = sample.sizes
    frames = [_fitted(start, predicted, true) for start in _kinds_of_frame(sizes)]
    fits = [len(best_pairs(frame.undone(predicted), true, TIGHT_IOU).iou) for frame in frames]
    frame, image = frames[int(np.argmax(fits))], int(predicted.image[0])
    if max(fits) >= needed and _is_resized(frame, sample):
        (x_scale, y_scale), (left, top) = frame.scale[image], frame.shift[image]
        yield Notice(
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
