"""Files of many blocks read like small ones, wherever the cuts fall."""

import json

import pytest

import hitmiss as hm
from tests.formats.helpers import slow

ROWS = 4000


def annotations(**last):
    boxes = [
        {
            "id": row + 1,
            "image_id": row % 7,
            "category_id": 1,
            "bbox": [row, 0.5, 3, 4],
            "score": 0.5,
        }
        for row in range(ROWS)
    ]
    boxes[-1] |= last
    return boxes


def write(tmp_path, content, **style):
    path = tmp_path / "boxes.json"
    path.write_text(json.dumps(content, **style), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "style", [{}, slow({"indent": 1}), slow({"sort_keys": True, "separators": (",", ":")})]
)
@pytest.mark.parametrize("decoy", [None, {"annotations": [{"a": 1}, {}]}, '"annotations": [}, {'])
def test_a_document_reads_whole_in_any_key_order(tmp_path, style, decoy):
    images = [{"id": image, "file_name": f"{image}.jpg"} for image in range(ROWS)]
    boxes = [{**box, "note": [{"x": "}, {"}, {}]} for box in annotations(iscrowd=1)]
    document = {"_info": decoy, "images": images, "annotations": boxes, "categories": [{"id": 1}]}
    truth = hm.read_truth(write(tmp_path, document, **style))
    assert truth.boxes.tolist() == [box["bbox"] for box in boxes]
    assert (len(truth.all_images), truth.names) == (ROWS, {1: "1"})
    assert truth.iscrowd.nonzero()[0].tolist() == [ROWS - 1]


@pytest.mark.parametrize("last_id", ["x", 2**70])
def test_a_late_id_of_another_kind_keeps_the_earlier_ones(tmp_path, last_id):
    boxes = annotations(image_id=last_id)
    assert hm.read_predictions(write(tmp_path, boxes)).images.tolist() == [
        box["image_id"] for box in boxes
    ]


@pytest.mark.parametrize("wrap", [lambda boxes: boxes, lambda boxes: {"annotations": boxes}])
@pytest.mark.parametrize("row", [2500, ROWS - 1])
def test_errors_name_the_place_in_the_whole_file(tmp_path, wrap, row):
    boxes = annotations()
    boxes[row]["bbox"] = "wrong"
    path = write(tmp_path, wrap(boxes), indent=1)
    with pytest.raises(hm.InputError, match=f"record {row + 1}: .*bbox"):
        hm.read_predictions(path)
    text = path.read_text(encoding="utf-8")
    path.write_text(text.replace('"wrong"', "wrong"), encoding="utf-8")
    line = text[: text.index("wrong")].count("\n") + 1
    with pytest.raises(hm.InputError, match=f"line {line}:"):
        hm.read_predictions(path)


def test_an_error_beside_the_long_array_keeps_its_own_number(tmp_path):
    path = write(tmp_path, {"annotations": annotations(), "images": [{"id": 0}, {"id": []}]})
    with pytest.raises(hm.InputError, match=r"record 2: .*images"):
        hm.read_truth(path)
