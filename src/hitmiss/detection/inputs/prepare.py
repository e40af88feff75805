"""From two sides' columns to the scene that is matched."""

from collections.abc import Sequence
from dataclasses import replace

from hitmiss.base.coded import Key
from hitmiss.base.errors import InputError
from hitmiss.detection.inputs.checks import scored_truth_notices
from hitmiss.detection.inputs.diagnosis import diagnose
from hitmiss.detection.inputs.join import join, limit_to
from hitmiss.detection.inputs.join.checked_classes import with_checked_classes
from hitmiss.detection.inputs.join.classes import named_classes
from hitmiss.detection.inputs.narrowing import NO_NARROWING, Narrowing, class_table, narrow
from hitmiss.detection.inputs.reconcile import (
    in_predicted_split,
    with_only_class,
    with_rewritten_names,
)
from hitmiss.detection.inputs.scene import Scene
from hitmiss.formats.detection.columns import ObjectColumns


def prepare_scene(
    truth: ObjectColumns,
    predictions: ObjectColumns,
    *,
    subset: Sequence[Key] | None = None,
    class_offset: int | None = None,
    narrowing: Narrowing = NO_NARROWING,
) -> Scene:
    """Choose the images, join the sides, look for mix-ups, and narrow the classes."""
    doubts = scored_truth_notices(truth, predictions)
    predictions = with_rewritten_names(truth, predictions)
    if subset is None:
        truth = in_predicted_split(truth, predictions)
    if not narrowing.ignores_classes:
        truth = with_only_class(truth, predictions, "truth_fields")
        predictions = with_only_class(predictions, truth, "pred_fields")
    # A class that the subset happens to lack is still one of the truth's.
    of_truth, of_predictions = named_classes(with_checked_classes(truth, predictions), predictions)
    if subset is not None:
        truth, predictions = limit_to(truth, predictions, subset)
    try:
        scene = join(truth, predictions, class_offset=class_offset, narrowing=narrowing)
    except InputError as error:
        raise InputError(" ".join([str(error), *(each.message for each in doubts)])) from None
    table = class_table(scene.labels, of_truth, of_predictions, narrowing)
    notices = (*doubts, *diagnose(scene, truth, predictions, table.groups()), *scene.notices)
    return narrow(replace(scene, notices=notices), table)
