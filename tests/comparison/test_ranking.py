"""Which model is best, and in which classes a model got worse."""

import csv
import json
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import hitmiss as hm
from hitmiss.base.language import in_language
from hitmiss.comparison.differences import Resampled, ranking
from hitmiss.metrics.resampling import Bootstrap
from hitmiss.report.plots.canvas import bar_style, series_style

SAMPLES = 400
TRUTH = np.arange(SAMPLES) % 2


def with_errors(rows):
    said = TRUTH.copy()
    said[rows] ^= 1
    return hm.evaluate_classification(TRUTH, y_score=0.1 + 0.8 * said)


@pytest.fixture(scope="module")
def checkpoints():
    """The 13th is best. Its neighbours have other errors, and one more."""
    errors = [np.arange(40 + 12 * abs(epoch - 12)) for epoch in range(20)]
    errors[11], errors[13] = np.arange(100, 141), np.arange(200, 241)
    names = [f"epoch {epoch}" for epoch in range(20)]
    return hm.compare(*map(with_errors, errors), names=names, resamples=50)


def test_the_ranking_names_the_best_and_those_tied_with_it(checkpoints):
    table = checkpoints.ranking
    assert table["model"][:4].tolist() == ["epoch 12", "epoch 11", "epoch 13", "epoch 10"]
    assert table["rank"][:5].tolist() == [1, 2, 2, 4, 4]
    assert table["tied_with_best"].tolist() == [True] * 3 + [False] * 17
    for row in table:
        result = checkpoints.results[row["model"]]
        assert row["accuracy"] == result.confusion().accuracy
        assert row["roc_auc"] == pytest.approx(result.summary["roc_auc"])
        assert row["gap"] == pytest.approx(row["accuracy"] - 0.9)
    assert checkpoints.to_dict()["ranking"] == list(table)


def test_twenty_models_print_short_with_the_ranking_first(checkpoints):
    text = str(checkpoints)
    assert len(text.splitlines()) < 56
    assert text.index("The best is epoch 12") < text.index("against epoch 0")
    assert "Too close to tell from it: epoch 11," in text
    with in_language("zh"):
        assert "最佳模型是 epoch 12" in str(checkpoints)


def test_the_figures_are_plotted_in_the_order_given(checkpoints):
    ax = checkpoints.plot(Figure().add_subplot(), kind="ranking")
    assert [label.get_text() for label in ax.get_xticklabels()] == list(checkpoints.results)
    accuracies = [result.confusion().accuracy for result in checkpoints.results.values()]
    assert ax.lines[0].get_ydata().tolist() == accuracies
    marked = {dots.get_gid(): dots.get_offsets()[:, 0].tolist() for dots in ax.collections}
    assert marked == {"best": [12], "tied": [11, 13]}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pr", "roc", "score", "reliability", "differences"])
def test_no_two_curves_look_alike(checkpoints, kind):
    lines = checkpoints.plot(Figure().add_subplot(), kind=kind).get_legend().get_lines()
    looks = {(line.get_color(), line.get_linestyle(), line.get_marker()) for line in lines}
    assert len(looks) == len(lines) >= 19


@pytest.mark.parametrize("style", [series_style, bar_style])
def test_styles_never_repeat(style):
    assert len({str(style(index)) for index in range(500)}) == 500


@pytest.mark.slow
def test_of_equal_models_each_is_seldom_called_worse():
    """With plain intervals, the luckiest of 20 would rule out one in five."""
    random, tied = np.random.default_rng(0), []
    for _ in range(400):
        models = [
            Resampled("", [("ap", None)], value, value + random.normal(size=(1000, 1)), None)
            for value in random.normal(size=(20, 1))
        ]
        tied += ranking(models, Bootstrap(1000, 0, 0.95))["tied_with_best"].tolist()
    assert 0.95 <= np.mean(tied) < 1


@pytest.mark.slow
def test_the_ranking_of_two_agrees_with_their_verdict():
    seen = set()
    for extra in range(0, 40, 4):
        pair = with_errors(np.arange(40)), with_errors(np.arange(100, 140 + extra))
        comparison = hm.compare(*pair, resamples=50)
        too_close = comparison.verdicts[0]["winner"] is None
        assert comparison.ranking[1]["tied_with_best"] == too_close
        seen.add(too_close)
    assert seen == {True, False}


def test_without_truth_no_model_is_best():
    truth = hm.Boxes(images=[], labels=[], boxes=[], all_images=[1], names=["cat"])
    found = hm.Boxes(images=[1], labels=["cat"], boxes=[[0, 0, 9, 9]], scores=[0.1])
    result = hm.evaluate_detection(truth, found)
    comparison = hm.compare(result, result, resamples=20)
    assert "No model is best" in str(comparison)
    assert not comparison.plot(Figure().add_subplot(), kind="ranking").collections


def test_many_detectors_at_their_cheapest_thresholds(cli, data, tmp_path):
    folder = data / "coco-500"
    found = json.loads((folder / "yolov8n_pytorch_640.json").read_text())
    models = [tmp_path / f"every_{step}.json" for step in (4, 3, 1, 2)]
    for model in models:
        model.write_text(json.dumps(found[:: int(model.stem[-1])]))
    flags = "--resamples", 20, "--miss-cost", 0.5, "--min-size", 96, "--csv", tmp_path / "out"
    run = cli("compare", folder / "truth.json", *models, *flags)
    alone = hm.evaluate_detection(folder / "truth.json", models[2], min_size=96)
    counts = alone.confusion(alone.best_threshold(miss_cost=0.5)).micro
    (line,) = (line for line in run.out.splitlines() if line.endswith(" best"))
    assert line.split()[1:3] == ["every_1", f"{alone.summary['ap']:.3f}"]
    assert float(line.split()[-2]) == counts.fp + 0.5 * counts.fn
    assert "The cost is FP + 0.5 × FN." in run.out
    assert re.search("96.*pixels", run.out)
    assert run.err.count("scores-truncated") == 1
    assert "'every_3', 'every_1', 'every_2'" in run.err
    with (tmp_path / "out" / "ranking.csv").open(encoding="utf-8-sig") as file:
        assert [row["model"][-1] for row in csv.DictReader(file)] == list("1234")


def test_costs_that_differ_are_refused():
    result = with_errors([0])
    with pytest.raises(hm.InputError, match=r"miss_cost.*2.*3"):
        hm.compare(result.at(miss_cost=2), result.at(miss_cost=3))


@pytest.mark.parametrize("from_labels", [False, True])
def test_a_class_whose_scores_sank_is_clearly_worse(data, from_labels):
    truth, scores = (np.load(data / f"classifiers/cifar10_{n}.npy") for n in ("labels", "scores"))
    results = [
        hm.evaluate_classification(truth, one.argmax(axis=1), None if from_labels else one)
        for one in (scores, scores * np.where(np.arange(10) == 3, 0.002, 1))
    ]
    comparison = hm.compare(*results, resamples=40)
    row = comparison.class_verdicts[3]
    assert (row["class"], row["metric"], row["verdict"]) == (3, "f_score", "worse")
    assert (row["baseline_recall"], row["model_recall"]) == pytest.approx((0.85, 0.32), abs=0.01)
    assert "Clearly worse: 3, 5," in str(comparison)
    assert "Clearly better" not in str(comparison)


def test_a_class_never_predicted_is_worse_and_a_rare_one_gets_no_verdict():
    truth = ["kept"] * 50 + ["lost"] * 30 + ["found"] * 30 + ["rare"] * 9
    old, new = (
        hm.evaluate_classification(truth, ["other" if name in blind else name for name in truth])
        for blind in (["found"], ["lost", "rare"])
    )
    comparison = hm.compare(old, new, resamples=50)
    assert {row["class"]: row["verdict"] for row in comparison.class_verdicts} == {
        "kept": "too close",
        "lost": "worse",
        "found": "better",
        "rare": "too few",
    }
    assert "Clearly worse: lost.\nClearly better: found.\n" in str(comparison)
    assert "\nlost " in str(comparison)


def test_many_objects_on_few_images_get_no_verdict():
    images, labels = [0] * 30 + list(range(30)), ["crowded"] * 30 + ["spread"] * 30
    boxes = np.arange(60)[:, None] * 20 + np.array([0, 0, 10, 10])
    truth = hm.Boxes(images=images, labels=labels, boxes=boxes)
    results = [
        hm.evaluate_detection(
            truth, hm.Boxes(images=images, labels=labels, boxes=boxes + shift, scores=[0.1] * 60)
        )
        for shift in (0, 1)
    ]
    verdicts = hm.compare(*results, resamples=50).class_verdicts
    assert [(row["metric"], row["verdict"]) for row in verdicts] == [
        ("ap", "too few"),
        ("ap", "worse"),
    ]
