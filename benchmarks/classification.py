"""A classifier's report and ROC AUC against scikit-learn's, and the memory for many classes.

python -m benchmarks.classification [ROWS]
"""

import sys

import numpy as np

import hitmiss as hm
from benchmarks.timing import race_calls, report_ratio, run_process

ROWS = 10_000_000
MANY_CLASSES = 21_000
MEMORY_LIMIT_MB = 500
ROUNDS = 3


def simulated_labels(rows, classes, accuracy=0.8):
    """Errors fall on any class alike, which fills the most cells."""
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=rows)
    predicted = truth.copy()
    wrong = random.random(rows, np.float32) > accuracy
    predicted[wrong] = random.integers(classes, size=np.count_nonzero(wrong))
    return truth, predicted


def simulated_scores(rows):
    """Balanced classes and no ties: the most work for a sort."""
    random = np.random.default_rng(0)
    truth = random.integers(2, size=rows)
    return truth, 1 / (1 + np.exp(0.75 - 1.5 * truth - random.normal(size=rows)))


def race(title, peer, calls, at_least):
    answers = {}
    seconds = race_calls(
        {name: lambda rival=name: answers.update({rival: calls[rival]()}) for name in calls}, ROUNDS
    )
    print(title)
    for name, taken in seconds.items():
        print(f"  {name}: {taken:.3f} s, giving {answers[name]:.12f}")
    if abs(answers["hitmiss"] - answers[peer]) > 1e-12:
        raise SystemExit("The figures differ.")
    report_ratio(f"faster than {peer}", seconds[peer] / seconds["hitmiss"], at_least=at_least)


def full_report(rows):
    from sklearn.metrics import classification_report

    labels = simulated_labels(rows, 100)
    calls = {
        "hitmiss": lambda: hm.evaluate_classification(*labels).to_dict()["macro"]["f1"],
        "classification_report": lambda: classification_report(*labels, output_dict=True)[
            "macro avg"
        ]["f1-score"],
    }
    race(f"The full report: {rows:,} rows, 100 classes", "classification_report", calls, 20)


def roc_auc(rows):
    from sklearn.metrics import roc_auc_score

    truth, scores = simulated_scores(rows)
    calls = {
        "hitmiss": lambda: hm.evaluate_classification(truth, y_score=scores).summary["roc_auc"],
        "roc_auc_score": lambda: roc_auc_score(truth, scores),
    }
    race(f"Binary ROC AUC (hitmiss gives AP too): {rows:,} rows", "roc_auc_score", calls, 8)


def evaluate_many_classes(rows):
    result = hm.evaluate_classification(*simulated_labels(rows, MANY_CLASSES))
    matrix = result.confusion()
    recalls = [matrix[label].recall for label in matrix.labels]
    print(f"{len(recalls):,} classes, macro F1 {matrix.macro.f1:.4f}, MCC {matrix.mcc:.4f}")


def memory(rows):
    code = f"from benchmarks.classification import *; evaluate_many_classes({rows})"
    run = run_process("-c", code)
    verdict = "met" if run.megabytes < MEMORY_LIMIT_MB else "MISSED"
    print(f"Peak memory of a whole process, its input included: {rows:,} rows, {run.output}")
    print(f"  {run.megabytes:.0f} MB (target under {MEMORY_LIMIT_MB}: {verdict})")


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else ROWS
    for part in (full_report, roc_auc, memory):
        part(rows)
