"""One model's part of the report: words for the template, and data for the script."""

from typing import Any, NamedTuple

from hitmiss.base.progress import track
from hitmiss.base.wording import FALSE_ALARM, MISSED, printable
from hitmiss.metrics.calibration import Calibration
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.metrics.tally import Tally
from hitmiss.report.heatmap import OUTCOMES, most_confused
from hitmiss.report.html.album import Album
from hitmiss.report.html.boxes import describe_boxes
from hitmiss.report.html.curves import describe_curves
from hitmiss.report.html.glossary import Term, glossary
from hitmiss.report.html.samples import describe_samples
from hitmiss.report.html.stops import describe_stop, make_stop, rounded, stop_scores
from hitmiss.report.html.verdict import Document, describe_inputs, describe_verdict, headline_class
from hitmiss.report.matrix_layout import background_name
from hitmiss.report.views import ap_rule, average_areas, calibration_of
from hitmiss.results.document import AVERAGES
from hitmiss.results.scored import ScoredResult as Result

# For all models of a report together. They hold its data to about 10 MB.
_STOP_NUMBERS = 600_000
_CURVE_NUMBERS = 450_000
_EXAMPLES = 30_000

_COUNTS = ("support", "tp", "fp", "fn", "tn")
_RATES = ("precision", "recall", "f_score")


class Model(NamedTuple):
    words: dict[str, Any]
    data: dict[str, Any]
    terms: dict[str, Term]
    inputs: str


def describe_model(name: str, result: Any, models: int, album: Album | None) -> Model:
    document = result.to_dict(details=False)
    best = document["best_threshold"] and document["best_threshold"]["score"]
    in_use = result.score if isinstance(result.score, float) else None
    scores = stop_scores(result, best, _STOP_NUMBERS // models)
    stops = [
        make_stop(result, score, exact=score in (best, in_use))
        for score in track(scores, "Counting at each threshold", len(scores))
    ]
    start = scores.index(in_use)
    matrix, calibration = stops[start].matrix, _filled(calibration_of(result))
    terms = _terms(result, document, calibration)
    if album is None:
        examples = describe_samples(result, stops, start, _EXAMPLES // models)
    else:
        examples = describe_boxes(result, stops, start, _EXAMPLES // models, album)
    data = {
        "name": printable(name),
        **_axes(matrix),
        "stops": [describe_stop(stop, result.beta, headline_class(result)) for stop in stops],
        "start": start,
        "best": scores.index(best) if best is not None and best in scores else None,
        **_class_columns(result, document, terms),
        "curves": describe_curves(result, stops, start, _CURVE_NUMBERS // models),
        **_curve_words(result, document),
        "reliability": calibration and _bins(calibration),
        "weighted": document["settings"].get("weighted", False),
        "hasExamples": True,
        **examples,
    }
    words = describe_verdict(result, document, matrix, calibration)
    words |= {"name": data["name"], "can_try_best": data["best"] is not None}
    words["has_slider"] = len(stops) > 1
    return Model(words, data, terms, describe_inputs(document))


def _filled(calibration: Calibration | None) -> Calibration | None:
    return calibration if calibration and calibration.counts.any() else None


def _bins(calibration: Calibration) -> dict[str, list[Any]]:
    return calibration.to_table()[calibration.counts > 0].to_dict()


def _axes(matrix: Tally) -> dict[str, Any]:
    labels = list(map(printable, matrix.labels))
    shared = {"labels": labels, "mostConfused": most_confused(matrix).tolist()}
    if not isinstance(matrix, ConfusionMatrix):
        names = {"rowNames": labels, "columnNames": OUTCOMES}
        return shared | names | {"multilabel": True, "axes": ["Label", "Outcome"]}
    names = {
        axis: labels + [background_name(meaning, labels)] * matrix.background
        for axis, meaning in (("rowNames", FALSE_ALARM), ("columnNames", MISSED))
    }
    return shared | names | {"multilabel": False, "axes": ["True", "Predicted"]}


def _terms(result: Result, document: Document, calibration: Calibration | None) -> dict[str, Term]:
    figures = {*_COUNTS, *_RATES, *document, *document["summary"]}
    if result.task == "detection":
        figures = figures - {"tn"} | {"iou", "roc_auc", "froc"}
    return glossary(figures | ({"ece"} if calibration else set()), result.beta, ap_rule(result))


def _class_columns(result: Result, document: Document, terms: dict[str, Term]) -> dict[str, Any]:
    """The class table's columns, and the values of those that the slider does not change."""
    fixed = {name: rounded(at, 3) for name, at in result._class_metrics().items() if name in terms}
    columns = [
        {
            "key": name,
            "title": terms[name].title,
            "hint": f"{terms[name].meaning} {terms[name].formula}",
            "isCount": name in _COUNTS,
        }
        for name in (*_COUNTS, *_RATES, *fixed)
        if name in terms
    ]
    support = [row["support"] for row in document["classes"]]
    areas = [average_areas(document, name) for name in AVERAGES]
    return {
        "classColumns": columns,
        "classFigures": fixed | {"support": support},
        "averageFigures": [
            {name: value and round(value, 3) for name, value in row.items()} for row in areas
        ],
    }


def _curve_words(result: Any, document: Document) -> dict[str, str]:
    positive, iou = getattr(result, "positive", None), document["settings"].get("iou")
    notes = [f"At IoU {iou:g}."] if iou else []
    notes += ["A dot marks the threshold."] * (result._scores() is not None)
    return {
        "defaultCurveName": "all classes" if positive is None else f"“{printable(positive)}”",
        "curveNote": " ".join([*notes, "Choose a class in the table to see its curves."]),
        "rocTitle": "ROC per image" if iou else "ROC",
    }
