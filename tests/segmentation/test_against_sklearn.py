"""Every figure equals scikit-learn's on the pixels, however the images are batched."""

import csv
import itertools
import json
import pickle

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base import arrays as strips
from tests.segmentation.helpers import VALUE_SETS, assert_equals_sklearn, counts, random_pairs


@pytest.mark.parametrize("kind", VALUE_SETS)
@pytest.mark.parametrize("seed", [0, 3, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_any_split_into_batches_and_strips(seed, kind, monkeypatch):
    monkeypatch.setattr(strips, "STRIP_PIXELS", [1 << 19, 100][seed // 2])
    ignored = VALUE_SETS[kind][2]
    truth, predictions = random_pairs(seed, 8, kind, predicts_ignore=seed % 2)
    whole = hm.evaluate_segmentation(truth, predictions, ignore_label=ignored)
    assert_equals_sklearn(whole, truth, predictions, ignored)

    cuts = [0, *sorted(np.random.default_rng(seed).integers(0, 9, 4)), 8]
    merged = hm.SegmentationAccumulator(ignore_label=ignored)
    for start, stop in itertools.pairwise(cuts):
        part = hm.SegmentationAccumulator(ignore_label=ignored)
        part.update(targets=truth[start:stop], predictions=predictions[start:stop])
        merged.merge(pickle.loads(pickle.dumps(part)))
    assert merged.compute().to_dict() == whole.to_dict()


def test_a_slice_and_each_image_equal_their_own_evaluation():
    truth, predictions = random_pairs(5)
    result = hm.evaluate_segmentation(truth, predictions)
    part = result.slice([1, 4])
    assert part.images == [1, 4]
    assert_equals_sklearn(part, truth[1::3], predictions[1::3], 255)
    assert result.group_by(lambda image: image % 3)[1].to_dict() == part.to_dict()
    assert (np.diff(result.per_image()["errors"]) <= 0).all()
    for row in result.per_image():
        alone = hm.evaluate_segmentation(truth[row["image"]], predictions[row["image"]])
        matrix = alone.confusion()
        assert row["miou"] == pytest.approx(alone.summary["miou"], abs=1e-12)
        assert (row["pixels"], row["accuracy"]) == (matrix.total, matrix.accuracy)
        for mistake in matrix.confusions()[:1]:
            assert (row["truth"], row["predicted"]) == (mistake["truth"], mistake["predicted"])


def test_examples_add_up_to_their_cell():
    truth, predictions = random_pairs(6, predicts_ignore=True)
    result = hm.evaluate_segmentation(truth, predictions, ignore_label=255)
    for cell in result.confusion().cells():
        examples = result.examples(truth=cell["truth"], predicted=cell["predicted"])
        assert examples["count"].sum() == cell["count"]
        assert (np.diff(examples["count"]) <= 0).all()
        first = examples[0]
        assert first["share"] == first["count"] / (truth[first["image"]] == cell["truth"]).sum()


def test_a_resample_is_the_evaluation_of_the_images_drawn():
    truth, predictions = random_pairs(7)
    resampler = hm.evaluate_segmentation(truth, predictions)._resampler()
    uses = np.array([2, 0, 1, 3, 0, 0])
    values = dict(zip(resampler.metrics, resampler.measure(uses), strict=True))
    drawn = np.repeat(np.arange(6), uses)
    again = hm.evaluate_segmentation([truth[i] for i in drawn], [predictions[i] for i in drawn])
    assert {name: values[name, None] for name in again.summary} == pytest.approx(again.summary)
    assert values["accuracy", None] == again.confusion().accuracy
    assert [values["iou", label] for label in again.labels] == again.per_class()["iou"].tolist()


@pytest.mark.parametrize(
    ("folder", "predictions"),
    [("semantic-voc10", "pred"), ("semantic-voc10", "pred_320"), ("semantic-leaf", "pred")],
)
def test_public_data(data, folder, predictions):
    root = data / folder
    expected = json.loads((root / "expected.json").read_bytes())
    result = hm.evaluate_segmentation(
        root / "truth", root / predictions, resize=predictions == "pred_320"
    )
    report = result.to_dict()
    ours = [*list(result.summary.values())[-4:], report["accuracy"]]
    names = ("mIoU", "mDice", "fwIoU", "mean class accuracy", "pixel accuracy")
    assert ours == pytest.approx([expected[name] for name in names], abs=5e-7)
    overlaps = {row["name"]: row["iou"] for row in report["classes"]}
    assert overlaps == pytest.approx(expected["IoU"], abs=5e-7)
    assert report["inputs"]["pixels"] == expected["size"]["pixels"]
    assert report["inputs"]["ignored_pixels"] == expected["size"]["ignored"]
    assert not result.warnings
    if folder == "semantic-leaf":
        rows = list(csv.reader((root / "author_confusion_matrix.csv").read_text().splitlines()))
        assert counts(result) == [list(map(int, row[1:])) for row in rows[1:]]
