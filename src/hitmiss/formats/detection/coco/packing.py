"""From a batch of COCO records to flat columns. Only the fields of one geometry are decoded."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import msgspec

from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.growing import Packed
from hitmiss.formats.origin import Origin

Field: TypeAlias = tuple[Any, ...]
"""A name, a type, and a default unless the field is required."""

_GEOMETRY_OF = {"segmentation": "mask", "keypoints": "keypoints"} | dict.fromkeys(
    ("poly", "rbox", "obb"), "rotated"
)
_FILLED_FIELD = re.compile(rf'"({"|".join(_GEOMETRY_OF)})"\s*:\s*(?:\{{|[\[\s]+[-\d])')


class BadRecord(Exception):
    """The cause, and the record's place in its batch."""

    def __init__(self, index: int, cause: object) -> None:
        super().__init__(cause)
        self.index = index


class ShapePacker(ABC):
    """It keeps nothing between batches, so they can be packed in any order or process."""

    fields: Sequence[Field]

    def __init__(self, options: ReadOptions) -> None:
        self._options = options

    @abstractmethod
    def pack(self, records: Sequence[Any]) -> Packed:
        """Raises `BadRecord`."""

    @abstractmethod
    def finish(self, columns: Packed, origin: Origin) -> dict[str, Any]:
        """Fields of `ObjectColumns`. `result_area` follows pycocotools' rule for results."""


def fields_in_text(start: str) -> set[str]:
    """Which of the fields that decide how to read a file its first records have."""
    usual = (name for name in ("bbox", "file_name") if f'"{name}"' in start)
    return {*usual, *_FILLED_FIELD.findall(start)}


def other_geometries(fields: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(kind for name, kind in _GEOMETRY_OF.items() if name in fields))


def record_type(*groups: Sequence[Field]) -> Any:
    fields = {field[0]: field for group in groups for field in group}
    return msgspec.defstruct("Record", list(fields.values()), kw_only=True, gc=False)
