import numpy as np
import pytest

import hitmiss as hm
from tests.detection.helpers import mentions
from tests.formats.helpers import decided, refusal, warnings_of


def boxes(count, scores=None, box_format="xywh", inverted=0):
    coordinates = np.tile([5.0, 5, 10, 10], (count, 1))
    coordinates[count - inverted :, 2] = -3
    images = np.arange(count)
    return hm.Boxes(
        images=images, labels=images * 0, boxes=coordinates, scores=scores, box_format=box_format
    )


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_no_numbers(value):
    assert mentions(refusal(boxes, 2, [0.5, value]), "index 1", "score", value)
    message = refusal(hm.Boxes, images=[1], labels=[1], boxes=[[0, 0, value, 1]])
    assert mentions(message, "index 0", "coordinate", value)


def test_a_few_inverted_boxes_stand_with_a_warning():
    result = hm.evaluate_detection(boxes(100), boxes(100, [0.9] * 100, inverted=1))
    assert "index 99" in warnings_of(result)["inverted-box"]
    # Under COCO a negative area is in no size range, so that prediction is in no cell.
    assert result.confusion().counts.tolist() == [[99, 1], [0, 0]]


@pytest.mark.parametrize(("box_format", "side"), [("xywh", -3), ("xyxy", -8)])
def test_many_inverted_boxes_are_a_wrong_layout(box_format, side):
    message = refusal(boxes, 100, box_format=box_format, inverted=2)
    assert mentions(message, "index 98", f"width {side}", "xywh")


def test_scores_in_percent_change_no_ap():
    scores = np.linspace(0.01, 0.9, 20)
    plain, percent = (
        hm.evaluate_detection(boxes(20), boxes(20, given)) for given in (scores, scores * 100)
    )
    assert percent.summary["ap"] == plain.summary["ap"]
    assert (percent.score, decided(percent), percent.warnings) == (1, {"score": "1"}, ())
    assert (plain.score, decided(plain), plain.warnings) == (0.25, {}, ())


@pytest.mark.parametrize(
    ("count", "lowest", "warned"), [(200, 0.25, True), (200, 0.05, False), (20, 0.25, False)]
)
def test_truncated_scores(count, lowest, warned):
    result = hm.evaluate_detection(boxes(count), boxes(count, np.linspace(lowest, 1, count)))
    assert ("scores-truncated" in warnings_of(result)) == warned


@pytest.mark.slow
def test_rows_may_be_tensors_with_gradients_and_images_a_view():
    torch = pytest.importorskip("torch")
    rows = [torch.tensor([0.0, 0, 1, 2], requires_grad=True)]
    truth = hm.Boxes(images=[1], labels=[1], boxes=rows, all_images={1: "a", 2: "b"}.keys())
    assert (truth.boxes.tolist(), list(truth.all_images)) == ([[0, 0, 1, 2]], [1, 2])


def test_stray_bytes_of_a_path_are_spelled_out_in_a_warning():
    assert hm.InputWarning("any", "\udcc3\udca8.json").message == "%C3%A8.json"
