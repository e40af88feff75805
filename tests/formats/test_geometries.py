"""Masks, rotated boxes and keypoints, from every format but COCO's."""

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from tests.formats import helpers
from tests.formats.geometries import (
    CASES,
    DEGREES,
    JOINTS,
    MASKS,
    RADIANS,
    RING,
    ROTATED,
    SOURCES,
    TRIANGLE,
    as_png,
    cvat_polygon,
    labelme,
    predicted,
    words,
)
from tests.formats.helpers import SIZE, cvat_xml, decided, refusal, slow, write, write_all


def overlaps(truth, found, geometry, **options):
    options = {"names": ["cat"], "image_size": SIZE, **options}
    options |= {"sigmas": 0.05} if geometry == "keypoints" else {}
    return (
        hm.evaluate_detection(truth, found, geometry=geometry, **options).outcomes()["iou"].tolist()
    )


@pytest.mark.parametrize(("geometry", "name"), CASES)
def test_each_format_gives_the_exact_shape(tmp_path, geometry, name):
    truth = write(tmp_path / name, SOURCES[geometry][name])
    assert overlaps(truth, predicted(geometry), geometry) == [pytest.approx(1, abs=1e-9)]


@pytest.mark.parametrize(
    ("geometry", "name"),
    [case for case in CASES if ".txt" not in case[1] or case[0] != "keypoints"],
)
def test_against_upright_boxes_each_counts_as_the_box_around_it(tmp_path, geometry, name):
    truth = write(tmp_path / name, SOURCES[geometry][name])
    points = {"rotated": RING, "mask": TRIANGLE, "keypoints": JOINTS}[geometry]
    box = [*points.min(axis=0), *points.max(axis=0)]
    found = hm.Boxes(images=["a"], labels=["cat"], boxes=[box], scores=[0.9])
    result = hm.evaluate_detection(truth, found, names=["cat"], image_size=SIZE)
    assert result.outcomes()["iou"].tolist() == [pytest.approx(1)]
    assert (result.to_dict()["settings"]["geometry"], result.warnings) == ("box", ())


# One row of points with no flags, around the box's own "size", may as well be a polygon.
@pytest.mark.parametrize(("geometry", "name"), [one for one in CASES if one[1] != "points/a.txt"])
def test_with_no_flag_each_format_gives_the_shape_that_both_sides_have(tmp_path, geometry, name):
    truth = write(tmp_path / name, SOURCES[geometry][name])
    options = {"names": ["cat"], "image_size": SIZE, "protocol": "coco", "allow": "other-skeleton"}
    for given in truth, hm.read_truth(truth, names=["cat"])[:1]:
        result = hm.evaluate_detection(given, predicted(geometry), **options)
        assert decided(result)["geometry"] == geometry
        assert result.outcomes()["iou"].tolist() == [pytest.approx(1, abs=1e-9)]


def test_a_file_that_has_changed_is_not_read_again_for_its_shapes(tmp_path):
    path = write(tmp_path / "a.xml", ROTATED["cvat/a.xml"])
    truth = hm.read_truth(path)
    write(path, ROTATED["cvat/a.xml"].replace("cat", "dog"))
    assert 'geometry="rotated"' in refusal(hm.evaluate_detection, truth, predicted("rotated"))


def test_boxes_that_were_read_upright_do_not_pass_for_rotated_ones(tmp_path):
    truth = hm.read_truth(write(tmp_path / "a.xml", ROTATED["cvat/a.xml"]), geometry="box")
    assert "geometry" in refusal(overlaps, truth, predicted("rotated"), "rotated")


def test_an_angles_unit_is_never_guessed():
    row = {"image": "a", "class": "cat", "cx": 100, "cy": 50, "w": 50, "h": 25}
    degrees, radians, zero = (
        pd.DataFrame([row | {"angle": angle}]) for angle in (DEGREES, RADIANS, 0)
    )
    found = predicted("rotated")
    assert 'truth_fields="degrees=angle"' in refusal(overlaps, degrees, found, "rotated")
    assert overlaps(degrees, found, "rotated", truth_fields="degrees=angle") == [pytest.approx(1)]
    assert overlaps(radians, found, "rotated", truth_boxes="xywhr") == [pytest.approx(1)]
    assert hm.read_truth(degrees)._columns.unread_geometries == ("rotated",)
    assert hm.read_truth(zero, geometry="rotated")._columns.unread_geometries == ()


def test_lines_of_text_with_an_angle(tmp_path):
    truth = write(tmp_path / "t/a.txt", f"cat 100 50 50 25 {RADIANS}")
    found = write(tmp_path / "p/a.txt", f"cat .9 {words(RING)}")
    layouts = {"truth_boxes": "xywhr", "pred_boxes": "xyxyxyxy"}
    assert overlaps(truth, found, "rotated", **layouts) == [pytest.approx(1)]
    write(truth, "0 .5 .5 .25 .25 .6")
    assert "degrees" in refusal(hm.read_truth, truth, geometry="rotated")


@pytest.mark.parametrize("seed", [*range(5), *map(slow, range(5, 20))])
def test_painted_masks_keep_every_pixel(tmp_path, seed):
    random = np.random.default_rng(seed)
    crop = random.random(random.integers(1, 9, 2)) < random.choice([0.3, 0.8, 1])
    crop[0, 0] = True
    height, width = crop.shape
    # Some reach past the image.
    left, top = random.choice([0, 50, SIZE[0] - 4]), random.choice([0, 50, SIZE[1] - 4])
    pixels = np.zeros((SIZE[1] + 9, SIZE[0] + 9), bool)
    pixels[top : top + height, left : left + width] = crop
    found = hm.Boxes(
        images=["a"], labels=["cat"], scores=[0.9], masks=pixels[None, : SIZE[1], : SIZE[0]]
    )
    changes = np.flatnonzero(np.diff(crop.ravel(), prepend=False))
    rle = ", ".join(map(str, np.diff(changes, prepend=0, append=crop.size)))
    place = f'left="{left}" top="{top}" width="{width}" height="{height}"'
    mask = f'<mask label="cat" rle="{rle}" {place}/>'
    points = [[int(left), int(top)], [int(left + width - 1), int(top + height - 1)]]
    shape = {
        "shape_type": "mask",
        "points": points,
        "mask": as_png(crop),
    }
    for name, content in {"a.xml": cvat_xml({"a.jpg": mask}), "a.json": labelme(shape)}.items():
        truth = write(tmp_path / name, content)
        assert overlaps(truth, found, "mask") == [1]
        assert helpers.corners(hm.read_truth(truth)) == [[left, top, left + width, top + height]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.xml",
            cvat_xml({"a": '<mask label="c" rle="1, 2" left="0" top="0" width="2" height="2"/>'}),
            " 3",
        ),
        (
            "a.json",
            labelme({"shape_type": "mask", "points": [[0, 0], [1, 1]], "mask": "AAAA"}),
            "PNG",
        ),
        ("a.txt", "0 .1 .1 .5 .1 .5 .5 .1", "7 numbers"),
    ],
)
def test_a_broken_mask_is_placed(tmp_path, name, content, cause):
    message = refusal(hm.read_truth, write(tmp_path / name, content), geometry="mask")
    assert name in message
    assert cause in message


def test_the_polygons_of_a_group_are_one_mask(tmp_path):
    parts = [TRIANGLE, TRIANGLE / 4 + [150, 0]]
    found = hm.Boxes(
        images=["a"],
        labels=["cat"],
        scores=[0.9],
        masks=[[part.ravel().tolist() for part in parts]],
    )
    files = {
        "a.xml": cvat_xml({"a.jpg": "".join(cvat_polygon(part, 'group_id="3"') for part in parts)}),
        "a.json": labelme(*({"points": part.tolist(), "group_id": 0} for part in parts)),
    }
    for name, content in files.items():
        assert overlaps(write(tmp_path / name, content), found, "mask") == [1]
        assert len(hm.read_truth(tmp_path / name)) == 1


def test_a_circle_is_round_and_a_rectangle_is_filled(tmp_path):
    circle = {"shape_type": "circle", "points": [[100, 50], [140, 50]]}
    truth = write(
        tmp_path / "a.json",
        labelme(circle, {"shape_type": "rectangle", "points": [[0, 0], [9, 9]]}),
    )
    y, x = np.mgrid[: SIZE[1], : SIZE[0]] + 0.5
    masks = np.stack([np.hypot(x - 100, y - 50) < 40, (x < 9) & (y < 9)])
    found = hm.Boxes(images=["a"] * 2, labels=["cat"] * 2, scores=[0.9, 0.8], masks=masks)
    assert overlaps(truth, found, "mask") == pytest.approx([1, 1], abs=0.005)


@pytest.mark.parametrize("geometry", ["box", "keypoints"])
@pytest.mark.parametrize("joints", [np.column_stack([JOINTS / SIZE, [0.7] * 4]), JOINTS / SIZE])
def test_yolo_poses_against_coco_truth(tmp_path, geometry, joints):
    annotation = {"image_id": 1, "category_id": 0, "bbox": [60, 30, 80, 40], "area": 2000}
    keypoints = np.column_stack([JOINTS, [2] * 4]).ravel().tolist()
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": SIZE[0], "height": SIZE[1]}],
        "categories": [{"id": 0, "name": "cat", "keypoints": list("abcd")}],
        "annotations": [annotation | {"keypoints": keypoints}],
    }
    write_all(tmp_path, {"t.json": document, "p/a.txt": f"0 .5 .5 .4 .4 {words(joints)} .9"})
    assert overlaps(tmp_path / "t.json", tmp_path / "p", geometry) == [pytest.approx(1)]


@pytest.mark.parametrize("geometry", ["box", "mask"])
def test_an_empty_predicted_mask_is_a_false_alarm(tmp_path, geometry):
    row = MASKS["yolo/a.txt"]
    write_all(tmp_path, {"t/a.txt": row, "p/a.txt": f"0 .95\n{row} .9"})
    result = hm.evaluate_detection(
        tmp_path / "t", tmp_path / "p", geometry=geometry, image_size=SIZE
    )
    assert result.confusion().counts.tolist() == [[1, 0], [1, 0]]


def test_dota_7(data, cli):
    sides = data / "dota-7/labelTxt", data / "dota-7/results"
    report = cli("detection", *sides, "--protocol", "dota", "--json", "-").json
    assert (round(report["summary"]["ap"], 6), report["warnings"]) == (0.477828, [])


@pytest.mark.parametrize(
    ("task", "geometry", "ap"),
    [
        ("detect", "box", 0.787281),
        ("segment", "mask", 0.751458),
        ("pose", "keypoints", 0.887190),
        ("obb", "rotated", 0.669355),
    ],
)
def test_the_four_tasks_of_ultralytics(data, cli, task, geometry, ap):
    folder = data / "ultralytics" / task
    reports = [
        cli(
            "detection", folder / "data.yaml", folder / name, "--geometry", geometry, "--json", "-"
        ).json
        for name in ("predictions.json", "save_txt")
    ]
    assert round(reports[0]["summary"]["ap"], 6) == ap
    # A mask's outline runs through its border pixels, and so is smaller than the mask.
    assert reports[1]["summary"]["ap"] == pytest.approx(
        0.695 if task == "segment" else ap, abs=1e-3
    )


def test_outlines_that_were_not_read_do_not_pass_for_upright_boxes(tmp_path):
    record = {"image_id": "a", "category_id": "cat", "bbox": [72.5, 25, 55, 50]}
    sources = {
        "coco.json": {"annotations": [record | {"segmentation": [RING.ravel().tolist()]}]},
        "labelme/a.json": labelme({"points": RING.tolist()}),
    }
    for name, content in sources.items():
        path, found = write(tmp_path / name, content), predicted("rotated")
        assert hm.evaluate_detection(path, found, protocol="dota").summary["ap"] > 0.99
        assert "geometry" in refusal(
            overlaps, hm.read_truth(path, geometry="box"), found, "rotated"
        )
