"""Label maps of Cityscapes' size, against the masked `np.bincount` loop that people write.

    python -m benchmarks.segmentation [MAPS]

Each true map is 60 or so regions of 19 classes with wavy borders, some of them ignored. A
prediction moves the borders, gives a tenth of the regions another class, and adds specks. The
same 50 pairs repeat, which is still far more than a cache holds.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import hitmiss as hm
from benchmarks.timing import race_calls, race_processes, report_ratio

WIDTH, HEIGHT, CLASSES, IGNORED = 2048, 1024, 19, 255
REGIONS, DIFFERENT_PAIRS = 60, 50

USUAL_LOOP = """
import sys, pathlib, numpy as np
from PIL import Image
truth, predictions = map(pathlib.Path, sys.argv[1:])
matrix = np.zeros(19 * 19, np.int64)
for file in sorted(truth.iterdir()):
    true, said = np.asarray(Image.open(file)), np.asarray(Image.open(predictions / file.name))
    kept = true != 255
    matrix += np.bincount(19 * true[kept].astype(int) + said[kept], minlength=19 * 19)
print(matrix.tolist())
"""
HITMISS = """
import sys, hitmiss
result = hitmiss.evaluate_segmentation(*sys.argv[1:])
result.to_dict()
print(result.confusion().counts.ravel().tolist())
"""


def regions(random, centres):
    """For each pixel the nearest centre, on a grid that smooth noise has bent."""
    small = Image.fromarray(random.normal(0, 12, (32, 64)).astype(np.float32))
    bend = np.asarray(small.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)).astype(int)
    y, x = np.ogrid[: HEIGHT // 4, : WIDTH // 4]
    distances = [(4 * x - across) ** 2 + (4 * y - down) ** 2 for across, down in centres]
    nearest = np.argmin(distances, axis=0)
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    return nearest[(y + bend).clip(0, HEIGHT - 1) // 4, (x - bend).clip(0, WIDTH - 1) // 4]


def coherent_pair(random):
    centres = random.uniform(0, (WIDTH, HEIGHT), (REGIONS, 2))
    classes, others = random.integers(CLASSES, size=(2, REGIONS), dtype=np.uint8)
    truth = np.where(random.random(REGIONS) < 0.1, IGNORED, classes)[regions(random, centres)]
    said = np.where(random.random(REGIONS) < 0.1, others, classes)[regions(random, centres)]
    for x, y, side in random.integers((0, 0, 2), (WIDTH, HEIGHT, 16), (300, 3)):
        said[y : y + side, x : x + side] = random.integers(CLASSES)
    return truth, said


def noisy_pair(random):
    truth, said = random.integers(CLASSES, size=(2, HEIGHT, WIDTH), dtype=np.uint8)
    truth[random.random(truth.shape) < 0.1] = IGNORED
    return truth, said


def usual_loop(truth, predictions):
    matrix = np.zeros(CLASSES * CLASSES, np.int64)
    for true, said in zip(truth, predictions, strict=True):
        kept = true != IGNORED
        matrix += np.bincount(CLASSES * true[kept].astype(int) + said[kept], minlength=len(matrix))
    return matrix


def race_arrays(title, pairs, maps, at_most):
    truth, said = zip(*(pairs[number % len(pairs)] for number in range(maps)), strict=True)
    matrices = {}

    def ours():
        result = hm.evaluate_segmentation(truth, said)
        result.to_dict()
        matrices["hitmiss"] = result.confusion().counts.ravel()

    def theirs():
        matrices["loop"] = usual_loop(truth, said)

    times = race_calls({"hitmiss": ours, "loop": theirs}, rounds=3)
    assert np.array_equal(*matrices.values())
    print(f"{title}: hitmiss {times['hitmiss']:.2f} s, the loop {times['loop']:.2f} s")
    report_ratio("hitmiss / loop", times["hitmiss"] / times["loop"], at_most=at_most)


def race_files(pairs, maps):
    with TemporaryDirectory() as scratch:
        folders = Path(scratch, "truth"), Path(scratch, "predictions")
        for side, folder in enumerate(folders):
            folder.mkdir()
            for number in range(maps):
                file, earlier = (folder / f"{one}.png" for one in (number, number % len(pairs)))
                if file == earlier:
                    Image.fromarray(pairs[number][side]).save(file)
                else:
                    file.write_bytes(earlier.read_bytes())
        programs = {"hitmiss": HITMISS, "loop": USUAL_LOOP}
        runs = race_processes({name: ["-c", text, *folders] for name, text in programs.items()}, 3)
    ours, theirs = runs["hitmiss"], runs["loop"]
    assert ours.output == theirs.output
    print(f"PNG files: hitmiss {ours.seconds:.2f} s, the loop with Pillow {theirs.seconds:.2f} s")
    report_ratio("hitmiss / loop", ours.seconds / theirs.seconds, at_most=0.7)
    report_ratio(f"{ours.megabytes:.0f} MB / 400 MB", ours.megabytes / 400, at_most=1)


def main(maps):
    random = np.random.default_rng(0)
    different = range(min(maps, DIFFERENT_PAIRS))
    pairs = [coherent_pair(random) for _ in different]
    ends = np.mean([((np.diff(true) != 0) | (np.diff(said) != 0)).mean() for true, said in pairs])
    print(f"{maps} maps of {WIDTH} x {HEIGHT}; a run of equal pairs has {1 / ends:.0f} pixels")
    race_arrays("Regions, uint8", pairs, maps, at_most=0.5)
    wide = [(true.astype(np.int64), said.astype(np.int64)) for true, said in pairs]
    race_arrays("Regions, int64", wide, maps, at_most=0.5)
    del wide
    race_arrays("Noise, uint8", [noisy_pair(random) for _ in different], maps, at_most=1)
    race_files(pairs, maps)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
