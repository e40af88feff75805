"""Pascal VOC: an XML file per image. roLabelImg, DIOR-R and HRSC2016 add rotated boxes to it."""

import math
from collections.abc import Callable

from hitmiss.base.errors import InputError
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import (
    ROTATED_BOX,
    DrawnShape,
    ShapeCollector,
    image_file_name,
    parse_number,
    polygon,
    rectangle,
)
from hitmiss.formats.io.folders import Folder, image_keys
from hitmiss.formats.io.images import usable_size
from hitmiss.formats.io.xml_files import Element, is_true, parse_xml

_Children = dict[str, Element]

_ABOUT_THE_IMAGE = ("filename", "size", "width", "height")
_ROTATED_BOX = ("cx", "cy", "w", "h", "angle")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DIOR_CORNERS = tuple(
    f"{axis}_{corner}"
    for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
    for axis in "xy"
)
_HRSC_TAGS = {
    **{"Img_SizeWidth": "width", "Img_SizeHeight": "height", "Class_ID": "name"},
    **{f"box_{tag}": tag for tag in _CORNERS},
    **{f"mbox_{tag[:3]}": tag for tag in _ROTATED_BOX},
}


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    return _read_files(folder, options, "voc", ("annotation", "Pascal VOC XML"), _objects)


def read_hrsc(folder: Folder, options: ReadOptions) -> ObjectColumns:
    return _read_files(folder, options, "hrsc", ("HRSC_Image", "HRSC2016 XML"), _ships)


def _read_files(
    folder: Folder,
    options: ReadOptions,
    format: str,
    root_and_title: tuple[str, str],
    find_objects: Callable[[Element, str], list[_Children]],
) -> ObjectColumns:
    names = folder.files(".xml")
    keys = image_keys(names)
    collector = ShapeCollector(str(folder.path), format, "object", options.geometry)
    for name in folder.with_progress(names):
        place = folder.place(name)
        root = parse_xml(folder.data(name), place, folder.encoding, *root_and_title)
        _add_image(collector, keys[name], root, find_objects(root, place), place)
    return collector.columns()


def _ships(root: Element, place: str) -> list[_Children]:
    """Give HRSC2016's tags VOC's names. Its objects hold the numbers of both boxes themselves."""
    for element in list(root.iter(*_HRSC_TAGS)):
        element.tag = _HRSC_TAGS[element.tag]
    ships = [_children(ship) | {"robndbox": ship} for ship in root.iter("HRSC_Object")]
    return [ship | {"bndbox": ship["robndbox"]} if "xmin" in ship else ship for ship in ships]


def _objects(root: Element, place: str) -> list[_Children]:
    # Direct children only: a person's <part> has a name and a box too.
    shapes = list(map(_children, root.iterchildren("object")))
    spare = len(list(root.iter("bndbox"))) - sum("bndbox" in shape for shape in shapes)
    if spare > 0 and spare > len(root.findall("object//part/bndbox")):
        raise InputError(
            "{path}: has a <bndbox> that belongs to no object of its own. Put each in one "
            "<object>, directly inside <annotation>.",
            path=place,
        )
    return shapes


def _add_image(
    collector: ShapeCollector, key: str, root: Element, shapes: list[_Children], place: str
) -> None:
    parts = {child.tag: child for child in root.iterchildren(*_ABOUT_THE_IMAGE, reversed=True)}
    sides = _children(parts["size"]) if "size" in parts else parts
    size = usable_size(_text(sides, "width"), _text(sides, "height"))
    with collector.image(place, key, image_file_name(key, _text(parts, "filename")), size):
        for number, shape in enumerate(shapes, 1):
            collector.start_shape(number)
            score = _text(shape, "score") or _text(shape, "confidence")
            collector.add(
                _text(shape, "name"),
                _shape(shape, collector.geometry),
                parse_number(score, "<score>") if score else None,
                is_true(_text(shape, "difficult") or _text(shape, "Difficult")),
            )


def _shape(shape: _Children, geometry: str) -> DrawnShape:
    # Beside a <bndbox>, as in some aerial sets, it counts only where rotation does.
    if "robndbox" in shape and ("bndbox" not in shape or geometry in ("rotated", "mask")):
        if shape["robndbox"].find(_DIOR_CORNERS[0]) is not None:
            corners = _numbers(shape["robndbox"], _DIOR_CORNERS)
            return polygon(
                list(zip(corners[::2], corners[1::2], strict=True)), ROTATED_BOX, "rotated"
            )
        x, y, width, height, radians = _numbers(shape["robndbox"], _ROTATED_BOX)
        return rectangle(
            (x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(radians)
        )
    if "bndbox" not in shape:
        raise InputError("has no <bndbox>. Give it one, or remove the object.")
    left, top, right, bottom = _numbers(shape["bndbox"], _CORNERS)
    if "robndbox" in shape:
        return DrawnShape((left, top, right, bottom), geometry="rotated")
    degrees = 0.0
    # CVAT writes the box before its turn, and the angle among the attributes.
    for attribute in shape.get("attributes", ()):
        if attribute.findtext("name") == "rotation":
            degrees = parse_number(attribute.findtext("value"), "`rotation`")
    return rectangle((left, top, right, bottom), degrees)


def _numbers(element: Element, tags: tuple[str, ...]) -> list[float]:
    texts = {child.tag: child.text or "" for child in reversed(element)}
    try:
        return [float(texts[tag]) for tag in tags]
    except (KeyError, ValueError):
        return [parse_number(texts.get(tag), f"<{tag}>") for tag in tags]


def _children(element: Element) -> _Children:
    """Find the first of each tag. One pass is several times as fast as a `find` for each."""
    return {child.tag: child for child in reversed(element)}


def _text(children: _Children, tag: str) -> str | None:
    return children[tag].text or "" if tag in children else None
