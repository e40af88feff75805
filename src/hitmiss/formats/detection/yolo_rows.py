"""A text file per image: YOLO's boxes, polygons, corners and poses, or a class and a box."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, first_row
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import Message
from hitmiss.base.limits import MAX_POLYGON_POINTS
from hitmiss.formats.class_names import parse_id
from hitmiss.formats.detection.columns import ObjectColumns, ReadOptions
from hitmiss.formats.detection.lines import Lines, is_float, read_lines
from hitmiss.formats.io.folders import Folder
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.building import NUMBERS_IN_LAYOUT, boxes_from_numbers
from hitmiss.geometry.rotated import RotatedBoxes
from hitmiss.geometry.shapes import are_most, full_side, some_rows

_RANGE_TOLERANCE = 0.01
_SAMPLED_POSES = 200


class _RowKinds(NamedTuple):
    """What each line holds. One that is none of these is a plain box."""

    counts: Ints
    """Of the numbers between the class and the score."""
    is_pose: Flags
    is_polygon: Flags
    is_empty: Flags
    """A predicted mask of fewer than two points."""
    scores: Floats | None


def read_files(folder: Folder, keys: Mapping[str, str], options: ReadOptions) -> ObjectColumns:
    """Read files as YOLO or as plain text. `keys` gives the image of each."""
    layout = options.box_format or "xyxy"
    width = NUMBERS_IN_LAYOUT[layout]
    lines = options.once(
        "lines", lambda: read_lines(folder, list(keys), width + options.predictions)
    )
    classes = encode([_class_of(str(head)) for head in lines.heads.values], "class")
    columns = ObjectColumns(
        origin=lines.origin,
        images=Categorical(lines.file, tuple(keys.values())),
        labels=classes.take(lines.heads.codes),
        shapes=boxes_from_numbers(np.zeros((0, width)), layout),
        difficult=lines.difficult,
        file_names={key: key for key in keys.values()},
        warnings=lines.warnings,
    )
    if options.format == "yolo" or (options.format is None and _looks_like_yolo(lines, columns)):
        return _as_yolo(lines, columns, options)
    expected = Message(
        "Read as text, a line is: class, the score if it is a prediction, and {count} "
        "coordinates. For other lines, give {option}, or list their fields in order, as in "
        "{example}. {advice}",
        count=width,
        option=options.option("format"),
        example=options.option("fields", "x,y,w,h,score,class,-"),
        advice=options.conversion_advice,
    )
    return _with_one_layout(columns, lines, layout, expected, is_score_first=True)


def _with_one_layout(
    columns: ObjectColumns, lines: Lines, layout: str, expected: Message, *, is_score_first: bool
) -> ObjectColumns:
    """Read lines that all hold a box in this layout, and of which all or none have a score."""
    width = NUMBERS_IN_LAYOUT[layout]
    lines.refuse((lines.counts != width) & (lines.counts != width + 1), expected)
    is_scored = lines.all_or_none_scored(lines.counts > width)
    shapes = boxes_from_numbers(lines.take(int(is_scored and is_score_first), width), layout)
    scores = lines.take(0 if is_score_first else width, 1).ravel() if is_scored else None
    return replace(columns, shapes=shapes, scores=scores)


def _class_of(text: str) -> Key:
    # NumPy writes the class 3 as `3.0` or `3.000000e+00`.
    whole = "." in text and is_float(text) and float(text).is_integer()
    return int(float(text)) if whole else parse_id(text)


def _looks_like_yolo(lines: Lines, columns: ObjectColumns) -> bool:
    """Judge by most rows, so that one broken row is reported and does not change the format."""
    whole = np.flatnonzero(lines.counts >= 4)
    numbered = np.array([isinstance(label, int) for label in columns.labels.values], bool)
    boxes = lines.take(0, 4, whole)
    small = ((boxes >= -0.5) & (boxes <= 1.5)).all(axis=1)
    return bool(2 * (small & numbered[columns.labels.codes[whole]]).sum() >= len(whole))


def _as_yolo(lines: Lines, columns: ObjectColumns, options: ReadOptions) -> ObjectColumns:
    layout = options.box_format or "cxcywhn"
    # With a layout in pixels, `yolo` only says that the score comes last.
    _require_numbered(columns, or_named=not layout.endswith("n"))
    columns = replace(columns, origin=replace(lines.origin, format="yolo", layout=layout))
    if (width := NUMBERS_IN_LAYOUT[layout]) != 4:
        expected = Message(
            "As {layout}, a line has {count}, and then perhaps a score.", layout=layout, count=width
        )
        return _with_one_layout(columns, lines, layout, expected, is_score_first=False)
    joints, per_joint = _keypoint_shape(lines, options)
    rows = _classify_rows(lines, joints * per_joint, options)
    boxes = UprightBoxes(_boxes(lines, rows, layout, options), layout)
    columns = replace(columns, shapes=boxes, scores=rows.scores, keypoint_shape=(joints, per_joint))
    if boxes.is_normalized and not options.predictions:
        columns = columns.with_warnings(*_range_warnings(lines, boxes))
    columns = replace(columns, common_geometries=_common_geometries(rows, options))
    if rows.is_pose.any():
        if options.geometry != "keypoints":
            return replace(columns, unread_geometries=("keypoints",))
        return _with_poses(columns, boxes, lines, rows, options)
    if not rows.is_polygon.any():
        return columns
    if options.geometry == "mask":
        return _with_masks(columns, boxes, lines, rows)
    if options.geometry == "rotated":
        return _with_corners(columns, boxes, lines, rows)
    held = "rotated" if (rows.counts[rows.is_polygon] == 8).all() else "mask"
    return replace(columns, unread_geometries=(held,))


def _common_geometries(rows: _RowKinds, options: ReadOptions) -> tuple[str, ...]:
    """List those that most rows have. A person may outline with four points, but no model does."""
    if are_most(rows.is_pose):
        return "box", "keypoints"
    if not are_most(rows.is_polygon | rows.is_empty):
        return ("box",)
    if (rows.counts[rows.is_polygon] != 8).any():
        return ("mask",)
    return ("rotated",) if options.predictions else ("mask", "rotated")


def _keypoint_shape(lines: Lines, options: ReadOptions) -> tuple[int, int]:
    """Count the joints and the numbers of each: as the truth declares them, or by the rows."""
    joints, per_joint = options.keypoint_shape
    is_asked_for = options.geometry == "keypoints"
    if per_joint or not len(lines):
        return joints, per_joint
    usual, is_even = int(np.bincount(lines.counts).argmax()), np.ptp(lines.counts) <= 1
    if joints:
        # A score and a tracker's id may follow.
        fitting = [each for each in (3, 2) if 0 <= usual - 4 - joints * each <= 2]
        if fitting and (is_asked_for or is_even):
            return joints, fitting[0]
        return (joints, 3) if is_asked_for and usual > 6 else (0, 0)
    spare = max(usual - 4 - options.predictions, 0)
    starts = lines.starts[lines.counts == usual, None]
    thirds = lines.numbers[starts + np.arange(6, 4 + spare, 3)]
    has_flags = options.predictions or np.isin(thirds, (0, 1, 2)).all()
    shapes = [(spare // 3, 3)] * bool(spare % 3 == 0 and has_flags) + [(spare // 2, 2)]
    if spare >= 4 and is_even and options.geometry in ("box", "keypoints"):
        numbers = lines.numbers[some_rows(starts, _SAMPLED_POSES) + np.arange(4 + spare)]
        if found := next((shape for shape in shapes if _are_poses(numbers, *shape)), None):
            return found
    return shapes[0] if is_asked_for else (0, 0)


def _are_poses(numbers: Floats, joints: int, per_joint: int) -> bool:
    """Whether equally long rows are each a box with joints in it, and no polygons.

    A polygon's points may lie in such a box too. But then so does its second point, the "size".
    """
    flags = numbers[:, 6::3]
    if per_joint == 3 and np.isin(flags, (0, 1, 2)).all() and (flags == 2).any():
        return True
    centre, size = numbers[:, None, :2], numbers[:, None, 2:4]
    points = numbers[:, 4 : 4 + joints * per_joint].reshape(-1, joints, per_joint)[:, :, :2]
    with np.errstate(all="ignore"):
        is_shown = points.max(axis=2, keepdims=True) > 0
        is_inside = (np.abs(points - centre) <= 0.6 * size).all(axis=2, keepdims=True)
        spread = np.where(is_shown, np.abs(points - centre), 0).max(axis=(1, 2))
        is_apart = np.abs(size - centre).max(axis=(1, 2)) > 1.5 * spread
    lie_inside = bool(is_inside.sum(where=is_shown) > 0.9 * is_shown.sum())
    return lie_inside and are_most(is_apart[is_shown.any(axis=(1, 2))])


def _classify_rows(lines: Lines, pose_numbers: int, options: ReadOptions) -> _RowKinds:
    counts = lines.counts - _has_track_id(lines, pose_numbers, options)
    spare = counts - 4 - pose_numbers
    is_box = (counts == 4) | (counts == 5)
    is_pose = ((spare == 0) | (spare == 1)) & (pose_numbers > 0)
    is_polygon = ~is_box & ~is_pose & (counts > 5) & (pose_numbers == 0)
    is_empty = ((counts == 1) | (counts == 3)) & (options.predictions and is_polygon.any())
    is_scored = np.where(is_pose, spare == 1, counts % 2 == 1)
    is_wrong = ~(is_box | is_pose | is_polygon | is_empty)
    if not options.predictions:
        is_wrong |= is_scored & (is_polygon | (options.geometry == "rotated"))
    lines.refuse(is_wrong, _expected(pose_numbers, options))
    lines.refuse(
        counts > 2 * MAX_POLYGON_POINTS + 1,
        Message("The limit is {limit:,} points.", limit=MAX_POLYGON_POINTS),
    )
    scores = (
        lines.numbers[lines.starts + counts - 1] if lines.all_or_none_scored(is_scored) else None
    )
    return _RowKinds(counts - is_scored, is_pose, is_polygon, is_empty, scores)


def _expected(pose_numbers: int, options: ReadOptions) -> Message:
    if pose_numbers:
        return Message(
            "As a pose (`kpt_shape`), a box and {count} more numbers should follow.",
            count=pose_numbers,
        )
    if options.geometry == "rotated":
        return Message(
            "A rotated YOLO line has four corners. For an angle, give fields as in {example}.",
            example=options.option("fields", "class,cx,cy,w,h,degrees"),
        )
    return Message(
        "A YOLO line is `class cx cy w h`, or a polygon; predictions add a score. {hint}",
        hint=_pose_hint(),
    )


def _pose_hint() -> Message:
    return Message(
        "If these are pose rows, give a data.yaml with `kpt_shape` as the truth, or "
        "--geometry=keypoints."
    )


def _has_track_id(lines: Lines, pose_numbers: int, options: ReadOptions) -> Flags:
    """Find the lines on which Ultralytics' tracker wrote an id, from 1 up, after the score."""
    spare = lines.counts - pose_numbers
    longer: Flags = (spare >= 6) & (spare % 2 == 0) & options.predictions
    last = lines.numbers[(lines.starts + lines.counts - 1)[longer]]
    return longer & bool(((last >= 1) & (last == np.floor(last))).all())


def _boxes(lines: Lines, rows: _RowKinds, layout: str, options: ReadOptions) -> Floats:
    boxes, plain = np.zeros((len(lines), 4)), ~rows.is_polygon & ~rows.is_empty
    boxes[plain] = lines.take(0, 4, plain)
    lines.refuse(
        rows.is_polygon & (not layout.startswith("cx")), Message("Polygons need the usual layout.")
    )
    for row, ring in _rings(lines, rows):
        points = ring.reshape(-1, 2)
        boxes[row] = *points.min(axis=0), *points.max(axis=0)
        if layout.endswith("n") and boxes[row].max() > 1.5:
            raise InputError(
                "{place}: a point lies far outside 0-1. {hint}",
                place=lines.origin.place(row),
                hint=_pose_hint(),
            )
    first, second = np.hsplit(boxes[rows.is_polygon], 2)
    with np.errstate(all="ignore"):
        boxes[rows.is_polygon] = np.hstack([(first + second) / 2, second - first])
    if layout.endswith("n") and (far := np.isfinite(boxes) & (np.abs(boxes) > 3)).any():
        row = first_row(far)
        raise InputError(
            "{place}: YOLO coordinates lie in 0-1, but these are {box}. If all are pixels, name "
            "their layout with {option}.",
            place=lines.origin.place(row),
            box=boxes[row].tolist(),
            option=options.option("boxes"),
        )
    return boxes


def _rings(lines: Lines, rows: _RowKinds) -> Iterator[tuple[int, Floats]]:
    chosen = np.flatnonzero(rows.is_polygon)
    starts, ends = lines.starts[chosen], (lines.starts + rows.counts)[chosen]
    for row, start, end in zip(chosen.tolist(), starts.tolist(), ends.tolist(), strict=True):
        yield row, lines.numbers[start:end]


def _with_masks(
    columns: ObjectColumns, boxes: UprightBoxes, lines: Lines, rows: _RowKinds
) -> ObjectColumns:
    from hitmiss.geometry.masks import Masks

    polygons: list[tuple[Floats, ...]] = [()] * len(lines)
    for row, ring in _rings(lines, rows):
        polygons[row] = (ring,)
    sizes = np.zeros((len(lines), 2), np.int64)
    masks = Masks.from_encoded(polygons, sizes, lines.origin.place).in_units_of(boxes.layout)
    return replace(columns, shapes=masks, more_shapes=(boxes,))


def _with_corners(
    columns: ObjectColumns, boxes: UprightBoxes, lines: Lines, rows: _RowKinds
) -> ObjectColumns:
    expected = Message("A rotated box has four corners. For outlines, give --geometry=mask.")
    lines.refuse(rows.is_polygon & (rows.counts != 8), expected)
    corners = boxes.corners()
    corners[rows.is_polygon] = lines.take(0, 8, rows.is_polygon) / full_side(boxes.layout)
    return replace(columns, shapes=RotatedBoxes(corners, "xyxyxyxy" + "n" * boxes.is_normalized))


def _with_poses(
    columns: ObjectColumns, boxes: UprightBoxes, lines: Lines, rows: _RowKinds, options: ReadOptions
) -> ObjectColumns:
    from hitmiss.geometry.keypoints import Keypoints

    lines.refuse(
        ~rows.is_pose & options.predictions, Message("Other lines hold a pose; this one has none.")
    )
    count, per_joint = columns.keypoint_shape
    # A negative number marks a joint that is not labelled.
    joints = np.full((len(lines), count * per_joint), -1.0)
    joints[rows.is_pose] = lines.take(4, count * per_joint, rows.is_pose)
    return replace(columns, shapes=Keypoints.of(joints.reshape(-1, count, per_joint), boxes))


def _require_numbered(columns: ObjectColumns, or_named: bool) -> None:
    labels = columns.labels
    if or_named and all(isinstance(label, str) for label in labels.values):
        return
    wrong = np.array([isinstance(label, str) or label < 0 for label in labels.values], bool)
    if wrong.any():
        row = first_row(wrong[labels.codes])
        raise InputError(
            "{place}: a YOLO line starts with a class number from 0 up, not {label!r:.80}.",
            place=columns.origin.place(row),
            label=labels.values[labels.codes[row]],
        )


def _range_warnings(lines: Lines, boxes: UprightBoxes) -> Iterator[InputWarning]:
    outside = (boxes.numbers > 1 + _RANGE_TOLERANCE) | (boxes.numbers < -_RANGE_TOLERANCE)
    if outside.any():
        images = counted(len(np.unique(lines.file[outside.any(axis=1)])), "image")
        yield InputWarning(
            "out-of-range",
            "{name} has {images} with a value above 1.01 or below -0.01, as in {place}. They count "
            "here. Ultralytics leaves such an image out as corrupt, so it has no predictions, and "
            "its figures will differ.",
            name=lines.origin.name,
            images=images,
            place=lines.origin.place(first_row(outside)),
        )
