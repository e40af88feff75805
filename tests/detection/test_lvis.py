import sys
from unittest import mock

import numpy as np
import pytest

import hitmiss as hm
from tests.detection import oracle, test_masks
from tests.detection.helpers import seeds, seeds_of
from tests.detection.shape_oracle import assert_matrix_identities, evaluate
from tests.formats.helpers import decided

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def lvis_figures(monkeypatch):
    # lvis imports OpenCV for its pictures alone, and uses a name that NumPy has dropped.
    monkeypatch.setitem(sys.modules, "cv2", mock.Mock())
    monkeypatch.setattr(np, "float", float, raising=False)
    lvis = pytest.importorskip("lvis")

    def figures(folder, results, kind, cap):
        truth = lvis.LVIS(str(folder / "truth.json"))
        evaluation = lvis.LVISEval(truth, lvis.LVISResults(truth, results, max_dets=cap), kind)
        evaluation.run()
        return list(evaluation.get_results().values())

    return figures


def lvis_documents(seed, kind="bbox"):
    rng = np.random.default_rng(seed)
    if kind == "bbox":
        truth, results = oracle.coco_documents(oracle.random_sample(seed, heap=30))
        for result in results[::9]:
            result["bbox"][2] = 0
    else:
        truth, results = test_masks.random_documents(seed, with_boxes=seed % 2)
    classes = [category["id"] for category in truth["categories"]]
    for category in truth["categories"]:
        category["frequency"] = str(rng.choice(list("rcf")))
    for image in truth["images"]:
        for field in ("neg_category_ids", "not_exhaustive_category_ids"):
            image[field] = [label for label in classes if rng.random() < 0.3]
    for annotation in truth["annotations"]:
        annotation |= {"ignore": 1} if rng.random() < 0.1 else {}
        # Where most areas are 0, hitmiss takes them for missing.
        annotation |= {"area": 0} if rng.random() < 0.1 and len(truth["annotations"]) > 3 else {}
    return truth, results


@pytest.mark.parametrize(
    ("kind", "seed"), [*seeds_of("bbox", 40, quick=5), *seeds_of("segm", 8, quick=1)]
)
def test_figures_equal_the_lvis_package(tmp_path, lvis_figures, kind, seed):
    geometry = "box" if kind == "bbox" else "mask"
    (truth, results), cap = lvis_documents(seed, kind), (300, 6)[seed % 2]
    result = evaluate(
        tmp_path, truth, results, protocol="lvis", geometry=geometry, max_detections=cap
    )
    assert oracle.as_stats(result) == lvis_figures(tmp_path, results, kind, cap)
    assert_matrix_identities(result)


@pytest.mark.parametrize("seed", seeds(8, quick=2))
def test_fixed_ap_keeps_each_classes_best_results(tmp_path, lvis_figures, seed):
    truth, results = lvis_documents(seed)
    result = evaluate(tmp_path, truth, results, protocol="lvis-fixed", max_detections=9)
    ranked = sorted(results, key=lambda each: -each["score"])
    by_class = ([each for each in ranked if each["category_id"] == label] for label in (1, 3, 4))
    kept = [each for best in by_class for each in best[:9]]
    assert oracle.as_stats(result) == lvis_figures(tmp_path, kept, "bbox", -1)


def test_dropped_results_are_counted_also_in_slices(tmp_path):
    truth, results = lvis_documents(5)
    result = evaluate(tmp_path, truth, results, protocol="lvis", max_detections=8)
    whole = result.to_dict()["inputs"]
    assert whole["predictions"] == len(results)
    assert min(whole["dropped_predictions"], whole["over_cap"]) > 0
    slices = [result.slice([image]).to_dict()["inputs"] for image in result.images]
    assert {name: sum(each[name] for each in slices) for name in whole} == whole
    for image in result.images:
        alone = evaluate(
            tmp_path, truth, results, protocol="lvis", max_detections=8, subset=[image]
        )
        assert oracle.as_stats(result.slice([image])) == oracle.as_stats(alone)
    assert result.intervals(resamples=20)[0]["value"] == result.summary["ap"]


def test_an_lvis_file_is_scored_by_its_own_rules(tmp_path):
    result, as_coco = (
        evaluate(tmp_path, *lvis_documents(0), protocol=name) for name in (None, "coco")
    )
    assert decided(result)["protocol"] == "lvis"
    assert "ap_rare" in result.summary.keys() - as_coco.summary.keys()
    under_lvis = (
        *result.warnings,
        *evaluate(tmp_path, *lvis_documents(0), protocol="lvis").warnings,
    )
    assert not {"protocol", "ignore-field"} & {each.code for each in under_lvis}


@pytest.mark.parametrize(
    ("part", "field"), [("images", "neg_category_ids"), ("categories", "frequency")]
)
def test_a_truth_that_lacks_a_field_is_refused(tmp_path, part, field):
    truth, results = lvis_documents(0)
    for record in truth[part]:
        del record[field]
    with pytest.raises(hm.InputError, match=f"truth.json.*lvis.*`{field}`"):
        evaluate(tmp_path, truth, results, protocol="lvis")


def test_questions_that_unchecked_classes_distort_are_warned_of(tmp_path):
    def says(result):
        return " ".join(each.message for each in result.warnings if each.code == "protocol")

    result = evaluate(tmp_path, *lvis_documents(5), protocol="lvis")
    merged = evaluate(tmp_path, *lvis_documents(5), protocol="lvis", class_agnostic=True)
    assert not says(result)
    assert "overkill" in says(result.image_level())
    assert "merged" in says(merged)
