"""On public data, weak models raise no alarm, and real mix-ups do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base.categorical import Categorical
from hitmiss.detection.class_filter import class_table
from hitmiss.detection.class_pairing import named_classes
from hitmiss.detection.diagnosis.mix_ups import diagnose
from hitmiss.detection.image_pairing import limit_to, pair_images
from hitmiss.detection.image_sizes import ImageFacts, size_table
from hitmiss.detection.options import DetectionOptions, ScoringOptions
from hitmiss.detection.prepare import in_geometry, join_sides
from hitmiss.geometry.boxes import UprightBoxes

BOX_SETS = {
    "padilla": ("padilla-7/groundtruths_rel", "padilla-7/detections_rel"),
    "voc2007": ("voc2007/Annotations.tar.gz", "voc2007/yolov2"),
    "voc-100": ("voc-100/gts/pascalvoc_format", "voc-100/dets/coco_format/coco_dets.json"),
    "detr": ("voc-100/gts/pascalvoc_format", "voc-100/detr/predictions.json"),
    "coco-100": ("coco-100/truth.json", "coco-100/simulated.json"),
    "coco-640": ("coco-500/truth.json", "coco-500/yolov8n_pytorch_640.json"),
    "coco-onnx": ("coco-500/truth.json", "coco-500/yolov8n_onnx_640.json"),
    "coco-320": ("coco-500/truth.json", "coco-500/yolov8n_pytorch_320.json"),
    "blood": ("yolo-blood/data.yaml", "yolo-blood/save_conf"),
    "blood-boxes": ("masks-blood/truth.json", "masks-blood/results.json"),
    "lvis": ("lvis-50/truth.json", "lvis-50/results.json"),
    "openimages": ("openimages-1000/boxes.csv", "openimages-1000/results.csv"),
    "ultralytics": ("ultralytics/detect/data.yaml", "ultralytics/detect/save_txt"),
}
SHAPE_SETS = {
    "blood-masks": ("masks-blood/truth.json", "masks-blood/results.json", "mask"),
    "coco-masks": ("coco-100/truth.json", "coco-100/simulated_masks.json", "mask"),
    "lvis-masks": ("lvis-50/truth.json", "lvis-50/results.json", "mask"),
    "pose-a": ("keypoints-coco250/truth.json", "keypoints-coco250/results_a.json", "keypoints"),
    "pose-b": ("keypoints-coco250/truth.json", "keypoints-coco250/results_b.json", "keypoints"),
    "dota": ("dota-7/labelTxt", "dota-7/results", "rotated"),
    "yolo-masks": (
        "ultralytics/segment/data.yaml",
        "ultralytics/segment/save_txt",
        "mask",
    ),
    "yolo-pose": (
        "ultralytics/pose/data.yaml",
        "ultralytics/pose/save_txt",
        "keypoints",
    ),
    "yolo-rotated": ("ultralytics/obb/data.yaml", "ultralytics/obb/save_txt", "rotated"),
}
SETS = {name: (*paths, "box") for name, paths in BOX_SETS.items()} | SHAPE_SETS
TRUTH_OPTIONS = {
    "padilla": {"truth_boxes": "cxcywhn", "image_size": "200x200"},
    "blood": {"split": "test"},
}


@cache
def read(data, name):
    *paths, geometry = SETS[name]
    options = {
        "padilla": {"pred_boxes": "cxcywhn", "pred_format": "text"},
        "detr": {"names": data / "voc-100/detr/config.json"},
    }
    truth = hm.read_truth(data / paths[0], geometry=geometry, **TRUTH_OPTIONS.get(name, {}))
    predictions = hm.read_predictions(data / paths[1], geometry=geometry, **options.get(name, {}))
    sides = in_geometry(truth._columns, predictions._columns, geometry, ScoringOptions())
    listing = {"detr": "voc-100/detr/images.txt", "voc2007": "voc2007/test.txt"}.get(name)
    return limit_to(*sides, (data / listing).read_text().split()[:600]) if listing else sides


def codes(truth, predictions):
    options = DetectionOptions()
    scene = join_sides(truth, predictions, options)
    table = class_table(scene.labels, named_classes(truth, predictions), options)
    return {warning.code for warning in diagnose(scene, truth, predictions, table, options)}


def with_corners(predictions, corners):
    layout = "xyxyn" if predictions.shapes.is_normalized else "xyxy"
    return replace(predictions, shapes=UprightBoxes(corners, layout))


def weakened(predictions, random):
    """Each with its name: models that are worse in the ways that real ones are."""
    count, labels, scores = len(predictions), predictions.labels, predictions.scores
    yield "as it is", predictions
    yield "finds a tenth", predictions.take(np.flatnonzero(random.random(count) < 0.1))
    yield "least sure half", predictions.take(np.flatnonzero(scores <= np.median(scores)))
    yield "random scores", replace(predictions, scores=random.permutation(scores))
    guessed = Categorical(random.permutation(labels.codes), labels.values)
    yield "random classes", replace(predictions, labels=guessed)
    if not isinstance(predictions.shapes, UprightBoxes):
        return
    corners = predictions.shapes.bounds()
    centres, halves = (corners[:, :2] + corners[:, 2:]) / 2, (corners[:, 2:] - corners[:, :2]) / 2
    for noise in 0.1, 0.2, 0.35:
        moved = centres + 2 * halves * random.normal(0, noise, (count, 2))
        resized = halves * np.exp(random.normal(0, noise, (count, 2)))
        boxes = np.hstack([moved - resized, moved + resized])
        yield f"noise of {noise}", with_corners(predictions, boxes)
    for factor in 0.65, 1.5:
        boxes = np.hstack([centres - factor * halves, centres + factor * halves])
        yield f"sides times {factor}", with_corners(predictions, boxes)
    stray = random.random((count, 1)) < 0.8
    boxes = np.where(stray, random.permutation(corners), corners)
    yield "mostly stray boxes", with_corners(predictions, boxes)


@pytest.mark.parametrize("name", SETS)
def test_weak_models_raise_no_alarm(data, name):
    truth, predictions = read(data, name)
    models = weakened(predictions, np.random.default_rng(0))
    alarms = {model: found for model, weak in models if (found := codes(truth, weak))}
    # Its boxes are loose to begin with, and of that model none is near an object.
    expected = {"mostly stray boxes": {"nothing-fits"}} if name == "padilla" else {}
    assert alarms == expected


def frames(sizes):
    """Each frame's scale and shift, for boxes on images of these sizes."""
    longest = sizes.max(axis=1, keepdims=True)
    yield "stretched", 416 / sizes, 0 * sizes
    yield "letterboxed", 1024 / longest + 0 * sizes, 512 - 512 * sizes / longest
    yield "padded below", 224 / longest + 0 * sizes, 0 * sizes
    yield "shorter side", 800 / sizes.min(axis=1, keepdims=True) + 0 * sizes, 0 * sizes
    yield "halved", 0.5 + 0 * sizes, 0 * sizes


@pytest.mark.parametrize("name", ["voc2007", "detr", "coco-640", "coco-320", "blood-boxes", "lvis"])
def test_resized_frames_are_named(data, name):
    truth, predictions = read(data, name)
    truth_of = pair_images(truth, predictions).known_of
    images = [truth_of[image] for image in predictions.images.decode()]
    sizes = size_table(images, ImageFacts(truth, predictions, truth_of).sizes(images))
    for frame, scale, shift in frames(sizes):
        corners = predictions.shapes.bounds() * np.tile(scale, 2) + np.tile(shift, 2)
        assert codes(truth, with_corners(predictions, corners)) == {"resized-frame"}, frame


def on_other_images(predictions, random):
    images = predictions.images
    order = random.permutation(len(images.values))
    moved = np.empty_like(order)
    moved[order] = np.roll(order, 1)
    return replace(predictions, images=Categorical(moved[images.codes], images.values))


@pytest.mark.parametrize(
    "name",
    ["voc2007", "voc-100", "coco-100", "coco-640", "lvis", "openimages", "blood-masks", "pose-a"],
)
def test_predictions_on_the_wrong_images_are_named(data, name):
    truth, predictions = read(data, name)
    found = codes(truth, on_other_images(predictions, np.random.default_rng(0)))
    assert found == {"wrong-images"}
