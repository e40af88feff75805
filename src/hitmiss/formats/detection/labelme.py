"""LabelMe and X-AnyLabeling: a JSON file of shapes per image."""

import base64
import io
import math
from typing import Any

import msgspec
import numpy as np

from hitmiss.base.errors import InputError
from hitmiss.formats.detection.columns import SOURCE_FACTS, ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import (
    DrawnShape,
    ShapeCollector,
    ellipse,
    image_file_name,
    polygon,
)
from hitmiss.formats.io.folders import Folder, image_keys
from hitmiss.formats.io.images import Size, usable_size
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
    keys = image_keys(names)
    collector = ShapeCollector(str(folder.path), "labelme", "shape", options.geometry)
    files = (decode_document(text, _File, folder.root / name) for name, text in folder.texts(names))
    for name, file in zip(names, options.once("labelme", lambda: list(files)), strict=True):
        key, size = keys[name], usable_size(file.image_width, file.image_height)
        with collector.image(folder.place(name), key, image_file_name(key, file.image_path), size):
            for number, shape in enumerate(file.shapes, 1):
                collector.start_shape(number)
                if drawn := _drawn(collector, shape):
                    is_alone = shape.group_id is None or _is_region(shape)
                    group = None if is_alone else str(shape.group_id)
                    collector.add(
                        str(shape.label), drawn, shape.score, bool(shape.difficult), group
                    )
    columns = collector.columns()
    if options.geometry != "mask" and not options.predictions:
        return collector.with_drawn_regions(columns)
    return columns


def _is_region(shape: _Shape) -> bool:
    return str(shape.label).strip().lower() == SOURCE_FACTS["labelme"].region_class


def _drawn(collector: ShapeCollector, shape: _Shape) -> DrawnShape | None:
    kind = shape.shape_type or "polygon"
    if kind == "rectangle":
        # The corners stand in the order in which they were drawn.
        return DrawnShape(polygon(shape.points).box)
    if kind == "circle" and len(shape.points) == 2:
        radius = math.dist(*shape.points)
        return ellipse(shape.points[0], radius, radius, kind=kind)
    if kind == "polygon":
        return polygon(shape.points)
    if kind in _FOUR_CORNERS:
        return polygon(shape.points, kind, "rotated")
    if kind == "mask":
        # Its points are its first and its last pixel.
        left, top, right, bottom = polygon(shape.points).box
        is_needed = (collector.geometry == "mask" or _is_region(shape)) and shape.mask
        pixels = (
            _pixels(str(shape.mask), int(left), int(top), collector.size) if is_needed else None
        )
        return DrawnShape((left, top, right + 1, bottom + 1), kind, "mask", pixels=pixels)
    collector.leave_out(kind)
    return None


def _pixels(encoded: str, left: int, top: int, size: Size | None) -> Any:
    """Read a mask, which is stored as a PNG of its box."""
    from PIL import Image

    from hitmiss.geometry.mask_encoding import rle_from_pixels

    if size is None:
        raise InputError("a mask needs the file's `imageWidth` and `imageHeight`.")
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
            crop = np.asarray(image if len(image.getbands()) == 1 else image.convert("L")) > 0
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError("its `mask` is not a PNG in base64, or is too large to open.") from None
    return rle_from_pixels(crop, left, top, size)
