"""Columns that grow batch by batch, several times faster than `np.array` and `np.concatenate`."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Floats

Packed: TypeAlias = dict[str, Array]
"""Flat columns by name."""


def packed(values: Sequence[Any], code: str) -> Array:
    """Machine numbers of a `struct` code if all the values fit it, and else objects."""
    try:
        return np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*values), code)
    except struct.error:
        return as_objects(values)


def as_objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def packed_rows(rows: Sequence[Sequence[float]], width: int) -> Floats:
    """Rows of `width` Python floats, end to end. MessagePack writes each in equally many bytes."""
    written, row = msgspec.msgpack.encode(rows), _written_row(width)
    numbers = np.frombuffer(written, row, offset=len(written) - len(rows) * row.itemsize)
    return numbers["numbers"]["value"].astype(np.float64).ravel()


@cache
def _written_row(width: int) -> np.dtype[Any]:
    header = len(msgspec.msgpack.encode([None] * width)) - width
    number = [("tag", "u1"), ("value", ">f8")]
    return np.dtype([("header", "u1", (header,)), ("numbers", number, (width,))])


class GrowingColumns:
    """A column holds machine numbers until a batch brings objects, and from then on objects."""

    def __init__(self) -> None:
        self._numbers: dict[str, tuple[np.dtype[Any], bytearray]] = {}
        self._objects: dict[str, list[Array]] = {}

    def append(self, batch: Packed) -> None:
        for name, values in batch.items():
            if name in self._objects or values.dtype == object:
                earlier = [self._array(name)] if name in self._numbers else []
                self._objects.setdefault(name, earlier).append(values)
                self._numbers.pop(name, None)
            else:
                self._numbers.setdefault(name, (values.dtype, bytearray()))[1].extend(values.data)

    def arrays(self) -> Packed:
        objects = {
            name: np.concatenate(parts, dtype=object) for name, parts in self._objects.items()
        }
        return {name: self._array(name) for name in self._numbers} | objects

    def _array(self, name: str) -> Array:
        dtype, data = self._numbers[name]
        return np.frombuffer(data, dtype)
