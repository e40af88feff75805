"""How often a floor that is met on a sample of images also holds on the whole data set.

python -m benchmarks.floors ../shared/data
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import hitmiss as hm

DATA_SETS = {
    "voc2007": ("Annotations.tar.gz", "yolov2", 300, {"recall": 0.75, "precision": 0.85}),
    "yolo-blood": ("data.yaml", "predictions.json", 30, {"recall": 0.9, "precision": 0.95}),
}
"""The truth, the predictions, the images in a draw, and the floors."""


def evaluate(folder: Path) -> hm.DetectionResult:
    truth, predictions, _size, _floors = DATA_SETS[folder.name]
    options = {"split": "test"}
    if folder.name == "voc2007":
        options = {"protocol": "voc", "subset": folder / "test.txt"}
    with warnings.catch_warnings(action="ignore", category=hm.InputWarning):
        return hm.evaluate_detection(folder / truth, folder / predictions, **options)


def overshoots(whole, size, floors, draws, seed=0):
    """For each rate and assurance, how far the whole set is over the floor. NaN is a refusal."""
    random, images, curve = np.random.default_rng(seed), whole.images, whole.curve()
    found = {(rate, assurance): [] for rate in floors for assurance in (None, 0.95)}
    for _ in range(draws):
        sample = whole.slice([images[index] for index in random.choice(len(images), size, False)])
        for (rate, assurance), margins in found.items():
            try:
                score = sample.best_threshold(**{f"min_{rate}": floors[rate]}, assurance=assurance)
                margins.append(getattr(curve.at(score), rate) - floors[rate])
            except hm.InputError:
                margins.append(np.nan)
    return {key: np.array(margins) for key, margins in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    for name, (_truth, _predictions, size, floors) in DATA_SETS.items():
        whole = evaluate(arguments.data / name)
        print(f"{name}: {arguments.draws} draws of {size} of {len(whole.images):,} images")
        for (rate, assurance), margins in overshoots(whole, size, floors, arguments.draws).items():
            chosen = margins[~np.isnan(margins)]
            print(
                f"  {rate} {floors[rate]}, assurance {assurance}: "
                f"holds in {np.mean(chosen >= 0):.1%}, mean overshoot {chosen.mean():+.3f}, "
                f"refused {len(margins) - len(chosen)}"
            )


if __name__ == "__main__":
    main()
