"""Real objects of Ultralytics and supervision. `test_frameworks.py` runs these tests."""

import importlib.metadata
import json
import os
from unittest import mock

import numpy as np
import pytest
import supervision as sv
import torch
from PIL import Image
from pycocotools import mask as mask_api

import hitmiss as hm
from hitmiss.detection.frameworks import from_ultralytics
from hitmiss.distributed import gather
from tests.detection.memory.helpers import (
    HEIGHT,
    NAMES,
    WIDTH,
    as_boxes,
    as_coco,
    figures,
    outputs_of,
    random_scene,
    recipe,
    targets_of,
    turned,
)
from tests.formats.helpers import decided

assert os.environ.get("YOLO_OFFLINE"), "test_frameworks.py keeps Ultralytics off the network"

# Ultralytics asks for torchvision's version, but needs the package only to run a model.
_version = importlib.metadata.version
with mock.patch("importlib.metadata.version", lambda name: _version(name.removesuffix("vision"))):
    from ultralytics.engine.results import Results
    from ultralytics.utils.ops import scale_masks

SCENE = random_scene(0)
TRUTH, _ = as_coco(SCENE, "box")
# The model's own numbers, which are not the truth's.
MODEL_NAMES = dict(enumerate(reversed(NAMES.values())))
MODEL_IDS = np.array([-1, 2, 1, -1, -1, 0])


def results_of(key, output, size=(WIDTH, HEIGHT)):
    rows = np.column_stack([output["boxes"], output["scores"], MODEL_IDS[output["labels"]]])
    shapes = {"obb" if rows.shape[1] == 7 else "boxes": rows}
    if "keypoints" in output:
        shapes["keypoints"] = output["keypoints"]
    if "masks" in output and len(rows):
        shapes["masks"] = (output["masks"][:, 0] > 0.5).astype(np.uint8)
    tensors = {name: torch.tensor(values) for name, values in shapes.items()}
    return Results(np.zeros((*size[::-1], 3)), f"/data/val/photo{key}.jpg", MODEL_NAMES, **tensors)


def all_results(scene=SCENE):
    return [results_of(key, output) for key, output in outputs_of(scene).items()]


def expected(geometry):
    return figures(hm.evaluate_detection(TRUTH, as_boxes(outputs_of(SCENE)), geometry=geometry))


@pytest.mark.parametrize("geometry", ["box", "mask", "keypoints"])
def test_results_know_their_image_and_their_classes(geometry):
    results = all_results()
    for predictions in results, iter(results), dict(zip(SCENE, results, strict=True)):
        result = hm.evaluate_detection(TRUTH, predictions, geometry=geometry)
        assert figures(result) == expected(geometry)
    state = hm.DetectionAccumulator(truth=TRUTH, geometry=geometry)
    state.update(predictions=results[:4])
    state.update(predictions=iter(results[4:]))
    assert figures(gather(state).compute()) == expected(geometry)


def test_the_manuals_recipe():
    model = mock.Mock(predict=lambda folder, conf, stream: iter(all_results()))
    result = recipe("Ultralytics")["evaluate_yolo"](model, TRUTH, geometry="mask")
    assert figures(result) == expected("mask")


def test_results_beside_targets_take_their_ids_and_their_own_layout():
    state = hm.DetectionAccumulator(names=NAMES, box_format="yxyx", geometry="box")
    for target, results in zip(targets_of(SCENE).values(), all_results(), strict=True):
        results.path = "image0.jpg"
        y_first = target | {"boxes": target["boxes"][:, [1, 0, 3, 2]]}
        state.update(targets=[y_first], predictions=[results])
    assert figures(state.compute()) == expected("box")


def test_results_lend_their_sizes_to_yolo_labels(tmp_path):
    for key, target in targets_of(SCENE).items():
        corner, size = target["boxes"][:, :2], target["boxes"][:, 2:] - target["boxes"][:, :2]
        boxes = np.hstack([corner + size / 2, size]) / ([WIDTH, HEIGHT] * 2)
        rows = np.column_stack([MODEL_IDS[target["labels"]], boxes])
        np.savetxt(tmp_path / f"photo{key}.txt", rows, ["%d", *["%.17g"] * 4])
    result = hm.evaluate_detection(tmp_path, all_results(), protocol="voc")
    truth = as_boxes(targets_of(SCENE), iscrowd=None)
    plain = hm.evaluate_detection(truth, outputs_of(SCENE), protocol="voc")
    assert result.labels == list(MODEL_NAMES.values())
    assert result.confusion().micro.recall == plain.confusion().micro.recall


@pytest.mark.parametrize("size", [(333, 200), (200, 333), (77, 50), (640, 479)])
def test_masks_of_the_padded_input_are_scaled_back_as_ultralytics_does(size):
    output = outputs_of(SCENE, without=["keypoints"])[3]
    output["masks"] = np.concatenate([output["masks"][:-1], 0 * output["masks"][:1]])
    results = results_of(3, output, size)
    scaled = scale_masks(results.masks.data[None], size[::-1])[0].numpy()
    masks = from_ultralytics(results).fields["masks"]
    ours = mask_api.decode([{"counts": mask.string, "size": size[::-1]} for mask in masks])
    # Exactly half way, the two sums may round apart.
    is_clear = np.abs(scaled - 0.5) > 1e-3
    assert (ours.transpose(2, 0, 1) == (scaled > 0.5))[is_clear].all()
    assert ours.any()


def test_rotated_results_and_detections():
    scene = turned(SCENE)
    truth = as_boxes(targets_of(scene), box_format="xywhr", names=NAMES)
    plain = hm.evaluate_detection(truth, outputs_of(scene), pred_boxes="xywhr", protocol="dota")
    results = dict(zip(scene, all_results(scene), strict=True))
    detections = {key: sv.Detections.from_ultralytics(each) for key, each in results.items()}
    for predictions in results, detections:
        result = hm.evaluate_detection(truth, predictions, protocol="dota")
        assert result.summary == plain.summary
        upright = hm.evaluate_detection(as_boxes(targets_of(SCENE)), predictions)
        assert decided(upright)["geometry"] == "box"


def test_results_as_the_truth():
    assert hm.evaluate_detection(all_results(), all_results()).summary["ap"] == pytest.approx(1)


def test_results_that_cannot_be_scored():
    first, second, *_ = all_results()
    second.path = first.path
    with pytest.raises(hm.InputError, match=r"predictions\[1\].*photo"):
        hm.evaluate_detection(TRUTH, [first, second])
    classified = Results(np.zeros((4, 4, 3)), "a.jpg", {0: "cat"}, probs=torch.ones(1))
    with pytest.raises(hm.InputError, match=r"predictions\[0\].*boxes"):
        hm.evaluate_detection(TRUTH, [classified])


def detections_of(side):
    data = {name: side[name] for name in ("iscrowd", "area") if name in side}
    return sv.Detections(
        xyxy=side["boxes"],
        mask=side["masks"].reshape(-1, HEIGHT, WIDTH) > 0.5,
        confidence=side.get("scores"),
        class_id=side["labels"],
        data=data,
    )


@pytest.mark.parametrize("geometry", ["box", "mask"])
def test_detections_on_both_sides(geometry):
    true, found = (
        {key: detections_of(image) for key, image in side(SCENE).items()}
        for side in (targets_of, outputs_of)
    )
    found[17] = sv.Detections.empty()
    found[3].mask = sv.CompactMask.from_dense(
        found[3].mask, np.array([[0, 0, WIDTH, HEIGHT]] * len(found[3])), (HEIGHT, WIDTH)
    )
    result = hm.evaluate_detection(true, found, geometry=geometry, names=NAMES)
    assert figures(result) == expected(geometry)
    state = hm.DetectionAccumulator(geometry=geometry, names=NAMES)
    state.update(targets=true, predictions=found)
    assert figures(state.compute()) == expected(geometry)
    with pytest.raises(hm.InputError, match=r"predictions\[0\].*zip"):
        hm.evaluate_detection(true, list(found.values()))


def test_detections_pair_by_their_class_names(tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps(TRUTH, default=bytes.decode))
    for image in TRUTH["images"]:
        Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / image["file_name"])
    dataset = sv.DetectionDataset.from_coco(str(tmp_path), str(tmp_path / "truth.json"))
    found = {each.path: sv.Detections.from_ultralytics(each) for each in all_results()}
    assert figures(hm.evaluate_detection(TRUTH, found, geometry="box")) == expected("box")
    result = figures(hm.evaluate_detection(dataset, found, geometry="box"))
    assert result["classes"] == expected("box")["classes"]


@pytest.mark.parametrize("packed", [False, True])
def test_supervisions_keypoints(packed):
    def poses(side):
        if not len(side["labels"]):
            return sv.KeyPoints.empty()
        data = {name: side[name] for name in ("iscrowd", "area") if name in side}
        points = sv.KeyPoints(
            xy=side["keypoints"][..., :2],
            class_id=side["labels"],
            detection_confidence=side.get("scores"),
            data=data | {"xyxy": side["boxes"]},
        )
        return sv.Detections.from_key_points(points) if packed else points

    true, found = (
        {key: poses(image) for key, image in side(SCENE).items()}
        for side in (targets_of, outputs_of)
    )
    result = hm.evaluate_detection(true, found, geometry="keypoints", names=NAMES)
    assert figures(result) == expected("keypoints")
