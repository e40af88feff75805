"""The images that examples lie in: their frames, and as many pictures as the file has room for."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hitmiss.base.errors import Notice, counted, sample
from hitmiss.base.progress import track
from hitmiss.base.wording import printable
from hitmiss.report.html.pictures import Absent, Pictures, crop_source, frame_source
from hitmiss.report.views.examples import Box, Example, Images, ImageView, Size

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
    image: ImageView
    index: int
    """Among the truth's images."""
    position: int
    """Among the page's frames."""
    size: Size
    windows: dict[Box, int] = field(default_factory=dict)
    """The square around each example, and how urgent its picture is: lowest first."""
    objects: list[dict[str, Any]] | None = None
    source: str | None = None
    crops: dict[str, Any] = field(default_factory=dict)
    absent: str | None = None

    @property
    def urgency(self) -> tuple[int, int]:
        return min(self.windows.values()), -len(self.windows)


class Gallery:
    """Collects the frames of one truth, which the models of a comparison share."""

    def __init__(self, images: Images) -> None:
        self._images = images
        self._frames: dict[int, _Frame] = {}
        self._pictures = None if images.folder is None else Pictures(images.folder)

    @property
    def lacks_images(self) -> bool:
        return self._pictures is None and bool(self._frames)

    def place(self, example: Example, urgency: int) -> tuple[int, Box, Box | None, Box | None]:
        """An example's frame, the square to show of it, and its two boxes in the frame's pixels."""
        index = example.image
        assert index is not None
        if index not in self._frames:
            image = self._images[index]
            self._frames[index] = _Frame(image, index, len(self._frames), self._size_of(image))
        frame = self._frames[index]
        truth, predicted = (
            shape and self._in_pixels(shape.bounds, frame)
            for shape in (example.truth, example.predicted)
        )
        boxes = [box for box in (truth, predicted) if box] or [(0, 0, *frame.size)]
        window = _window(boxes, frame.size)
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
                    self._pictures.find(frame.image.file)
                    frame.absent = "omitted"
            except Absent as absent:
                frame.absent = absent.why

    def describe(self) -> list[dict[str, Any]]:
        objects_each = _MOST_OBJECTS // max(1, len(self._frames))
        return [
            {
                "name": printable(frame.image.name),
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
            names[frame.absent].append(printable(frame.image.name))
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
        image = pictures.open(frame.image.file, frame.size)
        frame.source = frame_source(image, side)
        if max(image.size) > 1.5 * side:
            blurred = _CROP_PIXELS / side * max(frame.size)
            windows = sorted(frame.windows, key=frame.windows.__getitem__)
            for window in [each for each in windows if each[2] < blurred][:_CROPS_PER_FRAME]:
                if box := _inside(window, frame.size):
                    source = crop_source(image, box, frame.size, _CROP_PIXELS)
                    frame.crops[",".join(map(str, window))] = {"box": box, "source": source}
        return len(frame.source) + sum(len(crop["source"]) + 80 for crop in frame.crops.values())

    def _size_of(self, image: ImageView) -> Size:
        """As annotated, else as in the file, else whatever holds every box."""
        size = image.size or (self._pictures and self._pictures.size(image.file))
        if size and min(size) > 0:
            return float(size[0]), float(size[1])
        return self._extent if self._images.in_pixels else _UNKNOWN_SIZE

    @cached_property
    def _extent(self) -> Size:
        return self._images.extent()

    def _in_pixels(self, box: Box, frame: _Frame) -> Box:
        scale = (1.0, 1.0) if self._images.in_pixels else frame.size
        places = 1 if max(frame.size) > 10 else 4
        return tuple(round(value * scale[index % 2], places) for index, value in enumerate(box))

    def _objects(self, frame: _Frame, most: int) -> list[dict[str, Any]]:
        """All of an image's true objects, or none: a part would pass for the whole."""
        if frame.objects is None:
            frame.objects = [
                {"box": self._in_pixels(shape.bounds, frame), "label": printable(shape.label)}
                for shape in self._images.truths(frame.index, max(most, 5))
            ]
        return frame.objects


def _window(boxes: list[Box], size: Size) -> Box:
    """A square of whole pixels around the boxes, (x, y, side), inside the frame where it fits."""
    spans = [[box[side] for box in boxes for side in (axis, axis + 2)] for axis in (0, 1)]
    longest = max(max(span) - min(span) for span in spans)
    side = max(longest, min(max(_MARGIN * longest, _SMALLEST_WINDOW * max(size)), max(size)))
    starts = [
        (length - side) / 2
        if side >= length
        else min(max((min(span) + max(span) - side) / 2, min(0, *span)), max(length, *span) - side)
        for span, length in zip(spans, size, strict=True)
    ]
    return (*map(math.floor, starts), math.ceil(side) + 1)


def _inside(window: Box, size: Size) -> Box | None:
    x, y, side = window
    box = (max(x, 0), max(y, 0), min(x + side, size[0]), min(y + side, size[1]))
    return box if box[0] < box[2] and box[1] < box[3] else None
