import csv
import pickle

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.metrics.resampling import Bootstrap, Resampler
from tests.detection.oracle import random_sample


def test_the_larger_model_beats_the_smaller(cli, data, tmp_path):
    models = [data / "coco-500" / f"yolov8n_pytorch_{size}.json" for size in (320, 640, 320)]
    truth = data / "coco-500" / "truth.json"
    report = cli(
        "compare", truth, *models, "--resamples", 100, "--json", "-", "--csv", tmp_path
    ).json
    names = [model["name"] for model in report["models"]]
    assert names == ["yolov8n_pytorch_320 (1)", "yolov8n_pytorch_640", "yolov8n_pytorch_320 (3)"]
    better = report["differences"][0]
    assert (better["model"], better["baseline"], better["metric"]) == (names[1], names[0], "ap")
    assert better["value"] == pytest.approx(0.329781 - 0.240203, abs=1e-6)
    assert 0 < better["low"] < better["value"] < better["high"]
    itself = [row for row in report["differences"] if row["model"] == names[2]]
    assert {row[key] for row in itself for key in ("value", "low", "high")} == {0}
    won, tied = report["verdicts"]
    assert (won["winner"], tied["winner"], tied["fixed"]) == (names[1], None, 0)
    assert "too close to call" in tied["text"]
    hits = [model["micro"]["tp"] for model in report["models"]]
    assert won["fixed"] - won["broken"] == hits[1] - hits[0]
    with (tmp_path / "changes.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == won["fixed"] + won["broken"]


IMAGES, PER_IMAGE = 120, 3


def two_models(random):
    """Which objects each finds. The second's recall is truly 0.1 higher.

    Objects on one image share its difficulty, so resampling objects would be too sure.
    """
    ease, gain = random.uniform(0.3, 0.7, IMAGES), random.uniform(-0.1, 0.3, IMAGES)
    return [random.random((IMAGES, PER_IMAGE)) < chance[:, None] for chance in (ease, ease + gain)]


def interval_over_images(old, new, seed):
    gains, bootstrap = (new.sum(axis=1) - old.sum(axis=1)) / old.size, Bootstrap(200, seed, 0.95)
    _values, samples = bootstrap.run(Resampler(IMAGES, [("recall", None)], gains[None].dot))
    return [bound.item() for bound in bootstrap.interval(samples)]


@pytest.mark.parametrize("seed", range(2))
def test_the_interval_of_a_difference_in_recall_is_that_of_drawing_images(seed):
    image, place = np.indices((IMAGES, PER_IMAGE))
    boxes = place[..., None] * 20 + np.array([0, 0, 10, 10])

    def objects(rows, **scores):
        return hm.Boxes(images=image[rows], labels=image[rows] * 0, boxes=boxes[rows], **scores)

    models, truth = two_models(np.random.default_rng(seed)), objects(image >= 0)
    results = (
        hm.evaluate_detection(truth, objects(seen, scores=seen[seen]), protocol="voc")
        for seen in models
    )
    differences = hm.compare(*results, resamples=200, seed=seed).differences
    (recall,) = differences[differences["metric"] == "recall"]
    expected = interval_over_images(*models, seed)
    assert [recall["low"], recall["high"]] == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
def test_that_interval_holds_the_true_value():
    random = np.random.default_rng(0)
    intervals = (interval_over_images(*two_models(random), seed) for seed in range(500))
    assert 0.92 <= np.mean([low <= 0.1 <= high for low, high in intervals]) <= 0.98


def test_a_comparison_is_seeded_and_pickles():
    sample = random_sample(5)
    results = sample.evaluate(), sample._replace(predictions=sample.predictions[::2]).evaluate()
    first, again, other = (hm.compare(*results, resamples=50, seed=seed) for seed in (1, 1, 2))
    assert first.to_dict() == pickle.loads(pickle.dumps(again)).to_dict()
    assert first.to_dict()["differences"] != other.to_dict()["differences"]
    assert len(first.fixed()) - len(first.broken()) == (
        results[1].confusion().micro.tp - results[0].confusion().micro.tp
    )
    assert "B against A" in str(first)


def test_one_model_has_intervals_around_its_own_figures():
    result = random_sample(5).evaluate()
    ap = result.intervals(resamples=100)[0]
    assert (ap["metric"], ap["class"], ap["value"]) == ("ap", None, result.summary["ap"])
    assert ap["low"] < ap["value"] < ap["high"]


def test_classifiers_compare_on_their_samples():
    truth = [0, 1] * 100
    worse = hm.evaluate_classification(truth, [0] * 200)
    comparison = hm.compare(
        worse, hm.evaluate_classification(truth, truth), names=["old", "new"], resamples=50
    )
    assert (comparison.verdicts[0]["winner"], len(comparison.fixed())) == ("new", 100)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: random_sample(6).evaluate(), "'A' and 'B'.*truth"),
        (lambda: random_sample(5).evaluate(protocol="voc"), "protocol.*'coco'.*'voc'"),
        (lambda: random_sample(5).evaluate(iou=0.7), r"iou.*0\.5.*0\.7"),
        (lambda: hm.evaluate_classification([0, 1], [0, 1]), "'detection'.*'classification'"),
        (lambda: "predictions.json", "compare.*results"),
    ],
)
def test_unlike_results_are_refused(other, message):
    with pytest.raises(hm.InputError, match=message):
        hm.compare(random_sample(5).evaluate(), other())


def test_one_class_s_ap_is_not_set_against_a_mean():
    truth, scores = [0, 1, 2], np.eye(3)
    every = hm.evaluate_classification(truth, y_score=scores, positive=1)
    one = hm.evaluate_classification(truth, truth, scores[:, 1], positive=1)
    with pytest.raises(hm.InputError, match=r"'A' and 'B'.*scores"):
        hm.compare(every, one)


def test_a_stray_predicted_class_needs_only_a_named_positive():
    def compare(**options):
        models = (hm.evaluate_classification([0, 1], [0, label], **options) for label in (1, -1))
        return hm.compare(*models, resamples=20)

    with pytest.raises(hm.InputError, match="positive="):
        compare()
    assert compare(positive=1).differences[0]["value"] == -0.5


@pytest.mark.parametrize("names", [5, "ab", {"a", "b"}, ["a", "a"]])
def test_names_are_listed_in_order(names):
    result = hm.evaluate_classification([0, 1], [0, 1])
    with pytest.raises(hm.InputError, match=r"names.*2"):
        hm.compare(result, result, names=names)
