"""The exports of CVAT, LabelMe and Label Studio."""

import pytest

import hitmiss as hm
from tests.formats.helpers import (
    assert_refusal,
    corners,
    cvat_xml,
    reading_warnings,
    refusal,
    region,
    write,
)


def test_cvat_shapes(tmp_path):
    shapes = """
        <box label="cat" xtl="0" ytl="10" xbr="40" ybr="30" rotation="90"/>
        <polygon label="cat" points="5,6;20,2;9,30"/>
        <ellipse label="cat" cx="50" cy="50" rx="10" ry="20" rotation="90"/>
        <mask label="cat" rle="0, 4" left="3" top="4" width="2" height="2"/>
        <polyline label="cat" points="0,0;5,5"/><points label="cat" points="1,1"/>"""
    boxes = hm.read_truth(write(tmp_path / "a.xml", cvat_xml({"a.jpg": shapes, "b.jpg": ""})))
    assert corners(boxes) == [[10, 0, 30, 40], [5, 2, 20, 30], [30, 40, 70, 60], [3, 4, 5, 6]]
    assert boxes.all_images == ["a.jpg", "b.jpg"]
    message = reading_warnings(boxes)["other-shapes"]
    assert "polyline (1), points (1)." in message
    plain = '<box label="cat" xtl="0" ytl="10" xbr="40" ybr="30"/>' * 4
    mixed = hm.read_truth(write(tmp_path / "b.xml", cvat_xml({"a.jpg": shapes + plain})))
    enclosed = "rotated box (1), polygon (1), ellipse (1), mask (1)."
    assert enclosed in reading_warnings(mixed)["other-shapes"]
    assert enclosed not in message


def test_cvat_faults(tmp_path):
    video = write(tmp_path / "v.xml", "<annotations><track/></annotations>")
    assert "CVAT for images" in refusal(hm.read_truth, video)
    broken = write(tmp_path / "b.xml", cvat_xml({"a.jpg": '<box label="cat" xtl="1"/>'}))
    assert_refusal(["b.xml (a.jpg), shape 1", "`ytl`"], hm.read_truth, broken)
    unnamed = write(tmp_path / "c.xml", cvat_xml({"a.jpg": "", "": ""}))
    assert "c.xml, image 2" in refusal(hm.read_truth, unnamed)


def test_labelme_shapes(tmp_path):
    outlines = {
        "rectangle": [[9, 1], [2, 8]],
        "circle": [[10, 10], [13, 14]],
        None: [[1, 2], [8, 3], [4, 9]],
        "line": [[0, 0], [5, 5]],
        "point": [[1, 1]],
    }
    shapes = [
        {"label": "猫", "shape_type": kind, "points": points} for kind, points in outlines.items()
    ]
    boxes = hm.read_truth(write(tmp_path / "a.json", {"version": "5", "shapes": shapes}))
    assert corners(boxes) == [[2, 1, 9, 8], [5, 5, 15, 15], [1, 2, 8, 9]]
    assert "line (1), point (1)." in reading_warnings(boxes)["other-shapes"]


def task(*annotations, image="a.jpg"):
    return {"annotations": list(annotations), "data": {"image": image}}


def cat_at(x, **more):
    return {"result": [region(x=x, y=0, width=5, height=10, rectanglelabels=["cat"])], **more}


def test_label_studio_shapes(tmp_path):
    regions = [
        region(x=50, y=10, width=20, height=20, rotation=90, rectanglelabels=["cat"]),
        region("polygonlabels", points=[[0, 0], [50, 10], [10, 50]], polygonlabels=["cat"]),
        region("ellipselabels", x=50, y=50, radiusX=10, radiusY=10, ellipselabels=["cat"]),
        region("rectangle", "r", x=0, y=0, width=10, height=10),
        region("labels", "r", x=0, y=0, width=10, height=10, labels=["dog"]),
        region("keypointlabels", x=1, y=1, width=0.3, keypointlabels=["eye"]),
    ]
    boxes = hm.read_truth(write(tmp_path / "a.json", [task({"result": regions})]))
    assert corners(boxes) == [[80, 10, 100, 50], [0, 0, 100, 50], [80, 40, 120, 60], [0, 0, 20, 10]]
    assert boxes.labels.tolist() == ["cat", "cat", "cat", "dog"]
    assert "keypointlabels (1)" in reading_warnings(boxes)["other-shapes"]


def test_label_studio_takes_one_annotation_per_task(tmp_path):
    tasks = [
        task(cat_at(1, ground_truth=True), cat_at(2), image="a.jpg"),
        task(cat_at(3), cat_at(4), cat_at(5, was_cancelled=True), image="b.jpg"),
        task(image="c.jpg"),
        task({"result": []}, image="d.jpg"),
    ]
    boxes = hm.read_truth(write(tmp_path / "a.json", tasks))
    assert boxes.boxes[:, 0].tolist() == [2, 8]
    assert boxes.all_images == ["a.jpg", "b.jpg", "d.jpg"]
    assert set(reading_warnings(boxes)) == {"several-annotations", "unlabelled-images"}


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("/data/upload/12/9f8e7d6c-%E7%8C%AB.jpg", "猫.jpg"),
        ("/data/local-files/?d=set%5Cday%5C1.png", "set\\day\\1.png"),
        ("s3://bucket/day/1.jpg?expires=9", "s3://bucket/day/1.jpg"),
        ("upload/1/0a1b2c3d-a.jpg", "a.jpg"),
        ("http://localhost:8080/data/upload/1/0a1b2c3d-a.jpg", "a.jpg"),
        ("/storage-data/uploaded/?filepath=upload/1/0a1b2c3d-a.jpg", "a.jpg"),
        ("/tasks/4/presign/?fileuri=czM6Ly9iL2EuanBn", "s3://b/a.jpg"),
        ("20240101-a.jpg", "20240101-a.jpg"),
    ],
)
def test_label_studio_links_give_file_names(tmp_path, link, name):
    path = write(tmp_path / "a.json", [task(cat_at(1), image=link)])
    assert hm.read_truth(path).all_images == [name]


@pytest.mark.parametrize("name", ["a.jpg", "0a1b2c3d-a.jpg"])
def test_predictions_may_keep_the_prefix_of_an_upload(tmp_path, name):
    truth = write(tmp_path / "a.json", [task(cat_at(0), image="/data/upload/1/0a1b2c3d-a.jpg")])
    found = hm.Boxes(images=[name], labels=["cat"], boxes=[[0, 0, 10, 10]], scores=[0.9])
    assert hm.evaluate_detection(truth, found).summary["ap"] == pytest.approx(1)


def test_two_uploads_of_one_name_keep_their_prefixes(tmp_path):
    names = ["0a1b2c3d-a.jpg", "99999999-a.jpg"]
    tasks = [task(cat_at(0), image=f"/data/upload/1/{name}") for name in names]
    assert hm.read_truth(write(tmp_path / "a.json", tasks)).all_images == names


def test_label_studios_short_export(tmp_path):
    box = {"x": 5, "y": 0, "width": 5, "height": 10, "original_width": 200, "original_height": 100}
    short = [
        {
            "image": "a.jpg",
            "id": 1,
            "annotation_id": 1,
            "label": [box | {"rectanglelabels": ["old"]}],
        },
        {
            "image": "a.jpg",
            "id": 1,
            "annotation_id": 2,
            "label": [box | {"rectanglelabels": ["cat"]}],
        },
        {
            "image": "b.jpg",
            "id": 2,
            "annotation_id": 3,
            "rect": [box],
            "kind": [box | {"labels": ["dog"]}],
        },
        {"image": "c.jpg", "id": 3, "annotation_id": 4},
        {"image": "d.jpg", "id": 4},
    ]
    boxes = hm.read_truth(write(tmp_path / "a.json", short))
    assert (boxes.labels.tolist(), corners(boxes)) == (["cat", "dog"], [[10, 0, 20, 10]] * 2)
    assert boxes.all_images == ["a.jpg", "b.jpg", "c.jpg"]
    assert set(reading_warnings(boxes)) == {"several-annotations", "unlabelled-images"}


@pytest.mark.parametrize(("ids", "origin"), [([286], "manual"), ([], "prediction-changed")])
def test_reviewed_regions_are_never_taken_for_predictions(tmp_path, ids, origin):
    annotation = cat_at(0)
    annotation["result"][0] |= {"score": 0.9, "origin": origin}
    path = write(tmp_path / "a.json", [task(annotation) | {"predictions": ids}])
    assert "`predictions`" in refusal(hm.evaluate_detection, path, path)


def test_predictions_without_a_size_borrow_one(tmp_path):
    unsized = {"type": "rectanglelabels", "value": cat_at(5)["result"][0]["value"], "score": 0.9}
    predictions = {"predictions": [{"result": [unsized]}]}
    both = write(tmp_path / "both.json", [task(cat_at(5)) | predictions])
    alone = write(tmp_path / "alone.json", [task() | predictions])
    for found in both, alone:
        assert hm.evaluate_detection(both, found).summary["ap"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("data", "marks"),
    [
        ({"left": "a.jpg", "right": "b.jpg"}, [{"to_name": "right"}, {"to_name": "left"}]),
        ({"pages": ["a.jpg", "b.jpg"]}, [{"item_index": 1}, {"item_index": 0}]),
    ],
)
def test_a_task_may_show_two_images(tmp_path, data, marks):
    regions = [cat_at(x)["result"][0] | mark for x, mark in enumerate(marks)]
    path = write(tmp_path / "a.json", [{"annotations": [{"result": regions}], "data": data}])
    boxes = hm.read_truth(path)
    assert (boxes.images.tolist(), boxes.boxes[:, 0].tolist()) == (["a.jpg", "b.jpg"], [2, 0])


def test_two_images_that_no_tag_is_named_after_are_refused(tmp_path):
    regions = [cat_at(0)["result"][0] | {"to_name": tag} for tag in ("one", "two")]
    tasks = [{"annotations": [{"result": regions}], "data": {"image": "a.jpg", "other": "b.jpg"}}]
    assert_refusal(["task 1", "'one', 'two'"], hm.read_truth, write(tmp_path / "a.json", tasks))


@pytest.mark.parametrize(
    ("predicted", "split", "images"),
    [
        (["v"], None, ["v", "Validation/x"]),
        (["x"], None, ["v", "Validation/x"]),
        ([], None, ["v", "Validation/x"]),
        (["t", "v"], None, ["t", "v", "Train/x", "Validation/x"]),
        (["t"], "train", ["t", "x"]),
    ],
)
def test_a_cvat_projects_subsets_are_splits(tmp_path, predicted, split, images):
    subsets = [("t", "Train"), ("x", "Train"), ("v", "Validation"), ("x", "Validation")]
    box = '<box label="cat" xtl="0" ytl="0" xbr="9" ybr="9"/>'
    elements = "".join(
        f'<image name="{name}" subset="{subset}">{box}</image>' for name, subset in subsets
    )
    truth = write(tmp_path / "annotations.xml", f"<annotations>{elements}</annotations>")
    count = len(predicted)
    found = hm.Boxes(
        images=predicted, labels=["cat"] * count, boxes=[[0, 0, 9, 9]] * count, scores=[0.9] * count
    )
    result = hm.evaluate_detection(truth, found, split=split)
    assert (sorted(result.images), result.confusion()["cat"].tp) == (sorted(images), count)
    assert "'Train', 'Validation'" in refusal(hm.read_truth, truth, split="test")
