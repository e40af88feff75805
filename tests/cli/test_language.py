"""The command in Chinese: all its words change, and its codes, flags and data do not."""

import re

import pytest

from hitmiss.base import progress
from hitmiss.cli.commands import EXAMPLES as COMMANDS
from tests.report.pages import EXAMPLES, STREETS
from tests.report.words import english_in

TRUTH, BASELINE, FOUND = (
    EXAMPLES / f"{name}.json" for name in ("truth", "baseline", "predictions")
)
DETECTION = "detection", TRUTH, FOUND
CHINESE = re.compile("[\u4e00-\u9fff]")
# Flags, their values and file names are single words. English prose has such words as these.
PROSE = re.compile(r"(?i)(?<![\w-])(the|is|are|of|to|and|or|with|for|no|not|error|usage)(?![\w-])")


def is_chinese(text):
    return bool(CHINESE.search(text)) and not PROSE.search(text.replace(str(EXAMPLES), ""))


@pytest.fixture(params=["flag", "variable"])
def in_chinese(request, cli, monkeypatch):
    def run(*arguments):
        if request.param == "flag":
            return cli("--lang=zh", *arguments)
        with monkeypatch.context() as patch:
            patch.setenv("HITMISS_LANG", "zh")
            return cli(*arguments)

    return run


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help(cli, in_chinese, command):
    english, chinese = (run(*command.split(), "--help").out for run in (cli, in_chinese))
    entries = re.split(r"\n+(?! {4})", chinese.partition("\n  hitmiss ")[0])
    assert [entry for entry in entries if not is_chinese(entry)] == []
    flags = [re.findall(r"^  --[a-z-]+", text, re.MULTILINE) for text in (english, chinese)]
    assert flags[0] == flags[1]


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [
        (["detect"], "'detect'.*detection"),
        (["--nope"], "--nope.*--help"),
        (["detection", TRUTH], "PREDICTIONS.*hitmiss detection"),
        ([*DETECTION, "third.json"], "third.json.*hitmiss detection"),
        ([*DETECTION, "--scor"], "--scor.*--score"),
        ([*DETECTION, "--conf", 0.5], "--conf.*--score"),
        ([*DETECTION, "--cell", "star"], "--cell TRUTH PRED"),
        ([*DETECTION, "--details=yes"], "--details"),
        ([*DETECTION, "--iou", "high"], "--iou.*'high'"),
        ([*DETECTION, "--seed", 1.5], "--seed.*'1.5'"),
        ([*DETECTION, "--score", "high"], "--score.*best.*'high'"),
        ([*DETECTION, "--min-recall", 0.99], "0.99.*0.8"),
        ([*DETECTION, "--cell", "cow", "-"], "'cow'.*'star'"),
        ([*DETECTION, "--require", "map>0"], "'map'.*ap50"),
        ([*DETECTION, "--json", TRUTH], "truth.json"),
    ],
)
def test_an_error_is_one_line_with_the_same_facts(cli, in_chinese, arguments, facts):
    english, chinese = cli(*arguments), in_chinese(*arguments)
    for run in (english, chinese):
        assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
        assert re.search(facts, run.err)
    assert (english.err.startswith("error: "), is_chinese(chinese.err)) == (True, True)


def test_a_warning_keeps_its_code(in_chinese):
    lines = in_chinese(*DETECTION, "--score", 50).err.splitlines()
    (line,) = (line for line in lines if "[threshold-range]" in line)
    assert (is_chinese(line), "--score 0.5" in line) == (True, True)


def test_the_flag_wins_over_the_variable_and_lasts_for_one_run(cli, monkeypatch):
    assert is_chinese(cli("detection", "--lang", "zh").err)
    assert cli("detection").err.isascii()
    monkeypatch.setenv("HITMISS_LANG", "zh")
    assert cli("detection", "--lang", "en").err.isascii()


def test_another_language_is_refused_by_name(cli):
    run = cli(*DETECTION, "--lang", "cn")
    assert run.code == 2
    assert re.search(r"--lang.*'cn'.*en, zh", run.err)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        [*DETECTION, "--details", "--cell", "star", "-", "--miss-cost", 2, "--label-issues"],
        [*DETECTION, "--intervals", "--group-by", "light", "--show-rows", "predicted"],
        [
            *DETECTION,
            "--image-level",
            "--max-detections=1",
            "--score=50",
            "--allow=threshold-range",
        ],
        ["compare", TRUTH, BASELINE, FOUND],
        ["segmentation", STREETS / "truth", STREETS / "predictions", "--details"],
    ],
)
def test_reports_and_progress_change_their_words_and_files_no_byte(
    cli, tmp_path, monkeypatch, arguments
):
    files, stages, stage = {}, [], progress.Stage
    monkeypatch.setattr(progress, "Stage", lambda *all: stages.append(stage(*all)) or stages[-1])
    for lang in ("en", "zh"):
        stages.clear()
        outputs = "--json", tmp_path / lang / "report.json", "--csv", tmp_path / lang
        flags = "--lang", lang, "--resamples", 20, "--require", "accuracy>1"
        run = cli(*arguments, *outputs, *flags)
        files[lang] = {path.name: path.read_bytes() for path in (tmp_path / lang).iterdir()}
    assert files["zh"] == files["en"]
    assert english_in(run.out) <= {"light", "day", "night"}
    assert (run.code, "accuracy>1" in run.err, f"{tmp_path / 'zh'}\n" in run.err) == (1, True, True)
    assert all(map(CHINESE.search, run.err.splitlines()))
    shown = {each.description for each in stages}
    assert len(shown) > 3
    assert all(map(CHINESE.search, shown))
