"""Polygons and run lengths as the truth."""

import json
import shutil

import numpy as np
import pytest
from pycocotools import mask as coco_masks

from hitmiss import evaluate_segmentation as evaluate
from tests.classification.helpers import refused
from tests.formats.helpers import write
from tests.segmentation.helpers import codes, counts, save, scenes, stops

WIDTH, HEIGHT, NAMES = 64, 32, ["background", "roof", "pool"]
OBJECTS = {
    "a": [(2, [4, 3, 40, 6.5, 30, 28]), (1, [20, 10, 60, 2, 58, 30, 33, 20])],
    "b": [(1, [0, 0, 64, 0, 12, 32])],
    "c": [],
}


def drawn(objects):
    labels = np.zeros((HEIGHT, WIDTH), np.uint8)
    for value, ring in objects:
        labels[coco_masks.decode(coco_masks.frPyObjects([ring], HEIGHT, WIDTH))[..., 0] > 0] = value
    return labels


MAPS = {name: drawn(objects) for name, objects in OBJECTS.items()}


def coco(folder, ids=(1, 2)):
    images = [
        {"id": row, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT}
        for row, name in enumerate(OBJECTS)
    ]
    annotations = [
        {
            "image_id": row,
            "category_id": ids[value - 1],
            "segmentation": [ring],
            "bbox": [0, 0, 9, 9],
        }
        for row, objects in enumerate(OBJECTS.values())
        for value, ring in objects
    ]
    rle = coco_masks.encode(np.asfortranarray(MAPS["b"]))
    annotations[-1] |= {"segmentation": rle | {"counts": rle["counts"].decode()}, "iscrowd": 1}
    annotations[-1]["bbox"] = coco_masks.toBbox(rle).tolist()
    categories = [{"id": key, "name": name} for key, name in zip(ids, NAMES[1:], strict=True)]
    return write(
        folder / "a.json", {"images": images, "annotations": annotations, "categories": categories}
    )


def labelme(folder, titles=NAMES):
    for name, objects in OBJECTS.items():
        shapes = [
            {"label": titles[value], "points": np.reshape(ring, (-1, 2)).tolist()}
            for value, ring in objects
        ]
        file = {
            "shapes": shapes,
            "imageWidth": WIDTH,
            "imageHeight": HEIGHT,
            "imagePath": f"{name}.png",
        }
        write(folder / f"{name}.json", file)
        save(folder / f"{name}.png", np.full((HEIGHT, WIDTH, 3), (1, 2, 3), np.uint8))
    return folder


def yolo(folder):
    for name, objects in OBJECTS.items():
        rows = (
            [value - 1, *(np.reshape(ring, (-1, 2)) / (WIDTH, HEIGHT)).ravel()]
            for value, ring in objects
        )
        write(folder / f"{name}.txt", "\n".join(" ".join(map(str, row)) for row in rows))
    return write(folder / "classes.txt", "roof\npool").parent


def cvat(folder):
    text = "<annotations>"
    for name, objects in OBJECTS.items():
        text += f'<image name="{name}.jpg" width="{WIDTH}" height="{HEIGHT}">'
        for value, ring in objects:
            points = ";".join(f"{x},{y}" for x, y in np.reshape(ring, (-1, 2)))
            text += f'<polygon label="{NAMES[value]}" points="{points}"/>'
        text += "</image>"
    return write(folder / "a.xml", text + "</annotations>")


def runs(mask, order="F"):
    edges = np.flatnonzero(np.diff(mask.ravel(order), prepend=False, append=False)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges))


def table(folder, header="ImageId,ClassId,EncodedPixels", row="{}.jpg,{},{}", titles="012"):
    rows = (
        row.format(name, titles[value], runs(MAPS[name] == value))
        for name in MAPS
        for value in (1, 2)
    )
    return write(folder / "a.csv", "\n".join([header, *rows]))


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (coco, None),
        (lambda folder: coco(folder, (0, 1)), None),
        (lambda folder: coco(folder, (90, 17)), NAMES),
        (labelme, NAMES),
        (lambda folder: shutil.make_archive(folder, "zip", labelme(folder)), NAMES),
        (yolo, None),
        (yolo, NAMES),
        (cvat, NAMES),
        (table, NAMES),
        (lambda folder: table(folder, "Image_Label;EncodedPixels", "{}.jpg_{};{}", NAMES), NAMES),
        (lambda folder: table(folder, "id,class,rle,width,height", '{},{},"[{}]",64,32'), NAMES),
    ],
)
def test_shapes_give_the_map_that_pycocotools_draws(tmp_path, make, names):
    result = evaluate(make(tmp_path / "truth"), MAPS, names=names)
    assert (result.labels, len(result.images), codes(result)) == (NAMES, 3, [])
    assert counts(result) == counts(evaluate(MAPS, MAPS))
    assert result._sources.read(result._cells, 0) is not None


def test_one_class_needs_no_names_and_ignored_shapes_are_left_out(tmp_path):
    said = {name: (labels == 1) * 0.9 for name, labels in MAPS.items()}
    result = evaluate(labelme(tmp_path, ["", "roof", "__ignore__"]), said)
    assert (result.labels, result.summary["dice"]) == (NAMES[:2], 1)
    assert result.to_dict()["inputs"]["ignored_pixels"] == (MAPS["a"] == 2).sum()


def test_a_rectangle_is_filled(tmp_path):
    shapes = [{"label": "a", "shape_type": "rectangle", "points": [[1, 1], [3, 2]]}]
    truth = write(tmp_path / "a.json", {"shapes": shapes, "imageWidth": 4, "imageHeight": 2})
    assert evaluate(truth, {"a": [[0, 0, 0, 0], [0, 1, 1, 0]]}).summary["dice"] == 1


def test_compare_recognises_shapes_against_maps(cli, tmp_path):
    for name, labels in MAPS.items():
        save(tmp_path / "said" / f"{name}.png", labels)
    sides = coco(tmp_path), tmp_path / "said", tmp_path / "said"
    report = cli("compare", *sides, "--resamples", 20, "--json", "-").json
    assert report["models"][0]["summary"]["miou"] == 1


@pytest.mark.parametrize("shape", [(40, 40), (30, 50)])
def test_runs_along_the_rows(tmp_path, shape):
    truth, said = (
        {f"im{row}": one == 1 for row, one in enumerate(side)} for side in scenes(0, 4, 3, shape)
    )
    rows = (f"{name},{runs(mask, 'C')}" for name, mask in truth.items())
    file = write(tmp_path / "a.csv", "\n".join(["img,rle_mask", *rows]))
    with stops("run-order", 'truth_runs="rows"'):
        evaluate(file, said)
    assert counts(evaluate(file, said, truth_runs="rows")) == counts(evaluate(truth, said))
    assert not evaluate(file, said, truth_runs="columns").warnings


def test_cocos_runs_along_the_rows(tmp_path):
    mask = MAPS["a"] == 1
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    rle = {"size": [HEIGHT, WIDTH], "counts": np.diff(edges, prepend=0, append=mask.size).tolist()}
    document = json.loads(coco(tmp_path).read_text())
    document["annotations"] = [
        {"image_id": 0, "category_id": 1, "segmentation": rle, "bbox": [20, 2, 40, 28]}
    ]
    file, options = write(tmp_path / "a.json", document), {"subset": ["a"]}
    with stops("run-order", 'truth_runs="rows"'):
        evaluate(file, {"a": mask}, **options)
    assert evaluate(file, {"a": mask}, truth_runs="rows", **options).summary["miou"] == 1


@pytest.mark.parametrize(
    ("make", "options", "facts"),
    [
        (labelme, {}, ("'pool', 'roof'", "names")),
        (cvat, {"names": ["background", "roof", "pond"]}, ("'pool'", "names")),
        (cvat, {"names": NAMES[1:]}, ("'roof'", "background")),
        (yolo, {"names": ["x", "y"]}, ("'x'", "background")),
        (cvat, {"truth_runs": "rows", "names": NAMES}, ("truth_runs", "a.xml")),
        (lambda folder: write(folder / "a.txt", "0 .5 .5 .2 .2").parent, {}, "boxes"),
        (lambda folder: write(folder / "a.csv", "id,x\na,1"), {}, "EncodedPixels"),
    ],
)
def test_what_is_refused(tmp_path, make, options, facts):
    with refused(facts):
        evaluate(make(tmp_path), MAPS, **options)


@pytest.mark.parametrize(
    "cell", ["1 2 3", "0 4", "9 2 3 1", "1 -1", "1 x", "1 9999999999", "2040 10"]
)
def test_wrong_runs_name_their_row(tmp_path, cell):
    with refused(("a.csv", "3", "EncodedPixels")):
        evaluate(write(tmp_path / "a.csv", f"ImageId,EncodedPixels\nb,-1\na,{cell}\nc,"), MAPS)


def test_shapes_cannot_be_the_predictions(tmp_path):
    file = write(tmp_path / "p.json", json.dumps([]))
    with refused(("p.json", "no label map")):
        evaluate(MAPS, file)
