"""The command under signals. Each goes to a process that the test starts."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import pytest

import hitmiss as hm
from hitmiss.formats.tables.files import Store

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = EXAMPLES / "truth.json", EXAMPLES / "predictions.json"
NAMES = [name for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]

_PRELUDE = """
import json, os, shutil, signal, sys
from pathlib import Path
from unittest import mock
from hitmiss.cli import main
from hitmiss.formats.tables.files import Store
from hitmiss.report.files import Staging

signal.signal(signal.SIGINT, signal.default_int_handler)
for name in NAMES[1:]:
    signal.signal(getattr(signal, name), signal.SIG_DFL)
Path("labels.csv").write_text("truth,predicted\\na,a\\na,b\\n")

def signalling(owner, method, name, on_call=1):
    original, calls = getattr(owner, method), []
    def changed(*arguments, **keywords):
        calls.append(None)
        if len(calls) == on_call:
            signal.raise_signal(getattr(signal, name))
        return original(*arguments, **keywords)
    return mock.patch.object(owner, method, changed)

def run(*arguments):
    status = main(list(arguments))
    files = sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())
    with open("../runs", "a") as runs:
        print(json.dumps([status, files]), file=runs)
"""


@pytest.fixture
def in_a_process(tmp_path):
    """Runs a program. Gives the status and the files after each `run`, and standard error."""
    (folder := tmp_path / "work").mkdir()

    def start(program):
        constants = f"NAMES = {NAMES}\nPAIR = {list(map(str, PAIR))}"
        done = subprocess.run(
            [sys.executable, "-c", constants + _PRELUDE + program],
            cwd=folder,
            env={**os.environ, "TMPDIR": str(folder)},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        lines = (tmp_path / "runs").read_text(encoding="utf-8").splitlines()
        return list(map(json.loads, lines)), done.stderr

    return start


def test_a_signal_leaves_no_file_and_no_message(in_a_process):
    runs, errors = in_a_process("""
for name in NAMES:
    with signalling(Staging, "path", name, on_call=4):
        run("detection", *PAIR, "--json", "new/report.json", "--csv", "new/tables")
    with signalling(Store, "load_text", name):
        run("classification", "labels.csv")
assert os.listdir() == ["labels.csv"]
""")
    statuses = [128 + getattr(signal, name) for name in NAMES for _ in range(2)]
    assert (runs, errors) == ([[status, ["labels.csv"]] for status in statuses], "")


def test_a_signal_cuts_short_neither_the_moves_nor_the_cleaning(in_a_process):
    runs, _ = in_a_process("""
with signalling(shutil, "rmtree", "SIGTERM"):
    run("classification", "labels.csv")
with signalling(Staging, "path", "SIGTERM", 3), signalling(Path, "unlink", "SIGINT"):
    run("classification", "labels.csv", "--csv", "out")
with signalling(Path, "replace", "SIGTERM", on_call=2):
    run("classification", "labels.csv", "--csv", "out")
run("classification", "labels.csv", "--csv", "out")
""")
    *cleaned, moved, whole = runs
    assert cleaned == [[143, ["labels.csv"]]] * 2
    assert (moved, whole[0], len(whole[1]) > 4) == ([143, whole[1]], 0, True)


def test_an_error_that_a_library_makes_of_a_signal_blames_nobody(in_a_process):
    runs, errors = in_a_process("""
for error in (RuntimeError, OSError, ImportError):
    def load_text(*arguments):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            pass
        raise error("something else")
    with mock.patch.object(Store, "load_text", load_text):
        run("classification", "labels.csv")
""")
    assert (runs, errors) == ([[130, ["labels.csv"]]] * 3, "")


def test_a_signal_that_is_ignored_or_handled_stays_so(in_a_process):
    runs, _ = in_a_process("""
heard = []
for handler in (signal.SIG_IGN, lambda *_: heard.append(None)):
    signal.signal(signal.SIGTERM, handler)
    with signalling(Store, "load_text", "SIGTERM"):
        run("classification", "labels.csv")
    assert signal.getsignal(signal.SIGTERM) == handler
assert len(heard) == 1
""")
    assert runs == [[0, ["labels.csv"]]] * 2


def test_ctrl_c_within_a_query_reaches_a_program_as_ctrl_c(in_a_process):
    runs, _ = in_a_process("""
import hitmiss, threading

def endless(store):
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    store._fetch("(SELECT sum(hash(range)) FROM range(100000000000))")

with mock.patch.object(Store, "count", endless):
    try:
        hitmiss.evaluate_classification("labels.csv")
    except KeyboardInterrupt:
        run("classification", "labels.csv")
""")
    assert runs == [[130, ["labels.csv"]]]


def test_another_failure_of_a_query_still_names_the_file(tmp_path, monkeypatch):
    def fail(*_):
        raise duckdb.IOException("bad page")

    (path := tmp_path / "labels.csv").write_text("truth,predicted\na,a\n", encoding="utf-8")
    monkeypatch.setattr(Store, "load_text", fail)
    with pytest.raises(hm.InputError, match=r"labels\.csv"):
        hm.evaluate_classification(path)


def test_handlers_are_restored_and_the_library_sets_none(cli, tmp_path, monkeypatch):
    def handlers():
        return [signal.getsignal(getattr(signal, name)) for name in NAMES]

    before = handlers()
    assert [cli("detection", *PAIR, "--iou", iou).code for iou in (0.5, 7)] == [0, 2]
    assert handlers() == before
    monkeypatch.delattr(signal, "signal")
    hm.evaluate_detection(*PAIR).to_html(tmp_path / "report.html")


def test_the_command_runs_in_a_thread_and_without_sighup(cli, monkeypatch):
    codes = []
    thread = threading.Thread(target=lambda: codes.append(cli("detection", *PAIR).code))
    thread.start()
    thread.join()
    monkeypatch.delattr(signal, "SIGHUP", raising=False)
    assert [*codes, cli("detection", *PAIR).code] == [0, 0]
