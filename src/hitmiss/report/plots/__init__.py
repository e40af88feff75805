"""Plots with matplotlib: one on the user's axes, or all of a result's as files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hitmiss.base.errors import InputError, Notice, announce, require_choice
from hitmiss.base.progress import track
from hitmiss.report.figure_files import PNG_DPI, rendered
from hitmiss.report.files import Staging
from hitmiss.report.locale import ENGLISH, in_language
from hitmiss.report.plots.canvas import Canvas
from hitmiss.report.plots.catalogue import Drawable, plots_of
from hitmiss.report.plots.fonts import drawable_language
from hitmiss.report.views.matrix import Layout

_OPTIONS = ("kind", "normalize", "rows", "max_classes", "label", "lang")


def plot(view_of: Callable[[], Drawable], ax: Axes | None, options: Mapping[str, Any]) -> Axes:
    """The view is built here, since the fonts decide which language it can have."""
    if isinstance(ax, str):
        raise InputError(f"The first argument of plot() is the axes. Give kind={ax!r}.")
    for option in options:
        require_choice("An option of plot()", option, _OPTIONS)
    settings = dict(options)
    with in_language(settings.pop("lang", ENGLISH)):
        lang, notices = drawable_language()
    with in_language(lang):
        plots = plots_of(view_of())
        kind = settings.pop("kind", None) or next(iter(plots))
        require_choice("kind", kind, plots)
        layout = Layout(settings.pop("rows", "truth"), settings.pop("normalize", None))
        make_axes = _pyplot_axes if ax is None else lambda _: ax
        canvas = Canvas(make_axes=make_axes, layout=layout, **settings)
        drawn = plots[kind](canvas)
    announce([*notices, *canvas.fonts.notices()])
    return drawn


def write_plots(
    view_of: Callable[[], Drawable], folder: Path, staging: Staging, layout: Layout
) -> list[Notice]:
    """Every plot that the view has, as PNG and as SVG, named after its kind."""
    canvas = Canvas(make_axes=_windowless_axes, layout=layout)
    lang, notices = drawable_language()
    with in_language(lang):
        plots = plots_of(view_of())
        figures = (draw(canvas).figure for draw in plots.values())
        files = list(track(rendered(figures), "Drawing plots", len(plots)))
    for kind, by_suffix in zip(plots, files, strict=True):
        for suffix, content in by_suffix.items():
            staging.path(Path(folder) / f"{kind}.{suffix}").write_bytes(content)
    return [*notices, *canvas.fonts.notices()]


def _pyplot_axes(size: tuple[float, float]) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def _windowless_axes(size: tuple[float, float]) -> Axes:
    figure = Figure(size, PNG_DPI)
    figure.set_layout_engine("none")
    return figure.add_subplot()
