"""The FROC score and the log-average miss rate, against the rules of their benchmarks."""

import math

import numpy as np
import pytest

import hitmiss as hm

TRUTHS = 90


def detections(seed, images, *, ties):
    """Each prediction is an exact copy of a truth of its own, or far from all."""
    rng = np.random.default_rng(seed)
    is_hit = rng.permutation(300) < 70
    scores = (rng.random(300) + 0.4 * is_hit).round(1 if ties else 12) / 2
    places = np.where(is_hit, np.cumsum(is_hit) - 1, TRUTHS + np.arange(300))

    def side(places, **more):
        boxes = [[20 * place, 0, 20 * place + 10, 10] for place in places]
        return hm.Boxes(images=places % images, labels=["a"] * len(places), boxes=boxes, **more)

    truth = side(np.arange(TRUTHS), all_images=range(images))
    return hm.evaluate_detection(truth, side(places, scores=scores)), is_hit, scores


@pytest.mark.slow
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("seed", "images"), [(0, 7), (1, 40), (2, 200)])
def test_cpm_equals_luna16s_rule(seed, images, ties):
    from sklearn.metrics import roc_curve

    result, is_hit, scores = detections(seed, images, ties=ties)
    # LUNA16 scales a ROC curve of the candidates, and reads it along straight lines.
    false, found, _scores = roc_curve(is_hit, scores, drop_intermediate=False)
    false = (false * (~is_hit).sum()).round() / images
    found, budgets = found * is_hit.sum() / TRUTHS, (0.125, 0.25, 0.5, 1, 2, 4, 8)
    expected = np.interp(budgets, false, found).mean()
    assert result.froc().cpm == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("seed", "images"), [(0, 7), (1, 100), (2, 1000)])
def test_the_miss_rate_equals_caltechs_rule(seed, images):
    result, is_hit, scores = detections(seed, images, ties=False)
    ranked, logs = is_hit[np.argsort(-scores)], []
    for step in range(9):
        false = found = 0
        for hit in ranked:
            false += not hit
            if false / images > 10 ** (step / 4 - 2):
                break
            found += hit
        logs.append(math.log(1 - found / TRUTHS))
    expected = math.exp(sum(logs) / 9)
    assert result.froc().log_average_miss_rate == pytest.approx(expected, abs=1e-12)
    figures = {"cpm": result.froc().cpm, "log_average_miss_rate": pytest.approx(expected)}
    assert result.to_dict()["froc_scores"] == figures | {"classes": [{"name": "a"} | figures]}


def test_a_class_that_is_all_found_one_never_found_and_one_without_truth():
    box = {"images": [1, 1], "boxes": [[0, 0, 9, 9], [20, 0, 29, 9]]}
    truth, found = (
        hm.Boxes(**box, labels=["a", "b"]),
        hm.Boxes(**box, labels=["a", "c"], scores=[1, 1]),
    )
    rows = hm.evaluate_detection(truth, found).to_dict()["froc_scores"]["classes"]
    assert [row["cpm"] for row in rows] == [1, 0, None]
    assert [row["log_average_miss_rate"] for row in rows] == [pytest.approx(1e-10), 1, None]
