"""JSON that lists each image's objects, in the shapes that tools write it."""

import json

import pytest

import hitmiss as hm
from tests.formats.helpers import assert_refusal, corners, refusal, write, write_all

CORNERS = {"xmin": 10, "ymin": 20, "xmax": 50, "ymax": 60}
CAT = {"label": "cat", "score": 0.9, "box": CORNERS}
ROBOFLOW = {"x": 30, "y": 40, "width": 40, "height": 40, "confidence": 0.9, "class": "cat"}
CENTRE = {"center_x": 0.15, "center_y": 0.4, "width": 0.2, "height": 0.4}
DARKNET = {"class_id": 5, "name": "cat", "relative_coordinates": CENTRE, "confidence": 0.9}
SIZE = {"width": 200, "height": 100}

# The object is on b, and a has none.
SOURCES = {
    "MMDetection": {
        "a.json": {"labels": [], "scores": [], "bboxes": []},
        "b.json": {"labels": ["cat"], "scores": [0.9], "bboxes": [[10, 20, 50, 60]]},
    },
    "TensorFlow": {
        "b.json": {
            "detection_classes": ["cat"],
            "detection_scores": [0.9],
            "detection_boxes": [[0.2, 0.05, 0.6, 0.25]],
        }
    },
    "Roboflow": {
        "a.json": {"image": SIZE, "predictions": []},
        "b.json": {"image": SIZE, "predictions": [ROBOFLOW]},
    },
    "Darknet": {
        "result.json": [
            {"frame_id": 1, "filename": "data/a.jpg", "objects": []},
            {"frame_id": 2, "filename": "data/b.jpg", "objects": [DARKNET]},
        ]
    },
    "a pipeline": {"a.json": [], "b.json": [CAT]},
    "by image": {"all.json": {"a.jpg": [], "b.jpg": [CAT]}},
    "wrapped": {
        "all.json": {"model": "x", "tags": [], "results": [{"image": "b", "found": [CAT]}]}
    },
    "flat": {"all.json": [{"file": "b.jpg", "class": "cat", "conf": 0.9, **CORNERS}]},
    "lines": {
        "all.jsonl": "\n".join(
            json.dumps({"file_name": name, "objects": objects})
            for name, objects in {
                "a.jpg": {"bbox": [], "categories": [], "score": []},
                "b.jpg": {"bbox": [[10, 20, 40, 40]], "categories": ["cat"], "score": [0.9]},
            }.items()
        )
    },
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_shape_of_file_gives_the_same_hit(tmp_path, source):
    truth = hm.Boxes(
        images=["b.jpg"], labels=["cat"], boxes=[[10, 20, 50, 60]], all_images=["a.jpg"]
    )
    result = hm.evaluate_detection(
        truth, write_all(tmp_path, SOURCES[source]), image_size="200x100"
    )
    assert result.confusion().counts.tolist() == [[1, 0], [0, 0]]
    assert (result.summary["ap"], list(result.warnings)) == (pytest.approx(1), [])
    assert result.to_dict()["settings"]["pred_format"] == "json"


def test_images_without_objects_and_sizes_are_kept(tmp_path):
    truth = hm.read_truth(write_all(tmp_path, SOURCES["Roboflow"]))
    assert (truth.all_images, truth._columns.sizes) == (["a", "b"], dict.fromkeys("ab", (200, 100)))


def test_other_keys_are_asked_for_and_then_read(tmp_path):
    path = write(
        tmp_path / "p.json",
        [{"photo": "b", "objects": [{"kind": "cat", "p": 0.9, "rect": [1, 2, 3, 4]}]}],
    )
    assert "pred_fields=" in refusal(hm.read_predictions, path)
    boxes = hm.read_predictions(path, pred_fields="image=photo,class=kind,score=p,xyxy=rect")
    assert (boxes.images.tolist(), boxes.labels.tolist(), corners(boxes)) == (
        ["b"],
        ["cat"],
        [[1, 2, 3, 4]],
    )
    assert "'q'" in refusal(hm.read_predictions, path, pred_fields="score=q,box=rect")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"labels": [0], "scores": [0.9, 0.8], "bboxes": [[0, 0, 9, 9]]}, "`scores`"),
        ({"labels": [0], "scores": [0.9], "bboxes": [[0, 0, 9, 9, 1]]}, 'pred_boxes="xywhr"'),
        ([CAT, {"label": "cat", "score": 0.5}], "object 2"),
        ([CAT, CAT | {"box": {"xmin": 1}}], "object 2"),
        ([CAT, 7], ": 7 "),
        ([[CAT], [CAT]], "`file_name`"),
        ({"image": "a.jpg", "truth": [CAT], "found": [CAT]}, "'truth', 'found'"),
    ],
)
def test_nothing_is_passed_over(tmp_path, content, cause):
    message = refusal(hm.read_predictions, write(tmp_path / "a.json", content))
    assert "a.json" in message
    assert cause in message


def test_objects_with_their_boxes_under_two_keys_are_refused(tmp_path):
    path = write(tmp_path / "a.json", [{"bbox": [0, 0, 9, 9]}, {"xyxy": [0, 0, 9, 9]}])
    assert_refusal(["object 2", "'xyxy'"], hm.read_truth, path)
