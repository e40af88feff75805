"""The published figures, through the command."""

import shutil

import pytest

import hitmiss as hm
from tests.formats.helpers import corners, write


def cells(report):
    """Hits, confusions, misses and false alarms."""
    totals = [0] * 4
    for cell in report["confusion"]["cells"]:
        true, predicted = cell["truth"], cell["predicted"]
        kind = 3 if true is None else 2 if predicted is None else int(true != predicted)
        totals[kind] += cell["count"]
    return totals


def figures(report):
    return [round(report["summary"][key], 6) for key in ("ap", "ap50", "ap75")]


def codes(report):
    return {warning["code"] for warning in report["warnings"]}


@pytest.mark.parametrize(("protocol", "ap"), [("voc", 0.245687), ("voc07", 0.268398)])
@pytest.mark.parametrize(("suffix", "layout"), [("", "xywh"), ("_rel", "cxcywhn")])
def test_padilla(data, cli, protocol, ap, suffix, layout):
    folders = [data / "padilla-7" / f"{side}{suffix}" for side in ("groundtruths", "detections")]
    flags = f"--truth-boxes {layout} --pred-boxes {layout} --protocol {protocol} --iou 0.3"
    more = "--score 0 --image-size 200x200 --json -"
    report = cli("detection", *folders, *flags.split(), *more.split()).json
    assert round(report["summary"]["ap"], 6) == ap
    assert (cells(report), codes(report)) == ([7, 0, 8, 17], set())


@pytest.mark.parametrize(("protocol", "ap"), [("voc", 0.745179), ("voc07", 0.721381)])
def test_voc2007(data, cli, protocol, ap):
    sides = data / "voc2007/Annotations.tar.gz", data / "voc2007/yolov2"
    flags = "--protocol", protocol, "--subset", data / "voc2007/test.txt"
    report = cli("detection", *sides, *flags, "--json", "-").json
    assert round(report["summary"]["ap"], 6) == ap
    assert (cells(report), codes(report)) == ([8865, 273, 2894, 3757], set())


LAYOUTS = {
    "abs_xywh": "--pred-boxes xywh",
    "abs_xyx2y2": "",
    "rel_xywh": "--pred-format text --pred-boxes cxcywhn",
    "coco_format/coco_dets.json": "",
}
EXPORTS = (
    "coco_format_v1/instances_default.json",
    "coco_format_v2/instances_v2.json",
    "cvat_format/annotations.xml",
    "openimages_format/all_bounding_boxes.csv",
    "yolo_format",
    "yolo_format/obj_train_data",
)


def voc_100(data, cli, export, layout, *flags):
    folder = data / "voc-100"
    sides = folder / "gts" / export, folder / "dets" / layout
    known = "--names", folder / "voc.names", "--images", folder / "images"
    return cli("detection", *sides, *known, *LAYOUTS[layout].split(), *flags, "--json", "-").json


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("export", EXPORTS)
def test_voc_100_exports(data, cli, export, layout):
    report = voc_100(data, cli, export, layout)
    # Six decimals in 0-1 move a few overlaps that lie exactly on a threshold.
    is_rounded = export.startswith(("yolo", "openimages")) or layout == "rel_xywh"
    assert figures(report) == pytest.approx([0.346958, 0.610030, 0.353714], abs=1e-3 * is_rounded)
    assert (cells(report), codes(report)) == ([226, 3, 44, 223], {"scores-truncated"})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_voc_100_xml(data, cli, layout):
    report = voc_100(data, cli, "pascalvoc_format", layout, "--protocol", "voc")
    assert (round(report["summary"]["ap"], 6), codes(report)) == (0.613875, {"scores-truncated"})


def test_voc_100_labelme_holds_the_boxes_of_the_xml(data, tmp_path, cli):
    folder = data / "voc-100/gts"
    boxes = hm.read_truth(folder / "labelme_format")
    for image in boxes.all_images:
        shutil.copy(folder / f"pascalvoc_format/{image}.xml", tmp_path)
    xml = hm.read_truth(tmp_path)
    assert len(boxes.all_images) == 5
    assert (corners(boxes), boxes.labels.tolist()) == (corners(xml), xml.labels.tolist())
    subset = write(tmp_path / "five.txt", "\n".join(boxes.all_images))
    reports = [
        voc_100(data, cli, export, "abs_xywh", "--subset", subset)
        for export in ("labelme_format", EXPORTS[0])
    ]
    assert figures(reports[0]) == figures(reports[1])


@pytest.mark.parametrize("predictions", ["predictions.json", "save_conf"])
def test_yolo_blood(data, cli, predictions):
    sides = data / "yolo-blood/data.yaml", data / "yolo-blood" / predictions
    report = cli("detection", *sides, "--split", "test", "--json", "-").json
    assert figures(report) == [0.827299, 0.952881, 0.919820]
    assert (cells(report), codes(report)) == ([2607, 7, 73, 210], {"repeated-truth"})
    assert any("36 " in warning["message"] for warning in report["warnings"])


def test_only_splits_that_are_there_are_offered(data, cli):
    run = cli("detection", data / "yolo-blood/data.yaml", data / "yolo-blood/predictions.json")
    assert run.code == 2
    assert [word in run.err for word in ("--split", "'test'", "'train'")] == [True, True, False]


def test_yolo_blood_without_scores_names_save_conf(data, cli):
    run = cli("detection", data / "yolo-blood/labels/test", data / "yolo-blood/save_txt")
    assert run.code == 2
    assert "save_conf" in run.err


@pytest.mark.parametrize(("name", "count"), [("data", 4), ("data_obb", 25), ("data_polygons", 1)])
def test_label_studio(data, name, count):
    assert len(hm.read_truth(data / f"labelstudio/{name}.json")) == count


@pytest.mark.parametrize(
    "predictions",
    [
        "coco-100/simulated.json",
        "coco-500/yolov8n_onnx_640.json",
        "coco-500/yolov8n_pytorch_320.json",
        "coco-500/yolov8n_pytorch_640.json",
    ],
)
def test_correct_coco_pairs_raise_no_alarm(data, predictions):
    result = hm.evaluate_detection((data / predictions).with_name("truth.json"), data / predictions)
    assert {warning.code for warning in result.warnings} <= {"scores-truncated"}
