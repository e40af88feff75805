"""NMS before scoring, against plain loops and pycocotools."""

import json
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import hitmiss as hm
from hitmiss.detection import nms
from hitmiss.geometry.keypoints import COCO_SIGMAS
from tests.detection import oracle, shape_oracle, test_keypoints, test_masks
from tests.detection.helpers import mentions, seeds
from tests.detection.memory.helpers import as_boxes, outputs_of, random_scene, targets_of


def plain_nms(items, limit, overlap, group, score):
    kept = []
    for row in sorted(range(len(items)), key=lambda row: -score(items[row])):
        rivals = [items[other] for other in kept if group(items[other]) == group(items[row])]
        if not any(overlap(items[row], rival) > limit for rival in rivals):
            kept.append(row)
    return [items[row] for row in sorted(kept)]


def filtered(sample, limit):
    def overlap(found, kept):
        return oracle.overlap(found, kept, "coco")

    kept = plain_nms(sample.predictions, limit, overlap, lambda box: box[:2], lambda box: box.score)
    return sample._replace(predictions=kept)


def filtered_records(records, limit, overlap):
    def group(record):
        return record["image_id"], record["category_id"]

    return plain_nms(records, limit, overlap, group, lambda record: record["score"])


def crowded(**options):
    return oracle.random_sample(3, heap=40).evaluate(**options)


@pytest.mark.parametrize("seed", seeds(60, 8))
def test_boxes_equal_pycocotools_after_a_plain_loop(seed, monkeypatch):
    monkeypatch.setattr(nms, "_BLOCK_ROWS", [7, 1000][seed % 2])
    sample, limit = oracle.random_sample(seed, heap=30), [0.25, 0.5, 0.7][seed % 3]
    kept, result = filtered(sample, limit), sample.evaluate(nms=limit)
    expected = oracle.run_pycocotools(*oracle.coco_documents(kept)).stats
    assert oracle.as_stats(result) == pytest.approx(expected.tolist(), abs=1e-12)
    assert result.to_dict()["inputs"]["predictions"] == len(kept.predictions)
    assert len(kept.predictions) < len(sample.predictions)


@pytest.mark.parametrize("seed", seeds(6, 1))
def test_masks_equal_pycocotools_after_a_plain_loop(seed, tmp_path):
    from pycocotools import mask

    def overlap(found, kept):
        return mask.iou([found["segmentation"]], [kept["segmentation"]], [0])[0, 0]

    truth, records = test_masks.random_documents(seed, False)
    kept = filtered_records(records, 0.2, overlap)
    assert len(kept) < len(records)
    result = shape_oracle.evaluate(tmp_path, truth, records, geometry="mask", nms=0.2)
    expected = shape_oracle.pycocotools_stats(truth, kept, "segm")
    assert oracle.as_stats(result) == pytest.approx(expected, abs=1e-12)
    assert result.to_dict()["inputs"]["predictions"] == len(kept)
    boundaries = shape_oracle.evaluate(tmp_path, truth, records, geometry="boundary", nms=0.2)
    assert boundaries.to_dict()["inputs"]["predictions"] == len(kept)


@pytest.mark.parametrize("seed", seeds(6, 1))
def test_poses_equal_pycocotools_after_a_plain_loop(seed, tmp_path):
    def overlap(found, kept):
        ours, theirs = (np.reshape(each["keypoints"], (-1, 3)) for each in (found, kept))
        is_given = (theirs[:, 2] > 0) | (not theirs[:, 2].any())
        spread = 2 * (np.ptp(theirs[is_given, :2], axis=0).prod() + 2.0**-52)
        squares = ((ours - theirs)[:, :2] ** 2).sum(axis=1)
        alike = np.exp(-squares / spread / (2 * np.array(COCO_SIGMAS)) ** 2)
        return alike[is_given].mean()

    truth, records = test_keypoints.random_documents(seed, 17, False)
    for record in records[::3]:
        record["keypoints"][2::3] = [0] * 17
    for record in records[1::3]:
        record["keypoints"][:9] = [0] * 9
    kept = filtered_records(records, 0.1, overlap)
    assert len(kept) < len(records)
    result = shape_oracle.evaluate(tmp_path, truth, records, geometry="keypoints", nms=0.1)
    expected = shape_oracle.pycocotools_stats(truth, kept, "keypoints")
    assert oracle.as_stats(result) == pytest.approx(expected, abs=1e-12)
    assert result.to_dict()["inputs"]["predictions"] == len(kept)


def test_rotated_boxes_overlap_as_they_are_turned():
    """The two diagonals have one upright box around them."""
    rows = [[50, 50, 80, 10, angle] for angle in (45, -45, 46)]
    found = {"images": [1] * 3, "labels": [1] * 3, "boxes": rows, "box_format": "xywhd"}
    truth = hm.Boxes(images=[1, 1], labels=[1, 1], boxes=rows[:2], box_format="xywhd")
    result = hm.evaluate_detection(truth, hm.Boxes(**found, scores=[0.9, 0.8, 0.7]), nms=0.5)
    assert sorted(result.outcomes()["score"]) == [0.8, 0.9]


def test_a_dropped_prediction_drops_no_other():
    rows = [[3 * step, 0, 3 * step + 10, 10] for step in range(9)]
    truth = hm.Boxes(images=[1] * 5, labels=[1] * 5, boxes=rows[::2])
    found = hm.Boxes(images=[1] * 9, labels=[1] * 9, boxes=rows, scores=[0.5] * 9)
    assert set(hm.evaluate_detection(truth, found, nms=0.5).outcomes()["iou"]) == {1}


def test_best_scores_at_the_trial_with_the_best_ap():
    result = crowded(nms="best")
    trials = result.nms_trials()
    for row in trials:
        alone = crowded(nms=row["nms"])
        assert (row["ap"], row["best_f1"]) == (alone.summary["ap"], alone.curve().f1.max())
        assert row["predictions"] == alone.to_dict()["inputs"]["predictions"]
    assert result.nms == max(trials, key=lambda row: (row["ap"], row["nms"]))["nms"]
    assert result.summary["ap"] == trials["ap"].max() > trials["ap"].min()
    assert trials["ap"][-1] == crowded().summary["ap"]
    assert crowded().nms is None


@pytest.mark.slow
def test_the_trials_are_in_every_report():
    result = pickle.loads(pickle.dumps(crowded(nms="best"))).at(0.5)
    trials = result.nms_trials()
    document = json.loads(json.dumps(result.to_dict()))
    assert document["nms_trials"] == list(trials)
    assert document["settings"]["decided"]["best_nms"] == result.nms
    assert mentions(str(result), f"={result.nms:g}", f"{trials['ap'][0]:.4f}")
    lines = result.plot(Figure().add_subplot(), kind="nms").lines
    assert [list(line.get_ydata()) for line in lines] == [
        list(trials[key]) for key in ("ap", "best_f1")
    ]
    part = next(iter(result.group_by(lambda image: image % 2).values()))
    assert part.nms == result.nms
    with pytest.raises(hm.InputError, match="nms"):
        part.nms_trials()


@pytest.mark.parametrize("value", [0.1, "best"])
def test_an_accumulator_equals_the_function(value):
    scene = random_scene(0, images=6)
    state = hm.DetectionAccumulator(nms=value, geometry="box")
    assert state.compute().nms in (value, 1)
    state.update(targets=targets_of(scene), predictions=outputs_of(scene))
    result = pickle.loads(pickle.dumps(state)).compute()
    sides = as_boxes(targets_of(scene)), as_boxes(outputs_of(scene))
    expected = hm.evaluate_detection(*sides, nms=value, geometry="box")
    assert (result.nms, result.summary["ap"]) == (expected.nms, expected.summary["ap"])


def test_a_model_is_compared_with_itself_after_nms():
    comparison = hm.compare(crowded(), crowded(nms=0.35), resamples=20)
    assert mentions(str(comparison), "NMS", 0.35)


@pytest.mark.parametrize("value", [0, 50, -1, True, "soft", float("nan"), [0.5]])
def test_a_bad_value_is_refused(value):
    with pytest.raises(hm.InputError, match="nms"):
        crowded(nms=value)


def test_too_many_overlaps_are_refused():
    box = {"images": [1] * 2500, "labels": [1] * 2500, "boxes": [[0, 0, 9, 9]] * 2500}
    truth = hm.Boxes(images=[1], labels=[1], boxes=[[0, 0, 9, 9]])
    with pytest.raises(hm.InputError, match="nms"):
        hm.evaluate_detection(truth, hm.Boxes(**box, scores=[0.5] * 2500), nms=0.5)
