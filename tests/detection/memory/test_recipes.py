"""The manual's recipes, on stand-ins that answer as the frameworks' models do."""

import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from PIL import Image

import hitmiss as hm
from tests.detection.memory.helpers import (
    HEIGHT,
    NAMES,
    WIDTH,
    as_coco,
    figures,
    random_scene,
    recipe,
)

pytestmark = pytest.mark.slow

SCENE = random_scene(0)
BOX_KEYS = ("boxes", "labels", "scores")
# Each image is its own id.
LOADER = [(keys, [SCENE[key][0] for key in keys]) for keys in (list(SCENE)[:4], list(SCENE)[4:])]


def detect(keys):
    torch = pytest.importorskip("torch")
    return [{name: torch.tensor(values) for name, values in SCENE[key][1].items()} for key in keys]


def expected(geometry="box"):
    return hm.evaluate_detection(*as_coco(SCENE, geometry), geometry=geometry)


def test_torchvision():
    evaluate = recipe("torchvision")["evaluate_torchvision"]
    result = evaluate(mock.Mock(side_effect=detect), LOADER, NAMES, "mask")
    assert figures(result) == figures(expected("mask"))


def test_hugging_face(tmp_path):
    def post_process(key, threshold, target_sizes):
        assert target_sizes == [(HEIGHT, WIDTH)]
        (output,) = detect([key])
        return [{name: output[name] + 7 * (name == "labels") for name in BOX_KEYS}]

    paths = [tmp_path / f"photo{key}.png" for key in SCENE]
    for key, path in zip(SCENE, paths, strict=True):
        Image.new("L", (WIDTH, HEIGHT), key).save(path)
    processor = mock.Mock(post_process_object_detection=post_process)
    processor.side_effect = lambda images, **_: {"key": images.getpixel((0, 0))[0]}
    model = mock.Mock(side_effect=lambda key: key)
    model.config.id2label = {key + 7: name for key, name in NAMES.items()}
    evaluate = recipe("Hugging Face")["evaluate_transformer"]
    result = evaluate(model, processor, as_coco(SCENE, "box")[0], paths)
    assert figures(result) == figures(expected())


def test_lightning(monkeypatch):
    logged = []

    class Module:
        def log_dict(self, values, sync_dist):
            logged.append(values)

    monkeypatch.setitem(sys.modules, "lightning", SimpleNamespace(LightningModule=Module))
    detector = recipe("Lightning")["Detector"](detect)
    for batches in LOADER[:1], LOADER:
        for index, batch in enumerate(batches):
            detector.validation_step(batch, index)
        detector.on_validation_epoch_end()
    assert logged[0]["val/ap"] != logged[1]["val/ap"] == expected("keypoints").summary["ap"]
