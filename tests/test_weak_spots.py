"""The search for weak spots, in every task."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import hitmiss as hm

KEYS = ["feature", "condition", "figure", "inside", "outside", "count", "images"]
IMAGES, PER_IMAGE = 200, 4
IMAGE = np.arange(IMAGES).repeat(PER_IMAGE)
NAMES = [f"{number}.png" for number in range(IMAGES)]
IS_NIGHT = np.arange(IMAGES) % 5 == 0
TIME = dict(zip(NAMES, np.where(IS_NIGHT, "night", "day").tolist(), strict=True))


def coco(chance, *, sides=40, labels=1, seed=0, names=NAMES, left=20, **attributes):
    """Four objects in a row on each image, each of which is found by its `chance`."""
    sides, labels, left = (
        np.broadcast_to(one, IMAGE.shape).tolist() for one in (sides, labels, left)
    )
    objects = [
        {
            "image_id": int(image),
            "category_id": labels[row],
            "bbox": [left[row], 20 + 100 * (row % PER_IMAGE), sides[row], sides[row]],
        }
        for row, image in enumerate(IMAGE)
    ]
    truth = {
        "images": [
            {"id": row, "file_name": name, "width": 500, "height": 500}
            | {key: values[row] for key, values in attributes.items()}
            for row, name in enumerate(names)
        ],
        "annotations": [one | {"id": row + 1} for row, one in enumerate(objects)],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    }
    is_found = np.random.default_rng(seed).random(len(IMAGE)) < chance
    found = [one | {"score": 0.9} for one, kept in zip(objects, is_found, strict=True) if kept]
    return truth, found


def written(folder, sides):
    paths = folder / "truth.json", folder / "found.json"
    for path, side in zip(paths, sides, strict=True):
        path.write_text(json.dumps(side))
    return paths


def named(table):
    return [(row["feature"], row["condition"], row["figure"]) for row in table]


AT_NIGHT = np.where(IS_NIGHT[IMAGE], 0.3, 0.9)
SIDES = np.random.default_rng(1).integers(10, 90, len(IMAGE))
pytestmark = pytest.mark.filterwarnings("ignore::hitmiss.InputWarning")


def test_a_finding_holds_the_figures_of_its_objects():
    result = hm.evaluate_detection(*coco(AT_NIGHT))
    [row], groups = result.weak_spots({"time": TIME}), result.group_by(TIME)
    recalls = [groups[time].confusion().micro.recall for time in ("night", "day")]
    assert list(row) == KEYS
    assert list(row.values()) == ["time", "night", "recall", *map(pytest.approx, recalls), 160, 40]


def test_small_objects_are_found_once():
    table = hm.evaluate_detection(*coco(np.where(SIDES < 26, 0.3, 0.9), sides=SIDES)).weak_spots()
    [row] = table
    assert row["feature"] == "size"
    assert row["count"] == np.count_nonzero(float(row["condition"].removeprefix("< ")) > SIDES)


def test_objects_at_the_border():
    at_border = SIDES < 26
    sides = coco(np.where(at_border, 0.3, 0.9), left=np.where(at_border, 0, 20))
    assert named(hm.evaluate_detection(*sides).weak_spots()) == [("border", "touches", "recall")]


def test_a_weakness_of_one_class():
    labels = 1 + (np.arange(len(IMAGE)) % PER_IMAGE == 0)
    result = hm.evaluate_detection(*coco(np.where(labels == 2, AT_NIGHT, 0.9), labels=labels))
    assert named(result.weak_spots({"time": TIME})) == [("time", "night, class dog", "recall")]


def test_false_alarms_in_a_folder():
    names = [f"D:/private/{time}/{name}" for name, time in TIME.items()]
    truth, found = coco(0.9, names=names)
    extra = [one for one in found if IS_NIGHT[one["image_id"]]]
    found += [one | {"bbox": [300, *one["bbox"][1:]]} for one in extra]
    table = hm.evaluate_detection(truth, found).weak_spots()
    assert named(table) == [("folder", "night", "precision")]


def test_a_confusion_is_one_error():
    truth, found = coco(1)
    found = [one | {"category_id": 2} if IS_NIGHT[one["image_id"]] else one for one in found]
    for one in (*truth["annotations"][::4], *found[::4]):
        one["category_id"] = 2
    table = hm.evaluate_detection(truth, found).weak_spots({"time": TIME})
    assert named(table) == [("time", "night, class cat", "recall")]


def test_a_slice_of_harder_classes_is_no_finding():
    labels = 1 + (np.random.default_rng(2).random(len(IMAGE)) > AT_NIGHT)
    result = hm.evaluate_detection(*coco(np.where(labels == 2, 0.3, 0.9), labels=labels))
    recalls = {key: one.confusion().micro.recall for key, one in result.group_by(TIME).items()}
    assert recalls["night"] < recalls["day"] - 0.25
    assert not len(result.weak_spots({"time": TIME}))


def test_images_that_fail_as_a_whole_are_one_witness_each():
    runs_with_findings = 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        result = hm.evaluate_detection(
            *coco((random.random(IMAGES) < 0.6)[IMAGE]), allow=["images-without-predictions"]
        )
        noise = {key: dict(enumerate(random.random(IMAGES))) for key in "abcde"}
        runs_with_findings += len(result.weak_spots(noise)) > 0
    assert runs_with_findings <= 1


def test_two_names_for_the_same_images_count_once_and_the_costlier_comes_first():
    chance = AT_NIGHT - 0.3 * (np.arange(IMAGES) % 5 == 1)[IMAGE]
    site = {name: "yard" if row % 5 == 1 else "hall" for row, name in enumerate(NAMES)}
    table = hm.evaluate_detection(*coco(chance - 0.1)).weak_spots(
        {"site": site, "time": TIME, "shift": TIME}
    )
    assert table["condition"].tolist() == ["night", "yard"]


def test_the_truths_attributes_and_a_frames_numbers(tmp_path):
    result = hm.evaluate_detection(*written(tmp_path, coco(AT_NIGHT, time=list(TIME.values()))))
    assert named(result.weak_spots()) == [("time", "night", "recall")]
    lux = np.arange(IMAGES) + 1000 * ~IS_NIGHT
    frame = pd.DataFrame({"file_name": NAMES, "lux": lux})
    [row] = hm.evaluate_detection(*coco(AT_NIGHT)).weak_spots(frame)
    assert (row["feature"], row["images"]) == ("lux", 40)


@pytest.mark.parametrize("feature", ["brightness", "sharpness"])
def test_the_look_of_the_pictures(tmp_path, feature):
    random = np.random.default_rng(0)
    for name, is_night in list(zip(NAMES, IS_NIGHT, strict=True))[:-1]:
        grey = random.integers(0, 100, (20, 20), np.uint8)
        if feature == "brightness":
            grey += np.uint8(0 if is_night else 100)
        elif is_night:
            grey = np.sort(grey, axis=None).reshape(20, 20)
        Image.fromarray(grey).save(tmp_path / name)
    (tmp_path / NAMES[-1]).write_text("damaged")
    result = hm.evaluate_detection(*coco(AT_NIGHT), images=tmp_path)
    assert result.weak_spots()["feature"].tolist() == [feature]


def test_nothing_predicted_or_nothing_missed():
    for chance in (0, 1):
        table = hm.evaluate_detection(*coco(chance, sides=SIDES)).weak_spots()
        assert (table.columns, len(table)) == (KEYS, 0)


def test_a_classifier_with_one_label_or_several():
    truth, time = np.arange(len(IMAGE)) % 2, np.where(IS_NIGHT[IMAGE], "night", "day")
    is_right = np.random.default_rng(0).random(len(truth)) < AT_NIGHT
    result = hm.evaluate_classification(truth, np.where(is_right, truth, 1 - truth))
    [row] = result.weak_spots({"time": time})
    assert (row["figure"], row["inside"]) == ("accuracy", is_right[time == "night"].mean())
    assert not len(result.weak_spots())
    both = np.column_stack([truth, 1 - truth, np.ones_like(truth)])
    result = hm.evaluate_classification(both, both * is_right[:, None])
    assert named(result.weak_spots({"time": time})) == [("time", "night", "recall")]


def test_label_maps(tmp_path, cli):
    for side in ("truth", "found"):
        (tmp_path / side).mkdir()
        for row, name in enumerate(NAMES[:100]):
            pixels = np.zeros((8, 8), np.uint8)
            pixels[: 2 if side == "found" and IS_NIGHT[row] else 4, :4] = 1
            Image.fromarray(pixels).save(tmp_path / side / name.replace(".", "_mask."))
    table = tmp_path / "times.csv"
    pd.DataFrame({"file_name": list(TIME), "time": list(TIME.values())}).to_csv(table, index=False)
    run = cli(
        *("segmentation", tmp_path / "truth", tmp_path / "found", "--attributes", table),
        *("--json", "-", "--html", tmp_path / "report.html"),
    )
    [row] = json.loads(run.out)["weak_spots"]
    assert list(row.values()) == ["time", "night", "iou", 0.5, 1, 20, 20]


def test_the_command_in_every_output(tmp_path, cli):
    paths = written(tmp_path, coco(AT_NIGHT, time=[f"<b>{time}" for time in TIME.values()]))
    page, report = tmp_path / "report.html", tmp_path / "report.json"
    run = cli(
        "detection", *paths, "--weak-spots", "--json", report, "--csv", tmp_path, "--html", page
    )
    [row] = json.loads(report.read_text())["weak_spots"]
    with (tmp_path / "weak_spots.csv").open(encoding="utf-8-sig") as file:
        [line] = csv.DictReader(file)
    assert list(line) == list(row) == KEYS
    assert row["condition"] == line["condition"] == "<b>night"
    html = page.read_text("utf-8")
    assert html.count('data-examples="weak-spot-') == 1
    assert "&lt;b&gt;night" in html
    assert "<b>night" in run.out
    assert "<b>night" not in cli("detection", *paths).out
    assert "<b>night" in cli("detection", *paths, "--details", "--lang", "zh").out


def test_a_findings_examples_are_its_errors():
    result = hm.evaluate_detection(*coco(AT_NIGHT))
    search = result._search_weak_spots({"time": TIME})
    opening = search.section(examples=True).blocks[0]
    examples = opening.examples(slice(None))
    assert len(examples) == opening.total == result.group_by(TIME)["night"].confusion().micro.fn
    assert all(IS_NIGHT[one.image] and len(one.shapes) == 1 for one in examples)


def test_a_classifiers_own_table_and_one_joined_by_id(tmp_path, cli):
    truth = np.arange(len(IMAGE)) % 2
    is_right = np.random.default_rng(0).random(len(truth)) < AT_NIGHT
    frame = pd.DataFrame({"id": range(len(truth)), "camera_id": IMAGE % 5, "truth": truth})
    frame["predicted"] = np.where(is_right, truth, 1 - truth)
    paths = [tmp_path / name for name in ("all.csv", "bare.csv", "cameras.csv")]
    parts = frame, frame.drop(columns="camera_id"), frame[["id", "camera_id"]][::-1]
    for path, part in zip(paths, parts, strict=True):
        part.to_csv(path, index=False)
    for arguments in ([paths[0], "--weak-spots"], [paths[1], "--attributes", paths[2]]):
        report = json.loads(cli("classification", *arguments, "--json", "-").out)
        assert named(report["weak_spots"]) == [("camera_id", "0", "accuracy")]


def test_none_found_names_what_was_searched(tmp_path, cli):
    paths = written(tmp_path, coco(0.8, weather=list(TIME.values())))
    assert "weather" in cli("detection", *paths, "--weak-spots").out


def test_attributes_of_other_images_are_refused(tmp_path, cli):
    (table := tmp_path / "other.csv").write_text("file_name,time\nx.png,day\ny.png,day\n")
    run = cli("detection", *written(tmp_path, coco(0.8)), "--attributes", table)
    assert (run.code, "other.csv" in run.err) == (2, True)


@pytest.mark.parametrize("run", ["pytorch_640", "onnx_640", "pytorch_320"])
def test_small_objects_come_first_on_real_runs(data, run):
    folder = data / "coco-500"
    table = hm.evaluate_detection(
        folder / "truth.json", folder / f"yolov8n_{run}.json"
    ).weak_spots()
    assert (table[0]["feature"], table[0]["condition"][0]) == ("size", "<")


@pytest.mark.parametrize("geometry", ["mask", "keypoints"])
def test_other_geometries(geometry):
    truth, found = coco(np.where(SIDES < 26, 0.3, 0.9), sides=SIDES)
    for one in (*truth["annotations"], *found):
        x, y, side, _side = one["bbox"]
        corners = [(x, y), (x + side, y), (x + side, y + side), (x, y + side)]
        one["segmentation"] = [[number for corner in corners for number in corner]]
        one["keypoints"] = [number for joint in range(17) for number in (*corners[joint % 4], 2)]
    table = hm.evaluate_detection(truth, found, geometry=geometry).weak_spots()
    assert table["feature"].tolist() == ["size"]
