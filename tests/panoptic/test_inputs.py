"""The forms of panoptic input, its classes, and what is refused."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from hitmiss import evaluate_panoptic as evaluate
from tests.classification.helpers import refused
from tests.panoptic.helpers import EXAMPLE, cells_of, image, random_images

TRUTH, SAID = EXAMPLE / "truth.json", EXAMPLE / "predictions.json"
NAMES = [one["name"] for one in json.loads(TRUTH.read_bytes())["categories"]]


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(EXAMPLE / "predictions", tmp_path / "predictions")
    return shutil.copy(SAID, tmp_path / "predictions.json")


def edit(path, change):
    document = json.loads(path.read_bytes())
    path.write_text(json.dumps(change(document) or document), encoding="utf-8-sig")


def from_zero():
    """The predictions by file name, as Hugging Face gives them."""
    return {
        row["file_name"]: {
            "segmentation": np.array(Image.open(EXAMPLE / "predictions" / row["file_name"]))[
                ..., 0
            ],
            "segments_info": [
                {"id": one["id"], "label_id": one["category_id"] - 1, "score": 0.9}
                for one in row["segments_info"] + row["segments_info"][:1]
            ],
        }
        for row in json.loads(SAID.read_bytes())["annotations"]
    }


def test_every_form_in_memory_gives_the_same():
    torch = pytest.importorskip("torch")
    truth, said = random_images(0)
    expected = cells_of(evaluate(truth, said))
    detectron = [
        {"panoptic_seg": (torch.tensor(ids), [s | {"isthing": s["category_id"] > 0} for s in info])}
        for ids, info in said
    ]
    cropped = [(ids[None] * 1.0, [*info, {"id": 5, "category_id": 8}]) for ids, info in said]
    for form in (iter(said), detectron, cropped):
        assert cells_of(evaluate(truth, form)) == expected
    assert evaluate(truth, detectron).summary == evaluate(truth, said, stuff=[0]).summary
    assert evaluate(truth, said).to_dict()["summary"]["pq_things"] is None


def test_spaces_around_a_name_and_a_null_iscrowd_change_nothing(copy):
    def loosen(document):
        listed = json.loads(TRUTH.read_bytes())["categories"]
        document["categories"] = [one | {"name": f" {one['name']} "} for one in listed]
        document["annotations"][0]["segments_info"][0]["iscrowd"] = None

    edit(copy, loosen)
    assert evaluate(TRUTH, copy).summary == evaluate(TRUTH, SAID).summary
    assert evaluate(copy, copy).labels == NAMES


def test_a_model_may_number_its_classes_in_its_own_way(copy):
    expected = evaluate(TRUTH, SAID).summary
    with refused(("0", "names")):
        evaluate(TRUTH, from_zero())
    for options in ({"names": NAMES}, {"pred_class_map": {one: one + 1 for one in range(7)}}):
        assert evaluate(TRUTH, from_zero(), **options).summary == expected
    renamed = [name.replace("car", "auto") for name in NAMES]
    with refused(("'auto'", "pred_class_map")):
        evaluate(TRUTH, from_zero(), names=renamed)
    mapped = evaluate(TRUTH, from_zero(), names=renamed, pred_class_map={"auto": "car"})
    assert mapped.summary == expected

    def renumber(document):
        document["categories"] = [{"id": 7 - row, "name": name} for row, name in enumerate(NAMES)]
        for segment in (one for row in document["annotations"] for one in row["segments_info"]):
            segment["category_id"] = 8 - segment["category_id"]

    edit(copy, renumber)
    assert evaluate(TRUTH, copy).summary == expected


def test_a_dropped_class_is_void_in_the_truth():
    sides = image([1, 1, 2, 2, 2, 3], 0, 1, 2), image([1, 1, 1, 1, 2, 3], 0, 1, 0)
    result = evaluate(*sides, class_map={1: None, 2: 0})
    assert (cells_of(result), result.summary["pq"]) == ({(0, 0): 2}, 1)
    with refused("'cat'"):
        evaluate(*sides, class_map={"cat": 0})


@pytest.mark.parametrize("mode", ["RGBA", "P", "L", "I;16"])
def test_each_way_to_save_the_files(copy, mode):
    for file in (folder := copy.with_suffix("")).iterdir():
        picture = Image.open(file).copy()
        saved = picture.getchannel("R") if mode in ("L", "I;16") else picture
        saved.convert(mode, palette=Image.Palette.ADAPTIVE).save(file)
    edit(copy, lambda document: document["annotations"][::-1])
    edit(copy, lambda rows: rows[0].update(file_name="D:\\run\\10.png"))
    moved = folder.rename(folder.with_name("maps"))
    with refused("pred_maps"):
        evaluate(TRUTH, copy)
    assert evaluate(TRUTH, copy, pred_maps=moved).summary == evaluate(TRUTH, SAID).summary


def first(document):
    return document["annotations"][0]["segments_info"]


@pytest.mark.parametrize(
    ("change", "facts"),
    [
        (lambda d: d["annotations"].__delitem__(2), ("03.png", "subset")),
        (lambda d: d["annotations"].append(d["annotations"][0]), "twice"),
        (lambda d: d["annotations"][0].update(file_name="no.png"), "no.png"),
        (lambda d: first(d).__delitem__(0), ("01.png", "segments_info")),
        (lambda d: first(d).append({"id": 77, "category_id": 1}), ("01.png", "77")),
        (lambda d: first(d).append({"id": 1, "category_id": 2}), ("01.png", "several")),
        (lambda d: first(d)[0].update(category_id=99), "99"),
        (lambda d: first(d)[0].update(id=10**30), "01.png"),
        (lambda d: first(d)[0].__delitem__("category_id"), "category_id"),
        (lambda d: [{"image_id": 1, "bbox": [0, 0, 1, 1]}], "segments_info"),
    ],
)
def test_wrong_files_are_refused(copy, change, facts):
    edit(copy, change)
    with refused(facts):
        evaluate(TRUTH, copy)


def test_a_subset_lists_ids_or_file_names():
    whole = evaluate(TRUTH, SAID).slice(["02.png", "05.png"])
    for subset in ([2, 5], ["02.jpg", "05.jpg"]):
        assert evaluate(TRUTH, SAID, subset=subset).summary == whole.summary


@pytest.mark.parametrize(
    ("said", "facts"),
    [
        (image([1, 1], 0), ("2x1", "3x1")),
        (image([1, 1, 0.5], 0), "float64"),
        (image([1, 1, np.nan], 0), "float64"),
        (image([1, 1, 1], "cat"), "category_id"),
        ((np.ones((1, 3), int), [1]), "category_id"),
        ({"panoptic_seg": (np.ones((1, 3), int), None)}, "segments_info"),
        (np.ones((1, 3), int), "segments_info"),
        (None, "segments_info"),
    ],
)
def test_wrong_images_are_refused(said, facts):
    with refused(facts):
        evaluate(image([1, 1, 1], 0), said)


def test_stuff_may_be_one_number_of_any_type():
    both = np.array([[1, 2]]), [{"id": 1, "category_id": 0}, {"id": 2, "category_id": 1}]
    result = evaluate(both, both, stuff=np.int64(1))
    assert result.per_class()["kind"].tolist() == ["things", "stuff"]
    with refused(["stuff"]):
        evaluate(both, both, stuff=1.5)
