"""Examples as the page's script draws them, with their outlines."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import (
    Floats,
    Ints,
    count_earlier_equals,
    ends_run,
    running_total,
    starts_run,
)
from hitmiss.base.language import _, labelled
from hitmiss.base.progress import track
from hitmiss.base.text import figure, printable
from hitmiss.report.html.gallery import Frame, Gallery, Window
from hitmiss.report.html.pictures import Layers
from hitmiss.report.html.text import rounded
from hitmiss.report.views import (
    Box,
    Example,
    ImageObjects,
    Images,
    Members,
    Outline,
    Shape,
    Size,
    Tracer,
)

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


_MARGIN = 1.6
_SMALLEST_WINDOW = 0.08
"""Of the frame's longer side."""
_AFTER_EXAMPLES = 1000
"""Added to the urgency of an outline that is only seen around an example."""


class Cards:
    """Collects what cards share: frames, outlines and layers. The lowest urgency comes first."""

    def __init__(
        self, images: Images | None, short_names: Mapping[str, str], layers: Layers
    ) -> None:
        self.gallery = None if images is None else Gallery(images)
        self.outlines, self.layers = Outlines(), layers
        self._short_names = short_names
        self._captions: dict[tuple[Any, ...], str] = {}

    def describe(self, examples: Sequence[Example], urgencies: Iterable[int]) -> list[Any]:
        return list(map(self._card, examples, urgencies))

    def describe_objects(
        self, objects: ImageObjects, images: Ints, thresholds: Floats
    ) -> dict[str, Any]:
        """`images` are those that were asked for, and `thresholds` are each class's."""
        assert self.gallery is not None
        frames = list(map(self.gallery.frame, images.tolist()))
        starts, ends = (objects.images.searchsorted(images, side) for side in ("left", "right"))
        frame_of = np.repeat(np.arange(len(frames)), ends - starts)
        scales = np.array([frame.scale for frame in frames]).reshape(-1, 2)
        boxes = objects.bounds * np.tile(scales, 2)[frame_of]
        steps = max((_steps_per_pixel(frame.size) for frame in frames), default=1)
        outlines = [NO_OUTLINE] * len(boxes)
        if len(boxes) and objects.outline(0) is not None:
            outlines = [
                self.outlines.number(
                    objects.outline(row), frames[one].scale, frames[one].urgency + _AFTER_EXAMPLES
                )
                for row, one in enumerate(frame_of.tolist())
            ]
        spans = np.column_stack([starts, ends, objects.totals]).tolist()
        return {
            "images": dict(zip(images.tolist(), spans, strict=True)),
            "isTruth": objects.is_truth.tolist(),
            "label": objects.labels.tolist(),
            "box": (np.rint(boxes * steps) / steps).ravel().tolist(),
            "score": rounded(np.where(objects.is_truth, np.nan, objects.scores), 3),
            "isWrong": objects.is_wrong.tolist(),
            "reason": objects.reasons.tolist(),
            "outline": outlines,
            "isKept": (objects.scores >= thresholds[objects.labels]).tolist(),
        }

    def _card(self, example: Example, urgency: int) -> tuple[Any, ...]:
        image, shapes, layers, fields, reason = example
        fields = {self._short(title): printable(text) for title, text in fields.items()}
        if image is None or self.gallery is None:
            return None, None, (), (), fields, printable(reason)
        frame = self.gallery.frame(image)
        drawn = [self._shape(shape, frame, urgency) for shape in shapes]
        window = _window([shape[3] for shape in drawn], frame.size) if drawn else None
        frame.want(window, urgency)
        numbered = [(self.layers.number(read, urgency), printable(title)) for title, read in layers]
        return image, window, drawn, numbered, fields, printable(reason)

    def _shape(self, shape: Shape, frame: Frame, urgency: int) -> tuple[str, str, str, Box, int]:
        (left, top, right, bottom), (across, down) = shape.bounds, frame.scale
        steps = _steps_per_pixel(frame.size)
        across, down = across * steps, down * steps
        box = (
            round(left * across) / steps,
            round(top * down) / steps,
            round(right * across) / steps,
            round(bottom * down) / steps,
        )
        score = "" if shape.score is None else figure(shape.score)
        outline = self.outlines.number(shape.outline, frame.scale, urgency)
        return shape.role, self._caption(shape), score, box, outline

    def _caption(self, shape: Shape) -> str:
        key = shape.role, shape.label, shape.model
        if key not in self._captions:
            name, model = map(self._short, key[1:])
            if shape.role == "truth":
                name = _("true: {name}", name=name)
            self._captions[key] = labelled(model, name) if model else name
        return self._captions[key]

    def _short(self, text: object) -> str:
        """A class's or a model's name is cut. Any other text stays whole."""
        name = printable(text)
        return self._short_names.get(name, name)


def _steps_per_pixel(size: Size) -> int:
    """A tiny frame has coordinates in 0-1."""
    return 10 if size[0] > 10 or size[1] > 10 else 10_000


def _window(boxes: list[Box], size: Size) -> Window:
    """A square of whole pixels around the boxes, inside the frame where it fits."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    across, down, longer = lefts + rights, tops + bottoms, max(size)
    left, right, top, bottom = min(across), max(across), min(down), max(down)
    longest = max(right - left, bottom - top)
    side = max(longest, min(max(_MARGIN * longest, _SMALLEST_WINDOW * longer), longer))
    return (
        _start(left, right, side, size[0]),
        _start(top, bottom, side, size[1]),
        math.ceil(side) + 1,
    )


def _start(low: float, high: float, side: float, length: float) -> int:
    if side >= length:
        return math.floor((length - side) / 2)
    return math.floor(min(max((low + high - side) / 2, min(0, low)), max(length, high) - side))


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
