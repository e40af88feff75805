"""Pascal VOC: an XML file per image, or a file of results per class."""

from xml.etree.ElementTree import Element

from hitmiss.base.errors import InputError
from hitmiss.formats.detection.collector import Box, Collector, named_like, turned_box
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.images import with_images_beside
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder, image_keys
from hitmiss.formats.io.xml_files import is_true, parse_xml, size_of

_CORNERS = [(tag, f"<{tag}>") for tag in ("xmin", "ymin", "xmax", "ymax")]


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    names = folder.files(".xml")
    keys, found = image_keys(names), Collector(str(folder.path), "voc", "object")
    for name, text in folder.texts(names):
        _add_image(found, keys[name], text, folder.place(name))
    return with_images_beside(found.columns(), folder, options, "JPEGImages", "../JPEGImages")


def _add_image(found: Collector, key: str, text: str, place: str) -> None:
    root = parse_xml(text, place, "annotation", "Pascal VOC XML")
    found.start_file(place)
    size = root if (declared := root.find("size")) is None else declared
    width, height = size_of(size.findtext("width")), size_of(size.findtext("height"))
    found.start_image(key, named_like(key, root.findtext("filename")), width, height)
    # Direct children only: a person's <part> has a name and a box too.
    shapes = root.findall("object")
    spare = len(list(root.iter("bndbox"))) - len(shapes)
    if spare > 0 and spare > len(root.findall("object//part/bndbox")):
        raise InputError(
            f"{place}: has a <bndbox> that belongs to no object of its own. Put each in one "
            "<object>, directly inside <annotation>."
        )
    for number, shape in enumerate(shapes, 1):
        found.start_shape(number)
        score = shape.findtext("score") or shape.findtext("confidence")
        found.add(
            shape.findtext("name"),
            _box(found, shape),
            found.number(score, "the score") if score else None,
            is_true(shape.findtext("difficult") or shape.findtext("Difficult")),
        )


def _box(found: Collector, shape: Element) -> Box:
    box = shape.find("bndbox")
    if box is None:
        raise InputError(f"{found.place}: has no <bndbox>. Give it one, or remove the object.")
    left, top, right, bottom = [found.number(box.findtext(tag), what) for tag, what in _CORNERS]
    # CVAT writes the box before its turn, and the angle among the attributes.
    for attribute in shape.iter("attribute"):
        if attribute.findtext("name") == "rotation" and (
            degrees := found.number(attribute.findtext("value"), "the rotation")
        ):
            return found.enclose("rotated box", turned_box((left, top, right, bottom), degrees))
    return left, top, right, bottom
