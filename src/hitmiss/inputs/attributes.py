"""One fact about each image, such as its camera or the weather, to group results by."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from hitmiss.base.categorical import Categorical, Key, SourceLocation, encode
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.base.names import normalize_name
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.origin import PathLike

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
