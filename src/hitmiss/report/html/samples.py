"""A classifier's examples: rows of a table."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.table import Table
from hitmiss.classification.result import ClassificationResult
from hitmiss.classification.samples import Samples
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.report.html.examples import MOST_PER_CELL, Picks, choose_examples
from hitmiss.report.html.stops import Stop, cells_of
from hitmiss.report.wording import count, figure, is_undefined, printable

_FORMATS: dict[str, Callable[[Any], str]] = {
    "sample": printable,
    "truth": printable,
    "predicted": printable,
    "score": lambda score: figure(score, 4),
    "weight": count,
}


def describe_samples(
    result: ClassificationResult, stops: Sequence[Stop], most: int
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
    stays, per_cell = choose_examples(by_stop, most)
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
    """Of the `most` largest cells. A label that is rightly absent has no examples."""
    rows, columns, amounts = cells_of(stop.matrix)
    largest = np.sort(np.argsort(-amounts, kind="stable")[:most])
    rows, columns = rows[largest], columns[largest]
    for row in np.unique(rows).tolist():
        filled: Ints = columns[np.searchsorted(rows, row) : np.searchsorted(rows, row, "right")]
        if isinstance(stop.matrix, ConfusionMatrix):
            of_class = decided.take(np.flatnonzero(decided.members(row)))
            yield from ((row, at, of_class.examples(row, at)) for at in filled.tolist())
        else:
            sides = ((row, row), (row, None), (None, row))
            yield from (
                (row, at, decided.examples(*sides[at])) for at in filled[filled < 3].tolist()
            )


def _fields(sample: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name, text(sample[name]))
        for name, text in _FORMATS.items()
        if not is_undefined(sample.get(name))
    )
