"""Open Images' labels of whole images, and its hierarchy of classes."""

import os
from collections import defaultdict
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.arrays import first_row
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message, option_name
from hitmiss.base.limits import MAX_ANCESTORS
from hitmiss.formats.detection.columns import ImageLabels
from hitmiss.formats.io.json_files import read_json
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.formats.tables import read_sheet
from hitmiss.formats.tables.cells import parse_label

_IMAGES = ("image_id", "image", "file_name")
_CLASSES = ("label_name", "label", "class", "class_name", "category_id")
_PRESENCE = ("confidence", "present")


def read_image_labels(source: Any, encoding: str) -> ImageLabels:
    """Read a table of `ImageID`, `LabelName` and `Confidence`, which is 1, or 0 for absent."""
    sheet = read_sheet(source, encoding, expected=(*_IMAGES, *_CLASSES, *_PRESENCE))
    images, labels = sheet.keys(sheet.require(*_IMAGES)), sheet.keys(sheet.require(*_CLASSES))
    column = sheet.require(*_PRESENCE)
    signs = sheet.numbers(column)
    if (unsure := (signs != 0) & (signs != 1)).any():
        raise InputError(
            "{place}: is {value:g}, not 0 or 1. Give the labels that people verified, not those "
            "that a model made.",
            place=sheet.place(column, first_row(unsure)),
            value=signs[unsure][0],
        )
    return ImageLabels(sheet.origin.name, images, labels, signs == 1, np.zeros(len(signs), bool))


def read_ancestors(source: Any, encoding: str) -> dict[Key, set[Key]]:
    """Map every class below the root to all the classes above it. `Part` is not followed."""
    name, root = option_name("hierarchy"), source
    if isinstance(source, str | os.PathLike):
        with copying_pipes():
            name, root = str(source), read_json(Path(source), encoding)
    parents = _parents(root, name)
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError(
            "{path}: has a cycle: {classes}. No class may lie below itself.",
            path=name,
            classes=format_some(error.args[1], 10),
        ) from None
    ancestors: dict[Key, set[Key]] = {}
    for label in order:
        ancestors[label] = parents[label].union(*(ancestors[parent] for parent in parents[label]))
        if len(ancestors[label]) > MAX_ANCESTORS:
            raise InputError(
                "{path}: {label!r} is over the limit of {limit} classes above one class.",
                path=name,
                label=label,
                limit=MAX_ANCESTORS,
            )
    return ancestors


def _parents(root: Any, name: str) -> dict[Key, set[Key]]:
    parents: dict[Key, set[Key]] = defaultdict(set)
    waiting: list[tuple[Any, Key | None]] = [(root, None)]
    seen = set()
    while waiting:
        node, label = waiting.pop()
        children = node.get("Subcategory", []) if isinstance(node, Mapping) else None
        if not isinstance(children, list) or (node is root and not children):
            raise InputError(
                "{path}: is no hierarchy. Each class needs a `LabelName`, and those below it a "
                "list `Subcategory`.",
                path=name,
            )
        for child in children:
            written = child.get("LabelName") if isinstance(child, Mapping) else None
            if not isinstance(written, int | str):
                above = Message("the root") if label is None else repr(label)
                raise InputError(
                    "{path}: a class below {above} has no `LabelName`.", path=name, above=above
                )
            key = parse_label(str(written))
            parents[key].update(() if label is None else [label])
            if id(child) not in seen:
                seen.add(id(child))
                waiting.append((child, key))
    return parents
