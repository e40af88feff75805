"""Which keys COCO's records have, and which others hold their score or their rotated box."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.errors import InputError, format_some
from hitmiss.formats.detection.columns import ReadOptions
from hitmiss.formats.detection.fields import field_of, parse_fields

ROTATED_KEYS = ("poly", "rbox", "obb")
ANGLED_BOX = "bbox of five"
"""Stands among the fields where `bbox` has an angle."""

_GEOMETRY_OF = {"segmentation": "mask", "keypoints": "keypoints"} | dict.fromkeys(
    ROTATED_KEYS, "rotated"
)
_FILLED_FIELD = re.compile(rf'"({"|".join(_GEOMETRY_OF)})"\s*:\s*(?:\{{|[\[\s]+[-\d])')
_ROTATED_NAME = re.compile(r"(?!.*3d).*(box|obb|poly|quad|corner|rotat|orient)", re.IGNORECASE)
_USUAL_KEYS = ("id", "image_id", "category_id", "bbox", "area", "iscrowd", "ignore", *_GEOMETRY_OF)
_KEY_OF_FIELD = {"score": "score", "box": "bbox"}
_SAMPLED_RECORDS = 100


class RecordKeys(NamedTuple):
    """What the first records hold, which decides how all are read."""

    fields: frozenset[str]
    """By COCO's own names."""
    written: dict[str, str]
    """Those of COCO's names that the records have under another."""

    def for_settings(self) -> dict[str, str] | None:
        named = self.written.items()
        return {"score" if name == "score" else "box": key for name, key in named} or None


def keys_in_text(start: str, name: str, options: ReadOptions) -> RecordKeys:
    """Judge by the start of a text of records. `name` is its file."""
    first = {}
    with suppress(ValueError, RecursionError):
        first = json.JSONDecoder().raw_decode(start, start.index("{"))[0]
    usual = (key for key in ("bbox", "file_name") if f'"{key}"' in start)
    return _with_other_keys({*usual, *_FILLED_FIELD.findall(start)}, first, name, options)


def keys_in_records(records: Sequence[Any], name: str, options: ReadOptions) -> RecordKeys:
    """Judge by the first records in memory. `name` is their side."""
    first = [record for record in records[:_SAMPLED_RECORDS] if isinstance(record, Mapping)]
    fields = {
        key
        for key in ("bbox", "file_name", *_GEOMETRY_OF)
        if any(_is_filled(record.get(key)) for record in first)
    }
    return _with_other_keys(fields, first[0] if first else {}, name, options)


def other_geometries(fields: Collection[str]) -> tuple[str, ...]:
    """List the geometries beside upright boxes that these fields hold."""
    return tuple(dict.fromkeys(kind for name, kind in _GEOMETRY_OF.items() if name in fields))


def user_keys(options: ReadOptions) -> dict[str, str] | None:
    """Give the user's keys by COCO's names, or None if it takes the reader of any JSON."""
    named = parse_fields(options)
    if not isinstance(named, dict) or not set(map(field_of, named)) <= _KEY_OF_FIELD.keys():
        return None
    return {_KEY_OF_FIELD[str(field_of(name))]: key for name, key in named.items()}


def _with_other_keys(
    fields: set[str], record: Mapping[str, Any], name: str, options: ReadOptions
) -> RecordKeys:
    """Take a key whose name says what it is. Ask where only its value does."""
    written = user_keys(options) or {}
    if missing := [key for key in written.values() if record and key not in record]:
        raise InputError(
            "{path}: no object has {key!r}. They have {keys}.",
            path=name,
            key=missing[0],
            keys=format_some(record, 30),
        )
    others = [key for key in record if isinstance(key, str) and key not in _USUAL_KEYS]
    if options.predictions and "score" not in record and "score" not in written:
        if named := [key for key in others if field_of(key) == "score"]:
            written["score"] = named[0]
        elif shares := [key for key in others if _is_share(record[key])]:
            raise _unread_key(name, "score", shares, options)
    if "bbox" in written:
        fields = {*fields.difference(ROTATED_KEYS), "bbox"}
    elif fields.isdisjoint(ROTATED_KEYS):
        # Corners leave no doubt about an angle's unit, so they come first.
        rotated = [key for count in (8, 5) for key in others if _count(record[key]) == count]
        has_corners = 8 in map(_count, (record.get("segmentation"), record.get("bbox")))
        if named := list(filter(_ROTATED_NAME.match, rotated)):
            fields.add("rbox")
            written |= {} if has_corners else {"rbox": named[0]}
        elif rotated and options.geometry == "rotated" and not has_corners:
            raise _unread_key(name, "box", rotated, options)
    if _count(record.get(written.get("bbox", "bbox"))) == 5:
        fields.add(ANGLED_BOX)
    return RecordKeys(frozenset(fields), written)


def _unread_key(name: str, field: str, keys: list[str], options: ReadOptions) -> InputError:
    return InputError(
        "{path}: the `{field}` that is needed may be under {keys}. Say which key holds it, as in "
        "{option}.",
        path=name,
        field=field,
        keys=format_some(keys),
        option=options.option("fields", f"{field}={keys[0][:80]}"),
    )


def _count(value: Any) -> int:
    """Count the numbers in a list or an array."""
    with suppress(TypeError, ValueError, OverflowError, RuntimeError):
        return 0 if isinstance(value, str | Mapping) else np.array(value, np.float64).size
    return 0


def _is_share(value: Any) -> bool:
    return isinstance(value, float | np.floating) and 0 <= float(value) <= 1


def _is_filled(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_filled, value))
    return value is not None and 0 not in getattr(value, "shape", ())
