"""The threshold with the least FP + C·FN, against trying every one."""

from pathlib import Path

import numpy as np
import pytest

import hitmiss as hm
from tests.classification.helpers import codes, random_task

EXAMPLES = Path(__file__).parents[2] / "examples"


def cheapest(rates_at, scores, miss_cost):
    """The least cost of any threshold, also of one that keeps nothing."""
    thresholds = {max(scores) + 1, *scores}
    return min(rates.fp + miss_cost * rates.fn for rates in map(rates_at, thresholds))


@pytest.mark.parametrize("miss_cost", [0.1, 1, 10])
@pytest.mark.parametrize("seed", range(6))
def test_a_binary_classifier(seed, miss_cost):
    task = random_task(seed, "binary", complete=True)
    result = hm.evaluate_classification(**task)
    least = cheapest(lambda score: result.confusion(score)[1], task["y_score"], miss_cost)
    report = result.at(result.best_threshold(miss_cost=miss_cost), miss_cost=miss_cost).to_dict()
    assert (report["cost"], report["settings"]["miss_cost"]) == (pytest.approx(least), miss_cost)


@pytest.mark.slow
def test_a_detector_as_a_whole_and_by_class():
    result = hm.evaluate_detection(EXAMPLES / "truth.json", EXAMPLES / "predictions.json")
    scores = result.curve().thresholds.tolist()
    matrices = {score: result.confusion(score) for score in [*scores, max(scores) + 1]}
    report = result.at(result.best_threshold(miss_cost=3), miss_cost=3).to_dict(details=False)
    assert report["cost"] == cheapest(lambda score: matrices[score].micro, scores, 3)
    report = result.at(result.best_thresholds(miss_cost=3), miss_cost=3).to_dict(details=False)
    for row in report["classes"]:
        assert row["cost"] == cheapest(
            lambda score, row=row: matrices[score][row["name"]], scores, 3
        )
    assert report["cost"] == sum(row["cost"] for row in report["classes"])


def test_ties_floors_and_keeping_nothing():
    result = hm.evaluate_classification([1, 0, 1, 0], y_score=[0.9, 0.6, 0.4, 0.1])
    assert (result.best_threshold(miss_cost=1), result.best_threshold(miss_cost=2)) == (0.9, 0.4)
    assert result.best_threshold(miss_cost=2, min_precision=0.9) == 0.9
    useless = hm.evaluate_classification([0, 0, 1], y_score=[1, 0.8, 0.7])
    nothing = useless.at(useless.best_threshold(miss_cost=1))
    assert (nothing.score, nothing.confusion()[1].fp, codes(nothing)) == (1.0001, 0, [])


@pytest.mark.parametrize("miss_cost", [0, -1, np.inf, np.nan, "high"])
def test_a_cost_is_a_number_above_zero(miss_cost):
    result = hm.evaluate_classification([0, 1], y_score=[0.1, 0.9])
    for use in (result.best_threshold, result.at):
        with pytest.raises(hm.InputError, match="miss_cost"):
            use(miss_cost=miss_cost)


def test_a_threshold_in_percent_on_probabilities_is_warned_of():
    allowed = {"score": 50, "allow": "threshold-range"}
    labels = hm.evaluate_classification([0, 1], y_score=[0.1, 0.9], **allowed)
    boxes = hm.evaluate_detection(EXAMPLES / "truth.json", EXAMPLES / "predictions.json", **allowed)
    for result in (labels, boxes):
        assert codes(result.at(beta=2)).count("threshold-range") == 1
        assert "score=0.5" in result.warnings[-1].message
        assert "threshold-range" not in codes(result.at(0.5))
    assert codes(hm.evaluate_classification([0, 1], y_score=[10, 90], score=50)) == []


def test_the_least_cost_on_blood_cells(data, cli):
    sides = data / "yolo-blood/data.yaml", data / "yolo-blood/predictions.json"
    assert (
        cli("detection", *sides, "--split", "test", "--miss-cost", 10, "--json", "-").json["cost"]
        == 940
    )


def test_a_result_chooses_by_the_cost_that_it_was_given():
    result = hm.evaluate_classification([0, 0, 0, 1, 0, 1], y_score=[0.1, 0.5, 0.6, 0.2, 0.3, 0.9])
    costly = result.at(miss_cost=10)
    assert (result.best_threshold(), costly.best_threshold()) == (0.9, 0.2)
    assert (costly.best_thresholds()[1], costly.best_threshold(beta=1)) == (0.2, 0.9)
