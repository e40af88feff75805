"""Pascal VOC: an XML file per image. roLabelImg writes rotated boxes in the same way."""

import math

from hitmiss.base.errors import InputError
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import Collector, Drawn, named_like, rectangle
from hitmiss.formats.detection.images import with_images_beside
from hitmiss.formats.io.folders import Folder, image_keys
from hitmiss.formats.io.xml_files import Element, is_true, parse_xml, size_of

_Children = dict[str, Element]

_ABOUT_THE_IMAGE = ("filename", "size", "width", "height")
_TURNED = ("cx", "cy", "w", "h", "angle")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    names = folder.files(".xml")
    keys, found = image_keys(names), Collector(str(folder.path), "voc", "object", options.geometry)
    for name in folder.with_progress(names):
        place = folder.place(name)
        root = parse_xml(folder.data(name), place, folder.encoding, "annotation", "Pascal VOC XML")
        found.start_file(place)
        _add_image(found, keys[name], root, place)
    return with_images_beside(found.columns(), folder, options, "JPEGImages", "../JPEGImages")


def _add_image(found: Collector, key: str, root: Element, place: str) -> None:
    parts = {child.tag: child for child in root.iterchildren(*_ABOUT_THE_IMAGE, reversed=True)}
    size = _children(parts["size"]) if "size" in parts else parts
    width, height = size_of(_text(size, "width")), size_of(_text(size, "height"))
    found.start_image(key, named_like(key, _text(parts, "filename")), width, height)
    # Direct children only: a person's <part> has a name and a box too.
    shapes = list(map(_children, root.iterchildren("object")))
    spare = len(list(root.iter("bndbox"))) - sum("bndbox" in shape for shape in shapes)
    if spare > 0 and spare > len(root.findall("object//part/bndbox")):
        raise InputError(
            f"{place}: has a <bndbox> that belongs to no object of its own. Put each in one "
            "<object>, directly inside <annotation>."
        )
    for number, shape in enumerate(shapes, 1):
        found.start_shape(number)
        score = _text(shape, "score") or _text(shape, "confidence")
        found.add(
            _text(shape, "name"),
            _shape(found, shape),
            found.number(score, "the score") if score else None,
            is_true(_text(shape, "difficult") or _text(shape, "Difficult")),
        )


def _shape(found: Collector, shape: _Children) -> Drawn:
    # Beside a <bndbox>, as in some aerial sets, it counts only where rotation does.
    if "robndbox" in shape and ("bndbox" not in shape or found.geometry in ("rotated", "mask")):
        x, y, width, height, radians = _numbers(found, shape["robndbox"], _TURNED)
        return rectangle(
            (x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(radians)
        )
    if "bndbox" not in shape:
        raise InputError(f"{found.place}: has no <bndbox>. Give it one, or remove the object.")
    left, top, right, bottom = _numbers(found, shape["bndbox"], _CORNERS)
    degrees = 0.0
    # CVAT writes the box before its turn, and the angle among the attributes.
    for attribute in shape.get("attributes", ()):
        if attribute.findtext("name") == "rotation":
            degrees = found.number(attribute.findtext("value"), "the rotation")
    return rectangle((left, top, right, bottom), degrees)


def _numbers(found: Collector, element: Element, tags: tuple[str, ...]) -> list[float]:
    texts = {child.tag: child.text or "" for child in reversed(element)}
    try:
        return [float(texts[tag]) for tag in tags]
    except (KeyError, ValueError):
        return [found.number(texts.get(tag), f"<{tag}>") for tag in tags]


def _children(element: Element) -> _Children:
    """The first of each tag. One pass is several times as fast as a `find` for each."""
    return {child.tag: child for child in reversed(element)}


def _text(children: _Children, tag: str) -> str | None:
    return children[tag].text or "" if tag in children else None
