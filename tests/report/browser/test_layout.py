"""The page on a phone, on a short window, by keyboard and on paper."""

import io
import re

import pytest
from pypdf import PdfReader

import hitmiss as hm
from tests.report.browser.kinds import LONG_NAMES, small_detector
from tests.report.browser.shown import EXAMPLE
from tests.report.pages import EXAMPLES
from tests.report.subjects import AWKWARD, detector


@pytest.mark.parametrize("width", [1280, 700])
def test_a_low_cell_on_a_short_window_shows_its_examples(show, many, width):
    page = show(many.report)
    page.set_viewport_size({"width": width, "height": 420})
    filled = page.locator("#matrix tbody tr:last-child td").filter(has_text=re.compile(r"\d"))
    page.click(filled.first)
    assert page.is_in_view("#cell-title")
    assert page.is_in_view(EXAMPLE)


def test_it_works_by_keyboard(show):
    page = show(small_detector())
    page.focus("#score")
    page.press("ArrowRight")
    assert page.input_value("#typed") == "0.26"
    page.focus("#rows")
    page.press("Tab", "ArrowUp", "ArrowUp", "ArrowLeft", "ArrowLeft", "ArrowRight", "Enter")
    assert page.inner_text("#cell-title") == "cat → dog"
    page.press("Tab", "Enter")
    assert page.locator("#stage > figure > svg > .shape.predicted").is_visible()
    page.press("Escape")
    page.wait_for_selector("#viewer", state="hidden")
    assert page.cards().first.evaluate("card => card === document.activeElement")


def test_focus_is_never_behind_a_pinned_part(show, many):
    page = show(many.report)
    page.locator("#classes tbody button").first.focus()
    for key in ["Tab"] * 18 + ["Shift+Tab"] * 18:
        page.keyboard.press(key)
        assert page.is_in_view(":focus")


def test_a_phone_shows_names_beside_their_rates_in_either_theme(show, many):
    page = show(many.report)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")
    for row in ("#classes tbody tr:nth-child(3)", "#matrix tbody tr:nth-child(3)"):
        page.locator(f"{row} > :last-child").evaluate("td => td.scrollIntoView({block: 'center'})")
        assert page.is_in_view(f"{row} > :last-child")
        assert page.is_in_view(f"{row} > :first-child")


def test_each_printed_page_of_the_class_table_has_its_headings(show, many):
    page = show(many.report)
    page.emulate_media(media="print")
    clipped = "all => all.filter(one => one.scrollHeight > one.clientHeight + 1).length"
    assert page.locator(".scroll").evaluate_all(clipped) == 0
    texts = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages]
    with_rows = [text for text in texts if re.search(r"10( \d+){3,4}( \d\.\d{3}){5}", text)]
    assert len(with_rows) >= 2
    assert all("support TP FP FN" in text for text in with_rows)


def test_long_and_similar_names_keep_their_score_and_what_differs(show):
    names = [f"surface_defect_type_{kind}_scratch_on_the_large_panel" for kind in "AB"]
    page = show(detector(names))
    page.set_viewport_size({"width": 390, "height": 700})
    page.click(page.cell(0, 1))
    assert ["_A_" in row[0] for row in page.table("#matrix")] == [True, False, False]
    truth, predicted = page.cards().first.locator(".tag").all_text_contents()
    assert ("_A_" in truth, bool(re.search(r"_B_.*\d\.\d{3}$", predicted))) == (True, True)
    is_cut = "all => all.some(one => one.scrollWidth > one.clientWidth + 1)"
    assert not page.locator("#examples .tag, #examples .tag *, #matrix th span").evaluate_all(
        is_cut
    )


def test_no_two_long_names_look_alike(show, many):
    page = show(many.report)
    numbers = [f"_{name.split('_')[3]}_" for name in page.row_names()[:20]]
    texts = [row[0] for row in page.table("#matrix")[:20]]
    assert all(number in text for number, text in zip(numbers, texts, strict=True))
    page.set_viewport_size({"width": 390, "height": 700})
    page.click(page.cell(*[LONG_NAMES.index(page.row_names()[0])] * 2))
    assert re.search(r"_\d\d_.*\d\.\d{3}", page.locator(EXAMPLE).first.text_content())
    is_cut = "all => all.some(one => one.scrollWidth > one.clientWidth + 1)"
    assert not page.locator("#examples :is(.tag, td), #matrix th span").evaluate_all(is_cut)


def test_no_width_strands_a_chart_or_hides_an_interval(show, coco_comparison):
    page = show(coco_comparison)
    rows = "all => new Set(all.map(one => one.offsetTop)).size"
    for width, expected in ((1400, 1), (1200, 1), (1199, 2), (950, 2), (700, 2), (360, 4)):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator("#charts figure").evaluate_all(rows) == expected
    assert page.locator(".pair > .scroll").evaluate("one => one.scrollWidth <= one.clientWidth")


@pytest.mark.parametrize("width", [1000, 1200])
def test_the_column_of_misses_is_not_cut_off(show, coco, width):
    page = show(coco[640])
    page.set_viewport_size({"width": width, "height": 700})
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert page.locator("#matrix-room").evaluate("one => one.scrollWidth - one.clientWidth") == 0


def test_names_stay_text(show):
    results = (detector(AWKWARD), detector(AWKWARD, seed=1))
    page = show(hm.compare(*results, names=AWKWARD[:2], resamples=20))
    assert sorted(row[0] for row in page.table("#classes")) == sorted(AWKWARD)
    assert page.inner_text(".pair h2") == "$a^$ against </script><b>"
    page.choose_class(AWKWARD[0])
    assert AWKWARD[0] in page.inner_text("#curves-title")
    page.click(page.cards().first)
    assert AWKWARD[0] in page.inner_text("#objects")
    assert page.texts("b:not(.reason, figcaption b)") == page.texts("#live b")


_BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    const node = texts.currentNode, range = document.createRange();
    if (node.parentNode.closest("script, svg")) continue;
    for (const {0: word, index} of node.data.matchAll(/--[\\w-]+|\\w[\\w.]*\\w/g)) {
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      if (range.getClientRects().length > 1) broken.push(word);
    }
  }
  return broken;
}"""


@pytest.mark.parametrize("width", [320, 390])
def test_a_phone_breaks_no_word_and_says_where_columns_follow(show_in_each, coco_comparison, width):
    page = show_in_each(coco_comparison)
    page.set_viewport_size({"width": width, "height": 700})
    page.each("details", "node => { node.open = true }")
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    page.next_frames()
    assert page.evaluate(_BROKEN_WORDS) == []
    tables = page.each(
        ".scroll",
        "one => [one.scrollWidth > one.clientWidth + 1, getComputedStyle(one, '::before').content]",
    )
    assert {(is_wide, mark != "none") for is_wide, mark in tables} >= {(True, True)}
    assert all(is_wide == (mark != "none") for is_wide, mark in tables)
    page.each("details", "node => { node.open = false }")


def test_a_phone_has_room_to_drag_the_slider_and_breaks_no_chinese_average(show_in_each):
    page = show_in_each(small_detector(), lang="zh")
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.each("#score", "node => node.offsetWidth")[0] > 200
    heights = page.each("#classes tfoot th", "node => node.offsetHeight")
    assert max(heights) < 1.2 * min(heights)


def test_a_page_without_a_script_keeps_figures_by_their_names(show_in_each, tmp_path):
    hm.agree(EXAMPLES / "truth.json", EXAMPLES / "predictions.json").to_html(tmp_path / "a.html")
    page = show_in_each((tmp_path / "a.html").as_uri())
    assert max(page.each("table", "node => node.offsetWidth")) < 700
    assert set(page.each(".scroll", "node => node.scrollWidth - node.clientWidth")) == {0}
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 320
    assert page.evaluate(_BROKEN_WORDS) == []
    assert "none" not in page.each(".scroll", "node => getComputedStyle(node).maskImage")


def test_a_binary_reliability_chart_names_the_positive_class(show_in_each):
    name = "<b>%{x}$"
    scores = [0.1, 0.4, 0.6, 0.9]
    page = show_in_each(hm.evaluate_classification(["no", name] * 2, y_score=scores, positive=name))
    assert page.texts(".reliability .ytitle") == [f"Share that is “{name}”"]
