"""Image files: which a folder holds, and how large each is."""

import re
import warnings
from collections.abc import Mapping, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.base.names import is_image_name
from hitmiss.base.progress import track
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.folders import list_files

if TYPE_CHECKING:
    from PIL.Image import Image

Size = tuple[float, float]

_MAX_SIDE = 1e9
_EXIF_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)


def usable_size(width: Any, height: Any) -> Size | None:
    """Read an image's size from numbers or text. Tools write 0 or nothing for an unknown one."""
    try:
        size = float(width), float(height)
    except (TypeError, ValueError, OverflowError):
        return None
    return size if 0 < size[0] < _MAX_SIDE and 0 < size[1] < _MAX_SIDE else None


def parse_size(size: Size | str) -> Size:
    """Read a size from text such as `640x480`, or from a pair of numbers.

    >>> parse_size("640x480")
    (640.0, 480.0)
    """
    sides = re.split("[xX×*,]", size) if isinstance(size, str) else size
    if not (isinstance(sides, Sized) and len(sides) == 2 and (found := usable_size(*sides))):
        raise InputError(
            "--image-size cannot be {size!r}. Give width and height, like 640x480.", size=size
        )
    return found


def list_images(folder: Path) -> list[str]:
    with reading(folder):
        return [name for name in list_files(folder) if is_image_name(name)]


def read_sizes(folder: Path, files: Mapping[Key, str]) -> dict[Key, Size]:
    """Read width and height as displayed, from the headers alone. Damaged files are left out."""
    entries = track(files.items(), "Reading image sizes", len(files))
    with warnings.catch_warnings():
        # Pillow warns of large images and odd EXIF data, though no pixel is decoded here.
        warnings.simplefilter("ignore")
        return {key: size for key, name in entries if (size := _read_size(folder / name))}


def _read_size(path: Path) -> Size | None:
    from PIL import Image

    try:
        with _open_header(path) as image:
            width, height = image.size
            # The base method reads the header alone, where PNG's own would decode the image.
            orientation = Image.Image.getexif(image).get(_EXIF_ORIENTATION)
            # Pillow has already turned the size of a TIFF.
            turned = orientation in _QUARTER_TURNS and image.format != "TIFF"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return (height, width) if turned else (width, height)


def _open_header(path: Path) -> "Image":
    from PIL import Image

    try:
        return Image.open(path)
    except Image.DecompressionBombError:
        # That limit guards against decoding. The format's own reader only opens the header.
        with path.open("rb") as file:
            start = file.read(16)
        for reader, accepts in Image.OPEN.values():
            if accepts and accepts(start):
                return reader(path, str(path))  # type: ignore[arg-type]
        raise
