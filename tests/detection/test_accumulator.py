"""An accumulator of upright boxes: any split of the images, merging, and its pickle."""

import copy
import gc
import pickle
import pickletools
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import hitmiss as hm
from tests.detection.helpers import seeds
from tests.distributed.helpers import (
    PROTOCOLS,
    accumulated,
    feed,
    random_images,
    single_run,
    without_ids,
)
from tests.formats.helpers import stop_of

A, B = [0, 0, 10, 10], [20, 20, 30, 30]


def image(key, truth=(A,), found=(A,), score=0.9):
    target = {"image_id": key, "boxes": list(truth), "labels": [1] * len(truth)}
    return target, {
        "boxes": list(found),
        "labels": [1] * len(found),
        "scores": [score] * len(found),
    }


def random_split(rng, items):
    cuts = [0, *sorted(rng.integers(0, len(items) + 1, rng.integers(0, 6))), len(items)]
    return [items[cuts[index] : cuts[index + 1]] for index in range(len(cuts) - 1)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", seeds(20, quick=4))
def test_any_split_and_merge_order_equals_the_single_run(protocol, seed):
    rng = np.random.default_rng(seed)
    images = random_images(seed, text_ids=seed % 2)
    padded = images + images[: rng.integers(0, 4)]
    shuffled = [padded[index] for index in rng.permutation(len(padded))]
    states = []
    for shard in random_split(rng, shuffled):
        state = hm.DetectionAccumulator(protocol=protocol)
        for batch in random_split(rng, shard):
            feed(state, batch)
        states.append(pickle.loads(pickle.dumps(state)))
    while len(states) > 1:
        other = states.pop(rng.integers(len(states)))
        states[rng.integers(len(states))].merge(other)
    result, expected = states[0].compute(), single_run(images, protocol=protocol)
    assert result.to_dict() == expected.to_dict()
    assert list(result.curve().to_table()) == list(expected.curve().to_table())


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", seeds(5, quick=2))
def test_without_ids_arrival_order_breaks_ties(protocol, seed):
    images = random_images(seed)
    state = hm.DetectionAccumulator(protocol=protocol)
    for shard in random_split(np.random.default_rng(seed), without_ids(images)):
        state.merge(accumulated(shard, protocol=protocol))
    numbered = [
        (target | {"image_id": index}, found) for index, (target, found) in enumerate(images)
    ]
    assert state.compute().to_dict() == single_run(numbered, protocol=protocol).to_dict()


def test_options_reach_the_result_and_survive_pickling():
    options = {
        "names": ["猫", "dog", "pig", "unseen"],
        "iou": 0.6,
        "max_detections": 2,
        "iou_thresholds": [0.3, 0.5],
        "size_ranges": {"tiny": (0, 500)},
        "score": {"猫": 0.5},
        "beta": 2,
    }
    images = random_images(0)
    state = pickle.loads(pickle.dumps(accumulated(images, **options)))
    assert state.compute().to_dict() == single_run(images, **options).to_dict()


def test_box_format():
    pair = image(1, truth=[[5, 5, 10, 10]], found=[[5, 5, 10, 6]])
    assert accumulated([pair], box_format="xywh").compute().summary["ap50"] == pytest.approx(1)
    assert accumulated([pair]).compute().summary["ap50"] == 0


def test_the_usual_mix_ups_are_diagnosed():
    # torchvision counts classes from 1, after the background.
    images = [
        (target, target | {"labels": target["labels"] + 1, "scores": target["area"] / 1e5})
        for target, _ in random_images(0, 40, 9)
    ]
    assert list(stop_of(accumulated(images).compute)) == ["class-offset"]


def test_compute_can_be_called_again_and_reset_forgets():
    images = random_images(1)
    state = accumulated(images[:5])
    early = state.compute()
    assert state.compute().to_dict() == single_run(images[:5]).to_dict()
    assert feed(state, images[5:]).compute().to_dict() == single_run(images).to_dict()
    assert early.to_dict() == single_run(images[:5]).to_dict()
    state.reset()
    assert feed(state, images[8:]).compute().to_dict() == single_run(images[8:]).to_dict()


def test_an_empty_state_has_undefined_figures():
    result = hm.DetectionAccumulator().compute()
    assert result.to_dict()["summary"]["ap"] is None
    assert result.labels == []


def test_merge_leaves_the_other_as_it_is():
    state, other = accumulated([image(1)]), accumulated([image(2)])
    state.merge(other)
    feed(state, [image(3)])
    assert (state.compute().images, other.compute().images) == ([1, 2, 3], [2])


def test_a_repeated_id_with_other_truth_is_refused_and_changes_nothing():
    state = accumulated([image(1)])
    with pytest.raises(hm.InputError, match=r"id 1\b"):
        feed(state, [image(2), image(1, truth=[B])])
    with pytest.raises(hm.InputError, match=r"id 1\b"):
        state.merge(accumulated([image(3), image(1, truth=[B])]))
    assert state.compute().images == [1]


def test_a_repeated_image_with_other_predictions_counts_once_in_any_order():
    runs = [image(1, score=0.9), image(1, found=[B]), image(1, score=0.90001)]
    reports = [accumulated(runs[index:] + runs[:index]).compute().to_dict() for index in range(3)]
    assert reports[0] == reports[1] == reports[2]
    assert reports[0]["inputs"]["predictions"] == 1
    assert "repeated-image" in [warning["code"] for warning in reports[0]["warnings"]]


@pytest.mark.parametrize("order", [1, -1])
def test_ids_are_for_every_image_or_for_none(order):
    first, second = [[image(1)], without_ids([image(2)])][::order]
    with pytest.raises(hm.InputError, match=r"\bid\b"):
        feed(accumulated(first), second)
    with pytest.raises(hm.InputError, match=r"\bid\b"):
        accumulated(first).merge(accumulated(second))


def test_only_like_states_merge():
    with pytest.raises(hm.InputError, match=r"protocol.*'coco'.*'voc'"):
        hm.DetectionAccumulator().merge(hm.DetectionAccumulator(protocol="voc"))
    with pytest.raises(hm.InputError, match="list"):
        hm.DetectionAccumulator().merge([])


def test_a_label_without_a_name_is_refused_at_once():
    with pytest.raises(hm.InputError, match=r"targets\[0\] .*7.*labels: 1\b"):
        accumulated([image(7)], names=["cat"])


def test_later_changes_to_the_callers_arrays_do_not_reach_the_state():
    images = random_images(2)
    expected = single_run(copy.deepcopy(images)).to_dict()
    state = accumulated(images)
    for _, found in images:
        for values in found.values():
            values[...] = 0
    assert state.compute().to_dict() == expected


@pytest.mark.slow
def test_the_state_takes_under_100_bytes_per_box():
    images = random_images(3, images=500)
    boxes = sum(len(side["labels"]) for pair in images for side in pair)
    accumulated(images[:1])
    tracemalloc.start()
    state = accumulated(images)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert max(held, len(pickle.dumps(state))) < 100 * boxes


def test_a_stored_version_1_state_opens_and_goes_on():
    state = pickle.loads(
        (Path(__file__).parents[1] / "stored/detection_small_v1.pickle").read_bytes()
    )
    assert state.compute().summary == {"ap": 0.5}
    assert state.compute().labels == ["猫"]
    assert feed(state, [image("a", truth=[A, B]), image("b", truth=[A, B])]).compute().images == [
        "a",
        "b",
    ]


def test_a_pickle_names_no_private_class():
    stored = pickle.dumps(accumulated(random_images(0)))
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    assert [word for word in words if "hitmiss" in word] == ["hitmiss.detection.accumulator"]
    assert "_Image" not in words


def test_a_state_from_a_later_release_is_refused():
    state = hm.DetectionAccumulator()
    with pytest.raises(hm.InputError, match="Upgrade"):
        state.__setstate__(state.__getstate__() | {"version": 99})
