"""The served page's list of all images, searched, filtered and sorted."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.text import printable
from hitmiss.report.views import FALSE_POSITIVE, HIT, MISS, CellMembers, Images, MatrixView

OUTCOMES = ("hits", "confused", "missed", "false_alarms")

ORDERS = ("errors", "name")
"""Beside the outcomes."""

_HIT, _CONFUSED, _MISSED, _FALSE_ALARM = range(len(OUTCOMES))


class ImageQuery(NamedTuple):
    search: str
    label: int | None
    outcome: str | None
    order: str


class ImageSelection(NamedTuple):
    images: Ints
    counts: Array
    """For each, its errors and then its `outcomes_of`. Under a class, only that class's."""
    members: CellMembers
    """Those that fit the query."""
    is_hit: Array

    def key_on(self, image: int) -> int | None:
        """Choose the example that stands for an image: its first mistake, or its first hit."""
        rows, members = np.flatnonzero(self.members.images == image), self.members
        order = np.lexsort((members.keys[rows], members.ranks[rows], self.is_hit[rows]))
        return int(members.keys[rows[order[0]]]) if len(rows) else None


def outcomes_of(matrix: MatrixView) -> list[str]:
    """List the outcomes that a matrix can have."""
    if matrix.per_label:
        return [outcome for outcome in OUTCOMES if outcome != "confused"]
    return list(OUTCOMES if matrix.background else OUTCOMES[:_MISSED])


class ImageList:
    def __init__(self, images: Images) -> None:
        self._images = images

    def select(self, matrix: MatrixView, members: CellMembers, query: ImageQuery) -> ImageSelection:
        if query.label is not None:
            is_predicted = (members.columns == query.label) & (not matrix.per_label)
            members = members.take(np.flatnonzero((members.rows == query.label) | is_predicted))
        assert members.images is not None
        outcomes, total = _outcomes(matrix, members), len(self._images)
        cells = members.images * len(OUTCOMES) + outcomes
        counts = np.bincount(cells, members.amounts, total * len(OUTCOMES)).reshape(
            -1, len(OUTCOMES)
        )
        by_name = {
            "errors": counts[:, _CONFUSED:].sum(axis=1),
            **dict(zip(OUTCOMES, counts.T, strict=True)),
        }
        wanted: Any = np.ones(total, bool) if query.label is None else counts.any(axis=1)
        if query.outcome is not None:
            wanted = by_name[query.outcome] > 0
            fitting = np.flatnonzero(outcomes == OUTCOMES.index(query.outcome))
            members, outcomes = members.take(fitting), outcomes[fitting]
        if search := query.search.strip().casefold():
            # A label map is named without its file's extension.
            stem = search.rpartition(".")[0] or search
            wanted &= np.array(
                [search in name or name.endswith(stem) for name in self._names], bool
            )
        order = (
            self._by_name
            if query.order == "name"
            else np.argsort(-by_name[query.order], kind="stable")
        )
        images = order[wanted[order]]
        shown = np.column_stack([by_name[key][images] for key in ("errors", *outcomes_of(matrix))])
        return ImageSelection(images, shown, members, outcomes == _HIT)

    @cached_property
    def _names(self) -> list[str]:
        return [
            printable(self._images[index].name).casefold() for index in range(len(self._images))
        ]

    @cached_property
    def _by_name(self) -> Ints:
        return np.array(sorted(range(len(self._names)), key=self._names.__getitem__), np.int64)


def _outcomes(matrix: MatrixView, members: CellMembers) -> Ints:
    rows, columns, background = members.rows, members.columns, len(matrix.labels)
    if matrix.per_label:
        tests = [columns == HIT, columns == MISS, columns == FALSE_POSITIVE]
    else:
        tests = [rows == columns, columns == background, rows == background]
    return np.select(tests, [_HIT, _MISSED, _FALSE_ALARM], _CONFUSED)
