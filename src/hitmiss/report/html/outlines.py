"""Masks, rotated boxes and skeletons as SVG paths, with as few points as their look needs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.base.progress import track
from hitmiss.report.views.examples import Outline, Size, Tracer

NO_OUTLINE = -1

_FEWEST_POINTS = 8
"""A ring with so few is not thinned."""
_DETAIL = 80
"""A point may go if its corner has less area than a square of this share of the ring's length."""
_PIXEL_STEP = 0.51
"""The area of a corner in a staircase of pixels."""
_WORK_PER_SHAPE = 10


class _Wanted(NamedTuple):
    urgency: int
    number: int
    scale: Size


class Outlines:
    """Collects the outlines that are wanted, and then traces the most urgent."""

    def __init__(self) -> None:
        self._wanted: dict[Tracer, _Wanted] = {}

    def number(self, tracer: Tracer | None, scale: Size, urgency: int) -> int:
        """`scale` takes its coordinates to the frame's pixels. The lowest urgency comes first."""
        if tracer is None:
            return NO_OUTLINE
        known = self._wanted.get(tracer)
        if known is None or urgency < known.urgency:
            number = len(self._wanted) if known is None else known.number
            known = self._wanted[tracer] = _Wanted(urgency, number, scale)
        return known.number

    def describe(self, points: int, *, thin: bool) -> list[dict[str, str] | None]:
        """By number. Those that come after so many points have been traced are None."""
        traced: list[tuple[_Wanted, Outline]] = []
        by_urgency = sorted(self._wanted.items(), key=lambda item: item[1])
        for tracer, wanted in track(by_urgency, "Tracing outlines", len(by_urgency)):
            if points > 0 and (outline := tracer()) is not None:
                traced.append((wanted, outline))
                joints = 0 if outline.joints is None else len(outline.joints)
                points -= _WORK_PER_SHAPE + sum(map(len, outline.rings)) + 5 * joints
        rings = [ring * wanted.scale for wanted, outline in traced for ring in outline.rings]
        paths = (f"M{_numbers(ring)}Z" for ring in (thinned(rings) if thin else rings))
        described: list[dict[str, str] | None] = [None] * len(by_urgency)
        for wanted, outline in traced:
            lines = "".join([next(paths) for _ring in outline.rings])
            described[wanted.number] = {"lines": lines, "joints": ""}
            if outline.joints is not None:
                described[wanted.number] = _skeleton(outline.joints * wanted.scale, outline.bones)
        return described


def thinned(rings: Sequence[Floats]) -> list[Floats]:
    """Visvalingam's rule for all rings at once: each round drops every other slight corner."""
    rings = list(rings)
    long = [number for number, ring in enumerate(rings) if len(ring) > _FEWEST_POINTS]
    if not long:
        return rings
    counts = np.array([len(rings[number]) for number in long])
    points = np.concatenate([rings[number] for number in long])
    starts = running_total(counts)[:-1]
    spans = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
    slight = np.maximum((spans.max(axis=1) / _DETAIL) ** 2, _PIXEL_STEP)
    idle_rounds, parity = 0, 0
    while idle_rounds < 2:
        ring_of = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(points)) - running_total(counts)[ring_of]
        # Neighbours never go together, and a ring's last point is next to its first.
        goes = (places % 2 == parity) & (places > 0) & (counts > _FEWEST_POINTS)[ring_of]
        goes &= _corner_areas(points, counts) < slight[ring_of]
        points, counts = points[~goes], counts - np.bincount(ring_of[goes], minlength=len(counts))
        idle_rounds, parity = 0 if goes.any() else idle_rounds + 1, 1 - parity
    for number, ring in zip(long, np.split(points, running_total(counts)[1:-1]), strict=True):
        rings[number] = ring
    return rings


def _corner_areas(points: Floats, counts: Ints) -> Floats:
    """Of each point with its two neighbours. That of a ring's first point is not used."""
    edges = running_total(counts)
    after = np.roll(points, -1, axis=0)
    after[edges[1:] - 1] = points[edges[:-1]]
    back, ahead = np.roll(points, 1, axis=0) - points, after - points
    areas: Floats = np.abs(back[:, 0] * ahead[:, 1] - back[:, 1] * ahead[:, 0]) / 2
    return areas


def _skeleton(joints: Floats, bones: Iterable[tuple[int, int]]) -> dict[str, str]:
    """A joint is a line of no length, which a round cap makes a dot."""
    texts = {
        number: f"{x:.7g} {y:.7g}"
        for number, (x, y) in enumerate(joints.round(1).tolist())
        if x == x and y == y
    }
    lines = (
        f"M{texts[one]} {texts[other]}" for one, other in bones if {one, other} <= texts.keys()
    )
    return {"lines": "".join(lines), "joints": "".join(f"M{text}h0" for text in texts.values())}


def _numbers(ring: Floats) -> str:
    return ("%.7g " * ring.size % tuple(ring.round(1).ravel().tolist())).rstrip()
