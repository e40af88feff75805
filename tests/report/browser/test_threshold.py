"""The threshold, the figures that follow it, and the address that keeps it."""

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base.text import format_count, format_rate
from tests.report.browser.kinds import KINDS, small_detector, with_bunched_scores


def test_the_slider_moves_matrix_table_and_curves_to_the_library_s_numbers(show, coco):
    result = coco[640]
    page = show(result)
    page.choose("#limit", "100")
    for stop in (25, 51, 88):
        score = page.slide(stop)
        matrix = result.confusion(score)
        assert np.array_equal(page.counts(), matrix.counts)
        assert [row[:8] for row in page.table("#classes")] == [
            [name, *map(format_count, (own.support, own.tp, own.fp, own.fn))]
            + [format_rate(rate) for rate in (own.precision, own.recall, own.f1)]
            for name, own in ((name, matrix[name]) for name in matrix)
        ]
        micro, roc = matrix.micro, result.roc()
        last = np.count_nonzero(roc.thresholds >= score) - 1
        expected = [
            (micro.recall, micro.precision),
            (score, micro.precision),
            (roc.false_positive_rate[last], roc.recall[last]),
            (micro.fp / 500, micro.recall),
        ]
        assert np.allclose([page.dot(chart) for chart in range(4)], expected, rtol=0, atol=1e-4)


def test_it_opens_with_the_verdict(show, coco):
    result = coco[640]
    page = show(result)
    assert page.texts(".figures dt + dd")[:2] == ["0.330", "0.438"]
    assert page.locator(".problems li").count() == 3
    assert "“person” is missed in 358 of 1,159 cases." in page.inner_text(".problems")
    assert "scores-truncated" in page.inner_text(".warnings")
    assert "20 most confused of 80 classes" in page.inner_text("#left-out")
    assert page.counts()[0].sum() == 1159
    page.click(page.locator(".problems button").last)
    assert page.texts("#cell-title, #cell-count") == ["chair → (missed)", "20 of 103"]
    page.click(page.get_by_role("button", name="Try it"))
    best = result.confusion(result.best_threshold())
    assert np.array_equal(result.confusion(float(page.input_value("#typed"))).counts, best.counts)
    assert format_rate(best.micro.precision) in page.inner_text("#live")


def test_every_figure_follows_the_threshold_or_names_its_own(show, data):
    truth, scores = (
        np.load(data / f"classifiers/imdb_{side}.npy") for side in ("labels", "scores")
    )
    result = hm.evaluate_classification(truth, y_score=scores)
    page = show(result)
    given = result.confusion()[1]
    assert page.input_value("#typed") == "0.5"
    assert page.dot(0) == pytest.approx((given.recall, given.precision), abs=1e-4)
    page.type_score("0,92")
    matrix = result.confusion(0.92)
    rates = list(map(format_rate, (matrix.accuracy, matrix[1].precision, matrix[1].recall)))
    assert page.texts(".figures dt + dd")[:3] == rates
    assert page.texts("#live b")[:2] == rates[1:]
    assert f"MCC{format_rate(matrix.mcc)}" in page.texts("#all-figures div")
    assert f"in {format_count(matrix[1].fn)} of 12,500 cases" in page.texts("#problems li")[0]
    assert page.texts("#problems-setting, #figures-setting") == ["At score ≥ 0.92."] * 2
    page.click("#problems button")
    assert page.input_value("#typed") == "0.92"
    assert page.inner_text("#cell-count").startswith(f"20 of {format_count(matrix[1].fn)}")


def test_one_screen_has_one_precision(show, pictured):
    page = show(pictured.report)
    for score in (None, 0.62):
        if score:
            page.type_score(score)
        rates = pictured.headline(score)
        tiles = dict(zip(page.texts(".figures dt"), page.texts(".figures dt + dd"), strict=True))
        shown = [tiles[title] for title in ("Precision", "Recall", "F1")]
        assert shown == page.texts("#live b")
        assert shown == list(map(format_rate, (rates.precision, rates.recall, rates.f1)))
        assert page.dot(0) == pytest.approx((rates.recall, rates.precision), abs=1e-4)
    matrix = pictured.result.confusion(0.62)
    assert f"accuracy{format_rate(matrix.accuracy)}" in page.texts("#all-figures div")
    assert all("score ≥ 0.62" in text for text in page.texts("#problems-setting, #figures-setting"))
    page.click("#problems button")
    largest = (matrix.counts - np.diag(matrix.counts.diagonal())).max()
    assert page.inner_text("#matrix [aria-selected]") == str(largest)
    assert f" in {largest} of " in page.texts("#problems li")[0]
    assert page.input_value("#typed") == "0.62"


@pytest.mark.parametrize("kind", KINDS)
def test_bunched_scores_get_steps_where_they_are(show, kind):
    subject = with_bunched_scores(kind)
    page, recalls = show(subject.report), []
    last = int(page.get_attribute("#score", "max"))
    for stop in (last - 15, last - 10, last - 5):
        score = page.slide(stop)
        assert 0.995 < score < 1
        assert np.array_equal(page.counts(), subject.result.confusion(score).counts)
        recalls.append(subject.headline(score).recall)
    assert len(set(recalls)) == 3
    page.type_score(0.9975)
    assert float(page.input_value("#typed")) == pytest.approx(0.9975, abs=3e-4)


def test_a_file_says_when_it_holds_only_a_threshold_near_the_typed_one(show):
    page = show(small_detector())
    page.type_score(0.7013)
    assert page.inner_text("#nearest") == "This file holds 0.7, and not 0.7013."
    assert np.array_equal(page.counts(), small_detector().confusion(0.7).counts)
    page.type_score("soon")
    assert page.input_value("#typed") == "0.7"
    page.click(page.get_by_role("button", name="Reset"))
    assert (page.input_value("#typed"), page.is_hidden("#nearest")) == ("0.25", True)


def test_controls_and_figures_agree_after_back_and_forward(show, pictured):
    page, last = show(pictured.report), len(pictured.results) - 1
    if last:
        page.choose("#model", str(last))
    page.choose("#show", "all")
    page.choose("#rows", "predicted")
    page.type_score(0.6)
    before = page.table("#matrix")
    page.goto("about:blank")
    page.go_back()
    page.settle()
    controls = [page.input_value(name) for name in ("#model", "#show", "#rows", "#typed")]
    assert controls == [str(last), "all", "predicted", "0.6"]
    assert page.table("#matrix") == before
    assert page.texts("#live b")[0] == format_rate(pictured.headline(0.6, last).precision)


def test_a_mistyped_address_opens_the_first_state(show):
    page = show(small_detector())
    first = page.inner_text("main")
    wrong = "model=9&score=x&show=constructor&limit=q&class=77&cell=9,9&sort=z&open=cell:99&a=b"
    page.evaluate(
        "hash => new Promise(done => { onhashchange = done; location.hash = hash })", wrong
    )
    assert page.settle().inner_text("main") == first
    assert page.is_hidden("#viewer")


def test_notes_fit_the_result(show):
    page = show(small_detector())
    macro = page.texts("#classes tfoot tr:nth-child(2) td")
    assert macro[-2:] == [format_rate(small_detector().summary[name]) for name in ("ap", "ap50")]
    page.slide(80)
    text = page.inner_text("main")
    assert "too confident. At score ≥ 0.25, IoU ≥ 0.5. The slider does not change this." in text
    assert "counts it as 0, and any other average leaves it out" in text
    assert "give their folder with images=" in text
    assert "missed" not in page.inner_text(".error_types")
