"""Corners or centres read as `x y w h`. On both sides they match well, and still score wrongly."""

from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Floats
from hitmiss.base.errors import Notice
from hitmiss.detection.inputs.checks import layout_option
from hitmiss.detection.inputs.diagnosis.sample import Sample
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.layouts import LAYOUTS, has_corners

_MIN_BOXES = 3
_MIN_BOXES_WITHOUT_SIZES = 10
_MANY = 0.2
_HARDLY_ANY = 0.02
_MARGIN = 0.02


def corner_notices(sample: Sample) -> Iterator[Notice]:
    """The truth's own numbers tell. The predictions are named too if they fit it as it is read."""
    true, predicted = sample.written
    if not isinstance(true, UprightBoxes) or not isinstance(predicted, UprightBoxes):
        return
    if has_corners(true.layout) or not (found := _better_layout(true, sample)):
        return
    layout, evidence = found
    options = [layout_option(sample.truth, False, layout + "n" * true.is_normalized)]
    is_shared = predicted.layout.removesuffix("n") == true.layout.removesuffix("n") and (
        not has_corners(layout) or _may_be_corners(predicted, 1 - 10 * _HARDLY_ANY)
    )
    if is_shared:
        options.append(
            layout_option(sample.predictions, True, layout + "n" * predicted.is_normalized)
        )
    yield Notice(
        "box-format",
        f"The boxes of {'both sides' if is_shared else 'the truth'} seem to be read in the wrong "
        f"layout, which makes every overlap wrong. In a sample of {len(true):,} true boxes read as "
        f"{true.layout}, {evidence}. Give {' and '.join(dict.fromkeys(options))}.",
    )


def _better_layout(true: UprightBoxes, sample: Sample) -> tuple[str, str] | None:
    """One under which the boxes stay on their images, and what shows it."""
    may_be_corners = _may_be_corners(true, 1 - _HARDLY_ANY)
    ordered = 'every "width" exceeds its x and every "height" its y'
    if true.is_normalized:
        sizes = np.ones((len(true), 2))
    else:
        # Reading the sizes of image files is only worth it on a suspicion.
        sizes = (sample.sizes if may_be_corners else sample.declared_sizes)[sample.true.image]
    if np.isnan(sizes).all():
        return ("xyxy", ordered) if may_be_corners and _ends_follow_starts(true) else None
    leaving = _count_leaving(true, sizes)
    if leaving < max(_MIN_BOXES, _MANY * len(true)):
        return None
    for layout in LAYOUTS:
        is_possible = may_be_corners or not has_corners(layout)
        if is_possible and _count_leaving(true.read_as(layout), sizes) <= _HARDLY_ANY * len(true):
            return layout, f"{leaving:,} leave their image" + f", and {ordered}" * has_corners(
                layout
            )
    return None


def _may_be_corners(boxes: UprightBoxes, share: float) -> bool:
    starts, ends = boxes.coordinates[:, :2], boxes.coordinates[:, 2:]
    return bool((ends >= starts).all(axis=1).mean() >= share)


def _ends_follow_starts(boxes: UprightBoxes) -> bool:
    """A far corner moves with the near one. A size does not: large boxes start near 0."""
    if len(boxes) < _MIN_BOXES_WITHOUT_SIZES:
        return False
    correlations = np.asarray(np.corrcoef(boxes.coordinates.T))
    return bool(min(correlations[0, 2], correlations[1, 3]) > 0.5)


def _count_leaving(boxes: UprightBoxes, sizes: Floats) -> int:
    shares = boxes.bounds() / np.tile(sizes, 2)
    return int(np.count_nonzero(((shares < -_MARGIN) | (shares > 1 + _MARGIN)).any(axis=1)))
