"""Runs that stop on evidence, the flags that settle them, and the bad models that do not stop."""

import json
import re

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss import evaluate_segmentation as evaluate
from tests.classification.helpers import quick_and_full
from tests.segmentation.helpers import codes, counts, scenes, stops

TRUTH, SAID = scenes(4, 4, 5)
EXPECTED = counts(evaluate(TRUTH, SAID))
LABEL_IDS = np.array([7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33])


def accumulated(truth, said, **options):
    state = hm.SegmentationAccumulator(**options)
    state.update(targets=truth, predictions=said)
    return state.compute()


@pytest.mark.parametrize("order", [[0, 2, 3, 4, 1], [1, 0], [0, 2], [0, 10, 20], [1, 2, 3]])
def test_another_numbering_stops_and_names_the_class_map(order):
    truth, said = scenes(4, 5, len(order))
    other = np.array(order)[said]
    with pytest.raises(hm.InputError, match="pred_class_map") as raised:
        evaluate(truth, other)
    assert raised.value.code == "other-numbering"
    pairs = json.loads(re.search("{.*}", str(raised.value))[0])
    assert counts(evaluate(truth, other, pred_class_map=pairs)) == counts(evaluate(truth, said))
    assert codes(evaluate(truth, other, allow="other-numbering")) == ["other-numbering"]
    assert codes(accumulated(truth, other)) == ["other-numbering"]


@pytest.mark.parametrize("noise", [0, 0.7])
def test_zero_as_unlabelled(noise):
    random, truth = np.random.default_rng(0), TRUTH + 1
    said = np.where(random.random(SAID.shape) < noise, random.integers(5, size=SAID.shape), SAID)
    truth[:, :4] = 0
    with stops("other-numbering", "reduce_zero_label=True"):
        evaluate(truth, said)
    expected = counts(evaluate(TRUTH[:, 4:], said[:, 4:]))
    assert counts(evaluate(truth, said, reduce_zero_label=True)) == expected


def test_cityscapes_label_ids_in_arrays():
    said = np.array([0, 1, 8, 10, 13])[SAID]
    truth = np.array([7, 8, 21, 23, 26])[TRUTH]
    truth[:, :4] = 4
    with stops("other-numbering", "cityscapes=True"):
        evaluate(truth, said)
    expected = counts(evaluate(TRUTH[:, 4:], SAID[:, 4:]))
    for predicted in (said, LABEL_IDS[said]):
        result = accumulated(truth, predicted, cityscapes=True, names=list("abcdefghijklmnopqrs"))
        used = result.per_class()["support"] > 0
        assert result.confusion().counts[used][:, used].tolist() == expected


@pytest.mark.parametrize("value", [250, 254, 65_535])
def test_a_value_that_looks_like_an_ignore_label(value):
    truth = TRUTH.astype(int)
    truth[:, :2], truth[:, 2:4] = value, 255
    labels = ",".join(map(str, sorted([value, 255])))
    with stops("ignore-label", f'ignore_label="{labels}"'):
        evaluate(truth, SAID)
    expected = counts(evaluate(TRUTH[:, 4:], SAID[:, 4:]))
    assert counts(evaluate(truth, SAID, ignore_label=labels)) == expected


def test_a_predicted_255_among_class_numbers():
    truth, said = (np.where(side == 4, 255, side) for side in (TRUTH, SAID))
    with stops("ignore-label", 'ignore_label="none"'):
        evaluate(truth, said)
    assert counts(evaluate(truth, said, ignore_label="none")) == EXPECTED
    assert codes(accumulated(truth, said)) == ["ignore-label"]
    assert not evaluate(truth, np.where(truth == 255, 255, SAID)).warnings


def test_uneven_grey_levels_of_which_the_model_misses_white():
    greys = np.array([0, 29, 76, 150, 255])
    said = np.where(SAID == 4, 0, SAID)
    with stops("grey-levels", ("29, 76, 150", 'ignore_label="none"')):
        evaluate(greys[TRUTH], greys[said])
    result = evaluate(greys[TRUTH], greys[said], ignore_label="none")
    assert counts(result) == counts(evaluate(TRUTH, said))


def test_grey_levels_against_class_numbers():
    with stops("grey-levels", ("0, 128, 255", "0, 1, 2", "pred_class_map")):
        evaluate([[0, 128, 255]], [[0, 1, 2]])
    result = evaluate([[0, 128, 255]], [[0, 1, 2]], pred_class_map={1: 128, 2: 255})
    assert counts(result) == np.eye(3).tolist()
    assert counts(
        evaluate([[0, 128, 255]], [[0, 1, 2]], truth_class_map={128: 1, 255: 2})
    ) == counts(result)


def test_grey_levels_that_were_resized_smoothly():
    pictures = (Image.fromarray(one) for one in TRUTH * np.uint8(63))
    truth = [one.resize((131, 97), Image.Resampling.BILINEAR) for one in pictures]
    with stops("grey-levels", ("truth", "nearest")):
        evaluate(truth, SAID * 63, resize=True)


@pytest.mark.parametrize("predictions", ["instances", "mask"])
def test_instance_maps(predictions):
    random, truth, said = np.random.default_rng(0), [], []
    for objects in (7, 12, 9):
        for side in (truth, said):
            ids = np.pad(random.permutation(objects) + 1, (0, 30 - objects))
            side.append(np.kron(ids.reshape(5, 6), np.pad(np.ones((6, 6), int), 1)))
    said = said if predictions == "instances" else np.array(said) > 0
    for run in (evaluate, accumulated):
        with stops("instance-maps", "hitmiss detection"):
            run(truth, said)


def bad_model(seed):
    """A few small maps of 2 to 150 classes, and the predictions of a weak or untrained model."""
    random = np.random.default_rng(seed)
    classes, images = random.choice([2, 2, 3, 5, 21, 150]), random.choice([1, 1, 2, 3, 5, 12, 40])
    cells, side = random.choice([2, 3, 4, 8]), random.choice([1, 2, 4, 8])
    shares = random.dirichlet(np.ones(classes))
    shares[0] += random.choice([0, 1, 9])

    def draw():
        return random.choice(classes, (images, cells, cells), p=shares / shares.sum())

    def enlarged(maps):
        return maps.repeat(side, 1).repeat(side, 2)

    coarse = draw()
    truth = enlarged(coarse)
    noise, chances = random.integers(classes, size=truth.shape), random.random(truth.shape)
    models = [
        noise,
        enlarged(draw()),
        enlarged(random.integers(classes, size=coarse.shape)),
        np.full(truth.shape, random.integers(classes)),
        np.where(chances < random.uniform(0.2, 0.8), truth, noise),
        enlarged(np.where(random.random(coarse.shape) < 0.5, coarse, draw())),
        np.roll(truth, random.integers(1, 4, 2), (1, 2)),
        # One that always gave a class the number of an absent one would be another numbering.
        np.where(truth == random.choice(coarse.ravel()), random.choice(coarse.ravel()), truth),
        random.normal(size=(images, classes, *truth.shape[1:])).astype(np.float32),
    ]
    if classes == 2:
        shades = (0.4 * random.random() * truth + 0.6 * random.random() * chances).clip(0, 1)
        models += [shades, (255 * shades).astype(np.uint8), noise * 255]
    model = random.integers(len(models))
    if classes == 2 and random.random() < 0.5:
        truth = truth * 255
    elif random.random() < 0.4 and model < 9:
        truth[:, 0] = 255
    return truth, models[model]


@pytest.mark.parametrize("runs", quick_and_full(30, 1000))
def test_a_bad_model_is_no_bad_input(runs):
    for seed in (*range(runs), 777, 2039, 2270, 3515, 4283, 5254, 5489, 7570):
        truth, said = bad_model(seed)
        result = evaluate(truth, said)
        assert not result.warnings, seed
        assert counts(accumulated(truth, said)) == counts(result)
        if len(np.unique(truth)) > 2:
            classes = said.argmax(1) if said.ndim == 4 else said
            assert result.confusion().accuracy == (classes == truth)[truth != 255].mean(), seed
