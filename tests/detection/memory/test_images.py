"""A side given image by image, as the dicts of torchvision and Hugging Face."""

import pickle
from collections import UserDict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from tests.detection.memory.helpers import (
    HEIGHT,
    NAMES,
    WIDTH,
    as_boxes,
    as_coco,
    figures,
    outputs_of,
    random_scene,
    targets_of,
    turned,
)
from tests.formats.helpers import decided

SCENE = random_scene(0)
TRUTH, _ = as_coco(SCENE, "box")


def expected(geometry="box"):
    truth, results = as_coco(SCENE, geometry)
    return figures(hm.evaluate_detection(truth, results, geometry=geometry))


@pytest.mark.parametrize("geometry", ["box", "mask", "keypoints"])
def test_outputs_and_targets_equal_their_coco_form(geometry):
    outputs = outputs_of(SCENE, without=["boxes"] * (geometry == "keypoints"))
    targets, results = targets_of(SCENE), as_coco(SCENE, geometry)[1]
    before = pickle.dumps((targets, outputs))
    for pair in [(TRUTH, outputs), (targets, outputs), (list(targets.values()), results)]:
        result = hm.evaluate_detection(*pair, geometry=geometry, names=NAMES)
        assert figures(result) == expected(geometry)
    assert pickle.dumps((targets, outputs)) == before


@pytest.mark.parametrize("name", [int, "photo{}.jpg".format, lambda key: Path(f"x/photo{key}.png")])
@pytest.mark.slow
def test_keys_may_be_ids_names_or_paths_and_values_tensors(name):
    torch = pytest.importorskip("torch")
    outputs = {
        name(key): [UserDict({field: torch.tensor(values) for field, values in output.items()})]
        for key, output in outputs_of(SCENE).items()
    }
    assert figures(hm.evaluate_detection(TRUTH, outputs, geometry="mask")) == expected("mask")


def test_a_stream_is_read_once():
    stream = (output | {"image_id": key} for key, output in outputs_of(SCENE).items())
    assert figures(hm.evaluate_detection(TRUTH, stream, geometry="box")) == expected()
    outputs = {10: {}} | outputs_of(SCENE, without=["keypoints"])
    stream = (output | {"image_id": key} for key, output in outputs.items())
    as_masks = hm.evaluate_detection(TRUTH, outputs, geometry="mask")
    assert figures(hm.evaluate_detection(TRUTH, stream)) == figures(as_masks)
    assert figures(hm.evaluate_detection(TRUTH, iter(as_coco(SCENE, "box")[1]))) == expected()


def test_rotated_boxes_need_their_layout():
    sides = targets_of(turned(SCENE)), outputs_of(turned(SCENE))
    with pytest.raises(hm.InputError, match='truth_boxes="xywhr"'):
        hm.evaluate_detection(*sides, geometry="rotated")
    result = hm.evaluate_detection(*sides, protocol="dota", truth_boxes="xywhr", pred_boxes="xywhr")
    columns = (as_boxes(side, box_format="xywhr") for side in sides)
    assert figures(result) == figures(hm.evaluate_detection(*columns, protocol="dota"))
    assert result.summary["ap"] > 0.2


def test_only_the_predictions_other_shapes_are_told_of():
    bare = outputs_of(SCENE, without=["masks", "keypoints"])
    assert not decided(hm.evaluate_detection(targets_of(SCENE), bare))
    plain = as_boxes(targets_of(SCENE), masks=None, keypoints=None)
    assert (
        decided(hm.evaluate_detection(plain, outputs_of(SCENE)))["unscored_geometry"] == "keypoints"
    )
    assert not decided(hm.evaluate_detection(TRUTH, outputs_of(SCENE), geometry="box"))


def test_without_boxes_those_around_the_masks_are_scored():
    outputs = outputs_of(SCENE, without=["boxes", "keypoints"])
    result = hm.evaluate_detection(TRUTH, outputs, geometry="box")
    assert figures(result) == figures(
        hm.evaluate_detection(TRUTH, as_boxes(outputs), geometry="box")
    )
    read = hm.read_predictions(outputs, geometry="mask")
    assert read.boxes.tolist() == as_boxes(outputs).boxes.tolist()


def test_a_wrong_layout_is_diagnosed_by_its_keyword():
    scene = random_scene(1, images=40)
    outputs = outputs_of(scene, without=["masks", "keypoints"])
    for output in outputs.values():
        output["boxes"] = output["boxes"] - np.pad(output["boxes"][:, :2], [(0, 0), (2, 0)])
    with pytest.raises(hm.InputError, match='pred_boxes="xywh"'):
        hm.evaluate_detection(targets_of(scene), outputs)
    assert hm.evaluate_detection(targets_of(scene), outputs, pred_boxes="xywh").summary["ap"] > 0.2


def test_the_targets_of_a_hugging_face_processor():
    def processed(target):
        corner, size = target["boxes"][:, :2], target["boxes"][:, 2:] - target["boxes"][:, :2]
        return {
            "image_id": np.array([target["image_id"]]),
            "class_labels": target["labels"],
            "boxes": np.hstack([corner + size / 2, size]) / ([WIDTH, HEIGHT] * 2),
            "iscrowd": target["iscrowd"],
            "area": target["area"] * 25,
            "size": np.array([5 * HEIGHT, 5 * WIDTH]),
            "orig_size": np.array([HEIGHT, WIDTH]),
        }

    labels, outputs = list(map(processed, targets_of(SCENE).values())), outputs_of(SCENE)
    plain = hm.evaluate_detection(
        as_boxes(targets_of(SCENE), area=None), outputs, geometry="box"
    ).summary
    state = hm.DetectionAccumulator()
    state.update(targets=labels, predictions=list(outputs.values()))
    for result in hm.evaluate_detection(labels, outputs), state.compute():
        assert result.summary == pytest.approx(plain, nan_ok=True)


def segments_of(output):
    pairs = enumerate(zip(output["labels"].tolist(), output["scores"].tolist(), strict=True))
    return [{"id": row, "label_id": label, "score": score} for row, (label, score) in pairs]


def test_hugging_face_segments_as_a_stack_and_as_a_map():
    stacks, maps, visible = {}, {}, {}
    for key, output in outputs_of(SCENE, without=["boxes", "keypoints"]).items():
        masks, ids = output["masks"][:, 0] > 0.5, np.full((HEIGHT, WIDTH), -1.0)
        for row, mask in enumerate(masks):
            ids[mask] = row
        segments = {"segments_info": segments_of(output)}
        stacks[key] = segments | {"segmentation": masks.astype(float) if len(masks) else ids}
        maps[key] = segments | {"segmentation": ids}
        visible[key] = output | {"masks": ids == np.arange(len(masks))[:, None, None]}
    assert figures(hm.evaluate_detection(TRUTH, stacks, geometry="mask")) == expected("mask")
    results = (hm.evaluate_detection(TRUTH, side, geometry="mask") for side in (maps, visible))
    assert figures(next(results)) == figures(next(results))


@pytest.mark.parametrize("geometry", ["box", "mask"])
def test_hugging_face_pipelines(geometry):
    def objects(output):
        for row, box in enumerate(output["boxes"].tolist()):
            shape = {"box": dict(zip(["xmin", "ymin", "xmax", "ymax"], box, strict=True))}
            if geometry == "mask":
                pixels = np.uint8(255) * (output["masks"][row, 0] > 0.5)
                shape = {"mask": Image.fromarray(pixels)}
            yield shape | {"label": NAMES[output["labels"][row]], "score": output["scores"][row]}

    answers = {key: list(objects(output)) for key, output in outputs_of(SCENE).items()}
    assert figures(hm.evaluate_detection(TRUTH, answers, geometry=geometry)) == expected(geometry)


FOUND = {"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [0.9]}
POSE = FOUND | {"keypoints": np.ones((1, 17, 3))}


@pytest.mark.parametrize(
    ("predictions", "geometry", "message"),
    [
        ([FOUND], None, r"predictions\[0\].*zip"),
        (FOUND, None, "'boxes'.*list"),
        ([FOUND | {"image_id": 3}] * 2, None, r"predictions\[1\].* 3 "),
        ({3: np.zeros((1, 6))}, None, " 3 .*ndarray"),
        (np.zeros((1, 7)), None, "^predictions.*ndarray"),
        ({0.5: FOUND}, None, r"keys.*0\.5"),
        ({4: FOUND}, None, "1 image.*: 4"),
        ({3: [{"label": "cat", "score": 1}]}, None, r"predictions\[3\].*'box'"),
        ({3: FOUND}, "mask", r"predictions\[3\].*'masks'.*geometry=\"mask\""),
        ({3: FOUND | {"masks": np.ones((2, 4, 4))}}, "mask", "boxes.* 1,.*masks.* 2"),
        ({3: FOUND | {"masks": np.ones((1, 4, 4))}}, "mask", "3, box 1.*4x4.*160x120"),
        ({3: FOUND | {"masks": -np.ones((1, 4, 4))}}, "mask", r"\[3\], masks, index 0.*logits"),
        ({3: {"labels": [1], "scores": [1], "masks": [[]]}}, "mask", "masks, index 0.*outline"),
        ({3: {"segmentation": [[1]], "segments_info": [{}]}}, "mask", "return_coco_annotation"),
        (
            {3: POSE, 10: POSE | {"keypoints": np.ones((1, 5, 2))}},
            "keypoints",
            "5 joints.*17 joints",
        ),
        ({3: POSE | {"keypoints": np.full((1, 17, 3), np.nan)}}, "keypoints", "index 0.*NaN"),
    ],
)
def test_bad_input_is_named(predictions, geometry, message):
    with pytest.raises(hm.InputError, match=message):
        hm.evaluate_detection(TRUTH, predictions, geometry=geometry)
