"""What only the server gives: any threshold, all of a cell, and all images."""

import numpy as np
import pytest

from tests.report.browser.kinds import example_comparison


def test_the_server_answers_any_threshold_and_gives_all_of_a_cell(show, pictured):
    result, page = pictured.result, show(pictured.report, live=True)
    page.type_score(0.31415)
    assert np.array_equal(page.counts(), result.confusion(0.31415).counts)
    assert page.is_hidden("#nearest")
    rates = pictured.headline(0.31415)
    assert page.dot(0) == pytest.approx((rates.recall, rates.precision), abs=1e-4)
    page.click(page.cell(1, 1))
    hits = result.examples(truth=result.labels[1], predicted=result.labels[1], score=0.31415)
    hits = hits["sample" if pictured.kind == "classifier" else "file_name"].tolist()
    page.click(page.cards().last)
    page.keyboard.press("ArrowRight")
    page.wait_for_selector("#viewer-position:text-is('21')")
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
