"""One fact about each image, such as its camera or the weather, to group results by."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from hitmiss.base.categorical import Key, to_key
from hitmiss.base.errors import InputError, format_some
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.origin import PathLike


class _Document(msgspec.Struct):
    images: list[dict[str, Any]]


def read_image_attribute(path: PathLike, attribute: str, encoding: str = "utf-8") -> dict[Key, str]:
    """Image id or file name to value, from a table or from the `images` of a COCO document.

    Images without a value are left out.
    """
    path = Path(path)
    is_json = path.name.lower().endswith((".json", ".json.gz"))
    values: dict[Key, str] = {}
    for place, image, value in (_from_coco if is_json else _from_table)(path, attribute, encoding):
        if value and values.setdefault(image, value) != value:
            raise InputError(
                f"{place}: the image {image!r} has both {values[image]!r} and {value!r} as its "
                f"{attribute!r}. Give each image one value."
            )
    return values


def _from_coco(path: Path, attribute: str, encoding: str) -> Iterator[tuple[str, Key, str]]:
    images = decode_document(read_text(path, encoding), _Document, path).images
    records = [_flattened(image) for image in images]
    if not any(attribute in record for record in records):
        fields = dict.fromkeys(field for record in records for field in record)
        raise InputError(
            f"{path}: no image has the field {attribute!r}. They have {format_some(fields, 20)}."
        )
    for number, record in enumerate(records, 1):
        place, value = f"{path}, image {number}", record.get(attribute)
        try:
            image = to_key(record.get("id"))
        except ValueError as cause:
            raise InputError(f"{place}: as its id, {cause}") from None
        yield place, image, "" if value is None else str(value).strip()


def _flattened(image: dict[str, Any]) -> dict[str, Any]:
    """Roboflow keeps a user's fields one level down."""
    nested = (fields for fields in image.values() if isinstance(fields, dict))
    return {name: value for fields in (*nested, image) for name, value in fields.items()}


def _from_table(path: Path, attribute: str, encoding: str) -> Iterator[tuple[str, Key, str]]:
    from hitmiss.formats.detection.table import IMAGE_IDS, IMAGE_NAMES
    from hitmiss.formats.tables import read_sheet

    aliases = (*IMAGE_NAMES, *IMAGE_IDS, "id", "name")
    sheet = read_sheet(path, encoding, expected=(*aliases, attribute))
    images = sheet.keys(sheet.require(*aliases)).decode().tolist()
    values = sheet.texts(sheet.require(attribute))
    return zip(map(sheet.origin.place, range(len(sheet))), images, values, strict=True)
