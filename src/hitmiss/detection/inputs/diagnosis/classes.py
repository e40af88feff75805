"""Boxes that lie on the objects, but whose classes are numbered another way."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.options import option
from hitmiss.detection.inputs.diagnosis.sample import Sample, Trial
from hitmiss.detection.inputs.join.classes import pair_classes

_CONSISTENT_SHARE = 0.75


def class_notices(sample: Sample, now: Trial) -> Iterator[Notice]:
    placed = len(now.pairs.iou)
    if now.hits >= placed / 2:
        return
    true_labels = sample.true.label[now.pairs.truth].tolist()
    evidence = (
        f"The boxes overlap, but the classes do not agree: in a sample, {placed:,} confident "
        f"predictions lie on an object, and {now.hits:,} have its class."
    )
    enough = 2 if len(set(true_labels)) > 1 else 3
    for offset, labels in _shifted_labels(sample):
        hits = sample.as_read(labels).hits
        if hits >= max(_CONSISTENT_SHARE * placed, now.hits + enough):
            yield Notice(
                "class-offset", f"{evidence} With {option('class_offset', offset)}, {hits:,} would."
            )
            return
    predicted_labels = sample.predicted.label[now.pairs.prediction].tolist()
    if mix_up := _steady_mix_up(predicted_labels, true_labels):
        predicted, true = (sample.scene.labels[label] for label in mix_up)
        yield Notice(
            "class-order",
            f"{evidence} The mix-up is steady, such as {predicted!r} for {true!r}. Check how the "
            "classes are numbered and spelt, and give the model's own list with "
            f"{option('names')}.",
        )


def _shifted_labels(sample: Sample) -> Iterator[tuple[int, Ints]]:
    """The sample's classes under each nearby offset that the join would accept."""
    position = {label: index for index, label in enumerate(sample.scene.labels)}
    in_use = sample.scene.settings["class_offset"]
    for offset in (in_use + 1, in_use - 1, in_use + 2, in_use - 2):
        try:
            classes = pair_classes(*sample.sides, offset)
        except InputError:
            continue
        in_scene = np.array([position.get(label, -1) for label in classes.labels], np.int64)
        yield offset, in_scene[classes.of_predictions[sample.written_labels]]


def _steady_mix_up(predicted: list[int], true: list[int]) -> tuple[int, int] | None:
    """The commonest confusion, if renaming the classes one to one would fix most boxes."""
    renamed: dict[int, int] = {}
    fixed: Counter[tuple[int, int]] = Counter()
    for (ours, theirs), count in Counter(zip(predicted, true, strict=True)).most_common():
        if ours not in renamed and theirs not in renamed.values():
            renamed[ours], fixed[ours, theirs] = theirs, count
    # A class that occurs once can always be fixed, so that proves nothing.
    proof = fixed.total() - len(fixed)
    wrong = [pair for pair in fixed if pair[0] != pair[1]]
    steady = proof >= max(20, _CONSISTENT_SHARE * (len(true) - len(fixed)))
    return wrong[0] if steady and len(wrong) > 1 else None
