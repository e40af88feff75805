"""Columns that grow batch by batch, several times faster than `np.array` and `np.concatenate`."""

import struct
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array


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
