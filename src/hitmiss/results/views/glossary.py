"""One line on each metric that several tasks share, with its formula."""

from collections.abc import Mapping

from hitmiss.report.locale import N_, _
from hitmiss.report.titles import metric_title
from hitmiss.report.views.model import Term


def as_terms(texts: Mapping[str, tuple[str, str]], beta: float = 1.0) -> dict[str, Term]:
    """From each metric's meaning and formula, which are translated here."""
    return {key: Term(metric_title(key, beta), *map(_, text)) for key, text in texts.items()}


def common_terms(beta: float) -> dict[str, Term]:
    weight = beta**2
    f_formula = f"{1 + weight:g}·TP / ({1 + weight:g}·TP + {weight:g}·FN + FP)".replace(" 1·", " ")
    texts = {
        "tp": (N_("Hits: predictions that are right."), N_("the diagonal")),
        "fp": (N_("Predictions of a class that are wrong."), N_("predictions − TP")),
        "fn": (N_("True cases of a class that were not found."), N_("support − TP")),
        "support": (N_("How many true cases a class has."), "TP + FN"),
        "precision": (N_("The share of predictions that are right."), "TP / (TP + FP)"),
        "recall": (N_("The share of true cases that are found."), "TP / (TP + FN)"),
        "f_score": (N_("Precision and recall in one figure."), f_formula),
        "accuracy": (N_("The share of all counts that are right."), N_("right / all")),
        "error_rate": (N_("The share of all counts that are wrong."), N_("1 − accuracy")),
        "micro": (N_("The rate of all classes' counts together."), N_("rate(Σ counts)")),
        "macro": (N_("The plain mean over the classes that occur."), N_("Σ rate / classes")),
        "weighted": (
            N_("The mean in which common classes count more."),
            N_("Σ rate · support / Σ support"),
        ),
    }
    return as_terms(texts, beta)


def area_terms(ap_rule: str) -> dict[str, Term]:
    texts = {
        "ap": (
            _(
                "The area under precision against recall ({rule}). A model's is the mean over "
                "its classes (mAP), or a binary classifier's positive class's.",
                rule=ap_rule,
            ),
            N_("Σ precision · Δrecall"),
        ),
        "roc_auc": (
            N_("The chance that a true case outscores another; a detector's cases are images."),
            N_("area under recall against FP / (FP + TN)"),
        ),
    }
    return as_terms(texts)


def calibration_terms() -> dict[str, Term]:
    meaning = N_("How far scores are from the share that is right.")
    return as_terms({"ece": (meaning, N_("Σ bin's share · |right − mean score|"))})
