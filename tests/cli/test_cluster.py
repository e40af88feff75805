import json
import subprocess
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from hitmiss.cli.cluster import _location
from tests.distributed.cluster.helpers import as_frames, assert_same, write_parquet
from tests.distributed.helpers import random_images


@pytest.mark.slow
def test_a_local_cluster_prints_the_report_and_nothing_else(cli, tmp_path):
    truth, predictions = as_frames(random_images(0))
    labels = truth["label"].dropna().unique()[:2]
    files = write_parquet(truth, tmp_path / "真")[1], write_parquet(predictions, tmp_path / "p")[1]
    (tmp_path / "map.json").write_text(json.dumps({str(label): "merged" for label in labels}))
    flags = "--class-map", tmp_path / "map.json", "--classes", "truth", "--json", "-"
    flags += "--geometry", "box", "--min-size", "25"
    arguments = ["detection", "真", "p", "--scheduler", "local", *flags]
    run = subprocess.run(
        [sys.executable, "-m", "hitmiss", *arguments], cwd=tmp_path, capture_output=True, check=True
    )
    report = json.loads(run.stdout)
    assert_same(report, cli("detection", *files, *flags).json)
    assert "merged" in [row["name"] for row in report["classes"]]
    assert len(run.stderr.splitlines()) == len(report["warnings"])


@pytest.mark.parametrize(
    "flags",
    [
        "--score best",
        "--protocol lvis",
        "--min-precision 0.9",
        "--threshold-per-class",
        "--subset list.txt",
        "--images pictures",
        "--split test",
        "--truth-format coco",
        "--details",
        "--cell cat dog",
        "--intervals",
        "--group-by camera",
        "--plots plots",
        "--html report.html",
    ],
)
def test_flags_that_need_a_single_machine_are_refused_before_the_run(cli, flags):
    run = cli("detection", "truth", "found", "--scheduler", "local", *flags.split())
    assert run.code == 2
    assert flags.split()[0] in run.err
    assert "machine" in run.err


@pytest.mark.parametrize(("more", "message"), [("--matrix", "--matrix"), ("found", "one table")])
def test_a_classifier_needs_one_table_of_samples(cli, more, message):
    run = cli("classification", "truth", more, "--scheduler", "local")
    assert run.code == 2
    assert message in run.err


def test_an_address_that_is_none(cli):
    run = cli("detection", "truth", "found", "--scheduler", "nonsense://127.0.0.1:1")
    assert run.code == 2
    assert "--scheduler nonsense://127.0.0.1:1" in run.err


def test_without_dask_the_message_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    run = cli("detection", "truth", "found", "--scheduler", "local")
    assert run.code == 2
    assert "hitmiss[dask]" in run.err


@pytest.mark.parametrize("kind", [PurePosixPath, PureWindowsPath])
def test_a_url_keeps_its_two_slashes(kind):
    assert _location(kind("s3://bucket/found/*.parquet")) == "s3://bucket/found/*.parquet"
