"""Seeded random scenes, against pycocotools and against the plain loops."""

import json
import random

import numpy as np
import pytest

import hitmiss as hm
from tests.detection import oracle
from tests.detection.helpers import seeds
from tests.detection.oracle import Box, Sample, as_stats, cells_of, random_sample

PROTOCOLS = ["coco", "voc", "voc07"]


@pytest.mark.parametrize("seed", seeds(120, quick=12))
def test_coco_figures_equal_pycocotools(seed):
    sample = random_sample(seed, heap=130 * (seed % 10 == 0))
    result, reference = sample.evaluate(), oracle.run_pycocotools(*oracle.coco_documents(sample))
    assert as_stats(result) == reference.stats.tolist()
    by_class = reference.eval["precision"][:, :, :, 0, 2].mean(axis=(0, 1))
    ours = [-1 if row["ap"] is None else row["ap"] for row in result.to_dict()["classes"]]
    assert ours == pytest.approx(by_class, abs=1e-12)


@pytest.mark.parametrize("seed", seeds(20, quick=3))
def test_other_thresholds_and_size_ranges_equal_pycocotools(seed):
    sample, ious = random_sample(seed), np.linspace(0.05, 1, 20)
    sizes = {"small": (0, 200), "medium": (100, 4096), "large": (4096, 1e10)}
    reference = oracle.run_pycocotools(
        *oracle.coco_documents(sample),
        iouThrs=ious,
        areaRng=[[0, 1e10], *map(list, sizes.values())],
    )
    ours = as_stats(sample.evaluate(iou_thresholds=ious, size_ranges=sizes))
    # pycocotools finds AP50 and AP75 with ==, which this grid's rounding defeats.
    assert [ours[0], *ours[3:]] == [reference.stats[0], *reference.stats[3:]]


@pytest.mark.parametrize(
    ("folder", "predictions"), [("coco-500", "yolov8n_pytorch_640"), ("coco-100", "simulated")]
)
def test_real_figures_equal_pycocotools(data, folder, predictions):
    paths = data / folder / "truth.json", data / folder / f"{predictions}.json"
    reference = oracle.run_pycocotools(*(json.loads(path.read_bytes()) for path in paths))
    assert as_stats(hm.evaluate_detection(*paths)) == reference.stats.tolist()


@pytest.mark.parametrize("protocol", ["voc", "voc07"])
@pytest.mark.parametrize("seed", seeds(40, quick=8))
def test_voc_ap_equals_the_plain_loop(protocol, seed):
    sample, iou = random_sample(seed, difficult=True), [0.5, 0.3, 0.75][seed % 3]
    ours = sample.evaluate(protocol=protocol, iou=iou).summary["ap"]
    assert ours == pytest.approx(oracle.voc_ap(sample, protocol, iou), abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", seeds(60, quick=5))
def test_cells_equal_the_plain_loop(protocol, seed):
    sample, rng = random_sample(seed, difficult=True), random.Random(seed)
    iou, cap = rng.choice([0.5, 0.5, 0.1, 1 / 3, 0.62, 1]), rng.choice([100, 3])
    result = sample.evaluate(protocol=protocol, iou=iou, max_detections=cap)
    choices = [dict.fromkeys(sample.labels, index / 8) for index in range(8)]
    choices.append({label: rng.randint(1, 6) / 8 for label in sample.labels})
    # As the HTML page does it: one search for overlaps, filtered at each threshold.
    filtered = sample.evaluate(protocol=protocol, iou=iou, max_detections=cap)
    filtered._analyses.finder.expect_many_thresholds()
    for thresholds in choices:
        score = {f"c{label}": lowest for label, lowest in thresholds.items()}
        expected = oracle.cells(sample, protocol, iou, thresholds, cap)
        assert cells_of(result.confusion(score)) == expected
        assert cells_of(filtered.confusion(score)) == expected


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", seeds(20, quick=3))
def test_the_matrix_agrees_with_the_truth_the_predictions_and_the_curves(protocol, seed):
    sample = random_sample(seed, difficult=True)
    result, outcomes = sample.evaluate(protocol=protocol), oracle.match(sample, protocol, 0.5)
    for score in np.arange(0, 1, 1 / 16):
        matrix = result.confusion(score)
        assert matrix.counts[-1, -1] == 0
        for index, label in enumerate(sample.labels):
            truths = [box for box in sample.truths if not box.crowd and not box.difficult]
            kept = [row for box, row in outcomes if box.label == label and box.score >= score]
            assert matrix.counts[index].sum() == sum(box.label == label for box in truths)
            assert matrix.counts[:, index].sum() == sum(row != "ignored" for row in kept)
            assert matrix.counts[index, index] == sum(isinstance(row, int) for row in kept)
            point, rates = result.curve(f"c{label}").at(score), matrix[f"c{label}"]
            assert (point.tp, point.fp, point.fn) == (rates.tp, rates.fp, rates.fn)


@pytest.mark.parametrize("seed", seeds(6, quick=3))
def test_pruning_loses_no_pair_among_many_boxes_of_all_sizes(seed):
    rng = random.Random(seed)

    def xywh():
        side = 10 ** rng.uniform(0, 3)
        return (rng.uniform(-500, 2000), rng.uniform(0, 30), side, side * rng.uniform(0.5, 2))

    truths = [Box(1, 1, xywh(), crowd=rng.random() < 0.05, area=50) for _ in range(150)]
    truths.append(Box(1, 1, (1e12, 0, 5, 5), area=25))
    found = [Box(1, 1, xywh(), rng.random()) for _ in range(200)]
    sample, iou = Sample(truths, found, [1], [1]), [0.02, 0.2, 0.5][seed % 3]
    for protocol in ("coco", "voc"):
        result = sample.evaluate(protocol=protocol, iou=iou, max_detections=None)
        assert cells_of(result.confusion(0)) == oracle.cells(sample, protocol, iou, {1: 0}, 999)


@pytest.mark.slow
def test_heaps_of_boxes_are_refused():
    boxes = {"images": [1] * 3000, "labels": [1] * 3000, "boxes": [[0, 0, 9, 9]] * 3000}
    with pytest.raises(hm.InputError, match=r"4,000,000.*max_detections"):
        hm.evaluate_detection(
            hm.Boxes(**boxes), hm.Boxes(**boxes, scores=[0.5] * 3000), max_detections=None
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "pascal"}, "coco, voc, voc07"),
        ({"iou": 50}, "IoU.*50"),
        ({"max_detections": 0}, "max_detections.* 0"),
        ({"iou_thresholds": []}, "iou_thresholds.*60"),
        ({"protocol": "voc", "size_ranges": {"tiny": (0, 1)}}, "voc.*coco"),
        ({"score": float("nan")}, "score.*nan"),
        ({"score": {"zebra": 0.5}}, "'zebra'"),
        ({"beta": -1}, "beta.*-1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(hm.InputError, match=message):
        random_sample(0).evaluate(**options)
