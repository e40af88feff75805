"""Class names with their colours, and colour-coded maps as labels."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hitmiss.base.arrays import Array
from hitmiss.base.errors import InputError, sample
from hitmiss.base.options import option, option_name
from hitmiss.base.spellings import plain_text
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.io.json_records import decode_document
from hitmiss.formats.io.suffixes import YAML_SUFFIXES
from hitmiss.formats.names import read_names
from hitmiss.formats.segmentation.colour_lines import ColouredClass, classes_in_lines, hex_colour
from hitmiss.formats.segmentation.strips import strips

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
            f"{where}: the class ids {sample(texts)} are no values that a label map can hold. Give "
            "each name its whole number, or its colour."
        )
    return ClassNames({int(value): plain_text(name) for value, name in names.items()}, {})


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
    return ClassNames({value: plain_text(name) for value, name in names.items()}, colours)
