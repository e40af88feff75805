"""TIDE's error types against tidecv, on inputs where its rules and COCO's are the same."""

import json
import sys
from unittest import mock

import matplotlib
import numpy as np
import pytest

import hitmiss as hm

TIDE_NAMES = ["Cls", "Loc", "Both", "Dupe", "Bkg", "Miss"]


@pytest.fixture
def tide(monkeypatch):
    # tidecv imports OpenCV for its plots alone, and that needs a display library.
    monkeypatch.setitem(sys.modules, "cv2", mock.Mock())
    import tidecv

    def evaluate(annotations, results):
        truth, found = tidecv.Data("truth"), tidecv.Data("found")
        for box in annotations:
            truth.add_ground_truth(box["image_id"], box["category_id"], box["bbox"])
        for box in results:
            found.add_detection(box["image_id"], box["category_id"], box["score"], box["bbox"])
        # It restyles matplotlib for the whole process.
        with matplotlib.rc_context():
            run = tidecv.TIDE().evaluate(truth, found, mode=tidecv.TIDE.BOX)
        counts = {kind.short_name: len(errors) for kind, errors in run.error_dict.items()}
        gains = {kind.short_name: gain for kind, gain in run.fix_main_errors().items()}
        return [counts[name] for name in TIDE_NAMES], [gains[name] for name in TIDE_NAMES]

    return evaluate


def boxes(records, **more):
    images, labels, xywh = (
        [record[key] for record in records] for key in ("image_id", "category_id", "bbox")
    )
    return hm.Boxes(images=images, labels=labels, boxes=xywh, box_format="xywh", **more)


@pytest.mark.parametrize(
    ("folder", "model"),
    [
        ("coco-500", "yolov8n_pytorch_640"),
        ("coco-500", "yolov8n_pytorch_320"),
        ("coco-100", "simulated"),
    ],
)
def test_counts_and_gains_equal_tidecv(data, tide, folder, model):
    annotations = json.loads((data / folder / "truth.json").read_bytes())["annotations"]
    annotations = [box for box in annotations if not box["iscrowd"]]
    images, labels = ({box[key] for box in annotations} for key in ("image_id", "category_id"))
    # No crowds, no class or image without truth, and no equal scores.
    results = [
        {**box, "score": box["score"] - 1e-9 * row}
        for row, box in enumerate(json.loads((data / folder / f"{model}.json").read_bytes()))
        if box["image_id"] in images and box["category_id"] in labels
    ]
    counts, gains = tide(annotations, results)
    found = boxes(results, scores=[box["score"] for box in results])
    ours = hm.evaluate_detection(boxes(annotations), found).error_types()
    assert ours["count"].tolist() == counts
    assert 100 * ours["ap_gain"] == pytest.approx(np.array(gains), abs=0.1)


def test_one_error_of_each_type():
    spots = [[100 * index, 0, 100 * index + 10, 10] for index in range(5)]
    truth = hm.Boxes(images=[1] * 5, labels=list("aaaab"), boxes=spots)
    found = {
        "hit": ("a", spots[0]),
        "duplicate": ("a", spots[0]),
        "class": ("b", spots[1]),
        "localisation": ("a", [200, 0, 210, 3]),
        "both": ("b", [300, 0, 310, 3]),
        "background": ("a", [900, 0, 910, 10]),
        "other hit": ("b", spots[4]),
    }
    labels, where = zip(*found.values(), strict=True)
    scores = np.linspace(0.9, 0.3, 7)
    predictions = hm.Boxes(images=[1] * 7, labels=labels, boxes=where, scores=scores)
    assert hm.evaluate_detection(truth, predictions).error_types()["count"].tolist() == [1] * 6


@pytest.mark.parametrize(("protocol", "kind"), [("voc", "class"), ("coco", "both")])
def test_error_types_count_pixels_as_the_protocol_does(protocol, kind):
    # IoU is 4/9 between the corners, and 50/100 with the last pixel.
    truth = hm.Boxes(images=[1], labels=["a"], boxes=[[0, 0, 9, 9]])
    found = hm.Boxes(images=[1], labels=["b"], boxes=[[0, 0, 9, 4]], scores=[0.9])
    errors = hm.evaluate_detection(truth, found, protocol=protocol).error_types()
    assert [row["type"] for row in errors if row["count"] and row["type"] != "missed"] == [kind]
