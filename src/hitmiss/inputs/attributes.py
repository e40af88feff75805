"""Facts about each image, such as its camera or the weather, to group and search results by."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np

from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import normalize_name
from hitmiss.formats.detection.fields import usual_names
from hitmiss.formats.io.json_files import read_without
from hitmiss.formats.tables import read_sheet
from hitmiss.inputs.images import KeyList, values_by_key

_RANGES = 5
_MAX_WHOLE_VALUES = 20
"""Up to this many whole numbers are taken for names, such as those of cameras."""
_ID = re.compile(r"(?i:(?:\A|[\W_])(?:id|no|code))\.?\Z|[a-z]I[Dd]\Z|号\Z")
_NUMBER = re.compile(r"[-+]?(?!0\d)(?:\d{1,18}\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?")
_IN_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_JSON = re.compile(r"(?i)\.json(?:\.gz)?\Z")
_MISSING = ("nan", "na", "n/a", "null", "none", "-")
_NO_ATTRIBUTES = ("id", "file_name", "width", "height")

_Columns: TypeAlias = tuple[Categorical, dict[str, list[str]], SourceLocation]
"""The images, each attribute's value for each, and where each stands."""


class _Document(msgspec.Struct):
    images: list[dict[str, Any]]


def read_image_attributes(
    source: Any,
    known: KeyList,
    rename: Callable[[Key], Key],
    encoding: str,
    skip: Collection[str] = (),
    only: str | None = None,
) -> dict[str, list[str | None]]:
    """Give each known image its attributes, from a table or the `images` of a COCO document.

    `rename` spells names as the known ones are. A column in which one image has several values is
    about its objects. It is left out, or refused if it is the `only` one wanted.
    """
    is_json = isinstance(source, str | os.PathLike) and _JSON.search(str(source))
    images, columns, place = (_from_coco if is_json else _from_table)(source, only, encoding)
    keys, by_name = list(map(rename, images.decode().tolist())), {}
    for name, texts in columns.items():
        if only is None and (name in (*skip, *_NO_ATTRIBUTES) or not can_group(texts, name)):
            continue
        values = by_name[name] = dict[Key, str]()
        for row, (key, text) in enumerate(zip(keys, map(normalize_name, texts), strict=True)):
            if not text or values.setdefault(key, text) == text:
                continue
            if only is None:
                del by_name[name]
                break
            raise InputError(
                "{place}: the image {image!r} has both {first!r} and {second!r} as its "
                "{attribute!r}. Give each image one value.",
                place=place(row),
                image=key,
                first=values[key],
                second=text,
                attribute=name,
            )
    records = {key: [values.get(key) for values in by_name.values()] for key in keys}
    name = str(source) if isinstance(source, str | os.PathLike) else "attributes"
    found, unknown = values_by_key(known, records, name), [None] * len(by_name)
    rows = [found.get(key, unknown) for key in known.keys]
    return {name: [row[column] for row in rows] for column, name in enumerate(by_name)}


def can_group(texts: Collection[str], attribute: str) -> bool:
    """Whether some values repeat, or all are measurements. Those of an id or a path are not."""
    return len(set(texts)) < len(texts) or bool(as_numbers(texts, attribute))


def as_numbers(values: Iterable[str | None], attribute: str) -> dict[str, float]:
    """Give each value of a measurement its number.

    Few values, words and ids are no measurement, and give an empty dict.
    """
    distinct = {text for text in set(values) if text and text.lower() not in _MISSING}
    # Beside 950 or 1,250.5, the comma in 1,250 marks thousands.
    are_grouped = all(_IN_THOUSANDS.fullmatch(text) for text in distinct if "," in text)
    are_alike = all(text.count(",") == 1 and "." not in text for text in distinct)
    comma = "" if are_grouped and not are_alike else "."
    plain = {text: text.replace(",", comma) for text in distinct}
    if _ID.search(attribute) or not all(map(_NUMBER.fullmatch, plain.values())):
        return {}
    number_of = {text: float(number) for text, number in plain.items()}
    are_whole = all(number.is_integer() for number in number_of.values())
    are_few = len(set(number_of.values())) <= (_MAX_WHOLE_VALUES if are_whole else _RANGES)
    return {} if are_few else number_of


def in_ranges(values: Collection[str | None], attribute: str) -> dict[str, str]:
    """Give each value of a measurement the name of its range, in rising order.

    Few values, words and ids are no measurement, and give an empty dict.

    >>> sorted(set(in_ranges([f"{n}.5" for n in range(10)], "depth").values()))[:2]
    ['0.5 to 1.5', '2.5 to 3.5']
    """
    if not (number_of := as_numbers(values, attribute)):
        return {}
    numbers = np.sort([number_of[text] for text in values if text in number_of])
    lows = np.unique(numbers[np.arange(_RANGES) * len(numbers) // _RANGES])
    highs = np.append(numbers[np.searchsorted(numbers, lows[1:]) - 1], numbers[-1])
    ends = np.unique([lows, highs])
    places = next((n for n in range(2, 17) if len(np.unique(ends.round(n))) == len(ends)), None)
    names = [
        " to ".join(
            np.format_float_positional(end, places, trim="-") for end in dict.fromkeys(pair)
        )
        for pair in zip(lows, highs, strict=True)
    ]
    rising = sorted(number_of, key=number_of.__getitem__)
    ranges = np.searchsorted(lows, [number_of[text] for text in rising], "right") - 1
    return {text: names[position] for text, position in zip(rising, ranges.tolist(), strict=True)}


def _from_coco(source: Any, attribute: str | None, encoding: str) -> _Columns:
    path = Path(source)
    images = read_without("annotations", path, encoding, _Document).images
    records = [_flattened(image) for image in images]
    fields = dict.fromkeys(field for record in records for field in record)
    if attribute is not None and attribute not in fields:
        raise InputError(
            "{path}: no image has the field {attribute!r}. They have {fields}.",
            path=path,
            attribute=attribute,
            fields=format_some(fields, 20),
        )

    def place(row: int) -> str:
        return Message("{path}, the id of image {number}", path=path, number=row + 1)

    ids = encode([record.get("id") for record in records], "id", place)
    # A nested field's own fields have been lifted.
    plain = dict.fromkeys(
        field for record in records for field in record if not isinstance(record[field], dict)
    )
    columns = {
        name: ["" if record.get(name) is None else str(record[name]) for record in records]
        for name in (plain if attribute is None else [attribute])
    }
    return ids, columns, place


def _flattened(image: dict[str, Any]) -> dict[str, Any]:
    """Lift nested fields to the top. Roboflow keeps a user's fields one level down."""
    nested = (fields for fields in image.values() if isinstance(fields, dict))
    return {name: value for fields in (*nested, image) for name, value in fields.items()}


def _from_table(source: Any, attribute: str | None, encoding: str) -> _Columns:
    aliases = (*usual_names(("image", "image_id")), "id", "name")
    sheet = read_sheet(source, encoding, expected=(*aliases, *filter(None, [attribute])))
    key = sheet.require(*aliases)
    names = [name for name in sheet.columns if name not in ("", key)]
    wanted = names if attribute is None else [attribute]
    columns = {name: sheet.texts(sheet.require(name)) for name in wanted}
    return sheet.keys(key), columns, sheet.origin.place
