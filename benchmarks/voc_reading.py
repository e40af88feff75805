"""VOC2007 from files to report, against globox reading and scoring the same boxes.

    python -m benchmarks.voc_reading [FOLDER]

FOLDER holds Annotations.tar.gz (4,952 XML files) and yolov2/ (101,139 detections as comp4 files).
globox reads neither archives nor comp4, so both tools get the XML unpacked, and globox gets the
detections as a text file per image, written before the clock starts. It scores at IoU 0.5 only,
the least that compares with VOC's AP.
"""

import sys
import tarfile
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import race_processes, report_ratio

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "voc2007"

GLOBOX = """
import sys
from globox import AnnotationSet, COCOEvaluator
truth = AnnotationSet.from_pascal_voc(sys.argv[1])
predictions = AnnotationSet.from_txt(sys.argv[2])
print(truth.nb_boxes(), predictions.nb_boxes())
print(COCOEvaluator(ground_truths=truth, predictions=predictions).ap_50())
"""


def write_per_image(results, folder):
    lines = defaultdict(list)
    for file in sorted(results.glob("comp4_*.txt")):
        label = file.stem.rpartition("_")[2]
        for line in file.read_text(encoding="utf-8").splitlines():
            image, numbers = line.split(maxsplit=1)
            lines[image].append(f"{label} {numbers}\n")
    folder.mkdir()
    for image, rows in lines.items():
        (folder / f"{image}.txt").write_text("".join(rows), encoding="utf-8")


def main(source):
    if not source.is_dir():
        sys.exit(f"There is no {source}. Name a folder with Annotations.tar.gz and yolov2/.")
    with TemporaryDirectory() as scratch:
        xml, per_image = Path(scratch, "Annotations"), Path(scratch, "per_image")
        with tarfile.open(source / "Annotations.tar.gz") as archive:
            archive.extractall(scratch, filter="data")
        write_per_image(source / "yolov2", per_image)
        ours = ["-m", "hitmiss", "detection", "--protocol", "voc07"]
        times = race_processes(
            {
                "hitmiss, comp4": [*ours, xml, source / "yolov2"],
                "hitmiss, per image": [*ours, xml, per_image],
                "globox": ["-c", GLOBOX, xml, per_image],
            },
            rounds=3,
        )
    truths, predictions, _ = times["globox"].output.split()
    print(f"VOC2007: {int(truths):,} truths, {int(predictions):,} detections")
    for name, run in times.items():
        print(f"  {name:20} {run.seconds:6.2f} s {run.megabytes:6.0f} MB")
    for name in ("hitmiss, comp4", "hitmiss, per image"):
        report_ratio(f"{name} / globox", times[name].seconds / times["globox"].seconds, at_most=0.5)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_FOLDER)
