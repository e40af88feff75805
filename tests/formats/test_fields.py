"""Fields that the user names, and the formats that are only a list of fields."""

import re

import pandas as pd
import pytest

import hitmiss as hm
from tests.formats import helpers
from tests.formats.helpers import (
    assert_refusal,
    corners,
    reading_warnings,
    refusal,
    warnings_of,
    write,
    write_all,
)

IN_ORDER = "image,x1,y1,x2,y2,class"


def summary_of(boxes):
    return boxes.images.tolist(), boxes.labels.tolist(), corners(boxes)


@pytest.mark.parametrize(
    "fields",
    [
        "image=Image File Path,class=ID Class,x=L,y=T,w=Across，h=Down, px",
        {
            "image": "image file path",
            "label": "ID Class",
            "left": "L",
            "top": "T",
            "width": "Across",
            "height": "Down, px",
        },
        "-,image,class,-,x,y,w,h",
        ["-", "file_name", "class", "-", "x", "y", "w", "h"],
    ],
)
def test_told_columns_oust_those_with_the_usual_names(tmp_path, fields):
    header = ["image_id", "Image File Path", "ID Class", "label", "L", "T", "Across", "Down, px"]
    frame = pd.DataFrame([[7, "a.jpg", "cat", "checked", 1, 2, 3, 4]], columns=header)
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=1)
    frame.to_parquet(tmp_path / "t.parquet")
    for source in frame, *tmp_path.iterdir():
        boxes = hm.read_truth(source, truth_fields=fields)
        assert summary_of(boxes) == (["a.jpg"], ["cat"], [[1, 2, 4, 6]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "b.jpg,,,,,\nmy a.jpg,1,2,4.5,6,stop sign\n"),
        ("t.csv", "Boxes of May\n\nb.jpg;;;;;\r\nmy a.jpg;1;2;4,5;6;stop sign;\r\n"),
        ("t.tsv", "my a.jpg\t1\t2\t4.5\t6\tstop sign\nb.jpg\t\t\t\t\t\n"),
        ("t.txt", "b.jpg\nmy a.jpg 1 2 4.5 6 stop sign\n"),
    ],
)
def test_a_file_without_a_header(tmp_path, name, content):
    path = write(tmp_path / name, content)
    boxes = hm.read_truth(path, truth_fields=IN_ORDER)
    assert summary_of(boxes) == (["my a.jpg"], ["stop sign"], [[1, 2, 4.5, 6]])
    assert boxes.all_images == ["b.jpg", "my a.jpg"]


@pytest.mark.slow
def test_the_error_for_a_file_without_a_header_names_the_flag(tmp_path, cli):
    truth = write(tmp_path / "t.csv", "a.jpg,10,20,50,60,cat\nb.jpg,60,30,120,90,cat")
    found = helpers.table(tmp_path / "p", scored=True)
    assert f"--truth-fields {IN_ORDER}" in " ".join(cli("detection", truth, found).err.split())
    report = cli("detection", truth, found, "--truth-fields", IN_ORDER, "--json", "-").json
    assert report["summary"]["ap"] == pytest.approx(1)
    assert report["settings"]["truth_fields"] == IN_ORDER.split(",")
    assert report["settings"]["pred_fields"] == {
        **{"image": "filename", "class": "class", "score": "Score"},
        **{"x1": "xmin", "y1": "ymin", "x2": "xmax", "y2": "ymax"},
    }


def test_a_files_name_gives_the_image_or_the_class(tmp_path):
    write_all(
        tmp_path,
        {
            "i/007.txt": "1 2 4 6 cat 50%",
            "i/b.txt": "",
            "c/cat.txt": "007 1 2 4 6 .5",
            "c/dog.txt": "",
        },
    )
    for folder, fields in ("i", "x1,y1,x2,y2,class,score"), ("c", "image,x1,y1,x2,y2,score"):
        boxes = hm.read_predictions(tmp_path / folder, pred_fields=fields)
        assert (*summary_of(boxes), boxes.scores.tolist()) == (
            ["007"],
            ["cat"],
            [[1, 2, 4, 6]],
            [0.5],
        )


def test_y_first_by_fields_or_by_layout(tmp_path):
    write(tmp_path / "a.txt", "cat .9 2 1 6 4")
    for options in {"pred_fields": "class,score,y1,x1,y2,x2"}, {"pred_boxes": "yxyx"}:
        assert corners(hm.read_predictions(tmp_path, **options)) == [[1, 2, 4, 6]]


@pytest.mark.parametrize(
    ("fields", "row", "cause"),
    [
        (IN_ORDER, "b.jpg,1,2,4,6,cat,seen", "line 2.*7 values"),
        (IN_ORDER, "b.jpg,1,2,4,cat", "line 2.*5 values"),
        (IN_ORDER, "b.jpg,1,2,4,six,cat", "line 2, column 'y2'"),
        ("image,x1,y1,x2,y2,kind", "", "truth_fields.*'kind'"),
        ("image,x1,y1,x2,y2,xmin", "", "'x1', 'xmin'"),
        ("image,x1,y1,x2,-,class", "", "x1=Left"),
        ("image=Photo", "", "'Photo'"),
        ("", "", "truth_fields.*image_id"),
    ],
)
def test_fields_that_do_not_fit(tmp_path, fields, row, cause):
    path = write(tmp_path / "t.csv", f"a.jpg,1,2,4,6,cat\n{row}")
    assert re.search(cause, refusal(hm.read_truth, path, truth_fields=fields))


@pytest.mark.parametrize("writer", [helpers.voc, helpers.yolo_dataset])
def test_fields_are_refused_where_they_cannot_apply(tmp_path, writer):
    source = writer(tmp_path)
    assert_refusal(["truth_fields", str(source)], hm.read_truth, source, truth_fields=IN_ORDER)


@pytest.mark.parametrize("writer", helpers.PRESETS)
def test_presets_are_recognised_on_either_side(tmp_path, writer):
    write(tmp_path / "t/0.txt", "")
    sides = writer(tmp_path / "t"), writer(tmp_path / "p", scored=True)
    name = helpers.PRESETS[writer]
    for options in {}, {"truth_format": name, "pred_format": name}:
        result = hm.evaluate_detection(*sides, **options)
        settings = result.to_dict()["settings"]
        assert (settings["truth_format"], settings["pred_format"]) == (name, name)
        assert result.confusion().counts.tolist() == [[2, 0, 0], [0, 1, 0], [0, 0, 0]]
        assert result.summary["ap"] == pytest.approx(1)


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_visdrones_regions_and_uncounted_objects(tmp_path, protocol):
    truth = "0,0,10,10,1,4,0,0,\n100,0,50,50,0,0,0,0\n200,0,10,10,0,11,0,0\n"
    found = ["110,10,9,9,.9,4", "145,0,20,20,.8,4", "0,0,10,10,.7,4", "200,0,10,10,.6,11"]
    files = {"t/a.txt": truth, "p/a.txt": "".join(f"{row},-1,-1\n" for row in found)}
    write_all(tmp_path, files)
    result = hm.evaluate_detection(tmp_path / "t", tmp_path / "p", protocol=protocol)
    assert result.confusion().labels == [4, 11]
    assert result.confusion().counts.tolist() == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]


def test_kittis_regions_and_its_warning(tmp_path):
    rest = " -1" * 7
    truth = f"Car 0 0 1 0 0 10 10{rest}\nDontCare -1 -1 -10 100 0 150 50{rest}\n"
    found = f"Car 0 0 1 110 10 120 20{rest} .9\nCar 0 0 1 0 0 10 10{rest} .8\n"
    write_all(tmp_path, {"t/a.txt": truth, "p/a.txt": found})
    result = hm.evaluate_detection(tmp_path / "t", tmp_path / "p")
    assert (result.summary["ap"], result.confusion().labels) == (pytest.approx(1), ["Car"])
    assert "KITTI" in warnings_of(result)["protocol"]


def test_dota_labels_need_neither_header_nor_flag(tmp_path):
    ring = "0 0 9 1 9 9 0 8"
    files = {"a.txt": f"{ring} ship\n{ring} ship 1\n{ring} ship 2", "b.txt": "gsd:null\n"}
    boxes = hm.read_truth(write_all(tmp_path, files))
    assert (boxes.difficult.tolist(), boxes.all_images) == ([False, True, True], ["a", "b"])
    assert (boxes.box_format, reading_warnings(boxes)) == ("xyxyxyxy", {})


@pytest.mark.parametrize("row", ["a,,2,4,6,cat", "a,n/a,2,4,6,cat", "a.jpg,nan,nan,nan,nan,cat"])
def test_a_broken_first_row_is_not_taken_for_a_title(tmp_path, row):
    path = write(tmp_path / "t.csv", f"{row}\nb.jpg,1,2,4,6,cat")
    assert "t.csv, line 1" in refusal(hm.read_truth, path, truth_fields=IN_ORDER)


@pytest.mark.parametrize(
    "text", ["1;2;3;4;1;4;0;0\r1;2;3;4;1;4;0;0", "May\n1E+0\t2\t3\t4\t1.0\t4.0\t0.0\t0.0"]
)
def test_visdrone_as_other_programs_save_it(tmp_path, text):
    boxes = hm.read_truth(write(tmp_path / "a.txt", text))
    assert (boxes.labels[0], corners(boxes)[0]) == (4, [1, 2, 4, 6])


@pytest.mark.slow
def test_fields_work_in_compare(tmp_path, cli):
    truth = write(tmp_path / "t.csv", "a.jpg,10,20,50,60,cat\nb.jpg,60,30,120,90,cat")
    models = [helpers.table(tmp_path / name, scored=True) for name in "xy"]
    run = cli("compare", truth, *models, "--truth-fields", IN_ORDER, "--resamples", 20)
    assert run.code == 0, run.err


@pytest.mark.slow
def test_every_heading_says_how_each_side_was_read(tmp_path, cli):
    sides = helpers.coco(tmp_path), helpers.table(tmp_path, scored=True)
    lines = [
        "Truth: coco, xywh.",
        "Predictions: table, xyxy; fields image=filename, class, score=Score, x1=xmin,",
    ]
    runs = (
        cli("detection", *sides, "--html", tmp_path / "one.html"),
        cli("compare", *sides, sides[1], "--resamples", 20, "--html", tmp_path / "two.html"),
    )
    pages = (page.read_text(encoding="utf-8") for page in tmp_path.glob("*.html"))
    reports = [" ".join(report.split()) for report in (*(run.out for run in runs), *pages)]
    assert [[line in report for line in lines] for report in reports] == [[True, True]] * 4
