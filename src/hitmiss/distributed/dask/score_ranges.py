"""Cutting each class's ranking into score ranges that fit a task, however large the class is.

The rows are in order of `label`, and rank by falling `score` and then by `image`, if they have one.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.distributed.dask.tasks import Columns

_SAMPLES_PER_RANGE = 100


class RowCounts(NamedTuple):
    """Each class's number of rows, and a few rows. They even out tasks, and change no figure."""

    counts: Ints
    labels: Array
    keys: Array


class ClassGroup(NamedTuple):
    """Some whole classes in one score range, or one large class in several."""

    classes: range
    score_ranges: range
    cuts: Array
    """The rank keys at which its second and later score ranges start."""


def count_rows(rows: Columns, classes: int, rows_per_task: int, seed: int) -> RowCounts:
    labels = rows["label"]
    draws = np.random.default_rng(seed).random(len(labels))
    drawn = np.flatnonzero(draws * rows_per_task < _SAMPLES_PER_RANGE)
    return RowCounts(np.bincount(labels, minlength=classes), labels[drawn], _rank_keys(rows, drawn))


def merge_row_counts(parts: Sequence[RowCounts]) -> RowCounts:
    counts, labels, keys = zip(*parts, strict=True)
    return RowCounts(np.sum(counts, axis=0), np.concatenate(labels), np.concatenate(keys))


def plan_groups(row_counts: RowCounts, rows_per_task: int) -> list[ClassGroup]:
    groups: list[ClassGroup] = []
    for first, end in pairwise(_group_bounds(row_counts.counts, rows_per_task)):
        wanted = -(-int(row_counts.counts[first:end].sum()) // rows_per_task)
        keys = np.sort(row_counts.keys[row_counts.labels == first])
        cuts = keys[np.arange(1, wanted) * len(keys) // wanted] if len(keys) else keys
        start = groups[-1].score_ranges.stop if groups else 0
        groups.append(ClassGroup(range(first, end), range(start, start + len(cuts) + 1), cuts))
    return groups


def to_score_ranges(rows: Columns, groups: list[ClassGroup]) -> tuple[Columns, Ints]:
    """The rows, and the score range of each."""
    range_of_row = np.zeros(len(rows["label"]), np.int64)
    bounds = np.searchsorted(rows["label"], [0, *(group.classes.stop for group in groups)])
    for group, (start, end) in zip(groups, pairwise(bounds), strict=True):
        keys = _rank_keys(rows, slice(start, end))
        offsets = np.searchsorted(group.cuts, keys, "right")
        range_of_row[start:end] = group.score_ranges.start + offsets
    return rows, range_of_row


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
