"""Back and print in Firefox, which keeps forms and breaks pages in its own ways."""

import base64
import io
import re

import pytest
from pypdf import PdfReader

from benchmarks.browser import FIREFOX, firefox
from hitmiss.base.text import format_rate

marionette = pytest.importorskip("marionette_driver", reason="Marionette is not installed")
pytestmark = pytest.mark.skipif(FIREFOX is None, reason="there is no firefox on PATH")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as browser:
        yield browser


def open_report(browser, subject, folder):
    subject.report.to_html(folder / "report.html")
    (folder / "earlier.html").touch()
    for name in ("earlier.html", "report.html"):
        browser.navigate((folder / name).as_uri())
    wait_for(browser)


def wait_for(browser, test="true"):
    script = f"return document.body.ariaBusy === 'false' && {test}"
    marionette.Wait(browser, 60).until(lambda _browser: browser.execute_script(script))


def click(browser, selector):
    browser.find_element("css selector", selector).click()
    wait_for(browser)


def test_back_closes_an_image_and_keeps_controls_and_figures_together(browser, pictured, tmp_path):
    def on_screen():
        return browser.execute_script(
            """const ids = ["model", "show", "rows", "typed"];
            return [...ids.map((id) => document.getElementById(id).value),
              document.querySelector("#live b").textContent,
              document.getElementById("matrix").textContent];"""
        )

    open_report(browser, pictured, tmp_path)
    last = len(pictured.results) - 1
    for option in ["#model [value='1']"] * last + [
        "#show [value=truth]",
        "#rows [value=predicted]",
    ]:
        click(browser, option)
    browser.find_element("id", "score").send_keys(marionette.keys.Keys.ARROW_RIGHT * 5)
    wait_for(browser, "location.hash.includes('score=')")
    before = on_screen()
    precision = format_rate(pictured.headline(float(before[3]), last).precision)
    assert (*before[:3], before[4]) == (str(last), "truth", "predicted", precision)
    assert float(before[3]) > (pictured.result.score or 0.5)
    click(browser, "#examples .gallery button")
    wait_for(browser, "document.getElementById('viewer').open")
    browser.go_back()
    wait_for(browser, "!document.getElementById('viewer').open")
    browser.go_back()
    assert "earlier.html" in browser.get_url()
    browser.go_forward()
    wait_for(browser)
    assert on_screen() == before
    browser.refresh()
    wait_for(browser)
    assert on_screen() == before


def test_each_printed_page_of_the_class_table_has_its_headings(browser, many, tmp_path):
    open_report(browser, many, tmp_path)
    printed = base64.b64decode(browser._send_message("WebDriver:Print", {}, key="value"))
    sheets = [
        re.sub(r"\s", "", sheet.extract_text()) for sheet in PdfReader(io.BytesIO(printed)).pages
    ]
    with_rows = [text for text in sheets if re.search(r"10\d{3,}(\d\.\d{3}){5}", text)]
    assert len(with_rows) >= 2
    assert all("supportTPFPFN" in text for text in with_rows)
    assert any("Eachcellisa" in text for text in sheets)
