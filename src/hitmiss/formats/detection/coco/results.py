"""COCO results, and what annotations have in common with them."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from hitmiss.base.arrays import Array, Floats, first_row
from hitmiss.base.coded import Coded, encode
from hitmiss.base.errors import InputError
from hitmiss.base.sorting import starts_run
from hitmiss.formats.detection.coco.packing import BadRecord, Field, other_geometries, record_type
from hitmiss.formats.detection.coco.shapes import shape_packer
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.growing import GrowingColumns, Packed, as_objects, packed
from hitmiss.formats.names import one_name_each
from hitmiss.formats.origin import Origin

# Not NaN, which a file may hold and must be told of.
NO_SCORE = -sys.float_info.max

_FIELDS: list[Field] = [
    ("image_id", int | str),
    ("category_id", int | str),
    ("score", float, NO_SCORE),
]


class RecordPacker:
    """`fields` are those that the first records have, and `more` are decoded too."""

    def __init__(
        self, fields: Collection[str], options: ReadOptions, more: Sequence[Field]
    ) -> None:
        self._shapes, self._unread = shape_packer(fields, options), other_geometries(fields)
        self.record = record_type(_FIELDS, self._shapes.fields, more)
        self._is_scored = True

    def pack(self, records: Sequence[Any]) -> Packed:
        scores = [record.score for record in records] if self._is_scored else []
        return self._shapes.pack(records) | {
            "images": packed([record.image_id for record in records], "q"),
            "labels": packed([record.category_id for record in records], "q"),
            "scores": packed(scores, "d"),
        }

    def pack_all(self, batches: Iterable[Sequence[Any]], origin: Origin) -> Packed:
        columns, rows = GrowingColumns(), 0
        for records in chain([[]], batches):
            try:
                columns.append(self.pack(records))
            except BadRecord as bad:
                raise InputError(f"{origin.place(rows + bad.index)}: {bad}") from None
            rows += len(records)
        return columns.arrays()

    def finish(self, columns: Packed, origin: Origin) -> ObjectColumns:
        """The columns of ids are taken out of `columns`, which frees them."""
        return ObjectColumns(
            origin=origin,
            images=encode(columns.pop("images"), "image_id", origin.place),
            labels=encode(columns.pop("labels"), "category_id", origin.place),
            scores=_checked_scores(columns["scores"], origin) if self._is_scored else None,
            unread_geometries=self._unread,
            **self._shapes.finish(columns, origin),
        )


class ResultPacker(RecordPacker):
    """Ultralytics adds the file's name, which costs the other results nothing this way."""

    def __init__(self, fields: Collection[str], options: ReadOptions) -> None:
        self._is_named = "file_name" in fields
        super().__init__(fields, options, [("file_name", str | None, None)] * self._is_named)

    def pack(self, records: Sequence[Any]) -> Packed:
        columns = super().pack(records)
        if self._is_named:
            # A name is kept only where it changes.
            names = as_objects([record.file_name for record in records])
            is_new = starts_run(names) | starts_run(columns["images"])
            columns |= {"names": names[is_new], "is_new_name": is_new}
        return columns

    def finish(self, columns: Packed, origin: Origin) -> ObjectColumns:
        read = super().finish(columns, origin)
        if not self._is_named:
            return read
        is_new, names = columns["is_new_name"], columns["names"].tolist()
        ids = Coded(read.images.codes[is_new], read.images.values).decode().tolist()
        files = set(zip(ids, names, strict=True))
        if all(names) and len(read.images.values) < len(files):
            # Ultralytics gives both 7.jpg and 007.jpg the id 7.
            keys = encode(names, "file_name")
            images = Coded(keys.codes[np.cumsum(is_new) - 1], keys.values)
            return replace(read, images=images, file_names={key: str(key) for key in keys.values})
        return replace(read, file_names=one_name_each(sorted(files, key=str), "image", origin.name))


def read_results(
    batches_of: Callable[[Any], Iterable[Sequence[Any]]],
    fields: Collection[str],
    origin: Origin,
    options: ReadOptions,
) -> ObjectColumns:
    """`batches_of` decodes the records as a given type."""
    packer = ResultPacker(fields, options)
    return packer.finish(packer.pack_all(batches_of(packer.record), origin), origin)


def _checked_scores(column: Array, origin: Origin) -> Floats | None:
    scores = column.astype(np.float64, copy=False)
    missing = scores == NO_SCORE
    if not missing.any():
        return scores
    if not missing.all():
        raise InputError(f"{origin.place(first_row(missing))}: has no `score`, though others do.")
    return None
