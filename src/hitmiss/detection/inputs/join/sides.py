"""Two sides' columns as one scene."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hitmiss.base.arrays import Flags, Floats
from hitmiss.base.coded import Key, sort_keys
from hitmiss.base.errors import InputError
from hitmiss.detection.inputs.checks import score_notices
from hitmiss.detection.inputs.join.checked_classes import (
    checked_classes,
    frequencies,
    with_checked_classes,
)
from hitmiss.detection.inputs.join.classes import pair_classes
from hitmiss.detection.inputs.join.images import pair_images, positions_of, with_one_spelling
from hitmiss.detection.inputs.join.units import ImageFacts, in_same_units
from hitmiss.detection.inputs.narrowing import NO_NARROWING, Narrowing
from hitmiss.detection.inputs.scene import Objects, Predictions, Scene, Truths
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.geometry.conversions import upright
from hitmiss.geometry.pairs import overlapping_pairs
from hitmiss.geometry.shapes import Search, Shapes

_SHARE_INSIDE_REGION = 0.5


def join(
    truth: ObjectColumns,
    predictions: ObjectColumns,
    *,
    class_offset: int | None = None,
    narrowing: Narrowing = NO_NARROWING,
) -> Scene:
    """The scene's rows stand in the order of the columns' rows."""
    require_scores(truth, predictions)
    truth = with_checked_classes(with_one_spelling(truth), predictions)
    images = sort_keys(truth.images.values)
    image_pairs = pair_images(truth, predictions)
    classes = pair_classes(truth, predictions, class_offset, narrowing)
    facts = ImageFacts(truth, predictions, image_pairs.truth_of)
    true = Objects(
        truth.images.positions_in(images), classes.of_truth[truth.labels.codes], truth.shapes
    )
    predicted = Objects(
        positions_of(predictions.images, image_pairs.truth_of, images),
        classes.of_predictions[predictions.labels.codes],
        predictions.shapes,
    )
    places = truth.origin.place, predictions.origin.place
    units = in_same_units((true, predicted), places, images, facts)
    true, predicted = units.sides
    return Scene(
        truths=_truths(true, truth),
        predictions=_predictions(predicted, predictions, _in_regions(predicted, truth, images)),
        labels=classes.labels,
        image_labels=checked_classes(truth, images, classes.of_truth),
        frequencies=frequencies(truth, classes.of_truth, len(classes.labels)),
        images=tuple(images),
        in_pixels=units.in_pixels,
        file_names={**truth.file_names, **facts.files},
        sizes=units.sizes,
        image_folder=facts.folder,
        settings=_settings(truth, predictions, classes.offset) | narrowing.settings(),
        notices=(
            *dict.fromkeys((*truth.notices, *predictions.notices)),
            *image_pairs.notices,
            *classes.notices,
            *units.notices,
            *score_notices(predictions),
        ),
    )


def require_scores(truth: ObjectColumns, predictions: ObjectColumns) -> None:
    if predictions.scores is not None or not len(predictions):
        return
    name = predictions.origin.name
    if truth.scores is not None and len(truth):
        raise InputError(
            f"{name} has no scores, while {truth.origin.name} has. The arguments look swapped: "
            "the truth comes first, then the predictions."
        )
    remedies = {
        "yolo": "Ultralytics writes them with save_conf=True.",
        "arrays": "Pass them as scores=.",
        "table": "Name their column `score`.",
    }
    raise InputError(
        f"{name} has no scores, and predictions need one each. "
        f"{remedies.get(predictions.origin.format, 'Add them.')} If the arguments are swapped, "
        "put the truth first."
    )


def _truths(true: Objects, truth: ObjectColumns) -> Truths:
    difficult, unmarked = true.shapes.unlabelled(), np.zeros(len(true), bool)
    return Truths(
        true.image,
        true.label,
        true.shapes,
        _areas(truth.area, true.shapes, type(true.shapes).true_areas),
        unmarked if truth.iscrowd is None else truth.iscrowd,
        difficult if truth.difficult is None else difficult | truth.difficult,
        unmarked if truth.ignore is None else truth.ignore,
        unmarked if truth.is_copy is None else truth.is_copy,
    )


def _predictions(predicted: Objects, predictions: ObjectColumns, excused: Flags) -> Predictions:
    return Predictions(
        predicted.image,
        predicted.label,
        predicted.shapes,
        np.zeros(0) if predictions.scores is None else predictions.scores,
        _areas(predictions.result_area, predicted.shapes, type(predicted.shapes).areas),
        excused,
    )


def _areas(stated: Floats | None, shapes: Shapes, measure: Callable[[Shapes], Floats]) -> Floats:
    """Measuring masks takes time, so only those that state no area are measured."""
    if stated is None:
        return measure(shapes)
    areas, unstated = stated.copy(), np.flatnonzero(np.isnan(stated))
    areas[unstated] = measure(shapes.take(unstated))
    return areas


def _in_regions(predicted: Objects, truth: ObjectColumns, images: Sequence[Key]) -> Flags:
    """The predictions whose box is at least half inside one of the truth's ignored regions."""
    inside, regions = np.zeros(len(predicted), bool), truth.ignored_regions
    if regions is not None:
        image = regions.images.positions_in(images)
        rows = np.flatnonzero(image >= 0)
        every = np.ones(len(rows), bool)
        search = Search(
            predicted.image, image[rows], np.zeros(len(rows)), _SHARE_INSIDE_REGION, regions=every
        )
        pairs = overlapping_pairs(upright(predicted.shapes), regions.shapes.take(rows), search)
        inside[pairs.prediction] = True
    return inside


def _settings(truth: ObjectColumns, predictions: ObjectColumns, offset: int) -> dict[str, Any]:
    sides = {"truth_fields": truth, "pred_fields": predictions}
    return {
        **truth.shapes.settings(),
        "truth_format": truth.origin.format,
        "pred_format": predictions.origin.format,
        "truth_boxes": truth.shapes.layout,
        "pred_boxes": predictions.shapes.layout,
        **{name: side.origin.fields for name, side in sides.items() if side.origin.fields},
        "class_offset": offset,
    }
