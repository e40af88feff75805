"""Rows of numbers that grow batch by batch, several times faster than with `np.array`."""

from collections.abc import Sequence

import msgspec
import numpy as np

from hitmiss.base.arrays import Floats


class GrowingRows:
    """Rows of `width` Python floats, which MessagePack writes in equally many bytes."""

    def __init__(self, width: int) -> None:
        self.width, self._packed = width, bytearray()
        header = len(msgspec.msgpack.encode([None] * width)) - width
        number = [("tag", "u1"), ("value", ">f8")]
        self._row = np.dtype([("header", "u1", (header,)), ("numbers", number, (width,))])

    def __len__(self) -> int:
        return len(self._packed) // (8 * self.width)

    def extend(self, rows: Sequence[Sequence[float]]) -> None:
        packed = msgspec.msgpack.encode(rows)
        start = len(packed) - len(rows) * self._row.itemsize
        numbers = np.frombuffer(packed, self._row, offset=start)["numbers"]["value"]
        self._packed += numbers.astype(np.float64).tobytes()

    def to_array(self) -> Floats:
        return np.frombuffer(self._packed, np.float64).reshape(-1, self.width)
