"""A detector, masks, a classifier and a comparison, in the sizes that the page's tests need."""

import json
from functools import cache
from typing import NamedTuple

import numpy as np

import hitmiss as hm
from tests.report.pages import EXAMPLES, class_folders, shapes
from tests.report.subjects import detector

KINDS = ("detector", "masks", "classifier", "comparison")
LONG_NAMES = [f"surface_defect_type_{number:02}_scratch_on_the_large_panel" for number in range(70)]

small_detector, example_detector = cache(detector), cache(shapes)


@cache
def example_comparison():
    return _report([example_detector("baseline"), example_detector()])


class Subject(NamedTuple):
    kind: str
    report: object
    """A result or a comparison."""
    command: tuple = ()
    """The arguments that give the same."""

    @property
    def results(self):
        return list(self.report.results.values()) if self.kind == "comparison" else [self.report]

    @property
    def result(self):
        """The model that the page opens with."""
        return self.results[0]

    def headline(self, score=None, model=0):
        """The rates that stand beside the slider."""
        matrix = self.results[model].confusion(score)
        return matrix[matrix.labels[1]] if self.kind == "classifier" else matrix.micro


def with_pictures(kind, folder):
    """A few classes, a threshold and images."""
    if kind == "classifier":
        files = folder / "val", folder / "scores.csv"
        return Subject(kind, class_folders(folder), ("classification", *files, "--positive", "sun"))
    names = ["truth", *["baseline"] * (kind == "comparison"), "predictions"]
    truth, *models = (EXAMPLES / f"{name}.json" for name in names)
    options = {"images": EXAMPLES / "images", "geometry": "mask" if kind == "masks" else "box"}
    if kind == "masks":
        truth, *models = (_with_polygons(file, folder) for file in (truth, *models))
        report = hm.evaluate_detection(truth, *models, **options)
    else:
        report = example_comparison() if kind == "comparison" else example_detector()
    flags = [text for name, value in options.items() for text in (f"--{name}", value)]
    command = "compare" if kind == "comparison" else "detection"
    return Subject(kind, report, (command, truth, *models, *flags))


@cache
def with_many_classes(kind):
    """Their names are long and nearly alike."""
    return _simulated(kind, LONG_NAMES, 700, lambda scores: scores)


def with_bunched_scores(kind):
    return _simulated(kind, ["cat", "dog"], 200, lambda scores: 1 - 0.005 * (1 - scores))


def _simulated(kind, labels, objects, rescored):
    true, models = np.arange(objects) % len(labels), []
    corners = np.random.default_rng(0).uniform(0, 400, (objects, 2))
    boxes, names = np.hstack([corners, np.full((objects, 2), 40)]), np.array(labels)
    for seed in range(1, 3 if kind == "comparison" else 2):
        random = np.random.default_rng(seed)
        said = np.where(random.random(objects) < 0.3, random.permutation(true), true)
        if kind == "classifier":
            scores = 0.5 * (random.random((objects, len(labels))) + np.eye(len(labels))[said])
            options = {"y_score": rescored(scores), "labels": labels}
            if len(labels) == 2:
                options = {"y_score": rescored(scores[:, 1]), "positive": labels[1]}
            models.append(hm.evaluate_classification(names[true], **options))
            continue
        moved = boxes + (60, 60, 0, 0) * (random.random((objects, 1)) < 0.2)
        truth = _objects(kind, names[true], boxes)
        found = _objects(kind, names[said], moved, scores=rescored(random.random(objects)))
        geometry = "mask" if kind == "masks" else "box"
        models.append(hm.evaluate_detection(truth, found, geometry=geometry))
    return Subject(kind, _report(models))


def _objects(kind, labels, boxes, **columns):
    if kind == "masks":
        columns |= {"masks": [[_ellipse(box)] for box in boxes]}
    images, sizes = np.arange(len(boxes)) % 35, dict.fromkeys(range(35), (500, 500))
    return hm.Boxes(
        images=images, labels=labels, boxes=boxes, box_format="xywh", sizes=sizes, **columns
    )


def _report(results):
    if len(results) == 1:
        return results[0]
    return hm.compare(*results, names=["old", "new"], resamples=20)


def _with_polygons(file, folder):
    document = json.loads(file.read_bytes())
    for record in document if isinstance(document, list) else document["annotations"]:
        record["segmentation"] = [_ellipse(record["bbox"])]
    (folder / file.name).write_text(json.dumps(document), encoding="utf-8")
    return folder / file.name


def _ellipse(box):
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    shares = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    return (box[:2] + shares * box[2:]).round(1).ravel().tolist()
