import pickle
import pickletools
import weakref

import numpy as np
import pytest

import hitmiss as hm
from tests.classification.helpers import (
    KINDS,
    assert_same,
    codes,
    quick_and_full,
    random_task,
    refused,
    rows_of,
)

KEYWORDS = {"y_true": "targets", "y_pred": "predictions", "y_score": "scores"}


def fed(*tasks, **options):
    state = hm.ClassificationAccumulator(**options)
    for task in tasks:
        state.update(**{KEYWORDS.get(name, name): values for name, values in task.items()})
    return state


def without_warnings(result):
    return result.to_dict() | {"warnings": []}


@pytest.mark.parametrize("seeds", quick_and_full(range(2), range(6)))
@pytest.mark.parametrize("left_out", ["y_score", "y_pred", None])
@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_any_split_and_merge_order_equals_the_single_run(kind, has_ids, left_out, seeds):
    for seed in seeds:
        random, task = np.random.default_rng(seed), random_task(seed, kind, complete=True)
        task.pop(left_out, None)
        rows = random.permutation(len(task["y_true"]))
        if has_ids:
            task["ids"] = np.array([f"s{row}" for row in range(len(rows))])
            rows = np.append(rows, rows[:3])
        batches = [
            rows_of(task, part) for part in np.split(rows, np.sort(random.choice(len(rows), 5)))
        ]
        shards = [fed(*batches[start::3], beta=2) for start in range(3)] + [fed(beta=2)]
        first, *others = (
            pickle.loads(pickle.dumps(shards[index])) for index in random.permutation(4)
        )
        for other in others:
            first.merge(other)
        expected = without_warnings(hm.evaluate_classification(**task, beta=2))
        assert_same(expected, without_warnings(first.compute()))
        assert "repeated-sample" not in codes(first.compute())


@pytest.mark.parametrize("truth", [np.arange(1000) % 3, np.eye(3)[np.arange(1000) % 3]])
def test_labels_alone_are_kept_as_counts(truth):
    state = fed({"y_true": truth, "y_pred": truth[::-1]})
    size = len(pickle.dumps(state))
    for _ in range(20):
        state.update(targets=truth, predictions=truth[::-1])
    assert len(pickle.dumps(state)) <= size + 20 < 1000
    assert state.compute().confusion().total == 21_000


def test_merging_leaves_the_other_and_earlier_results_alone():
    state, other = fed(), fed({"y_true": [0, 1], "y_pred": [0, 0]})
    state.merge(other)
    earlier = state.compute()
    state.update(targets=[1], predictions=[1])
    totals = [result.confusion().total for result in (earlier, other.compute(), state.compute())]
    assert totals == [2, 2, 3]
    state.reset()
    with refused("update"):
        state.compute()


def test_differing_repeats_give_one_result_in_either_order():
    tasks = [{"y_true": [1, 0], "y_score": [score, 0.5], "ids": [7, 8]} for score in (0.2, 0.9)]
    forward, backward = fed(*tasks).compute(), fed(*tasks[::-1]).compute()
    assert forward.to_dict() == backward.to_dict()
    assert (forward.confusion().total, codes(forward)) == (2, ["repeated-sample"])


@pytest.mark.parametrize(
    ("batch", "facts"),
    [
        ({"targets": [0, 0], "predictions": [0, 0], "ids": [5, 2]}, "id 2"),
        ({"targets": [0], "predictions": [0]}, "ids:"),
        ({"targets": [0], "scores": [0.1], "ids": [5]}, "predictions:"),
        ({"targets": [9], "predictions": [0], "ids": [5]}, "label 9"),
        ({"targets": [0], "predictions": [[0.9, 0.1]], "ids": [5]}, "scores="),
    ],
)
def test_a_refused_batch_changes_nothing(batch, facts):
    state = fed({"y_true": [0, 1], "y_pred": [0, 0], "ids": [1, 2]}, labels=[0, 1])
    with refused(facts):
        state.update(**batch)
    state.update(targets=[1], predictions=[1], ids=[5])
    assert state.compute().confusion().counts.tolist() == [[1, 0], [1, 1]]


def test_only_like_accumulators_merge():
    with refused(("positive", "'a'", "'b'")):
        fed(positive="a").merge(fed(positive="b"))
    with refused("DetectionAccumulator"):
        fed().merge(hm.DetectionAccumulator())


def test_sets_of_labels_across_batches():
    batches = [{"y_true": [{"a"}], "y_pred": [{"a"}]}, {"y_true": [{"b"}], "y_pred": [set()]}]
    assert fed(*batches, labels=["a", "b"]).compute().confusion().micro.recall == 0.5
    with refused("labels="):
        fed(*batches)


@pytest.mark.slow
def test_no_tensor_is_kept():
    torch = pytest.importorskip("torch")
    scores = torch.tensor([[2.0, -1.0, 0.0], [0.0, 0.5, 1.0]], requires_grad=True).half()
    state = fed({"y_true": torch.tensor([0, 1]), "y_score": scores, "ids": torch.arange(2)})
    reference = weakref.ref(scores)
    del scores
    assert reference() is None
    assert state.compute().to_flat_dict()["top2_accuracy"] == 1


@pytest.mark.parametrize("more", [{}, {"y_score": [0.1, 0.2], "ids": ["a", "b"]}])
def test_a_pickle_names_no_class_but_the_accumulator(more):
    stored = pickle.dumps(fed({"y_true": [0, 1], "y_pred": [0, 0], **more}))
    modules = {
        argument
        for _, argument, _ in pickletools.genops(stored)
        if str(argument).startswith("hitmiss")
    }
    assert modules == {"hitmiss.classification.accumulator"}


def test_the_first_version_of_the_state_opens():
    state = hm.ClassificationAccumulator.__new__(hm.ClassificationAccumulator)
    stored = {
        "version": 1,
        "options": {"labels": None, "names": None, "positive": None, "score": None, "beta": 1.0},
        "form": {"targets": (1, ()), "predictions": (1, ())},
        "rows": 4,
        "counts": ("pairs", {"amounts": {("a", "a"): 3, ("b", "a"): 1}}),
        "batches": [],
    }
    state.__setstate__(stored)
    state.update(targets=["b"], predictions=["b"])
    assert state.compute().confusion().counts.tolist() == [[3, 0], [1, 1]]
    with refused("later"):
        state.__setstate__(stored | {"version": 99})


def test_a_call_as_in_torchmetrics_shows_the_right_one():
    with pytest.raises(TypeError, match=r"update\(targets=target, predictions="):
        hm.ClassificationAccumulator().update([0, 1], [0, 1])
