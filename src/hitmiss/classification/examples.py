"""A classifier's examples for a report: the samples of any cell, at any threshold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from hitmiss.base.arrays import Floats, running_total
from hitmiss.base.sorting import stable_order
from hitmiss.base.wording import is_undefined
from hitmiss.classification.samples import Samples
from hitmiss.report.table import Table
from hitmiss.report.views.examples import Cell, Example, ExampleKey
from hitmiss.report.views.matrix import FALSE_POSITIVE, MISS, RIGHTLY_ABSENT
from hitmiss.results.views.rows import fields_of

_WORK = 100_000_000
"""Cells times classes: listing a cell takes time in proportion to the classes."""


class SampleExamples:
    """`in_use` gives the samples as decided at the threshold in use."""

    def __init__(
        self,
        samples: Samples,
        in_use: Callable[[], Samples],
        thresholds_at: Callable[[float], Floats],
    ) -> None:
        self._in_use, self._thresholds_at = in_use, thresholds_at
        self._extremes = cache(partial(_extremes, samples))

    def keys(
        self, score: float | None, cells: Sequence[Cell], limit: int
    ) -> dict[Cell, list[ExampleKey]]:
        if score is None:
            decided = self._in_use()
        else:
            decided = self._extremes(limit).decided(self._thresholds_at(score), False)
        # Only between several classes does one score order the samples of different cells.
        by_score = decided.kind == "multiclass"
        return {
            cell: list(_keys(samples[:limit], by_score))
            for cell, samples in _cell_samples(decided, cells[: _WORK // len(decided.labels)])
        }

    def describe(self, keys: Sequence[ExampleKey]) -> list[Example]:
        return [Example(score, dict(fields)) for _, _, score, fields in keys]


def _keys(samples: Table, by_score: bool) -> Iterator[ExampleKey]:
    for rank, sample in enumerate(samples):
        score = None if is_undefined(sample["score"]) else sample["score"]
        yield -(score or 0.0) * by_score, rank, score, fields_of(sample)


def _extremes(samples: Samples, limit: int) -> Samples:
    """At any threshold, a cell's most confident samples have a class's highest or lowest scores."""
    kept = np.zeros(len(samples), bool)
    for position in samples.scored:
        scores, members = samples.class_scores(position), samples.members(position)
        for rows in (np.flatnonzero(members), np.flatnonzero(~members)):
            for signed in (scores[rows], -scores[rows]):
                kept[rows[np.argsort(signed, kind="stable")[:limit]]] = True
    return samples.take(np.flatnonzero(kept))


def _cell_samples(decided: Samples, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Table]]:
    """A label that is rightly absent has no examples."""
    if decided.kind != "multilabel":
        of_class = _by_true_class(decided)
        yield from (((row, column), of_class(row).examples(row, column)) for row, column in cells)
        return
    for label, outcome in cells:
        if outcome != RIGHTLY_ABSENT:
            truth = None if outcome == FALSE_POSITIVE else label
            yield (label, outcome), decided.examples(truth, None if outcome == MISS else label)


def _by_true_class(samples: Samples) -> Callable[[int], Samples]:
    """So that finding a cell's samples need not go through all of them."""
    numbered, order = replace(samples, ids=samples.numbers), stable_order(samples.truth.astype(int))
    starts = running_total(np.bincount(samples.truth, minlength=len(samples.labels)))
    return cache(lambda position: numbered.take(order[starts[position] : starts[position + 1]]))
