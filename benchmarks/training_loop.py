"""A validation epoch in batches of 16, against torchmetrics' MeanAveragePrecision.

Needs torch, torchvision and torchmetrics.
"""

import argparse
import gc
import pickle
import tracemalloc
import warnings
from itertools import pairwise

import numpy as np
import torch
import torchmetrics
from torchmetrics.detection import MeanAveragePrecision

import hitmiss as hm
from benchmarks.timing import race_calls, report_ratio
from benchmarks.workloads import coco_sized

BATCH = 16
FIGURES = {"ap": "map", "ap50": "map_50", "ap_small": "map_small", "ar": "mar_100"}


def per_image(side, images, **fields):
    """One dict of tensors per image, as a torchvision data set or model gives them."""
    corner, size = np.hsplit(side["box"], 2)
    columns = {"boxes": np.hstack([corner, corner + size]).astype(np.float32)} | fields
    bounds = np.searchsorted(side["image"], np.arange(1, images + 2))
    return [
        {name: torch.tensor(values[start:end]) for name, values in columns.items()}
        for start, end in pairwise(bounds)
    ]


def make_batches(workload):
    truth, found, images = workload.truth, workload.predictions, workload.images
    area, crowd = truth["area"].astype(np.float32), truth["crowd"].astype(np.int64)
    targets = per_image(truth, images, labels=truth["label"], area=area, iscrowd=crowd)
    for image_id, target in enumerate(targets):
        target["image_id"] = torch.tensor([image_id])
    scores = found["score"].astype(np.float32)
    predictions = per_image(found, images, labels=found["label"], scores=scores)
    return [
        (targets[start : start + BATCH], predictions[start : start + BATCH])
        for start in range(0, images, BATCH)
    ]


def accumulate(batches):
    state = hm.DetectionAccumulator()
    for targets, predictions in batches:
        state.update(targets=targets, predictions=predictions)
    return state


def with_torchmetrics(batches):
    metric = MeanAveragePrecision()
    for targets, predictions in batches:
        metric.update(predictions, targets)
    return metric.compute()


def report_state(batches, boxes):
    tracemalloc.start()
    state = accumulate(batches)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0] / boxes
    tracemalloc.stop()
    pickled = len(pickle.dumps(state)) / boxes
    verdict = "met" if max(held, pickled) <= 100 else "MISSED"
    print(f"  bytes per box: {held:.1f} in memory, {pickled:.1f} pickled (at most 100: {verdict})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", hm.InputWarning)
    workload = coco_sized(options.images)
    batches, predictions = make_batches(workload), len(workload.predictions["image"])
    ours, theirs = {}, {}
    seconds = race_calls(
        {
            "hitmiss": lambda: ours.update(accumulate(batches).compute().to_flat_dict()),
            "torchmetrics": lambda: theirs.update(with_torchmetrics(batches)),
        },
        options.rounds,
    )
    print(f"{workload.images:,} images, {predictions:,} predictions, batches of {BATCH}")
    print(f"  hitmiss: {seconds['hitmiss']:.2f} s")
    print(f"  torchmetrics {torchmetrics.__version__}: {seconds['torchmetrics']:.2f} s")
    report_ratio("speed-up", seconds["torchmetrics"] / seconds["hitmiss"], at_least=10)
    # torchmetrics rounds COCO's grids of IoU and recall to float32, which moves its AP a little.
    gap = max(abs(ours[name] - float(theirs[other])) for name, other in FIGURES.items())
    print(f"  largest difference in {', '.join(FIGURES)}: {gap:.1e}")
    report_state(batches, predictions + len(workload.truth["image"]))


if __name__ == "__main__":
    main()
