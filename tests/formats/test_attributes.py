from hitmiss.inputs.attributes import read_image_attribute
from tests.formats.helpers import refusal, write


def test_from_a_table(tmp_path):
    path = write(tmp_path / "t.csv", "File name;Weather\na.jpg;雨\nb.jpg;\n7;sun\n7;sun\n")
    assert read_image_attribute(path, "weather", "utf-8") == {"a.jpg": "雨", 7: "sun"}
    assert "'Weather'" in refusal(read_image_attribute, path, "camera", "utf-8")


def test_two_values_for_one_image_are_refused(tmp_path):
    path = write(tmp_path / "t.csv", "image,weather\na,rain\na,sun\n")
    assert "line 3" in refusal(read_image_attribute, path, "weather", "utf-8")


def test_from_a_coco_document(tmp_path):
    images = [{"id": 1, "camera": 4}, {"id": "b", "extra": {"camera": "left"}}, {"id": 3}]
    path = write(tmp_path / "t.json", {"images": images, "annotations": []})
    assert read_image_attribute(path, "camera", "utf-8") == {1: "4", "b": "left"}
    assert "'camera'" in refusal(read_image_attribute, path, "weather", "utf-8")
