"""When confident predictions match far too little: which usual mix-up would explain it.

A sample of images is read again in other ways, the sharpest cause first. A reading is named only
if it matches clearly more, so a model that is merely weak raises no alarm. No result is changed.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputError, Notice
from hitmiss.detection.inputs.diagnosis.chance import nothing_fits_notices
from hitmiss.detection.inputs.diagnosis.classes import class_notices
from hitmiss.detection.inputs.diagnosis.corners import corner_notices
from hitmiss.detection.inputs.diagnosis.frames import frame_notices
from hitmiss.detection.inputs.diagnosis.images import coverage_notices, numbering_notices
from hitmiss.detection.inputs.diagnosis.layouts import layout_notices, tiny_notices
from hitmiss.detection.inputs.diagnosis.sample import HEALTHY_SHARE, TIGHT_IOU, Sample, Trial
from hitmiss.detection.inputs.join.images import with_one_spelling
from hitmiss.detection.inputs.scene import Scene
from hitmiss.formats.detection.columns import ObjectColumns

_TIGHT_SHARE = 0.4


def diagnose(
    scene: Scene, truth: ObjectColumns, predictions: ObjectColumns, class_groups: Ints | None = None
) -> tuple[Notice, ...]:
    """`scene` is the join of the two sides. Classes of one group will be counted as one."""
    if not len(scene.truths) or not len(scene.predictions):
        return ()
    if tiny := tuple(tiny_notices(truth, predictions)):
        return tiny
    groups = np.arange(len(scene.labels)) if class_groups is None else class_groups
    sample = Sample(scene, with_one_spelling(truth), predictions, groups)
    # Too many overlaps, or an unreadable image: a guess is no reason to stop an evaluation.
    with suppress(InputError), np.errstate(all="ignore"):
        now = sample.as_read()
        is_healthy = now.hits >= HEALTHY_SHARE * now.confident > 0
        cause = next(filter(None, map(_found, _causes(sample, now, is_healthy))), ())
        return (*cause, *coverage_notices(sample, now, is_healthy))
    return ()


def _causes(sample: Sample, now: Trial, is_healthy: bool) -> Iterator[Iterator[Notice]]:
    if not is_healthy:
        yield numbering_notices(sample, now)
    if now.confident:
        yield layout_notices(sample, now)
        yield corner_notices(sample)
    if np.count_nonzero(now.pairs.iou >= TIGHT_IOU) < _TIGHT_SHARE * now.confident:
        yield frame_notices(sample)
    if not is_healthy:
        yield class_notices(sample, now)
        yield nothing_fits_notices(sample, now)


def _found(notices: Iterator[Notice]) -> tuple[Notice, ...]:
    """A cause that cannot be tried leaves the others to be."""
    try:
        return tuple(notices)
    except InputError:
        return ()
