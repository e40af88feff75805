"""What one side's boxes must satisfy, whatever they were read from."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Floats, Ints, first_row
from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import InputError, Notice, counted
from hitmiss.base.limits import MAX_BOXES_PER_IMAGE, MAX_CLASSES, MAX_COORDINATE
from hitmiss.detection.layouts import is_normalized, sides

_TOLERATED_INVERTED = 0.01
_MANY_SCORES = 100
_SUSPICIOUS_LOWEST_SCORE = 0.195
_ROUNDED_ONE = 1.001


def check_columns(columns: BoxColumns, *, predictions: bool | None = None) -> BoxColumns:
    """The same columns, with any warnings about them added. `predictions` says which side."""
    check_values(columns)
    inverted = inverted_rows(columns)
    if not len(inverted):
        return columns
    is_predicted = columns.scores is not None if predictions is None else predictions
    notice = inverted_notice(
        columns, int(inverted[0]), len(inverted), len(columns.boxes), is_predicted
    )
    return replace(columns, notices=tuple(dict.fromkeys((*columns.notices, notice))))


def check_values(columns: BoxColumns) -> None:
    _require_limits(columns)
    _require_finite(columns, "a coordinate", columns.boxes, MAX_COORDINATE)
    if columns.scores is not None:
        _require_finite(columns, "the score", columns.scores, sys.float_info.max)
    if columns.area is not None and (columns.area < 0).any():
        _refuse_negative_areas(columns, columns.area)


def inverted_rows(columns: BoxColumns) -> Ints:
    width, height = sides(columns.boxes, columns.box_format)
    return np.flatnonzero((width < 0) | (height < 0))


def inverted_notice(
    columns: BoxColumns, row: int, count: int, total: int, predictions: bool
) -> Notice:
    """For `count` inverted boxes of `total`, with `row` as the example. Too many are an error."""
    width, height = (side[0] for side in sides(columns.boxes[[row]], columns.box_format))
    side, value = ("width", width) if width < 0 else ("height", height)
    facts = (
        f"{columns.origin.place(row)}: read as {columns.box_format}, "
        f"{columns.boxes[row].tolist()} has the negative {side} {value:g}. A negative side is in "
        f"{count:,} of {counted(total, 'box', 'boxes')}."
    )
    if count > _TOLERATED_INVERTED * total:
        raise InputError(f"{facts} {_likely_layout(columns, predictions)}")
    return Notice("inverted-box", f"{facts} The protocol's formulas apply to them as they stand.")


def score_notices(predictions: BoxColumns) -> Iterator[Notice]:
    scores, name = predictions.scores, predictions.origin.name
    if scores is None or not len(scores):
        return
    low, high = float(scores.min()), float(scores.max())
    if low < 0 or high > _ROUNDED_ONE:
        yield Notice(
            "score-range",
            f"The scores in {name} run from {low:g} to {high:g}, not within 0-1. AP is not "
            "affected, but the default threshold of 0.25 may keep nearly all. Give --score on "
            "their scale.",
        )
    elif len(scores) >= _MANY_SCORES and _SUSPICIOUS_LOWEST_SCORE <= low < high:
        yield Notice(
            "scores-truncated",
            f"No score in {name} is under {low:.3g}. If they were cut there, AP is understated: "
            "predict again with a threshold such as 0.001.",
        )


def layout_option(columns: BoxColumns, predictions: bool, layout: str) -> str:
    """How the user would ask for a layout."""
    if columns.origin.format == "arrays":
        return f'box_format="{layout}"'
    return f"--{'pred' if predictions else 'truth'}-boxes {layout}"


def _require_limits(columns: BoxColumns) -> None:
    name = columns.origin.name
    if (classes := max(len(columns.labels.values), len(columns.names or ()))) > MAX_CLASSES:
        raise InputError(f"{name}: has {classes:,} classes, over the limit of {MAX_CLASSES:,}.")
    if len(columns.boxes) > MAX_BOXES_PER_IMAGE:
        counts = np.bincount(columns.images.codes)
        if counts.max() > MAX_BOXES_PER_IMAGE:
            raise InputError(
                f"{name}: the image {columns.images.values[counts.argmax()]!r} has "
                f"{counts.max():,} boxes, over the limit of {MAX_BOXES_PER_IMAGE:,}."
            )


def _require_finite(columns: BoxColumns, what: str, values: Floats, limit: float) -> None:
    """NaN spreads to the extremes, so the usual case makes no array of flags."""
    if -limit <= values.min(initial=0) and values.max(initial=0) <= limit:
        return
    row = first_row(~(np.abs(values) <= limit))
    fault = f"beyond ±{limit:g}" if np.isfinite(values[row]).all() else "NaN or infinite"
    raise InputError(
        f"{columns.origin.place(row)}: {what} is {fault} ({values[row].tolist()}). Mend or remove "
        "that box."
    )


def _refuse_negative_areas(columns: BoxColumns, area: Floats) -> None:
    """Such a truth would lie in no size range, and vanish. Inverted boxes have their own notice."""
    rows = np.setdiff1d(np.flatnonzero(area < 0), inverted_rows(columns))
    if len(rows):
        raise InputError(
            f"{columns.origin.place(int(rows[0]))}: the area is {area[rows[0]]:g}. Mend it, or "
            "leave it out to use width times height."
        )


def _likely_layout(columns: BoxColumns, predictions: bool) -> str:
    boxes, scores, format = columns.boxes, columns.scores, columns.origin.format
    if format in ("voc", "cvat", "openimages") and not predictions:
        return "The layout should be xyxy with the top left corner first: swap those corners."
    if not columns.box_format.startswith("xyxy"):
        return (
            "Was the layout xywh already when a script converted it from xyxy? If these are "
            f"corners, give {layout_option(columns, predictions, 'xyxy')}."
        )
    if format == "text" and scores is not None and boxes[:, 3].max() <= 1 < scores.max():
        return "The score seems to come last. If so, give --pred-format yolo --pred-boxes xyxy."
    relative = is_normalized(columns.box_format) or boxes.max() <= 1.5
    likely, other = ("cxcywhn", "xywhn") if relative else ("xywh", "cxcywh")
    return (
        f"The layout is likely {likely}, or else {other}: give "
        f"{layout_option(columns, predictions, likely)}."
    )
