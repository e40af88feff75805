"""A table with a row per box, of which Open Images' CSV is one kind."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, first_row
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.names import is_image_name
from hitmiss.formats.class_names import names_by_id
from hitmiss.formats.detection.columns import ONLY_CLASS, ObjectColumns, ReadOptions
from hitmiss.formats.detection.fields import (
    BOX_FIELDS,
    CLASS_FIELDS,
    IMAGE_FIELDS,
    NAMES_OF_FIELD,
    SKIPPED,
    FieldFinder,
    field_of,
    parse_fields,
    usual_names,
)
from hitmiss.formats.detection.table_shapes import read_shapes, with_outlines
from hitmiss.formats.io.decoding import TABLE_SUFFIXES
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.io.images import Size
from hitmiss.formats.tables import Sheet, read_sheet
from hitmiss.formats.tables.cells import parse_labels

# Spelt `image_id` and `label_name`, the columns are anyone's, and likely hold pixels.
_OPEN_IMAGES = ("imageid", "labelname", "xmin", "xmax")
_IN_A_HEADER = usual_names((*IMAGE_FIELDS, *CLASS_FIELDS, "score", *BOX_FIELDS))


def read(folder: Folder, options: ReadOptions) -> ObjectColumns:
    if folder.unpacked is not None:
        raise InputError(
            "{path}: a table is not read from an archive. Unpack it first.", path=folder.path
        )
    return read_table(folder.root / folder.only_file(*TABLE_SUFFIXES), options)


def read_table(source: Any, options: ReadOptions) -> ObjectColumns:
    """Read the objects of a file or a data frame."""
    user_fields = parse_fields(options)
    columns = list(user_fields.values()) if isinstance(user_fields, dict) else []
    sheet = options.once("sheet", lambda: open_table(source, options.encoding, *columns))
    return from_sheet(sheet, options)


def open_table(source: Any, encoding: str, *more_columns: str) -> Sheet:
    return read_sheet(source, encoding, expected=(*_IN_A_HEADER, *more_columns))


def from_sheet(
    sheet: Sheet, options: ReadOptions, images: Categorical | None = None
) -> ObjectColumns:
    """Read a sheet's objects. A row without coordinates lists an image without objects.

    `images` is for rows whose image is not in a column.
    """
    finder = _finder(sheet, options)
    sheet = finder.sheet
    has_its_columns = set(map(str.lower, sheet.columns)).issuperset(_OPEN_IMAGES)
    is_open_images = options.format == "openimages" if options.format else has_its_columns
    shapes, is_absent, unread, unturned = read_shapes(finder, options, normalized=is_open_images)
    images, file_names = _images(finder, options) if images is None else (images, {})
    labels, names = _classes(finder, is_absent)
    columns = ObjectColumns(
        origin=sheet.origin,
        images=images,
        labels=encode([ONLY_CLASS] * len(sheet), "class") if labels is None else labels,
        shapes=shapes,
        unread_geometries=unread,
        scores=_scores(finder, is_absent, options),
        iscrowd=_flags(finder, "iscrowd"),
        difficult=_flags(finder, "difficult"),
        area=_optional_numbers(finder, "area"),
        names=names,
        file_names=file_names,
        sizes=_sizes(finder, images, shapes.bounds()),
    )
    columns = with_outlines(columns, finder, options.geometry, np.flatnonzero(~is_absent))
    used = {field: finder.used[field] for field in NAMES_OF_FIELD if field in finder.used}
    origin = replace(
        sheet.origin,
        format="openimages" if is_open_images else sheet.origin.format,
        fields=sheet.origin.fields or used,
        layout=options.box_format,
        lacks_classes=labels is None,
    )
    warnings = (*sheet.warnings, *_class_warnings(finder, is_absent, options), *unturned)
    columns = replace(columns, origin=origin, warnings=warnings)
    return columns.take(np.flatnonzero(~is_absent)) if is_absent.any() else columns


def _finder(sheet: Sheet, options: ReadOptions) -> FieldFinder:
    user_fields = parse_fields(options)
    if isinstance(user_fields, dict):
        return FieldFinder(sheet, user_fields)
    if len(user_fields) != len(sheet.columns):
        raise InputError(
            "{path}: has {columns}, but {option} lists {count:,}. Write - for each to skip.",
            path=sheet.origin.name,
            columns=counted(len(sheet.columns), "column"),
            option=options.option("fields"),
            count=len(user_fields),
        )
    columns = ["" if name == SKIPPED else name for name in user_fields]
    return FieldFinder(
        replace(sheet, columns=columns, origin=replace(sheet.origin, fields=user_fields))
    )


def _images(finder: FieldFinder, options: ReadOptions) -> tuple[Categorical, dict[Key, str]]:
    sheet, ids, names = finder.sheet, finder.use("image_id"), finder.use("image")
    images = sheet.keys(ids or names or _column_of_file_names(finder, options))
    if ids and names:
        return images, _names_by_id(sheet, images, names, np.arange(len(sheet)), "image")
    return images, {}


def _column_of_file_names(finder: FieldFinder, options: ReadOptions) -> str:
    """Find the one column whose first cell is the name of an image file."""
    sheet = finder.sheet
    others = [name for name in sheet.columns if name and field_of(name) in (None, "class_name")]
    fitting = [name for name in others if any(map(is_image_name, sheet.texts(name)[:1]))]
    if len(fitting) != 1:
        example = options.option("fields", f"image={next(iter(fitting or others), 'Photo')[:80]}")
        raise InputError(
            "{path}: has no column such as 'image'. {columns} Say which it is, as in {example}.",
            path=sheet.origin.name,
            columns=finder.describe_columns(),
            example=example,
        )
    return str(finder.use("image", fitting[0]))


def _classes(
    finder: FieldFinder, is_absent: Flags
) -> tuple[Categorical | None, dict[Key, str] | None]:
    sheet = finder.sheet
    ids, names = finder.find("class_id", "class"), finder.find("class_name", "class")
    column = ids or names
    if column is None or column == finder.used.get("image"):
        return None, None
    labels, rows = _keys_of_objects(sheet, column, is_absent), np.flatnonzero(~is_absent)
    if names in (None, column) or not all(isinstance(label, int) for label in labels.values):
        finder.use("class", column)
        return labels, None
    finder.use("class_id", column)
    finder.use("class_name", names)
    return labels, _names_by_id(sheet, labels, str(names), rows, "class") or None


def _keys_of_objects(sheet: Sheet, column: str, is_absent: Flags) -> Categorical:
    if not is_absent.any():
        return sheet.keys(column)
    texts, rows = np.array(sheet.texts(column), object), np.flatnonzero(~is_absent)
    keys = parse_labels(
        encode(texts[rows], column), lambda row: sheet.place(column, int(rows[row]))
    )
    codes = np.zeros(len(sheet), np.int64)
    codes[rows] = keys.codes
    return Categorical(codes, keys.values)


def _names_by_id(
    sheet: Sheet, ids: Categorical, column: str, rows: Ints, noun: str
) -> dict[Key, str]:
    pairs = zip(ids.decode()[rows], np.array(sheet.texts(column), object)[rows], strict=True)
    return names_by_id(pairs, noun, lambda index: sheet.place(column, int(rows[index])))


def _class_warnings(
    finder: FieldFinder, is_absent: Flags, options: ReadOptions
) -> Iterator[InputWarning]:
    sheet = finder.sheet
    if not finder.used.keys() & set(CLASS_FIELDS):
        others = [name for name in finder.unused() if name and not field_of(name)]
        if others and len(sheet):
            yield InputWarning(
                "one-class",
                "{name} has no column such as 'class', so all its objects are of one class. If the "
                "class is among {columns}, say so as in {example}.",
                name=sheet.origin.name,
                columns=format_some(others),
                example=options.option("fields", f"class={others[0][:80]}"),
            )
    elif is_absent.any():
        texts = np.array(sheet.texts(str(finder.find("class_name", "class", "class_id"))), object)
        if (named := is_absent & (texts != "")).any():
            yield InputWarning(
                "rows-without-box",
                "{name} has {rows} with a class and no coordinates, such as {place}. Each only "
                "lists its image. Their classes: {classes}.",
                name=sheet.origin.name,
                rows=counted(int(named.sum()), "row"),
                place=sheet.origin.place(first_row(named)),
                classes=format_some(dict.fromkeys(texts[named])),
            )


def _scores(finder: FieldFinder, is_absent: Flags, options: ReadOptions) -> Floats | None:
    sheet, scores = finder.sheet, _optional_numbers(finder, "score")
    if scores is None or not options.predictions:
        return scores if scores is not None and not np.isnan(scores[~is_absent]).any() else None
    if (lost := is_absent & (scores > 0)).any():
        raise InputError(
            "{place}: has a score, but its coordinates are missing "
            "or NaN. For an image without predictions, leave the score empty too.",
            place=sheet.origin.place(first_row(lost)),
        )
    missing = np.isnan(scores) & ~is_absent
    # Open Images' truth has a column of confidences that are all 1.
    if missing.all() or (sheet.find("IsOccluded") and (scores == 1).all()):
        return None
    if missing.any():
        raise InputError(
            "{place}: the score is missing or NaN.", place=sheet.origin.place(first_row(missing))
        )
    return scores


def _optional_numbers(finder: FieldFinder, field: str) -> Floats | None:
    column = finder.use(field)
    return None if column is None else finder.sheet.numbers(column, empty=np.nan)


def _flags(finder: FieldFinder, field: str) -> Flags | None:
    # Open Images writes -1 for not known.
    numbers = _optional_numbers(finder, field)
    return None if numbers is None else numbers > 0


def _sizes(finder: FieldFinder, images: Categorical, bounds: Floats) -> dict[Key, Size]:
    widths = _optional_numbers(finder, "image_width")
    heights = _optional_numbers(finder, "image_height")
    if widths is None or heights is None:
        sizes = _spare_sizes(finder, images, bounds)
    else:
        sizes = np.column_stack([widths, heights])
    known = np.flatnonzero((sizes > 0).all(axis=1))
    codes, first = np.unique(images.codes[known], return_index=True)
    pairs = map(tuple, sizes[known[first]].tolist())
    return dict(zip((images.values[code] for code in codes), pairs, strict=True))


def _spare_sizes(finder: FieldFinder, images: Categorical, bounds: Floats) -> Floats:
    """Take a spare `width` and `height` for the image's, unless they vary or repeat the box's."""
    unused = {name.lower(): name for name in finder.unused() if name in finder.sheet.columns}
    spare, none = [unused.get("width", ""), unused.get("height", "")], np.zeros((0, 2))
    if not all(spare) or not len(bounds):
        return none
    try:
        sizes = np.column_stack([finder.sheet.numbers(name, empty=np.nan) for name in spare])
    except InputError:
        # Columns that nobody asked for may hold anything.
        return none
    of_image = np.zeros((len(images.values), 2))
    of_image[images.codes] = sizes
    varies = (np.abs(of_image[images.codes] - sizes) > 0).any()
    repeats_box = (np.abs(bounds[:, 2:] - bounds[:, :2] - sizes) <= 1).all(axis=1)
    if varies or repeats_box.mean() > 0.5:
        return none
    finder.use("image_width", spare[0])
    finder.use("image_height", spare[1])
    return sizes
