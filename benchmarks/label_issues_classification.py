"""How well `label_issues` finds flipped labels in CIFAR-10's test set, against cleanlab.

python -m benchmarks.label_issues_classification [FOLDER]

The folder holds cifar10_labels.npy and cifar10_scores.npy, from github.com/cleanlab/label-errors.
"""

import sys
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score

import hitmiss as hm
from benchmarks.timing import report_ratio

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "classifiers"
SHARE = 0.03
SEEDS = range(10)


def flip(labels, classes, seed):
    """Each chosen label becomes any other class alike."""
    random = np.random.default_rng(seed)
    rows = random.choice(len(labels), round(SHARE * len(labels)), replace=False)
    flipped = labels.copy()
    flipped[rows] = (labels[rows] + random.integers(1, classes, len(rows))) % classes
    return flipped


def rankings(labels, scores):
    """Each tool's suspects, the most suspect first."""
    return {
        "hitmiss": hm.evaluate_classification(labels, y_score=scores).label_issues()["sample"],
        "cleanlab's list": find_label_issues(
            labels, scores, return_indices_ranked_by="self_confidence", n_jobs=1
        ),
        "cleanlab's score of every sample": np.argsort(get_label_quality_scores(labels, scores)),
    }


def average_precision(ranking, is_wrong):
    """Samples that a list leaves out share the last place."""
    suspicion = np.zeros(len(is_wrong))
    suspicion[ranking] = np.arange(len(ranking), 0, -1)
    return average_precision_score(is_wrong, suspicion)


def main(folder=FOLDER):
    labels = np.load(Path(folder, "cifar10_labels.npy")).astype(np.int64)
    scores = np.load(Path(folder, "cifar10_scores.npy"))
    found = {}
    for seed in SEEDS:
        flipped = flip(labels, scores.shape[1], seed)
        for name, ranking in rankings(flipped, scores).items():
            found.setdefault(name, []).append(average_precision(ranking, flipped != labels))
    print(f"Average precision, with {SHARE:.0%} of the labels flipped, over {len(SEEDS)} seeds")
    for name, values in found.items():
        print(f"  {name}: {np.mean(values):.4f}, standard deviation {np.std(values):.4f}")
    ours = np.mean(found.pop("hitmiss"))
    for name, values in found.items():
        # Within half a percent is level: the seeds differ by more.
        report_ratio(f"the average precision of {name}", ours / np.mean(values), at_least=0.995)


if __name__ == "__main__":
    main(*sys.argv[1:])
