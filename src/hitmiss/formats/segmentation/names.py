"""The names of a label map's values, which may come with a colour for each class."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import option_name
from hitmiss.base.names import normalize_name
from hitmiss.formats.class_names import (
    DOCUMENT_SUFFIXES,
    find_header,
    names_by_id,
    parse_document,
    read_names,
    suffix_of,
)
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.origin import place_in
from hitmiss.formats.tables import read_sheet

Colours: TypeAlias = Mapping[int, int]
"""A colour as 0xRRGGBB, to its class's value."""

BACKGROUND = re.compile(r"_*(back.?ground|bg|背景)_*", re.IGNORECASE)

_NAME_FIELDS = ("name", "class_name", "label", "class", "title", "类别", "名称")
_ID_FIELDS = ("id", "class_id", "index", "value", "编号")
_COLOUR_FIELDS = ("color", "colour", "rgb", "hex", "颜色")
_COLOUR_HEADING = re.compile(r"\b(r|red|colou?r|rgb|hex|颜色)\b", re.IGNORECASE)
_YAML_COLOUR = re.compile(r"""^[^#\n]+: (\[|["']#)""", re.MULTILINE)
_LIST_FIELDS = ("classes", "labels", "categories", "names")
_VALUE = re.compile(r"-?\d{1,9}")
_CHANNEL = re.compile(r"(-?\d{1,9})(\.0)?")
_HEX = re.compile(r"#[0-9a-fA-F]{6}")

_NUMBER = re.compile(r"-?\d{1,9}(\.0+)?")
_SEPARATORS = re.compile(r"""[\t,;:|，；：]|(?<![^\W\d])[()\[\]](?![^\W\d])""")
_CHANNEL_LETTERS = {"r": "r", "red": "r", "g": "g", "green": "g", "b": "b", "blue": "b"}
_HEADER = re.compile(
    r"colou?r|rgb|bgr|hex|\br(ed)?\b.*\b(g|green|b|blue)\b|\bb(lue)?\W+g|色|红", re.IGNORECASE
)
_LONGEST_LINE = 1000


class ClassNames(NamedTuple):
    """The classes that the user named."""

    names: dict[int, str]
    """By the value that a map holds for the class."""
    colours: dict[int, int]
    regions: dict[str, list[Key]] | None = None
    ignored: list[Key] | None = None
    """Like the regions, only nnU-Net's dataset.json has it. The options take both over."""


class _ColouredClass(NamedTuple):
    value: int
    name: str
    colour: tuple[int, ...]


def read_class_names(source: Any, encoding: str = "utf-8") -> ClassNames:
    """Read any list of names that the other tasks take, or one that gives each class a colour.

    >>> read_class_names({"sky": (0, 0, 255), "road": "#000010"})[:2]
    ({0: 'sky', 1: 'road'}, {255: 0, 16: 1})
    """
    is_file = isinstance(source, str | os.PathLike)
    name = str(source) if is_file else option_name("names")
    classes = _read_file(Path(source), encoding) if is_file else _read_document(source, name)
    if classes:
        return _to_class_names(classes, name)
    names = read_names(source, encoding)
    if texts := [value for value in names if not _VALUE.fullmatch(str(value))]:
        raise InputError(
            "{source}: the class ids {ids} are no values that a label map can hold. Give each name "
            "its whole number, or its colour.",
            source=name,
            ids=format_some(texts),
        )
    return ClassNames({int(value): normalize_name(text) for value, text in names.items()}, {})


def as_bgr(colours: Colours) -> dict[int, int]:
    """Exchange red and blue, as OpenCV does."""
    return {int.from_bytes(one.to_bytes(3), "little"): value for one, value in colours.items()}


def _read_file(path: Path, encoding: str) -> list[_ColouredClass]:
    text = read_text(path, encoding)
    suffix, header = suffix_of(text, path), find_header(text)
    if not path.suffix and _YAML_COLOUR.search(text):
        suffix = ".yaml"
    if suffix in DOCUMENT_SUFFIXES:
        return _read_document(parse_document(text, path, suffix), str(path))
    if header and not _HEADER.search(header):
        return []
    is_table = suffix in (".csv", ".tsv") and _COLOUR_HEADING.search(text[:2000])
    return (_read_table(path, encoding) if is_table else []) or _read_lines(text, path)


def _read_table(path: Path, encoding: str) -> list[_ColouredClass]:
    """Read a table by its header, or nothing if that names no classes and colours."""
    sheet = read_sheet(path, encoding, expected=(*_NAME_FIELDS, *_COLOUR_FIELDS, *"rgb"))
    channels = [sheet.find(word[0], word) or "" for word in ("red", "green", "blue")]
    name, colour = sheet.find(*_NAME_FIELDS), sheet.find(*_COLOUR_FIELDS)
    if name is None or not (colour or all(channels)):
        return []
    colours: Iterable[Any]
    if all(channels):
        colours = np.column_stack(list(map(sheet.numbers, channels))).tolist()
    else:
        colours = (
            _hex_colour(text) or re.findall(r"[-.\w]+", text) for text in sheet.texts(colour or "")
        )
    column = sheet.find(*_ID_FIELDS)
    values = [None] * len(sheet) if column is None else sheet.keys(column).decode().tolist()
    entries = zip(values, sheet.texts(name), colours, strict=True)
    return _complete_classes(
        [(value, text, _parse_colour(one)) for value, text, one in entries], str(path)
    )


def _read_document(document: Any, source: str) -> list[_ColouredClass]:
    """Read name to colour, colour to name, or records with both. Without colours, nothing."""
    if isinstance(document, Mapping):
        inner = (document.get(field) for field in _LIST_FIELDS)
        lists = (one for one in inner if isinstance(one, list | dict) and not _parse_colour(one))
        document = next(lists, document)
    entries: Iterable[Iterable[Any]] = ()
    if isinstance(document, Mapping):
        entries = (
            (None, name, key) if _parse_colour(key) else (None, key, name)
            for key, name in document.items()
        )
    elif isinstance(document, list | tuple) and all(isinstance(one, Mapping) for one in document):
        entries = map(_record_fields, document)
    found = [(value, name, _parse_colour(colour)) for value, name, colour in entries]
    return _complete_classes(found, source) if any(colour for *_, colour in found) else []


def _complete_classes(found: Iterable[tuple[Any, Any, Any]], source: str) -> list[_ColouredClass]:
    """Check each class's value, name and colour. A value of None is the class's position."""
    classes = []
    for position, (value, name, colour) in enumerate(found):
        value = position if value is None else value
        has_name = isinstance(name, str | int) and name != ""
        if colour is None or not has_name or not _VALUE.fullmatch(str(value)):
            raise InputError(
                "{source}: class {number} ({name!r:.80}) needs a name and a colour, such as "
                '[128, 64, 128] or "#804080". An id must be a whole number.',
                source=source,
                number=position + 1,
                name=name,
            )
        classes.append(_ColouredClass(int(value), str(name), colour))
    return classes


def _record_fields(record: Mapping[Any, Any]) -> Iterator[Any]:
    """Yield a record's id, name and colour, or None for one that it lacks."""
    for keys in _ID_FIELDS, _NAME_FIELDS, _COLOUR_FIELDS:
        yield next((record[key] for key in keys if key in record), None)


def _parse_colour(given: Any) -> tuple[int, ...] | None:
    if isinstance(given, str):
        return _hex_colour(given)
    if isinstance(given, Mapping) or not np.iterable(given) or len(channels := list(given)) != 3:
        return None
    found = [_CHANNEL.fullmatch(str(one)) for one in channels]
    return tuple(int(one[1]) for one in found if one) if all(found) else None


def _hex_colour(text: str) -> tuple[int, ...] | None:
    return tuple(bytes.fromhex(text[1:])) if _HEX.fullmatch(text) else None


def _to_class_names(classes: list[_ColouredClass], source: str) -> ClassNames:
    """Index the classes. A class may have several colours, but a colour only one class."""
    names: dict[Any, str] = names_by_id(((one.value, one.name) for one in classes), "class", source)
    colours: dict[int, int] = {}
    for value, name, channels in classes:
        if not all(0 <= channel < 256 for channel in channels):
            raise InputError(
                "{source}: {name!r} has the colour {colour}. Use 0 to 255.",
                source=source,
                name=name,
                colour=channels,
            )
        colour = int.from_bytes(bytes(channels))
        if colours.setdefault(colour, value) != value:
            raise InputError(
                "{source}: {first!r} and {second!r} both have the colour {colour}. Give each class "
                "its own, or list the names without colours.",
                source=source,
                first=names[colours[colour]],
                second=name,
                colour=" ".join(map(str, channels)),
            )
    return ClassNames({value: normalize_name(name) for value, name in names.items()}, colours)


# Lines such as `road 128 64 128`, in any order and with any separator.


class _Line(NamedTuple):
    name: str
    numbers: list[int]
    """The colour's three, and perhaps one before or after them."""
    name_place: int
    """How many of the numbers stand before the name."""


def _read_lines(text: str, path: Path) -> list[_ColouredClass]:
    r"""Read a class from each line, or none if no line has a colour. Ids default to 0, 1...

    >>> _read_lines("name,r,g,b\nsky,0,0,255", Path("classes.csv"))
    [_ColouredClass(value=0, name='sky', colour=(0, 0, 255))]
    """
    lines: list[_Line] = []
    above: list[tuple[int, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        parsed = _parse_line(line[:_LONGEST_LINE].strip())
        if not (parsed.name or parsed.numbers):
            continue
        if len(parsed.numbers) < 3 and not lines:
            above.append((number, line))
            continue
        first = lines[0] if lines else parsed
        if not parsed.name or len(parsed.numbers) != len(first.numbers) or len(first.numbers) > 4:
            raise _unclear_line(path, number)
        lines.append(parsed)
    if not lines:
        return []
    _require_header(above, path)
    column = _id_column(lines, path)
    return [
        _ColouredClass(
            position if column is None else line.numbers[column],
            line.name,
            tuple(line.numbers[1:] if column == 0 else line.numbers[:3]),
        )
        for position, line in enumerate(lines)
    ]


def _parse_line(line: str) -> _Line:
    if line.startswith("#") and not _HEX.match(line):
        return _Line("", [], 0)
    fields = [field.strip(" \"'") for field in _SEPARATORS.split(line)]
    words: list[str] = []
    numbers: list[int] = []
    name_place = 0
    for field in filter(None, fields):
        parts = field.split()
        amount = sum(map(len, map(_numbers_in, parts)))
        # Between separators, `class 1` is a name, but `road 128 64 128` is not.
        is_name = amount < min(3, len(parts)) and sum(map(_count_bare_numbers, fields)) >= 3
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
    return [int(float(word))] if _NUMBER.fullmatch(word) else list(_hex_colour(word) or ())


def _count_bare_numbers(field: str) -> int:
    """Count the numbers of a field, if it holds nothing else."""
    found = list(map(_numbers_in, field.split()))
    return sum(map(len, found)) if all(found) else 0


def _require_header(above: list[tuple[int, str]], path: Path) -> None:
    """Refuse a line above the first colour that is no header: it is a class without a colour."""
    for number, line in above[-1:]:
        words = re.findall("[a-z]+", line.lower())
        if not _HEADER.search(line):
            raise _unclear_line(path, number)
        order = "".join(_CHANNEL_LETTERS.get(word, "") for word in words)
        if "bgr" in words or (len(order) == 3 and order != "rgb"):
            raise InputError(
                "{place}: put the colours' columns in the order red, green, blue.",
                place=place_in(path, "line", number),
            )


def _id_column(lines: list[_Line], path: Path) -> int | None:
    """Say which of four numbers is the id: the first or the last. None where there is no id."""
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
        "{path}: it is unclear which of the four numbers is the class id. Put the id before the "
        "name and the colour after it, such as `0 road 128 64 128`.",
        path=path,
    )


def _unclear_line(path: Path, number: int) -> InputError:
    return InputError(
        "{place}: every class needs a name and a colour, and all or none an id, such as "
        "`road 128 64 128` or `0 road #804080`.",
        place=place_in(path, "line", number),
    )
