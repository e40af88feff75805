"""COCO results, and what annotations have in common with them."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats, first_row
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError
from hitmiss.formats.detection.coco.shapes import (
    Field,
    other_geometries,
    record_type,
    shape_columns,
)
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.growing import GrowingColumn
from hitmiss.formats.names import one_name_each
from hitmiss.formats.origin import Origin

# Not NaN, which a file may hold and must be told of.
NO_SCORE = -sys.float_info.max

_FIELDS: list[Field] = [
    ("image_id", int | str),
    ("category_id", int | str),
    ("score", float, NO_SCORE),
]


class RecordColumns:
    """Grows batch by batch. `fields` are those that the first records have."""

    def __init__(self, fields: Collection[str], origin: Origin, options: ReadOptions) -> None:
        self._origin, self._is_scored = origin, True
        self._images, self._labels = GrowingColumn("q"), GrowingColumn("q")
        self._scores, self._shapes = GrowingColumn("d"), shape_columns(fields, origin, options)
        self._unread = other_geometries(fields)

    def record_type(self, more: Sequence[Field]) -> Any:
        return record_type(_FIELDS, self._shapes.fields, more)

    def add(self, records: Sequence[Any]) -> None:
        self._images.extend([record.image_id for record in records])
        self._labels.extend([record.category_id for record in records])
        self._shapes.add(records)
        if self._is_scored:
            self._scores.extend([record.score for record in records])

    def finish(self) -> ObjectColumns:
        origin = self._origin
        return ObjectColumns(
            origin=origin,
            images=encode(self._images.to_array(), "image_id", origin.place),
            labels=encode(self._labels.to_array(), "category_id", origin.place),
            scores=self._checked_scores() if self._is_scored else None,
            unread_geometries=self._unread,
            **self._shapes.finish(),
        )

    def _checked_scores(self) -> Floats | None:
        scores = self._scores.to_array().astype(np.float64, copy=False)
        missing = scores == NO_SCORE
        if not missing.any():
            return scores
        if not missing.all():
            place = self._origin.place(first_row(missing))
            raise InputError(f"{place}: has no `score`, though others do.")
        return None


def read_results(
    batches_of: Callable[[Any], Iterable[Sequence[Any]]],
    fields: Collection[str],
    origin: Origin,
    options: ReadOptions,
) -> ObjectColumns:
    """`batches_of` decodes the records as a given type."""
    columns = RecordColumns(fields, origin, options)
    # Ultralytics adds the file's name, which costs the other results nothing this way.
    is_named = "file_name" in fields
    files: dict[tuple[Key, str | None], int] = {}
    file_of_row = GrowingColumn("q")
    for records in batches_of(columns.record_type([("file_name", str | None, None)] * is_named)):
        columns.add(records)
        if is_named:
            named = ((record.image_id, record.file_name) for record in records)
            file_of_row.extend([files.setdefault(file, len(files)) for file in named])
    if all(name for _, name in files) and len({image for image, _ in files}) < len(files):
        # Ultralytics gives both 7.jpg and 007.jpg the id 7.
        names = encode([name for _, name in files], "file_name")
        images = Coded(names.codes[file_of_row.to_array()], names.values)
        file_names = {name: str(name) for name in names.values}
        return replace(columns.finish(), images=images, file_names=file_names)
    file_names = one_name_each(sorted(files, key=str), "image", origin.name)
    return replace(columns.finish(), file_names=file_names)
