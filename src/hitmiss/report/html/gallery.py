"""The images that examples lie on, with their pictures and crops."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, TypeAlias

from hitmiss.base.errors import InputWarning, counted, format_some
from hitmiss.base.language import N_, _
from hitmiss.base.progress import track
from hitmiss.base.text import printable
from hitmiss.base.workers import map_on_threads
from hitmiss.report.html.pictures import ImageUnavailable, Pictures, data_url, small_copy
from hitmiss.report.html.text import short_names
from hitmiss.report.views import Box, Images, Size

Window: TypeAlias = tuple[int, int, int]
"""A square around an example: its left, its top and its side."""

_UNKNOWN_SIZE = (1000.0, 1000.0)
_CROPS_PER_FRAME = 24
_CROP_PIXELS = 160
_LINKED_CROP_PIXELS = 320
_NAME_WIDTH = 24
_LAST_PRIORITY = 1 << 30
_WHY_ABSENT = {
    "missing": N_("image not found"),
    "damaged": N_("image damaged"),
    "outside": N_("image outside the folder"),
    "omitted": N_("image left out for size"),
}


class Frame:
    """One image of the report, with the parts of it that cards show."""

    def __init__(self, gallery: "Gallery", index: int) -> None:
        self.gallery, self.index, self.image = gallery, index, gallery.images[index]
        self.name = printable(gallery.names.get(str(self.image.name), self.image.name))
        self.windows: dict[Window | None, int] = {}
        """The part that each card shows, or None for all, and the priority of its picture."""
        self.priority = _LAST_PRIORITY
        self.source: str | None = None
        self.crops: dict[str, Any] = {}
        self.absent = ""

    def want(self, window: Window | None, priority: int) -> None:
        self.windows[window] = min(priority, self.windows.get(window, priority))
        self.priority = min(priority, self.priority)

    @cached_property
    def size(self) -> Size:
        """The size as annotated, else as in the file, else whatever holds every shape."""
        pictures = self.gallery.pictures
        size = self.image.size or (pictures and pictures.size(self.image.file))
        return (float(size[0]), float(size[1])) if size and min(size) > 0 else self.gallery.extent

    @cached_property
    def scale(self) -> Size:
        """The factors from the shapes' coordinates to pixels."""
        return (1.0, 1.0) if self.gallery.images.in_pixels else self.size

    def inside(self, window: Window | None) -> Box | None:
        x, y, side = window or (0, 0, max(self.size))
        box = (max(x, 0), max(y, 0), min(x + side, self.size[0]), min(y + side, self.size[1]))
        return box if box[0] < box[2] and box[1] < box[3] else None

    def add_crop(self, window: Window | None, box: Box, source: str) -> None:
        self.crops[",".join(map(str, window or ()))] = {"box": box, "source": source}


class Gallery:
    """Collects the frames of one truth, which the models of a comparison share."""

    def __init__(self, images: Images, names: Mapping[str, str]) -> None:
        self.images, self.names = images, names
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
        """Put pictures into the file by priority, until `room` bytes are used."""
        if (pictures := self.pictures) is None:
            return
        frames = sorted(self._frames.values(), key=lambda one: (one.priority, -len(one.windows)))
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
        """Link pictures to the server, which knows an image by its index."""
        if self.pictures is None:
            return
        for frame in self._frames.values():
            frame.absent = self.pictures.fault(frame.image.file, opens=frame.image.read is None)
            if frame.absent:
                continue
            frame.source = f"picture?image={frame.index}"
            for window in {None, *frame.windows}:
                if box := frame.inside(window):
                    part = f"&side={_LINKED_CROP_PIXELS}&box={','.join(map(str, box))}"
                    frame.add_crop(window, box, frame.source + part)

    def describe(self) -> dict[int, dict[str, Any]]:
        short = short_names((frame.name for frame in self._frames.values()), _NAME_WIDTH)
        reasons = {"": ""} | {why: _(reason) for why, reason in _WHY_ABSENT.items()}
        return {
            index: {
                "index": index,
                "name": frame.name,
                "short": short[frame.name],
                "size": frame.size,
                "source": frame.source,
                "crops": frame.crops,
                "absent": reasons[frame.absent],
            }
            for index, frame in self._frames.items()
        }

    def warnings(self) -> Iterator[InputWarning]:
        names = defaultdict(list)
        for frame in self._frames.values():
            names[frame.absent].append(frame.name)

        def facts(why: str) -> dict[str, str]:
            return {
                "images": counted(len(names[why]), "image"),
                "names": format_some(names[why], 3),
            }

        if names["missing"]:
            yield InputWarning(
                "image-missing",
                "{images} not found under the images folder: {names}. The report shows a blank "
                "frame in their place.",
                **facts("missing"),
            )
        if names["damaged"]:
            yield InputWarning(
                "image-damaged",
                "{images} damaged, or too large to open, under the images folder: {names}. The "
                "report shows a blank frame in their place.",
                **facts("damaged"),
            )
        if names["outside"]:
            yield InputWarning(
                "image-outside",
                "{images} not read, for being a link that leaves the images folder: {names}. The "
                "report shows a blank frame in their place.",
                **facts("outside"),
            )
        if names["omitted"]:
            yield InputWarning(
                "image-omitted",
                "To keep the report small enough to mail, {omitted:,} of its examples' {total:,} "
                "images are left out, and a blank frame is shown. Each cell's most confident "
                "mistakes got their images first.",
                omitted=len(names["omitted"]),
                total=len(self._frames),
            )


def _embed(pictures: Pictures, side: int, frame: Frame) -> int:
    """Give a frame its picture, and crops of small objects in a large one. Returns the bytes."""
    try:
        image = pictures.open(frame.image, frame.size)
    except ImageUnavailable as absent:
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
