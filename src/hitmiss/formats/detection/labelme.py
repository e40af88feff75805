"""LabelMe: a JSON file of shapes per image."""

import math

import msgspec

from hitmiss.formats.detection.collector import Box, Collector, ellipse_corners, named_like
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.images import with_images_beside
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder, image_keys
from hitmiss.formats.io.json_records import decode_document

_OUTLINES = ("polygon", "mask", "rotation", "oriented_rectangle")


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    score: float | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    names = folder.files(".json")
    keys, found = image_keys(names), Collector(str(folder.path), "labelme", "shape")
    for name, text in folder.texts(names):
        file = decode_document(text, _File, folder.root / name)
        found.start_file(folder.place(name))
        file_name = named_like(keys[name], file.image_path)
        found.start_image(keys[name], file_name, file.image_width, file.image_height)
        for number, shape in enumerate(file.shapes, 1):
            found.start_shape(number)
            if box := _box(found, shape):
                found.add(str(shape.label), box, shape.score, bool(shape.difficult))
    return with_images_beside(found.columns(), folder, options)


def _box(found: Collector, shape: _Shape) -> Box | None:
    kind = shape.shape_type or "polygon"
    if kind == "rectangle":
        # The corners stand in the order in which they were drawn.
        return found.bounds(shape.points)
    if kind == "circle" and len(shape.points) == 2:
        radius = math.dist(*shape.points)
        return found.enclose(kind, ellipse_corners(*shape.points[0], radius, radius))
    if kind in _OUTLINES:
        return found.enclose(kind, shape.points)
    found.leave_out(kind)
    return None
