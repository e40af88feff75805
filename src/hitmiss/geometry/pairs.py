"""The one search for overlapping pairs, whatever the geometry."""

import numpy as np

from hitmiss.base.errors import InputError
from hitmiss.base.options import option_name
from hitmiss.geometry.shapes import Pairs, Search, Shapes

# Beyond this, the pairs would not fit in memory.
MAX_PAIRS = 4_000_000
MAX_PAIRS_PER_OBJECT = 20


def overlapping_pairs(predictions: Shapes, truths: Shapes, search: Search) -> Pairs:
    """Every pair of one group that reaches `search.min_iou`, in no particular order."""
    blocks = [Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    if not len(predictions) or not len(truths):
        return blocks[0]
    room = MAX_PAIRS + MAX_PAIRS_PER_OBJECT * (len(predictions) + len(truths))
    with np.errstate(all="ignore"):
        for block in predictions.overlaps(truths, search):
            blocks.append(block.take(np.flatnonzero(block.iou >= search.min_iou)))
            room -= len(blocks[-1].iou)
            if room < 0:
                raise InputError(
                    f"Too many objects overlap: more than {MAX_PAIRS:,} pairs, plus "
                    f"{MAX_PAIRS_PER_OBJECT} per object. Remove repeated predictions, or lower "
                    f"{option_name('max_detections')}."
                )
    return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))
