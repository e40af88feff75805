"""The table of box formats, and the options that apply whatever the format."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError, require_choice
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.recognition import open_source, recognise
from hitmiss.formats.detection.splits import find_split, only_split
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.suffixes import YAML_SUFFIXES

# Each module has `read(folder, options)`, and is imported only when its format turns up.
FORMATS = {
    "coco": "coco",
    "yolo": "text.folder",
    "voc": "voc",
    "text": "text.folder",
    "cvat": "cvat",
    "labelme": "labelme",
    "labelstudio": "labelstudio",
    "openimages": "table",
    "table": "table",
}


def read_boxes(source: Any, options: ReadOptions) -> ObjectColumns:
    """From a path or a data frame, or from columns that only need the options applied."""
    if options.format is not None:
        require_choice(f"--{options.side}-format", options.format, FORMATS)
    if isinstance(source, ObjectColumns):
        return apply_options(source, options)
    if isinstance(source, str | os.PathLike):
        with reading(Path(source), options.encoding):
            columns = _read_path(Path(source), options)
    else:
        columns = _read_frame(source, options)
    if not options.predictions and not columns.images.values:
        raise InputError(f"{columns.origin.name}: holds no images and no boxes, so no truth.")
    return apply_options(columns, options)


def holds_boxes(path: Path, encoding: str) -> bool:
    """False for a classifier's input: an array, a list of labels, a table without boxes."""
    if path.suffix.lower() in (".npy", ".npz"):
        return False
    if path.is_dir() or path.suffix.lower() in YAML_SUFFIXES:
        return True
    if recognise(open_source(path, encoding)) != "table":
        return True
    from hitmiss.formats.detection.table import has_boxes, open_table

    try:
        return has_boxes(open_table(path, encoding))
    except InputError:
        # The classifier's reader will say what is wrong with it, if anything is.
        return False


def apply_options(columns: ObjectColumns, options: ReadOptions) -> ObjectColumns:
    if options.box_format is not None:
        columns = replace(columns, shapes=columns.shapes.read_as(options.box_format))
    if options.names is not None:
        columns = _with_names(columns, options)
    if options.image_size is not None:
        from hitmiss.formats.detection.images import parse_size

        columns = replace(columns, default_size=parse_size(options.image_size))
    if options.images is not None and columns.image_folder != Path(options.images):
        from hitmiss.formats.detection.images import with_images

        columns = with_images(columns, Path(options.images))
    return columns


def _read_path(path: Path, options: ReadOptions) -> ObjectColumns:
    given = path
    if not options.predictions and path.is_dir():
        path = find_split(path, options)
    if path.suffix.lower() in YAML_SUFFIXES and options.format in (None, "yolo"):
        from hitmiss.formats.detection.text.dataset import read_dataset

        return read_dataset(path, options)
    folder = open_source(path, options.encoding)
    if not options.predictions and path == given:
        folder = only_split(folder, options.split)
    # An empty folder is no predictions, in any format.
    module = FORMATS[(options.format or recognise(folder) or "text") if folder.names else "text"]
    columns: ObjectColumns = import_module(f"hitmiss.formats.detection.{module}").read(
        folder, options
    )
    return columns


def _read_frame(source: Any, options: ReadOptions) -> ObjectColumns:
    from hitmiss.formats.detection.table import read_table
    from hitmiss.formats.tables import is_frame

    if not is_frame(source):
        side = "predictions" if options.predictions else "truth"
        raise InputError(
            f"The {side} must be a path, a data frame or hitmiss.Boxes, not "
            f"{type(source).__name__}. For a dict of tensors per image, use DetectionAccumulator."
        )
    return read_table(source, options)


def _with_names(columns: ObjectColumns, options: ReadOptions) -> ObjectColumns:
    """The user's names are for a side that has ids and no names of its own."""
    from hitmiss.formats.names import read_names

    names = read_names(() if options.names is None else options.names, options.encoding)
    labels = columns.labels.values
    has_ids = all(isinstance(label, int) for label in labels) or any(at in names for at in labels)
    if columns.has_class_names or not has_ids:
        return columns
    return replace(columns, names=names, names_source=GIVEN_NAMES)
