"""A classifier's examples: rows of a table."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from hitmiss.base.arrays import running_total
from hitmiss.base.sorting import stable_order
from hitmiss.base.table import Table
from hitmiss.base.wording import count, figure, is_undefined, printable
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import Samples
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.report.html.examples import MOST_PER_CELL, Picks, choose_examples
from hitmiss.report.html.stops import Stop, cells_of

_WORK = 100_000_000
"""Cells times classes: listing a cell takes time in proportion to the classes."""

_FORMATS: dict[str, Callable[[Any], str]] = {
    "sample": printable,
    "truth": printable,
    "predicted": printable,
    "score": lambda score: figure(score, 4),
    "weight": count,
}


def describe_samples(
    result: ClassificationResult, stops: Sequence[Stop], start: int, most: int
) -> dict[str, Any]:
    if not isinstance(result._source, Samples):
        return {"examples": {}, "hasExamples": False}
    extremes = _extremes(result._source) if len(stops) > 1 else result._source
    by_stop = [
        _picks(
            result._decided if stop.score is None else extremes.decided(stop.thresholds, False),
            stop,
            most,
        )
        for stop in stops
    ]
    stays, per_cell = choose_examples(by_stop, start, most)
    rows, columns, scores, fields = ([stay.example[at] for stay in stays] for at in range(2, 6))
    listed = {"row": rows, "column": columns, "score": scores, "fields": list(map(dict, fields))}
    listed |= {end: [getattr(stay, end) for stay in stays] for end in ("first", "last")}
    return {"examples": listed, "examplesPerCell": per_cell}


def describe_rows(samples: Table) -> dict[str, Any]:
    """True samples alone, such as those that a model fixed."""
    return {"fields": [dict(_fields(row)) for row in samples]}


def _extremes(samples: Samples) -> Samples:
    """At any threshold, a cell's most confident samples have a class's highest or lowest scores."""
    kept = np.zeros(len(samples), bool)
    for position in samples.scored:
        scores, members = samples.class_scores(position), samples.members(position)
        for rows in (np.flatnonzero(members), np.flatnonzero(~members)):
            for signed in (scores[rows], -scores[rows]):
                kept[rows[np.argsort(signed, kind="stable")[:MOST_PER_CELL]]] = True
    return samples.take(np.flatnonzero(kept))


def _picks(decided: Samples, stop: Stop, most: int) -> Picks:
    """Each example leads with what orders it, also among those of other cells."""
    by_score = decided.kind == "multiclass"
    picks: Picks = {}
    for row, column, examples in _cell_examples(decided, stop, most):
        for rank, sample in enumerate(examples[:MOST_PER_CELL]):
            score = 0.0 if math.isnan(sample["score"]) else sample["score"]
            shown = None if math.isnan(sample["score"]) else round(score, 4)
            picks[-score * by_score, rank, row, column, shown, _fields(sample)] = rank
    return picks


def _cell_examples(decided: Samples, stop: Stop, most: int) -> Iterator[tuple[int, int, Table]]:
    """Of the largest cells. A label that is rightly absent has no examples."""
    rows, columns, amounts = cells_of(stop.matrix)
    largest = np.argsort(-amounts, kind="stable")[: min(most, _WORK // len(decided.labels))]
    cells = zip(rows[largest].tolist(), columns[largest].tolist(), strict=True)
    if isinstance(stop.matrix, ConfusionMatrix):
        of_class = _by_true_class(decided)
        yield from ((row, at, of_class(row).examples(row, at)) for row, at in cells)
        return
    for row, column in cells:
        if sides := ((row, row), (row, None), (None, row), None)[column]:
            yield row, column, decided.examples(*sides)


def _by_true_class(samples: Samples) -> Callable[[int], Samples]:
    """So that finding a cell's samples need not go through all of them."""
    numbered, order = replace(samples, ids=samples.numbers), stable_order(samples.truth.astype(int))
    starts = running_total(np.bincount(samples.truth, minlength=len(samples.labels)))
    return cache(lambda position: numbered.take(order[starts[position] : starts[position + 1]]))


def _fields(sample: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name, text(sample[name]))
        for name, text in _FORMATS.items()
        if not is_undefined(sample.get(name))
    )
