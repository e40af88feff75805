"""Boxes read in the wrong layout or the wrong units."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import Notice
from hitmiss.base.options import option
from hitmiss.detection.inputs.checks import layout_option
from hitmiss.detection.inputs.diagnosis.sample import HEALTHY_SHARE, Reading, Sample, Trial
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.layouts import BOX_FORMATS

_CONVINCING_SHARE = 0.25
_FREE_LAYOUTS = ("coco", "text", "table", "arrays", "dicts")
# Centres taken for corners on one side look just like corners taken for centres on the other.
_TRUTH_DISCOUNT = 0.85


def layout_notices(sample: Sample, now: Trial) -> Iterator[Notice]:
    """Classes are left aside here, since they may be mixed up too."""
    placed = len(now.pairs.iou)
    if placed >= HEALTHY_SHARE * now.confident or not _are_upright(*sample.sides):
        return
    trials = {reading: sample.reread(reading) for reading in _readings(*sample.sides)}

    def merit(reading: Reading) -> float:
        blames_truth = reading.truth_boxes != sample.truth.shapes.layout
        return float(trials[reading].pairs.iou.sum()) * (_TRUTH_DISCOUNT if blames_truth else 1)

    reading = max(trials, key=merit)
    best = trials[reading].pairs.iou
    if _is_convincing(best, placed, now.confident):
        yield Notice(
            "box-format",
            f"The boxes seem to be read in the wrong layout. In a sample of {now.confident:,} "
            f"confident predictions, {placed:,} lie on an object; with "
            f"{_options(reading, *sample.sides)}, {len(best):,} would, which is "
            f"{len(best) - placed:,} more.",
        )
    elif not placed:
        yield from _unit_notices(*sample.sides)


def tiny_notices(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[Notice]:
    """Two sides in 0-1 that are both taken for pixels match well, and still score wrongly."""
    if _are_upright(truth, predictions) and _looks_relative(truth) and _looks_relative(predictions):
        options = (
            layout_option(side, side is predictions, f"{side.shapes.layout}n")
            for side in (truth, predictions)
        )
        yield Notice(
            "box-format",
            "Both sides are read as pixels, yet all coordinates lie in 0-1, which makes VOC's AP "
            f"and the figures by size wrong. Give {' and '.join(dict.fromkeys(options))}, or "
            "another layout that ends in n.",
        )


def _are_upright(*sides: ObjectColumns) -> bool:
    return all(isinstance(side.shapes, UprightBoxes) for side in sides)


def _numbers(side: ObjectColumns) -> Floats:
    return cast(UprightBoxes, side.shapes).coordinates


def _looks_relative(side: ObjectColumns) -> bool:
    if side.shapes.is_normalized or _numbers(side).max() > 1.5:
        return False
    return bool((_numbers(side) != _numbers(side).round()).any())


def _is_convincing(ious: Floats, placed: int, confident: int) -> bool:
    """A few loose overlaps come by chance; a few that are nearly exact do not."""
    gain = len(ious) - placed
    if gain < max(placed / 2, _CONVINCING_SHARE * confident):
        return False
    return bool(np.median(ious) >= (0.65 if gain >= 5 else 0.9))


def _readings(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[Reading]:
    """Of equally good readings the first is named, so the likelier come first."""
    true, predicted = truth.shapes.layout, predictions.shapes.layout
    yield from (Reading(true, layout) for layout in BOX_FORMATS)
    if predictions.origin.format == "yolo":
        yield from (Reading(true, layout, score_first=True) for layout in BOX_FORMATS)
    if truth.origin.format in _FREE_LAYOUTS:
        yield from (Reading(layout, predicted) for layout in BOX_FORMATS)


def _options(reading: Reading, truth: ObjectColumns, predictions: ObjectColumns) -> str:
    if reading.truth_boxes != truth.shapes.layout:
        side = " for the truth" if truth.origin.format == "arrays" else ""
        return layout_option(truth, False, reading.truth_boxes) + side
    order = f"{option('pred_format', 'text')} and " if reading.score_first else ""
    return order + layout_option(predictions, True, reading.pred_boxes)


def _unit_notices(truth: ObjectColumns, predictions: ObjectColumns) -> Iterator[Notice]:
    """Without image sizes no reading in 0-1 can be tried, but the numbers speak for themselves."""
    for side, name in ((predictions, "predictions"), (truth, "truth")):
        reach, is_predicted = float(np.abs(_numbers(side)).max()), side is predictions
        if side.shapes.is_normalized and np.median(_numbers(side).max(axis=1)) > 3:
            remedy = layout_option(side, is_predicted, side.shapes.layout.removesuffix("n"))
            message = f"are read as 0-1, yet reach {reach:g}. If they are pixels, give {remedy}."
        elif _looks_relative(side):
            remedy = layout_option(side, is_predicted, f"{side.shapes.layout}n")
            message = (
                f"are read as pixels, yet all lie in 0-1, and none matches. Give {remedy}, or "
                f"another layout that ends in n, and if need be {option('images')} or "
                f"{option('image_size')}."
            )
        else:
            continue
        yield Notice("box-format", f"The coordinates of the {name} {message}")
