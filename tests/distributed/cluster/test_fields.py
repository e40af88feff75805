"""A cluster reads a table's columns as one machine does, or says that it cannot."""

import pytest

import hitmiss as hm
from hitmiss.distributed import evaluate_detection
from tests.distributed.cluster.helpers import as_frames, assert_same, partitioned
from tests.distributed.helpers import random_images


@pytest.fixture
def frames():
    return as_frames(random_images(0, images=10))


def on_dask(*sides, **options):
    return evaluate_detection(*(partitioned(side, 2) for side in sides), **options)


def test_told_fields_and_an_unused_angle(frames):
    sides = frames[0].assign(angle=30), frames[1].rename(columns={"score": "p"})
    result = on_dask(*sides, pred_fields="score=p")
    assert_same(result, hm.evaluate_detection(*sides, pred_fields="score=p"))
    assert "geometry" in [warning.code for warning in result.warnings]


def test_rotated_boxes_and_tables_without_a_class_are_refused(frames):
    truth, predictions = frames
    classless = truth[["image", "xmin", "ymin", "xmax", "ymax"]]
    for table in truth.assign(degrees=30), classless:
        with pytest.raises(hm.InputError, match="need a single machine"):
            on_dask(table, predictions)
