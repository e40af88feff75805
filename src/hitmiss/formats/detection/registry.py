"""The table of box formats, and the options that apply whatever the format."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.options import option_name
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.recognition import (
    Format,
    json_keys,
    open_source,
    recognise,
    told_format,
)
from hitmiss.formats.detection.splits import find_split, only_split
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.suffixes import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    XML_SUFFIXES,
    YAML_SUFFIXES,
)

_CHALLENGE_RESULTS = r"(comp\d+_[^_]*|(comp\d+.*?_)?det_(test|val|train)[^_]*)_."
_LABEL_STUDIO_KEYS = ("result", "from_name", "rectanglelabels", "completed_by", "annotation_id")

# Of each kind of file, the first row is the one to try when no row's pattern is found.
FORMATS = (
    Format("coco", "coco", JSON_SUFFIXES, json_keys("bbox", "categories", "images", "category_id")),
    # Their numbers tell `yolo` from `text`, and its columns tell `openimages` from `table`.
    Format("yolo", "text.folder", TEXT_SUFFIXES),
    Format("voc", "voc", XML_SUFFIXES, r"<annotation[\s>]"),
    Format("voc", "text.per_class", TEXT_SUFFIXES, file_name=_CHALLENGE_RESULTS),
    Format("text", "text.folder", TEXT_SUFFIXES),
    Format("cvat", "cvat", XML_SUFFIXES, r"<annotations[\s>]"),
    Format("labelme", "labelme", JSON_SUFFIXES, json_keys("shapes", "imagePath", "imageData")),
    Format("labelstudio", "labelstudio", JSON_SUFFIXES, json_keys(*_LABEL_STUDIO_KEYS)),
    Format("table", "table", TABLE_SUFFIXES),
    Format("openimages", "table", TABLE_SUFFIXES),
)
FORMAT_NAMES = tuple(dict.fromkeys(format.name for format in FORMATS))


def read_boxes(source: Any, options: ReadOptions) -> ObjectColumns:
    """From a path or a data frame, or from columns that only need the options applied."""
    if options.format is not None:
        require_choice(option_name(f"{options.side}_format"), options.format, FORMAT_NAMES)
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
    if recognise(open_source(path, encoding), FORMATS).kind != TABLE_SUFFIXES:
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
    told = options.format if folder.names else "text"
    format = told_format(folder, FORMATS, told) if told else recognise(folder, FORMATS)
    reader = import_module(f"hitmiss.formats.detection.{format.module}")
    columns: ObjectColumns = reader.read(folder, options)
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
    has_ids = all(isinstance(label, int) for label in labels) or not names.keys().isdisjoint(labels)
    if columns.has_class_names or not has_ids:
        return columns
    return replace(columns, names=names, names_source=GIVEN_NAMES)
