"""One fact about each sample, such as its site, to group results by."""

from pathlib import Path
from typing import NamedTuple

from hitmiss.base.arrays import Array
from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.base.name_pairs import NameList, values_by_key
from hitmiss.formats.classification.pairing import column_with_ids
from hitmiss.formats.classification.roles import KNOWN, Roles, TableOptions
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.formats.tables.cells import key_of


class Attribute(NamedTuple):
    values: list[str | None]
    is_by_id: bool
    """Whether there is a value for each of the given ids. Otherwise there is one for each row."""


def read_attribute(
    path: Path, attribute: str, ids: Array | None, options: TableOptions
) -> Attribute:
    """By id where both have ids, and otherwise row by row."""
    sheet = read_sheet(path, options.encoding, expected=[*KNOWN, attribute])
    column = sheet.require(attribute)
    values = [text or None for text in sheet.texts(column)]
    if ids is None or not len(ids):
        return Attribute(values, is_by_id=False)
    roles, id_texts = Roles(sheet, options), list(map(str, ids.tolist()))
    # The samples' own table is the usual one, and its ids need no reading as keys.
    if any(sheet.texts(name) == id_texts for name in roles.id_columns()[:1]):
        return Attribute(values, is_by_id=True)
    wanted = list(map(key_of, id_texts))
    if (id_column := _id_column(roles, wanted)) is None:
        return Attribute(values, is_by_id=False)
    listed = _keys(sheet, id_column)
    if listed == wanted:
        return Attribute(values, is_by_id=True)
    value_of: dict[Key, str | None] = {}
    for row, (key, value) in enumerate(zip(listed, values, strict=True)):
        if value_of.setdefault(key, value) != value:
            raise InputError(f"{sheet.place(column, row)}: {key!r} had another value before.")
    known = NameList(dict.fromkeys(wanted), "the result")
    value_of = values_by_key(known, value_of, str(path), "sample")
    return Attribute([value_of.get(key) for key in wanted], is_by_id=True)


def _id_column(roles: Roles, wanted: list[Key]) -> str | None:
    """Of those named as ids, the one that fits best; but better, any that holds the names."""
    fits = {
        name: len(set(_keys(roles.sheet, name)).intersection(wanted)) for name in roles.id_columns()
    }
    best = max(fits, key=fits.__getitem__, default=None)
    if best is not None and (fits[best] or roles.options.id_column):
        return best
    return column_with_ids(roles.sheet, [*fits, *roles.free()], wanted) or best


def _keys(sheet: Sheet, column: str) -> list[Key]:
    return list(map(key_of, sheet.texts(column)))
