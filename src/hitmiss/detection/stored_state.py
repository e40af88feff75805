"""What an accumulator's pickle holds: a whole truth as plain values, and earlier releases' forms.

Fields are stored under their names, so `from_plain` must take every name that a release has used.
The states in tests/stored hold it to that.
"""

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.categorical import Categorical
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import Message
from hitmiss.detection.boxes import Boxes
from hitmiss.detection.protocols import find_protocol
from hitmiss.detection.reading import Reopener
from hitmiss.formats.detection.columns import ImageLabels, ObjectColumns, ReadOptions
from hitmiss.formats.origin import Origin
from hitmiss.geometry.building import shapes_from_state
from hitmiss.geometry.shapes import GEOMETRIES, Shapes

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
_WHERE_IT_WAS_READ = (
    "is_layout_stated",
    "common_geometries",
    "origin",
    "source",
    "names_source",
    "image_folder",
    "warnings",
)


def to_plain(value: Any) -> Any:
    """Convert a truth, or any part of it. What is not plain becomes a dict that says its `kind`."""
    if isinstance(value, Shapes):
        return value.to_state()
    if isinstance(value, InputWarning):
        return {"kind": "Notice", "fields": {"code": value.code, "message": str(value.message)}}
    if is_dataclass(value):
        stored = (field.name for field in fields(value) if field.name not in _ONLY_FOR_READING)
        content = {name: to_plain(getattr(value, name)) for name in stored}
        return {"kind": _KIND_NAMES[type(value)], "fields": content}
    if isinstance(value, Mapping):
        return {"kind": "mapping", "items": dict(value)}
    if isinstance(value, Message):
        return str(value)
    if isinstance(value, Path):
        return {"kind": "path", "text": str(value)}
    return tuple(map(to_plain, value)) if isinstance(value, tuple) else value


def from_plain(value: Any) -> Any:
    """Undo `to_plain`."""
    match value:
        case {"kind": "mapping", "items": items}:
            return items
        case {"kind": "path", "text": text}:
            return Path(text)
        case {"kind": "masks" | "shapes"}:
            return shapes_from_state(value)
        case {"kind": "Notice", "fields": {"code": code, "message": message}}:
            return InputWarning(code, "{message}", message=message)
        case {"kind": kind, "fields": content}:
            values = {
                _RENAMED_FIELDS.get(name, name): from_plain(content[name]) for name in content
            }
            return _KINDS[kind](**values)
    return tuple(map(from_plain, value)) if isinstance(value, tuple) else value


def truth_to_state(truth: Boxes | None) -> dict[str, Any]:
    """Give a whole truth, with the way to those of its shapes that have not been needed yet."""
    state = {"truth": None if truth is None else to_plain(truth._columns), "truth_source": None}
    if truth is None or (reopener := truth._reopener) is None:
        return state
    given, options = reopener.source, vars(reopener.options)
    is_path = isinstance(given, str | os.PathLike)
    source = {
        "path": os.fspath(given) if is_path else None,
        "options": {name: to_plain(value) for name, value in options.items() if value is not None},
        "read": {geometry: to_plain(columns) for geometry, columns in reopener.read.items()},
        "rows": truth._rows,
    }
    return state | {"truth_source": source}


def truth_from_state(state: Mapping[str, Any]) -> Boxes | None:
    """Undo `truth_to_state`."""
    if state["truth"] is None:
        return None
    if (source := state.get("truth_source")) is None:
        return Boxes._from_columns(from_plain(state["truth"]))
    options, read = (
        {name: from_plain(value) for name, value in source[part].items()}
        for part in ("options", "read")
    )
    reopener = Reopener(source["path"], ReadOptions(**options), read)
    return Boxes._from_columns(from_plain(state["truth"]), reopener, source["rows"])


def is_same_truth(first: ObjectColumns | None, second: ObjectColumns | None) -> bool:
    """Whether two truths are equal, apart from the folders from which ranks have read them."""
    return first is second or _equal(to_plain(first), to_plain(second))


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Bring the state of an earlier release to today's form."""
    state = _from_version_1(state) if state["version"] == 1 else state
    return _from_version_2(state) if state["version"] <= 2 else state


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


def _from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a state of upright boxes alone, which have the one layout of the options."""
    images, layout = state["images"], state["options"]["box_format"]
    has_ids = any(key is not None for key in images["ids"])
    sides = (("truths", "truth_counts"), ("predictions", "prediction_counts"))
    return state | {
        "ids": images["ids"] if has_ids else range(len(images["ids"])),
        "has_ids": has_ids,
        "labels": images["labels"],
        "sides": [
            {"rows": images[rows], "counts": images[counts], "layout": layout}
            for rows, counts in sides
        ],
        **dict.fromkeys(("chosen_geometry", "image_folder", "truth")),
    }


def _from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    """State all that was a default then, so that nothing is decided anew and no figure changes."""
    options = state["options"] | {"images": state["image_folder"]} | _unstated_sigmas(state)
    standard = find_protocol(options["protocol"], state["chosen_geometry"])
    if options["max_detections"] == 100 and not standard.max_detections:
        options["max_detections"] = "auto"
    # The cap held for every figure, 0.25 for any scores, and DOTA's upright boxes gained no pixel.
    kept_rules = {"caps_counts": True, "default_score": 0.25}
    kept_rules |= {"inclusive_pixels": False} if standard.must_exceed else {}
    return state | {
        "options": options | {"geometry": standard.geometry},
        "truth": _with_plain_regions(state["truth"]),
        "shared_geometries": [],
        "kept_rules": kept_rules,
    }


def _with_plain_regions(truth: Any) -> Any:
    """Let VisDrone's regions be like any others, in which nothing was dropped."""
    if truth is None or (regions := (columns := from_plain(truth)).ignored_regions) is None:
        return truth
    regions = replace(regions, origin=replace(regions.origin, format="text"))
    return to_plain(replace(columns, ignored_regions=regions))


def _unstated_sigmas(state: dict[str, Any]) -> dict[str, Any]:
    """Give the sigmas that another skeleton than COCO's had by default."""
    geometry = GEOMETRIES.get(state["chosen_geometry"])
    if not geometry or "sigmas" not in geometry.options or state["options"]["sigmas"] is not None:
        return {}
    from hitmiss.geometry.keypoints import COCO_SIGMAS, needs_sigmas

    truth = state["truth"]["fields"]["shapes"] if state["truth"] else {}
    rows = [side["rows"]["box"] for side in state["sides"]] + ([truth["numbers"]] if truth else [])
    joints = (max(each.shape[1] for each in rows) - 4) // 3
    if not needs_sigmas(truth.get("skeleton", {}).get("names", ()), joints):
        return {}
    return {"sigmas": COCO_SIGMAS if joints == len(COCO_SIGMAS) else (1 / joints,)}
