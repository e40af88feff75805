"""Boundary IoU, for Boundary AP. The bands along the masks' edges are found on runs of pixels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import N_
from hitmiss.geometry.masks import Masks
from hitmiss.geometry.rle import POSITION_BITS, Runs, from_edges, united
from hitmiss.geometry.search import concatenated_ranges
from hitmiss.geometry.shapes import Measure, Shapes, iou_from_areas

_SHARE_OF_DIAGONAL = 0.02


class Boundaries(Masks):
    """True masks, which a prediction must also fit along their edges."""

    geometry: ClassVar[str] = "boundary"
    measure: ClassVar[Measure] = Measure(
        "IoU",
        N_(
            "Boundary IoU: how much two masks overlap along their edges, in a band as wide as 2% "
            "of the image's diagonal."
        ),
        N_("min(IoU of the masks, IoU of their bands)"),
    )

    @classmethod
    def on_basis(cls, shapes: Shapes, unsized: Sequence[object]) -> Self:
        if unsized:
            raise InputError(
                "A boundary's width depends on the size of its image, which is unknown for "
                "{images}. Give --images or --image-size.",
                images=format_some(unsized),
            )
        masks = cls(**vars(shapes))
        # One run may cross many columns, and its band has runs in each.
        columns = np.diff(masks.spans)[:, 0].astype(np.int64) * (masks.pixels > 0)
        return replace(masks, costs=np.maximum(masks.costs, columns))

    def refined(self, iou: Floats, sides: Sequence[tuple[Runs, Ints]], sizes: Ints) -> Floats:
        bands = []
        for runs, masks in sides:
            listed, first, mask = np.unique(masks, return_index=True, return_inverse=True)
            bands.append((_bands(runs.take(listed), sizes[first]), mask))
        (found, mask), (true, truth) = bands
        shared = found.shared_areas(mask, true, truth)
        return np.minimum(
            iou, iou_from_areas(shared, found.areas()[mask], true.areas()[truth], None)
        )


def _bands(runs: Runs, sizes: Ints) -> Runs:
    """Keep the pixels whose square, of side 2 * reach + 1, is not wholly in the mask."""
    width, height = sizes.T
    reach = np.maximum(np.rint(_SHARE_OF_DIAGONAL * np.sqrt(width**2 + height**2)), 1)
    reach = reach.astype(np.int64)
    side, whole = 2 * reach + 1, united(runs.edges)
    mask = whole[:, 0] >> POSITION_BITS
    may_fit = (whole[:, 1] - whole[:, 0] >= side[mask]) & (side <= sizes.min(axis=1))[mask]
    start, end, mask = _within_columns(whole.compress(may_fit, axis=0), height)
    start, end = start + reach[mask], end - reach[mask]
    start, end = start[start < end], end[start < end]
    # What is left stands for `covered` columns up to its own. Each round doubles those.
    covered = np.ones_like(side)
    while len(start) and (step := np.minimum(covered, side - covered)).any():
        shift = (step * height)[start >> POSITION_BITS]
        start, end = (_merged(each, each + shift) for each in (start, end))
        in_both = np.flatnonzero(start[1:] < end[:-1])
        start, end, covered = start[in_both + 1], end[in_both], covered + step
    inner = np.column_stack([start, end]) - (reach * height)[start >> POSITION_BITS, None]
    return from_edges(_merged(whole.ravel(), inner.ravel()), len(sizes))


def _within_columns(edges: Ints, heights: Ints) -> tuple[Ints, Ints, Ints]:
    """Cut runs at the foot of each column. Give the starts, the ends and the masks."""
    mask = edges[:, 0] >> POSITION_BITS
    base, height = mask << POSITION_BITS, heights[mask]
    first = (edges[:, 0] - base) // height
    pieces = (edges[:, 1] - 1 - base) // height - first + 1
    run = np.repeat(np.arange(len(mask)), pieces)
    top = base[run] + concatenated_ranges(first, pieces) * height[run]
    return np.maximum(edges[run, 0], top), np.minimum(edges[run, 1], top + height[run]), mask[run]


def _merged(first: Ints, second: Ints) -> Ints:
    """Join two rising rows of positions, which a merge sort does in one pass."""
    both = np.concatenate([first, second])
    both.sort(kind="stable")
    return both
