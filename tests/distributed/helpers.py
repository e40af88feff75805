"""Small random data sets, full of ties, in the shapes that loops and clusters take."""

import os
import socket

import numpy as np
import pytest

import hitmiss as hm

PROTOCOLS = ("coco", "voc", "voc07")


def random_images(seed, images=12, classes=3, text_ids=False):
    """Pairs of a target and a prediction dict, not in the order of their ids."""
    rng = np.random.default_rng(seed)
    ids = (rng.permutation(images) * 7).tolist()
    return [_image(rng, f"图{key}" if text_ids else key, classes) for key in ids]


def _image(rng, key, classes):
    count = rng.integers(0, 6)
    boxes, labels = _boxes(rng, count), rng.integers(0, classes, count)
    copied = rng.integers(0, max(count, 1), rng.integers(0, 2 * count + 1))
    near = boxes[copied] + rng.integers(-1, 2, (len(copied), 4)) * 3
    found = np.vstack([near, _boxes(rng, rng.integers(0, 4))])
    guesses = rng.integers(0, classes, len(found))
    guesses[: len(copied)] = np.where(rng.random(len(copied)) < 0.8, labels[copied], 0)
    target = {
        "image_id": key,
        "boxes": boxes,
        "labels": labels,
        "iscrowd": rng.random(count) < 0.1,
        "difficult": rng.random(count) < 0.1,
        "area": np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) * 0.75,
    }
    scores = rng.integers(1, 9, len(found)) / 8
    return target, {"boxes": found, "labels": guesses, "scores": scores}


def _boxes(rng, count):
    corner = rng.integers(1, 5, (count, 2)) * 10.0
    return np.hstack([corner, corner + rng.choice([20, 32, 60, 120], (count, 2))])


def as_boxes(images, names=None):
    """The same data as the two `Boxes` of a single run."""
    ids = [target["image_id"] for target, _ in images]

    def columns(side):
        keys = [key for key, image in zip(ids, side, strict=True) for _ in image["labels"]]
        fields = set(side[0]) - {"image_id"}
        return {"images": keys} | {
            field: np.concatenate([one[field] for one in side]) for field in fields
        }

    targets, predictions = zip(*images, strict=True)
    truth = hm.Boxes(**columns(targets), all_images=ids, names=names)
    return truth, hm.Boxes(**columns(predictions))


def single_run(images, names=None, **options):
    return hm.evaluate_detection(*as_boxes(images, names), **options)


def feed(state, images):
    state.update(
        targets=[target for target, _ in images], predictions=[target for _, target in images]
    )
    return state


def accumulated(images, **options):
    return feed(hm.DetectionAccumulator(**options), images)


def without_ids(images):
    return [
        ({k: v for k, v in target.items() if k != "image_id"}, found) for target, found in images
    ]


def random_samples(count=41):
    """A classifier's batch, by the accumulator's keywords."""
    rng = np.random.default_rng(0)
    targets, predictions = rng.integers(0, 3, (2, count))
    scores, ids = rng.random((count, 3)).round(1), np.arange(count)
    return {"targets": targets, "predictions": predictions, "scores": scores, "ids": ids}


def loopback_environment():
    """Keeps gloo off every other network interface."""
    names = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
    if not names:
        pytest.skip("the loopback interface has no name that gloo knows")
    return os.environ | {"GLOO_SOCKET_IFNAME": names[0], "OMP_NUM_THREADS": "1"}
