"""What a column or a JSON key can stand for, by its usual names or by what the user says."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import Message
from hitmiss.formats.detection.columns import ReadOptions
from hitmiss.formats.tables import Sheet
from hitmiss.formats.tables.cells import normalize_column_name

SKIPPED = "-"

WHOLE_BOXES = {
    **dict.fromkeys(("bbox", "box", "bounding_box"), "xywh"),
    **dict.fromkeys(("xyxy", "bboxes", "boxes", "pred_boxes", "box2d"), "xyxy"),
    "relative_coordinates": "cxcywhn",
    "detection_boxes": "yxyxn",
    "poly": "xyxyxyxy",
}
"""The names of a column with all of a box's numbers, and the layout that each usually has."""

NAMES_OF_FIELD: dict[str, tuple[str, ...]] = {
    "image_id": ("image_id", "img_id"),
    "image": (
        *("file_name", "image", "image_name", "image_path", "file", "file_path", "path", "img"),
        *("frame", "文件名", "图片", "图像"),
    ),
    "class_id": ("class_id", "category_id", "label_id"),
    "class": ("class", "label", "category", "cls", "类别", "标签"),
    "class_name": ("class_name", "category_name", "label_name", "name"),
    "score": ("score", "confidence", "conf", "probability", "predicted_iou", "置信度"),
    "x1": ("xmin", "x1", "left", "xtl", "bbox_x", "x"),
    "y1": ("ymin", "y1", "top", "ytl", "bbox_y", "y"),
    "x2": ("xmax", "x2", "right", "xbr"),
    "y2": ("ymax", "y2", "bottom", "ybr"),
    "cx": ("cx", "xc", "x_center", "center_x"),
    "cy": ("cy", "yc", "y_center", "center_y"),
    # A plain `width` comes last, since beside any of the others it is the image's.
    "w": ("bbox_width", "bbox_w", "box_width", "box_w", "w", "width"),
    "h": ("bbox_height", "bbox_h", "box_height", "box_h", "h", "height"),
    **{corner: (corner,) for corner in ("x0", "y0", "x3", "y3", "x4", "y4")},
    "box": tuple(WHOLE_BOXES),
    "angle": ("angle", "rotation", "theta", "角度"),
    "degrees": ("degrees", "angle_deg", "angle_degrees", "rotation_deg", "theta_deg"),
    "radians": ("radians", "angle_rad", "angle_radians", "rotation_rad", "theta_rad"),
    "mask": ("mask", "segmentation", "segments", "polygon", "points", "rle"),
    "keypoints": ("keypoints",),
    "iscrowd": ("iscrowd", "is_group_of", "crowd"),
    "difficult": ("difficult",),
    "area": ("area",),
    "image_width": ("image_width", "img_width", "img_w"),
    "image_height": ("image_height", "img_height", "img_h"),
}
"""Where a table has several names of one field, the first counts."""

IMAGE_FIELDS = ("image_id", "image")
CLASS_FIELDS = ("class_id", "class", "class_name")
BOX_FIELDS = (*(axis + corner for corner in "01234" for axis in "xy"), "cx", "cy", "w", "h", "box")
ANGLE_FIELDS = ("degrees", "radians", "angle")

_FIELD_OF_NAME = {
    normalize_column_name(name): field for field, names in NAMES_OF_FIELD.items() for name in names
}
_BETWEEN_PAIRS = re.compile(r"[,，;](?=[^=,，;]*=)")


def field_of(name: str) -> str | None:
    """Give the field that a name usually stands for.

    >>> field_of("X Min"), field_of("notes")
    ('x1', None)
    """
    return _FIELD_OF_NAME.get(normalize_column_name(name))


def usual_names(fields: Collection[str] = NAMES_OF_FIELD) -> list[str]:
    return [name for field in fields for name in NAMES_OF_FIELD[field]]


def parse_fields(options: ReadOptions) -> dict[str, str] | list[str]:
    """Read the user's fields: field to column, or else a list in the order of the columns."""
    given = options.fields
    if given is None:
        return {}
    if isinstance(given, str) and "=" in given:
        parts = [part.partition("=") for part in _BETWEEN_PAIRS.split(given)]
        pairs = [(name.strip(), column.strip()) for name, _, column in parts]
    elif isinstance(given, Mapping):
        pairs = [(str(name), str(column)) for name, column in given.items()]
    else:
        is_list = isinstance(given, Sequence) and not isinstance(given, str)
        names = list(map(str, given)) if is_list else re.findall(r"[^\s,，;]+", str(given))
        _require_fields([name for name in names if name != SKIPPED], options)
        return names
    _require_fields([name for name, _ in pairs], options)
    return dict(pairs)


def rename_to_fields(columns: Sequence[str], user_fields: Mapping[str, str]) -> list[str]:
    """Rename the user's columns to their fields. Other columns of those fields get ""."""
    fields = {field_of(name) for name in user_fields}
    replaced = set(fields)
    for group in IMAGE_FIELDS, CLASS_FIELDS, ANGLE_FIELDS:
        replaced.update(group if fields.intersection(group) else ())
    if "box" in fields or len(fields.intersection(BOX_FIELDS)) >= 4:
        replaced.update(BOX_FIELDS)
    name_of = {column: name for name, column in user_fields.items()}
    return [
        name_of.get(column, "" if field_of(column) in replaced else column) for column in columns
    ]


def require_keys(name: str, wanted: Iterable[str], present: Collection[str]) -> None:
    """Refuse a JSON key that the user has named, and that no object has."""
    if missing := [key for key in wanted if key not in present]:
        raise InputError(
            "{path}: no object has {key!r}. They have {keys}.",
            path=name,
            key=missing[0],
            keys=format_some(present, 30),
        )


class FieldFinder:
    """Finds a sheet's column for each field, and remembers which it has handed out."""

    def __init__(self, sheet: Sheet, user_fields: Mapping[str, str] | None = None) -> None:
        self.sheet, self._written = sheet, sheet.columns
        self.used: dict[str, str] = {}
        """Field to column, as the source spells it."""
        if user_fields:
            columns = {name: sheet.require(column) for name, column in user_fields.items()}
            if len(set(columns.values())) < len(columns):
                raise InputError(
                    "{path}: one column cannot be several fields.", path=sheet.origin.name
                )
            self.sheet = replace(sheet, columns=rename_to_fields(sheet.columns, columns))

    def find(self, *fields: str) -> str | None:
        """Find the column of the first of these fields that has one."""
        return self.sheet.find(*usual_names(fields))

    def use(self, field: str, column: str | None = None) -> str | None:
        """Find a field's column, unless it is given, and remember it."""
        column = column or self.find(field)
        if column is not None:
            self.used[field] = self._written[self.sheet.columns.index(column)]
        return column

    def unused(self) -> list[str]:
        return [column for column in self._written if column not in self.used.values()]

    def describe_columns(self) -> Message:
        return Message(
            "Read as a table, its columns{header} are {columns}.",
            header=self.sheet.header_place,
            columns=format_some(self._written, 30),
        )


def _require_fields(names: Sequence[str], options: ReadOptions) -> None:
    fields = [field_of(name) for name in names]
    if None in fields or not fields:
        raise InputError(
            "{option} cannot name {name!r}. The fields are {fields}. Give them as {example}, or in "
            "the order of the columns, with - for one to skip.",
            option=options.option("fields"),
            name=names[fields.index(None)] if names else "",
            fields=", ".join(NAMES_OF_FIELD),
            example=options.option("fields", "image=Photo,class=Kind"),
        )
    if repeated := [name for name in names if fields.count(field_of(name)) > 1]:
        raise InputError(
            "{option} names one field twice: {names}.",
            option=options.option("fields"),
            names=format_some(repeated),
        )
