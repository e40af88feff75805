"""Every metric equals scikit-learn's wherever both define it."""

import math

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import hitmiss as hm
from hitmiss.classification import ranking
from tests.classification.helpers import (
    KINDS,
    assert_same,
    close,
    quick_and_full,
    random_task,
    rows_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

AVERAGES = ("micro", "macro", "weighted")


@pytest.fixture(params=quick_and_full(range(3), range(18)))
def seeds(request):
    """The first three have no weights, fractions and whole numbers; the second has ties."""
    return request.param


def labelled(seed, kind):
    task = random_task(seed, kind)
    result = hm.evaluate_classification(**task | {"y_score": None})
    return result, (task["y_true"], task["y_pred"]), {"sample_weight": task["sample_weight"]}


@pytest.mark.parametrize("zero_division", [0, 1, math.nan])
@pytest.mark.parametrize("kind", KINDS)
def test_rates_and_their_averages(kind, zero_division, seeds):
    for seed in seeds:
        result, sides, weights = labelled(seed, kind)
        matrix, beta = result.confusion(zero_division=zero_division), (0.5, 1, 2, 3.7)[seed % 4]
        # Labels that neither side has are the one exception: no average of ours covers them.
        present = np.flatnonzero(np.any(sides, (0, 1))) if kind == "multilabel" else None
        options = {"beta": beta, "labels": present, **weights}
        for name in AVERAGES:
            rates = getattr(matrix, name)
            expected = metrics.precision_recall_fscore_support(
                *sides, average=name, zero_division=zero_division, **options
            )
            for ours, theirs in zip(
                (rates.precision, rates.recall, rates.f_score(beta)), expected, strict=False
            ):
                # If no weight is left, scikit-learn gives the plain mean, and we give NaN.
                weightless = name == "weighted" and math.isnan(zero_division) and math.isnan(ours)
                assert weightless or ours == close(theirs), (seed, name)
        expected = metrics.precision_recall_fscore_support(
            *sides, beta=beta, zero_division=math.nan, **weights
        )
        per_class = [matrix[label] for label in matrix.labels]
        ours = [
            (rates.precision, rates.recall, rates.f_score(beta), rates.support)
            for rates in per_class
        ]
        assert np.transpose(ours) == close(np.array(expected)), seed


@pytest.mark.parametrize("kind", KINDS)
def test_counts_and_specificity(kind, seeds):
    for seed in seeds:
        result, sides, weights = labelled(seed, kind)
        matrix, expected = (
            result.confusion(),
            metrics.multilabel_confusion_matrix(*sides, **weights),
        )
        assert matrix.accuracy == close(metrics.accuracy_score(*sides, **weights))
        assert matrix.error_rate == close(1 - metrics.accuracy_score(*sides, **weights))
        for label, ((tn, fp), (fn, tp)) in zip(matrix.labels, expected, strict=True):
            ours = matrix[label]
            assert (ours.tp, ours.fp, ours.fn, ours.tn) == close((tp, fp, fn, tn))
            assert ours.negatives == close(tn + fp)
            if tn + fp > 1e-9:
                assert ours.specificity == close(tn / (tn + fp))
                assert ours.false_positive_rate == close(fp / (tn + fp))
        if kind == "multilabel":
            assert matrix.counts == close(expected)
            assert matrix.hamming_loss == close(metrics.hamming_loss(*sides, **weights))


@pytest.mark.parametrize("kind", KINDS[:2])
def test_figures_of_the_whole_matrix(kind, seeds):
    defined = 0
    for seed in seeds:
        result, sides, weights = labelled(seed, kind)
        matrix = result.confusion()
        assert matrix.counts == close(metrics.confusion_matrix(*sides, **weights))
        assert matrix.balanced_accuracy == close(metrics.balanced_accuracy_score(*sides, **weights))
        constant = (np.full_like(sides[0], label) for label in matrix.labels)
        baseline = max(metrics.accuracy_score(sides[0], always, **weights) for always in constant)
        assert matrix.baseline_accuracy == close(baseline)
        if not math.isnan(matrix.mcc):
            defined += 1
            assert matrix.mcc == close(metrics.matthews_corrcoef(*sides, **weights))
            assert matrix.kappa == close(metrics.cohen_kappa_score(*sides, **weights))
    assert defined > len(seeds) / 2


def scored(seed, kind):
    task = random_task(seed, kind, complete=True) | {"y_pred": None}
    weights = {"sample_weight": task["sample_weight"]}
    return hm.evaluate_classification(**task), task["y_true"], task["y_score"], weights


def test_binary_curves_and_areas(seeds):
    for seed in seeds:
        result, truth, scores, weights = scored(seed, "binary")
        assert result.summary == {
            "roc_auc": close(metrics.roc_auc_score(truth, scores, **weights)),
            "ap": close(metrics.average_precision_score(truth, scores, **weights)),
        }
        assert result.roc().auc == close(result.summary["roc_auc"])
        # A row without weight is no point of our curves, nor of newer scikit-learn's.
        counts = np.ones(len(truth)) if seed % 3 == 0 else weights["sample_weight"]
        given = {"y_true": truth[counts > 0], "y_score": scores[counts > 0]}
        given["sample_weight"] = counts[counts > 0]
        fpr, tpr, thresholds = metrics.roc_curve(**given, drop_intermediate=False)
        roc, curve = result.roc(), result.curve()
        assert roc.thresholds.tolist() == thresholds[1:].tolist()
        assert (roc.false_positive_rate, roc.recall) == (close(fpr[1:]), close(tpr[1:]))
        precision, recall, _ = metrics.precision_recall_curve(**given)
        assert (curve.precision, curve.recall) == (close(precision[-2::-1]), close(recall[-2::-1]))
        for threshold in (0.25, 0.5, 2):
            expected = metrics.confusion_matrix(truth, scores >= threshold, **weights)
            assert result.confusion(threshold).counts == close(expected)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_areas_against_the_rest(kind, seeds):
    for seed in seeds[:9]:
        result, truth, scores, weights = scored(seed, kind)
        flags = truth if kind == "multilabel" else np.eye(scores.shape[1])[truth]
        classes = result.to_dict()["classes"]
        for name, area in (
            ("roc_auc", metrics.roc_auc_score),
            ("ap", metrics.average_precision_score),
        ):
            expected = area(flags, scores, average=None, **weights)
            assert [row[name] for row in classes] == close(expected)
            for average, key in zip(
                AVERAGES, (f"{name}_micro", name, f"{name}_weighted"), strict=True
            ):
                assert result.summary[key] == close(area(flags, scores, average=average, **weights))


def test_best_class_and_top_k(seeds):
    for seed in seeds:
        result, truth, scores, weights = scored(seed, "multiclass")
        expected = metrics.confusion_matrix(truth, scores.argmax(axis=1), **weights)
        assert result.confusion().counts == close(expected)
        one_against_rest = metrics.roc_auc_score(truth, scores, multi_class="ovr", **weights)
        assert result.summary["roc_auc"] == close(one_against_rest)
        for k in (1, 2, 3):
            expected = metrics.top_k_accuracy_score(truth, scores, k=k, **weights)
            assert result.top_k_accuracy(k) == close(expected)
        assert result.summary["top2_accuracy"] == result.top_k_accuracy(2)


def test_reliability_curve(seeds):
    for seed in seeds[::3]:
        result, truth, scores, _ = scored(seed, "binary")
        hit_rate, mean_score = calibration_curve(truth, scores, n_bins=8)
        ours = result.calibration(bins=8)
        assert ours.hit_rate[ours.counts > 0] == close(hit_rate)
        assert ours.mean_score[ours.counts > 0] == close(mean_score)


@pytest.mark.parametrize("bins", range(1, 31))
def test_scores_on_the_edge_of_a_bin(bins):
    edges = np.arange(bins + 1) / bins
    scores = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 1)])
    truth = np.arange(len(scores)) % 2
    hit_rate, mean_score = calibration_curve(truth, scores, n_bins=bins)
    ours = hm.evaluate_classification(truth, y_score=scores).calibration(bins=bins)
    assert (ours.hit_rate, ours.mean_score) == (close(hit_rate), close(mean_score))


@pytest.mark.parametrize("levels", [3, 50, 10**9])
def test_areas_where_ties_span_blocks_and_threads(monkeypatch, levels):
    monkeypatch.setattr(ranking, "_BLOCK", 7)
    monkeypatch.setattr(ranking, "_THREADED_ROWS", 1)
    random = np.random.default_rng(levels)
    truth, scores = random.integers(2, size=500), random.integers(-levels, levels, 500) / 7
    assert hm.evaluate_classification(truth, y_score=scores).summary == {
        "roc_auc": close(metrics.roc_auc_score(truth, scores)),
        "ap": close(metrics.average_precision_score(truth, scores)),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_row_order_changes_nothing(kind, seeds):
    for seed in seeds:
        task = random_task(seed, kind, complete=True)
        order = np.random.default_rng(seed).permutation(len(task["y_true"]))
        shuffled = hm.evaluate_classification(**rows_of(task, order))
        assert_same(hm.evaluate_classification(**task).to_dict(), shuffled.to_dict())


@pytest.mark.parametrize("kind", KINDS)
def test_relabelling_changes_nothing(kind, seeds):
    for seed in seeds[::2]:
        task = random_task(seed, kind, complete=True)
        before = hm.evaluate_classification(**task).to_flat_dict(per_class=True)
        classes = 2 if kind == "binary" else task["y_score"].shape[1]
        order = np.random.default_rng(seed).permutation(classes)
        names = np.array([f"类{position}" for position in np.argsort(order)])
        sides = {side: task[side] for side in ("y_true", "y_pred")}
        if kind == "multilabel":
            changes = {side: values[:, order] for side, values in sides.items()} | {
                "labels": names[order]
            }
        else:
            changes = {side: names[values] for side, values in sides.items()}
        if kind == "binary":
            changes["positive"] = names[1]
        else:
            changes["y_score"] = task["y_score"][:, order]
        after = hm.evaluate_classification(**task | changes).to_flat_dict(per_class=True)
        for label, name in enumerate(names):
            after = {key.replace(f"/{name}/", f"/{label}/"): value for key, value in after.items()}
        # Only these depend on the order of the classes.
        for key in ("linear_kappa", "quadratic_kappa") * (kind == "multiclass"):
            del before[key], after[key]
        assert after == close(before)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_macro_roc_curve(kind, seeds):
    """As in scikit-learn's example of multi-class ROC curves."""
    for seed in seeds[:9]:
        result, truth, scores, weights = scored(seed, kind)
        flags = truth if kind == "multilabel" else np.eye(scores.shape[1])[truth]
        curves = [
            metrics.roc_curve(*own, **weights)[:2] for own in zip(flags.T, scores.T, strict=True)
        ]
        macro, listed = result.macro_roc(), result.to_dict()["macro_roc"]
        # At a step, the last bit of a rate would decide between its foot and its top.
        low, high = (
            np.mean([np.interp(macro.false_positive_rate + shift, *own) for own in curves], axis=0)
            for shift in (-1e-12, 1e-12)
        )
        assert ((low - 1e-9 <= macro.recall) & (macro.recall <= high + 1e-9)).all()
        assert macro.auc == close(metrics.roc_auc_score(flags, scores, **weights))
        assert (len(listed), listed[0]["recall"]) == (101, close(macro.recall[0]))
