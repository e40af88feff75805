"""How often `weak_spots` finds a planted weakness, how often it invents one, and what it costs.

python -m benchmarks.weak_spots [FOLDER]

The folder holds coco-500, as the tests on public data have it. The predictions are simulated.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import hitmiss as hm
from benchmarks import workloads
from benchmarks.timing import report_ratio

FOLDER = Path(__file__).parents[2] / "shared" / "data"
DROP = 0.3
PLANTED_RUNS, NULL_RUNS = 50, 200
WEAKNESSES = {
    "the smallest tenth": "size",
    "the widest tenth": "aspect",
    "the most crowded tenth": "objects",
    "one of ten cameras": "camera",
    "the lowest tenth of a measurement": "light",
}


class Simulation:
    """Predictions for a COCO truth, in which classes and images are of uneven difficulty."""

    def __init__(self, truth):
        document = json.loads(truth.read_text("utf-8"))
        objects = [one for one in document["annotations"] if not one["iscrowd"]]
        self.truth, self.ids = truth, np.array([one["id"] for one in document["images"]])
        self.sizes = np.array([(one["width"], one["height"]) for one in document["images"]])
        position = {key: row for row, key in enumerate(self.ids.tolist())}
        self.image = np.array([position[one["image_id"]] for one in objects])
        self.label, self.box, self.area = (
            np.array([one[key] for one in objects]) for key in ("category_id", "bbox", "area")
        )

    def findings(self, seed, weakness=None):
        random, images = np.random.default_rng(seed), len(self.ids)
        camera, light = random.integers(10, size=images), random.random(images).round(3)
        of_class = random.uniform(0.5, 0.9, self.label.max() + 1)
        odds = of_class / (1 - of_class)
        odds = odds[self.label] * np.exp(random.normal(0, 0.7, images))[self.image]
        chance = odds / (1 + odds)
        if weakness is not None:
            values = {
                "size": self.area,
                "aspect": -self.box[:, 2] / self.box[:, 3],
                "objects": -np.bincount(self.image)[self.image],
                "camera": camera[self.image] != 0,
                "light": light[self.image],
            }[weakness]
            is_weak = ~values if weakness == "camera" else values <= np.quantile(values, 0.1)
            chance = chance - DROP * is_weak
        # An object that is not found is given another class in one case of three.
        is_found = random.random(len(chance)) < chance
        said = np.where(is_found, self.label, random.choice(self.label, len(chance)))
        kept = is_found | ((said != self.label) & (random.random(len(chance)) < 1 / 3))
        # A false alarm has the class and the sides of some object, anywhere on any image.
        models, on = random.integers(len(chance), size=images), random.integers(images, size=images)
        sides = self.box[models, 2:]
        corners = random.random((images, 2)) * np.maximum(self.sizes[on] - sides, 0)
        predictions = [
            {"image_id": image, "category_id": label, "bbox": box, "score": score}
            for image, label, box, score in zip(
                self.ids[np.append(self.image[kept], on)].tolist(),
                np.append(said[kept], self.label[models]).tolist(),
                np.vstack([self.box[kept], np.hstack([corners, sides])]).tolist(),
                random.uniform(0.3, 1, kept.sum() + images).tolist(),
                strict=True,
            )
        ]
        attributes = {
            name: dict(zip(self.ids.tolist(), values.tolist(), strict=True))
            for name, values in {"camera": camera, "light": light}.items()
        }
        return hm.evaluate_detection(self.truth, predictions).weak_spots(attributes)


def rates(folder):
    simulation = Simulation(folder / "coco-500" / "truth.json")
    for name, feature in WEAKNESSES.items():
        tables = (simulation.findings(seed, feature) for seed in range(PLANTED_RUNS))
        first = sum(table["feature"][:1].tolist() == [feature] for table in tables)
        print(f"Recall {DROP} lower in {name}: first in {first} of {PLANTED_RUNS} runs")
    invented = sum(len(simulation.findings(1000 + seed)) > 0 for seed in range(NULL_RUNS))
    print(f"No weakness: a finding in {invented} of {NULL_RUNS} runs")


def growth():
    """`benchmarks.outputs` sets the search against the terminal report."""
    seconds = []
    for images in (5000, 20_000):
        result = hm.evaluate_detection(*workloads.files(workloads.coco_sized, images=images))
        result.to_text()
        start = time.process_time()
        result.weak_spots()
        seconds.append(time.process_time() - start)
    report_ratio("The search of four times the data", seconds[1] / seconds[0], at_most=4.5)


if __name__ == "__main__":
    warnings.simplefilter("ignore", hm.InputWarning)
    rates(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
    growth()
