"""What holds for every geometry alike."""

import ast
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import hitmiss as hm
from hitmiss.base.language import in_language
from hitmiss.geometry.shapes import GEOMETRIES, shapes_class
from tests.detection.memory.helpers import (
    as_boxes,
    as_coco,
    outputs_of,
    random_scene,
    targets_of,
    turned,
)
from tests.formats.helpers import refusal

SCENE = random_scene(0, images=4)
VIEWS = {
    "tables": lambda result, folder: (str(result), result.label_issues(), result.outcomes()),
    "slices": lambda result, folder: result.group_by(lambda image: image % 2),
    "intervals": lambda result, folder: result.intervals(resamples=20),
    "plot": lambda result, folder: result.plot(Figure().add_subplot()),
    "page": lambda result, folder: result.to_html(folder / "report.html"),
}


def evaluated(geometry, **options):
    scene, layout = (turned(SCENE), "xywhr") if geometry == "rotated" else (SCENE, "xyxy")
    sides = (as_boxes(side(scene), box_format=layout) for side in (targets_of, outputs_of))
    return hm.evaluate_detection(*sides, geometry=geometry, **options)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_a_row_of_the_table_leads_to_its_class(geometry):
    assert shapes_class(geometry).geometry == geometry


def test_only_readers_name_a_geometry():
    source, readers = Path(hm.__file__).parent / "detection", {"frameworks.py", "in_memory.py"}
    classes = {each.home.rpartition(".")[2] for each in GEOMETRIES.values()}
    asking = [
        f"{path.name}:{node.lineno}"
        for path in source.rglob("*.py")
        if path.name not in readers
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Compare)
        or ast.unparse(getattr(node, "func", ast.Pass())) in ("isinstance", "cast")
        if any(
            getattr(part, "id", None) in classes
            or (isinstance(part, ast.Constant) and part.value in ("rotated", "keypoints"))
            for part in ast.walk(node)
        )
    ]
    assert asking == []


@pytest.mark.slow
def test_upright_boxes_load_neither_masks_nor_keypoints():
    program = (
        "import sys, hitmiss as hm\n"
        "objects = [{'boxes': [[0, 0, 9, 9]], 'labels': [1], 'scores': [1]}]\n"
        "state = hm.DetectionAccumulator()\n"
        "state.update(targets=objects, predictions=objects)\n"
        "str(state.compute())\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "hitmiss.geometry.boxes" in loaded
    assert {"hitmiss.geometry.masks", "hitmiss.geometry.keypoints"}.isdisjoint(loaded)


@pytest.mark.parametrize("by_image", [False, True], ids=["objects", "images"])
@pytest.mark.parametrize(
    "geometry",
    ["box", *(pytest.param(name, marks=pytest.mark.slow) for name in list(GEOMETRIES)[1:])],
)
def test_a_result_pickles_after_any_view(geometry, by_image, tmp_path):
    result = evaluated(geometry).image_level() if by_image else evaluated(geometry)
    report = result.to_dict()
    for name, view in VIEWS.items():
        view(result, tmp_path)
        assert pickle.loads(pickle.dumps(result)).to_dict() == report, name


@pytest.mark.parametrize("entry", [hm.evaluate_detection, hm.DetectionAccumulator])
def test_the_default_that_the_signature_shows_leaves_the_cap_of_poses(entry):
    options = {"max_detections": inspect.signature(entry).parameters["max_detections"].default}
    if entry is hm.evaluate_detection:
        result = evaluated("keypoints", **options)
    else:
        result = entry(geometry="keypoints", **options).compute()
    assert result.to_dict()["settings"]["max_detections"] == 20
    assert "cap-changed" not in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("geometry", ["mask", "keypoints"])
def test_a_side_that_lacks_the_shapes_is_refused_in_both_languages(geometry):
    sides = as_coco(SCENE, "box")[0], as_boxes(outputs_of(SCENE, without=["masks", "keypoints"]))
    assert f'geometry="{geometry}"' in refusal(hm.evaluate_detection, *sides, geometry=geometry)
    with in_language("zh"):
        message = refusal(hm.evaluate_detection, *sides, geometry=geometry)
    assert set(re.findall("[A-Za-z]+", message)) == {"Boxes", "geometry", "box", geometry}


def test_a_stored_truth_keeps_the_poses_that_it_says_are_not_labelled():
    truth, _ = as_coco(SCENE, "keypoints")
    for annotation in truth["annotations"][::2]:
        annotation["num_keypoints"] = 0
    state = hm.DetectionAccumulator(truth=truth, geometry="keypoints")
    state.update(predictions=outputs_of(SCENE))
    assert pickle.loads(pickle.dumps(state)).compute().to_dict() == state.compute().to_dict()
