"""Seeded, simulated inputs. Their files are made once, in the system's temporary folder."""

import hashlib
import inspect
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

WIDTH, HEIGHT = 640, 480
CACHE = Path(tempfile.gettempdir()) / "hitmiss-benchmarks"


@dataclass(frozen=True)
class Workload:
    """Each side maps `image`, `label` and `box` (xywh), and `area` and `crowd` or `score`, to
    arrays in order of image. Images and classes count from 1."""

    images: int
    classes: int
    truth: dict
    predictions: dict
    size: tuple = (WIDTH, HEIGHT)

    def boxes(self):
        """Both sides as `hitmiss.Boxes`."""
        import hitmiss as hm

        truth, found = self.truth, self.predictions
        return (
            hm.Boxes(
                images=truth["image"],
                labels=truth["label"],
                boxes=truth["box"],
                box_format="xywh",
                area=truth["area"],
                iscrowd=truth["crowd"],
                all_images=np.arange(1, self.images + 1),
                names={label: f"class {label}" for label in range(1, self.classes + 1)},
            ),
            hm.Boxes(
                images=found["image"],
                labels=found["label"],
                boxes=found["box"],
                box_format="xywh",
                scores=found["score"],
            ),
        )


def coco_sized(images=5000, model_seed=1):
    """80 skewed classes, 7.4 truths and 100 predictions per image. `model_seed` gives another
    model of the same truth."""
    random, classes = np.random.default_rng(0), 80
    shares = 1 / np.arange(1, classes + 1) ** 1.1
    shares /= shares.sum()
    objects = np.minimum(random.geometric(1 / 8.4, images) - 1, 60)
    image = np.repeat(np.arange(1, images + 1), objects)
    # Objects on one image tend to share a class.
    label = np.where(
        random.random(len(image)) < 0.45,
        random.choice(classes, images + 1, p=shares)[image],
        random.choice(classes, len(image), p=shares),
    )
    truth = make_truth(random, image, label + 1, random_boxes(random, len(image), 55, 1.0), 0.012)
    found = detect(truth, images, 100, shares, (55, 1.0), model_seed)
    return Workload(images, classes, truth, found)


def crowded(images=1500):
    """One class, about 150 truths and 300 predictions per image."""
    random = np.random.default_rng(0)
    image = np.repeat(np.arange(1, images + 1), random.poisson(150, images))
    boxes = random_boxes(random, len(image), 26, 0.3)
    truth = make_truth(random, image, np.ones_like(image), boxes, 0)
    return Workload(images, 1, truth, detect(truth, images, 300, np.ones(1), (26, 0.3), 1))


def aerial(objects=20_000):
    """One large image full of small objects."""
    random, size = np.random.default_rng(0), (8000, 8000)
    ones = np.ones(objects, np.int64)
    truth = make_truth(random, ones, ones, random_boxes(random, objects, 20, 0.3, size), 0)
    found = detect(truth, 1, objects, np.ones(1), (20, 0.3, size), 1)
    return Workload(1, 1, truth, found, size)


def files(make, **options):
    """The paths of a workload's truth and predictions as COCO JSON.

    `make` returns a `Workload`, or else the truth's document and the results.
    """
    sources = {Path(__file__), Path(inspect.getfile(make))}
    recipe = repr((make.__name__, options)).encode() + b"".join(
        map(Path.read_bytes, sorted(sources))
    )
    folder = CACHE / f"{make.__name__}-{hashlib.sha256(recipe).hexdigest()[:10]}"
    truth, predictions = folder / "truth.json", folder / "predictions.json"
    if not (folder / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        made = make(**options)
        is_boxes = isinstance(made, Workload)
        document, results = (truth_document(made), result_records(made)) if is_boxes else made
        truth.write_text(json.dumps(document), encoding="utf-8")
        _write_array(results, predictions)
        (folder / "complete").touch()
    return truth, predictions


def random_boxes(random, count, median_side, spread, size=(WIDTH, HEIGHT)):
    sides = median_side * np.exp(random.normal(0, spread, (count, 1)))
    sides = np.clip(sides * np.exp(random.normal(0, 0.3, (count, 2))), 2, size)
    return np.hstack([random.random((count, 2)) * (size - sides), sides]).round(2)


def make_truth(random, image, label, box, crowd_share):
    area = box[:, 2] * box[:, 3] * random.uniform(0.4, 0.85, len(box))
    crowd = random.random(len(box)) < crowd_share
    return {"image": image, "label": label, "box": box, "area": area, "crowd": crowd}


def detect(truth, images, per_image, shares, clutter, seed):
    """A prediction for most truths, looser duplicates, and low-scored clutter up to the quota."""
    random, count = np.random.default_rng(seed), len(truth["image"])
    seen = np.flatnonzero(random.random(count) < 0.86)
    source = np.concatenate([seen, np.repeat(seen, random.poisson(1.6, len(seen)))])
    is_first = np.arange(len(source)) < len(seen)
    noise = np.where(is_first, 0.067, 0.15) * np.exp(random.normal(0, 0.5, len(source)))
    box = truth["box"][source]
    box = box + random.normal(0, 1, box.shape) * noise[:, None] * np.tile(box[:, 2:], 2)
    box[:, 2:] = np.maximum(box[:, 2:], 1)
    label = truth["label"][source]
    mistaken = random.random(len(source)) < np.where(is_first, 0.06, 0.3)
    label[mistaken] = random.choice(len(shares), mistaken.sum(), p=shares) + 1
    score = np.where(is_first, random.beta(2, 1.6, len(source)), random.beta(0.8, 6, len(source)))
    image = truth["image"][source]
    lacking = np.maximum(per_image - np.bincount(image, minlength=images + 1)[1:], 0)
    extra = int(lacking.sum())
    image = np.append(image, np.repeat(np.arange(1, images + 1), lacking))
    label = np.append(label, random.choice(len(shares), extra, p=shares) + 1)
    box = np.vstack([box, random_boxes(random, extra, *clutter)]).round(2)
    score = np.append(score, random.beta(0.5, 14, extra)).clip(0.001).round(5)
    order = np.lexsort((-score, image))
    order = order[np.arange(len(order)) - np.searchsorted(image[order], image[order]) < per_image]
    return {"image": image[order], "label": label[order], "box": box[order], "score": score[order]}


def _records(side, *columns):
    for start in range(0, len(side["image"]), 100_000):
        block = (side[name][start : start + 100_000].tolist() for name in columns)
        yield from zip(*block, strict=True)


def truth_document(workload):
    random = np.random.default_rng(0)
    rows = _records(workload.truth, "image", "label", "box", "area", "crowd")
    annotations = [
        {
            # Crowd and aerial data sets come with boxes alone.
            "segmentation": [ellipse(random, box)] if workload.classes > 1 else [],
            "area": area,
            "iscrowd": int(crowd),
            "image_id": image,
            "bbox": box,
            "category_id": label,
            "id": number,
        }
        for number, (image, label, box, area, crowd) in enumerate(rows, 1)
    ]
    width, height = workload.size
    return {
        "info": {"description": "Simulated"},
        "images": [
            {"file_name": f"{image:012}.jpg", "height": height, "width": width, "id": image}
            for image in range(1, workload.images + 1)
        ],
        "annotations": annotations,
        "categories": [
            {"id": label, "name": f"class {label}"} for label in range(1, workload.classes + 1)
        ],
    }


def ellipse(random, box):
    """About 24 corners, as in COCO."""
    angles = np.linspace(0, 2 * np.pi, random.integers(8, 41), endpoint=False)
    shares = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    return (box[:2] + shares * box[2:]).round(2).ravel().tolist()


def result_records(workload):
    for image, label, box, score in _records(
        workload.predictions, "image", "label", "box", "score"
    ):
        yield {"image_id": image, "category_id": label, "bbox": box, "score": score}


def _write_array(records, path):
    with path.open("w", encoding="utf-8") as file:
        separator = "["
        for record in records:
            file.write(separator + json.dumps(record))
            separator = ", "
        file.write("]")
