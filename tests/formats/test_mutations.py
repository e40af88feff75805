"""However a file is damaged, the outcome is a result or an error that names a file."""

import os
import random
import re

import pytest

import hitmiss as hm
from tests.detection.test_lvis import lvis_documents
from tests.formats import geometries, helpers

ROUNDS = int(os.environ.get("HITMISS_MUTATIONS", "60"))
QUICK_ROUNDS = 3
ODD_VALUES = (
    *(b"", b"NaN", b"-inf", b"1e999", b"1e300", b"-1", b"0", b"null", b"true", b"[]", b"{}", b'""'),
    *(b"9" * 30, b"9" * 5000, b"1,5", b'"', b"<", b"&x;", b"\0", b"\xff", b"\n", b"..", b"\\ud800"),
    *("猫".encode(), "²".encode()),
)
TOKEN = re.compile(rb'"[^"]*"|[\w.]+')


def mutated(content, generator):
    position = generator.randrange(len(content))
    token = generator.choice(list(TOKEN.finditer(content)))
    odd = generator.choice(ODD_VALUES)
    return generator.choice(
        [
            content[:position],
            content[:position] + content[position + generator.randint(1, 12) :],
            content[:position] + odd + content[position:],
            content[:position] + bytes([generator.randrange(256)]) + content[position + 1 :],
            content + content[position:],
            *[content[: token.start()] + odd + content[token.end() :]] * 5,
        ]
    )


@pytest.fixture(params=[QUICK_ROUNDS, helpers.slow(ROUNDS)])
def check_damage(request, tmp_path):
    """Evaluates again and again, each time with damage to one file in the folder `damaged`."""
    generator = random.Random(request.node.name)

    def check(*sides, share=1, **options):
        files = sorted(path for path in (tmp_path / "damaged").rglob("*") if path.is_file())
        refusals = []
        for done in range(ROUNDS + 50):
            if refusals and done >= request.param // share:
                break
            file = generator.choice(files)
            whole = file.read_bytes()
            file.write_bytes(mutated(whole, generator))
            try:
                hm.evaluate_detection(*sides, image_size=helpers.SIZE, **options).to_dict()
            except hm.InputError as error:
                refusals.append(str(error))
            file.write_bytes(whole)
        assert refusals
        # A stop on evidence starts with its code, and may be about both sides.
        unplaced = [message for message in refusals if str(tmp_path) not in message]
        assert [message for message in unplaced if not message.startswith("[box-format]")] == []
        assert max(map(len, refusals)) < 1500

    return check


@pytest.mark.parametrize(
    "writer", [*helpers.WRITERS, *helpers.PRESETS, *map(helpers.packed, helpers.ARCHIVES)]
)
@pytest.mark.parametrize("scored", [False, True])
def test_damage_gives_a_result_or_an_input_error(tmp_path, check_damage, writer, scored):
    source = writer(tmp_path / "damaged", scored)
    other = hm.read_truth(helpers.coco(tmp_path)) if scored else helpers.exact_predictions()
    sides = (other, source) if scored else (source, other)
    check_damage(*sides, share=4 if source.suffix == ".csv" else 1)


@pytest.mark.parametrize(("geometry", "name"), geometries.CASES)
def test_damage_to_other_geometries(tmp_path, check_damage, geometry, name):
    truth = helpers.write(tmp_path / "damaged" / name, geometries.SOURCES[geometry][name])
    found, share = geometries.predicted(geometry), 6 if truth.suffix == ".csv" else 2
    sigmas = 0.05 if geometry == "keypoints" else None
    check_damage(truth, found, share=share, geometry=geometry, names=["cat"], sigmas=sigmas)


SHORT_TASK = {"image": "a.jpg", "annotation_id": 1, "id": 1}
OTHERS = {
    "painted.xml": (
        helpers.cvat_xml(
            {"a": '<mask label="cat" rle="1, 2, 1" left="3" top="4" width="2" height="2"/>'}
        ),
        {"geometry": "mask"},
    ),
    "painted/a.json": (
        geometries.labelme(
            {
                "shape_type": "mask",
                "points": [[3, 4], [4, 5]],
                "mask": geometries.as_png([[1, 1], [1, 0]]),
            }
        ),
        {"geometry": "mask"},
    ),
    "short.json": (
        [
            SHORT_TASK
            | {"label": [{"x": 1, "y": 2, "width": 3, "height": 4, "rectanglelabels": ["cat"]}]}
        ],
        {},
    ),
    "project.xml": (
        '<annotations><image name="a" subset="val"/><image name="b" subset="train"/></annotations>',
        {},
    ),
    "headerless.csv": ("a.jpg,1,2,3,4,cat\nb.jpg,,,,,\n", {"truth_fields": "image,x,y,w,h,class"}),
    "fields/a.txt": ("stop sign 1 2 3 4 0\n", {"truth_fields": "class,x,y,w,h,-"}),
    "cells.csv": ("image,class,box\na,cat,\"{'x': 1, 'y': 2, 'w': 3, 'h': 4}\"\n", {}),
}


@pytest.mark.parametrize("name", OTHERS)
def test_damage_to_the_other_forms_of_a_format(tmp_path, check_damage, name):
    content, options = OTHERS[name]
    sides = helpers.write(tmp_path / "damaged" / name, content), geometries.predicted("mask")
    assert hm.evaluate_detection(*sides, image_size=helpers.SIZE, **options).images
    check_damage(*sides, share=4, **options)


def node(name, *below):
    return {"LabelName": name, "Subcategory": list(below)}


def test_damage_to_a_pbtxt_of_names(tmp_path, check_damage):
    names = helpers.write(tmp_path / "damaged/n.pbtxt", "item {\n id: 0\n name: 'cat'\n}")
    truth = helpers.write(tmp_path / "a.txt", "0 .5 .5 .2 .4")
    check_damage(truth, geometries.predicted("mask"), names=names)


@pytest.mark.parametrize(
    ("keyword", "name", "content"),
    [
        ("image_labels", "labels.csv", "ImageID,LabelName,Confidence\na,cat,1\nb,cat,0\n"),
        ("hierarchy", "tree.json", node("all", node("pet", node("cat"), node("dog")))),
    ],
    ids=["image labels", "hierarchy"],
)
def test_damage_to_the_files_of_open_images(tmp_path, check_damage, keyword, name, content):
    truth = helpers.write(tmp_path / "a.txt", "cat 1 2 30 40")
    options = {
        "protocol": "openimages",
        "allow": "image-labels",
        keyword: helpers.write(tmp_path / "damaged" / name, content),
    }
    found = geometries.predicted("mask")
    check_damage(truth, found, share=2, **options)


@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_damage_to_an_lvis_file(tmp_path, check_damage, kind):
    truth, results = lvis_documents(1, kind)
    sides = (
        helpers.write(tmp_path / "damaged/t.json", truth),
        helpers.write(tmp_path / "p.json", results),
    )
    options = {"protocol": "lvis", "geometry": "mask" if kind == "segm" else "box"}
    check_damage(*sides, share=2, **options)
