import pickle

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from hitmiss.distributed import evaluate_classification
from tests.classification.helpers import stopped
from tests.distributed.cluster.helpers import assert_same, partitioned, write_parquet

PETS = np.array(["cat", "cow", "dog", "猫"])


def pets(rows=300):
    """Sorted by truth, so that a partition sees only some of the classes."""
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(0, 4, rows))
    scores = ((rng.random((rows, 4)) + 0.4 * np.eye(4)[truth]) / 1.4).round(2)
    columns = {f"prob_{name}": scores[:, index] for index, name in enumerate(PETS)}
    flags = {
        f"is_{name}": (rng.random(rows) < scores[:, index]) * 1 for index, name in enumerate(PETS)
    }
    guess = np.where(np.arange(rows) < 100, truth, scores.argmax(axis=1))
    frame = {"y_true": PETS[truth], "y_pred": PETS[guess], "score": scores.max(axis=1)}
    frame["sample_weight"] = rng.random(rows) * (np.arange(rows) >= 10)
    return pd.DataFrame(frame | columns | flags | {"cat": (truth == 0) * 1, "other": truth > 0})


SCORES, FLAGS = ([f"{prefix}_{name}" for name in PETS] for prefix in ("prob", "is"))
ONE_HOT = {"truth_column": "other,cat", "single_label": True, "positive": "cat"}
CASES = {
    "labels": (["y_true", "y_pred"], {"labels": ["pig", *PETS[::-1]], "beta": 2}),
    "a lone score is a confidence": (["y_true", "y_pred", "score"], {}),
    "a score per class": (["y_true", *SCORES], {}),
    "one against the rest": (["y_true", *SCORES], {"positive": "dog", "score": 0.6}),
    "a threshold per class": (["y_true", *SCORES], {"score": {"猫": 0.7}}),
    "binary": (["cat", "prob_cat"], {"truth_column": "cat", "score_columns": "prob_cat"}),
    "multi-label": ([*FLAGS, *SCORES], {"truth_column": "is_*", "score_columns": "prob_*"}),
    "an ignored label": (["y_true", "y_pred", *SCORES], {"ignore_label": "cat"}),
    "a class map": (["y_true", *SCORES], {"class_map": {"猫": "cat", "cow": None}}),
    "lists": (["y_true", "y_pred"], {"label_separator": "o"}),
    "one-hot": (["cat", "other", "prob_cat"], ONE_HOT),
}


@pytest.mark.parametrize("weights", [[], ["sample_weight"]], ids=["plain", "weighted"])
@pytest.mark.parametrize("case", CASES)
def test_any_partitioning_equals_one_machine(case, weights):
    columns, options = CASES[case]
    frame = pets()[columns + weights]
    result = evaluate_classification(partitioned(frame, [0, 10, 150]), rows_per_task=200, **options)
    single = hm.evaluate_classification(frame, **options)
    assert_same(result, single, 1e-12)
    assert (result.labels, result.positive) == (single.labels, single.positive)
    if not weights:
        assert np.array_equal(result.confusion().counts, single.confusion().counts)


def test_a_rare_class_in_a_large_table():
    frame = pets(5000)[["y_true", "y_pred"]]
    frame.loc[1234, "y_pred"], frame.loc[4321, "y_true"] = "pig", "owl"
    assert_same(evaluate_classification(partitioned(frame, 11)), hm.evaluate_classification(frame))


def test_one_score_out_of_range_in_a_large_table_is_noticed():
    frame = pets(5000)[["cat", "prob_cat"]].set_axis(["truth", "score"], axis=1)
    frame.loc[1234, "score"] = -2
    result = evaluate_classification(partitioned(frame, 3))
    assert_same(result, hm.evaluate_classification(frame), 1e-12)


def logits(rows=5000, classes=4):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, classes, rows)
    return truth, rng.normal(size=(rows, classes)) + 4 * np.eye(classes)[truth]


def table(truth, scores):
    labels = (
        pd.DataFrame(truth).add_prefix("is_") if truth.ndim > 1 else pd.DataFrame({"truth": truth})
    )
    return labels.assign(probs=list(scores))


TRUTH, LOGITS = logits()
SHARES = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)
IS_PADDING = np.arange(5000) % 7 == 3
COLUMNS = {"truth_column": "is_*"}
DECISIONS = {
    "softmax": (table(TRUTH, LOGITS), {}),
    "sigmoid": (table((LOGITS > 1) * 1, LOGITS[::-1]), COLUMNS),
    "zero": (table(TRUTH // 3, LOGITS[:, 3]), {}),
    "one-hot": (table(np.eye(4)[TRUTH], SHARES), COLUMNS),
    "too few to be one-hot": (table(np.eye(4)[TRUTH], LOGITS)[:25], COLUMNS),
    "-100": (
        table(np.where(IS_PADDING, -100, TRUTH), np.where(IS_PADDING[:, None], -100, SHARES)),
        {},
    ),
    "confidence": (
        pd.DataFrame({"truth": TRUTH // 2, "pred": TRUTH % 2, "conf": 0.5 + SHARES[:, 0] / 2}),
        {},
    ),
    "each side's map": (
        table(TRUTH + 1, LOGITS),
        {"truth_class_map": {4: None}, "pred_class_map": {0: 1, 1: 2, 2: 3, 3: None}},
    ),
}


@pytest.mark.parametrize("case", DECISIONS)
def test_decisions_equal_one_machines(case):
    frame, options = DECISIONS[case]
    result = evaluate_classification(partitioned(frame, 3), **options)
    assert_same(result, hm.evaluate_classification(frame, **options), 1e-12)


@pytest.mark.parametrize(
    ("truth", "scores", "row", "asked"),
    [
        (np.eye(4)[TRUTH], SHARES, [0.9] * 4, {"multi_label": True}),
        (TRUTH, SHARES, [-1, 0, 0, 0], {"raw_scores": True}),
        (TRUTH // 3, SHARES[:, 3], 50, {"score": 0.5}),
    ],
)
def test_what_a_sample_cannot_decide_is_asked_for(truth, scores, row, asked):
    scores, options = scores.copy(), COLUMNS if truth.ndim > 1 else {}
    scores[1234] = row
    frame = table(truth, scores)
    with pytest.raises(hm.InputError, match=f"{next(iter(asked))}="):
        evaluate_classification(partitioned(frame, 3), **options)
    result = evaluate_classification(partitioned(frame, 3), **options, **asked)
    assert_same(result, hm.evaluate_classification(frame, **options, **asked), 1e-12)


def test_evidence_that_only_all_rows_show_stops_a_cluster_too():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 40_000)
    slightly_inverted = table(truth, rng.random(40_000) * 0.9 + 0.03 * (1 - truth))
    truth, scores = logits(6000, 100)
    one_pair_swapped = table(
        truth,
        scores[:, [1, 0, *range(2, 100)]] + 9 * np.eye(100)[np.where(truth < 2, 1 - truth, truth)],
    )
    for frame, code in ((slightly_inverted, "positive-class"), (one_pair_swapped, "score-columns")):
        for evaluate, given in (
            (hm.evaluate_classification, frame),
            (evaluate_classification, partitioned(frame, 3)),
        ):
            with stopped(code):
                evaluate(given)


def test_whole_weights_give_whole_counts():
    frame = pets()[["y_true", "y_pred"]].assign(sample_weight=np.arange(300) // 100)
    counts = evaluate_classification(partitioned(frame, 3)).confusion().counts
    assert counts.dtype.kind == "i"
    assert counts.tolist() == hm.evaluate_classification(frame).confusion().counts.tolist()


def test_a_class_that_is_first_predicted_for_an_ignored_sample():
    frame = pets(5000)[["y_true", "y_pred"]]
    frame.loc[[3, 2222], "y_pred"] = "pig"
    result = evaluate_classification(partitioned(frame, 2), ignore_label="cat")
    assert_same(result, hm.evaluate_classification(frame, ignore_label="cat"))


def test_a_partition_of_true_and_false_stays_text():
    sides = ["true", "false", "false", "unknown"]
    frame = pd.DataFrame({"truth": sides, "pred": sides[::-1]})
    assert evaluate_classification(partitioned(frame, 4)).labels == ["false", "true", "unknown"]


@pytest.mark.parametrize(("truth", "auc"), [([0, 0, 1, 1], 1), ([1, 1, 0, 0], 0), ([1] * 4, None)])
def test_extreme_areas(truth, auc):
    frame = pd.DataFrame({"truth": truth, "score": [0.1, 0.2, 0.7, 0.9]})
    result = evaluate_classification(partitioned(frame, 2), rows_per_task=2)
    assert_same(result, hm.evaluate_classification(frame), 1e-12)
    assert result.to_dict()["summary"]["roc_auc"] == auc


def test_parquet_reads_as_on_one_machine(tmp_path):
    frame = pets()
    frame = frame[["y_true"]].assign(probs=list(frame[SCORES].to_numpy()), id=frame.index)
    folder, file = write_parquet(frame, tmp_path / "pets")
    assert_same(evaluate_classification(folder), hm.evaluate_classification(file), 1e-12)


@pytest.mark.parametrize("row", [2502, 4999])
def test_a_bad_row_is_named_whether_or_not_it_is_in_the_sample(row):
    frame = pets(5000)[["y_true", *SCORES]].astype({"prob_cow": str})
    frame.loc[row, "prob_cow"] = "high"
    with pytest.raises(hm.InputError, match=f"partition 1, row {row - 2500}, column 'prob_cow'"):
        evaluate_classification(partitioned(frame, 2))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pets().iloc[:0, :2], "no rows"),
        (pets()[["y_pred"]], "no column of true labels"),
        (pets()[["y_true", "y_pred"]].assign(sample_weight=0), "weights add up to 0"),
    ],
)
def test_bad_tables(frame, message):
    with pytest.raises(hm.InputError, match=message):
        evaluate_classification(partitioned(frame, 2))


def test_the_result_reports_and_says_what_needs_a_single_machine(tmp_path):
    frame = pets()[["y_true", *SCORES]]
    result = pickle.loads(pickle.dumps(evaluate_classification(partitioned(frame, 2))))
    assert "Confusion matrix" in str(result)
    assert result.confusion()["猫"].support == (frame["y_true"] == "猫").sum()
    views = {name for name in dir(hm.ClassificationResult) if not name.startswith("_")}
    views -= {"at", "confusion", "labels", "positive", "score", "summary", "task"}
    reports = {"to_text", "to_markdown", "to_latex"}
    assert all("猫" in getattr(result, name)() for name in reports)
    result.to_csv(tmp_path)
    assert "猫" in (tmp_path / "classes.csv").read_text("utf-8")
    views -= {"to_csv", "to_excel"}
    for view in views - reports - {"show", "to_dict", "to_flat_dict", "changes_from"}:
        with pytest.raises(hm.InputError, match="needs a single machine"):
            getattr(result, view)()
