"""One line on each metric that several tasks share, with its formula."""

from collections.abc import Mapping

from hitmiss.base.wording import metric_title
from hitmiss.report.views.model import Term


def as_terms(texts: Mapping[str, tuple[str, str]], beta: float = 1.0) -> dict[str, Term]:
    """From each metric's meaning and formula."""
    return {key: Term(metric_title(key, beta), *text) for key, text in texts.items()}


def common_terms(beta: float) -> dict[str, Term]:
    weight = beta**2
    f_formula = f"{1 + weight:g}·TP / ({1 + weight:g}·TP + {weight:g}·FN + FP)".replace(" 1·", " ")
    texts = {
        "tp": ("Hits: predictions that are right.", "the diagonal"),
        "fp": ("Predictions of a class that are wrong.", "predictions − TP"),
        "fn": ("True cases of a class that were not found.", "support − TP"),
        "support": ("How many true cases a class has.", "TP + FN"),
        "precision": ("The share of predictions that are right.", "TP / (TP + FP)"),
        "recall": ("The share of true cases that are found.", "TP / (TP + FN)"),
        "f_score": ("Precision and recall in one figure.", f_formula),
        "accuracy": ("The share of all counts that are right.", "right / all"),
        "error_rate": ("The share of all counts that are wrong.", "1 − accuracy"),
        "micro": ("The rate of all classes' counts together.", "rate(Σ counts)"),
        "macro": ("The plain mean over the classes that occur.", "Σ rate / classes"),
        "weighted": (
            "The mean in which common classes count more.",
            "Σ rate · support / Σ support",
        ),
    }
    return as_terms(texts, beta)


def area_terms(ap_rule: str) -> dict[str, Term]:
    texts = {
        "ap": (
            f"The area under precision against recall ({ap_rule}). A model's is the mean over "
            "its classes (mAP), or a binary classifier's positive class's.",
            "Σ precision · Δrecall",
        ),
        "roc_auc": (
            "The chance that a true case outscores another; a detector's cases are images.",
            "area under recall against FP / (FP + TN)",
        ),
    }
    return as_terms(texts)


def calibration_terms() -> dict[str, Term]:
    meaning = "How far scores are from the share that is right."
    return as_terms({"ece": (meaning, "Σ bin's share · |right − mean score|")})
