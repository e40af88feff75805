import pandas as pd
import pytest

from hitmiss.formats.class_names import read_names
from tests.formats.helpers import refusal, write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("n.txt", "# pets and signs\ncat\nstop sign\n"),
        ("n.txt", "0: cat\n1: stop sign"),
        ("n.txt", "1\tstop sign\r\n\r\n0\tcat"),
        ("n.txt", "0  cat\n1  stop sign"),
        ("n.txt", "0,cat\n1,stop sign"),
        ("n.csv", '"cat",\n"stop sign",\n'),
        ("n.csv", "class_id;class_name;\n0;cat;\n  \n1;stop sign;"),
        ("n.csv", "编号,物体\n0,cat\n1,stop sign"),
        ("n.tsv", "0\tcat\n1\tstop sign"),
        ("n.csv", "stop sign,1\ncat,0"),
        ("n.csv", "stop sign,1.0\ncat,0E+00"),
        ("n.csv", "class,number\ncat,0\nstop sign,1"),
        ("n.txt", "__ignore__\ncat\nstop sign"),
        ("n.txt", "Idx\tRatio\tVal\tName\n0\t0.2\t90\tcat\n1\t0.1\t83\tstop sign"),
        ("n.txt", "Idx Ratio Name\n0 0.2 cat\n1 0.1 stop sign"),
        ("n.csv", "My classes;;\n\nclass;Name;class_id\nx;cat;0\n;;\ny;stop sign;1"),
        ("n.txt", "stop sign: 1\ncat: 0"),
        ("n.txt", "cat 0\nstop sign 1"),
        ("config.json", {"labels": 2, "id2label": {"0": "cat", "1": "stop sign"}, "val": 1}),
        ("n.yaml", "base: &base {names: [cat, stop sign]}\n<<: *base"),
        (
            "n.pbtxt",
            "# {\nitem {\n  id: 0\n  name: 'cat'\n  keypoints { id: 7 label: 'ear' }\n}\n"
            'item { name: "/m/02pv19" id: 1 display_name: "stop sign" }',
        ),
    ],
)
def test_the_ways_to_list_names(tmp_path, name, content):
    assert read_names(write(tmp_path / name, content)) == {0: "cat", 1: "stop sign"}


@pytest.mark.parametrize(
    "names",
    [
        ["20 km/h", "30 mph"],
        ["1 cent", "2 cents", "5 cents"],
        ["4:3", "16:9"],
        ["#", "0"],
        ["grade 1", "grade 2"],
        ["route 66", "area 51"],
        ["id card", "name plate", "label"],
        ["[unused]", "<pad>"],
    ],
)
def test_numbers_and_marks_within_names_stay(tmp_path, names):
    assert read_names(write(tmp_path / "n.txt", "\n".join(names))) == dict(enumerate(names))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name\ncat\ndog", "'name'"),
        ("0,cat\n0,dog", "'cat' and 'dog'"),
        ("0,cat\n1,dog,pet", "line 2"),
        ("id,size,name\n0,1,cat\n1,2", "line 3"),
        ("item {\n id: 1\n}", "`item`"),
        ("CLASSES = [\n'cat'\n]", "'CLASSES = ['"),
        ("cat\n\ndog", "'cat'"),
    ],
)
def test_unclear_numbering_is_refused(tmp_path, content, cause):
    assert cause in refusal(read_names, write(tmp_path / "n.csv", content))


def test_a_series_counts_by_its_index_and_a_name_may_come_first(tmp_path):
    class_to_idx = {"dog": 1, "cat": 0}
    file = write(tmp_path / "n.json", class_to_idx)
    for source in (pd.Series({1: "dog", 0: "cat"}), class_to_idx, file):
        assert read_names(source) == {0: "cat", 1: "dog"}
    assert "id 0" in refusal(read_names, {"cat": 0, "dog": 0})


def test_two_ways_to_store_an_accent_are_one_name(tmp_path):
    assert read_names(write(tmp_path / "n.csv", "0,caf\u00e9\n0,cafe\u0301")) == {0: "caf\u00e9"}
