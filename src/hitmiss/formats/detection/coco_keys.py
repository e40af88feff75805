"""Which keys COCO's records have, and which others hold their score or their rotated box."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.errors import InputError, format_some
from hitmiss.formats.detection.columns import Preview, ReadOptions
from hitmiss.formats.detection.fields import field_of, parse_fields, require_keys
from hitmiss.geometry.shapes import GEOMETRIES

ROTATED_KEYS = ("poly", "rbox", "obb")
ANGLED_BOX = "bbox of five"
"""Stands among the fields where `bbox` has an angle."""

_GEOMETRY_OF = {"segmentation": "mask", "keypoints": "keypoints"} | dict.fromkeys(
    ROTATED_KEYS, "rotated"
)
_FILLED_FIELD = re.compile(rf'"({"|".join(_GEOMETRY_OF)})"\s*:\s*(?:\{{|[\[\s]+[-\d])')
_QUADRILATERAL = re.compile(
    r'"segmentation"\s*:[\[\s]+(?:[-+.\deE]+\s*,\s*){7}[-+.\deE]+\s*\](?!\s*,\s*\[)'
)
_TURNED = re.compile(r'"rotation"\s*:\s*-?[0.]*[1-9]')
_JOINTS = re.compile(r'"keypoints"\s*:\s*\[\s*[-\d]([^]]*)')
_ROTATED_NAME = re.compile(r"(?!.*3d).*(box|obb|poly|quad|corner|rotat|orient)", re.IGNORECASE)
_USUAL_KEYS = ("id", "image_id", "category_id", "bbox", "area", "iscrowd", "ignore", *_GEOMETRY_OF)
_KEY_OF_FIELD = {"score": "score", "box": "bbox"}
_SAMPLED_RECORDS = 100
_LONG = 1 << 16


class RecordKeys(NamedTuple):
    """What the first records hold, which decides how all are read."""

    fields: frozenset[str]
    """By COCO's own names."""
    written: dict[str, str]
    """Those of COCO's names that the records have under another."""
    preview: Preview | None = None
    """None if there are no records."""

    def for_settings(self) -> dict[str, str] | None:
        named = self.written.items()
        return {"score" if name == "score" else "box": key for name, key in named} or None


def keys_in_text(start: str, name: str, options: ReadOptions) -> RecordKeys:
    """Judge by the start of a text of records. `name` is its file."""
    first = {}
    with suppress(ValueError, RecursionError):
        first = json.JSONDecoder().raw_decode(start, start.index("{"))[0]
    usual = [key for key in ("bbox", "file_name") if f'"{key}"' in start]
    if not first and not options.predictions:
        # A very long mask may stand before it.
        usual.append("bbox")
    filled = Counter(_FILLED_FIELD.findall(start))
    keys = _with_other_keys({*usual, *filled}, first, name, options)
    # The last record may be cut short.
    quadrilaterals = len(_QUADRILATERAL.findall(start))
    are_quadrilaterals = quadrilaterals >= max(filled["segmentation"] - (len(start) > _LONG), 1)
    joints = _JOINTS.search(start)
    return _with_preview(
        keys,
        filled,
        start.count('"category_id"'),
        are_quadrilaterals or bool(_TURNED.search(start)),
        (joints[1].count(",") + 1) // 3 if joints else 0,
        options,
    )


def keys_in_records(records: Sequence[Any], name: str, options: ReadOptions) -> RecordKeys:
    """Judge by some of the records in memory. `name` is their side."""
    step = max(len(records) // _SAMPLED_RECORDS, 1)
    first = [record for record in records[::step] if isinstance(record, Mapping)]
    filled = Counter(
        key
        for key in ("bbox", "file_name", *_GEOMETRY_OF)
        for record in first
        if _is_filled(record.get(key))
    )
    keys = _with_other_keys(set(filled), first[0] if first else {}, name, options)
    quadrilaterals = sum(_count(record.get("segmentation")) == 8 for record in first)
    is_turned = any(rotation_in(record.get("attributes")) for record in first)
    return _with_preview(
        keys,
        filled,
        len(first),
        quadrilaterals >= max(filled["segmentation"], 1) or is_turned,
        max((_count(record.get("keypoints")) for record in first), default=0) // 3,
        options,
    )


def rotation_in(attributes: Any) -> float:
    """Give the degrees among a record's attributes. CVAT writes the box from before that turn."""
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else None
    return degrees if isinstance(degrees, int | float) else 0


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
    require_keys(name, written.values() if record else (), record)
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


def _with_preview(
    keys: RecordKeys,
    filled: Mapping[str, int],
    records: int,
    is_rotated: bool,
    joints: int,
    options: ReadOptions,
) -> RecordKeys:
    """Add what most records have. `filled` counts the records that have each key."""
    common = {key for key in keys.fields if 2 * filled.get(key, records) > records}
    geometries = {*other_geometries(common), *["box"] * ("bbox" in common)}
    if is_rotated or ANGLED_BOX in common or options.box_format in GEOMETRIES["rotated"].layouts:
        geometries.add("rotated")
    return keys._replace(preview=Preview(frozenset(geometries), (joints, 0)) if records else None)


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
