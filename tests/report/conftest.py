"""A browser for each module, and a page for each report, which the tests of a module share."""

from contextlib import ExitStack

import pytest

from benchmarks.browser import CHROMIUM, chromium
from hitmiss.report.html.server import running
from hitmiss.report.locale import in_language
from hitmiss.report.views.matrix import Layout
from tests.report.pages import Shown

_WINDOW = {"width": 1280, "height": 800}
_FIRST_STATE = """() => {
  history.replaceState(null, "", "#");
  dispatchEvent(new PopStateEvent("popstate"));
  document.activeElement.blur();
  scrollTo(0, 0);
}"""


@pytest.fixture(scope="module")
def _reports(tmp_path_factory):
    pytest.importorskip("playwright", reason="Playwright is not installed")
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    pages, faults, folder = {}, [], tmp_path_factory.mktemp("reports")

    def address_of(subject, live, lang="en", **options):
        if isinstance(subject, str):
            return subject
        if not live:
            subject.to_html(path := folder / f"{len(pages)}.html", lang=lang, **options)
            return path.as_uri()
        with in_language(lang):
            return stack.enter_context(running(subject._view(), Layout(**options)))[0]

    def open_report(subject, live=False, **options):
        key = subject, live, str(options)
        if shown := pages.get(key):
            shown.set_viewport_size(_WINDOW)
            shown.emulate_media(media="screen", color_scheme="light")
            shown.evaluate(_FIRST_STATE)
            return shown.settle()
        address, page = address_of(subject, live, **options), context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        own = (address, "data:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(address)
        pages[key] = Shown(page)
        return pages[key].settle()

    with ExitStack() as stack, chromium() as browser:
        context = browser.new_context(viewport=_WINDOW)
        context.set_default_timeout(30_000)
        yield open_report, faults


@pytest.fixture
def show(_reports):
    """Opens a result as a file, or `live`. A console error or an outside request fails the test."""
    open_report, faults = _reports
    faults.clear()
    yield open_report
    assert not faults
