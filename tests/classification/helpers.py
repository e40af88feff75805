"""Seeded tasks with ties, absent classes and weights, and a comparison of whole reports."""

import numpy as np
import pytest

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
    return {key: value for key, value in report.items() if key not in ("settings", "warnings")}


def codes(result):
    return [notice.code for notice in result.warnings]
