import shutil

import pytest

import hitmiss as hm
from tests.panoptic.helpers import EXAMPLE

TRUTH, BASELINE, SAID = (EXAMPLE / f"{name}.json" for name in ("truth", "baseline", "predictions"))


def test_the_command_gives_the_librarys_report(cli, tmp_path):
    moved = shutil.copy(SAID, tmp_path)
    report = cli("panoptic", TRUTH, moved, "--pred-maps", SAID.with_suffix(""), "--json", "-").json
    assert report == hm.evaluate_panoptic(TRUTH, SAID).to_dict()
    run = cli("panoptic", TRUTH, SAID, "--details", "--require", "pq_things>=0.99")
    assert (run.code, f"PQ {report['summary']['pq']:.3f}" in run.out) == (1, True)
    run = cli("panoptic", TRUTH, moved)
    assert (run.code, "--pred-maps" in run.err) == (2, True)


@pytest.mark.slow
def test_further_questions_and_files(cli, tmp_path):
    questions = "--cell", "person", "-", "--intervals", "--resamples", 50, "--group-by", "light"
    outputs = "--json", "-", "--csv", tmp_path, "--plots", tmp_path, "--latex", tmp_path / "t.tex"
    report = cli("panoptic", TRUTH, SAID, *questions, *outputs).json
    cells = {(one["truth"], one["predicted"]): one["count"] for one in report["confusion"]["cells"]}
    assert len(report["examples"]) == cells["person", None]
    assert sum(row["support"] for row in report["groups"]) == report["micro"]["support"]
    assert report["intervals"][0]["value"] == report["summary"]["pq"]
    written = {file.name for file in tmp_path.iterdir()}
    assert {"matrix.png", "pq.svg", "confusion.csv", "outcomes.csv", "groups.csv"} <= written


def test_compare_recognises_panoptic_files(cli):
    report = cli("compare", TRUTH, BASELINE, SAID, "--resamples", 50, "--json", "-").json
    assert (report["verdicts"][0]["metric"], report["verdicts"][0]["winner"]) == (
        "pq",
        "predictions",
    )
    for flag in (("--score", 0.5), ("--pred-maps", EXAMPLE)):
        run = cli("compare", TRUTH, BASELINE, SAID, *flag)
        assert (run.code, flag[0] in run.err) == (2, True)


def test_another_command_points_to_this_one(cli):
    for command in ("detection", "segmentation"):
        run = cli(command, TRUTH, SAID)
        assert (run.code, "hitmiss panoptic" in " ".join(run.err.split())) == (2, True)
