"""Benchmarks' own files, groups of shapes, and folders of several formats."""

import json
import math
import shutil

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from tests.formats import helpers
from tests.formats.geometries import RADIANS, RING, as_png, cvat_polygon, labelme
from tests.formats.helpers import (
    assert_refusal,
    corners,
    cvat_xml,
    reading_warnings,
    write,
    write_all,
)


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def test_hrsc_has_both_boxes(tmp_path):
    ship = tags(
        Class_ID=100000013, difficult=1, box_xmin=70, box_ymin=25, box_xmax=130, box_ymax=75
    )
    ship += tags(mbox_cx=100, mbox_cy=50, mbox_w=50, mbox_h=25, mbox_ang=RADIANS)
    for name, ships in (("a", tags(HRSC_Object=ship)), ("sea", "")):
        image = tags(Img_SizeWidth=200, Img_SizeHeight=100, HRSC_Objects=ships)
        write(tmp_path / f"{name}.xml", tags(HRSC_Image=image))
    upright, turned = (hm.read_truth(tmp_path, geometry=each) for each in ("box", "rotated"))
    assert (corners(upright), upright.all_images) == ([[70, 25, 130, 75]], ["a", "sea"])
    assert upright._columns.unread_geometries == ("rotated",)
    assert turned.boxes == pytest.approx(RING.reshape(1, 8))
    assert (turned.labels.tolist(), turned.difficult.tolist()) == (["100000013"], [True])


def test_dior_names_its_corners(tmp_path):
    places = ("left_top", "right_top", "right_bottom", "left_bottom")
    names = [f"{axis}_{place}" for place in places for axis in "xy"]
    box = tags(**dict(zip(names, RING.ravel(), strict=True)))
    path = write(tmp_path / "a.xml", tags(annotation=tags(object=tags(name="dam", robndbox=box))))
    assert hm.read_truth(path, geometry="rotated").boxes.tolist() == [RING.ravel().tolist()]


def test_bdd_names_its_images_and_crowds(tmp_path):
    car = {"category": "car", "box2d": {"x1": 1, "y1": 2, "x2": 30, "y2": 40}}
    frames = [
        {"name": "a.jpg", "labels": [car, car | {"attributes": {"crowd": True}}]},
        {"name": "b.jpg", "labels": None},
    ]
    truth = hm.read_truth(write(tmp_path / "det_val.json", frames))
    assert (truth.all_images, truth.iscrowd.tolist()) == (["a.jpg", "b.jpg"], [False, True])
    results = [{"name": "a.jpg", "category": "car", "box2d": [1, 2, 30, 40], "score": 0.5}]
    assert hm.evaluate_detection(truth, write(tmp_path / "p.json", results)).summary[
        "ap"
    ] == pytest.approx(1)


def test_an_unknown_key_of_the_image_is_offered(tmp_path):
    frames = [{"shot": name, "objects": [{"label": "a", "bbox": [1, 2, 3, 4]}]} for name in "xy"]
    path = write(tmp_path / "t.json", frames)
    assert_refusal(['truth_fields="image=shot"'], hm.read_truth, path)
    assert hm.read_truth(path, truth_fields="image=shot").all_images == ["x", "y"]


def test_keras_has_a_line_per_image(tmp_path):
    lines = "D:/my data/bare.png\r\n\r\nD:/my data/图 1.JPG 1,2,30,40,1\t5.5,6,70,80,0 \r\n"
    truth = hm.read_truth(write(tmp_path / "2007_val.txt", lines), names=["cat", "dog"])
    assert truth.all_images == ["D:/my data/bare.png", "D:/my data/图 1.JPG"]
    assert (truth.labels.tolist(), corners(truth)) == ([1, 0], [[1, 2, 30, 40], [5.5, 6, 70, 80]])
    broken = write(tmp_path / "b.txt", "a.jpg 1,2,3,4,0\nb.jpg 1,2,3,4 1,2,3,4,0")
    assert_refusal(["line 2", "'1,2,3,4'"], hm.read_truth, broken)


def test_paddleocr_ignores_text_that_cannot_be_read(tmp_path):
    ring, other = RING.tolist(), (RING + 200).tolist()
    texts = [{"transcription": "出口", "points": ring}, {"transcription": "###", "points": other}]
    write_all(
        tmp_path,
        {"Label.txt": f"x/b.jpg\t[]\nx/a.jpg\t{json.dumps(texts)}\n", "fileState.txt": "a.jpg\t1"},
    )
    found = hm.Boxes(
        images=["a"] * 2,
        labels=["text"] * 2,
        boxes=[other, ring],
        scores=[0.9, 0.8],
        box_format="xyxyxyxy",
    )
    result = hm.evaluate_detection(tmp_path, found, geometry="rotated")
    assert (result.summary["ap"], result.confusion().labels) == (pytest.approx(1), ["text"])
    bare = hm.read_predictions(write(tmp_path / "out", f"a.jpg\t{[ring]}"), geometry="rotated")
    assert (len(bare), bare.scores, bare._columns.facts.has_no_scores) == (1, None, True)
    assert_refusal(
        ["line 2"], hm.read_truth, write(tmp_path / "cut", f"a.jpg\t{[ring]}\nb.jpg\t[[")
    )


def ndjson(folder, about, *images):
    records = [{"type": "dataset"} | about, *({"type": "image"} | image for image in images)]
    return write(folder / "set.ndjson", "\n".join(map(json.dumps, records)))


def test_ndjson_is_a_data_set(tmp_path):
    image = {"width": 200, "height": 100, "split": "val"}
    outline = {"segments": [[1, 0.1, 0.1, 0.6, 0.1, 0.6, 0.5, 0.1, 0.5]]}
    images = [image | {"file": "a.jpg", "annotations": outline}, image | {"file": "b.jpg"}]
    path = ndjson(
        tmp_path,
        {"class_names": {"0": "no", "1": "猫"}},
        *images,
        {"file": "c.jpg", "split": "test"},
    )
    found = hm.Boxes(
        images=["a"], labels=["猫"], masks=[[[20, 10, 120, 10, 120, 50, 20, 50]]], scores=[1]
    )
    result = hm.evaluate_detection(path, found, geometry="mask")
    assert (result.outcomes()["iou"], result.to_dict()["inputs"]["images"]) == ([1], 2)
    assert hm.read_truth(path, split="test").all_images == ["c.jpg"]
    assert_refusal(["'test', 'val'"], hm.read_truth, path, split="dev")
    assert_refusal(["line 3", "'a.jpg'"], hm.read_truth, ndjson(tmp_path, {}, images[0], images[0]))


@pytest.mark.parametrize("suffix", ["png", "tif", "npy", "zip"])
def test_each_number_of_a_map_is_an_object(tmp_path, suffix):
    pixels = np.zeros((6, 9), np.uint16)
    pixels[:, :2], pixels[1:3, 4:7], pixels[5, 8], pixels[4, 3] = 700, 3, 3, 255
    for name, each in (("a", pixels), ("b", pixels * 0)):
        (tmp_path / "maps").mkdir(exist_ok=True)
        path = tmp_path / f"maps/{name}.{suffix.replace('zip', 'png')}"
        np.save(path, each) if suffix == "npy" else Image.fromarray(each).save(path)
    source = (
        shutil.make_archive(tmp_path / "x", "zip", path.parent) if suffix == "zip" else path.parent
    )
    masks = [pixels == number for number in (3, 255, 700)]
    found = hm.Boxes(images=["a"] * 3, labels=["cell"] * 3, masks=masks, scores=[0.9] * 3)
    result = hm.evaluate_detection(source, found, geometry="mask")
    assert (list(result.outcomes()["iou"]), result.to_dict()["inputs"]["images"]) == ([1] * 3, 2)
    assert not result.warnings


def test_binary_masks_and_negative_numbers_are_no_instance_maps(tmp_path):
    for name in "ab":
        np.save(tmp_path / name, np.eye(4, dtype=int) * 255)
    assert "255" in reading_warnings(hm.read_truth(tmp_path))["instance-maps"]
    np.save(tmp_path / "c", np.eye(4, dtype=int) - 1)
    assert_refusal(["c.npy", "-1"], hm.read_truth, tmp_path)


SQUARE = np.array([[10, 10], [20, 10], [20, 20], [10, 20]])


def test_a_labelme_group_is_all_its_parts(tmp_path):
    painted = {
        "shape_type": "mask",
        "points": [[15, 15], [24, 24]],
        "mask": as_png(np.ones((10, 10), bool)),
    }
    parts = [
        {"points": SQUARE.tolist()},
        {"shape_type": "rectangle", "points": [[50, 0], [60, 5]]},
        painted,
    ]
    other = {"points": SQUARE.tolist(), "group_id": 7, "label": "dog"}
    path = write(tmp_path / "a.json", labelme(*(part | {"group_id": 7} for part in parts), other))
    assert corners(hm.read_truth(path)) == [[10, 0, 60, 25], [10, 10, 20, 20]]
    assert hm.read_truth(path, geometry="mask")._columns.shapes.pixels[0] == 100 + 50 + 75


def test_a_cvat_group_takes_its_box_from_its_boxes(tmp_path):
    box = '<box label="cat" xtl="12" ytl="5" xbr="30" ybr="25" group_id="2"/>'
    path = write(
        tmp_path / "a.xml",
        cvat_xml({"a.jpg": box + cvat_polygon(SQUARE, 'group_id="2"'), "b.jpg": box}),
    )
    assert corners(hm.read_truth(path)) == [[12, 5, 30, 25]] * 2
    found = hm.Boxes(images=["a"], labels=["cat"], masks=[[SQUARE.ravel()]], scores=[1])
    assert hm.evaluate_detection(path, found, geometry="mask").outcomes()["iou"][0] == 1


@pytest.mark.parametrize("geometry", ["box", "mask", "rotated"])
def test_labelme_marks_regions_to_ignore(tmp_path, geometry):
    rings = [SQUARE, SQUARE + 50]
    shapes = {"points": rings[0].tolist()}, {"label": "__ignore__", "points": (SQUARE * 5).tolist()}
    found = hm.Boxes(
        images=["a"] * 2, labels=["cat"] * 2, boxes=rings, box_format="xyxyxyxy", scores=[0.5, 0.9]
    )
    result = hm.evaluate_detection(
        write(tmp_path / "a.json", labelme(*shapes)), found, geometry=geometry
    )
    assert (result.summary["ap"], result.confusion().labels) == (pytest.approx(1), ["cat"])


SECOND_FORMATS = {
    "c.json": labelme({"points": SQUARE.tolist()}),
    "more/c.txt": "0 .5 .5 .2 .2",
    "extra.csv": "image,class,x1,y1,x2,y2\na.jpg,cat,0,0,9,9\nc.jpg,cat,0,0,9,9",
}


@pytest.mark.parametrize("name", SECOND_FORMATS)
def test_a_second_format_is_never_skipped_in_silence(tmp_path, name):
    write(helpers.voc(tmp_path) / name, SECOND_FORMATS[name])
    assert_refusal([name, 'truth_format="voc"'], hm.read_truth, tmp_path)
    assert hm.read_truth(tmp_path, truth_format="voc").all_images == ["a", "b"]


def test_copies_notes_and_predictions_may_lie_beside_the_truth(tmp_path):
    write(helpers.voc(tmp_path) / "empty.xml", helpers.voc_xml([]))
    others = {"a.txt": "0 .5 .5 .2 .2", "classes.txt": "cat\ndog", "config.json": {"lr": math.pi}}
    write_all(
        tmp_path, others | {"found.csv": "image,class,x1,y1,x2,y2,score\nz.jpg,cat,0,0,9,9,.5"}
    )
    helpers.coco(tmp_path)
    assert hm.read_truth(tmp_path).all_images == ["a", "b", "empty"]
