"""Colour-coded maps, and the files that name their colours."""

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.base import arrays as strips
from tests.classification.helpers import assert_mentions, refused
from tests.segmentation.helpers import counts, random_pairs, save, save_pairs, scenes, stops

NAMES = ["open sky", "道路", "car"]
COLOURS = [(70, 130, 180), (128, 64, 128), (0, 0, 142)]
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


def written(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def evaluate_colours(names, colours=COLOURS):
    """A truth with one pixel of each colour, against the values 0, 1 and 2."""
    return hm.evaluate_segmentation(np.array([colours], np.uint8), [[0, 1, 2]], names=names)


@pytest.mark.parametrize(("name", "text"), FILES, ids=range(len(FILES)))
def test_every_way_to_list_colours(tmp_path, name, text):
    result = evaluate_colours(written(tmp_path, name, text))
    assert (result.labels, counts(result)) == (NAMES, np.eye(3).tolist())


def test_a_dict_may_have_the_colour_first():
    result = evaluate_colours(dict(zip(COLOURS, NAMES, strict=True)))
    assert (result.labels, counts(result)) == (NAMES, np.eye(3).tolist())


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "0 a\n1 b\n2 c"), ("a.yaml", "names: [a, b, c]"), ("a.json", '["a", "b", "c"]')],
)
def test_names_without_colours(tmp_path, name, text):
    names = written(tmp_path, name, text)
    assert hm.evaluate_segmentation([[0, 1, 2]], [[0, 1, 2]], names=names).labels == list("abc")


def test_a_name_may_hold_a_number_or_brackets(tmp_path):
    names = written(tmp_path, "a.csv", "grade 1,0,0,0\nleaf (dry),1,2,3\nce\u0300pe,4,5,6")
    result = evaluate_colours(names, [(0, 0, 0), (1, 2, 3), (4, 5, 6)])
    assert result.labels == ["grade 1", "leaf (dry)", "c\xe8pe"]


@pytest.mark.parametrize(
    ("name", "text", "facts"),
    [
        ("a.txt", "a 0 0 0\nb 1 2\nc 3 4 5", "a.txt, line 2"),
        ("a.txt", "a 0 0\nb 1 2 3", "a.txt, line 1"),
        ("a.txt", "background\nb 1 2 3", "a.txt, line 1"),
        ("a.txt", "a 0 0 0\nb 0 0 0", ("'a'", "'b'", "0 0 0")),
        ("a.txt", "0 a 0 0 0\n0 b 0 0 1", ("id 0", "'a'", "'b'")),
        ("a.csv", "name,r,g,b\na,0,0,0\nb,1,2,3.5", ("class 2", "'b'")),
        ("a.txt", "a 0 0 256", ("'a'", "256")),
        ("a.txt", "name,b,g,r\na,0,0,1", ("line 1", "red, green, blue")),
        ("a.csv", "a,9,0,0,7\nb,3,0,0,5", ("a.csv", "four numbers")),
        ("a.json", '{"a": [0, 0, 0], "b": [1, 2]}', ("class 2", "'b'")),
    ],
)
def test_unclear_colours_are_refused(tmp_path, name, text, facts):
    with refused(facts):
        evaluate_colours(written(tmp_path, name, text))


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

    coloured[0][-1, 2:] = coloured[0][-2, :] = 1, 2, 3
    save(folders[0] / "image0.png", coloured[0])
    with refused(("image0.png", f"x 0, y {len(coloured[0]) - 2}", "1 2 3")):
        hm.evaluate_segmentation(*folders, names=names)


def test_a_few_pixels_of_other_colours_are_left_out():
    truth, said = scenes(0, 3, 3)
    coloured = np.array(COLOURS, np.uint8)[truth]
    coloured[1, 5, 5:9], truth[1, 5, 5:9] = [[1, 2, 3], [4, 5, 6]] * 2, 255
    result = hm.evaluate_segmentation(coloured, said, names=dict(zip(NAMES, COLOURS, strict=True)))
    assert counts(result) == counts(hm.evaluate_segmentation(truth, said))
    assert_mentions(*result.warnings, ("[stray-pixels]", "4"))


@pytest.mark.parametrize(
    ("colours", "code"),
    [
        (COLOURS, None),
        ([(0, 0, 0), (0, 9, 0), (9, 9, 9), (200, 0, 0), (0, 0, 200)], "colour-order"),
    ],
)
def test_red_and_blue_exchanged(colours, code):
    truth, said = scenes(1, 4, len(colours))
    names = dict(zip("abcde", colours, strict=False))
    true, predicted = (np.array(colours, np.uint8)[side] for side in (truth, said))
    expected = counts(hm.evaluate_segmentation(truth, said))
    for keyword, sides in (
        ("pred_bgr", (true, predicted[..., ::-1])),
        ("truth_bgr", (true[..., ::-1], said)),
    ):
        with stops(code, f"{keyword}=True"):
            hm.evaluate_segmentation(*sides, names=names)
        assert counts(hm.evaluate_segmentation(*sides, names=names, **{keyword: True})) == expected
    with refused(("pred_bgr", "names")):
        hm.evaluate_segmentation(truth, said, pred_bgr=True)


def with_palette(labels, order):
    """The same picture, whose palette lists the colours in this order."""
    picture = Image.fromarray(np.argsort(order).astype(np.uint8)[labels])
    picture.putpalette([*np.array(COLOURS)[order].ravel(), *[0] * 30])
    return picture


def test_palettes_of_the_same_colours_pair_by_colour():
    truth, said = scenes(2, 3, 3)
    expected = counts(hm.evaluate_segmentation(truth, said))
    orders = [0, 1, 2], [2, 0, 1], [1, 0, 2]
    true = [with_palette(one, orders[0]) for one in truth]
    predicted = list(map(with_palette, said, orders))
    assert counts(hm.evaluate_segmentation(true, predicted)) == expected

    with stops("colour-order", ("predictions", "names=")):
        hm.evaluate_segmentation(truth, predicted)
    names = dict(zip(NAMES, COLOURS, strict=True))
    assert counts(hm.evaluate_segmentation(truth, predicted, names=names)) == expected


def test_palettes_of_other_colours_pair_by_index():
    labels = scenes(2, 1, 3)[0][0]
    other = Image.fromarray(labels)
    other.putpalette([*COLOURS[1], *COLOURS[0], 1, 2, 3])
    assert hm.evaluate_segmentation(with_palette(labels, [0, 1, 2]), other).summary["miou"] == 1
