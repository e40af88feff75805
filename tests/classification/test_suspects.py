import re

import numpy as np
import pytest

import hitmiss as hm
from tests.classification.helpers import refused

evaluate = hm.evaluate_classification

TRUTH = ["a", "b", "c", "a"]
SCORES = np.array([[0.2, 0.7, 0.1], [0.1, 0.8, 0.1], [0.55, 0.4, 0.05], [0.4, 0.4, 0.2]])


def rows(result):
    columns = result.label_issues().to_dict()
    columns["suspicion"] = np.round(columns["suspicion"], 9).tolist()
    return list(zip(*list(columns.values())[:5], strict=True))


@pytest.mark.parametrize("scores", [SCORES, SCORES * 100, np.log(SCORES) + 1])
def test_the_least_likely_label_comes_first(scores):
    result = evaluate(TRUTH, y_score=scores, ids=list("wxyz"), raw_scores=True)
    assert rows(result) == [
        ("y", "wrong class", 0.95, "c", "a"),
        ("w", "wrong class", 0.8, "a", "b"),
    ]
    assert result.label_issues()["score"].tolist() == [scores[2, 0], scores[0, 1]]


@pytest.mark.parametrize("as_logits", [False, True])
def test_one_column_of_scores_at_any_threshold(as_logits):
    scores = np.array([0.75, 0.1, 0.6, 0.4])
    scores = np.log(scores / (1 - scores)) if as_logits else scores
    result = evaluate(["ok", "ng", "ng", "ok"], y_score=scores, positive="ng", score=0.9)
    assert rows(result) == [
        (1, "wrong class", 0.9, "ng", "ok"),
        (0, "wrong class", 0.75, "ok", "ng"),
    ]


def test_a_confidence_ranks_the_wrong_answers():
    result = evaluate([0, 1, 2], [1, 1, 0], confidence=[0.6, 0.99, 0.9])
    assert rows(result) == [(2, "wrong class", 0.9, 2, 0), (0, "wrong class", 0.6, 0, 1)]


def test_of_several_labels_each_may_be_missing_or_extra():
    result = evaluate([{"a"}, {"a", "b"}], y_score=[[0.9, 0.7], [0.6, 0.1]])
    assert rows(result) == [
        (1, "extra label", 0.9, "b", None),
        (0, "missing label", 0.7, None, "b"),
    ]


def test_a_perfect_model_suspects_nothing_and_labels_alone_cannot_tell():
    assert rows(evaluate([0, 1], y_score=[0.1, 0.9])) == []
    with refused(("label_issues", "y_score=")):
        evaluate([0, 1], [1, 1]).label_issues()


@pytest.mark.parametrize("has_two_files", [False, True])
def test_a_suspect_names_the_line_of_its_true_label(tmp_path, has_two_files):
    rows = [("d", -100, 0.5), ("c", 1, 0.9), ("b", 0, 0.95), ("a", 0, 0.1)]
    truth, scores = tmp_path / "truth.csv", tmp_path / "scores.csv"
    if has_two_files:
        truth.write_text("id,label\n" + "".join(f"{key},{label}\n" for key, label, _ in rows))
        scores.write_text("id,score\n" + "".join(f"{key},{one}\n" for key, _, one in rows[::-1]))
    else:
        truth.write_text("id,label,score\n" + "".join("{},{},{}\n".format(*row) for row in rows))
    result = hm.evaluate_classification(truth, scores if has_two_files else None)
    for each in result, result.slice(["a", "b", "c"]):
        [suspect] = each.label_issues()
        assert (suspect["sample"], suspect["annotation"]) == ("b", None)
        assert re.fullmatch(r"truth\.csv, \w+ 4", suspect["source"])
