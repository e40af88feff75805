"""A comparison's page: its ranking, its classes, and what each model fixed and broke."""

import re

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base.text import format_rate
from tests.report.browser.kinds import example_comparison
from tests.report.browser.shown import both_sources
from tests.report.pages import streets
from tests.report.subjects import detector


def test_a_comparison_leads_with_its_ranking_and_names_the_model_in_view(
    show, coco_comparison, coco
):
    page = show(coco_comparison)
    assert page.inner_text("h1") == "Comparison small, large"
    assert page.inner_text("main > section:first-of-type .lead").startswith("The best is large")
    assert page.inner_text(".pair .lead") == coco_comparison.verdicts[0]["text"]
    assert page.table(".pair .differences")[0][:4] == ["AP", "0.240", "0.330", "+0.090"]
    page.type_score(0.6)
    page.choose("#model", "1")
    assert page.counts()[0, 0] == coco[640].confusion(0.6).counts[0, 0]
    page.locator("#curves").scroll_into_view_if_needed()
    assert page.is_in_view("#model")
    assert page.locator("#charts .key").first.locator("span").all_inner_texts() == [
        "small",
        "large",
    ]


def test_a_comparison_s_class_table_sorts_and_has_a_key(show, coco_comparison):
    page, table = show(coco_comparison), ".pair details:has(.differences)"
    page.click(f"{table} summary")
    page.click(page.locator(table).get_by_role("button", name="Difference"))
    changes = [float(row[3]) for row in page.table(table) if row[3] != "-"]
    assert changes == sorted(changes)
    assert changes[0] < 0 < changes[-1]
    assert "clearly worse" in page.inner_text(f"{table} .interval-key")


def test_it_ranks_the_models_and_names_the_classes_that_changed(show, coco_comparison):
    page = show(coco_comparison)
    ranking = [[str(row["model"]), format_rate(row["ap"])] for row in coco_comparison.ranking]
    assert [row[1:3] for row in page.table("main > section:first-of-type")] == ranking
    table, verdicts = ".pair details:has(.differences)", coco_comparison.class_verdicts
    for side in ("worse", "better"):
        expected = verdicts["class"][verdicts["verdict"] == side].tolist()
        marked = [text.rpartition(" (")[0] for text in page.texts(f"{table} tr.{side} th")]
        assert sorted(marked) == sorted(expected)
        named = re.search(rf"Clearly {side}: (.*?)(\.| and \d+ more)", page.inner_text(".pair"))
        assert set(named[1].split(", ")) <= set(expected)


def test_many_models_fold_their_pairs_and_draw_no_two_curves_alike(show):
    models = [detector(seed=seed, objects=12) for seed in range(8)]
    page = show(hm.compare(*models, resamples=20))
    assert page.locator("details.pair:not([open])").count() == 7
    styles = page.locator("#charts .chart").first.evaluate(
        "node => node.data.map(({line}) => line.color + line.dash)"
    )
    assert len(set(styles)) == 8


@both_sources
def test_what_a_model_fixed_shows_both_models_and_is_spread_over_the_set(show, live):
    page = show(example_comparison(), live)
    fixed, holder = example_comparison().fixed()["file_name"].tolist(), page.open_list("fixed")
    assert page.inner_text(f"{holder} .count").startswith("20 of ")
    found = page.cards(holder).filter(has_not_text="false alarm")
    places = sorted(fixed.index(card.get_attribute("title")) for card in found.all())
    assert np.diff([0, *places, len(fixed)]).max() < len(fixed) / 4
    for card in found.all()[:5]:
        assert re.search(r"new: \w+\s+0\.\d+\s+old: (?!hit)[\w ]+\s+new: hit", card.inner_text())
    assert page.locator(f"{holder} .shape.baseline").count() > 5
    page.show_all(holder)
    assert sorted(found.evaluate_all("all => all.map(one => one.title)")) == sorted(fixed)


@pytest.mark.parametrize(("kind", "live"), [("masks", False), ("classifier", True)])
def test_what_other_kinds_of_model_broke_has_both_answers(show, pictured_of, kind, live):
    result = pictured_of(kind).result
    comparison = hm.compare(result, result.at(0.7), names=["old", "new"], resamples=20)
    page, broken = show(comparison, live), comparison.broken()
    holder = page.open_list("broken")
    page.show_all(holder)
    names = broken["sample" if kind == "classifier" else "file_name"].tolist()
    assert page.inner_text(f"{holder} .count").endswith(f" of {len(names)}")
    assert sorted(page.files(holder)) == sorted(names)
    for text in page.cards(holder).all_inner_texts():
        old, new = (re.findall(rf"^{model}: (.+)$", text, re.M)[-1] for model in ("old", "new"))
        assert old != new


def test_what_a_model_fixed_shows_the_truth_once_and_both_predictions(show):
    page = show(hm.compare(streets("baseline"), streets(), names=["old", "new"], resamples=20))
    page.click(page.get_by_text("What it fixed").first)
    page.click(page.locator(".gallery > button:visible").first)
    assert page.texts("#stage figcaption b")[1:] == ["Truth", "old: Prediction", "new: Prediction"]


def test_new_false_alarms_are_among_what_broke(show_in_each):
    def model(*lefts):
        boxes = [[left, 0, left + 9, 9] for left in lefts]
        return hm.Boxes(
            images=[1] * len(boxes),
            labels=["cat"] * len(boxes),
            boxes=boxes,
            scores=[0.9] * len(boxes),
        )

    truth = hm.Boxes(images=[1], labels=["cat"], boxes=[[0, 0, 9, 9]])
    # The one at 20 only moves, the one at 40 goes, and thirty are new.
    models = model(0, 20, 40), model(21, *range(60, 360, 10))
    results = (hm.evaluate_detection(truth, found) for found in models)
    page = show_in_each(hm.compare(*results, names=["old", "new"], resamples=20))
    captions = page.texts(".pair [data-examples] summary")
    assert [re.findall(r"\d+", caption) for caption in captions] == [["0", "1"], ["1", "30"]]
    page.click("[data-examples=broken] summary")
    page.wait_for_function("() => document.querySelector('[data-examples=broken] .gallery')")
    page.click("[data-examples=broken] .more")
    cards = page.texts("[data-examples=broken] .gallery > button")
    assert (len(cards), sum("new: cat 0.900new: false alarm" in card for card in cards)) == (31, 30)


def test_each_card_of_one_model_says_whose_it_is(show_in_each):
    page = show_in_each(example_comparison())
    page.choose("#model", "1")
    whose = page.each(
        "#main .card:not(.ranking, .pair, #bar, #glossary, #tiles *), #main .verdict",
        "node => node.checkVisibility() && node.querySelector('.whose')?.textContent",
    )
    assert set(whose) == {"new", False}
