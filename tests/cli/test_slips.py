"""The slips that a newcomer makes each get a message that says what to do."""

from pathlib import Path

import numpy as np
import pytest

import hitmiss as hm
from tests.formats.helpers import stop_of, warnings_of, write

EXAMPLES = Path(__file__).parents[2] / "examples"
TRUTH, BASELINE, FOUND = (
    EXAMPLES / f"{name}.json" for name in ("truth", "baseline", "predictions")
)


@pytest.fixture
def run_folder(tmp_path):
    write(tmp_path / "run/gt/a.txt", "0 .5 .5 .2 .2")
    for name in "bc":
        write(tmp_path / f"run/found/Task1_{name}.txt", "a 0.9 0 0 9 0 9 9 0 9")
    return tmp_path / "run"


def test_a_folder_that_holds_the_predictions_is_no_truth(cli, run_folder):
    run = cli("detection", run_folder, run_folder / "found", "--protocol", "dota")
    assert (run.code, str(run_folder) in run.err, "truth" in run.err) == (2, True, True)


def test_a_folder_one_level_too_high_names_its_subfolders(cli, tmp_path):
    write(tmp_path / "run/labels/a.txt", "0 .5 .5 .2 .2")
    write(tmp_path / "run/saved/b.txt", "0 .5 .5 .2 .2 .9")
    assert "'labels', 'saved'" in cli("detection", TRUTH, tmp_path / "run").err


def test_predictions_in_place_of_the_truth(cli, tmp_path):
    assert "scored-truth" in stop_of(hm.evaluate_detection, BASELINE, FOUND)
    assert "scored-truth" not in warnings_of(hm.evaluate_detection(TRUTH, FOUND))
    elsewhere = [{"image_id": 999, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5}]
    run = cli("compare", BASELINE, write(tmp_path / "p.json", elsewhere), FOUND)
    assert (run.code, str(BASELINE) in run.err, "model" in run.err) == (2, True, True)


def test_swapped_label_maps():
    sides = [[0, 1, 2, 255]], [[0, 1, 2, 2]]
    with pytest.raises(hm.InputError, match=r"\[ignore-label\].*swap"):
        hm.evaluate_segmentation(*sides[::-1])
    assert not hm.evaluate_segmentation(*sides).warnings


def test_the_wrong_command_names_the_right_one(cli, tmp_path):
    np.save(tmp_path / "labels.npy", [0, 1])
    maps = EXAMPLES / "segmentation"
    assert "hitmiss detection" in cli("classification", TRUTH, FOUND).err
    assert "hitmiss classification" in cli("detection", *[tmp_path / "labels.npy"] * 2).err
    assert "hitmiss segmentation" in cli("detection", maps / "truth", maps / "predictions").err
    assert "hitmiss" not in cli("detection", TRUTH, FOUND, "--iou", 7).err


def test_a_command_that_would_refuse_too_is_not_named(cli):
    maps = EXAMPLES / "segmentation"
    for sides in (maps / "truth", FOUND), (TRUTH, maps / "predictions"):
        for command in ("detection", "segmentation", "classification"):
            run = cli(command, *sides)
            assert (run.code, "If these files are for" in run.err) == (2, False)


def test_a_flag_is_no_file_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = cli("detection", TRUTH, FOUND, "--html", "--serve")
    assert (run.code, "--html" in run.err, list(tmp_path.iterdir())) == (2, True, [])


def test_ok_and_ng_name_the_cells_of_whole_images(cli):
    flags = "detection", TRUTH, FOUND, "--image-level", "--json", "-", "--cell"
    assert cli(*flags, "NG", "NG").json["examples"] == cli(*flags, "True", "True").json["examples"]


def test_many_unused_classes_take_one_line():
    names = [f"class{number}" for number in range(30)]
    text = str(hm.evaluate_classification([0, 1], [0, 2], names=names))
    table = text.partition("Confusion matrix")[0]
    assert ("class2" in table, "class29" in table, "(27 more)" in table) == (True, False, True)


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda: hm.evaluate_detection(TRUTH, FOUND).plot("pr"), "kind='pr'"),
        (lambda: hm.evaluate_detection(TRUTH, FOUND, score="best"), "best_threshold"),
        (lambda: hm.evaluate_classification([0], [0], names={"0": "cat"}), "JSON file"),
        (lambda: hm.evaluate_detection(TRUTH, FOUND, names={"1": "cat"}), "JSON file"),
    ],
)
def test_slips_in_the_library(slip, remedy):
    with pytest.raises(hm.InputError, match=remedy):
        slip()


@pytest.mark.parametrize(
    "flags",
    [
        ("--iou", "0.5", "--iou=0.7"),
        ("--json", "-", "--json", "b.json"),
        ("--cell", "a", "b", "--cell", "a", "c"),
        ("--lang", "zh", "--lang", "en"),
    ],
)
def test_a_flag_with_two_values_is_refused(cli, flags):
    for run in cli("detection", TRUTH, FOUND, *flags), cli("compare", TRUTH, FOUND, FOUND, *flags):
        assert (run.code, flags[0] in run.err, run.out) == (2, True, "")


def test_a_flag_before_the_command_counts_too(cli):
    run = cli("--lang", "zh", "detection", TRUTH, FOUND, "--lang", "en")
    assert (run.code, "'zh', 'en'" in run.err) == (2, True)


def test_a_flag_that_takes_several_values_collects_them(cli):
    first, second = hm.evaluate_detection(TRUTH, FOUND).labels[:2]
    flags = "--classes", first, "--iou", 0.6, "--classes", second, "--iou", 0.6, "--json", "-"
    assert cli("detection", TRUTH, FOUND, *flags).json["settings"]["classes"] == [first, second]


@pytest.mark.parametrize(("given", "remedy"), [("0.5", "--score"), (EXAMPLES, "classes.csv")])
def test_thresholds_are_neither_a_number_nor_a_folder(cli, given, remedy):
    run = cli("detection", TRUTH, FOUND, "--thresholds", given)
    assert (run.code, remedy in run.err) == (2, True)
