"""What the report says in words: headline figures, the largest problems, and advice."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from hitmiss.base.errors import counted
from hitmiss.base.wording import count, figure, metric_title, printable
from hitmiss.metrics.calibration import Calibration
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.tally import Tally
from hitmiss.report.html.stops import cells_of
from hitmiss.report.views import ap_rule, operating_point
from hitmiss.results.scored import ScoredResult as Result

Document: TypeAlias = Mapping[str, Any]

_PROBLEMS = 3
_MATRIX_FIGURES = ("accuracy", "error_rate", "balanced_accuracy", "mcc", "kappa", "hamming_loss")
_ERROR_MEANINGS = {
    "class": "right place, wrong class",
    "localisation": "right class, box too far off",
    "both": "wrong class, and too far off",
    "duplicate": "an object found twice",
    "background": "no object there",
    "missed": "an object with no box on it",
}


def describe_verdict(
    result: Result, document: Document, matrix: Tally, calibration: Calibration | None
) -> dict[str, Any]:
    figures = document["summary"] | {at: document[at] for at in _MATRIX_FIGURES if at in document}
    best = document["best_threshold"]
    return {
        "figures": [
            {"title": title[0].upper() + title[1:], "value": figure(value), "note": note}
            for title, value, note in _headline(result, document)
        ],
        "setting": operating_point(result),
        "problems": list(_problems(matrix)),
        "best": best and best["score_text"],
        "f_name": metric_title("f_score", result.beta),
        "advice": _advice(result, document),
        "summary": {metric_title(name): figure(value) for name, value in figures.items()},
        "iou": document["settings"].get("iou"),
        "errors": _error_rows(result),
        "reliability": calibration and _reliability(result, calibration),
    }


def describe_inputs(document: Document) -> str:
    inputs = document["inputs"]
    parts = [
        counted(inputs[key], noun)
        for key, noun in (("images", "image"), ("truths", "true object"), ("samples", "sample"))
        if inputs.get(key) is not None
    ]
    if ignored := inputs.get("ignored_truths"):
        parts[-1] += f" ({ignored:,} ignored: crowd or difficult)"
    return " · ".join([*parts, counted(len(document["classes"]), "class", "classes")])


def headline_class(result: Any) -> int | None:
    """A binary classifier is judged by its positive class."""
    is_binary = result._settings().get("kind") == "binary" and result.positive is not None
    return result._find_class(result.positive) if is_binary else None


def _headline(result: Result, document: Document) -> Iterator[tuple[str, float | None, str]]:
    summary, settings, positive = document["summary"], document["settings"], headline_class(result)
    if positive is not None:
        rates, whose = document["classes"][positive], f"of “{printable(result.labels[positive])}”"
    elif result.task == "detection" or "confusion" not in document:
        rates, whose = document["micro"], "micro average"
    else:
        rates, whose = document["macro"], "macro average"
    if result.task == "detection":
        yield "AP", summary["ap"], f"mAP: {ap_rule(result)}"
        if summary.get("ap50") is not None:
            yield "AP50", summary["ap50"], "mAP at IoU 0.5"
    elif "baseline_accuracy" in document:
        baseline = figure(document["baseline_accuracy"])
        yield "accuracy", document["accuracy"], f"always the commonest class: {baseline}"
    else:
        yield "accuracy", document["accuracy"], "all of a sample's labels right"
    at = f", score\u00a0≥\u00a0{settings['score_text']}" if settings["score_text"] else ""
    for name in ("precision", "recall", "f_score"):
        yield metric_title(name, result.beta), rates[name], whose + at
    if "roc_auc" in summary:
        average = "macro average" if settings["ap_average"] == "macro" else "positive class"
        yield "ROC AUC", summary["roc_auc"], average
        yield "AP", summary["ap"], f"{average}, {ap_rule(result)}"


def _problems(matrix: Tally) -> Iterator[dict[str, Any]]:
    """The largest wrong cells."""
    rows, columns, amounts = cells_of(matrix)
    is_matrix = isinstance(matrix, ConfusionMatrix)
    wrong = np.flatnonzero(rows != columns if is_matrix else np.isin(columns, (1, 2)))
    for at in wrong[np.argsort(-amounts[wrong], kind="stable")[:_PROBLEMS]]:
        row, column, background = int(rows[at]), int(columns[at]), len(matrix.labels)
        sides = (row, column)
        if not is_matrix:
            sides = (row, background) if column == 1 else (background, row)
        yield {"row": row, "column": column, "text": _in_words(matrix, *sides, amounts[at].item())}


def _in_words(matrix: Tally, truth: int, predicted: int, amount: float) -> str:
    labels = matrix.labels
    if truth == len(labels):
        rates, name = matrix[labels[predicted]], printable(labels[predicted])
        return f"“{name}” is a false alarm in {_part(amount, rates.tp + rates.fp)} predictions."
    name, part = printable(labels[truth]), _part(amount, matrix[labels[truth]].support)
    if predicted == len(labels):
        return f"“{name}” is missed in {part} cases."
    return f"“{name}” is taken for “{printable(labels[predicted])}” in {part} cases."


def _part(amount: float, whole: float) -> str:
    return f"{count(amount)} of {count(whole)}"


def _advice(result: Result, document: Document) -> str:
    best, f_name = document["best_threshold"], metric_title("f_score", result.beta)
    if best is None:
        if result._scores() is not None:
            return "None can be chosen without both truth and predictions."
        if result._curve_labels():
            return "None for the whole model. Name a class with --positive to get its threshold."
        return "None, since a threshold needs a score for each class."
    label = result.curve().label
    whose = "" if label is None else f" for “{printable(label)}”"
    in_use = " It is the threshold in use." * (document["settings"]["score"] == best["score"])
    return (
        f"There {f_name}{whose} is {figure(best['f_score'])}, with precision "
        f"{figure(best['precision'])} and recall {figure(best['recall'])}.{in_use}"
    )


def _error_rows(result: Any) -> list[dict[str, Any]]:
    if result.task != "detection":
        return []
    errors = result.error_types()
    gains = np.nan_to_num(errors["ap_gain"])
    return [
        {
            "type": errors[at]["type"],
            "meaning": _ERROR_MEANINGS[errors[at]["type"]],
            "count": count(errors[at]["count"]),
            "gain": figure(errors[at]["ap_gain"]),
            "width": round(100 * gains[at] / (gains.max() or 1)),
        }
        for at in np.argsort(-gains, kind="stable")
    ]


def _reliability(result: Result, calibration: Calibration) -> str:
    kept = f" at {operating_point(result)}" * (result.task == "detection")
    return (
        f"Expected calibration error {figure(calibration.ece)}{kept}. Below the diagonal, scores "
        "are too confident."
    )
