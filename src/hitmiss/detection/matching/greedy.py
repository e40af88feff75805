"""Greedy matching, for all images at once and for up to 64 settings in the bits of one word."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.sorting import falling_order, stable_order, starts_run
from hitmiss.geometry.shapes import Pairs

Bits: TypeAlias = NDArray[np.uint64]


def by_preference(pairs: Pairs, *, later_wins: bool = False) -> Pairs:
    """By prediction, then by falling IoU, then by the truth's row."""
    order = stable_order(pairs.prediction)
    first = starts_run(pairs.prediction[order])
    # Most predictions have one pair, and nothing to choose.
    choosing = np.flatnonzero(~(first & np.roll(first, -1)))
    rows = order[choosing]
    rows = rows[stable_order(pairs.truth[rows])[:: -1 if later_wins else 1]]
    rows = rows[falling_order(pairs.iou[rows])]
    order[choosing] = rows[stable_order(pairs.prediction[rows])]
    return pairs.take(order)


def match_greedily(pairs: Pairs, allowed: Bits, reusable: Flags | None = None) -> Bits:
    """The bits in which each pair is matched, given pairs in the order in which they are tried.

    In each bit, a pair that is allowed is matched unless an earlier one took its prediction or its
    truth. So a pair only waits for the one before it with the same prediction and the one before
    it with the same truth, and each round settles all pairs that wait for nothing.
    """
    waits = np.zeros(len(allowed) + 1, np.int8)
    chains = [_next_with_same(pairs.prediction), _next_with_same(pairs.truth)]
    if reusable is not None:
        chains[1][reusable] = len(allowed)
    for following in chains:
        waits[following] += 1
    # For each chain, the bits that earlier pairs have used up. The last slot ends every chain.
    used = [np.zeros(len(waits), np.uint64) for _ in chains]
    matched = np.zeros(len(allowed), np.uint64)
    ready = np.flatnonzero(waits[:-1] == 0)
    while len(ready):
        before = [bits[ready] for bits in used]
        matched[ready] = won = allowed[ready] & ~(before[0] | before[1])
        released = []
        for following, bits, earlier in zip(chains, used, before, strict=True):
            successors = following[ready]
            bits[successors] = earlier | won
            waits[successors] -= 1
            waits[-1] = 2
            released.append(successors[waits[successors] == 0])
        ready = np.concatenate(released)
    return matched


def _next_with_same(keys: Ints) -> Ints:
    """For each row, the next row with its key, or the number of rows."""
    order = stable_order(keys)
    following = np.full(len(keys), len(keys))
    ordered = keys[order]
    following[order[:-1]] = np.where(ordered[1:] == ordered[:-1], order[1:], len(keys))
    return following
