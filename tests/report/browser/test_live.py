"""What only the server gives: any threshold, all of a cell, and all images."""

import re
from urllib.parse import urlsplit

import numpy as np
import pytest

from hitmiss.base.text import format_rate
from hitmiss.report.html.server import running
from hitmiss.report.views import Layout
from tests.report.browser.kinds import example_comparison, example_detector
from tests.report.pages import streets
from tests.report.subjects import detector


def test_the_server_answers_any_threshold_and_gives_all_of_a_cell(show, pictured):
    result, page = pictured.result, show(pictured.report, live=True)
    page.type_score(0.31415)
    assert np.array_equal(page.counts(), result.confusion(0.31415).counts)
    assert page.is_hidden("#about-score")
    rates = pictured.headline(0.31415)
    assert page.dot(0) == pytest.approx((rates.recall, rates.precision), abs=1e-4)
    page.click(page.cell(1, 1))
    hits = result.examples(truth=result.labels[1], predicted=result.labels[1], score=0.31415)
    hits = hits["sample" if pictured.kind == "classifier" else "file_name"].tolist()
    page.click(page.cards().last)
    page.keyboard.press("ArrowRight")
    page.wait_for_selector(f"#viewer-position:text-is('21 of {len(hits)}')")
    assert page.inner_text("#viewer-title") == hits[20]
    page.close_image()
    page.show_all("#examples")
    assert page.files() == hits


@pytest.mark.parametrize("kind", ["detector", "masks", "comparison"])
def test_the_server_lists_all_images_to_search_sort_and_filter(show, pictured_of, kind):
    result, page = pictured_of(kind).result, show(pictured_of(kind).report, live=True)
    page.type_score(0.4)
    page.show_all("#all-images")
    columns = ("file_name", "errors", "hits", "confused", "missed", "false_alarms")
    expected = [[str(row[key]) for key in columns] for row in result.per_image(0.4)]
    assert page.table("#all-images") == expected
    page.fill("#search", "05")
    page.choose("#order", "name")
    assert page.table("#all-images") == sorted(row for row in expected if "05" in row[0])
    page.fill("#search", "")
    page.choose("#label", str(result.labels.index("star")))
    page.choose("#outcome", "missed")
    missed = result.examples(truth="star", predicted=None, score=0.4)["file_name"].tolist()
    assert [name for row in page.table("#all-images") for name in [row[0]] * int(row[4])] == missed
    page.click("#all-images tbody button")
    assert page.inner_text("#viewer-title") == missed[0]
    assert page.inner_text("#viewer-captions .truth") == "true: star"


def test_the_server_lists_a_classifier_s_images_and_follows_the_model(show, pictured_of):
    classifier = pictured_of("classifier").result
    page = show(classifier, live=True)
    page.choose("#outcome", "confused")
    wrong = classifier.confusion().confusions()["count"].sum()
    assert page.inner_text("#all-images .count").endswith(f" of {wrong}")
    page.choose("#outcome", "")
    page.choose("#order", "name")
    page.fill("#search", "SUN1")
    assert [row[0][-9:] for row in page.table("#all-images")] == [
        f"sun1{last}.png" for last in range(10)
    ]
    page = show(example_comparison(), live=True)
    for number, result in enumerate(example_comparison().results.values()):
        page.choose("#model", str(number))
        assert page.table("#all-images")[0][:2] == [
            str(result.per_image()[0][key]) for key in ("file_name", "errors")
        ]


def test_a_link_to_a_late_example_fetches_only_its_own_part(show_in_each):
    result = detector(objects=3000, max_detections=1000)
    page, hits = show_in_each(result, live=True), result.examples(truth="cat", predicted="cat")
    page.go_to(f"cell=0,0&open=cell:{len(hits) - 2}")
    page.press("ArrowRight", "ArrowRight")
    page.wait_for_function("() => document.getElementById('next').ariaDisabled === 'true'")
    assert page.texts("#viewer-position") == [f"{len(hits)} of {len(hits)}"]
    assert format_rate(hits[-1]["score"]) in page.texts("#viewer-captions")[0]
    asked = page.evaluate("() => performance.getEntriesByType('resource').map(one => one.name)")
    assert len(hits) > 400
    assert sum("/cell?" in address for address in asked) < 5


def test_all_images_is_one_click_away_and_finds_a_label_map_by_its_file(show_in_each):
    page = show_in_each(streets(), live=True)
    assert page.is_in_view("#to-images")
    page.click("#to-images")
    assert page.is_in_view("#search")
    page.fill("#search", "07.png")
    assert [row[0] for row in page.table("#all-images")] == ["07"]
    page.click("#all-images tbody button")
    assert re.fullmatch(r"This cell: \w+ → \w+", page.texts("#stage figcaption b")[-1])


def test_a_notice_stands_above_an_open_image_until_the_server_is_back(show_in_each, monkeypatch):
    def notices():
        return page.each(".failure", "node => node.checkVisibility()")

    monkeypatch.setattr("hitmiss.report.html.server.secrets.token_urlsafe", lambda _bytes: "same")
    report = example_detector()._view()
    with running(report, Layout()) as (link, _thread):
        page = show_in_each(link)
        page.click("#examples .gallery button")
    page.wait_for_function("() => !document.querySelector('#viewer .no-server').hidden")
    assert page.is_in_view("#viewer .no-server")
    page.press("ArrowRight")
    assert page.is_in_view("#viewer .no-server")
    with running(report, Layout(), urlsplit(link).port):
        page.wait_for_function(
            "() => document.getElementById('viewer-position')?.textContent[0] === '2'"
        )
        page.settle()
        assert not any(notices())
        page.evaluate("() => { setTimeout(() => location.replace('about:blank')) }")
        page.wait_for_function("() => location.href === 'about:blank'")
