"""COCO evaluation against other evaluators, on the same simulated files, with equal results."""

import contextlib
import io
import json

import numpy as np

import hitmiss as hm
from benchmarks import workloads
from benchmarks.coco_race import (
    PEERS,
    WITH_VERNIER,
    against,
    main,
    ours,
    race,
    report_ratios,
    require_equal,
    second_process_gain,
)
from benchmarks.timing import race_calls, report_ratio


def from_files(rounds):
    paths = workloads.files(workloads.coco_sized)
    runs = against("COCO-sized, files to summary", paths, WITH_VERNIER, rounds)
    report_ratios(*runs, time=0.9, memory=1)


def from_arrays(rounds):
    import hotcoco
    import ultrafast_pycocotools as ultrafast

    workload, figures = workloads.coco_sized(), {}
    truth, found = workload.truth, workload.predictions
    results = np.column_stack([found[key] for key in ("image", "box", "score", "label")])
    # ultrafast-pycocotools takes truth as dictionaries only; they are made outside the timing.
    document = json.loads(workloads.files(workloads.coco_sized)[0].read_bytes())
    for annotation in document["annotations"]:
        del annotation["segmentation"]

    def run_ours():
        figures["hitmiss"] = list(hm.evaluate_detection(*workload.boxes()).summary.values())

    def run_theirs(name, package, loaded):
        with contextlib.redirect_stdout(io.StringIO()):
            run = package.COCOeval(loaded, loaded.loadRes(results), "bbox")
            run.evaluate(), run.accumulate(), run.summarize()
        figures[name] = run.stats

    def hotcoco_truth():
        columns = truth["image"], truth["label"], truth["box"]
        lists = document["images"], document["categories"]
        return hotcoco.COCO.from_arrays(
            *lists, *columns, area=truth["area"], iscrowd=truth["crowd"]
        )

    calls = {
        "hitmiss": run_ours,
        PEERS[0]: lambda: run_theirs(PEERS[0], ultrafast, ultrafast.COCO(document, verbose=False)),
        PEERS[1]: lambda: run_theirs(PEERS[1], hotcoco, hotcoco_truth()),
    }
    seconds = race_calls(calls, rounds)
    print("\nCOCO-sized, arrays in memory to summary")
    for name, taken in seconds.items():
        print(f"  {name:24} {taken:7.3f} s")
    require_equal(figures)
    ratio = seconds["hitmiss"] / min(seconds[name] for name in PEERS)
    report_ratio("time to the peer's", ratio, at_most=0.75)


def crowded(rounds):
    paths = workloads.files(workloads.crowded)
    runs = against("Crowded, 100 predictions each", paths, WITH_VERNIER, rounds, max_detections=100)
    report_ratios(*runs, time=0.9, memory=1)
    title = "Crowded, where hitmiss matches all 300 for its counts"
    report_ratios(*against(title, paths, PEERS[:1], rounds, protocol="coco"), time=0.9, memory=1)


def scaling(rounds):
    commands = {
        "COCO-sized": ours(workloads.files(workloads.coco_sized)),
        "ten times that": ours(workloads.files(workloads.coco_sized, images=50_000)),
        "aerial, cap lifted": ours(workloads.files(workloads.aerial), max_detections=None),
    }
    base, tenfold, aerial = race("Growth", commands, rounds).values()
    report_ratio("tenfold time", tenfold.seconds / base.seconds, at_most=12)
    report_ratio("tenfold memory", tenfold.megabytes / base.megabytes, at_most=10)
    report_ratio("aerial time", aerial.seconds / base.seconds, at_most=5)
    report_ratio("aerial memory to 1 GB", aerial.megabytes / 1000, at_most=1)


def command(rounds):
    paths = workloads.files(workloads.coco_sized)
    commands = {
        "files to summary": ours(paths),
        "hitmiss detection": ["-m", "hitmiss", "detection", *paths],
        "import numpy": ["-c", "import numpy"],
        "hitmiss --version": ["-m", "hitmiss", "--version"],
    }
    summary, report, numpy, bare = race("The command", commands, rounds).values()
    report_ratio("whole report to summary", report.seconds / summary.seconds, at_most=1.6)
    report_ratio("--version to import numpy", bare.seconds / numpy.seconds, at_most=1.5)


def second_process(rounds):
    paths = workloads.files(workloads.coco_sized)
    second_process_gain("COCO-sized", paths, rounds)


def references(rounds):
    paths, slower = workloads.files(workloads.coco_sized), ("faster-coco-eval", "pycocotools")
    against("COCO-sized, files to summary, the slower evaluators", paths, slower, rounds)


if __name__ == "__main__":
    main(__doc__, from_files, from_arrays, crowded, scaling, command, second_process, references)
