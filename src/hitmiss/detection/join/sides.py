"""Two sides' columns as one scene."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Key, sort_keys
from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import InputError, Notice
from hitmiss.detection.checks import score_notices
from hitmiss.detection.join.classes import pair_classes
from hitmiss.detection.join.images import pair_images, positions_of
from hitmiss.detection.join.units import ImageFacts, Size, scale_table, unsized
from hitmiss.detection.layouts import is_normalized, sides
from hitmiss.detection.scene import Objects, Predictions, Scene, Truths

Side = TypeVar("Side", bound=Objects)


def join(truth: BoxColumns, predictions: BoxColumns, *, class_offset: int | None = None) -> Scene:
    """The scene's rows stand in the order of the columns' rows."""
    require_scores(truth, predictions)
    images = sort_keys(truth.images.values)
    image_pairs = pair_images(truth, predictions)
    classes = pair_classes(truth, predictions, class_offset)
    facts = ImageFacts(truth, predictions, image_pairs.truth_of)
    true = Objects(
        truth.images.positions_in(images),
        classes.of_truth[truth.labels.codes],
        truth.boxes,
        truth.box_format,
    )
    predicted = Predictions(
        positions_of(predictions.images, image_pairs.truth_of, images),
        classes.of_predictions[predictions.labels.codes],
        predictions.boxes,
        predictions.box_format,
        np.zeros(0) if predictions.scores is None else predictions.scores,
    )
    sizes = facts.declared
    size_notices: tuple[Notice, ...] = ()
    if _is_relative(true) or _is_relative(predicted):
        sizes = facts.sizes(images)
        true, predicted, size_notices = _in_same_units(true, predicted, images, sizes, facts)
    return Scene(
        truths=_with_marks(true, truth),
        predictions=predicted,
        labels=classes.labels,
        images=tuple(images),
        in_pixels=not (_is_relative(true) or _is_relative(predicted)),
        file_names={**truth.file_names, **facts.files},
        sizes=sizes,
        image_folder=facts.folder,
        settings=_settings(truth, predictions, classes.offset),
        notices=(
            *dict.fromkeys((*truth.notices, *predictions.notices)),
            *image_pairs.notices,
            *classes.notices,
            *size_notices,
            *score_notices(predictions),
        ),
    )


def require_scores(truth: BoxColumns, predictions: BoxColumns) -> None:
    if predictions.scores is not None or not len(predictions.boxes):
        return
    name = predictions.origin.name
    if truth.scores is not None and len(truth.boxes):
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


def _is_relative(objects: Objects) -> bool:
    return len(objects) > 0 and is_normalized(objects.box_format)


def _in_same_units(
    true: Objects,
    predicted: Predictions,
    images: Sequence[Key],
    sizes: Mapping[Key, Size],
    facts: ImageFacts,
) -> tuple[Objects, Predictions, tuple[Notice, ...]]:
    """Pixels if every size is known. Two sides in 0-1 can do without: IoU does not change."""
    scales = scale_table(images, sizes)
    relative = [side for side in (true, predicted) if _is_relative(side)]
    missing = np.unique(np.concatenate([unsized(scales, side.image) for side in relative]))
    if not len(missing):
        return _in_pixels(true, scales), _in_pixels(predicted, scales), ()
    unknown = facts.explain_unknown([images[at] for at in missing])
    if all(_is_relative(side) or not len(side) for side in (true, predicted)):
        notice = Notice("image-sizes", f"The figures by size are undefined, since {unknown}")
        return true, predicted, (notice,) if sizes or facts.files else ()
    which, other = (
        ("truth is", "predictions") if relative[0] is true else ("predictions are", "truth")
    )
    raise InputError(f"The {which} in 0-1 and the {other} in pixels, but {unknown}")


def _in_pixels(objects: Side, scales: Floats) -> Side:
    if not is_normalized(objects.box_format):
        return objects
    boxes = objects.boxes * scales[objects.image]
    return replace(objects, boxes=boxes, box_format=objects.box_format.removesuffix("n"))


def _with_marks(true: Objects, truth: BoxColumns) -> Truths:
    unmarked = np.zeros(len(true), bool)
    area = np.multiply(*sides(true.boxes, true.box_format))
    return Truths(
        true.image,
        true.label,
        true.boxes,
        true.box_format,
        area if truth.area is None else np.where(np.isnan(truth.area), area, truth.area),
        unmarked if truth.iscrowd is None else truth.iscrowd,
        unmarked if truth.difficult is None else truth.difficult,
    )


def _settings(truth: BoxColumns, predictions: BoxColumns, offset: int) -> dict[str, Any]:
    return {
        "truth_format": truth.origin.format,
        "pred_format": predictions.origin.format,
        "truth_boxes": truth.box_format,
        "pred_boxes": predictions.box_format,
        "class_offset": offset,
    }
