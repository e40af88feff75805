"""With no flag, a detector gets the right figure, or a stop whose flag then gives it."""

import json

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from tests.formats.helpers import decided, stop_of


@pytest.mark.parametrize(
    ("truth", "results", "ap", "geometry", "protocol"),
    [
        ("truth.json", "keypoints-coco250/results_a.json", 0.215356, "keypoints", "coco"),
        ("truth.json", "keypoints-coco250/results_b.json", 0.378549, "keypoints", "coco"),
        ("truth.json", "coco-100/simulated_masks.json", 0.319545, "mask", "coco"),
        ("truth.json", "coco-100/simulated.json", 0.504581, "box", "coco"),
        ("truth.json", "masks-blood/results.json", 0.233663, "mask", "coco"),
        ("labelTxt", "dota-7/results", 0.477828, "rotated", "dota"),
        ("truth.json", "lvis-50/results.json", 0.369487, "mask", "lvis"),
        ("data.yaml", "ultralytics/detect/predictions.json", 0.787281, "box", "coco"),
        ("data.yaml", "ultralytics/segment/predictions.json", 0.751458, "mask", "coco"),
        ("data.yaml", "ultralytics/pose/predictions.json", 0.887190, "keypoints", "coco"),
        ("data.yaml", "ultralytics/obb/predictions.json", 0.669355, "rotated", "coco"),
    ],
)
def test_the_geometry_and_the_protocol_follow_the_input(
    data, truth, results, ap, geometry, protocol
):
    result = hm.evaluate_detection((data / results).parent / truth, data / results)
    settings = result.to_dict(details=False)["settings"]
    assert result.summary["ap"] == pytest.approx(ap, abs=1e-6)
    assert (settings.get("geometry", "box"), settings["protocol"]) == (geometry, protocol)


def test_the_heading_names_the_flag_for_each_decision(data):
    lvis = hm.evaluate_detection(data / "lvis-50/truth.json", data / "lvis-50/results.json")
    assert "geometry" in str(lvis)
    assert "protocol" in str(lvis)
    folder = data / "keypoints-coco250"
    poses = hm.evaluate_detection(folder / "truth.json", folder / "results_a.json")
    assert poses.score == poses.best_threshold()
    assert "score" in decided(poses)
    assert "score" not in decided(poses.at(1))
    assert str(poses).count("Decided") == str(poses.at(1)).count("Decided") + 1


def test_open_images_needs_its_image_labels(data):
    folder = data / "openimages-1000"
    sides = folder / "boxes.csv", folder / "results.csv"
    assert "image_labels" in stop_of(hm.evaluate_detection, *sides)["image-labels"]
    result = hm.evaluate_detection(*sides, image_labels=folder / "labels.csv")
    assert result.summary["ap"] == pytest.approx(0.642252, abs=1e-6)


def test_the_cap_does_not_cut_the_recall_on_dense_images(data):
    sides = data / "dota-7/labelTxt", data / "dota-7/results"
    recalls = [
        hm.evaluate_detection(*sides, protocol="coco", **cap).confusion().micro.recall
        for cap in ({}, {"max_detections": 100})
    ]
    assert recalls == pytest.approx([0.79, 0.40], abs=0.005)


def test_a_run_that_died_stops_until_its_images_are_listed(data):
    truth = json.loads((data / "coco-500/truth.json").read_bytes())
    results = json.loads((data / "coco-500/yolov8n_pytorch_640.json").read_bytes())
    seen = [image["id"] for image in truth["images"][:275]]
    cut = [each for each in results if each["image_id"] in seen]
    assert "subset" in stop_of(hm.evaluate_detection, truth, cut)["images-without-predictions"]
    listed, whole = (hm.evaluate_detection(truth, each, subset=seen) for each in (cut, results))
    assert listed.summary == whole.summary
    allowed = hm.evaluate_detection(truth, cut, allow="images-without-predictions")
    assert allowed.summary["ap"] < 0.6 * listed.summary["ap"]


@pytest.mark.parametrize("name", ["semantic-voc10", "semantic-leaf"])
def test_maps_of_classes_are_not_taken_for_instances(data, name):
    sides = data / name / "truth", data / name / "pred"
    assert "instance-maps" in stop_of(hm.evaluate_detection, *sides)


@pytest.fixture
def instance_maps(tmp_path):
    """On each of three images, two of three objects are found, and one is invented."""
    for side, columns in {"truth": (0, 10, 20), "found": (0, 10, 30)}.items():
        (tmp_path / side).mkdir()
        pixels = np.zeros((20, 40), np.uint8)
        for number, left in enumerate(columns, 1):
            pixels[5:15, left : left + 8] = number
        for image in "abc":
            Image.fromarray(pixels).save(tmp_path / side / f"{image}.png")
    return tmp_path / "truth", tmp_path / "found"


def test_predictions_without_scores_have_counts_and_no_ap(instance_maps):
    result = hm.evaluate_detection(*instance_maps)
    report = result.to_dict()
    assert [report["micro"][key] for key in ("tp", "fp", "fn")] == [6, 3, 3]
    assert set(report["summary"].values()) == {None}
    assert (result.score, report["best_threshold"]) == (None, None)
    assert "ap" not in report["classes"][0]
    assert np.isnan(result.error_types()["ap_gain"]).all()
    assert result.image_level().miss_rate == 0
    for needs_scores in result.curve, result.roc, result.best_threshold, lambda: result.at(0.5):
        with pytest.raises(hm.InputError, match="no scores"):
            needs_scores()


@pytest.mark.slow
def test_every_report_is_written_without_scores(instance_maps, tmp_path, cli):
    outputs = ("--html", tmp_path / "a.html", "--csv", tmp_path / "csv", "--json", "-")
    report = cli("detection", *instance_maps, "--intervals", "--details", *outputs).json
    assert report["micro"]["f_score"] == pytest.approx(2 / 3)
    assert (tmp_path / "a.html").exists()
    assert not (tmp_path / "csv/curves.csv").exists()
    assert (
        "Ranking by F1"
        in cli("compare", *instance_maps, instance_maps[0], "--task", "detection").out
    )
