"""What one side's objects must satisfy, whatever they were read from."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints, first_row
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, InputWarning, counted
from hitmiss.base.language import Message, option
from hitmiss.base.limits import MAX_BOXES_PER_IMAGE, MAX_CLASSES
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import has_corners
from hitmiss.geometry.building import boxes_of, upright
from hitmiss.geometry.shapes import require_finite, some_rows
from hitmiss.metrics.calibration import are_probabilities

_TOLERATED_INVERTED = 0.01
_SAMPLED_AREAS = 200
_THINNEST = 2e-4
"""The share of its box that a hairline across 5,000 pixels covers."""
_NEARLY_ALL = 0.9
_MANY_SCORES = 100
_SUSPICIOUS_LOWEST_SCORE = 0.195
_SCORE = Message("the score")


def check_columns(columns: ObjectColumns, *, predictions: bool | None = None) -> ObjectColumns:
    """Refuse what cannot be scored, set regions apart, and add any warnings.

    `predictions` says which side it is.
    """
    check_values(columns)
    is_predicted = columns.scores is not None if predictions is None else predictions
    if columns.facts.region_class and not is_predicted:
        columns = columns.with_regions(columns.facts.region_class)
    spelt = partial(layout_option, columns, is_predicted)
    stated = next(iter(columns.more_shapes), None)
    found = list(columns.shapes.layout_warnings(columns.origin.name, stated, spelt))
    if columns.area is not None and not is_predicted:
        found += _area_warnings(columns, columns.area)
    if len(inverted := columns.shapes.inverted_rows()):
        row, count = int(inverted[0]), len(inverted)
        found.append(inverted_warning(columns, row, count, len(columns), is_predicted))
    if not found:
        return columns
    return replace(columns, warnings=tuple(dict.fromkeys((*columns.warnings, *found))))


def check_values(columns: ObjectColumns) -> None:
    """Refuse a side that is over a limit, or has a value that cannot be measured."""
    name = columns.origin.name
    if (classes := max(len(columns.labels.values), len(columns.names or ()))) > MAX_CLASSES:
        raise InputError(
            "{name}: has {count:,} classes, over the limit of {limit:,}.",
            name=name,
            count=classes,
            limit=MAX_CLASSES,
        )
    if len(columns) > MAX_BOXES_PER_IMAGE:
        require_few_boxes(name, columns.images.values, np.bincount(columns.images.codes))
    for shapes in (columns.shapes, *columns.more_shapes):
        shapes.check(columns.origin.place)
    if columns.scores is not None:
        require_finite(columns.scores, columns.origin.place, _SCORE, sys.float_info.max)
    if columns.area is not None and (columns.area < 0).any():
        # Such a truth would lie in no size range. Inverted boxes have their own warning.
        rows = np.setdiff1d(np.flatnonzero(columns.area < 0), columns.shapes.inverted_rows())
        if len(rows):
            raise InputError(
                "{place}: the area is {area:g}. Correct it, or leave it out to use width times "
                "height.",
                place=columns.origin.place(int(rows[0])),
                area=columns.area[rows[0]],
            )


def inverted_warning(
    columns: ObjectColumns, row: int, count: int, total: int, predictions: bool
) -> InputWarning:
    """Warn of `count` inverted boxes of `total`, with `row` as the example. Refuse too many."""
    box = boxes_of(columns.shapes.take(np.array([row])))
    left, top, right, bottom = box.bounds()[0]
    is_wrong_layout = count > _TOLERATED_INVERTED * total
    message = Message(
        "{place}: read as {layout}, {box} has {side}. A "
        "negative side is in {count:,} of {boxes}. {remedy}",
        place=columns.origin.place(row),
        layout=box.layout,
        box=box.coordinates[0].tolist(),
        side=Message("the negative width {value:g}", value=right - left)
        if right < left
        else Message("the negative height {value:g}", value=bottom - top),
        count=count,
        boxes=counted(total, "box", "boxes"),
        remedy=_layout_remedy(columns, predictions)
        if is_wrong_layout
        else Message("The protocol's formulas apply to them as they stand."),
    )
    if is_wrong_layout:
        raise InputError(message)
    return InputWarning("inverted-box", message)


def require_scores(truth: ObjectColumns, predictions: ObjectColumns) -> None:
    if predictions.scores is not None or not len(predictions) or predictions.facts.has_no_scores:
        return
    name = predictions.origin.name
    if truth.scores is not None and len(truth):
        raise InputError(
            "{name} has no scores, while {truth} has. The arguments look swapped: the truth comes "
            "first, then the predictions.",
            name=name,
            truth=truth.origin.name,
        )
    raise InputError(
        "{name} has no scores, and predictions need one each. {remedy} If the arguments are "
        "swapped, put the truth first.",
        name=name,
        remedy=Message(predictions.facts.how_to_add_scores, fields="score=Conf"),
    )


def score_warnings(predictions: ObjectColumns) -> Iterator[InputWarning]:
    scores, name = predictions.scores, predictions.origin.name
    if scores is None or len(scores) < _MANY_SCORES:
        return
    low, high = float(scores.min()), float(scores.max())
    if _SUSPICIOUS_LOWEST_SCORE <= low < high and are_probabilities(scores):
        yield InputWarning(
            "scores-truncated",
            "No score in {name} is under {low:.3g}. If they were cut there, AP is understated: "
            "predict again with a threshold such as 0.001.",
            name=name,
            low=low,
        )


def scored_truth_warnings(
    truth: ObjectColumns, predictions: ObjectColumns
) -> tuple[InputWarning, ...]:
    """Warn of a truth file that has scores. Arrays may be the caller's copy of predictions."""
    scores, name = truth.scores, truth.origin.name
    if scores is None or predictions.scores is None or truth.facts.is_arrays:
        return ()
    is_inside = Path(name).absolute() in Path(predictions.origin.name).absolute().parents
    if is_inside and len(predictions) and np.isin(predictions.scores, scores).all():
        raise InputError(
            "{name}: the predictions lie inside this folder, and were read as its truth. Give the "
            "folder or file of the labels alone.",
            name=name,
        )
    if not len(scores) or not np.ptp(scores) or truth.facts.is_labelling_tool:
        return ()
    warning = InputWarning(
        "scored-truth",
        "Every object in {name} has a score, so it may be a model's predictions. The truth comes "
        "first.",
        name=name,
    )
    return (warning,)


def padding_warning(name: str) -> InputWarning:
    return InputWarning(
        "resized-frame",
        "The labels in {name} seem to be padded: their `size` has another shape than their "
        "`orig_size`, and no box lies where the padding would be. Their boxes cannot be put back "
        "on the images. Make the labels with do_pad=False, or give the data set's own annotations.",
        name=name,
    )


def require_few_boxes(name: str, images: Sequence[Key], counts: Ints) -> None:
    """Refuse an image that is over the limit. `counts` has each image's boxes."""
    if counts.max(initial=0) > MAX_BOXES_PER_IMAGE:
        raise InputError(
            "{name}: the image {image!r} has {count:,} boxes, over the limit of {limit:,}.",
            name=name,
            image=images[int(counts.argmax())],
            count=counts.max(),
            limit=MAX_BOXES_PER_IMAGE,
        )


def require_one_per_box(column: Array, what: str, boxes: int) -> None:
    if column.shape != (boxes,):
        raise InputError(
            "{what} has the shape {shape}, but there are {boxes}. Give one value per box.",
            what=what,
            shape=column.shape,
            boxes=counted(boxes, "box", "boxes"),
        )


def require_flags(column: Floats, what: str) -> None:
    if (is_other := (column != 0) & (column != 1)).any():
        row = first_row(is_other)
        place = Message("{what}, index {row}", what=what, row=row)
        raise InputError("{place}: {value:g} is neither 0 nor 1.", place=place, value=column[row])


def layout_option(columns: ObjectColumns, predictions: bool, layout: str) -> str:
    """Spell the option with which the user would give this side a layout."""
    if columns.facts.is_arrays:
        return option("box_format", layout)
    return option("pred_boxes" if predictions else "truth_boxes", layout)


def one_or_both(texts: Iterable[str]) -> str:
    """Join what is said of two sides with "and", or give it once if it is the same."""
    first, *others = dict.fromkeys(texts)
    return Message("{first} and {second}", first=first, second=others[0]) if others else first


def _area_warnings(truth: ObjectColumns, area: Floats) -> Iterator[InputWarning]:
    """Warn where nearly every stated area is one that no object in its box could have."""
    rows = some_rows(np.flatnonzero(area > 0), _SAMPLED_AREAS)
    if not len(rows) or truth.shapes.is_normalized:
        return
    boxes, area = upright(truth.shapes.take(rows)), area[rows]
    width, height = boxes.sides()
    is_small = ((area <= 1) & (width * height >= 25)) | (area < _THINNEST * width * height)
    # A pose may lie within a part of its object, and a loader shrinks boxes but not their areas.
    can_tell = not (truth.shapes.has_joints or truth.facts.is_arrays)
    is_large = (area > 2 * (width + 1) * (height + 1)) & (width * height > 1) & can_tell
    if (is_wrong := is_small | is_large).mean() >= _NEARLY_ALL:
        row = first_row(is_wrong)
        yield InputWarning(
            "area-mismatch",
            "The areas in {name} are not in the pixels of its boxes: {place} has {area:g} in a box "
            "of {width:g} by {height:g}. They decide the figures by size, and how close poses must "
            "be. To measure the shapes instead, remove the areas or give {option}.",
            name=truth.origin.name,
            place=truth.origin.place(int(rows[row])),
            area=area[row],
            width=width[row],
            height=height[row],
            option=option("truth_fields", "area=-"),
        )


def _layout_remedy(columns: ObjectColumns, predictions: bool) -> str:
    """Say how to mend many inverted boxes: by what is known of the format, or by the numbers."""
    boxes, scores, facts = boxes_of(columns.shapes), columns.scores, columns.facts
    if facts.names_corners and not predictions:
        return Message(
            "The layout should be xyxy with the top left corner first: swap those corners."
        )
    may_be_swapped = facts.score_position == "first" and has_corners(boxes.layout)
    if may_be_swapped and scores is not None and boxes.coordinates[:, -1].max() <= 1 < scores.max():
        return Message(
            "The score seems to come last. If so, give --pred-format=yolo and --pred-boxes=xyxy."
        )
    return boxes.inversion_remedy(partial(layout_option, columns, predictions))
