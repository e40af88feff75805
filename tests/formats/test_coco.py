import json

import pytest

import hitmiss as hm
from tests.formats.helpers import (
    assert_refusal,
    corners,
    refusal,
    warnings_of,
    write,
)

A, B = [0, 0, 10, 10], [20, 20, 10, 10]


def box(image=1, category=1, bbox=A, **more):
    return {"image_id": image, "category_id": category, "bbox": bbox, **more}


def evaluate(folder, annotations, predictions=None, **document):
    exact = [{**annotation, "score": 0.9} for annotation in annotations]
    return hm.evaluate_detection(
        write(folder / "truth.json", {"annotations": annotations, **document}),
        write(folder / "predictions.json", predictions or exact),
    )


@pytest.mark.parametrize("ids", [(0, 1), (5, 5)])
def test_annotation_ids_that_break_pycocotools_count_with_a_warning(tmp_path, ids):
    result = evaluate(tmp_path, [box(1, id=ids[0]), box(2, id=ids[1])])
    assert result.summary["ap"] == pytest.approx(1)
    assert "pycocotools" in warnings_of(result)["annotation-id"]


def test_a_bare_document_is_enough(tmp_path):
    result = evaluate(tmp_path, [box()], images=[{"id": 1}], categories=[{"id": 1}])
    assert result.summary["ap"] == pytest.approx(1)
    assert not result.warnings


@pytest.mark.parametrize(("true", "predicted"), [("0001", "0001"), (1, 1.0)])
def test_string_ids_stay_strings_and_whole_floats_are_integers(tmp_path, true, predicted):
    images = [{"id": true}, {"id": "01"}]
    result = evaluate(tmp_path, [box(true)], [box(predicted, score=0.9)], images=images)
    assert result.summary["ap"] == pytest.approx(1)
    assert hm.read_truth(tmp_path / "truth.json").images.tolist() == [true]


def test_two_categories_with_one_name_are_told_apart(tmp_path):
    categories = [{"id": 1, "name": "crane"}, {"id": 2, "name": "crane"}]
    result = evaluate(tmp_path, [box(1, 1), box(1, 2, B)], categories=categories)
    names = [row["name"] for row in result.to_dict()["classes"]]
    assert names == ["crane (id 1)", "crane (id 2)"]
    assert result.summary["ap"] == pytest.approx(1)


def test_a_class_named_background_is_ordinary(tmp_path):
    result = evaluate(tmp_path, [box()], categories=[{"id": 1, "name": "background"}])
    assert result.confusion().counts.tolist() == [[1, 0], [0, 0]]
    assert result.confusion()["background"].recall == 1


def test_ignore_without_iscrowd_is_told(tmp_path):
    assert "ignore-field" in warnings_of(evaluate(tmp_path, [box(ignore=1)]))


@pytest.mark.parametrize("value", ["NaN", "Infinity", "-Infinity"])
@pytest.mark.parametrize("field", ["0.75", "10"])
def test_bare_nan_names_its_record(tmp_path, value, field):
    good = json.dumps(box(score=0.75))
    path = write(tmp_path / "p.json", f"[{','.join([good] * 5000)},{good.replace(field, value)}]")
    message = refusal(hm.read_predictions, path)
    assert "p.json, record 5001" in message
    assert "NaN" in message


def test_long_results_are_cut_between_records_only(tmp_path):
    records = [box(row, score=row / 9000, note='},{"x"' * (row % 5)) for row in range(9000)]
    as_lines = "\r\n\r\n".join(map(json.dumps, records))
    for content in records, as_lines:
        boxes = hm.read_predictions(write(tmp_path / "p.json", content))
        assert boxes.images.tolist() == list(range(9000))
        assert boxes.scores.tolist() == [record["score"] for record in records]


def test_json_lines_name_the_line(tmp_path):
    good = json.dumps(box(score=0.5))
    for bad in good[:-3], good.replace("0.5", "NaN"), json.dumps(box()):
        path = write(tmp_path / "p.jsonl", f"{good}\n\n{bad}\n")
        assert "p.jsonl, line 3" in refusal(hm.read_predictions, path)


def test_a_score_missing_here_and_there_is_named(tmp_path):
    path = write(tmp_path / "p.json", {"annotations": [box(score=0.5), box()]})
    assert_refusal(["annotation 2", "`score`"], hm.read_predictions, path)


def test_one_id_for_two_files_is_refused(tmp_path):
    images = [{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}]
    path = write(tmp_path / "t.json", {"images": images, "annotations": []})
    assert "'a.jpg' and 'b.jpg'" in refusal(hm.read_truth, path)


def test_an_annotation_on_an_unlisted_image_is_refused(tmp_path):
    path = write(tmp_path / "t.json", {"images": [{"id": 1}], "annotations": [box(2)]})
    assert_refusal(["annotation 1", "image 2"], hm.read_truth, path)


def test_cvat_rotation_gives_the_box_around(tmp_path):
    turned = box(bbox=[0, 10, 40, 20], attributes={"occluded": False, "rotation": 90.0})
    boxes = hm.read_truth(write(tmp_path / "t.json", {"annotations": [turned, box(attributes=[])]}))
    assert corners(boxes) == [[10, 0, 30, 40], A]


def test_detectron2_results_with_masks(tmp_path):
    mask = {"size": [20, 20], "counts": "a},{b"}
    result = evaluate(tmp_path, [box()], [box(score=1, segmentation=mask)])
    assert result.summary["ap"] == pytest.approx(1)


def test_roboflows_unused_parent_category_takes_no_prediction(tmp_path):
    categories = [{"id": 0, "name": "cars"}, {"id": 1, "name": "cars"}]
    truth = write(tmp_path / "t.json", {"annotations": [box()], "categories": categories})
    found = hm.Boxes(images=[1], labels=[0], boxes=[A], scores=[1], names=["cars"])
    assert hm.evaluate_detection(truth, found).summary["ap"] == pytest.approx(1)


def test_file_names_in_results_win_over_their_ids(tmp_path):
    images = [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}]
    predictions = [box(2, score=0.9, file_name="2.jpg")]
    assert evaluate(tmp_path, [box(1)], predictions, images=images).summary["ap"] == pytest.approx(
        1
    )


def test_a_crowd_flag_may_be_a_float(tmp_path):
    result = evaluate(tmp_path, [box(1, iscrowd=0.0), box(2, iscrowd=1.0), box(3, iscrowd=1)])
    assert result.confusion().micro.support == 1
    assert "record 1" in refusal(evaluate, tmp_path, [box(iscrowd=float("nan"))])


def test_a_negative_area_would_hide_its_object(tmp_path):
    assert_refusal(["annotation 2", "-1"], evaluate, tmp_path, [box(1, area=100), box(2, area=-1)])
