import random

import pandas as pd
import pytest

import hitmiss as hm
from hitmiss.formats.class_map import read_class_map, require_known_classes
from tests.formats.classification.test_mutations import TRIALS, mutated

MAP = {"kite": None, "dining table": "餐桌", "no": "餐桌", 7: "007"}
FILES = {
    "map.json": '{"kite": null, "dining table": "餐桌", "no": "餐桌", "7": "007"}',
    "lists.json": '{"kite": null, "餐桌": ["dining table", "no"], "007": [7]}',
    "map.yaml": "# To VOC\nkite:\ndining table: 餐桌\nno: 餐桌\n7: 007\n",
    "lists.yml": "kite: ~\n餐桌: [dining table, no]\n7: '007'\n",
    "map.csv": "kite,\ndining table,餐桌\nno,餐桌\n7,007\n",
    "titled.csv": "To VOC;\n\nOld class;New class\r\nkite;null\ndining table; 餐桌\nno;餐桌\n7;007",
    "map.txt": "\ufeff# To VOC\nkite\tnull\ndining table\t餐桌\n\nno\t餐桌\n7\t007\n",
}


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_class_map(tmp_path / name)

    return read


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_map(read, name):
    assert read(name, FILES[name]) == MAP


def test_a_workbook_and_a_dict(tmp_path):
    pd.DataFrame({"from": MAP.keys(), "to": MAP.values()}).to_excel(
        tmp_path / "map.xlsx", index=False
    )
    assert read_class_map(tmp_path / "map.xlsx") == read_class_map(MAP) == MAP


def test_null_in_quotes_is_a_class(read):
    assert read("map.yaml", "a: 'null'\nb: none") == {"a": "null", "b": "none"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.json", '{"a": "x", "a": "y"}', "'a' becomes both 'x' and 'y'"),
        ("m.yaml", "a: x\na: null", "line 2: the class 'a' becomes both"),
        ("m.yaml", "x: [a]\nx: [b]\ny: [a]", "line 3: the class 'a' becomes both"),
        ("m.csv", "a,x\na,y", "line 2: the class 'a' becomes both"),
        ("m.csv", "a,x\nb\nc,x", "line 2: has 1 cell"),
        ("m.csv", "a,x,1\nb,y,2", "line 1: has 3 cells"),
        ("m.csv", "a,x\n,y", "line 2: '' is no class name"),
        ("m.yaml", "- a\n- b", "must have a line such as"),
        ("m.yaml", "names:\n  0: a", "line 1: .* is no class name"),
        ("m.json", "{}", "must map 1 to"),
        ("m.json", '["a"]', "m.json"),
    ],
)
def test_faults_name_their_place(read, name, content, message):
    with pytest.raises(hm.InputError, match=message):
        read(name, content)


def test_a_key_must_name_a_class():
    require_known_classes({7: "a", "cat": None}, ["7", "cat"])
    with pytest.raises(hm.InputError, match="class_map has 'cta', but neither side"):
        require_known_classes({"cta": "pet"}, ["cat"])


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_map_reads_or_names_its_file(read, name):
    chance = random.Random(name)
    for _ in range(TRIALS * 4):
        try:
            answer = read(name, mutated(FILES[name].encode(), chance))
        except hm.InputError as error:
            answer = str(error)
        assert name in answer if isinstance(answer, str) else None not in answer
