from dataclasses import replace

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.geometry.keypoints import Keypoints
from hitmiss.geometry.rle import encode
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Search
from tests.detection.helpers import seeds
from tests.detection.oracle import as_stats
from tests.detection.shape_oracle import (
    assert_matrix_identities,
    document,
    evaluate,
    pycocotools_stats,
)


def random_documents(seed, joints, with_boxes):
    """With crowds, people that have no labelled joint, and more than 20 results on an image."""
    rng = np.random.default_rng(seed)
    annotations, results = [], []
    for _ in range(16):
        place = {
            "image_id": int(rng.choice([1, 1, 1, 5])),
            "category_id": int(rng.choice([1, 1, 2])),
        }
        corner, size = rng.random(2) * 200, rng.uniform(20, 200, 2)
        points = corner + rng.random((joints, 2)) * size
        visibility = rng.integers(3, size=joints) * (rng.random() > 0.2)
        annotations.append(
            place
            | {
                "bbox": [*corner, *size],
                "area": size.prod() / 2,
                "iscrowd": int(rng.random() < 0.1),
            }
            | {"keypoints": np.column_stack([points, visibility]).ravel().tolist()}
            | {"num_keypoints": int(np.count_nonzero(visibility))}
        )
        for _ in range(rng.integers(7)):
            moved = points + rng.normal(0, size.mean() * rng.choice([0.02, 0.06, 1]), points.shape)
            pose = np.column_stack([moved, np.zeros(joints)]).ravel().tolist()
            box = {"bbox": [*corner, *size * rng.random()]} if with_boxes else {}
            results.append(place | box | {"keypoints": pose, "score": rng.integers(1, 9) / 9})
    return document({1: (400, 400), 5: (400, 400)}, annotations), results


@pytest.mark.parametrize("seed", seeds(24, quick=4))
def test_figures_equal_pycocotools(tmp_path, seed):
    sigmas = [0.03, 0.1, 0.07] if seed % 3 == 0 else None
    truth, results = random_documents(seed, 3 if sigmas else 17, with_boxes=seed % 2)
    result = evaluate(tmp_path, truth, results, geometry="keypoints", sigmas=sigmas)
    params = {"kpt_oks_sigmas": np.array(sigmas)} if sigmas else {}
    expected = pycocotools_stats(truth, results, "keypoints", **params)
    assert as_stats(result) == pytest.approx(expected, abs=1e-12)
    assert_matrix_identities(result)


def test_results_with_masks_and_no_boxes_are_sized_by_their_masks(tmp_path):
    truth, results = random_documents(1, 17, with_boxes=False)
    for result in results:
        result["segmentation"] = {
            "size": [400, 400],
            "counts": encode(np.array([0, 2000, 158_000])),
        }
    expected = pycocotools_stats(truth, results, "keypoints")
    assert as_stats(evaluate(tmp_path, truth, results, geometry="keypoints")) == pytest.approx(
        expected
    )


def poses(points, **more):
    return hm.Boxes(images=[1], labels=[1], boxes=[[0, 0, 100, 100]], keypoints=[points], **more)


def test_without_an_area_the_body_is_part_of_its_box_and_sigma_is_shared():
    found = poses([[10, 40], [50, 50]], scores=[0.9])
    result = hm.evaluate_detection(
        poses([[10, 10], [50, 50]]), found, geometry="keypoints", sigmas=0.5
    )
    off = np.exp(-(30**2) / (2 * 0.5) ** 2 / 5300 / 2)
    assert result.outcomes()["iou"] == pytest.approx([(off + 1) / 2])
    assert not result.warnings
    settings = result.to_dict()["settings"]
    assert (settings["sigmas"], settings["max_detections"]) == ([0.5, 0.5], 20)
    assert list(result.summary)[3:8] == ["ap_medium", "ap_large", "ar", "ar50", "ar75"]


def test_a_cap_of_100_can_be_asked_for():
    sides = poses([[1, 1]]), poses([[1, 1]], scores=[0.9])
    result = hm.evaluate_detection(*sides, geometry="keypoints", sigmas=0.1, max_detections=100)
    assert result.to_dict()["settings"]["max_detections"] == 100


@pytest.mark.parametrize(
    ("found", "options", "message"),
    [
        ([[1, 1]] * 3, {}, "index 0.*3 joints.*index 0.* 2"),
        ([[1, 1]] * 2, {"sigmas": "0.1,0.2,0.3"}, "sigmas.* 3 .*2 joints"),
        ([[1, 1]] * 2, {"sigmas": 0}, "sigmas.* 0"),
        ([[1, 1]] * 2, {"protocol": "voc"}, "voc.*keypoints.*coco"),
        ([[1, 1]] * 2, {"sigmas": 0.1, "geometry": "box"}, 'sigmas.*geometry="keypoints"'),
    ],
)
def test_refusals(found, options, message):
    with pytest.raises(hm.InputError, match=message):
        hm.evaluate_detection(
            poses([[1, 1]] * 2), poses(found, scores=[1]), **{"geometry": "keypoints", **options}
        )


@pytest.mark.parametrize(("numbers", "cause"), [(50, "50"), (48, "51"), (0, "51")])
def test_a_pose_of_another_length_names_its_record(tmp_path, numbers, cause):
    truth, results = random_documents(0, 17, with_boxes=False)
    results[4]["keypoints"] = [1] * numbers
    with pytest.raises(hm.InputError, match=f"record 5: .*{cause}"):
        evaluate(tmp_path, truth, results, geometry="keypoints")


def test_each_joints_similarity_covers_the_hits_that_have_it_labelled(tmp_path, cli):
    record = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 50], "area": 2500}
    truth = document({1: (99, 99)}, [record | {"keypoints": [9, 9, 2, 20, 20, 1, 0, 0, 0]}])
    truth["categories"][0] |= {"keypoints": ["head", "tail", "paw"], "skeleton": [[1, 2]]}
    results = [record | {"keypoints": [9, 9, 1, 20, 30, 1, 7, 7, 1], "score": 0.6}]
    result = evaluate(tmp_path, truth, results, geometry="keypoints", sigmas=0.1)
    assert result.joints().to_dict() == {
        "joint": ["head", "tail", "paw"],
        "count": [1, 1, 0],
        "similarity": pytest.approx([1, np.exp(-100 / 0.04 / 2500 / 2), np.nan], nan_ok=True),
    }
    assert result.joints(score=0.7)["count"].tolist() == [0, 0, 0]
    paths = tmp_path / "truth.json", tmp_path / "results.json"
    run = cli(
        "detection", *paths, "--geometry", "keypoints", "--sigmas", "0.1", "--csv", tmp_path / "csv"
    )
    assert run.out.index("tail") < run.out.index("head") < run.out.index("paw")
    assert "tail" in (tmp_path / "csv" / "joints.csv").read_text("utf-8-sig")
    with pytest.raises(hm.InputError, match='geometry="keypoints"'):
        evaluate(tmp_path, truth, results, geometry="box").joints()


@pytest.mark.parametrize("min_iou", [0, 1e-9, 0.1, 0.5, 0.95])
@pytest.mark.parametrize("joints", [1, 3])
def test_the_search_skips_no_pair_that_is_similar_enough(joints, min_iou):
    rng = np.random.default_rng(joints)

    def poses(count):
        points = rng.random((count, 1, 2)) * 300 + rng.normal(0, 5, (count, joints, 2))
        return Keypoints.of(np.dstack([points, rng.integers(2, size=(count, joints))]))

    found, true = poses(300), replace(poses(60), sigmas=(0.3, 0.02, 0.1)[:joints])
    areas = np.append(0, 10 ** rng.uniform(0, 5, 59))
    search = Search(np.zeros(300, int), np.zeros(60, int), areas, min_iou)
    every = found._measure(true, areas, tuple(np.indices((300, 60)).reshape(2, -1)))
    wanted = every.take(every.iou >= min_iou)
    assert len(wanted.iou) > 20
    assert sorted(zip(*overlapping_pairs(found, true, search), strict=True)) == sorted(
        zip(*wanted, strict=True)
    )


def test_a_stored_state_of_another_skeleton_keeps_its_sigmas():
    state = hm.DetectionAccumulator(geometry="keypoints")
    pose = {"boxes": [[0, 0, 100, 100]], "labels": [1], "keypoints": [[[10, 10]] * 4]}
    state.update(targets=[pose], predictions=[pose | {"scores": [0.9]}])
    earlier = {"version": 2, "chosen_geometry": "keypoints", "image_folder": None}
    state.__setstate__(state.__getstate__() | earlier)
    result = state.compute()
    assert (result.to_dict()["settings"]["sigmas"], list(result.warnings)) == ([0.25] * 4, [])
