"""LabelMe and X-AnyLabeling: a JSON file of shapes per image."""

import base64
import io
import math
from typing import Any

import msgspec
import numpy as np

from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import Collector, Drawn, ellipse, named_like, polygon
from hitmiss.formats.detection.images import with_images_beside
from hitmiss.formats.io.folders import Folder, image_keys
from hitmiss.formats.io.json_files import decode_document

_FOUR_CORNERS = ("rotation", "oriented_rectangle", "quadrilateral")


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    score: float | None = None
    difficult: bool | None = None
    group_id: Any = None
    mask: Any = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    names = folder.files(".json")
    keys, found = (
        image_keys(names),
        Collector(str(folder.path), "labelme", "shape", options.geometry),
    )
    for name, text in folder.texts(names):
        file = decode_document(text, _File, folder.root / name)
        found.start_file(folder.place(name))
        file_name = named_like(keys[name], file.image_path)
        found.start_image(keys[name], file_name, file.image_width, file.image_height)
        for number, shape in enumerate(file.shapes, 1):
            found.start_shape(number)
            with found.placing_errors():
                drawn = _drawn(found, shape)
            if drawn:
                group = None if shape.group_id is None else str(shape.group_id)
                found.add(str(shape.label), drawn, shape.score, bool(shape.difficult), group)
    return with_images_beside(found.columns(), folder, options)


def _drawn(found: Collector, shape: _Shape) -> Drawn | None:
    kind = shape.shape_type or "polygon"
    if kind == "rectangle":
        # The corners stand in the order in which they were drawn.
        return Drawn(polygon(shape.points).box)
    if kind == "circle" and len(shape.points) == 2:
        radius = math.dist(*shape.points)
        return ellipse(shape.points[0], radius, radius, kind=kind)
    if kind == "polygon" or kind in _FOUR_CORNERS:
        return polygon(shape.points, kind, "mask" if kind == "polygon" else "rotated")
    if kind == "mask":
        # Its points are its first and its last pixel.
        left, top, right, bottom = polygon(shape.points).box
        is_needed = found.geometry == "mask" and shape.mask
        pixels = _pixels(str(shape.mask), int(left), int(top), found.size) if is_needed else None
        return Drawn((left, top, right + 1, bottom + 1), kind, "mask", pixels=pixels)
    found.leave_out(kind)
    return None


def _pixels(encoded: str, left: int, top: int, size: tuple[float, float] | None) -> Any:
    """A mask is stored as a PNG of its box."""
    from PIL import Image

    from hitmiss.geometry.masks import rle_of_pixels

    if size is None:
        raise ValueError("a mask needs the file's `imageWidth` and `imageHeight`.")
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
            crop = np.asarray(image if len(image.getbands()) == 1 else image.convert("L")) > 0
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("its `mask` is not a PNG in base64, or is too large to open.") from None
    return rle_of_pixels(crop, left, top, size)
