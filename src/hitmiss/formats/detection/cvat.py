"""CVAT for images 1.1: one XML file with an <image> element per image."""

from hitmiss.base.errors import InputError
from hitmiss.formats.detection.collector import Box, Collector, ellipse_corners, turned_box
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.images import with_images_beside
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.xml_files import Element, is_true, parse_xml, size_of


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    found, classes = Collector(str(folder.path), "cvat", "shape"), []
    for name in folder.with_progress(folder.files(".xml")):
        place = folder.place(name)
        root = parse_xml(folder.data(name), place, folder.encoding, "annotations", "CVAT XML")
        if root.find("track") is not None:
            raise InputError(f"{place}: holds video tracks. Export it as 'CVAT for images'.")
        classes += _declared_classes(root)
        for number, image in enumerate(root.findall("image"), 1):
            _add_image(found, image, f"{place}, image {number}")
    return with_images_beside(found.columns(classes), folder, options, "images")


def _declared_classes(root: Element) -> list[str]:
    labels = root.iterfind("meta//labels/label")
    # The points of a skeleton are labels with a parent.
    names = (label.findtext("name", "").strip() for label in labels if not label.findtext("parent"))
    return [name for name in names if name]


def _add_image(found: Collector, image: Element, place: str) -> None:
    if not (name := image.get("name")):
        raise InputError(f"{place}: has no name.")
    found.start_file(f"{place} ({name})")
    found.start_image(name, name, size_of(image.get("width")), size_of(image.get("height")))
    for number, shape in enumerate(image, 1):
        found.start_shape(number)
        if (box := _box(found, shape)) is None:
            found.leave_out(shape.tag)
            continue
        attributes = {item.get("name", "").lower(): item.text for item in shape.iter("attribute")}
        score = shape.get("score") or attributes.get("score") or attributes.get("confidence")
        found.add(
            shape.get("label"),
            box,
            found.number(score, "the score") if score else None,
            is_true(attributes.get("difficult")),
        )


def _box(found: Collector, shape: Element) -> Box | None:
    def numbers(*names: str) -> list[float]:
        return [found.number(shape.get(name), f"`{name}`") for name in names]

    degrees = found.number(shape.get("rotation", "0"), "`rotation`")
    match shape.tag:
        case "box":
            left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            box = left, top, right, bottom
            return found.enclose("rotated box", turned_box(box, degrees)) if degrees else box
        case "polygon":
            pairs = (pair.split(",") for pair in shape.get("points", "").strip(";").split(";"))
            points = [[found.number(text, "a point") for text in pair] for pair in pairs]
            return found.enclose("polygon", points)
        case "ellipse":
            x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
            return found.enclose("ellipse", ellipse_corners(x, y, rx, ry, degrees))
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            return found.enclose("mask", [(left, top), (left + width, top + height)])
    return None
