"""A text file per image: YOLO's `class cx cy w h [score]`, or `class [score] x1 y1 x2 y2`."""

import posixpath
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints, first_row
from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import InputError
from hitmiss.base.options import option_name
from hitmiss.formats.detection.collector import shape_notices
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.text.lines import Lines, is_float, read_lines
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.names import as_key
from hitmiss.geometry.boxes import UprightBoxes

_POSE_HINT = "If these are pose rows, give a data.yaml with `kpt_shape` as the truth."


def read_files(folder: Folder, keys: Mapping[str, str], options: ReadOptions) -> ObjectColumns:
    """`keys` gives the image of each file."""
    lines = read_lines(folder, list(keys), wanted=4 + options.predictions)
    _refuse_repeats(folder, keys)
    columns = ObjectColumns(
        origin=lines.origin,
        images=Coded(lines.file, tuple(keys.values())),
        labels=lines.heads_as(_class_of),
        shapes=UprightBoxes(np.zeros((0, 4)), "xyxy"),
        difficult=lines.difficult,
        file_names={key: key for key in keys.values()},
        notices=lines.notices,
    )
    if options.format == "yolo" or (options.format is None and _looks_like_yolo(lines, columns)):
        return _as_yolo(lines, columns, options)
    expected = "A line is: class, the score if it is a prediction, and four coordinates."
    lines.refuse((lines.counts != 4) & (lines.counts != 5), expected)
    scored = _all_or_none(lines, lines.counts == 5)
    scores = lines.take(0, 1).ravel() if scored else None
    return replace(columns, shapes=UprightBoxes(lines.take(int(scored), 4), "xyxy"), scores=scores)


def _class_of(text: str) -> Key:
    """NumPy writes the class 3 as `3.0` or `3.000000e+00`."""
    whole = "." in text and is_float(text) and float(text).is_integer()
    return int(float(text)) if whole else as_key(text)


def _refuse_repeats(folder: Folder, keys: Mapping[str, str]) -> None:
    for key, count in Counter(keys.values()).most_common(1):
        if count > 1:
            name = posixpath.basename(key)
            raise InputError(f"{folder.path}: has {count} files for the image {name!r}. Keep one.")


def _near_unit(numbers: Floats) -> Flags:
    return (numbers >= -0.5) & (numbers <= 1.5)


def _looks_like_yolo(lines: Lines, columns: ObjectColumns) -> bool:
    """By most rows, so that one broken row is reported and does not change the format."""
    whole = np.flatnonzero(lines.counts >= 4)
    numbered = np.array([isinstance(label, int) for label in columns.labels.values], bool)
    small = _near_unit(lines.numbers[lines.starts[whole, None] + np.arange(4)]).all(axis=1)
    return bool(2 * (small & numbered[columns.labels.codes[whole]]).sum() >= len(whole))


def _all_or_none(lines: Lines, scored: Flags) -> bool:
    usual = bool(2 * scored.sum() >= len(scored))
    lines.refuse(scored != usual, f"Most lines have {'a' if usual else 'no'} score; this differs.")
    return usual


def _as_yolo(lines: Lines, columns: ObjectColumns, options: ReadOptions) -> ObjectColumns:
    box_format = options.box_format or "cxcywhn"
    # With a layout in pixels, `yolo` only says that the score comes last.
    _require_numbered(columns, or_named=not box_format.endswith("n"))
    counts = lines.counts - _has_track_id(lines, options)
    spare = counts - 4 - options.keypoint_numbers
    # With or without a score, a row is a box, a pose, or else a polygon.
    plain = (counts == 4) | (counts == 5)
    posed = (spare == 0) | (spare == 1)
    polygon = ~plain & ~posed
    lines.refuse(polygon & ((counts < 4) | (options.keypoint_numbers > 0)), _expected(options))
    scored = np.where(posed, spare == 1, counts % 2 == 1)
    lines.refuse(polygon & scored & (not options.predictions), _expected(options))
    boxes = lines.take(0, 4)
    if polygon.any():
        lines.refuse(polygon & (not box_format.startswith("cx")), "Polygons need the usual layout.")
        boxes[polygon] = _around_polygons(lines, polygon, (counts - scored)[polygon], box_format)
    if box_format.endswith("n"):
        _require_near_unit(lines, boxes, options)
    shapes = +Counter(polygon=int(polygon.sum()))
    return replace(
        columns,
        origin=replace(lines.origin, format="yolo"),
        shapes=UprightBoxes(boxes, box_format),
        scores=lines.numbers[lines.starts + counts - 1] if _all_or_none(lines, scored) else None,
        keypoint_numbers=options.keypoint_numbers,
        notices=lines.notices + shape_notices(lines.origin.name, shapes, hint=f" {_POSE_HINT}"),
    )


def _expected(options: ReadOptions) -> str:
    if options.keypoint_numbers:
        return f"By `kpt_shape`, a box and {options.keypoint_numbers} more numbers should follow."
    return f"A YOLO line is `class cx cy w h`, or a polygon; predictions add a score. {_POSE_HINT}"


def _has_track_id(lines: Lines, options: ReadOptions) -> Flags:
    """Ultralytics' tracker writes a whole number from 1 up after the score, though not always."""
    spare = lines.counts - options.keypoint_numbers
    longer: Flags = (spare >= 6) & (spare % 2 == 0) & options.predictions
    last = lines.numbers[(lines.starts + lines.counts - 1)[longer]]
    return longer & bool(((last >= 1) & (last == np.floor(last))).all())


def _around_polygons(lines: Lines, polygon: Flags, counts: Ints, box_format: str) -> Floats:
    boxes = np.empty((len(counts), 4))
    for index, (row, start) in enumerate(
        zip(np.flatnonzero(polygon), lines.starts[polygon], strict=True)
    ):
        points = lines.numbers[start : start + counts[index]].reshape(-1, 2)
        boxes[index] = *points.min(axis=0), *points.max(axis=0)
        if box_format.endswith("n") and boxes[index].max() > 1.5:
            raise InputError(
                f"{lines.origin.place(int(row))}: a point lies far outside 0-1. {_POSE_HINT}"
            )
    with np.errstate(all="ignore"):
        return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


def _require_numbered(columns: ObjectColumns, or_named: bool) -> None:
    labels = columns.labels
    if or_named and all(isinstance(label, str) for label in labels.values):
        return
    wrong = np.array([isinstance(label, str) or label < 0 for label in labels.values], bool)
    if wrong.any():
        row = first_row(wrong[labels.codes])
        raise InputError(
            f"{columns.origin.place(row)}: a YOLO line starts with a class number from 0 up, not "
            f"{repr(labels.values[labels.codes[row]])[:80]}."
        )


def _require_near_unit(lines: Lines, boxes: Floats, options: ReadOptions) -> None:
    if (far := np.isfinite(boxes) & (np.abs(boxes) > 3)).any():
        row = first_row(far)
        raise InputError(
            f"{lines.origin.place(row)}: YOLO coordinates lie in 0-1, but these are "
            f"{boxes[row].tolist()}. If all are pixels, name their layout with "
            f"{option_name(f'{options.side}_boxes')}."
        )
