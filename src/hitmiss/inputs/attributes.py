"""One fact about each image, such as its camera or the weather, to group results by."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np

from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import normalize_name
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.origin import PathLike

_RANGES = 5
_MAX_WHOLE_VALUES = 20
"""Up to this many whole numbers are taken for names, such as those of cameras."""
_ID = re.compile(r"(?i:(?:\A|[\W_])(?:id|no|code))\.?\Z|[a-z]I[Dd]\Z|号\Z")
_NUMBER = re.compile(r"[-+]?(?!0\d)(?:\d{1,18}[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
_MISSING = ("nan", "na", "n/a", "null", "none", "-")

_Column: TypeAlias = tuple[Categorical, Iterable[str], SourceLocation]
"""The images, the value of each, and where each stands."""


class _Document(msgspec.Struct):
    images: list[dict[str, Any]]


def read_image_attribute(path: PathLike, attribute: str, encoding: str = "utf-8") -> dict[Key, str]:
    """Map image id or file name to value, from a table or the `images` of a COCO document.

    Images without a value are left out.
    """
    path = Path(path)
    is_json = path.name.lower().endswith((".json", ".json.gz"))
    images, texts, place = (_from_coco if is_json else _from_table)(path, attribute, encoding)
    values: dict[Key, str] = {}
    for row, (image, value) in enumerate(
        zip(images.decode().tolist(), map(normalize_name, texts), strict=True)
    ):
        if value and values.setdefault(image, value) != value:
            raise InputError(
                "{place}: the image {image!r} has both {first!r} and {second!r} as its "
                "{attribute!r}. Give each image one value.",
                place=place(row),
                image=image,
                first=values[image],
                second=value,
                attribute=attribute,
            )
    return values


def in_ranges(values: Iterable[str | None], attribute: str) -> dict[str, str]:
    """Give each value of a measurement the name of its range, in rising order.

    Few values, words and ids are no measurement, and give an empty dict.

    >>> sorted(set(in_ranges([f"{n}.5" for n in range(10)], "depth").values()))[:2]
    ['0.5 to 1.5', '2.5 to 3.5']
    """
    texts = [text for text in values if text and text.lower() not in _MISSING]
    if _ID.search(attribute) or not all(map(_NUMBER.fullmatch, distinct := set(texts))):
        return {}
    number_of = {text: float(text.replace(",", ".")) for text in distinct}
    numbers = np.sort([number_of[text] for text in texts])
    are_whole = all(number.is_integer() for number in number_of.values())
    if len(set(number_of.values())) <= (_MAX_WHOLE_VALUES if are_whole else _RANGES):
        return {}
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
    rising = sorted(distinct, key=number_of.__getitem__)
    ranges = np.searchsorted(lows, [number_of[text] for text in rising], "right") - 1
    return {text: names[position] for text, position in zip(rising, ranges.tolist(), strict=True)}


def _from_coco(path: Path, attribute: str, encoding: str) -> _Column:
    images = decode_document(read_text(path, encoding), _Document, path).images
    records = [_flattened(image) for image in images]
    if not any(attribute in record for record in records):
        fields = dict.fromkeys(field for record in records for field in record)
        raise InputError(
            "{path}: no image has the field {attribute!r}. They have {fields}.",
            path=path,
            attribute=attribute,
            fields=format_some(fields, 20),
        )

    def place(row: int) -> str:
        return Message("{path}, the id of image {number}", path=path, number=row + 1)

    ids = encode([record.get("id") for record in records], "id", place)
    values = (record.get(attribute) for record in records)
    return ids, ("" if value is None else str(value) for value in values), place


def _flattened(image: dict[str, Any]) -> dict[str, Any]:
    """Lift nested fields to the top. Roboflow keeps a user's fields one level down."""
    nested = (fields for fields in image.values() if isinstance(fields, dict))
    return {name: value for fields in (*nested, image) for name, value in fields.items()}


def _from_table(path: Path, attribute: str, encoding: str) -> _Column:
    from hitmiss.formats.detection.table import IMAGE_IDS, IMAGE_NAMES
    from hitmiss.formats.tables import read_sheet

    aliases = (*IMAGE_NAMES, *IMAGE_IDS, "id", "name")
    sheet = read_sheet(path, encoding, expected=(*aliases, attribute))
    images = sheet.keys(sheet.require(*aliases))
    return images, sheet.texts(sheet.require(attribute)), sheet.origin.place
