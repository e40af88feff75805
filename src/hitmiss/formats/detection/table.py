"""A table with a row per box, of which Open Images' CSV is one kind."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, first_row
from hitmiss.base.coded import Coded, Key, encode
from hitmiss.base.errors import InputError, sample
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.suffixes import TABLE_SUFFIXES
from hitmiss.formats.names import one_name_each
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.formats.tables.cells import is_blank, keys_of
from hitmiss.geometry.boxes import UprightBoxes

IMAGE_IDS = ("image_id", "img_id")
IMAGE_NAMES = (
    *("file_name", "image", "image_name", "image_path", "file", "file_path", "path", "img"),
    *("frame", "文件名", "图片", "图像"),
)
_CLASS_IDS = ("class_id", "category_id", "label_id")
_CLASSES = ("class", "label", "category", "cls", "类别", "标签")
_CLASS_NAMES = ("class_name", "category_name", "label_name", "name")
_SCORES = ("score", "confidence", "conf", "probability", "置信度")
_LEFT, _TOP = (
    ("xmin", "x1", "left", "xtl", "bbox_x", "x"),
    ("ymin", "y1", "top", "ytl", "bbox_y", "y"),
)
# A plain `width` comes last, since beside any of the others it is the image's.
_WIDTH = ("bbox_width", "bbox_w", "box_width", "box_w", "w", "width")
_HEIGHT = ("bbox_height", "bbox_h", "box_height", "box_h", "h", "height")
_CENTRE = ("cx", "xc", "x_center", "center_x"), ("cy", "yc", "y_center", "center_y")
_LAYOUTS = (
    ("xyxy", (("x0",), ("y0",), ("x1",), ("y1",))),
    ("xyxy", (_LEFT, _TOP, ("xmax", "x2", "right", "xbr"), ("ymax", "y2", "bottom", "ybr"))),
    ("cxcywh", (*_CENTRE, _WIDTH, _HEIGHT)),
    ("xywh", (_LEFT, _TOP, _WIDTH, _HEIGHT)),
)
_WHOLE_BOXES = ("bbox", "box")
_EXPECTED = (
    *(*IMAGE_IDS, *IMAGE_NAMES, *_CLASS_IDS, *_CLASSES, *_CLASS_NAMES, *_SCORES, *_WHOLE_BOXES),
    *(name for _, columns in _LAYOUTS for aliases in columns for name in aliases),
)


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    if folder.unpacked is not None:
        raise InputError(f"{folder.path}: a table is not read from an archive. Unpack it first.")
    return read_table(folder.root / folder.only_file(*TABLE_SUFFIXES), options)


def read_table(source: Any, options: ReadOptions) -> ObjectColumns:
    return from_sheet(open_table(source, options.encoding), options)


def open_table(source: Any, encoding: str) -> Sheet:
    return read_sheet(source, encoding, expected=_EXPECTED)


def has_boxes(sheet: Sheet) -> bool:
    return bool(_coordinate_columns(sheet, None))


def from_sheet(sheet: Sheet, options: ReadOptions) -> ObjectColumns:
    """A row with an image, and neither class nor box, lists an image without objects."""
    is_open_images = options.format == "openimages" if options.format else _is_open_images(sheet)
    box_format, boxes = _boxes(sheet, options.box_format)
    missing: Ints = np.isnan(boxes).sum(axis=1)
    background: Flags = missing == 4
    images, file_names = _images(sheet)
    labels, names = _classes(sheet, background)
    columns = ObjectColumns(
        origin=replace(sheet.origin, format="openimages" if is_open_images else "table"),
        images=images,
        labels=labels,
        shapes=UprightBoxes(
            boxes, options.box_format or ("xyxyn" if is_open_images else box_format)
        ),
        scores=_scores(sheet, background, options),
        iscrowd=_flags(sheet, "iscrowd", "is_group_of", "crowd"),
        difficult=_flags(sheet, "difficult"),
        area=_optional(sheet, "area"),
        names=names,
        file_names=file_names,
        sizes=_sizes(sheet, images),
        notices=sheet.notices,
    )
    if (partial := (missing > 0) & ~background).any():
        raise InputError(
            f"{sheet.origin.place(first_row(partial))}: a coordinate is missing or NaN."
        )
    return columns.take(np.flatnonzero(~background)) if background.any() else columns


def _is_open_images(sheet: Sheet) -> bool:
    """Spelt `image_id` and `label_name`, the columns are anyone's, and likely hold pixels."""
    return {"imageid", "labelname", "xmin", "xmax"} <= set(map(str.lower, sheet.columns))


def _coordinate_columns(sheet: Sheet, told: str | None) -> tuple[str, list[str]] | None:
    """Where the names fit several layouts, the user's choice comes first."""
    for layout, columns in sorted(_LAYOUTS, key=lambda at: at[0] != (told or "").removesuffix("n")):
        found = [name for aliases in columns if (name := sheet.find(*aliases))]
        if len(found) == 4:
            return layout, found
    whole = sheet.find(*_WHOLE_BOXES)
    return ("xywh", [whole]) if whole else None


def _boxes(sheet: Sheet, told: str | None) -> tuple[str, Floats]:
    found = _coordinate_columns(sheet, told)
    if found is None:
        raise InputError(
            f"{sheet.origin.name}: has no columns of boxes, such as xmin, ymin, xmax, ymax or "
            f"x, y, w, h. Read as a table, its columns{sheet.header_place} are "
            f"{sample(sheet.columns, 30)}."
        )
    layout, names = found
    if sheet.find("x1") in names and sheet.find("x3"):
        raise InputError(
            f"{sheet.origin.name}: has the corners of polygons, such as x1, x2 and x3. Add the "
            "upright box around each as xmin, ymin, xmax, ymax, and remove the corners."
        )
    if len(names) == 4:
        return layout, np.column_stack([sheet.numbers(name, empty=np.nan) for name in names])
    cells = sheet.values(names[0]).tolist()
    boxes = [_four_numbers(cell, sheet, names[0], row) for row, cell in enumerate(cells)]
    return layout, np.array(boxes, np.float64).reshape(-1, 4)


def _four_numbers(cell: Any, sheet: Sheet, column: str, row: int) -> Sequence[float]:
    if not isinstance(cell, list | tuple | np.ndarray) and is_blank(cell):
        return [np.nan] * 4
    parts = re.split(r"[\s,;]+", cell.strip("[]() ")) if isinstance(cell, str) else cell
    try:
        first, second, third, fourth = map(float, parts)
    except (TypeError, ValueError):
        raise InputError(
            f"{sheet.place(column, row)}: {repr(cell)[:80]} is not four numbers."
        ) from None
    return first, second, third, fourth


def _images(sheet: Sheet) -> tuple[Coded, dict[Key, str]]:
    ids, names = sheet.find(*IMAGE_IDS), sheet.find(*IMAGE_NAMES)
    images = sheet.keys(ids or names or sheet.require("image", *IMAGE_IDS, *IMAGE_NAMES))
    if ids and names:
        return images, _names_by_id(sheet, images, names, np.arange(len(sheet)), "image")
    return images, {}


def _classes(sheet: Sheet, background: Flags) -> tuple[Coded, dict[Key, str] | None]:
    ids = sheet.find(*_CLASS_IDS) or sheet.find(*_CLASSES)
    names = sheet.find(*_CLASS_NAMES) or sheet.find(*_CLASSES)
    column = ids or names or sheet.require(*_CLASSES)
    labels = _keys_outside(sheet, column, background)
    if names in (None, column) or not all(isinstance(label, int) for label in labels.values):
        return labels, None
    return labels, _names_by_id(
        sheet, labels, str(names), np.flatnonzero(~background), "class"
    ) or None


def _keys_outside(sheet: Sheet, column: str, background: Flags) -> Coded:
    if not background.any():
        return sheet.keys(column)
    texts, rows = np.array(sheet.texts(column), object), np.flatnonzero(~background)
    if (boxless := background & (texts != "")).any():
        raise InputError(
            f"{sheet.origin.place(first_row(boxless))}: has a class, but its coordinates are "
            "missing or NaN. For an image without objects, leave the class empty too."
        )
    keys = keys_of(encode(texts[rows], column), lambda row: sheet.place(column, int(rows[row])))
    codes = np.zeros(len(sheet), np.int64)
    codes[rows] = keys.codes
    return Coded(codes, keys.values)


def _names_by_id(sheet: Sheet, ids: Coded, column: str, rows: Ints, noun: str) -> dict[Key, str]:
    pairs = zip(ids.decode()[rows], np.array(sheet.texts(column), object)[rows], strict=True)
    return one_name_each(pairs, noun, lambda index: sheet.place(column, int(rows[index])))


def _scores(sheet: Sheet, background: Flags, options: ReadOptions) -> Floats | None:
    scores = _optional(sheet, *_SCORES)
    if scores is None or not options.predictions:
        return scores if scores is not None and not np.isnan(scores[~background]).any() else None
    missing = np.isnan(scores) & ~background
    # Open Images' truth has a column of confidences that are all 1.
    if missing.all() or (sheet.find("IsOccluded") and (scores == 1).all()):
        return None
    if missing.any():
        raise InputError(f"{sheet.origin.place(first_row(missing))}: the score is missing or NaN.")
    return scores


def _optional(sheet: Sheet, *aliases: str) -> Floats | None:
    column = sheet.find(*aliases)
    return None if column is None else sheet.numbers(column, empty=np.nan)


def _flags(sheet: Sheet, *aliases: str) -> Flags | None:
    """Open Images writes -1 for not known."""
    numbers = _optional(sheet, *aliases)
    return None if numbers is None else numbers > 0


def _sizes(sheet: Sheet, images: Coded) -> dict[Key, tuple[float, float]]:
    widths = _optional(sheet, "image_width", "img_width", "img_w")
    heights = _optional(sheet, "image_height", "img_height", "img_h")
    if widths is None or heights is None:
        return {}
    known = np.flatnonzero((widths > 0) & (heights > 0))
    codes, first = np.unique(images.codes[known], return_index=True)
    pairs = zip(widths[known[first]].tolist(), heights[known[first]].tolist(), strict=True)
    return dict(zip((images.values[code] for code in codes), pairs, strict=True))
