"""Which plots each kind of object has, by name. The first is its default."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from matplotlib.axes import Axes

from hitmiss.base.coded import Key
from hitmiss.comparison.result import Comparison
from hitmiss.detection.result import DetectionResult
from hitmiss.metrics.calibration import Calibration
from hitmiss.metrics.curves import Curve, FrocCurve, RocCurve
from hitmiss.metrics.tally import Tally
from hitmiss.report.heatmap import most_confused
from hitmiss.report.plots.bars import draw_class_ap, draw_differences, draw_error_types
from hitmiss.report.plots.canvas import Canvas
from hitmiss.report.plots.curves import Series, draw_against_score, draw_curves, draw_reliability
from hitmiss.report.plots.matrix import draw_matrix
from hitmiss.report.traces import AnyCurve
from hitmiss.report.views import (
    ap_rule,
    calibration_of,
    curve_of,
    has_default_curve,
    operating_point,
)
from hitmiss.results.scored import ScoredResult as Result

Plots: TypeAlias = dict[str, Callable[[Canvas], Axes]]
Models: TypeAlias = Mapping[str, Result]

MAX_CURVES = 5


def plots_of(subject: object) -> Plots:
    if isinstance(subject, Result):
        return {"matrix": partial(_matrix, subject), **_charts({"model": subject})}
    if isinstance(subject, Comparison):
        return _comparison_plots(subject)
    if isinstance(subject, Tally):
        return {"matrix": lambda canvas: draw_matrix(canvas, subject)}
    if isinstance(subject, Calibration):
        return {"reliability": lambda on: draw_reliability(on, [(on.label or "model", subject)])}
    assert isinstance(subject, Curve | RocCurve | FrocCurve)
    return _curve_plots(subject)


def _curve_plots(curve: AnyCurve) -> Plots:
    def series(canvas: Canvas) -> list[Series]:
        return [Series(canvas.label or _class_name(curve.label), curve)]

    kind = {Curve: "pr", RocCurve: "roc", FrocCurve: "froc"}[type(curve)]
    plots: Plots = {kind: lambda canvas: draw_curves(canvas, series(canvas))}
    if kind == "pr":
        plots["score"] = lambda canvas: draw_against_score(canvas, series(canvas), 1.0)
    return plots


def _comparison_plots(comparison: Comparison) -> Plots:
    models: Any = comparison.results
    beta = comparison.beta
    plots: Plots = {"differences": lambda on: draw_differences(on, comparison.differences, beta)}
    # Numbered, since a model's name must not become a file's.
    for number, (name, result) in enumerate(models.items(), 1):
        plots[f"matrix_{number}"] = partial(_matrix, result, model=name)
    return plots | _charts(models)


def _charts(models: Models) -> Plots:
    """The charts that all of these models can be drawn on."""
    first, results = next(iter(models.values())), models.values()
    plots: Plots = {}
    if all(result._curve_labels() for result in results):
        kinds = ["pr", "score", "roc"] + ["froc"] * isinstance(first, DetectionResult)
        plots |= {kind: partial(_curves, models, kind) for kind in kinds}
        if all("ap" in result._class_metrics() for result in results):
            plots["ap"] = partial(_class_ap, models)
    if isinstance(first, DetectionResult):
        plots["errors"] = partial(_error_types, models)
    calibrations = {name: calibration_of(result) for name, result in models.items()}
    if all(calibrations.values()):
        plots["reliability"] = partial(_reliability, models, calibrations)
    return plots


def _matrix(result: Result, canvas: Canvas, model: str | None = None) -> Axes:
    title = "Confusion matrix" if model is None else canvas.lettering.name(model)
    setting = operating_point(result)
    return draw_matrix(canvas, result.confusion(), f"{title} at {setting}" if setting else title)


def _curves(models: Models, kind: str, canvas: Canvas) -> Axes:
    first = next(iter(models.values()))
    if len(models) > 1:
        series = [_series(result, kind, None, name) for name, result in models.items()]
        label = series[0].curve.label
        left_out = (
            "All classes together." if label is None else f"Of {canvas.lettering.name(label)}."
        )
    else:
        labels, left_out = _classes_to_draw(first, kind, canvas)
        series = [_series(first, kind, label, _series_name(canvas, label)) for label in labels]
    notes = []
    if isinstance(first, DetectionResult):
        iou = f"At IoU {first._settings()['iou']:g}."
        notes.append("Per image: is the class present?" if kind == "roc" else iou)
    if not all(math.isnan(each.score) for each in series):
        notes.append("A dot marks the threshold in use.")
    if kind == "score":
        return draw_against_score(canvas, series, first.beta, " ".join(notes), left_out)
    return draw_curves(canvas, series, " ".join(notes), left_out)


def _classes_to_draw(result: Result, kind: str, canvas: Canvas) -> tuple[list[Key | None], str]:
    """None stands for the default curve, which is enough where it is one class's own."""
    labels, with_curve = result.labels, set(result._curve_labels())
    default: list[Key | None] = [None] * has_default_curve(result)
    if default and (
        kind == "score" or canvas.label or len(labels) == 1 or result.curve().label is not None
    ):
        return default, ""
    matrix = result.confusion()
    ranked = [labels[at] for at in most_confused(matrix)]
    ranked = [label for label in ranked if label in with_curve and matrix[label].support]
    shown = ranked[: canvas.max_classes or MAX_CURVES + (not default)] or labels[:1]
    note = f"Showing the {len(shown):,} most confused of {len(labels):,} classes."
    return [*default, *shown], note if len(shown) < len(labels) else ""


def _series_name(canvas: Canvas, label: Key | None) -> object:
    if canvas.label and label is not None:
        return f"{canvas.label}: {label}"
    return canvas.label or label


def _series(result: Result, kind: str, label: Key | None, name: object) -> Series:
    curve = curve_of(result, kind, label)
    if curve.label is None:
        score = result.score if isinstance(result.score, float) else math.nan
    else:
        score = float(result._thresholds()[result._find_class(curve.label)])
    return Series(_class_name(curve.label) if name is None else name, curve, score)


def _class_name(label: Key | None) -> object:
    return "all classes" if label is None else label


def _class_ap(models: Models, canvas: Canvas) -> Axes:
    """Models may differ in the classes that only their predictions have."""
    by_class = {
        name: dict(zip(result.labels, result._class_metrics()["ap"], strict=True))
        for name, result in models.items()
    }
    labels = list(dict.fromkeys(label for each in by_class.values() for label in each))
    values = {name: [ap.get(at, math.nan) for at in labels] for name, ap in by_class.items()}
    return draw_class_ap(canvas, labels, values, ap_rule(next(iter(models.values()))))


def _error_types(models: Mapping[str, Any], canvas: Canvas) -> Axes:
    tables = {name: result.error_types() for name, result in models.items()}
    return draw_error_types(canvas, tables, next(iter(models.values()))._settings()["iou"])


def _reliability(models: Models, calibrations: Mapping[str, Any], canvas: Canvas) -> Axes:
    alone = canvas.label if len(calibrations) == 1 else None
    kept = {operating_point(at) for at in models.values() if isinstance(at, DetectionResult)}
    setting = next(iter(kept)) if len(kept) == 1 else "each model's threshold"
    named = [(alone or name, at) for name, at in calibrations.items()]
    return draw_reliability(canvas, named, f"At {setting}." if kept else "")
