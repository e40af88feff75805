"""Reading a report, and the examples that reports are made of."""

import base64
import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
from PIL import Image

import hitmiss as hm

EXAMPLES = Path(__file__).parents[2] / "examples"
STREETS = EXAMPLES / "segmentation"
RED, BLUE = (255, 0, 0), (0, 0, 255)


def data_of(path):
    """With `frames` and `layers`, which the file keeps apart."""
    page = Path(path).read_text(encoding="utf-8")
    data, pictures = (
        re.search(f'<script id="{name}"[^>]*>(.*?)</script>', page)[1]
        for name in ("data", "pictures")
    )
    return json.loads(gzip.decompress(base64.b64decode(data))) | json.loads(pictures)


def words_of(path):
    page = Path(path).read_text(encoding="utf-8")
    return (
        page[page.index("<title>") : page.index("<style>")]
        + page[page.index("<body") : page.index('<script id="data"')]
    )


def decoded(source):
    return Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))


def shapes(model="predictions", **options):
    """The example detector, with its images."""
    files = EXAMPLES / "truth.json", EXAMPLES / f"{model}.json"
    return hm.evaluate_detection(*files, images=EXAMPLES / "images", **options)


def class_folders(folder, seed=0):
    """A classifier of 60 plain pictures: "sea" is blue and "sun" is red."""
    names = [f"{name}/{name}{number:02}.png" for name in ("sea", "sun") for number in range(30)]
    for name in names:
        (folder / "val" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (48, 32), BLUE if "sea" in name else RED).save(folder / "val" / name)
    scores = np.random.default_rng(seed).random(60) * 0.8 + np.repeat([0, 0.2], 30)
    lines = [
        f"{name},{1 - score:.4f},{score:.4f}" for name, score in zip(names, scores, strict=True)
    ]
    (folder / "scores.csv").write_text("\n".join(["file,sea,sun", *lines]), encoding="utf-8")
    return hm.evaluate_classification(folder / "val", folder / "scores.csv", positive="sun")


def streets(model="predictions"):
    """The example segmenter, on three of its images."""
    options = {"names": STREETS / "names.txt", "images": STREETS / "images"}
    options["subset"] = ["01", "07", "12"]
    return hm.evaluate_segmentation(STREETS / "truth", STREETS / model, **options)
