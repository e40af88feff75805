"""`Boxes` under a filter, and as a data frame."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import hitmiss as hm
from tests.detection.memory.helpers import (
    NAMES,
    as_boxes,
    as_coco,
    as_lvis,
    figures,
    outputs_of,
    random_scene,
    targets_of,
    turned,
)

SCENE = random_scene(0)


@pytest.fixture
def yolo(tmp_path):
    """Labels in 0-1 with a background image, and Ultralytics' results, which count from 1."""
    for folder in "images", "labels":
        (tmp_path / folder).mkdir()
    for name in "abc":
        Image.new("RGB", (200, 100)).save(tmp_path / f"images/{name}.png")
    (tmp_path / "labels/a.txt").write_text("0 0.25 0.5 0.1 0.2\n1 0.5 0.5 0.1 0.2\n")
    (tmp_path / "labels/b.txt").write_text("2 0.75 0.5 0.1 0.2\n")
    (tmp_path / "data.yaml").write_text("val: images\nnames: [cat, dog, pig, unseen]\n")
    rows = [("a", 1, 40, 0.9), ("a", 2, 90, 0.8), ("b", 4, 140, 0.1), ("c", 1, 0, 0.7)]
    results = [
        {"image_id": image, "category_id": label, "bbox": [left, 40, 20, 20], "score": score}
        for image, label, left, score in rows
    ]
    (tmp_path / "predictions.json").write_text(json.dumps(results))
    return hm.read_truth(tmp_path / "data.yaml"), hm.read_predictions(tmp_path / "predictions.json")


@pytest.mark.parametrize("geometry", ["box", "mask", "keypoints"])
def test_a_filter_equals_leaving_the_records_out(geometry):
    truth, results = as_coco(SCENE, geometry)
    boxes = hm.read_predictions(results, geometry=geometry)
    kept = [result for result in results if result["score"] > 0.4]
    sides = boxes[boxes.scores > 0.4], kept
    first, second = (hm.evaluate_detection(truth, side, geometry=geometry) for side in sides)
    assert figures(first) == figures(second)
    assert 0 < len(sides[0]) == len(kept) < len(boxes)


@pytest.mark.slow
def test_every_way_to_choose_rows():
    boxes = as_boxes(outputs_of(SCENE), names=NAMES)
    torch = pytest.importorskip("torch")
    flags = np.arange(len(boxes)) < 2
    for rows in slice(2), [0, 1], flags, flags.tolist(), torch.tensor(flags), pd.Series(flags):
        assert boxes[rows].scores.tolist() == boxes.scores[:2].tolist()
    assert boxes[-1].boxes.tolist() == boxes.boxes[-1:].tolist()
    assert (len(boxes[[]]), boxes[[]].names, boxes[[]].all_images) == (0, NAMES, boxes.all_images)
    with pytest.raises(hm.InputError, match="to_pandas"):
        boxes["score"]
    with pytest.raises(IndexError):
        boxes[flags[1:]]


def test_filters_and_frames_keep_names_sizes_and_numbering(yolo):
    truth, found = yolo
    frame = found.to_pandas()
    # Without the row of class 4, the others could count from 0 as well.
    for predictions in found[found.scores > 0.5][:], frame[frame["score"] > 0.5]:
        for true in truth[:], truth.to_pandas():
            result = hm.evaluate_detection(true, predictions)
            assert result.labels == ["cat", "dog", "pig", "unseen"]
            assert (result.confusion().micro.tp, result.confusion().micro.fp) == (2, 1)


@pytest.mark.slow
def test_the_columns_hold_what_a_file_needs(yolo, tmp_path):
    frame = yolo[0].to_pandas()
    assert len(frame) == 3
    first = frame.iloc[0][["class_id", "class_name", "cx", "w", "image_width"]]
    assert first.tolist() == [0, "cat", 50, 20, 200]
    frame.to_parquet(tmp_path / "truth.parquet")
    frame.to_csv(tmp_path / "truth.csv", index=False)
    for name in "truth.parquet", "truth.csv":
        result = hm.evaluate_detection(tmp_path / name, yolo[1][:2], class_offset=-1)
        assert result.confusion()["dog"].tp == 1


def sides_of(case):
    if case == "rotated":
        sides = (side(turned(SCENE)) for side in (targets_of, outputs_of))
        return [as_boxes(side, box_format="xywhr") for side in sides], {"geometry": "rotated"}
    if case in ("yxyx", "cxcywhn"):
        sides = (as_boxes(side(SCENE)) for side in (targets_of, outputs_of))
        scale = 256 if case.endswith("n") else 1
        return [
            hm.Boxes(
                images=side.images,
                labels=side.labels,
                boxes=side.boxes / scale,
                scores=side.scores,
                box_format=case,
                all_images=side.all_images,
            )
            for side in sides
        ], {}
    geometry = "mask" if case == "lvis" else case
    truth, results = as_coco(SCENE, geometry)
    truth = as_lvis(SCENE) if case == "lvis" else truth
    truth["annotations"][0] |= {"segmentation": [[1, 1, 50, 1, 1, 50]], "ignore": 1}
    sides = hm.read_truth(truth, geometry=geometry), hm.read_predictions(results, geometry=geometry)
    return sides, {"geometry": geometry, "protocol": "lvis" if case == "lvis" else "coco"}


@pytest.mark.parametrize("case", ["box", "mask", "keypoints", "lvis", "rotated", "yxyx", "cxcywhn"])
def test_a_frame_evaluates_as_its_boxes(case):
    sides, options = sides_of(case)
    # The same numbers serve in every layout, and so leave their images in some.
    options |= {"allow": "box-format"}
    frames = [pickle.loads(pickle.dumps(side.to_pandas().copy())) for side in sides]
    expected = hm.evaluate_detection(*sides, **options)
    assert figures(hm.evaluate_detection(*frames, **options)) == figures(expected)
    nothing = hm.evaluate_detection(frames[0], sides[1][:0].to_pandas(), **options)
    assert nothing.summary["ap"] == 0


def test_changes_to_a_frame_count_and_do_not_reach_the_boxes():
    truth = hm.read_truth(as_coco(SCENE, "box")[0])
    frame, before = truth.to_pandas(), truth.boxes.tolist()
    frame["class_name"] = frame["class_name"].str.upper()
    frame.loc[0, "x"] = -5
    changed = hm.read_truth(frame)
    assert (changed.names[1], changed.boxes[0, 0]) == ("CAT", -5)
    assert truth.boxes.tolist() == before
    assert hm.read_truth(frame.drop(columns="class_name")).names is None


def test_a_frame_of_a_truth_with_annotation_ids_can_be_cut():
    document, results = as_coco(SCENE, "box")
    document["annotations"] = [
        each | {"id": number} for number, each in enumerate(document["annotations"], 1)
    ]
    truth = hm.read_truth(document)
    subset = truth.all_images[:1]
    expected = hm.evaluate_detection(truth, results, subset=subset)
    result = hm.evaluate_detection(truth.to_pandas(), results, subset=subset)
    assert figures(result) == figures(expected)


def test_frames_of_two_sides_join_as_a_plain_table(yolo):
    first = yolo[1].to_pandas()
    assert "hitmiss" not in pd.concat([first, yolo[1].to_pandas()]).attrs
    assert "hitmiss" in pd.concat([first[:1], first[2:]]).attrs
