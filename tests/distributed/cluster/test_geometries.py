"""A cluster scores upright boxes, and says so whenever it is given more."""

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.distributed import evaluate_detection
from tests.distributed.cluster.helpers import CORNERS, as_frames, assert_same, partitioned
from tests.distributed.helpers import PROTOCOLS, random_images

TRUTH, FOUND = as_frames(random_images(0, images=20))


def on_dask(truth=TRUTH, predictions=FOUND, **options):
    sides = partitioned(truth, 2), partitioned(predictions, 3)
    return evaluate_detection(*sides, rows_per_task=60, **options)


def codes(result):
    return [warning.code for warning in result.warnings]


def with_corners(frame):
    names = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
    values = frame[CORNERS].to_numpy()[:, [0, 1, 2, 1, 2, 3, 0, 3]]
    return frame.assign(**dict(zip(names, values.T, strict=True)))


def last_row_turned(column):
    return FOUND.assign(**{column: 30.0 * (np.arange(len(FOUND)) == len(FOUND) - 1)})


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        *(("geometry", name) for name in ("mask", "rotated", "keypoints")),
        *(("protocol", name) for name in ("dota", "lvis", "lvis-fixed", "openimages")),
        ("pred_boxes", "xywhr"),
    ],
)
def test_what_needs_a_single_machine_is_refused_by_name(keyword, value):
    with pytest.raises(hm.InputError, match=f'{keyword}="{value}" needs a single machine'):
        evaluate_detection("no truth", "no predictions", **{keyword: value})


@pytest.mark.parametrize("geometry", [None, "box"])
@pytest.mark.parametrize(
    "predictions", [with_corners(FOUND).drop(columns=CORNERS), last_row_turned("degrees")]
)
def test_rotated_boxes_in_any_partition_are_refused(predictions, geometry):
    with pytest.raises(hm.InputError, match=r"Rotated boxes.*need a single machine"):
        on_dask(predictions=predictions, geometry=geometry)


@pytest.mark.parametrize(
    "predictions",
    [with_corners(FOUND), last_row_turned("angle"), FOUND.assign(keypoints="[1, 2, 2]")],
)
def test_upright_boxes_beside_other_shapes_are_scored_with_a_warning(predictions):
    assert "geometry" in codes(on_dask(predictions=predictions))
    for geometry in None, "box":
        single = hm.evaluate_detection(TRUTH, predictions, geometry=geometry)
        assert_same(on_dask(predictions=predictions, geometry=geometry), single)


def test_open_images_groups_are_told_of():
    names = {"image": "ImageID", "label": "LabelName", "iscrowd": "IsGroupOf"}
    truth = TRUTH.rename(columns=names)
    assert "protocol" in codes(on_dask(truth, truth_boxes="xyxy"))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_minimum_size_equals_one_machine(protocol):
    options = {"protocol": protocol, "min_size": 40}
    result = on_dask(**options)
    assert_same(result, hm.evaluate_detection(TRUTH, FOUND, **options))
    assert result.summary["ap"] != on_dask(protocol=protocol).summary["ap"]
