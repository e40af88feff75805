"""Small inputs whose right results other evaluators have got wrong."""

import math

import numpy as np
import pytest

import hitmiss as hm
from tests.detection.oracle import cells_of
from tests.formats.helpers import decided, warnings_of

A, A8, A6, A5 = ([0, 0, 10, height] for height in (10, 8, 6, 5))
B, C = [20, 20, 30, 30], [40, 40, 50, 50]


def truth(*boxes, **more):
    return hm.Boxes(images=[1] * len(boxes), labels=["cat"] * len(boxes), boxes=boxes, **more)


def found(*scored, labels=None, images=None):
    return hm.Boxes(
        images=images or [1] * len(scored),
        labels=labels or ["cat"] * len(scored),
        boxes=[box for box, _ in scored],
        scores=[score for _, score in scored],
    )


def test_table_and_matrix_agree():
    result = hm.evaluate_detection(truth(A, B), found((A, 0.9), (C, 0.3)))
    (row,) = result.to_dict()["classes"]
    assert (row["tp"], row["fp"], row["fn"], row["tn"]) == (1, 1, 1, None)
    assert result.confusion().counts.tolist() == [[1, 1], [1, 0]]
    stricter = result.confusion(score=0.5)["cat"]
    assert (stricter.precision, stricter.recall) == (1, 0.5)


def test_a_wrong_class_is_one_confusion():
    result = hm.evaluate_detection(truth(A), found((A, 0.9), labels=["dog"]))
    assert cells_of(result.confusion()) == {("cat", "dog"): 1}


def test_the_right_class_goes_before_a_surer_wrong_one():
    result = hm.evaluate_detection(truth(A), found((A, 0.9), (A8, 0.8), labels=["dog", "cat"]))
    assert cells_of(result.confusion()) == {("cat", "cat"): 1, (None, "dog"): 1}
    assert cells_of(result.confusion(score=0.85)) == {("cat", "dog"): 1}


@pytest.mark.parametrize(
    ("predictions", "cells"),
    [
        ([(A, 0.9), (A8, 0.8)], {("cat", "cat"): 1, (None, "cat"): 1}),
        ([(B, 0.9)], {("cat", None): 1, (None, "cat"): 1}),
        ([(A5, 0.25)], {("cat", "cat"): 1}),
    ],
    ids=["duplicate", "elsewhere", "both thresholds include equality"],
)
def test_one_object(predictions, cells):
    assert cells_of(hm.evaluate_detection(truth(A), found(*predictions)).confusion()) == cells


def test_the_higher_score_takes_the_object():
    summary = hm.evaluate_detection(truth(A), found((A6, 0.9), (A, 0.5))).summary
    assert (summary["ap50"], summary["ap"]) == pytest.approx((1, 0.65))


def test_a_prediction_in_a_crowd_is_ignored():
    result = hm.evaluate_detection(
        truth(A, [20, 20, 80, 80], iscrowd=[0, 1]), found(([30, 30, 40, 40], 0.9), (A, 0.8))
    )
    assert result.summary["ap"] == pytest.approx(1)
    assert cells_of(result.confusion()) == {("cat", "cat"): 1}
    assert result.to_dict()["inputs"]["ignored_predictions"] == 1


@pytest.mark.parametrize(("protocol", "ap"), [("coco", 51 / 101), ("voc", 0.5), ("voc07", 6 / 11)])
def test_each_protocol_has_its_own_ap(protocol, ap):
    result = hm.evaluate_detection(truth(A, B), found((A, 0.9)), protocol=protocol)
    assert result.summary["ap"] == pytest.approx(ap)


@pytest.mark.parametrize("empty_image", [0, 2])
def test_an_image_without_truth_counts(empty_image):
    result = hm.evaluate_detection(
        truth(A, all_images=[empty_image]), found((A, 0.8), (A, 0.9), images=[1, empty_image])
    )
    assert result.summary["ap"] == pytest.approx(0.5)


@pytest.mark.parametrize("boxes", [[], np.zeros(0), np.zeros((0, 4))])
@pytest.mark.parametrize("protocol", ["coco", "voc", "voc07"])
def test_no_predictions_at_all(boxes, protocol):
    nothing = hm.Boxes(images=[], labels=[], boxes=boxes, scores=[])
    result = hm.evaluate_detection(truth(A), nothing, protocol=protocol)
    cat = result.confusion()["cat"]
    assert (result.summary["ap"], cat.recall, cat.f1) == (0, 0, 0)
    assert math.isnan(cat.precision)
    assert result.to_dict()["best_threshold"] is None
    assert "cat" in str(result)


def test_a_class_without_truth_stays_out_of_map():
    result = hm.evaluate_detection(truth(A), found((A, 0.9), (B, 0.8), labels=["cat", "dog"]))
    report = result.to_dict()
    assert report["summary"]["ap"] == pytest.approx(1)
    assert [row["ap"] for row in report["classes"]] == [pytest.approx(1), None]
    assert (report["macro"]["classes"], report["micro"]["precision"]) == (1, 0.5)
    assert "1 of 2" in str(result)


def test_perfect_ap_can_hide_poor_precision():
    result = hm.evaluate_detection(truth(A), found((A, 0.9), (B, 0.6)))
    assert result.summary["ap"] == pytest.approx(1)
    assert result.confusion(score=0.5)["cat"].precision == 0.5
    assert result.best_threshold() == 0.9


def test_equal_scores_are_one_point():
    curve = hm.evaluate_detection(truth(A), found((A, 0.5), (B, 0.5))).curve("cat")
    assert (curve.precision.tolist(), curve.recall.tolist()) == ([0.5], [1])


def test_a_difficult_object_counts_neither_way():
    result = hm.evaluate_detection(
        truth(A, B, difficult=[0, 1]), found((B, 0.9), (A, 0.8)), protocol="voc"
    )
    assert (result.summary["ap"], result.confusion()["cat"].support) == (1, 1)


@pytest.mark.parametrize(("protocol", "counts"), [("coco", [2, 0, 0]), ("voc", [1, 1, 1])])
def test_only_coco_gives_a_second_choice(protocol, counts):
    result = hm.evaluate_detection(truth(A, A8), found((A, 0.9), (A, 0.8)), protocol=protocol)
    cat = result.confusion()["cat"]
    assert [cat.tp, cat.fp, cat.fn] == counts


ROW = [[20 * index, 0, 20 * index + 10, 10] for index in range(150)]


def test_a_truth_that_exceeds_the_cap_lifts_it_unless_the_protocol_is_named():
    sides = truth(*ROW), found(*((box, 0.9) for box in ROW))
    lifted = hm.evaluate_detection(*sides)
    assert (lifted.summary["ap"], lifted.summary["ar"]) == pytest.approx((1, 1))
    assert (decided(lifted), lifted.warnings) == ({"lifted_cap": 100}, ())
    kept = hm.evaluate_detection(*sides, protocol="coco")
    assert (kept.summary["ap"], kept.confusion()["cat"].recall) == pytest.approx((67 / 101, 1))
    assert "50 predictions" in warnings_of(kept)["max-detections"]
    assert kept.intervals(resamples=20)[0]["value"] == pytest.approx(67 / 101)
    given = hm.evaluate_detection(*sides, max_detections=100)
    assert (given.summary, given.confusion()["cat"].tp) == (
        pytest.approx(kept.summary, nan_ok=True),
        100,
    )


def test_a_full_image_of_several_classes_keeps_the_cap():
    labels = ["cat", "dog"] * 75
    true = hm.Boxes(images=[1] * 150, labels=labels, boxes=ROW)
    result = hm.evaluate_detection(true, found(*((box, 0.9) for box in ROW), labels=labels))
    assert result.to_dict()["settings"]["max_detections"] == 100


def test_false_alarms_beyond_the_cap_are_in_the_matrix():
    sides = truth(*ROW[:100]), found(*((box, 0.9 - row / 1000) for row, box in enumerate(ROW)))
    result = hm.evaluate_detection(*sides)
    assert (result.summary["ap"], result.confusion()["cat"].precision) == pytest.approx((1, 2 / 3))
    assert result.curve().fp[-1] == result.error_types()["count"].sum() == 50
    assert hm.evaluate_detection(*sides, max_detections=100).confusion()["cat"].precision == 1
