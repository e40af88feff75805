"""Putting truth and predictions on the same images, classes and units."""

from collections import Counter

import numpy as np

from hitmiss.base.arrays import Ints, first_row
from hitmiss.base.coded import Key, sort_keys
from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import InputError, counted, sample
from hitmiss.detection.layouts import is_normalized, sides
from hitmiss.detection.scene import Predictions, Scene, Truths


def join(truth: BoxColumns, predictions: BoxColumns) -> Scene:
    if predictions.scores is None and len(predictions.boxes):
        raise InputError(f"{predictions.origin.name} has no scores. Are the arguments swapped?")
    if is_normalized(truth.box_format) != is_normalized(predictions.box_format):
        raise InputError("One side is in 0-1 and the other in pixels. Give the image sizes.")
    images = sort_keys(truth.images.values)
    labels, truth_labels, predicted_labels = _join_classes(truth, predictions)
    unmarked = np.zeros(len(truth.boxes), bool)
    area = np.multiply(*sides(truth.boxes, truth.box_format))
    return Scene(
        truths=Truths(
            truth.images.positions_in(images),
            truth_labels,
            truth.boxes,
            truth.box_format,
            area if truth.area is None else np.where(np.isnan(truth.area), area, truth.area),
            unmarked if truth.iscrowd is None else truth.iscrowd,
            unmarked if truth.difficult is None else truth.difficult,
        ),
        predictions=Predictions(
            _join_images(images, predictions),
            predicted_labels,
            predictions.boxes,
            predictions.box_format,
            np.zeros(0) if predictions.scores is None else predictions.scores,
        ),
        labels=tuple(labels),
        images=tuple(images),
        in_pixels=not is_normalized(truth.box_format),
        file_names=truth.file_names,
        sizes=truth.sizes,
        image_folder=truth.image_folder,
        settings={"truth_format": truth.origin.format, "pred_format": predictions.origin.format},
        notices=truth.notices + predictions.notices,
    )


def _join_images(images: list[Key], predictions: BoxColumns) -> Ints:
    positions = predictions.images.positions_in(images)
    if (positions < 0).any():
        unknown = sort_keys(set(predictions.images.used()) - set(images))
        raise InputError(
            f"{predictions.origin.name} has predictions on {counted(len(unknown), 'image')} that "
            f"the truth does not list: {sample(unknown)}. The truth has {sample(images)}."
        )
    return positions


def _join_classes(truth: BoxColumns, predictions: BoxColumns) -> tuple[list[Key], Ints, Ints]:
    if truth.names is None:
        ids = sort_keys({*truth.labels.values, *predictions.labels.values})
        return ids, truth.labels.positions_in(ids), predictions.labels.positions_in(ids)
    ids = sort_keys(truth.names)
    uses = Counter(truth.names.values())
    names: list[Key] = [
        f"{name} (id {label})" if uses[name := truth.names[label]] > 1 else name for label in ids
    ]
    positions = []
    for side in (truth, predictions):
        by_id = side.labels.positions_in(ids)
        found = by_id if (by_id >= 0).all() else side.labels.positions_in(names)
        if (found < 0).any():
            row = first_row(by_id < 0)
            label = side.labels.values[side.labels.codes[row]]
            raise InputError(f"{side.origin.place(row)}: the truth has no category {label!r}.")
        positions.append(found)
    return names, positions[0], positions[1]
