import math

import pytest

import hitmiss as hm
from tests.detection import oracle
from tests.detection.shape_oracle import assert_matrix_identities


@pytest.mark.parametrize("seed", range(15))
def test_96_pixels_gives_pycocotools_ap_large(seed):
    sample = oracle.random_sample(seed)
    stats = oracle.run_pycocotools(*oracle.coco_documents(sample)).stats
    result = sample.evaluate(min_size=96)
    ours = dict(zip(result.summary, oracle.as_stats(result), strict=True))
    assert (ours["ap"], ours["ap_large"], ours["ar"]) == (stats[5], stats[5], stats[11])
    assert math.isnan(result.summary["ap_small"])
    assert_matrix_identities(result)


@pytest.mark.parametrize("seed", range(15))
def test_under_voc_it_equals_the_same_data_edited_by_hand(seed):
    sample, side = oracle.random_sample(seed, distinct_scores=True), 40
    marked = [box._replace(difficult=box.area < side**2) for box in sample.truths]
    outcomes = oracle.match(sample._replace(truths=marked), "voc", 0.5)
    kept = [box for box, row in outcomes if row != "false" or box.xywh[2] * box.xywh[3] >= side**2]
    edited = sample._replace(truths=marked, predictions=kept).evaluate(protocol="voc")
    result = sample.evaluate(protocol="voc", min_size=side)
    assert oracle.as_stats(result) == oracle.as_stats(edited)
    assert oracle.cells_of(result.confusion()) == oracle.cells_of(edited.confusion())
    assert result.to_dict()["settings"]["min_size"] == side


def test_a_small_false_alarm_is_in_no_curve():
    truth = hm.Boxes(images=[1], labels=[1], boxes=[[0, 0, 50, 50]], all_images=[1, 2])
    found = hm.Boxes(
        images=[1, 2], labels=[1, 1], boxes=[[0, 0, 50, 50], [0, 0, 5, 5]], scores=[0.5, 0.9]
    )
    assert hm.evaluate_detection(truth, found).roc().auc == 0
    assert hm.evaluate_detection(truth, found, min_size=6).roc().auc == 1


def test_it_needs_pixels_and_a_side():
    side = hm.Boxes(
        images=[1], labels=[1], boxes=[[0, 0, 0.5, 0.5]], box_format="xyxyn", scores=[1]
    )
    for value, message in ((8, "min_size counts pixels"), (-1, "cannot be -1")):
        with pytest.raises(hm.InputError, match=message):
            hm.evaluate_detection(side, side, min_size=value)
