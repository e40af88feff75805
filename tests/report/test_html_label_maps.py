"""A segmenter's page: a cell opens its images, with the truth, the prediction and its pixels."""

import pickle
import shutil

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.report.html import pictures as layers
from tests.report.pages import data_of, streets
from tests.segmentation.helpers import codes, save, save_pairs

TRUTH, SAID = np.array([[[0, 5, 5, 255]]], np.uint8), np.array([[[0, 0, 5, 0]]], np.uint8)


def first_example(result, row, column):
    examples = result._view().models["model"].examples
    members = examples.members(None, None)
    return examples.describe(members.keys[(members.rows == row) & (members.columns == column)])[0]


def named(layer):
    regions = layer.read()
    return [regions.names.get(code) for code in regions.codes.ravel().tolist()]


@pytest.mark.parametrize("form", ["arrays", "wide arrays", "zip"])
def test_the_layers_of_an_example(tmp_path, form):
    sides = (TRUTH.astype(int), SAID.astype(int)) if form == "wide arrays" else (TRUTH, SAID)
    if form == "zip":
        sides = (shutil.make_archive(one, "zip", one) for one in save_pairs(tmp_path, *sides))
    truth, said, cell = first_example(hm.evaluate_segmentation(*sides), 1, 0).layers
    assert (named(truth), named(said)) == (["0", "5", "5", None], ["0", "0", "5", "0"])
    assert cell.read().codes.tolist() == [[False, True, False, False]]


def test_a_full_report_draws_the_largest_mistakes_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "_MAX_PIXELS", 12 * layers._PIXELS_PER_LAYER)
    with pytest.warns(hm.InputWarning, match="image-omitted"):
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
        assert "changed" in named(first_example(result, 1, 0).layers[1])[0]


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
    with pytest.raises(hm.InputError, match=r"b\.jpg.*folder"):
        hm.evaluate_segmentation(TRUTH, SAID, images=tmp_path / "b.jpg")
