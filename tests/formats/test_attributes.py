import pytest

from hitmiss.inputs.attributes import as_numbers, read_image_attributes
from hitmiss.inputs.images import KeyList
from tests.formats.helpers import refusal, write


def read(path, attribute, images):
    known = KeyList(images, "the truth")
    return read_image_attributes(path, known, lambda name: name, "utf-8", only=attribute)[attribute]


def test_from_a_table(tmp_path):
    path = write(tmp_path / "t.csv", "File name;Weather\na.jpg;雨\nb.jpg;\n7;sun\n7;sun\n")
    assert read(path, "weather", ["a.jpg", "b.jpg", 7]) == ["雨", None, "sun"]
    assert "'Weather'" in refusal(read, path, "camera", ["a"])


def test_two_values_for_one_image_are_refused(tmp_path):
    path = write(tmp_path / "t.csv", "image,weather\na,rain\na,sun\n")
    assert "line 3" in refusal(read, path, "weather", ["a"])


def test_from_a_coco_document(tmp_path):
    images = [{"id": 1, "camera": 4}, {"id": "b", "extra": {"camera": "left"}}, {"id": 3}]
    path = write(tmp_path / "t.json", {"images": images, "annotations": []})
    assert read(path, "camera", [1, "b", 3]) == ["4", "left", None]
    assert "'camera'" in refusal(read, path, "weather", ["a"])


@pytest.mark.parametrize(
    ("write_number", "step"),
    [
        ("{:,}".format, 97),
        ("{:,.1f}".format, 97.5),
        ("{:,}".format, 100_000),
        (lambda number: f"{number:.3f}".replace(".", ","), 0.125),
        (lambda number: f"{number:g}".replace(".", ","), 0.125),
    ],
)
def test_a_measurements_commas_mark_thousands_or_decimals(write_number, step):
    expected = {write_number(count * step): count * step for count in range(8, 38)}
    assert as_numbers(expected, "lux") == expected
