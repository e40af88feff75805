"""Examples on their images, from the mailed file and from the server."""

import re

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.base.text import format_rate
from tests.report.browser.kinds import KINDS, example_detector
from tests.report.browser.shown import both_sources
from tests.report.pages import STREETS, decoded, shapes, streets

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


@both_sources
def test_a_cell_shows_its_own_crops_which_open_to_the_whole_image(show, live):
    result = example_detector()
    page, names = show(result, live), [*result.labels, None]
    for score, row, column in ((0.25, 5, 0), (0.25, 0, 1), (0.6, 1, 5), (0.6, 2, 2)):
        page.type_score(score)
        page.click(page.cell(row, column))
        examples = result.examples(truth=names[row], predicted=names[column], score=score)
        assert page.inner_text("#cell-count").startswith(f"{len(examples[:20])} of {len(examples)}")
        assert page.files() == examples["file_name"][:20].tolist()
    tags = page.cards().first.locator(".tag").all_text_contents()
    assert tags == [f"true: {names[2]}", f"{names[2]} {format_rate(examples[0]['score'])}"]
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


@pytest.mark.parametrize(
    ("kind", "live"),
    [("detector", False), ("detector", True), ("masks", False), ("comparison", True)],
)
def test_an_open_image_has_all_its_objects_with_the_low_scores_too(show, pictured_of, kind, live):
    result, page = pictured_of(kind).result, show(pictured_of(kind).report, live)
    for score in (0.25, 0.7):
        page.type_score(score)
        page.click(page.cell(0, 5))
        reasons = page.texts("#examples .reason")
        page.click(page.cards().first)
        page.check("#draws-dropped")
        outcomes = result.outcomes(score)
        own = list(outcomes[outcomes["file_name"] == page.inner_text("#viewer-title")])
        assert page.inner_text("#viewer .reason") == reasons[0]
        listed = {
            group: sorted(page.texts(f"#objects .{group} > :first-child"))
            for group in ("truth", "predicted:not(.dropped)", "dropped")
        }
        expected = {group: [] for group in listed}
        for row in own:
            expected["truth"] += [f"{row['truth']} "] * bool(row["truth"])
            group = "dropped" if row["outcome"] == "below threshold" else "predicted:not(.dropped)"
            expected[group] += [f"{row['predicted']} {format_rate(row['score'])}"] * bool(
                row["predicted"]
            )
        assert listed == {group: sorted(texts) for group, texts in expected.items()}
        unfound = sum(bool(row["truth"]) and row["outcome"] != "hit" for row in own)
        assert len(page.texts("#objects .truth.wrong")) == unfound
        page.close_image()
    assert listed["dropped"]


@pytest.mark.parametrize("kind", ["detector", "masks", "comparison"])
def test_a_duplicate_says_so_and_stands_out_beside_the_better_prediction(show, pictured_of, kind):
    page = show(pictured_of(kind).report)
    page.click(page.cell(5, 0))
    page.click(page.cards().filter(has_text="duplicate").first)
    assert page.inner_text("#viewer .reason") == "duplicate"
    assert {"duplicate", "hit"} <= set(page.texts("#objects .predicted small"))
    is_shaded = """path => {
      const {x, y, width, height} = document.querySelector("#stage svg > .shape").getBBox();
      return [[x + width / 2, y + height / 2], [1, 1], [399, 299]].map(
        ([x, y]) => path.isPointInFill(new DOMPoint(x, y)));
    }"""
    middle, *corners = page.locator("#stage .shade").evaluate(is_shaded)
    assert (middle, any(corners)) == (False, True)
    page.uncheck("#draws-shade")
    assert page.is_hidden("#stage .shade")
    page.check("#draws-shade")


def test_a_crowded_image_says_how_many_objects_the_file_left_out(show, monkeypatch):
    monkeypatch.setattr("hitmiss.report.html.stored._OBJECTS", 1)
    page = show(shapes())
    page.click(page.cards().first)
    assert re.match(r"Drawing 5 of this image's \d+ objects", page.inner_text("#viewer-note"))


@pytest.mark.parametrize(("kind", "live"), [("detector", False), *((kind, True) for kind in KINDS)])
def test_arrow_keys_move_zoom_magnifies_and_back_closes_the_image(show, pictured_of, kind, live):
    page = show(pictured_of(kind).report, live)
    page.click(page.cell(0, 0))
    files = page.files()
    page.click(page.cards().first)
    page.press("ArrowLeft", "ArrowRight", "ArrowRight")
    assert page.inner_text("#viewer-title") == files[2]

    def part_in_view():
        return np.array(page.get_attribute("#stage svg", "viewBox").split(), float)

    whole = part_in_view()
    # The example may lie in the corner towards which the drag goes.
    page.press("+", "+", "ArrowLeft", "ArrowUp")
    zoomed = part_in_view()
    assert zoomed[2:] == pytest.approx(whole[2:] / 2.25)
    page.drag_and_drop("#stage", "#stage", target_position={"x": 300, "y": 300})
    assert (part_in_view()[:2] >= zoomed[:2]).all()
    assert (part_in_view()[:2] > zoomed[:2]).any()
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
    page.check("#draws-dropped")
    assert page.get_attribute("#stage .shape.predicted.dropped", "d").count("Z") > 1
    assert "H" not in page.get_attribute("#stage .shape.predicted.dropped", "d")
    assert page.inner_text("#viewer-note") == ""


@both_sources
def test_a_classifier_s_cell_and_suspects_show_their_pictures(show, pictured_of, live):
    classifier = pictured_of("classifier").result
    page = show(classifier, live)
    page.click(page.cell(0, 1))
    assert page.files() == classifier.examples(truth="sea", predicted="sun")["sample"].tolist()
    suspects, issues = page.open_list("suspects"), classifier.label_issues()
    page.show_all(suspects)
    assert page.files(suspects) == issues["sample"].tolist()
    page.click(page.cards(suspects).first)
    assert page.locator("#stage image").evaluate(_LOADED_SIZE) == [48, 32]
    said = "The label says “{truth}”, the model says “{suggested}”.".format(**issues[0])
    assert said in page.inner_text("#viewer-captions")


@both_sources
@pytest.mark.parametrize("kind", ["detector", "masks"])
def test_a_detector_s_suspects_show_on_their_images(show, pictured_of, kind, live):
    result = pictured_of(kind).result
    page, issues = show(result, live), result.label_issues()
    suspects = page.open_list("suspects")
    page.show_all(suspects)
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
    assert format_rate(result.overkill_rate) in page.inner_text("body")
    assert (
        page.texts("#charts figcaption")[-1] == f"ROC, AUC {format_rate(result.summary['roc_auc'])}"
    )
    assert page.dot(0) == pytest.approx((result.overkill_rate, result.miss_rate), abs=1e-4)
    assert page.dot(3) == pytest.approx((result.overkill_rate, 1 - result.miss_rate), abs=1e-4)
    assert "“OK” is taken for “NG”" in page.inner_text("#problems")


@both_sources
def test_a_segmenter_s_cell_opens_its_images_with_four_pictures_each(show, live):
    result = streets()
    page, listed = show(result, live), result.examples(truth="pavement", predicted="road")
    amount, total = listed["count"].sum(), result.confusion()["pavement"].support
    assert f"for “road” in {amount:,} of {total:,} pixels" in page.inner_text("body")
    page.click(page.cell(4, 3))
    assert page.files() == listed["image"].tolist()
    page.click(page.cards().first)
    page.wait_for_function("() => document.querySelectorAll('#stage .layer image').length == 3")
    assert page.texts("#stage figcaption b") == [
        "Image",
        "Truth",
        "Prediction",
        "This cell: pavement → road",
    ]
    assert page.locator("#stage figure").first.locator("image").count() == 1
    truth, said = (
        np.asarray(Image.open(STREETS / side / f"{listed[0]['image']}.png"))
        for side in ("truth", "predictions")
    )
    drawn = np.asarray(decoded(page.locator("#stage .layer image").last.get_attribute("href")))
    np.testing.assert_array_equal(drawn[..., 0] > 0, (truth == 4) & (said == 3))


@both_sources
def test_a_weak_spot_opens_its_own_mistakes(show_in_each, live):
    sides = np.where(np.arange(400) % 2, 20.0, 90.0)
    boxes = np.column_stack([np.arange(400) % 4 * 100.0, np.zeros(400), sides, sides])
    is_found = np.random.default_rng(0).random(400) < np.where(sides < 50, 0.4, 0.9)
    columns = {"images": np.arange(400) // 4, "labels": np.zeros(400, int), "boxes": boxes}
    found = {name: values[is_found] for name, values in columns.items()}
    result = hm.evaluate_detection(
        hm.Boxes(**columns, box_format="xywh"),
        hm.Boxes(**found, box_format="xywh", scores=np.full(is_found.sum(), 0.9)),
    )
    page, holder = show_in_each(result, live), "[data-examples=weak-spot-0]"
    page.click(f"{holder} summary")
    page.wait_for_function(f"() => document.querySelector('{holder} .cards button')")
    page.click(f"{holder} .cards button")
    assert page.texts("#viewer-position") == [f"1 of {np.sum(~is_found & (sides < 50))}"]
    assert page.texts("#viewer-captions .reason") == ["no prediction"]
    assert page.each("#stage svg > .shape", "node => node.getBBox().width") == [20]
