"""Maps and scores in memory, in the forms that frameworks give them."""

import gc
import tracemalloc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from hitmiss import evaluate_segmentation as evaluate
from hitmiss.segmentation import counts as counting
from tests.classification.helpers import quick_and_full, refused
from tests.segmentation.helpers import counts

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(0, 3, (2, 20, 24), np.uint8)
SCORES = RANDOM.normal(size=(2, 3, 20, 24)).astype(np.float32)
SAID = SCORES.argmax(1)
EXPECTED = np.bincount((3 * TRUTH + SAID).ravel()).reshape(3, 3).tolist()
COLOURS = np.array([[0, 0, 0], [200, 0, 0], [0, 9, 200]], np.uint8)

FORMS = {
    "batches": (TRUTH, SAID),
    "lists": (list(TRUTH), tuple(SAID)),
    "nested lists": (TRUTH.tolist(), SAID.tolist()),
    "dicts": ({"a": TRUTH[0], "b": TRUTH[1]}, {"x/b.png": SAID[1], "a_pred.png": SCORES[0]}),
    "scores": (TRUTH, SCORES),
    "a list of scores": (TRUTH, list(SCORES)),
    "classes last": (TRUTH, SCORES.transpose(0, 2, 3, 1)),
    "one channel": (TRUTH[:, None], SAID[..., None].astype(float)),
    "one-hot": (np.eye(3)[TRUTH], np.eye(3, dtype=bool)[SAID].transpose(0, 3, 1, 2)),
    "turned in memory": (np.asfortranarray(TRUTH), SAID.astype(">u8")),
    "Pillow": ([Image.fromarray(one).convert("P") for one in TRUTH], SAID),
    "grey as RGB": (np.stack([TRUTH] * 3, -1), SAID),
    "Hugging Face": (TRUTH, SimpleNamespace(logits=SCORES)),
    "torchvision": (TRUTH, {"out": SCORES, "aux": -SCORES}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(form):
    result = evaluate(*FORMS[form])
    assert (counts(result), len(result.images)) == (EXPECTED, 2)


@pytest.mark.slow
def test_tensors():
    torch = pytest.importorskip("torch")
    truth, scores = torch.tensor(TRUTH).long(), torch.tensor(SCORES, requires_grad=True)
    assert counts(evaluate(truth, scores)) == EXPECTED
    assert counts(evaluate(list(truth[:, None]), list(scores.argmax(1)))) == EXPECTED
    narrow = scores.bfloat16()
    assert counts(evaluate(truth, narrow)) == counts(evaluate(truth, narrow.float().argmax(1)))
    with refused("NaN"):
        evaluate(truth, scores.log())


def test_the_truth_tells_one_images_scores_from_a_batch():
    alone = counts(evaluate(TRUTH[:1], SAID[:1]))
    assert counts(evaluate(TRUTH[0], SCORES[0])) == counts(evaluate(TRUTH[0], SCORES[:1])) == alone
    names = dict(zip("abc", COLOURS, strict=True))
    assert counts(evaluate(COLOURS[TRUTH[0]], SAID[0], names=names)) == alone


def test_of_equal_scores_the_first_class_wins():
    assert counts(evaluate([[0, 1]], np.array([[[0.5, 0.0]], [[0.5, 1]], [[0.5, 1]]]))) == [
        [1, 0],
        [0, 1],
    ]


@pytest.mark.parametrize("sizes", quick_and_full(8, 60))
def test_resizing_is_pillows_nearest(sizes):
    random = np.random.default_rng(0)
    for _ in range(sizes):
        before, after = random.integers(1, 400, (2, 2)).tolist()
        labels = random.integers(0, 200, before, np.uint8)
        expected = Image.fromarray(labels).resize(after[::-1], Image.Resampling.NEAREST)
        assert evaluate(expected, labels, resize=True).confusion().accuracy == 1


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_smaller_scores_are_resized(axes):
    large = TRUTH.repeat(2, 1).repeat(2, 2)
    result = evaluate(large, SCORES.transpose(axes), resize=True)
    assert counts(result) == (4 * np.array(EXPECTED)).tolist()
    assert result.to_dict()["inputs"]["resized"] == 2
    assert "2 predictions" in str(result)


def test_iterators_are_counted_as_they_come():
    seen = []

    def maps():
        for _ in range(20):
            gc.collect(0)
            assert sum(one() is not None for one in seen) <= 4
            labels = TRUTH[0].copy()
            seen.append(weakref.ref(labels))
            yield labels

    result = evaluate(maps(), maps())
    assert result.confusion().total == 20 * TRUTH[0].size
    assert not any(one() is not None for one in seen)


@pytest.mark.slow
def test_counting_needs_little_memory_beyond_the_maps():
    noise = np.random.default_rng(0).integers(0, 19, (2, 4000, 4000), np.uint8)
    evaluate(noise[0, :9], noise[1, :9])
    tracemalloc.start()
    result = evaluate(*noise)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.confusion().total == 16e6
    assert peak < noise[0].nbytes


def test_a_map_of_measurements_is_refused(monkeypatch):
    monkeypatch.setattr(counting, "MAX_VALUE_PAIRS", 100)
    with refused(("truth", " 100 ")):
        evaluate(*RANDOM.integers(0, 5000, (2, 30, 30)))


@pytest.mark.parametrize(
    ("truth", "predictions", "facts"),
    [
        (TRUTH, SAID[:, :10], ("predictions[0]", "24x10", "truth[0]", "24x20", "resize=True")),
        (TRUTH, SAID[:1], ("2 maps", "predictions")),
        (TRUTH, iter(SAID[:1]), "truth[1]"),
        (TRUTH, SCORES[:, :1], ("predictions[0]", "x 0, y 0", "sigmoid")),
        (TRUTH, SCORES[:, 0], ("predictions[0]", "x 0, y 0", "sigmoid")),
        (TRUTH, SAID * np.nan, ("predictions[0]", "x 0, y 0", "nan")),
        (TRUTH, SCORES * np.nan, ("predictions[0]", "NaN")),
        (SCORES, TRUTH, ("truth[0]", "(3, 20, 24)", "one-hot")),
        (TRUTH, SCORES.astype(int), ("predictions[0]", "one-hot", "floats")),
        (COLOURS[TRUTH[0]], SAID[0], ("truth", "colour", "names=")),
        ({"a": TRUTH[0]}, SAID[:1], ("names", "predictions", "dict")),
        ([0, 1], [0, 1], ("truth", "(2,)")),
        ([[0, 1], [0]], [[0, 1]], ("truth", "equal length")),
        ([["a"]], [["a"]], ("truth", "class numbers")),
        (None, None, ("truth", "class numbers")),
        ([], [], "no label maps"),
        (TRUTH[:, :0], SAID[:, :0], ("truth[0]", "24 x 0")),
        (np.broadcast_to(0, (10**5, 10**5)), SAID[0], ("100,000", "400,000,000")),
    ],
)
def test_what_is_refused(truth, predictions, facts):
    with refused(facts):
        evaluate(truth, predictions)
