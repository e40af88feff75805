"""The table of formats: recognising what a path holds, and running its reader."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice, permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import InputError, InputWarning, format_some, require_choice
from hitmiss.base.names import find_images, is_image_name, stem_of
from hitmiss.formats.detection.coco_keys import user_keys
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns, Preview, ReadOptions
from hitmiss.formats.detection.fields import SKIPPED, field_of, parse_fields
from hitmiss.formats.detection.splits import choose_split, find_split, has_split_folders, only_split
from hitmiss.formats.io.decoding import (
    JSON_SUFFIXES,
    NPY_MARK,
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    XML_SUFFIXES,
    YAML_SUFFIXES,
    archive_kind,
    first_bytes,
    is_binary_table,
    reading,
)
from hitmiss.formats.io.folders import Folder, is_note, open_folder
from hitmiss.formats.io.images import list_images, parse_size
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.geometry.building import GEOMETRY_OF_READING


class Format(NamedTuple):
    """A row of the table of formats."""

    name: str
    """As the options spell it. A format with two kinds of file has two rows."""
    reader: str
    """A function of a folder and the options, under `formats.detection`. It loads when needed."""
    kind: str
    """The kind of its files: a key of `_ALL_SUFFIXES`."""
    content: str = ""
    """A pattern that the start of such a file shows."""
    file_name: str = ""
    """A pattern that the name of such a file shows, without its folder."""
    is_last_resort: bool = False
    """Whether other formats show the same pattern, so that it counts only if theirs are absent."""
    holds_splits: bool = False
    """Whether its files say each image's split, so that the reader chooses one."""
    images: tuple[str, ...] | None = None
    """The folders in which its truth usually has its images. With None, none are looked for."""


_SUFFIXES = {
    "xml": XML_SUFFIXES,
    "json": JSON_SUFFIXES,
    "text": TEXT_SUFFIXES,
    "table": TABLE_SUFFIXES,
}
_ALL_SUFFIXES = _SUFFIXES | {"map": (".png", ".tif", ".tiff", ".bmp", ".gif", ".npy")}
"""Images count as maps only where a folder has no other kind of file."""

_COCO = "|".join(
    [
        r'"(images|iscrowd)"\s*:',
        r'"categories"\s*:\s*\[\s*\{',
        *(f'(?s:"{one}_id"(?=.*"{two}_id"))' for one, two in permutations(("image", "category"))),
        r'"annotations"\s*:\s*\[\s*\{[^{]{0,200}"(bbox|segmentation)"',
    ]
)
_LABELME = r'"(shapes|imagePath|imageData)"\s*:'
_LABEL_STUDIO = r'"(result|from_name|(rectangle|polygon)labels|completed_by|annotation_id)"\s*:'
_ANY_BOX = (
    r'(?i)"((pred_|detection_|bounding_?|b)?box(es|_?2d)?|xyxy|x_?min|x1|left|cx'
    r'|relative_coordinates|confidence|predictions|objects|detections)"\s*:'
)
_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"
_NOT_YOLO = r"\A(?!\d+([ \t]+-?([01](\.\d*)?|\.\d+|\d[\d.]*e-\d+)(?![\d.])){4})"
_VISDRONE = rf"(?m)^({_NUMBER}[,;\t] ?){{5}}\d+(\.0+)?([,;\t] ?-?[012](\.0+)?){{2}}[,;\t ]*$"
_KITTI = rf"(?m)^[^\W\d]\S*([ \t]+{_NUMBER}){{14,15}}[ \t]*$"
_DOTA = rf"(?m)^(imagesource:|gsd:|({_NUMBER}[ \t,]+){{8}}[^\W\d])"
_KERAS = r"\.[A-Za-z]{3,4}[ \t]+(-?[\d.]+,){4}\d+(\s|$)"
_PADDLE_OCR = r'\t\[\s*(\{\s*"(transcription|points)"|\[\s*\[)'
_NDJSON = r'\A\{.*"type"\s*:\s*"dataset"'
_RESULTS_FILE = r"det_(test|val|train)[^_]*_.|[Tt]ask2_\D"

# Of each kind of file, the first row is the one to try when no row's pattern is found.
FORMATS = (
    Format("coco", "coco.read", "json", _COCO),
    # Their numbers tell `yolo` from `text`, and its columns tell `openimages` from `table`.
    Format("yolo", "yolo.read", "text"),
    Format("voc", "voc.read", "xml", r"<annotation[\s>]", images=("JPEGImages", "../JPEGImages")),
    Format("voc", "text.read_voc_results", "text", file_name=r"comp\d+(_|.*_det_)[^_]*_."),
    Format("voc", "text.read_voc_results", "text", _NOT_YOLO, _RESULTS_FILE),
    Format("text", "yolo.read", "text"),
    Format("cvat", "cvat.read", "xml", r"<annotations[\s>]", holds_splits=True, images=("images",)),
    Format("labelme", "labelme.read", "json", _LABELME, images=()),
    Format("labelstudio", "labelstudio.read", "json", _LABEL_STUDIO),
    Format("table", "table.read", "table"),
    Format("openimages", "table.read", "table"),
    Format("json", "json_objects.read", "json", _ANY_BOX, is_last_resort=True),
    Format("visdrone", "text.read_visdrone", "text", _VISDRONE, images=("../images",)),
    Format("kitti", "text.read_kitti", "text", _KITTI, images=("../image_2",)),
    Format("dota", "text.read_dota", "text", _DOTA, images=("../images",)),
    Format("dota", "text.read_dota_results", "text", _NOT_YOLO, r"[Tt]ask1_\D"),
    Format("yolo", "yolo.read_ndjson", "json", _NDJSON, holds_splits=True),
    Format("hrsc", "voc.read_hrsc", "xml", r"<HRSC_Image[\s>]", images=("../AllImages",)),
    Format("keras", "image_lines.read_keras", "text", _KERAS),
    Format("paddleocr", "image_lines.read_paddleocr", "text", _PADDLE_OCR),
    Format("instances", "instance_maps.read", "map"),
)
FORMAT_NAMES = tuple(dict.fromkeys(format.name for format in FORMATS))

_READERS_OF_FIELDS = {"json": "json_objects.read", "text": "text.read", "table": "text.read"}
"""For each kind of file, the reader to use when the user names the fields."""
_FORMATS_WITH_FIELDS = (None, "table", "openimages", "text", "json")

_HEAD_CHARACTERS = 1 << 14
_FILES_SAMPLED = 20
_MAX_EMPTY_FILES = 1000
_ENDS_IN_NUMBERS = re.compile(r'([\s;,，|"]+[-+.\d][\d.eE+-]*){4}[\s;,，|"]*(difficult\s*)?$')
_STARTS_WITH_CORNERS = re.compile(r"([-+.\d]+[\s,]+){8}[^\W\d]")
_NAMES_COLUMNS = re.compile(r"image(?!source)|file|img|frame|path|图|文件", re.IGNORECASE)
_NAMES_CLASSES = re.compile(r"^(names|nc):", re.MULTILINE)


def read_object_columns(source: Any, options: ReadOptions) -> ObjectColumns:
    """Read one side from a path or a data frame, or apply the options to columns."""
    if options.format is not None:
        require_choice(options.option("format"), options.format, FORMAT_NAMES)
    if isinstance(source, ObjectColumns):
        # COCO's records in memory have been read by the user's keys.
        keys, read = user_keys(for_readers(options)), source.origin.fields
        if not (keys and isinstance(read, dict) and set(keys.values()) <= set(read.values())):
            _refuse_fields(for_readers(options), source.origin.name, source.origin.format)
        return apply_options(source, options)
    if isinstance(source, str | os.PathLike):
        with copying_pipes(), reading(Path(source)):
            columns = _read_path(Path(source), for_readers(options))
    else:
        from hitmiss.formats.detection.table import read_table

        columns = read_table(source, for_readers(options))
    if not options.predictions and not columns.images.values:
        raise InputError(
            "{name}: holds no images and no boxes, so no truth.", name=columns.origin.name
        )
    return apply_options(columns, options)


def preview_path(path: Path, options: ReadOptions) -> Preview | None:
    """Look at the start of a COCO file, whose shapes cost most of the time that reading takes.

    Any other source gives None, and so does one that the reader will refuse.
    """
    from hitmiss.formats.detection import coco

    with suppress(InputError), reading(path):
        located = _locate(path, options := for_readers(options))
        if not isinstance(located, Path):
            folder, format, is_sure, options = located
            if format.name == "coco" and (
                options.fields is None or (is_sure and user_keys(options))
            ):
                return coco.preview(folder, options)
    return None


def for_readers(options: ReadOptions) -> ReadOptions:
    """Leave out what `apply_options` sees to for every source alike."""
    if options.box_format in GEOMETRY_OF_READING:
        options = replace(options, box_format=None)
    if _skips_area(options):
        named: Any = parse_fields(options)
        others = {name: key for name, key in named.items() if field_of(name) != "area"}
        options = replace(options, fields=others or None)
    return options


def apply_options(columns: ObjectColumns, options: ReadOptions) -> ObjectColumns:
    """Give columns the user's layout, class names, image size and folder of images."""
    if options.box_format not in (None, columns.origin.layout):
        columns = _read_as(columns, str(options.box_format))
    if options.box_format is not None:
        columns = replace(columns, is_layout_stated=True)
    if columns.area is not None and not options.predictions:
        columns = _without_unusable_areas(columns, columns.area, _skips_area(options))
    # The user's names are for a side that has ids, and no names of its own.
    if options.names is not None and not columns.has_class_names:
        labels = columns.labels.values
        if all(isinstance(label, int) for label in labels) or options.names.keys() & labels:
            columns = replace(columns, names=options.names, names_source=GIVEN_NAMES)
    if options.image_size is not None:
        columns = replace(columns, default_size=parse_size(options.image_size))
    if options.images is not None and columns.image_folder != Path(options.images):
        columns = _with_images(columns, Path(options.images))
    return columns


def holds_boxes(path: Path, encoding: str) -> bool:
    """Tell a detector's input from a classifier's array, list of labels or table without boxes.

    A pipe must be read again afterwards, so call this inside `copying_pipes`.
    """
    if path.is_dir() or _is_data_yaml(path, encoding):
        return True
    if path.suffix.lower() in (".npy", ".npz") or first_bytes(path).startswith(NPY_MARK):
        return False
    if _find_kind(_open_source(path, encoding))[0] != "table":
        return True
    from hitmiss.formats.detection.table import open_table
    from hitmiss.formats.detection.table_shapes import has_boxes

    try:
        return has_boxes(open_table(path, encoding))
    except InputError:
        # The classifier's reader will say what is wrong with it, if anything is.
        return False


def _with_images(columns: ObjectColumns, folder: Path) -> ObjectColumns:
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


def _with_usual_images(
    columns: ObjectColumns, folder: Folder, usual: Sequence[str]
) -> ObjectColumns:
    """Look where the format usually keeps its images, or else among the annotation files."""
    places = [folder.root / name for name in usual if (folder.root / name).is_dir()]
    if any(map(is_image_name, folder.names)):
        places.append(folder.root)
    found = _with_images(columns, places[0]) if places else columns
    return found if found.image_files else columns


def _read_as(columns: ObjectColumns, layout: str) -> ObjectColumns:
    held, geometry = [columns.shapes, *columns.more_shapes], GEOMETRY_OF_READING.get(layout)
    index = next((index for index, each in enumerate(held) if each.geometry == geometry), 0)
    if len(columns) or not geometry:
        held[index] = held[index].read_as(layout)
    # Those about the layout that it was first read in are answered.
    warnings = (each for each in columns.warnings if each.code not in ("run-order", "angle-format"))
    return replace(columns, shapes=held[0], more_shapes=tuple(held[1:]), warnings=tuple(warnings))


def _skips_area(options: ReadOptions) -> bool:
    named = parse_fields(options)
    return isinstance(named, dict) and any(
        field_of(name) == "area" and key == SKIPPED for name, key in named.items()
    )


def _without_unusable_areas(columns: ObjectColumns, area: Floats, is_asked: bool) -> ObjectColumns:
    """Leave out all areas if asked, or the zeros if most are, as converters write 0 for none."""
    if not is_asked and 2 * np.count_nonzero(area == 0) <= len(area):
        return columns
    fields = columns.origin.fields or {}
    fields = {**fields, "area": SKIPPED} if isinstance(fields, Mapping) else fields
    return replace(
        columns,
        origin=replace(columns.origin, fields=fields),
        area=None if is_asked else np.where(area == 0, np.nan, area),
        warnings=tuple(each for each in columns.warnings if each.code != "area-mismatch"),
    )


def _locate(path: Path, options: ReadOptions) -> Path | tuple[Folder, Format, bool, ReadOptions]:
    """Find a data.yaml; or else the files, their format, whether that is sure, and the options."""
    given = path
    if not options.predictions and path.is_dir():
        path = find_split(path, options)
    if options.format in (None, "yolo") and _is_data_yaml(path, options.encoding):
        return path
    folder = options.once("folder", lambda: _open_source(path, options.encoding))
    if options.predictions or path != given:
        options = replace(options, split=None)
    elif has_split_folders(folder):
        folder, options = only_split(folder, options.split), replace(options, split=None)
    # An empty folder is no predictions, in any format.
    name = options.format if folder.names else "text"
    format, is_sure = (_named_format(folder, name), True) if name else _recognise(folder)
    return folder, format, is_sure, options


def _read_path(path: Path, options: ReadOptions) -> ObjectColumns:
    if isinstance(located := _locate(path, options), Path):
        from hitmiss.formats.detection.yolo import read_dataset

        _refuse_fields(options, located, "yolo")
        return read_dataset(located, options)
    folder, format, is_sure, options = located
    if options.split is not None and not format.holds_splits:
        choose_split(folder.path, options.split, [])
    takes_keys = format.name == "coco" and is_sure and user_keys(options)
    if options.fields is not None and folder.names and not takes_keys:
        kind = _find_kind(folder)[0]
        if options.format not in _FORMATS_WITH_FIELDS or kind not in _READERS_OF_FIELDS:
            _refuse_fields(options, folder.path, format.name if kind != "xml" else "XML")
        return _run(_READERS_OF_FIELDS[kind], folder, options)
    try:
        columns = _run(format.reader, folder, options)
    except InputError as error:
        raise _with_hints(error, folder, format, is_sure, options) from None
    if not options.format and not folder.is_one_file and options.split is None:
        _refuse_second_format(folder, format.kind, columns, options)
    looks_for_images = (
        not options.predictions and options.images is None and folder.unpacked is None
    )
    if looks_for_images and format.images is not None:
        return _with_usual_images(columns, folder, format.images)
    return columns


def _refuse_second_format(
    folder: Folder, kind: str, columns: ObjectColumns, options: ReadOptions
) -> None:
    """Refuse a file of another kind that holds objects on an image which was not read.

    A copy of the same objects in another format does no harm.
    """
    others = [folder.with_suffix(*suffixes) for each, suffixes in _SUFFIXES.items() if each != kind]
    if not any(others):
        return
    stems = set(map(_stem_of_file, folder.with_suffix(*_ALL_SUFFIXES[kind])))
    # Where a file describes one image, those without a file of their own count as background.
    keys = columns.images.used() if columns.facts.omits_empty_images else columns.images.values
    stems |= {stem_of(str(columns.file_names.get(key, key))) for key in keys}
    for names in others:
        unread = (name for name in names if _stem_of_file(name) not in stems and not is_note(name))
        for name in islice(unread, _FILES_SAMPLED):
            other = _read_alone(folder, name, options)
            if other is None:
                continue
            images = (other.file_names.get(key, key) for key in other.images.used())
            if any(isinstance(image, str) and stem_of(image) not in stems for image in images):
                raise InputError(
                    "{path}: is read as {format}, but {file} holds the objects of other images as "
                    "{other}. Convert them to one format. To read only the {format} files, give "
                    "{option}.",
                    path=folder.path,
                    format=columns.origin.format,
                    file=name,
                    other=other.origin.format,
                    option=options.option("format", columns.origin.format),
                )


def _read_alone(folder: Folder, name: str, options: ReadOptions) -> ObjectColumns | None:
    """Read one of a folder's files, or give None if it holds no objects that suit this side."""
    alone = replace(folder, names=[name])
    plain = ReadOptions(predictions=options.predictions, encoding=options.encoding)
    try:
        columns = _run(_recognise(alone)[0].reader, alone, plain)
    except InputError:
        return None
    if options.predictions:
        return None if columns.scores is None else columns
    return columns if columns.scores is None or columns.facts.is_labelling_tool else None


def _stem_of_file(name: str) -> str:
    return stem_of(posixpath.splitext(name)[0])


def _run(reader: str, folder: Folder, options: ReadOptions) -> ObjectColumns:
    module, _, function = reader.rpartition(".")
    read = getattr(import_module(f"hitmiss.formats.detection.{module}"), function)
    columns: ObjectColumns = read(folder, options)
    return columns


def _refuse_fields(options: ReadOptions, source: object, format: str) -> None:
    if options.fields is not None:
        raise InputError(
            "{option} is for tables, lines of text and JSON, but {source} is read as {format}, "
            "whose fields are settled. Leave it out.",
            option=options.option("fields"),
            source=source,
            format=format,
        )


def _with_hints(
    error: InputError, folder: Folder, format: Format, is_sure: bool, options: ReadOptions
) -> InputError:
    if format.content and not is_sure:
        error = InputError(
            "{error} It was taken for {format}, since nothing in it shows a known format. {option} "
            "names another. {advice}",
            error=error,
            format=format.name,
            option=options.option("format"),
            advice=options.conversion_advice,
        )
    # A folder one level too high mixes labels, predictions and formats.
    names = folder.with_suffix(*_ALL_SUFFIXES[format.kind])
    inner = dict.fromkeys(name.partition("/")[0] for name in names if "/" in name)
    if len(inner) < 2:
        return error
    return InputError(
        "{error} Files were read from the subfolders {folders}. If only one is meant, give that.",
        error=error,
        folders=format_some(inner),
    )


def _open_source(path: Path, encoding: str) -> Folder:
    if path.is_dir():
        return open_folder(path, encoding)
    start = first_bytes(path)
    if path.suffix == ".data":
        # Darknet's description holds paths that only fit where it was trained.
        return open_folder(path.parent, encoding)
    if not start:
        raise InputError("{path}: is empty.", path=path)
    if start.startswith(NPY_MARK):
        raise InputError(
            "{path}: is a NumPy file. Load it yourself, and pass the arrays to hitmiss.Boxes.",
            path=path,
        )
    kind = archive_kind(path)
    if kind == "tar" or (kind == "zip" and not path.name.lower().endswith(TABLE_SUFFIXES)):
        from hitmiss.formats.io.archives import open_archive

        archive = open_archive(path, encoding)
        if "xl/workbook.xml" not in archive.names:
            return archive
    return open_folder(path, encoding)


def _is_data_yaml(path: Path, encoding: str) -> bool:
    if path.suffix or path.is_dir():
        return path.suffix.lower() in YAML_SUFFIXES
    # A pipe has no suffix.
    return bool(_NAMES_CLASSES.search(open_folder(path, encoding).start(path.name)))


def _recognise(folder: Folder) -> tuple[Format, bool]:
    """Find the format by its pattern, or else take the first of the files' kind. Tell which."""
    kind, names = _find_kind(folder)
    of_kind = [format for format in FORMATS if format.kind == kind]
    found = _find_pattern(folder, names, of_kind)
    return found or of_kind[0], found is not None


def _named_format(folder: Folder, name: str) -> Format:
    """Of the rows with this name, take the one that the files show, or the last of their kind."""
    rows = [format for format in FORMATS if format.name == name]
    present = [format for format in rows if folder.with_suffix(*_ALL_SUFFIXES[format.kind])]
    if len(present) < 2:
        return (present or rows)[0]
    of_kind = [format for format in present if format.kind == present[0].kind]
    names = folder.with_suffix(*_ALL_SUFFIXES[present[0].kind])
    return _find_pattern(folder, names, of_kind) or of_kind[-1]


def _find_pattern(folder: Folder, names: Sequence[str], formats: Sequence[Format]) -> Format | None:
    """Find the format whose pattern comes first in the files."""
    candidates = [format for format in formats if format.content or format.file_name]
    if not candidates:
        return None
    by_name = re.compile("|".join(filter(None, (format.file_name for format in formats))) or "^$")
    names = [name for name in names if by_name.match(posixpath.basename(name))] or names
    # The first files may be those of images without objects.
    starts = ((name, _start(folder, name)) for name in names[:_MAX_EMPTY_FILES])
    filled = islice((pair for pair in starts if pair[1]), _FILES_SAMPLED)
    for name, start in chain([next(filled, (names[0], ""))], filled):
        matches = [
            (format.is_last_resort, found.start(), index)
            for index, format in enumerate(candidates)
            if re.match(format.file_name, posixpath.basename(name))
            if (found := re.search(format.content, start))
        ]
        if matches:
            return candidates[min(matches)[-1]]
    return None


def _find_kind(folder: Folder) -> tuple[str, Sequence[str]]:
    """Find the commonest kind of file, and the files of that kind."""
    if folder.is_one_file:
        return _kind_by_content(folder, folder.names[0]), folder.names
    files = {kind: folder.with_suffix(*suffixes) for kind, suffixes in _SUFFIXES.items()}
    files["text"] = [name for name in files["text"] if not is_note(name)]
    kind = max(files, key=lambda kind: len(files[kind]))
    if not files[kind] and (maps := folder.with_suffix(*_ALL_SUFFIXES["map"])):
        return "map", maps
    if not files[kind]:
        raise InputError(
            "{path}: holds no XML, JSON, text or table files of boxes, only {names}.",
            path=folder.path,
            names=format_some(folder.names, 3),
        )
    return kind, files[kind]


def _kind_by_content(folder: Folder, name: str) -> str:
    path, lower = folder.root / name, name.lower()
    if is_binary_table(path):
        return "table"
    if lower.endswith(_ALL_SUFFIXES["map"]):
        return "map"
    start = _start(folder, name)
    if not start and not lower.endswith(TABLE_SUFFIXES):
        raise InputError("{path}: is empty.", path=path)
    if start.startswith("<") or lower.endswith(".xml"):
        return "xml"
    if start.startswith(("[", "{")) or lower.endswith(JSON_SUFFIXES):
        return "json"
    if lower.endswith(TABLE_SUFFIXES):
        return "table"
    if re.search(f"{_KERAS}|{_PADDLE_OCR}", start):
        return "text"
    first_lines = [line[-300:] for line in start.splitlines() if line.strip()][:5]
    has_header = any(_NAMES_COLUMNS.search(line) for line in first_lines[:-1] if not _is_box(line))
    return "text" if any(map(_is_box, first_lines)) and not has_header else "table"


def _start(folder: Folder, name: str) -> str:
    return folder.start(name).lstrip()[:_HEAD_CHARACTERS].replace("\r", "\n")


def _is_box(line: str) -> bool:
    return bool(_ENDS_IN_NUMBERS.search(line) or _STARTS_WITH_CORNERS.match(line))
