import csv
import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

import hitmiss as hm

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIR = EXAMPLES / "truth.json", EXAMPLES / "predictions.json"


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def cell_totals(report):
    """Hits, confused, missed and false alarms."""
    totals = [0, 0, 0, 0]
    for cell in report["confusion"]["cells"]:
        sides = cell["predicted"], cell["truth"]
        totals[2 + sides.index(None) if None in sides else sides[0] != sides[1]] += cell["count"]
    return totals


def named_pair(folder, names):
    """Files in which each class has one hit, and one object taken for the next class."""
    boxes = [
        {"image_id": image, "category_id": label, "bbox": [20 * label, 0, 9, 9]}
        for label in range(len(names))
        for image in (1, 2)
    ]
    truth = {
        "images": [{"id": 1}, {"id": 2}],
        "annotations": boxes,
        "categories": [{"id": label, "name": name} for label, name in enumerate(names)],
    }
    found = [
        {
            **box,
            "category_id": (box["category_id"] + box["image_id"] - 1) % len(names),
            "score": 0.9,
        }
        for box in boxes
    ]
    paths = folder / "truth.json", folder / "found.json"
    for path, content in zip(paths, (truth, found), strict=True):
        path.write_text(json.dumps(content), encoding="utf-8")
    return paths


@pytest.mark.parametrize(
    ("folder", "model", "figures", "cells"),
    [
        ("coco-500", "yolov8n_pytorch_640", [0.329781, 0.437829, 0.364387], [1910, 78, 1811, 645]),
        ("coco-100", "simulated", [0.504581, 0.696973, 0.572982], [493, 60, 277, 1]),
    ],
)
def test_published_figures(cli, data, folder, model, figures, cells):
    paths = data / folder / "truth.json", data / folder / f"{model}.json"
    report = cli("detection", *paths, "--json", "-").json
    assert list(report["summary"].values())[:3] == pytest.approx(figures, abs=1e-6)
    assert cell_totals(report) == cells
    text = cli("detection", *paths, "--details").out
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "largest confusions" in text


def test_command_and_library_give_one_report(cli):
    library = hm.evaluate_detection(*PAIR, iou=0.6, score=0.4, beta=2).to_dict()
    command = cli("detection", *PAIR, "--iou", 0.6, "--score", 0.4, "--beta", 2, "--json", "-").json
    assert command == json.loads(json.dumps(library))


def test_the_terminal_names_axes_thresholds_and_averages(cli):
    text = cli("detection", *PAIR).out
    for words in ("rows: truth, columns: predicted", "score >= 0.25", "IoU >= 0.5", "101 points"):
        assert words in text
    for words in ("(micro)", "(macro)", "(weighted)", "error rate", "n/a", "Best F1 at score"):
        assert words in text
    turned = cli("detection", *PAIR, "--show-rows", "predicted", "--normalize", "truth").out
    assert "rows: predicted, columns: truth; shares of each true class" in turned


@pytest.mark.parametrize("classes", [2, 9, 80])
@pytest.mark.parametrize("length", [1, 30])
def test_chinese_names_fit_80_columns(cli, tmp_path, classes, length):
    names = [f"{'猫' * length}{number}" for number in range(classes)]
    flags = "--details", "--threshold-per-class", "--intervals", "--resamples", 20
    run = cli("detection", *named_pair(tmp_path, names), *flags, "--cell", *names[:2])
    assert run.code == 0
    assert max(map(cell_len, run.out.splitlines())) <= 80
    assert run.out.count("猫") >= classes * length


def test_names_stay_text(cli, tmp_path):
    names = ["[red]", "=1+1", "\x1b[2Jx", "(missed)", "../up", ":smile:", "@a", "-2+3", "-7"]
    run = cli("detection", *named_pair(tmp_path, names), "--csv", tmp_path / "out")
    for shown in ("[red]", ":smile:", "\\x1b[2Jx", "((missed))"):
        assert shown in run.out
    assert "\x1b" not in run.out + run.err
    classes = [row[0] for row in read_csv(tmp_path / "out" / "classes.csv")[1:]]
    assert classes == ["[red]", "'=1+1", *names[2:6], "'@a", "'-2+3", "-7"]
    fields = {
        cell for path in (tmp_path / "out").iterdir() for row in read_csv(path) for cell in row
    }
    assert not fields & {"=1+1", "@a", "-2+3"}


@pytest.mark.slow
def test_a_console_that_cannot_show_a_name_still_gets_the_report(tmp_path):
    command = [sys.executable, "-m", "hitmiss", "detection", *named_pair(tmp_path, ["猫", "狗"])]
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    assert b"\\u732b" in subprocess.check_output(command, env=environment)
    report = json.loads(subprocess.check_output([*command, "--json", "-"], env=environment))
    assert report["confusion"]["labels"] == ["猫", "狗"]


def test_csv_files_hold_the_report(cli, tmp_path):
    report = cli("detection", *PAIR, "--csv", tmp_path, "--json", "-").json
    result = hm.evaluate_detection(*PAIR)
    assert float(dict(read_csv(tmp_path / "summary.csv"))["ap"]) == report["summary"]["ap"]
    header, *rows = read_csv(tmp_path / "confusion.csv")
    assert (header[0], header[-1], rows[-1][-1]) == ("truth \\ predicted", "(missed)", "")
    assert [
        [int(cell or 0) for cell in row[1:]] for row in rows
    ] == result.confusion().counts.tolist()
    for label in (None, "star"):
        points = [row for row in read_csv(tmp_path / "curves.csv") if row[0] == (label or "")]
        assert [float(row[1]) for row in points] == result.curve(label).thresholds.tolist()
    assert len(read_csv(tmp_path / "outcomes.csv")) == len(result.outcomes()) + 1
    stems = {path.stem for path in tmp_path.iterdir()}
    assert stems >= {"roc", "froc", "error_types", "calibration", "images"}


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--score", "best", "--beta", 2], {"beta": 2}),
        (["--min-precision", 0.9], {"min_precision": 0.9}),
        (["--min-recall", 0.7], {"min_recall": 0.7}),
    ],
)
def test_the_whole_report_uses_a_chosen_threshold(cli, flags, options):
    result = hm.evaluate_detection(*PAIR)
    report = cli("detection", *PAIR, *flags, "--json", "-").json
    assert report["settings"]["score"] == result.best_threshold(**options)
    typed = cli("detection", *PAIR, "--score", report["settings"]["score_text"], "--json", "-").json
    assert typed["confusion"] == report["confusion"]
    each = cli("detection", *PAIR, *flags, "--threshold-per-class", "--json", "-").json
    assert each["settings"]["score"] is None
    thresholds = {row["name"]: row["threshold"] for row in each["classes"]}
    assert thresholds == result.best_thresholds(**options)


def test_further_questions_reach_every_output(cli, tmp_path):
    flags = "--cell", "star", "-", "--group-by", "light", "--intervals", "--resamples", 20
    run = cli("detection", *PAIR, *flags, "--json", tmp_path / "r.json", "--csv", tmp_path)
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert len(report["examples"]) == hm.evaluate_detection(*PAIR).confusion().counts[4, -1]
    groups = {row["group"]: row for row in report["groups"]}
    assert groups["day"]["ap"] > report["summary"]["ap"] > groups["night"]["ap"]
    for name in ("examples", "groups", "intervals"):
        assert len(read_csv(tmp_path / f"{name}.csv")) == len(report[name]) + 1
    assert all(words in run.out for words in ("In this cell", "night", "bootstrap intervals"))


def test_requirements_decide_the_exit_status(cli, tmp_path):
    passing = ["--require=AP50>=0.6", "--require=macro.recall > .5", "--require=star:fp<=100"]
    assert cli("detection", *PAIR, *passing).code == 0
    run = cli("detection", *PAIR, *passing, "--require=star:recall>=0.99", "--json", tmp_path / "r")
    assert (run.code, run.err.count("FAILED")) == (1, 1)
    assert "FAILED: star:recall>=0.99" in run.err
    assert json.loads((tmp_path / "r").read_bytes())["requirements"][-1]["passed"] is False
    undefined = cli("detection", *PAIR, "--score", 1, "--require", "micro.precision<=1")
    assert (undefined.code, "undefined" in undefined.err) == (1, True)


@pytest.mark.parametrize(
    ("flags", "facts"),
    [
        (["--require", "ap50"], "--require.*'ap50'"),
        (["--require", "map>0"], "'map'.*ap50"),
        (["--require", "cat:ap>0"], "'cat'.*'star'"),
        (["--score", "high"], "--score.*'high'"),
        (["--score", 0.5, "--min-recall", 0.5], "--score 0.5.*--min-recall"),
        (["--min-recall", 0.99], "0.99.*0.8"),
        (["--show-rows", "up"], "'up'.*truth, predicted"),
        (["--encoding", "chinese-ish"], "gbk"),
        (["--cell", "cat", "-"], "'cat'.*'star'"),
        (["--cell", "star", "background"], "'background'.* - "),
        (["--cell", "(false alarm)", "star"], "false alarm.* - "),
        (["--conf", 0.5], "--conf.*--score"),
        (["--threshold=0.5"], "--threshold.*--score"),
    ],
)
def test_bad_flags_give_one_message_and_no_file(cli, tmp_path, flags, facts):
    run = cli("detection", *PAIR, *flags, "--json", tmp_path / "new" / "report.json")
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert re.search(facts, run.err)
    assert not list(tmp_path.iterdir())


def test_outputs_are_written_together_or_not_at_all(cli, tmp_path):
    (tmp_path / "report.json").write_text("old", encoding="utf-8")
    (tmp_path / "tables" / "roc.csv").mkdir(parents=True)
    run = cli("detection", *PAIR, "--json", tmp_path / "report.json", "--csv", tmp_path / "tables")
    assert (run.code, "roc.csv" in run.err) == (2, True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["report.json", "roc.csv", "tables"]
    assert (tmp_path / "report.json").read_text(encoding="utf-8") == "old"
    under_a_file = cli("detection", *PAIR, "--csv", tmp_path / "report.json")
    assert (under_a_file.code, "report.json" in under_a_file.err) == (2, True)


def test_the_version(cli):
    assert cli("--version").out == f"hitmiss {hm.__version__}\n"
    assert cli("--lang", "zh", "--version") == cli("--version")


@pytest.mark.slow
def test_the_example_is_what_its_script_makes(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "simulate.py", tmp_path], check=True)
    for name in ("truth.json", "predictions.json", "baseline.json"):
        assert json.loads((tmp_path / name).read_bytes()) == json.loads(
            (EXAMPLES / name).read_bytes()
        )


def command_with(stdout, *arguments, stderr=subprocess.PIPE):
    command = [sys.executable, "-m", "hitmiss", "detection", *PAIR, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=stderr, text=True, check=False)


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--json=-", "--require=ap>0.9"], 1)])
def test_a_reader_that_stops_early_changes_neither_warnings_nor_status(flags, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        run = command_with(pipe, "--max-detections=50", *flags)
        assert command_with(pipe, "--max-detections=50", *flags, stderr=pipe).returncode == status
    assert (run.returncode, len(run.stderr.splitlines())) == (status, 1 + status)
    assert run.stderr.startswith("warning [cap-changed]")


@pytest.mark.slow
def test_an_unwritable_standard_output_is_an_error():
    with PAIR[0].open("rb") as read_only:
        run = command_with(read_only)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert os.strerror(errno.EBADF) in run.stderr


@pytest.mark.parametrize(("flag", "name"), [("--csv", "results.csv"), ("--plots", "matrix.PNG")])
def test_a_file_s_name_does_not_become_a_folder(cli, tmp_path, flag, name):
    run = cli("detection", *PAIR, flag, tmp_path / name)
    assert (run.code, f"{tmp_path / Path(name).stem}.\n" in run.err, list(tmp_path.iterdir())) == (
        2,
        True,
        [],
    )


def test_grouping_a_truth_without_attributes_asks_for_a_table(cli, tmp_path):
    for side, line in (("truth", "cat 0 0 9 9"), ("found", "cat 0.9 0 0 9 9")):
        (tmp_path / side).mkdir()
        (tmp_path / side / "a.txt").write_text(line, encoding="utf-8")
    command = "detection", tmp_path / "truth", tmp_path / "found", "--group-by", "light"
    assert re.search("--attributes.*file_name.*light", cli(*command).err)
    (table := tmp_path / "light.csv").write_text("file_name,light\na,day\n", encoding="utf-8")
    [group] = cli(*command, "--attributes", table, "--json", "-").json["groups"]
    assert (group["group"], group["ap"]) == ("day", pytest.approx(1))


def test_a_cell_s_list_has_no_empty_columns_and_says_where_the_rest_is(cli):
    def listed(*flags):
        return cli("detection", *PAIR, *flags).out.partition("In this cell: ")[2].splitlines()

    missed = listed("--score", 1, "--cell", "star", "-")
    assert (missed[0], missed[1].split()) == ("30", ["file", "name", "truth", "box"])
    assert missed[-2:] == ["The first 20 of 30 rows.", "--csv and --json hold them all."]
    alarms = listed("--cell", "-", "star")
    assert alarms[0] == "6 (highest score first)"
    assert alarms[1].split() == ["file", "name", "predicted", "box", "score"]


def test_the_terminal_says_what_its_figures_cover(cli, data):
    folder = data / "coco-500"
    paths = folder / "truth.json", folder / "yolov8n_pytorch_640.json"
    text = cli("detection", *paths, "--details").out
    assert f"123{'-':>16}" in text
    assert "False alarms have no true class, so they are shown as counts." in text
    assert "Calibration (score >= 0.25; expected calibration error 0.143)" in text
    assert "mAP" in text
    text = cli("compare", *paths, folder / "yolov8n_pytorch_320.json", "--resamples", 20).out
    assert "fewer than 10 images or samples have them: 25." in text
    assert "toaster" not in text, "One object says nothing, however far its AP swings."


@pytest.mark.parametrize(
    "arguments",
    [
        "detection boxes.csv found.txt --json found.txt",
        "detection boxes.txt found.csv --markdown boxes.txt",
        "detection boxes.csv found.csv --subset subset.txt --json subset.txt",
        "detection boxes.csv found.csv --image-labels labels.txt --json labels.txt",
        "compare boxes.csv found.csv found.csv --subset subset.txt --json subset.txt",
    ],
)
def test_an_output_never_replaces_an_input(cli, tmp_path, monkeypatch, arguments):
    corners = "ImageID,LabelName,XMin,XMax,YMin,YMax"
    files = {
        "boxes.csv": f"{corners},IsGroupOf\na,cat,0,0.5,0,0.5,0\n",
        "found.csv": f"{corners},Score\na,cat,0,0.5,0,0.5,0.9\n",
        "labels.txt": "ImageID,LabelName,Confidence\na,cat,1\n",
        "subset.txt": "a\n",
    }
    files |= {"boxes.txt": files["boxes.csv"], "found.txt": files["found.csv"]}
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    run = cli(*arguments.split(), "--protocol=openimages", "--allow=image-labels", "--resamples=20")
    assert run.code == 2
    assert re.search(f"{arguments.split()[-1]}.*input", run.err)
    assert {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()} == files
