"""Which text files of a YOLO folder are labels, and where their images are."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hitmiss.base.errors import InputError
from hitmiss.base.file_names import is_image_name, without_extension
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.images import find_images
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder, image_keys, is_note
from hitmiss.formats.io.images import list_images

NAMES_FILE = re.compile(r"classes\.txt|labels\.txt|.*\.names|_darknet\.labels", re.IGNORECASE)
_IMAGE_LIST = re.compile(r"(train|val|valid|validation|test|trainval)\d*\.txt", re.IGNORECASE)


def label_files(folder: Folder) -> list[str]:
    """The text files, less the lists of classes and of images, and any README."""
    if folder.path != folder.root:
        return list(folder.names)
    return [name for name in folder.with_suffix(".txt") if not _is_about_the_set(folder, name)]


def images_of_files(folder: Folder, names: Sequence[str]) -> dict[str, str]:
    """The image that each of these files describes, which must be another for each."""
    keys = image_keys(names)
    for key, count in Counter(keys.values()).most_common(1):
        if count > 1:
            name = posixpath.basename(key)
            raise InputError(f"{folder.path}: has {count} files for the image {name!r}. Keep one.")
    return keys


def swap_folder(path: Path, old: str, new: str) -> Path:
    """YOLO's rule: `images` and `labels` stand for each other at their last place in a path."""
    parts = list(path.parts)
    places = [index for index, part in enumerate(parts) if part.lower() == old]
    if not places:
        return path
    above, below = parts[: places[-1]], parts[places[-1] + 1 :]
    # Made on Windows, a data set may spell them in any case.
    spellings = (name for name in (new, new.title(), new.upper()) if Path(*above, name).is_dir())
    return Path(*above, next(spellings, new), *below)


def _is_about_the_set(folder: Folder, name: str) -> bool:
    base = posixpath.basename(name)
    if is_note(name) or NAMES_FILE.fullmatch(base):
        return True
    return bool(_IMAGE_LIST.fullmatch(base)) and is_image_name(folder.text(name).strip())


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
