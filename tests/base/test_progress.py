"""Progress, on a real pseudo-terminal. Tests wait for what is shown, and never for a time."""

import io
import os
import select
import sys
import threading
import time
from pathlib import Path

import pytest

import hitmiss as hm
from hitmiss.base import progress
from hitmiss.base.progress import progress_stage, track
from hitmiss.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = [str(EXAMPLES / "truth.json"), str(EXAMPLES / "predictions.json")]
ERASE_LINE, SHOW_CURSOR = "\x1b[2K", "\x1b[?25h"


class Terminal:
    def __init__(self, screen, stream):
        self._screen, self.stream, self._received = screen, stream, b""

    def text(self):
        while select.select([self._screen], [], [], 0)[0]:
            self._received += os.read(self._screen, 1 << 16)
        return self._received.decode(errors="replace")

    def wait_for(self, words):
        deadline = time.monotonic() + 60
        while words not in self.text():
            assert time.monotonic() < deadline, self.text()
            select.select([self._screen], [], [], 1)


@pytest.fixture
def terminal(monkeypatch):
    """Call it inside the test, since pytest sets `sys.stderr` just before."""
    if sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    screen, device = os.openpty()
    with os.fdopen(device, "w", encoding="utf-8") as stream, monkeypatch.context() as patch:

        def attached():
            patch.setattr(sys, "stderr", stream)
            return Terminal(screen, stream)

        yield attached
    os.close(screen)


@pytest.fixture
def stages(monkeypatch):
    """The stages that a terminal would show if they took long."""
    opened, stage = [], progress.Stage
    monkeypatch.setattr(
        progress, "Stage", lambda *fields: opened.append(fields[0]) or stage(*fields)
    )
    return opened


def test_one_long_step_shows_the_innermost_stage_and_leaves_nothing(terminal):
    screen, threads = terminal(), threading.active_count()
    with progress_stage("Outer"):
        for item in track("ab", "Reading [red]\x1b[2J.json", 2):
            screen.wait_for("Reading [red]")
            screen.wait_for("0%" if item == "a" else "50%")
        screen.wait_for("Outer")
    assert "\x1b[2J" not in screen.text()
    screen.wait_for(SHOW_CURSOR)
    assert (sys.stderr, threading.active_count()) == (screen.stream, threads)


def test_short_work_shows_nothing(terminal, monkeypatch):
    screen = terminal()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 600)
    assert list(track("ab", "Quick", 2)) == ["a", "b"]
    assert screen.text() == ""


def test_an_error_comes_after_the_line_is_erased(terminal, monkeypatch):
    screen, unfinished = terminal(), track("ab", "Halfway", 2)

    def fail(*_arguments, **_keywords):
        next(unfinished)
        screen.wait_for("Halfway")
        raise hm.InputError("Broken.")

    monkeypatch.setattr("hitmiss.detection.prepare.prepare_scene", fail)
    assert main(["detection", *PAIR]) == 2
    screen.wait_for("Broken.\r\n")
    assert screen.text().endswith(f"{ERASE_LINE}error: Broken.\r\n")
    unfinished.close()
    with progress_stage("Next"):
        screen.wait_for("Next")


def test_the_report_is_printed_once_progress_has_ended(terminal, monkeypatch):
    terminal()
    displays = []
    monkeypatch.setattr(
        "hitmiss.report.terminal.show", lambda *_: displays.append(progress._display)
    )
    assert main(["detection", *PAIR]) == 0
    assert displays == [None]


@pytest.mark.slow
def test_every_long_output_is_a_stage_and_a_pipe_gets_none(cli, stages, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    # Rich would take these for a terminal.
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    (table := tmp_path / "in.csv").write_text("truth,predicted,site\na,a,x\na,b,y\nb,b,x\n")
    outputs = "--csv", tmp_path / "tables", "--plots", tmp_path / "plots"
    runs = [
        cli("classification", table, "--group-by", "site", "--intervals", *outputs),
        cli("compare", *PAIR, PAIR[1], "--resamples", 20),
    ]
    assert [(run.code, "\x1b" in run.err or "\r" in run.err) for run in runs] == [(0, False)] * 2
    hm.evaluate_classification([0, 1], [0, 1]).to_html(tmp_path / "report.html")
    assert set(stages) >= {
        *("Reading", "Matching", "Grouping", "Evaluating", "Resampling", "Comparing"),
        *("Writing outcomes.csv", "Drawing plots", "Writing the page"),
    }


def test_a_standard_error_that_is_no_file(monkeypatch):
    closed = io.StringIO()
    closed.close()
    for stream in (None, closed, object()):
        monkeypatch.setattr(sys, "stderr", stream)
        assert list(track("ab", "Letters", 2)) == ["a", "b"]
