"""Sets that are larger than the sample, with what is rare on an image that it does not hold."""

import json

import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback

import hitmiss as hm
from hitmiss.distributed import evaluate_detection
from tests.distributed.cluster.helpers import check, codes, on_dask, partitioned

IMAGES, RARE = 4000, 54_321


@pytest.fixture(scope="module")
def frames():
    """Five objects and twenty predictions on each image."""
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.uniform(20, 200, (5 * IMAGES, 4)), columns=list("xywh"))
    truth = truth.assign(image=truth.index // 5, label=rng.choice(["cat", "dog"], len(truth)))
    found = pd.concat([truth] * 4, ignore_index=True)
    errors = rng.normal(0, 15, len(found))
    scores = (1 / (1 + np.abs(errors) * rng.random(len(found)))).round(2)
    return truth, found.assign(x=found["x"] + errors, score=scores)


def changed(frame, column, value, usual=None):
    others = frame[column] if usual is None else usual
    return frame.assign(**{column: np.where(frame.index == RARE, value, others)})


@pytest.mark.parametrize("change", [("label", "Cat"), ("w", -1)], ids=str)
def test_one_odd_row_counts_and_is_noticed(frames, change):
    assert check(frames[0], changed(frames[1], *change), 30_000).warnings


def test_one_score_on_another_scale_needs_a_threshold(frames):
    found = changed(frames[1], "score", 7)
    with pytest.raises(hm.InputError, match="score="):
        on_dask(frames[0], found, 30_000)
    check(frames[0], found, 30_000, score=0.25)


def test_one_turned_box_is_named_as_on_one_machine(frames):
    result = check(frames[0], changed(frames[1], "degrees", 30, 0), 30_000)
    assert "rotated" in json.dumps(result.to_dict()["settings"])


def test_one_image_of_unknown_size_leaves_every_part_in_0_to_1(frames):
    truth, found = (side.assign(**(side[list("xywh")] / 500)) for side in frames)
    size = np.where(truth["image"] == 2345, np.nan, 500 + truth["image"] % 3)
    sized = truth.assign(image_width=size, image_height=size)
    result = check(sized, found, 30_000, truth_boxes="xywhn", pred_boxes="xywhn")
    assert np.isnan(result.summary["ap_small"])


def test_one_other_class_is_too_many_for_a_truth_without_classes(frames):
    with pytest.raises(hm.InputError, match="'cat', 'owl'"):
        on_dask(frames[0].drop(columns="label"), changed(frames[1], "label", "owl", "cat"))


def test_a_run_that_stopped_early_is_judged_on_the_sample(frames):
    truth, found = frames
    found, code = found[found["image"] < IMAGES // 3], "images-without-predictions"
    with pytest.raises(hm.InputError, match=code):
        on_dask(truth, found, 30_000)
    assert codes(check(truth, found, 30_000, allow=code)) == [code]


@pytest.mark.parametrize("score", [None, 1.0])
def test_no_task_holds_much_more_than_its_rows(frames, score):
    truth, found = (side.assign(label="cat") for side in frames)
    found, sizes = found if score is None else found.assign(score=score), []

    def measure(_key, output, *_state):
        is_frame = isinstance(output, pd.DataFrame)
        sizes.append(len(output) if is_frame else 0)

    with Callback(posttask=measure):
        evaluate_detection(partitioned(truth, 2), partitioned(found, 8), rows_per_task=10_000)
    assert 10_000 <= max(sizes) <= 20_000
