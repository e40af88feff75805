"""A whole truth as plain values, for the pickle of an accumulator that was given one.

Fields are stored under their names. If one is renamed, `from_plain` must still take the old name;
the states in tests/stored hold it to that.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.detection.inputs.packing import (
    from_numbers,
    masks_from_bytes,
    masks_to_bytes,
    to_numbers,
)
from hitmiss.formats.detection import columns
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.shapes import Shapes

_ONLY_FOR_READING = ("keypoint_shape",)
_WHERE_IT_WAS_READ = ("origin", "source", "names_source", "image_folder", "notices")


def to_plain(value: Any) -> Any:
    """What is not plain becomes a dict that says its `kind`."""
    if isinstance(value, Shapes):
        return _shapes_to_plain(value)
    if is_dataclass(value):
        stored = (field.name for field in fields(value) if field.name not in _ONLY_FOR_READING)
        content = {name: to_plain(getattr(value, name)) for name in stored}
        return {"kind": type(value).__name__, "fields": content}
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
        case {"kind": kind, "fields": content}:
            return getattr(columns, kind)(**{name: from_plain(v) for name, v in content.items()})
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
