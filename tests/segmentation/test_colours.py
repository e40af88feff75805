"""Colour-coded maps, and the files that name their colours."""

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.base import arrays as strips
from hitmiss.formats.segmentation.colours import read_class_names
from tests.segmentation.helpers import counts, random_pairs, save, save_pairs

NAMES = {0: "open sky", 1: "道路", 2: "car"}
COLOURS = {0x46_82_B4: 0, 0x80_40_80: 1, 0x00_00_8E: 2}
FILES = [
    ("a.txt", "open sky 70 130 180\n道路 128 64 128\ncar 0 0 142"),
    ("a.txt", "70 130 180\topen sky\n128 64 128\t\t道路\n\n0 0 142\tcar\n"),
    (
        "a.txt",
        "# label:color_rgb:parts:actions\nopen sky:70,130,180::\n道路:128,64,128::\ncar:0,0,142::",
    ),
    ("a.txt", "2 car #00008e\n0 open sky #4682B4\n1 道路 #804080"),
    ("a.txt", "#4682B4 open sky\n#804080 道路\n#00008e car"),
    ("a.txt", "open sky: (70, 130, 180)\n道路：[128，64，128]\ncar (0,0,142)"),
    ("a.csv", "name,r,g,b\nopen sky,70,130,180\n道路,128,64,128\ncar,0,0,142"),
    (
        "a.csv",
        'My classes\n\nid;name;rgb\n0;"open sky";70 130 180\n;;\n1;道路;128 64 128\n2;car;0 0 142',
    ),
    ("a.csv", "B,G,R,Name,note\n180,130,70,open sky,x\n128,64,128,道路,\n142,0,0,car,1 2"),
    ("a.txt", "open sky,70,130,180,blue\n道路,128,64,128\ncar,0,0,142"),
    ("a.csv", "open sky,0,70,130,180\n道路,1,128,64,128\ncar,2,0,0,142"),
    ("a.csv", "open sky,70,130,180,0\n道路,128,64,128,1\ncar,0,0,142,2"),
    ("a.csv", "open sky,70,130,180,255\n道路,128,64,128,255\ncar,0,0,142,255"),
    ("a.yaml", "open sky: [70, 130, 180]\n道路: '#804080'\ncar: [0, 0, 142]"),
    (
        "a.json",
        '{"classes": [{"title": "open sky", "color": "#4682B4"}, {"title": "道路", "color": '
        '[128, 64, 128]}, {"id": 2, "name": "car", "color": "#00008E"}]}',
    ),
]


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_class_names(tmp_path / name)


@pytest.mark.parametrize(("name", "text"), FILES)
def test_every_way_to_list_colours(tmp_path, name, text):
    assert read(tmp_path, name, text) == (NAMES, COLOURS)


def test_a_dict_may_have_the_colour_first():
    colours = {(70, 130, 180): "open sky", (128, 64, 128): "道路", (0, 0, 142): "car"}
    assert read_class_names(colours) == (NAMES, COLOURS)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "0 a\n1 b\n2 c"), ("a.yaml", "names: [a, b, c]"), ("a.json", '["a", "b", "c"]')],
)
def test_names_without_colours(tmp_path, name, text):
    assert read(tmp_path, name, text) == (dict(enumerate("abc")), {})


def test_a_name_may_hold_a_number_or_brackets(tmp_path):
    names = read(tmp_path, "a.csv", "grade 1,0,0,0\nleaf (dry),1,2,3\nce\u0300pe,4,5,6").names
    assert names == {0: "grade 1", 1: "leaf (dry)", 2: "c\xe8pe"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "a 0 0 0\nb 1 2\nc 3 4 5", "line 2: every class needs"),
        ("a.txt", "a 0 0\nb 1 2 3", "line 1: every class needs"),
        ("a.txt", "background\nb 1 2 3", "line 1: every class needs"),
        ("a.txt", "a 0 0 0\nb 0 0 0", "'a' and 'b' both have the colour 0 0 0"),
        ("a.txt", "0 a 0 0 0\n0 b 0 0 1", "stands for both"),
        ("a.csv", "name,r,g,b\na,0,0,0\nb,1,2,3.5", r"class 2 \('b'\) needs"),
        ("a.txt", "a 0 0 256", "Use 0 to 255"),
        ("a.txt", "name,b,g,r\na,0,0,1", "order red, green, blue"),
        ("a.csv", "a,9,0,0,7\nb,3,0,0,5", "which of the four numbers"),
        ("a.json", '{"a": [0, 0, 0], "b": [1, 2]}', r"class 2 \('b'\) needs a name and a colour"),
    ],
)
def test_unclear_colours_are_refused(tmp_path, name, text, message):
    with pytest.raises(hm.InputError, match=message):
        read(tmp_path, name, text)


def test_coloured_truth_against_numbered_predictions(tmp_path, monkeypatch):
    monkeypatch.setattr(strips, "STRIP_PIXELS", 100)
    truth, said = random_pairs(2, 3)
    palette = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
    names = [
        {"id": value, "name": str(value), "color": palette[value]} for value in (0, 1, 2, 3, 7)
    ]
    names.append({"id": 255, "name": "void", "color": palette[255]})
    coloured = [palette[one] for one in truth]
    folders = save_pairs(tmp_path, coloured, said)
    expected = counts(hm.evaluate_segmentation(truth, said))
    assert counts(hm.evaluate_segmentation(*folders, names=names)) == expected

    coloured[0][-1, 2] = 1, 2, 3
    save(folders[0] / "image0.png", coloured[0])
    message = rf"image0.png: the pixel at x 2, y {len(coloured[0]) - 1} has the colour 1 2 3"
    with pytest.raises(hm.InputError, match=message):
        hm.evaluate_segmentation(*folders, names=names)
