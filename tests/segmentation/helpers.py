"""Seeded label maps, their files, and scikit-learn's figures for them."""

from contextlib import contextmanager
from itertools import product

import nibabel
import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

from hitmiss import InputError
from tests.classification.helpers import assert_mentions

# A little oblique, with voxels of 0.75 x 1.5 x 3 mm.
AFFINE = np.array([[-0.72, 0.42, 0, 40], [0.21, 1.44, 0, -9], [0, 0, 3, 5], [0, 0, 0, 1]])
VALUE_SETS = {
    "bytes": (np.uint8, [0, 1, 2, 3, 7], 255),
    "sixteen bits": (np.uint16, [0, 300, 301, 40_000], 65_535),
    "negative ignore": (np.int64, [0, 1, 2, 5], -100),
    "signed bytes": (np.int8, [0, 100, 127], -128),
    "far apart": (np.int64, [0, 5, 2**40], -1),
    "whole floats": (np.float32, [0, 1, 2], 255),
}


def random_map(random, shape, values, dtype=np.uint8):
    """Noise, or runs of any length."""
    run = random.choice([1, 3, 40])
    pixels = np.repeat(random.choice(values, shape[0] * shape[1] // run + 1), run)
    return pixels[: shape[0] * shape[1]].reshape(shape).astype(dtype)


def random_pairs(seed, images=6, kind="bytes", predicts_ignore=False):
    random = np.random.default_rng(seed)
    dtype, values, ignored = VALUE_SETS[kind]
    truth, predictions = [], []
    for _ in range(images):
        shape = tuple(random.integers(5, 40, 2))
        truth.append(random_map(random, shape, [*values[:-1], ignored], dtype))
        other = random_map(random, shape, values + [ignored] * predicts_ignore, dtype)
        is_right = random_map(random, shape, [0, 1, 1], bool) & (truth[-1] != ignored)
        predictions.append(np.where(is_right, truth[-1], other))
    return truth, predictions


def scenes(seed, images, classes, shape=(36, 48)):
    """Maps with a region of each class, and a good model's, whose borders lie a little off."""
    random, (y, x) = np.random.default_rng(seed), np.indices(shape)
    centres = random.uniform(0, shape, (images, classes, 2))
    return [
        np.hypot(y - one[..., :1, None], x - one[..., 1:, None]).argmin(1).astype(np.uint8)
        for one in (centres, centres + random.normal(0, 0.7, centres.shape))
    ]


def blobs(seed, cases, shape, classes, noise=0):
    """Maps or volumes with a ball for most classes, and a model's, whose balls lie a little off."""
    random, sides = np.random.default_rng(seed), np.zeros((2, cases, *shape), np.uint8)
    points = np.moveaxis(np.indices(shape), 0, -1) / shape
    for case, label in product(range(cases), range(1, classes + 1)):
        centre, radius = random.uniform(0.1, 0.9, len(shape)), random.uniform(0.2, 0.4)
        for side in sides:
            is_inside = np.linalg.norm(points - random.normal(centre, 0.04), axis=-1) < radius
            side[case][is_inside & (random.random() < 0.95)] = label
    others = random.integers(classes + 1, size=sides[1].shape, dtype=np.uint8)
    return sides[0], np.where(random.random(others.shape) < noise, others, sides[1])


@contextmanager
def stops(code, facts=()):
    with pytest.raises(InputError) as raised:
        yield
    assert raised.value.code == code
    assert_mentions(raised.value, facts)


def assert_equals_sklearn(result, truth, predictions, ignored):
    true, said = (np.concatenate([one.ravel() for one in side]) for side in (truth, predictions))
    true, said = true[true != ignored].astype(int), said[true != ignored].astype(int)
    labels = sorted({*true.tolist(), *said.tolist()} - {ignored})
    lines = labels + [ignored] * (ignored in said)
    assert result.labels == labels
    expected = metrics.confusion_matrix(true, said, labels=lines)
    np.testing.assert_array_equal(result.confusion().counts, expected)

    def score(metric, average, labels=labels):
        return metric(true, said, labels=labels, average=average, zero_division=0)

    summary = {
        "miou": score(metrics.jaccard_score, "macro"),
        "mean_dice": score(metrics.f1_score, "macro"),
        "frequency_weighted_iou": score(metrics.jaccard_score, "weighted"),
        "mean_accuracy": score(metrics.recall_score, "macro", np.unique(true)),
    }
    assert list(result.summary) == list(summary)
    table = result.per_class()
    for ours, theirs in (
        (list(result.summary.values()), list(summary.values())),
        (result.confusion().accuracy, metrics.accuracy_score(true, said)),
        (result.confusion().macro.precision, score(metrics.precision_score, "macro")),
        (table["iou"], score(metrics.jaccard_score, None)),
        (table["dice"], score(metrics.f1_score, None)),
        (np.nan_to_num(table["precision"]), score(metrics.precision_score, None)),
        (np.nan_to_num(table["recall"]), score(metrics.recall_score, None)),
    ):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


def save(path, pixels, palette=False, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = pixels if hasattr(pixels, "dtype") else np.array(pixels, np.uint8)
    if path.suffix == ".npy":
        np.save(path, pixels)
        return path
    picture = Image.fromarray(pixels)
    if palette:
        picture.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    picture.save(path, **options)
    return path


def save_volume(path, voxels, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, affine), path)
    return path


def save_pairs(root, truth, predictions, suffix=".png", **options):
    for side, maps in (("truth", truth), ("pred", predictions)):
        for number, pixels in enumerate(maps):
            save(root / side / f"image{number}{suffix}", pixels, **options)
    return root / "truth", root / "pred"


def codes(result):
    return [warning.code for warning in result.warnings]


def counts(result):
    return result.confusion().counts.tolist()
