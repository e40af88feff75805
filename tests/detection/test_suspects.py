"""A detector's `label_issues`: each fault is found and named, and sound labels are left alone."""

import csv
import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import hitmiss as hm
from benchmarks import label_issues as benchmark
from tests.detection.shape_oracle import document, evaluate

BOX, MOVED, ELSEWHERE = (0, 0, 100, 100), (40, 30, 140, 130), (300, 300, 400, 400)
SOUND = [(f"sound {number}", label, BOX) for number, label in enumerate(["cat", "dog"] * 10)]
FAULTS = {
    "missing label": [],
    "wrong class": [("dog", BOX)],
    "badly placed": [("cat", MOVED)],
    "repeated label": [("cat", BOX), ("cat", BOX)],
}


def boxes(rows, geometry="box", **more):
    images, labels, corners = (list(column) for column in zip(*rows, strict=True))
    rings = np.array(corners, float)[:, [0, 1, 2, 1, 2, 3, 0, 3]]
    shapes = {
        "box": {"boxes": corners},
        "rotated": {"boxes": rings, "box_format": "xyxyxyxy"},
        "mask": {"masks": rings[:, None].tolist(), "sizes": dict.fromkeys(images, (400, 400))},
        "keypoints": {"boxes": corners, "keypoints": rings.reshape(-1, 4, 2)},
    }
    return hm.Boxes(images=images, labels=labels, **shapes[geometry], **more)


def issues(truths, found, *, geometry="box", scale=1, marks=None, **options):
    """On the image "x", beside twenty sound ones."""
    truth = SOUND + [("x", *row) for row in truths]
    scores = np.array([*np.linspace(0.6, 0.9, 20), *(row[2] for row in found)]) * scale
    marks = {name: [0] * 20 + flags for name, flags in (marks or {}).items()}
    truth = boxes(truth + [("x", "dog", ELSEWHERE)] * (not marks), geometry, **marks)
    found = boxes(SOUND + [("x", *row[:2]) for row in found], geometry, scores=scores)
    return hm.evaluate_detection(truth, found, geometry=geometry, **options).label_issues()


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"protocol": "voc"},
        {"iou": 0.9},
        {"scale": 100},
        {"score": 0.99},
        {"geometry": "mask"},
        {"geometry": "rotated", "protocol": "dota"},
        {"geometry": "keypoints", "sigmas": 0.2},
    ],
    ids=str,
)
def test_each_fault_is_the_one_suspect(kind, options):
    (row,) = issues(FAULTS[kind], [("cat", BOX, 0.95)], **options)
    truth, truth_box = FAULTS[kind][-1] if FAULTS[kind] else (None, None)
    suggestion = (None, None) if kind == "repeated label" else ("cat", BOX)
    assert (row["image"], row["kind"]) == ("x", kind)
    assert (row["truth"], row["truth_box"]) == (truth, truth_box)
    assert (row["suggested"], row["suggested_box"]) == suggestion
    assert 0.5 < row["suspicion"] <= 1


@pytest.mark.parametrize(
    ("truths", "found", "marks"),
    [
        ([("cat", BOX)], [("cat", BOX, 0.9), ("cat", (2, 2, 99, 99), 0.85)], None),
        ([("cat", BOX)], [("cat", BOX, 0.9), ("dog", BOX, 0.85)], None),
        ([("cat", BOX)], [("cat", BOX, 0.9), ("cat", MOVED, 0.3)], None),
        ([], [("cat", BOX, 0.05)], None),
        ([], [("kite", BOX, 0.99)], None),
        ([("cat", BOX)], [("dog", BOX, 0.99)], {"difficult": [1]}),
        ([("cat", BOX)], [("cat", (0, 0, 20, 20), 0.99)], {"iscrowd": [1]}),
        ([("cat", BOX), ("cat", (3, 3, 100, 100))], [("cat", BOX, 0.9)] * 2, None),
    ],
    ids=["twice", "second guess", "stray", "unsure", "unknown", "difficult", "crowd", "two found"],
)
def test_the_model_s_own_errors_accuse_no_label(truths, found, marks):
    assert not len(issues(truths, found, marks=marks))


def test_one_unlabelled_object_is_one_suspect_and_the_surer_comes_first():
    other = (150, 150, 250, 250)
    found = [("dog", other, 0.7), ("dog", BOX, 0.8), ("cat", BOX, 0.95), ("cat", BOX, 0.9)]
    assert [(row["suggested"], row["score"]) for row in issues([], found)] == [
        ("cat", 0.95),
        ("dog", 0.7),
    ]


def test_a_weak_prediction_of_the_labelled_class_does_not_hide_a_wrong_class():
    (row,) = issues([("dog", BOX)], [("cat", BOX, 0.95), ("dog", BOX, 0.01)])
    assert row["kind"] == "wrong class"


def test_a_mistake_that_the_annotators_repeat_stays_listed():
    images = [(f"{number}", "cat", BOX) for number in range(50)]
    truth = boxes(SOUND + [(image, "dog", box) for image, _, box in images])
    found = boxes(SOUND + images, scores=[0.9] * 70)
    assert (
        hm.evaluate_detection(truth, found).label_issues()["kind"].tolist() == ["wrong class"] * 50
    )


@pytest.mark.parametrize(
    ("folder", "files", "options"),
    [
        ("lvis-50", ("truth.json", "results.json"), {"protocol": "lvis"}),
        ("masks-blood", ("truth.json", "results.json"), {"geometry": "mask"}),
        ("keypoints-coco250", ("truth.json", "results_a.json"), {"geometry": "keypoints"}),
        ("openimages-1000", ("boxes.csv", "results.csv"), {"protocol": "openimages"}),
    ],
)
def test_real_suspects_are_ordered_and_stand_once(data, folder, files, options):
    if "openimages" in folder:
        options = options | {"hierarchy": data / folder / "hierarchy.json", "allow": "image-labels"}
    result = hm.evaluate_detection(*(data / folder / name for name in files), **options)
    suspects, truths = result._analyses.suspects, result._match.scene.truths
    assert len(suspects.kind)
    assert (np.diff(suspects.suspicion) <= 0).all()
    for rows in (suspects.truth, suspects.prediction):
        assert len(set(rows[rows >= 0])) == np.count_nonzero(rows >= 0)
    assert not (truths.is_copy | truths.iscrowd)[suspects.truth[suspects.truth >= 0]].any()


def test_spoiled_images_rank_higher_than_by_false_positives_alone(data):
    clean, ours, plain = benchmark.load(data, "coco-500"), [], []
    for seed in range(200, 205):
        spoiled, is_spoiled = benchmark.spoil(clean, seed)
        result = spoiled.evaluate()
        suspicion = benchmark.highest_of_each(clean.images, result.label_issues(), "suspicion")
        ours.append(average_precision_score(is_spoiled, suspicion))
        plain.append(average_precision_score(is_spoiled, benchmark.by_false_positives(result)))
    assert np.mean(ours) > np.mean(plain)


def test_a_suspect_says_where_its_label_stands(tmp_path):
    box = {"image_id": 1, "bbox": [0, 0, 50, 50]}
    annotations = [box | {"id": 70 + row, "category_id": min(row, 2)} for row in (1, 2, 3)]
    results = [box | {"category_id": 2, "score": 0.9}]
    results += [results[0] | {"bbox": [100, 100, 50, 50]}]
    truth = document({1: (200, 200)}, annotations)
    table = evaluate(tmp_path, truth, results, classes=["c2"]).label_issues()
    assert {row["kind"]: (row["annotation"], row["source"]) for row in table} == {
        "repeated label": (72, "truth.json, annotation 2"),
        "missing label": (None, None),
    }


@pytest.mark.slow
def test_too_many_overlaps_refuse_the_list_but_not_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr("hitmiss.geometry.search.MAX_PAIRS", 0)
    result = hm.evaluate_detection(boxes(SOUND[:1] * 200), boxes(SOUND[:1], scores=[0.9]))
    with pytest.raises(hm.InputError, match="max_detections"):
        result.label_issues()
    result.to_html(tmp_path / "report.html")
    assert "max_detections" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_the_command_lists_them_and_changes_no_file(cli, tmp_path):
    truth, found = tmp_path / "truth.csv", tmp_path / "found.csv"
    truth.write_text("image,class,x1,y1,x2,y2\na.jpg,cat,0,0,50,50\nb.jpg,dog,0,0,50,50\n")
    found.write_text(
        "image,class,x1,y1,x2,y2,score\na.jpg,cat,0,0,50,50,0.9\nb.jpg,cat,0,0,50,48,0.9\n"
    )
    before = truth.read_bytes()
    outputs = (
        "--json",
        tmp_path / "r.json",
        "--csv",
        tmp_path / "out",
        "--html",
        tmp_path / "r.html",
    )
    text = cli("detection", truth, found, "--label-issues", *outputs).out
    assert "Suspect labels: 1" in text
    assert "Training on this data hides suspects" in text
    assert ["b.jpg", "wrong", "class", "dog", "cat"] in [
        row.split()[:5] for row in text.splitlines()
    ]
    (row,) = json.loads((tmp_path / "r.json").read_text())["label_issues"]
    assert (row["truth_box"], row["suggested_box"]) == ([0, 0, 50, 50], [0, 0, 50, 48])
    with (tmp_path / "out" / "label_issues.csv").open(encoding="utf-8-sig") as file:
        assert [row["suggested_y2"] for row in csv.DictReader(file)] == ["48.0"]
    assert "Suspect labels: 1" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert truth.read_bytes() == before
