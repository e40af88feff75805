import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import hitmiss as hm
from hitmiss.distributed import gather
from tests.compat.helpers import evaluated
from tests.detection.memory.helpers import as_boxes, as_coco, outputs_of, random_scene
from tests.distributed.helpers import (
    accumulated,
    loopback_environment,
    random_images,
    random_samples,
    single_run,
    without_ids,
)

IMAGES = random_images(5, images=11)
SCENE = random_scene(0)


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """What each of two real gloo processes got."""
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("ranks")
    command = [sys.executable, "-m", "tests.distributed.rank_program"]
    options = {"cwd": Path(__file__).parents[2], "env": loopback_environment()}
    processes = [subprocess.Popen([*command, rank, folder], **options) for rank in "01"]
    try:
        assert [process.wait(180) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in "01"]


@pytest.mark.parametrize("case", ["uneven", "again", "empty first", "empty last", "padded"])
def test_every_rank_gets_the_single_runs_result(ranks, case):
    assert ranks[0][case] == ranks[1][case] == single_run(IMAGES).to_dict()


def test_without_ids_the_ranks_follow_each_other(ranks):
    expected = accumulated(without_ids(IMAGES)).compute().to_dict()
    assert ranks[0]["no ids"] == ranks[1]["no ids"] == expected


def test_compute_asks_no_other_rank_and_gather_changes_no_state(ranks):
    assert ranks[0]["alone"] == single_run(IMAGES[:2]).to_dict()


def test_an_error_reaches_every_rank(ranks):
    assert ranks[0]["clash"] == ranks[1]["clash"]
    assert "came twice, with different targets" in ranks[0]["clash"]


def test_a_group_gathers_its_own_ranks(ranks):
    assert ranks[0]["group"] == single_run(IMAGES[:2]).to_dict()
    assert "not in the group" in ranks[1]["group"]


def test_a_classifiers_states_gather_alike(ranks):
    truth, predicted, scores, ids = random_samples().values()
    labelled = hm.evaluate_classification(truth, predicted).to_dict()
    scored = hm.evaluate_classification(truth, y_score=scores).to_dict()
    named = hm.evaluate_classification(truth, y_score=scores, ids=ids).to_dict()
    for answers in ranks:
        assert answers["counts"] == labelled
        assert answers["scores, one rank empty"] == scored
        assert answers["ids, padded"] == named


@pytest.mark.parametrize("geometry", ["mask", "keypoints"])
def test_every_geometry_gathers_against_a_whole_truth(ranks, geometry):
    truth, _ = as_coco(SCENE, geometry)
    expected = hm.evaluate_detection(truth, as_boxes(outputs_of(SCENE)), geometry=geometry)
    assert ranks[0][geometry] == ranks[1][geometry] == expected.to_dict()


@pytest.mark.parametrize("case", ["uneven", "padded", "one empty"])
def test_the_coco_evaluator_equals_the_single_run(ranks, case):
    assert ranks[0]["evaluator", case] == ranks[1]["evaluator", case] == evaluated(SCENE, SCENE)


def test_the_example_counts_its_padded_image_once(ranks):
    assert "25 images, 50 truths" in ranks[0]["example"]
    assert "'val/ap': 0.8," in ranks[0]["example"]


def test_outside_a_process_group_gather_copies():
    state = accumulated(IMAGES)
    gathered = gather(state)
    state.reset()
    assert gathered.compute().to_dict() == single_run(IMAGES).to_dict()


def test_gather_takes_an_accumulator():
    with pytest.raises(hm.InputError, match="takes an accumulator"):
        gather(single_run(IMAGES))


def test_neither_torch_nor_dask_is_imported():
    program = (
        "import sys, hitmiss as hm; hm.distributed.gather(hm.DetectionAccumulator()).compute();"
        "assert not {'torch', 'dask', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
