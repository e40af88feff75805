"""Reading image files, and making the pictures and coloured layers that the page shows."""

import base64
import colorsys
import io
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from hitmiss.base.arrays import Array
from hitmiss.base.progress import track
from hitmiss.base.text import printable
from hitmiss.report.views import Box, ImageView, Regions, Size

_QUARTER_TURNS = (5, 6, 7, 8)
_LARGEST_SIDE = 16_384
"""That browsers are sure to show."""
# EPS is left out, since Pillow would hand it to another program.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")

_OPACITY = 170
_HIGHLIGHT = np.array([(0, 0, 0, 120), (255, 40, 200, 215)], np.uint8)
_MAX_PIXELS = 1_000_000_000
"""That the one-file report reads. Each layer also counts for `_PIXELS_PER_LAYER`."""
_PIXELS_PER_LAYER = 400_000


class ImageUnavailable(Exception):
    """An image that cannot be shown: "missing", "damaged" or "outside" the folder."""

    def __init__(self, why: str) -> None:
        self.why = why


class Pictures:
    """The images under one folder. Nothing outside it is opened, not even through a link."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        Image.init()

    def find(self, file: str) -> Path:
        # Windows would ask the network about a name such as //host/share, so none is looked up.
        name = PureWindowsPath(file)
        path = self._folder.joinpath(*name.parts)
        # Path.is_file raises where a name is too long.
        if name.anchor or ".." in name.parts or not os.path.isfile(path):  # noqa: PTH113
            raise ImageUnavailable("missing")
        if not path.resolve().is_relative_to(self._folder):
            raise ImageUnavailable("outside")
        return path

    def fault(self, file: str, *, opens: bool = False) -> str:
        """Why an image is `ImageUnavailable`, or nothing. With `opens`, its header is read too."""
        try:
            with self._opened(file) if opens else nullcontext(self.find(file)):
                return ""
        except ImageUnavailable as absent:
            return absent.why

    def size(self, file: str) -> Size | None:
        """Read an image's size as displayed, from its header alone."""
        try:
            with self._opened(file) as picture:
                return picture.size[::-1] if _is_turned(picture) else picture.size
        except ImageUnavailable:
            return None

    def open(self, image: ImageView, annotated: Size) -> Image.Image:
        """Open an image, turned as its EXIF data says unless it was annotated unturned."""
        with self._opened(image.file, image.read) as picture:
            unturned = picture.size == annotated and picture.width != picture.height
            upright = (
                picture if unturned and _is_turned(picture) else ImageOps.exif_transpose(picture)
            )
            return _as_rgb(upright)

    @contextmanager
    def _opened(
        self, file: str, read: Callable[[Path], bytes] | None = None
    ) -> Iterator[Image.Image]:
        formats = [name for name in _FORMATS if name in Image.OPEN]
        try:
            path = self.find(file)
            with Image.open(io.BytesIO(read(path)) if read else path, formats=formats) as picture:
                yield picture
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError):
            raise ImageUnavailable("damaged") from None


class Layers:
    """Numbers the layers that are wanted, and reads one at a time."""

    def __init__(self) -> None:
        self._numbers: dict[Callable[[], Regions], int] = {}
        self._readers: list[Callable[[], Regions]] = []
        self._priorities: list[int] = []

    def __len__(self) -> int:
        return len(self._readers)

    def number(self, read: Callable[[], Regions], priority: int) -> int:
        number = self._numbers.setdefault(read, len(self))
        if number == len(self):
            self._readers.append(read)
            self._priorities.append(priority)
        self._priorities[number] = min(priority, self._priorities[number])
        return number

    def describe(self, number: int, side: int) -> dict[str, Any]:
        return _layer_picture(self._readers[number](), side)

    def describe_all(self, room: int, side: int) -> list[dict[str, Any] | None]:
        """Draw layers by priority, until `room` bytes are used. The others are None."""
        described: list[dict[str, Any] | None] = [None] * len(self)
        pixels, order = _MAX_PIXELS, np.argsort(self._priorities, kind="stable").tolist()
        for number in track(order, "Colouring pixels", len(order)):
            if room > 0 and pixels > 0:
                regions = self._readers[number]()
                described[number] = picture = _layer_picture(regions, side)
                room -= len(str(picture))
                pixels -= regions.codes.size + _PIXELS_PER_LAYER
        return described


@contextmanager
def without_pillow_warnings() -> Iterator[None]:
    """Hide Pillow's warnings of large images and odd EXIF data, which do no harm here.

    Filters belong to the whole process, so this goes around the threads, and not inside them.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def small_copy(picture: Image.Image, box: Box, frame: Size, side: int, quality: int = 62) -> bytes:
    """A part as WebP, at most `side` pixels long.

    `box` is in the units of `frame`, which differ from the file's if that was resized.
    """
    x1, y1, x2, y2 = (
        edge / frame[index % 2] * picture.size[index % 2] for index, edge in enumerate(box)
    )
    scale = min(1, side / max(x2 - x1, y2 - y1))
    size = (max(1, round((x2 - x1) * scale)), max(1, round((y2 - y1) * scale)))
    small = picture.resize(size, box=(x1, y1, x2, y2), reducing_gap=2)
    return _encoded(small, "WEBP", quality=quality, method=2)


def full_copy(picture: Image.Image) -> bytes:
    """Encode a whole picture as JPEG, which every browser shows."""
    picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return _encoded(picture, "JPEG", quality=95, subsampling=0)


def data_url(webp: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(webp).decode("ascii")


def _encoded(picture: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    # The original's EXIF data may say where it was taken, and reports get mailed.
    picture.info.clear()
    picture.save(file, kind, **options)
    return file.getvalue()


def _is_turned(picture: Image.Image) -> bool:
    """Say whether EXIF data swaps width and height, without decoding a pixel.

    Pillow has already turned a TIFF, and PNG's own `getexif` would decode the image.
    """
    orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    return orientation in _QUARTER_TURNS and picture.format != "TIFF"


def _as_rgb(picture: Image.Image) -> Image.Image:
    """Convert to RGB. More than 8 bits are stretched, since converting would clip them to white."""
    if picture.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(picture, np.float32))
        stretched = (values - values.min()) * (255 / (np.ptp(values) or 1))
        picture = Image.fromarray(stretched.astype(np.uint8))
    return picture.convert("RGB")


def _colour_of(position: int) -> tuple[int, ...]:
    """Give a class its colour. Steps of the golden angle keep neighbours' hues apart."""
    shares = colorsys.hls_to_rgb(
        (0.57 + 0.382 * position) % 1, (0.5, 0.68, 0.38)[position % 3], 0.85
    )
    return tuple(round(255 * share) for share in shares)


def _layer_picture(regions: Regions, side: int) -> dict[str, Any]:
    codes, legend = _reduced(regions.codes, side), []
    if codes.dtype == bool:
        pixels = _HIGHLIGHT[codes.astype(np.uint8)]
    else:
        present = np.unique(codes)
        palette = np.zeros((len(present), 4), np.uint8)
        for row, position in enumerate(present.tolist()):
            if position in regions.names:
                palette[row] = *_colour_of(position), _OPACITY
                colour = f"#{bytes(_colour_of(position)).hex()}"
                legend.append((printable(regions.names[position]), colour))
        pixels = palette[present.searchsorted(codes)]
    source = data_url(
        _encoded(Image.fromarray(pixels), "WEBP", lossless=True, method=1, quality=25)
    )
    return {"source": source, "legend": legend}


def _reduced(codes: Array, side: int) -> Array:
    """Reduce a layer to at most `side` pixels long. A single highlighted pixel survives."""
    step = -(-max(codes.shape) // side)
    if step <= 1 or codes.dtype != bool:
        return codes[::step, ::step]
    for axis, length in enumerate(codes.shape):
        codes = np.logical_or.reduceat(codes, np.arange(0, length, step), axis)
    return codes
