"""Two worker processes on loopback."""

import csv

import psutil
import pytest
from distributed import Client

import hitmiss as hm
from hitmiss.distributed import evaluate_classification, evaluate_detection
from hitmiss.distributed.dask.tasks import local_cluster
from tests.distributed.cluster.helpers import (
    Killer,
    as_frames,
    assert_same,
    partitioned,
    write_parquet,
)
from tests.distributed.cluster.test_geometries import shaped
from tests.distributed.cluster.test_label_maps import write_maps
from tests.distributed.cluster.test_labels import SCORES, pets
from tests.distributed.helpers import random_images


@pytest.fixture(scope="module")
def client():
    with (
        local_cluster(n_workers=2, threads_per_worker=1) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Folders with each image's rows spread over the files, then the same as single files."""
    folder = tmp_path_factory.mktemp("tables")
    truth, predictions = as_frames(random_images(7, images=80))
    written = (
        write_parquet(truth, folder / "truth"),
        write_parquet(predictions, folder / "found", 6),
    )
    return list(zip(*written, strict=True))


def test_rows_spread_over_partitions(client, tables):
    result = evaluate_detection(*tables[0], client=client, rows_per_task=100)
    assert_same(result, hm.evaluate_detection(*tables[1]))


def test_masks(client):
    sides, options = shaped("mask"), {"geometry": "mask"}
    cut = [partitioned(side, 3) for side in sides]
    result = evaluate_detection(*cut, client=client, rows_per_task=100, **options)
    assert_same(result, hm.evaluate_detection(*sides, **options))


def test_the_command_for_label_maps(cli, client, tmp_path):
    folders, flags = write_maps(tmp_path), ["--intervals", "--resamples", "20", "--json", "-"]
    address, page = ["--scheduler", client.scheduler.address], tmp_path / "report.html"
    report = cli("segmentation", *folders, *address, *flags, "--html", page).json
    assert report == cli("segmentation", *folders, *flags).json
    assert page.stat().st_size


def test_the_workers_do_the_matching_and_listen_on_loopback_alone(client, tables):
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    evaluate_detection(*tables[0], client=client, rows_per_task=100)
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert [after[worker] > before[worker] for worker in before] == [True, True]
    processes = [psutil.Process(), *map(psutil.Process, client.run(_own_pid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def _own_pid():
    return psutil.Process().pid


def test_a_classifier(client):
    frame = pets()[["y_true", *SCORES]]
    result = evaluate_classification(partitioned(frame, 4), client=client, rows_per_task=150)
    assert_same(result, hm.evaluate_classification(frame), 1e-12)


def test_a_workers_input_error_reaches_the_caller(client, tables):
    with pytest.raises(hm.InputError, match="swapped"):
        evaluate_detection(*tables[0][::-1], client=client)


def test_another_release_on_the_cluster_is_refused(client, tables, monkeypatch):
    monkeypatch.setattr("hitmiss.distributed.dask.tasks.__version__", "0.0")
    with pytest.raises(hm.InputError, match=f"{client.scheduler.address} has {hm.__version__}"):
        evaluate_detection(*tables[0], client=client)


def test_the_command_on_an_address(cli, client, tables, tmp_path):
    flags = ["--score", "0.5", "--iou", "0.6", "--json", "-", "--require", "ap>0"]
    address = ["--scheduler", client.scheduler.address]
    report = cli("detection", *tables[0], *address, *flags, "--csv", tmp_path).json
    assert_same(report, cli("detection", *tables[1], *flags).json)
    with (tmp_path / "classes.csv").open(encoding="utf-8-sig") as file:
        assert [int(row["tp"]) for row in csv.DictReader(file)] == [
            row["tp"] for row in report["classes"]
        ]
    failed = cli("detection", *tables[0], *address, "--require", "ap>0.99")
    assert failed.code == 1
    assert "Confusion matrix" in failed.out


def test_the_command_for_a_classifier(cli, client, tmp_path):
    folder, file = write_parquet(pets()[["y_true", *SCORES]], tmp_path / "pets")
    flags = ["--positive", "dog", "--score", "0.6", "--json", "-"]
    report = cli("classification", folder, "--scheduler", client.scheduler.address, *flags).json
    assert_same(report, cli("classification", file, *flags).json, 1e-12)


@pytest.mark.parametrize("stage", ["shuffle-transfer", "_evaluate_part", "find_hits"])
def test_a_worker_is_killed_mid_run(client, tables, tmp_path, stage):
    client.wait_for_workers(2, timeout=120)
    before = set(client.run(_own_pid).values())
    client.register_plugin(Killer(stage, tmp_path / "killed"))
    result = evaluate_detection(*tables[0], client=client, rows_per_task=100)
    assert (tmp_path / "killed").exists()
    client.wait_for_workers(2, timeout=120)
    assert len(before - set(client.run(_own_pid).values())) == 1
    assert_same(result, hm.evaluate_detection(*tables[1]))
