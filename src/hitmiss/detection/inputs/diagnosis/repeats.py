"""True objects that stand twice in the truth. One prediction cannot hit both."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import Notice, counted
from hitmiss.detection.inputs.scene import Scene
from hitmiss.geometry.pairs import overlapping_pairs
from hitmiss.geometry.shapes import Search

# Weights with no common measure, so that different rows seldom have equal sums.
_WEIGHTS = np.sqrt([2.0, 3.0, 5.0, 7.0, 11.0])
_SAME_IOU = 1 - 1e-9


class Repeats(NamedTuple):
    objects: int = 0
    """How many could go, if one of each stayed."""
    first: tuple[Key, Key] | None = None
    """An image and a class."""

    def notices(self) -> tuple[Notice, ...]:
        if self.first is None:
            return ()
        message = (
            f"The truth has {counted(self.objects, 'exact repeat')} of an object, in class and "
            f"shape, such as of {self.first[1]!r} on the image {self.first[0]!r}. One prediction "
            "cannot hit both, so repeats lower recall and AP. Remove them."
        )
        return (Notice("repeated-truth", message),)


def find_repeats(scene: Scene) -> Repeats:
    """Each step is dearer than the one before, and sees only the rows that are still alike."""
    truths = scene.truths
    groups = scene.groups(truths)
    rows = _with_equals(groups * _WEIGHTS[0] + truths.area)
    rows = rows[~(truths.iscrowd | truths.difficult | truths.is_copy)[rows]]
    if not len(rows):
        return Repeats()
    bounds = truths.shapes.take(rows).bounds()
    sums = groups[rows] * _WEIGHTS[0] + (bounds * _WEIGHTS[1:]).sum(axis=1)
    order = np.argsort(sums, kind="stable")
    alike = np.flatnonzero((np.diff(sums[order]) == 0) & (np.diff(groups[rows[order]]) == 0))
    earlier, later = rows[order[alike]], rows[order[alike + 1]]
    each = np.arange(len(alike))
    search = Search(each, each, truths.area[earlier], _SAME_IOU)
    same = overlapping_pairs(truths.shapes.take(later), truths.shapes.take(earlier), search)
    if not len(repeated := later[same.prediction]):
        return Repeats()
    image, label = divmod(int(groups[repeated].min()), len(scene.labels))
    return Repeats(len(repeated), (scene.images[image], scene.labels[label]))


def merge_repeats(parts: Iterable[Repeats]) -> Repeats:
    found = [part for part in parts if part.objects]
    return Repeats(sum(part.objects for part in found), found[0].first if found else None)


def _with_equals(values: Floats) -> Ints:
    """The rows whose value another row has too."""
    ordered = np.sort(values)
    return np.flatnonzero(np.isin(values, ordered[1:][np.diff(ordered) == 0]))
