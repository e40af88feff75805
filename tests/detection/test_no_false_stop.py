"""Weak, untrained and tiny models are scored. None of them stops a run."""

import numpy as np
import pytest

import hitmiss as hm

pytestmark = pytest.mark.slow

KINDS = ("weak", "untrained", "one class", "guessed classes", "anchors", "other truths")
GEOMETRIES = ("box",) * 7 + ("rotated", "mask", "keypoints")


class Run:
    """A random data set, and a model of one kind."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.kind, self.geometry = KINDS[seed % len(KINDS)], random.choice(GEOMETRIES)
        self.images = int(random.choice([1, 2, 3, 5, 10, 30, 100]))
        self.classes = int(random.choice([1, 2, 3, 5, 20]))
        self.shares = random.dirichlet(np.full(self.classes, random.choice([0.5, 5])))
        self.size = np.array([(640, 480), (100, 100), (1000, 1000), (1024, 768)][seed // 6 % 4])
        self.largest = random.choice([0.15, 0.4, 0.9])
        self.pose = random.uniform(0, 1, (17, 2))
        counts = (
            random.poisson(3, self.images) if random.random() < 0.6 else np.ones(self.images, int)
        )
        self.on = np.repeat(np.arange(self.images), np.maximum(counts, np.arange(self.images) == 0))
        self.true = self.boxes(len(self.on))
        self.labels = random.choice(self.classes, len(self.on), p=self.shares)

    def boxes(self, count):
        """Centres, sides and angles."""
        sides = self.random.uniform(self.largest / 4, self.largest, (count, 2))
        centres = sides / 2 + self.random.uniform(0, 1, (count, 2)) * (1 - sides)
        angles = self.random.uniform(-1.5, 1.5, count)
        return np.column_stack([centres * self.size, sides * self.size, angles])

    def predictions(self):
        random = self.random
        is_untrained = self.kind in ("untrained", "anchors", "other truths")
        rows = np.flatnonzero(
            random.random(len(self.on)) < random.uniform(0.05, 1) * (not is_untrained)
        )
        found, noise = self.true[rows], random.choice([0.03, 0.1, 0.2, 0.4])
        found[:, :2] += found[:, 2:4] * random.normal(0, noise, (len(rows), 2))
        found[:, 2:4] *= np.exp(random.normal(0, noise, (len(rows), 2)))
        found[:, 4] += random.normal(0, noise, len(rows))
        rate = random.choice([0.3, 1, 5, 30] if is_untrained else [0, 0.2, 2])
        stray_on = np.repeat(np.arange(self.images), random.poisson(rate, self.images))
        stray = self.boxes(len(stray_on))
        if self.kind == "anchors":
            stray = self.boxes(3)[random.integers(0, 3, len(stray_on))]
        if self.kind == "other truths" and len(self.on) > 2 * self.images:
            stray = self.true[random.integers(0, len(self.on), len(stray_on))]
            stray[:, :4] *= random.uniform(0.9, 1.1, (len(stray), 4))
        labels = random.integers(0, self.classes, len(rows) + len(stray_on))
        if self.kind == "weak":
            is_right = random.random(len(rows)) < random.uniform(0.4, 1)
            labels[: len(rows)][is_right] = self.labels[rows][is_right]
        if self.kind == "one class":
            labels[:] = np.bincount(self.labels).argmax() if random.random() < 0.5 else labels[:1]
            # With one true class, and always its neighbour, nothing tells this from a mix-up.
            labels[:] = (
                labels if len(set(self.labels[rows])) > 1 else np.resize(self.labels[rows], 1)
            )
        scores = random.random(len(labels)) * random.choice([1, 0.05, 100])
        return np.append(self.on[rows], stray_on), np.vstack([found, stray]), labels, scores

    def shapes(self, numbers):
        corners = np.hstack(
            [numbers[:, :2] - numbers[:, 2:4] / 2, numbers[:, :2] + numbers[:, 2:4] / 2]
        )
        if self.geometry == "rotated":
            return {"boxes": numbers}
        if self.geometry == "mask":
            return {"boxes": corners, "masks": [[ring] for ring in corners[:, [0, 1, 2, 1, 2, 3]]]}
        if self.geometry == "keypoints":
            pose = self.pose + self.random.normal(0, 0.1, (len(numbers), 17, 2))
            return {
                "boxes": corners,
                "keypoints": corners[:, None, :2] + pose * numbers[:, None, 2:4],
            }
        return {"boxes": corners}

    def evaluate(self, in_training):
        on, found, labels, scores = self.predictions()
        shared = {
            "box_format": "xywhr" if self.geometry == "rotated" else "xyxy",
            "names": [f"class {label}" for label in range(self.classes)],
        }
        if not in_training:
            sizes = dict.fromkeys(range(self.images), tuple(self.size))
            true = {"labels": self.labels, "sizes": sizes, "all_images": range(self.images)}
            return hm.evaluate_detection(
                hm.Boxes(images=self.on, **true, **self.shapes(self.true), **shared),
                hm.Boxes(
                    images=on,
                    labels=labels,
                    scores=scores,
                    **self.shapes(found),
                    box_format=shared["box_format"],
                ),
            )
        state = hm.DetectionAccumulator(**shared, image_size=tuple(self.size))
        for image in range(self.images):
            true, said = self.on == image, on == image
            state.update(
                targets=[{"labels": self.labels[true], **self.shapes(self.true[true])}],
                predictions=[
                    {"labels": labels[said], "scores": scores[said], **self.shapes(found[said])}
                ],
            )
        return state.compute()


def stops(seeds):
    for seed in seeds:
        try:
            Run(seed).evaluate(in_training=seed % 5 == 0)
        except hm.InputError as error:
            yield seed, str(error)


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_a_bad_model_is_no_bad_input(first):
    assert list(stops(range(first, first + 100))) == []


@pytest.mark.parametrize("recall", [1, 0.7, 0.3, 0.1])
@pytest.mark.parametrize("false_alarms", [0, 10])
def test_a_factory_set_whose_good_parts_come_last(recall, false_alarms):
    random, defective = np.random.default_rng(0), np.arange(200)
    corners = random.uniform(0, 500, (200, 2))
    boxes = np.hstack([corners, corners + 30])
    truth = hm.Boxes(images=defective, labels=["dent"] * 200, boxes=boxes, all_images=range(2000))
    rows = np.flatnonzero(random.random(200) < recall)
    images = np.append(rows, random.integers(0, 2000, false_alarms))
    found = np.vstack([boxes[rows] + 1, boxes[:false_alarms]])
    scores = random.random(len(images))
    result = hm.evaluate_detection(
        truth, hm.Boxes(images=images, labels=["dent"] * len(images), boxes=found, scores=scores)
    )
    assert result.confusion(0)["dent"].tp == len(rows)
    assert not result.warnings
