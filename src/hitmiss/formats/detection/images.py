"""Which image file belongs to each image of the annotations."""

import re
from collections.abc import Sequence, Sized
from dataclasses import replace
from pathlib import Path

from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.names import find_images, is_image_name
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.images import Size, list_images, usable_size


def with_images(columns: ObjectColumns, folder: Path) -> ObjectColumns:
    """Add the files that a folder holds for the images."""
    names = {key: columns.file_names.get(key, key) for key in columns.images.values}
    files = list_images(folder)
    found = find_images(names, files)
    if names and not found:
        warning = InputWarning(
            "images-not-found",
            "{folder} holds none of the images of {source}, such as {wanted}. Its images are: "
            "{present}.",
            folder=folder,
            source=columns.origin.name,
            wanted=format_some(names.values(), 3),
            present=format_some(files, 3),
        )
        columns = columns.with_warnings(warning)
    return replace(columns, image_folder=folder, image_files=found)


def with_images_beside(
    columns: ObjectColumns, folder: Folder, options: ReadOptions, usual: Sequence[str]
) -> ObjectColumns:
    """Look where the format usually keeps its images, or else among the annotation files."""
    if options.predictions or options.images is not None or folder.unpacked is not None:
        return columns
    places = [folder.root / name for name in usual if (folder.root / name).is_dir()]
    if any(map(is_image_name, folder.names)):
        places.append(folder.root)
    found = with_images(columns, places[0]) if places else columns
    return found if found.image_files else columns


def parse_size(size: Size | str) -> Size:
    """Read a size from text such as `640x480`, or from a pair of numbers.

    >>> parse_size("640x480")
    (640.0, 480.0)
    """
    sides = re.split("[xX×*,]", size) if isinstance(size, str) else size
    if not (isinstance(sides, Sized) and len(sides) == 2 and (found := usable_size(*sides))):
        raise InputError(
            "--image-size cannot be {size!r}. Give width and height, like 640x480.", size=size
        )
    return found
