"""Examples as the page's script draws them, with their outlines."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints, running_total
from hitmiss.base.language import _, labelled
from hitmiss.base.progress import track
from hitmiss.base.text import format_rate, printable
from hitmiss.report.csv_files import encode_cell
from hitmiss.report.html.gallery import Frame, Gallery, Window
from hitmiss.report.html.page import Page
from hitmiss.report.html.pictures import Layers
from hitmiss.report.html.text import rounded
from hitmiss.report.paths import ITEM_COLUMNS
from hitmiss.report.views import Box, Example, ImageObjects, Outline, OutlineGetter, Shape, Size

_NO_OUTLINE = -1

_MIN_POINTS = 8
"""A ring with so few is not thinned."""
_DETAIL = 80
"""A point may go if its corner has less area than a square of this share of the ring's length."""
_PIXEL_STEP = 0.51
"""The area of a corner in a staircase of pixels."""
_WORK_PER_SHAPE = 10

_MARGIN = 1.6
_MIN_WINDOW = 0.08
"""Of the frame's longer side."""
_AFTER_EXAMPLES = 1000
"""Added to the priority of an outline that is only seen around an example."""


class Cards:
    """Describes examples, and collects what their cards share: frames, outlines and layers.

    Each has a priority, and where room runs out the lowest numbers are served first.
    """

    def __init__(self, page: Page, layers: Layers) -> None:
        images, self._item_names = page.report.images, page.item_names
        self.gallery = None if images is None else Gallery(images, page.item_names)
        self.outlines, self.layers = Outlines(), layers
        self._short_names = page.short_names
        self._captions: dict[tuple[Any, ...], str] = {}

    def describe(self, examples: Sequence[Example], priorities: Iterable[int]) -> list[Any]:
        return list(map(self._card, examples, priorities))

    def describe_objects(
        self, objects: ImageObjects, images: Ints, thresholds: Floats
    ) -> dict[str, Any]:
        """Describe all objects on `images`, given each class's threshold."""
        assert self.gallery is not None
        frames = list(map(self.gallery.frame, images.tolist()))
        starts, ends = (objects.images.searchsorted(images, side) for side in ("left", "right"))
        frame_of = np.repeat(np.arange(len(frames)), ends - starts)
        scales = np.array([frame.scale for frame in frames]).reshape(-1, 2)
        boxes = objects.bounds * np.tile(scales, 2)[frame_of]
        steps = max((_steps_per_pixel(frame.size) for frame in frames), default=1)
        outlines = [_NO_OUTLINE] * len(boxes)
        if len(boxes) and objects.outline(0) is not None:
            outlines = [
                self.outlines.number(
                    objects.outline(row), frames[one].scale, frames[one].priority + _AFTER_EXAMPLES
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
            "isIgnored": objects.is_ignored.tolist(),
            "reason": objects.reasons.tolist(),
            "outline": outlines,
            "isKept": (objects.scores >= thresholds[objects.labels]).tolist(),
        }

    def _card(self, example: Example, priority: int) -> tuple[Any, ...]:
        image, shapes, layers, fields, reason, record = example
        fields = {
            self._short(title): printable(self._item_names.get(text, text))
            for title, text in fields.items()
        }
        words = [fields, printable(reason), *([self._csv_cells(record)] if record else [])]
        if image is None or self.gallery is None:
            return None, None, (), (), *words
        frame = self.gallery.frame(image)
        drawn = [self._shape(shape, frame, priority) for shape in shapes]
        window = _window([shape[3] for shape in drawn], frame.size) if drawn else None
        frame.want(window, priority)
        numbered = [
            (self.layers.number(read, priority), printable(title)) for title, read in layers
        ]
        return image, window, drawn, numbered, *words

    def _csv_cells(self, record: Mapping[str, Any]) -> dict[str, str]:
        """Write each value as `--csv` does, so that no name becomes a formula."""
        short = {key: self._item_names.get(record[key]) for key in ITEM_COLUMNS if key in record}
        return {
            key: bytes(encode_cell(short.get(key) or one)).decode() for key, one in record.items()
        }

    def _shape(self, shape: Shape, frame: Frame, priority: int) -> tuple[str, str, str, Box, int]:
        (left, top, right, bottom), (across, down) = shape.bounds, frame.scale
        steps = _steps_per_pixel(frame.size)
        across, down = across * steps, down * steps
        box = (
            round(left * across) / steps,
            round(top * down) / steps,
            round(right * across) / steps,
            round(bottom * down) / steps,
        )
        score = "" if shape.score is None else format_rate(shape.score)
        outline = self.outlines.number(shape.outline, frame.scale, priority)
        return shape.role, self._caption(shape), score, box, outline

    def _caption(self, shape: Shape) -> str:
        key = shape.role, shape.label, shape.model
        if key not in self._captions:
            name, model = map(self._short, key[1:])
            if shape.role == "truth":
                name = _("true: {name}", name=name)
            elif shape.role == "ignored":
                name = _("ignored: {name}", name=name)
            self._captions[key] = labelled(model, name) if model else name
        return self._captions[key]

    def _short(self, text: object) -> str:
        """Shorten a class's or a model's name. Any other text stays whole."""
        name = printable(text)
        return self._short_names.get(name, name)


class _OutlineRequest(NamedTuple):
    priority: int
    number: int
    scale: Size


class Outlines:
    """Collects the outlines that are wanted, and then traces them by priority."""

    def __init__(self) -> None:
        self._wanted: dict[OutlineGetter, _OutlineRequest] = {}

    def number(self, tracer: OutlineGetter | None, scale: Size, priority: int) -> int:
        """Ask for an outline, and give its number. `scale` takes it to the frame's pixels."""
        if tracer is None:
            return _NO_OUTLINE
        known = self._wanted.get(tracer)
        if known is None or priority < known.priority:
            number = len(self._wanted) if known is None else known.number
            known = self._wanted[tracer] = _OutlineRequest(priority, number, scale)
        return known.number

    def describe(self, points: int, *, thin: bool) -> list[dict[str, str] | None]:
        """Trace the outlines, by number. Those that come after so many `points` are None."""
        traced: list[tuple[_OutlineRequest, Outline]] = []
        by_priority = sorted(self._wanted.items(), key=lambda item: item[1])
        for tracer, wanted in track(by_priority, "Tracing outlines", len(by_priority)):
            if points > 0 and (outline := tracer()) is not None:
                traced.append((wanted, outline))
                joints = 0 if outline.joints is None else len(outline.joints)
                points -= _WORK_PER_SHAPE + sum(map(len, outline.rings)) + 5 * joints
        rings = [ring * wanted.scale for wanted, outline in traced for ring in outline.rings]
        paths = (f"M{_numbers(ring)}Z" for ring in (thinned(rings) if thin else rings))
        described: list[dict[str, str] | None] = [None] * len(by_priority)
        for wanted, outline in traced:
            lines = "".join([next(paths) for _ring in outline.rings])
            described[wanted.number] = {"lines": lines, "joints": ""}
            if outline.joints is not None:
                described[wanted.number] = _skeleton(outline.joints * wanted.scale, outline.bones)
        return described


def thinned(rings: Sequence[Floats]) -> list[Floats]:
    """Thin all rings at once by Visvalingam's rule. Each round drops every other slight corner."""
    rings = list(rings)
    long = [number for number, ring in enumerate(rings) if len(ring) > _MIN_POINTS]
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
        goes = (places % 2 == parity) & (places > 0) & (counts > _MIN_POINTS)[ring_of]
        goes &= _corner_areas(points, counts) < slight[ring_of]
        points, counts = points[~goes], counts - np.bincount(ring_of[goes], minlength=len(counts))
        idle_rounds, parity = 0 if goes.any() else idle_rounds + 1, 1 - parity
    for number, ring in zip(long, np.split(points, running_total(counts)[1:-1]), strict=True):
        rings[number] = ring
    return rings


def _corner_areas(points: Floats, counts: Ints) -> Floats:
    """Measure each point's triangle with its neighbours. That of a ring's first is not used."""
    edges = running_total(counts)
    after = np.roll(points, -1, axis=0)
    after[edges[1:] - 1] = points[edges[:-1]]
    back, ahead = np.roll(points, 1, axis=0) - points, after - points
    areas: Floats = np.abs(back[:, 0] * ahead[:, 1] - back[:, 1] * ahead[:, 0]) / 2
    return areas


def _skeleton(joints: Floats, bones: Iterable[tuple[int, int]]) -> dict[str, str]:
    """Give SVG paths of bones and joints. A joint is a line of no length, with a round cap."""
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


def _steps_per_pixel(size: Size) -> int:
    """Choose how finely to round coordinates. A tiny frame has them in 0-1."""
    return 10 if size[0] > 10 or size[1] > 10 else 10_000


def _window(boxes: list[Box], size: Size) -> Window:
    """A square of whole pixels around the boxes, inside the frame where it fits."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    across, down, longer = lefts + rights, tops + bottoms, max(size)
    left, right, top, bottom = min(across), max(across), min(down), max(down)
    longest = max(right - left, bottom - top)
    side = max(longest, min(max(_MARGIN * longest, _MIN_WINDOW * longer), longer))
    return (
        _start(left, right, side, size[0]),
        _start(top, bottom, side, size[1]),
        math.ceil(side) + 1,
    )


def _start(low: float, high: float, side: float, length: float) -> int:
    if side >= length:
        return math.floor((length - side) / 2)
    return math.floor(min(max((low + high - side) / 2, min(0, low)), max(length, high) - side))
