import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.base.language import in_language
from hitmiss.segmentation.options import SegmentationOptions
from tests.segmentation.helpers import save

EXAMPLE = Path(__file__).parents[2] / "examples" / "segmentation"
TRUTH, BASELINE, PREDICTIONS = (EXAMPLE / name for name in ("truth", "baseline", "predictions"))
NAMED = "--names", EXAMPLE / "names.txt"


def test_the_command_gives_the_librarys_report(cli):
    report = cli("segmentation", TRUTH, PREDICTIONS, *NAMED, "--json", "-").json
    assert report == hm.evaluate_segmentation(TRUTH, PREDICTIONS, names=NAMED[1]).to_dict()
    assert (report["task"], report["warnings"]) == ("segmentation", [])
    run = cli("segmentation", TRUTH, PREDICTIONS, *NAMED, "--details")
    assert "16 images" in run.out.splitlines()[1]
    assert f"{report['summary']['miou']:.3f}" in run.out
    assert "wrong pixels" in run.out
    assert max(map(len, run.out.splitlines())) <= 80


@pytest.mark.slow
def test_further_questions_and_files(cli, tmp_path):
    groups = "--group-by", "light", "--attributes", EXAMPLE / "images.csv"
    questions = "--cell", "pavement", "road", "--intervals", "--resamples", 50, *groups
    outputs = "--json", "-", "--csv", tmp_path, "--plots", tmp_path
    report = cli("segmentation", TRUTH, PREDICTIONS, *NAMED, *questions, *outputs).json
    cells = {(one["truth"], one["predicted"]): one["count"] for one in report["confusion"]["cells"]}
    assert sum(row["count"] for row in report["examples"]) == cells["pavement", "road"]
    day, night = sorted(report["groups"], key=lambda row: row["group"])
    assert day["miou"] > night["miou"]
    assert day["support"] + night["support"] == report["inputs"]["pixels"]
    first = report["intervals"][0]
    assert first["low"] < first["value"] == report["summary"]["miou"] < first["high"]
    written = {file.name for file in tmp_path.iterdir()}
    assert {"matrix.png", "iou.svg", "confusion.csv", "images.csv", "groups.csv"} <= written
    rows = csv.DictReader((tmp_path / "classes.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["dice"]) for row in rows] == [row["dice"] for row in report["classes"]]


@pytest.mark.parametrize(("test", "code"), [("mIoU>=0.5", 0), ("person:iou>=0.99", 1)])
def test_requirements(cli, test, code):
    assert cli("segmentation", TRUTH, PREDICTIONS, *NAMED, "--require", test).code == code


@pytest.mark.parametrize("command", ["segmentation", "compare"])
def test_every_option_is_in_the_settings_and_the_heading(cli, tmp_path, command):
    truth, said = save(tmp_path / "t" / "a.png", [[0, 1, 2, 9]]), tmp_path / "p"
    save(said / "a.png", [[0, 1]])
    (tmp_path / "map.csv").write_text("1,0")
    (tmp_path / "val.txt").write_text("a")
    arguments = command, truth.parent, *[said] * (1 + (command == "compare"))
    arguments += "--resize", "--ignore-label", 9, "--reduce-zero-label"
    arguments += "--class-map", tmp_path / "map.csv", "--subset", tmp_path / "val.txt"
    arguments += "--resamples", 20
    report = cli(*arguments, "--json", "-").json
    expected = {"ignore_label": 9, "class_map": {"1": "0"}}
    expected |= dict.fromkeys(["resize", "reduce_zero_label", "subset"], True)
    assert expected.items() <= report.get("models", [report])[0]["settings"].items()
    assert "resized" in cli(*arguments).out
    for lang in ("en", "zh"):
        with in_language(lang):
            lines = list(SegmentationOptions.heading(expected))
        heading = "".join(cli(*arguments, "--lang", lang).out.split())
        assert len(lines) >= 4
        assert all("".join(line.split()) in heading for line in lines)


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [
        (["segmentation", "--score", "0.5"], "--score.*segmentation"),
        (["segmentation", "--threshold=0.5"], "--threshold.*segmentation"),
        (["segmentation", "--label-issues"], "--label-issues.*segmentation"),
        (["segmentation", "--group-by", "light"], "--attributes.*light"),
        (["segmentation", "--ignore-label", "x"], "--ignore-label.*'x'"),
        (["compare", BASELINE, "--min-recall", "0.5"], "--min-recall.*segmentation"),
        (["compare", BASELINE, "--iou", "0.7"], "--iou.*segmentation"),
        (["compare", BASELINE, "--task", "detection", "--resize"], "--resize.*detection"),
    ],
)
def test_flags_that_cannot_apply(cli, arguments, facts):
    run = cli(arguments[0], TRUTH, PREDICTIONS, *arguments[1:])
    assert run.code == 2
    assert re.search(facts, run.err)


@pytest.mark.parametrize("command", ["segmentation", "compare"])
def test_each_ignore_label_counts(cli, tmp_path, command):
    truth, said = save(tmp_path / "t.png", [[0, 1, 8, 9]]), save(tmp_path / "p.png", [[0, 1, 1, 1]])
    flags = "--ignore-label", 9, "--ignore-label", 8, "--resamples", 20, "--json", "-"
    report = cli(command, truth, *[said] * (1 + (command == "compare")), *flags).json
    report = report.get("models", [report])[0]
    assert (report["settings"]["ignore_label"], report["accuracy"]) == ([8, 9], 1)


def test_a_comparison(cli):
    report = cli(
        "compare", TRUTH, BASELINE, PREDICTIONS, *NAMED, "--resamples", 100, "--json", "-"
    ).json
    (verdict,) = report["verdicts"]
    assert (verdict["metric"], verdict["winner"]) == ("miou", "predictions")
    assert verdict["fixed"] > verdict["broken"]
    old, new = (model["summary"]["miou"] for model in report["models"])
    assert report["differences"][0]["value"] == pytest.approx(new - old)
    assert len(report["class_verdicts"]) == 7


def test_models_with_other_classes_compare():
    truth = [[[0, 1, 1]], [[5, 5, 0]]]
    old, new = (hm.evaluate_segmentation(truth, said) for said in ([[[0, 2, 2]], truth[1]], truth))
    comparison = hm.compare(old, new, resamples=20)
    assert list(comparison.fixed()) == [{"image": 0, "truth": 1, "pixels": 2}]
    with pytest.raises(hm.InputError, match="different truth"):
        hm.compare(old, hm.evaluate_segmentation(truth[::-1], truth))


@pytest.mark.parametrize("form", ["zip", "npy", "file", "cities"])
def test_compare_recognises_label_maps(cli, tmp_path, form):
    paths = []
    for side in ("truth", "old", "new"):
        files = [save(tmp_path / side / city / f"{city}_1.png", [[0, 1]]) for city in "ab"]
        paths.append(
            {
                "zip": shutil.make_archive(tmp_path / side, "zip", tmp_path / side),
                "npy": save(tmp_path / f"{side}.npy", [[[0, 1]]]),
                "file": files[0],
                "cities": tmp_path / side,
            }[form]
        )
    report = cli("compare", *paths, "--resamples", 20, "--json", "-").json
    assert report["settings"]["task"] == "segmentation"


@pytest.mark.slow
def test_the_example_is_what_its_script_makes(tmp_path):
    script = EXAMPLE.with_name("simulate_segmentation.py")
    subprocess.run([sys.executable, script, tmp_path], check=True)
    made = sorted(tmp_path.rglob("*.png"))
    assert len(made) == len(list(EXAMPLE.rglob("*.png")))
    for file in made:
        with Image.open(file) as ours, Image.open(EXAMPLE / file.relative_to(tmp_path)) as kept:
            # Releases of Pillow draw a few pixels of an edge differently.
            assert (np.asarray(ours) != np.asarray(kept)).mean() < 0.01
