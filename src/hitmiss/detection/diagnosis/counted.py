"""Warnings that a result counts on its own images: repeated truths and unknown classes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning, counted, format_some
from hitmiss.base.language import N_, option
from hitmiss.base.names import spelling_key
from hitmiss.detection.scene import Scene, TruthClasses
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Search
from hitmiss.metrics.confusion import Cells

# Weights with no common measure, so that different rows seldom have equal sums.
_WEIGHTS = np.sqrt([2.0, 3.0, 5.0, 7.0, 11.0])
_SAME_IOU = 1 - 1e-9


class Repeats(NamedTuple):
    objects: int = 0
    """How many could go, if one of each stayed."""
    first: tuple[Key, Key] | None = None
    """An image and a class."""

    def warnings(self) -> tuple[InputWarning, ...]:
        if self.first is None:
            return ()
        message = (
            f"The truth has {counted(self.objects, 'exact repeat')} of an object, in class and "
            f"shape, such as of {self.first[1]!r} on the image {self.first[0]!r}. One prediction "
            "cannot hit both, so repeats lower recall and AP. Remove them."
        )
        return (InputWarning("repeated-truth", message),)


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


# Fewer predictions may be of other classes by chance.
_TELLING = 10
_MOST_PROPOSALS = 20


def unknown_class_warnings(
    labels: Sequence[Key], of_truth: TruthClasses, predicted: Ints, cells: Cells, score: object
) -> tuple[InputWarning, ...]:
    """`predicted` counts each class's predictions, and `cells` is the matrix at `score`."""
    is_unknown = of_truth.lacks(labels) & (predicted > 0)
    if not is_unknown.any():
        return ()
    true_class, predicted_class, counts = cells
    is_false = (true_class != predicted_class) & (predicted_class < len(labels))
    false = np.bincount(predicted_class[is_false], counts[is_false], len(labels)).astype(np.int64)
    rows = np.flatnonzero(is_unknown)
    unknown = [labels[index] for index in rows[np.argsort(-false[rows], kind="stable")].tolist()]
    misspelt = _by_spelling(unknown, of_truth)
    proposed = _by_overlap(labels, is_unknown, predicted, cells) | misspelt
    cost = int(false[is_unknown].sum())
    is_all = predicted[is_unknown].sum() == predicted.sum() >= _TELLING
    is_undeclared_name = of_truth.are_declared and any(isinstance(name, str) for name in unknown)
    if not (misspelt or is_all or is_undeclared_name or cost >= (2 if proposed else _TELLING)):
        return ()
    threshold = f"the score {score:.4g}" if isinstance(score, int | float) else "the scores in use"
    sentences = [
        f"The predictions have {counted(len(unknown), 'class', 'classes')} that the truth lacks, "
        f"so none of their boxes can be a hit: {format_some(unknown)}.",
        f"At {threshold}, they make {cost:,} of the {counted(int(false.sum()), 'false positive')}.",
        *_remedies(proposed),
    ]
    if is_all:
        sentences.insert(1, f"The truth has {format_some(sorted(of_truth.names))}.")
    return (InputWarning("unknown-class", " ".join(sentences)),)


def _by_spelling(unknown: Sequence[Key], of_truth: TruthClasses) -> dict[Key, Key]:
    spelt = {spelling_key(name): name for name in sorted(of_truth.names)}
    return {name: spelt[spelling_key(name)] for name in unknown if spelling_key(name) in spelt}


def _by_overlap(
    labels: Sequence[Key], is_unknown: Flags, predicted: Ints, cells: Cells
) -> dict[Key, Key]:
    """The true class that each lies on most, unless that is an everyday confusion.

    It is none if the model never uses the true class's own name and this one covers many of its
    objects, or if most of this one's boxes lie there.
    """
    classes = len(labels)
    support = np.bincount(cells[0], cells[2], classes + 1)
    kept = np.bincount(cells[1], cells[2], classes + 1)
    is_confusion = np.append(is_unknown, False)[cells[1]] & (cells[0] < classes)
    confusions = zip(*(column[is_confusion].tolist() for column in cells), strict=True)
    proposed: dict[Key, Key] = {}
    seen = set()
    for true, other, count in sorted(confusions, key=lambda cell: -cell[2]):
        takes_its_place = not predicted[true] and count >= support[true] / 4
        lies_there = count >= max(3, kept[other] / 2)
        if other not in seen and (takes_its_place or lies_there):
            proposed[labels[other]] = labels[true]
        seen.add(other)
    return proposed


def _remedies(proposed: dict[Key, Key]) -> list[str]:
    leave_out = f"give {option('classes', 'truth')}."
    if not proposed:
        return [f"Rename them with {option('class_map')}, or to leave them out, {leave_out}"]
    pairs = list(proposed.items())
    shown = json.dumps(dict(pairs[:_MOST_PROPOSALS]), ensure_ascii=False)
    more = f", and {len(pairs) - _MOST_PROPOSALS:,} more" if pairs[_MOST_PROPOSALS:] else ""
    return [
        f"Is {pairs[0][0]!r} meant to be {pairs[0][1]!r}?",
        f"Where the boxes lie and how the names are spelt suggest this map for "
        f"{option('class_map')}: {shown}{more}.",
        f"Check it, and save it as a JSON file. To leave out the rest, {leave_out}",
    ]


_WHOLE = N_("In the whole input: {message}")


def slice_warnings(scene: Scene) -> Iterator[InputWarning]:
    """`scene` is a slice that still has the warnings of the whole, whose counts are not its own."""
    is_covered = np.bincount(scene.predictions.image, minlength=len(scene.images)).all()
    for warning in scene.warnings:
        if not (is_covered and warning.code == "images-without-predictions"):
            yield (
                warning
                if warning.message.template == _WHOLE
                else InputWarning(warning.code, _WHOLE, message=warning.message)
            )
