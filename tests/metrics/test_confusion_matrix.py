import math

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.metrics.thresholds import typed_threshold

BOXES = [[6, 1, 3], [0, 0, 0], [2, 1, 0]]


def test_either_orientation_gives_one_matrix():
    by_truth = hm.ConfusionMatrix(BOXES, ["cat", "dog"], background=True)
    turned = hm.ConfusionMatrix(
        np.transpose(BOXES), ["cat", "dog"], rows="predicted", background=True
    )
    assert turned.counts.tolist() == by_truth.counts.tolist() == BOXES
    cat = turned["cat"]
    assert (cat.tp, cat.fp, cat.fn, turned.accuracy) == (6, 2, 4, 6 / 13)


def test_boxes_have_no_true_negatives():
    matrix = hm.ConfusionMatrix(BOXES, ["cat", "dog"], background=True)
    undefined = matrix["cat"].tn, matrix["cat"].specificity, matrix.macro.specificity, matrix.mcc
    assert all(map(math.isnan, undefined))
    assert (matrix.macro.classes, matrix.macro.precision, matrix.micro.precision) == (1, 0.75, 0.6)
    with pytest.raises(hm.InputError, match=r"4.*background=False"):
        hm.ConfusionMatrix([[1, 2], [3, 4]], background=True)


@pytest.mark.parametrize(
    ("by", "shares"),
    [
        ("truth", [[0.6, 0.1, 0.3], [np.nan] * 3, [2 / 3, 1 / 3, np.nan]]),
        ("predicted", [[0.75, 0.5, 1], [0, 0, 0], [0.25, 0.5, np.nan]]),
        ("all", np.divide([[6, 1, 3], [0, 0, 0], [2, 1, np.nan]], 13)),
    ],
)
def test_normalizing(by, shares):
    np.testing.assert_allclose(hm.ConfusionMatrix(BOXES, background=True).normalized(by), shares)


@pytest.mark.parametrize(
    ("counts", "labels", "message"),
    [
        ([[1, 2, 3]], None, r"\(1, 3\)"),
        ([[1, -2], [3, 4]], None, "row 1, column 2"),
        ([[1, 2], [3, 4]], ["a"], r"2 labels.*1"),
        ([[1, 2], [3, 4]], ["a", "a"], "twice"),
        ([[1, 2], [3, 4]], {"a", "b"}, r"labels.*'a'"),
        ([[1, 2], [3]], None, "equal length"),
    ],
)
def test_bad_matrices_are_refused(counts, labels, message):
    with pytest.raises(hm.InputError, match=message):
        hm.ConfusionMatrix(counts, labels)


@pytest.mark.parametrize("scale", [1, 1e-9, -50, 1e12])
def test_a_typed_threshold_keeps_the_same_scores(scale):
    scores = np.random.default_rng(0).random(300) * scale
    scores = np.append(scores, np.nextafter(scores[:50], 0))
    for threshold in scores.tolist():
        typed = float(typed_threshold(threshold, scores))
        assert (scores >= typed).sum() == (scores >= threshold).sum()


def test_a_data_frame_s_edges_are_the_classes():
    pd = pytest.importorskip("pandas")
    truth, predicted = pd.Series([1, 1, 2]), pd.Series([1, 2, 2])
    table = pd.crosstab(truth, predicted)
    assert (hm.ConfusionMatrix(table).labels, hm.ConfusionMatrix(table)[1].recall) == ([1, 2], 0.5)
    captioned = table.rename(index="true {}".format, columns="predicted {}".format)
    assert hm.ConfusionMatrix(captioned, ["a", "b"])["a"].recall == 0.5
    for arguments, message in (
        ([pd.crosstab(truth, predicted + 1)], "reindex"),
        ([table[[2, 1]]], "reindex"),
        ([table, [2, 1]], r"2, 1.*1, 2"),
        ([pd.crosstab(truth, predicted, margins=True)], "'All'.*margins"),
    ):
        with pytest.raises(hm.InputError, match=message):
            hm.ConfusionMatrix(*arguments)


@pytest.mark.parametrize("scale", [1, 2.0**-600, 2.0**600])
def test_mcc_and_kappa_keep_their_digits_where_one_class_dominates(scale):
    matrix = hm.ConfusionMatrix(np.multiply([[10**9, 1], [1, 3]], scale))
    exact = (3 * 10**9 - 1) / (4 * (10**9 + 1))
    assert (matrix.mcc, matrix.kappa) == pytest.approx((exact, exact), rel=1e-13)


@pytest.mark.parametrize("seed", range(12))
def test_weighted_kappa_and_npv_equal_scikit_learns(seed):
    from sklearn.metrics import cohen_kappa_score, precision_score

    random = np.random.default_rng(seed)
    grades, weights = 2 + seed % 5, random.random(50) if seed % 2 else None
    truth = random.integers(0, grades, 50)
    guess = np.clip(truth + random.integers(-2, 2, 50), 0, grades)
    given = {"labels": range(grades + 2), "sample_weight": weights}
    result = hm.evaluate_classification(truth, guess, **given)
    for kind in ("linear", "quadratic"):
        expected = cohen_kappa_score(truth, guess, weights=kind, **given)
        assert result.to_dict()[f"{kind}_kappa"] == pytest.approx(expected, abs=1e-12)
    expected = precision_score(truth != 0, guess != 0, sample_weight=weights)
    assert result.confusion()[0].npv == pytest.approx(expected, abs=1e-12)
    assert result.to_dict()["classes"][0]["npv"] == result.confusion()[0].npv


def test_weighted_kappa_and_npv_may_be_undefined():
    boxes = hm.ConfusionMatrix([[3, 1], [2, 0]], background=True)
    alike = hm.ConfusionMatrix([[0, 0, 0], [0, 7, 0], [0, 0, 0]])
    for matrix in (boxes, alike, hm.ConfusionMatrix([[7]])):
        assert np.isnan([matrix.linear_kappa, matrix.quadratic_kappa]).all()
    assert np.isnan([boxes.macro.npv, alike[1].npv]).all()
