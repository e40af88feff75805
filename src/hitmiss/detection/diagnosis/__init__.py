"""When confident predictions match far too little: which usual mix-up would explain it.

A sample of images is read again in other ways. A reading is named only if it matches clearly
more, so a model that is merely bad raises no alarm. No result is ever changed.
"""

from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import InputError, Notice
from hitmiss.detection.diagnosis.classes import class_notices
from hitmiss.detection.diagnosis.layouts import box_notices, tiny_notices
from hitmiss.detection.diagnosis.sample import HEALTHY_SHARE, Sample
from hitmiss.detection.scene import Scene


def diagnose(scene: Scene, truth: BoxColumns, predictions: BoxColumns) -> tuple[Notice, ...]:
    """`scene` is the join of the two sides."""
    if not len(scene.truths) or not len(scene.predictions):
        return ()
    if tiny := tuple(tiny_notices(truth, predictions)):
        return tiny
    sample = Sample(scene, truth, predictions)
    try:
        now = sample.as_read()
        if now.hits >= HEALTHY_SHARE * now.confident:
            return ()
        return tuple(box_notices(sample, now)) or tuple(class_notices(sample, now))
    except InputError:
        # Boxes in heaps, or an unreadable image: a guess is no reason to stop an evaluation.
        return ()
