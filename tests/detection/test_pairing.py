"""Pairing the images and the classes of two sides."""

import os
import sys

import pytest

import hitmiss as hm
from tests.detection.helpers import mentions
from tests.formats import helpers
from tests.formats.helpers import decided, refusal, warnings_of, write, write_all


def side(images, labels=None, *, places=None, scored=False, **more):
    """Box `i` lies apart from every other, so it matches only the same `i` on the other side."""
    places = range(len(images)) if places is None else places
    return hm.Boxes(
        images=images,
        labels=labels or ["cat"] * len(images),
        boxes=[[20 * place, 0, 20 * place + 10, 10] for place in places],
        scores=[0.9] * len(images) if scored else None,
        **more,
    )


def found(*arguments, **options):
    return side(*arguments, scored=True, **options)


def hits(truth, predictions, **options):
    return int(hm.evaluate_detection(truth, predictions, **options).confusion().counts.trace())


@pytest.mark.parametrize(
    ("true", "predicted"),
    [
        (["val/a.jpg", "val/b.JPG"], ["a", "b.png"]),
        (["a", "b"], ["C:\\set\\a.jpg", "/home/set/b.jpg"]),
        (["day/1.jpg", "night/1.jpg"], ["D:\\x\\day\\1.jpg", "night/1"]),
        (["1.jpg", "night/1.jpg"], ["1", "night/1"]),
        (["a.jpg", "a.png"], ["x/a.jpg", "x/a.png"]),
        (["a_jpg.rf.1f.jpg", "a_jpg.rf.2e.jpg"], ["a_jpg.rf.1f", "a_jpg.rf.2e"]),
        (["0001.jpg", "x2.jpg"], [1, "x2"]),
        ([1, 2], ["0001.jpg", "2.jpg"]),
        (["caf\u00e9", "b"], ["cafe\u0301", "b"]),
    ],
)
def test_file_names_join(true, predicted):
    assert hits(side(true), found(predicted)) == 2


@pytest.mark.parametrize(
    ("true", "predicted"),
    [
        (["day/1.jpg", "night/1.jpg"], ["1.jpg"]),
        (["01.jpg", "001.jpg"], [1]),
        (["1.jpg"], ["day/1.jpg", "night/1.jpg"]),
    ],
)
def test_names_that_cannot_be_told_apart_are_refused(true, predicted):
    assert mentions(refusal(hits, side(true), found(predicted)), *true, *predicted)


def test_an_equal_name_in_another_folder_is_another_image():
    message = refusal(hits, side(["day/1.jpg"]), found(["day/1.jpg", "night/1.jpg"]))
    assert mentions(message, "1 image", "'night/1.jpg'")


def test_numbers_are_ids_unless_more_of_them_are_stems(tmp_path):
    images = [{"id": 0, "file_name": "0001.jpg"}, {"id": 1, "file_name": "0002.jpg"}]
    boxes = [
        {"image_id": index, "category_id": 1, "bbox": [20 * index, 0, 10, 10]} for index in (0, 1)
    ]
    truth = write(tmp_path / "t.json", {"images": images, "annotations": boxes})
    assert hits(truth, found([0, 1], [1, 1])) == hits(truth, found([1, 2], [1, 1])) == 2
    assert "numbers-as-names" in warnings_of(hm.evaluate_detection(truth, found([1, 2], [1, 1])))


def test_unlisted_images_are_counted_and_a_subset_fixes_it(tmp_path):
    truth, predictions = side([1, 2]), found([1, 2, 7, 8, 8])
    message = refusal(hits, truth, predictions)
    assert mentions(message, "2 images", "7, 8", "1, 2", "subset=")
    assert hits(truth, predictions, subset=[1, 2]) == 2
    result = hm.evaluate_detection(
        truth, predictions, subset=write(tmp_path / "s.txt", "\r\n2\r\n")
    )
    assert result.confusion().counts.tolist() == [[1, 0], [0, 0]]
    assert mentions(refusal(hits, truth, predictions, subset=[1, 7]), "subset", "1 image", ": 7")
    assert "subset" in refusal(hits, truth, predictions, subset=[])


def test_a_subset_may_list_paths_and_keeps_the_places_of_rows(tmp_path):
    truth = helpers.coco(tmp_path)
    subset = write(tmp_path / "s.txt", ".\\images\\b.jpg\n")
    assert hits(truth, helpers.yolo(tmp_path / "p", scored=True), subset=subset) == 1
    assert mentions(refusal(hits, truth, found([7, 8], [9, 9]), subset=subset), "index 1", " 9 ")


def test_folders_in_which_no_names_pair(tmp_path):
    write_all(tmp_path, {"t/left.txt": "cat 0 0 9 9", "p/right.txt": "cat .9 0 0 9 9"})
    message = refusal(hits, tmp_path / "t", tmp_path / "p")
    assert "'right'" in message
    assert "'left'" in message


@pytest.mark.parametrize(
    "writer", [helpers.coco_results, helpers.text, helpers.yolo, helpers.table]
)
def test_swapped_arguments_and_missing_scores(tmp_path, writer):
    plain, scored = writer(tmp_path / "t"), writer(tmp_path / "p", scored=True)
    assert mentions(refusal(hits, scored, plain), scored, plain, "swapped")
    assert mentions(refusal(hits, plain, plain), plain, "scores")
    assert hits(scored, scored) == 3


def test_a_score_field_in_the_truth_is_no_swap(tmp_path):
    result = hm.evaluate_detection(helpers.coco(tmp_path, scored=True), helpers.exact_predictions())
    assert not result.warnings


PETS = {1: "cat", 2: "dog"}


def test_class_names_win_over_ids():
    truth = side([1, 1], [1, 2], names=PETS)
    assert hits(truth, found([1, 1], [2, 1], names={1: "dog", 2: "cat"})) == 2
    assert hits(truth, found([1, 1], ["cat", "dog"])) == 2
    assert hits(truth, found([1, 1], [1, 0]), names=["dog", "cat"]) == 2
    assert hits(side([1, 1], ["cat", "dog"], names=PETS), found([1, 1], [1, 2])) == 2


def test_quoted_numbers_are_the_same_ids(tmp_path):
    assert hits(helpers.coco(tmp_path), found(["7"], ["1"], places=[9])) == 0
    assert hits(side([7], [1], names=PETS), found(["7"], ["1"])) == 1
    assert hits(side(["7"], ["1"], names={"1": "cat"}), found([7], [1])) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems store names as text")
def test_file_names_in_a_foreign_encoding_join_and_print(tmp_path, cli):
    name = os.fsdecode("狗".encode("gbk"))
    write_all(tmp_path, {f"t/{name}.txt": "cat 0 0 9 9", f"p/{name}.txt": "title\ncat 1 0 0 9 9"})
    report = cli("detection", tmp_path / "t", tmp_path / "p", "--json", "-").json
    assert report["accuracy"] == 1
    assert "%B9%B7" in report["warnings"][0]["message"]


def test_declared_ids_are_never_shifted_unasked():
    truth, predictions = side([1, 1], [1, 2], names=PETS), found([1, 1], [0, 1])
    message = refusal(hits, truth, predictions)
    assert "category 0" in message
    assert "class_offset=1" in message
    result = hm.evaluate_detection(truth, predictions, class_offset=1)
    assert (result.summary["ap50"], result.to_dict()["settings"]["class_offset"]) == pytest.approx(
        (1, 1)
    )
    assert mentions(refusal(hits, truth, predictions, class_offset=0.5), "class_offset", 0.5)
    assert "class_offset" in refusal(hits, truth, found([1]), class_offset=1)


def test_numbers_against_names_ask_for_names():
    assert "names=" in refusal(hits, side([1]), found([1], [0]))
    assert "names=" in refusal(hits, side([1], [0]), found([1]))
    assert hits(side([1], [0]), found([1]), names=["cat"]) == 1
    assert hits(side([1], ["7"]), found([1], [7])) == 1


def test_a_truth_without_names_borrows_the_predictions():
    result = hm.evaluate_detection(side([1], [2]), found([1], [2], names=PETS))
    assert result.confusion().labels == ["dog"]


def test_a_class_that_the_truth_lacks():
    plain = hm.evaluate_detection(side([1]), found([1], ["ant"]))
    assert (plain.confusion().labels, plain.warnings) == (["ant", "cat"], ())
    declared = hm.evaluate_detection(side([1], [1], names=PETS), found([1], ["ant"]))
    assert declared.confusion().labels == ["cat", "dog", "ant"]
    assert "'ant'" in warnings_of(declared)["unknown-class"]
    misspelt = hm.evaluate_detection(side([1]), found([1], ["Cat"]))
    assert '{"Cat": "cat"}' in warnings_of(misspelt)["unknown-class"]


def test_given_names_that_the_truth_never_uses_are_refused():
    truth = side([1], [1], names=PETS)
    assert mentions(refusal(hits, truth, found([1], [1]), names=["猫", "狗"]), "names", "狗", "dog")


def ultralytics(folder, true, predicted, classes):
    lines = "".join(f"{label} .{index + 1} .5 .05 .1\n" for index, label in enumerate(true))
    names = "\n".join(f"class{label}" for label in range(classes))
    records = [
        {"image_id": 1, "category_id": label, "bbox": [10 * index + 7.5, 45, 5, 10], "score": 0.9}
        for index, label in enumerate(predicted)
    ]
    write_all(folder, {"t/0001.txt": lines, "t/classes.txt": names, "p.json": records})
    return hm.read_truth(folder / "t", image_size="100x100"), folder / "p.json"


@pytest.mark.parametrize(
    ("true", "predicted", "classes", "way"),
    [
        ([0, 1], [0, 1], 3, "0"),
        ([1, 2], [2, 3], 3, "1"),
        ([0, 11, 79], [1, 13, 90], 80, "coco"),
    ],
)
def test_the_only_numbering_that_fits_is_used_and_told(tmp_path, true, predicted, classes, way):
    result = hm.evaluate_detection(*ultralytics(tmp_path, true, predicted, classes))
    assert result.summary["ap50"] == pytest.approx(1)
    assert (decided(result), result.warnings) == ({"class_numbering": way}, ())


@pytest.mark.parametrize("predicted", [[1, 2], [0, 3]])
def test_no_numbering_is_guessed(tmp_path, predicted):
    assert "class_offset=-1" in refusal(hits, *ultralytics(tmp_path, [0, 1], predicted, 3))


def test_an_offset_settles_the_numbering(tmp_path):
    result = hm.evaluate_detection(*ultralytics(tmp_path, [0, 1], [1, 2], 3), class_offset=-1)
    assert (result.summary["ap50"], result.warnings) == (pytest.approx(1), ())


def test_sizes_come_from_either_side():
    relative = {"images": ["a"], "labels": [1], "boxes": [[0, 0, 0.5, 0.25]], "box_format": "xyxyn"}
    sizes = {"a.jpg": (20, 40)}
    assert hits(side(["a.jpg"], [1], sizes=sizes), hm.Boxes(**relative, scores=[1])) == 1
    assert hits(hm.Boxes(**relative), found(["a.jpg"], [1], sizes=sizes)) == 1


@pytest.mark.parametrize("spelling", ["cafe\u0301", "caf\xe9 "])
def test_names_that_look_the_same_are_one_class(spelling):
    assert hits(side([1], [0], names=[spelling]), found([1], ["caf\xe9"])) == 1


def test_sides_that_share_no_class_name_are_told():
    result = hm.evaluate_detection(side([1], ["灏忕尗"]), found([1] * 10, ["小猫"] * 10))
    assert "'灏忕尗'" in warnings_of(result)["unknown-class"]


def test_two_spellings_within_one_side_are_one_name():
    truth = side(["a.jpg", "./a.jpg", "v\\b.jpg", "v/b.jpg"], ["caf\xe9", "cafe\u0301"] * 2)
    predictions = found(["./a.jpg", "a.jpg", "b", "b"], ["cafe\u0301"] * 4)
    result = hm.evaluate_detection(truth, predictions)
    assert (result.images, result.labels) == (["a.jpg", "v/b.jpg"], ["caf\xe9"])
    assert (result.confusion().counts.tolist(), result.warnings) == ([[4, 0], [0, 0]], ())
    assert hits(truth, predictions, subset=["a"]) == 2


def test_classes_that_differ_in_case_stay_apart_and_are_told():
    result = hm.evaluate_detection(side([1, 1], ["cat", "Cat"]), found([1, 1]))
    assert result.labels == ["Cat", "cat"]
    assert "'Cat', 'cat'" in warnings_of(result)["class-spelling"]
