"""Panoptic quality from COCO's files, against vernier and hotcoco.

    python -m benchmarks.panoptic [IMAGES [FOLDER]]

The images of FOLDER, by default the public data's `panoptic-coco2`, are listed again until there
are as many as in COCO's validation set. Each rival is one process, timed in CPU seconds after its
imports, from the files to the figures.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import report_ratio, run_process

COCO = Path(__file__).resolve().parents[2] / "shared" / "data" / "panoptic-coco2"

PROGRAM = """
import json, sys, time
truth, predictions, true_maps, predicted_maps = sys.argv[1:]
{}
start = time.process_time()
{}
print(json.dumps([time.process_time() - start, pq]))
"""
RIVALS = {
    "hitmiss": (
        "from hitmiss.panoptic.evaluate import evaluate_panoptic as run; import PIL.Image",
        "result = run(truth, predictions, truth_maps=true_maps, pred_maps=predicted_maps)\n"
        "pq = result.summary['pq']",
    ),
    "vernier": (
        "from pathlib import Path; from vernier.panoptic import Evaluator",
        """
true, said = (json.loads(Path(file).read_bytes()) for file in (truth, predictions))
categories = [one | {"isthing": bool(one["isthing"])} for one in true["categories"]]
run = Evaluator().background(json.dumps(categories).encode())
def side(row, folder):
    listed = [{"area": 0} | s | {"iscrowd": bool(s.get("iscrowd"))} for s in row["segments_info"]]
    return Path(folder, row["file_name"]).read_bytes(), json.dumps(listed).encode()
for one, other in zip(true["annotations"], said["annotations"]):
    run.submit_png(one["image_id"], *side(one, true_maps), *side(other, predicted_maps))
pq = run.finalize().pq""",
    ),
    "hotcoco": (
        "from hotcoco.panoptic import PanopticEval",
        "run = PanopticEval(truth, predictions, gt_folder=true_maps, pred_folder=predicted_maps)\n"
        "run.evaluate(); pq = run.results()['All']['pq']",
    ),
}


def repeated(source, images, path):
    document = json.loads(source.read_bytes())
    for key, field in (("annotations", "image_id"), ("images", "id")):
        if rows := document.get(key):
            document[key] = [rows[one % len(rows)] | {field: one} for one in range(images)]
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def main(images=5000, folder=COCO):
    sides = [Path(folder) / name for name in ("truth", "simulated")]
    with tempfile.TemporaryDirectory() as scratch:
        files = [
            repeated(side.with_suffix(".json"), int(images), Path(scratch, side.name))
            for side in sides
        ]
        runs = [run_process("-c", PROGRAM.format(*one), *files, *sides) for one in RIVALS.values()]
    (ours, pq), *others = (json.loads(run.output.splitlines()[-1]) for run in runs)
    print(f"{images} images: hitmiss {ours:.1f} s, {runs[0].megabytes:.0f} MB")
    for name, (theirs, expected) in zip(list(RIVALS)[1:], others, strict=True):
        assert abs(pq - expected) < 1e-9, (pq, expected)
        report_ratio(f"hitmiss / {name} ({theirs:.1f} s)", ours / theirs, at_most=1.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
