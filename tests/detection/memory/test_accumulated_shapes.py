"""The accumulator with every geometry, and with a whole truth."""

import json
import pickle
import pickletools
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.distributed import gather
from hitmiss.geometry.keypoints import COCO_JOINTS
from tests.detection.helpers import seeds
from tests.detection.memory.helpers import (
    HEIGHT,
    NAMES,
    WIDTH,
    as_boxes,
    as_coco,
    as_lvis,
    codes,
    figures,
    outputs_of,
    random_scene,
    targets_of,
    turned,
)
from tests.formats.helpers import decided, write

SCENE = random_scene(0)
STORED = Path(__file__).parents[2] / "stored"
OPTIONS = {
    "box": {"geometry": "box"},
    "mask": {"geometry": "mask"},
    "min_size": {"geometry": "mask", "min_size": 20},
    "mask by voc": {"geometry": "mask", "protocol": "voc"},
    "keypoints": {"geometry": "keypoints"},
    "sigmas": {"geometry": "keypoints", "sigmas": np.linspace(0.02, 0.2, 17), "max_detections": 2},
    "rotated": {"geometry": "rotated", "box_format": "xywhr"},
    "dota": {"protocol": "dota", "box_format": "xywhr"},
    "around rotated": {"box_format": "xywhr"},
    "upright as rotated": {"geometry": "rotated"},
}


def fed(scene, keys=None, **options):
    state = hm.DetectionAccumulator(**options)
    for key in scene if keys is None else keys:
        target, output = scene[key]
        if "truth" in options:
            state.update(predictions={key: output})
        else:
            state.update(targets=[target], predictions=[output])
    return state


def in_shards(scene, seed, **options):
    """Shuffled, padded with repeats, and pickled on the way."""
    rng = np.random.default_rng(seed)
    keys = rng.permutation([*scene, *list(scene)[:2]]).tolist()
    shards = [fed(scene, part, **options) for part in ([], keys[:3], keys[3:])]
    first, *others = (gather(shards[index]) for index in rng.permutation(3))
    for other in others:
        first.merge(other)
    return first


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("seed", seeds(2, quick=1))
def test_any_split_equals_the_single_run(name, seed):
    options = dict(OPTIONS[name])
    layout = options.pop("box_format", "xyxy")
    scene = random_scene(seed) if layout == "xyxy" else turned(random_scene(seed))
    sides = (as_boxes(side(scene), box_format=layout) for side in (targets_of, outputs_of))
    expected = hm.evaluate_detection(*sides, **options)
    result = in_shards(scene, seed, **OPTIONS[name]).compute()
    assert (figures(result), codes(result)) == (figures(expected), codes(expected))
    assert result.to_dict()["settings"] == expected.to_dict()["settings"]
    assert expected.summary["ap"] > 0.1


@pytest.mark.parametrize("geometry", ["box", "mask", "keypoints"])
def test_a_whole_truth_gives_the_single_run(geometry, tmp_path):
    path = tmp_path / "truth.json"
    path.write_text(json.dumps(as_coco(SCENE, geometry)[0], default=bytes.decode))
    expected = hm.evaluate_detection(path, as_boxes(outputs_of(SCENE)), geometry=geometry)
    named = {f"photo{key}.jpg": pair for key, pair in SCENE.items()}
    for scene, truth in (SCENE, hm.read_truth(path, geometry=geometry)), (named, path):
        state = in_shards(scene, 0, truth=truth, geometry=geometry)
        assert state.compute().to_dict() == expected.to_dict()


def test_a_truth_survives_pickling_and_reset():
    truth, _ = as_coco(SCENE, "keypoints")
    truth["categories"][0]["keypoints"] = [name.upper() for name in COCO_JOINTS]
    expected = fed(SCENE, truth=truth, geometry="keypoints").compute().to_dict()
    stored = pickle.dumps(fed(SCENE, [3], truth=truth, geometry="keypoints"))
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    assert [word for word in words if "hitmiss" in word] == ["hitmiss.detection.accumulator"]
    state = pickle.loads(stored)
    state.reset()
    assert state.compute().images == []
    state.update(predictions=outputs_of(SCENE))
    assert state.compute().to_dict() == expected


def test_only_the_images_seen_are_evaluated():
    truth, keys = as_coco(SCENE, "box")[0], list(SCENE)[:4]
    result = fed(SCENE, keys, truth=truth).compute()
    assert figures(result) == figures(hm.evaluate_detection(truth, outputs_of(SCENE), subset=keys))
    assert "images-not-seen" in codes(result)


def test_mistakes_with_a_truth_are_refused_early():
    truth, (target, output) = as_coco(SCENE, "box")[0], SCENE[3]
    with pytest.raises(hm.InputError, match=r'geometry="mask".*read_truth'):
        hm.DetectionAccumulator(truth=hm.read_truth(truth, geometry="box"), geometry="mask")
    with pytest.raises(hm.InputError, match=r"targets=.*truth="):
        hm.DetectionAccumulator().update(predictions=[output])
    state = hm.DetectionAccumulator(truth=truth)
    with pytest.raises(hm.InputError, match=r"targets=.*truth="):
        state.update(targets=[target], predictions=[output])
    with pytest.raises(hm.InputError, match=r"predictions\[0\].*zip"):
        state.update(predictions=[output])
    with pytest.raises(hm.InputError, match=r"'other\.jpg'"):
        state.update(predictions={"other.jpg": output})
    for other in None, as_coco(random_scene(1), "box")[0]:
        with pytest.raises(hm.InputError, match="truth"):
            state.merge(hm.DetectionAccumulator(truth=other))


@pytest.mark.parametrize("protocol", ["lvis", pytest.param("lvis-fixed", marks=pytest.mark.slow)])
def test_lvis_takes_a_whole_truth(protocol):
    with pytest.raises(hm.InputError, match=f"{protocol}.*truth="):
        hm.DetectionAccumulator(protocol=protocol)
    with pytest.raises(hm.InputError, match="neg_category_ids"):
        hm.DetectionAccumulator(protocol=protocol, truth=as_coco(SCENE, "box")[0])
    truth, options = as_lvis(SCENE), {"protocol": protocol, "geometry": "mask", "max_detections": 5}
    assert hm.DetectionAccumulator(truth=truth, **options).compute().images == []
    for keys in sorted(SCENE), sorted(SCENE)[2:]:
        scene = {key: SCENE[key] for key in keys}
        expected = hm.evaluate_detection(truth, outputs_of(scene), subset=keys, **options)
        assert figures(in_shards(scene, 0, truth=truth, **options).compute()) == figures(expected)


def test_open_images_is_refused_by_name():
    with pytest.raises(hm.InputError, match=r"openimages.*evaluate_detection"):
        hm.DetectionAccumulator(protocol="openimages")


def test_warnings_point_at_the_callers_line():
    with pytest.warns(hm.InputWarning) as warned:
        fed(SCENE, max_detections=1).compute()
    assert {warning.filename for warning in warned} == {__file__}


def test_a_class_offset_shifts_the_predictions():
    lowered = {
        key: (true, out | {"labels": out["labels"] - 1}) for key, (true, out) in SCENE.items()
    }
    result = fed(lowered, class_offset=1, names=NAMES).compute()
    assert figures(result) == figures(fed(SCENE, names=NAMES).compute())


def test_mappings_pair_by_their_keys():
    state = hm.DetectionAccumulator()
    state.update(targets=targets_of(SCENE), predictions=dict(reversed(outputs_of(SCENE).items())))
    assert state.compute().to_dict() == fed(SCENE).compute().to_dict()


@pytest.mark.slow
def test_the_report_shows_the_images(tmp_path):
    (folder := tmp_path / "images").mkdir()
    scene = {key: (true | {"image_id": f"{key}.png"}, out) for key, (true, out) in SCENE.items()}
    for key in SCENE:
        Image.new("RGB", (WIDTH, HEIGHT), "teal").save(folder / f"{key}.png")
    state = gather(fed(scene, images=folder))
    pages = [tmp_path / "with.html", tmp_path / "without.html"]
    state.compute().to_html(pages[0])
    shutil.rmtree(folder)
    result = state.compute()
    result.to_html(pages[1])
    pictures = [page.read_text("utf-8").count("data:image/") for page in pages]
    assert pictures[0] > pictures[1]
    assert "images-not-found" in codes(result)
    with pytest.raises(hm.InputError, match=f"images.*{folder.name}"):
        hm.DetectionAccumulator(images=folder)


def test_polygons_in_0_to_1_and_objects_without_an_outline():
    square, box = [[0.25, 0.25, 0.75, 0.25, 0.75, 0.75, 0.25, 0.75]], [0.25, 0.25, 0.75, 0.75]
    pixels = np.pad(np.ones((1, 20, 40)), [(0, 0), (10, 10), (20, 20)])
    state = hm.DetectionAccumulator(geometry="mask", box_format="xyxyn", image_size="80x40")
    state.update(
        targets=[{"boxes": [box], "labels": [1], "masks": [mask]} for mask in (square, [])],
        predictions=[{"labels": [1], "scores": [0.9], "masks": pixels}] * 2,
    )
    result = gather(state).compute()
    assert result.outcomes()["iou"].tolist() == [1, 1]
    assert "missing-outline" in codes(result)


def test_masks_are_kept_as_runs():
    pixels = np.zeros((3, 2000, 2000), bool)
    pixels[:, 100:300, 100:300] = True
    objects = {"labels": [1] * 3, "scores": [0.5] * 3, "masks": pixels}
    state = hm.DetectionAccumulator(geometry="mask")
    state.update(targets=[objects], predictions=[objects])
    assert len(pickle.dumps(state)) < 6000


def test_other_masks_on_a_repeated_image_count_once_in_any_order():
    target, output = SCENE[3]
    scene = {1: (target, output), 2: (target, output | {"masks": output["masks"][::-1] * 0})}
    first, second = (fed(scene, keys, geometry="mask").compute() for keys in ([1, 2], [2, 1]))
    assert first.to_dict() == second.to_dict()
    assert "repeated-image" in codes(first)


def test_a_batch_with_other_joints_changes_nothing():
    state = fed(SCENE, [3], geometry="keypoints")
    before = pickle.dumps(state)
    target, output = ({**side, "keypoints": side["keypoints"][:, :5]} for side in SCENE[24])
    with pytest.raises(hm.InputError, match=r"targets\[1\].*5 joints.*17 joints"):
        state.update(targets=[SCENE[31][0], target], predictions=[SCENE[31][1], output])
    with pytest.raises(hm.InputError, match=r"targets.*5 joints"):
        state.merge(fed({24: (target, output)}, geometry="keypoints"))
    assert pickle.dumps(state) == before


def test_the_default_cap_is_the_protocols_own():
    state = gather(hm.DetectionAccumulator(geometry="keypoints"))
    state.merge(hm.DetectionAccumulator(geometry="keypoints", max_detections=20))
    assert state.compute().to_dict()["settings"]["max_detections"] == 20
    assert codes(state.compute()) == []
    with pytest.raises(hm.InputError, match=r"max_detections.*20.*100"):
        state.merge(hm.DetectionAccumulator(geometry="keypoints", max_detections=100))


@pytest.mark.parametrize("geometry", [None, "box"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_version_1_state_merges_with_a_new_one(geometry, order):
    old = pickle.loads((STORED / "detection_small_v1.pickle").read_bytes())
    new = hm.DetectionAccumulator(protocol="voc", names={1: "猫"}, geometry=geometry)
    objects = {"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [0.99]}
    new.update(targets={"b": objects}, predictions={"b": objects})
    first, second = [old, new][::order]
    first.merge(second)
    assert first.compute().summary == {"ap": pytest.approx(2 / 3)}


def test_an_area_of_0_is_the_shapes_own():
    objects = {"boxes": [[0, 0, 100, 100]], "labels": [1], "scores": [0.9]}
    summary = fed({1: (objects | {"area": [0]}, objects)}).compute().summary
    assert summary["ap_large"] == pytest.approx(1)
    assert np.isnan(summary["ap_small"])


@pytest.mark.parametrize(
    ("arguments", "keywords"), [([[], []], {}), ([], {"preds": [], "target": []})]
)
def test_a_call_as_in_torchmetrics_shows_the_right_one(arguments, keywords):
    with pytest.raises(
        hm.InputError, match=r"update\(targets=target, predictions=preds\)"
    ) as refused:
        hm.DetectionAccumulator().update(*arguments, **keywords)
    assert isinstance(refused.value, TypeError)


def test_sigmas_need_keypoints():
    with pytest.raises(hm.InputError, match=r'sigmas.*geometry="keypoints"'):
        hm.DetectionAccumulator(sigmas=0.1, geometry="box")


@pytest.mark.parametrize(
    ("without", "geometry"),
    [([], "keypoints"), (["keypoints"], "mask"), (["keypoints", "masks"], "box")],
)
def test_the_geometry_is_the_first_that_both_sides_have(without, geometry, tmp_path):
    outputs = outputs_of(SCENE, without=without)
    scene = {key: (target, outputs[key]) for key, (target, _) in SCENE.items()}
    expected = fed(scene, geometry=geometry).compute()
    for state in fed(scene), in_shards(scene, 0):
        assert state.compute().to_dict()["settings"]["geometry"] == geometry
        assert figures(state.compute()) == figures(expected)

    path = write(
        tmp_path / "truth.json", json.dumps(as_coco(SCENE, "box")[0], default=bytes.decode)
    )
    idle, busy = (pickle.loads(pickle.dumps(hm.DetectionAccumulator(truth=path))) for _ in range(2))
    busy.update(predictions=outputs)
    path.unlink()
    idle.merge(pickle.loads(pickle.dumps(busy)))
    assert idle.compute().summary == pytest.approx(expected.summary, nan_ok=True)


@pytest.mark.parametrize("without", [["keypoints"], ["keypoints", "masks"]])
def test_a_model_that_finds_nothing_at_first_is_scored_as_what_it_turns_out_to_be(without):
    outputs = outputs_of(SCENE, without=without)
    outputs |= {key: {} for key in list(SCENE)[:3]}
    scene = {
        key: ({name: target[name] for name in target if name != "keypoints"}, outputs[key])
        for key, (target, _) in SCENE.items()
    }
    state = hm.DetectionAccumulator()
    for target, output in scene.values():
        state.update(targets=[target], predictions=[output])
        state.compute()
    geometry = "box" if "masks" in without else "mask"
    assert figures(state.compute()) == figures(fed(scene, geometry=geometry).compute())
    assert decided(state.compute()).get("geometry", "box") == geometry


def test_a_refused_batch_does_not_change_the_geometry():
    state, (target, output) = fed(SCENE), SCENE[3]
    before = state.compute().to_dict()
    with pytest.raises(hm.InputError, match="twice"):
        state.update(
            targets=[target | {"labels": target["labels"] + 1}],
            predictions=[{name: output[name] for name in ("boxes", "labels", "scores")}],
        )
    assert state.compute().to_dict() == before
