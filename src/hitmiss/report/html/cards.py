"""Examples as the script draws them, and the other objects on their images."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.wording import figure, printable
from hitmiss.report.html.figures import rounded
from hitmiss.report.html.gallery import Frame, Gallery, Window
from hitmiss.report.html.layers import Layers
from hitmiss.report.html.outlines import NO_OUTLINE, Outlines
from hitmiss.report.locale import _
from hitmiss.report.phrases import labelled
from hitmiss.report.views.examples import Box, Example, ImageObjects, Images, Shape, Size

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
