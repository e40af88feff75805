"""A folder of per-image text files, with the class names and the images that lie near it."""

import posixpath
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.splits import DESCRIPTIONS
from hitmiss.formats.detection.text.label_files import (
    NAMES_FILE,
    images_of_files,
    label_files,
    with_background_images,
)
from hitmiss.formats.detection.text.per_image import read_files
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.suffixes import YAML_SUFFIXES
from hitmiss.formats.names import names_in_text


class _Nearby(NamedTuple):
    """What a file near the labels says about them."""

    names: dict[Key, str]
    source: str
    keypoint_shape: tuple[int, int] = (0, 0)


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    names = label_files(folder)
    if folder.names and not names and not (options.predictions and folder.with_suffix(".txt")):
        raise InputError(f"{folder.path}: holds no text files of boxes.")
    described = _nearby_names(folder, options)
    if described and all(described.keypoint_shape):
        options = replace(options, keypoint_shape=described.keypoint_shape)
    columns = read_files(folder, images_of_files(folder, names), options)
    if described and all(isinstance(label, int) for label in columns.labels.values):
        columns = replace(columns, names=described.names, names_source=described.source)
    if columns.origin.format == "yolo" and not options.predictions:
        return with_background_images(columns, folder, options)
    return columns


def _nearby_names(folder: Folder, options: ReadOptions) -> _Nearby | None:
    for place in (folder, *_folders_above(folder, options)):
        found = [name for name in place.names if _holds_names(posixpath.basename(name))]
        for name in sorted(found, key=lambda name: not name.endswith(YAML_SUFFIXES))[:1]:
            path = place.root / name
            if not name.endswith(YAML_SUFFIXES):
                return _Nearby(names_in_text(place.text(name), path), str(path))
            from hitmiss.formats.detection.text.description import parse_description

            dataset = parse_description(place.text(name), path)
            return _Nearby(dataset.names, str(path), dataset.keypoint_shape)
    return None


def _holds_names(name: str) -> bool:
    return name in DESCRIPTIONS or bool(NAMES_FILE.fullmatch(name))


def _folders_above(folder: Folder, options: ReadOptions) -> list[Folder]:
    """Only the layouts that YOLO and Darknet write: elsewhere, such files are someone else's."""
    root = folder.root.absolute()
    if options.predictions or folder.unpacked is not None:
        return []
    in_layout = "labels" in (root.name.lower(), root.parent.name.lower())
    above = root.parents[: 2 if in_layout else int(root.name.startswith("obj"))]
    return [Folder(place, place, _names_files(place), folder.encoding) for place in above]


def _names_files(place: Path) -> list[str]:
    patterns = ("*.names", "classes.txt", *DESCRIPTIONS)
    return [path.name for pattern in patterns for path in sorted(place.glob(pattern))]
