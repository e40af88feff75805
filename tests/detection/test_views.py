"""Thresholds, examples, slices and resamples are views of the one match."""

import gc
import pickle
import random
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import hitmiss as hm
from hitmiss.detection.analysis.tables import outcome_parts
from hitmiss.results.result import overview
from tests.detection.helpers import seeds
from tests.detection.oracle import Sample, cells_of, random_sample

PROTOCOLS = ["coco", "voc", "voc07"]


def brute_force(result, scores, label, goal, floor=lambda rates: True):
    """The highest of the scores at which `goal` is greatest."""
    points = {}
    for score in scores:
        matrix = result.confusion(score)
        rates = matrix.micro if label is None else matrix[label]
        if rates.tp + rates.fp and floor(rates):
            points[score] = goal(rates)
    return max(points, key=lambda score: (points[score], score), default=None)


@pytest.mark.parametrize("seed", seeds(25, quick=6))
def test_chosen_thresholds_equal_a_brute_force_search(seed):
    sample = random_sample(seed, crowds=False)
    result = sample.evaluate(protocol=PROTOCOLS[seed % 3])
    searches = [
        ({"beta": 2}, lambda rates: rates.f_score(2), lambda rates: True),
        ({"min_precision": 0.4}, lambda rates: rates.recall, lambda rates: rates.precision >= 0.4),
        ({"min_recall": 0.3}, lambda rates: rates.precision, lambda rates: rates.recall >= 0.3),
    ]
    scores = {box.score for box in sample.predictions}
    for label in [None, *(name for name in result.labels if result.confusion()[name].support)]:
        for options, goal, floor in searches:
            if (expected := brute_force(result, scores, label, goal, floor)) is None:
                with pytest.raises(hm.InputError, match=r"precision|recall"):
                    result.best_threshold(label, **options)
            else:
                assert result.best_threshold(label, **options) == expected
    for label, threshold in result.best_thresholds(beta=2).items():
        assert threshold == result.best_threshold(label, beta=2)


@pytest.mark.parametrize("seed", seeds(10, quick=3))
def test_a_printed_threshold_gives_the_same_counts(seed):
    result = random_sample(seed, distinct_scores=True).evaluate()
    best = result.to_dict()["best_threshold"]
    typed = result.confusion(float(best["score_text"]))
    assert cells_of(typed) == cells_of(result.confusion(best["score"]))


@pytest.mark.parametrize("seed", seeds(20, quick=5))
def test_examples_outcomes_and_images_add_up_to_the_cells(seed):
    sample = random_sample(seed, difficult=True)
    result = sample.evaluate(protocol=PROTOCOLS[seed % 3], max_detections=5).at(seed % 5 / 8)
    cells = cells_of(result.confusion())
    for truth in [*result.labels, None]:
        for predicted in [*result.labels, None]:
            examples = result.examples(truth=truth, predicted=predicted)
            assert len(examples) == cells.get((truth, predicted), 0)
            assert all(
                (example["truth"], example["predicted"]) == (truth, predicted)
                for example in examples
            )
            assert not (np.diff(examples["score"]) > 0).any()
    outcomes = list(result.outcomes())
    assert sum(row["truth_box"] is not None for row in outcomes) == len(sample.truths)
    assert sum(row["predicted_box"] is not None for row in outcomes) == len(sample.predictions)
    kinds, images = Counter(row["outcome"] for row in outcomes), result.per_image()
    assert kinds["hit"] == images["hits"].sum() == result.confusion().micro.tp
    errors = kinds["confused"] + kinds["missed"] + kinds["false alarm"]
    assert errors == images["errors"].sum() == sum(cells.values()) - kinds["hit"]
    assert not (np.diff(images["errors"]) > 0).any()
    assert len(result.outcomes().to_pandas()) == len(outcomes)


def test_outcomes_in_parts_are_the_same_rows():
    result = random_sample(5, heap=40).evaluate()
    parts = list(outcome_parts(result._analyses.finder, result._thresholds(), 1))
    assert len(parts) > 1
    np.testing.assert_equal([row for part in parts for row in part], list(result.outcomes()))


@pytest.mark.parametrize("seed", seeds(30, quick=6))
def test_a_slice_equals_evaluating_the_subset_afresh(seed):
    sample, options = random_sample(seed), {"protocol": PROTOCOLS[seed % 3], "max_detections": 4}
    images = random.Random(seed).sample(sample.images, (len(sample.images) + 1) // 2)
    images.append(sample.truths[0].image)
    sliced = sample.evaluate(**options).slice(images).to_dict()
    afresh = sample.on_images(set(images)).evaluate(**options).to_dict()
    assert {**sliced, "warnings": None} == {**afresh, "warnings": None}


@pytest.mark.parametrize("seed", seeds(12, quick=3))
def test_the_table_of_groups_has_the_figures_of_fresh_evaluations(seed):
    sample, options = random_sample(seed), {"protocol": PROTOCOLS[seed % 3], "max_detections": 4}
    for row in overview(sample.evaluate(**options).group_by(lambda image: image % 3), "group"):
        images = {image for image in sample.images if image % 3 == row["group"]}
        afresh = sample.on_images(images).evaluate(**options)
        expected = dict(list(afresh.summary.items())[:2])
        assert list(row)[2 : 2 + len(expected)] == list(expected)
        np.testing.assert_equal({name: row[name] for name in expected}, expected)
        np.testing.assert_equal(row["precision"], afresh.confusion().micro.precision)


def test_groups_partition_the_images():
    result = random_sample(5).evaluate()
    groups = result.group_by(lambda image: image % 2)
    assert sum(group.confusion().counts for group in groups.values()).tolist() == (
        result.confusion().counts.tolist()
    )
    first = result.images[0]
    assert result.group_by({first: "night", 999: "day"})["night"].images == [first]
    with pytest.raises(hm.InputError, match="999"):
        result.slice([999])


@pytest.mark.parametrize("seed", seeds(30, quick=9))
def test_a_weighted_resample_equals_evaluating_the_duplicated_images(seed):
    sample, protocol = random_sample(seed, distinct_scores=True), PROTOCOLS[seed % 3]
    options = {"protocol": protocol, **[{}, {"max_detections": 3}, {"min_size": 20}][seed // 3 % 3]}
    result = sample.evaluate(**options)
    weights = np.random.default_rng(seed).integers(0, 4, len(result.images))
    weights[result.images.index(sample.truths[0].image)] += 1
    times = dict(zip(result.images, weights.tolist(), strict=True))
    sides = (
        [
            box._replace(image=10 * box.image + copy)
            for box in side
            for copy in range(times[box.image])
        ]
        for side in sample[:2]
    )
    images = [10 * image + copy for image in times for copy in range(times[image])]
    report = Sample(*sides, images, sample.labels).evaluate(**options).to_dict()
    sections = {row["name"]: row for row in report["classes"]}
    sections[None] = report["summary"] | report["micro"]
    resampler = result._resampler()
    expected = np.array([sections[label][name] for name, label in resampler.metrics], float)
    assert resampler.measure(weights) == pytest.approx(expected, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_class_that_a_resample_lacks_does_not_lift_its_neighbour(protocol):
    box, far = [0, 0, 9, 9], [50, 50, 59, 59]
    truth = hm.Boxes(images=[1, 2], labels=["a", "b"], boxes=[box, box])
    found = hm.Boxes(
        images=[1, 1, 2], labels=["a", "a", "b"], boxes=[far, box, box], scores=[0.9, 0.8, 0.7]
    )
    resampler = hm.evaluate_detection(truth, found, protocol=protocol)._resampler()
    figures = dict(zip(resampler.metrics, resampler.measure(np.array([2, 0])), strict=True))
    assert figures["ap", None] == figures["ap", "a"] == pytest.approx(0.5)


def test_threads_change_no_figure(monkeypatch):
    def figures():
        result = random_sample(3).evaluate()
        return result.to_dict(), result.intervals(resamples=50).to_dict()

    alone = figures()
    for module in ("metrics.resampling", "detection.matching", "detection.analysis.curves"):
        monkeypatch.setattr(f"hitmiss.{module}.THREADED_ROWS", 0)
    np.testing.assert_equal(figures(), alone)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        random_sample(3).evaluate()
        with pytest.raises(hm.InputError):
            hm.evaluate_detection("missing.json", "missing.json")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", seeds(15, quick=4))
def test_image_roc_equals_scikit_learn_on_best_scores(seed):
    sample = random_sample(seed, crowds=False)
    sample = sample._replace(images=[*sample.images, 77])
    groups = [(image, label) for image in sample.images for label in sample.labels]
    present = [any(box[:2] == group for box in sample.truths) for group in groups]
    best = [
        max((box.score for box in sample.predictions if box[:2] == group), default=-1)
        for group in groups
    ]
    assert sample.evaluate().roc().auc == pytest.approx(roc_auc_score(present, best))


def test_froc_and_calibration_on_a_small_case():
    boxes = [[0, 0, 9, 9], [20, 20, 29, 29], [40, 40, 49, 49]]
    truth = hm.Boxes(images=[1, 1], labels=[0, 0], boxes=boxes[:2], all_images=[2])
    found = hm.Boxes(images=[1, 1, 1], labels=[0] * 3, boxes=boxes, scores=[0.95, 0.55, 0.6])
    result = hm.evaluate_detection(truth, found)
    assert result.froc().false_positives_per_image.tolist() == [0, 0.5, 0.5]
    assert result.froc().recall.tolist() == [0.5, 0.5, 1]
    assert result.calibration().ece == pytest.approx((0.05 + 2 * 0.075) / 3)


def test_results_pickle_and_do_not_change():
    boxes = np.array([[0.0, 0, 9, 9]])
    truth = hm.Boxes(images=[1], labels=[0], boxes=boxes)
    result = hm.evaluate_detection(truth, hm.Boxes(images=[1], labels=[0], boxes=boxes, scores=[1]))
    report = result.to_dict()
    boxes[:] = 5
    result.summary.clear()
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict() == report
    with pytest.raises(AttributeError):
        result.beta = 2
    with pytest.raises(ValueError, match="read-only"):
        result.curve().tp[0] = 7


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda result: result.slice(np.array([True, False, True])), "mask"),
        (lambda result: result.slice([1, 0, 1]), "mask"),
        (lambda result: result.slice([]), "slice"),
        (lambda result: result.slice(1), "slice.* 1"),
        (lambda result: result.group_by(["day", "night", "day"]), "group_by.*list"),
        (lambda result: result.group_by({0: ["day"]}), r"\['day'\]"),
    ],
)
def test_what_names_no_images_is_refused(ask, message):
    with pytest.raises(hm.InputError, match=message):
        ask(three_images())


def test_images_with_a_missing_attribute_form_one_group():
    groups = three_images().group_by({0: float("nan"), 1: "day", 2: float("nan")})
    assert {name: group.images for name, group in groups.items()} == {None: [0, 2], "day": [1]}


def test_names_without_an_order_and_sizes_without_images_are_refused():
    box = {"images": [1], "labels": [1], "boxes": [[0, 0, 1, 1]]}
    with pytest.raises(hm.InputError, match="names"):
        hm.Boxes(**box, names={"cat", "dog"})
    with pytest.raises(hm.InputError, match="names"):
        hm.DetectionAccumulator(names={"cat", "dog"})
    with pytest.raises(hm.InputError, match="sizes"):
        hm.Boxes(**box, sizes=[(640, 480)])


def three_images():
    columns = {"images": [0, 1, 2], "labels": [1] * 3, "boxes": [[0, 0, 10, 10]] * 3}
    return hm.evaluate_detection(hm.Boxes(**columns), hm.Boxes(**columns, scores=[0.9] * 3))


def test_groups_join_by_name_without_folder_or_extension():
    box = {"images": ["a", "b"], "labels": [1, 1], "boxes": [[0, 0, 1, 1]] * 2}
    result = hm.evaluate_detection(hm.Boxes(**box), hm.Boxes(**box, scores=[1, 1]))
    groups = result.group_by({"val/a.jpg": "day", "b.png": "night", "c.jpg": "day"})
    assert {name: group.images for name, group in groups.items()} == {"day": ["a"], "night": ["b"]}
    with pytest.raises(hm.InputError, match=r"'a'.*val/a.jpg"):
        result.group_by({"val/a.jpg": "day", "train/a.jpg": "night"})
