"""Random images of segments, and panoptic quality by a plain loop."""

from collections import Counter
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples" / "panoptic"


def image(rows, *categories, **fields):
    """The segments 1, 2, 3... have these categories."""
    listed = [{"id": one, "category_id": each} | fields for one, each in enumerate(categories, 1)]
    return np.array(rows, ndmin=2), listed


def random_images(seed, images=12, classes=3):
    """Tiny maps, so that ties, void, crowds and near misses are common."""
    random, truth, predictions = np.random.default_rng(seed), [], []
    for _ in range(images):
        true = np.sort(random.integers(0, 6, (random.integers(1, 4), 6)), axis=1)
        said = np.where(random.random(true.shape) < 0.3, random.integers(0, 7, true.shape), true)
        labels = random.integers(0, classes, 7)
        guesses = np.where(random.random(7) < 0.3, random.integers(0, classes, 7), labels)
        for side, ids, categories in ((truth, true, labels), (predictions, said, guesses)):
            listed = [
                {"id": int(one) * 70_001, "category_id": int(categories[one])}
                | ({"iscrowd": int(random.random() < 0.25)} if side is truth else {})
                for one in random.permutation(np.unique(ids[ids > 0]))
            ]
            side.append((ids * 70_001, listed))
    return truth, predictions


def plain_loop(truth, predictions):
    """Give the matrix's cells, and each class's summed IoU."""
    cells, overlap = Counter(), Counter()
    for (true, true_list), (said, said_list) in zip(truth, predictions, strict=True):
        crowd_of = {one["category_id"]: one["id"] for one in true_list if one.get("iscrowd")}
        waiting = {one["id"]: one["category_id"] for one in true_list if not one.get("iscrowd")}
        for segment in said_list:
            mask, label = said == segment["id"], segment["category_id"]
            ious = {
                one: (mask & (true == one)).sum() / ((mask & (true != 0)) | (true == one)).sum()
                for one in waiting
            }
            partner = next((one for one, iou in ious.items() if iou > 0.5), None)
            if waiting.get(partner) == label:
                overlap[label] += ious[partner]
            elif np.isin(true[mask], [0, crowd_of.get(label, 0)]).mean() > 0.5:
                continue
            cells[waiting.pop(partner, None), label] += 1
        cells.update((label, None) for label in waiting.values())
    return cells, overlap


def cells_of(result):
    return {(row["truth"], row["predicted"]): row["count"] for row in result.confusion().cells()}
