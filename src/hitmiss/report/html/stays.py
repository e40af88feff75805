"""Each cell's first examples at each stop of the slider. One that stays is stored once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.sorting import count_earlier_equals, ends_run, starts_run
from hitmiss.report.views.examples import Members

PER_CELL = (20, 10, 5, 2, 1)


class Leaders(NamedTuple):
    """The first examples of each cell at one stop."""

    members: Members
    places: Ints
    """In their cells, from 0."""


class Stays(NamedTuple):
    """An example is among its cell's first from one stop to another. They stand in order."""

    members: Members
    first: Ints
    last: Ints
    places: Ints
    """The best that each has in that time."""
    per_cell: int


def in_order(members: Members) -> Members:
    return members.take(np.lexsort((members.keys, members.ranks)))


def leaders_of(members: Members) -> Leaders:
    members = in_order(members._replace(images=None, amounts=None))
    width = members.columns.max(initial=0) + 1
    places = count_earlier_equals(members.rows * width + members.columns)
    kept = np.flatnonzero(places < PER_CELL[0])
    return Leaders(members.take(kept), places[kept])


def choose_stays(by_stop: Sequence[Leaders], start: int, most: int) -> Stays:
    """As many per cell as `most` examples allow."""
    keys = np.concatenate([leaders.members.keys for leaders in by_stop])
    order = np.argsort(keys, kind="stable")
    keys, places = keys[order], np.concatenate([leaders.places for leaders in by_stop])[order]
    stops = np.repeat(np.arange(len(by_stop)), [len(leaders.places) for leaders in by_stop])[order]
    for per_cell in PER_CELL:
        rows = np.flatnonzero(places < per_cell)
        if np.count_nonzero(starts_run(keys[rows])) <= most:
            break
    else:
        rows = rows[np.isin(keys[rows], _of_largest_cells(by_stop[start], most))]
    # A stay goes on while the key is the same and the stops follow each other.
    runs = np.cumsum(starts_run(keys[rows]) | starts_run(stops[rows] - np.arange(len(rows))))
    begins, ends = np.flatnonzero(starts_run(runs)), np.flatnonzero(ends_run(runs))
    columns = zip(*(leaders.members[:4] for leaders in by_stop), strict=True)
    members = Members(*(np.concatenate(parts)[order[rows[begins]]] for parts in columns))
    best = np.minimum.reduceat(places[rows], begins)
    shown = np.lexsort((members.keys, members.ranks))
    first, last = stops[rows[begins]], stops[rows[ends]]
    return Stays(members.take(shown), first[shown], last[shown], best[shown], per_cell)


def _of_largest_cells(leaders: Leaders, most: int) -> Ints:
    """Where one example each is too many. A cell is as large as the examples that it has here."""
    members, places = leaders
    cells = members.rows * (members.columns.max(initial=0) + 1) + members.columns
    _cells, cell_of, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    heads = np.flatnonzero(places == 0)
    return members.keys[heads[np.argsort(-sizes[cell_of[heads]], kind="stable")[:most]]]
