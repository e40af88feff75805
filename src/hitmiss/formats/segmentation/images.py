"""An image file's pixels as they were saved, where Pillow would give shades to show."""

import io
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from PIL import (
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
)

from hitmiss.base.arrays import Array
from hitmiss.base.errors import InputError
from hitmiss.base.language import Message
from hitmiss.formats.segmentation.arrays import FAINT, SHADES, WHITE, Picture, require_map_size
from hitmiss.formats.segmentation.files import IMAGE_MARKS, lossy_error

# Called directly, the readers leave the limit on size to the caller.
_READERS: dict[str, Any] = {
    "PNG": PngImagePlugin.PngImageFile,
    "TIFF": TiffImagePlugin.TiffImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
}
_DAMAGE_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, OverflowError),
    *(struct.error, Image.DecompressionBombError),
)
_BITS_PER_SAMPLE, _PHOTOMETRIC, _WHITE_IS_ZERO = 258, 262, 0
_STRETCH_OF_BITS = {"L;2": 85, "L;4": 17}
_PILLOW_LIMIT = 1 << 26
"""Somewhat below that of Pillow."""
_LIMIT_LOCK = threading.Lock()


def decode_image(file: IO[bytes], place: str) -> Picture:
    """Read an image file. One that is too large is refused by its header alone."""
    picture = _open_checked(file, place)
    if picture.format == "BMP" and picture.mode in ("1", "L"):
        with _decoding(place):
            file.seek(0)
            return Picture(_indices_of_grey_bmp(bytearray(file.read())))
    return pixels_of_image(picture, place)


def decode_ids(file: IO[bytes], place: str) -> Array:
    """Read a map of segment ids: red + 256 green + 65536 blue, or else the grey values."""
    picture = _open_checked(file, place)
    if picture.format == "JPEG":
        raise lossy_error(place)
    if picture.mode not in ("RGB", "RGBA", "P"):
        pixels = pixels_of_image(picture, place).pixels
        return pixels[..., 0] if pixels.ndim == 3 else pixels
    with _decoding(place):
        _require_one_plain_map(picture, place)
        picture = picture if picture.mode == "RGB" else picture.convert("RGBA")
        packed = picture.tobytes("raw", "RGBX" if picture.mode == "RGB" else "RGBA")
    return np.frombuffer(packed, "<i4").reshape(picture.size[::-1]) & 0xFFFFFF


def _open_checked(file: IO[bytes], place: str) -> Any:
    start = file.read(4)
    kind = next((kind for kind, marks in IMAGE_MARKS.items() if start.startswith(marks)), None)
    if kind is None:
        raise InputError(
            "{place}: is no PNG, TIFF, BMP, GIF or JPEG image. Save each map as PNG.", place=place
        )
    with _decoding(place):
        file.seek(0)
        header = _READERS[kind](file)
        require_map_size(header.size[::-1], place)
        # Decoding alone would pass over a wrong checksum, and give wrong labels.
        header.verify()
        file.seek(0)
        return _READERS[kind](file)


def pixels_of_image(picture: Any, place: str) -> Picture:
    """Read an image that is open in Pillow."""
    # Loading forgets how the pixels were stored.
    stored = "".join(str(tile[3]) for tile in getattr(picture, "tile", ())[:1])
    with _decoding(place):
        _require_one_plain_map(picture, place)
        with _allowing_size(picture):
            pixels = np.asarray(picture)
    if picture.format in ("JPEG", "MPO") or "jpeg" in str(picture.info.get("compression")):
        if pixels.ndim == 3 and np.ptp(pixels, axis=2).max() > FAINT:
            raise lossy_error(place)
        return Picture(np.asarray(picture.convert("L"), np.int32) + SHADES.start)
    is_grey_tiff = picture.format == "TIFF" and picture.mode in ("1", "L")
    if is_grey_tiff and picture.tag_v2.get(_PHOTOMETRIC, _WHITE_IS_ZERO) == _WHITE_IS_ZERO:
        pixels = ~pixels
    if picture.mode in ("P", "PA"):
        return _with_palette(pixels[..., 0] if pixels.ndim == 3 else pixels, picture)
    stretch = next((factor for bits, factor in _STRETCH_OF_BITS.items() if bits in stored), 1)
    pixels = pixels // stretch if stretch > 1 else pixels
    return Picture(pixels[..., [0, 0, 0, 1]] if picture.mode == "LA" else pixels)


def _indices_of_grey_bmp(data: bytearray) -> Array:
    """Pillow takes the bits per pixel from a grey palette, and not from the header. So tint it."""
    data[14 + int.from_bytes(data[14:18], "little")] = 1
    return np.asarray(_READERS["BMP"](io.BytesIO(data)))


def _with_palette(indices: Array, picture: Any) -> Picture:
    """Give the indices, unless a grey map was renumbered as it was saved, as a GIF always is."""
    palette = np.array(picture.getpalette() or [], np.uint8).reshape(-1, 3)[:256]
    greys = palette[:, 0]
    if (palette == greys[:, None]).all():
        inner = greys[(greys > 0) & (greys < WHITE)]
        if picture.format == "GIF" or 0 < inner.max(initial=0) < FAINT:
            return Picture(np.append(greys, np.arange(len(greys), 256, dtype=np.uint8))[indices])
    return Picture(indices, tuple((palette @ [1 << 16, 1 << 8, 1]).tolist()))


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
