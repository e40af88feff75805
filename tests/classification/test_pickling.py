"""A classifier's or a segmenter's result pickles, whatever was asked of it before."""

import pickle

import numpy as np
import pytest

import hitmiss as hm
from tests.classification.helpers import KINDS, random_task


def result_of(kind):
    if kind in KINDS:
        return hm.evaluate_classification(**random_task(0, kind, complete=True))
    if kind == "matrix":
        return hm.evaluate_classification([[4, 1], [2, 3]], matrix=True)
    return hm.evaluate_segmentation(np.eye(4, dtype=int), np.tri(4, dtype=int))


def assert_pickles(result):
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize("kind", ["multiclass", "label maps"])
def test_a_result_pickles_after_its_page(kind, tmp_path):
    result = result_of(kind)
    result.to_html(tmp_path / "report.html")
    assert_pickles(result)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*KINDS, "matrix", "label maps"])
def test_a_result_pickles_after_every_view(kind, tmp_path):
    from matplotlib.figure import Figure

    result, page = result_of(kind), tmp_path / "report.html"
    result.plot(Figure().subplots())
    result.to_html(page)
    result.to_text()
    result.intervals(resamples=20)
    if kind != "matrix":
        hm.compare(result, result, resamples=20).to_html(page)
    assert_pickles(result)
