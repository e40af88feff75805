"""Accumulators pickled by earlier releases, each beside the JSON report that its release gave."""

import json
import pickle
from pathlib import Path

import pytest

import hitmiss as hm

STATES = sorted(path.stem for path in Path(__file__).parent.glob("*.json"))


def contains(new, old):
    """Later releases may add keys, and reword messages."""
    if isinstance(old, dict):
        return all(key == "message" or contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


def opened(name):
    return pickle.loads(Path(__file__).with_name(f"{name}.pickle").read_bytes())


def test_every_kind_of_state_is_kept():
    kinds = {"detection", "label_maps", "label_pairs", "multi_label_counts", "scores_and_ids"}
    assert {f"{kind}_v1" for kind in kinds} <= set(STATES)
    kinds = {"masks", "rotated", "keypoints", "keypoints_truth", "lvis_truth"}
    assert {f"{kind}_v2" for kind in kinds} <= set(STATES)


@pytest.mark.parametrize("name", STATES)
def test_a_stored_state_gives_the_report_that_it_gave(name):
    report = json.loads(Path(__file__).with_name(f"{name}.json").read_bytes())
    state = opened(name)
    assert contains(state.compute().to_dict(), report)
    assert contains(pickle.loads(pickle.dumps(state)).compute().to_dict(), report)


def test_a_classifiers_state_states_only_the_earlier_defaults_that_it_needs():
    logits = opened("logits_v2")
    logits.merge(hm.ClassificationAccumulator(raw_scores=True))
    with pytest.raises(hm.InputError, match="raw_scores"):
        logits.merge(hm.ClassificationAccumulator())
    counts = opened("unlabelled_counts_v2")
    counts.update(targets=[-100], predictions=[0])
    assert counts.compute().confusion()[-100].support == 9
