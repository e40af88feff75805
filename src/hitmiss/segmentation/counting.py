"""How many pixels of an image have each pair of values.

Real maps are made of regions, so along a row both values stay the same for long runs. Finding where
a run ends is a comparison of neighbours, which NumPy does for many pixels in one instruction. Only
the runs then go through the slow step, which adds to a scattered counter.
"""

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.coded import encode
from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_VALUE_PAIRS
from hitmiss.formats.segmentation.strips import strips
from hitmiss.metrics.confusion import count_cells

_SHORTEST_RUN = 8
"""Where runs are shorter on average, counting each pixel is faster."""


def count_pixels(truth: Array, predicted: Array, place: str) -> Ints:
    """For two integer maps of one size. Its three rows hold true values, predicted ones and pixels.

    >>> count_pixels(np.array([[0, 0, 7]]), np.array([[0, 0, 0]]), "a.png").T.tolist()
    [[0, 0, 2], [7, 0, 1]]
    """
    parts: list[Ints] = []
    pairs = 0
    for rows in strips(truth.shape):
        parts.append(_count_strip(truth[rows].ravel(), predicted[rows].ravel()))
        pairs += parts[-1].shape[1]
        if pairs > 2 * MAX_VALUE_PAIRS:
            parts = [_summed(parts, place)]
            pairs = parts[0].shape[1]
    return _summed(parts, place)


def _count_strip(truth: Array, predicted: Array) -> Ints:
    is_last = np.ones(len(truth), bool)
    np.not_equal(truth[1:], truth[:-1], out=is_last[:-1])
    is_last[:-1] |= predicted[1:] != predicted[:-1]
    if np.count_nonzero(is_last) * _SHORTEST_RUN > len(truth):
        return _count_pairs(truth, predicted, None)
    ends = np.flatnonzero(is_last)
    return _count_pairs(truth[ends], predicted[ends], np.diff(ends, prepend=-1))


def _count_pairs(truth: Array, predicted: Array, pixels: Ints | None) -> Ints:
    lowest_true, lowest_predicted = int(truth.min()), int(predicted.min())
    height, width = int(truth.max()) - lowest_true + 1, int(predicted.max()) - lowest_predicted + 1
    if height * width > 1 << 16 or width == 1 << 16:
        return _count_scattered(truth, predicted, pixels)
    # Steps that overflow 16 bits do no harm, since the result fits.
    cells = truth.astype(np.uint16)
    cells *= width
    cells += predicted.astype(np.uint16)
    cells -= (lowest_true * width + lowest_predicted) % (1 << 16)
    amounts = np.bincount(cells, pixels)
    filled = np.flatnonzero(amounts)
    rows, columns = np.divmod(filled, width)
    return np.array([rows + lowest_true, columns + lowest_predicted, amounts[filled].astype(int)])


def _count_scattered(truth: Array, predicted: Array, pixels: Ints | None) -> Ints:
    """For values far apart, such as an ignore label of 65,535."""
    rows, columns = encode(truth, "truth"), encode(predicted, "predictions")
    size = max(len(rows.values), len(columns.values))
    cells = count_cells(rows.codes, columns.codes, size, pixels)
    values = np.array(rows.values)[cells.truth], np.array(columns.values)[cells.predicted]
    return np.array([*values, cells.amount], np.int64)


def _summed(parts: list[Ints], place: str) -> Ints:
    truth, predicted, pixels = np.concatenate(parts, axis=1)
    counts = parts[0] if len(parts) == 1 else _count_pairs(truth, predicted, pixels)
    if counts.shape[1] > MAX_VALUE_PAIRS:
        raise InputError(
            f"{place}: the two maps have over {MAX_VALUE_PAIRS:,} different pairs of values, which "
            "is the limit. Are they photographs or depth maps? Give maps of class numbers."
        )
    return counts
