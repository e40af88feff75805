"""A cluster scores every geometry as one machine does."""

import numpy as np
import pytest

import hitmiss as hm
from tests.distributed.cluster.helpers import CORNERS, as_frames, check, codes, on_dask
from tests.distributed.helpers import random_images

TRUTH, FOUND = as_frames(random_images(0, images=40))


def corners_of(frame, lean=0):
    """Each box's four corners, with its top moved sideways."""
    shift = np.array([lean, 0, lean, 0, 0, 0, 0, 0])
    return frame[CORNERS].to_numpy()[:, [0, 1, 2, 1, 2, 3, 0, 3]] + shift


def with_corners(frame, lean=0):
    names = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
    return frame.assign(**dict(zip(names, corners_of(frame, lean).T, strict=True)))


def with_masks(frame, lean):
    return frame.assign(segmentation=[[ring[:6].tolist()] for ring in corners_of(frame, lean)])


def with_joints(frame, lean):
    joints = np.dstack([corners_of(frame, lean).reshape(-1, 4, 2), np.full((len(frame), 4), 2)])
    return frame.assign(keypoints=joints.reshape(-1, 12).tolist())


def shaped(geometry):
    add = {"mask": with_masks, "rotated": with_corners, "keypoints": with_joints}[geometry]
    sides = add(TRUTH, 0), add(FOUND, 4)
    # A row without a box only lists its image.
    for column in {"segmentation", "keypoints"} & set(sides[0].columns):
        sides[0][column] = sides[0][column].where(sides[0]["xmin"].notna(), None)
    return sides


def last_row_turned(column):
    return FOUND.assign(**{column: 30.0 * (np.arange(len(FOUND)) == len(FOUND) - 1)})


@pytest.mark.parametrize(
    ("geometry", "options"),
    [
        ("mask", {}),
        ("mask", {"protocol": "voc"}),
        ("rotated", {}),
        ("rotated", {"protocol": "dota"}),
        ("keypoints", {"allow": "other-skeleton"}),
        ("keypoints", {"sigmas": 0.1}),
    ],
)
def test_each_geometry_equals_one_machine_to_the_bit(geometry, options):
    sides = shaped(geometry)
    result = check(*sides, geometry=geometry, **options)
    assert 0 < result.summary["ap"] != hm.evaluate_detection(*sides, geometry="box").summary["ap"]


@pytest.mark.parametrize("geometry", ["mask", "rotated", "keypoints"])
def test_no_predictions(geometry):
    truth, found = shaped(geometry)
    result = on_dask(truth, found.iloc[:0], geometry=geometry, allow="other-skeleton")
    assert (result.summary["ap"], result.confusion().micro.tp) == (0, 0)
    assert "ap" in result.to_dict()["summary"]


def test_run_lengths_beside_polygons_and_objects_without_an_outline():
    truth, found = (side.assign(image_width=200, image_height=200) for side in shaped("mask"))
    masks = found["segmentation"].tolist()
    masks[3], masks[-1] = {"size": [200, 200], "counts": [4000, 6000, 30000]}, None
    result = check(truth, found.assign(segmentation=masks), geometry="mask")
    assert "missing-outline" in codes(result)


def test_a_broken_mask_is_named():
    truth, found = shaped("mask")
    masks = [*found["segmentation"][:-1], [[1, 2, 3]]]
    with pytest.raises(hm.InputError, match=f"partition 2, row {len(found) // 3 - 1}.*3 coord"):
        on_dask(truth, found.assign(segmentation=masks), geometry="mask")


@pytest.mark.parametrize("geometry", [None, "box", "rotated"])
def test_one_turned_box_makes_the_whole_table_rotated(geometry):
    check(TRUTH, last_row_turned("degrees"), geometry=geometry)


@pytest.mark.parametrize(
    "predictions",
    [with_corners(FOUND), last_row_turned("angle"), FOUND.assign(keypoints="[1, 2, 2]")],
)
def test_upright_boxes_beside_other_shapes(predictions):
    for geometry in None, "box":
        check(TRUTH, predictions, rows_per_task=200, geometry=geometry, allow="angle-format")


def test_a_table_without_classes():
    classless = TRUTH[["image", *CORNERS]]
    assert check(classless, FOUND.assign(label="cat")).labels == ["cat"]
    check(classless, FOUND, class_agnostic=True)


@pytest.mark.parametrize(
    ("geometry", "folder", "results", "ap"),
    [
        ("mask", "coco-100", "simulated_masks.json", 0.320),
        ("keypoints", "keypoints-coco250", "results_a.json", 0.215),
    ],
)
def test_public_data(data, geometry, folder, results, ap):
    truth = hm.read_truth(data / folder / "truth.json", geometry=geometry).to_pandas()
    found = hm.read_predictions(data / folder / results, geometry=geometry).to_pandas()
    truth.attrs = found.attrs = {}
    # A table can declare only the classes and images that have objects.
    truth, found = truth.drop(columns="class_name"), found[found["image"].isin(truth["image_id"])]
    result = check(truth, found, 1500, geometry=geometry, score=0.25)
    assert result.summary["ap"] == pytest.approx(ap, abs=0.01)
