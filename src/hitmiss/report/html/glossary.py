"""One line on each metric, with its formula."""

from collections.abc import Collection
from typing import NamedTuple

from hitmiss.base.wording import metric_title


class Term(NamedTuple):
    title: str
    meaning: str
    formula: str


def glossary(figures: Collection[str], beta: float, ap_rule: str) -> dict[str, Term]:
    """The terms for the figures that a report shows, by the figure's name."""
    weight = beta**2
    f_formula = f"{1 + weight:g}·TP / ({1 + weight:g}·TP + {weight:g}·FN + FP)".replace(" 1·", " ")
    terms = {
        "tp": ("Hits: predictions that are right.", "the diagonal"),
        "fp": ("Predictions of a class that are wrong.", "predictions − TP"),
        "fn": ("True cases of a class that were not found.", "support − TP"),
        "tn": ("Cases that are rightly not given the class.", "all − TP − FP − FN"),
        "support": ("How many true cases a class has.", "TP + FN"),
        "precision": ("The share of predictions that are right.", "TP / (TP + FP)"),
        "recall": ("The share of true cases that are found.", "TP / (TP + FN)"),
        "f_score": ("Precision and recall in one figure.", f_formula),
        "accuracy": ("The share of all counts that are right.", "right / all"),
        "error_rate": ("The share of all counts that are wrong.", "1 − accuracy"),
        "balanced_accuracy": ("Accuracy if all classes were equally common.", "mean recall"),
        "mcc": (
            "How truth and prediction correlate; 0 is chance.",
            "cov(truth, prediction) / √(var(truth) · var(prediction))",
        ),
        "kappa": ("Accuracy beyond chance.", "(accuracy − chance) / (1 − chance)"),
        "hamming_loss": ("The share of labels that are wrong.", "(FP + FN) / (samples · labels)"),
        "top2_accuracy": (
            "The true class has one of the 2 best scores; likewise for 3 and 5.",
            "samples with rank ≤ k / all",
        ),
        "iou": ("How much two boxes overlap.", "intersection / union"),
        "ap": (
            f"The area under precision against recall ({ap_rule}). A model's is the mean over "
            "its classes (mAP), or a binary classifier's positive class's.",
            "Σ precision · Δrecall",
        ),
        "ap50": ("AP where a hit needs IoU 0.5; AP75 needs 0.75.", "AP at one IoU"),
        "ap_small": (
            "AP and AR of the objects in one size range.",
            "small ≤ 32² ≤ medium ≤ 96² ≤ large, in pixels",
        ),
        "ar": (
            "The best recall; AR1 and AR10 allow 1 and 10 boxes per image and class.",
            "mean recall over classes and IoUs",
        ),
        "roc_auc": (
            "The chance that a true case outscores another; a detector's cases are images.",
            "area under recall against FP / (FP + TN)",
        ),
        "froc": ("What more recall costs in false alarms.", "recall against FP / images"),
        "ece": (
            "How far scores are from the share that is right.",
            "Σ bin's share · |right − mean score|",
        ),
        "micro": ("The rate of all classes' counts together.", "rate(Σ counts)"),
        "macro": ("The plain mean over the classes that occur.", "Σ rate / classes"),
        "weighted": (
            "The mean in which common classes count more.",
            "Σ rate · support / Σ support",
        ),
    }
    return {
        name: Term("FROC" if name == "froc" else metric_title(name, beta), *text)
        for name, text in terms.items()
        if name in figures
    }
