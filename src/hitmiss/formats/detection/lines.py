"""Lines that hold a word or a few, and then numbers."""

import csv
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, count, islice

import msgspec
import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, first_row, running_total
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import option
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.origin import Origin
from hitmiss.formats.tables.cells import refuse_thousands

_DECIMAL_COMMA = re.compile(r"[-+]?(\d*+[.,])?\d++([eE][-+]?\d+)?")
_SEPARATORS = ";|，,"
_MORE_THAN_COMMAS = re.compile(r'[";|，]|[^\S\n]')
_HEADER_WORDS = ("class", "label", "category", "image", "cls")
_LONGEST_LINE = 10_000_000
_BATCH_LINES = 256


@dataclass(frozen=True, eq=False)
class Lines:
    """A row per line that holds a box. Rows differ in length, so their numbers lie end to end."""

    origin: Origin
    file: Ints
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

    def take(self, first: int, width: int) -> Floats:
        """(rows, width): each row's numbers from position `first` on."""
        numbers: Floats = self.numbers[self.starts[:, None] + np.arange(first, first + width)]
        return numbers

    def heads_as(self, convert: Callable[[str], Key]) -> Categorical:
        keys = encode([convert(str(head)) for head in self.heads.values], "class")
        return Categorical(keys.codes[self.heads.codes], keys.values)

    def all_or_none_scored(self, scored: Flags) -> bool:
        usual = bool(2 * scored.sum() >= len(scored))
        self.refuse(
            scored != usual, f"Most lines have {'a' if usual else 'no'} score; this differs."
        )
        return usual

    def refuse(self, wrong: Flags, expected: str) -> None:
        if wrong.any():
            row = first_row(wrong)
            head = str(self.heads.values[self.heads.codes[row]])[:80]
            raise InputError(
                f"{self.origin.place(row)}: has {counted(int(self.counts[row]), 'number')} after "
                f"{head!r}. {expected}"
            )


def read_lines(folder: Folder, names: Sequence[str], wanted: int) -> Lines:
    """`wanted` numbers are expected on a line; digits before them end a name, as in `route 66`."""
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
        np.repeat(np.arange(len(names)), np.diff([*first_rows, len(reader.heads)])),
        Categorical(np.array(reader.heads, np.int64), tuple(reader.codes)),
        np.array(reader.numbers, np.float64),
        np.array(reader.counts, np.int64),
        difficult,
        title_warnings(reader.titles),
    )


class _Reader:
    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self.codes: dict[str, int] = {}
        self.heads, self.counts, self.lines = array("q"), array("q"), array("q")
        self.numbers = array("d")
        self.difficult: list[int] = []
        self.titles: list[str] = []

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
                    title = title or (line, cells)
                elif cells[:1] == ["#"]:
                    self.titles.append(quoted(place, line, cells))
                elif cells:
                    self._add_row(cells, line)
        if title:
            self._skip_title(place, *title, has_rows=len(self.heads) > first_row)

    def _add_if_regular(self, batch: list[list[str]], first_line: int) -> bool:
        """The quick way, for lines that all hold one word and the wanted numbers."""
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

    def _skip_title(self, place: str, line: int, cells: list[str], has_rows: bool) -> None:
        title = quoted(place, line, cells)
        if not has_rows and not cells[0].lower().startswith(("#", *_HEADER_WORDS)):
            raise InputError(
                f"{title} is not a box, and the file holds none. Is it truncated, or not a file "
                "of boxes?"
            )
        self.titles.append(title)


def split_lines(text: str, place: str) -> Iterable[list[str]]:
    """Each line's cells, whatever separates them, with decimal commas as points."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.replace("−", "-").split("\n")
    if "\0" in text or (len(text) > _LONGEST_LINE and max(map(len, lines)) > _LONGEST_LINE):
        raise InputError(
            f"{place}: is not lines of text. If it is UTF-16, add {option('encoding', 'utf-16le')}."
        )
    if not any(mark in text for mark in f'"{_SEPARATORS}'):
        return map(str.split, lines)
    if not _MORE_THAN_COMMAS.search(text):
        return (line.split(",") if line else [] for line in (line.rstrip(",") for line in lines))
    rows = [_cells(line, f"{place}, line {number}") for number, line in enumerate(lines, 1)]
    _check_commas(rows, place)
    return ([_with_point(cell) for cell in row] for row in rows)


def is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _cells(line: str, place: str) -> list[str]:
    words = line.split()
    spaced = len(words) > 4 and all(map(_DECIMAL_COMMA.fullmatch, words[-4:-1]))
    separator = next((mark for mark in _SEPARATORS if mark in line and not spaced), " ")
    try:
        reader = csv.reader([" ".join(words)], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader, [])]
    except csv.Error as error:
        raise InputError(f"{place}: {error}.") from None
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
    refuse_thousands([cell for _, cell in commas], lambda row: f"{place}, line {commas[row][0]}")


def _is_title(cells: list[str]) -> bool:
    return not is_float(cells[0]) and sum(map(is_float, cells)) < 3


def quoted(place: str, line: int, cells: Sequence[str]) -> str:
    return f"{place}, line {line}: {' '.join(cells)[:80]!r}"


def title_warnings(titles: list[str]) -> tuple[InputWarning, ...]:
    if not titles:
        return ()
    message = (
        f"Skipped {counted(len(titles), 'title or comment', 'titles or comments')}, such as "
        f"{titles[0]}. Columns are read by position, not by any header."
    )
    return (InputWarning("skipped-lines", message),)
