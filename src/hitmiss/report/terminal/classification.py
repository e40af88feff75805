"""A classifier's report in a terminal."""

from collections.abc import Sequence

from hitmiss.base.errors import counted
from hitmiss.base.wording import figure
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.tally import Tally
from hitmiss.report.terminal.grid import Lines, View, figure_row, heading, sentence
from hitmiss.report.terminal.matrix import matrix_lines
from hitmiss.report.terminal.sections import (
    Document,
    best_threshold_lines,
    calibration_lines,
    class_lines,
    threshold_in_use,
)

_COUNTS_AND_RATES = ("support", "tp", "fp", "fn", "tn", "precision", "recall", "f_score")
_AGAINST_THE_REST = ("negatives", "specificity", "false_positive_rate")
_AREAS = ("roc_auc", "ap")
_KINDS = {"binary": "binary", "multiclass": "multi-class", "multilabel": "multi-label"}


def report_lines(document: Document, matrix: Tally, view: View) -> Lines:
    yield from _input_lines(document)
    yield from _summary_lines(document, view)
    yield from _area_lines(document, view)
    yield heading("Classes", threshold_in_use(document))
    yield from class_lines(document, _COUNTS_AND_RATES, view)
    yield from _footnotes(document)
    yield heading("Each class against the rest")
    areas = _AREAS if document["summary"] else ()
    yield from class_lines(document, (*_AGAINST_THE_REST, *areas), view)
    if isinstance(matrix, ConfusionMatrix):
        yield from matrix_lines(matrix, view)
    yield from best_threshold_lines(document)
    if view.details:
        yield from calibration_lines(document, view)


def _input_lines(document: Document) -> Lines:
    settings, samples = document["settings"], document["inputs"]["samples"]
    facts = [counted(len(document["classes"]), "class", "classes")]
    if samples is not None:
        facts.insert(0, counted(samples, "weighted sample" if settings["weighted"] else "sample"))
    if settings["positive"] is not None:
        facts.append(f"positive class {settings['positive']}")
    yield sentence(f"Classification ({_KINDS[settings['kind']]}): {', '.join(facts)}")
    if columns := settings.get("columns"):
        roles = (f"{role} from {_span(names)}" for role, names in columns.items())
        yield sentence(f"Columns: {'; '.join(roles)}")


def _span(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} to {names[-1]} ({len(names):,})"


def _summary_lines(document: Document, view: View) -> Lines:
    yield heading("Summary", threshold_in_use(document))
    if "hamming_loss" in document:
        names = ["accuracy", "error_rate", "hamming_loss"]
        remark = "Each class has its own 2×2 matrix. A sample is accurate if it is right in all."
    else:
        names = ["accuracy", "error_rate", "balanced_accuracy", "mcc", "kappa"]
        baseline = figure(document["baseline_accuracy"])
        remark = f"Always answering the commonest class would have accuracy {baseline}."
    yield from figure_row({name: document[name] for name in names}, view)
    yield sentence(remark)


def _area_lines(document: Document, view: View) -> Lines:
    settings, summary = document["settings"], document["summary"]
    if not summary:
        return
    whose = f"of class {settings['positive']}"
    if settings["ap_average"] == "macro":
        defined = sum(row["ap"] is not None for row in document["classes"])
        whose = f"macro over {counted(defined, 'class', 'classes')}"
    yield heading("Scores", f"{whose}; AP: {settings['ap_rule']}")
    shown = {name: at for name, at in summary.items() if name in _AREAS or name.startswith("top")}
    yield from figure_row(shown, view)


def _footnotes(document: Document) -> Lines:
    classes, covered = document["classes"], document["macro"]["classes"]
    yield sentence(
        f"Macro and weighted cover the classes that occur: {covered:,} of {len(classes):,}."
    )
    if any((row["precision"] is None) != (row["recall"] is None) for row in classes):
        yield sentence("A dash is undefined, and counts as 0 in an average.")
