"""Each output of the command, in units of the terminal report's time in the same run."""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.timing import race_processes, report_ratio

TARGETS = {"html": 2.5, "csv": 2, "plots": 5, "intervals": 3, "compare": 12, "group-by": 4}
TARGETS["weak-spots"] = 1.5
"""For the COCO-sized boxes. A classifier's `group-by` has the same."""
PARTS = [*TARGETS, "classifier", "growth"]


def detector(folder):
    """The commands by name. The first is the unit."""
    truth, predictions = workloads.files(workloads.coco_sized)
    other = workloads.files(workloads.coco_sized, model_seed=2)[1]
    report = ["detection", truth, predictions]
    return {
        "terminal": report,
        "html": [*report, "--html", folder / "report.html"],
        "csv": [*report, "--csv", folder / "tables"],
        "plots": [*report, "--plots", folder / "plots"],
        "intervals": [*report, "--intervals"],
        "weak-spots": [*report, "--weak-spots"],
        "compare": ["compare", truth, predictions, other],
        "group-by": [*report, *_image_groups(folder, 5000)],
    }


def classifier(folder):
    report = ["classification", _score_table(folder, 500_000)]
    return {"terminal": report, "group-by": [*report, "--group-by", "source"]}


def _image_groups(folder, images):
    """Five images to a group, so that more data also means more groups."""
    path = folder / f"cameras-{images}.csv"
    rows = ((image, f"camera {image % (images // 5)}") for image in range(1, images + 1))
    _write_table(path, ["image_id", "camera"], rows)
    return "--group-by", "camera", "--attributes", path


def _score_table(folder, samples, classes=10):
    """Simulated probabilities, with 500 samples from each source."""
    random, path = np.random.default_rng(0), folder / f"scores-{samples}.csv"
    truth = random.integers(classes, size=samples)
    scores = np.exp(random.normal(size=(samples, classes)) + 2.5 * np.eye(classes)[truth])
    scores = (scores / scores.sum(axis=1, keepdims=True)).round(5)
    sources = [f"source {row % (samples // 500)}" for row in range(samples)]
    header = ["id", "truth", *(f"p_{label}" for label in range(classes)), "source"]
    rows = zip(range(samples), truth.tolist(), *scores.T.tolist(), sources, strict=True)
    _write_table(path, header, rows)
    return path


def _write_table(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def _race(commands, rounds):
    return race_processes({name: ["-m", "hitmiss", *one] for name, one in commands.items()}, rounds)


def report_units(title, commands, rounds):
    measured = _race(commands, rounds)
    unit = measured.pop("terminal")
    print(f"{title}: the terminal report takes {unit.seconds:.2f} s, {unit.megabytes:.0f} MB")
    for name, run in measured.items():
        what = f"{name:10} {run.seconds:5.2f} s, {run.megabytes:4.0f} MB"
        report_ratio(what, run.seconds / unit.seconds, at_most=TARGETS[name])


def report_growth(folder):
    """With four times the data in four times the groups, a pass per group would take 16 times."""

    def boxes(times):
        pair = workloads.files(workloads.coco_sized, **({"images": 20_000} if times > 1 else {}))
        return ["detection", *pair, *_image_groups(folder, 5000 * times)]

    def scores(times):
        return ["classification", _score_table(folder, 250_000 * times), "--group-by", "source"]

    print("--group-by, with four times the data in four times the groups")
    for name, command in (("detector, to 4,000", boxes), ("classifier, to 2,000", scores)):
        small, large = _race({times: command(times) for times in (1, 4)}, rounds=1).values()
        what = f"{name} groups, {small.seconds:.2f} s to {large.seconds:.2f} s"
        report_ratio(what, large.seconds / small.seconds, at_most=4.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if outputs := [part for part in TARGETS if part in options.only]:
            commands = detector(folder)
            chosen = {part: commands[part] for part in ("terminal", *outputs)}
            report_units("COCO-sized boxes, 1,000 groups and resamples", chosen, options.rounds)
        if "classifier" in options.only:
            title = "500,000 samples of 10 classes, in 1,000 groups"
            report_units(title, classifier(folder), options.rounds)
        if "growth" in options.only:
            report_growth(folder)


if __name__ == "__main__":
    main()
