import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as mask_api
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import hitmiss as hm
from tests.detection.helpers import seeds
from tests.detection.memory.helpers import IOU_TYPES, as_coco, coco_of, codes, figures, random_scene
from tests.formats.helpers import decided


def reference(truth, results, geometry):
    true = coco_of(copy.deepcopy(truth))
    run = COCOeval(true, true.loadRes(copy.deepcopy(results)), IOU_TYPES[geometry])
    run.evaluate()
    run.accumulate()
    run.summarize()
    return np.where(run.stats < 0, np.nan, run.stats)


@pytest.mark.parametrize("geometry", IOU_TYPES)
@pytest.mark.parametrize("seed", seeds(3, quick=1))
def test_dicts_objects_and_files_give_pycocotools_figures(geometry, seed, tmp_path):
    truth, results = as_coco(random_scene(seed), geometry)
    expected = reference(truth, results, geometry)
    paths = tmp_path / "truth.json", tmp_path / "results.json"
    for path, content in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(content, default=bytes.decode))
    true = coco_of(truth)
    loaded = true.loadRes(copy.deepcopy(results))
    before = pickle.dumps((truth, results, loaded.dataset))
    from_files = hm.evaluate_detection(*paths, geometry=geometry)
    np.testing.assert_allclose(list(from_files.summary.values()), expected, rtol=0, atol=1e-12)
    for first in (paths[0], truth, true):
        for second in (paths[1], results, tuple(results), loaded):
            result = hm.evaluate_detection(first, second, geometry=geometry)
            assert figures(result) == figures(from_files)
    assert pickle.dumps((truth, results, loaded.dataset)) == before


@pytest.mark.parametrize("geometry", IOU_TYPES)
@pytest.mark.parametrize(
    "kind", ["scalars", "arrays", pytest.param("tensors", marks=pytest.mark.slow)]
)
def test_numpy_and_torch_values_read_as_plain_ones(geometry, kind):
    convert = {
        "scalars": lambda value: list(np.array(value)) if np.ndim(value) else np.array(value)[()],
        "arrays": np.array,
        "tensors": lambda value: pytest.importorskip("torch").from_numpy(np.array(value, ndmin=1)),
    }[kind]

    def converted(records):
        numbers = (int, float, list)
        return [
            {name: convert(v) if isinstance(v, numbers) else v for name, v in record.items()}
            | {"unread": object()}
            for record in records
        ]

    truth, results = as_coco(random_scene(0), geometry)
    expected = hm.evaluate_detection(truth, results, geometry=geometry)
    other = {name: converted(records) for name, records in truth.items()}
    for image in other["images"]:
        image["file_name"] = Path(image["file_name"])
    result = hm.evaluate_detection(other, converted(results), geometry=geometry)
    assert result.to_dict() == expected.to_dict()


def test_the_outlines_that_loadres_makes_up_are_no_masks():
    truth, results = as_coco(random_scene(0), "box")
    loaded = coco_of(truth).loadRes(results)
    assert "geometry" not in codes(hm.evaluate_detection(truth, loaded))
    assert "missing-outline" in codes(hm.evaluate_detection(truth, loaded, geometry="mask"))


def test_loaded_results_with_real_masks_are_scored_as_masks():
    truth, results = as_coco(random_scene(0), "mask")
    loaded = coco_of(truth).loadRes(copy.deepcopy(results))
    expected = hm.evaluate_detection(truth, results)
    assert decided(expected)["geometry"] == "mask"
    assert figures(hm.evaluate_detection(truth, loaded)) == figures(expected)
    boxes = coco_of(truth).loadRes(copy.deepcopy(as_coco(random_scene(0), "box")[1]))
    assert not decided(hm.evaluate_detection(truth, boxes))


def test_a_truth_that_pycocotools_has_scored_still_reads():
    truth, results = as_coco(random_scene(1), "mask")
    expected = hm.evaluate_detection(truth, results, geometry="mask")
    true = coco_of(truth)
    for annotation in truth["annotations"]:
        annotation["segmentation"] = mask_api.merge([true.annToRLE(annotation)])
    assert figures(hm.evaluate_detection(true, results, geometry="mask")) == figures(expected)


@pytest.mark.parametrize("geometry", IOU_TYPES)
@pytest.mark.parametrize("nothing", [[], COCO()])
def test_no_results(geometry, nothing):
    truth, _ = as_coco(random_scene(0), geometry)
    assert hm.evaluate_detection(truth, nothing, geometry=geometry).summary["ap"] == 0


def test_a_list_of_annotations_keeps_its_crowds():
    truth, _ = as_coco(random_scene(0), "box")
    crowds = [bool(annotation["iscrowd"]) for annotation in truth["annotations"]]
    assert any(crowds)
    assert hm.read_truth(truth["annotations"]).iscrowd.tolist() == crowds


RESULT = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5], "score": 0.5}
TRUTH = {"images": [{"id": 1}], "annotations": [RESULT]}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (RESULT | {"bbox": np.zeros(3)}, r"4.*bbox"),
        (RESULT | {"bbox": [0, 0, 5, object()]}, r"`float`.*bbox"),
        (RESULT | {"score": np.float32("nan")}, "NaN"),
        ({"image_id": 1, "bbox": [0, 0, 5, 5]}, "category_id"),
        ([1, 2], "`object`"),
    ],
)
def test_a_bad_record_is_named_by_its_index(record, message):
    with pytest.raises(hm.InputError, match=f"^predictions, index 3000: .*{message}"):
        hm.evaluate_detection(TRUTH, [RESULT] * 3000 + [record])


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (TRUTH | {"annotations": [RESULT, {}]}, "truth, annotations, index 1: .*image_id"),
        (TRUTH | {"annotations": {1: RESULT}}, r"`annotations`.*dict\."),
        (TRUTH | {"images": [{"name": "a"}]}, r"truth, images\[0\]: .*`id`"),
        (COCO(), "^truth: "),
    ],
)
def test_a_bad_truth(truth, message):
    with pytest.raises(hm.InputError, match=message):
        hm.evaluate_detection(truth, [RESULT])
