import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hitmiss as hm
from tests.classification.helpers import refused

evaluate = hm.evaluate_classification


def near(value):
    return pytest.approx(value, abs=5e-5)


def labels_of(counts):
    truth, predicted = np.indices(np.shape(counts)).reshape(2, -1)
    return np.repeat(truth, np.ravel(counts)), np.repeat(predicted, np.ravel(counts))


def both_ways(counts):
    ready_made = evaluate(hm.ConfusionMatrix(counts))
    return [evaluate(*labels_of(counts)).confusion(), ready_made.confusion()]


@pytest.mark.parametrize("matrix", both_ways([[50, 10], [5, 100]]))
def test_a_binary_matrix(matrix):
    rates = matrix[0]
    assert (rates.precision, rates.recall, matrix.accuracy) == (50 / 55, 50 / 60, 150 / 165)
    assert matrix.error_rate == near(0.0909)
    assert [rates.f_score(beta) for beta in (1, 2, 0.5)] == near([0.8696, 0.8475, 0.8929])


@pytest.mark.parametrize("matrix", both_ways([[50, 2, 1], [10, 45, 5], [0, 3, 47]]))
def test_three_classes(matrix):
    assert [matrix[label].precision for label in range(3)] == near([0.8333, 0.9, 0.8868])
    assert [matrix[label].recall for label in range(3)] == near([0.9434, 0.75, 0.94])
    macro, micro = matrix.macro, matrix.micro
    assert (macro.precision, macro.recall, macro.f1) == near((0.8734, 0.8778, 0.8719))
    assert {matrix.accuracy, micro.precision, micro.recall, micro.f1} == {142 / 163}


def test_macro_f1_is_the_mean_of_the_f1_values():
    matrix = evaluate([0, 1, 2, 2, 0, 1, 0, 1, 2, 1], [0, 2, 2, 2, 0, 0, 0, 1, 2, 1]).confusion()
    assert matrix.counts.tolist() == [[3, 0, 0], [1, 2, 1], [0, 0, 3]]
    macro = matrix.macro
    assert (macro.precision, macro.recall, macro.f1) == near((0.8333, 0.8333, 0.7937))
    assert matrix.micro.f1 == 0.8


def test_rows_may_be_the_predictions():
    counts, labels = [[10, 1, 2], [3, 8, 1], [0, 2, 9]], ["cat", "dog", "pig"]
    cat = evaluate(counts, matrix=True, rows="predicted", labels=labels).confusion()["cat"]
    assert (cat.tp, cat.fp, cat.precision) == (10, 3, 10 / 13)


@pytest.mark.parametrize(("positives", "f1"), [(60, 0.75), (5, 0.0952)])
def test_always_answering_positive(positives, f1):
    matrix = evaluate([1] * positives + [0] * (100 - positives), [1] * 100).confusion()
    assert (matrix[1].recall, matrix[1].precision, matrix[1].f1) == (1, positives / 100, near(f1))
    assert matrix.baseline_accuracy == max(positives, 100 - positives) / 100


def test_a_class_that_is_never_predicted():
    result = evaluate([1, 1, 0], [0, 0, 0])
    rates = result.confusion()[1]
    assert math.isnan(rates.precision)
    assert (rates.recall, rates.f1) == (0, 0)
    assert result.to_dict()["classes"][1]["precision"] is None


def test_listed_labels_keep_their_place_and_stay_out_of_averages():
    matrix = evaluate(["a", "c"], ["a", "c"], labels=["a", "b", "c"]).confusion()
    assert matrix.counts.tolist() == np.diag([1, 0, 1]).tolist()
    assert (matrix.macro.f1, matrix.macro.classes) == (1, 2)


def test_tied_scores():
    assert evaluate([1, 0, 0, 0], y_score=[0.5] * 4).summary == {"roc_auc": 0.5, "ap": 0.25}


def test_a_scored_class_without_truth():
    scores = [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1]]
    result = evaluate(["a", "b"], y_score=scores, labels=["a", "b", "c"])
    assert [row["roc_auc"] for row in result.to_dict()["classes"]] == [1, 1, None]
    assert math.isnan(result.roc("c").auc)
    assert result.summary["roc_auc"] == 1


@pytest.mark.parametrize(
    ("arguments", "options", "facts"),
    [
        ((["a", "d"], ["a", "c"]), {"labels": ["a", "b", "c"]}, ("'d'", "index 1", "labels=")),
        ((["1", "2"], [1, 2]), {}, ("str ('1', '2')", "int (1, 2)", "names=")),
        (([1, "1"], [1, 1]), {}, "(1, '1')"),
        ((["a", None], ["a", "a"]), {}, ("y_true, index 1", "missing")),
        (([0, 1], [0, math.nan]), {}, ("y_pred, index 1", "missing")),
        (([0, 1], pd.Series([0, None], dtype="Int64")), {}, ("y_pred, index 1", "missing")),
        ((pl.Series(["a", None]), ["a", "a"]), {}, ("y_true, index 1", "missing")),
        (([0, 1], np.ma.array([0, 1], mask=[0, 1])), {}, ("y_pred, index 1", "missing")),
        (([0, 1], [0.2, 0.9]), {}, ("y_pred, index 0", "0.2", "scores")),
        (([0, 1], ["0.2", "0.9"]), {}, ("'0.2'", "y_score=")),
        ((["0.1", "0.7"], ["0.2", "0.9"]), {}, ("'0.2'", "y_score=")),
        (([0, 1], [[0.2, 0.8], [0.9, 0.1]]), {}, ("y_pred, index 0", "y_score=")),
        (([0, 1, 1], [0, 1]), {}, ("y_true", "3 rows", "y_pred", "index 2")),
        (([0, 1],), {"y_score": [0.1, math.nan]}, ("y_score, index 1", "NaN")),
        (([0, 1],), {"y_score": [[0, 1], [math.inf, 0]]}, ("y_score, index 1", "infinite")),
        (([0, 1],), {"y_score": [[0.1], [0.2, 0.3]]}, ("y_score", "numbers")),
        (([0, 1], [0, 1]), {"sample_weight": [1, -2]}, ("sample_weight, index 1", "-2")),
        (([0, 1], [0, 1]), {"sample_weight": [0, 0]}, ("weights", " 0")),
        (([0, 1], [0, 1]), {"sample_weight": [1]}, ("sample_weight", "index 1")),
        (([], []), {}, "no samples"),
        (([0, 1],), {}, ("predicted labels", "scores")),
        ((3, 3), {}, ("y_true", "int 3")),
        (([0, 1],), {"confidence": [0.9, 0.8]}, ("confidence", "y_score=")),
        ((["a", "b"],), {"y_score": [0.1, 0.9]}, "positive="),
        (([0, 1, 2], [0, 1, 1]), {"y_score": [0.1, 0.9, 0.5]}, "confidence="),
        ((["a", "b"], ["a", "b"]), {"positive": "c"}, ("'c'", "'a', 'b'", "labels=")),
        ((["a", "b"],), {"y_score": np.eye(3)[:2]}, ("3 columns", "2 classes", "labels=")),
        (([0, 5],), {"y_score": np.eye(3)[:2]}, ("3 columns", "0, 5")),
        (([0, 1], [0, 1]), {"labels": [0, 1, 1]}, ("labels=", "0, 1, 1")),
        (([1, 2], [1, 2]), {"names": ["cat", "dog"]}, ("label 2", "names=", "from 0")),
        ((np.eye(2), [0, 1]), {}, "single_label=True"),
        ((np.eye(2), np.eye(3)[:2]), {}, ("2 columns", " 3")),
        (([[0], [0, 1]], [[0], [1]]), {}, ("y_true", "set")),
        (([0, 1], [0, 1]), {"score": 0.5}, "y_score="),
        (([0, 1], [0, 1]), {"truth_column": "y"}, ("truth_column", "arrays")),
        (([0, 1], [0, 1]), {"rows": "truth"}, "matrix=True"),
        ((hm.ConfusionMatrix([[1, 1], [1, 0]], background=True),), {}, "background"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, facts):
    with refused(facts):
        evaluate(*arguments, **options)


def test_a_label_per_row_is_refused():
    with refused(("200,000", "100,000")):
        evaluate(np.zeros(200_000), np.arange(200_000))


@pytest.mark.parametrize("values", [[2, 7, 7], ["猫", "狗", "狗"], [False, True, True]])
@pytest.mark.parametrize(
    "container",
    [
        tuple,
        iter,
        np.array,
        lambda values: np.array(values)[:, None],
        pd.Series,
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.Series(values).convert_dtypes(),
        pd.DataFrame,
        pl.Series,
        pl.DataFrame,
    ],
)
def test_containers(values, container):
    predicted = [values[0], values[0], values[1]]
    result = evaluate(container(values), container(predicted))
    assert result.to_dict() == evaluate(values, predicted).to_dict()
    assert result.confusion()[values[1]].recall == 0.5


@pytest.mark.slow
def test_tensors():
    torch = pytest.importorskip("torch")
    scores = torch.tensor([[0.75, 0.25], [0.5, 1.0], [1.0, 0.0]], requires_grad=True)
    expected = evaluate([0, 1, 1], y_score=scores.tolist()).to_dict()
    truth = torch.tensor([0, 1, 1])
    assert evaluate(truth, y_score=scores.bfloat16()).to_dict() == expected
    assert evaluate(list(truth), y_score=list(scores)).to_dict() == expected


def test_a_result_is_apart_from_the_callers_arrays():
    truth, scores = np.array([0, 1, 1], np.int8), np.array([0.9, 0.2, 0.7])
    result = evaluate(truth, y_score=scores)
    expected = evaluate(truth.copy(), y_score=scores.copy()).to_dict()
    assert scores.tolist() == [0.9, 0.2, 0.7]
    truth[:], scores[:] = 0, 0
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict() == expected


def test_booleans_and_numbers_are_one_class():
    result = evaluate([0, 1, 1], np.array([0.2, 0.9, 0.1]) > 0.5)
    assert list(map(str, result.labels)) == ["0", "1"]
    assert result.confusion().counts.tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("truth", "positive", "labels"),
    [
        ([0, 0], None, [0, 1]),
        ([1, 1], None, [0, 1]),
        ([True, True], None, [False, True]),
        (["ham", "ham"], "spam", ["ham", "spam"]),
        (["spam", "spam"], "spam", ["not spam", "spam"]),
    ],
)
def test_one_score_column_with_one_class_in_the_truth(truth, positive, labels):
    result = evaluate(truth, y_score=[0.2, 0.9], positive=positive)
    assert (result.labels, result.positive) == (labels, labels[1])
    assert result.confusion().accuracy == 0.5
    assert math.isnan(result.summary["roc_auc"])


def test_the_positive_class_may_sort_first():
    result = evaluate(["bad", "good", "bad"], y_score=[0.9, 0.1, 0.4], positive="bad")
    assert result.confusion().counts.tolist() == [[1, 1], [0, 1]]
    assert result.summary["roc_auc"] == 1
    assert [row["threshold"] for row in result.to_dict()["classes"]] == [0.5, None]


@pytest.mark.parametrize("header", ["{}", "p_{}", "Prob({})", "{}_score"])
def test_columns_of_scores_go_by_their_names(header):
    scores = pd.DataFrame([[0.1, 0.2, 0.7], [0.1, 0.8, 0.1]])
    scores.columns = [header.format(name) for name in ("pig", "cow", "CAT")]
    result = evaluate(["CAT", "cow"], y_score=scores)
    assert (result.labels, result.confusion().accuracy) == (["pig", "cow", "CAT"], 1)
    ordered = evaluate(["CAT", "cow"], y_score=scores, labels=["CAT", "cow", "pig"])
    assert ordered.confusion().counts.diagonal().tolist() == [1, 1, 0]


def test_named_columns_must_cover_the_classes():
    with refused(("'cat', 'cow'", "'dog'")):
        evaluate(["cat", "dog"], y_score=pd.DataFrame({"cat": [1, 0], "cow": [0, 1]}))


def test_names_join_ids_with_text_and_tell_twins_apart():
    result = evaluate([0, 1, 2], ["cat", "crane (id 1)", "cat"], names=["cat", "crane", "crane"])
    assert result.labels == ["cat", "crane (id 1)", "crane (id 2)"]
    assert result.confusion().counts.diagonal().tolist() == [1, 1, 0]
    by_name = evaluate(["dog", "cat"], y_score=np.eye(2), names=["dog", "cat"], positive="cat")
    assert (by_name.confusion().accuracy, by_name.positive) == (1, "cat")


def test_forms_of_several_labels():
    truth, predicted = [{"a", "b"}, set(), {"b"}], [["a"], ["c"], ["b", "c"]]
    flags = [[1, 1, 0], [0, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 0, 1], [0, 1, 1]]
    expected = evaluate(*flags, labels=["a", "b", "c"]).to_dict()
    assert evaluate(truth, predicted).to_dict() == expected
    frames = [pd.DataFrame(side, columns=list("abc")) for side in flags]
    assert evaluate(frames[0], frames[1][["c", "a", "b"]]).to_dict() == expected
    assert evaluate(flags[0], y_score=np.array(flags[1]) / 2).confusion().counts.tolist() == [
        [[2, 0], [0, 1]],
        [[1, 0], [1, 1]],
        [[1, 2], [0, 0]],
    ]


@pytest.mark.slow
def test_many_classes_need_no_dense_matrix():
    truth = np.arange(42_000) // 2
    predicted = np.roll(truth, 1)
    tracemalloc.start()
    matrix = evaluate(truth, predicted).confusion()
    figures = matrix.accuracy, matrix.macro.f1, len(matrix.confusions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert figures == (0.5, 0.5, 21_000)
    assert peak < 30e6


def test_sets_of_labels_take_their_columns_from_the_names():
    names, scores = ["a", "b", "c"], [[0.9, 0.1, 0.1], [0.1, 0.9, 0.1]]
    for predictions in ({"y_pred": [{0}, {1}]}, {"y_score": scores}):
        matrix = hm.evaluate_classification([{"a"}, {"c"}], **predictions, names=names).confusion()
        assert (matrix["a"].tp, matrix["b"].fp, matrix["c"].fn) == (1, 1, 1)


@pytest.mark.parametrize(
    ("predicted", "options", "facts"),
    [
        ([{"a"}, {"b"}], {}, ("int (0, 1)", "str ('a', 'b')")),
        ([[1, 0], [0, 1]], {}, ("y_pred", "0 and 1")),
        ([{0}, {1}], {"names": {5: "a", 6: "b"}}, ("label 0", "index 0", "names=")),
        ([{0, 1}, {2}], {"labels": [0, 1]}, ("label 2", "index 1", "labels=")),
    ],
)
def test_sets_of_labels_that_do_not_fit_are_refused(predicted, options, facts):
    with refused(facts):
        hm.evaluate_classification([{0}, {1}], predicted, **options)


def test_a_named_column_of_labels_never_stands_for_another_class():
    truth = pd.DataFrame({"cat": [1, 0], "dog": [0, 1]})
    with refused(("'cat'", "'dog', 'bird'")):
        hm.evaluate_classification(truth, [[1, 0], [0, 1]], labels=["dog", "bird"])


def test_series_may_hold_a_list_per_sample():
    scored = hm.evaluate_classification([1, 0], y_score=pl.Series([[0.1, 0.9], [0.2, 0.8]]))
    assert scored.confusion().counts.tolist() == [[0, 1], [0, 1]]
    truth = pd.Series([np.array(["a", "b"]), np.array(["a"])])
    tags = hm.evaluate_classification(truth, pl.Series([["a"], ["a", "b"]])).confusion()
    assert (tags["a"].tp, tags["b"].fp, tags["b"].fn) == (2, 1, 1)


def test_labels_order_a_ready_made_matrix():
    matrix = hm.ConfusionMatrix([[1, 2], [3, 4]], ["a", "b"])
    result = hm.evaluate_classification(matrix, labels=["b", "c", "a"])
    assert result.labels == ["b", "c", "a"]
    assert result.confusion().counts.tolist() == [[4, 0, 3], [0, 0, 0], [2, 0, 1]]
