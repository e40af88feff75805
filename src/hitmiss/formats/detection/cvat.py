"""CVAT for images 1.1: one XML file with an <image> element per image."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.drawn_shapes import (
    DrawnShape,
    ShapeCollector,
    ellipse,
    parse_number,
    polygon,
    rectangle,
)
from hitmiss.formats.detection.splits import choose_split
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.images import Size, usable_size
from hitmiss.formats.io.xml_files import Element, is_true, parse_xml
from hitmiss.formats.origin import place_in
from hitmiss.geometry.rle import RunBudget


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    classes: list[str] = []
    images: list[tuple[str, Element]] = []
    for place, root in options.once("cvat", lambda: list(_documents(folder))):
        if root.find("track") is not None:
            raise InputError(
                "{path}: holds video tracks. Export it as 'CVAT for images'.", path=place
            )
        classes += _declared_classes(root)
        for number, image in enumerate(root.iterchildren("image"), 1):
            if not image.get("name"):
                raise InputError("{place}: has no name.", place=place_in(place, "image", number))
            images.append((place, image))
    if options.split is not None:
        subsets = sorted({image.get("subset", "") for _, image in images} - {""})
        chosen = choose_split(folder.path, options.split, subsets)
        images = [(place, image) for place, image in images if image.get("subset") == chosen]
    collector = ShapeCollector(
        str(folder.path), "cvat", "shape", options.geometry, boxes_are_frames=True
    )
    budget = RunBudget()
    splits: dict[Key, str] = {}
    uses = Counter(image.get("name") for _, image in images)
    for place, image in images:
        name, subset = image.get("name", ""), image.get("subset")
        # A project keeps each subset's images in a folder of that name.
        name = f"{subset}/{name}" if subset and uses[name] > 1 else name
        size = usable_size(image.get("width"), image.get("height"))
        with collector.image(f"{place} ({name[:200]})", name, name, size):
            _add_shapes(collector, image, budget)
        splits |= {name: subset} if subset else {}
    return replace(collector.columns(classes), splits=splits)


def _documents(folder: Folder) -> Iterator[tuple[str, Element]]:
    for name in folder.with_progress(folder.files(".xml")):
        place = folder.place(name)
        yield place, parse_xml(folder.data(name), place, folder.encoding, "annotations", "CVAT XML")


def _declared_classes(root: Element) -> list[str]:
    labels = root.iterfind("meta//labels/label")
    # The points of a skeleton are labels with a parent.
    names = (label.findtext("name", "").strip() for label in labels if not label.findtext("parent"))
    return [name for name in names if name]


def _add_shapes(collector: ShapeCollector, image: Element, budget: RunBudget) -> None:
    for number, element in enumerate(image, 1):
        collector.start_shape(number)
        if (shape := _shape(collector, element, budget)) is None:
            collector.leave_out(element.tag)
            continue
        attributes = {item.get("name", "").lower(): item.text for item in element.iter("attribute")}
        score = element.get("score") or attributes.get("score") or attributes.get("confidence")
        collector.add(
            element.get("label"),
            shape,
            parse_number(score, "`score`") if score else None,
            is_true(attributes.get("difficult")),
            group=element.get("group_id", "").lstrip("0") or None,
        )


def _shape(collector: ShapeCollector, element: Element, budget: RunBudget) -> DrawnShape | None:
    def numbers(*names: str) -> list[float]:
        return [parse_number(element.get(name), f"`{name}`") for name in names]

    degrees = parse_number(element.get("rotation", "0"), "`rotation`")
    match element.tag:
        case "box":
            left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            return rectangle((left, top, right, bottom), degrees)
        case "polygon":
            pairs = (pair.split(",") for pair in element.get("points", "").strip(";").split(";"))
            return polygon([[parse_number(text, "`points`") for text in pair] for pair in pairs])
        case "ellipse":
            x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
            return ellipse((x, y), rx, ry, degrees)
        case "mask":
            left, top, width, height = crop = numbers("left", "top", "width", "height")
            rle, is_needed = element.get("rle", ""), collector.geometry == "mask"
            pixels = _pixels(rle, crop, collector.size, budget) if is_needed else None
            box = left, top, left + width, top + height
            return DrawnShape(box, "mask", "mask", pixels=pixels)
    return None


def _pixels(rle: str, crop: list[float], size: Size | None, budget: RunBudget) -> Any:
    """Read CVAT's runs, which go along the rows of a crop."""
    from hitmiss.geometry.mask_encoding import rle_from_rows

    if size is None:
        raise InputError("a mask needs the `width` and `height` of its image.")
    if not all(count.strip().isdecimal() for count in rle.split(",")):
        raise InputError("its `rle` must be whole numbers, with commas between them.")
    return rle_from_rows(np.array(list(map(int, rle.split(","))), np.int64), crop, size, budget)
