"""The images that examples lie on: their frames, and their pictures, embedded or linked."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, TypeAlias

from hitmiss.base.errors import Notice, counted, sample
from hitmiss.base.progress import track
from hitmiss.base.threads import map_on_threads
from hitmiss.base.wording import printable
from hitmiss.report.html.names import short_names
from hitmiss.report.html.pictures import Absent, Pictures, data_url, small_copy
from hitmiss.report.locale import N_, _
from hitmiss.report.views.examples import Box, Images, Size

Window: TypeAlias = tuple[int, int, int]
"""A square around an example: its left, its top and its side."""

_UNKNOWN_SIZE = (1000.0, 1000.0)
_CROPS_PER_FRAME = 24
_CROP_PIXELS = 160
_LINKED_CROP_PIXELS = 320
_NAME_WIDTH = 24
_LEAST_URGENT = 1 << 30
_WHY_ABSENT = {
    "": "",
    "missing": N_("image not found"),
    "damaged": N_("image damaged"),
    "outside": N_("image outside the folder"),
    "omitted": N_("image left out for size"),
}


class Frame:
    def __init__(self, gallery: "Gallery", index: int) -> None:
        self.gallery, self.index, self.image = gallery, index, gallery.images[index]
        self.windows: dict[Window | None, int] = {}
        """The part that each card shows, or None for all, and how urgent its picture is."""
        self.urgency = _LEAST_URGENT
        self.source: str | None = None
        self.crops: dict[str, Any] = {}
        self.absent = ""

    def want(self, window: Window | None, urgency: int) -> None:
        self.windows[window] = min(urgency, self.windows.get(window, urgency))
        self.urgency = min(urgency, self.urgency)

    @cached_property
    def size(self) -> Size:
        """As annotated, else as in the file, else whatever holds every shape."""
        pictures = self.gallery.pictures
        size = self.image.size or (pictures and pictures.size(self.image.file))
        return (float(size[0]), float(size[1])) if size and min(size) > 0 else self.gallery.extent

    @cached_property
    def scale(self) -> Size:
        """From the shapes' coordinates to pixels."""
        return (1.0, 1.0) if self.gallery.images.in_pixels else self.size

    def inside(self, window: Window | None) -> Box | None:
        x, y, side = window or (0, 0, max(self.size))
        box = (max(x, 0), max(y, 0), min(x + side, self.size[0]), min(y + side, self.size[1]))
        return box if box[0] < box[2] and box[1] < box[3] else None

    def add_crop(self, window: Window | None, box: Box, source: str) -> None:
        self.crops[",".join(map(str, window or ()))] = {"box": box, "source": source}


class Gallery:
    """Collects the frames of one truth, which the models of a comparison share."""

    def __init__(self, images: Images) -> None:
        self.images = images
        self.pictures = None if images.folder is None else Pictures(images.folder)
        self._frames: dict[int, Frame] = {}

    @cached_property
    def extent(self) -> Size:
        return self.images.extent() if self.images.in_pixels else _UNKNOWN_SIZE

    def frame(self, index: int) -> Frame:
        if index not in self._frames:
            self._frames[index] = Frame(self, index)
        return self._frames[index]

    def embed_pictures(self, room: int) -> None:
        """The most urgent first, until `room` bytes are used."""
        if (pictures := self.pictures) is None:
            return
        frames = sorted(self._frames.values(), key=lambda one: (one.urgency, -len(one.windows)))
        side = 900 if len(frames) <= 120 else 640 if len(frames) <= 400 else 480
        # Threads work ahead, so a few pictures are made that no longer fit.
        made = map_on_threads(
            partial(_embed, pictures, side), takewhile(lambda _: room > 0, frames)
        )
        for frame in track(frames, "Adding images", len(frames)):
            used = next(made, None)
            if used is not None and room > 0:
                room -= used
            else:
                frame.source, frame.crops = None, {}
                frame.absent = frame.absent or pictures.fault(frame.image.file) or "omitted"

    def link_pictures(self) -> None:
        """To the server, which knows an image by its index."""
        if self.pictures is None:
            return
        for frame in self._frames.values():
            frame.absent = self.pictures.fault(frame.image.file, opens=True)
            if frame.absent:
                continue
            frame.source = f"picture?image={frame.index}"
            for window in {None, *frame.windows}:
                if box := frame.inside(window):
                    part = f"&side={_LINKED_CROP_PIXELS}&box={','.join(map(str, box))}"
                    frame.add_crop(window, box, frame.source + part)

    def describe(self) -> dict[int, dict[str, Any]]:
        names = {index: printable(frame.image.name) for index, frame in self._frames.items()}
        short, reasons = short_names(names.values(), _NAME_WIDTH), {}
        for why, reason in _WHY_ABSENT.items():
            reasons[why] = reason and _(reason)
        return {
            index: {
                "index": index,
                "name": names[index],
                "short": short[names[index]],
                "size": frame.size,
                "source": frame.source,
                "crops": frame.crops,
                "absent": reasons[frame.absent],
            }
            for index, frame in self._frames.items()
        }

    def notices(self) -> Iterator[Notice]:
        names = defaultdict(list)
        for frame in self._frames.values():
            names[frame.absent].append(printable(frame.image.name))

        def message(why: str, text: str) -> str:
            return (
                f"{counted(len(names[why]), 'image')} {text} the images folder: "
                f"{sample(names[why], 3)}. The report shows a blank frame in their place."
            )

        if names["missing"]:
            yield Notice("image-missing", message("missing", "not found under"))
        if names["damaged"]:
            yield Notice(
                "image-damaged", message("damaged", "damaged, or too large to open, under")
            )
        if names["outside"]:
            yield Notice(
                "image-outside", message("outside", "not read, for being a link that leaves")
            )
        if omitted := len(names["omitted"]):
            yield Notice(
                "image-omitted",
                f"To keep the report small enough to mail, {omitted:,} of its examples' "
                f"{len(self._frames):,} images are left out, and a blank frame is shown. Each "
                "cell's most confident mistakes got their images first.",
            )


def _embed(pictures: Pictures, side: int, frame: Frame) -> int:
    """Small objects in a large image also get a crop from the original. Returns the bytes."""
    try:
        image = pictures.open(frame.image.file, frame.size)
    except Absent as absent:
        frame.absent = absent.why
        return 0
    frame.source = data_url(small_copy(image, (0, 0, *frame.size), frame.size, side))
    if max(image.size) > 1.5 * side:
        blurred = _CROP_PIXELS / side * max(frame.size)
        windows = sorted(frame.windows, key=frame.windows.__getitem__)
        for window in [each for each in windows if each and each[2] < blurred][:_CROPS_PER_FRAME]:
            if box := frame.inside(window):
                frame.add_crop(
                    window, box, data_url(small_copy(image, box, frame.size, _CROP_PIXELS))
                )
    return len(frame.source) + sum(len(crop["source"]) + 80 for crop in frame.crops.values())
