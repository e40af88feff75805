"""Warnings that count something are counted for each result: each slice, and each threshold."""

import re

import numpy as np
import pytest

import hitmiss as hm
from tests.detection.helpers import mentions
from tests.formats.helpers import refusal, warnings_of, write_all

A, B = [0, 0, 10, 10], [20, 0, 30, 10]


def side(*rows, scores=None, **more):
    images, labels, boxes = zip(*rows, strict=True)
    return hm.Boxes(images=images, labels=labels, boxes=boxes, scores=scores, **more)


def test_exact_repeats_in_the_truth_are_counted():
    others = (1, "dog", A), (1, "cat", B), (3, "cat", A), (1, "cat", [0, 0, 10, 10.001])
    truth = side((1, "cat", A), *others, *[(2, "cat", A)] * 3, (1, "cat", A))
    result = hm.evaluate_detection(truth, side((1, "cat", A), scores=[1]))
    assert mentions(warnings_of(result)["repeated-truth"], " 3 ", "'cat'", "image 1")
    assert " 2 " in warnings_of(result.slice([2]))["repeated-truth"]
    assert not result.slice([3]).warnings


@pytest.mark.parametrize("geometry", ["mask", "keypoints"])
def test_shapes_with_equal_bounds_and_areas_need_not_be_repeats(geometry):
    triangle = np.tri(10, dtype=bool)
    joints = np.random.default_rng(0).uniform(0, 10, (17, 2))
    keyword, first, second = {
        "mask": ("masks", triangle, triangle.T),
        "keypoints": ("keypoints", joints, joints[::-1]),
    }[geometry]

    def warnings(*shapes):
        rows, shapes = [(1, "cat", A)] * 2, {keyword: list(shapes)}
        sides = side(*rows, **shapes), side(*rows, scores=[1, 1], **shapes)
        return list(warnings_of(hm.evaluate_detection(*sides, geometry=geometry)))

    assert (warnings(first, second), warnings(first, first)) == ([], ["repeated-truth"])


def test_a_slice_counts_what_the_cap_cut_on_its_own_images():
    truth = side((1, "cat", A), (2, "cat", A), (3, "cat", A))
    rows = [(1, "cat", A)] * 5 + [(2, "cat", A)] * 3 + [(3, "cat", A)]
    result = hm.evaluate_detection(truth, side(*rows, scores=[1] * 9), max_detections=2)
    groups = result.group_by(lambda image: image)
    assert "4 predictions" in warnings_of(result)["max-detections"]
    assert "3 predictions" in warnings_of(groups[1])["max-detections"]
    assert list(warnings_of(groups[3])) == ["cap-changed"]


def test_a_slice_says_which_warnings_are_about_the_whole_input():
    result = hm.evaluate_detection(
        side((1, "cat", A), (1, "Cat", A)), side((1, "cat", A), scores=[1])
    )
    whole = warnings_of(result)["class-spelling"]
    once = warnings_of(result.slice([1]))
    assert whole in once["class-spelling"] != whole
    assert warnings_of(result.slice([1]).slice([1])) == once


def test_a_slice_of_the_covered_images_has_no_warning_of_the_others():
    truth = side(*((image, "cat", A) for image in range(20)))
    found = side(*((image, "cat", A) for image in range(10)), scores=[1] * 10)
    result = hm.evaluate_detection(truth, found, allow="images-without-predictions")
    assert "images-without-predictions" in warnings_of(result.slice([0, 15]))
    assert not result.slice([0, 1]).warnings


def test_unknown_classes_get_a_map_and_a_cost_at_the_threshold_in_use():
    truth = side((1, "aeroplane", A), (2, "aeroplane", A), (2, "dog", B), (3, "dog", A))
    rows = (1, "airplane", A), (2, "airplane", A), (2, "kite", B), (3, "dog", A), (3, "dog", B)
    result = hm.evaluate_detection(truth, side(*rows, scores=[0.9, 0.4, 0.9, 0.9, 0.9]))
    message = warnings_of(result)["unknown-class"]
    assert '{"airplane": "aeroplane"}' in message
    assert re.search(r"0\.25\D+3\D+4\D", message)
    assert re.search(r"0\.5\D+2\D+3\D", warnings_of(result.at(0.5))["unknown-class"])
    assert not result.slice([3]).warnings


@pytest.mark.slow
def test_slices_and_attributes_join_names_as_the_sides_do(tmp_path, cli):
    header = "filename,class,xmin,ymin,xmax,ymax"
    files = {
        "t.csv": f"{header}\na.jpg,cat,0,0,9,9\nb.jpg,cat,0,0,9,9\nc.jpg,cat,0,0,9,9\n",
        "p.csv": f"{header},score\na.jpg,cat,0,0,9,9,1\n",
        "a.csv": "file_name,site\na.jpg,n\nb.JPG,n\nimgs\\c.jpg,s\nd.jpg,s\n",
    }
    write_all(tmp_path, files)
    sides = tmp_path / "t.csv", tmp_path / "p.csv"
    flags = "--group-by", "site", "--attributes", tmp_path / "a.csv", "--json", "-"
    groups = cli("detection", *sides, *flags).json["groups"]
    assert [(row["group"], round(row["ap"], 3)) for row in groups] == [("n", 0.505), ("s", 0)]
    result = hm.evaluate_detection(*sides)
    assert result.slice(["x/b.png", "c"]).images == ["b.jpg", "c.jpg"]
    assert mentions(refusal(result.group_by, {"a.jpg": "n", "./a.jpg": "s"}), "'n'", "'s'")
