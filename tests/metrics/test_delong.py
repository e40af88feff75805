import math

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.metrics.delong import delong_test

ROWS = np.arange(60)
MEMBERS = ROWS % 3 == 0
FIRST, SECOND = ROWS * 7 % 11 + 4 * MEMBERS, ROWS * 5 % 13 + 2 * MEMBERS


def test_scores_with_ties_give_the_figures_of_proc():
    """From `roc.test(..., method="delong")` in R's pROC 1.19.1."""
    test = delong_test(MEMBERS, FIRST, SECOND)
    expected = 0.829375 - 0.63875, 2.0038801016570669, 0.0450829055556111
    assert (test.value, test.z, test.p_value) == pytest.approx(expected, abs=1e-12)


def test_equal_models_and_too_few_samples():
    assert delong_test(MEMBERS, FIRST, 2 * FIRST).p_value == 1
    assert math.isnan(delong_test(ROWS == 0, FIRST, SECOND).p_value)


def test_compare_reports_it_for_binary_classifiers():
    results = [hm.evaluate_classification(MEMBERS, y_score=each / 20) for each in (SECOND, FIRST)]
    comparison = hm.compare(*results, resamples=20)
    (row,) = comparison.to_dict()["auc_tests"]
    assert row == {"model": "B", "baseline": "A", **delong_test(MEMBERS, FIRST, SECOND)._asdict()}
    assert "p = 0.045" in str(comparison)


@pytest.mark.parametrize(
    "given",
    [
        {"y_true": MEMBERS, "y_pred": FIRST > 6},
        {"y_true": MEMBERS, "y_score": FIRST / 20, "sample_weight": ROWS},
        {"y_true": ROWS % 3, "y_score": np.eye(3)[ROWS % 3]},
    ],
)
def test_it_needs_two_classes_scores_and_no_weights(given):
    result = hm.evaluate_classification(**given)
    assert len(hm.compare(result, result, resamples=20).auc_tests) == 0
