"""A whole truth as plain values, for the pickle of an accumulator that was given one.

Fields are stored under their names, so `from_plain` must take every name that a release has used.
The states in tests/stored hold it to that.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.categorical import Categorical
from hitmiss.base.errors import InputWarning
from hitmiss.detection.packing import from_numbers, masks_from_bytes, masks_to_bytes, to_numbers
from hitmiss.formats.detection.columns import ImageLabels, ObjectColumns
from hitmiss.formats.origin import Origin
from hitmiss.geometry.shapes import Shapes

_KINDS: dict[str, Any] = {
    "ObjectColumns": ObjectColumns,
    "ImageLabels": ImageLabels,
    "Origin": Origin,
    "Coded": Categorical,
}
"""By the name under which each is stored."""
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}
_RENAMED_FIELDS = {"notices": "warnings"}
_ONLY_FOR_READING = ("keypoint_shape",)
_WHERE_IT_WAS_READ = ("origin", "source", "names_source", "image_folder", "warnings")


def to_plain(value: Any) -> Any:
    """What is not plain becomes a dict that says its `kind`."""
    if isinstance(value, Shapes):
        return _shapes_to_plain(value)
    if isinstance(value, InputWarning):
        return {"kind": "Notice", "fields": {"code": value.code, "message": str(value.message)}}
    if is_dataclass(value):
        stored = (field.name for field in fields(value) if field.name not in _ONLY_FOR_READING)
        content = {name: to_plain(getattr(value, name)) for name in stored}
        return {"kind": _KIND_NAMES[type(value)], "fields": content}
    if isinstance(value, Mapping):
        return {"kind": "mapping", "items": dict(value)}
    if isinstance(value, Path):
        return {"kind": "path", "text": str(value)}
    return tuple(map(to_plain, value)) if isinstance(value, tuple) else value


def from_plain(value: Any) -> Any:
    match value:
        case {"kind": "mapping", "items": items}:
            return items
        case {"kind": "path", "text": text}:
            return Path(text)
        case {"kind": "masks", "bytes": packed, "normalized": normalized}:
            return masks_from_bytes([packed], "truth, mask {}".format, normalized=normalized)
        case {"kind": "shapes", "numbers": numbers, "layout": layout, "skeleton": skeleton}:
            shapes: Any = from_numbers(numbers, layout)
            return replace(shapes, **skeleton) if shapes.geometry == "keypoints" else shapes
        case {"kind": "Notice", "fields": {"code": code, "message": message}}:
            return InputWarning(code, "{message}", message=message)
        case {"kind": kind, "fields": content}:
            values = {
                _RENAMED_FIELDS.get(name, name): from_plain(content[name]) for name in content
            }
            return _KINDS[kind](**values)
    return tuple(map(from_plain, value)) if isinstance(value, tuple) else value


def are_same(first: ObjectColumns | None, second: ObjectColumns | None) -> bool:
    """Ranks may read their copies of one truth from different folders."""
    return first is second or _equal(to_plain(first), to_plain(second))


def _shapes_to_plain(shapes: Any) -> dict[str, Any]:
    if shapes.geometry == "mask":
        return {"kind": "masks", "bytes": masks_to_bytes(shapes), "normalized": shapes.normalized}
    numbers, layout = to_numbers(shapes)
    skeleton = {name: getattr(shapes, name) for name in ("names", "bones") if hasattr(shapes, name)}
    return {"kind": "shapes", "numbers": numbers, "layout": layout, "skeleton": skeleton}


def _equal(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    if isinstance(first, dict) and first.get("kind") != "mapping":
        compared = first.keys() - _WHERE_IT_WAS_READ
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in compared)
    return bool(first == second)
