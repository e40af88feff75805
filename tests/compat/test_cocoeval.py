import contextlib
import copy
import io

import numpy as np
import pytest
from pycocotools import cocoeval
from pycocotools.coco import COCO

import hitmiss as hm
from hitmiss.compat import COCOeval
from tests.detection import oracle, test_keypoints, test_masks
from tests.detection.helpers import seeds_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def documents(kind, seed):
    if kind == "bbox":
        return oracle.coco_documents(oracle.random_sample(seed, heap=seed % 4 * 40))
    if kind == "segm":
        return test_masks.random_documents(seed, with_boxes=seed % 2)
    return test_keypoints.random_documents(seed, 17, with_boxes=seed % 2)


def loaded(document, results):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **copy.deepcopy(document)}
        truth.createIndex()
        return truth, truth.loadRes(copy.deepcopy(results))


def change_at_random(params, seed):
    """Some by assignment, and some in place."""
    rng = np.random.default_rng(seed)
    chosen = rng.random(9) < 0.4
    if chosen[0]:
        params.imgIds = [*rng.permutation(params.imgIds)[: rng.integers(1, 4)], 999]
    if chosen[1]:
        params.catIds.reverse()
        del params.catIds[rng.integers(1, 4) :]
    if chosen[2]:
        params.iouThrs = np.array([0.75, 0.3, 0.5, 1][: rng.integers(1, 5)])
    if chosen[3]:
        params.recThrs = np.sort(rng.random(7).round(1))
    if chosen[4]:
        params.maxDets.extend([2, 300])
    if chosen[5]:
        params.areaRng[1][1] = 48**2
        params.areaRng[0] = [200, 5000]
    if chosen[6]:
        params.areaRng.append([0, 400])
        params.areaRngLbl.append("tiny")
    if chosen[7] and params.iouType != "keypoints":
        params.useCats = 0
    if chosen[8] and params.iouType == "keypoints":
        params.kpt_oks_sigmas *= 2


def run(kind_of_evaluator, kind, sides, change=lambda params: None):
    evaluation = kind_of_evaluator(*loaded(*sides), kind)
    change(evaluation.params)
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation.evaluate()
        evaluation.accumulate()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        evaluation.summarize()
    return evaluation, printed.getvalue()


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *seeds_of("bbox", 50, quick=5),
        *seeds_of("segm", 15, quick=2),
        *seeds_of("keypoints", 15, quick=3),
    ],
)
def test_everything_equals_pycocotools_under_random_params(kind, seed):
    (ours, our_lines), (theirs, their_lines) = (
        run(evaluator, kind, documents(kind, seed), lambda params: change_at_random(params, seed))
        for evaluator in (COCOeval, cocoeval.COCOeval)
    )
    tolerance = 1e-12 if kind == "keypoints" else 0
    for name in ("precision", "recall", "scores"):
        assert ours.eval[name].shape == theirs.eval[name].shape
        assert np.abs(ours.eval[name] - theirs.eval[name]).max() <= tolerance, name
    assert np.abs(ours.stats - theirs.stats).max() <= tolerance
    assert our_lines == their_lines
    assert ours.eval["counts"] == theirs.eval["counts"]


@pytest.mark.parametrize("kind", ["bbox", "segm", "keypoints"])
def test_the_defaults_are_pycocotools(kind):
    ours, theirs = COCOeval(iouType=kind).params, cocoeval.Params(kind)
    assert vars(ours).keys() == vars(theirs).keys()
    assert all(np.array_equal(value, getattr(theirs, name)) for name, value in vars(ours).items())


def test_the_result_is_the_full_one_and_the_objects_stay_as_they_were():
    sides = documents("segm", 2)
    evaluation, _ = run(COCOeval, "segm", sides)
    assert oracle.as_stats(evaluation.result) == evaluation.stats.tolist()
    direct = hm.evaluate_detection(*sides, geometry="mask")
    assert (evaluation.result.confusion().counts == direct.confusion().counts).all()
    assert evaluation.cocoGt.dataset == loaded(*sides)[0].dataset
    assert copy.deepcopy(evaluation).stats.tolist() == evaluation.stats.tolist()


def codes(evaluation):
    return [warning.code for warning in evaluation.result.warnings]


def test_the_two_meant_differences_warn():
    truth, results = documents("bbox", 1)
    usual, _ = run(COCOeval, "bbox", (truth, results))
    for annotation in truth["annotations"]:
        annotation["id"] -= 1
    from_0, _ = run(COCOeval, "bbox", (truth, results))
    assert (from_0.stats == usual.stats).all()
    assert "annotation-id" in codes(from_0)
    lifted, lines = run(
        COCOeval, "bbox", (truth, results), lambda p: setattr(p, "maxDets", [1, 10, 300])
    )
    assert lifted.stats[0] == lifted.result.summary["ap"] > 0
    assert "maxDets=300" in lines.splitlines()[0]
    assert "cap-changed" in codes(lifted)


def test_results_of_unknown_categories_are_left_out_with_a_warning():
    truth, results = documents("bbox", 0)
    sides = truth, [*results, results[0] | {"category_id": 77}]
    ours, theirs = (run(evaluator, "bbox", sides)[0] for evaluator in (COCOeval, cocoeval.COCOeval))
    assert (ours.stats == theirs.stats).all()
    assert "unknown-class" in codes(ours)


def test_no_results_at_all():
    evaluation = COCOeval(loaded(*documents("bbox", 0))[0], COCO(), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == 0


def test_pycocotools_insides_are_refused_with_the_supported_way():
    evaluation, _ = run(COCOeval, "bbox", documents("bbox", 0))
    for name in ("evalImgs", "ious", "_prepare"):
        with pytest.raises(hm.InputError, match="CocoEvaluator"):
            getattr(evaluation, name)
        with pytest.raises(hm.InputError, match="CocoEvaluator"):
            setattr(evaluation, name, [])
    with pytest.raises(hm.InputError, match="rotated"):
        type("Rotated", (COCOeval,), {"computeIoU": lambda self, image, category: []})
    assert not hasattr(evaluation, "anything_else")


def test_params_changed_after_evaluate_are_refused():
    evaluation, _ = run(COCOeval, "bbox", documents("bbox", 0))
    evaluation.params.areaRng[1][1] = 5
    for step in (evaluation.accumulate, evaluation.summarize):
        with pytest.raises(hm.InputError, match=r"params\.areaRng"):
            step()
    with pytest.raises(hm.InputError, match=r"evaluate\(\)"):
        COCOeval().accumulate()


def test_the_warning_of_the_cap_names_the_params_at_any_threshold():
    result = run(COCOeval, "bbox", documents("bbox", 3))[0].result
    for each in result, result.at(0.5):
        assert "params.maxDets" in {w.code: w.message for w in each.warnings}["max-detections"]
