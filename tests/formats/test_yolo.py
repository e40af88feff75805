import math

import numpy as np
import pytest

import hitmiss as hm
from tests.formats import helpers
from tests.formats.helpers import (
    assert_refusal,
    corners,
    decided,
    reading_warnings,
    refusal,
    write,
    write_all,
    write_image,
)

ROW = "0 .5 .5 .2 .4"
BOX = [0.4, 0.3, 0.6, 0.7]


def test_both_sides_in_0_1_need_no_sizes(tmp_path):
    sides = helpers.yolo(tmp_path / "t"), helpers.yolo(tmp_path / "p", scored=True)
    summary = hm.evaluate_detection(*sides).summary
    assert summary["ap"] == pytest.approx(1)
    assert all(math.isnan(summary[f"ap_{size}"]) for size in ("small", "medium", "large"))
    assert hm.evaluate_detection(*sides, image_size="200x100").summary["ap_medium"] > 0.99
    assert "image_size=" in refusal(hm.evaluate_detection, *sides, protocol="voc")
    assert "images=" in refusal(hm.evaluate_detection, sides[0], helpers.exact_predictions())


def test_headers_win_over_one_size_for_all(tmp_path):
    truth = helpers.yolo_dataset(tmp_path)
    write_image(tmp_path / "images/val/b.jpg", (100, 200), orientation=8)
    result = hm.evaluate_detection(truth, helpers.exact_predictions(), image_size="640x640")
    assert result.summary["ap"] == pytest.approx(1)


@pytest.mark.parametrize("source", ["data.yaml", ".", "labels", "labels/val"])
def test_images_without_labels_are_background(tmp_path, source):
    helpers.yolo_dataset(tmp_path)
    write_image(tmp_path / "images/val/c.jpg")
    write_image(tmp_path / "images/train/d.jpg")
    write(tmp_path / "labels/train/d.txt", ROW)
    truth = hm.read_truth(tmp_path / source)
    assert (truth.all_images, truth.names) == (["a", "b", "c"], {0: "cat", 1: "stop sign"})


@pytest.mark.parametrize(
    "fields",
    [
        "val: valid/images",
        "val: ../valid/images",
        "validation: valid\\images",
        "path: /home/someone/set\nval: valid/images",
        "val: D:\\sets\\pets\\valid\\images",
        "val: /content/pets/valid/images",
        "path: valid\nval: [images]",
        "val: list.txt",
    ],
)
def test_the_ways_to_name_a_split(tmp_path, fields):
    write_image(tmp_path / "valid/images/a.jpg")
    write_all(tmp_path, {"valid/labels/a.txt": ROW, "list.txt": "./valid/images/a.jpg\r\n"})
    truth = hm.read_truth(write(tmp_path / "pets.yaml", f"{fields}\nnames:\n  0: no\n"))
    assert (corners(truth), truth.names) == ([BOX], {0: "no"})
    assert truth._columns.image_files == {"a": "a.jpg"}


def test_images_kept_elsewhere_still_give_the_background(tmp_path):
    description = helpers.yolo_dataset(tmp_path / "set")
    write_image(tmp_path / "set/images/val/c.jpg")
    images = (tmp_path / "set/images").rename(tmp_path / "pictures")
    assert hm.read_truth(description).all_images == ["a", "b"]
    assert hm.read_truth(description, images=images).all_images == ["a", "b", "c"]


def test_a_missing_split_lists_the_others(tmp_path):
    description = helpers.yolo_dataset(tmp_path)
    assert_refusal(["split=", "'val'"], hm.read_truth, description, split="test")
    assert_refusal(["split=", "'test'"], hm.read_truth, helpers.coco(tmp_path), split="test")


def test_labels_without_an_image_are_told(tmp_path):
    description = helpers.yolo_dataset(tmp_path)
    (tmp_path / "images/val/b.jpg").unlink()
    assert "'b.txt'" in reading_warnings(hm.read_truth(description))["labels-without-image"]


def test_a_class_beyond_the_names_is_placed(tmp_path):
    description = helpers.yolo_dataset(tmp_path)
    write(tmp_path / "labels/val/b.txt", f"{ROW}\n2{ROW[1:]}")
    message = refusal(hm.evaluate_detection, description, helpers.exact_predictions())
    assert "b.txt, line 2" in message
    assert "class 2" in message
    assert "data.yaml" in message


@pytest.mark.parametrize("source", [".", "obj.data", "obj_train_data"])
def test_a_darknet_folder(tmp_path, source):
    files = {
        "obj.data": "classes = 1\nnames = data/obj.names",
        "obj.names": "猫\n",
        "train.txt": "data/obj_train_data/a.jpg\n",
        "README.roboflow.txt": "Exported in 2024",
        "obj_train_data/a.txt": ROW,
    }
    truth = hm.read_truth(write_all(tmp_path, files) / source)
    assert (truth.all_images, truth.names, corners(truth)) == (["a"], {0: "猫"}, [BOX])


def test_polygons_count_as_their_boxes(tmp_path):
    triangle = "0.0 .4 .3 .6 .5 .5 .7"
    write_all(tmp_path, {"t/a.txt": f"{triangle}\n{ROW}", "p/a.txt": f"{triangle} .9\n{ROW} .8"})
    truth, found = hm.read_truth(tmp_path / "t"), hm.read_predictions(tmp_path / "p")
    assert corners(truth) == corners(found) == [BOX, BOX]
    assert found.scores.tolist() == [0.9, 0.8]
    assert not reading_warnings(truth)


@pytest.mark.parametrize("points", [".1 .1 2 .9 .9 2", ".1 .1 2 .9 .9 2 0 0 0"])
def test_pose_rows_count_by_their_box(tmp_path, points):
    shape = f"kpt_shape: [{len(points.split()) // 3}, 3]"
    files = {
        "set/data.yaml": f"val: images\nnames: [person]\n{shape}",
        "set/labels/a.txt": f"{ROW} {points}",
        "p/a.txt": f"{ROW} {points.replace('2', '.8')} .9",
        "bare/a.txt": f"{ROW} {points}",
    }
    write_all(tmp_path, files)
    for truth in tmp_path / "set/data.yaml", tmp_path / "set/labels":
        assert hm.evaluate_detection(truth, tmp_path / "p", geometry="box").summary[
            "ap"
        ] == pytest.approx(1)
    assert corners(hm.read_truth(tmp_path / "bare")) == [BOX]


def test_track_ids_after_the_score(tmp_path):
    found = hm.read_predictions(write(tmp_path / "a.txt", f"{ROW} .9 1\n{ROW} .8 12"))
    assert (corners(found), found.scores.tolist()) == ([BOX, BOX], [0.9, 0.8])


@pytest.mark.parametrize(
    ("line", "cause"),
    [("0 50 50 20 40", "truth_boxes"), ("cat .5 .5 .1 .1", "'cat'"), ("0 .5", "1 number")],
)
def test_one_broken_row_does_not_change_the_format(tmp_path, line, cause):
    write(tmp_path / "a.txt", f"{ROW}\n{ROW}\n{line}")
    message = refusal(hm.read_truth, tmp_path)
    assert "a.txt, line 3" in message
    assert cause in message


def test_pixels_with_the_score_last(tmp_path):
    write(tmp_path / "a.txt", "0 10 20 30 40 .9")
    assert 'pred_format="yolo" and pred_boxes="xyxy"' in refusal(hm.read_predictions, tmp_path)
    found = hm.read_predictions(tmp_path, pred_format="yolo", pred_boxes="xyxy")
    assert corners(found) == [[10, 20, 30, 40]]


def test_named_classes_with_the_score_last(tmp_path):
    write(tmp_path / "a.txt", "stop sign 10 20 30 40 .9")
    found = hm.read_predictions(tmp_path, pred_format="yolo", pred_boxes="xyxy")
    assert (corners(found), found.scores.tolist()) == ([[10, 20, 30, 40]], [0.9])
    assert found.labels.tolist() == ["stop sign"]


def test_frames_on_which_the_tracker_gave_no_ids(tmp_path):
    found = hm.read_predictions(write_all(tmp_path, {"1.txt": f"{ROW} .9", "2.txt": f"{ROW} .8 1"}))
    assert (corners(found), found.scores.tolist()) == ([BOX, BOX], [0.9, 0.8])


@pytest.mark.parametrize("old", ["D:\\sets\\pets\\", "/content/pets/"])
def test_a_moved_list_of_whole_paths(tmp_path, old):
    write_image(tmp_path / "images/a.jpg")
    write_all(tmp_path, {"labels/a.txt": ROW, "val.txt": f"{old}images/a.jpg\n"})
    truth = hm.read_truth(write(tmp_path / "pets.yaml", f"val: {old}val.txt\nnames: [cat]"))
    assert (truth.all_images, corners(truth)) == (["a"], [BOX])


@pytest.mark.parametrize(
    ("image", "label", "entry"),
    [
        ("set/images/val/a.jpg", "set/images/val/a.txt", "images/val"),
        ("set/Images/val/a.jpg", "set/Images/val/a.txt", "Images/val"),
        ("set/Images/val/a.jpg", "set/Labels/val/a.txt", "Images/val"),
        ("store/images/day/a.jpg", "store/labels/day/a.txt", "link"),
        ("store/images/day/a.jpg", "store/labels/day/a.txt", "list.txt"),
    ],
)
def test_the_layouts_that_ultralytics_accepts(tmp_path, monkeypatch, image, label, entry):
    write_image(tmp_path / image)
    write_all(tmp_path, {label: ROW, "set/list.txt": image})
    (tmp_path / "set/link").symlink_to((tmp_path / image).parent)
    monkeypatch.chdir(tmp_path)
    text = f"path: null\nval: {entry}\ntest: ~\nkpt_shape: null\nnc: 1\nnames:"
    truth = hm.read_truth(write(tmp_path / "set/pets.yaml", text))
    assert (corners(truth), truth._columns.image_files) == ([BOX], {"a": "a.jpg"})


def test_path_is_sought_in_datasets_before_the_files_own_folder(tmp_path):
    write_all(tmp_path, {"datasets/pets/labels/right.txt": ROW, "labels/wrong.txt": ROW})
    description = write(tmp_path / "pets.yaml", "path: pets\nval: images\nnames: [cat]")
    assert hm.read_truth(description).all_images == ["right"]


def test_values_that_ultralytics_calls_corrupt_are_told(tmp_path):
    write_all(tmp_path, {"a.txt": "0 .5 .5 1.005 .4", "b.txt": f"{ROW}\n0 .5 .5 1.02 .4"})
    message = reading_warnings(hm.read_truth(tmp_path))["out-of-range"]
    assert "1 image" in message
    assert "b.txt, line 2" in message


@pytest.mark.parametrize("names", [["day/a", "night/a"], ["day/x_1/a", "day/x_1/b"]])
def test_ultralytics_writes_folders_into_the_names_of_its_files(tmp_path, names):
    for number, name in enumerate(names):
        write_image(tmp_path / f"images/val/{name}.jpg")
        write(tmp_path / f"labels/val/{name}.txt", f"{number}{ROW[1:]}")
        write(tmp_path / f"p/{name.replace('/', '_')}.txt", f"{number}{ROW[1:]} .9")
    truth = write(tmp_path / "data.yaml", "val: images/val\nnc: 2")
    assert hm.evaluate_detection(truth, tmp_path / "p").summary["ap"] == pytest.approx(1)


@pytest.mark.parametrize("flags", [[], [2]])
def test_poses_are_told_from_polygons_by_their_numbers(tmp_path, flags):
    random = np.random.default_rng(0)
    centres, turn = random.uniform(0.4, 0.8, (30, 1, 2)), np.linspace(0, 6, 6)
    rings = centres + 0.08 * np.column_stack([np.cos(turn), np.sin(turn)])
    joints = np.dstack([rings, *(np.full((30, 6), flag) for flag in flags)])
    poses = np.hstack([centres[:, 0], np.full((30, 2), 0.17), joints.reshape(30, -1)])
    for geometry, rows in ("keypoints", poses), ("mask", rings.reshape(30, -1)):
        lines = [" ".join(map(str, [0, *row])) for row in rows]
        files = {"t/a.txt": "\n".join(lines), "p/a.txt": "\n".join(f"{line} .9" for line in lines)}
        write_all(tmp_path / geometry, files)
        result = hm.evaluate_detection(
            *(tmp_path / geometry / side for side in "tp"), image_size=(640, 480)
        )
        assert (decided(result)["geometry"], result.confusion().micro.tp) == (geometry, 30)
