"""Every option that changes a figure stands in the heading, and compare minds it."""

import re

import pytest

import hitmiss as hm
from hitmiss.base.text import format_rate
from tests.report.pages import EXAMPLES, class_folders
from tests.report.subjects import EVERY_KIND, detector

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
        ({"protocol": "dota"}, "upright.*dota"),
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


@pytest.mark.parametrize(
    ("kind", "figure"),
    [
        ("detector", lambda result: result.summary["ap"]),
        ("segmenter", lambda result: result.summary["miou"]),
        ("multiclass", lambda result: result.confusion().accuracy),
        ("image level", lambda result: result.miss_rate),
        ("two classifiers", lambda comparison: comparison.ranking[0]["accuracy"]),
    ],
)
def test_the_printed_report_leads_with_the_answer(kind, figure):
    subject = EVERY_KIND[kind]()
    assert re.search(r"\d\.\d{3}", str(subject))[0] == format_rate(figure(subject))
    assert format_rate(figure(subject)) in str(subject).splitlines()[0]


def test_the_reading_takes_one_line_and_a_decision_its_own(cli, tmp_path):
    run = cli("detection", EXAMPLES / "truth.json", EXAMPLES / "predictions.json")
    _answer, _sizes, reading = run.out.partition("\n\n")[0].splitlines()
    assert re.search("coco, xywh.*coco, xywh.*upright", reading)
    class_folders(tmp_path)
    (tmp_path / "numbers.txt").write_text("0\n" * 30 + "1\n" * 30, encoding="utf-8")
    run = cli("classification", tmp_path / "val", tmp_path / "numbers.txt")
    assert re.search("^Decided: .*folders", run.out, re.MULTILINE)


@pytest.mark.parametrize(
    ("test", "shown"), [("accuracy>0.5", "0.667"), ("accuracy>=0.667", "0.6667")]
)
def test_a_requirement_shows_the_digits_that_decide_it(cli, tmp_path, test, shown):
    (tmp_path / "p.csv").write_text("truth,pred\na,a\nb,b\nb,a\n", encoding="utf-8")
    assert f" {shown})" in cli("classification", tmp_path / "p.csv", "--require", test).err
