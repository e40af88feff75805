import pytest

import hitmiss as hm
from tests.formats import helpers
from tests.formats.helpers import (
    assert_refusal,
    corners,
    refusal,
    voc_xml,
    write,
    write_all,
    write_image,
)

CAT = [("cat", [1, 2, 3.5, 4])]


def test_coordinates_stand_as_written_and_parts_are_no_objects(tmp_path):
    part = "<part><name>head</name><bndbox><xmin>9</xmin></bndbox></part><difficult>1</difficult>"
    boxes = hm.read_truth(write(tmp_path / "a.xml", voc_xml(CAT, part)))
    assert corners(boxes) == [[1, 2, 3.5, 4]]
    assert (boxes.labels.tolist(), boxes.difficult.tolist()) == (["cat"], [True])


def test_an_image_is_named_after_its_xml_file_and_may_be_empty(tmp_path):
    write_all(tmp_path, {"v1.2.XML": voc_xml(CAT), "b.xml": voc_xml([])})
    assert hm.read_truth(tmp_path).all_images == ["b", "v1.2"]


def test_the_devkits_layout_gives_the_images(tmp_path):
    helpers.voc(tmp_path / "Annotations")
    write(tmp_path / "ImageSets/Main/test.txt", "a\n")
    write_image(tmp_path / "JPEGImages/a.jpg")
    for source in tmp_path, tmp_path / "Annotations":
        columns = hm.read_truth(source)._columns
        assert (columns.image_folder / columns.image_files["a"]).is_file()


@pytest.mark.parametrize(
    ("declared", "encoding", "told"),
    [
        *((name, name, "utf-8") for name in ("utf-8", "utf-8-sig", "utf-16", "gbk", "shift_jis")),
        ("utf-16", "utf-8", "utf-8"),
        ("ANSI", "utf-8", "utf-8"),
        ("utf-8", "gbk", "gbk"),
    ],
)
def test_chinese_names_in_any_encoding(tmp_path, declared, encoding, told):
    xml = f'<?xml version="1.0" encoding="{declared}"?>' + voc_xml([("猫", [1, 2, 3, 4])])
    for source in write(tmp_path / "图.xml", xml.encode(encoding)), tmp_path:
        assert hm.read_truth(source, encoding=told).labels.tolist() == ["猫"]


def test_an_encoding_that_is_not_declared_is_asked_for(tmp_path):
    path = write(tmp_path / "a.xml", voc_xml([("安全帽", [1, 2, 3, 4])]).encode("gbk"))
    assert 'encoding="gbk"' in refusal(hm.read_truth, path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<xmin>1</xmin>", "", "<xmin>"),
        ("<xmin>1<", "<xmin>one<", "'one'"),
        ("<xmin>1<", "<xmin>nan<", "NaN"),
        ("<name>cat</name>", "", "class"),
        ("bndbox", "polygon", "<bndbox>"),
        ("bndbox", "robndbox", "<cx>"),
    ],
)
def test_faults_name_file_and_object(tmp_path, old, new, cause):
    write_all(tmp_path, {"a.xml": voc_xml(CAT), "b.xml": voc_xml(CAT).replace(old, new)})
    message = refusal(hm.read_truth, tmp_path)
    assert "b.xml, object 1" in message
    assert cause in message


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("comp4_det_test_cat.txt", "cat"),
        ("comp3_det_val_traffic_light.txt", "traffic_light"),
        ("comp4_8f0e-41_det_test_cat.txt", "cat"),
        ("comp4_run_cat.txt", "cat"),
        ("results/det_test_猫.txt", "猫"),
        ("company_1_a.txt", "a"),
    ],
)
def test_the_class_in_a_results_name(tmp_path, name, label):
    write(tmp_path / name, "a .5 1 2 3 4")
    assert hm.read_predictions(tmp_path).labels.tolist() == [label]


def test_results_keep_image_names_as_written(tmp_path):
    write_all(tmp_path, {"comp4_det_test_cat.txt": "000012 .5 1 2 3 4\nimg 7 .4 1 2 3 4\n"})
    assert hm.read_predictions(tmp_path).images.tolist() == ["000012", "img 7"]


def test_told_results_may_be_named_after_the_class_alone(tmp_path):
    write_all(tmp_path, {"cat.txt": "a .5 1 2 3 4\n", "dog.txt": ""})
    assert hm.read_predictions(tmp_path, pred_format="voc").labels.tolist() == ["cat"]


@pytest.mark.parametrize("stem", ["det_test_001", "Task1_left"])
def test_yolo_files_that_are_named_like_results(tmp_path, stem):
    write_all(tmp_path, {f"t/{stem}.txt": "0 .5 .5 .2 .4", f"p/{stem}.txt": "0 0.5 .5 .2 .4 .9"})
    result = hm.evaluate_detection(tmp_path / "t", tmp_path / "p")
    assert (list(result.images), result.summary["ap"]) == ([stem], pytest.approx(1))


def test_two_runs_in_one_folder_are_refused(tmp_path):
    write_all(tmp_path, {f"comp4_{run}_det_test_cat.txt": "a .5 1 2 3 4" for run in "xy"})
    message = refusal(hm.read_predictions, tmp_path)
    assert all(file.name in message for file in tmp_path.iterdir())


def test_a_cut_results_line_is_named(tmp_path):
    path = write(tmp_path / "comp4_det_test_cat.txt", "a .5 1 2 3 4\na .5 1")
    assert "line 2" in refusal(hm.read_predictions, path)


@pytest.mark.parametrize(
    "layout", ["<objects><object>{0}</object></objects>", "<object>{0}{0}</object>"]
)
def test_no_box_is_passed_over(tmp_path, layout):
    box = "<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    content = f"<annotation>{layout.format(f'<name>cat</name>{box}')}</annotation>"
    assert_refusal(["a.xml", "<bndbox>"], hm.read_truth, write(tmp_path / "a.xml", content))
