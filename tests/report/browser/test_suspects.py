"""From a suspect label to a file of marks."""

import csv
from pathlib import Path

import pytest

import hitmiss as hm
from tests.report.browser.shown import both_sources

LIST = "[data-examples=suspects]"
FORMULA = '=猫,"1"'


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    """Among sound labels: one wrong class, one missing, and one badly placed that is found."""
    folder, box = tmp_path_factory.mktemp("customer"), "0 0 100 100"
    images = {f"sound{number}": (f"cat {box}", f"cat 0.9 {box}") for number in range(20)} | {
        "swapped": (f"cat 300 300 400 400\n@dog {box}", f"cat 0.99 {box}"),
        "bare": ("@dog 300 300 400 400", f"cat 0.95 {box}"),
        "shifted": ("cat 0 30 100 130", f"cat 0.96 {box}"),
    }
    for side, name in enumerate(("truth", "found")):
        (folder / name).mkdir()
        for image, texts in images.items():
            (folder / name / f"{image}.txt").write_text(texts[side], encoding="utf-8")
    layouts = {"truth_boxes": "xyxy", "pred_boxes": "xyxy"}
    return hm.evaluate_detection(folder / "truth", folder / "found", **layouts)


def opened(page):
    page.each(LIST, "node => { node.open = true }")
    page.wait_for_function(f"() => document.querySelector('{LIST} .cards button')")
    return page


def downloaded(page):
    with page.expect_download() as download:
        page.click(f"{LIST} .download")
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@both_sources
def test_marks_from_the_keyboard_outlast_a_reload(show_in_each, detector, live):
    page = opened(show_in_each(detector, live))
    page.click(f"{LIST} .cards button")
    captions = page.texts("#viewer-captions")[0]
    assert "The label says “@dog”, the model says “cat”." in captions
    assert "source: swapped.txt, line 2" in captions
    for key, position in (("w", "2 of 3"), ("r", "3 of 3")):
        page.press(key)
        page.wait_for_function(f"() => document.body.textContent.includes('{position}')")
    page.evaluate("() => { window.isOld = true; setTimeout(() => location.reload(), 300) }")
    page.wait_for_function("() => !window.isOld && document.querySelector('#viewer[open]')")
    assert page.each(LIST, "node => node.open") == [True]
    assert page.each(f"{LIST} b[data-mark]", "node => node.dataset.mark") == ["wrong", "right", ""]
    page.press("PageUp")
    page.wait_for_function("() => document.querySelector('#viewer [aria-pressed=true]')")
    page.click("#viewer [aria-pressed=true]")
    assert page.each(f"{LIST} b[data-mark]", "node => node.dataset.mark") == ["wrong", "", ""]


def test_the_file_of_marks_says_where_each_label_stands(show_in_each, detector):
    page = opened(show_in_each(detector))
    page.each(f"{LIST} .cards button", "(node, index) => index || node.focus()")
    page.press("w")
    # Marionette cannot wait for a download, so the file is read as the page offers it.
    text = page.evaluate(
        """() => new Promise(done => {
          HTMLAnchorElement.prototype.click = () => delete HTMLAnchorElement.prototype.click;
          const own = URL.createObjectURL;
          URL.createObjectURL = file => { URL.createObjectURL = own; done(file.text()) };
          document.querySelector(".download").click();
        })"""
    )
    rows = [(row["mark"], row["source"]) for row in csv.DictReader(text.splitlines())]
    assert rows == [("wrong", "swapped.txt, line 2")]


def test_the_list_beside_a_suspect_gives_its_objects_no_verdict(show_in_each, detector):
    page, kinds = opened(show_in_each(detector)), detector.label_issues()["kind"].tolist()
    page.go_to(f"score=0.99&open=list0:{kinds.index('badly placed')}")
    assert page.texts("#objects small") == ["what the label says", "what the model says"]


@both_sources
def test_a_detector_s_suspects_are_filtered_by_kind(show_in_each, detector, live):
    page = opened(show_in_each(detector, live))
    for row in detector.label_issues():
        page.choose(f"{LIST} .kinds", row["kind"])
        assert page.each(f"{LIST} .cards button", "node => node.title") == [row["image"]]


def test_a_table_of_samples_is_marked_and_its_names_stay_text(show):
    scores = [[0.1, 0.9], [0.8, 0.2], [0.3, 0.7], [0.9, 0.1]]
    truth, options = [FORMULA, "dog", FORMULA, FORMULA], {"labels": [FORMULA, "dog"]}
    result = hm.evaluate_classification(truth, y_score=scores, ids=["+a", *"bcd"], **options)
    page = opened(show(result))
    page.focus(f"{LIST} .cards button")
    page.press("w", "r")
    rows = downloaded(page)
    assert list(rows[0]) == ["mark", *result.label_issues().columns]
    assert [(row["mark"], row["sample"], row["truth"]) for row in rows] == [
        ("wrong", "'+a", f"'{FORMULA}"),
        ("right", "b", "dog"),
    ]
    other = opened(show(hm.evaluate_classification(truth[:3], y_score=scores[:3], **options)))
    assert not other.is_visible(f"{LIST} .download")


@both_sources
def test_suspects_are_filtered_by_kind_and_keep_their_marks(show, live):
    truth, scores = [[1, 0], [0, 1], [1, 0]], [[0.9, 0.8], [0.1, 0.3], [0.9, 0.9]]
    result = hm.evaluate_classification(truth, y_score=scores, multi_label=True)
    page = opened(show(result, live))
    page.choose(f"{LIST} .kinds", "extra label")
    assert [row[0] for row in page.table(LIST)] == ["extra label"]
    page.click(f"{LIST} [data-mark=wrong]")
    page.back()
    marks = page.each(f"{LIST} [data-mark=wrong]", "node => node.ariaPressed")
    assert marks == ["false", "false", "true"]
    assert [(row["sample"], row["kind"]) for row in downloaded(page)] == [("1", "extra label")]
