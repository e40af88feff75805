"""A segmenter's page: a cell opens its images, with the truth, the prediction and its pixels."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.report.html import layers
from tests.report.pages import EXAMPLES, data_of, decoded
from tests.segmentation.helpers import codes, save, save_pairs

STREETS = EXAMPLES / "segmentation"
TRUTH, SAID = np.array([[[0, 5, 5, 255]]], np.uint8), np.array([[[0, 0, 5, 0]]], np.uint8)


def streets(model="predictions"):
    options = {"names": STREETS / "names.txt", "images": STREETS / "images"}
    options["subset"] = ["01", "07", "12"]
    return hm.evaluate_segmentation(STREETS / "truth", STREETS / model, **options)


def first_example(result, row, column):
    examples = result._view().models["model"].examples
    members = examples.members(None, None)
    return examples.describe(members.keys[(members.rows == row) & (members.columns == column)])[0]


def named(layer):
    regions = layer.read()
    return [regions.names.get(code) for code in regions.codes.ravel().tolist()]


@pytest.mark.parametrize("live", [False, True])
def test_a_cell_opens_its_images_with_four_pictures_each(show, live):
    result = streets()
    page, listed = show(result, live), result.examples(truth="pavement", predicted="road")
    amount, total = listed["count"].sum(), result.confusion()["pavement"].support
    assert f"for “road” in {amount:,} of {total:,} pixels" in page.inner_text("body")
    page.click(page.cell(4, 3))
    assert page.files() == listed["image"].tolist()
    page.click(page.cards().first)
    page.wait_for_function("() => document.querySelectorAll('#stage .layer image').length == 3")
    assert page.texts("#stage figcaption b")[1:] == ["Truth", "Prediction", "This cell"]
    assert page.locator("#stage figure").first.locator("image").count() == 1
    truth, said = (
        np.asarray(Image.open(STREETS / side / f"{listed[0]['image']}.png"))
        for side in ("truth", "predictions")
    )
    drawn = np.asarray(decoded(page.locator("#stage .layer image").last.get_attribute("href")))
    np.testing.assert_array_equal(drawn[..., 0] > 0, (truth == 4) & (said == 3))


def test_what_a_model_fixed_shows_the_truth_once_and_both_predictions(show):
    page = show(hm.compare(streets("baseline"), streets(), names=["old", "new"], resamples=20))
    page.click(page.get_by_text("What it fixed").first)
    page.click(page.locator(".gallery > button:visible").first)
    assert page.texts("#stage figcaption b")[1:] == ["Truth", "old: Prediction", "new: Prediction"]


@pytest.mark.parametrize("form", ["arrays", "wide arrays", "zip"])
def test_the_layers_of_an_example(tmp_path, form):
    sides = (TRUTH.astype(int), SAID.astype(int)) if form == "wide arrays" else (TRUTH, SAID)
    if form == "zip":
        sides = (shutil.make_archive(one, "zip", one) for one in save_pairs(tmp_path, *sides))
    truth, said, cell = first_example(hm.evaluate_segmentation(*sides), 1, 0).layers
    assert (named(truth), named(said)) == (["0", "5", "5", None], ["0", "0", "5", "0"])
    assert cell.read().codes.tolist() == [[False, True, False, False]]


def test_a_full_report_draws_the_largest_mistakes_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "_MOST_PIXELS", 12 * layers._PIXELS_PER_LAYER)
    with pytest.warns(hm.InputWarning, match="maps are not drawn"):
        streets().to_html(tmp_path / "report.html")
    data = data_of(tmp_path / "report.html")
    model = data["stored"]["models"][0]

    def drawn(cell):
        cards = (model["cards"][card] for card, *_stops in model["cells"][cell])
        return [all(data["layers"][layer] for layer, _title in card[3]) for card in cards]

    assert drawn("4,3")[:2] == [True, True]
    assert not any(drawn("6,4") + drawn("0,0"))


def test_a_slice_draws_its_own_images():
    result = hm.evaluate_segmentation([SAID[0], TRUTH[0]], [SAID[0], SAID[0]]).slice([1])
    assert named(first_example(result, 0, 0).layers[0]) == ["0", "5", "5", None]


def test_maps_that_have_changed_are_not_drawn(tmp_path):
    said, folders = SAID.copy(), save_pairs(tmp_path, TRUTH, SAID)
    results = hm.evaluate_segmentation(TRUTH, said), hm.evaluate_segmentation(*folders)
    said[:] = 5
    shutil.rmtree(folders[1])
    for result in results:
        assert "have changed or gone" in named(first_example(result, 1, 0).layers[1])[0]


def test_a_result_without_maps_lists_its_images(tmp_path):
    state = hm.SegmentationAccumulator()
    state.update(targets=TRUTH, predictions=SAID)
    pickled = pickle.loads(pickle.dumps(hm.evaluate_segmentation(TRUTH, SAID)))
    for result in (state.compute(), pickled, hm.evaluate_segmentation(iter(TRUTH), iter(SAID))):
        example = first_example(result, 1, 0)
        assert example.fields == {"image": "0", "pixels": "1", "share of the class": "0.500"}
        assert not example.layers
        result.to_html(tmp_path / "report.html")


def test_pictures_are_found_by_name(tmp_path):
    sides = ({"bonn_1_gtFine_labelTrainIds.png": one[0], "b": one[0]} for one in (TRUTH, SAID))
    truth, said = sides
    for name in ("bonn/bonn_1_leftImg8bit.png", "b.jpg"):
        save(tmp_path / name, [[0]])
    result = hm.evaluate_segmentation(truth, said, images=tmp_path)
    images = result._view().images
    assert [images[index].file for index in range(2)] == ["bonn/bonn_1_leftImg8bit.png", "b.jpg"]
    assert codes(hm.evaluate_segmentation(TRUTH, SAID, images=tmp_path)) == ["images-not-found"]
    with pytest.raises(hm.InputError, match="is no folder"):
        hm.evaluate_segmentation(TRUTH, SAID, images=tmp_path / "b.jpg")
