"""A folder of per-image text files, with the class names and the images that lie near it."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.base.file_names import is_image_name, without_extension
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.images import find_images
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.splits import DESCRIPTIONS
from hitmiss.formats.detection.text.per_image import read_files
from hitmiss.formats.images import list_images
from hitmiss.formats.io.folders import Folder, image_keys, is_note
from hitmiss.formats.io.suffixes import YAML_SUFFIXES
from hitmiss.formats.names import names_in_text

_NAMES_FILE = re.compile(r"classes\.txt|labels\.txt|.*\.names|_darknet\.labels", re.IGNORECASE)
_IMAGE_LIST = re.compile(r"(train|val|valid|validation|test|trainval)\d*\.txt", re.IGNORECASE)


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    names = label_files(folder)
    if folder.names and not names and not (options.predictions and folder.with_suffix(".txt")):
        raise InputError(f"{folder.path}: holds no text files of boxes.")
    described = _nearby_names(folder, options)
    keypoints = described[2] if described else 0
    options = replace(options, keypoint_numbers=keypoints or options.keypoint_numbers)
    columns = read_files(folder, image_keys(names), options)
    if described and all(isinstance(label, int) for label in columns.labels.values):
        columns = replace(columns, names=described[0], names_source=described[1])
    if columns.origin.format == "yolo" and not options.predictions:
        return with_background_images(columns, folder, options)
    return columns


def label_files(folder: Folder) -> list[str]:
    """The text files, less the lists of classes and of images, and any README."""
    if folder.path != folder.root:
        return list(folder.names)
    return [name for name in folder.with_suffix(".txt") if not _is_about_the_set(folder, name)]


def swap_folder(path: Path, old: str, new: str) -> Path:
    """YOLO's rule: `images` and `labels` stand for each other at their last place in a path."""
    parts = list(path.parts)
    places = [at for at, part in enumerate(parts) if part.lower() == old]
    if places:
        parts[places[-1]] = new
    return Path(*parts)


def _is_about_the_set(folder: Folder, name: str) -> bool:
    base = posixpath.basename(name)
    if is_note(name) or _NAMES_FILE.fullmatch(base):
        return True
    return bool(_IMAGE_LIST.fullmatch(base)) and is_image_name(folder.text(name).strip())


def _nearby_names(folder: Folder, options: ReadOptions) -> tuple[dict[Key, str], str, int] | None:
    """The class names, their file, and the count of keypoint numbers."""
    for place in (folder, *_folders_above(folder, options)):
        found = [name for name in place.names if _holds_names(posixpath.basename(name))]
        for name in sorted(found, key=lambda name: not name.endswith(YAML_SUFFIXES))[:1]:
            path = place.root / name
            if not name.endswith(YAML_SUFFIXES):
                return names_in_text(place.text(name), path), str(path), 0
            from hitmiss.formats.detection.text.dataset import describe

            dataset = describe(place.text(name), path)
            return dataset.names, str(path), dataset.keypoint_numbers
    return None


def _holds_names(name: str) -> bool:
    return name in DESCRIPTIONS or bool(_NAMES_FILE.fullmatch(name))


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


def with_background_images(
    columns: ObjectColumns, folder: Folder, options: ReadOptions
) -> ObjectColumns:
    """An image without a label file, in a folder of labelled ones, has no objects."""
    root, files = _images(folder, options)
    found = find_images({key: key for key in columns.images.values}, files)
    if not found:
        return columns
    labelled, places = set(found.values()), set(map(posixpath.dirname, found.values()))
    stems = set(map(without_extension, labelled))
    keys = image_keys([file for file in files if posixpath.dirname(file) in places])
    for file, key in keys.items():
        if without_extension(file) not in stems and folder.path == folder.root:
            found[file if key in columns.file_names else key] = file
    return replace(
        columns,
        images=columns.images.with_values(found),
        file_names={key: str(key) for key in found} | dict(columns.file_names),
        image_folder=root,
        image_files=found if root else {},
    )


def _images(folder: Folder, options: ReadOptions) -> tuple[Path | None, list[str]]:
    if options.images is not None:
        return Path(options.images), list_images(Path(options.images))
    among = [name for name in folder.names if is_image_name(name)]
    if folder.unpacked is not None:
        return None, among
    beside = swap_folder(folder.root.absolute(), "labels", "images")
    if among or not beside.is_dir() or beside == folder.root.absolute():
        return folder.root, among
    return beside, list_images(beside)
