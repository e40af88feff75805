"""Stored reports at work: `--thresholds`, `--baseline`, `--require` and `summarize`."""

import json
import pickle
import posixpath
import re
import statistics
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import hitmiss as hm

TESTS = Path(__file__).parents[1]
TRUTH, NEW, OLD = (
    TESTS.parent / "examples" / f"{name}.json" for name in ("truth", "predictions", "baseline")
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def stored(name, result):
    return write(name, json.dumps(result.to_dict()))


def thresholds_of(report):
    return {row["name"]: row["threshold"] for row in report["classes"]}


def scores_table(name="scores.csv", ids="abcdef"):
    rows = zip(ids, (0, 0, 0, 1, 1, 1), (0.1, 0.2, 0.6, 0.4, 0.7, 0.9), strict=True)
    return write(name, "id,label,score\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))


@pytest.mark.parametrize(
    "flags", ["--score best", "--threshold-per-class", "--image-level --classes star --score best"]
)
def test_thresholds_carry_over_from_a_report_and_its_table(cli, flags):
    cli("detection", TRUTH, OLD, *flags.split(), "--json", "val.json", "--csv", "val")
    chosen = json.loads(Path("val.json").read_bytes())
    same = flags.split()[:-2] if "image-level" in flags else ()
    for source in "val.json", "val/classes.csv":
        report = cli("detection", TRUTH, NEW, *same, "--thresholds", source, "--json", "-").json
        assert thresholds_of(report) == thresholds_of(chosen)
        assert report["settings"]["score"] == chosen["settings"]["score"]
        assert report["settings"]["thresholds_from"] == Path(source).name
        assert report["best_threshold"] is None


@pytest.mark.parametrize(
    "text",
    [
        "class,threshold\ncircle,0.4\nstar,0.6\n",
        "circle,0.4\nstar,0.6\n",
        "circle\t0.4\nstar\t0.6\n",
        "Threshold;Kind\n0,4;circle\n\n0,6;star\n",
        "My thresholds\n类别,阈值\ncircle,0.4\nstar,0.6\n",
        '{"circle": 0.4, "star": 0.6}',
    ],
)
def test_any_table_of_two_columns_gives_thresholds(text):
    given = hm.read_thresholds(write("given.txt", text))
    assert given == {"circle": 0.4, "star": 0.6}
    result = hm.evaluate_detection(TRUTH, NEW).at(given)
    assert result.to_dict()["settings"]["thresholds_lack"] == ["hexagon", "square", "triangle"]
    assert "given.txt" in str(pickle.loads(pickle.dumps(result)))
    assert result.at(0.3).to_dict()["best_threshold"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("class,threshold\ncircel,0.4\nstar,0.6\n", "circel"),
        ("class,threshold\nstar,0.4\nstar,0.6\n", "line 3"),
        ("class,threshold\nstar,high\n", "line 2"),
        ("class,threshold\nstar,40\n", "threshold-range"),
        ("a,b,c\n1,2,3\n", "two columns"),
        ('{"images": []}', "no report"),
    ],
)
def test_a_bad_file_of_thresholds_is_named(cli, text, cause):
    run = cli("detection", TRUTH, NEW, "--thresholds", write("given.txt", text))
    assert cause in run.err
    assert run.code == 2


def test_a_classifiers_threshold_stays_with_its_class(cli):
    table = scores_table()
    cli("classification", table, "--score", "best", "--json", "val.json", "--csv", "val")
    for source in "val.json", "val/classes.csv":
        run = ("classification", table, "--thresholds", source)
        assert cli(*run, "--json", "-").json["settings"]["score"] == 0.4
        assert "--positive 1" in cli(*run, "--positive", 0).err
    assert cli("detection", TRUTH, NEW, "--thresholds", "val.json").code == 2
    assert cli("classification", table, "--thresholds", "val.json", "--score", 0.5).code == 2


def test_class_rows_have_the_models_numbers():
    def ids(*sides, **options):
        return [
            row["id"] for row in hm.evaluate_classification(*sides, **options).to_dict()["classes"]
        ]

    scores = [[0.9, 0.1], [0.2, 0.8]]
    assert ids([3, 7], [3, 7], names={3: "cat", 7: "dog"}) == [3, 7]
    assert ids(["dog", "cat"], y_score=scores, labels=["dog", "cat"]) == [0, 1]
    assert ids(["cat", "dog"], ["cat", "dog"]) == [None, None]
    assert ids([0, 1, 2], [0, 1, 2], class_map={2: 1}) == [0, None]
    three, pets = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], ["cat", "dog", "fox"]
    assert ids([0, 1, 2], [0, 1, 2], names=pets, class_map={"cat": "dog"}) == [None, 2]
    assert ids([0, 1, 2], [0, 1, 2], names=pets, class_map={"dog": "hound"}) == [0, 1, 2]
    assert ids(pets, y_score=three, class_map={"cat": None}) == [1, 2]
    assert ids(pets, pets, class_map={"cat": "dog"}) == [None, None]
    assert ids([1, 2, 3], [0, 1, 2], pred_class_map={0: 1, 1: 2, 2: 3}) == [0, 1, 2]
    numbered = {0: "fox", 1: "cat", 2: "dog"}
    assert ids(["fox", "cat", "dog"], [0, 1, 2], pred_class_map=numbered) == [1, 2, 0]
    both = {"pred_class_map": numbered, "class_map": {"cat": "dog"}}
    assert ids(["fox", "cat", "dog"], [0, 1, 2], **both) == [None, 0]
    named = hm.evaluate_classification([0, 1], y_score=scores, names=["cat", "dog"])
    assert named.at(hm.read_thresholds(write("ids.csv", "0,0.3\n1,0.6\n"))).score == {
        "cat": 0.3,
        "dog": 0.6,
    }
    assert "class/cat/id" not in named.to_flat_dict(per_class=True)


def test_the_gate_names_the_classes_that_fail(cli):
    baseline, worse = hm.evaluate_detection(TRUTH, NEW), hm.evaluate_detection(TRUTH, OLD)
    run = ("detection", TRUTH, OLD, "--baseline", stored("base.json", baseline))
    tests = "ap>=baseline-0.01", "ap >= baseline - 0.2", "*:ap>=baseline-0.1", "*:ap>=0.1"
    done = cli(*run, *(f"--require={test}" for test in tests), "--json", "out.json", "--csv", "out")
    report = json.loads(Path("out.json").read_bytes())
    assert done.code == 1
    assert [row["passed"] for row in report["requirements"]] == [False, True, False, True]
    losses = worse.changes_from("base.json")
    failing = {row["class"] for row in losses if row["metric"] == "ap" and row["difference"] < -0.1}
    assert {row["name"] for row in report["requirements"][2]["failed"]} == failing - {None}
    assert all(name in done.err for name in failing - {None})
    assert report["baseline"] == list(losses)
    change = f"{worse.summary['ap'] - baseline.summary['ap']:+.3f}"
    assert change in done.out
    assert change in cli(*run, "--markdown", "-").out
    assert Path("out/baseline.csv").exists()
    assert cli(*run, "--json", "base.json").code == 2
    assert cli("detection", TRUTH, NEW, "--require", "ap>=baseline").code == 2


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "voc"},
        {"iou": 0.6},
        {"min_size": 5},
        {"max_detections": 5},
        {"class_agnostic": True},
        {"classes": ["star"]},
        {"subset": list(range(1, 60))},
        {"beta": 2},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::hitmiss.InputWarning")
def test_a_baseline_of_other_rules_is_never_a_pass(cli, options):
    baseline = stored("base.json", hm.evaluate_detection(TRUTH, OLD, **options))
    assert (
        cli("detection", TRUTH, NEW, "--baseline", baseline, "--require", "ap>=baseline-1").code
        == 2
    )


def test_a_truth_with_the_same_counts_is_told_apart_in_any_order(cli):
    baseline = stored("base.json", hm.evaluate_detection(TRUTH, OLD))
    truth = json.loads(TRUTH.read_bytes())
    truth["annotations"].reverse()
    assert (
        cli("detection", write("t.json", json.dumps(truth)), NEW, "--baseline", baseline).code == 0
    )
    truth["annotations"][0]["bbox"][0] += 1
    assert (
        cli("detection", write("t.json", json.dumps(truth)), NEW, "--baseline", baseline).code == 2
    )
    cli("classification", scores_table(), "--json", "labels.json")
    assert cli("classification", scores_table(ids="cbafed"), "--baseline", "labels.json").code == 0
    assert cli("classification", scores_table(ids="uvwxyz"), "--baseline", "labels.json").code == 2


def test_thresholds_may_be_chosen_apart_but_not_given_apart(cli):
    for flags, before, code in [("best", "best", 0), (0.3, 0.5, 2), ("best", 0.5, 2)]:
        cli("detection", TRUTH, OLD, "--score", before, "--json", "base.json")
        run = ("detection", TRUTH, NEW, "--score", flags, "--baseline", "base.json", "--require")
        assert cli(*run, "micro.recall>=baseline-1").code == code
        assert cli(*run, "ap>=baseline").code == 0


@pytest.mark.parametrize(
    "name", ["detection_v1", "label_maps_v1", "scores_and_ids_v1", "one_hot_v2"]
)
@pytest.mark.filterwarnings("ignore::hitmiss.InputWarning")
def test_reports_of_earlier_releases_are_baselines_and_runs(name):
    report = TESTS / "stored" / f"{name}.json"
    result = pickle.loads(report.with_suffix(".pickle").read_bytes()).compute()
    changes = result.changes_from(report)
    assert {*changes["difference"]} - {None} == {0}
    assert np.nanmax(hm.summarize([report, result]).figures["sd"]) == 0
    if name != "label_maps_v1":
        assert (
            result.at(hm.read_thresholds(report)).confusion().micro.tp
            == result.confusion().micro.tp
        )


def test_a_binary_classifier_is_tested_by_its_positive_class(cli):
    run = ("classification", scores_table(), "--score", 0.3, "--require")
    assert cli(*run, "recall>=0.9").code == 0
    assert cli(*run, "precision>=0.9").code == 1


def test_compare_fails_on_a_worse_model_and_points_reports_elsewhere(cli):
    flags = "--fail-if-worse", "--resamples", 50
    assert cli("compare", TRUTH, NEW, OLD, *flags).code == 1
    assert cli("compare", TRUTH, NEW, NEW, *flags).code == 0
    baseline = stored("base.json", hm.evaluate_detection(TRUTH, OLD))
    gate = "--baseline", baseline, "--require", "ap>=baseline"
    assert cli("compare", TRUTH, OLD, NEW, *flags, *gate).code == 0
    run = cli("compare", baseline, baseline)
    assert run.code == 2
    assert "--baseline" in run.err
    assert "summarize" in run.err


def test_a_summary_has_each_figures_mean_and_sd_in_every_output(cli):
    folds = hm.evaluate_detection(TRUTH, NEW).group_by(lambda image: image % 3)
    folds = [fold.at(fold.best_threshold()) for fold in folds.values()]
    paths = [stored(f"fold{number}.json", fold) for number, fold in enumerate(folds)]
    aps = [fold.summary["ap"] for fold in folds]
    report = cli("summarize", *paths, "--json", "-").json
    spread = {
        "mean": statistics.mean(aps),
        "sd": np.std(aps, ddof=1),
        "min": min(aps),
        "max": max(aps),
    }
    assert report["figures"][0] == pytest.approx({"figure": "ap", **spread, "runs": 3})
    assert report["classes"] == hm.summarize(folds).to_dict()["classes"]
    run = cli(
        "summarize",
        *paths,
        "--html",
        "s.html",
        "--latex",
        "s.tex",
        "--markdown",
        "s.md",
        "--csv",
        "s",
    )
    texts = [run.out, *(Path(name).read_text("utf-8") for name in ("s.html", "s.tex", "s.md"))]
    assert all(f"{spread['mean']:.3f} ± {spread['sd']:.3f}" in text for text in texts)
    assert {path.name for path in Path("s").iterdir()} == {"figures.csv", "classes.csv"}
    assert cli("summarize", paths[0], paths[0]).code == cli("summarize", paths[0]).code == 2


def test_a_summary_counts_only_the_runs_that_have_a_class():
    sides = ["<b>", "b"], ["b", "b"], ["<b>", "<b>"]
    summary = hm.summarize([hm.evaluate_classification(side, side) for side in sides])
    assert set(summary.classes[summary.classes["figure"] == "recall"]["runs"]) == {2}
    summary.to_html("s.html")
    assert "<b>" not in Path("s.html").read_text("utf-8")


@pytest.mark.parametrize("options", [{"protocol": "voc"}, {"score": 0.5}, {"iou": 0.75}, None])
def test_a_summary_refuses_runs_that_differ(options):
    labels = hm.evaluate_classification([0, 1], [0, 1])
    other = hm.evaluate_detection(TRUTH, OLD, **options) if options else labels
    with pytest.raises(hm.InputError, match=next(iter(options or ["task"]))):
        hm.summarize([hm.evaluate_detection(TRUTH, NEW), other])


@pytest.mark.filterwarnings("ignore::hitmiss.InputWarning")
def test_flat_keys_suit_mlflow_and_stay_distinct():
    names = [
        "a+b",
        "a&b",
        "a_b",
        "..",
        ".",
        "a//b",
        "/a",
        "a/",
        "Cat",
        "cat",
        "x" * 300,
        "猫",
        "tv/monitor",
    ]
    flat = hm.evaluate_classification(names, names).to_flat_dict(per_class=True)
    keys = [key for key in flat if key.startswith("class/") and key.endswith("/recall")]
    assert len({key.casefold() for key in keys}) == len(names)
    assert {"class/a_b/recall", "class/猫/recall", "class/tv/monitor/recall"} <= set(keys)
    for key in flat:
        assert re.fullmatch(r"[/\w.\- ]{1,250}", key)
        assert posixpath.normpath(key) == key


@pytest.mark.parametrize("flags", ["--html r.pdf", "--json r.HTML", "--latex r.md", "--csv r.json"])
def test_the_ending_of_another_format_is_refused(cli, flags):
    assert cli("detection", TRUTH, NEW, *flags.split()).code == 2
    assert not list(Path().iterdir())


def grouped(cli, column, values):
    rows = "".join(f"{row % 2},{row % 2},{value}\n" for row, value in enumerate(values))
    table = write("t.csv", f"label,prediction,{column}\n{rows}")
    return cli("classification", table, "--group-by", column, "--json", "-").json


def test_a_measurement_is_grouped_in_ranges(cli):
    groups = grouped(cli, "age", [*range(50, 0, -1), ""])["groups"]
    names = [f"{low} to {low + 9}" for low in range(1, 50, 10)]
    assert [(row["group"], row["support"]) for row in groups] == [
        *((name, 10) for name in names),
        (None, 1),
    ]
    assert len(grouped(cli, "camera_id", range(50))["groups"]) == 50
    assert len(grouped(cli, "line", list(range(8)) * 3)["groups"]) == 8
    lights = "file_name,light\n" + "".join(f"{n:03}.png,{n / 7}\n" for n in range(1, 61))
    flags = "--group-by", "light", "--attributes", write("lights.csv", lights), "--json", "-"
    assert len(cli("detection", TRUTH, NEW, *flags).json["groups"]) == 5


def test_groups_are_one_whatever_their_accents_and_other_spellings_are_noted(cli):
    accents = [unicodedata.normalize(form, "été") for form in ("NFC", "NFD")]
    report = grouped(cli, "light", [*accents, "day", "Day"])
    assert [row["support"] for row in report["groups"]] == [2, 1, 1]
    assert "class-spelling" in [warning["code"] for warning in report["warnings"]]
    lights = "".join(f"{n:03}.png,{[*accents, 'day', 'Day'][n % 4]}\n" for n in range(1, 61))
    flags = "--group-by", "light", "--attributes", write("l.csv", "file_name,light\n" + lights)
    report = cli("detection", TRUTH, NEW, *flags, "--json", "-").json
    assert len(report["groups"]) == 3
    assert "class-spelling" in [warning["code"] for warning in report["warnings"]]


def test_every_class_by_case_leaves_out_the_background(cli):
    volumes = [TRUTH.parent / "volumes" / name for name in ("labelsTs", "predictions")]
    tests = "--require", "*:case_dice>=0.5", "--require", "*:case_dice>=0.8"
    run = cli("segmentation", *volumes, *tests, "--json", "-")
    low, high = json.loads(run.out)["requirements"]
    assert (low["passed"], low["tested"]) == (True, 4)
    assert [row["name"] for row in high["failed"]] == ["tumour"]


def test_the_best_nms_is_a_baseline_for_the_same_one_given():
    best = hm.evaluate_detection(TRUTH, NEW, nms="best")
    chosen = best.to_dict(details=False)["settings"]["decided"]["best_nms"]
    changes = hm.evaluate_detection(TRUTH, NEW, nms=chosen).changes_from(best)
    assert {row["difference"] for row in changes if row["metric"] == "ap"} == {0}
    with pytest.raises(hm.InputError, match="nms"):
        hm.evaluate_detection(TRUTH, NEW, nms=chosen / 2).changes_from(best)


def test_whole_images_are_ok_or_ng_in_tests_baselines_and_summaries(cli):
    flags = "--image-level", "--score", 0.7
    assert cli("detection", TRUTH, OLD, *flags, "--json", "old.json").code == 0
    flags += "--baseline", "old.json", "--json", "new.json"
    run = cli("detection", TRUTH, NEW, *flags, "--require", "NG:tp>0", "--require", "True:tp>0")
    assert run.code == 0
    for text in run.out.partition("old.json")[2], cli("summarize", "old.json", "new.json").out:
        assert ("\nNG " in text, "True" in text) == (True, False)
