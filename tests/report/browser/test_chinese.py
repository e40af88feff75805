"""The page in Chinese."""

import re

import pytest

import hitmiss as hm
from tests.report.pages import shapes, streets

_WORDS = """() => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  const parts = [...document.querySelectorAll("title, header, main, dialog, footer")];
  const labelled = [...document.querySelectorAll("[aria-label], [title]")];
  for (const code of document.querySelectorAll(".warnings code")) code.remove();
  const hidden = document.querySelectorAll("label:not([hidden]) option, .failure, .chart text");
  return [
    ...parts.map(part => part.innerText),
    ...labelled.map(one => one.ariaLabel ?? one.title),
    ...[...hidden].map(one => one.textContent),
  ].join(" ");
}"""
_NAMES = {"old", "new", "val", "png", "hitmiss", "coco", "xywh", "serve", "light"}
_TERMS = {"Dice", "Kappa", "cov", "var"}


def english_on(page, result):
    assert page.get_attribute("html", "lang") == "zh-Hans"
    page.click(page.locator("#classes tbody button").nth(1))
    for key in ("suspects", "broken"):
        if page.locator(f"[data-examples={key}]").count():
            page.open_list(key)
    page.click(page.cards().first)
    text = page.evaluate(_WORDS).replace("truth.json", "")
    words = re.findall(r"(?<![A-Za-z])[A-Za-z][a-z]+(?![A-Za-z])", text)
    return set(words) - set(result.labels) - _NAMES - _TERMS


def test_a_page_has_no_english_but_the_user_s_names(show, pictured):
    page = show(pictured.report, live=pictured.kind in ("masks", "comparison"), lang="zh")
    assert english_on(page, pictured.result) == set()


@pytest.mark.parametrize("make", [streets, lambda: shapes(classes=["star"]).image_level()])
def test_nor_has_that_of_a_segmenter_or_of_whole_images(show, make):
    result = make()
    assert english_on(show(result, live=True, lang="zh"), result) <= {"star"}


def test_names_are_neither_translated_nor_filled_in(show_in_each):
    result = hm.evaluate_classification(["precision", "precision"], ["precision", "{name}$&"])
    page = show_in_each(result, lang="zh")
    assert page.texts("#problems li")[0].startswith(
        "2 个“precision”中，有 1 个被误判为“{name}$&”。"
    )
