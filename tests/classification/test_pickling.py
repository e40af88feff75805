"""A classifier's or a segmenter's result pickles, whatever was asked of it before."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import hitmiss as hm
from tests.classification.helpers import KINDS, random_task


def result_of(kind):
    if kind in KINDS:
        return hm.evaluate_classification(**random_task(0, kind, complete=True))
    if kind == "matrix":
        return hm.evaluate_classification([[4, 1], [2, 3]], matrix=True)
    return hm.evaluate_segmentation(np.eye(4, dtype=int), np.tri(4, dtype=int))


@pytest.mark.parametrize(
    "kind",
    [
        "binary",
        *(
            pytest.param(kind, marks=pytest.mark.slow)
            for kind in ("multiclass", "multilabel", "matrix", "label maps")
        ),
    ],
)
def test_views_leave_no_trace_in_a_pickle(kind, tmp_path):
    result, page = result_of(kind), tmp_path / "report.html"
    report, size = result.to_dict(), len(pickle.dumps(result))
    result.plot(Figure().subplots())
    result.to_html(page)
    result.to_text()
    result.intervals(resamples=2)
    if kind != "matrix":
        hm.compare(result, result, resamples=2).to_html(page)
    stored = pickle.dumps(result)
    assert len(stored) < 1.2 * size
    assert pickle.loads(stored).to_dict() == report
