"""Panoptic quality against a plain loop and panopticapi, and the views that follow from it."""

import json
import pickle

import numpy as np
import pytest

import hitmiss as hm
from hitmiss import PanopticAccumulator
from hitmiss import evaluate_panoptic as evaluate
from tests.classification.helpers import quick_and_full, refused
from tests.panoptic.helpers import EXAMPLE, cells_of, image, plain_loop, random_images
from tests.report.pages import data_of

QUALITIES = ("pq", "sq", "rq")


@pytest.mark.parametrize("runs", quick_and_full(25, 500))
def test_random_images_equal_a_plain_loop(runs):
    for seed in range(runs):
        sides = random_images(seed)
        result, (cells, overlap) = evaluate(*sides, stuff=[0]), plain_loop(*sides)
        assert cells_of(result) == cells
        figures = {}
        for label in {label for cell in cells for label in cell} - {None}:
            half = sum(count * cell.count(label) for cell, count in cells.items()) / 2
            hits = cells[label, label]
            figures[label] = overlap[label] / half, overlap[label] / (hits or 1), hits / half
        for kind, labels in {"": {0, 1, 2}, "_things": {1, 2}, "_stuff": {0}}.items():
            rows = [figures[label] for label in labels & figures.keys()] or [[np.nan] * 3]
            found = [result.summary[key + kind] for key in QUALITIES]
            np.testing.assert_allclose(found, np.mean(rows, axis=0))
        assert result.confusion().macro.f1 == pytest.approx(result.summary["rq"])
        for (truth, predicted), count in cells.items():
            assert len(result.examples(truth=truth, predicted=predicted)) == count


@pytest.mark.parametrize(
    ("folder", "model"), [("deeplab", "pred"), ("coco2", "simulated"), ("coco2/edges", "pred")]
)
def test_public_files_equal_panopticapi(data, folder, model):
    folder = data / f"panoptic-{folder}"
    expected = json.loads((folder / "expected.json").read_bytes())[model]
    report = evaluate(folder / "truth.json", folder / f"{model}.json").to_dict()
    for kind, name in {"": "All", "_things": "Things", "_stuff": "Stuff"}.items():
        found = {key: report["summary"][key + kind] for key in QUALITIES}
        assert found == pytest.approx({key: expected[name][key] for key in QUALITIES}, abs=1e-6)
    rows = {row["name"]: row for row in report["classes"] if row["pq"] is not None}
    for stored in expected["per_class"].values():
        row = rows.pop(stored["name"])
        assert {key: row[key] for key in stored} == pytest.approx(stored, abs=1e-6)
    assert not rows


def test_batches_merged_in_any_order_equal_one_call():
    truth, said = random_images(1)
    options = {"names": ["sky", "car", "bus"], "stuff": "sky", "class_map": {"bus": "car"}}
    states = PanopticAccumulator(**options), PanopticAccumulator(**options)
    for state, part in zip(states, (slice(5, None), slice(7)), strict=True):
        state.update(targets=truth[part], predictions=said[part], ids=range(12)[part])
    states[0].merge(pickle.loads(pickle.dumps(states[1])))
    expected = evaluate(truth, said, **options).to_dict()
    assert states[0].compute().to_dict() == expected
    with refused("twice"):
        states[0].update(targets=truth[:2], predictions=said[:2], ids=[99, 5])
    assert states[0].compute().to_dict() == expected


def test_an_untrained_model_is_scored():
    state = PanopticAccumulator(stuff=[7], class_map={9: 1})
    nothing = {"segmentation": np.zeros((1, 3), np.float32) - 1, "segments_info": []}
    state.update(targets=image([1, 1, 2], 0, 1), predictions=nothing)
    result = state.compute()
    assert (result.summary["pq"], cells_of(result)) == (0, {(0, None): 1, (1, None): 1})


def test_groups_intervals_and_comparisons():
    truth, said = random_images(2, images=60)
    result, perfect = (evaluate(truth, side, stuff=[0]) for side in (said, truth))
    odd = result.group_by(lambda key: key % 2)[1]
    alone = evaluate(dict(enumerate(truth)), dict(enumerate(said)), stuff=0, subset=range(1, 60, 2))
    assert odd.to_dict() | {"settings": 0} == alone.to_dict() | {"settings": 0}
    row = result.intervals(resamples=50)[0]
    assert row["low"] < row["value"] == result.summary[row["metric"]] < row["high"]
    comparison = hm.compare(result, perfect, resamples=50)
    assert (comparison.verdicts[0]["metric"], comparison.verdicts[0]["winner"]) == ("pq", "B")
    assert len(comparison.fixed()) == result.confusion().micro.fn
    assert comparison.class_verdicts["verdict"].tolist() == ["better"] * 3


def test_a_cell_opens_its_segments_on_their_maps():
    said = image([0, 1, 1, 1, 1, 2, 2], 5, 4)
    result = evaluate(image([1, 1, 1, 1, 2, 2, 2], 4, 4), said)
    examples = result._view().models["model"].examples
    members = examples.members(None, None)
    (example,) = examples.describe(members.keys[members.rows != members.columns])
    truth, predicted, both = (
        [regions.names.get(code) for code in regions.codes[0].tolist()]
        for regions in (layer.read() for layer in example.layers)
    )
    # A gap parts neighbours.
    assert truth == ["4", "4", "4", "4", None, "4", "4"]
    assert predicted == [None, None, "5", "5", "5", None, "4"]
    assert both == ["only true", *["in both"] * 3, "only predicted", None, None]
    said[0][0, 0] = 1
    (example,) = (
        pickle.loads(pickle.dumps(result))
        ._view()
        .models["model"]
        .examples.describe(members.keys[:1])
    )
    assert (example.fields["IoU"], example.layers) == ("0.600", ())
    (example,) = result.slice([0])._view().models["model"].examples.describe(members.keys[:1])
    assert "changed" in example.layers[0].read().names[0]


@pytest.mark.slow
def test_the_page_has_every_segment_of_the_example(tmp_path):
    models = [
        evaluate(EXAMPLE / "truth.json", EXAMPLE / f"{name}.json", images=EXAMPLE / "images")
        for name in ("baseline", "predictions")
    ]
    for report in (hm.compare(*models, resamples=20), models[0]):
        report.to_html(tmp_path / "report.html", lang="zh")
        data = data_of(tmp_path / "report.html")
        assert len(data["stored"]["models"][0]["cards"]) == len(models[0].outcomes())
        assert all(data["layers"])
        assert [bool(frame["source"]) for frame in data["frames"].values()] == [True] * 10
