"""Errors and warnings about labels and label maps are translated whole, apart from users' text."""

import re

import numpy as np
import pytest

import hitmiss as hm
from tests.classification.helpers import assert_mentions, refused

ODD = "{0} --iou"


def error_of(function, *arguments, **options):
    with pytest.raises(hm.InputError) as raised:
        function(*arguments, **options)
    return raised.value


@pytest.mark.parametrize(
    ("make", "facts"),
    [
        (lambda: error_of(hm.evaluate_classification, [ODD], ["a"], labels=["a"]), repr(ODD)),
        (
            lambda: error_of(hm.evaluate_classification, [0, 1, 255], y_score=np.eye(3, 2)),
            "ignore_label=255",
        ),
        (lambda: error_of(hm.evaluate_classification, [ODD, "b"], ["c1", "c2"]), repr(ODD)),
        (
            lambda: error_of(
                hm.evaluate_segmentation, [[5]], [[0]], names=["a"], reduce_zero_label=True
            ),
            "ignore_label=5",
        ),
        (lambda: error_of(hm.evaluate_segmentation, [[0, 1, 2]], [[0, 1, 255]]), "255"),
    ],
)
def test_no_english_sentence_is_left_in_chinese(monkeypatch, make, facts):
    message = make()
    assert_mentions(message, facts)
    monkeypatch.setenv("HITMISS_LANG", "zh")
    assert_mentions(message, facts)
    assert not re.search(r"[A-Za-z]+ [A-Za-z]+ [A-Za-z]+", str(message))


@pytest.mark.parametrize("evaluate", [hm.evaluate_classification, hm.evaluate_segmentation])
def test_pictures_need_a_folder(evaluate, tmp_path):
    (tmp_path / "a.png").touch()
    for path in (tmp_path / "nothing", tmp_path / "a.png"):
        with refused((str(path), "images=")):
            evaluate([[0, 1]], [[0, 1]], images=path)
