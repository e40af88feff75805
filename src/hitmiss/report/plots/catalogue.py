"""The plots that each view has, by name: drawn on the user's axes, or written as files."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hitmiss.base.errors import InputError, InputWarning, emit_warnings, require_choice
from hitmiss.base.language import Message, _, in_language, labelled, sentences
from hitmiss.base.progress import track
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import most_confused
from hitmiss.report.plots.canvas import Canvas
from hitmiss.report.plots.charts import (
    Series,
    draw_against_score,
    draw_bars,
    draw_boxes,
    draw_curves,
    draw_differences,
    draw_matrix,
    draw_model_figures,
    draw_reliability,
    draw_trials,
)
from hitmiss.report.plots.fonts import drawable_language, shortened
from hitmiss.report.plots.rendering import PNG_DPI, SIGNATURE, rendered
from hitmiss.report.views import (
    CurveKind,
    Curves,
    CurveView,
    Layout,
    MatrixView,
    ModelView,
    Reliability,
    ReportView,
)

Drawable: TypeAlias = ReportView | MatrixView | CurveView | Reliability
Plots: TypeAlias = dict[str, Callable[[Canvas], Axes]]
Models: TypeAlias = Mapping[str, ModelView]

_MAX_CURVES = 5

_OPTIONS = ("kind", "normalize", "rows", "max_classes", "label", "digits", "cmap", "lang")


def plot(view_of: Callable[[], Drawable], ax: Axes | None, options: Mapping[str, Any]) -> Axes:
    """Draw one plot. The view is built here, since the fonts decide which language it can have."""
    if isinstance(ax, str):
        raise InputError("The first argument of plot() is the axes. Give kind={kind!r}.", kind=ax)
    for option in options:
        require_choice(Message("An option of plot()"), option, _OPTIONS)
    settings = dict(options)
    lang, warnings = drawable_language()
    with in_language(lang):
        plots = plots_of(view_of())
        kind = settings.pop("kind", None) or next(iter(plots))
        require_choice("kind", kind, plots)
        layout = Layout(settings.pop("rows", "truth"), settings.pop("normalize", None))
        make_axes = _pyplot_axes if ax is None else lambda _: ax
        canvas = Canvas(make_axes=make_axes, layout=layout, **settings)
        drawn = plots[kind](canvas)
    emit_warnings([*warnings, *canvas.fonts.warnings()])
    return drawn


def write_plots(
    view_of: Callable[[], Drawable], folder: Path, staging: Staging, layout: Layout
) -> list[InputWarning]:
    """Write every plot of a view as PNG, SVG and PDF, named after its kind, and give warnings."""
    canvas = Canvas(make_axes=_windowless_axes, layout=layout)
    lang, warnings = drawable_language()
    progress = _("Drawing plots")
    with in_language(lang):
        plots = plots_of(view_of())
        figures = (draw(canvas).figure for draw in plots.values())
        files = list(track(rendered(figures), progress, len(plots)))
    for kind, by_suffix in zip(plots, files, strict=True):
        for suffix, content in by_suffix.items():
            staging.path(folder / f"{kind}.{suffix}").write_bytes(content)
    stale = staging.stale_warnings(folder, [".png", ".svg", ".pdf"], SIGNATURE.encode())
    return [*warnings, *canvas.fonts.warnings(), *stale]


def plots_of(view: Drawable) -> Plots:
    """List the plots that a view has, by kind. The first is the default."""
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
    """Choose the curves, with a note on those left out.

    None stands for the default curve, which is enough where it is one class's own.
    """
    support = model.columns.classes["support"]
    default: list[int | None] = [None] * curves.has_default
    is_one_class = len(support) == 1 or curves.default_class is not None
    if default and (by_score or canvas.label or is_one_class):
        return default, ""
    with_curve = set(curves.classes)
    ranked = most_confused(model.counts_at(None).matrix).tolist()
    ranked = [position for position in ranked if position in with_curve and support[position]]
    shown = ranked[: canvas.max_classes or _MAX_CURVES + (not default)] or [0]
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
    bars = {name: model.bars[kind]() for name, model in models.items()}
    if kind == "nms":
        return draw_trials(canvas, bars)
    has_rows = next(iter(bars.values())).values.ndim == 2
    return (draw_boxes if has_rows else draw_bars)(canvas, bars)


def _reliability(models: Mapping[str, Reliability], canvas: Canvas) -> Axes:
    alone = (canvas.label or _("model")) if len(models) == 1 else None
    setting, *others = {reliability.setting for reliability in models.values()}
    note = (
        _("At each model's threshold.")
        if others
        else setting and _("At {setting}.", setting=setting)
    )
    return draw_reliability(canvas, {alone or name: one for name, one in models.items()}, note)


def _pyplot_axes(size: tuple[float, float]) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def _windowless_axes(size: tuple[float, float]) -> Axes:
    figure = Figure(size, PNG_DPI)
    figure.set_layout_engine("none")
    return figure.add_subplot()
