"""Evaluators of COCO files in fresh processes, from the files to a summary that must be equal."""

import argparse
import json
import os
import platform
from importlib.metadata import version

import numpy as np

from benchmarks.timing import race_processes, report_ratio

PEERS = ("ultrafast-pycocotools", "hotcoco")
WITH_VERNIER = (*PEERS, "vernier")
"""vernier refuses results without a `bbox`."""

_OURS = """
import sys, hitmiss
result = hitmiss.evaluate_detection(*sys.argv[1:], **{options})
print([-1 if value != value else value for value in result.summary.values()])
"""
_ONE_PROCESS = """
from hitmiss.formats.detection import coco
coco.MIN_SHARED_BYTES = float("inf")
"""
_THEIRS = """
import sys
{imports}
truth = COCO(sys.argv[1])
run = COCOeval(truth, truth.loadRes(sys.argv[2]), {arguments})
{setup}
run.evaluate(); run.accumulate(); run.summarize()
print([float(value) for value in run.stats])
"""
# Its own interface, since its stand-in for COCOeval has pycocotools read the files.
_VERNIER = """
import sys
from pathlib import Path
from vernier.instance import Bbox, Boundary, CocoDataset, Evaluator, Segm
truth = CocoDataset.from_json(Path(sys.argv[1]).read_bytes())
iou = dict(bbox=Bbox, segm=Segm, boundary=Boundary)[{arguments}]()
run = Evaluator(iou=iou, parity_mode="strict")
print(list(run.evaluate(truth, Path(sys.argv[2]).read_bytes(), num_threads=2).stats))
"""
_IMPORTS = {
    "ultrafast-pycocotools": "from ultrafast_pycocotools import COCO, COCOeval",
    "hotcoco": "from hotcoco import COCO, COCOeval",
    "faster-coco-eval": "from faster_coco_eval import COCO, COCOeval_faster as COCOeval",
    "pycocotools": "from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval",
}


def ours(paths, **options):
    return ["-W", "ignore", "-c", _OURS.format(options=options), *paths]


def race(title, commands, rounds):
    print(f"\n{title}", flush=True)
    runs = race_processes(commands, rounds)
    for name, run in runs.items():
        print(f"  {name:24} {run.seconds:7.3f} s {run.megabytes:6.0f} MB")
    return runs


def against(title, paths, rivals, rounds, arguments='"bbox"', setup="", **options):
    """Our run with `options`, and that of the fastest rival with `arguments` and `setup`."""
    programs = {
        name: (_VERNIER if name == "vernier" else _THEIRS).format(
            imports=_IMPORTS.get(name), arguments=arguments, setup=setup
        )
        for name in rivals
    }
    theirs = {name: ["-c", program, *paths] for name, program in programs.items()}
    runs = race(title, {"hitmiss": ours(paths, **options), **theirs}, rounds)
    figures = {name: json.loads(run.output.splitlines()[-1]) for name, run in runs.items()}
    require_equal(figures, is_exact=options.get("geometry") != "keypoints")
    return runs["hitmiss"], min((runs[name] for name in rivals), key=lambda run: run.seconds)


def report_ratios(our, peer, *, time, memory=None):
    report_ratio("time to the peer's", our.seconds / peer.seconds, at_most=time)
    if memory:
        report_ratio("memory to the peer's", our.megabytes / peer.megabytes, at_most=memory)


def second_process_gain(title, paths, rounds, **options):
    shared = ours(paths, **options)
    alone = [*shared[:3], _ONE_PROCESS + shared[3], *paths]
    runs = race(
        f"{title}, with and without the second process", {"with": shared, "without": alone}, rounds
    )
    print(f"  time saved: {1 - runs['with'].seconds / runs['without'].seconds:.0%}")


def require_equal(figures, is_exact=True):
    """Bit for bit with pycocotools, and to rounding with the others."""
    for name, theirs in figures.items():
        gap = np.abs(np.subtract(theirs[: len(figures["hitmiss"])], figures["hitmiss"])).max()
        if gap > (0 if name == "pycocotools" and is_exact else 1e-12):
            raise SystemExit(f"{name} differs from hitmiss by {gap}")
    print(f"  results are equal; AP {figures['hitmiss'][0]:.4f}")


def main(description, *functions):
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", *_IMPORTS, "vernier"))
    print(f"Python {platform.python_version()}, {packages}; medians of {arguments.rounds}")
    for name in arguments.parts or parts:
        parts[name](arguments.rounds)
