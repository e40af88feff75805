import random

import pandas as pd
import pytest

import hitmiss as hm
from hitmiss.formats.class_map import read_class_map
from tests.formats.helpers import slow, write
from tests.formats.test_mutations import ROUNDS, mutated

MAP = {"kite": None, "dining table": "餐桌", "no": "餐桌", 7: "007"}
FILES = {
    "map.json": '{"kite": null, "dining table": "餐桌", "no": "餐桌", "7": "007"}',
    "lists.json": '{"kite": null, "餐桌": ["dining table", "no"], "007": [7]}',
    "map.yaml": "# To VOC\nkite: null\ndining table: 餐桌\nno: 餐桌\n7: 007\n",
    "lists.yml": "kite: ~\n餐桌: [dining table, no]\n7: '007'\n",
    "map.csv": "kite,null\ndining table,餐桌\nno,餐桌\n7,007\n",
    "turned.csv": "New,Old\nnull,kite\n餐桌,dining table\n餐桌,no\n007,7\n",
    "titled.csv": "To VOC;\n\nOld class;New class\r\nkite;null\ndining table; 餐桌\nno;餐桌\n7;007",
    "map.txt": "\ufeff# To VOC\nkite\tnull\ndining table\t餐桌\n\nno\t餐桌\n7\t007\n",
}


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        return read_class_map(write(tmp_path / name, content))

    return read


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_map(read, name):
    assert read(name, FILES[name]) == MAP


def test_a_workbook_and_a_dict(tmp_path):
    pd.DataFrame({"from": MAP.keys(), "to": [new or "null" for new in MAP.values()]}).to_excel(
        tmp_path / "map.xlsx", index=False
    )
    assert read_class_map(tmp_path / "map.xlsx") == read_class_map(MAP) == MAP


def test_a_name_is_one_however_its_accents_are_stored():
    assert set(read_class_map({"a": "caf\xe9", "b": "cafe\u0301"}).values()) == {"caf\xe9"}


def test_null_in_quotes_is_a_class(read):
    assert read("map.yaml", "a: 'null'\nb: none") == {"a": "null", "b": "none"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.json", '{"a": "x", "a": "y"}', "m.json: .*'a'.*'x'.*'y'"),
        ("m.yaml", "a: x\na: null", "line 2: .*'a'.*'x'"),
        ("m.yaml", "x: [a]\nx: [b]\ny: [a]", "line 3: .*'a'.*'x'"),
        ("m.csv", "a,x\na,y", "line 2: .*'a'.*'x'"),
        ("m.csv", "a,x\nb\nc,x", "line 2: .*1 cell"),
        ("m.csv", "a,x,1\nb,y,2", "line 1: .*3 cells"),
        ("m.csv", "a,x\n,y", "line 2: ''"),
        ("m.csv", "a,x\nb,", "line 2: ''.*null"),
        ("m.yaml", "a: x\nb:", "line 2: ''.*null"),
        ("m.yaml", "- a\n- b", "m.yaml: .*airplane: aeroplane"),
        ("m.yaml", "names:\n  0: a", "m.yaml, line 1"),
        ("m.json", '{NaN: "a"}', "m.json, line 1"),
        ("m.json", "{}", "m.json: .*100,000"),
        ("m.json", '["a"]', "m.json"),
    ],
)
def test_faults_name_their_place(read, name, content, message):
    with pytest.raises(hm.InputError, match=message):
        read(name, content)


@pytest.mark.parametrize("rounds", [20, slow(4 * ROUNDS)])
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_map_reads_or_names_its_file(read, name, rounds):
    chance = random.Random(name)
    for _ in range(rounds):
        try:
            answer = read(name, mutated(FILES[name].encode(), chance))
        except hm.InputError as error:
            answer = str(error)
        assert name in answer if isinstance(answer, str) else None not in answer


def in_each_task(class_map):
    """The truth is the second class, and the prediction the third."""
    options = {"names": ["cat", "caf\u00e9", "fox"], "class_map": class_map}
    box = {"images": [1], "boxes": [[0, 0, 9, 9]]}
    sides = hm.Boxes(**box, labels=[1]), hm.Boxes(**box, labels=[2], scores=[1])
    return (
        lambda: hm.evaluate_detection(*sides, **options),
        lambda: hm.evaluate_classification([1], [2], **options),
        lambda: hm.evaluate_segmentation([[1]], [[2]], **options),
    )


@pytest.mark.parametrize("class_map", [{"fox": "cafe\u0301"}, {"cafe\u0301": "fox"}])
def test_every_task_takes_an_accent_stored_either_way(class_map):
    assert [run().confusion().accuracy for run in in_each_task(class_map)] == [1, 1, 1]


@pytest.mark.parametrize("class_map", [{"fox": 1}, {2: 1}, {"2": "caf\u00e9"}, {1: "fox"}])
def test_every_task_takes_a_class_by_name_or_by_number(class_map):
    results = [run() for run in in_each_task(class_map)]
    assert [result.confusion().accuracy for result in results] == [1, 1, 1]
    assert all(len(result.labels) == 2 for result in results)


@pytest.mark.parametrize(("class_map", "fault"), [({"fox": 7}, "7"), ({"fxo": "cat"}, "'fxo'")])
def test_every_task_refuses_a_name_or_number_that_is_no_class(class_map, fault):
    for run in in_each_task(class_map):
        with pytest.raises(hm.InputError, match=f"class_map.*{fault}"):
            run()


def test_a_value_that_is_mapped_to_the_ignore_label_is_dropped():
    result = hm.evaluate_segmentation([[0, 1, 2, 255]], [[0, 1, 0, 0]], class_map={2: 255})
    assert (result.labels, result.summary["miou"]) == ([0, 1], 1)


def test_a_negative_number_is_no_name():
    result = hm.evaluate_classification([-1, 0, 1], [-1, 1, 1], class_map={0: 5, 1: 5})
    assert (result.labels, result.confusion().accuracy) == ([-1, 5], 1)
