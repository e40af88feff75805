"""Each option that reshapes the labels gives what the same data gives when edited by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from tests.classification.helpers import (
    assert_same,
    codes,
    figures,
    refused,
    stopped,
)

evaluate = hm.evaluate_classification

RANDOM = np.random.default_rng(0)
NAMES = np.array(["bus", "car", "cat", "dog"])
TRUTH = RANDOM.integers(0, 4, 60)
SCORES = RANDOM.dirichlet(np.ones(4), 60) / 2 + np.eye(4)[TRUTH] * RANDOM.random((60, 1)) / 2
GUESS = SCORES.argmax(axis=1)
MARKED = np.where(np.arange(60) % 4 == 1, -100, TRUTH)
VEHICLES = {"bus": "vehicle", "car": "vehicle", "cat": None}


def same(first, second):
    assert_same(*(figures(result) | {"inputs": None} for result in (first, second)))


@pytest.mark.parametrize("label", [-100, "-100"])
def test_ignored_samples_are_gone(label):
    kept = MARKED != -100
    result = evaluate(MARKED, np.where(kept, GUESS, -100), SCORES, ignore_label=label)
    same(result, evaluate(TRUTH[kept], GUESS[kept], SCORES[kept]))
    assert (result.to_dict()["settings"]["ignore_label"], codes(result)) == ("-100", [])
    assert result.to_dict()["inputs"] == {"samples": 45, "ignored": 15}


def test_the_other_samples_keep_their_rows():
    result, kept = evaluate(MARKED, GUESS, ignore_label=-100), MARKED != -100
    assert result.outcomes()["sample"].tolist() == np.flatnonzero(kept).tolist()
    early = np.arange(60) < 8
    by_mask, by_rows = result.slice(early), result.slice(range(8))
    for part in (by_mask, by_rows, result.group_by(early)[True], result.slice(early[kept])):
        assert part.outcomes()["sample"].tolist() == [0, 2, 3, 4, 6, 7]
    with refused(("slice", "left out")):
        result.slice([1, 5])


@pytest.mark.parametrize("given", [{"y_true": NAMES[TRUTH]}, {"y_true": TRUTH, "names": NAMES}])
def test_an_ignored_class_keeps_its_scores_and_is_still_a_wrong_answer(given):
    kept = TRUTH != 1
    expected = evaluate(NAMES[TRUTH[kept]], y_score=SCORES[kept], labels=NAMES)
    same(evaluate(**given, y_score=SCORES, ignore_label="car"), expected)


def test_a_mark_never_takes_the_column_of_an_absent_class():
    result = evaluate([0, 1, -100], y_score=np.eye(3), ignore_label=-100)
    assert (result.labels, result.confusion().accuracy) == ([0, 1, 2], 1)


def test_an_error_that_a_mark_causes_names_the_option():
    with refused(("4 columns", "ignore_label=255")):
        evaluate(np.where(MARKED < 0, 255, MARKED), y_score=SCORES)
    assert codes(evaluate(["a", "b"], ["a", "b"], ignore_label="unknown")) == ["unused-label"]


@pytest.mark.parametrize("guess", [None, GUESS, np.eye(4)[GUESS]])
def test_one_hot_rows(guess):
    result = evaluate(np.eye(4)[TRUTH], guess, SCORES, single_label=True)
    same(result, evaluate(TRUTH, y_score=SCORES))


def test_one_hot_columns_keep_their_names_and_order():
    truth = pd.DataFrame(np.eye(4)[TRUTH], columns=NAMES[::-1])
    expected = evaluate(TRUTH, y_score=SCORES, names=NAMES[::-1])
    same(evaluate(truth, y_score=SCORES, single_label=True), expected)


@pytest.mark.parametrize(
    ("truth", "separator"),
    [
        (["1 0", "", " 2  1"], " "),
        (["1,0", "", "2, 1"], ","),
        (["[1, 0]", "[]", "['2', '1']"], ","),
        (["1::0", "", "2::1::"], "::"),
    ],
)
def test_lists_of_labels(truth, separator):
    sets = [{0, 1}, set(), {1, 2}]
    same(evaluate(truth, [1, 3, 2], label_separator=separator), evaluate(sets, [{1}, {3}, {2}]))
    scores = SCORES[:3]
    expected = evaluate(sets, y_score=scores, labels=range(4))
    same(evaluate(truth, y_score=scores, label_separator=separator), expected)


def test_lists_without_the_option_name_it():
    with stopped("label-lists", ("'a b'", 'label_separator=" "')):
        evaluate(["a", "b", "a b"], ["a", "b", "a"])
    assert codes(evaluate(["stop sign", "stop", "go"], ["stop sign", "stop", "go"])) == []


@pytest.mark.parametrize(
    "given",
    [
        {"y_true": NAMES[TRUTH], "y_score": SCORES},
        {"y_true": TRUTH, "y_score": SCORES, "names": NAMES},
        {"y_true": NAMES[TRUTH], "y_score": pd.DataFrame(SCORES, columns=NAMES).add_prefix("p_")},
    ],
)
def test_merged_scores_add_up_and_dropped_samples_go(given):
    kept = TRUTH != 2
    scores = np.c_[SCORES[:, 0] + SCORES[:, 1], SCORES[:, 3]][kept]
    truth = np.where(TRUTH == 3, "dog", "vehicle")[kept]
    result = evaluate(**given, class_map=VEHICLES)
    same(result, evaluate(truth, y_score=scores, labels=["vehicle", "dog"]))
    assert result.to_dict()["settings"]["class_map"] == VEHICLES


def test_answering_with_a_dropped_class_is_an_error():
    result = evaluate(["bus", "cat", "dog"], ["car", "cat", "cat"], class_map=VEHICLES)
    same(result, evaluate(["vehicle", "dog"], ["vehicle", "cat"]))


def test_a_model_with_other_classes():
    truth, coarse = np.where(TRUTH < 2, "vehicle", "pet"), ["vehicle", "vehicle", "pet", "pet"]
    scores = np.c_[SCORES[:, :2].sum(axis=1), SCORES[:, 2:].sum(axis=1)]
    expected = evaluate(truth, np.take(coarse, GUESS), scores, labels=["vehicle", "pet"])
    same(evaluate(truth, GUESS, SCORES, class_map=dict(enumerate(coarse))), expected)
    by_name = dict(zip(NAMES, coarse, strict=True))
    same(evaluate(truth, GUESS, SCORES, names=NAMES, class_map=by_name), expected)


def test_a_map_is_applied_once_and_the_positive_class_follows_it():
    result = evaluate([0, 1, 1], y_score=[0.2, 0.9, 0.4], class_map={0: 1, 1: 0})
    same(result, evaluate([1, 0, 0], y_score=[0.2, 0.9, 0.4], positive=0))


def test_of_several_labels_a_merged_one_has_the_best_score():
    truth, scores = SCORES > 0.3, SCORES - 1
    result = evaluate(truth, y_score=scores, names=NAMES, class_map=VEHICLES)
    by_hand = (np.c_[side[:, :2].max(axis=1), side[:, 3]] for side in (truth, scores))
    same(result, evaluate(next(by_hand), y_score=next(by_hand), labels=["vehicle", "dog"]))


def test_logits_are_added_only_after_their_softmax():
    shares = SCORES / SCORES.sum(axis=1, keepdims=True)
    expected = evaluate(TRUTH, y_score=shares, class_map={0: 1})
    same(evaluate(TRUTH, y_score=np.log(SCORES), class_map={0: 1}), expected)
    with stopped("merged-scores", "raw_scores=True"):
        evaluate(TRUTH, y_score=np.log(SCORES), class_map={0: 1}, raw_scores=True)


@pytest.mark.parametrize("names", [None, NAMES])
@pytest.mark.parametrize(("guess", "scores"), [(GUESS, None), (None, SCORES), (GUESS, SCORES)])
def test_a_map_for_one_side_leaves_the_other_alone(guess, scores, names):
    expected, order = evaluate(TRUTH, guess, scores, names=names), np.array([2, 0, 3, 1])
    for own in (np.arange(4) + 1, order, np.array(list("wxyz"))):
        to_model = dict(zip(own.tolist(), range(4), strict=True))
        same(evaluate(own[TRUTH], guess, scores, names=names, truth_class_map=to_model), expected)
    guess = None if guess is None else np.argsort(order)[guess]
    scores = None if scores is None else scores[:, order]
    to_truth = dict(enumerate(order.tolist()))
    result = evaluate(TRUTH, guess, scores, labels=range(4), names=names, pred_class_map=to_truth)
    same(result, expected)
    assert result.to_dict()["settings"]["pred_class_map"]["0"] == "2"


def test_a_models_finer_classes_merge_into_the_truths():
    truth, coarse = np.where(TRUTH < 2, "vehicle", "pet"), ["vehicle", "vehicle", "pet", "pet"]
    scores = np.c_[SCORES[:, :2].sum(axis=1), SCORES[:, 2:].sum(axis=1)]
    expected = evaluate(truth, np.take(coarse, GUESS), scores, labels=["vehicle", "pet"])
    same(evaluate(truth, GUESS, SCORES, pred_class_map=dict(enumerate(coarse))), expected)
    by_name = dict(zip(NAMES, coarse, strict=True))
    same(evaluate(truth, GUESS, SCORES, names=NAMES, pred_class_map=by_name), expected)


def test_a_class_dropped_from_the_truth_keeps_its_column():
    expected = evaluate(NAMES[TRUTH], y_score=SCORES, ignore_label="car")
    same(evaluate(NAMES[TRUTH], y_score=SCORES, truth_class_map={"car": None}), expected)
    swapped = evaluate([0, 1, 2], [0, 1, 1], truth_class_map={1: None, 2: 1})
    assert swapped.confusion().counts.tolist() == [[1, 0], [0, 1]]


def test_each_sides_map_comes_before_the_shared_one():
    maps = {"truth_class_map": {"Bus": "bus"}, "pred_class_map": {"auto": "car"}}
    result = evaluate(
        ["Bus", "dog"], ["auto", "dog"], class_map=dict.fromkeys(("bus", "car"), "vehicle"), **maps
    )
    assert (result.labels, result.confusion().accuracy) == (["dog", "vehicle"], 1)


def test_one_sides_map_of_several_labels():
    truth, swap = SCORES > 0.3, {0: 1, 1: 0}
    expected = evaluate(truth, y_score=SCORES, labels=range(4))
    for side in ("truth_class_map", "pred_class_map"):
        given = [
            each[:, [1, 0, 2, 3]] if (side[0] == "t") == (each is truth) else each
            for each in (truth, SCORES)
        ]
        same(evaluate(given[0], y_score=given[1], labels=range(4), **{side: swap}), expected)


def test_one_sides_map_may_list_an_answer_that_was_never_given():
    assert evaluate([0, 1], [1, 1], pred_class_map={1: 0, 2: 1}).confusion().accuracy == 0.5
    state = hm.ClassificationAccumulator(pred_class_map={"tv": "monitor"})
    state.update(targets=["cat", "monitor"], predictions=["cat", "cat"])
    assert state.compute().confusion().accuracy == 0.5
    for keyword in ("truth_class_map", "pred_class_map"):
        with refused((keyword, "'cta'")):
            evaluate(["cat", "dog"], ["cat", "dog"], **{keyword: {"cta": "dog"}})


@pytest.mark.parametrize(
    ("arguments", "options", "facts"),
    [
        ([[0, 1], [0, 1]], {"class_map": {2: 0}}, ("class_map", " 2,")),
        ([[0, 1], [0, 1]], {"class_map": {0: None, 1: None}}, ("No sample", "class_map")),
        ([[0, 0], [0, 1]], {"ignore_label": 0}, ("No sample", "ignore_label")),
        (
            [[0, 1, 2], None, [0, 1, 1]],
            {"positive": 1, "class_map": {2: 1}},
            ("class_map", "1, 2", "positive="),
        ),
        ([np.eye(2), np.eye(2)], {"ignore_label": 0}, ("ignore_label=", "class_map=")),
        (
            [[[1, 0], [1, 1]], [0, 1]],
            {"single_label": True},
            ("index 1", "2 labels", "single_label=True"),
        ),
        ([[-1, 0, 5], [0, 0, 0]], {"ignore_label": -1, "labels": [0]}, ("label 5", "index 2")),
        ([["a c"], ["a"]], {"label_separator": " ", "labels": ["a"]}, ("'c'", "'a'")),
        ([["a"], ["a"]], {"label_separator": ""}, ("label_separator", "''")),
        (
            [["a"], ["a"]],
            {"label_separator": " ", "single_label": True},
            ("single_label", "label_separator"),
        ),
        ([np.eye(2)], {"matrix": True, "ignore_label": 0}, ("ignore_label", "matrix")),
    ],
)
def test_refusals(arguments, options, facts):
    with refused(facts):
        evaluate(*arguments, **options)


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        (MARKED, {"ignore_label": -100, "labels": range(4)}),
        (np.eye(4)[TRUTH], {"single_label": True}),
        ([f"{label} {label // 2}" for label in TRUTH], {"label_separator": " "}),
        (TRUTH, {"names": NAMES, "class_map": VEHICLES}),
        (TRUTH + 1, {"names": NAMES, "truth_class_map": {1: 0, 2: 1, 3: 2, 4: 3}}),
        (NAMES[TRUTH], {"pred_class_map": dict(enumerate(NAMES))}),
        (MARKED, {"beta": 2}),
        (MARKED, {"keep_unlabelled": True}),
    ],
)
def test_batches_give_the_same(truth, options):
    first, second = (hm.ClassificationAccumulator(**options) for _ in range(2))
    for state, rows in ((first, slice(1)), (first, slice(1, 2)), (second, slice(2, None))):
        state.update(targets=truth[rows], predictions=GUESS[rows])
    first.merge(pickle.loads(pickle.dumps(second)))
    assert_same(first.compute().to_dict(), evaluate(truth, GUESS, **options).to_dict())
    with refused("accumulators"):
        first.merge(hm.ClassificationAccumulator())


def test_masks_are_not_taken_for_labels_in_silence():
    disc = np.hypot(*np.mgrid[-20:20, -16:16]) < 12
    with stopped("masks-as-labels", "evaluate_segmentation"):
        evaluate(disc, np.roll(disc, 2, axis=0))
    assert codes(evaluate(disc, disc, multi_label=True)) == []
    for masks in (disc * 3, np.array([disc, disc])):
        with refused("evaluate_segmentation"):
            evaluate(masks, masks)
    sorted_tags = np.repeat(RANDOM.random((4, 32)) < 0.3, 10, axis=0)
    assert codes(evaluate(sorted_tags, sorted_tags)) == []


def test_spellings_of_one_class():
    result = evaluate(["caf\u00e9", "cafe\u0301", "tea"], ["cafe\u0301", "caf\u00e9", "tea"])
    assert (result.labels, result.confusion().accuracy) == (["caf\u00e9", "tea"], 1)
    assert codes(evaluate(["cat", "Cat", "dog"], ["cat", "cat", "dog"])) == ["class-spelling"]
    lists = evaluate(["caf\u00e9 7", "Tea"], ["cafe\u0301", "tea"], label_separator=" ")
    assert (lists.labels, codes(lists)) == ([7, "Tea", "caf\u00e9", "tea"], ["class-spelling"])


def test_a_slice_does_not_repeat_the_warnings_of_the_whole():
    result = evaluate(TRUTH, GUESS, ignore_label="unknown")
    assert (codes(result), codes(result.slice([0, 2]))) == (["unused-label"], [])


def test_slices_and_groups_find_samples_by_file_name():
    result = evaluate([0, 1, 1], [0, 1, 0], ids=["val/a.jpg", "val/b.jpg", "val/c.jpg"])
    assert result.slice(["a", "D:\\data\\val\\b.JPG"]).confusion().accuracy == 1
    groups = result.group_by({"a.png": "x", "c.png": "x", "d.png": "y"})
    assert {name: len(group.outcomes()) for name, group in groups.items()} == {"x": 2, None: 1}
