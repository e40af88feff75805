"""Coloured pixels to lay over an image, such as a map of classes."""

import colorsys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from hitmiss.base.arrays import Array
from hitmiss.base.progress import track
from hitmiss.base.wording import printable
from hitmiss.report.html.pictures import data_url, encoded
from hitmiss.report.views.examples import Regions

_OPACITY = 170
_HIGHLIGHT = np.array([(0, 0, 0, 120), (255, 40, 200, 215)], np.uint8)
_MOST_PIXELS = 1_000_000_000
"""That a mailed file reads. Each layer also counts for `_PIXELS_PER_LAYER`."""
_PIXELS_PER_LAYER = 400_000


class Layers:
    """Numbers the layers that are wanted, and reads one at a time."""

    def __init__(self) -> None:
        self._numbers: dict[Callable[[], Regions], int] = {}
        self._readers: list[Callable[[], Regions]] = []
        self._urgencies: list[int] = []

    def __len__(self) -> int:
        return len(self._readers)

    def number(self, read: Callable[[], Regions], urgency: int) -> int:
        number = self._numbers.setdefault(read, len(self))
        if number == len(self):
            self._readers.append(read)
            self._urgencies.append(urgency)
        self._urgencies[number] = min(urgency, self._urgencies[number])
        return number

    def describe(self, number: int, side: int) -> dict[str, Any]:
        return _picture(self._readers[number](), side)

    def describe_all(self, room: int, side: int) -> list[dict[str, Any] | None]:
        """The most urgent first, until `room` bytes are used. The others are None."""
        described: list[dict[str, Any] | None] = [None] * len(self)
        pixels, order = _MOST_PIXELS, np.argsort(self._urgencies, kind="stable").tolist()
        for number in track(order, "Colouring pixels", len(order)):
            if room > 0 and pixels > 0:
                regions = self._readers[number]()
                described[number] = picture = _picture(regions, side)
                room -= len(str(picture))
                pixels -= regions.codes.size + _PIXELS_PER_LAYER
        return described


def colour_of(position: int) -> tuple[int, ...]:
    """Steps of the golden angle keep the hues of neighbouring classes apart."""
    shares = colorsys.hls_to_rgb(
        (0.57 + 0.382 * position) % 1, (0.5, 0.68, 0.38)[position % 3], 0.85
    )
    return tuple(round(255 * share) for share in shares)


def _picture(regions: Regions, side: int) -> dict[str, Any]:
    codes, legend = _reduced(regions.codes, side), []
    if codes.dtype == bool:
        pixels = _HIGHLIGHT[codes.astype(np.uint8)]
    else:
        present = np.unique(codes)
        palette = np.zeros((len(present), 4), np.uint8)
        for row, position in enumerate(present.tolist()):
            if position in regions.names:
                palette[row] = *colour_of(position), _OPACITY
                colour = f"#{bytes(colour_of(position)).hex()}"
                legend.append((printable(regions.names[position]), colour))
        pixels = palette[present.searchsorted(codes)]
    source = data_url(encoded(Image.fromarray(pixels), "WEBP", lossless=True, method=1, quality=25))
    return {"source": source, "legend": legend}


def _reduced(codes: Array, side: int) -> Array:
    """At most `side` long. A single highlighted pixel survives."""
    step = -(-max(codes.shape) // side)
    if step <= 1 or codes.dtype != bool:
        return codes[::step, ::step]
    for axis, length in enumerate(codes.shape):
        codes = np.logical_or.reduceat(codes, np.arange(0, length, step), axis)
    return codes
