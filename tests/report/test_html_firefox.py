"""Back and print in Firefox, which keeps forms and breaks pages in its own ways."""

import base64
import io
import re

import pytest
from pypdf import PdfReader

import hitmiss as hm
from benchmarks.browser import FIREFOX, firefox
from hitmiss.base.wording import figure
from tests.report.subjects import detector

marionette = pytest.importorskip("marionette_driver", reason="Marionette is not installed")
pytestmark = pytest.mark.skipif(FIREFOX is None, reason="there is no firefox on PATH")

MODELS = [detector([f"kind{number}" for number in range(70)], seed, 400) for seed in (0, 1)]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    path = tmp_path_factory.mktemp("firefox") / "report.html"
    hm.compare(*MODELS, resamples=20).to_html(path)
    with firefox(path.parent) as browser:
        path.with_name("earlier.html").touch()
        browser.navigate(path.with_name("earlier.html").as_uri())
        browser.navigate(path.as_uri())
        yield browser


def wait_for(browser, test="true"):
    script = f"return document.body.ariaBusy === 'false' && {test}"
    marionette.Wait(browser, 60).until(lambda _browser: browser.execute_script(script))


def click(browser, selector):
    browser.find_element("css selector", selector).click()
    wait_for(browser)


def test_back_closes_an_image_and_keeps_controls_and_figures_together(browser):
    def on_screen():
        return browser.execute_script(
            """const ids = ["model", "show", "rows", "typed"];
            return [...ids.map((id) => document.getElementById(id).value),
              document.querySelector("#live b").textContent,
              document.getElementById("matrix").textContent];"""
        )

    wait_for(browser)
    for option in ("#model [value='1']", "#show [value=truth]", "#rows [value=predicted]"):
        click(browser, option)
    browser.find_element("id", "score").send_keys(marionette.keys.Keys.ARROW_RIGHT * 5)
    wait_for(browser, "location.hash.includes('score=')")
    before = on_screen()
    precision = figure(MODELS[1].confusion(float(before[3])).micro.precision)
    assert (*before[:3], float(before[3]) > 0.25, before[4]) == (
        "1",
        "truth",
        "predicted",
        True,
        precision,
    )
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


def test_each_printed_page_of_the_class_table_has_its_headings(browser):
    wait_for(browser)
    printed = base64.b64decode(browser._send_message("WebDriver:Print", {}, key="value"))
    sheets = [
        re.sub(r"\s", "", sheet.extract_text()) for sheet in PdfReader(io.BytesIO(printed)).pages
    ]
    with_rows = [text for text in sheets if re.search(r"kind\d+(\d\.\d{3}){5}", text)]
    assert len(with_rows) >= 2
    assert all("supportTPFPFN" in text for text in with_rows)
    assert any("Eachcellisa" in text for text in sheets)
