"""Each cell's first examples at each stop. One that stays in its cell is stored once."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_PER_CELL = (20, 10, 5, 2, 1)
MOST_PER_CELL = _PER_CELL[0]

Picks = dict[Any, int]
"""One stop's examples, each with its place in its cell, from 0."""


@dataclass
class Stay:
    """An example is among its cell's first from one stop to another."""

    example: Any
    rank: int
    first: int
    last: int


class Examples(NamedTuple):
    stays: list[Stay]
    per_cell: int


def choose_examples(by_stop: Sequence[Picks], start: int, most: int) -> Examples:
    """As many per cell as `most` allows. If one each is too many, the first at `start` stay."""
    for per_cell in _PER_CELL:
        stays = list(_stays(by_stop, per_cell))
        if len(stays) <= most:
            break
    else:
        place = {example: at for at, example in enumerate(by_stop[start])}
        stays.sort(key=lambda stay: place.get(stay.example, len(place)))
    return Examples(sorted(stays[:most], key=lambda stay: stay.example), per_cell)


def _stays(by_stop: Iterable[Picks], per_cell: int) -> Iterator[Stay]:
    latest: dict[Hashable, Stay] = {}
    for stop, picks in enumerate(by_stop):
        for example, rank in picks.items():
            if rank >= per_cell:
                continue
            stay = latest.get(example)
            if stay is not None and stay.last == stop - 1:
                stay.last, stay.rank = stop, min(rank, stay.rank)
            else:
                latest[example] = Stay(example, rank, stop, stop)
                yield latest[example]
