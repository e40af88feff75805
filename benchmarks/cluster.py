"""A detector on two Dask workers of 3 GB each, at two sizes, and an estimate for a billion."""

import argparse
import shutil
import tempfile
import threading
import time
import tracemalloc
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client

import hitmiss as hm
from benchmarks.timing import report_ratio
from benchmarks.workloads import coco_sized
from hitmiss.distributed import evaluate_detection
from hitmiss.distributed.dask.tasks import local_cluster

WORKERS, WORKER_BYTES = 2, 3 * 10**9
IMAGES_PER_MILLION = 10_000


class Measured(NamedTuple):
    millions: int
    seconds: float
    peaks: dict


def write_tables(folder, millions, one_class):
    """A file per million predictions: one simulated data set, on new images with new scores."""
    workload, random = coco_sized(IMAGES_PER_MILLION), np.random.default_rng(0)
    listed = pd.DataFrame(
        {"image": np.setdiff1d(workload.predictions["image"], workload.truth["image"])}
    )
    truth, found = (as_frame(side, one_class) for side in (workload.truth, workload.predictions))
    truth = pd.concat([truth.astype({"crowd": float}), listed])
    for side in ("truth", "predictions"):
        (folder / side).mkdir(parents=True)
    for number in range(millions):
        first, name = number * IMAGES_PER_MILLION, f"part-{number}.parquet"
        truth.assign(image=truth.image + first).to_parquet(folder / "truth" / name, index=False)
        scores = found.score * random.uniform(0.95, 1, len(found))
        shifted = found.assign(image=found.image + first, score=scores)
        shifted.to_parquet(folder / "predictions" / name, index=False)
    return folder / "truth", folder / "predictions"


def as_frame(side, one_class):
    columns = {name: values for name, values in side.items() if name != "box"}
    frame = pd.DataFrame(columns | dict(zip("xywh", side["box"].T, strict=True)))
    return frame.assign(label=1) if one_class else frame


def disk_bytes(folder):
    total = 0
    with suppress(FileNotFoundError):
        for path in folder.rglob("*"):
            total += path.stat().st_size
    return total


@contextmanager
def watching(workers, scratch):
    """The peaks of each worker's memory, the client's and the scratch space, as sampled."""
    peaks, done = dict.fromkeys(("worker", "client", "disk"), 0), threading.Event()

    def watch():
        while not done.wait(0.25):
            now = {
                "worker": max(worker.memory_info().rss for worker in workers),
                "client": psutil.Process().memory_info().rss,
                "disk": disk_bytes(scratch),
            }
            peaks.update({name: max(peaks[name], now[name]) for name in now})

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def measure(folder, millions, one_class):
    """On a new cluster, warmed by a first file so that its start-up flatters neither size."""
    tables, scratch = write_tables(folder, millions, one_class), folder / "scratch"
    with (
        dask.config.set(temporary_directory=str(scratch)),
        local_cluster(
            n_workers=WORKERS, threads_per_worker=1, memory_limit=WORKER_BYTES
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = list(map(psutil.Process, client.run(lambda: psutil.Process().pid).values()))
        evaluate_detection(*(table / "part-0.parquet" for table in tables), client=client)
        with watching(workers, scratch) as peaks:
            start = time.perf_counter()
            result = evaluate_detection(*tables, client=client)
            seconds = time.perf_counter() - start
        if not all(worker.is_running() for worker in workers):
            raise RuntimeError("A worker outgrew its memory limit and was restarted.")
    shutil.rmtree(folder)
    print(
        f"{result.to_dict()['inputs']['predictions']:,} predictions: {seconds:.1f} s, "
        f"{seconds / millions:.2f} s per million, AP {result.summary['ap']:.4f}; peak GB: "
        + ", ".join(f"{name} {peak / 1e9:.2f}" for name, peak in peaks.items()),
        flush=True,
    )
    return Measured(millions, seconds, peaks)


def bytes_per_image(images=100_000):
    """Every worker lists all image ids. With one box per image, that list is most of the peak."""
    columns = dict.fromkeys(("x", "y", "w", "h", "label", "score"), 1)
    table = dd.from_pandas(pd.DataFrame({"image": np.arange(images), **columns}), npartitions=10)
    with dask.config.set(scheduler="synchronous"):
        tracemalloc.start()
        evaluate_detection(table, table, protocol="voc", rows_per_task=images // 10)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak / images


def report_estimate(run):
    scale, per_image = 1000 / run.millions, bytes_per_image()
    images, workers = 1000 * IMAGES_PER_MILLION, WORKERS * scale
    print(
        f"Estimate for a billion predictions on {images:,} images, not measured but "
        f"{scale:.0f} times the run of {run.millions} million:\n"
        f"  work: {run.seconds * workers / 60:.0f} worker-minutes, plus the network's time and "
        "the listing of the images, which is one task\n"
        f"  workers for the same share of the boxes each: {workers:.0f}\n"
        f"  memory per worker: {WORKER_BYTES / 1e9:g} GB, plus up to "
        f"{per_image * images / 1e9:.1f} GB for the image ids ({per_image:.0f} bytes each)\n"
        f"  scratch space in all: {run.peaks['disk'] * scale / 1e9:.0f} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs=2, default=[5, 50], metavar="N")
    parser.add_argument("--one-class", action="store_true", help="the hardest case for ranking")
    options = parser.parse_args()
    warnings.simplefilter("ignore", hm.InputWarning)
    with tempfile.TemporaryDirectory(prefix="hitmiss-cluster-") as name:
        small, large = (
            measure(Path(name, "run"), millions, options.one_class) for millions in options.millions
        )
    ratio = (large.seconds / large.millions) / (small.seconds / small.millions)
    report_ratio("time per million, large to small", ratio, at_most=1.5)
    report_estimate(large)


if __name__ == "__main__":
    main()
