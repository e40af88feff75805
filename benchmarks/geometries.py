"""Masks, boundaries, poses, rotated boxes, LVIS and COCOeval's stand-in, against other tools."""

import contextlib
import io
import warnings

from benchmarks import shape_workloads, workloads
from benchmarks.coco_race import (
    PEERS,
    WITH_VERNIER,
    against,
    main,
    report_ratios,
    require_equal,
    second_process_gain,
)
from benchmarks.timing import race_calls, report_ratio

_MASKS = {"arguments": '"segm"', "geometry": "mask"}
_POSES = {"arguments": '"keypoints"', "geometry": "keypoints"}


def masks(rounds):
    for with_boxes, peers, target in ((True, WITH_VERNIER, 1.4), (False, PEERS, 1.3)):
        paths = workloads.files(shape_workloads.masks, with_boxes=with_boxes)
        title = f"500,000 RLE masks, {'with' if with_boxes else 'without'} a bbox"
        report_ratios(*against(title, paths, peers, rounds, **_MASKS), time=target, memory=1)


def boundary(rounds):
    """hotcoco has no Boundary AP, and ultrafast-pycocotools takes many minutes."""
    paths = workloads.files(shape_workloads.masks, with_boxes=True)
    runs = against("Boundary AP", paths, ["vernier"], rounds, '"boundary"', geometry="boundary")
    report_ratios(*runs, time=1.5)


def poses(rounds):
    paths = workloads.files(shape_workloads.poses)
    report_ratios(*against("100,000 poses", paths, PEERS, rounds, **_POSES), time=1.3, memory=1)


def rotated(rounds):
    """Only hotcoco scores rotated boxes. It sizes a result by its `bbox`, so sizes are left out."""
    paths, ranges = workloads.files(shape_workloads.rotated), [[0, 1e10 / n] for n in (1, 2, 3, 4)]
    setup = f"run.params.maxDets = [1, 10, 500]; run.params.areaRng = {ranges}"
    sizes = dict(zip(("small", "medium", "large"), ranges[1:], strict=True))
    options = {"geometry": "rotated", "max_detections": 500, "size_ranges": sizes}
    runs = against("200,000 rotated boxes", paths, ["hotcoco"], rounds, '"obb"', setup, **options)
    report_ratios(*runs, time=1.5)


def lvis(rounds):
    paths, arguments = workloads.files(shape_workloads.lvis_sized), '"bbox", lvis_style=True'
    runs = against("LVIS-sized", paths, PEERS, rounds, arguments, protocol="lvis")
    report_ratios(*runs, time=1.25, memory=1)


def cocoeval(rounds):
    """One round, since pycocotools takes over a minute."""
    from pycocotools import coco, cocoeval

    from hitmiss import compat

    truth_path, results_path = workloads.files(workloads.coco_sized)
    figures = {}

    def three_calls(name, evaluator):
        run = evaluator(truth, results, "bbox")
        run.evaluate(), run.accumulate(), run.summarize()
        figures[name] = run.stats

    calls = {
        "hitmiss": lambda: three_calls("hitmiss", compat.COCOeval),
        "pycocotools": lambda: three_calls("pycocotools", cocoeval.COCOeval),
    }
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        truth = coco.COCO(truth_path)
        results = truth.loadRes(str(results_path))
        seconds = race_calls(calls, 1)
    print("\nCOCOeval's evaluate, accumulate and summarize, COCO-sized")
    for name, taken in seconds.items():
        print(f"  {name:24} {taken:7.3f} s")
    require_equal(figures)
    report_ratio("speed-up", seconds["pycocotools"] / seconds["hitmiss"], at_least=30)


def second_process(rounds):
    paths = workloads.files(shape_workloads.masks, with_boxes=True)
    second_process_gain("Masks", paths, rounds, geometry="mask")


def references(rounds):
    """One round each, for the same reason."""
    for make, options in ((shape_workloads.masks, _MASKS), (shape_workloads.poses, _POSES)):
        paths = workloads.files(make, **{"with_boxes": True} if options is _MASKS else {})
        against(f"{make.__name__}, beside pycocotools", paths, ["pycocotools"], 1, **options)


if __name__ == "__main__":
    main(__doc__, masks, boundary, poses, rotated, lvis, cocoeval, second_process, references)
