import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# A program that tests start, which imports torch.
collect_ignore = ["distributed/rank_program.py"]


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data is not at ../shared/data")
    return SHARED_DATA


_SLOW_FOLDERS = {"browser", "distributed", "stress"}


def pytest_collection_modifyitems(items):
    """`make test` leaves out what is marked `slow`, and all that these folders or `data` hold."""
    for item in items:
        folders = item.path.relative_to(item.config.rootpath).parts
        is_slow = folders[0] == "tests" and _SLOW_FOLDERS.intersection(folders)
        if is_slow or "data" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.slow)


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process, in a terminal 80 columns wide."""
    from hitmiss.cli import main

    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Run(code, *capsys.readouterr())

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failing_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failing_if_skipped_in_ci((yield))


def _failing_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report
