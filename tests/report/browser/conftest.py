"""Each browser once, and a page for each report, which the tests share."""

from contextlib import ExitStack
from functools import cache
from itertools import count

import pytest

import hitmiss as hm
from benchmarks.browser import CHROMIUM, FIREFOX, chromium, firefox
from hitmiss.base.language import in_language
from hitmiss.report.html.server import running
from hitmiss.report.views import Layout
from tests.report.browser.kinds import KINDS, with_many_classes, with_pictures
from tests.report.browser.shown import WINDOW, Shown, ShownInFirefox

_OPEN_PAGES = 12
"""The latest stay open. More would slow the process that they share."""


@pytest.fixture(scope="package")
def _address_of(tmp_path_factory):
    """Each report is written, or served, once for both browsers."""
    folder, numbers = tmp_path_factory.mktemp("reports"), count()

    @cache
    def address_of(subject, live, lang="en", **options):
        if isinstance(subject, str):
            return subject
        if not live:
            subject.to_html(path := folder / f"{next(numbers)}.html", lang=lang, **options)
            return path.as_uri()
        with in_language(lang):
            return stack.enter_context(running(subject._view(), Layout(**options)))[0]

    with ExitStack() as stack:
        yield address_of


@pytest.fixture(scope="package")
def _reports(_address_of):
    pytest.importorskip("playwright", reason="Playwright is not installed")
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    pages, faults = {}, []

    def note_error(message):
        # A test may stop its server. Any other failure to load has its own status.
        if message.type == "error" and "net::ERR_CONNECTION" not in message.text:
            faults.append(message.text)

    def open_report(subject, live=False, **options):
        address = _address_of(subject, live, **options)
        if shown := pages.pop(address, None):
            pages[address] = shown
            # A tab behind another draws one frame a second.
            shown.bring_to_front()
            shown.emulate_media(media="screen", color_scheme="light")
            return shown.start_again()
        if len(pages) == _OPEN_PAGES:
            pages.pop(next(iter(pages))).close()
        page = context.new_page()
        page.on("console", note_error)
        page.on("pageerror", lambda error: faults.append(error.stack))
        own = (address, "data:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(address)
        pages[address] = Shown(page)
        return pages[address].settle()

    with chromium() as browser:
        context = browser.new_context(viewport=WINDOW)
        # A busy machine takes long to compile Plotly.
        context.set_default_timeout(60_000)
        yield open_report, faults


@pytest.fixture(scope="package")
def _firefox(tmp_path_factory):
    pytest.importorskip("marionette_driver", reason="Marionette is not installed")
    if FIREFOX is None:
        pytest.skip("there is no firefox on PATH")
    with firefox(tmp_path_factory.mktemp("firefox")) as browser:
        yield ShownInFirefox(browser)


@pytest.fixture
def show_in_firefox(_firefox, _address_of):
    return lambda subject, live=False, **options: _firefox.open(
        _address_of(subject, live, **options)
    )


@pytest.fixture(params=["chromium", "firefox"])
def show_in_each(request):
    """Like `show`, in each browser. The test uses only what `ShownInFirefox` has."""
    return request.getfixturevalue("show" if request.param == "chromium" else "show_in_firefox")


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
