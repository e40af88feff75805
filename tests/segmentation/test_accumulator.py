import pickle

import numpy as np
import pytest

import hitmiss as hm
from tests.classification.helpers import refused
from tests.segmentation.helpers import counts, random_pairs

TRUTH, SAID = random_pairs(0, 4)


def fed(rows, with_ids=True, **options):
    state = hm.SegmentationAccumulator(**options)
    truth, said = [TRUTH[row] for row in rows], [SAID[row] for row in rows]
    state.update(targets=truth, predictions=said, ids=rows if with_ids else None)
    return state


def test_an_image_that_two_ranks_saw_counts_once():
    state = fed([3, 1])
    state.merge(fed([0, 2, 3]))
    gathered = hm.distributed.gather(state)
    assert gathered.compute().to_dict() == hm.evaluate_segmentation(TRUTH, SAID).to_dict()
    assert repr(gathered) == "<SegmentationAccumulator: 4 images>"


def test_a_dicts_keys_are_ids():
    state = hm.SegmentationAccumulator()
    for name in "bab":
        state.update(targets={name: TRUTH[0]}, predictions={name: SAID[0]})
    assert state.compute().images == ["a", "b"]


def test_the_state_holds_no_pixels():
    sizes = []
    for scale in (20, 200):
        state = hm.SegmentationAccumulator()
        truth = np.array([[0, 1], [2, 2]]).repeat(scale, 0).repeat(scale, 1)
        state.update(targets=truth, predictions=truth.T)
        before = counts(state.compute())
        truth[:] = 0
        assert counts(state.compute()) == before
        sizes.append(len(pickle.dumps(state)))
    assert sizes[1] < sizes[0] + 10


@pytest.mark.parametrize(
    ("batch", "facts"),
    [
        ({"targets": TRUTH[1:3], "predictions": SAID[1:3], "ids": [5, 0]}, "id 0"),
        ({"targets": TRUTH[1:3], "predictions": SAID[1:3]}, ("id", "none")),
        (
            {"targets": TRUTH[1:3], "predictions": SAID[1:3], "ids": [5]},
            ("ids", "1 value", "2 images"),
        ),
        (
            {"targets": [[[0]], [[9]]], "predictions": [[[0]]] * 2, "ids": [5, 6]},
            ("targets[1]", "9"),
        ),
    ],
)
def test_a_refused_batch_changes_nothing(batch, facts):
    state = fed([0], names=list("abcdefgh"))
    before = pickle.dumps(state)
    with refused(facts):
        state.update(**batch)
    assert pickle.dumps(state) == before


def test_wrong_uses_are_explained():
    state = fed([0], with_ids=False)
    with refused("update(targets="):
        state.update(SAID, TRUTH)
    with refused("ignore_label"):
        state.merge(fed([1], ignore_label=0))
    with refused("ClassificationAccumulator"):
        state.merge(hm.ClassificationAccumulator())
    state.reset()
    with refused("update"):
        pickle.loads(pickle.dumps(state)).compute()


def test_a_second_epoch_without_a_reset_is_warned_of():
    state, other = hm.SegmentationAccumulator(), hm.SegmentationAccumulator()
    for said in ([0, 0, 1], [0, 1, 1]):
        state.update(targets={"a": [[0, 1, 1]]}, predictions={"a": [said]})
    other.merge(pickle.loads(pickle.dumps(state)))
    assert [warning.code for warning in other.compute().warnings] == ["repeated-image"]


def test_the_order_of_a_merge_does_not_choose_between_two_predictions():
    def holding(prediction):
        state = hm.SegmentationAccumulator()
        state.update(targets=[[[0, 1], [1, 1]]], predictions=[prediction], ids=["a"])
        return state

    predictions, reports = ([[0, 1], [1, 1]], [[1, 0], [0, 1]]), []
    for order in (predictions, predictions[::-1]):
        first, second = map(holding, order)
        first.merge(second)
        reports.append(first.compute().to_dict())
    assert reports[0] == reports[1]
    assert [warning["code"] for warning in reports[0]["warnings"]] == ["repeated-image"]
