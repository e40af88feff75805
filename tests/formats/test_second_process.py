"""A large file of results is shared with a second process, and reads as any other."""

import json
import os
from dataclasses import dataclass

import pytest

import hitmiss as hm
from hitmiss.base import workers
from hitmiss.base.workers import SecondProcess
from hitmiss.formats.detection import coco
from tests.detection import test_masks
from tests.formats.helpers import refusal, slow, write

pytestmark = test_masks.pytestmark


@dataclass
class Workers:
    """Each piece says who did it. The second process fails below `lowest`."""

    first: int
    lowest: int

    def __len__(self):
        return 10

    def __getitem__(self, number):
        if number < self.lowest and os.getpid() != self.first:
            raise ValueError(number)
        return number, os.getpid() == self.first


@pytest.mark.slow
@pytest.mark.parametrize("lowest", [0, 4, 10])
def test_the_first_process_does_what_the_second_has_left(lowest):
    helper = SecondProcess(Workers(os.getpid(), lowest))
    helper._counter.join()
    assert list(helper.outcomes()) == [(number, number < lowest) for number in range(10)]
    helper.stop()


@pytest.mark.slow
def test_a_killed_helper_loses_no_piece():
    # More than a pipe holds, so the outcomes cannot all be on their way.
    texts = [str(number) * 100_000 for number in range(10)]
    helper = SecondProcess(texts)
    helper._counter.join()
    helper._process.kill()
    assert list(helper.outcomes()) == texts
    helper.stop()


@pytest.fixture
def share(monkeypatch):
    """After its call, every file is cut small, and the helper ends before the reader starts."""
    helpers = []

    def start(work):
        helpers.append(SecondProcess(work))
        helpers[-1]._counter.join()
        return helpers[-1]

    def share(piece_bytes):
        monkeypatch.setattr(coco, "MIN_SHARED_BYTES", 1)
        monkeypatch.setattr(coco, "_PIECE_BYTES", piece_bytes)
        monkeypatch.setattr(SecondProcess, "start", start)
        return helpers

    yield share
    assert all(helper._process.returncode is not None for helper in helpers)


@pytest.mark.slow
@pytest.mark.parametrize(("piece_bytes", "indent"), [(37, None), (1000, 2)])
@pytest.mark.parametrize(("geometry", "boxes"), [("box", True), ("mask", True), ("mask", False)])
def test_shared_files_give_the_same_report(tmp_path, share, geometry, boxes, piece_bytes, indent):
    truth, results = test_masks.random_documents(1, with_boxes=boxes)
    paths = (
        write(tmp_path / "truth.json", truth),
        write(tmp_path / "results.json", json.dumps(results, indent=indent) + "\n" * 99),
    )
    alone = hm.evaluate_detection(*paths, geometry=geometry).to_dict()
    helpers = share(piece_bytes)
    assert hm.evaluate_detection(*paths, geometry=geometry).to_dict() == alone
    assert helpers[0]._done == len(helpers[0].pieces) > 2


def records(**more):
    return [
        {"image_id": number, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5, **more}
        for number in range(30)
    ]


@pytest.mark.parametrize(
    "results",
    [
        slow(records(note='}, {"image_id": 1')),
        slow(records(parts=records()[:2])),
        [*records(), *records(image_id="last")],
        slow(records(file_name="a.jpg", image_id=3)),
    ],
    ids=["in a string", "nested", "mixed ids", "named"],
)
def test_no_cut_changes_a_record(tmp_path, share, results):
    path = write(tmp_path / "results.json", results)
    alone = hm.read_predictions(path)
    share(50)
    shared = hm.read_predictions(path)
    assert list(shared.images) == list(alone.images)
    assert shared.boxes.tolist() == alone.boxes.tolist()
    assert len(shared.boxes) == len(results)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(records())[:-1],
        json.dumps(records()) + "]",
        json.dumps(records()) * 2,
        json.dumps([*records(), {"image_id": 1, "category_id": 1, "bbox": [1], "score": 1}]),
        json.dumps([*records(), *records(score=float("nan"))]),
    ],
    ids=["cut short", "too long", "two arrays", "short box", "NaN"],
)
def test_a_fault_has_the_same_message(tmp_path, share, text):
    path = write(tmp_path / "results.json", text)
    alone = refusal(hm.read_predictions, path)
    share(200)
    assert refusal(hm.read_predictions, path) == alone


@pytest.mark.slow
def test_the_helper_ends_when_the_truth_is_refused(tmp_path, share):
    helpers = share(200)
    results = write(tmp_path / "results.json", records())
    assert "absent.json" in refusal(hm.evaluate_detection, tmp_path / "absent.json", results)
    assert helpers[0]._process.returncode is not None


def test_no_helper_starts_with_one_core_or_in_a_frozen_program(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 1)
    assert SecondProcess.start(range(3)) is None
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr("sys.frozen", True, raising=False)
    assert SecondProcess.start(range(3)) is None
