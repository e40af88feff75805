"""Predicted classes that the truth lacks: what they cost, and which of the truth's they may be."""

import json
from collections.abc import Sequence

import numpy as np

from hitmiss.base.arrays import Flags, Ints
from hitmiss.base.coded import Key
from hitmiss.base.errors import Notice, counted, sample
from hitmiss.base.options import option
from hitmiss.base.spellings import letters
from hitmiss.detection.inputs.scene import TruthClasses
from hitmiss.metrics.confusion import Cells

# Fewer predictions may be of other classes by chance.
_TELLING = 10
_MOST_PROPOSALS = 20


def unknown_class_notices(
    labels: Sequence[Key], of_truth: TruthClasses, predicted: Ints, cells: Cells, score: object
) -> tuple[Notice, ...]:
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
        f"so none of their boxes can be a hit: {sample(unknown)}.",
        f"At {threshold}, they make {cost:,} of the {counted(int(false.sum()), 'false positive')}.",
        *_remedies(proposed),
    ]
    if is_all:
        sentences.insert(1, f"The truth has {sample(sorted(of_truth.names))}.")
    return (Notice("unknown-class", " ".join(sentences)),)


def _by_spelling(unknown: Sequence[Key], of_truth: TruthClasses) -> dict[Key, Key]:
    spelt = {letters(name): name for name in sorted(of_truth.names)}
    return {name: spelt[letters(name)] for name in unknown if letters(name) in spelt}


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
