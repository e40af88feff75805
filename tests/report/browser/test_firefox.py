"""Back and print in Firefox, which keeps forms and breaks pages in its own ways."""

import base64
import io
import re

from pypdf import PdfReader

from hitmiss.base.text import format_rate


def test_back_closes_an_image_and_keeps_controls_and_figures_together(show_in_firefox, pictured):
    def on_screen():
        values = page.each("#model, #typed, #show, #rows", "node => node.value")
        return [*values, page.texts("#live b")[0], page.texts("#matrix")]

    page, last = show_in_firefox(pictured.report), len(pictured.results) - 1
    for control, value in [("#model", 1)] * last + [("#show", "truth"), ("#rows", "predicted")]:
        page.choose(control, value)
    page.each("#score", "node => node.focus()")
    page.press(*["ArrowRight"] * 5)
    model, score, *layout, precision, _matrix = before = on_screen()
    assert (model, *layout) == (str(last), "truth", "predicted")
    assert precision == format_rate(pictured.headline(float(score), last).precision)
    assert float(score) > (pictured.result.score or 0.5)
    page.click("#examples .gallery button")
    assert page.each("#viewer", "node => node.open") == [True]
    page.back()
    assert page.each("#viewer", "node => node.open") == [False]
    page.navigate("about:blank")
    page.go_back()
    page.settle()
    assert on_screen() == before
    page.refresh()
    page.settle()
    assert on_screen() == before


def test_each_printed_page_of_the_class_table_has_its_headings(show_in_firefox, many):
    browser = show_in_firefox(many.report).page
    printed = base64.b64decode(browser._send_message("WebDriver:Print", {}, key="value"))
    sheets = [
        re.sub(r"\s", "", sheet.extract_text()) for sheet in PdfReader(io.BytesIO(printed)).pages
    ]
    with_rows = [text for text in sheets if re.search(r"10\d{3,}(\d\.\d{3}){5}", text)]
    assert len(with_rows) >= 2
    assert all("supportTPFPFN" in text for text in with_rows)
    assert any("Eachcellisa" in text for text in sheets)
