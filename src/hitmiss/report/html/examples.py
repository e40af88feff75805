"""Each cell's first examples at each threshold. One that stays in its cell is stored once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.wording import printable
from hitmiss.report.heatmap import is_right
from hitmiss.report.html.gallery import Gallery
from hitmiss.report.html.threshold_steps import Step
from hitmiss.report.views.examples import Cell, Example, ExampleKey, Examples

_PER_CELL = (20, 10, 5, 2, 1)

_Ranks: TypeAlias = dict[tuple[ExampleKey, Cell], int]
"""One step's examples, largest cell first, each with its place in its cell, from 0."""


@dataclass
class _Stay:
    """An example is among its cell's first from one step to another."""

    example: tuple[ExampleKey, Cell]
    rank: int
    first: int
    last: int


def describe_examples(
    source: Examples | None, steps: Sequence[Step], start: int, most: int, gallery: Gallery | None
) -> dict[str, Any]:
    if source is None:
        return {"examples": {}, "hasExamples": False}
    stays, per_cell = _choose([_ranks_at(source, step, most) for step in steps], start, most)
    rows, columns = np.array([stay.example[1] for stay in stays], np.int64).reshape(-1, 2).T
    right = is_right(steps[start].counts.matrix, rows, columns).tolist()
    # Pictures go first to the mistakes at the threshold in use.
    urgencies = [
        stay.rank + _PER_CELL[0] * (2 * (not stay.first <= start <= stay.last) + is_hit) // 2
        for stay, is_hit in zip(stays, right, strict=True)
    ]
    examples = source.describe([stay.example[0] for stay in stays])
    listed = {
        "row": rows.tolist(),
        "column": columns.tolist(),
        "first": [stay.first for stay in stays],
        "last": [stay.last for stay in stays],
        **example_columns(examples, gallery, urgencies),
    }
    listed.pop("label", None)
    return {"examples": listed, "examplesPerCell": per_cell, "hasExamples": True}


def example_columns(
    examples: Sequence[Example], gallery: Gallery | None, urgencies: Sequence[int] | None = None
) -> dict[str, list[Any]]:
    """By default the first examples are the first to get their pictures."""
    columns: dict[str, list[Any]] = {"score": [_rounded(example.score) for example in examples]}
    if gallery is None:
        columns["fields"] = [
            {title: printable(text) for title, text in example.fields.items()}
            for example in examples
        ]
        return columns
    placed = list(map(gallery.place, examples, urgencies or range(len(examples))))
    for index, name in enumerate(("frame", "window", "truthBox", "predictedBox")):
        columns[name] = [place[index] for place in placed]
    columns["iou"] = [_rounded(example.iou) for example in examples]
    columns["label"] = [example.truth and printable(example.truth.label) for example in examples]
    return columns


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)


def _ranks_at(source: Examples, step: Step, most: int) -> _Ranks:
    matrix = step.counts.matrix
    largest = np.argsort(-matrix.amounts, kind="stable")[:most]
    cells = list(zip(matrix.rows[largest].tolist(), matrix.columns[largest].tolist(), strict=True))
    found = source.keys(step.threshold.score, cells, _PER_CELL[0])
    return {(key, cell): rank for cell in cells for rank, key in enumerate(found.get(cell, ()))}


def _choose(by_step: Sequence[_Ranks], start: int, most: int) -> tuple[list[_Stay], int]:
    """As many per cell as `most` allows. If one each is too many, the first at `start` stay."""
    for per_cell in _PER_CELL:
        stays = list(_stays(by_step, per_cell))
        if len(stays) <= most:
            break
    else:
        place = {example: index for index, example in enumerate(by_step[start])}
        stays.sort(key=lambda stay: place.get(stay.example, len(place)))
    return sorted(stays[:most], key=lambda stay: stay.example), per_cell


def _stays(by_step: Iterable[_Ranks], per_cell: int) -> Iterator[_Stay]:
    latest: dict[tuple[ExampleKey, Cell], _Stay] = {}
    for step, ranks in enumerate(by_step):
        for example, rank in ranks.items():
            if rank >= per_cell:
                continue
            stay = latest.get(example)
            if stay is not None and stay.last == step - 1:
                stay.last, stay.rank = step, min(rank, stay.rank)
            else:
                latest[example] = _Stay(example, rank, step, step)
                yield latest[example]
