"""The images that examples lie on, and the list of all images."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, Ints
from hitmiss.base.errors import InputWarning, counted, format_some
from hitmiss.base.language import N_, _
from hitmiss.base.progress import track
from hitmiss.base.text import printable
from hitmiss.base.workers import map_on_threads
from hitmiss.report.html.pictures import Absent, Pictures, data_url, small_copy
from hitmiss.report.html.text import short_names
from hitmiss.report.views import FALSE_POSITIVE, HIT, MISS, Box, Images, MatrixView, Members, Size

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

    def warnings(self) -> Iterator[InputWarning]:
        names = defaultdict(list)
        for frame in self._frames.values():
            names[frame.absent].append(printable(frame.image.name))

        def message(why: str, text: str) -> str:
            return (
                f"{counted(len(names[why]), 'image')} {text} the images folder: "
                f"{format_some(names[why], 3)}. The report shows a blank frame in their place."
            )

        if names["missing"]:
            yield InputWarning("image-missing", message("missing", "not found under"))
        if names["damaged"]:
            yield InputWarning(
                "image-damaged", message("damaged", "damaged, or too large to open, under")
            )
        if names["outside"]:
            yield InputWarning(
                "image-outside", message("outside", "not read, for being a link that leaves")
            )
        if omitted := len(names["omitted"]):
            yield InputWarning(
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


OUTCOMES = ("hits", "confused", "missed", "false_alarms")
ORDERS = ("errors", "name")
"""Beside the outcomes."""

_HIT, _CONFUSED, _MISSED, _FALSE_ALARM = range(len(OUTCOMES))


class ImageQuery(NamedTuple):
    search: str
    label: int | None
    outcome: str | None
    order: str


class Listed(NamedTuple):
    images: Ints
    counts: Array
    """For each, its errors and then its `outcomes_of`. Under a class, only that class's."""
    members: Members
    """Those that fit the query."""
    is_hit: Array

    def key_on(self, image: int) -> int | None:
        """The example that stands for an image: its first mistake, or else its first hit."""
        rows, members = np.flatnonzero(self.members.images == image), self.members
        order = np.lexsort((members.keys[rows], members.ranks[rows], self.is_hit[rows]))
        return int(members.keys[rows[order[0]]]) if len(rows) else None


def outcomes_of(matrix: MatrixView) -> list[str]:
    """Those that a matrix can have."""
    if matrix.per_label:
        return [outcome for outcome in OUTCOMES if outcome != "confused"]
    return list(OUTCOMES if matrix.background else OUTCOMES[:_MISSED])


class ImageList:
    def __init__(self, images: Images) -> None:
        self._images = images

    def select(self, matrix: MatrixView, members: Members, query: ImageQuery) -> Listed:
        if query.label is not None:
            is_predicted = (members.columns == query.label) & (not matrix.per_label)
            members = members.take(np.flatnonzero((members.rows == query.label) | is_predicted))
        assert members.images is not None
        outcomes, total = _outcomes(matrix, members), len(self._images)
        cells = members.images * len(OUTCOMES) + outcomes
        counts = np.bincount(cells, members.amounts, total * len(OUTCOMES)).reshape(
            -1, len(OUTCOMES)
        )
        by_name = {
            "errors": counts[:, _CONFUSED:].sum(axis=1),
            **dict(zip(OUTCOMES, counts.T, strict=True)),
        }
        wanted: Any = np.ones(total, bool) if query.label is None else counts.any(axis=1)
        if query.outcome is not None:
            wanted = by_name[query.outcome] > 0
            fitting = np.flatnonzero(outcomes == OUTCOMES.index(query.outcome))
            members, outcomes = members.take(fitting), outcomes[fitting]
        if search := query.search.strip().casefold():
            wanted &= np.array([search in name for name in self._names], bool)
        order = (
            self._by_name
            if query.order == "name"
            else np.argsort(-by_name[query.order], kind="stable")
        )
        images = order[wanted[order]]
        shown = np.column_stack([by_name[key][images] for key in ("errors", *outcomes_of(matrix))])
        return Listed(images, shown, members, outcomes == _HIT)

    @cached_property
    def _names(self) -> list[str]:
        return [
            printable(self._images[index].name).casefold() for index in range(len(self._images))
        ]

    @cached_property
    def _by_name(self) -> Ints:
        return np.array(sorted(range(len(self._names)), key=self._names.__getitem__), np.int64)


def _outcomes(matrix: MatrixView, members: Members) -> Ints:
    rows, columns, background = members.rows, members.columns, len(matrix.labels)
    if matrix.per_label:
        tests = [columns == HIT, columns == MISS, columns == FALSE_POSITIVE]
    else:
        tests = [rows == columns, columns == background, rows == background]
    return np.select(tests, [_HIT, _MISSED, _FALSE_ALARM], _CONFUSED)
