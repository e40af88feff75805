import json

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.distributed import evaluate_segmentation


def write_maps(folder, ending="_mask", images=70):
    """Only the last image has the class 3."""
    rng = np.random.default_rng(0)
    sides = folder / "真值", folder / "found"
    for side in sides:
        side.mkdir()
    for number in range(images):
        truth = rng.choice(
            [0, 1, 2 + (number == images - 1), 255], (6, 8), p=[0.4, 0.3, 0.25, 0.05]
        )
        found = np.where((rng.random(truth.shape) < 0.2) | (truth == 255), 1, truth)
        truth = np.where(truth < 255, truth + 11 * ("labelIds" in ending), truth)
        Image.fromarray(truth.astype(np.uint8)).save(sides[0] / f"a{number:03}{ending}.png")
        np.save(sides[1] / f"a{number:03}.npy", found)
    return sides


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return write_maps(tmp_path_factory.mktemp("maps"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"names": ["sky", "road", "猫", "rare"], "class_map": {"rare": "猫"}, "beta": 2},
        {"ignore_label": None, "resize": True},
        {"subset": ["a003", "a069"]},
    ],
)
def test_label_maps_equal_one_machine(folders, options):
    result = evaluate_segmentation(*folders, **options)
    assert result.to_dict() == hm.evaluate_segmentation(*folders, **options).to_dict()


@pytest.mark.parametrize("kind", ["labelIds", "labelTrainIds"])
def test_what_the_names_of_the_files_show(tmp_path, kind):
    def outcome(evaluate):
        try:
            return evaluate(*sides).to_dict()
        except hm.InputError as stop:
            return stop.code or stop

    sides = write_maps(tmp_path, f"_gtFine_{kind}", images=3)
    assert outcome(evaluate_segmentation) == outcome(hm.evaluate_segmentation)


def test_a_bad_file_and_a_missing_one_are_named(tmp_path):
    sides = write_maps(tmp_path, images=3)
    np.save(sides[1] / "a001.npy", np.zeros((3, 3), int))
    with pytest.raises(hm.InputError, match=r"a001\.npy is 3x3"):
        evaluate_segmentation(*sides)
    (sides[1] / "a001.npy").unlink()
    with pytest.raises(hm.InputError, match=r"a001_mask\.png"):
        evaluate_segmentation(*sides)


def test_what_needs_a_single_machine_is_refused(folders):
    with pytest.raises(hm.InputError, match=r"^images .*single machine"):
        evaluate_segmentation(*folders, images=folders[0])
    for given, name in (np.zeros((2, 2)), "ndarray"), (folders[1] / "a000.npy", "a000"):
        with pytest.raises(hm.InputError, match=f"{name}.*no folder"):
            evaluate_segmentation(folders[0], given)


def test_a_folder_of_polygons_is_refused(tmp_path):
    shape = {"label": "road", "shape_type": "polygon", "points": [[0, 0], [5, 0], [5, 5]]}
    drawn = {"imagePath": "a000.jpg", "imageWidth": 8, "imageHeight": 6, "shapes": [shape]}
    found = write_maps(tmp_path, images=1)[1]
    (tmp_path / "drawn").mkdir()
    (tmp_path / "drawn" / "a000.json").write_text(json.dumps(drawn), encoding="utf-8")
    with pytest.raises(hm.InputError, match="drawn: is no folder of label maps"):
        evaluate_segmentation(tmp_path / "drawn", found)
