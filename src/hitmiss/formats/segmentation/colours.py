"""Class names with their colours, and colour-coded maps as labels."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array, strips
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import option, option_name
from hitmiss.base.names import normalize_name
from hitmiss.formats.class_names import read_names
from hitmiss.formats.io.decoding import YAML_SUFFIXES, read_text
from hitmiss.formats.io.json_files import decode_document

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


Colours: TypeAlias = Mapping[int, int]
"""A colour as 0xRRGGBB, to its class's value."""

_NAME_FIELDS = ("name", "class_name", "label", "class", "title", "类别", "名称")
_ID_FIELDS = ("id", "class_id", "index", "value", "编号")
_COLOUR_FIELDS = ("color", "colour", "rgb", "hex", "颜色")
_COLOUR_HEADING = re.compile(r"\b(r|red|colou?r|rgb|hex|颜色)\b", re.IGNORECASE)
_LIST_FIELDS = ("classes", "labels", "categories", "names")
_VALUE = re.compile(r"-?\d{1,9}")
_CHANNEL = re.compile(r"(-?\d{1,9})(\.0)?")


class ClassNames(NamedTuple):
    names: dict[int, str]
    """By the value that a map holds for the class."""
    colours: dict[int, int]


def read_class_names(source: Any, encoding: str = "utf-8") -> ClassNames:
    """Any list of names that the other tasks take, or one that gives each class a colour.

    >>> read_class_names({"sky": (0, 0, 255), "road": "#000010"})
    ClassNames(names={0: 'sky', 1: 'road'}, colours={255: 0, 16: 1})
    """
    is_file = isinstance(source, str | os.PathLike)
    where = str(source) if is_file else option_name("names")
    classes = _in_file(Path(source), encoding) if is_file else _in_document(source, where)
    if classes:
        return _checked(classes, where)
    names = read_names(source, encoding)
    if texts := [value for value in names if not _VALUE.fullmatch(str(value))]:
        raise InputError(
            f"{where}: the class ids {format_some(texts)} are no values that a label map can hold. "
            "Give each name its whole number, or its colour."
        )
    return ClassNames({int(value): normalize_name(name) for value, name in names.items()}, {})


def labels_of_colours(pixels: Array, colours: Colours, place: str) -> Array:
    """For bytes of (height, width, 3 or 4). With no colours named, only grey can be read."""
    if pixels.shape[2] == 4 and np.ptp(pixels[..., 3]) and not np.ptp(pixels[..., :3]):
        raise InputError(
            f"{place}: has its mask only in its transparency. Save that channel as a grey PNG."
        )
    if not colours:
        return _grey(pixels, place)
    known = np.array(sorted(colours), np.uint32)
    values = np.array([colours[colour] for colour in known.tolist()])
    height, width = pixels.shape[:2]
    fits_a_byte = values.min() >= 0 and values.max() < 256
    labels = np.empty((height, width), np.uint8 if fits_a_byte else np.int32)
    for rows in strips(labels.shape):
        packed = _packed(pixels[rows])
        # One look-up serves a whole run of equal pixels.
        starts = np.flatnonzero(np.append(True, packed[1:] != packed[:-1]))
        nearest = np.searchsorted(known[:-1], packed[starts])
        if (unknown := known[nearest] != packed[starts]).any():
            index = int(starts[unknown.argmax()])
            y, x = divmod(index + rows.start * width, width)
            raise InputError(
                f"{place}: the pixel at x {x}, y {y} has the colour {_text(int(packed[index]))}, "
                f"which no class of {option_name('names')} has. Add it there, as red, green and "
                "blue. If edges were smoothed, save the map again without smoothing."
            )
        lengths = np.diff(starts, append=len(packed))
        labels[rows].ravel()[:] = np.repeat(values[nearest].astype(labels.dtype), lengths)
    return labels


def _grey(pixels: Array, place: str) -> Array:
    red = pixels[..., 0]
    if not (np.array_equal(red, pixels[..., 1]) and np.array_equal(red, pixels[..., 2])):
        raise InputError(
            f"{place}: is in colour, and holds no class numbers. If the colours stand for classes, "
            f"give {option('names')} a file with a line such as `road 128 64 128` for each."
        )
    return np.ascontiguousarray(red)


def _packed(pixels: Array) -> Array:
    packed = pixels[..., 0].astype(np.uint32, order="C")
    for channel in (1, 2):
        packed <<= 8
        packed |= pixels[..., channel]
    return packed.ravel()


def _text(colour: int) -> str:
    return " ".join(map(str, colour.to_bytes(3)))


def _in_file(path: Path, encoding: str) -> list[ColouredClass]:
    if path.suffix.lower() in YAML_SUFFIXES:
        from hitmiss.formats.io.yaml_files import read_yaml

        return _in_document(read_yaml(path, encoding), str(path))
    text = read_text(path, encoding)
    if path.suffix.lower() == ".json":
        return _in_document(decode_document(text, object, path), str(path))
    is_table = path.suffix.lower() in (".csv", ".tsv") and _COLOUR_HEADING.search(text[:2000])
    return (_in_table(path, encoding) if is_table else []) or classes_in_lines(text, path)


def _in_table(path: Path, encoding: str) -> list[ColouredClass]:
    """By the names of its columns. Empty if they are not those of classes and colours."""
    from hitmiss.formats.tables import read_sheet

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
            hex_colour(text) or re.findall(r"[-.\w]+", text) for text in sheet.texts(colour or "")
        )
    column = sheet.find(*_ID_FIELDS)
    values = [None] * len(sheet) if column is None else sheet.keys(column).decode().tolist()
    entries = zip(values, sheet.texts(name), colours, strict=True)
    return _classes([(value, text, _colour(one)) for value, text, one in entries], str(path))


def _in_document(document: Any, where: str) -> list[ColouredClass]:
    """Name to colour, colour to name, or records with both. Empty if it has no colours."""
    if isinstance(document, Mapping):
        inner = (document.get(field) for field in _LIST_FIELDS)
        lists = (one for one in inner if isinstance(one, list | dict) and not _colour(one))
        document = next(lists, document)
    entries: Iterable[tuple[Any, Any, Any]] = ()
    if isinstance(document, Mapping):
        entries = (
            (None, name, key) if _colour(key) else (None, key, name)
            for key, name in document.items()
        )
    elif isinstance(document, list | tuple) and all(isinstance(one, Mapping) for one in document):
        entries = (
            (
                _field(record, _ID_FIELDS),
                _field(record, _NAME_FIELDS),
                _field(record, _COLOUR_FIELDS),
            )
            for record in document
        )
    found = [(value, name, _colour(colour)) for value, name, colour in entries]
    return _classes(found, where) if any(colour for _value, _name, colour in found) else []


def _classes(found: Iterable[tuple[Any, Any, Any]], where: str) -> list[ColouredClass]:
    """From each class's value or None, its name and its colour."""
    classes = []
    for position, (value, name, colour) in enumerate(found):
        value = position if value is None else value
        if (
            colour is None
            or not isinstance(name, str | int)
            or name == ""
            or not _VALUE.fullmatch(str(value))
        ):
            raise InputError(
                f"{where}: class {position + 1} ({name!r:.80}) needs a name and a colour, such as "
                '[128, 64, 128] or "#804080". An id must be a whole number.'
            )
        classes.append(ColouredClass(int(value), str(name), colour))
    return classes


def _field(record: Mapping[Any, Any], fields: tuple[str, ...]) -> Any:
    return next((record[field] for field in fields if field in record), None)


def _colour(given: Any) -> tuple[int, ...] | None:
    if isinstance(given, str):
        return hex_colour(given)
    if isinstance(given, Mapping) or not np.iterable(given) or len(channels := list(given)) != 3:
        return None
    found = [_CHANNEL.fullmatch(str(one)) for one in channels]
    return tuple(int(one[1]) for one in found if one) if all(found) else None


def _checked(classes: list[ColouredClass], where: str) -> ClassNames:
    """A class may have several colours, but a colour only one class."""
    names: dict[int, str] = {}
    colours: dict[int, int] = {}
    for value, name, channels in classes:
        if not all(0 <= channel < 256 for channel in channels):
            raise InputError(f"{where}: {name!r} has the colour {channels}. Use 0 to 255.")
        if names.setdefault(value, name) != name:
            raise InputError(
                f"{where}: the class id {value} stands for both {names[value]!r} and {name!r}. "
                "Give each class an id of its own."
            )
        colour = int.from_bytes(bytes(channels))
        if colours.setdefault(colour, value) != value:
            raise InputError(
                f"{where}: {names[colours[colour]]!r} and {name!r} both have the colour "
                f"{_text(colour)}. Give each class its own, or list the names without colours."
            )
    return ClassNames({value: normalize_name(name) for value, name in names.items()}, colours)
