"""The exports of CVAT, LabelMe and Label Studio."""

import pytest

import hitmiss as hm
from tests.formats.helpers import corners, cvat_xml, notices_of, refusal, region, write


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
    message = notices_of(boxes)["other-shapes"]
    assert "around it: rotated box (1), polygon (1), ellipse (1), mask (1)." in message
    assert "left out: polyline (1), points (1)." in message


def test_cvat_faults(tmp_path):
    video = write(tmp_path / "v.xml", "<annotations><track/></annotations>")
    assert "CVAT for images" in refusal(hm.read_truth, video)
    broken = write(tmp_path / "b.xml", cvat_xml({"a.jpg": '<box label="cat" xtl="1"/>'}))
    assert "b.xml, image 1 (a.jpg), shape 1: `ytl` is missing" in refusal(hm.read_truth, broken)


def test_labelme_shapes(tmp_path):
    outlines = {
        "rectangle": [[9, 1], [2, 8]],
        "circle": [[10, 10], [13, 14]],
        None: [[1, 2], [8, 3], [4, 9]],
        "line": [[0, 0], [5, 5]],
        "point": [[1, 1]],
    }
    shapes = [{"label": "猫", "shape_type": kind, "points": at} for kind, at in outlines.items()]
    boxes = hm.read_truth(write(tmp_path / "a.json", {"version": "5", "shapes": shapes}))
    assert corners(boxes) == [[2, 1, 9, 8], [5, 5, 15, 15], [1, 2, 8, 9]]
    assert "left out: line (1), point (1)." in notices_of(boxes)["other-shapes"]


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
    assert "left out: keypointlabels (1)" in notices_of(boxes)["other-shapes"]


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
    assert set(notices_of(boxes)) == {"several-annotations", "unlabelled-images"}


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("/data/upload/12/9f8e7d6c-%E7%8C%AB.jpg", "猫.jpg"),
        ("/data/local-files/?d=set%5Cday%5C1.png", "set\\day\\1.png"),
        ("s3://bucket/day/1.jpg?expires=9", "s3://bucket/day/1.jpg"),
    ],
)
def test_label_studio_links_give_file_names(tmp_path, link, name):
    path = write(tmp_path / "a.json", [task(cat_at(1), image=link)])
    assert hm.read_truth(path).all_images == [name]


def test_label_studios_short_export_is_named(tmp_path):
    short = [{"image": "a.jpg", "label": [{"x": 1, "rectanglelabels": ["cat"]}]}]
    assert "JSON-MIN" in refusal(hm.read_truth, write(tmp_path / "a.json", short))
