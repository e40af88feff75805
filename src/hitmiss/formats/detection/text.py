"""Rows whose fields are known by their order, as in VOC's results, DOTA, KITTI and VisDrone."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import Message
from hitmiss.base.names import is_image_name
from hitmiss.base.text import without_stray_bytes
from hitmiss.formats.detection import table
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.fields import (
    BOX_FIELDS,
    CLASS_FIELDS,
    IMAGE_FIELDS,
    SKIPPED,
    field_of,
    parse_fields,
)
from hitmiss.formats.detection.lines import (
    Title,
    images_of_files,
    is_float,
    label_files,
    read_lines,
    split_lines,
    title_warnings,
)
from hitmiss.formats.io.decoding import TABLE_SUFFIXES, is_binary_table
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.origin import Origin, place_in
from hitmiss.formats.tables import Sheet
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT, boxes_from_numbers

_RESULTS_FILE = re.compile(
    r"(?:(?:comp\d+.*?_)?det_(?:test|val|train)[^_]*|comp\d+(?:.*?_det)?_[^_]*|[Tt]ask[12])_(.+)"
)
_NUMBER = re.compile(r"(?<![\w.])\.?\d")


@dataclass(frozen=True)
class _RowLayout:
    """The fields on a line, in order."""

    fields: Sequence[str]
    format: str = "text"
    optional: int = 0
    """How many of the last fields a row may lack."""
    header: tuple[str, ...] = ()
    """How the format's own lines above the rows start. They need no warning."""


_VISDRONE = _RowLayout(["x", "y", "w", "h", "score", "class", "-", "-"], "visdrone", optional=2)
_KITTI = _RowLayout(["class", *"---", "x1", "y1", "x2", "y2", *"-------", "score"], "kitti", 1)
_DOTA = _RowLayout(
    ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "class", "difficult"],
    "dota",
    optional=1,
    header=("imagesource", "gsd"),
)


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read text or a table whose fields the user has named."""
    user_fields = parse_fields(options)
    if isinstance(user_fields, list):
        return _read_rows(folder, _RowLayout(user_fields), options)
    if not folder.is_one_file and not folder.with_suffix(*TABLE_SUFFIXES):
        raise InputError(
            "{path}: text files have no named columns. List their fields in order, as in "
            "{example}.",
            path=folder.path,
            example=options.option("fields", "class,x1,y1,x2,y2"),
        )
    return table.read(folder, options)


def read_voc_results(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read `comp4_det_test_<class>.txt`, and DOTA's upright `Task2_<class>.txt`."""
    return _read_results(folder, "voc", options.box_format or "xyxy")


def read_dota_results(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read `Task1_<class>.txt`."""
    return _read_results(folder, "dota", options.box_format or "xyxyxyxy")


def read_dota(folder: Folder, options: ReadOptions) -> ObjectColumns:
    return _read_rows(folder, _DOTA, options)


def read_visdrone(folder: Folder, options: ReadOptions) -> ObjectColumns:
    """Read VisDrone. In the truth, the class 0 is a region, and the score 0 means difficult."""
    columns = _read_rows(folder, _VISDRONE, options)
    scores = columns.scores
    if options.predictions or scores is None or not np.isin(scores, (0, 1)).all():
        return columns
    return replace(columns, scores=None, difficult=scores == 0).with_regions(0)


def read_kitti(folder: Folder, options: ReadOptions) -> ObjectColumns:
    columns = _read_rows(folder, _KITTI, options)
    if options.predictions:
        return columns
    warning = InputWarning(
        "protocol",
        "{path} holds KITTI labels, of which the 2D boxes were scored. KITTI's difficulty "
        "levels, similar classes and IoU per class are not applied, so its own kit will differ.",
        path=folder.path,
    )
    return columns.with_warnings(warning).with_regions("dontcare")


def _read_results(folder: Folder, format: str, layout: str) -> ObjectColumns:
    names = folder.files(".txt")
    names = [name for name in names if _class_of_file(name)] or names
    labels, width = encode(_classes_of_files(folder, names), "class"), NUMBERS_IN_LAYOUT[layout]
    lines = read_lines(folder, names, wanted=1 + width)
    expected = Message(
        "A line of {format} results is: image, score, and {layout}.",
        format=format.upper(),
        layout=layout,
    )
    lines.refuse(lines.counts != 1 + width, expected)
    return ObjectColumns(
        origin=replace(lines.origin, format=format),
        images=lines.heads,
        labels=labels.take(lines.file),
        shapes=boxes_from_numbers(lines.take(1, width), layout),
        scores=lines.take(0, 1).ravel(),
        file_names={key: str(key) for key in lines.heads.values},
        warnings=lines.warnings,
    )


def _class_of_file(name: str) -> str | None:
    """Find the class in the name of a file of results.

    >>> _class_of_file("comp4_det_test_traffic_light.txt")
    'traffic_light'
    """
    found = _RESULTS_FILE.fullmatch(_stem(name))
    return found[1] if found else None


def _classes_of_files(folder: Folder, names: Sequence[str]) -> list[str]:
    files: dict[str, str] = {}
    for name in names:
        label = _class_of_file(name) or _stem(name)
        if files.setdefault(label, name) != name:
            raise InputError(
                "{path}: both {first} and {second} hold results for {label!r}. Keep each run in a "
                "folder of its own.",
                path=folder.path,
                first=files[label],
                second=name,
                label=label,
            )
    return list(files)


def _stem(name: str) -> str:
    return without_stray_bytes(posixpath.splitext(posixpath.basename(name))[0])


def _read_rows(folder: Folder, layout: _RowLayout, options: ReadOptions) -> ObjectColumns:
    """Read lines by a layout. A file's name gives the image, or the class, if no field does."""
    rows = _RowReader(layout, options)
    is_binary = folder.is_one_file and is_binary_table(folder.path)
    tables = folder.names if is_binary else folder.with_suffix(*TABLE_SUFFIXES)
    texts = label_files(folder)
    may_be_table = layout.format == "text" and folder.unpacked is None
    is_table = may_be_table and len(tables) >= max(len(texts), 1)
    names = tables if is_table else texts
    if folder.names and not names:
        raise InputError("{path}: holds no text files of boxes.", path=folder.path)
    for name in folder.with_progress(names):
        place = folder.place(name)
        if not is_table:
            text = folder.text(name)
            is_spaced = not any(mark in text for mark in ",;|")
            rows.add_file(enumerate(split_lines(text, place), 1), place, is_spaced)
            continue
        from hitmiss.formats.tables import files

        if (found := files.read_rows(folder.root / name, folder.encoding)) is None:
            return table.read(folder, options)
        rows.add_file(found[0], place, is_spaced=found[1] == " ")
    origin = Origin(
        str(folder.path),
        "table" if is_table else layout.format,
        "line",
        list(map(folder.place, names)),
        rows.first_rows,
        rows.lines,
        fields=list(layout.fields),
    )
    columns, count = rows.columns(), len(rows.lines)
    file = origin.file_of_rows(count)
    fields, images = set(map(field_of, layout.fields)), None
    if fields.isdisjoint(IMAGE_FIELDS):
        images = Categorical(file, tuple(images_of_files(folder, names).values()))
    elif fields.isdisjoint(CLASS_FIELDS) and len(names) > 1:
        columns["class"] = np.array(_classes_of_files(folder, names), object)[file].tolist()
    sheet = Sheet.of(columns, count, origin)
    sheet.warnings = title_warnings(rows.titles)
    objects = table.from_sheet(sheet, replace(options, fields=None, format="table"), images)
    file_names: dict[Key, str] = {key: str(key) for key in images.values} if images else {}
    # A format's name says its fields already.
    origin = objects.origin if layout.format == "text" else replace(objects.origin, fields=None)
    return replace(objects, origin=origin, file_names=file_names or objects.file_names)


class _RowReader:
    def __init__(self, layout: _RowLayout, options: ReadOptions) -> None:
        self._layout, self._options = layout, options
        fields = [field_of(name) for name in layout.fields]
        self._width = len(fields)
        self._images = [index for index, field in enumerate(fields) if field in IMAGE_FIELDS]
        self._coordinates = [index for index, field in enumerate(fields) if field in BOX_FIELDS]
        is_name = [field in (*IMAGE_FIELDS, *CLASS_FIELDS) for field in fields] + [False]
        # Of names side by side, only the last may have spaces.
        self._names = [index for index in range(len(fields)) if is_name[index] > is_name[index + 1]]
        self._cells: list[str] = []
        self.lines: list[int] = []
        self.first_rows: list[int] = []
        self.titles: list[Title] = []

    def add_file(
        self, rows: Iterable[tuple[int, Sequence[str]]], place: str, is_spaced: bool
    ) -> None:
        """Add a file's rows. Where only spaces separate the cells, a name may be several."""
        self.first_rows.append(first := len(self.lines))
        title = None
        for line, cells in rows:
            if not cells or (len(self.lines) == first and cells[0].startswith(self._layout.header)):
                continue
            if cells[0] == "#" or (len(self.lines) == first and self._is_title(cells)):
                self.titles.append(Title(place, line, cells))
                is_plain = cells[0].startswith("#") or any(map(field_of, cells))
                title = title or (None if is_plain else self.titles[-1])
                continue
            if len(cells) != self._width or self._layout.optional:
                cells = self._fitted(list(cells), place, line, is_spaced)
            self._cells += cells
            self.lines.append(line)
        if title and len(self.lines) == first:
            raise title.only_line_error()

    def columns(self) -> dict[str, Sequence[str]]:
        fields = enumerate(self._layout.fields)
        return {
            name: self._cells[index :: self._width] for index, name in fields if name != SKIPPED
        }

    def _is_title(self, cells: Sequence[str]) -> bool:
        """Tell a title from a first row that has a broken number."""
        padded = [*cells, *[""] * self._width]
        numbers = _NUMBER.findall(" ".join(padded[index] for index in self._coordinates))
        names_a_file = any(is_image_name(padded[index]) for index in self._images)
        return len(numbers) < 2 and not names_a_file and not self._lists_an_image(cells)

    def _lists_an_image(self, cells: Sequence[str]) -> bool:
        """Whether a row names an image, and leaves the coordinates empty."""
        padded = [*cells, *[""] * self._width]
        has_image = any(
            is_image_name(padded[index]) or (padded[index] and len(cells) == self._width)
            for index in self._images
        )
        return has_image and not any(padded[index].strip() for index in self._coordinates)

    def _fitted(self, cells: list[str], file: str, line: int, is_spaced: bool) -> list[str]:
        needed = self._width - self._layout.optional
        for index in self._names if is_spaced else ():
            end = index + 1
            while (
                len(cells) - (end - index) >= needed
                and end < len(cells)
                and not is_float(cells[end])
            ):
                end += 1
            cells[index:end] = [" ".join(cells[index:end])] * (index < len(cells))
        while len(cells) > self._width and not cells[-1].strip():
            cells.pop()
        if not needed <= len(cells) <= self._width and not self._lists_an_image(cells):
            raise InputError(
                "{place}: has {values}, but was read as {count} fields: {fields}. Correct the "
                "line, or list every field in {option}, with - for one to skip.",
                place=place_in(file, "line", line),
                values=counted(len(cells), "value"),
                count=self._width,
                fields=",".join(self._layout.fields),
                option=self._options.option("fields"),
            )
        return [*cells, *[""] * self._width][: self._width]
