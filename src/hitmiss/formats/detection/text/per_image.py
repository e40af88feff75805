"""A text file per image: YOLO's `class cx cy w h [score]`, or `class [score] x1 y1 x2 y2`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Flags, Floats
from hitmiss.base.coded import Coded, Key
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.options import ReadOptions
from hitmiss.formats.detection.text.lines import Lines, is_float, read_lines
from hitmiss.formats.detection.text.yolo_rows import as_yolo
from hitmiss.formats.io.folders import Folder
from hitmiss.formats.names import as_key
from hitmiss.geometry.conversions import NUMBERS_IN_LAYOUT, boxes_from_numbers


def read_files(folder: Folder, keys: Mapping[str, str], options: ReadOptions) -> ObjectColumns:
    """`keys` gives the image of each file."""
    layout = options.box_format or "xyxy"
    width = NUMBERS_IN_LAYOUT[layout]
    lines = read_lines(folder, list(keys), wanted=width + options.predictions)
    columns = ObjectColumns(
        origin=lines.origin,
        images=Coded(lines.file, tuple(keys.values())),
        labels=lines.heads_as(_class_of),
        shapes=boxes_from_numbers(np.zeros((0, width)), layout),
        difficult=lines.difficult,
        file_names={key: key for key in keys.values()},
        notices=lines.notices,
    )
    if options.format == "yolo" or (options.format is None and _looks_like_yolo(lines, columns)):
        return as_yolo(lines, columns, options)
    lines.refuse(
        (lines.counts != width) & (lines.counts != width + 1),
        f"Read as text, a line is: class, the score if it is a prediction, and {width} "
        f"coordinates. For other lines, give {options.option('format')}, or list their fields "
        "in order, as in "
        f"{options.option('fields', 'x,y,w,h,score,class,-')}. {options.conversion_advice}",
    )
    scored = lines.all_or_none_scored(lines.counts > width)
    shapes = boxes_from_numbers(lines.take(int(scored), width), layout)
    return replace(columns, shapes=shapes, scores=lines.take(0, 1).ravel() if scored else None)


def _class_of(text: str) -> Key:
    """NumPy writes the class 3 as `3.0` or `3.000000e+00`."""
    whole = "." in text and is_float(text) and float(text).is_integer()
    return int(float(text)) if whole else as_key(text)


def _near_unit(numbers: Floats) -> Flags:
    return (numbers >= -0.5) & (numbers <= 1.5)


def _looks_like_yolo(lines: Lines, columns: ObjectColumns) -> bool:
    """By most rows, so that one broken row is reported and does not change the format."""
    whole = np.flatnonzero(lines.counts >= 4)
    numbered = np.array([isinstance(label, int) for label in columns.labels.values], bool)
    small = _near_unit(lines.numbers[lines.starts[whole, None] + np.arange(4)]).all(axis=1)
    return bool(2 * (small & numbered[columns.labels.codes[whole]]).sum() >= len(whole))
