"""A class and its colour on each line: CamVid's list, or CVAT's `labelmap.txt`."""

import re
from pathlib import Path
from typing import NamedTuple

from hitmiss.base.errors import InputError

_HEX = re.compile(r"#[0-9a-fA-F]{6}")
_NUMBER = re.compile(r"-?\d{1,9}(\.0+)?")
_MARKS = re.compile(r"""[\t,;:|，；：]|(?<![^\W\d])[()\[\]](?![^\W\d])""")
_CHANNELS = {"r": "r", "red": "r", "g": "g", "green": "g", "b": "b", "blue": "b"}
_HEADER = re.compile(
    r"colou?r|rgb|bgr|hex|\br(ed)?\b.*\b(g|green|b|blue)\b|\bb(lue)?\W+g|色|红", re.IGNORECASE
)
_LONGEST_LINE = 1000


class ColouredClass(NamedTuple):
    value: int
    name: str
    colour: tuple[int, ...]


class _Line(NamedTuple):
    name: str
    numbers: list[int]
    """The colour's three, and perhaps one before or after them."""
    name_place: int
    """How many of the numbers stand before the name."""


def hex_colour(text: str) -> tuple[int, ...] | None:
    return tuple(bytes.fromhex(text[1:])) if _HEX.fullmatch(text) else None


def classes_in_lines(text: str, path: Path) -> list[ColouredClass]:
    r"""Empty if no line has a colour. Without ids, the lines count from 0.

    >>> classes_in_lines("name,r,g,b\nsky,0,0,255", Path("classes.csv"))
    [ColouredClass(value=0, name='sky', colour=(0, 0, 255))]
    """
    lines: list[_Line] = []
    above: list[tuple[int, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        parsed = _parsed(line[:_LONGEST_LINE].strip())
        if not (parsed.name or parsed.numbers):
            continue
        if len(parsed.numbers) < 3 and not lines:
            above.append((number, line))
            continue
        first = lines[0] if lines else parsed
        if not parsed.name or len(parsed.numbers) != len(first.numbers) or len(first.numbers) > 4:
            raise _unclear(path, number)
        lines.append(parsed)
    if not lines:
        return []
    _require_headings(above, path)
    column = _id_column(lines, path)
    return [
        ColouredClass(
            position if column is None else line.numbers[column],
            line.name,
            tuple(line.numbers[1:] if column == 0 else line.numbers[:3]),
        )
        for position, line in enumerate(lines)
    ]


def _parsed(line: str) -> _Line:
    if line.startswith("#") and not _HEX.match(line):
        return _Line("", [], 0)
    fields = [field.strip(" \"'") for field in _MARKS.split(line)]
    words: list[str] = []
    numbers: list[int] = []
    name_place = 0
    for field in filter(None, fields):
        parts = field.split()
        amount = sum(map(len, map(_numbers_in, parts)))
        # Between separators, `class 1` is a name, but `road 128 64 128` is not.
        is_name = amount < min(3, len(parts)) and sum(map(_amount_alone, fields)) >= 3
        # A later text is a remark, such as the parts that CVAT lists.
        has_name = bool(words)
        for part in [field] if is_name else parts:
            if found := _numbers_in(part):
                numbers += found
            elif not has_name:
                name_place = name_place if words else len(numbers)
                words.append(part.strip("\"'"))
    return _Line(" ".join(words), numbers, name_place)


def _numbers_in(word: str) -> list[int]:
    return [int(float(word))] if _NUMBER.fullmatch(word) else list(hex_colour(word) or ())


def _amount_alone(field: str) -> int:
    """How many numbers a field holds, if it holds nothing else."""
    found = list(map(_numbers_in, field.split()))
    return sum(map(len, found)) if all(found) else 0


def _require_headings(above: list[tuple[int, str]], path: Path) -> None:
    """The line above the first colour must be a header, and not a class that lacks its colour."""
    for number, line in above[-1:]:
        words = re.findall("[a-z]+", line.lower())
        if not _HEADER.search(line):
            raise _unclear(path, number)
        order = "".join(_CHANNELS.get(word, "") for word in words)
        if "bgr" in words or (len(order) == 3 and order != "rgb"):
            raise InputError(
                f"{path}, line {number}: put the colours' columns in the order red, green, blue."
            )


def _id_column(lines: list[_Line], path: Path) -> int | None:
    """Which of four numbers is the id: the first or the last. None where there is no id."""
    if len(lines[0].numbers) == 3:
        return None
    if lines[0].name_place in (1, 3):
        return 0 if lines[0].name_place == 1 else 3
    first, last = ([line.numbers[column] for line in lines] for column in (0, 3))
    if set(last) == {255}:
        # Opacity.
        return None
    counts_up = [ids[0] in (0, 1) and ids == sorted(set(ids)) for ids in (first, last)]
    if counts_up[0] and counts_up[1] and first[-1] != last[-1]:
        return 0 if first[-1] < last[-1] else 3
    if counts_up[0] != counts_up[1]:
        return 0 if counts_up[0] else 3
    raise InputError(
        f"{path}: it is unclear which of the four numbers is the class id. Put the id before the "
        "name and the colour after it, such as `0 road 128 64 128`."
    )


def _unclear(path: Path, number: int) -> InputError:
    return InputError(
        f"{path}, line {number}: every class needs a name and a colour, and all or none an id, "
        "such as `road 128 64 128` or `0 road #804080`."
    )
