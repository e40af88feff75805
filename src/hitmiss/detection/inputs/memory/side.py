"""One side's packed images, and the columns that they make."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from hitmiss.base.arrays import Array, running_total
from hitmiss.base.coded import Coded, Key, sort_keys
from hitmiss.detection.inputs.memory.rows import PackedImage, SideFacts, row_type
from hitmiss.detection.inputs.packing import from_numbers, masks_from_bytes
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.origin import Origin
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT
from hitmiss.geometry.layouts import is_normalized


class PackedSide:
    """Images in the order of their arrival. A row's label is a position in a list of labels."""

    def __init__(self, *, predictions: bool) -> None:
        self.facts, self._predictions = SideFacts(), predictions
        self._rows: dict[Key, bytes] = {}
        # Apart from the rows, so that boxes do not pay for them.
        self._masks: dict[Key, bytes] = {}
        self._sizes: dict[Key, tuple[float, float]] = {}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def ids(self) -> list[Key]:
        return list(self._rows)

    def get(self, key: Key) -> PackedImage | None:
        if key not in self._rows:
            return None
        return PackedImage(self._rows[key], self._masks.get(key, b""), self._sizes.get(key))

    def put(self, key: Key, image: PackedImage) -> None:
        self._rows[key] = image.rows
        if image.masks or key in self._masks:
            self._masks[key] = image.masks
        if image.size:
            self._sizes[key] = image.size

    def recoded(self, codes: Array) -> list[PackedImage]:
        """Every image, with `codes[label]` for each label."""
        rows, counts = self._end_to_end()
        rows["label"] = codes[rows["label"]]
        return [
            PackedImage(packed, self._masks.get(key, b""), self._sizes.get(key))
            for key, packed in zip(self._rows, _per_image(rows, counts), strict=True)
        ]

    def to_columns(
        self, name: str, format: str, labels: Sequence[Key], box_format: str
    ) -> ObjectColumns:
        """Unchecked. `box_format` is the layout of a side without objects."""
        (rows, counts), ids, facts = self._end_to_end(), tuple(self._rows), self.facts
        places = [f"{name}, image {key!r}" for key in ids]
        origin = Origin(name, format, "box", places, running_total(counts)[:-1].tolist())
        layout = facts.layout or box_format
        numbers = rows["box"].copy() if len(rows) else np.zeros((0, NUMBERS_IN_LAYOUT[layout]))
        more: dict[str, Any] = {"scores": rows["score"].copy()} if self._predictions else {}
        if not self._predictions:
            # As in torchmetrics, whose users fill in 0 where they have no area.
            more = {name: rows[name].copy() for name in ("iscrowd", "difficult")}
            more["area"] = np.where(rows["area"] == 0, np.nan, rows["area"])
        if masks := list(filter(None, map(self._masks.get, ids))):
            relative = is_normalized(layout)
            more["more_shapes"] = (masks_from_bytes(masks, origin.place, normalized=relative),)
        return ObjectColumns(
            origin=origin,
            images=Coded(np.repeat(np.arange(len(ids)), counts), ids),
            labels=_used_labels(rows["label"], labels),
            shapes=from_numbers(numbers, layout),
            unread_geometries=tuple(sorted(facts.unread)),
            names={key: facts.names[key] for key in sort_keys(facts.names)} or None,
            sizes=dict(self._sizes),
            **more,
        )

    def to_state(self) -> dict[str, Any]:
        rows, counts = self._end_to_end()
        return {
            "rows": rows,
            "counts": counts,
            "layout": self.facts.layout,
            "masks": dict(self._masks),
            "sizes": dict(self._sizes),
            "names": dict(self.facts.names),
            "unread": sorted(self.facts.unread),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], ids: Sequence[Key], *, predictions: bool) -> Self:
        """Only `rows`, `counts` and `layout` must be there."""
        side, rows = cls(predictions=predictions), state["rows"]
        layout, width = state["layout"] if len(rows) else "", rows["box"].shape[1]
        unread = frozenset(state.get("unread", ()))
        side.facts = SideFacts(layout, width, state.get("names", {}), unread)
        side._rows = dict(zip(ids, _per_image(rows, state["counts"]), strict=True))
        side._masks, side._sizes = dict(state.get("masks", {})), dict(state.get("sizes", {}))
        return side

    def _end_to_end(self) -> tuple[Array, Array]:
        """A copy of all rows, and how many each image has."""
        row = row_type(self.facts.width, predictions=self._predictions)
        lengths = np.fromiter(map(len, self._rows.values()), np.int64, len(self))
        return np.frombuffer(bytearray().join(self._rows.values()), row), lengths // row.itemsize


def _per_image(rows: Array, counts: Array) -> list[bytes]:
    return [rows[start:end].tobytes() for start, end in pairwise(running_total(counts).tolist())]


def _used_labels(codes: Array, labels: Sequence[Key]) -> Coded:
    """The same column whatever the order in which the labels first came."""
    column = Coded(codes.astype(np.int64), tuple(labels))
    used = sort_keys(column.used())
    return Coded(column.positions_in(used), tuple(used))
