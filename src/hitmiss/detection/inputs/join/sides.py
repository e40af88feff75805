"""Two sides' columns as one scene."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.coded import Key, sort_keys
from hitmiss.base.errors import InputError, Notice
from hitmiss.detection.inputs.checks import score_notices
from hitmiss.detection.inputs.join.classes import pair_classes
from hitmiss.detection.inputs.join.images import pair_images, positions_of
from hitmiss.detection.inputs.join.units import ImageFacts, Size, scale_table, unsized
from hitmiss.detection.inputs.scene import AnyObjects, Objects, Predictions, Scene, Truths
from hitmiss.formats.detection.columns import ObjectColumns


def join(
    truth: ObjectColumns, predictions: ObjectColumns, *, class_offset: int | None = None
) -> Scene:
    """The scene's rows stand in the order of the columns' rows."""
    require_scores(truth, predictions)
    images = sort_keys(truth.images.values)
    image_pairs = pair_images(truth, predictions)
    classes = pair_classes(truth, predictions, class_offset)
    facts = ImageFacts(truth, predictions, image_pairs.truth_of)
    true = Objects(
        truth.images.positions_in(images),
        classes.of_truth[truth.labels.codes],
        truth.shapes,
    )
    predicted = Predictions(
        positions_of(predictions.images, image_pairs.truth_of, images),
        classes.of_predictions[predictions.labels.codes],
        predictions.shapes,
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


def _is_relative(objects: Objects) -> bool:
    return len(objects) > 0 and objects.shapes.is_normalized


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


def _in_pixels(objects: AnyObjects, scales: Floats) -> AnyObjects:
    if not objects.shapes.is_normalized:
        return objects
    return replace(objects, shapes=objects.shapes.scaled(scales[objects.image]))


def _with_marks(true: Objects, truth: ObjectColumns) -> Truths:
    unmarked = np.zeros(len(true), bool)
    area = true.shapes.areas()
    return Truths(
        true.image,
        true.label,
        true.shapes,
        area if truth.area is None else np.where(np.isnan(truth.area), area, truth.area),
        unmarked if truth.iscrowd is None else truth.iscrowd,
        unmarked if truth.difficult is None else truth.difficult,
    )


def _settings(truth: ObjectColumns, predictions: ObjectColumns, offset: int) -> dict[str, Any]:
    return {
        "geometry": truth.shapes.geometry,
        "truth_format": truth.origin.format,
        "pred_format": predictions.origin.format,
        "truth_boxes": truth.shapes.layout,
        "pred_boxes": predictions.shapes.layout,
        "class_offset": offset,
    }
