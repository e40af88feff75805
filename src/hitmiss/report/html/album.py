"""The images that examples lie in: their frames, and as many pictures as the file has room for."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.arrays import Floats, running_total
from hitmiss.base.coded import Key
from hitmiss.base.errors import Notice, counted, sample
from hitmiss.base.progress import track
from hitmiss.base.sorting import stable_order
from hitmiss.base.wording import printable
from hitmiss.detection.inputs.scene import Scene
from hitmiss.report.html.pictures import Absent, Pictures, crop_source, frame_source

Box: TypeAlias = tuple[float, ...]

_MARGIN = 1.6
_SMALLEST_WINDOW = 0.08
"""Of the frame's longer side."""
_UNKNOWN_SIZE = (1000.0, 1000.0)
_MOST_OBJECTS = 30_000
_CROPS_PER_FRAME = 24
_CROP_PIXELS = 160
_WHY_ABSENT = {
    "missing": "not found under",
    "damaged": "damaged, or too large to open, under",
    "outside": "not read, for being a link that leaves",
}


@dataclass
class _Frame:
    image: Key
    position: int
    size: tuple[float, float]
    windows: dict[Box, int] = field(default_factory=dict)
    """The square around each example, and how urgent its picture is: lowest first."""
    source: str | None = None
    crops: dict[str, Any] = field(default_factory=dict)
    absent: str | None = None

    @property
    def urgency(self) -> tuple[int, int]:
        return min(self.windows.values()), -len(self.windows)


class Album:
    """Collects the frames of one truth, which the models of a comparison share."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._frames: dict[Key, _Frame] = {}
        folder = scene.image_folder
        self._pictures = None if folder is None else Pictures(folder, scene.file_names)
        self._position = {image: at for at, image in enumerate(scene.images)}

    @property
    def lacks_images(self) -> bool:
        return self._pictures is None and bool(self._frames)

    def place(
        self, image: Key, truth: Box | None, predicted: Box | None, urgency: int
    ) -> tuple[int, Box, Box | None, Box | None]:
        """An example's frame, the square to show of it, and its two boxes in the frame's pixels."""
        if image not in self._frames:
            self._frames[image] = _Frame(image, len(self._frames), self._size_of(image))
        frame = self._frames[image]
        truth, predicted = (box and self._in_pixels(box, frame) for box in (truth, predicted))
        window = _window([box for box in (truth, predicted) if box], frame.size)
        frame.windows[window] = min(urgency, frame.windows.get(window, urgency))
        return frame.position, window, truth, predicted

    def add_pictures(self, room: int) -> None:
        """The most urgent first, until `room` bytes are used."""
        if self._pictures is None:
            return
        frames = sorted(self._frames.values(), key=lambda frame: frame.urgency)
        side = 900 if len(frames) <= 120 else 640 if len(frames) <= 400 else 480
        for frame in track(frames, "Adding images", len(frames)):
            try:
                if room > 0:
                    room -= self._add_picture(self._pictures, frame, side)
                else:
                    self._pictures.find(frame.image)
                    frame.absent = "omitted"
            except Absent as absent:
                frame.absent = absent.why

    def describe(self) -> list[dict[str, Any]]:
        objects_each = _MOST_OBJECTS // max(1, len(self._frames))
        return [
            {
                "name": self._name(frame),
                "size": frame.size,
                "objects": self._objects(frame, objects_each),
                "source": frame.source,
                "crops": frame.crops,
                "absent": frame.absent,
            }
            for frame in self._frames.values()
        ]

    def notices(self) -> Iterator[Notice]:
        names = defaultdict(list)
        for frame in self._frames.values():
            names[frame.absent].append(self._name(frame))
        for why, text in _WHY_ABSENT.items():
            if names[why]:
                yield Notice(
                    f"image-{why}",
                    f"{counted(len(names[why]), 'image')} {text} the images folder: "
                    f"{sample(names[why], 3)}. The report draws their boxes on a blank frame.",
                )
        if omitted := len(names["omitted"]):
            yield Notice(
                "image-omitted",
                f"To keep the report small enough to mail, {omitted:,} of its examples' "
                f"{len(self._frames):,} images are left out, and their boxes drawn on a blank "
                "frame. Each cell's most confident mistakes got their images first.",
            )

    def _add_picture(self, pictures: Pictures, frame: _Frame, side: int) -> int:
        """Small objects in a large image also get a crop from the original. Returns the bytes."""
        image = pictures.open(frame.image, frame.size)
        frame.source = frame_source(image, side)
        if max(image.size) > 1.5 * side:
            blurred = _CROP_PIXELS / side * max(frame.size)
            windows = sorted(frame.windows, key=frame.windows.__getitem__)
            for window in [each for each in windows if each[2] < blurred][:_CROPS_PER_FRAME]:
                if box := _inside(window, frame.size):
                    source = crop_source(image, box, frame.size, _CROP_PIXELS)
                    frame.crops[",".join(map(str, window))] = {"box": box, "source": source}
        return len(frame.source) + sum(len(crop["source"]) + 80 for crop in frame.crops.values())

    def _name(self, frame: _Frame) -> str:
        return printable(self._scene.file_names.get(frame.image, frame.image))

    def _size_of(self, image: Key) -> tuple[float, float]:
        """As annotated, else as in the file, else whatever holds every box."""
        size = self._scene.sizes.get(image) or (self._pictures and self._pictures.size(image))
        if size and min(size) > 0:
            return float(size[0]), float(size[1])
        return self._extent if self._scene.in_pixels else _UNKNOWN_SIZE

    @cached_property
    def _extent(self) -> tuple[float, float]:
        sides = (self._scene.truths, self._scene.predictions)
        corners = np.vstack([side.shapes.bounds()[:, 2:] for side in sides])
        width, height = corners.max(axis=0, initial=1).tolist()
        return width, height

    def _in_pixels(self, box: Box, frame: _Frame) -> Box:
        scale = (1.0, 1.0) if self._scene.in_pixels else frame.size
        places = 1 if max(frame.size) > 10 else 4
        return tuple(round(value * scale[at % 2], places) for at, value in enumerate(box))

    def _objects(self, frame: _Frame, most: int) -> list[dict[str, Any]]:
        """All of an image's true objects, or none: a part would pass for the whole."""
        order, starts, corners = self._truths_by_image
        position = self._position[frame.image]
        rows = order[starts[position] : starts[position + 1]]
        if len(rows) > max(most, 5):
            return []
        labels = [self._scene.labels[at] for at in self._scene.truths.label[rows]]
        return [
            {"box": self._in_pixels(box, frame), "label": printable(label)}
            for box, label in zip(corners[rows].tolist(), labels, strict=True)
        ]

    @cached_property
    def _truths_by_image(self) -> tuple[Any, Any, Floats]:
        truths = self._scene.truths
        starts = running_total(np.bincount(truths.image, minlength=len(self._scene.images)))
        return stable_order(truths.image), starts, truths.shapes.bounds()


def _window(boxes: list[Box], size: tuple[float, float]) -> Box:
    """A square of whole pixels around the boxes, (x, y, side), inside the frame where it fits."""
    spans = [[box[at] for box in boxes for at in (axis, axis + 2)] for axis in (0, 1)]
    longest = max(max(span) - min(span) for span in spans)
    side = max(longest, min(max(_MARGIN * longest, _SMALLEST_WINDOW * max(size)), max(size)))
    starts = [
        (length - side) / 2
        if side >= length
        else min(max((min(span) + max(span) - side) / 2, min(0, *span)), max(length, *span) - side)
        for span, length in zip(spans, size, strict=True)
    ]
    return (*map(math.floor, starts), math.ceil(side) + 1)


def _inside(window: Box, size: tuple[float, float]) -> Box | None:
    x, y, side = window
    box = (max(x, 0), max(y, 0), min(x + side, size[0]), min(y + side, size[1]))
    return box if box[0] < box[2] and box[1] < box[3] else None
