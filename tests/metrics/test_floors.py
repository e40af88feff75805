"""Lower bounds of precision and recall, and thresholds that assure a floor."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import beta, binomtest

import hitmiss as hm

EXAMPLES = Path(__file__).parents[2] / "examples"
SIDES = EXAMPLES / "truth.json", EXAMPLES / "predictions.json"


def plain_bound(result, rate, score, label=None):
    side, other = ("truth", "missed") if rate == "recall" else ("predicted", "false alarm")
    hits, counts = Counter(), Counter()
    for row in result.outcomes(score):
        if row["outcome"] in ("hit", "confused", other) and label in (None, row[side]):
            counts[row["image"]] += 1
            hits[row["image"]] += row["outcome"] == "hit"
    total = counts.total()
    p = hits.total() / total
    variance = sum((hits[image] - p * m) ** 2 for image, m in counts.items()) / total**2
    size = min(total, p * (1 - p) / variance) if variance else total
    return beta.ppf(0.05, p * size, size - p * size + 1)


def binary(size, seed=0, gap=3):
    random = np.random.default_rng(seed)
    truth = random.integers(2, size=size)
    return truth, 1 / (1 + np.exp(-random.normal(gap * (truth - 0.5))))


def test_bounds_follow_the_rule_with_images_as_units():
    result = hm.evaluate_detection(*SIDES, score=0.4)
    rows = list(result.lower_bounds())
    assert len(rows) == 12
    for row in rows:
        assert row["low"] == pytest.approx(plain_bound(result, row["metric"], 0.4, row["class"]))
        assert row["value"] == getattr(result.curve(row["class"]).at(0.4), row["metric"])


def test_independent_samples_have_the_exact_binomial_bound():
    truth, scores = binary(200)
    result = hm.evaluate_classification(truth, y_score=scores)
    counts, (precision, recall) = result.confusion()[1], result.lower_bounds(assurance=0.9)
    for row, total in (precision, counts.tp + counts.fp), (recall, counts.support):
        test = binomtest(counts.tp, total, alternative="greater")
        assert row["low"] == pytest.approx(test.proportion_ci(0.9).low)


def test_the_scale_of_weights_adds_no_confidence():
    truth, scores = binary(200)
    plain, heavy = (
        hm.evaluate_classification(truth, y_score=scores, sample_weight=weights).lower_bounds()
        for weights in (None, np.full(200, 50))
    )
    assert heavy["low"] == pytest.approx(plain["low"])


@pytest.mark.parametrize(("rate", "floor", "step"), [("recall", 0.7, -1), ("precision", 0.8, 1)])
def test_the_walk_stops_before_the_first_bound_that_fails(rate, floor, step):
    result = hm.evaluate_detection(*SIDES)
    score = result.best_threshold(**{f"min_{rate}": floor}, assurance=0.95)
    scores = result.curve().thresholds.tolist()
    following = scores[scores.index(score) + step]
    assert plain_bound(result, rate, score) >= floor > plain_bound(result, rate, following)


def test_one_early_false_alarm_does_not_end_the_walk():
    truth, scores = binary(3000)
    truth[np.argsort(-scores)[[3, 40]]] = 0
    result = hm.evaluate_classification(truth, y_score=scores)
    score = result.best_threshold(min_precision=0.9, assurance=0.95)
    assert result.curve().at(score).recall > 0.9


def test_a_precision_just_under_the_floor_everywhere_is_seldom_assured():
    random, assured = np.random.default_rng(0), 0
    for _ in range(200):
        truth, scores = random.random(1000) < 0.84, random.random(1000)
        result = hm.evaluate_classification(truth, y_score=scores, positive=True)
        try:
            result.best_threshold(min_precision=0.85, assurance=0.95)
            assured += 1
        except hm.InputError:
            pass
    assert assured <= 12


def test_too_little_data_says_how_much_would_do():
    def choose(positives):
        result = hm.evaluate_classification([0, 1] * positives, y_score=[0.1, 0.9] * positives)
        return result.best_threshold(min_recall=0.99, assurance=0.95)

    with pytest.raises(hm.InputError) as refusal:
        choose(40)
    needed = int(re.search(r"about (\d+)", str(refusal.value))[1])
    assert 299 <= needed <= 320
    assert choose(needed) == 0.9


def test_both_floors_and_a_cost_stay_within_the_bounds():
    result = hm.evaluate_detection(*SIDES)
    for more in {"min_precision": 0.7}, {"miss_cost": 0.01}:
        score = result.best_threshold(min_recall=0.7, assurance=0.95, **more)
        precision, recall = result.at(score).lower_bounds()["low"][:2]
        assert recall >= 0.7
        assert precision >= more.get("min_precision", 0)


@pytest.mark.parametrize(
    "flags", [(), ("--threshold-per-class",), ("--image-level", "--classes", "star")]
)
def test_the_command_gives_the_bound_beside_a_floor(cli, flags):
    run = ("detection", *SIDES, "--min-recall", 0.6, *flags)
    plain = cli(*run, "--json", "-").json["floors"]
    assured = cli(*run, "--assurance", 0.95, "--json", "-").json["floors"]
    assert all(row["low"] < row["value"] >= 0.6 for row in plain)
    assert len(assured) == len(plain) > 0
    assert all(row["low"] >= 0.6 for row in assured)
    assert f"{int(plain[0]['low'] * 1000) / 1000:.3f}" in cli(*run, "--markdown", "-").out


@pytest.mark.parametrize(
    "flags",
    ["--assurance 0.95", "--assurance 95 --min-recall 0.5", "--assurance 0.9 --min-recall 1"],
)
def test_an_assurance_that_means_nothing_is_refused(cli, flags):
    assert cli("detection", *SIDES, *flags.split()).code == 2


def test_assured_floors_hold_on_voc2007(data):
    from benchmarks.floors import DATA_SETS, evaluate, overshoots

    found = overshoots(evaluate(data / "voc2007"), *DATA_SETS["voc2007"][2:], draws=200)
    for rate in "recall", "precision":
        assert np.mean(found[rate, 0.95] >= 0) >= 0.9
        assert found[rate, 0.95].mean() < 0.06


def test_ignored_objects_and_crowds_are_no_trials(data):
    folder = data / "voc2007"
    result = hm.evaluate_detection(folder / "Annotations.tar.gz", folder / "yolov2", protocol="voc")
    for row in result.lower_bounds():
        assert row["value"] == getattr(result.curve(row["class"]).at(0.25), row["metric"])
