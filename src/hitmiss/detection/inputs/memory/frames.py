"""One side as a pandas data frame, and such a frame as that side again."""

from dataclasses import replace
from typing import Any, Self
from uuid import uuid4

import numpy as np

from hitmiss.base.coded import Coded, keys_at
from hitmiss.detection.inputs.join.units import ImageFacts, scale_table
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.table import read_table
from hitmiss.geometry.conversions import upright
from hitmiss.geometry.layouts import has_corners, to_xyxy
from hitmiss.geometry.shapes import Shapes

_COLUMNS_OF_LAYOUT = {
    "xyxy": ("xmin", "ymin", "xmax", "ymax"),
    "xywh": ("x", "y", "w", "h"),
    "cxcywh": ("cx", "cy", "w", "h"),
    "xyxyxyxy": ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"),
}
_IMAGE_COLUMNS = ("image", "image_id", "file_name")
_CLASS_COLUMNS = ("class", "class_id", "class_name")
_FROM_THE_ROWS = ("labels", "shapes", "more_shapes", "scores", "iscrowd", "difficult", "area")
_MARKS = ("iscrowd", "difficult", "ignore")


class _Remainder(str):
    """What no row can hold. It lies in `attrs`, which pandas copies, compares and saves as JSON.

    As a text of its own it costs nothing to copy, and goes when frames of two sides are joined.
    """

    side: ObjectColumns
    """With no rows, and only the images that had no objects."""
    layout: str

    def __deepcopy__(self, memo: object) -> Self:
        return self


def to_frame(side: ObjectColumns) -> Any:
    """Its columns have the names that the reader of tables knows."""
    import pandas

    images = side.images
    sizes = scale_table(images.values, ImageFacts(side, side, {}).sizes(images.values))[
        images.codes
    ]
    held = [side.shapes, *side.more_shapes]
    if not np.isnan(sizes).any():
        held = [shapes.scaled(sizes) if shapes.is_normalized else shapes for shapes in held]
    layout, boxes = _box_columns(held)
    columns = {
        **_key_columns(images, side.file_names, _IMAGE_COLUMNS),
        **_key_columns(side.labels, side.has_class_names and side.names, _CLASS_COLUMNS),
        **boxes,
        "score": side.scores,
        **{name: getattr(side, name) for name in _MARKS},
        "area": side.area if side.result_area is None else side.result_area,
    }
    if not np.isnan(sizes).all():
        columns |= {"image_width": sizes[:, 0], "image_height": sizes[:, 1]}
    for shapes in held:
        columns |= _outline_column(shapes)
    given = {name: values for name, values in columns.items() if values is not None}
    frame = pandas.DataFrame(given, copy=True).infer_objects()
    remainder = frame.attrs["hitmiss"] = _Remainder(f"Boxes {uuid4().hex}")
    none, used = np.zeros(0, np.int64), set(images.used())
    empty = Coded(none, tuple(key for key in images.values if key not in used))
    kept = {shapes.geometry for shapes in held}
    unread = tuple(geometry for geometry in side.unread_geometries if geometry not in kept)
    remainder.side = replace(side.filtered(none), images=empty, unread_geometries=unread)
    remainder.layout = layout
    return frame


def from_frame(frame: Any, options: ReadOptions) -> ObjectColumns | None:
    """None for a frame that `to_frame` did not make. The rows are read as those of any table."""
    remainder = frame.attrs.get("hitmiss") if isinstance(getattr(frame, "attrs", 0), dict) else None
    if not isinstance(remainder, _Remainder):
        return None
    if options.box_format is None and remainder.layout.endswith("n"):
        options = replace(options, box_format=remainder.layout)
    table, side = read_table(frame, options), remainder.side
    # Classes that were renamed in the frame, or lost their names there, stay so.
    has_same_names = (table.names or {}).items() <= (side.names or {}).items()
    keeps_names = has_same_names and side.has_class_names == ("class_name" in frame.columns)
    format = table.origin.format if side.origin.format == "arrays" else side.origin.format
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
        notices=(*side.notices, *table.notices),
    )


def _key_columns(keys: Coded, names: Any, titles: tuple[str, str, str]) -> dict[str, Any]:
    """One column, or two where the keys are ids with names."""
    if not names:
        return {titles[0]: keys.decode()}
    named = keys_at([names.get(key) for key in keys.values], keys.codes)
    return {titles[1]: keys.decode(), titles[2]: named}


def _box_columns(held: list[Shapes]) -> tuple[str, dict[str, Any]]:
    shapes: Any = next((each for each in held if each.geometry != "mask"), held[0])
    if shapes.geometry == "rotated":
        layout, numbers = "xyxyxyxy", shapes.corners()
    else:
        shapes = upright(shapes)
        layout, numbers = shapes.layout.removesuffix("n"), shapes.coordinates
        if has_corners(layout):
            layout, numbers = "xyxy", to_xyxy(numbers, layout)
    columns = dict(zip(_COLUMNS_OF_LAYOUT[layout], numbers.T, strict=True))
    return layout + "n" * shapes.is_normalized, columns


def _outline_column(shapes: Any) -> dict[str, Any]:
    """As COCO writes them."""
    if shapes.geometry == "keypoints":
        joints = np.dstack([shapes.points, shapes.visibility])
        return {"keypoints": [pose.ravel().tolist() for pose in joints]}
    if shapes.geometry != "mask":
        return {}
    masks = [
        {"size": size[::-1], "counts": mask}
        if isinstance(mask, str)
        else [r.tolist() for r in mask]
        for mask, size in zip(shapes.encoded, shapes.sizes.tolist(), strict=True)
    ]
    return {"segmentation": masks}
