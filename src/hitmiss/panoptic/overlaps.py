"""How much each true segment of an image overlaps each predicted one."""

from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.errors import InputError, format_some
from hitmiss.formats.segmentation.arrays import format_size
from hitmiss.formats.segmentation.panoptic import IdMap
from hitmiss.segmentation.counts import count_pairs
from hitmiss.segmentation.pairs import MapPair

VOID = -1
ID, CATEGORY, IS_CROWD, IS_THING = range(4)
"""The rows of a table of segments."""


class Overlaps(NamedTuple):
    """All that is kept of an image, before any class map applies."""

    shape: tuple[int, ...]
    truth: Ints
    """The segments that have pixels, as `IdMap` lists them."""
    predicted: Ints
    counts: Ints
    """In three rows: a true segment's position or `VOID`, a predicted one's, and their pixels."""


def count_overlaps(pair: MapPair) -> Overlaps:
    return overlaps_of(pair, pair.truth.load(), pair.predicted.load())


def overlaps_of(pair: MapPair, truth: IdMap, predicted: IdMap) -> Overlaps:
    if truth.ids.shape != predicted.ids.shape:
        raise InputError(
            "{place} is {size}, but {truth} is {true_size}. Predict at the truth's size.",
            place=pair.predicted.place,
            size=format_size(predicted.ids.shape[::-1]),
            truth=pair.truth.place,
            true_size=format_size(truth.ids.shape[::-1]),
        )
    # Runs of equal pixels are long, so only their ends are looked up.
    true, said = truth.ids.ravel(), predicted.ids.ravel()
    is_last = np.ones(len(true), bool)
    np.not_equal(true[1:], true[:-1], out=is_last[:-1])
    is_last[:-1] |= said[1:] != said[:-1]
    ends = np.flatnonzero(is_last)
    true_segments, rows = _find_segments(truth, true[ends], pair.truth.place)
    said_segments, columns = _find_segments(predicted, said[ends], pair.predicted.place)
    counts = count_pairs(rows, columns, np.diff(ends, prepend=-1))
    return Overlaps(truth.ids.shape, true_segments, said_segments, counts)


def positions_in(segments: Ints, ids: Array) -> Ints:
    """Give each id its position among some distinct segments, or `VOID`."""
    order = np.append(np.argsort(segments[ID]), VOID)
    known = segments[ID][order[:-1]]
    found = known.searchsorted(ids)
    return np.where(np.append(known, 0)[found] == ids, order[found], VOID)


def _find_segments(side: IdMap, ids: Array, place: str) -> tuple[Ints, Ints]:
    """Give the segments that have pixels, and each id's position among them."""
    segments, ids = side.segments, ids.astype(np.int64)
    # Hugging Face lists fused stuff once for each part.
    listed = {tuple(one): row for row, one in enumerate(segments[[ID, CATEGORY]].T.tolist())}
    segments = segments[:, list(listed.values())]
    known, uses = np.unique(segments[ID], return_counts=True)
    if (uses > 1).any():
        raise InputError(
            "{place}: the id {id} is listed with several classes. Give each segment its own id.",
            place=place,
            id=known[uses.argmax()],
        )
    positions = positions_in(segments, ids)
    if len(unlisted := ids[(positions == VOID) & (ids > 0)]):
        raise InputError(
            "{place}: holds the ids {ids}, which its `segments_info` lacks. List each segment, or "
            "make its pixels 0. A PNG's id is red + 256 × green + 65536 × blue.",
            place=place,
            ids=format_some(np.unique(unlisted).tolist()),
        )
    has_pixels = np.bincount(positions + 1, minlength=len(known) + 1)[1:] > 0
    if side.is_file and not has_pixels.all():
        raise InputError(
            "{place}: has no pixel of the ids {ids}, which its `segments_info` lists. Write the "
            "JSON file and the PNG files in the same run.",
            place=place,
            ids=format_some(segments[ID][~has_pixels].tolist()),
        )
    # In memory, a crop or a resize may have taken all of a segment's pixels.
    return segments[:, has_pixels], np.append(has_pixels.cumsum() - 1, VOID)[positions]
