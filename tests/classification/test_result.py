import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from hitmiss.classification import samples
from tests.classification.helpers import (
    KINDS,
    assert_same,
    close,
    figures,
    random_task,
    refused,
    rows_of,
)

evaluate = hm.evaluate_classification


def from_scores(seed, kind, **options):
    task = random_task(seed, kind, complete=True) | {"y_pred": None}
    return task, evaluate(**task, **options)


def rates_at(result, threshold):
    matrix = result.confusion(threshold)
    return matrix.micro if result.positive is None else matrix[result.positive]


@pytest.mark.parametrize("kind", KINDS)
def test_chosen_thresholds_equal_a_search_of_every_score(kind):
    for seed in (0, 3, 9, 12):
        task, result = from_scores(seed, kind, positive=1 if kind == "multiclass" else None)
        scores = task["y_score"][:, 1] if kind == "multiclass" else task["y_score"]
        tried = {score: rates_at(result, score) for score in np.unique(scores)[::-1].tolist()}
        assert result.best_threshold(beta=2) == max(
            tried, key=lambda score: tried[score].f_score(2)
        )
        floor = np.median([rates.precision for rates in tried.values()])
        precise = [score for score in tried if tried[score].precision >= floor]
        expected = max(precise, key=lambda score: tried[score].recall)
        assert result.best_threshold(min_precision=floor) == expected
        thorough = [score for score in tried if tried[score].recall >= 0.6]
        expected = max(thorough, key=lambda score: tried[score].precision)
        assert result.best_threshold(min_recall=0.6) == expected


def test_a_printed_threshold_gives_the_same_counts():
    _, result = from_scores(0, "binary")
    best = result.to_dict()["best_threshold"]
    typed = result.confusion(float(best["score_text"]))
    assert typed.counts.tolist() == result.confusion(best["score"]).counts.tolist()
    assert typed[1].f1 == best["f_score"]


def test_a_target_out_of_reach_gives_the_best_reachable():
    with refused(("precision", "0.5")):
        evaluate([0, 1], y_score=[0.9, 0.1]).best_threshold(min_precision=0.9)


def test_a_threshold_overrides_the_predicted_labels():
    result = evaluate([0, 1], [0, 0], [0.1, 0.4])
    assert (result.score, result.confusion().accuracy) == (None, 0.5)
    assert result.at(0.4).confusion().accuracy == 1


def test_among_more_classes_a_threshold_is_one_named_class_against_the_rest():
    task, result = from_scores(0, "multiclass")
    for attempt in (result.best_threshold, lambda: result.confusion(0.3)):
        with refused("positive="):
            attempt()
    truth, scores = task["y_true"] == 2, task["y_score"][:, 2]
    binary = evaluate(truth, y_score=scores, score=0.3, names=["not 2", "2"])
    named = evaluate(**task, positive=2).at(0.3)
    assert named.labels == ["not 2", 2]
    expected = binary.to_dict()
    expected["classes"][0]["id"], expected["classes"][1]["id"] = None, 2
    assert named.to_dict() == expected
    assert len(named.examples(truth="not 2", predicted=2)) == named.confusion()[2].fp


@pytest.mark.parametrize("kind", KINDS)
def test_a_threshold_per_class(kind):
    _, result = from_scores(0, kind)
    thresholds = result.best_thresholds()
    assert list(thresholds) == ([1] if kind == "binary" else result.labels)
    report = {row["name"]: row for row in result.at(thresholds).to_dict()["classes"]}
    for label, threshold in thresholds.items():
        assert threshold == result.best_threshold(label)
        assert report[str(label)]["f1"] == close(np.nanmax(result.curve(label).f1))
        assert report[str(label)]["threshold"] == threshold


@pytest.mark.parametrize("kind", KINDS[:2])
def test_examples_are_exactly_each_cell(kind):
    for seed in (0, 3):
        task, result = from_scores(seed, kind)
        counts, seen = result.confusion().counts, []
        for truth, predicted in itertools.product(result.labels, repeat=2):
            examples = result.examples(truth=truth, predicted=predicted)
            assert len(examples) == counts[truth, predicted]
            assert (task["y_true"][examples["sample"]] == truth).all()
            sureness = examples["score"] * (-1 if (kind, predicted) == ("binary", 0) else 1)
            assert (np.diff(sureness) <= 0).all()
            seen += examples["sample"].tolist()
        assert sorted(seen) == result.outcomes()["sample"].tolist()


def test_examples_of_several_labels():
    _, result = from_scores(0, "multilabel")
    matrix, outcomes = result.confusion(0.3), result.outcomes(0.3)["outcome"].tolist()
    for label in result.labels:
        cells = [(label, label), (None, label), (label, None)]
        found = [len(result.examples(truth=true, predicted=to, score=0.3)) for true, to in cells]
        assert found == [matrix[label].tp, matrix[label].fp, matrix[label].fn]
    kinds = [outcomes.count(kind) for kind in ("hit", "false alarm", "missed")]
    assert kinds == [matrix.micro.tp, matrix.micro.fp, matrix.micro.fn]
    with refused(("2×2", "predicted=None")):
        result.examples(truth=0, predicted=1)


def test_a_confidence_ranks_examples_and_is_calibrated_but_gives_no_curve():
    result = evaluate(
        list("aab"), list("bbb"), confidence=[0.6, 0.9, 0.9], ids=list("xyz"), labels=list("abc")
    )
    assert result.examples(truth="a", predicted="b")["sample"].tolist() == ["y", "x"]
    assert result.calibration().ece == close((0.6 + 2 * 0.4) / 3)
    assert result.summary == {}
    with refused(("confidence", "y_score=")):
        result.curve("a")


def test_calibration_among_more_classes_judges_the_best_score():
    result = evaluate([0, 2], y_score=[[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]])
    assert result.calibration().ece == close(0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_slice_equals_a_fresh_evaluation(kind):
    for seed in range(6):
        task, result = from_scores(seed, kind, beta=2)
        mask = np.random.default_rng(seed).random(len(task["y_true"])) < 0.4
        mask[0] = True
        fresh = evaluate(**rows_of(task, mask), labels=result.labels, beta=2)
        assert_same(figures(fresh), figures(result.slice(mask)))
        assert_same(figures(fresh), figures(result.slice(np.flatnonzero(mask))))
        assert_same(figures(fresh), figures(result.group_by(mask)[True]))


def test_slices_and_groups_go_by_id():
    result = evaluate([0, 1, 1], [0, 1, 0], ids=[30, 10, 20])
    assert result.slice([20, 10]).slice([20]).outcomes()["outcome"].tolist() == ["confused"]
    groups = result.group_by({10: "day", 30: "day", 99: "night"})
    assert {name: group.confusion().accuracy for name, group in groups.items()} == {
        "day": 1,
        None: 0,
    }
    assert list(result.group_by(lambda sample: sample > 15)) == [True, False]
    assert list(result.group_by([math.nan, 1.0, math.nan])) == [None, 1.0]
    for rows, facts in (([0], "sample 0"), ([True], ("1 value", "3")), ([], "no sample")):
        with refused(facts):
            result.slice(rows)


@pytest.mark.parametrize("kind", KINDS)
def test_a_resample_equals_evaluating_the_repeated_samples(kind):
    for seed in range(6):
        task, result = from_scores(seed, kind, beta=2)
        rows = len(task["y_true"])
        drawn = np.random.default_rng(seed).integers(rows, size=rows)
        fresh = evaluate(**rows_of(task, drawn), labels=result.labels, beta=2).to_dict()
        whole = fresh["classes"][1] if kind == "binary" else fresh["micro"]
        overall = whole | fresh["summary"] | {"accuracy": fresh["accuracy"]}
        overall |= {f"macro.{name}": value for name, value in fresh["macro"].items()}
        resampler = result._resampler()
        measured = resampler.measure(np.bincount(drawn, minlength=rows))
        for (metric, label), value in zip(resampler.metrics, measured, strict=True):
            expected = (overall if label is None else fresh["classes"][label])[metric]
            assert value == close(math.nan if expected is None else expected), (metric, label)


def test_intervals_from_counts_have_the_binomial_width():
    accuracy = evaluate([[400, 100], [100, 400]], matrix=True).intervals(resamples=400)[0]
    assert (accuracy["metric"], accuracy["value"]) == ("accuracy", 0.8)
    expected = 2 * 1.96 * math.sqrt(0.8 * 0.2 / 1000)
    assert accuracy["high"] - accuracy["low"] == pytest.approx(expected, rel=0.15)


def test_counts_alone_say_what_they_lack():
    result = evaluate([[4, 1], [1, 4]], matrix=True)
    assert result.confusion(zero_division=1).accuracy == 0.8
    for attempt in (result.outcomes, result.curve, result.calibration, lambda: result.at(0.5)):
        with refused(("counts", "scores=")):
            attempt()


def test_comparing_a_model_with_scores_to_one_without():
    truth = np.arange(200) % 2
    worse = np.where(np.arange(200) < 60, 1 - truth, truth)
    comparison = hm.compare(evaluate(truth, worse), evaluate(truth, y_score=truth), resamples=50)
    first = comparison.differences[0]
    assert (first["metric"], first["value"]) == ("accuracy", close(0.3))
    assert comparison.fixed()["sample"].tolist() == list(range(60))


def test_counting_in_blocks_loses_no_row(monkeypatch):
    task = random_task(1, "multiclass", complete=True)
    expected = evaluate(**task).to_dict()
    monkeypatch.setattr(samples, "_BLOCK_ROWS", 3)
    assert_same(expected, evaluate(**task).to_dict())


def test_intervals_stay_the_positive_class_s_with_a_threshold_per_class():
    task, _ = from_scores(0, "binary")
    other = np.random.default_rng(0).random(len(task["y_true"]))
    result = evaluate(task["y_true"], y_score=np.c_[other, task["y_score"]], score={0: 0.3, 1: 0.6})
    rows = result.intervals(resamples=20)
    values = {row["metric"]: row["value"] for row in rows if row["class"] is None}
    expected = result.summary | {"precision": result.confusion()[1].precision}
    assert {name: values[name] for name in expected} == close(expected)


def test_values_that_would_pair_with_the_wrong_samples_are_refused():
    result = evaluate([0, 1, 1], [0, 1, 0], ids=list("abc"))
    sites = pd.Series({"c": "x", "b": "y", "a": "y"})
    for attempt in (lambda: result.group_by(sites), lambda: result.slice(sites == "x")):
        with refused(("index", "ids")):
            attempt()
    for groups in (sites.to_dict(), sites.sort_index()):
        assert result.group_by(groups)["x"].outcomes()["sample"].tolist() == ["c"]
    with refused("mask"):
        evaluate([0, 1, 1], [0, 1, 0]).slice([0, 1, 1])


def test_an_accumulator_s_samples_do_not_pair_with_the_order_of_arrival():
    named, numbered = hm.ClassificationAccumulator(), hm.ClassificationAccumulator()
    named.update(targets=[0, 1], predictions=[0, 0], ids=["b", "a"])
    numbered.update(targets=[0, 1], predictions=[0, 0], ids=[1, 0])
    with refused(("accumulator", "id")):
        named.compute().group_by(["x", "y"])
    assert named.compute().group_by({"b": "x"})["x"].confusion().accuracy == 1
    assert numbered.compute().group_by(["y", "x"])["x"].confusion().accuracy == 1


def test_groups_go_by_value():
    result = evaluate([0, 1, 1], [0, 1, 0])
    assert list(result.group_by(["nan", None, math.nan])) == ["nan", None]
    with refused(("group", "[1]")):
        result.group_by([[1], [1], [2]])


@pytest.mark.slow
def test_groups_may_be_tensors():
    result = evaluate([0, 1, 1], [0, 1, 0])
    groups = result.group_by(list(pytest.importorskip("torch").tensor([7, 8, 7])))
    assert {name: group.confusion().total for name, group in groups.items()} == {7: 2, 8: 1}


def test_options_may_be_numpy_numbers():
    result = evaluate([0, 1, 1], y_score=[0.2, 0.4, 0.9])
    assert len(result.calibration(bins=np.int64(4)).counts) == 4
    assert result.confusion(1, zero_division=np.float32("nan")).macro.precision == close(1 / 3)
    comparison = hm.compare(result, result, resamples=np.int64(20), seed=np.int64(3))
    assert json.loads(json.dumps(comparison.to_dict()))["settings"]["seed"] == 3
    with refused("must be a number"):
        result.curve().at(math.nan)
