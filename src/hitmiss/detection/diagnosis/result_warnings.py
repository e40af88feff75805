"""The warnings that each result counts anew, on its own images and at its own threshold."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning, counted, format_some
from hitmiss.base.language import N_, Message, option_name
from hitmiss.base.names import spelling_key
from hitmiss.detection.protocols import Protocol
from hitmiss.detection.scene import Scene
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Search
from hitmiss.metrics.confusion import Cells

# Weights with no common measure, so that different rows seldom have equal sums.
_WEIGHTS = np.sqrt([2.0, 3.0, 5.0, 7.0, 11.0])
_SAME_IOU = 1 - 1e-9
# Fewer predictions may be of other classes by chance.
_MIN_PREDICTIONS = 10
_MAX_PROPOSALS = 20
_WHOLE = N_("In the whole input: {message}")
_CUT_BY_CAP = {
    "image and class": N_(
        "The cap of {cap} per image and class left {predictions} out of AP and AR. {option} "
        "sets another."
    ),
    "image": N_("The cap of {cap} per image left out {predictions}. {option} sets another."),
    "class": N_("The cap of {cap} per class left out {predictions}. {option} sets another."),
}


def unknown_class_warnings(
    scene: Scene, predicted: Ints, cells: Cells, score: object
) -> tuple[InputWarning, ...]:
    """Warn of predicted classes that the truth lacks, and propose a class map.

    `predicted` counts each class's predictions, and `cells` is the matrix at `score`.
    """
    labels, of_truth = scene.labels, scene.truth_classes
    is_unknown = of_truth.lacks(labels) & (predicted > 0)
    if not is_unknown.any():
        return ()
    true_class, predicted_class, counts = cells
    is_false = (true_class != predicted_class) & (predicted_class < len(labels))
    false = np.bincount(predicted_class[is_false], counts[is_false], len(labels)).astype(np.int64)
    rows = np.flatnonzero(is_unknown)
    unknown = [labels[index] for index in rows[np.argsort(-false[rows], kind="stable")].tolist()]
    spelt = {spelling_key(name): name for name in sorted(of_truth.names)}
    misspelt = {name: spelt[spelling_key(name)] for name in unknown if spelling_key(name) in spelt}
    proposed = _by_overlap(labels, is_unknown, predicted, cells) | misspelt
    cost = int(false[is_unknown].sum())
    is_all = predicted[is_unknown].sum() == predicted.sum() >= _MIN_PREDICTIONS
    is_undeclared_name = of_truth.are_declared and any(isinstance(name, str) for name in unknown)
    if not (
        misspelt or is_all or is_undeclared_name or cost >= (2 if proposed else _MIN_PREDICTIONS)
    ):
        return ()
    template = (
        N_("At the score {score:.4g}, they make {cost:,} of the {false}.")
        if isinstance(score, int | float)
        else N_("At the scores in use, they make {cost:,} of the {false}.")
    )
    warning = InputWarning(
        "unknown-class",
        "The predictions have {classes} that the truth lacks, so none of their boxes can be a hit: "
        "{unknown}. {known} {cost} {remedy}",
        classes=counted(len(unknown), "class", "classes"),
        unknown=format_some(unknown),
        known=Message("The truth has {values}.", values=format_some(sorted(of_truth.names)))
        if is_all
        else "",
        cost=Message(
            template, score=score, cost=cost, false=counted(int(false.sum()), "false positive")
        ),
        remedy=_remedy(proposed),
    )
    return (warning,)


def cap_warnings(cut: int, protocol: Protocol) -> tuple[InputWarning, ...]:
    """Say what the user's cap changes, and how many predictions the cap has cut."""
    if not cut:
        return protocol.warnings
    warning = InputWarning(
        "max-detections",
        _CUT_BY_CAP[protocol.cap_scope],
        cap=protocol.max_detections,
        predictions=counted(cut, "prediction"),
        option=option_name(protocol.cap_keyword),
    )
    return (*protocol.warnings, warning)


def slice_warnings(scene: Scene) -> Iterator[InputWarning]:
    """Mark a slice's warnings as those of the whole input, whose counts they give."""
    is_covered = np.bincount(scene.predictions.image, minlength=len(scene.images)).all()
    for warning in scene.warnings:
        if warning.message.template != _WHOLE:
            warning = InputWarning(warning.code, _WHOLE, message=warning.message)
        if not (is_covered and warning.code == "images-without-predictions"):
            yield warning


class Repeats(NamedTuple):
    """The truths that are exact copies of another."""

    objects: int = 0
    """How many could go, if one of each stayed."""
    first: tuple[Key, Key] | None = None
    """An image and a class."""

    def warnings(self) -> tuple[InputWarning, ...]:
        if self.first is None:
            return ()
        warning = InputWarning(
            "repeated-truth",
            "The truth has {repeats} of an object, in class and shape, such as of {label!r} on the "
            "image {image!r}. One prediction cannot hit both, so repeats lower recall and AP. "
            "Remove them.",
            repeats=counted(self.objects, "exact repeat"),
            image=self.first[0],
            label=self.first[1],
        )
        return (warning,)


def find_repeats(scene: Scene) -> Repeats:
    """Count the truths that are exact copies of another.

    Each step is dearer than the one before, and sees only the rows that are still alike.
    """
    truths = scene.truths
    groups = scene.groups(truths)
    sums = groups * _WEIGHTS[0] + truths.area
    ordered = np.sort(sums)
    rows = np.flatnonzero(np.isin(sums, ordered[1:][np.diff(ordered) == 0]))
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


def _by_overlap(
    labels: Sequence[Key], is_unknown: Flags, predicted: Ints, cells: Cells
) -> dict[Key, Key]:
    """For each unknown class, propose the true class on whose objects it lies most often.

    Most of its boxes must lie there, or it must cover many objects of a class that the model never
    predicts. Anything less is an everyday confusion.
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


def _remedy(proposed: dict[Key, Key]) -> Message:
    if not proposed:
        return Message("Rename them with --class-map, or to leave them out, give --classes=truth.")
    pairs = list(proposed.items())
    shown = json.dumps(dict(pairs[:_MAX_PROPOSALS]), ensure_ascii=False)
    if (more := len(pairs) - _MAX_PROPOSALS) > 0:
        shown = Message("{names} and {count:,} more", names=shown, count=more)
    return Message(
        "Is {old!r} meant to be {new!r}? Where the boxes lie and how the names are spelt suggest "
        "this map for --class-map: {map}. Check it, and save it as a JSON file. To leave out the "
        "rest, give --classes=truth.",
        old=pairs[0][0],
        new=pairs[0][1],
        map=shown,
    )
