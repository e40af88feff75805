"""What one side's objects must satisfy, whatever they were read from."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import option, option_name
from hitmiss.base.limits import MAX_BOXES_PER_IMAGE, MAX_CLASSES
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import UprightBoxes, has_corners
from hitmiss.geometry.shapes import require_finite

_TOLERATED_INVERTED = 0.01
_MANY_SCORES = 100
_SUSPICIOUS_LOWEST_SCORE = 0.195
_ROUNDED_ONE = 1.001


def check_columns(columns: ObjectColumns, *, predictions: bool | None = None) -> ObjectColumns:
    """The same columns, with any warnings about them added. `predictions` says which side."""
    check_values(columns)
    inverted = inverted_rows(columns)
    if not len(inverted):
        return columns
    is_predicted = columns.scores is not None if predictions is None else predictions
    warning = inverted_warning(columns, int(inverted[0]), len(inverted), len(columns), is_predicted)
    return replace(columns, warnings=tuple(dict.fromkeys((*columns.warnings, warning))))


def check_values(columns: ObjectColumns) -> None:
    _require_limits(columns)
    for shapes in (columns.shapes, *columns.more_shapes):
        shapes.check(columns.origin.place)
    if columns.scores is not None:
        require_finite(columns.scores, columns.origin.place, "the score", sys.float_info.max)
    if columns.area is not None and (columns.area < 0).any():
        _refuse_negative_areas(columns, columns.area)


def inverted_rows(columns: ObjectColumns) -> Ints:
    """The upright boxes that have a negative side."""
    if not isinstance(columns.shapes, UprightBoxes):
        return np.zeros(0, np.int64)
    width, height = columns.shapes.sides()
    return np.flatnonzero((width < 0) | (height < 0))


def inverted_warning(
    columns: ObjectColumns, row: int, count: int, total: int, predictions: bool
) -> InputWarning:
    """For `count` inverted boxes of `total`, with `row` as the example. Too many are an error."""
    boxes = cast(UprightBoxes, columns.shapes)
    width, height = (side[row] for side in boxes.sides())
    side, value = ("width", width) if width < 0 else ("height", height)
    facts = (
        f"{columns.origin.place(row)}: read as {boxes.layout}, "
        f"{boxes.coordinates[row].tolist()} has the negative {side} {value:g}. A negative side is "
        f"in {count:,} of {counted(total, 'box', 'boxes')}."
    )
    if count > _TOLERATED_INVERTED * total:
        raise InputError(f"{facts} {_likely_layout(columns, boxes, predictions)}")
    return InputWarning(
        "inverted-box", f"{facts} The protocol's formulas apply to them as they stand."
    )


def score_warnings(predictions: ObjectColumns) -> Iterator[InputWarning]:
    scores, name = predictions.scores, predictions.origin.name
    if scores is None or not len(scores):
        return
    low, high = float(scores.min()), float(scores.max())
    if low < 0 or high > _ROUNDED_ONE:
        yield InputWarning(
            "score-range",
            f"The scores in {name} run from {low:g} to {high:g}, not within 0-1. AP is not "
            "affected, but the default threshold of 0.25 may keep nearly all. Give "
            f"{option_name('score')} on their scale.",
        )
    elif len(scores) >= _MANY_SCORES and _SUSPICIOUS_LOWEST_SCORE <= low < high:
        yield InputWarning(
            "scores-truncated",
            f"No score in {name} is under {low:.3g}. If they were cut there, AP is understated: "
            "predict again with a threshold such as 0.001.",
        )


def scored_truth_warnings(
    truth: ObjectColumns, predictions: ObjectColumns
) -> tuple[InputWarning, ...]:
    """Files of labels seldom have scores. Arrays may be the caller's own copy of predictions."""
    scores, name = truth.scores, truth.origin.name
    if scores is None or predictions.scores is None or truth.facts.is_arrays:
        return ()
    is_inside = Path(name).absolute() in Path(predictions.origin.name).absolute().parents
    if is_inside and len(predictions) and np.isin(predictions.scores, scores).all():
        raise InputError(
            f"{name}: the predictions lie inside this folder, and were read as its truth. Give the "
            "folder or file of the labels alone."
        )
    message = (
        f"Every object in {name} has a score, so it may be a model's predictions. The truth comes "
        "first. If the model's output is meant as the truth, all is well."
    )
    return (InputWarning("scored-truth", message),) if len(scores) and np.ptp(scores) else ()


def layout_option(columns: ObjectColumns, predictions: bool, layout: str) -> str:
    """How the user would ask for a layout."""
    if columns.facts.is_arrays:
        return option("box_format", layout)
    return option("pred_boxes" if predictions else "truth_boxes", layout)


def _require_limits(columns: ObjectColumns) -> None:
    name = columns.origin.name
    if (classes := max(len(columns.labels.values), len(columns.names or ()))) > MAX_CLASSES:
        raise InputError(f"{name}: has {classes:,} classes, over the limit of {MAX_CLASSES:,}.")
    if len(columns) > MAX_BOXES_PER_IMAGE:
        counts = np.bincount(columns.images.codes)
        if counts.max() > MAX_BOXES_PER_IMAGE:
            raise InputError(
                f"{name}: the image {columns.images.values[counts.argmax()]!r} has "
                f"{counts.max():,} boxes, over the limit of {MAX_BOXES_PER_IMAGE:,}."
            )


def _refuse_negative_areas(columns: ObjectColumns, area: Floats) -> None:
    """Such a truth would lie in no size range. Inverted boxes have their own warning."""
    rows = np.setdiff1d(np.flatnonzero(area < 0), inverted_rows(columns))
    if len(rows):
        raise InputError(
            f"{columns.origin.place(int(rows[0]))}: the area is {area[rows[0]]:g}. Correct it, or "
            "leave it out to use width times height."
        )


def _likely_layout(columns: ObjectColumns, boxes: UprightBoxes, predictions: bool) -> str:
    numbers, scores, facts = boxes.coordinates, columns.scores, columns.facts
    if facts.names_corners and not predictions:
        return "The layout should be xyxy with the top left corner first: swap those corners."
    if not has_corners(boxes.layout):
        return (
            "Was the layout xywh already when a script converted it from xyxy? If these are "
            f"corners, give {layout_option(columns, predictions, 'xyxy')}."
        )
    if (
        facts.score_position == "first"
        and scores is not None
        and numbers[:, -1].max() <= 1 < scores.max()
    ):
        return (
            f"The score seems to come last. If so, give {option('pred_format', 'yolo')} and "
            f"{option('pred_boxes', 'xyxy')}."
        )
    relative = boxes.is_normalized or numbers.max() <= 1.5
    likely, other = ("cxcywhn", "xywhn") if relative else ("xywh", "cxcywh")
    return (
        f"The layout is likely {likely}, or else {other}: give "
        f"{layout_option(columns, predictions, likely)}."
    )
