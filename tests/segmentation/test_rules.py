"""What a map's values mean: names, the ignore label, black-and-white masks and the class map."""

import math

import numpy as np
import pytest

import hitmiss as hm
from hitmiss import evaluate_segmentation as evaluate
from tests.classification.helpers import assert_mentions, refused
from tests.segmentation.helpers import codes, counts

MASK, SAID = np.array([[0, 0, 0, 1, 1]]), np.array([[0, 0, 1, 1, 0]])


def test_a_predicted_ignore_label_is_a_miss_and_nobodys_false_positive():
    result = evaluate([[0, 1, 1, 2, 255]], [[0, 1, 255, 2, 9]], ignore_label=255)
    assert result.labels == [0, 1, 2]
    assert counts(result) == [[1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]]
    assert result.examples(truth=1, predicted=None)["count"].tolist() == [1]
    inputs = result.to_dict()["inputs"]
    assert (inputs["pixels"], inputs["ignored_pixels"], inputs["missed_pixels"]) == (4, 1, 1)
    assert not result.warnings


def test_the_means_say_which_classes_they_cover():
    result = evaluate([[0, 0, 1, 1]], [[0, 2, 1, 1]], names=["a", "b", "c", "d"])
    assert result.summary["miou"] == (0.5 + 1 + 0) / 3
    assert result.summary["mean_accuracy"] == (0.5 + 1) / 2
    assert math.isnan(result.per_class()["iou"][3])
    assert_mentions(" ".join(str(result).split()), ("3 of 4", "truth: 2"))


@pytest.mark.parametrize(("true_white", "said_white"), [(255, 255), (255, 1), (1, 255)])
@pytest.mark.parametrize(
    ("names", "labels"),
    [(None, [0, 1]), (["sea", "ship"], ["sea", "ship"]), ({0: "a", 255: "b"}, ["a", "b"])],
)
def test_black_and_white_masks_keep_their_foreground(true_white, said_white, names, labels):
    result = evaluate(MASK * true_white, SAID * said_white, names=names)
    assert (result.labels, counts(result)) == (labels, [[2, 1], [1, 1]])
    assert not result.warnings
    assert "black and white" in str(result)
    is_white_left_out = result.to_dict()["settings"]["ignore_label"] == 255
    assert is_white_left_out == (true_white == 1 and not isinstance(names, dict))


@pytest.mark.parametrize(
    "options",
    [{"ignore_label": 255}, {"names": {0: "a", 255: "void"}}, {"class_map": {255: None}}],
)
def test_an_option_can_say_that_white_is_left_out(options):
    result = evaluate(MASK * 255, SAID * 255, **options)
    assert (counts(result), codes(result)) == ([[2, 1], [0, 0]], [])


def test_black_and_white_is_decided_once_for_all_batches():
    state = hm.SegmentationAccumulator()
    state.update(targets=[[0, 255]], predictions=[[0, 0]])
    assert counts(state.compute()) == [[1, 0], [1, 0]]
    state.update(targets=[[1, 1]], predictions=[[1, 0]])
    assert (counts(state.compute()), codes(state.compute())) == ([[1, 0], [1, 1]], [])


@pytest.mark.parametrize(
    "options",
    [{"ignore_label": None}, {"ignore_label": "None"}, {"names": {0: "a", 128: "b", 255: "c"}}],
)
def test_255_can_be_a_class(options):
    result = evaluate([[0, 128, 255]], [[0, 128, 255]], **options)
    assert (counts(result), codes(result)) == (np.eye(3).tolist(), [])


@pytest.mark.parametrize("values", [[0, 85, 170, 255], [0, 60, 120, 255], [0, 254, 256, 255]])
def test_255_is_a_class_among_grey_levels_or_higher_numbers(values):
    truth = np.array([values]).repeat(9, 0).repeat(9, 1)
    said = np.where(truth == 255, 0, truth) if values[1] != 60 else truth
    result = evaluate(truth, said)
    assert result.summary["miou"] == (1 if values[1] == 60 else 0.625)
    assert (result.to_dict()["settings"]["ignore_label"], codes(result)) == (None, [])
    assert evaluate(truth, said, ignore_label=255).summary["miou"] == 1


@pytest.mark.parametrize("values", [[0, 1, 255], [0, 20, 255], [0, 7, 26, 255], [96, 97, 168, 255]])
def test_255_is_left_out_among_class_numbers(values):
    truth = np.full((40, 40), 255)
    truth[:20], truth[5, : len(values)], truth[9] = values[0], values, values[1]
    result = evaluate(truth, np.where(truth == 255, values[1], truth))
    assert (result.labels, result.summary["miou"]) == (values[:-1], 1)


@pytest.mark.parametrize("given", ["254, 255", "255，edge", [254, 255], np.array([255, 254])])
def test_several_ignore_labels(given):
    result = evaluate(
        [[0, 1, 254, 255]], [[0, 1, 1, 0]], ignore_label=given, names={0: "a", 1: "b", 254: "edge"}
    )
    assert counts(result) == [[1, 0], [0, 1]]
    assert result.to_dict()["settings"]["ignore_label"] == [254, 255]


def test_what_pytorch_and_labelme_ignore_is_left_out():
    result = evaluate([[0, 1, -100]], [[0, 1, 1]])
    assert (counts(result), result.to_dict()["settings"]["ignore_label"]) == (
        [[1, 0], [0, 1]],
        [-100, 255],
    )
    result = evaluate([[0, 1, -1]], [[0, 1, 1]], names=["__ignore__", "_background_", "leaf"])
    assert (result.labels, counts(result)) == (["_background_", "leaf"], [[1, 0], [0, 1]])


def test_the_ignore_label_may_be_a_name():
    result = evaluate([[0, 1, 2]], [[1, 1, 0]], names=["edge", "a", "b"], ignore_label="edge")
    assert (result.labels, counts(result)) == (["a", "b"], [[1, 0, 0], [0, 0, 1], [0, 0, 0]])


def test_reduce_zero_label_changes_the_truth_only():
    truth, predicted = [[0, 1, 1, 2, 2, 3, 3, 255]], [[2, 0, 0, 1, 1, 2, 2, 0]]
    result = evaluate(truth, predicted, reduce_zero_label=True)
    assert (result.labels, counts(result)) == ([0, 1, 2], (2 * np.eye(3)).tolist())


@pytest.mark.parametrize("zero", [{}, {0: "unlabeled"}])
def test_names_that_count_from_one_drop_with_the_truth(zero):
    result = evaluate(
        [[0, 1, 2]], [[0, 0, 1]], names=zero | {1: "a", 2: "b"}, reduce_zero_label=True
    )
    assert (result.labels, counts(result)) == (["a", "b"], [[1, 0], [0, 1]])


def test_two_classes_that_swap_are_no_other_numbering():
    assert not evaluate([[0, 1, 2, 3, 4]], [[0, 1, 2, 4, 3]]).warnings


def test_the_class_map_merges_renames_and_drops():
    truth, predicted = [[0, 1, 2, 3, 0]], [[0, 2, 1, 0, 3]]
    class_map = {"car": "vehicle", 2: "vehicle", "sign": None}
    result = evaluate(truth, predicted, names=["road", "car", "bus", "sign"], class_map=class_map)
    assert result.labels == ["road", "vehicle"]
    assert counts(result) == [[1, 0, 1], [0, 2, 0], [0, 0, 0]]
    assert result.examples(truth="vehicle", predicted="vehicle")["count"].tolist() == [2]
    assert "dropped: sign" in str(result)


def test_each_side_has_a_class_map_of_its_own():
    truth, predicted = [[7, 8, 9, 255, 7]], [[1, 0, 0, 1, 255]]
    own = {
        "truth_class_map": {7: 0, 8: "b", 9: None, 11: 1},
        "pred_class_map": {0: 1, 1: 0, 255: 0},
    }
    result = evaluate(truth, predicted, names=["a", "b"], class_map={"b": "c"}, **own)
    assert (result.labels, counts(result)) == (["a", "c"], [[2, 0], [0, 1]])
    assert result.to_dict()["settings"]["pred_class_map"] == {"0": "1", "1": "0", "255": "0"}
    with refused(("truth_class_map", "'cat'")):
        evaluate(truth, predicted, truth_class_map={"cat": 1})


def test_an_accumulators_class_map_may_name_a_class_that_is_still_to_come():
    state = hm.SegmentationAccumulator(class_map={2: 1})
    state.update(targets=[[0, 1]], predictions=[[0, 1]])
    assert state.compute().summary["dice"] == 1


def test_the_class_map_can_lead_from_other_values_to_the_names():
    result = evaluate([[7, 8, 30]], [[7, 7, 8]], names=["a", "b"], class_map={7: 1, 8: 0, 30: None})
    assert (result.labels, counts(result)) == (["a", "b"], [[0, 1], [0, 1]])


def test_classes_of_one_name_stay_apart():
    assert evaluate([[0, 1]], [[0, 2]], names=["a", "b", "a"]).labels == ["a (0)", "b", "a (2)"]


@pytest.mark.parametrize(
    ("truth", "predicted", "options", "facts"),
    [
        (
            [0, 3],
            [0, 0],
            {"names": list("abc")},
            ("truth:", "value 3", "0, 1, 2", "reduce_zero_label"),
        ),
        ([0, 1], [0, 9], {"names": list("abc")}, ("predictions:", "value 9")),
        ([0, 5], [0, 0], {"names": list("abc"), "reduce_zero_label": True}, ("value 5", " 4")),
        ([0, 255], [0, 0], {"names": ["a"]}, ("truth:", "value 255", " 1")),
        ([0, -1], [0, 0], {}, ("value -1", "ignore_label=-1")),
        ([7, 7], [0, 0], {"ignore_label": 7}, ("Every pixel", "ignore_label=")),
        ([0], [0], {"ignore_label": 0.5}, ("ignore_label", "0.5")),
        ([0], [0], {"ignore_label": "1,x"}, ("ignore_label", "'x'")),
        (
            [0],
            [0],
            {"ignore_label": 0, "reduce_zero_label": True},
            ("reduce_zero_label", "ignore_label=0"),
        ),
        ([0], [0], {"class_map": {"cat": "pet"}}, ("class_map", "'cat'")),
        ([0], [0], {"names": {"n01": "cat"}}, ("names", "'n01'")),
    ],
)
def test_what_is_refused(truth, predicted, options, facts):
    with refused(facts):
        evaluate([truth], [predicted], **options)


def test_there_is_no_threshold():
    result = evaluate(MASK, SAID)
    for call in (result.at, result.confusion):
        with refused("threshold"):
            call(0.5)
    assert "F2" in str(result.at(beta=2))
