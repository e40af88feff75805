"""With no option the figure is right, or the run stops and names the option that makes it so."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import hitmiss as hm
from tests.classification.helpers import assert_same, codes, figures, refused, stopped

evaluate = hm.evaluate_classification

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(0, 4, 200)
LOGITS = RANDOM.normal(size=(200, 4)) + 2.5 * np.eye(4)[TRUTH] + RANDOM.normal(size=(200, 1))
SHARES, GUESS = softmax(LOGITS, axis=1), LOGITS.argmax(axis=1)
TAGS = LOGITS + RANDOM.normal(size=(200, 4)) > 1
BINARY = TRUTH % 2
MARGINS = RANDOM.normal(size=200) * 2 + 4 * BINARY - 2
CHANCES, ANSWERS = expit(MARGINS), (MARGINS > 0) * 1
CONFIDENCE = expit(abs(MARGINS))
PETS = np.array(["dog", "pig", "cat", "cow"])


def same(first, second):
    assert_same(*(figures(result) | {"inputs": None} for result in (first, second)))


def decided(result):
    """The settings, and how many decisions the heading states."""
    return result.to_dict()["settings"], str(result).count("Decided:")


def accumulated(targets, size=7, **given):
    columns = {name: given.pop(name) for name in ("predictions", "scores") if name in given}
    state = hm.ClassificationAccumulator(**given)
    for start in range(0, len(targets), size):
        rows = slice(start, start + size)
        state.update(targets=targets[rows], **{name: own[rows] for name, own in columns.items()})
    return pickle.loads(pickle.dumps(state)).compute()


@pytest.mark.parametrize(
    ("truth", "shares", "name"), [(TRUTH, SHARES, "softmax"), (TAGS, expit(LOGITS), "sigmoid")]
)
def test_rows_of_logits_become_probabilities(truth, shares, name):
    result = evaluate(truth, y_score=LOGITS)
    assert result.summary == pytest.approx(evaluate(truth, y_score=shares).summary)
    assert result.calibration().ece == pytest.approx(
        evaluate(truth, y_score=shares).calibration().ece
    )
    settings, lines = decided(result)
    assert (settings["scores_from"], lines, codes(result)) == (name, 1, [])
    assert accumulated(truth, scores=LOGITS).to_dict() == result.to_dict()


def test_raw_scores_stay_as_they_are():
    result = evaluate(TRUTH, y_score=LOGITS, raw_scores=True)
    assert result.curve(0).thresholds[0] == LOGITS[:, 0].max()
    assert decided(result)[1] == 0
    assert evaluate(TAGS, y_score=LOGITS, raw_scores=True).score == 0


def test_a_threshold_that_no_probability_has_is_on_the_logits():
    for score in (0, -1, 2):
        result = evaluate(TAGS, y_score=LOGITS, score=score)
        assert result.confusion().micro.tp == (TAGS & (score <= LOGITS)).sum()
    assert (
        evaluate(TAGS, y_score=LOGITS, score=0.5).confusion().micro.tp
        == (TAGS & (LOGITS >= 0)).sum()
    )


def test_rounding_and_huge_logits_do_no_harm():
    assert decided(evaluate(TRUTH, y_score=SHARES - 0.0009))[1] == 0
    huge = evaluate([0, 1], y_score=[[1e308, -1e308], [-900, 900]])
    assert huge.confusion().accuracy == 1
    assert evaluate([[1, 1], [0, 1]], y_score=[[900, 900], [-900, 900]]).confusion().accuracy == 1


def test_one_column_of_both_signs_is_cut_at_zero():
    result = evaluate(BINARY, y_score=MARGINS)
    assert (
        result.confusion().counts.tolist() == evaluate(BINARY, ANSWERS).confusion().counts.tolist()
    )
    settings, lines = decided(result)
    assert (settings["score"], settings["score_rule"], lines) == (0, "zero", 1)
    assert decided(evaluate(BINARY, y_score=MARGINS, score=0.5))[1] == 0


@pytest.mark.parametrize(
    ("truth", "scores"),
    [(BINARY, 100 * CHANCES), (BINARY, np.log(CHANCES)), (TAGS, 100 * expit(LOGITS))],
)
def test_any_other_scale_gets_the_best_threshold(truth, scores):
    result = evaluate(truth, y_score=scores)
    assert result.score == result.best_threshold() == result.slice(range(20)).score
    assert "chosen on this data" in str(result)
    assert "score_rule" not in result.at(result.score + 1).to_dict()["settings"]


def test_a_class_without_a_threshold_gets_that_of_its_scale():
    assert evaluate(TAGS, y_score=LOGITS, score={0: 2}).score == {0: 2, 1: 0, 2: 0, 3: 0}
    assert evaluate([0, 0], y_score=[10, 60]).score == 60


@pytest.mark.parametrize("scores", [SHARES, SHARES.round(2), 100 * SHARES, np.log(SHARES), LOGITS])
def test_one_hot_truth_with_a_distribution_is_single_label(scores):
    result = evaluate(np.eye(4)[TRUTH], y_score=scores)
    same(result, evaluate(TRUTH, y_score=scores))
    assert (decided(result)[0]["one_hot"], codes(result)) == (True, [])
    assert accumulated(np.eye(4)[TRUTH], scores=scores).to_dict() == result.to_dict()


@pytest.mark.parametrize(
    ("scores", "options", "notes"),
    [
        (expit(LOGITS), {}, ["one-hot"]),
        (SHARES, {"score": 0.5}, ["one-hot"]),
        (SHARES, {"multi_label": True}, []),
    ],
)
def test_one_hot_truth_may_still_be_multi_label(scores, options, notes):
    result = evaluate(np.eye(4)[TRUTH], y_score=scores, **options)
    assert (decided(result)[0]["kind"], codes(result)) == ("multilabel", notes)


def test_one_sample_with_two_labels_makes_all_batches_multi_label():
    truth = np.eye(4)[TRUTH]
    truth[-1] = 1
    assert decided(accumulated(truth, scores=SHARES))[0]["kind"] == "multilabel"


def test_the_true_label_minus_100_is_ignored():
    kept = np.arange(200) % 3 > 0
    marked, padded = np.where(kept, TRUTH, -100), np.where(kept[:, None], SHARES, -100)
    result = evaluate(marked, y_score=padded, names=PETS)
    same(result, evaluate(TRUTH[kept], y_score=SHARES[kept], names=PETS))
    assert (result.to_dict()["inputs"], decided(result)[1]) == ({"samples": 133, "ignored": 67}, 1)
    assert evaluate(marked, GUESS, ignore_label=0).confusion().total == (marked > 0).sum()
    for options in ({"keep_unlabelled": True}, {"labels": [-100, 0, 1, 2, 3]}):
        assert evaluate(marked, GUESS, **options).confusion().total == 200
    with refused("-100"):
        evaluate([-100], [0])


def test_weighted_counts_know_how_many_samples_were_ignored():
    state, batch = hm.ClassificationAccumulator(), ([0, -100, 1], [0, 0, 0], [0.5, 7, 2])
    state.update(targets=batch[0], predictions=batch[1], sample_weight=batch[2])
    assert state.compute().to_dict() == evaluate(*batch[:2], sample_weight=batch[2]).to_dict()


def test_of_two_classes_a_confidence_gives_both_a_score():
    result = evaluate(BINARY, ANSWERS, confidence=CONFIDENCE)
    assert result.summary == pytest.approx(evaluate(BINARY, y_score=CHANCES).summary)
    assert evaluate(BINARY, ANSWERS, confidence=CONFIDENCE, raw_scores=True).summary == {}
    merged = evaluate(TRUTH, GUESS, confidence=CONFIDENCE, class_map={2: 0, 3: 1})
    assert merged.summary == {}


ORDER = [1, 2, 3, 0]
SHIFT = {"pred_class_map": {1: 0, 2: 1, 3: 2, 4: 3}}
STOPS = {
    "similar-labels": (
        (PETS[TRUTH], np.where(GUESS, PETS[GUESS], "Dog.")),
        {"pred_class_map": {"Dog.": "dog"}},
    ),
    "disjoint-labels": (
        (PETS[TRUTH], np.array(list("wxyz"))[GUESS]),
        {"pred_class_map": dict(zip("wxyz", PETS, strict=True))},
    ),
    "label-offset": ((TRUTH, GUESS + 1), SHIFT),
    "ignore-label": ((np.r_[TRUTH, 255], np.r_[GUESS, 0]), {"ignore_label": 255}),
    "ignore-label -1": ((np.r_[TRUTH, -1], np.r_[GUESS, 0]), {"ignore_label": -1}),
    "score-columns": ((PETS[TRUTH], None, SHARES), {"labels": PETS}),
    "score-columns of logits": ((TRUTH, None, LOGITS[:, ORDER]), {"labels": ORDER}),
    "score-columns of a pair": ((TRUTH, None, SHARES[:, [0, 1, 3, 2]]), {"labels": [0, 1, 3, 2]}),
    "score-columns from 1": (
        (TRUTH + 1, None, SHARES[:, ORDER]),
        {"labels": [2, 3, 4, 1]},
    ),
    "score-columns with labels": ((PETS[TRUTH], PETS[GUESS], SHARES), {"labels": PETS}),
    "score-columns of one-hot": (
        (np.eye(4)[TRUTH], None, SHARES[:, ORDER]),
        {"pred_class_map": dict(enumerate(ORDER))},
    ),
}


@pytest.mark.parametrize("case", STOPS)
def test_a_stop_names_the_option_that_gives_the_right_figure(case):
    (arguments, remedy), code = STOPS[case], case.split()[0]
    with stopped(code, (f"{next(iter(remedy))}=", f'allow="{code}"')):
        evaluate(*arguments)
    result = evaluate(*arguments, **remedy)
    assert (result.confusion().accuracy, codes(result)) == (np.mean(TRUTH == GUESS), [])
    assert codes(evaluate(*arguments, allow=code)) == [code]


@pytest.mark.parametrize(
    ("arguments", "code", "fact"),
    [
        ((BINARY + 1, None, CHANCES), "positive-class", "positive=2"),
        ((BINARY, None, np.c_[CHANCES, 1 - CHANCES]), "score-columns", "labels="),
        ((BINARY, ANSWERS, CONFIDENCE), "score-is-confidence", "confidence="),
        ((BINARY, None, CONFIDENCE), "score-is-confidence", "confidence="),
        ((BINARY, (100 * CHANCES).round()), "scores-as-labels", "y_score="),
        ((np.r_[BINARY, -1], np.r_[ANSWERS, 0]), "ignore-label", "ignore_label=-1"),
        ((["cat", "dog"], ["LABEL_0", "LABEL_1"]), "disjoint-labels", "'LABEL_0'"),
        ((TAGS, None, LOGITS[:, ORDER]), "score-columns", "pred_class_map="),
    ],
)
def test_further_stops(arguments, code, fact):
    with stopped(code, fact):
        evaluate(*arguments)


def test_stating_an_option_answers_its_question():
    assert evaluate(BINARY + 1, y_score=CHANCES, positive=1).summary["roc_auc"] < 0.2
    assert codes(evaluate(PETS[TRUTH], y_score=SHARES, labels=sorted(PETS))) == []
    assert codes(evaluate(TRUTH, GUESS + 1, labels=range(5))) == []
    table = pd.DataFrame({"truth": BINARY, "pred": ANSWERS, "score": CONFIDENCE})
    assert codes(evaluate(table, score_columns="score", positive=1)) == []


def test_a_threshold_in_percent_stops():
    with stopped("threshold-range", "score=0.5"):
        evaluate(BINARY, y_score=CHANCES, score=50)


def test_columns_that_are_taken_by_position_say_so():
    named = evaluate(np.sort(PETS)[TRUTH], y_score=pd.DataFrame(SHARES).add_prefix("prob_"))
    for result in (named, evaluate([1, 2], y_score=np.eye(3)[1:])):
        assert (decided(result)[0]["column_order"], codes(result)) == ("position", [])
    assert decided(evaluate(["a", "b"], y_score=np.eye(2)))[1] == 1


@pytest.mark.parametrize(
    ("truth", "keyword", "predictions"),
    [
        (TRUTH, "y_pred", GUESS),
        (BINARY, "y_score", CHANCES / 9),
        (TRUTH, "y_score", SHARES),
        (TAGS, "y_pred", LOGITS > 1),
    ],
)
def test_pandas_objects_that_fit_by_their_index(truth, keyword, predictions):
    true, predicted = (pd.DataFrame(side).squeeze() for side in (truth, predictions))
    shuffled = true.sample(frac=1, random_state=0)
    with stopped("index-order", f"{keyword}={keyword}.loc[y_true.index]"):
        evaluate(shuffled, **{keyword: predicted})
    fresh = predicted.loc[shuffled.index].reset_index(drop=True)
    same(evaluate(shuffled, **{keyword: fresh}), evaluate(true, **{keyword: predicted}))


@pytest.mark.parametrize(
    ("targets", "given", "code"),
    [
        (TRUTH, {"predictions": GUESS + 1}, "label-offset"),
        (BINARY, {"scores": -MARGINS}, "positive-class"),
        (TRUTH, {"scores": SHARES[:, ORDER]}, "score-columns"),
        (np.r_[BINARY, -1], {"predictions": np.r_[ANSWERS, 0]}, "ignore-label"),
    ],
)
def test_training_goes_on_where_an_untrained_model_could_give_the_evidence(targets, given, code):
    assert codes(accumulated(targets, **given)) == [code]


def test_training_stops_on_other_evidence():
    with stopped("ignore-label"):
        accumulated(np.r_[TRUTH, 255], predictions=np.r_[GUESS, 0])
    numbers = np.arange(120) % 12
    with stopped("score-columns"):
        accumulated(numbers.astype(str), scores=np.eye(12)[numbers])


def test_the_command_names_a_flag_that_orders_numbered_columns(cli, tmp_path):
    truth, scores, order = (tmp_path / name for name in ("truth.npy", "scores.npy", "order.csv"))
    np.save(truth, TRUTH + 1)
    np.save(scores, SHARES[:, ORDER])
    order.write_text("0,2\n1,3\n2,4\n3,1\n")
    run = cli("classification", truth, scores)
    assert (run.code, "--pred-class-map" in run.err) == (2, True)
    run = cli("classification", truth, scores, "--pred-class-map", order, "--json", "-")
    assert run.json["accuracy"] == np.mean(TRUTH == GUESS)
