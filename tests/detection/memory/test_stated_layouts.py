"""What torchvision, Hugging Face and Ultralytics say about their own objects."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import hitmiss as hm
from tests.formats.helpers import assert_refusal, stop_of


class BoundingBoxes(np.ndarray):
    pass


# A box of 50 by 25, turned anticlockwise by the angle of a 3-4-5 triangle.
DEGREES = np.degrees(np.arctan2(3, 4))
TURNED, UPRIGHT = [10, 50, 50, 20, 65, 40, 25, 70], [10, 50, 60, 50, 60, 75, 10, 75]


@pytest.mark.parametrize(
    ("format", "numbers", "ring"),
    [
        ("XYWH", [10, 50, 50, 25], UPRIGHT),
        ("CXCYWH", [35, 62.5, 50, 25], UPRIGHT),
        ("XYWHR", [10, 50, 50, 25, DEGREES], TURNED),
        ("CXCYWHR", [37.5, 45, 50, 25, DEGREES], TURNED),
        ("XYXYXYXY", TURNED, TURNED),
    ],
)
def test_bounding_boxes_have_their_own_format(format, numbers, ring):
    boxes = np.array([numbers], float).view(BoundingBoxes)
    boxes.format = SimpleNamespace(name=format)
    state = hm.DetectionAccumulator(geometry="rotated", box_format="xyxyxyxy")
    state.update(
        targets=[{"boxes": boxes, "labels": [1]}],
        predictions=[{"boxes": [ring], "labels": [1], "scores": [0.9]}],
    )
    assert state.compute().outcomes()["iou"] == pytest.approx([1])


@pytest.mark.parametrize(("texts", "labels"), [(["owl"], ["owl"]), (None, [0])])
def test_text_labels_are_the_classes(texts, labels):
    output = {"boxes": [[0, 0, 9, 9]], "scores": [0.9], "labels": [0], "text_labels": texts}
    assert hm.read_predictions({1: output}).labels.tolist() == labels


def test_the_padding_of_mask_labels_is_no_object():
    masks = np.zeros((1, 8, 12), np.float32)
    masks[0, 1:3, 2:6], masks[0, :, 9:] = 1, 255
    truth = hm.read_truth({1: {"mask_labels": masks, "class_labels": [4]}}, geometry="mask")
    assert truth.boxes.tolist() == [[2, 1, 6, 3]]


def test_the_name_that_ultralytics_gives_an_array_is_no_image():
    def results(path):
        boxes = SimpleNamespace(xyxy=[[0, 0, 9, 9]], cls=[0], conf=[0.9])
        others = dict.fromkeys(("obb", "masks", "keypoints"))
        return SimpleNamespace(
            path=path, names={0: "a"}, orig_shape=(20, 20), boxes=boxes, **others
        )

    assert_refusal(["predictions[0]", "dict"], hm.read_predictions, [results("image12.jpg")])
    assert hm.read_predictions([results("/v/image12.jpg")]).all_images == ["/v/image12.jpg"]
    assert hm.read_predictions({7: results("image0.jpg")}).all_images == [7]


def processed(corners, frame, is_padded):
    """A processor's labels for an image of 600 by 400 pixels, in a frame of (height, width)."""
    corners = np.array(corners) / np.tile(np.array(frame[::-1]) / 2 if is_padded else (600, 400), 2)
    boxes = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    return {
        "boxes": boxes,
        "class_labels": [0] * len(boxes),
        "size": frame,
        "orig_size": (400, 600),
    }


def test_padded_labels_stop_and_stretched_ones_with_boxes_at_the_top_do_not():
    top_left = [[20, 100, 120, 160], [200, 150, 300, 230]]

    def computed(found, *frames, is_padded):
        state = hm.DetectionAccumulator()
        output = {"boxes": found, "labels": [0, 0], "scores": [0.9, 0.8]}
        targets = [processed(top_left, frame, is_padded) for frame in frames]
        state.update(targets=targets, predictions=[output] * len(frames))
        return pickle.loads(pickle.dumps(state)).compute()

    square, untrained = (1200, 1200), [[0, 0, 500, 300]] * 2
    assert "do_pad" in stop_of(computed, top_left, square, is_padded=True)["resized-frame"]
    assert list(stop_of(computed, untrained, square, (1000, 1200), is_padded=True)) == [
        "resized-frame"
    ]
    assert computed(top_left, square, square, is_padded=False).summary["ap"] == pytest.approx(1)
    assert not computed(untrained, square, square, is_padded=False).warnings
