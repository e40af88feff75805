"""Every option that changes a figure stands in the heading, and compare minds it."""

import re

import pytest

import hitmiss as hm
from tests.report.subjects import detector

pytestmark = pytest.mark.usefixtures("few_stops")


def headings(subject, folder):
    subject.to_html(folder / "report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    printed = " ".join(str(subject).partition("\n\n")[0].split())
    return printed, page[page.index("<header>") : page.index("</header>")]


@pytest.mark.parametrize(
    ("options", "fact"),
    [
        ({}, "upright.*coco"),
        ({"protocol": "dota"}, "rotated.*dota"),
        ({"min_size": 32}, "32.*pixels"),
        ({"class_map": {"cat": "pet", "dog": None}}, "cat.*pet"),
        ({"class_map": {"dog": None}}, "dropped.*dog"),
        ({"classes": ["cat"]}, "cat"),
        ({"class_agnostic": True}, "classes.* one"),
    ],
)
def test_a_detector_s_options_stand_in_every_heading(tmp_path, options, fact):
    result = detector(objects=6, **options)
    for subject in (result, hm.compare(result, result, resamples=20)):
        assert all(re.search(fact, heading) for heading in headings(subject, tmp_path))


def test_a_classifier_s_options_stand_in_every_heading(tmp_path):
    result = hm.evaluate_classification([0, 1, 9], [0, 1, 1], ignore_label=9)
    assert all(re.search(r"label.*\b9\b", text) for text in headings(result, tmp_path))


def test_the_overlap_is_named_as_the_protocol_measures_it():
    assert "IoU > 0.5" in str(detector(protocol="dota"))
    pose = {"images": [1], "labels": ["ant"], "boxes": [[0, 0, 9, 9]], "keypoints": [[[1, 1, 2]]]}
    sides = hm.Boxes(**pose), hm.Boxes(**pose, scores=[1])
    text = str(hm.evaluate_detection(*sides, geometry="keypoints", sigmas=[0.1]))
    assert ("OKS >= 0.5" in text, "0.1" in text.partition("sigmas")[2][:20], "IoU" in text) == (
        True,
        True,
        False,
    )


def test_predictions_over_the_cap_are_counted():
    result = detector(max_detections=1)
    assert re.search(r"cap.*\b46\b|\b46\b.*cap", str(result))


@pytest.mark.parametrize("options", [{"geometry": "rotated"}, {"min_size": 8}])
def test_compare_refuses_results_that_were_scored_differently(options):
    with pytest.raises(hm.InputError, match=next(iter(options))):
        hm.compare(detector(), detector(**options))
