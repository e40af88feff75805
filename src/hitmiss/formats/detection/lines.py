"""Text files with a line per object, which holds a word or a few, and numbers."""

import csv
import posixpath
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, count, islice
from typing import NamedTuple

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, first_row, running_total
from hitmiss.base.categorical import Categorical
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import Message
from hitmiss.base.limits import check_limit
from hitmiss.base.names import is_image_name
from hitmiss.formats.io.folders import Folder, image_keys, is_note
from hitmiss.formats.origin import Origin, error_at, place_in
from hitmiss.formats.tables.cells import refuse_thousands

NAMES_FILE = re.compile(r"classes\.txt|labels\.txt|.*\.names|_darknet\.labels", re.IGNORECASE)
_IMAGE_LIST = re.compile(r"(train|val|valid|validation|test|trainval)\d*\.txt", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?(\d*+[.,])?\d++([eE][-+]?\d+)?")
_SEPARATORS = ";|，,"
_MORE_THAN_COMMAS = re.compile(r'[";|，]|[^\S\n]')
_HEADER_WORDS = ("class", "label", "category", "image", "cls")
_MAX_LINE_CHARACTERS = 10_000_000
_BATCH_LINES = 256


@dataclass(frozen=True, eq=False)
class Lines:
    """A row per line that holds a box. Rows differ in length, so their numbers lie end to end."""

    origin: Origin
    heads: Categorical
    """What comes before the numbers."""
    numbers: Floats
    counts: Ints
    difficult: Flags
    warnings: tuple[InputWarning, ...]

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> Ints:
        return running_total(self.counts)[:-1]

    def take(self, first: int, width: int, rows: Array | slice = slice(None)) -> Floats:
        """Take the numbers of these rows from position `first` on, as (rows, width)."""
        numbers: Floats = self.numbers[self.starts[rows, None] + np.arange(first, first + width)]
        return numbers

    @cached_property
    def file(self) -> Ints:
        return self.origin.file_of_rows(len(self))

    def all_or_none_scored(self, scored: Flags) -> bool:
        """Tell whether the lines have scores, and refuse a mixture."""
        usual = bool(2 * scored.sum() >= len(scored))
        self.refuse(~scored & usual, Message("Most lines have a score; this differs."))
        self.refuse(scored & (not usual), Message("Most lines have no score; this differs."))
        return usual

    def refuse(self, wrong: Flags, expected: Message) -> None:
        """Refuse the first wrong line, and say what was expected."""
        if wrong.any():
            row = first_row(wrong)
            raise InputError(
                "{place}: has {numbers} after {head!r:.80}. {expected}",
                place=self.origin.place(row),
                numbers=counted(int(self.counts[row]), "number"),
                head=self.heads.values[self.heads.codes[row]],
                expected=expected,
            )


class Title(NamedTuple):
    """A title, header or comment, which is skipped."""

    file: str
    line: int
    cells: Sequence[str]

    def quoted(self) -> Message:
        place = place_in(self.file, "line", self.line)
        return Message("{place}: {text!r:.80}", place=place, text=" ".join(self.cells))

    def only_line_error(self) -> InputError:
        return InputError(
            "{line} is not a box, and the file holds none. Is it truncated, or not a file of "
            "boxes?",
            line=self.quoted(),
        )


def label_files(folder: Folder) -> list[str]:
    """List the text files, less the lists of classes and of images, and any README."""
    if folder.is_one_file:
        return list(folder.names)
    return [name for name in folder.with_suffix(".txt") if not _is_about_the_set(folder, name)]


def images_of_files(folder: Folder, names: Sequence[str]) -> dict[str, str]:
    """Map each file to the image that it describes, which must be another for each."""
    keys = image_keys(names)
    for key, files in Counter(keys.values()).most_common(1):
        if files > 1:
            raise InputError(
                "{path}: has {count} files for the image {name!r}. Keep one.",
                path=folder.path,
                count=files,
                name=posixpath.basename(key),
            )
    return keys


def read_lines(folder: Folder, names: Sequence[str], wanted: int) -> Lines:
    """Read lines of `wanted` numbers or more. Digits before those may end a name: `route 66`."""
    reader = _Reader(wanted)
    first_rows = []
    for name, text in folder.texts(names):
        first_rows.append(len(reader.heads))
        reader.add_file(text, folder.place(name))
    places = [folder.place(name) for name in names]
    difficult = np.zeros(len(reader.heads), bool)
    difficult[reader.difficult] = True
    return Lines(
        Origin(str(folder.path), "text", "line", places, first_rows, reader.lines),
        Categorical(np.array(reader.heads, np.int64), tuple(reader.codes)),
        np.array(reader.numbers, np.float64),
        np.array(reader.counts, np.int64),
        difficult,
        title_warnings(reader.titles),
    )


def split_lines(text: str, place: str) -> Iterable[list[str]]:
    """Split each line into cells, whatever separates them. Decimal commas become points."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.replace("−", "-").split("\n")
    if len(text) > _MAX_LINE_CHARACTERS:
        check_limit(place, max(map(len, lines)), _MAX_LINE_CHARACTERS, "characters in a line")
    if not any(mark in text for mark in f'"{_SEPARATORS}'):
        return map(str.split, lines)
    if not _MORE_THAN_COMMAS.search(text):
        return (line.split(",") if line else [] for line in (line.rstrip(",") for line in lines))
    rows = [_cells(line, place, number) for number, line in enumerate(lines, 1)]
    _check_commas(rows, place)
    return ([_with_point(cell) for cell in row] for row in rows)


def title_warnings(titles: Sequence[Title]) -> tuple[InputWarning, ...]:
    if not titles:
        return ()
    warning = InputWarning(
        "skipped-lines",
        "Skipped {titles}, such as {first}. Columns are read by position, not by any header.",
        titles=counted(len(titles), "title or comment", "titles or comments"),
        first=titles[0].quoted(),
    )
    return (warning,)


def is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


class _Reader:
    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self.codes: dict[str, int] = {}
        self.heads, self.counts, self.lines = array("q"), array("q"), array("q")
        self.numbers = array("d")
        self.difficult: list[int] = []
        self.titles: list[Title] = []

    def add_file(self, text: str, place: str) -> None:
        first_row, title = len(self.heads), None
        rows = iter(split_lines(text, place))
        for first_line in count(1, _BATCH_LINES):
            if not (batch := list(islice(rows, _BATCH_LINES))):
                break
            if self._add_if_regular(batch, first_line):
                continue
            for line, cells in enumerate(batch, first_line):
                if cells and len(self.heads) == first_row and _is_title(cells):
                    title = title or Title(place, line, cells)
                elif cells[:1] == ["#"]:
                    self.titles.append(Title(place, line, cells))
                elif cells:
                    self._add_row(cells, line)
        if title:
            is_header = title.cells[0].lower().startswith(("#", *_HEADER_WORDS))
            if len(self.heads) == first_row and not is_header:
                raise title.only_line_error()
            self.titles.append(title)

    def _add_if_regular(self, batch: list[list[str]], first_line: int) -> bool:
        """Add lines the quick way, if they all hold one word and the wanted numbers."""
        width = 1 + self._wanted
        if not set(map(len, batch)) <= {0, width}:
            return False
        cells = list(chain.from_iterable(batch))
        heads = cells[::width]
        del cells[::width]
        try:
            # Four times as fast as `float`, and as exact. It refuses `.5`, which goes the slow way.
            numbers = msgspec.convert(cells, list[float], strict=False)
        except msgspec.ValidationError:
            return False
        if "#" in heads:
            return False
        self.heads.fromlist([self.codes.setdefault(head, len(self.codes)) for head in heads])
        self.numbers.fromlist(numbers)
        self.counts.fromlist([self._wanted] * len(heads))
        self.lines.extend(compress(count(first_line), batch))
        return True

    def _add_row(self, cells: list[str], line: int) -> None:
        try:
            head, numbers = cells[0], list(map(float, cells[1:]))
        except ValueError:
            numbers = []
        if not numbers or (len(numbers) > self._wanted and not is_float(head)):
            head, numbers = self._split_name(cells)
        self.heads.append(self.codes.setdefault(head, len(self.codes)))
        self.numbers.extend(numbers)
        self.counts.append(len(numbers))
        self.lines.append(line)

    def _split_name(self, cells: list[str]) -> tuple[str, list[float]]:
        if len(cells) > 1 and cells[-1].lower() == "difficult":
            self.difficult.append(len(self.heads))
            cells = cells[:-1]
        start = len(cells)
        while start > 1:
            last = cells[start - 1]
            # Once all the numbers are there, `100%` belongs to the name.
            if last.endswith("%") and len(cells) - start < self._wanted:
                last = f"{_with_point(last[:-1])}e-2"
            if not is_float(last):
                break
            start -= 1
            cells[start] = last
        while len(cells) - start > self._wanted and cells[start].isdigit():
            if start == 1 and is_float(cells[0]):
                break
            start += 1
        return " ".join(cells[:start]), list(map(float, cells[start:]))


def _is_about_the_set(folder: Folder, name: str) -> bool:
    base = posixpath.basename(name)
    if is_note(name) or NAMES_FILE.fullmatch(base):
        return True
    return bool(_IMAGE_LIST.fullmatch(base)) and is_image_name(folder.text(name).strip())


def _cells(line: str, file: str, number: int) -> list[str]:
    words = line.split()
    spaced = len(words) > 4 and all(map(_DECIMAL_COMMA.fullmatch, words[-4:-1]))
    separator = next((mark for mark in _SEPARATORS if mark in line and not spaced), " ")
    try:
        reader = csv.reader([" ".join(words)], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader, [])]
    except csv.Error as error:
        raise error_at(place_in(file, "line", number), f"{error}.") from None
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _with_point(cell: str) -> str:
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def _check_commas(rows: list[list[str]], place: str) -> None:
    commas = [
        (line, cell)
        for line, row in enumerate(rows, 1)
        for cell in row
        if cell != _with_point(cell)
    ]
    refuse_thousands(
        [cell for _, cell in commas], lambda row: place_in(place, "line", commas[row][0])
    )


def _is_title(cells: list[str]) -> bool:
    return not is_float(cells[0]) and sum(map(is_float, cells)) < 3
