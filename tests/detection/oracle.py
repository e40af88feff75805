"""The protocols as plain loops, and random scenes full of ties to hold the matcher to them."""

import contextlib
import io
import random
from collections import Counter
from typing import NamedTuple

import numpy as np

import hitmiss as hm


class Box(NamedTuple):
    image: int
    label: int
    xywh: tuple
    score: float = 0.0
    crowd: bool = False
    difficult: bool = False
    area: float = 0.0


class Sample(NamedTuple):
    truths: list
    predictions: list
    images: list
    labels: list

    def evaluate(self, **options):
        truths, found = self.truths, self.predictions
        truth = _boxes(
            truths,
            iscrowd=[box.crowd for box in truths],
            difficult=[box.difficult for box in truths],
            area=[box.area for box in truths],
            all_images=self.images,
            names={label: f"c{label}" for label in self.labels},
        )
        predictions = _boxes(found, scores=[box.score for box in found])
        return hm.evaluate_detection(truth, predictions, **options)

    def on_images(self, images):
        sides = ([box for box in side if box.image in images] for side in self[:2])
        return Sample(*sides, list(images), self.labels)


def _boxes(boxes, **more):
    images, labels, xywh = ([box[field] for box in boxes] for field in range(3))
    return hm.Boxes(images=images, labels=labels, boxes=xywh, box_format="xywh", **more)


def random_sample(seed, *, difficult=False, crowds=True, distinct_scores=False, heap=0):
    """Boxes on a coarse grid, so that IoUs tie and areas fall on the size ranges' ends."""
    rng = random.Random(seed)
    images, labels = rng.sample(range(1, 50), rng.randint(1, 6)), [1, 3, 4][: rng.randint(1, 3)]
    step = rng.choice([8, 16, 32, 0.37])

    def place():
        xywh = [rng.randint(0, 3), rng.randint(0, 2), rng.randint(1, 6), rng.randint(2, 6)]
        return rng.choice(images), rng.choice(labels), tuple(step * value for value in xywh)

    def score():
        return rng.random() if distinct_scores else rng.randint(1, 6) / 8

    truths = [
        Box(
            image,
            label,
            xywh,
            crowd=crowds and rng.random() < 0.12,
            difficult=difficult and rng.random() < 0.15,
            area=rng.choice([xywh[2] * xywh[3]] * 3 + [32**2, 96**2]),
        )
        for image, label, xywh in (place() for _ in range(rng.randint(1, 30)))
    ]
    found = [Box(*place(), score()) for _ in range(rng.randint(1, 50))]
    found += [Box(*box[:3], score()) for box in rng.choices(truths, k=rng.randint(0, 10))]
    found += [Box(*truths[0][:2], place()[2], score()) for _ in range(heap)]
    rng.shuffle(found)
    return Sample(truths, found, images, labels)


def overlap(found, truth, protocol):
    (x, y, w, h), (u, v, p, q) = found.xywh, truth.xywh
    pixel = protocol != "coco"
    width = min(x + w, u + p) - max(x, u) + pixel
    height = min(y + h, v + q) - max(y, v) + pixel
    if width <= 0 or height <= 0:
        return 0.0
    if pixel:
        w, h, p, q = x + w - x + 1, y + h - y + 1, u + p - u + 1, v + q - v + 1
    shared = width * height
    return shared / (w * h if truth.crowd and not pixel else w * h + p * q - shared)


def match(sample, protocol, iou, thresholds=None, cap=100):
    """Each kept prediction in order, with the row of its truth, "false" or "ignored"."""
    ranked = sorted(sample.predictions, key=lambda box: (-box.score, box.image))
    seen, taken, outcomes = Counter(), set(), []
    for found in ranked:
        seen[found[:2]] += 1
        if thresholds and found.score < thresholds[found.label]:
            continue
        if protocol == "coco" and seen[found[:2]] > cap:
            continue
        near = [
            (overlap(found, truth, protocol), row)
            for row, truth in enumerate(sample.truths)
            if truth[:2] == found[:2]
        ]
        choose = _coco_choice if protocol == "coco" else _voc_choice
        outcomes.append((found, choose(near, sample.truths, taken, iou)))
    return outcomes


def _is_ignored(truth):
    return truth.crowd or truth.difficult


def _coco_choice(near, truths, taken, iou):
    free = [
        (not _is_ignored(truths[row]), value, row)
        for value, row in near
        if value >= min(iou, 1 - 1e-10) and (row not in taken or truths[row].crowd)
    ]
    if not free:
        return "false"
    counts, _, row = max(free)
    taken.add(row)
    return row if counts else "ignored"


def _voc_choice(near, truths, taken, iou):
    value, row = max(near, key=lambda pair: pair[0], default=(0, None))
    if value < iou:
        return "false"
    if _is_ignored(truths[row]):
        return "ignored"
    if row in taken:
        return "false"
    taken.add(row)
    return row


def cells(sample, protocol, iou, thresholds, cap=100):
    """(true class, predicted class) to count. None is the background."""
    outcomes = match(sample, protocol, iou, thresholds, cap)
    hits = {row for _, row in outcomes if isinstance(row, int)}
    counts = Counter((sample.truths[row].label,) * 2 for row in hits)
    left = [
        box for row, box in enumerate(sample.truths) if row not in hits and not _is_ignored(box)
    ]
    least = min(iou, 1 - 1e-10) if protocol == "coco" else iou
    for found in (found for found, outcome in outcomes if outcome == "false"):
        others = [box for box in left if box.image == found.image and box.label != found.label]
        best = max(others, key=lambda truth: overlap(found, truth, protocol), default=None)
        if best is not None and overlap(found, best, protocol) >= least:
            left.remove(best)
            counts[best.label, found.label] += 1
        else:
            counts[None, found.label] += 1
    counts.update((truth.label, None) for truth in left)
    return {tuple(label and f"c{label}" for label in cell): count for cell, count in counts.items()}


def voc_ap(sample, protocol, iou):
    outcomes, by_class = match(sample, protocol, iou), []
    for label in sample.labels:
        if not (
            support := sum(box.label == label and not _is_ignored(box) for box in sample.truths)
        ):
            continue
        hits = [row != "false" for box, row in outcomes if box.label == label and row != "ignored"]
        points = [(sum(hits[:n]) / support, sum(hits[:n]) / n) for n in range(1, len(hits) + 1)]
        grid = np.linspace(0, 1, 11) if protocol == "voc07" else np.arange(1, support + 1) / support
        best = [max((p for recall, p in points if recall >= level), default=0) for level in grid]
        by_class.append(np.mean(best))
    return np.mean(by_class) if by_class else np.nan


def coco_documents(sample):
    truth = {
        "info": {},
        "images": [{"id": image} for image in sample.images],
        "categories": [{"id": label, "name": f"c{label}"} for label in sample.labels],
        "annotations": [
            _record(box, id=number, area=box.area, iscrowd=int(box.crowd))
            for number, box in enumerate(sample.truths, 1)
        ],
    }
    return truth, [_record(box, score=box.score) for box in sample.predictions]


def _record(box, **more):
    return {"image_id": box.image, "category_id": box.label, "bbox": list(box.xywh), **more}


def run_pycocotools(truth_document, results, **params):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **truth_document}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        vars(evaluation.params).update(params)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


def as_stats(result):
    """The summary as pycocotools lists it."""
    return [-1.0 if np.isnan(value) else value for value in result.summary.values()]


def cells_of(matrix):
    return {(cell["truth"], cell["predicted"]): cell["count"] for cell in matrix.cells()}
