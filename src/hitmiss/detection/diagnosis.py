"""When confident predictions match far too little: which usual mix-up would explain it.

A sample of images is read again in other ways. A reading is named only if it matches clearly
more, so a model that is merely bad raises no alarm. No result is ever changed.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.columns import BoxColumns
from hitmiss.base.errors import InputError, Notice
from hitmiss.base.sorting import count_earlier_equals, starts_run
from hitmiss.detection.checks import layout_option
from hitmiss.detection.join.classes import pair_classes
from hitmiss.detection.join.images import pair_images
from hitmiss.detection.join.units import ImageFacts, scale_table
from hitmiss.detection.layouts import BOX_FORMATS, is_normalized
from hitmiss.detection.overlap import Pairs, overlapping_pairs
from hitmiss.detection.scene import Objects, Scene

_SAMPLE_IMAGES = 60
_CONFIDENT_PER_IMAGE = 30
_IOU = 0.5
_HEALTHY_SHARE = 0.6
_CONVINCING_SHARE = 0.25
_CONSISTENT_SHARE = 0.75
_FREE_LAYOUTS = ("coco", "text", "table", "arrays")


def diagnose(scene: Scene, truth: BoxColumns, predictions: BoxColumns) -> tuple[Notice, ...]:
    """`scene` is the join of the two sides."""
    if not len(scene.truths) or not len(scene.predictions):
        return ()
    sample = _Sample(scene, truth, predictions)
    try:
        now = sample.as_read()
        if now.hits >= _HEALTHY_SHARE * now.confident:
            return ()
        return tuple(_box_notices(sample, now)) or tuple(_class_notices(sample, now))
    except InputError:
        # Boxes in heaps, or an unreadable image: a guess is no reason to stop an evaluation.
        return ()


class _Trial(NamedTuple):
    """How one reading of the sample fares."""

    confident: int
    pairs: Pairs
    """Each confident prediction that lies on a truth of any class, with the best such truth."""
    hits: int
    """How many lie on a truth of their own class."""


@dataclass(frozen=True)
class _Reading:
    truth_boxes: str
    pred_boxes: str
    score_first: bool = False
    """`class score x y w h` in 0-1 looks just like YOLO's `class x y w h score`."""


class _Sample:
    def __init__(self, scene: Scene, truth: BoxColumns, predictions: BoxColumns) -> None:
        self.scene, self.truth, self.predictions = scene, truth, predictions
        self._truths_per_image = np.bincount(scene.truths.image, minlength=len(scene.images))
        has_both = np.zeros(len(scene.images), bool)
        has_both[scene.predictions.image] = True
        eligible = np.flatnonzero(has_both & (self._truths_per_image > 0))
        self.images = eligible[:: max(len(eligible) // _SAMPLE_IMAGES, 1)]
        chosen = np.zeros(len(scene.images), bool)
        chosen[self.images] = True
        self._true_rows = np.flatnonzero(chosen[scene.truths.image])
        self._rows = np.flatnonzero(chosen[scene.predictions.image])
        self.true = scene.truths.take(self._true_rows)
        self.predicted = scene.predictions.take(self._rows)
        self.written_labels = predictions.labels.codes[self._rows]

    def as_read(self, labels: Ints | None = None) -> _Trial:
        predicted = self.predicted if labels is None else replace(self.predicted, label=labels)
        return self._trial(self.true, predicted, predicted.score)

    def reread(self, reading: _Reading, scales: Floats) -> _Trial:
        boxes, scores = self.predictions.boxes[self._rows], self.predicted.score
        if reading.score_first:
            boxes, scores = np.column_stack([boxes[:, 1:], scores]), boxes[:, 0]
        if is_normalized(reading.truth_boxes) and is_normalized(reading.pred_boxes):
            scales = np.ones_like(scales)
        true = _as(self.true, self.truth.boxes[self._true_rows], reading.truth_boxes, scales)
        return self._trial(true, _as(self.predicted, boxes, reading.pred_boxes, scales), scores)

    def scales(self) -> Floats:
        facts = ImageFacts(self.truth, self.predictions, pair_images(*self.sides).truth_of)
        sizes = facts.sizes([self.scene.images[at] for at in self.images.tolist()])
        return scale_table(self.scene.images, sizes)

    @property
    def sides(self) -> tuple[BoxColumns, BoxColumns]:
        return self.truth, self.predictions

    def _trial(self, true: Objects, predicted: Objects, scores: Floats) -> _Trial:
        """Confident are the best predictions of an image, as many as it has truths."""
        order = np.argsort(-scores, kind="stable")
        image = predicted.image[order]
        room = np.minimum(self._truths_per_image[image], _CONFIDENT_PER_IMAGE)
        rows = order[count_earlier_equals(image) < room]
        pairs = overlapping_pairs(predicted.take(rows), true, least=_IOU, inclusive=False)
        pairs = pairs._replace(prediction=rows[pairs.prediction])
        same = predicted.label[pairs.prediction] == true.label[pairs.truth]
        hits = len(set(pairs.prediction[same].tolist()))
        pairs = pairs.take(np.lexsort((-pairs.iou, pairs.prediction)))
        return _Trial(len(rows), pairs.take(starts_run(pairs.prediction)), hits)


def _as(objects: Objects, boxes: Floats, box_format: str, scales: Floats) -> Objects:
    """Without a size, a box in 0-1 becomes NaN and matches nothing."""
    scaled = boxes * scales[objects.image] if is_normalized(box_format) else boxes
    return Objects(objects.image, objects.label, scaled, box_format.removesuffix("n"))


def _box_notices(sample: _Sample, now: _Trial) -> Iterator[Notice]:
    """Classes are left aside here, since they may be mixed up too."""
    placed = len(now.pairs.iou)
    if placed >= _HEALTHY_SHARE * now.confident:
        return
    scales = sample.scales()
    trials = {reading: sample.reread(reading, scales) for reading in _readings(*sample.sides)}
    reading = max(trials, key=lambda reading: trials[reading].pairs.iou.sum())
    best = trials[reading].pairs.iou
    if _is_convincing(best, placed, now.confident):
        yield Notice(
            "box-format",
            f"The boxes seem to be read in the wrong layout. In a sample of {now.confident:,} "
            f"confident predictions, {placed:,} lie on an object; with "
            f"{_options(reading, *sample.sides)}, {len(best):,} would, which is "
            f"{len(best) - placed:,} more.",
        )
    elif not placed:
        yield from _unit_notices(*sample.sides)


def _is_convincing(ious: Floats, placed: int, confident: int) -> bool:
    """A few loose overlaps come by chance; a few that are nearly exact do not."""
    gain = len(ious) - placed
    if gain < max(placed / 2, _CONVINCING_SHARE * confident):
        return False
    return bool(np.median(ious) >= (0.65 if gain >= 5 else 0.9))


def _readings(truth: BoxColumns, predictions: BoxColumns) -> Iterator[_Reading]:
    """Of equally good readings the first is named, so the likelier come first."""
    true, predicted = truth.box_format, predictions.box_format
    yield from (_Reading(true, layout) for layout in BOX_FORMATS)
    if predictions.origin.format == "yolo":
        yield from (_Reading(true, layout, score_first=True) for layout in BOX_FORMATS)
    if truth.origin.format in _FREE_LAYOUTS:
        yield from (_Reading(layout, predicted) for layout in BOX_FORMATS)


def _options(reading: _Reading, truth: BoxColumns, predictions: BoxColumns) -> str:
    if reading.truth_boxes != truth.box_format:
        side = " for the truth" if truth.origin.format == "arrays" else ""
        return layout_option(truth, False, reading.truth_boxes) + side
    order = "--pred-format text " if reading.score_first else ""
    return order + layout_option(predictions, True, reading.pred_boxes)


def _unit_notices(truth: BoxColumns, predictions: BoxColumns) -> Iterator[Notice]:
    """Without image sizes no reading in 0-1 can be tried, but the numbers speak for themselves."""
    for side, other, name in ((predictions, truth, "predictions"), (truth, predictions, "truth")):
        reach, is_predicted = float(np.abs(side.boxes).max()), side is predictions
        if is_normalized(side.box_format) and np.median(side.boxes.max(axis=1)) > 3:
            option = layout_option(side, is_predicted, side.box_format.removesuffix("n"))
            message = f"are read as 0-1, yet reach {reach:g}. If they are pixels, give {option}."
        elif (
            not is_normalized(side.box_format)
            and reach <= 1.5
            and (is_normalized(other.box_format) or np.median(other.boxes.max(axis=1)) > 3)
        ):
            option = layout_option(side, is_predicted, f"{side.box_format}n")
            message = (
                f"are read as pixels, yet all lie in 0-1, and none matches. Give {option}, or "
                "another layout that ends in n, and if need be --images or --image-size."
            )
        else:
            continue
        yield Notice("box-format", f"The coordinates of the {name} {message}")


def _class_notices(sample: _Sample, now: _Trial) -> Iterator[Notice]:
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
                "class-offset", f"{evidence} With --class-offset {offset}, {hits:,} would."
            )
            return
    predicted_labels = sample.predicted.label[now.pairs.prediction].tolist()
    if mix_up := _steady_mix_up(predicted_labels, true_labels):
        predicted, true = (sample.scene.labels[label] for label in mix_up)
        yield Notice(
            "class-order",
            f"{evidence} The mix-up is steady, such as {predicted!r} for {true!r}. Check how the "
            "classes are numbered and spelt, and give the model's own list with --names.",
        )


def _shifted_labels(sample: _Sample) -> Iterator[tuple[int, Ints]]:
    """The sample's classes under each nearby offset that the join would accept."""
    position = {label: at for at, label in enumerate(sample.scene.labels)}
    in_use = sample.scene.settings["class_offset"]
    for offset in (in_use + 1, in_use - 1, in_use + 2, in_use - 2):
        try:
            classes = pair_classes(*sample.sides, offset)
        except InputError:
            continue
        in_scene = np.array([position.get(label, -1) for label in classes.labels], np.int64)
        yield offset, in_scene[classes.of_predictions[sample.written_labels]]


def _steady_mix_up(predicted: list[int], true: list[int]) -> tuple[int, int] | None:
    """The commonest confusion, if renaming the classes one to one would mend most boxes."""
    renamed: dict[int, int] = {}
    mended: Counter[tuple[int, int]] = Counter()
    for (ours, theirs), count in Counter(zip(predicted, true, strict=True)).most_common():
        if ours not in renamed and theirs not in renamed.values():
            renamed[ours], mended[ours, theirs] = theirs, count
    # A class that occurs once can always be mended, so that proves nothing.
    proof = mended.total() - len(mended)
    wrong = [pair for pair in mended if pair[0] != pair[1]]
    steady = proof >= max(20, _CONSISTENT_SHARE * (len(true) - len(mended)))
    return wrong[0] if steady and len(wrong) > 1 else None
