"""From a source to its reader, and the options that apply whatever the format."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from hitmiss.base.errors import InputError, require_choice, sample
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns
from hitmiss.formats.detection.known_formats import (
    FORMAT_NAMES,
    FORMATS,
    FORMATS_WITH_FIELDS,
    READERS_OF_FIELDS,
)
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.recognition import (
    named_format,
    open_source,
    recognise,
)
from hitmiss.formats.detection.splits import choose_split, find_split, has_split_folders, only_split
from hitmiss.formats.io.decoding import reading
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.suffixes import (
    TABLE_SUFFIXES,
    YAML_SUFFIXES,
)


def read_boxes(source: Any, options: ReadOptions) -> ObjectColumns:
    """From a path or a data frame, or from columns that only need the options applied."""
    if options.format is not None:
        require_choice(options.option("format"), options.format, FORMAT_NAMES)
    if isinstance(source, ObjectColumns):
        _refuse_fields(options, "these objects are read already")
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
    if recognise(open_source(path, encoding), FORMATS)[0].kind != TABLE_SUFFIXES:
        return True
    from hitmiss.formats.detection.table import open_table
    from hitmiss.formats.detection.table_shapes import has_boxes

    try:
        return has_boxes(open_table(path, encoding))
    except InputError:
        # The classifier's reader will say what is wrong with it, if anything is.
        return False


def apply_options(columns: ObjectColumns, options: ReadOptions) -> ObjectColumns:
    if options.box_format not in (None, columns.origin.layout):
        columns = replace(columns, shapes=columns.shapes.read_as(str(options.box_format)))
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

        _refuse_fields(options, f"{path} describes a YOLO data set")
        return read_dataset(path, options)
    folder = open_source(path, options.encoding)
    if options.predictions or path != given:
        options = replace(options, split=None)
    elif has_split_folders(folder):
        folder, options = only_split(folder, options.split), replace(options, split=None)
    # An empty folder is no predictions, in any format.
    named = options.format if folder.names else "text"
    format, is_sure = (
        (named_format(folder, FORMATS, named), True) if named else recognise(folder, FORMATS)
    )
    if options.split is not None and not format.holds_splits:
        choose_split(folder.path, options.split, [])
    if options.fields is not None and folder.names:
        return _run(_reader_of_fields(folder, options), folder, options)
    try:
        return _run(format.reader, folder, options)
    except InputError as error:
        guess = (
            f" It was taken for {format.name}, since nothing in it shows a known format. "
            f"{options.option('format')} names another. {options.conversion_advice}"
        ) * bool(format.content and not is_sure)
        raise InputError(f"{error}{guess}{_subfolder_hint(folder, format.kind)}") from None


def _subfolder_hint(folder: Folder, kind: tuple[str, ...]) -> str:
    """A folder one level too high mixes labels, predictions and formats."""
    names = folder.with_suffix(*kind)
    inner = dict.fromkeys(name.partition("/")[0] for name in names if "/" in name)
    if len(inner) < 2:
        return ""
    return f" Files were read from the subfolders {sample(inner)}. If only one is meant, give that."


def _run(reader: str, folder: Folder, options: ReadOptions) -> ObjectColumns:
    module, _, function = reader.rpartition(".")
    read = getattr(import_module(f"hitmiss.formats.detection.{module}"), function)
    columns: ObjectColumns = read(folder, options)
    return columns


def _reader_of_fields(folder: Folder, options: ReadOptions) -> str:
    if options.format not in (None, *FORMATS_WITH_FIELDS):
        _refuse_fields(options, f"{options.format} has fields of its own")
    kind = recognise(folder, FORMATS)[0].kind
    if kind not in READERS_OF_FIELDS:
        _refuse_fields(options, f"{folder.path} holds XML")
    return READERS_OF_FIELDS[kind]


def _refuse_fields(options: ReadOptions, cause: str) -> None:
    if options.fields is not None:
        raise InputError(
            f"{options.option('fields')} is for tables, lines of text and JSON, but {cause}. Leave "
            "it out."
        )


def _read_frame(source: Any, options: ReadOptions) -> ObjectColumns:
    from hitmiss.formats.detection.table import read_table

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
