"""`Boxes`: one side of an evaluation, from arrays or a reader, and as a data frame."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self
from uuid import uuid4

import numpy as np

from hitmiss.base.arrays import Array, Flags, Floats, Ints, read_only, to_floats, to_numpy
from hitmiss.base.categorical import Categorical, Key, encode, keys_at
from hitmiss.base.errors import InputError, counted
from hitmiss.base.language import N_
from hitmiss.detection.checks import check_columns, require_flags, require_one_per_box
from hitmiss.detection.image_sizes import ImageFacts, size_table
from hitmiss.formats.class_names import read_names
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.origin import Names, Origin
from hitmiss.geometry.building import boxes_of, shapes_from_arrays
from hitmiss.geometry.shapes import DEFAULT_GEOMETRY, Coordinates

_IMAGE_COLUMNS = ("image", "image_id", "file_name")
_CLASS_COLUMNS = ("class", "class_id", "class_name")
_MARKS = ("iscrowd", "difficult", "ignore")
_FROM_THE_ROWS = ("labels", "shapes", "more_shapes", "ids", "scores", "area", *_MARKS[:2])


class Boxes:
    """True or predicted objects, as columns with one row per object. The arrays are copied.

    Args:
        images: (N,) image ids: integers or strings.
        labels: (N,) class ids or class names.
        boxes: (N, 4) coordinates; (N, 8) or (N, 5) for rotated boxes. With masks or keypoints
            they may be left out.
        scores: (N,) confidences; predictions need them.
        box_format: "xyxy", "xywh", "cxcywh" or "yxyx"; for rotated boxes "xyxyxyxy" (corners) or
            "xywhr" (centre, size, clockwise radians) or "xywhd" (degrees), with "-ccw" after either
            for anticlockwise. A final "n" says that boxes, polygons and keypoints are in 0-1, and
            "-1000" that they are in 0-1000.
        masks: For each object polygons, a COCO RLE dict, or an (H, W) array. Soft masks are cut
            at 0.5.
        keypoints: (N, joints, 2), or (N, joints, 3) where a true joint counts if its third number
            is above 0.
        iscrowd: (N,) marks regions in which predictions are ignored.
        difficult: (N,) marks objects that count neither when found nor when missed.
        area: (N,) true objects' sizes for COCO's size ranges; by default their shapes' areas.
        names: Class id to name, a list of names for the ids 0, 1, 2..., or a file of them.
        all_images: Image ids, to include images that have no object.
        sizes: Image id to (width, height), for coordinates in 0-1 and for polygons.

    Examples:
        >>> Boxes(images=["a.jpg"], labels=["cat"], boxes=[[0, 0, 10, 10]], scores=[0.9])
        <Boxes: 1 box of 1 class on 1 image, xyxy>
        >>> Boxes(images=["a.jpg"], labels=["cat"], masks=[[[0, 0, 8, 2, 3, 6]]]).boxes.tolist()
        [[0.0, 0.0, 8.0, 6.0]]
    """

    _reopener: Any = None
    """For a side that was read with no geometry chosen: a `Reopener`."""
    _rows: Ints | None = None
    """After a filter: where each object stands in the whole side."""

    def __init__(
        self,
        *,
        images: Any,
        labels: Any,
        boxes: Any = None,
        scores: Any = None,
        box_format: str = "xyxy",
        masks: Any = None,
        keypoints: Any = None,
        iscrowd: Any = None,
        difficult: Any = None,
        area: Any = None,
        names: Names | None = None,
        all_images: Any = None,
        sizes: Mapping[Any, tuple[float, float]] | None = None,
    ) -> None:
        shapes, *more_shapes = shapes_from_arrays(
            boxes, box_format, {"masks": masks, "keypoints": keypoints}
        )
        rows = len(shapes)
        image_column, label_column = encode(images, "images"), encode(labels, "labels")
        require_one_per_box(image_column.codes, "images", rows)
        require_one_per_box(label_column.codes, "labels", rows)
        if all_images is not None:
            image_column = image_column.with_values(encode(all_images, "all_images").values)
        self._columns = check_columns(
            ObjectColumns(
                origin=Origin("Boxes", unit="index", numbers=range(rows)),
                images=image_column,
                labels=label_column,
                shapes=shapes,
                more_shapes=tuple(more_shapes),
                scores=_checked_numbers("scores", scores, rows),
                iscrowd=_checked_flags("iscrowd", iscrowd, rows),
                difficult=_checked_flags("difficult", difficult, rows),
                area=_checked_numbers("area", area, rows),
                names=None if names is None else read_names(names),
                sizes={} if sizes is None else _checked_sizes(sizes),
            )
        )

    @classmethod
    def _from_columns(
        cls, columns: ObjectColumns, reopener: Any = None, rows: Ints | None = None
    ) -> Self:
        boxes = cls.__new__(cls)
        boxes._columns, boxes._reopener, boxes._rows = columns, reopener, rows
        return boxes

    def _in_geometry(self, geometry: str) -> ObjectColumns:
        """Give the columns, with the shapes of this geometry if those were left in the source."""
        columns: ObjectColumns = self._columns
        held = {shapes.geometry for shapes in (columns.shapes, *columns.more_shapes)}
        is_unread = geometry in {*columns.unread_geometries, *columns.common_geometries} - held
        if self._reopener is not None and is_unread and geometry != DEFAULT_GEOMETRY:
            columns = self._reopener.in_geometry(columns, self._rows, geometry)
        return columns

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, rows: Any) -> Self:
        """Select some of the objects, and keep the images, sizes and classes.

        Args:
            rows: A flag for each object, or positions, or a slice.

        Returns:
            New `Boxes`.

        >>> boxes = Boxes(images=[1, 2], labels=[0, 0], boxes=[[0, 0, 9, 9]] * 2, scores=[0.9, 0.1])
        >>> boxes[boxes.scores > 0.5]
        <Boxes: 1 box of 1 class on 2 images, xyxy>
        """
        if not isinstance(rows, slice):
            rows = to_numpy(rows)
            if rows.ndim > 1 or (rows.size and rows.dtype.kind not in "biu"):
                raise InputError(
                    "Choose objects by a flag for each, by positions or by a slice, as in "
                    "boxes[boxes.scores > 0.5]. For a column, use an attribute or to_pandas()."
                )
            rows = rows if rows.size else slice(0)
        rows = np.arange(len(self))[rows].ravel()
        in_whole = rows if self._rows is None else self._rows[rows]
        return self._from_columns(self._columns.filtered(rows), self._reopener, in_whole)

    def to_pandas(self) -> Any:
        """Give a row per object, which `evaluate_detection` takes in place of these. Needs pandas.

        Coordinates in 0-1 become pixels where the images' sizes are known. What no row can hold,
        such as the images without objects, goes along in the frame's `attrs`, but not into a file.

        Returns:
            A data frame of the images, the classes, the boxes and whatever else there is.
        """
        return _to_frame(self._columns)

    @property
    def images(self) -> Array:
        """Each object's image."""
        return self._columns.images.decode()

    @property
    def labels(self) -> Array:
        """Each object's class."""
        return self._columns.labels.decode()

    @property
    def boxes(self) -> Floats:
        """The coordinates as they were given, in `box_format`; or the boxes around the masks."""
        return read_only(self._boxes.coordinates)

    @property
    def box_format(self) -> str:
        """How `boxes` writes a box, such as `xyxy`."""
        return self._boxes.layout

    @cached_property
    def _boxes(self) -> Coordinates:
        return boxes_of(self._columns.shapes)

    @property
    def scores(self) -> Floats | None:
        """Each prediction's score, or None if none were given."""
        return _optional(self._columns.scores)

    @property
    def iscrowd(self) -> Flags | None:
        """Which objects are crowd regions, or None if the input does not say."""
        return _optional(self._columns.iscrowd)

    @property
    def difficult(self) -> Flags | None:
        """Which objects are marked as difficult, or None if the input does not say."""
        return _optional(self._columns.difficult)

    @property
    def area(self) -> Floats | None:
        """Each object's area as the input states it, or None if it states none."""
        return _optional(self._columns.area)

    @property
    def names(self) -> dict[Key, str] | None:
        """Class id to name, or None if the input has no names."""
        return None if self._columns.names is None else dict(self._columns.names)

    @property
    def all_images(self) -> list[Key]:
        """Every image, also those with no object."""
        return list(self._columns.images.values)

    def __repr__(self) -> str:
        columns = self._columns
        return (
            f"<Boxes: {counted(len(self), 'box', 'boxes')} of "
            f"{counted(len(columns.labels.used()), 'class', 'classes')} on "
            f"{counted(len(columns.images.values), 'image')}, {columns.shapes.layout}>"
        )


def from_frame(frame: Any, options: ReadOptions) -> ObjectColumns | None:
    """Read a frame that `Boxes.to_pandas` made, as any table is read. Other frames give None."""
    remainder = frame.attrs.get("hitmiss") if isinstance(getattr(frame, "attrs", 0), dict) else None
    if not isinstance(remainder, _Remainder):
        return None
    if options.box_format is None and remainder.layout.endswith("n"):
        options = replace(options, box_format=remainder.layout)
    from hitmiss.formats.detection.table import read_table

    table, side = read_table(frame, options), remainder.side
    # Classes that were renamed in the frame, or lost their names there, stay so.
    has_same_names = (table.names or {}).items() <= (side.names or {}).items()
    keeps_names = has_same_names and side.has_class_names == ("class_name" in frame.columns)
    format = table.origin.format if side.facts.is_arrays else side.origin.format
    has_flags = "ignore" in frame.columns and len(frame) == len(table)
    return replace(
        side,
        **{name: getattr(table, name) for name in _FROM_THE_ROWS},
        origin=replace(table.origin, format=format, lacks_classes=side.origin.lacks_classes),
        images=table.images.with_values(side.images.values),
        ignore=frame["ignore"].to_numpy(bool) if has_flags else None,
        result_area=None if side.result_area is None else table.area,
        names=side.names if keeps_names else table.names,
        names_source=side.names_source if keeps_names else "",
        file_names={**side.file_names, **table.file_names},
        sizes={**side.sizes, **table.sizes},
        unread_geometries=(*side.unread_geometries, *table.unread_geometries),
        common_geometries=(*side.common_geometries, *table.common_geometries),
        warnings=(*side.warnings, *table.warnings),
    )


def _to_frame(side: ObjectColumns) -> Any:
    """Write a side as a data frame, whose columns the reader of tables knows."""
    import pandas

    images = side.images
    known = ImageFacts(side, side, {}).sizes(images.values)
    sizes = size_table(images.values, known)[images.codes]
    held = [side.shapes, *side.more_shapes]
    if not np.isnan(sizes).any():
        held = [shapes.scaled(sizes) if shapes.is_normalized else shapes for shapes in held]
    boxes = boxes_of(*held)
    layout, box_columns = boxes.box_columns()
    columns = {
        **_key_columns(images, side.file_names, _IMAGE_COLUMNS),
        **_key_columns(side.labels, side.has_class_names and side.names, _CLASS_COLUMNS),
        **box_columns,
        "score": side.scores,
        **{name: getattr(side, name) for name in _MARKS},
        "area": side.area if side.result_area is None else side.result_area,
    }
    if not np.isnan(sizes).all():
        columns |= {"image_width": sizes[:, 0], "image_height": sizes[:, 1]}
    for shapes in held:
        columns |= shapes.frame_columns()
    given = {name: values for name, values in columns.items() if values is not None}
    frame = pandas.DataFrame(given, copy=True).infer_objects()
    remainder = frame.attrs["hitmiss"] = _Remainder(f"Boxes {uuid4().hex}")
    none, used = np.zeros(0, np.int64), set(images.used())
    empty = Categorical(none, tuple(key for key in images.values if key not in used))
    kept = {shapes.geometry for shapes in held}
    unread = tuple(geometry for geometry in side.unread_geometries if geometry not in kept)
    common = tuple(geometry for geometry in side.common_geometries if geometry not in kept)
    remainder.side = replace(
        side.filtered(none), images=empty, unread_geometries=unread, common_geometries=common
    )
    remainder.layout = layout + "n" * boxes.is_normalized
    return frame


class _Remainder(str):
    """What no row can hold. It lies in `attrs`, which pandas copies, compares and saves as JSON.

    It is a unique text, so pandas can save it, and drops it when it joins frames of two sides.
    """

    side: ObjectColumns
    """With no rows, and only the images that had no objects."""
    layout: str

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _key_columns(keys: Categorical, names: Any, titles: tuple[str, str, str]) -> dict[str, Any]:
    """Write images or classes as one column, or as two where they are ids with names."""
    if not names:
        return {titles[0]: keys.decode()}
    named = keys_at([names.get(key) for key in keys.values], keys.codes)
    return {titles[1]: keys.decode(), titles[2]: named}


def _checked_sizes(sizes: Mapping[Any, tuple[float, float]]) -> dict[Key, tuple[float, float]]:
    remedy = N_("sizes must map each image to its (width, height), both above 0.")
    if not isinstance(sizes, Mapping):
        raise InputError(remedy)
    pairs = to_floats(list(sizes.values()), "sizes")
    if len(pairs) and (pairs.shape[1:] != (2,) or not (np.isfinite(pairs) & (pairs > 0)).all()):
        raise InputError(remedy)
    return dict(zip(encode(list(sizes), "sizes").decode(), map(tuple, pairs.tolist()), strict=True))


def _checked_numbers(name: str, values: Any, rows: int) -> Floats | None:
    if values is None:
        return None
    numbers = to_floats(values, name)
    require_one_per_box(numbers, name, rows)
    return numbers


def _checked_flags(name: str, values: Any, rows: int) -> Flags | None:
    numbers = _checked_numbers(name, values, rows)
    if numbers is None:
        return None
    require_flags(numbers, name)
    return numbers.astype(bool)


def _optional(column: Array | None) -> Array | None:
    return None if column is None else read_only(column)
