import duckdb
import pandas as pd
import polars as pl
import pytest

import hitmiss as hm
from tests.formats import helpers
from tests.formats.helpers import (
    OBJECTS,
    assert_refusal,
    corners,
    reading_warnings,
    refusal,
    slow,
    warnings_of,
    write,
)

BOXES = [box for _, _, box in OBJECTS]
HEADER = "image,class,x1,y1,x2,y2"


def test_every_container_gives_the_same_boxes(tmp_path):
    frame = pd.read_csv(helpers.table(tmp_path, scored=True))
    frame.to_csv(tmp_path / "b.tsv", sep="\t", index=False)
    frame.to_excel(tmp_path / "b.xlsx", index=False, startrow=2)
    duckdb.read_csv(str(tmp_path / "boxes.csv")).write_parquet(str(tmp_path / "b.parquet"))
    files = [tmp_path / f"b.{suffix}" for suffix in ("tsv", "xlsx", "parquet")]
    for source in *files, frame, pl.read_csv(tmp_path / "boxes.csv"):
        boxes = hm.read_predictions(source)
        assert (corners(boxes), boxes.scores.tolist()) == (BOXES, [0.9] * 3)
        assert boxes.labels.tolist() == ["cat", "stop sign", "cat"]


@pytest.mark.parametrize(
    "content",
    [
        "image,class,xmin,ymin,xmax,ymax\na,cat,10,20,50.5,60",
        "File Name;LABEL;Left;Top;Width;Height\r\n\r\na;cat;10;20;40,5;40\r\n",
        "My boxes\n\nimg,category,cx,cy,w,h\na,cat,30.25,40,40.5,40",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na,640,480,cat,10,20,50.5,60",
        'image_id,category_id,bbox\na,cat,"[10, 20, 40.5, 40]"',
        "\ufeff文件名,类别,x,y,w,h\na,cat,10,20,40.5,40",
        "image class x1 y1 x2 y2\na cat 10 20 50.5 60",
        "image,width,height,class,x0,y0,x1,y1\na,640,480,cat,10,20,50.5,60",
        "image,width,height,class,x,y,box_width,box_height\na,640,480,cat,10,20,40.5,40",
    ],
)
@pytest.mark.parametrize("suffix", [slow("csv"), "txt"])
def test_column_names_give_the_layout(tmp_path, content, suffix):
    boxes = hm.read_truth(write(tmp_path / f"t.{suffix}", content))
    assert (corners(boxes), boxes.labels.tolist()) == ([[10, 20, 50.5, 60]], ["cat"])
    assert boxes.all_images == ["a"]


def test_a_column_of_lists():
    frame = pd.DataFrame({"image": [1], "label": [2], "bbox": [[1, 2, 3, 4]]})
    assert corners(hm.read_truth(frame)) == [[1, 2, 4, 6]]
    assert corners(hm.read_truth(frame, truth_boxes="xyxy")) == [[1, 2, 3, 4]]


def test_ids_and_names_side_by_side(tmp_path):
    header = "image_id,file_name,class,name,x1,y1,x2,y2\n"
    boxes = hm.read_truth(write(tmp_path / "t.csv", header + "4,a.jpg,7,cat,0,0,1,1"))
    assert (boxes.names, boxes._columns.file_names) == ({7: "cat"}, {4: "a.jpg"})
    clash = write(tmp_path / "t.csv", header + "4,a.jpg,7,cat,0,0,1,1\n4,a.jpg,7,dog,0,0,1,1")
    assert "'cat' and 'dog'" in refusal(hm.read_truth, clash)


def test_a_row_with_only_an_image_lists_a_background_image(tmp_path):
    boxes = hm.read_truth(write(tmp_path / "t.csv", f"{HEADER}\nb,,,,,\na,cat,0,0,1,1"))
    assert (len(boxes), boxes.all_images, boxes.labels.tolist()) == (1, ["a", "b"], ["cat"])
    assert len(hm.read_truth(write(tmp_path / "t.csv", f"{HEADER}\nb,,,,,"))) == 0


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,cat,0,0,,1,.5", "missing"),
        ("a,cat,,,,,.5", "missing"),
        ("a,,0,0,1,1,.5", "missing"),
        ("a,cat,0,0,1,1,", "score"),
        ("a,cat,0,0,inf,1,.5", "infinite"),
        ("a,cat,5,0,1,1,.5", "negative"),
    ],
)
def test_faults_name_the_line(tmp_path, row, cause):
    path = write(tmp_path / "t.csv", f"{HEADER},score\nb,,,,,,\na,cat,0,0,1,1,.5\n{row}")
    message = refusal(hm.read_predictions, path)
    assert "t.csv, line 4" in message
    assert cause in message


def test_a_header_alone_is_no_predictions(tmp_path):
    path = write(tmp_path / "p.csv", f"{HEADER},score\n")
    assert hm.evaluate_detection(helpers.coco(tmp_path), path).summary["ap"] == 0


def test_open_images_groups_are_crowds_and_its_ids_take_names(tmp_path):
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsGroupOf\n"
    path = write(
        tmp_path / "t.csv", header + "0a,x,/m/1,1,.1,.2,.3,.4,0,1\n0a,x,/m/1,1,0,1,0,1,0,-1"
    )
    boxes = hm.read_truth(path, names=write(tmp_path / "names.csv", "/m/1,Cat\n/m/2,Dog"))
    assert (boxes.box_format, boxes.boxes[0].tolist()) == ("xyxyn", [0.1, 0.3, 0.2, 0.4])
    assert (boxes.iscrowd.tolist(), boxes.names["/m/1"]) == ([True, False], "Cat")
    assert hm.read_predictions(path).scores is None


def test_columns_only_like_those_of_open_images_hold_pixels(tmp_path):
    path = write(tmp_path / "t.csv", "image_id,label_name,xmin,ymin,xmax,ymax\na,cat,1,2,30,40")
    assert hm.read_truth(path).box_format == "xyxy"


@pytest.mark.parametrize("corners", [3, 5])
def test_two_corners_of_a_polygon_are_no_box(tmp_path, corners):
    more = "".join(f",x{corner},y{corner}" for corner in range(3, corners + 1))
    path = write(tmp_path / "t.csv", f"{HEADER}{more}\na,cat{',1,2' * corners}")
    assert "polygons" in refusal(hm.read_truth, path)


def test_rows_sorted_above_the_header_are_not_dropped(tmp_path):
    path = write(tmp_path / "t.csv", f"a,cat,0,0,1,1\n{HEADER}\nz,cat,0,0,1,1")
    assert "t.csv, line 1" in refusal(hm.read_truth, path)
    pd.read_csv(path, header=None).to_excel(tmp_path / "t.xlsx", index=False, header=False)
    assert_refusal(["t.xlsx, row 1", "row 2"], hm.read_truth, tmp_path / "t.xlsx")


def test_a_row_with_a_class_and_no_box_lists_its_image_and_is_counted(tmp_path):
    rows = "a,cat,0,0,1,1\nb,No finding,,,,\nc,No finding,,,,"
    boxes = hm.read_truth(write(tmp_path / "t.csv", f"{HEADER}\n{rows}"))
    assert (boxes.all_images, boxes.labels.tolist()) == (["a", "b", "c"], ["cat"])
    assert "2 rows" in reading_warnings(boxes)["rows-without-box"]


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        ("a,cat,0,0,9,9,640,480\na,cat,5,5,9,9,640,480", {"a": (640, 480)}),
        ("a,cat,1,1,9,9,8,8\nb,cat,5,5,9,9,5,5", {}),
        ("a,cat,0,0,9,9,20,30\na,cat,5,5,9,9,25,30", {}),
        ("a,cat,0,0,9,9,wide,tall", {}),
    ],
)
def test_a_spare_width_and_height_are_the_images_if_they_can_be(tmp_path, rows, sizes):
    path = write(tmp_path / "t.csv", f"{HEADER},Width,Height\n{rows}")
    assert hm.read_truth(path)._columns.sizes == sizes


@pytest.mark.parametrize(
    "box",
    [
        {"y1": 2, "x1": 1, "y2": 6, "x2": 4},
        "{'xmin': 1, 'ymin': 2, 'xmax': 4, 'ymax': np.float64(6.0)}",
        '{"left": 1, "top": 2, "width": 3, "height": 4e0}',
        "Box(cx=2.5, cy=4, w=3, h=4)",
    ],
)
def test_a_cell_that_names_its_corners(box):
    frame = pd.DataFrame({"image": ["a", "b"], "label": [2, None], "box": [box, None]})
    boxes = hm.read_truth(frame)
    assert (corners(boxes), boxes.all_images) == ([[1, 2, 4, 6]], ["a", "b"])


def test_a_struct_in_parquet(tmp_path):
    query = "SELECT 'a' AS image, 1 AS label, {'xmin': 1, 'ymin': 2, 'xmax': 4, 'ymax': 6} AS box"
    duckdb.sql(query).write_parquet(str(tmp_path / "t.parquet"))
    assert corners(hm.read_truth(tmp_path / "t.parquet")) == [[1, 2, 4, 6]]


def test_the_one_column_of_file_names_is_the_image(tmp_path):
    path = write(tmp_path / "t.csv", "Photo,class,x1,y1,x2,y2\na.JPG,cat,0,0,1,1")
    assert hm.read_truth(path).all_images == ["a.JPG"]
    write(path, "Photo,class,x1,y1,x2,y2\na,cat,0,0,1,1")
    assert 'truth_fields="image=Photo"' in refusal(hm.read_truth, path)


def test_tables_without_a_class_are_one_class(tmp_path):
    truth = write(tmp_path / "t.csv", "image,bbox,Kind\na,0 0 9 9,cat\na,20 0 9 9,dog")
    found = write(tmp_path / "p.csv", "image,x,y,w,h,score\na,0,0,9,9,.9\na,20,0,9,9,.8")
    result = hm.evaluate_detection(truth, found)
    assert (result.summary["ap"], result.confusion().labels) == (pytest.approx(1), ["object"])
    assert 'truth_fields="class=Kind"' in warnings_of(result)["one-class"]
    message = refusal(hm.evaluate_detection, truth, found, truth_fields="class=Kind")
    assert 'pred_fields="class=Kind"' in message
    result = hm.evaluate_detection(truth, found, truth_fields="class=Kind", class_agnostic=True)
    assert result.summary["ap"] == pytest.approx(1)
    write(truth, "image,bbox,class\na,0 0 9 9,wheat")
    assert hm.evaluate_detection(truth, found).confusion()["wheat"].recall == 1


def test_a_table_in_0_1_is_told_its_layout_before_any_size_is_asked_for(tmp_path):
    truth = write(tmp_path / "t.csv", "image,class,cx,cy,w,h\na,0,.5,.5,.2,.4")
    found = write(tmp_path / "p/a.txt", "0 .5 .5 .2 .4 .9")
    assert 'truth_boxes="cxcywhn"' in refusal(hm.evaluate_detection, truth, found)
