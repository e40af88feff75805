"""`CocoEvaluator` against what the original hands to pycocotools."""

import copy
import pickle

import numpy as np
import pytest
from pycocotools.cocoeval import COCOeval

import hitmiss as hm
from hitmiss.compat import CocoEvaluator
from tests.compat.helpers import finished
from tests.detection.helpers import seeds
from tests.detection.memory.helpers import (
    IOU_TYPES,
    as_coco,
    coco_of,
    codes,
    outputs_of,
    random_scene,
)

SCENE = random_scene(0)
CHANGES = [
    {},
    {"useCats": 0, "maxDets": [1, 3, 20, 100]},
    {"catIds": [5, 1], "iouThrs": np.array([0.5, 0.6]), "kpt_oks_sigmas": np.full(17, 0.04)},
]


def new_evaluator(*kinds, scene=SCENE):
    return CocoEvaluator(coco_of(as_coco(scene, "box")[0]), kinds)


def reference(scene, keys, geometry, changes):
    truth, results = as_coco(scene, geometry)
    results = [result for result in results if result["image_id"] in keys]
    for result in results if geometry == "box" else ():
        # The original subtracts the corners in float32.
        result["bbox"] = np.float32(result["bbox"]).tolist()
    true = coco_of(truth)
    run = COCOeval(true, true.loadRes(results), IOU_TYPES[geometry])
    vars(run.params).update(copy.deepcopy(changes), imgIds=list(keys))
    run.evaluate()
    run.accumulate()
    return run


@pytest.mark.parametrize("seed", seeds(9, quick=3))
def test_stats_arrays_and_lines_equal_the_originals(seed, capsys):
    changes, convert = (
        CHANGES[seed % 3],
        np.array if seed < 3 else pytest.importorskip("torch").tensor,
    )
    scene, rng = random_scene(seed), np.random.default_rng(seed)
    for _, output in scene.values():
        output["boxes"] += rng.random(output["boxes"].shape, np.float32)
    keys = list(scene)[seed % 2 :]
    # Without categories, pycocotools compares no poses at all.
    geometries = [name for name in IOU_TYPES if name != "keypoints" or "useCats" not in changes]
    evaluator = new_evaluator(*map(IOU_TYPES.get, geometries), scene=scene)
    for run in evaluator.coco_eval.values():
        vars(run.params).update(copy.deepcopy(changes))
    for batch in keys[:4], keys[4:], keys[:1]:
        outputs = {key: scene[key][1].items() for key in batch}
        evaluator.update({key: {n: convert(v) for n, v in outputs[key]} for key in batch})
    expected = {IOU_TYPES[name]: reference(scene, keys, name, changes) for name in geometries}
    capsys.readouterr()
    for kind, run in expected.items():
        print(f"IoU metric: {kind}")
        run.summarize()
    lines = capsys.readouterr().out
    for kind, run in finished(evaluator).coco_eval.items():
        assert run.stats.tolist() == expected[kind].stats.tolist()
        for name in "precision", "recall", "scores":
            np.testing.assert_array_equal(run.eval[name], expected[kind].eval[name])
    assert capsys.readouterr().out == lines
    assert ("images-not-seen" in codes(evaluator.result)) == bool(seed % 2)


def test_sides_are_subtracted_in_the_models_precision():
    box = np.float32([[0.1, 0, 100.2, 8]])
    width = float(box[0, 2] - box[0, 0])
    assert width != float(box[0, 2]) - float(box[0, 0])
    true = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [float(box[0, 0]), 0, width, 8]}
    truth = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [true]}
    evaluator = CocoEvaluator(coco_of(truth), ["bbox"])
    evaluator.update({1: {"boxes": box, "labels": [1], "scores": [0.9]}})
    assert evaluator.result.outcomes()["iou"].tolist() == [1]


def test_the_result_follows_later_batches_and_eval_can_be_saved():
    evaluator, outputs = new_evaluator("segm", "bbox"), outputs_of(SCENE)
    evaluator.update({3: outputs.pop(3), 17: {}})
    assert finished(evaluator).result.images == [3, 17]
    evaluator.update(outputs)
    expected = hm.evaluate_detection(*as_coco(SCENE, "mask"), geometry="mask")
    assert (
        finished(evaluator).result.confusion().counts.tolist()
        == expected.confusion().counts.tolist()
    )
    assert evaluator.coco_eval["segm"].stats[0] == expected.summary["ap"]
    assert pickle.loads(pickle.dumps(evaluator.coco_eval["bbox"].eval))["counts"][2] == 3


@pytest.mark.parametrize("kind", IOU_TYPES.values())
@pytest.mark.parametrize(("keys", "ap"), [([], -1), (list(SCENE), 0)])
def test_no_images_and_no_predictions(kind, keys, ap):
    evaluator = new_evaluator(kind)
    evaluator.update({key: {} for key in keys})
    assert finished(evaluator).coco_eval[kind].stats[0] == ap


def test_other_outputs_for_a_repeated_image_are_told_of():
    evaluator, output = new_evaluator("bbox"), SCENE[3][1]
    evaluator.update({3: output})
    evaluator.update({3: output | {"scores": output["scores"] / 2}})
    assert "repeated-image" in codes(evaluator.result)


@pytest.mark.parametrize(
    ("kind", "batch", "message"),
    [
        ("bbox", [SCENE[3][1]], "update.*dict"),
        ("bbox", {4: {}}, "id 4"),
        ("bbox", {3: SCENE[3][1] | {"boxes": np.zeros((2, 5))}}, r"\(N, 4\)"),
        ("segm", {3: outputs_of(SCENE, without=["masks"])[3]}, "'masks'"),
        ("segm", {3: SCENE[3][1] | {"masks": SCENE[3][1]["masks"][..., :9]}}, "9x120.*160x120"),
    ],
)
def test_a_bad_first_batch_is_refused_at_once(kind, batch, message):
    with pytest.raises(hm.InputError, match=message):
        new_evaluator(kind).update(batch)


@pytest.mark.parametrize("kinds", ["bbox", [], ["boxes"]])
def test_bad_iou_types(kinds):
    with pytest.raises(hm.InputError, match=r"iou_?[tT]ype"):
        CocoEvaluator(coco_of(as_coco(SCENE, "box")[0]), kinds)
