import math
import random
from dataclasses import replace

import numpy as np
import pytest

import hitmiss as hm
from tests.detection import oracle
from tests.detection.helpers import seeds
from tests.detection.shape_oracle import assert_matrix_identities, document, evaluate


def signed_area(ring):
    return sum(x * v - u * y for (x, y), (u, v) in zip(ring, ring[1:] + ring[:1], strict=True)) / 2


def clipped(ring, triangle):
    """Sutherland and Hodgman's clipping."""
    triangle = triangle if signed_area(triangle) > 0 else triangle[::-1]
    for a, b in zip(triangle, triangle[1:] + triangle[:1], strict=True):
        points, ring = ring, []
        for p, q in zip(points, points[1:] + points[:1], strict=True):
            here, there = signed_area([a, b, p]), signed_area([a, b, q])
            ring += [p] * (here >= 0)
            if here * there < 0:
                share = here / (here - there)
                ring.append((p[0] + share * (q[0] - p[0]), p[1] + share * (q[1] - p[1])))
    return ring


def plain_iou(found, true, is_region=False):
    """A quadrilateral is the signed sum of two triangles, also where it is concave."""
    triangles = true[:3], [true[0], *true[2:]]
    parts = (np.sign(signed_area(each)) * signed_area(clipped(found, each)) for each in triangles)
    shared, area = abs(sum(parts)), abs(signed_area(found))
    return shared / (area if is_region else area + abs(signed_area(true)) - shared)


def random_quadrilateral(rng, centre):
    """One corner in each quadrant, so that it may be concave but never crosses itself."""
    turn = rng.random()
    angles = [turn + (quadrant + rng.uniform(0.2, 0.8)) * math.pi / 2 for quadrant in range(4)]
    polar = [(rng.choice([4, 30, 30, 33, 36]), angle) for angle in angles]
    ring = [(centre[0] + r * math.cos(a), centre[1] + r * math.sin(a)) for r, a in polar]
    return ring[:: rng.choice([1, -1])]


def rotated(rows, **more):
    images, labels, rings = ([row[index] for row in rows] for index in range(3))
    return hm.Boxes(images=images, labels=labels, boxes=rings, box_format="xyxyxyxy", **more)


@pytest.mark.parametrize("protocol", ["coco", "dota"])
@pytest.mark.parametrize("seed", seeds(12, quick=3))
def test_the_matrix_and_ap_agree_with_plain_loops(monkeypatch, protocol, seed):
    rng = random.Random(seed)

    def place():
        centre = rng.choice([0, 20, 100]), rng.choice([0, 5])
        return rng.choice([1, 2]), rng.choice([1, 3]), random_quadrilateral(rng, centre)

    truths = [oracle.Box(*place(), crowd=rng.random() < 0.1) for _ in range(14)]
    found = [oracle.Box(*place(), rng.randint(1, 8) / 8) for _ in range(40)]
    sample = oracle.Sample(truths, found, [1, 2], [1, 3])
    monkeypatch.setattr(
        oracle,
        "overlap",
        lambda box, true, rules: plain_iou(box.xywh, true.xywh, true.crowd and rules == "coco"),
    )
    result = hm.evaluate_detection(
        rotated(truths, iscrowd=[box.crowd for box in truths], names={1: "c1", 3: "c3"}),
        rotated(found, scores=[box.score for box in found]),
        geometry="rotated",
        protocol=protocol,
        iou=0.3,
    )
    rules = "coco" if protocol == "coco" else "voc07"
    expected = oracle.cells(sample, rules, 0.3, dict.fromkeys([1, 3], 0.25))
    assert oracle.cells_of(result.confusion()) == expected
    if protocol == "dota":
        assert result.summary["ap"] == pytest.approx(oracle.voc_ap(sample, rules, 0.3))
    assert_matrix_identities(result)


def test_iou_is_exact():
    rng = random.Random(0)
    true, found = ([random_quadrilateral(rng, (1e5, -50)) for _ in range(300)] for _ in range(2))
    result = hm.evaluate_detection(
        rotated([(image, 1, ring) for image, ring in enumerate(true)]),
        rotated([(image, 1, ring) for image, ring in enumerate(found)], scores=[1] * 300),
        geometry="rotated",
        iou=1e-6,
    )
    hits = result.examples(truth=1, predicted=1)
    expected = [plain_iou(found[image], true[image]) for image in hits["image"]]
    assert len(hits) == 300
    assert hits["iou"] == pytest.approx(expected, abs=1e-9)


def one(box, box_format, **more):
    return hm.Boxes(images=[1], labels=[1], boxes=[box], box_format=box_format, **more)


@pytest.mark.parametrize("angle", [0, 1e-17, 1e-9, math.pi / 2, math.pi, 0.7])
def test_a_box_matches_itself_at_any_angle(angle):
    box = [1000.3, 70.1, 33.3, 8.8, angle]
    turned = [1000.3, 70.1, 8.8, 33.3, angle + math.pi / 2]
    sides = one(box, "xywhr"), one(turned, "xywhr", scores=[1])
    assert hm.evaluate_detection(*sides, geometry="rotated", iou=1).confusion().micro.tp == 1


def test_an_angle_turns_clockwise_on_the_screen():
    falling = one([0, 1, 1, 0, 10, 9, 9, 10], "xyxyxyxy")
    found = one([5, 5, 9 * 2**0.5, 2**0.5, math.pi / 4], "xywhr", scores=[1])
    result = hm.evaluate_detection(falling, found, geometry="rotated")
    assert result.outcomes()["iou"] == pytest.approx([1])
    assert hm.evaluate_detection(falling, found).to_dict()["settings"]["geometry"] == "rotated"


def test_dota_needs_an_iou_above_the_threshold_and_adds_no_pixel():
    sides = one([0, 0, 10, 10], "xyxy"), one([0, 0, 10, 0, 10, 5, 0, 5], "xyxyxyxy", scores=[1])
    assert hm.evaluate_detection(*sides, protocol="dota").summary == {"ap": 0}
    assert hm.evaluate_detection(*sides, protocol="dota", iou=0.499).summary == {"ap": 1}
    assert hm.evaluate_detection(*sides, geometry="rotated").confusion().micro.tp == 1


def test_a_quadrilateral_that_crosses_itself_is_refused():
    with pytest.raises(hm.InputError, match=r"index 0.*\[0\.0, 0\.0, 10\.0.*crosses"):
        one([0, 0, 10, 0, 0, 10, 10, 10], "xyxyxyxy")
    assert len(one([0, 0, 10, 0.1, 10, 0, 0, 0.1], "xyxyxyxy")) == 1


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"poly": [8, 0, 12, 0, 12, 20, 8, 20]}, {}),
        ({"rbox": [10, 10, 20, 4, math.pi / 2]}, {}),
        ({"bbox": [0, 8, 20, 4], "attributes": {"rotation": 90}}, {}),
        ({"bbox": [0, 0, 1, 1], "segmentation": [[8, 0, 12, 0, 12, 20, 8, 20]]}, {}),
        ({"bbox": [10, 10, 20, 4, math.pi / 2]}, {"pred_boxes": "xywhr"}),
    ],
)
def test_coco_records_hold_a_rotated_box_in_several_ways(tmp_path, shape, options):
    record = {"image_id": 1, "category_id": 1}
    truth = document({1: (30, 30)}, [record | {"bbox": [8, 0, 4, 20]}])
    result = evaluate(
        tmp_path, truth, [record | shape | {"score": 1}], geometry="rotated", **options
    )
    assert result.outcomes()["iou"] == pytest.approx([1])


def test_the_unit_of_an_angle_is_never_guessed(tmp_path):
    record = {"image_id": 1, "category_id": 1, "bbox": [8, 0, 4, 20]}
    results = [record | {"bbox": [10, 10, 20, 4, 90], "score": 1}]
    with pytest.raises(hm.InputError, match=r'record 1: .*pred_boxes="xywhr"'):
        evaluate(tmp_path, document({1: (30, 30)}, [record]), results, geometry="rotated")


@pytest.mark.parametrize(("left", "false_alarms"), [(45, 0), (44, 1)])
def test_a_prediction_half_inside_an_ignored_region_is_never_false(left, false_alarms):
    truth = one([0, 0, 10, 10], "xyxy")
    truth._columns = replace(truth._columns, ignored_regions=one([50, 0, 90, 40], "xyxy")._columns)
    result = hm.evaluate_detection(truth, one([left, 0, left + 10, 10], "xyxy", scores=[1]))
    assert result.confusion().micro.fp == false_alarms
