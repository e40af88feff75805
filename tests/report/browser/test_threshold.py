"""The threshold, the figures that follow it, and the address that keeps it."""

import re

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base.text import format_count, format_rate
from hitmiss.cli import main
from tests.report.browser.kinds import KINDS, small_detector, with_bunched_scores
from tests.report.pages import EXAMPLES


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
    assert page.locator("#problems li").count() == 3
    assert "“person” is missed in 358 of 1,159 cases." in page.inner_text("#problems")
    assert "scores-truncated" in page.inner_text(".warnings")
    assert "20 most confused of 80 classes" in page.inner_text("#left-out")
    assert page.counts()[0].sum() == 1159
    page.click(page.locator("#problems button").last)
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
    assert set(page.texts("main .setting")) == {"At score ≥ 0.92."}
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
    assert all("score ≥ 0.62" in text for text in page.texts("main .setting"))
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
    assert page.inner_text("#about-score") == "This file holds 0.7, and not 0.7013."
    assert np.array_equal(page.counts(), small_detector().confusion(0.7).counts)
    page.click(page.get_by_role("button", name="Reset"))
    assert (page.input_value("#typed"), page.is_hidden("#about-score")) == ("0.25", True)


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
    page.go_to(wrong)
    assert page.inner_text("main") == first
    assert page.is_hidden("#viewer")


def test_notes_fit_the_result(show):
    page = show(small_detector())
    macro = page.texts("#classes tfoot tr:nth-child(2) td")
    assert macro[-2:] == [format_rate(small_detector().summary[name]) for name in ("ap", "ap50")]
    page.slide(80)
    text = page.inner_text("main")
    assert "At score ≥ 0.25, IoU ≥ 0.5." in page.inner_text(".card:has(.reliability)")
    assert "counts it as 0, and any other average leaves it out" in text
    assert "give their folder with images=" in text
    assert "missed" not in page.inner_text(".error_types")


_BLOCKS = "main :is(.checks, #tiles, .card:not(#bar, #glossary, #tiles *, .failure))"
_WORDS = """node => node.checkVisibility() && {
  text: node.innerText,
  stays: [...node.querySelectorAll(".stays")].some(one => one.checkVisibility()),
}"""


@pytest.fixture(scope="module")
def pages_with_every_block(tmp_path_factory):
    folder, pages = tmp_path_factory.mktemp("blocks"), {}
    truth, *models = (EXAMPLES / f"{name}.json" for name in ("truth", "baseline", "predictions"))
    asked = "--intervals", "--group-by", "light"
    for name, arguments in {
        "per class": ("detection", truth, models[1], *asked, "--threshold-per-class"),
        "whole images": (
            "detection",
            truth,
            models[1],
            *asked,
            "--image-level",
            "--classes",
            "star",
        ),
        "comparison": ("compare", truth, *models),
    }.items():
        pages[name] = folder / f"{len(pages)}.html"
        shared = "--resamples", 20, "--require", "macro.recall>=0.1", "--html", pages[name]
        assert main(list(map(str, (*arguments, *shared)))) == 0
    return {name: path.as_uri() for name, path in pages.items()}


@pytest.mark.parametrize("kind", ["per class", "whole images", "comparison"])
def test_each_block_follows_the_slider_or_says_where_it_stays(
    show_in_each, pages_with_every_block, kind
):
    page, seen = show_in_each(pages_with_every_block[kind]), []
    first = page.texts("main .setting")[0].removesuffix(".")
    page.click("#classes tbody tr:last-child button")
    for score in (0.4, 0.8):
        page.type_score(score)
        seen.append([block for block in page.each(_BLOCKS, _WORDS) if block])
    assert len(seen[0]) > 12
    for before, after in zip(*seen, strict=True):
        if after["stays"]:
            assert before == after
        else:
            assert "≥ 0.8" in after["text"].replace("\N{NO-BREAK SPACE}", " "), after["text"]
            assert "≥ 0.4" not in after["text"]
    assert all(
        text.startswith(first)
        for text in page.texts(".checks .stays, .pair .stays, .groups .stays")
    )
    assert re.search(r"\(it is \d\.\d{3}\)", page.texts(".checks li")[0])
    page.click(".advice .link")
    assert page.each(".advice .here", "node => node.checkVisibility()")[0]


def test_whole_images_are_ok_or_ng_and_each_listed_threshold_can_be_tried(
    show_in_each, pages_with_every_block
):
    page = show_in_each(pages_with_every_block["whole images"])
    page.each("details", "node => { node.open = true }")
    page.wait_for_function("() => document.querySelector('[data-examples=suspects] .reason')")
    text = page.evaluate("() => document.body.innerText")
    assert not re.search(r"False(?!-)|True(?! ↓| cases)", text)
    assert [row[0] for row in page.table("#matrix")] == ["OK", "NG"]
    assert page.texts(".groups h2") == ["Groups by light"]
    assert page.texts(".groups thead th")[1:4] == ["count", "miss rate", "overkill rate"]
    assert re.fullmatch(r"\d\.\d{3}–\d\.\d{3}", page.table(".intervals")[-1][-1])
    rows = page.table(".overkill_curve")
    # Three of the 29 NG images have no prediction, so no miss rate under 0.103 is listed.
    assert [row[1] for row in rows] == ["0.172", "0.103"]
    for number, (threshold, *rates) in enumerate(rows, 1):
        page.click(f".overkill_curve tbody tr:nth-child({number}) button")
        assert page.texts("#live b") == rates
        assert page.each("#typed", "node => node.value") == [threshold]
        assert page.texts("#about-score") == [""]


def test_a_typed_threshold_that_is_no_number_gets_a_message(show_in_each):
    page = show_in_each(small_detector())
    page.type_score("soon")
    assert "soon" in page.texts("#about-score")[0]
    assert page.is_in_view("#about-score")
    assert page.each("#typed", "node => node.value") == ["0.25"]
    page.type_score(0.5)
    assert page.each("#about-score", "node => node.hidden") == [True]


def test_back_returns_to_the_choice_before(show_in_each):
    def choices():
        return page.each("#typed", "node => node.value") + page.texts(
            "#cell-title, #matrix th.chosen"
        )

    def drag():
        page.each("#score", "node => node.focus()")
        page.press(*["ArrowRight"] * 3)

    page, earlier = show_in_each(small_detector()), []
    for choose in (
        lambda: page.type_score(0.5),
        lambda: page.click("#classes tbody tr:last-child button"),
        lambda: page.click("#matrix [data-row='0'][data-column='0']"),
        drag,
    ):
        earlier.append(choices())
        choose()
        assert choices() != earlier[-1]
    for expected in reversed(earlier):
        page.back()
        assert choices() == expected
