"""Cutting each class's ranking into stretches that fit a task, however large the class is.

The rows are in order of `label`, and rank by falling `score` and then by `image`, if they have one.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.distributed.dask.tasks import Columns

_SAMPLES_PER_STRETCH = 100


class Census(NamedTuple):
    """Each class's number of rows, and a few rows. They even out tasks, and change no figure."""

    counts: Ints
    labels: Array
    keys: Array


class Group(NamedTuple):
    """Some whole classes in one stretch, or one large class in several."""

    classes: range
    stretches: range
    cuts: Array
    """The rank keys at which its second and later stretches start."""


def take_census(rows: Columns, classes: int, rows_per_task: int, seed: int) -> Census:
    labels = rows["label"]
    draws = np.random.default_rng(seed).random(len(labels))
    drawn = np.flatnonzero(draws * rows_per_task < _SAMPLES_PER_STRETCH)
    return Census(np.bincount(labels, minlength=classes), labels[drawn], _rank_keys(rows, drawn))


def merge_censuses(parts: Sequence[Census]) -> Census:
    counts, labels, keys = zip(*parts, strict=True)
    return Census(np.sum(counts, axis=0), np.concatenate(labels), np.concatenate(keys))


def plan_groups(census: Census, rows_per_task: int) -> list[Group]:
    groups: list[Group] = []
    for first, end in pairwise(_group_bounds(census.counts, rows_per_task)):
        wanted = -(-int(census.counts[first:end].sum()) // rows_per_task)
        keys = np.sort(census.keys[census.labels == first])
        cuts = keys[np.arange(1, wanted) * len(keys) // wanted] if len(keys) else keys
        start = groups[-1].stretches.stop if groups else 0
        groups.append(Group(range(first, end), range(start, start + len(cuts) + 1), cuts))
    return groups


def to_stretches(rows: Columns, groups: list[Group]) -> tuple[Columns, Ints]:
    """The rows, and the stretch of each."""
    stretch = np.zeros(len(rows["label"]), np.int64)
    bounds = np.searchsorted(rows["label"], [0, *(group.classes.stop for group in groups)])
    for group, (start, end) in zip(groups, pairwise(bounds), strict=True):
        keys = _rank_keys(rows, slice(start, end))
        stretch[start:end] = group.stretches.start + np.searchsorted(group.cuts, keys, "right")
    return rows, stretch


def _group_bounds(counts: Ints, rows_per_task: int) -> list[int]:
    firsts, rows = [0], 0
    for label, count in enumerate(counts.tolist()):
        if label and rows + count > rows_per_task:
            firsts.append(label)
            rows = 0
        rows += count
    return [*firsts, len(counts)]


def _rank_keys(rows: Columns, chosen: Array | slice) -> Array:
    """Complex numbers sort by their real part first."""
    keys: Array = (rows["image"][chosen] * 1j if "image" in rows else 0) - rows["score"][chosen]
    return keys
