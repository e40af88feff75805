"""The table of formats: recognising what a path holds, and running its reader."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice, permutations
from pathlib import Path
from typing import Any, NamedTuple

from hitmiss.base.errors import InputError, format_some, require_choice
from hitmiss.formats.detection.columns import GIVEN_NAMES, ObjectColumns, ReadOptions
from hitmiss.formats.detection.splits import choose_split, find_split, has_split_folders, only_split
from hitmiss.formats.io.decoding import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    XML_SUFFIXES,
    YAML_SUFFIXES,
    open_unpacked,
    reading,
)
from hitmiss.formats.io.decoding import JSON_SUFFIXES as JSON
from hitmiss.formats.io.decoding import TABLE_SUFFIXES as TABLE
from hitmiss.formats.io.decoding import TEXT_SUFFIXES as TEXT
from hitmiss.formats.io.decoding import XML_SUFFIXES as XML
from hitmiss.formats.io.folders import Folder, is_note, open_folder

Suffixes = tuple[str, ...]

_HEAD = 1 << 14
_FILES_SAMPLED = 20
_MOST_EMPTY_FILES = 1000
_TABLE_STARTS = (b"PK\x03", b"PAR1", b"\xd0\xcf\x11\xe0")
_FOREIGN_STARTS = {
    b"\x93NUMPY": "a NumPy file. Load it yourself, and pass the arrays to hitmiss.Boxes",
    b"\x80": "a pickle, which is never opened. Save the boxes as JSON or CSV",
    b"\xff\xd8\xff": "an image, not annotations",
    b"\x89PNG": "an image, not annotations",
    b"%PDF": "a PDF document, not annotations",
    b"Rar!": "a RAR archive. Unpack it first",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
}
_ENDS_IN_NUMBERS = re.compile(r'([\s;,，|"]+[-+.\d][\d.eE+-]*){4}[\s;,，|"]*(difficult\s*)?$')
_STARTS_WITH_CORNERS = re.compile(r"([-+.\d]+[\s,]+){8}[^\W\d]")
_NAMES_COLUMNS = re.compile(r"image(?!source)|file|img|frame|path|图|文件", re.IGNORECASE)


class Format(NamedTuple):
    """A row of the table of formats."""

    name: str
    """As the options spell it. A format with two kinds of file has two rows."""
    reader: str
    """A function of a folder and the options, under `formats.detection`. It loads when needed."""
    kind: Suffixes
    """XML, JSON, text or a table."""
    content: str = ""
    """A pattern that the start of such a file shows."""
    file_name: str = ""
    """A pattern that the name of such a file shows, without its folder."""
    is_last_resort: bool = False
    """Whether other formats show the same pattern, so that it counts only if theirs are absent."""
    holds_splits: bool = False
    """Whether its files say each image's split, so that the reader chooses one."""


def open_source(path: Path, encoding: str) -> Folder:
    if path.is_dir():
        return open_folder(path, encoding)
    start = _first_bytes(path, encoding)
    if path.suffix == ".data":
        # Darknet's description holds paths that only fit where it was trained.
        return open_folder(path.parent, encoding)
    if not start:
        raise InputError(f"{path}: is empty.")
    for mark, what in _FOREIGN_STARTS.items():
        if start.startswith(mark):
            raise InputError(f"{path}: is {what}.")
    is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    if (is_zip and not path.name.lower().endswith(TABLE_SUFFIXES)) or start[257:262] == b"ustar":
        from hitmiss.formats.io.archives import open_archive

        return open_archive(path, encoding, is_zip=is_zip)
    return open_folder(path, encoding)


def recognise(folder: Folder, formats: Sequence[Format]) -> tuple[Format, bool]:
    """The format whose pattern comes first in the files, or else the first of their kind.

    And whether a pattern was found.
    """
    kind, names = _commonest_kind(folder)
    of_kind = [format for format in formats if format.kind == kind]
    found = _by_pattern(folder, names, of_kind)
    return found or of_kind[0], found is not None


def named_format(folder: Folder, formats: Sequence[Format], name: str) -> Format:
    """Of the rows with this name, the one that the files show, or the last of their kind."""
    rows = [format for format in formats if format.name == name]
    present = [format for format in rows if folder.with_suffix(*format.kind)]
    if len(present) < 2:
        return (present or rows)[0]
    of_kind = [format for format in present if format.kind == present[0].kind]
    return _by_pattern(folder, folder.with_suffix(*present[0].kind), of_kind) or of_kind[-1]


def _by_pattern(folder: Folder, names: Sequence[str], formats: Sequence[Format]) -> Format | None:
    candidates = [format for format in formats if format.content or format.file_name]
    by_name = re.compile("|".join(filter(None, (format.file_name for format in formats))) or "^$")
    names = [name for name in names if by_name.match(posixpath.basename(name))] or names
    if not candidates:
        return None
    # The first files may be those of images without objects.
    starts = ((name, _start(folder, name)) for name in names[:_MOST_EMPTY_FILES])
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


def _commonest_kind(folder: Folder) -> tuple[Suffixes, Sequence[str]]:
    """And the files of that kind."""
    if folder.path != folder.root:
        return _kind_of_file(folder, folder.names[0]), folder.names
    kinds: tuple[Suffixes, ...] = (XML_SUFFIXES, JSON_SUFFIXES, TEXT_SUFFIXES, TABLE_SUFFIXES)
    files = {kind: folder.with_suffix(*kind) for kind in kinds}
    files[TEXT_SUFFIXES] = [name for name in files[TEXT_SUFFIXES] if not is_note(name)]
    kind = max(kinds, key=lambda kind: len(files[kind]))
    if not files[kind]:
        raise InputError(
            f"{folder.path}: holds no XML, JSON, text or table files of boxes, only "
            f"{format_some(folder.names, 3)}."
        )
    return kind, files[kind]


def _first_bytes(path: Path, encoding: str) -> bytes:
    with reading(path, encoding), open_unpacked(path) as file:
        return file.read(512)


def _start(folder: Folder, name: str) -> str:
    return folder.start(name).lstrip()[:_HEAD].replace("\r", "\n")


def _kind_of_file(folder: Folder, name: str) -> Suffixes:
    """A file that was named on its own is judged by its content."""
    place, lower = folder.root / name, name.lower()
    if _first_bytes(place, "utf-8").startswith(_TABLE_STARTS):
        return TABLE_SUFFIXES
    start = _start(folder, name)
    if not start and not lower.endswith(TABLE_SUFFIXES):
        raise InputError(f"{place}: is empty.")
    if start.startswith("<") or lower.endswith(".xml"):
        return XML_SUFFIXES
    if start.startswith(("[", "{")) or lower.endswith(".json"):
        return JSON_SUFFIXES
    if lower.endswith(TABLE_SUFFIXES):
        return TABLE_SUFFIXES
    first_lines = [line[-300:] for line in start.splitlines() if line.strip()][:5]
    has_header = any(_NAMES_COLUMNS.search(line) for line in first_lines[:-1] if not _is_box(line))
    return TEXT_SUFFIXES if any(map(_is_box, first_lines)) and not has_header else TABLE_SUFFIXES


def _is_box(line: str) -> bool:
    return bool(_ENDS_IN_NUMBERS.search(line) or _STARTS_WITH_CORNERS.match(line))


def _keys(*keys: str) -> str:
    return rf'"({"|".join(keys)})"\s*:'


_COCO = "|".join(
    [
        _keys("images", "iscrowd"),
        _keys("categories") + r"\s*\[\s*\{",
        *(f'(?s:"{one}_id"(?=.*"{two}_id"))' for one, two in permutations(("image", "category"))),
        r'"annotations"\s*:\s*\[\s*\{[^{]{0,200}"(bbox|segmentation)"',
    ]
)
_LABEL_STUDIO = _keys(
    "result", "from_name", "(rectangle|polygon)labels", "completed_by", "annotation_id"
)
_ANY_BOX = "(?i)" + _keys(
    r"(pred_|detection_|bounding_?|b)?box(es)?",
    "xyxy|x_?min|x1|left|cx|relative_coordinates|confidence|predictions|objects|detections",
)

_NUMBER = r"[-+]?[\d.]+([eE][-+]?\d+)?"
_NOT_YOLO = r"\A(?!\d+([ \t]+-?([01](\.\d*)?|\.\d+|\d[\d.]*e-\d+)(?![\d.])){4})"
_VISDRONE = rf"(?m)^({_NUMBER}[,;\t] ?){{5}}\d+(\.0+)?([,;\t] ?-?[012](\.0+)?){{2}}[,;\t ]*$"
_KITTI = rf"(?m)^[^\W\d]\S*([ \t]+{_NUMBER}){{14,15}}[ \t]*$"
_DOTA = rf"(?m)^(imagesource:|gsd:|({_NUMBER}[ \t,]+){{8}}[^\W\d])"

# Of each kind of file, the first row is the one to try when no row's pattern is found.
FORMATS = (
    Format("coco", "coco.read", JSON, _COCO),
    # Their numbers tell `yolo` from `text`, and its columns tell `openimages` from `table`.
    Format("yolo", "yolo.read", TEXT),
    Format("voc", "voc.read", XML, r"<annotation[\s>]"),
    Format("voc", "text.read_voc_results", TEXT, file_name=r"comp\d+(_|.*_det_)[^_]*_."),
    Format(
        "voc",
        "text.read_voc_results",
        TEXT,
        _NOT_YOLO,
        r"det_(test|val|train)[^_]*_.|[Tt]ask2_\D",
    ),
    Format("text", "yolo.read", TEXT),
    Format("cvat", "cvat.read", XML, r"<annotations[\s>]", holds_splits=True),
    Format("labelme", "labelme.read", JSON, _keys("shapes", "imagePath", "imageData")),
    Format("labelstudio", "labelstudio.read", JSON, _LABEL_STUDIO),
    Format("table", "table.read", TABLE),
    Format("openimages", "table.read", TABLE),
    Format("json", "json_objects.read", JSON, _ANY_BOX, is_last_resort=True),
    Format("visdrone", "text.read_visdrone", TEXT, _VISDRONE),
    Format("kitti", "text.read_kitti", TEXT, _KITTI),
    Format("dota", "text.read_dota", TEXT, _DOTA),
    Format("dota", "text.read_dota_results", TEXT, _NOT_YOLO, r"[Tt]ask1_\D"),
)
FORMAT_NAMES = tuple(dict.fromkeys(format.name for format in FORMATS))

READERS_OF_FIELDS: dict[Suffixes, str] = {
    JSON: "json_objects.read",
    TEXT: "text.read",
    TABLE: "text.read",
}
"""For each kind of file, the reader to use when the user names the fields."""
FORMATS_WITH_FIELDS = ("table", "openimages", "text", "json")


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
        from hitmiss.formats.detection.yolo import read_dataset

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
    shown = format_some(inner)
    return f" Files were read from the subfolders {shown}. If only one is meant, give that."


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
    from hitmiss.formats.class_names import read_names

    names = read_names(() if options.names is None else options.names, options.encoding)
    labels = columns.labels.values
    has_ids = all(isinstance(label, int) for label in labels) or not names.keys().isdisjoint(labels)
    if columns.has_class_names or not has_ids:
        return columns
    return replace(columns, names=names, names_source=GIVEN_NAMES)
