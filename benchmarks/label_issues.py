"""How well a detector's `label_issues` ranks the images whose labels were spoiled.

python -m benchmarks.label_issues [FOLDER]

The folder holds coco-500, voc2007 and yolo-blood, as the tests on public data have them.
"""

import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

import hitmiss as hm
from benchmarks.timing import report_ratio

FOLDER = Path(__file__).parents[2] / "shared" / "data"
SETS = {
    "coco-500": ("truth.json", "yolov8n_pytorch_640.json", {}),
    "voc2007": ("Annotations.tar.gz", "yolov2", {}),
    "yolo-blood": ("data.yaml", "predictions.json", {"split": "test"}),
}
SHARE = 0.03
SMALLEST_AREA = 32**2
SHIFT = (0.25, 0.5)
"""A moved box goes this share of its width, and of its height, to either side."""
SEEDS = range(100, 110)
"""The rule was chosen on the seeds 0 to 9."""
PLAIN = "the most confident false positive"


class Side(NamedTuple):
    images: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray
    values: np.ndarray
    """A prediction's score. For a truth, 0 if it counts, 1 if it is difficult, 2 for a crowd."""

    def take(self, rows):
        return Side._make(column[rows] for column in self)


class DataSet(NamedTuple):
    truth: Side
    predictions: Side
    images: int
    classes: int

    def evaluate(self):
        truth, predictions = self.truth, self.predictions
        marks = {"difficult": truth.values == 1, "iscrowd": truth.values == 2}
        names = list(map(str, range(self.classes)))
        return hm.evaluate_detection(
            hm.Boxes(**columns(truth), **marks, all_images=range(self.images), names=names),
            hm.Boxes(**columns(predictions), scores=predictions.values),
        )


def columns(side):
    return {"images": side.images, "labels": side.labels, "boxes": side.boxes}


def load(folder, name):
    """Both sides as the readers joined them: in pixels, with images and classes numbered alike."""
    truth, predictions, options = SETS[name]
    result = hm.evaluate_detection(folder / name / truth, folder / name / predictions, **options)
    scene = result._match.scene
    marks = np.where(scene.truths.iscrowd, 2, scene.truths.difficult)
    sides = (
        Side(side.image, side.label, side.shapes.bounds(), values)
        for side, values in ((scene.truths, marks), (scene.predictions, scene.predictions.score))
    )
    return DataSet(*sides, len(scene.images), len(scene.labels))


def spoil(data, seed, smallest_area=SMALLEST_AREA, shift=SHIFT):
    """A third each is dropped, given any other class, or moved. Also says on which images."""
    random, truth = np.random.default_rng(seed), data.truth.take(np.arange(len(data.truth.images)))
    sides = truth.boxes[:, 2:] - truth.boxes[:, :2]
    larger = np.flatnonzero((sides.prod(axis=1) >= smallest_area) & (truth.values == 0))
    rows = random.choice(larger, round(SHARE * len(larger)), replace=False)
    dropped, reclassed, moved = np.array_split(rows, 3)
    truth.labels[reclassed] += random.integers(1, data.classes, len(reclassed))
    truth.labels[reclassed] %= data.classes
    steps = random.uniform(*shift, (len(moved), 2)) * random.choice([-1, 1], (len(moved), 2))
    truth.boxes[moved] += np.tile(steps * sides[moved], 2)
    is_spoiled = np.isin(np.arange(data.images), truth.images[rows])
    kept = np.setdiff1d(np.arange(len(truth.images)), dropped)
    return data._replace(truth=truth.take(kept)), is_spoiled


def highest_of_each(images, rows, key):
    highest = np.zeros(images)
    np.maximum.at(highest, rows["image"].astype(int), rows[key])
    return highest


def by_false_positives(result):
    outcomes = result.outcomes(0)
    false = outcomes[np.isin(outcomes["outcome"], ["false alarm", "confused"])]
    return highest_of_each(len(result.images), false, "score")


def by_cleanlab(data):
    """It knows no crowds. Difficult objects stay, as it would call them overlooked otherwise."""
    from cleanlab.object_detection.rank import get_label_quality_scores

    labels, predictions = [], []
    for image in range(data.images):
        truth = data.truth.take((data.truth.images == image) & (data.truth.values < 2))
        found = data.predictions.take(data.predictions.images == image)
        rows = np.column_stack([found.boxes, found.values])
        labels.append({"bboxes": truth.boxes, "labels": truth.labels})
        predictions.append(np.empty(data.classes, object))
        for label in range(data.classes):
            predictions[-1][label] = rows[found.labels == label]
    return 1 - get_label_quality_scores(labels, predictions, verbose=False)


def average_precisions(data, seed):
    spoiled, is_spoiled = spoil(data, seed)
    result = spoiled.evaluate()
    suspicions = {
        "hitmiss": highest_of_each(data.images, result.label_issues(), "suspicion"),
        PLAIN: by_false_positives(result),
        "cleanlab": by_cleanlab(spoiled),
    }
    return {name: average_precision_score(is_spoiled, one) for name, one in suspicions.items()}


def main(folder=FOLDER):
    warnings.simplefilter("ignore", hm.InputWarning)
    gains = []
    for name in SETS:
        data = load(Path(folder), name)
        runs = [average_precisions(data, seed) for seed in SEEDS]
        found = {rule: [run[rule] for run in runs] for rule in runs[0]}
        print(f"{name}: average precision of the ranking of images, over {len(SEEDS)} seeds")
        for rule, values in found.items():
            print(f"  {rule}: {np.mean(values):.3f}, standard deviation {np.std(values):.3f}")
        ours = np.mean(found["hitmiss"])
        for rule in (PLAIN, "cleanlab"):
            report_ratio(f"against {rule}", ours / np.mean(found[rule]), at_least=1)
        gains.append(ours / np.mean(found[PLAIN]))
    print("The mean of the sets")
    report_ratio(f"against {PLAIN}", np.mean(gains), at_least=1.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
