"""Pairs that lie near enough to be worth measuring, found without trying all N × M."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.base.sorting import stable_order

_BLOCK_PAIRS = 1 << 14
_STRIPS = 1 << 12


def points_in_spans(
    groups: Ints, x: Floats, span_groups: Ints, low: Floats, high: Floats
) -> Iterator[tuple[Ints, Ints]]:
    """Rows of points and of spans: each pair of one group with `low <= x <= high`, and a few more.

    The points are sorted by group, then by the vertical strip that holds them, and each span looks
    up the strips that it covers.
    """
    # Percentiles, so that a stray coordinate cannot squeeze all others into one strip.
    centres = np.sort((low + high) / 2)
    left, right = centres[[len(centres) // 100, -1 - len(centres) // 100]]
    scale = _STRIPS / (right - left + (high - low).min() / 2)

    def keys(groups: Ints, x: Floats) -> Ints:
        strips = np.fmin(np.fmax((x - left) * scale + _STRIPS / 2, 0), 2 * _STRIPS - 1)
        keys: Ints = groups * (2 * _STRIPS) + strips.astype(np.int64)
        return keys

    points = keys(groups, x)
    order = stable_order(points)
    points = points[order]
    first = np.searchsorted(points, keys(span_groups, low), "left")
    last = np.searchsorted(points, keys(span_groups, high), "right")
    return ((order[positions], spans) for positions, spans in _blocks(first, last))


def _blocks(first: Ints, last: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every (position from `first` up to `last`, that row), in blocks that fit the cache."""
    counts = np.maximum(last - first, 0)
    before = running_total(counts)
    cuts = np.searchsorted(before, np.arange(0, before[-1], _BLOCK_PAIRS))
    for start, end in pairwise(dict.fromkeys([*cuts.tolist(), len(counts)])):
        rows = np.repeat(np.arange(start, end), counts[start:end])
        shift = np.repeat(first[start:end] - before[start:end], counts[start:end])
        yield np.arange(before[start], before[end]) + shift, rows
