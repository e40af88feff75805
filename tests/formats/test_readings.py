"""Other layouts and keys, and values that one side shows to be wrong."""

import pickle

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.geometry.keypoints import COCO_JOINTS, COCO_SIGMAS
from hitmiss.geometry.mask_encoding import rle_from_pixels
from tests.formats.geometries import DEGREES, RADIANS, RING, TRIANGLE, words
from tests.formats.helpers import SIZE, assert_refusal, cvat_xml, reading_warnings, write, write_all

RECORD = {"image_id": 1, "category_id": 1}
CENTRE_AND_SIZE, AROUND = [100, 50, 50, 25], [72.5, 25, 55, 50]
ANGLES = {"xywhr": RADIANS, "xywhd": DEGREES, "xywhr-ccw": -RADIANS, "xywhd-ccw": -DEGREES}


def document(*annotations, size=SIZE, **category):
    return {
        "images": [{"id": 1, "width": size[0], "height": size[1]}],
        "categories": [{"id": 1, "name": "cat"} | category],
        "annotations": [RECORD | each for each in annotations],
    }


def overlaps(truth, predictions, **options):
    return list(hm.evaluate_detection(truth, predictions, **options).outcomes()["iou"])


def stop_of(call, *arguments, **options):
    """Give the code of the evidence, whether it is raised or noted."""
    try:
        return next((each.code for each in call(*arguments, **options).warnings), None)
    except hm.InputError as error:
        return error.code or str(error)


@pytest.fixture(params=["file", "memory"])
def given(request, tmp_path):
    return lambda source: write(tmp_path / "x.json", source) if request.param == "file" else source


TURNED = document({"bbox": AROUND, "poly": RING.ravel().tolist()})


@pytest.mark.parametrize("layout", ANGLES)
def test_an_angle_has_the_unit_and_direction_of_its_layout(tmp_path, layout):
    numbers, scored = [*CENTRE_AND_SIZE, ANGLES[layout]], RECORD | {"score": 1}
    row = ",".join(map(str, [1, 1, 0.9, *numbers]))
    for found in (
        [scored | {"bbox": numbers}],
        [scored | {"bbox": AROUND, "rbox": numbers}],
        write(tmp_path / "p.csv", f"image_id,class,score,cx,cy,w,h,angle\n{row}"),
        {1: {"boxes": [numbers], "labels": [1], "scores": [1]}},
    ):
        assert overlaps(TURNED, found, geometry="rotated", pred_boxes=layout) == pytest.approx([1])


def test_degrees_are_no_radians(given):
    found = given([RECORD | {"rbox": [*CENTRE_AND_SIZE, DEGREES], "score": 1}])
    warning = reading_warnings(hm.read_predictions(found, geometry="rotated"))["angle-format"]
    assert 'pred_boxes="xywhd"' in warning
    assert not reading_warnings(hm.read_predictions(found, geometry="rotated", pred_boxes="xywhd"))


@pytest.mark.parametrize(
    "shape",
    [
        {"rbbox": [*CENTRE_AND_SIZE, RADIANS]},
        {"rotatedBox": [*CENTRE_AND_SIZE, RADIANS]},
        {"quad": RING.tolist()},
        {"rbbox": [*CENTRE_AND_SIZE, DEGREES], "segmentation": [RING.ravel().tolist()]},
    ],
)
def test_a_rotated_box_may_have_another_key(given, shape):
    found = given([RECORD | {"bbox": AROUND, "score": 1} | shape])
    assert overlaps(TURNED, found, geometry="rotated") == pytest.approx([1])
    assert "rotated" in hm.read_predictions(found)._columns.unread_geometries


def test_the_keys_of_a_document_are_found_after_its_images(tmp_path):
    truth = document({"bbox": AROUND, "rbbox": [*CENTRE_AND_SIZE, RADIANS]})
    truth["images"] += [{"id": number, "file_name": f"{number:099}"} for number in range(2, 3000)]
    read = hm.read_truth(write(tmp_path / "t.json", truth), geometry="rotated")
    assert read.boxes.tolist() == [[*CENTRE_AND_SIZE, RADIANS]]


def test_a_key_that_only_its_value_shows_is_asked_about(given):
    found = given([RECORD | {"bbox": AROUND, "sure": 0.7, "pts": RING.ravel().tolist()}])
    read = {"source": found, "geometry": "rotated"}
    assert_refusal(['pred_fields="score=sure"'], hm.read_predictions, **read)
    assert_refusal(['"box=pts"'], hm.read_predictions, **read, pred_fields="score=sure")
    assert_refusal(["'other'", "'pts'"], hm.read_predictions, **read, pred_fields="score=other")
    options = {"geometry": "rotated", "pred_fields": "score=sure,box=pts"}
    assert overlaps(TURNED, found, **options) == pytest.approx([1])


def test_the_score_of_sam_is_read_and_named(given):
    found = given([RECORD | {"bbox": AROUND, "stability_score": 0.9, "predicted_iou": 0.6}])
    result = hm.evaluate_detection(TURNED, found, geometry="box")
    assert list(result.outcomes()["score"]) == [0.6]
    assert result.to_dict()["settings"]["pred_fields"] == {"score": "predicted_iou"}


def test_thousandths_are_shares_of_the_image(tmp_path):
    box, ring = np.array([[20, 10, 120, 90]]), TRIANGLE / SIZE * 1000
    one = {"images": ["a"], "labels": [0]}
    found = hm.Boxes(**one, boxes=[[100, 100, 900, 600]], box_format="yxyx-1000", scores=[1])
    unsized = hm.Boxes(**one, boxes=box / np.tile(SIZE, 2), box_format="xyxyn")
    truth = hm.Boxes(
        **one, boxes=box, masks=[[TRIANGLE.ravel()]], keypoints=[TRIANGLE], sizes={"a": SIZE}
    )
    assert overlaps(unsized, found) == overlaps(truth, found, geometry="box") == pytest.approx([1])
    found = hm.Boxes(
        **one, masks=[[ring.ravel()]], keypoints=[ring], box_format="xyxy-1000", scores=[1]
    )
    assert overlaps(truth, found, geometry="mask") == [1]
    assert overlaps(truth, found, geometry="keypoints", sigmas=0.05) == pytest.approx([1])
    text = write_all(tmp_path, {"a.txt": words([0], ring, [0.9])})
    assert overlaps(truth, text, geometry="mask", pred_format="yolo", pred_boxes="cxcywh-1000") == [
        1
    ]


def mask_record(pixels, counts):
    rows, columns = np.nonzero(pixels)
    box = [int(each) for each in (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)]
    return RECORD | {"bbox": box, "segmentation": {"size": list(pixels.shape), "counts": counts}}


@pytest.mark.parametrize("shape", [(40, 40), (30, 70)])
def test_runs_along_rows_are_noticed_and_read(given, shape):
    pixels = np.zeros(shape, bool)
    pixels[2:12, 25:38] = np.random.default_rng(0).random((10, 13)) < 0.7
    truth = document(mask_record(pixels, rle_from_pixels(pixels).string), size=shape[::-1])
    found = given([mask_record(pixels, rle_from_pixels(pixels.T).string) | {"score": 1}])
    assert not reading_warnings(hm.read_truth(truth, geometry="mask"))
    assert "rle-rows" in reading_warnings(hm.read_predictions(found, geometry="mask"))["run-order"]
    options = {"geometry": "mask", "pred_boxes": "rle-rows"}
    for source in found, hm.read_predictions(found, **options):
        result = hm.evaluate_detection(truth, source, **options)
        assert (list(result.outcomes()["iou"]), list(result.warnings)) == ([1], [])
        assert result.to_dict()["settings"]["pred_boxes"] == "rle-rows"


def test_counts_that_python_printed(given):
    pixels = np.zeros((48, 9), bool)
    pixels[3:7, 2:5] = True
    counts = rle_from_pixels(pixels).string
    assert "\\" in counts
    found = given([mask_record(pixels, str(counts.encode())) | {"score": 1}])
    assert overlaps(
        document(mask_record(pixels, counts), size=(9, 48)), found, geometry="mask"
    ) == [1]


@pytest.mark.parametrize(
    ("area", "is_wrong"), [(0.1375, True), (1, True), (9562, True), (80, False), (2856, False)]
)
def test_an_area_must_be_possible_in_its_box(given, area, is_wrong):
    truth = given(document({"bbox": AROUND, "area": area}))
    assert ("area-mismatch" in reading_warnings(hm.read_truth(truth))) == is_wrong
    found = [RECORD | {"bbox": AROUND, "score": 1}]
    for source in truth, hm.read_truth(truth):
        result = hm.evaluate_detection(source, found, truth_fields="area=-")
        assert (result.summary["ap_medium"], list(result.warnings)) == (pytest.approx(1), [])


def test_areas_of_zero_are_missing(given):
    truth = given(document({"bbox": AROUND, "area": 0}))
    result = hm.evaluate_detection(truth, [RECORD | {"bbox": AROUND, "score": 1}])
    assert result.summary["ap_medium"] == pytest.approx(1)
    assert result.to_dict()["settings"]["truth_fields"] == {"area": "-"}


def pose(joints=17):
    points = np.random.default_rng(0).uniform(20, 80, (joints, 3))
    return {"bbox": [20, 20, 60, 60], "keypoints": points.ravel().tolist()}


@pytest.mark.parametrize(
    ("names", "sigmas", "code"),
    [
        (COCO_JOINTS, None, None),
        ([name.title().replace("Wrist", "Hand") for name in COCO_JOINTS], None, None),
        (list("鼻眼眼耳耳肩肩肘肘腕腕胯胯膝膝踝踝"), None, None),
        (list(range(17)), None, None),
        (COCO_JOINTS[::-1], None, "other-skeleton"),
        ([f"pin {number}" for number in range(17)], None, "other-skeleton"),
        (COCO_JOINTS[:5], None, "other-skeleton"),
        (COCO_JOINTS[::-1], 0.05, None),
        (COCO_JOINTS[:3], 1 / 3, None),
        (COCO_JOINTS, np.array(COCO_SIGMAS) * 10, "sigma-range"),
        (COCO_JOINTS, np.array(COCO_SIGMAS) / 10, "sigma-range"),
    ],
)
def test_sigmas_must_suit_the_skeleton(names, sigmas, code):
    truth = document(pose(len(names)), keypoints=list(names))
    found = [RECORD | pose(len(names)) | {"score": 1}]
    assert stop_of(hm.evaluate_detection, truth, found, geometry="keypoints", sigmas=sigmas) == code


def test_an_ultralytics_data_set_has_its_own_sigmas(tmp_path):
    write(tmp_path / "labels/val/a.txt", "0 .5 .5 .4 .4 .4 .4 2 .6 .6 2")
    found = write_all(tmp_path / "found", {"a.txt": "0 .5 .5 .4 .4 .4 .4 2 .6 .6 2 .9"})

    def sigmas_of(line, **options):
        truth = write(
            tmp_path / "data.yaml", f"val: images/val\nnames: [a]\nkpt_shape: [2, 3]\n{line}"
        )
        result = hm.evaluate_detection(
            truth, found, geometry="keypoints", image_size=SIZE, **options
        )
        assert not result.warnings
        return result.to_dict()["settings"]["sigmas"]

    assert sigmas_of("") == [0.5, 0.5]
    assert sigmas_of("kpt_oks_sigmas: [0.02, 0.07]") == [0.02, 0.07]
    assert sigmas_of("kpt_oks_sigmas: [0.02, 0.07]", sigmas=0.1) == [0.1, 0.1]
    state = hm.DetectionAccumulator(truth=tmp_path / "data.yaml", geometry="keypoints")
    assert pickle.loads(pickle.dumps(state))._truth._columns.shapes.sigmas == (0.02, 0.07)
    assert_refusal(["data.yaml", "kpt_oks_sigmas"], sigmas_of, "kpt_oks_sigmas: [0.02]")


def test_joints_in_the_order_of_openpose():
    limbs = [
        f"{side}_{part}"
        for parts in ("shoulder elbow wrist", "hip knee ankle")
        for side in ("right", "left")
        for part in parts.split()
    ]
    names = ["nose", *limbs, "right_eye", "left_eye", "right_ear", "left_ear"]
    joints = np.reshape(pose()["keypoints"], (17, 3))[list(map(COCO_JOINTS.index, names))]
    found = [RECORD | {"keypoints": joints.ravel().tolist(), "score": 1}]
    assert overlaps(document(pose()), found, geometry="keypoints", pred_boxes="openpose") == [1]


def zigzag(points):
    ring = [(44_000 * (index % 2), 100 * index) for index in range(points)]
    return {"bbox": [0, 0, 9, 9], "segmentation": [np.ravel(ring).tolist()], "score": 1}


@pytest.mark.parametrize(
    ("count", "points", "limit"),
    [(10, 200, "10,000,000"), (10, 20, "20,000,000"), (60, 4, "20,000,000")],
)
def test_runs_are_limited_in_all(count, points, limit):
    truth = document(*[zigzag(points)] * count, size=(44_000, 44_000))
    assert_refusal([limit], hm.evaluate_detection, truth, truth["annotations"], geometry="mask")


def test_any_number_of_large_outlines_is_within_the_limit():
    frame = [0, 0, 8000, 0, 8000, 5000, 0, 5000]
    truth = hm.Boxes(
        images=range(3000), labels=[1] * 3000, masks=[[frame]] * 3000, area=[4e7] * 3000
    )
    found = hm.Boxes(images=[2999], labels=[1], masks=[[frame]], scores=[1])
    assert hm.evaluate_detection(truth, found, geometry="mask").confusion().micro.tp == 1


def test_runs_along_rows_are_limited_too(tmp_path):
    stripes = ",".join(["40000"] * 1000)
    mask = f'<mask label="cat" rle="{stripes}" left="0" top="0" width="40000" height="1000"/>'
    path = write(tmp_path / "a.xml", cvat_xml({"a.jpg": mask}))
    assert_refusal(["shape 1", "10,000,000"], hm.read_truth, path, geometry="mask")
