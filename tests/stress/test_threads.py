"""Threads that share one accumulator get what one thread would."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.compat import CocoEvaluator
from tests.compat.helpers import finished
from tests.detection.memory.helpers import as_coco, coco_of, random_scene

BATCHES = 120


def boxes(random, number):
    corners = random.random((6, 2)) * 90
    true = {"boxes": np.hstack([corners, corners + 10]), "labels": number + np.arange(6) % 3}
    found = true | {"boxes": true["boxes"] + random.random((6, 1)) * 3, "scores": random.random(6)}
    return {"targets": {number: true}, "predictions": {number: found}}


def labels(random, _number):
    return {"targets": random.integers(0, 9, 200), "predictions": random.integers(0, 9, 200)}


def scores(random, number):
    ids = 20 * number + np.arange(20)
    return {"targets": random.integers(0, 2, 20), "scores": random.random(20), "ids": ids}


def label_maps(random, number):
    targets, predictions = random.integers(0, 4, (2, 1, 5, 5))
    return {"targets": targets, "predictions": predictions, "ids": [number]}


@pytest.fixture(
    params=[
        (hm.DetectionAccumulator, boxes),
        (hm.ClassificationAccumulator, labels),
        (hm.ClassificationAccumulator, scores),
        (hm.SegmentationAccumulator, label_maps),
    ],
    ids=lambda pair: pair[1].__name__,
)
def task(request):
    kind, make = request.param
    random = np.random.default_rng(0)
    return kind, [make(random, number) for number in range(BATCHES)]


@pytest.fixture
def threads():
    """They change turns as often as Python allows."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(usual)


def filled(kind, batches):
    state = kind()
    for batch in batches:
        state.update(**batch)
    return state


def report(state):
    return state.compute().to_dict(details=False)


def test_updates_merges_and_readers_at_once(task, threads):
    kind, batches = task
    shared = filled(kind, batches[:1])

    def work(number):
        if number % 5:
            shared.update(**batches[number])
        else:
            shared.merge(filled(kind, [batches[number]]))
        if number % 20 == 0:
            shared.compute()
            pickle.loads(pickle.dumps(shared)).compute()

    list(threads.map(work, range(1, BATCHES)))
    assert report(shared) == report(filled(kind, batches))


def test_two_that_merge_each_other_do_not_wait_for_ever(threads):
    first, second = hm.DetectionAccumulator(), hm.DetectionAccumulator()
    first.update(**boxes(np.random.default_rng(0), 0))
    pairs = [(first, second), (second, first)] * 100
    list(threads.map(lambda pair: pair[0].merge(pair[1]), pairs, timeout=60))
    assert report(first) == report(second)


def test_a_state_that_is_being_stored_does_not_follow_later_batches(task):
    kind, batches = task
    state = filled(kind, batches[:2])
    contents = state.__getstate__()
    before = pickle.dumps(contents)
    state.update(**batches[2])
    assert pickle.dumps(contents) == before


def test_a_shared_coco_evaluator(threads):
    scene = random_scene(0)
    alone, shared = (CocoEvaluator(coco_of(as_coco(scene, "box")[0]), ["bbox"]) for _ in range(2))
    for evaluator, each in ((alone, map), (shared, threads.map)):
        list(each(evaluator.update, [{key: pair[1]} for key, pair in scene.items()]))
    assert finished(shared).result.to_dict() == finished(alone).result.to_dict()
