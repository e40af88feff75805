"""The parts of a report that both tasks share, read off the JSON document."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from hitmiss.base.table import Table
from hitmiss.base.wording import count, figure, metric_title
from hitmiss.report.terminal.grid import Lines, View, grid, heading, listing, sentence
from hitmiss.report.views import average_areas
from hitmiss.results.document import AVERAGES

Document: TypeAlias = Mapping[str, Any]

_COUNTS = ("support", "tp", "fp", "fn", "tn", "negatives")


def threshold_in_use(document: Document) -> str:
    """Such as "score >= 0.25"; empty where no threshold applies."""
    if (text := document["settings"]["score_text"]) is not None:
        return f"score >= {text}"
    return "a threshold per class" if _per_class(document) else ""


def class_lines(document: Document, columns: Sequence[str], view: View) -> Lines:
    """Each class, and then the averages, in the given columns of the document's `classes`."""
    beta = document["settings"]["beta"]
    columns = [*(["threshold_text"] if _per_class(document) else []), *columns]
    titles = [metric_title(name.removesuffix("_text"), beta) for name in columns]
    averages = [
        {**document[name], **average_areas(document, name), "name": f"({name})"}
        for name in AVERAGES
    ]
    rows = [
        [row["name"], *(_class_cell(row, name) for name in columns)]
        for row in (*document["classes"], *averages)
    ]
    rows.insert(len(rows) - len(averages), [""] * (len(columns) + 1))
    yield from grid(["class", *titles], rows, view)


def _per_class(document: Document) -> bool:
    return any("threshold_text" in row for row in document["classes"][:1])


def _class_cell(row: Document, column: str) -> str:
    if column not in row:
        return ""
    if column == "threshold_text":
        return str(row[column])
    return count(row[column]) if column in _COUNTS else figure(row[column])


def best_threshold_lines(document: Document) -> Lines:
    if (best := document["best_threshold"]) is None:
        return
    f_name = metric_title("f_score", document["settings"]["beta"])
    yield heading(f"Best {f_name} at score >= {best['score_text']}", _in_use(document))
    yield sentence(
        f"There, precision is {figure(best['precision'])}, recall {figure(best['recall'])} "
        f"and {f_name} {figure(best['f_score'])}."
    )


def _in_use(document: Document) -> str:
    if document["settings"]["score"] == document["best_threshold"]["score"]:
        return "the threshold in use"
    return f"in use: {threshold_in_use(document) or 'the given labels'}"


def calibration_lines(document: Document, view: View) -> Lines:
    if calibration := document.get("calibration"):
        kept = f"{threshold_in_use(document)}; " * (document["task"] == "detection")
        error = f"expected calibration error {figure(calibration['ece'])}"
        yield heading("Calibration", kept + error)
        filled = [row for row in calibration["bins"] if row["count"]]
        yield from listing(Table._from_rows(filled), view) if filled else ()
