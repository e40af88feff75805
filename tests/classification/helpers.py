"""Seeded tasks with ties, absent classes and weights, and checks of reports and errors."""

from contextlib import contextmanager

import numpy as np
import pytest

import hitmiss as hm

KINDS = ("binary", "multiclass", "multilabel")


def random_task(seed, kind, *, complete=False):
    """Keywords for `evaluate_classification`. If `complete`, every class has truth and lacks it."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    rows, classes = int(random.integers(8, 80)), 2 if kind == "binary" else random.integers(3, 7)
    if kind == "multilabel":
        truth, predicted = random.random((2, rows, classes)) < random.random(classes) * 0.7
        if complete:
            truth[0], truth[1] = True, False
    else:
        truth, predicted = (
            random.choice(classes, rows, p=random.dirichlet(np.ones(classes))) for _ in range(2)
        )
        if complete:
            truth[:classes] = range(classes)
    scores = random.random(rows if kind == "binary" else (rows, classes))
    if seed % 2:
        scores = np.ceil(scores * 4) / 4
    if kind == "multiclass":
        scores /= scores.sum(axis=1, keepdims=True)
    weights = [None, random.random(rows) * 3, random.integers(0, 4, rows)][seed % 3]
    if weights is not None:
        weights[:classes] += 1
    return {"y_true": truth, "y_pred": predicted, "y_score": scores, "sample_weight": weights}


def rows_of(task, rows):
    return {name: None if values is None else values[rows] for name, values in task.items()}


def close(value):
    return pytest.approx(value, rel=0, abs=1e-12, nan_ok=True)


def assert_same(first, second, path="report"):
    """Equal documents, up to the rounding that the order of a sum brings."""
    if isinstance(first, dict):
        assert list(first) == list(second), path
        for key in first:
            assert_same(first[key], second[key], f"{path}.{key}")
    elif isinstance(first, list):
        assert len(first) == len(second), path
        for position, pair in enumerate(zip(first, second, strict=True)):
            assert_same(*pair, f"{path}[{position}]")
    else:
        assert second == (close(first) if isinstance(first, float) else first), path


def figures(result):
    """The report without what depends on how the input was given."""
    report = result if isinstance(result, dict) else result.to_dict()
    classes = [row | {"id": None} for row in report["classes"]]
    of_the_input = ("settings", "warnings", "truth_checksum")
    return {key: one for key, one in report.items() if key not in of_the_input} | {
        "classes": classes
    }


def codes(result):
    return [warning.code for warning in result.warnings]


def quick_and_full(quick, full):
    """Two values of a parameter: a sample for every run, and the whole for the slow tests."""
    return [pytest.param(quick, id="quick"), pytest.param(full, id="full", marks=pytest.mark.slow)]


def assert_mentions(message, facts):
    """`facts` is one place, value or option, or a tuple of them."""
    facts = (facts,) if isinstance(facts, str) else facts
    assert [fact for fact in facts if fact not in str(message)] == [], str(message)


@contextmanager
def refused(facts):
    with pytest.raises(hm.InputError) as raised:
        yield
    assert_mentions(raised.value, facts)


@contextmanager
def stopped(code, facts=()):
    """Expect a stop on evidence, with this code first."""
    with pytest.raises(hm.InputError) as raised:
        yield
    assert raised.value.code == code, str(raised.value)
    assert_mentions(raised.value, facts)
