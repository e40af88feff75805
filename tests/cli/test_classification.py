import csv
import re

import pytest

import hitmiss as hm

TABLE = """id,camera,label,score
a,day,spam,0.9
b,day,ham,0.2
c,night,spam,0.4
d,night,ham,0.6
e,night,spam,0.7
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE, "utf-8")
    return tmp_path / "table.csv"


@pytest.fixture
def run(cli, table):
    return lambda *flags: cli("classification", table, "--positive", "spam", *flags)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["cifar10_labels.npy", "cifar10_scores.npy"], [0.9294, 0.929491, 0.996449]),
        (["imdb_labels.npy", "imdb_scores.npy"], [0.89576, 0.895759, 0.958049]),
        (["cifar100_resnet110.csv"], [0.7148, 0.714640]),
    ],
)
def test_public_classifiers(cli, data, files, expected):
    report = cli(
        "classification", *(data / "classifiers" / name for name in files), "--json", "-"
    ).json
    found = [report["accuracy"], report["macro"]["f1"], *report["summary"].values()]
    assert found[:3] == pytest.approx(expected, abs=5e-7)
    assert report["warnings"] == []
    assert 0 < report["calibration"]["ece"] < 0.2


def test_the_terminal_report(run):
    out = " ".join(run("--details", "--intervals", "--resamples", 20).out.split())
    for text in (
        "5 samples, 2 classes",
        "0.600",
        "spam 3 2 1 1 1 0.667 0.667 0.667",
        "spam 2 0.500 0.500 0.500 0.833 0.917",
        "rows: truth, columns: predicted",
        "Best F1 at score >= 0.4",
        "expected calibration error",
        "bootstrap",
    ):
        assert text in out


@pytest.mark.parametrize(
    ("flags", "score", "tp"),
    [
        ((), 0.5, 2),
        (("--score", "0.8"), 0.8, 1),
        (("--score", "best"), 0.4, 3),
        (("--min-precision", "0.9"), 0.7, 2),
        (("--min-recall", "1"), 0.4, 3),
        (("--threshold-per-class",), 0.4, 3),
    ],
)
def test_thresholds(run, flags, score, tp):
    report = run(*flags, "--json", "-").json
    assert (report["settings"]["score"], report["classes"][1]["tp"]) == (score, tp)


def test_groups_from_the_table_or_another(run, tmp_path):
    other = tmp_path / "cameras.csv"
    other.write_text("id,camera\ne,night\nd,night\nc,night\nb,day\na,day\nz,dusk\n", "utf-8")
    for flags in ((), ("--attributes", other)):
        groups = run("--group-by", "camera", *flags, "--json", "-").json["groups"]
        assert {row["group"]: row["accuracy"] for row in groups} == {"day": 1, "night": 1 / 3}


def test_examples_intervals_and_csv(run, tmp_path):
    flags = ("--cell", "spam", "ham", "--intervals", "--resamples", 20, "--csv", tmp_path / "out")
    report = run(*flags, "--json", "-").json
    assert [row["sample"] for row in report["examples"]] == ["c"]
    assert report["intervals"][0]["value"] == 0.6
    with (tmp_path / "out" / "outcomes.csv").open(encoding="utf-8-sig") as file:
        outcomes = [row["outcome"] for row in csv.DictReader(file)]
    assert outcomes == ["hit", "hit", "confused", "confused", "hit"]


def test_a_matrix_that_the_command_wrote_reads_back(run, cli, tmp_path):
    report = run(
        "--score", "0.8", "--csv", tmp_path, "--show-rows", "predicted", "--json", "-"
    ).json
    written = ("classification", tmp_path / "confusion.csv", "--matrix")
    assert cli(*written).code == 2
    assert (
        cli(*written, "--rows", "predicted", "--json", "-").json["confusion"] == report["confusion"]
    )
    assert "5 samples" in cli(*written, "--rows", "predicted").out


def test_several_labels_per_sample(cli, tmp_path):
    (tmp_path / "tags.csv").write_text("a,b,p_a,p_b\n1,1,0.9,0.2\n0,1,0.3,0.8\n", "utf-8")
    arguments = ("classification", tmp_path / "tags.csv", "--truth-column", "a,b")
    assert "2×2" in cli(*arguments).out
    assert cli(*arguments, "--json", "-").json["hamming_loss"] == 0.25
    assert cli(*arguments, "--threshold-per-class", "--json", "-").json["accuracy"] == 1


def test_comparing_tables_in_another_order(cli, table, tmp_path):
    better = tmp_path / "better.csv"
    better.write_text("id,score\ne,0.8\nd,0.1\nc,0.7\nb,0.3\na,0.6\n", "utf-8")
    flags = ("--positive", "spam", "--resamples", 20, "--json", "-")
    difference = cli("compare", table, table, better, *flags).json["differences"][0]
    assert (difference["metric"], difference["value"]) == ("accuracy", pytest.approx(0.4))


def test_an_unknown_column_lists_those_present(run):
    failed = run("--score-columns", "prob")
    assert (failed.code, failed.out) == (2, "")
    assert all(repr(name) in failed.err for name in ("prob", "id", "camera", "label", "score"))


def test_attributes_join_by_name_or_warn(cli, tmp_path):
    files = {
        "named.csv": "image,label,pred\nval/a.jpg,0,0\nval/b.jpg,1,0",
        "bare.csv": "label,pred,site\n0,0,north\n1,0,south",
        "truth.txt": "0\n1",
        "model.txt": "0\n0",
        "by_name.csv": "name,site\nb.png,south\na.png,north",
        "by_row.csv": "site,age\nnorth,1\nsouth,2",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def warned(*names):
        *inputs, attributes = (tmp_path / name for name in names)
        flags = "--group-by", "site", "--attributes", attributes, "--json", "-"
        report = cli("classification", *inputs, *flags).json
        assert {row["group"]: row["accuracy"] for row in report["groups"]} == {
            "north": 1,
            "south": 0,
        }
        return [warning["code"] for warning in report["warnings"]]

    assert warned("named.csv", "by_name.csv") == warned("bare.csv", "bare.csv") == []
    assert warned("truth.txt", "model.txt", "by_row.csv") == []
    assert warned("named.csv", "by_row.csv") == ["paired-by-position"]
    assert warned("bare.csv", "by_row.csv") == ["paired-by-position"]


def test_compare_takes_class_folders_and_the_options_for_labels(cli, tmp_path):
    for name in ("cat/a.jpg", "dog/b.jpg", "pup/c.jpg", "unsure/d.jpg"):
        (tmp_path / "test" / name).parent.mkdir(parents=True)
        (tmp_path / "test" / name).touch()
    (tmp_path / "old.txt").write_text("a.jpg dog\nb.jpg dog\nc.jpg cat\nd.jpg cat")
    (tmp_path / "new.txt").write_text("a.jpg cat\nb.jpg pup\nc.jpg dog\nd.jpg cat")
    (tmp_path / "map.yaml").write_text("pup: dog")
    paths = [tmp_path / name for name in ("test", "old.txt", "new.txt")]
    flags = "--class-map", tmp_path / "map.yaml", "--ignore-label", "unsure", "--resamples", 20
    models = cli("compare", *paths, *flags, "--json", "-").json["models"]
    assert [model["accuracy"] for model in models] == [1 / 3, 1]
    assert models[0]["settings"]["class_map"] == {"pup": "dog"}


def test_a_miss_cost_chooses_the_threshold_or_prices_a_typed_one(run):
    chosen = run("--miss-cost", 10, "--json", "-").json
    assert (chosen["settings"]["score"], chosen["cost"]) == (0.4, 1)
    typed = run("--miss-cost", 10, "--score", 0.5, "--require", "cost<=1")
    assert (typed.code, "Cost at score >= 0.5: 11, as FP + 10 × FN." in typed.out) == (1, True)
    assert re.search("--miss-cost.*--scheduler", run("--miss-cost", 2, "--scheduler", "local").err)


def test_suspect_labels_reach_every_output(run, tmp_path):
    report = run("--label-issues", "--json", "-").json
    assert [(row["sample"], row["suggested"]) for row in report["label_issues"]] == [
        ("c", "ham"),
        ("d", "spam"),
    ]
    assert "Suspect labels: 2" in run("--label-issues", "--csv", tmp_path / "out").out
    lines = (tmp_path / "out" / "label_issues.csv").read_text("utf-8-sig").splitlines()
    assert lines[0] == "sample,kind,suspicion,truth,suggested,score,annotation,source"
    assert re.fullmatch(r'c,wrong class,0.6,spam,ham,0.4,,"\w+\.csv, line 4"', lines[1])


def test_the_heading_says_how_two_files_were_read(cli, tmp_path):
    (tmp_path / "truth.txt").write_text("0\n1")
    (tmp_path / "model.csv").write_text("id,pred\na,0\nb,1")
    out = cli("classification", tmp_path / "truth.txt", tmp_path / "model.csv").out
    assert re.search("text.*table", out.partition("\n\n")[0])


def test_groups_are_one_name_however_stored_and_a_near_spelling_is_pointed_out(cli, tmp_path):
    groups = ["café", "cafe\u0301", "day", "Day"]
    rows = [f"a,a,{group}" for group in groups]
    (tmp_path / "p.csv").write_text("\n".join(["truth,pred,light", *rows]), encoding="utf-8")
    report = cli("classification", tmp_path / "p.csv", "--group-by", "light", "--json", "-").json
    sizes = {row["group"]: row["support"] for row in report["groups"]}
    assert sizes == {"café": 2, "day": 1, "Day": 1}
    (warning,) = report["warnings"]
    assert (warning["code"], "'day', 'Day'" in warning["message"]) == ("class-spelling", True)
    with pytest.warns(hm.InputWarning, match="class-spelling"):
        assert list(hm.evaluate_classification(["a"] * 4, ["a"] * 4).group_by(groups)) == list(
            sizes
        )


@pytest.mark.parametrize(("said", "order"), [(0, "lowest"), (1, "highest")])
def test_a_cell_s_caption_says_how_its_scores_run(cli, tmp_path, said, order):
    (tmp_path / "p.csv").write_text(
        "label,score\n1,0.1\n1,0.3\n1,0.7\n1,0.9\n0,0.05", encoding="utf-8"
    )
    assert (
        f"{order} score first" in cli("classification", tmp_path / "p.csv", "--cell", 1, said).out
    )
