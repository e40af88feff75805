"""Finding the pairs that overlap, without measuring every pair."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, running_total, stable_order
from hitmiss.base.errors import InputError
from hitmiss.geometry.shapes import Pairs, Search, Shapes

# Beyond this, the pairs would not fit in memory.
MAX_PAIRS = 4_000_000
MAX_PAIRS_PER_OBJECT = 20

_BLOCK_PAIRS = 1 << 14
_STRIPS = 1 << 12
_BATCH_PAIRS = 1 << 20
_DENSE = 20
"""Candidates per object, from which on bands save time."""


class TooManyPairs(InputError):
    """A search that is over a limit, although its shapes are sound."""


def overlapping_pairs(predictions: Shapes, truths: Shapes, search: Search) -> Pairs:
    """Find every pair of one group that reaches `search.min_iou`, in no particular order."""
    blocks = [Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    if not len(predictions) or not len(truths):
        return blocks[0]
    room = MAX_PAIRS + MAX_PAIRS_PER_OBJECT * (len(predictions) + len(truths))
    with np.errstate(all="ignore"):
        for block in predictions.overlaps(truths, search):
            blocks.append(block.take(np.flatnonzero(block.iou >= search.min_iou)))
            room -= len(blocks[-1].iou)
            if room < 0:
                raise TooManyPairs(
                    "Too many objects overlap: more than {pairs:,} pairs, plus "
                    "{per_object} per object. Remove repeated predictions, or lower "
                    "--max-detections.",
                    pairs=MAX_PAIRS,
                    per_object=MAX_PAIRS_PER_OBJECT,
                )
    return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def points_in_spans(
    groups: Ints,
    x: Floats,
    span_groups: Ints,
    low: Floats,
    high: Floats,
    heights: Callable[[], tuple[Floats, Floats, Floats]] | None = None,
) -> Iterator[tuple[Ints, Ints]]:
    """Pair points with the spans of their group where `low <= x <= high`, and a few more.

    The points are sorted by group, then by the vertical strip that holds them, and each span looks
    up the strips that it covers. On a dense image a strip holds too many. `heights` then gives the
    points' y and the spans' lowest and highest, by which each group is cut into bands.
    """
    # Percentiles, so that a stray coordinate cannot squeeze all others into one strip.
    centres = np.sort((low + high) / 2)
    left, right = centres[[len(centres) // 100, -1 - len(centres) // 100]]
    scale = _STRIPS / (right - left + np.abs(high - low).min() / 2)

    def keys(groups: Ints, x: Floats) -> Ints:
        strips = np.fmin(np.fmax((x - left) * scale + _STRIPS / 2, 0), 2 * _STRIPS - 1)
        keys: Ints = groups * (2 * _STRIPS) + strips.astype(np.int64)
        return keys

    points = keys(groups, x)
    order = stable_order(points)
    points = points[order]
    first = np.searchsorted(points, keys(span_groups, low), "left")
    last = np.searchsorted(points, keys(span_groups, high), "right")
    if heights is None or (last - first).sum() < _DENSE * (len(x) + len(low)):
        return ((order[positions], spans) for positions, spans in _blocks(first, last))
    groups, span_groups, copied = _in_bands(groups, span_groups, *heights())
    found = points_in_spans(groups, x, span_groups, low[copied], high[copied])
    return ((rows, copied[spans]) for rows, spans in found)


def meeting_pairs(bounds: Floats, true: Floats, search: Search) -> Iterator[tuple[Ints, Ints]]:
    """Find the pairs of one group whose bounds meet, in large batches.

    Bounds are left, top, right and bottom, or left and right alone. Two spans meet where one of
    them starts inside the other.
    """
    right = bounds.shape[1] // 2
    groups, truth_groups = search.groups, search.truth_groups

    def heights(points: Floats, spans: Floats) -> tuple[Floats, Floats, Floats]:
        return points[:, 1], spans[:, 1] - (points[:, 3] - points[:, 1]).max(), spans[:, 3]

    def search_from(
        groups: Ints, points: Floats, span_groups: Ints, spans: Floats
    ) -> Iterator[tuple[Ints, Ints]]:
        in_y = partial(heights, points, spans) if right > 1 else None
        return points_in_spans(
            groups, points[:, 0], span_groups, spans[:, 0], spans[:, right], in_y
        )

    def starting_inside() -> Iterator[tuple[Ints, Ints, Flags]]:
        for rows, truths in search_from(groups, bounds, truth_groups, true):
            yield rows, truths, bounds[rows, 0] >= true[truths, 0]
        for truths, rows in search_from(truth_groups, true, groups, bounds):
            yield rows, truths, bounds[rows, 0] < true[truths, 0]

    batch, size = [], 0
    for rows, truths, is_new in starting_inside():
        kept = is_new & bounds_meet(bounds.take(rows, axis=0), true.take(truths, axis=0))
        batch.append(np.array([rows[kept], truths[kept]]))
        size += batch[-1].shape[1]
        if size >= _BATCH_PAIRS:
            yield tuple(np.hstack(batch))
            batch, size = [], 0
    if size:
        yield tuple(np.hstack(batch))


def in_blocks(batches: Iterable[tuple[Ints, Ints]], pairs: int) -> Iterator[tuple[Ints, Ints]]:
    """Cut batches of pairs into blocks of at most `pairs`."""
    for rows, truths in batches:
        for start in range(0, len(rows), pairs):
            yield rows[start : start + pairs], truths[start : start + pairs]


def bounds_meet(first: Floats, second: Floats) -> Flags:
    """Mark the rows in which two bounds share more than a border."""
    axes = first.shape[1] // 2
    meet = np.ones(len(first), bool)
    for low, high in enumerate(range(axes, 2 * axes)):
        meet &= (first[:, low] < second[:, high]) & (second[:, low] < first[:, high])
    return meet


def slices_by_cost(costs: Ints, budget: int) -> Iterator[slice]:
    """Cut rows into slices that each cost about `budget`, or hold one row that costs more."""
    before = running_total(costs)
    cuts = np.searchsorted(before, np.arange(0, max(before[-1], 1), budget))
    return starmap(slice, pairwise(dict.fromkeys([*cuts.tolist(), len(costs)])))


def concatenated_ranges(starts: Ints, counts: Ints) -> Ints:
    """Lay `range(start, start + count)` for each row end to end."""
    before = running_total(counts)
    numbers = np.repeat(starts - before[:-1], counts)
    numbers += np.arange(before[-1])
    return numbers


def _in_bands(
    groups: Ints, span_groups: Ints, y: Floats, low: Floats, high: Floats
) -> tuple[Ints, Ints, Ints]:
    """Give new groups for the points and for copies of the spans, and the span of each copy.

    A band is as high as the mean span, so a span lies in three or fewer on average.
    """
    top, bottom = np.percentile(y, [1, 99])
    height = max(np.clip(high - low, 0, bottom - top).mean(), (bottom - top) / _STRIPS)
    last = (bottom - top) // height if height > 0 else 0
    band, first_band, last_band = (
        np.fmin(np.fmax((each - top) // height, 0), last).astype(np.int64)
        for each in (y, low, high)
    )
    counts = np.maximum(last_band - first_band + 1, 1)
    copied = np.repeat(np.arange(len(low)), counts)
    numbers = np.unique(np.concatenate([groups, span_groups]), return_inverse=True)[1] * (
        _STRIPS + 1
    )
    copies = numbers[len(groups) :][copied] + concatenated_ranges(first_band, counts)
    return numbers[: len(groups)] + band, copies, copied


def _blocks(first: Ints, last: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Pair each row with the positions from `first` up to `last`, in blocks that fit the cache."""
    counts = np.maximum(last - first, 0)
    for part in slices_by_cost(counts, _BLOCK_PAIRS):
        yield (
            concatenated_ranges(first[part], counts[part]),
            np.repeat(np.arange(part.start, part.stop), counts[part]),
        )
