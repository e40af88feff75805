"""Which boxes overlap, and by how much: the only step that knows geometry."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, running_total
from hitmiss.base.errors import InputError
from hitmiss.base.sorting import stable_order
from hitmiss.detection.layouts import sides, to_xywh, to_xyxy
from hitmiss.detection.scene import Objects

# Beyond this, boxes lie in heaps whose pairs would not fit in memory.
MAX_PAIRS = 4_000_000
MAX_PAIRS_PER_BOX = 20

_BLOCK_PAIRS = 1 << 14
_STRIPS = 1 << 12


class Pairs(NamedTuple):
    """Rows of predictions and of truths that overlap."""

    prediction: Ints
    truth: Ints
    iou: Floats

    def take(self, rows: Array) -> "Pairs":
        return Pairs(self.prediction[rows], self.truth[rows], self.iou[rows])


class _Extents(NamedTuple):
    left: Floats
    top: Floats
    right: Floats
    bottom: Floats
    area: Floats


def areas(objects: Objects) -> Floats:
    width, height = sides(objects.boxes, objects.box_format)
    return width * height


def overlapping_pairs(
    predictions: Objects,
    truths: Objects,
    *,
    least: float,
    inclusive: bool,
    classes: int | None = None,
    regions: Flags | None = None,
) -> Pairs:
    """Every pair on one image whose IoU is at least `least`, in no particular order.

    Args:
        inclusive: Whether a box includes its last pixel, which adds 1 to every side.
        classes: The number of classes, to pair boxes of one class only.
        regions: The truths against which overlap is the share of the prediction covered.
    """
    blocks = [Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    if not len(predictions) or not len(truths):
        return blocks[0]
    room = MAX_PAIRS + MAX_PAIRS_PER_BOX * (len(predictions) + len(truths))
    with np.errstate(all="ignore"):
        true = _extents(truths.boxes, truths.box_format, inclusive)
        order, first, last = _windows(predictions, truths, true, least, inclusive, classes)
        for positions, truth_rows in _candidates(first, last):
            rows = order[positions]
            boxes = predictions.boxes.take(rows, axis=0)
            iou = _iou(
                _extents(boxes, predictions.box_format, inclusive),
                _Extents(*(column[truth_rows] for column in true)),
                inclusive,
                None if regions is None else regions[truth_rows],
            )
            blocks.append(Pairs(rows, truth_rows, iou).take(np.flatnonzero(iou >= least)))
            room -= len(blocks[-1].iou)
            if room < 0:
                raise InputError(
                    f"Boxes lie in heaps: more than {MAX_PAIRS:,} pairs overlap, plus "
                    f"{MAX_PAIRS_PER_BOX} per box. Remove repeated boxes or lower --max-detections."
                )
    return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def _extents(boxes: Floats, box_format: str, inclusive: bool) -> _Extents:
    """Each protocol's own arithmetic: VOC starts from the corners, COCO from the sides."""
    if inclusive:
        left, top, right, bottom = to_xyxy(boxes, box_format).T
        return _Extents(left, top, right, bottom, (right - left + 1) * (bottom - top + 1))
    left, top, width, height = to_xywh(boxes, box_format).T
    return _Extents(left, top, left + width, top + height, width * height)


def _iou(predicted: _Extents, true: _Extents, inclusive: bool, regions: Flags | None) -> Floats:
    """Row by row. NaN or 0 where boxes do not meet."""
    width = np.minimum(predicted.right, true.right) - np.maximum(predicted.left, true.left)
    height = np.minimum(predicted.bottom, true.bottom) - np.maximum(predicted.top, true.top)
    if inclusive:
        width += 1
        height += 1
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    union = predicted.area + true.area - shared
    iou: Floats = shared / (union if regions is None else np.where(regions, predicted.area, union))
    return iou


def _windows(
    predictions: Objects,
    truths: Objects,
    true: _Extents,
    least: float,
    inclusive: bool,
    classes: int | None,
) -> tuple[Ints, Ints, Ints]:
    """An order of the predictions, and for each truth the stretch of it that is near enough.

    To overlap a truth of width w by t, a prediction's centre must lie within
    w * max(1/2, (1 - t) / 2t) of the truth's. So predictions are sorted by group, then by the
    vertical strip that holds their centre, and each truth looks up the strips within reach.
    """
    centres = (true.left + true.right) / 2
    reach = (true.right - true.left + inclusive) * max(0.5, (1 - least) / (2 * least))
    reach = np.abs(reach) + 1e-9 * (np.abs(reach) + np.abs(centres))
    # Percentiles, so that a stray coordinate cannot squeeze all others into one strip.
    low, high = np.sort(centres)[[len(centres) // 100, -1 - len(centres) // 100]]
    scale = _STRIPS / (high - low + reach.min())

    def keys(objects: Objects, x: Floats) -> Ints:
        strips = np.fmin(np.fmax((x - low) * scale + _STRIPS / 2, 0), 2 * _STRIPS - 1)
        groups = objects.image if classes is None else objects.image * classes + objects.label
        keys: Ints = groups * (2 * _STRIPS) + strips.astype(np.int64)
        return keys

    predicted = keys(predictions, _centres(predictions))
    order = stable_order(predicted)
    predicted = predicted[order]
    first = np.searchsorted(predicted, keys(truths, centres - reach), "left")
    return order, first, np.searchsorted(predicted, keys(truths, centres + reach), "right")


def _centres(objects: Objects) -> Floats:
    left = objects.boxes[:, 0]
    if objects.box_format.startswith("cxcywh"):
        return left
    return left + sides(objects.boxes, objects.box_format)[0] / 2


def _candidates(first: Ints, last: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every (position in a truth's window, that truth), in blocks that fit the cache."""
    counts = np.maximum(last - first, 0)
    before = running_total(counts)
    cuts = np.searchsorted(before, np.arange(0, before[-1], _BLOCK_PAIRS))
    for start, end in pairwise(dict.fromkeys([*cuts.tolist(), len(counts)])):
        truths = np.repeat(np.arange(start, end), counts[start:end])
        shift = np.repeat(first[start:end] - before[start:end], counts[start:end])
        yield np.arange(before[start], before[end]) + shift, truths
