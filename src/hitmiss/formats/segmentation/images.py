"""An image file's pixels as labels: palette indices or grey values, never a palette's colours."""

import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, PngImagePlugin, TiffImagePlugin

from hitmiss.base.arrays import Array
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.formats.segmentation.arrays import decode_colours, require_map_size
from hitmiss.formats.segmentation.files import OBJECTS_HINT, lossy_error
from hitmiss.formats.segmentation.names import Colours

# Called directly, the readers leave the limit on size to the caller.
_READERS: dict[tuple[bytes, ...], Any] = {
    (b"\x89PNG",): PngImagePlugin.PngImageFile,
    (b"II", b"MM"): TiffImagePlugin.TiffImageFile,
    (b"BM",): BmpImagePlugin.BmpImageFile,
    (b"GIF8",): GifImagePlugin.GifImageFile,
}
_DAMAGE_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, OverflowError),
    *(struct.error, Image.DecompressionBombError),
)
_BITS_PER_SAMPLE, _PHOTOMETRIC, _WHITE_IS_ZERO = 258, 262, 0
_PILLOW_LIMIT = 1 << 26
"""Somewhat below that of Pillow."""
_LIMIT_LOCK = threading.Lock()


def decode_image(file: IO[bytes], place: str, colours: Colours) -> Array:
    """Read an image file's labels. One that is too large is refused by its header alone."""
    start = file.read(4)
    if start.startswith(b"\xff\xd8"):
        raise lossy_error(place)
    reader = next((one for starts, one in _READERS.items() if start.startswith(starts)), None)
    if reader is None:
        raise InputError(
            "{place}: is no PNG, TIFF, BMP or GIF image. Save each map as PNG. {hint}",
            place=place,
            hint=Message(OBJECTS_HINT),
        )
    with _decoding(place):
        file.seek(0)
        header = reader(file)
        require_map_size(header.size[::-1], place)
        # Decoding alone would pass over a wrong checksum, and give wrong labels.
        header.verify()
        file.seek(0)
        picture = reader(file)
    return labels_of_image(picture, place, colours)


def labels_of_image(picture: Any, place: str, colours: Colours) -> Array:
    """Read the labels of an image that is open in Pillow."""
    if picture.format in ("JPEG", "MPO") or "jpeg" in str(picture.info.get("compression")):
        raise lossy_error(place)
    with _decoding(place):
        _require_one_plain_map(picture, place)
        with _allowing_size(picture):
            pixels = np.asarray(picture)
    if picture.format == "TIFF" and picture.mode in ("1", "L"):
        # The stored values are the labels. Pillow has turned them into shades to show.
        is_inverted = picture.tag_v2.get(_PHOTOMETRIC, _WHITE_IS_ZERO) == _WHITE_IS_ZERO
        return ~pixels if is_inverted else pixels
    if picture.mode == "PA":
        return pixels[..., 0]
    if picture.mode == "LA":
        return decode_colours(pixels[..., [0, 0, 0, 1]], {}, place)
    return pixels if pixels.ndim == 2 else decode_colours(pixels, colours, place)


def _require_one_plain_map(picture: Any, place: str) -> None:
    bands = "".join(picture.getbands())
    # Pillow would keep only the upper 8 of the 16 bits.
    is_deep = any(";16" in str(tile[3]) for tile in getattr(picture, "tile", ())) or (
        16 in getattr(picture, "tag_v2", {}).get(_BITS_PER_SAMPLE, ())
    )
    if len(bands) > 1 and (is_deep or bands not in ("RGB", "RGBA", "LA", "PA")):
        raise InputError(
            "{place}: is a {mode} image. Save the map with one channel.",
            place=place,
            mode=Message("16-bit {mode}", mode=bands) if is_deep else bands,
        )
    if getattr(picture, "is_animated", False):
        size = picture.size
        picture.seek(1)
        # A GeoTIFF's further pages are small copies of the first.
        if picture.size == size:
            raise InputError(
                "{place}: has several pages. Save each map as a file of its own.", place=place
            )
        picture.seek(0)


@contextmanager
def _allowing_size(picture: Any) -> Iterator[None]:
    """Lift Pillow's limit, which it applies as a TIFF loads, and which is only global."""
    pixels = picture.width * picture.height
    if picture.format != "TIFF" or pixels <= _PILLOW_LIMIT:
        yield
        return
    with _LIMIT_LOCK:
        limit = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = limit and max(limit, pixels)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


@contextmanager
def _decoding(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            "{place}: does not fit in memory. Cut it into tiles.", place=place
        ) from None
    except _DAMAGE_ERRORS as error:
        raise InputError(
            "{place}: the image is damaged, or of a kind that cannot be read ({cause!s:.100}). "
            "Save it again, as PNG.",
            place=place,
            cause=error,
        ) from None
