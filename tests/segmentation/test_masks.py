"""Two classes: masks as they are saved, probabilities, and the figures that lead."""

import pickle

import numpy as np
import pytest
from PIL import Image, ImageFilter

import hitmiss as hm
from hitmiss import evaluate_segmentation as evaluate
from tests.classification.helpers import refused
from tests.segmentation.helpers import counts, save_pairs, scenes, stops

TRUTH, SAID = (side == 1 for side in scenes(3, 4, 3, (60, 72)))
WHITE = np.uint8(255)


def blurred(masks, radius):
    blur = ImageFilter.GaussianBlur(radius)
    return np.array([Image.fromarray(one).filter(blur) for one in masks * WHITE])


def test_two_classes_lead_with_the_foreground():
    result = evaluate([[0] * 998 + [1, 0]], [[0] * 998 + [0, 1]], names=["sea", "ship"])
    assert list(result.summary.items())[:3] == [("dice", 0), ("iou", 0), ("miou", 0.499)]
    assert str(result).index("Dice") < str(result).index("“ship”") < str(result).index("mIoU")
    result = evaluate([[0, 0, 1]], [[0, 1, 1]], names=["crack", "background"])
    assert (result.summary["iou"], result.to_dict()["settings"]["foreground"]) == (0.5, "crack")
    assert "dice" not in evaluate([[0, 1, 2]], [[0, 1, 2]]).summary


def test_models_are_ranked_by_the_foreground():
    truth = [[0] * 8 + [1] * 2]
    careful, eager = evaluate(truth, [[0] * 10]), evaluate(truth, [[255] * 10])
    assert careful.summary["miou"] > eager.summary["miou"]
    comparison = hm.compare(careful, eager, names=["careful", "eager"], resamples=20)
    assert comparison.ranking["model"].tolist() == ["eager", "careful"]
    assert comparison.verdicts[0]["metric"] == "dice"


@pytest.mark.parametrize("radius", [0.4, 1, 3])
@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_grey_edges_are_cut_at_the_middle(radius, scale):
    truth = blurred(TRUTH, radius)
    expected = counts(evaluate(truth > 127, SAID))
    for said in (SAID, SAID * WHITE):
        result = evaluate(truth * scale, said)
        assert (counts(result), result.warnings) == (expected, ())
    assert result._sources.read(result._cells, 0) is not None
    state = hm.SegmentationAccumulator()
    state.update(targets=truth * scale, predictions=SAID)
    assert counts(pickle.loads(pickle.dumps(state)).compute()) == expected


@pytest.mark.parametrize("stray", [1, 7, 128, 254])
def test_stray_pixels_do_not_make_white_the_ignore_label(stray):
    truth = TRUTH * WHITE
    truth[0] = 0
    truth[0, 5, 5] = truth[2, 30, 9] = stray
    assert counts(evaluate(truth, SAID)) == counts(evaluate(truth > 127, SAID))


@pytest.mark.parametrize("quality", [30, 50, 75, 95])
def test_jpeg_masks(tmp_path, quality):
    masks = [*TRUTH, TRUTH[0] & False], [*SAID, SAID[0]]
    sides = [[np.dstack([one * WHITE] * 3) for one in masks[0]], np.array(masks[1]) * WHITE]
    result = evaluate(*save_pairs(tmp_path, *sides, ".jpg", quality=quality))
    assert counts(result) == counts(evaluate(*masks))


@pytest.mark.parametrize("step", [1, 127])
def test_a_jpeg_of_three_classes_is_refused(tmp_path, step):
    truth = scenes(3, 4, 3)[0] * np.uint8(step)
    with refused(("truth", "image", "JPEG")):
        evaluate(*save_pairs(tmp_path, truth, truth, ".jpg"))


@pytest.mark.parametrize("threshold", [None, 0.3, 0.6, 1])
@pytest.mark.parametrize("white", [1, 255])
def test_probabilities(threshold, white):
    levels = blurred(SAID, 2)
    fractions = np.random.default_rng(0).random(SAID.shape, np.float32)
    fractions[0] = SAID[0]
    for said, shares in ((levels, levels / 255), (fractions[:, None], fractions)):
        result = evaluate(TRUTH * white, said, mask_threshold=threshold)
        assert counts(result) == counts(evaluate(TRUTH, shares >= (threshold or 0.5)))
        assert result.to_dict()["settings"]["mask_threshold"] == (threshold or 0.5)


def test_the_report_names_the_best_threshold():
    said = (blurred(SAID, 3) * 0.7).astype(np.uint8)
    result = evaluate(TRUTH, said)
    best = result.to_dict()["best_threshold"]
    dice = [
        2 * (TRUTH & (said >= level)).sum() / (TRUTH.sum() + (said >= level).sum())
        for level in range(1, 256)
    ]
    again = evaluate(TRUTH, said, mask_threshold=float(best["score_text"]))
    assert best["f_score"] == pytest.approx(max(dice)) == again.summary["dice"]
    assert best["score_text"] in str(result)
    assert evaluate(TRUTH, SAID * WHITE).to_dict()["best_threshold"] is None


def test_probabilities_against_a_truth_with_pixels_to_leave_out():
    truth, said = TRUTH.astype(np.uint8), blurred(SAID, 2)
    truth[:, :9] = 255
    expected = counts(evaluate(truth, said > 127))
    assert counts(evaluate(truth, said)) == counts(evaluate(truth, said / 255)) == expected
    with stops("grey-levels", "mask_threshold=0.5"):
        evaluate(truth, said, ignore_label=255)
    assert counts(evaluate(truth, said, ignore_label=255, mask_threshold=0.5)) == expected


@pytest.mark.parametrize(
    ("said", "threshold"),
    [
        (SAID * np.uint8(2), 0.003),
        (SAID * np.uint8(100), 0.196),
        (blurred(SAID, 0.5) * np.uint16(257), 0.5),
    ],
)
def test_predictions_on_another_scale_stop(said, threshold):
    said = said if said.dtype == np.uint8 else said + np.arange(72, dtype=np.uint16) * (said < 9)
    with stops("grey-levels", f"mask_threshold={threshold}"):
        evaluate(TRUTH * WHITE, said)
    result = evaluate(TRUTH * WHITE, said, mask_threshold=threshold)
    assert counts(result) == counts(evaluate(TRUTH, SAID))


def test_a_threshold_needs_two_classes():
    truth = scenes(3, 4, 3, (60, 72))[0]
    for said, options in ((SAID * 0.9, {}), (SAID, {"mask_threshold": 0.5})):
        with refused(("predictions[0]", "0, 1, 2", "truth_class_map")):
            evaluate(truth, said, **options)
        assert counts(evaluate(truth, said, truth_class_map={2: 0}, **options)) == counts(
            evaluate(TRUTH, SAID)
        )
    with refused(("mask_threshold", "128", "255")):
        evaluate(TRUTH, SAID, mask_threshold=128)
