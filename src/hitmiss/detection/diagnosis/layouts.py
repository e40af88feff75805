"""Boxes read in the wrong layout or the wrong units."""

from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import Notice
from hitmiss.detection.checks import layout_option
from hitmiss.detection.diagnosis.sample import HEALTHY_SHARE, Reading, Sample, Trial
from hitmiss.detection.layouts import BOX_FORMATS, is_normalized

_CONVINCING_SHARE = 0.25
_FREE_LAYOUTS = ("coco", "text", "table", "arrays")
# Centres taken for corners on one side look just like corners taken for centres on the other.
_TRUTH_DISCOUNT = 0.85


def box_notices(sample: Sample, now: Trial) -> Iterator[Notice]:
    """Classes are left aside here, since they may be mixed up too."""
    placed = len(now.pairs.iou)
    if placed >= HEALTHY_SHARE * now.confident:
        return
    scales = sample.scales()
    trials = {reading: sample.reread(reading, scales) for reading in _readings(*sample.sides)}

    def merit(reading: Reading) -> float:
        blames_truth = reading.truth_boxes != sample.truth.box_format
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


def tiny_notices(truth: BoxColumns, predictions: BoxColumns) -> Iterator[Notice]:
    """Two sides in 0-1 that are both taken for pixels match well, and still score wrongly."""
    if _looks_relative(truth) and _looks_relative(predictions):
        options = (
            layout_option(side, side is predictions, f"{side.box_format}n")
            for side in (truth, predictions)
        )
        yield Notice(
            "box-format",
            "Both sides are read as pixels, yet all coordinates lie in 0-1, which makes VOC's AP "
            f"and the figures by size wrong. Give {' and '.join(dict.fromkeys(options))}, or "
            "another layout that ends in n.",
        )


def _looks_relative(side: BoxColumns) -> bool:
    if is_normalized(side.box_format) or side.boxes.max() > 1.5:
        return False
    return bool((side.boxes != side.boxes.round()).any())


def _is_convincing(ious: Floats, placed: int, confident: int) -> bool:
    """A few loose overlaps come by chance; a few that are nearly exact do not."""
    gain = len(ious) - placed
    if gain < max(placed / 2, _CONVINCING_SHARE * confident):
        return False
    return bool(np.median(ious) >= (0.65 if gain >= 5 else 0.9))


def _readings(truth: BoxColumns, predictions: BoxColumns) -> Iterator[Reading]:
    """Of equally good readings the first is named, so the likelier come first."""
    true, predicted = truth.box_format, predictions.box_format
    yield from (Reading(true, layout) for layout in BOX_FORMATS)
    if predictions.origin.format == "yolo":
        yield from (Reading(true, layout, score_first=True) for layout in BOX_FORMATS)
    if truth.origin.format in _FREE_LAYOUTS:
        yield from (Reading(layout, predicted) for layout in BOX_FORMATS)


def _options(reading: Reading, truth: BoxColumns, predictions: BoxColumns) -> str:
    if reading.truth_boxes != truth.box_format:
        side = " for the truth" if truth.origin.format == "arrays" else ""
        return layout_option(truth, False, reading.truth_boxes) + side
    order = "--pred-format text " if reading.score_first else ""
    return order + layout_option(predictions, True, reading.pred_boxes)


def _unit_notices(truth: BoxColumns, predictions: BoxColumns) -> Iterator[Notice]:
    """Without image sizes no reading in 0-1 can be tried, but the numbers speak for themselves."""
    for side, name in ((predictions, "predictions"), (truth, "truth")):
        reach, is_predicted = float(np.abs(side.boxes).max()), side is predictions
        if is_normalized(side.box_format) and np.median(side.boxes.max(axis=1)) > 3:
            option = layout_option(side, is_predicted, side.box_format.removesuffix("n"))
            message = f"are read as 0-1, yet reach {reach:g}. If they are pixels, give {option}."
        elif _looks_relative(side):
            option = layout_option(side, is_predicted, f"{side.box_format}n")
            message = (
                f"are read as pixels, yet all lie in 0-1, and none matches. Give {option}, or "
                "another layout that ends in n, and if need be --images or --image-size."
            )
        else:
            continue
        yield Notice("box-format", f"The coordinates of the {name} {message}")
