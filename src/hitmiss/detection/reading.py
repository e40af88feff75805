"""Reading each side into checked columns, and choosing the geometry that both sides have."""

import os
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.language import option_name
from hitmiss.base.progress import shows_progress
from hitmiss.detection.options import DetectionOptions
from hitmiss.detection.protocols import find_protocol, geometries_of
from hitmiss.formats.detection.coco import with_second_process
from hitmiss.formats.detection.columns import ObjectColumns, Preview, ReadOptions
from hitmiss.formats.detection.registry import preview_path, read_object_columns
from hitmiss.formats.io.temporary import is_pipe
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, GEOMETRIES, PREFERRED_GEOMETRIES, are_most

# This module loads little at first, so that a second process can start on a large file sooner.
if TYPE_CHECKING:
    from hitmiss.detection.boxes import Boxes


def read_sides(
    truth: Any, predictions: Any, options: DetectionOptions
) -> tuple[ObjectColumns, ObjectColumns, str, dict[str, Any]]:
    """Give both sides, the geometry to be scored, and what the heading says of that choice."""
    # The options are refused before any file is read.
    options.rules()
    is_open = options.chosen_geometry is None
    true_side = _Side(truth, options.for_side("truth"), is_open=is_open)
    side = _Side(predictions, options.for_side("pred"), is_open=is_open)
    shared = _shared_geometries(true_side, side, options.protocol) if is_open else []
    for geometry in *shared, side.options.geometry:
        with with_second_process(side.source, replace(side.options, geometry=geometry)) as started:
            # This loads only now, while a second process is already at work on a large file.
            import hitmiss.detection.result  # noqa: F401

            true = true_side.read(geometry)
            predicted = side.read_after(true, geometry, started.second_process)
        # The first records of a file may have shapes that most others lack.
        if all(are_most(~each.shapes.lacks_outline()) for each in (true, predicted) if len(each)):
            break
    return true, predicted, geometry, _decision(true, predicted, geometry) if is_open else {}


class SideSource(ABC):
    """A side that reads and checks itself, as a cluster's part of a table does."""

    @abstractmethod
    def read(self, options: ReadOptions) -> ObjectColumns: ...


@shows_progress("Reading")
def _read_side(source: Any, options: ReadOptions) -> ObjectColumns:
    """Read and check one side: a path, a data frame, `Boxes`, or another library's objects."""
    from hitmiss.detection.boxes import Boxes
    from hitmiss.detection.checks import check_columns

    if isinstance(source, SideSource):
        return source.read(options)
    checked = source._in_geometry(options.geometry) if isinstance(source, Boxes) else None
    columns = read_object_columns(
        _as_source(source, options) if checked is None else checked, options
    )
    if columns is checked:
        return columns
    return check_columns(columns, predictions=options.predictions)


class _Side:
    """One side's source. However often it is asked for, its files are parsed once.

    With `is_open`, the user has not chosen a geometry.
    """

    def __init__(self, source: Any, options: ReadOptions, *, is_open: bool) -> None:
        require_choice(option_name("geometry"), options.geometry, GEOMETRIES)
        if options.box_format is not None:
            require_choice(options.option("boxes"), options.box_format, NUMBERS_IN_LAYOUT)
        self.source, self._is_open = source, is_open
        self.options = replace(options, parsed={}) if is_open else options
        self._read: dict[Any, ObjectColumns] = {}

    def read(self, geometry: str, second_process: Any = None, **changes: Any) -> ObjectColumns:
        """Give the columns for a geometry, with `changes` to the side's `ReadOptions`."""
        options = replace(self.options, geometry=geometry, **changes)
        key = geometry, options.images, options.keypoint_shape
        if key not in self._read:
            columns = _read_side(self.source, replace(options, second_process=second_process))
            self._read[key] = columns if self._is_open else _as_chosen(columns)
        return self._read[key]

    def read_after(
        self, truth: ObjectColumns | Preview, geometry: str, second_process: Any = None
    ) -> ObjectColumns:
        """Read predictions with the truth's skeleton. Their images are sought if it found none."""
        has_images = isinstance(truth, Preview) or truth.image_files
        images, shape = None if has_images else self.options.images, truth.keypoint_shape
        return self.read(geometry, second_process, images=images, keypoint_shape=shape)

    @cached_property
    def preview(self) -> Preview | None:
        """What the source has, where that shows without reading it."""
        if isinstance(self.source, str | os.PathLike):
            return preview_path(Path(self.source), self.options)
        from hitmiss.detection.boxes import Boxes

        if isinstance(self.source, Boxes):
            columns = self.source._columns
            return Preview(columns.geometries, columns.keypoint_shape) if len(columns) else None
        from hitmiss.detection.in_memory import preview_objects

        self.source, preview = preview_objects(self.source, self.options)
        return preview


def _shared_geometries(truth: _Side, predictions: _Side, protocol: str | None) -> list[str]:
    """List those besides upright boxes that most objects of both sides have, the preferred first.

    The cheapest look comes first, so that a box model's run costs nothing more.
    """
    shared = [each for each in PREFERRED_GEOMETRIES if each in geometries_of(protocol)]
    if predictions.preview is not None:
        shared = [each for each in shared if each in predictions.preview.geometries]
    if not shared:
        return []
    true = truth.preview or truth.read(DEFAULT_GEOMETRY)
    # Under DOTA's rules, an upright true box is one with the angle 0.
    usual = find_protocol(protocol, None).geometry
    shared = [each for each in shared if each in true.geometries or each == usual]
    if not shared or predictions.preview is not None:
        return shared
    found = predictions.read_after(true, DEFAULT_GEOMETRY)
    return [each for each in shared if each in (found.geometries if len(found) else [usual])]


def _decision(truth: ObjectColumns, predictions: ObjectColumns, geometry: str) -> dict[str, Any]:
    """Say what else could be scored: the predictions' own boxes, or shapes of one side alone.

    COCO's truth has masks and poses beside its boxes: no news to the owner of a box model.
    """
    if geometry != DEFAULT_GEOMETRY:
        return {"geometry": geometry, "has_boxes_too": DEFAULT_GEOMETRY in predictions.geometries}
    held = {*predictions.geometries, *predictions.unread_geometries} if len(predictions) else set()
    held |= truth.geometries.difference(truth.facts.usual_geometries)
    unscored = [each for each in PREFERRED_GEOMETRIES if each in held]
    return {"geometry": geometry, "unscored_geometry": unscored[0]} if unscored else {}


@dataclass(eq=False)
class Reopener:
    """Where a side came from that was read as boxes, since no geometry was chosen yet."""

    source: Any
    options: ReadOptions
    read: dict[str, ObjectColumns] = field(default_factory=dict)
    """The whole side in other geometries, once they were needed."""

    def with_options(self, options: ReadOptions) -> "Reopener":
        """Add the options with which a side's `Boxes` were read once more."""
        names = ("box_format", "names", "images", "image_size")
        given = {name: value for name in names if (value := getattr(options, name))}
        return Reopener(self.source, replace(self.options, **given))

    def in_geometry(self, boxes: ObjectColumns, rows: Ints | None, geometry: str) -> ObjectColumns:
        """Give the objects of `boxes`, which are these `rows` of the side, in other shapes."""
        if geometry not in self.read:
            if self.source is None:
                return boxes
            self.read[geometry] = _read_side(self.source, replace(self.options, geometry=geometry))
        again = self.read[geometry]
        if rows is not None and rows.max(initial=0) < len(again):
            again = again.filtered(rows)
        columns = (
            (each.images.decode(), each.labels.decode(), each.scores) for each in (boxes, again)
        )
        if not all(map(np.array_equal, *columns)):
            raise InputError(
                "{name} has changed since it was read. Read it again, with --geometry={geometry}.",
                name=boxes.origin.name,
                geometry=geometry,
            )
        return again


def read_boxes(source: Any, options: ReadOptions, *, is_open: bool) -> "Boxes":
    """Read a side on its own. With `is_open`, its other shapes are read when they are needed."""
    from hitmiss.detection.boxes import Boxes

    side = _Side(source, options, is_open=is_open)
    if not is_open:
        return Boxes._from_columns(side.read(options.geometry, options.second_process))
    if isinstance(source, Boxes):
        reopener = source._reopener and source._reopener.with_options(options)
        return Boxes._from_columns(side.read(DEFAULT_GEOMETRY), reopener, source._rows)
    if isinstance(source, str | os.PathLike):
        with suppress(OSError, ValueError):
            source = None if is_pipe(os.fspath(source)) else source
        columns = side.read(DEFAULT_GEOMETRY, options.second_process)
    elif side.preview is not None and side.preview.is_fleeting:
        own = (each for each in PREFERRED_GEOMETRIES if each in side.preview.geometries)
        return Boxes._from_columns(side.read(next(own, DEFAULT_GEOMETRY)))
    else:
        columns, source = side.read(DEFAULT_GEOMETRY), side.source
    has_more = columns.unread_geometries or columns.geometries - {columns.shapes.geometry}
    reopener = Reopener(source, replace(options, second_process=None)) if has_more else None
    return Boxes._from_columns(columns, reopener)


def _as_chosen(columns: ObjectColumns) -> ObjectColumns:
    """Forget the other geometries, and the warning of angles if upright boxes were chosen."""
    are_angles_unread = columns.shapes.geometry == DEFAULT_GEOMETRY
    warnings = (
        each for each in columns.warnings if not (are_angles_unread and each.code == "angle-format")
    )
    return replace(columns, common_geometries=(), warnings=tuple(warnings))


def _as_source(source: Any, options: ReadOptions) -> Any:
    """Convert other libraries' objects to columns. Paths and data frames are for the readers."""
    if isinstance(source, str | os.PathLike):
        return source
    from hitmiss.detection.in_memory import read_objects

    columns = read_objects(source, options)
    return source if columns is None else columns
