"""Real models give the right figure or stop, and no sound, weak, untrained or tiny run stops."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import accuracy_score, average_precision_score
from sklearn.naive_bayes import GaussianNB

import hitmiss as hm
from tests.classification.helpers import codes, quick_and_full, stopped

evaluate = hm.evaluate_classification

CIFAR = np.array(["plane", "car", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"])


def near(value):
    return pytest.approx(value, abs=5e-4)


def poor_model(seed):
    """Few or many samples, of uneven classes; logits that lean one way, with little or no skill."""
    random = np.random.default_rng(seed)
    rows = random.choice([1, 2, 3, 5, 8, 15, 30, 60, 200, 1000])
    classes = random.choice([2, 2, 3, 3, 5, 10, 40])
    truth = random.choice(
        classes, rows, p=random.dirichlet([random.choice([0.3, 1, 10])] * classes)
    )
    logits = random.normal(size=(rows, classes)) * random.choice([0.05, 1, 3])
    logits += random.normal(size=classes) * random.choice([0, 1, 3])
    return truth, logits + np.eye(classes)[truth] * random.choice([0, 0, 0.3, 1]), random


@pytest.mark.parametrize("seeds", quick_and_full(range(10), range(1000)))
def test_weak_untrained_and_tiny_models_are_scored(seeds):
    for seed in seeds:
        truth, logits, random = poor_model(seed)
        guess, shares = logits.argmax(axis=1), softmax(logits, axis=1)
        names = np.array([f"class {number} x" for number in range(logits.shape[1])])
        shuffled = pd.Series(truth, random.permutation(len(truth)))
        runs = [
            (truth, guess),
            (truth + 1, guess + 1),
            (names[truth], names[guess]),
            (truth, None, logits),
            (truth, guess, shares),
            (np.eye(len(names))[truth], None, shares),
            (shuffled, pd.Series(guess)),
        ]
        if len(names) == 2:
            runs.append((truth, None, shares[:, 1]))
            assert evaluate(truth, y_score=logits[:, 1]).confusion().total == len(truth)
        if len(names) == 3:
            runs.append((truth - 1, guess - 1))
        for arguments in runs:
            assert evaluate(*arguments).confusion().accuracy == np.mean(truth == guess), seed
        tags = random.random(logits.shape) < 0.3
        assert evaluate(tags, y_score=logits).confusion().micro.support == tags.sum()


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3, 10])
def test_no_accumulator_dies_of_an_untrained_networks_features(classes):
    pixels, truth = load_digits(n_class=classes, return_X_y=True)
    for seed in range(100):
        random, state = np.random.default_rng(seed), hm.ClassificationAccumulator()
        hidden = np.maximum((pixels - pixels.mean(axis=0)) @ random.normal(size=(64, 32)), 0)
        logits = hidden @ random.normal(size=(32, classes)) / 100
        state.update(targets=truth, scores=logits)
        assert state.compute().confusion().accuracy == np.mean(logits.argmax(axis=1) == truth)


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [["virginica", "setosa", "versicolor"], ["yes", "no", "no"]])
def test_ordinary_idioms(kinds):
    frame = load_iris(as_frame=True).frame.sample(frac=1, random_state=0)
    truth = frame.pop("target").map(kinds.__getitem__)
    model = GaussianNB().fit(frame, truth)
    guess, shares = model.predict(frame), model.predict_proba(frame)
    for arguments in [
        (None, shares),
        (guess, shares),
        (None, model.predict_log_proba(frame)),
        (pd.Series(guess),),
        (None, pd.DataFrame(shares)),
        (None, pd.DataFrame(shares, frame.index, model.classes_)),
    ]:
        result = evaluate(truth, *arguments)
        assert (result.confusion().accuracy, codes(result)) == (accuracy_score(truth, guess), [])


@pytest.fixture
def saved(data):
    return lambda name: [
        np.load(data / f"classifiers/{name}_{side}.npy") for side in ("labels", "scores")
    ]


def test_the_public_sets_have_no_warning(data, saved):
    results = [evaluate(truth, y_score=scores) for truth, scores in map(saved, ("cifar10", "imdb"))]
    results.append(evaluate(data / "classifiers/cifar100_resnet110.csv"))
    assert [each.confusion().accuracy for each in results] == [0.9294, 0.89576, 0.7148]
    assert [each.warnings for each in results] == [()] * 3


def test_cifar_as_logits_one_hot_and_by_name(saved):
    truth, scores = saved("cifar10")
    logits = np.log(scores) + np.random.default_rng(0).normal(size=(len(truth), 1)) * 3
    for result in (evaluate(truth, y_score=logits), evaluate(np.eye(10)[truth], y_score=scores)):
        assert result.summary["ap"] == near(average_precision_score(np.eye(10)[truth], scores))
        assert result.confusion().accuracy == 0.9294
    with stopped("score-columns"):
        evaluate(CIFAR[truth], y_score=scores)
    assert evaluate(CIFAR[truth], y_score=scores, labels=CIFAR).confusion().accuracy == 0.9294
    shuffled = pd.Series(scores.argmax(axis=1)).sample(frac=1, random_state=0)
    with stopped("index-order"):
        evaluate(pd.Series(truth), shuffled)


def test_imdb_labelled_1_and_2_and_with_its_confidence(saved):
    truth, scores = saved("imdb")
    guess, confidence = scores.argmax(axis=1), scores.max(axis=1)
    with stopped("positive-class", "positive=2"):
        evaluate(truth + 1, y_score=scores[:, 1])
    assert evaluate(truth + 1, y_score=scores[:, 1], positive=2).summary["roc_auc"] == near(0.958)
    for predicted in (guess, None):
        with stopped("score-is-confidence", "confidence="):
            evaluate(truth, predicted, confidence)
    assert evaluate(truth, guess, confidence=confidence).summary["roc_auc"] == near(0.958)


def test_a_class_minus_one_that_is_always_taken_for_its_neighbour_counts():
    truth = np.repeat([-1, 0, 1], [70, 10, 120])
    assert evaluate(truth, np.maximum(truth, 0)).confusion().accuracy == 0.65
