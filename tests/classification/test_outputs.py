"""Dicts, other libraries' results and labels per token give what plain arrays give."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from tests.classification.helpers import assert_same, figures, refused

evaluate = hm.evaluate_classification

NAMES = ["dog", "cat", "pig"]
TRUTH = {"val/a.jpg": "cat", "val/b.jpg": "dog", "val/c.jpg": "pig", "val/d.jpg": "dog"}
LABELS = list(TRUTH.values())
NUMBERS = list(map(NAMES.index, LABELS))
SCORES = np.array([[0.2, 0.7, 0.1], [0.5, 0.1, 0.4], [0.3, 0.6, 0.1], [0.8, 0.15, 0.05]])
GUESS = [NAMES[number] for number in SCORES.argmax(axis=1)]


def same(first, second):
    assert_same(*(figures(result) | {"inputs": None} for result in (first, second)))


def pipeline(top_k, names=NAMES):
    """What transformers' text and image pipelines return: each sample's best classes first."""
    return [
        [{"label": names[at], "score": row[at]} for at in np.argsort(-row)[:top_k]]
        for row in SCORES
    ]


def ultralytics():
    """The attributes of its `Results` and `Probs`."""
    return [
        SimpleNamespace(
            path=f"/data/{path}",
            names=dict(enumerate(NAMES)),
            probs=SimpleNamespace(data=row, top1=row.argmax()),
        )
        for path, row in zip(TRUTH, SCORES, strict=True)
    ]


def by_name(values):
    return {
        f"C:\\x\\{name}.jpg": value
        for name, value in reversed(list(zip("abcd", values, strict=True)))
    }


def test_dicts_join_on_their_keys():
    weights = [1, 2, 3, 4]
    result = evaluate(
        TRUTH, by_name(GUESS), by_name(SCORES), sample_weight=by_name(weights), labels=NAMES
    )
    same(result, evaluate(LABELS, GUESS, SCORES, sample_weight=weights, labels=NAMES))
    assert result.examples(truth="pig", predicted="cat")["sample"].tolist() == ["val/c.jpg"]
    same(evaluate(LABELS, by_name(GUESS), ids=list(TRUTH)), evaluate(TRUTH, GUESS))
    tags = evaluate({"a": {"x", "y"}, "b": {"y"}}, {Path("b"): {"y"}, Path("a"): {"x"}})
    assert tags.confusion()["y"].recall == 0.5


@pytest.mark.parametrize("keyword", ["y_pred", "y_score"])
def test_a_pipelines_scores_for_every_class(keyword):
    expected = evaluate(LABELS, y_score=pd.DataFrame(SCORES, columns=NAMES), labels=NAMES)
    zero_shot = [{"sequence": "", "labels": NAMES[::-1], "scores": row[::-1]} for row in SCORES]
    unnamed = pipeline(3, [f"LABEL_{number}" for number in range(3)])
    for outputs in (pipeline(3), iter(pipeline(3)), by_name(pipeline(3)), zero_shot, unnamed):
        same(evaluate(TRUTH, **{keyword: outputs}, names=NAMES), expected)
    assert evaluate(LABELS, **{keyword: pipeline(3)}).summary == pytest.approx(expected.summary)


def test_a_pipelines_best_classes_give_a_label_and_a_confidence():
    expected = evaluate(LABELS, GUESS, confidence=SCORES.max(axis=1))
    for outputs in (pipeline(1), pipeline(2), [row[0] for row in pipeline(1)]):
        same(evaluate(LABELS, outputs), expected)
    unnamed = pipeline(1, [f"LABEL_{number}" for number in range(3)])
    assert evaluate(NUMBERS, unnamed).confusion().accuracy == 0.75


def test_ultralytics_results():
    expected = evaluate(LABELS, y_score=SCORES, labels=NAMES)
    same(evaluate(LABELS, ultralytics()), expected)
    same(evaluate(TRUTH, reversed(ultralytics())), expected)
    same(evaluate(NUMBERS, [each.probs for each in ultralytics()], names=NAMES), expected)
    assert evaluate(NUMBERS, ultralytics()).summary == expected.summary


@pytest.mark.parametrize("outputs", [pipeline(3), pipeline(2), ultralytics()])
def test_outputs_one_sample_at_a_time(outputs):
    state = hm.ClassificationAccumulator(names=NAMES)
    for label, output in zip(LABELS, outputs, strict=True):
        state.update(targets=[label], predictions=[output])
    same(state.compute(), evaluate(LABELS, outputs, names=NAMES))


TOKENS = np.array([[-100, 1, 0, -100], [-100, 2, 0, 0]])
LOGITS = np.random.default_rng(0).normal(size=(2, 4, 3))


def test_a_label_per_token():
    expected = evaluate(TOKENS.ravel(), y_score=LOGITS.reshape(-1, 3))
    assert expected.to_dict()["inputs"] == {"samples": 5, "ignored": 3}
    same(evaluate(TOKENS, y_score=LOGITS), expected)
    same(evaluate([TOKENS[0, :3], TOKENS[1]], y_score=[LOGITS[0, :3], LOGITS[1]]), expected)
    same(evaluate(TOKENS.tolist(), LOGITS.argmax(axis=2).tolist(), LOGITS.tolist()), expected)
    for truth in (TOKENS, TOKENS.tolist()):
        assert evaluate(truth, LOGITS.argmax(axis=2)).confusion().total == 5
    named = evaluate(TOKENS, y_score=LOGITS, ids=["s", "t"], sample_weight=[1, 10]).outcomes()
    assert named["sample"].tolist() == ["s:1", "s:2", "t:1", "t:2", "t:3"]
    assert named["weight"].tolist() == [1, 1, 10, 10, 10]


def test_batches_of_tokens_may_differ_in_length():
    state = hm.ClassificationAccumulator()
    state.update(targets=TOKENS[:1, :3], scores=LOGITS[:1, :3])
    state.update(targets=TOKENS[1:], scores=LOGITS[1:])
    same(state.compute(), evaluate(TOKENS, y_score=LOGITS))


def test_lists_of_tags_are_no_sets_of_labels():
    result = evaluate([["O", "PER", "O"], ["O"]], [["O", "O", "O"], ["O"]])
    assert result.confusion().counts.tolist() == [[3, 0], [1, 0]]


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [
        ((TRUTH, {"a.jpg": "cat"}), ("'val/b.jpg'", "y_pred")),
        ((LABELS, TRUTH), ("y_pred", "ids=")),
        ((NUMBERS, pipeline(3)), ("'cat', 'dog', 'pig'", "names=")),
        ((LABELS, pipeline(3), SCORES), ("y_pred", "y_score")),
        ((["a"], [{"entity": "PER", "score": 1}]), ("y_pred, index 0", "'entity'")),
        ((["a"], [SimpleNamespace(probs=None)]), ("y_pred, index 0", "evaluate_detection")),
        ((TOKENS, None, LOGITS.swapaxes(1, 2)), ("y_score", "(sequences, tokens, classes)")),
    ],
)
def test_outputs_that_do_not_fit(arguments, facts):
    with refused(facts):
        evaluate(*arguments)
