"""One browser, and a page for each report, which the tests share."""

from contextlib import ExitStack
from functools import cache
from itertools import count

import pytest

import hitmiss as hm
from benchmarks.browser import CHROMIUM, chromium
from hitmiss.base.language import in_language
from hitmiss.report.html.server import running
from hitmiss.report.views import Layout
from tests.report.browser.kinds import KINDS, with_many_classes, with_pictures
from tests.report.browser.shown import Shown

_OPEN_PAGES = 12
"""The latest stay open. More would slow the process that they share."""
_WINDOW = {"width": 1280, "height": 800}
_FIRST_STATE = """() => {
  history.replaceState(null, "", "#");
  dispatchEvent(new PopStateEvent("popstate"));
  document.activeElement.blur();
  scrollTo(0, 0);
}"""


@pytest.fixture(scope="package")
def _reports(tmp_path_factory):
    pytest.importorskip("playwright", reason="Playwright is not installed")
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    pages, faults, folder = {}, [], tmp_path_factory.mktemp("reports")
    numbers = count()

    def address_of(subject, live, lang="en", **options):
        if isinstance(subject, str):
            return subject
        if not live:
            subject.to_html(path := folder / f"{next(numbers)}.html", lang=lang, **options)
            return path.as_uri()
        with in_language(lang):
            return stack.enter_context(running(subject._view(), Layout(**options)))[0]

    def open_report(subject, live=False, **options):
        key = subject, live, str(options)
        if shown := pages.pop(key, None):
            pages[key] = shown
            # A tab behind another draws one frame a second.
            shown.bring_to_front()
            shown.set_viewport_size(_WINDOW)
            shown.emulate_media(media="screen", color_scheme="light")
            shown.evaluate(_FIRST_STATE)
            return shown.settle()
        if len(pages) == _OPEN_PAGES:
            pages.pop(next(iter(pages))).close()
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


@pytest.fixture(scope="package")
def pictured_of(tmp_path_factory):
    return cache(lambda kind: with_pictures(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture(params=KINDS)
def pictured(request, pictured_of):
    """Each kind of report, with a few classes, a threshold and images."""
    return pictured_of(request.param)


@pytest.fixture(params=KINDS)
def many(request):
    """Each kind of report, with 70 classes."""
    return with_many_classes(request.param)


@pytest.fixture(scope="package")
def coco(data):
    folder = data / "coco-500"
    return {
        size: hm.evaluate_detection(folder / "truth.json", folder / f"yolov8n_pytorch_{size}.json")
        for size in (320, 640)
    }


@pytest.fixture(scope="package")
def coco_comparison(coco):
    return hm.compare(coco[320], coco[640], names=["small", "large"], resamples=20)
