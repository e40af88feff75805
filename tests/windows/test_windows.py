"""What Windows does in its own way. Elsewhere, a stand-in plays its part."""

import errno
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hitmiss.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = EXAMPLES / "truth.json", EXAMPLES / "predictions.json"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("name", ["report.json", "classes.csv", "calibration.csv"])
def test_with_one_output_open_none_is_replaced(cli, monkeypatch, name):
    arguments = "detection", *PAIR, "--json", "report.json", "--markdown", "new/a.md", "--csv", "."
    for earlier in ("report.json", "summary.csv", "classes.csv", "calibration.csv"):
        Path(earlier).write_text(earlier)
    before, replace = contents(), Path.replace

    def replace_unless_open(source, target):
        if name in (source.name, target.name):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    with Path(name).open("rb"), monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(Path, "replace", replace_unless_open)
        run = cli(*arguments)
    assert (run.code, name in run.err, contents()) == (2, True, before)
    assert cli(*arguments).code == 0
    assert all(path.read_bytes() != earlier for path, earlier in before.items())
    assert not list(Path().rglob(".hitmiss*"))


def with_capitals(name):
    """Another name of the same file: a hard link, unless the disk ignores case."""
    if not (other := Path(name.capitalize())).exists():
        other.hardlink_to(name)
    return other


def test_an_input_is_kept_under_any_of_its_names(cli):
    shutil.copy(PAIR[0], "truth.json")
    run = cli("detection", "truth.json", PAIR[1], "--json", other := with_capitals("truth.json"))
    assert (run.code, other.read_bytes()) == (2, PAIR[0].read_bytes())


def test_two_outputs_differ_by_more_than_case(cli):
    run = cli("detection", *PAIR, "--markdown", "report.txt", "--latex", "Report.txt")
    assert (run.code, "Report.txt" in run.err, contents()) == (2, True, {})


@pytest.mark.parametrize("pattern", ["runs [1]/*.json", "run*/?.json", "**/?.json"])
def test_wildcards_stand_for_their_files_in_order(cli, pattern):
    (runs := Path("runs [1]")).mkdir()
    models = [shutil.copy(PAIR[1], runs / "b.json"), shutil.copy(PAIR[1], runs / "a.json")]
    flags = "--resamples", 20, "--json", "-"
    expected = cli("compare", PAIR[0], *reversed(models), *flags).json
    assert cli("compare", PAIR[0], Path(pattern), *flags).json == expected


def test_the_values_of_flags_are_no_patterns(cli):
    Path("a.csv").write_text("truth,predicted\n?,*\n*,*\n")
    flags = "--cell", "?", "*", "--title", "*.csv", "--markdown=-"
    run = cli("classification", *flags, "*.csv")
    assert (run.code, run.out) == (0, cli("classification", "a.csv", *flags).out)
    assert "*.csv" in run.out


def test_a_pattern_without_a_match_is_named(cli):
    run = cli("compare", PAIR[0], "*.json")
    assert (run.code, "*.json" in run.err) == (2, True)


@pytest.fixture
def cats():
    Path("cats.csv").write_text("truth,predicted\n猫,猫\n狗,猫\n", encoding="utf-8")
    return "cats.csv"


@pytest.mark.parametrize(
    ("system", "chosen", "written"),
    [("cp1252", "", "utf-8"), ("cp936", "", "cp936"), ("cp1252", "cp1252", "cp1252")],
)
def test_chinese_in_a_file_or_a_pipe(cats, monkeypatch, system, chosen, written):
    monkeypatch.setenv("PYTHONIOENCODING", chosen)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(file := io.BytesIO(), system))
    assert main(["classification", cats]) == 0
    assert "猫".encode(written, "backslashreplace") in file.getvalue()


@pytest.mark.slow
def test_chinese_redirected_by_a_shell(cats):
    without_utf8 = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "hitmiss", "classification", cats, "--lang", "zh"]
    with Path("out.txt").open("wb") as file:
        subprocess.run(command, stdout=file, env=os.environ | without_utf8, check=True)
    text = Path("out.txt").read_text(encoding="utf-8")
    assert ("猫" in text, "精确率" in text, "\\u" in text) == (True, True, False)
