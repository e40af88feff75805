"""Reading the images of examples, and making them small enough to embed."""

import base64
import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import ExifTags, Image, ImageOps

from hitmiss.report.views.examples import Size

_QUARTER_TURNS = (5, 6, 7, 8)
# EPS is left out, since Pillow would hand it to another program.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")


class Absent(Exception):
    """An image that cannot be shown: "missing", "damaged" or "outside" the folder."""

    def __init__(self, why: str) -> None:
        self.why = why


class Pictures:
    """The images under one folder. Nothing outside it is opened, not even through a link."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def find(self, file: str) -> Path:
        # Windows would ask the network about a name such as //host/share, so none is looked up.
        name = PureWindowsPath(file)
        path = self._folder.joinpath(*name.parts)
        # Path.is_file raises where a name is too long.
        if name.anchor or ".." in name.parts or not os.path.isfile(path):  # noqa: PTH113
            raise Absent("missing")
        if not path.resolve().is_relative_to(self._folder):
            raise Absent("outside")
        return path

    def size(self, file: str) -> Size | None:
        """As displayed, from the header alone."""
        try:
            with self._opened(file) as picture:
                return picture.size[::-1] if _is_turned(picture) else picture.size
        except Absent:
            return None

    def open(self, file: str, annotated: Size) -> Image.Image:
        """Turned as its EXIF data says, unless the annotations are of the unturned image."""
        with self._opened(file) as picture:
            unturned = picture.size == annotated and picture.width != picture.height
            upright = (
                picture if unturned and _is_turned(picture) else ImageOps.exif_transpose(picture)
            )
            return _as_rgb(upright)

    @contextmanager
    def _opened(self, file: str) -> Iterator[Image.Image]:
        Image.init()
        formats = [name for name in _FORMATS if name in Image.OPEN]
        try:
            # Pillow warns of large images and of odd EXIF data, which do no harm here.
            with (
                warnings.catch_warnings(action="ignore"),
                Image.open(self.find(file), formats=formats) as picture,
            ):
                yield picture
        except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError):
            raise Absent("damaged") from None


def frame_source(picture: Image.Image, side: int) -> str:
    """The whole image, at most `side` pixels long."""
    return _source(picture, (0, 0, *picture.size), side)


def crop_source(picture: Image.Image, box: tuple[float, ...], frame: Size, side: int) -> str:
    """`box` is in the units of `frame`, which differ from the file's if that was resized."""
    x1, y1, x2, y2 = (
        edge / frame[side % 2] * picture.size[side % 2] for side, edge in enumerate(box)
    )
    return _source(picture, (x1, y1, x2, y2), side)


def _source(picture: Image.Image, box: tuple[float, float, float, float], side: int) -> str:
    width, height = box[2] - box[0], box[3] - box[1]
    scale = min(1, side / max(width, height))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    small, file = picture.resize(size, box=box, reducing_gap=2), io.BytesIO()
    # The original's EXIF data may say where it was taken, and reports get mailed.
    small.info.clear()
    small.save(file, "WEBP", quality=62, method=2)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode("ascii")


def _is_turned(picture: Image.Image) -> bool:
    """Pillow has already turned a TIFF. The base method decodes no pixel, unlike PNG's own."""
    orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    return orientation in _QUARTER_TURNS and picture.format != "TIFF"


def _as_rgb(picture: Image.Image) -> Image.Image:
    """Thermal and medical images have more than 8 bits, which converting would clip to white."""
    if picture.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(picture, np.float32))
        stretched = (values - values.min()) * (255 / (np.ptp(values) or 1))
        picture = Image.fromarray(stretched.astype(np.uint8))
    return picture.convert("RGB")
