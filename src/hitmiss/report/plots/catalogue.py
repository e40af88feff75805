"""Which plots each kind of view has, by name. The first is its default."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from matplotlib.axes import Axes

from hitmiss.report.heatmap import most_confused
from hitmiss.report.locale import _
from hitmiss.report.phrases import (
    labelled,
    sentences,
)
from hitmiss.report.plots.bars import draw_bars, draw_differences
from hitmiss.report.plots.canvas import Canvas
from hitmiss.report.plots.curves import Series, draw_against_score, draw_curves, draw_reliability
from hitmiss.report.plots.fonts import shortened
from hitmiss.report.plots.matrix import draw_matrix
from hitmiss.report.plots.models import draw_model_figures
from hitmiss.report.views.charts import CurveKind, Curves, CurveView, Reliability
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.model import ModelView, ReportView

Drawable: TypeAlias = ReportView | MatrixView | CurveView | Reliability
Plots: TypeAlias = dict[str, Callable[[Canvas], Axes]]
Models: TypeAlias = Mapping[str, ModelView]

MAX_CURVES = 5


def plots_of(view: Drawable) -> Plots:
    if isinstance(view, ReportView):
        return _matrices(view) | _charts(view.models)
    if isinstance(view, MatrixView):
        return {"matrix": partial(draw_matrix, matrix=view)}
    if isinstance(view, Reliability):
        return {"reliability": partial(_reliability, {"model": view})}
    return _plots_of_curve(view)


def _plots_of_curve(curve: CurveView) -> Plots:
    def series(canvas: Canvas) -> list[Series]:
        return [Series(canvas.label or _class_name(curve), curve)]

    plots: Plots = {curve.kind: lambda canvas: draw_curves(canvas, series(canvas))}
    if curve.kind == "pr":
        plots["score"] = lambda canvas: draw_against_score(canvas, series(canvas))
    return plots


def _matrices(report: ReportView) -> Plots:
    if report.differences is None:
        (model,) = report.models.values()
        return {"matrix": partial(_matrix, model, _("Confusion matrix"))}
    plots: Plots = {"differences": partial(draw_differences, differences=report.differences)}
    if report.model_figures is not None:
        plots["ranking"] = partial(draw_model_figures, figures=report.model_figures)
    # Numbered, since a model's name must not become a file's.
    for number, (name, model) in enumerate(report.models.items(), 1):
        plots[f"matrix_{number}"] = partial(_matrix, model, shortened(name))
    return plots


def _matrix(model: ModelView, title: str, canvas: Canvas) -> Axes:
    title = (
        _("{title} at {setting}", title=title, setting=model.setting) if model.setting else title
    )
    return draw_matrix(canvas, model.counts_at(None).matrix, title)


def _charts(models: Models) -> Plots:
    """The charts that all of these models can be drawn on."""
    first, plots = next(iter(models.values())), Plots()
    curves = {name: one.curves for name, one in models.items() if one.curves and one.curves.classes}
    if first.curves and len(curves) == len(models):
        for kind in first.curves.kinds:
            plots[kind] = partial(_curves, models, curves, kind, False)
            if kind == "pr":
                plots["score"] = partial(_curves, models, curves, kind, True)
    for name in first.bars:
        if all(name in model.bars for model in models.values()):
            plots[name] = partial(_bars, models, name)
    reliabilities = {name: one.reliability for name, one in models.items() if one.reliability}
    if len(reliabilities) == len(models):
        plots["reliability"] = partial(_reliability, reliabilities)
    return plots


def _curves(
    models: Models, curves: Mapping[str, Curves], kind: CurveKind, by_score: bool, canvas: Canvas
) -> Axes:
    first = next(iter(models))
    if len(models) > 1:
        series = [
            _series(models[name], curves[name], kind, [None])[0]._replace(name=name)
            for name in models
        ]
        label = series[0].curve.label
        left_out = (
            _("All classes together.") if label is None else _("Of {name}.", name=shortened(label))
        )
    else:
        classes, left_out = _classes_to_draw(models[first], curves[first], by_score, canvas)
        series = _series(models[first], curves[first], kind, classes)
        if canvas.label:
            series = [
                one._replace(
                    name=canvas.label if position is None else labelled(canvas.label, str(one.name))
                )
                for one, position in zip(series, classes, strict=True)
            ]
    notes = [curves[first].notes.get(kind, "")]
    if not all(math.isnan(one.score) for one in series):
        notes.append(_("A dot marks the threshold in use."))
    draw = draw_against_score if by_score else draw_curves
    return draw(canvas, series, sentences(notes), left_out)


def _classes_to_draw(
    model: ModelView, curves: Curves, by_score: bool, canvas: Canvas
) -> tuple[list[int | None], str]:
    """None stands for the default curve, which is enough where it is one class's own."""
    support = model.columns.classes["support"]
    default: list[int | None] = [None] * curves.has_default
    is_one_class = len(support) == 1 or curves.default_class is not None
    if default and (by_score or canvas.label or is_one_class):
        return default, ""
    with_curve = set(curves.classes)
    ranked = most_confused(model.counts_at(None).matrix).tolist()
    ranked = [position for position in ranked if position in with_curve and support[position]]
    shown = ranked[: canvas.max_classes or MAX_CURVES + (not default)] or [0]
    note = _(
        "Showing the {shown:,} most confused of {total:,} classes.",
        shown=len(shown),
        total=len(support),
    )
    return [*default, *shown], note if len(shown) < len(support) else ""


def _series(
    model: ModelView, curves: Curves, kind: CurveKind, classes: list[int | None]
) -> list[Series]:
    thresholds, series = model.counts_at(None).thresholds, []
    for position in classes:
        curve = curves.curve(kind, position)
        whose = curves.default_class if position is None else position
        score = model.in_use.score if whose is None else float(thresholds[whose])
        series.append(Series(_class_name(curve), curve, math.nan if score is None else score))
    return series


def _class_name(curve: CurveView) -> object:
    return _("all classes") if curve.label is None else curve.label


def _bars(models: Models, kind: str, canvas: Canvas) -> Axes:
    return draw_bars(canvas, {name: model.bars[kind]() for name, model in models.items()})


def _reliability(models: Mapping[str, Reliability], canvas: Canvas) -> Axes:
    alone = (canvas.label or _("model")) if len(models) == 1 else None
    setting, *others = {reliability.setting for reliability in models.values()}
    note = (
        _("At each model's threshold.")
        if others
        else setting and _("At {setting}.", setting=setting)
    )
    return draw_reliability(canvas, {alone or name: one for name, one in models.items()}, note)
