"""Dice and surface distances of real CT volumes, against MONAI.

    python -m benchmarks.volumes [FOLDER]

FOLDER has NIfTI files in `truth` and `pred`. By default it is the public data's `volumes-organs`.
MONAI and PyTorch must be installed. Each rival is one process on one thread, timed in CPU seconds
after its imports. hitmiss is timed with reading the files. MONAI is timed without, and gets each
structure already cut to its box.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import report_ratio, run_process

ORGANS = Path(__file__).resolve().parents[2] / "shared" / "data" / "volumes-organs"

HITMISS = """
import json, sys, time
import hitmiss.segmentation.evaluate, nibabel, scipy.ndimage, scipy.spatial
start = time.process_time()
report = hitmiss.evaluate_segmentation(*sys.argv[1:]).to_dict()
seconds = time.process_time() - start
rows = [row for row in report["cases"] if row["truth_volume"] and row["predicted_volume"]]
keys = "dice", "iou", "nsd", "hd", "hd95", "assd"
print(json.dumps([seconds, [[row[key] for key in keys] for row in rows]]))
"""
MONAI = """
import json, pathlib, sys, time
import nibabel, numpy as np, torch
from monai import metrics
from scipy import ndimage
torch.set_num_threads(1)
truth, predictions = map(pathlib.Path, sys.argv[1:])
seconds, rows = 0, []
for file in sorted(truth.glob("*.nii*")):
    images = nibabel.load(file), nibabel.load(predictions / file.name)
    true, said = (np.asanyarray(image.dataobj) for image in images)
    mm = {"spacing": [float(side) for side in images[0].header.get_zooms()]}
    for label in np.intersect1d(true[true > 0], said[said > 0]):
        (box,) = ndimage.find_objects(((true == label) | (said == label)).view(np.uint8))
        pair = [torch.from_numpy(np.pad(one[box] == label, 2))[None, None] for one in (said, true)]
        start = time.process_time()
        row = (
            metrics.compute_dice(*pair),
            metrics.compute_iou(*pair),
            metrics.compute_surface_dice(*pair, [1], True, **mm),
            metrics.compute_hausdorff_distance(*pair, True, **mm),
            metrics.compute_hausdorff_distance(*pair, True, percentile=95, **mm),
            metrics.compute_average_surface_distance(*pair, True, symmetric=True, **mm),
        )
        seconds += time.process_time() - start
        rows.append([float(figure) for figure in row])
print(json.dumps([seconds, rows]))
"""


def main(folder):
    os.environ["OMP_NUM_THREADS"] = "1"
    runs = [run_process("-c", text, folder / "truth", folder / "pred") for text in (HITMISS, MONAI)]
    (ours, figures), (theirs, expected) = (json.loads(run.output) for run in runs)
    errors = abs(np.array(figures) - expected).max(axis=0)
    assert (errors <= [1e-6] * 3 + [1e-3] * 3).all(), errors
    print(f"{len(figures)} structures: hitmiss {ours:.1f} s, MONAI {theirs:.1f} s")
    report_ratio("hitmiss / MONAI", ours / theirs, at_most=0.25)
    report_ratio(f"{runs[0].megabytes:.0f} MB / 1,500 MB", runs[0].megabytes / 1500, at_most=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ORGANS)
