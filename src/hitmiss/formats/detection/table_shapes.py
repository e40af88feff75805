"""The shapes in a table's columns: boxes, rotated boxes, masks and keypoints."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, first_row
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.fields import ANGLE_FIELDS, WHOLE_BOXES, FieldFinder, field_of
from hitmiss.formats.origin import error_at
from hitmiss.formats.tables import Sheet
from hitmiss.formats.tables.cells import is_blank, normalize_column_name
from hitmiss.geometry.boxes import to_xywh
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT, boxes_from_numbers, upright
from hitmiss.geometry.rotated import RotatedBoxes
from hitmiss.geometry.shapes import ANGLE_UNITS, Shapes, are_most, some_rows, without_unit

_UPRIGHT = (
    ("xyxy", ("x0", "y0", "x1", "y1")),
    ("xyxy", ("x1", "y1", "x2", "y2")),
    ("cxcywh", ("cx", "cy", "w", "h")),
    ("xywh", ("x1", "y1", "w", "h")),
)
_NAMED_NUMBER = re.compile(r"""([^\W\d]\w*)["']?\s*[:=]\s*(?:[\w.]+\()?([^\s,;(){}]+)""")
_USUAL_LAYOUTS = {normalize_column_name(name): layout for name, layout in WHOLE_BOXES.items()}
_JOINT_COLUMN = re.compile(r"(kps?|kpts?|keypoints?)(\b|[_\d]).*", re.IGNORECASE)
_SAMPLED_ROWS = 1000
_VISIBILITIES = ("visible", "visibility", "v", "confidence", "score")


class _Coordinates(NamedTuple):
    """Each row's numbers as they stand, with NaN for an empty cell."""

    layout: str
    numbers: Floats


class TableShapes(NamedTuple):
    shapes: Shapes
    is_absent: Flags
    """The rows without any coordinate."""
    unread_geometries: tuple[str, ...] = ()
    warnings: tuple[InputWarning, ...] = ()


def has_boxes(sheet: Sheet) -> bool:
    finder = FieldFinder(sheet)
    return bool(_upright_columns(finder, None) or finder.find("box"))


def read_shapes(finder: FieldFinder, options: ReadOptions, normalized: bool = False) -> TableShapes:
    """Read each row's upright or rotated box. `normalized` is for a format that is in 0-1."""
    layout, numbers = _read_numbers(finder, options)
    missing = np.isnan(numbers)
    is_absent: Flags = np.asarray(missing.all(axis=1))
    if (partial := missing.any(axis=1) & ~is_absent).any():
        place = finder.sheet.origin.place(first_row(partial))
        raise InputError("{place}: a coordinate is missing or NaN.", place=place)
    width = numbers.shape[1]
    user_layout = options.box_format
    field = next(filter(finder.find, ANGLE_FIELDS), None) if width == 4 else None
    if user_layout in ANGLE_UNITS and field and not layout.startswith("xyxy"):
        # A column that names its unit leaves the layout only the direction.
        unit = {"degrees": "xywhd", "radians": "xywhr"}.get(field, user_layout[:5])
        angles = finder.sheet.numbers(str(finder.use(field)), empty=0)
        turned = RotatedBoxes(np.column_stack([numbers, angles]), unit + user_layout[5:])
        return TableShapes(turned, is_absent)
    if user_layout and NUMBERS_IN_LAYOUT[user_layout] != width:
        raise InputError(
            "{path}: its boxes are {count} numbers in the layout {layout}, which {option} does not "
            "fit. Leave that option out.",
            path=finder.sheet.origin.name,
            count=width,
            layout=layout,
            option=options.option("boxes", user_layout),
        )
    if layout == "xywhr" and not user_layout:
        raise error_at(finder.sheet.origin.name, options.angle_advice)
    shapes = boxes_from_numbers(numbers, user_layout or layout + "n" * normalized)
    if field is not None:
        return _with_angles(finder, field, _Coordinates(shapes.layout, numbers), is_absent, options)
    has_corners = width == 4 and bool(_corner_columns(finder))
    return TableShapes(shapes, is_absent, ("rotated",) * has_corners)


def with_outlines(
    columns: ObjectColumns, finder: FieldFinder, geometry: str, objects: Ints
) -> ObjectColumns:
    """Add the masks or the keypoints if those are to be scored, and else note that they exist.

    `objects` are the rows that have a box.
    """
    sheet, unread = finder.sheet, list(columns.unread_geometries)
    common = [columns.shapes.geometry, *unread]
    for field in "mask", "keypoints":
        column = finder.find(field)
        cells = sheet.values(column).tolist() if column else []
        # A column `mask` may as well say who wears one.
        if column is None or not any(map(_holds_several, cells)):
            continue
        if are_most([_holds_several(cells[row]) for row in some_rows(objects, _SAMPLED_ROWS)]):
            common.append(field)
        if field != geometry:
            unread.append(field)
            continue
        finder.use(field)
        values = []
        for row, cell in enumerate(cells):
            try:
                values.append((_mask if field == "mask" else _joints)(_parsed(cell)))
            except (TypeError, ValueError, LookupError, OverflowError) as cause:
                raise error_at(sheet.place(column, row), cause) from None
        columns = (_with_masks if field == "mask" else _with_poses)(columns, values)
    if geometry != "keypoints" and any(map(_JOINT_COLUMN.fullmatch, sheet.columns)):
        unread += ["keypoints"] * (finder.find("keypoints") is None)
    return replace(columns, unread_geometries=tuple(unread), common_geometries=tuple(common))


def _with_angles(
    finder: FieldFinder, unit: str, boxes: _Coordinates, is_absent: Flags, options: ReadOptions
) -> TableShapes:
    """Turn each box clockwise about its centre. The unit is never guessed."""
    column = str(finder.find(*ANGLE_FIELDS))
    upright = boxes_from_numbers(boxes.numbers, boxes.layout)
    is_turnable = unit != "angle" and not upright.is_normalized
    if not is_turnable and options.geometry in ("box", "keypoints"):
        is_turned = any(text.strip("-0.,") for text in set(finder.sheet.texts(column)))
        warning = InputWarning(
            "angle-format",
            "{path} has angles in the column {column!r}, which cannot be applied as they are. If "
            "they turn the boxes, give the boxes in pixels, and {degrees} or {radians}. To score "
            "the boxes with no turn, give --geometry=box.",
            path=finder.sheet.origin.name,
            column=column,
            degrees=options.option("fields", f"degrees={column}"),
            radians=options.option("fields", f"radians={column}"),
        )
        needs_unit = is_turned and options.geometry == "box"
        return TableShapes(upright, is_absent, ("rotated",) * is_turned, (warning,) * needs_unit)
    angles = finder.sheet.numbers(column, empty=0)
    if not angles.any():
        return TableShapes(upright, is_absent)
    name = finder.sheet.origin.name
    if unit == "angle":
        raise InputError(
            "{path}: nothing says which unit the column {column!r} has. Give {degrees} or "
            "{radians}. Angles must turn clockwise.",
            path=name,
            column=column,
            degrees=options.option("fields", f"degrees={column}"),
            radians=options.option("fields", f"radians={column}"),
        )
    if upright.is_normalized:
        raise InputError(
            "{path}: boxes with an angle must be in pixels. Or give four corners.", path=name
        )
    finder.use(unit, column)
    left, top, width, height = to_xywh(boxes.numbers, boxes.layout).T
    radians = np.radians(angles) if unit == "degrees" else angles
    numbers = np.column_stack([left + width / 2, top + height / 2, width, height, radians])
    return TableShapes(RotatedBoxes(numbers, "xywhr"), is_absent)


def _read_numbers(finder: FieldFinder, options: ReadOptions) -> _Coordinates:
    sheet = finder.sheet
    found, corners = _upright_columns(finder, options.box_format), _corner_columns(finder)
    are_other_columns = found is not None and not set(found[1].values()) <= set(corners.values())
    wants_corners = options.geometry == "rotated" or "xyxyxyxy" in (options.box_format or "")
    if corners and (wants_corners or not are_other_columns):
        found = "xyxyxyxy", corners
    if found is None:
        if column := finder.use("box"):
            return _whole_boxes(sheet, column, options)
        in_order = "image,x1,y1,x2,y2,class" + ",score" * options.predictions
        raise InputError(
            "{path}: has no columns of boxes, such as xmin, ymin, xmax, ymax or x, y, w, h. "
            "{columns} Name them as in {by_name}, or if there is no header, in their order as in "
            "{in_order}. {advice}",
            path=sheet.origin.name,
            columns=finder.describe_columns(),
            by_name=options.option("fields", "x1=Left,y1=Top,x2=Right,y2=Bottom"),
            in_order=options.option("fields", in_order),
            advice=options.conversion_advice,
        )
    layout, columns = found
    more_points = sheet.find("x5") or (len(columns) == 4 and not corners and sheet.find("x3"))
    if more_points and sheet.find("x1") in columns.values():
        raise InputError(
            "{path}: has the corners of polygons, and not four each. Add the "
            "upright box around each as xmin, ymin, xmax, ymax, and remove the corners.",
            path=sheet.origin.name,
        )
    for field, column in columns.items():
        finder.use(field, column)
    numbers = [sheet.numbers(column, empty=np.nan) for column in columns.values()]
    return _Coordinates(layout, np.column_stack(numbers))


def _upright_columns(
    finder: FieldFinder, user_layout: str | None
) -> tuple[str, dict[str, str]] | None:
    """Find a layout and its four columns. Where several fit, the user's choice comes first."""
    wanted = without_unit(user_layout or "")
    for layout, fields in sorted(_UPRIGHT, key=lambda candidate: candidate[0] != wanted):
        # Beside `x0`, only `x1` itself is the second corner.
        find = finder.sheet.find if "x0" in fields else finder.find
        columns = {field: column for field in fields if (column := find(field))}
        if len(columns) == 4:
            return layout, columns
    return None


def _corner_columns(finder: FieldFinder) -> dict[str, str]:
    """Find the columns x1, y1 to x4, y4, or the same counted from 0."""
    first = 0 if finder.find("x0") else 1
    fields = [f"{axis}{first + corner}" for corner in range(4) for axis in "xy"]
    columns = {field: column for field in fields if (column := finder.sheet.find(field))}
    return columns if len(columns) == len(fields) else {}


def _whole_boxes(sheet: Sheet, column: str, options: ReadOptions) -> _Coordinates:
    """Read cells that each list a box's numbers, or name them as columns would."""
    cells = [_parts(cell) for cell in sheet.values(column).tolist()]
    usual = _USUAL_LAYOUTS[normalize_column_name(column)]
    first = next((cell for cell in cells if len(cell)), [0] * NUMBERS_IN_LAYOUT[usual])
    if isinstance(first, Mapping):
        parts = {
            name: [cell.get(name) if isinstance(cell, Mapping) else cell or None for cell in cells]
            for name in first
            if field_of(name) != "box"
        }
        layout, numbers = _read_numbers(
            FieldFinder(Sheet.of(parts, len(cells), sheet.origin)), options
        )
        return _Coordinates(layout + "n" * usual.endswith("n"), numbers)
    width = len(first) if len(first) in NUMBERS_IN_LAYOUT.values() else 4
    numbers = np.full((len(cells), width), np.nan)
    for row, cell in enumerate(cells):
        try:
            if len(cell):
                numbers[row] = np.array(list(map(float, cell))).reshape(width)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                "{place}: {cell!r:.80} is not {count} numbers. Give each box a row of its own.",
                place=sheet.place(column, row),
                cell=sheet.values(column)[row],
                count=width,
            ) from None
    by_width = {4: "xywh", 5: "xywhr", 8: "xyxyxyxy"}
    return _Coordinates(usual if NUMBERS_IN_LAYOUT[usual] == width else by_width[width], numbers)


def _parts(cell: Any) -> Sequence[Any] | Mapping[str, Any]:
    if isinstance(cell, np.ndarray):
        return list(np.atleast_1d(cell).tolist())
    if isinstance(cell, list | tuple | Mapping):
        return cell
    if is_blank(cell):
        return ()
    if not isinstance(cell, str):
        return [cell]
    if ":" in cell or "=" in cell:
        return dict(_NAMED_NUMBER.findall(cell)) or [cell]
    return re.findall(r"[^\s,;]+", cell.strip("[]() "))


def _holds_several(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.lstrip().startswith(("[", "{", "(")) and bool(cell.strip("[]{}() "))
    if isinstance(cell, np.ndarray):
        return cell.size > 1
    return isinstance(cell, list | tuple | Mapping) and bool(cell)


def _parsed(cell: Any) -> Any:
    """Read a list or a dict, which pandas writes as Python does."""
    if isinstance(cell, list | tuple | Mapping | np.ndarray):
        return cell
    if is_blank(cell):
        return ()
    try:
        return ast.literal_eval(str(cell).strip())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError("{cell!r:.80} is not a list of numbers.", cell=str(cell)) from None


def _points(value: Any) -> Any:
    """Make rows of points that name their `x` and `y`, one by one or all together."""
    if not isinstance(value, Mapping) and len(value) and isinstance(value[0], Mapping):
        value = {name: [point.get(name) for point in value] for name in value[0]}
    if not isinstance(value, Mapping) or not {"x", "y"} <= value.keys():
        return value
    names = ["x", "y", *[name for name in _VISIBILITIES if name in value][:1]]
    return np.array([value[name] for name in names], np.float64).T


def _mask(value: Any) -> Any:
    points = _points(value)
    return value if points is value else [points[:, :2]]


def _joints(value: Any) -> Floats:
    """Read a pose as (joints, 2 or 3). A flat list is COCO's, with three numbers to a joint."""
    joints = np.array(_points(value), np.float64)
    if joints.ndim == 1 and len(joints) % 3 == 0:
        return joints.reshape(-1, 3)
    if joints.ndim != 2 or joints.shape[1] not in (2, 3):
        raise InputError("each joint needs an x, a y, and in a flat list its visibility.")
    return joints


def _with_masks(columns: ObjectColumns, masks: list[Any]) -> ObjectColumns:
    from hitmiss.geometry.masks import Masks

    boxes = upright(columns.shapes)
    shapes = Masks.of(masks, columns.origin.place).in_units_of(boxes.layout)
    return replace(columns, shapes=shapes, more_shapes=(boxes,))


def _with_poses(columns: ObjectColumns, poses: list[Floats]) -> ObjectColumns:
    from hitmiss.geometry.keypoints import Keypoints

    first = next((pose for pose in poses if len(pose)), np.zeros((0, 3)))
    joints = np.zeros((len(poses), len(first), 3))
    for row, pose in enumerate(poses):
        if len(pose) not in (0, len(first)):
            raise InputError(
                "{place}: has {count:,} joints, but the first object has {first:,}. Give every "
                "object the same joints.",
                place=columns.origin.place(row),
                count=len(pose),
                first=len(first),
            )
        if len(pose):
            joints[row, :, 2] = (pose[:, :2] >= 0).all(axis=1)
            joints[row, :, : pose.shape[1]] = pose
    return replace(columns, shapes=Keypoints.of(joints, upright(columns.shapes)))
