"""Rows whose fields are known by their order: text files, and tables without a header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import InputError, counted
from hitmiss.base.file_names import is_image_name
from hitmiss.formats.detection import table
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.fields import (
    BOX_FIELDS,
    CLASS_FIELDS,
    IMAGE_FIELDS,
    SKIPPED,
    field_of,
    told_fields,
)
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.text.label_files import images_of_files, label_files
from hitmiss.formats.detection.text.lines import is_float, quoted, split_lines, title_notices
from hitmiss.formats.detection.text.per_class import classes_of_files
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.suffixes import TABLE_SUFFIXES
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables import Sheet

_NUMBER = re.compile(r"(?<![\w.])\.?\d")


@dataclass(frozen=True)
class RowLayout:
    fields: Sequence[str]
    format: str = "text"
    optional: int = 0
    """How many of the last fields a row may lack."""
    header: str = ""
    """A pattern for the lines above the rows that belong to the format, and need no warning."""


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    told = told_fields(options)
    is_one_file = folder.path != folder.root
    if isinstance(told, list):
        return read_rows(folder, RowLayout(told), options)
    if not is_one_file and not folder.with_suffix(*TABLE_SUFFIXES):
        raise InputError(
            f"{folder.path}: text files have no named columns. List their fields in order, as in "
            f"{options.option('fields', 'class,x1,y1,x2,y2')}."
        )
    return table.read(folder, options)


def read_rows(folder: Folder, layout: RowLayout, options: ReadOptions) -> ObjectColumns:
    """A file's name gives the image if no field does, or else the class, if none does."""
    rows = _Rows(layout, options)
    tables = folder.with_suffix(*TABLE_SUFFIXES) if layout.format == "text" else []
    is_table = folder.unpacked is None and len(tables) >= max(len(label_files(folder)), 1)
    names = tables if is_table else label_files(folder)
    if folder.names and not names:
        raise InputError(f"{folder.path}: holds no text files of boxes.")
    for name in folder.with_progress(names):
        place = folder.place(name)
        if not is_table:
            text = folder.text(name)
            rows.add_file(enumerate(split_lines(text, place), 1), place, text)
            continue
        from hitmiss.formats.tables import files

        if (found := files.read_rows(folder.root / name, folder.encoding)) is None:
            return table.read(folder, options)
        rows.add_file(found[0], place, "" if found[1] == " " else ",")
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
    file = np.repeat(np.arange(len(names)), np.diff([*rows.first_rows, count]))
    fields, images = set(map(field_of, layout.fields)), None
    if fields.isdisjoint(IMAGE_FIELDS):
        images = Coded(file, tuple(images_of_files(folder, names).values()))
    elif fields.isdisjoint(CLASS_FIELDS) and len(names) > 1:
        columns["class"] = np.array(classes_of_files(folder, names), object)[file].tolist()
    sheet = Sheet.of(columns, count, origin)
    sheet.notices = title_notices(rows.titles)
    objects = table.from_sheet(sheet, replace(options, fields=None, format="table"), images)
    file_names: dict[Key, str] = {key: str(key) for key in images.values} if images else {}
    # A format's name says its fields already.
    origin = objects.origin if layout.format == "text" else replace(objects.origin, fields=None)
    return replace(objects, origin=origin, file_names=file_names or objects.file_names)


class _Rows:
    def __init__(self, layout: RowLayout, options: ReadOptions) -> None:
        self._layout, self._options = layout, options
        fields = [field_of(name) for name in layout.fields]
        self._width = len(fields)
        self._images = [index for index, field in enumerate(fields) if field in IMAGE_FIELDS]
        self._coordinates = [index for index, field in enumerate(fields) if field in BOX_FIELDS]
        is_name = [field in (*IMAGE_FIELDS, *CLASS_FIELDS) for field in fields] + [False]
        self._names = [index for index in range(len(fields)) if is_name[index] > is_name[index + 1]]
        self._cells: list[str] = []
        self.lines: list[int] = []
        self.first_rows: list[int] = []
        self.titles: list[str] = []

    def add_file(self, rows: Iterable[tuple[int, Sequence[str]]], place: str, text: str) -> None:
        """Where only spaces separate the `text`, a name of several words is several cells."""
        is_spaced = not any(mark in text for mark in ",;|")
        self.first_rows.append(first := len(self.lines))
        title = None
        for line, cells in rows:
            if not cells or (len(self.lines) == first and self._is_header(cells)):
                continue
            if cells[0] == "#" or (len(self.lines) == first and self._is_title(cells)):
                self.titles.append(quoted(place, line, cells))
                is_plain = cells[0].startswith("#") or any(map(field_of, cells))
                title = title or (None if is_plain else self.titles[-1])
                continue
            if len(cells) != self._width or self._layout.optional:
                cells = self._fitted(list(cells), f"{place}, line {line}", is_spaced)
            self._cells += cells
            self.lines.append(line)
        if title and len(self.lines) == first:
            raise InputError(f"{title} is not a box, and the file holds none. Is it truncated?")

    def columns(self) -> dict[str, Sequence[str]]:
        fields = enumerate(self._layout.fields)
        return {
            name: self._cells[index :: self._width] for index, name in fields if name != SKIPPED
        }

    def _is_header(self, cells: Sequence[str]) -> bool:
        return bool(self._layout.header and re.match(self._layout.header, cells[0]))

    def _is_title(self, cells: Sequence[str]) -> bool:
        """A first row with a broken number is still a row."""
        padded = [*cells, *[""] * self._width]
        numbers = _NUMBER.findall(" ".join(padded[index] for index in self._coordinates))
        names_a_file = any(is_image_name(padded[index]) for index in self._images)
        return len(numbers) < 2 and not names_a_file and not self._lists_an_image(cells)

    def _lists_an_image(self, cells: Sequence[str]) -> bool:
        """A row may name an image, and leave the coordinates empty."""
        padded = [*cells, *[""] * self._width]
        has_image = any(
            is_image_name(padded[index]) or (padded[index] and len(cells) == self._width)
            for index in self._images
        )
        return has_image and not any(padded[index].strip() for index in self._coordinates)

    def _fitted(self, cells: list[str], place: str, is_spaced: bool) -> list[str]:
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
            fields = ",".join(self._layout.fields)
            raise InputError(
                f"{place}: has {counted(len(cells), 'value')}, but was read as {self._width} "
                f"fields: {fields}. Correct the line, or list every field in "
                f"{self._options.option('fields')}, with {SKIPPED} for one to skip."
            )
        return [*cells, *[""] * self._width][: self._width]
