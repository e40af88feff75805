"""A result as plain data: the JSON report, which the other reports also read."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from hitmiss.base.table import Table
from hitmiss.metrics import rates
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.rates import Rates
from hitmiss.metrics.tally import Tally
from hitmiss.metrics.thresholds import choose_threshold, typed_threshold

if TYPE_CHECKING:
    from hitmiss.results.result import Result

SCHEMA = 1
AVERAGES = ("micro", "macro", "weighted")

_NAME_KEYS = frozenset({"name", "class", "truth", "predicted", "image", "group"})


def describe(result: "Result", details: bool, cells: bool) -> dict[str, Any]:
    """`cells` says whether to list the matrix's cells, of which there can be millions."""
    matrix = result.confusion()
    document: dict[str, Any] = plain(
        {
            "schema": SCHEMA,
            "task": result.task,
            "settings": {**result._settings(), **_operating_point(result)},
            "summary": result.summary,
            "classes": _class_table(result, matrix),
            **{name: _average(getattr(matrix, name), matrix, result.beta) for name in AVERAGES},
            **_matrix_section(matrix, cells),
            "best_threshold": _best_threshold(result),
            **result._sections(matrix, details),
            "warnings": [asdict(notice) for notice in result.warnings],
        }
    )
    return document


def plain(value: Any) -> Any:
    """Only what JSON can hold: names are strings, and an undefined number is None."""
    if value is None or type(value) in (int, str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {
            key: str(item) if key in _NAME_KEYS and isinstance(item, int) else plain(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple | Table):
        return [plain(item) for item in value]
    return plain(value.item()) if isinstance(value, np.generic) else value


def flatten(document: Mapping[str, Any], per_class: bool, prefix: str) -> dict[str, float]:
    """Every defined figure under a name with slashes, which loggers show as groups."""
    figures = overall_figures(document, "/")
    if per_class:
        for row in document["classes"]:
            figures |= {f"class/{row['name']}/{key}": at for key, at in numbers_in(row).items()}
    return {prefix + name: float(value) for name, value in figures.items() if value is not None}


def overview(results: Mapping[Any, "Result"], key: str) -> Table:
    """A row of overall figures for each result, whose name is in the column `key`."""
    rows = []
    for name, result in results.items():
        matrix = result.confusion()
        # A classifier's micro rates all equal its accuracy.
        average = matrix.micro if result.task == "detection" else matrix.macro
        prefix = "" if result.task == "detection" else "macro."
        figures = {name: result.summary[name] for name in list(result.summary)[:2]}
        if isinstance(matrix, ConfusionMatrix):
            figures["accuracy"] = matrix.accuracy
        figures[f"{prefix}precision"] = average.precision
        figures[f"{prefix}recall"] = average.recall
        figures[f"{prefix}f_score"] = average.f_score(result.beta)
        rows.append({key: name, "support": matrix.micro.support, **figures})
    return Table._from_rows(rows)


def overall_figures(document: Mapping[str, Any], separator: str) -> dict[str, float | None]:
    """The summary, the top-level figures such as accuracy, and the averages."""
    figures = {**document["summary"], **numbers_in(document)}
    for name in AVERAGES:
        figures |= {name + separator + key: at for key, at in numbers_in(document[name]).items()}
    return figures


def numbers_in(section: Mapping[str, Any]) -> dict[str, float | None]:
    return {
        key: value
        for key, value in section.items()
        if (value is None or isinstance(value, int | float))
        and key not in ("schema", "best_threshold", "calibration", "threshold_text")
    }


def _operating_point(result: "Result") -> dict[str, Any]:
    score, scores = result.score, result._scores()
    if not isinstance(score, float):
        return {"score": None, "score_text": None, "beta": result.beta}
    text = repr(score) if scores is None else typed_threshold(score, scores)
    return {"score": score, "score_text": text, "beta": result.beta}


def _class_table(result: "Result", matrix: Tally) -> Table:
    counts = matrix._per_class
    thresholds = result._thresholds()
    columns = {
        "name": result.labels,
        "support": counts.tp + counts.fn,
        **counts._asdict(),
        "threshold": thresholds,
        **rates.main_rates(counts, result.beta),
        "f1": rates.f_score(counts),
    }
    if isinstance(result.score, Mapping):
        with_curve = set(result._curve_labels())
        columns["threshold_text"] = [
            typed_threshold(at, result.curve(label).thresholds) if label in with_curve else repr(at)
            for label, at in zip(result.labels, thresholds.tolist(), strict=True)
        ]
    if _has_negatives(matrix):
        columns["negatives"] = counts.fp + counts.tn
        columns["specificity"] = rates.specificity(counts)
        columns["false_positive_rate"] = rates.false_positive_rate(counts)
    return Table(columns | result._class_figures())


def _has_negatives(matrix: Tally) -> bool:
    return not (isinstance(matrix, ConfusionMatrix) and matrix.background)


def _average(average: Rates, matrix: Tally, beta: float) -> dict[str, float]:
    figures = {
        "precision": average.precision,
        "recall": average.recall,
        "f_score": average.f_score(beta),
        "f1": average.f1,
    }
    if _has_negatives(matrix):
        figures["specificity"] = average.specificity
        figures["false_positive_rate"] = average.false_positive_rate
    if isinstance(average, rates.CountedRates):
        counts = {"support": average.support, "tp": average.tp, "fp": average.fp, "fn": average.fn}
        return figures | counts | {"classes": len(matrix.labels)}
    return figures | {"classes": matrix.macro.classes}


def _matrix_section(matrix: Tally, with_cells: bool) -> dict[str, Any]:
    """Empty for several labels per sample, whose task describes its own matrices."""
    if not isinstance(matrix, ConfusionMatrix):
        return {}
    confusion: dict[str, Any] = {"labels": list(map(str, matrix.labels))}
    if with_cells:
        cells = matrix.cells()
        confusion["cells"] = Table({name: cells[name] for name in ("truth", "predicted", "count")})
    return {"accuracy": matrix.accuracy, "error_rate": matrix.error_rate, "confusion": confusion}


def _best_threshold(result: "Result") -> dict[str, Any] | None:
    scores = result._scores()
    if scores is None or not len(curve := result.curve()) or not curve.support:
        return None
    score = choose_threshold(curve, result.beta, None, None)
    there = curve.at(score)
    return {
        "score": score,
        "score_text": typed_threshold(score, scores),
        "precision": there.precision,
        "recall": there.recall,
        "f_score": there.f_score(result.beta),
    }
