"""Columns that grow batch by batch, several times faster than `np.array` and `np.concatenate`."""

import struct
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from hitmiss.base.arrays import Array, Floats

# MessagePack writes four floats as the same 37 bytes, whatever their values.
_PACKED_BOX = np.dtype([("header", "u1"), ("numbers", [("tag", "u1"), ("value", ">f8")], 4)])


class GrowingColumn:
    """Holds machine numbers of a `struct` code until another value turns up, and then objects."""

    def __init__(self, code: str) -> None:
        self._code, self._packed = code, bytearray()
        self._objects: list[Any] = []

    def extend(self, values: list[Any]) -> None:
        if not self._objects:
            try:
                self._packed += struct.Struct(f"{len(values)}{self._code}").pack(*values)
                return
            except struct.error:
                self._objects = self.to_array().tolist()
        self._objects += values

    def to_array(self) -> Array:
        if self._objects:
            return np.array(self._objects, object)
        return np.frombuffer(self._packed, np.dtype(self._code))


class GrowingBoxes:
    def __init__(self) -> None:
        self._packed = bytearray()

    def __len__(self) -> int:
        return len(self._packed) // 32

    def extend(self, boxes: Sequence[tuple[float, float, float, float]]) -> None:
        packed = msgspec.msgpack.encode(boxes)
        start = len(packed) - len(boxes) * _PACKED_BOX.itemsize
        numbers = np.frombuffer(packed, _PACKED_BOX, offset=start)["numbers"]["value"]
        self._packed += numbers.astype(np.float64).tobytes()

    def to_array(self) -> Floats:
        return np.frombuffer(self._packed, np.float64).reshape(-1, 4)
