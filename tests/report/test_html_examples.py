"""Examples and their images in Chromium, from the mailed file and from the server."""

import re
from functools import cache

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base.wording import figure
from tests.report.pages import EXAMPLES, class_folders, shapes

both_sources = pytest.mark.parametrize("live", [False, True], ids=["file", "live"])
detector = cache(shapes)
comparison = cache(
    lambda: hm.compare(detector("baseline"), detector(), names=["old", "new"], resamples=20)
)

_SHAPE = "#stage > figure > svg > .shape"
_LOADED_SIZE = """async node => {
  const picture = new Image();
  picture.src = node.getAttribute("href");
  await picture.decode();
  return [picture.naturalWidth, picture.naturalHeight];
}"""


@pytest.fixture(scope="module")
def masks(data):
    folder = data / "ultralytics/segment"
    return hm.evaluate_detection(folder / "data.yaml", folder / "predictions.json", geometry="mask")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("classifier"))


def open_list(page, key):
    holder = f"[data-examples={key}]"
    page.locator(holder).evaluate("details => { details.open = true }")
    page.cards(holder).first.wait_for()
    return holder


def show_all(page, holder):
    while page.is_visible(f"{holder} .more"):
        shown = page.locator(f"{holder} .cards button").count()
        page.click(f"{holder} .more")
        page.locator(f"{holder} .cards button").nth(shown).wait_for()


@both_sources
def test_a_cell_shows_its_own_crops_which_open_to_the_whole_image(show, live):
    result = detector()
    page, names = show(result, live), [*result.labels, None]
    for score, row, column in ((0.25, 5, 0), (0.25, 0, 1), (0.6, 1, 5), (0.6, 2, 2)):
        page.type_score(score)
        page.click(page.cell(row, column))
        examples = result.examples(truth=names[row], predicted=names[column], score=score)
        assert page.inner_text("#cell-count").startswith(f"{len(examples[:20])} of {len(examples)}")
        assert page.files() == examples["file_name"][:20].tolist()
    tags = page.cards().first.locator(".tag").all_text_contents()
    assert tags == [f"true: {names[2]}", f"{names[2]}{figure(examples[0]['score'])}"]
    assert page.is_visible("#examples .rest") != live
    assert page.is_visible("#examples .more") == live
    page.click(page.cards().first)
    width, height = page.locator("#stage image").evaluate(_LOADED_SIZE)
    frame, box = (
        page.locator(part).evaluate("node => node.getBoundingClientRect().toJSON()")
        for part in ("#stage image", f"{_SHAPE}.truth")
    )
    corner = [(box["x"] - frame["x"]) / frame["width"], (box["y"] - frame["y"]) / frame["height"]]
    assert np.multiply(corner, (width, height)) == pytest.approx(
        examples[0]["truth_box"][:2], abs=1
    )


@both_sources
def test_an_open_image_has_all_its_objects_with_the_low_scores_too(show, live):
    result = detector()
    page = show(result, live)
    for score in (0.25, 0.7):
        page.type_score(score)
        page.click(page.cell(0, 5))
        reasons = page.texts("#examples .reason")
        page.click(page.cards().first)
        outcomes = result.outcomes(score)
        own = list(outcomes[outcomes["file_name"] == page.inner_text("#viewer-title")])
        assert page.inner_text("#viewer .reason") == reasons[0]
        listed = {
            group: sorted(page.texts(f"#objects .{group} > :first-child"))
            for group in ("truth", "predicted", "dropped")
        }
        expected = {group: [] for group in listed}
        for row in own:
            expected["truth"] += [f"{row['truth']} "] * bool(row["truth"])
            group = "dropped" if row["outcome"] == "below threshold" else "predicted"
            expected[group] += [f"{row['predicted']} {figure(row['score'])}"] * bool(
                row["predicted"]
            )
        assert listed == {group: sorted(texts) for group, texts in expected.items()}
        unfound = sum(bool(row["truth"]) and row["outcome"] != "hit" for row in own)
        assert page.texts("#objects .score").count("not found") == unfound
        page.press("Escape")
        page.wait_for_selector("#viewer", state="hidden")
    assert listed["dropped"]


def test_a_crowded_image_says_how_many_objects_the_file_left_out(show, monkeypatch):
    monkeypatch.setattr("hitmiss.report.html.stored._OBJECTS", 1)
    page = show(shapes())
    page.click(page.cards().first)
    assert re.match(r"Drawing 5 of this image's \d+ objects", page.inner_text("#viewer-note"))


@both_sources
def test_arrow_keys_move_zoom_magnifies_and_back_closes_the_image(show, live):
    page = show(detector(), live)
    files = page.files()
    page.click(page.cards().first)
    page.press("ArrowLeft", "ArrowRight", "ArrowRight")
    assert page.inner_text("#viewer-title") == files[2]

    def part_in_view():
        return np.array(page.get_attribute("#stage svg", "viewBox").split(), float)

    whole = part_in_view()
    page.press("+", "+")
    zoomed = part_in_view()
    assert zoomed[2:] == pytest.approx(whole[2:] / 2.25)
    page.drag_and_drop("#stage", "#stage", target_position={"x": 300, "y": 300})
    assert (part_in_view()[:2] > zoomed[:2]).all()
    page.press("0")
    assert part_in_view() == pytest.approx(whole)
    page.go_back()
    page.wait_for_selector("#viewer", state="hidden")
    page.go_forward()
    page.wait_for_selector("#viewer")
    assert page.inner_text("#viewer-title") == files[2]


@both_sources
def test_masks_are_drawn_as_outlines(show, masks, live):
    page = show(masks, live)
    page.click(page.cell(0, 0))
    outline = page.cards().first.locator(".shape.predicted")
    assert len(outline.get_attribute("d").split()) > 12
    bounds = outline.evaluate(
        "path => (({x, y, width, height}) => [x, y, x + width, y + height])(path.getBBox())"
    )
    first = masks.examples(truth=masks.labels[0], predicted=masks.labels[0])[0]
    assert bounds == pytest.approx(first["predicted_box"], abs=2)
    page.click(page.cards().first)
    assert page.get_attribute("#stage .shape.dropped", "d").count("Z") > 1
    assert "H" not in page.get_attribute("#stage .shape.dropped", "d")
    assert page.inner_text("#viewer-note") == ""


@both_sources
def test_a_classifier_s_cell_and_suspects_show_their_pictures(show, classifier, live):
    page = show(classifier, live)
    page.click(page.cell(0, 1))
    assert page.files() == classifier.examples(truth="sea", predicted="sun")["sample"].tolist()
    suspects, issues = open_list(page, "suspects"), classifier.label_issues()
    show_all(page, suspects)
    assert page.files(suspects) == issues["sample"].tolist()
    page.click(page.cards(suspects).first)
    assert page.locator("#stage image").evaluate(_LOADED_SIZE) == [48, 32]
    assert f"suggested: {issues[0]['suggested']}" in page.inner_text("#viewer-captions")


@both_sources
def test_a_detector_s_suspects_show_on_their_images(show, live):
    page, issues = show(detector(), live), detector().label_issues()
    suspects = open_list(page, "suspects")
    show_all(page, suspects)
    assert page.files(suspects) == issues["file_name"].tolist()
    for card, row in zip(page.cards(suspects).all()[:8], issues, strict=False):
        assert row["kind"] in card.inner_text()
        assert card.locator(".shape.truth").count() == (row["truth"] is not None)
        assert card.locator(".shape.predicted").count() == (row["suggested"] is not None)


@both_sources
def test_whole_images_show_in_their_cells_and_beside_their_curve(show, live):
    result = shapes(classes=["star"]).image_level()
    page = show(result, live)
    for truth, predicted in ((True, False), (False, True)):
        page.click(page.cell(int(truth), int(predicted)))
        images = result.examples(truth=truth, predicted=predicted)["file_name"].tolist()
        assert page.files() == images[:20]
    assert page.locator("#charts figcaption").first.inner_text() == "Misses against overkill"
    assert figure(result.overkill_rate) in page.inner_text("body")


@both_sources
def test_what_a_model_fixed_shows_both_models_and_is_spread_over_the_set(show, live):
    page, fixed = show(comparison(), live), comparison().fixed()["file_name"].tolist()
    holder = open_list(page, "fixed")
    assert page.inner_text(f"{holder} .count") == f"20 of {len(fixed)}"
    places = sorted(fixed.index(name) for name in page.files(holder))
    assert np.diff([0, *places, len(fixed)]).max() < len(fixed) / 5
    for card in page.cards(holder).all()[:5]:
        assert re.search(r"new: \w+\s+0\.\d+\s+old: (?!hit)[\w ]+\s+new: hit", card.inner_text())
    assert page.locator(f"{holder} .shape.baseline").count() > 5
    if live:
        show_all(page, holder)
        assert sorted(page.files(holder)) == sorted(fixed)


def test_the_server_answers_any_threshold_and_gives_all_of_a_cell(show):
    result = detector()
    page = show(result, live=True)
    page.type_score(0.31415)
    assert np.array_equal(page.counts(), result.confusion(0.31415).counts)
    assert page.is_hidden("#nearest")
    micro = result.confusion(0.31415).micro
    assert page.dot(0) == pytest.approx((micro.recall, micro.precision), abs=1e-4)
    page.click(page.cell(0, 0))
    hits = result.examples(truth="circle", predicted="circle", score=0.31415)["file_name"].tolist()
    page.click(page.cards().last)
    page.keyboard.press("ArrowRight")
    page.wait_for_selector("#viewer-position:text-is('21')")
    assert page.inner_text("#viewer-title") == hits[20]
    page.press("Escape")
    page.wait_for_selector("#viewer", state="hidden")
    show_all(page, "#examples")
    assert page.files() == hits


def test_the_server_lists_all_images_to_search_sort_and_filter(show):
    result = detector()
    page = show(result, live=True)
    page.type_score(0.4)
    show_all(page, "#all-images")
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


def test_the_server_lists_a_classifier_s_images_and_follows_the_model(show, classifier):
    page = show(classifier, live=True)
    page.choose("#outcome", "confused")
    wrong = classifier.confusion().confusions()["count"].sum()
    assert page.inner_text("#all-images .count").endswith(f" of {wrong}")
    page = show(comparison(), live=True)
    for number, result in enumerate(comparison().results.values()):
        page.choose("#model", str(number))
        assert page.table("#all-images")[0][:2] == [
            str(result.per_image()[0][key]) for key in ("file_name", "errors")
        ]


@both_sources
def test_a_chinese_page_has_no_english_but_the_user_s_names(show, live):
    page = show(comparison(), live, lang="zh")
    open_list(page, "broken")
    page.choose_class("star")
    page.click(page.cards().first)
    assert page.get_attribute("html", "lang") == "zh-Hans"
    names = {*detector().labels, "old", "new", "png", "hitmiss", "coco", "xywh", "serve"}
    text = page.evaluate(
        """() => [...document.querySelectorAll("header, main, dialog, footer")].map(part => {
          const labels = [...part.querySelectorAll("[aria-label], [title]")];
          const hidden = labels.map(one => one.ariaLabel ?? one.title);
          return [part.innerText, ...hidden].join(" ");
        }).join(" ")"""
    )
    assert set(re.findall(r"(?<![A-Za-z])[A-Za-z][a-z]+(?![A-Za-z])", text)) <= names


def test_the_page_answers_what_the_command_asked(show, cli, tmp_path):
    groups = "".join(
        f"{number:03}.png,{'day' if number % 2 else 'night'}\n" for number in range(1, 61)
    )
    (tmp_path / "light.csv").write_text(f"file_name,light\n{groups}", encoding="utf-8")
    files = ["detection", EXAMPLES / "truth.json", EXAMPLES / "predictions.json"]
    asked = ["--min-precision", 0.9, "--intervals", "--resamples", 20, "--require", "ap>=0.9"]
    asked += ["--group-by", "light", "--attributes", tmp_path / "light.csv"]
    assert cli(*files, *asked, "--html", tmp_path / "floor.html").code == 1
    page = show((tmp_path / "floor.html").as_uri())
    assert page.title() == "examples/predictions.json · Detection report · hitmiss"
    assert page.inner_text(".checks .failed").startswith("requirement FAILED: ap>=0.9")
    chosen = detector().confusion(float(page.inner_text(".advice .best"))).micro
    assert chosen.precision >= 0.9
    assert page.inner_text(".advice p").startswith(
        "It has the most recall. Precision had to be 0.9"
    )
    assert f"precision {figure(chosen.precision)}" in page.inner_text(".advice")
    assert sorted(row[0] for row in page.table(".groups")) == ["day", "night"]
    assert page.table(".intervals")[0][:2] == ["AP", figure(detector().summary["ap"])]
    assert "The slider does not change this" in page.inner_text(".intervals")
    run = cli(*files, "--threshold-per-class", "--html", tmp_path / "each.html", "--json", "-")
    page = show((tmp_path / "each.html").as_uri())
    expected = [[row["name"], row["threshold_text"]] for row in run.json["classes"]]
    assert [row[:2] for row in page.table("#classes")] == expected
    assert page.inner_text(".advice h2") == "Threshold chosen: per class"
