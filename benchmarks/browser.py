"""The browsers on PATH, kept off the network, for the report's benchmark and its tests."""

import shutil
import socket
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")

_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # Pages that share a process compile Plotly once, and open three times faster.
    "--process-per-site",
)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


@contextmanager
def firefox(folder):
    """Driven by Mozilla's Marionette, since Playwright needs a build of its own."""
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    browser = Marionette(
        bin=FIREFOX,
        port=port,
        headless=True,
        # Lets a test make the page narrower than Firefox's narrowest window.
        app_args=["--remote-allow-system-access"],
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
        prefs={"network.dns.disabled": True},
    )
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()
