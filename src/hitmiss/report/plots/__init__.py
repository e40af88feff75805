"""Plots with matplotlib: one on the user's axes, or all of a result's as files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from hitmiss.base.errors import Notice, announce, require_choice
from hitmiss.base.progress import track
from hitmiss.report.files import Staging
from hitmiss.report.locale import ENGLISH, in_language
from hitmiss.report.plots.canvas import Canvas
from hitmiss.report.plots.catalogue import Drawable, plots_of
from hitmiss.report.plots.fonts import drawable_language
from hitmiss.report.views.matrix import Layout

_OPTIONS = ("kind", "normalize", "rows", "max_classes", "label", "lang")
_PNG_DPI = 150
_MARGIN_INCHES = 0.1
# The usual compression takes twice as long, and saves a tenth of the bytes.
_FORMATS: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}, "svg": {}}


def plot(view_of: Callable[[], Drawable], ax: Axes | None, options: Mapping[str, Any]) -> Axes:
    """The view is built here, since the fonts decide which language it can have."""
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
        for kind, draw in track(plots.items(), "Drawing plots", len(plots)):
            figure = cast(Figure, draw(canvas).figure)
            # Left to `savefig`, every text would be measured several times for each format.
            ConstrainedLayoutEngine().execute(figure)
            bounds = figure.get_tightbbox().padded(_MARGIN_INCHES)
            for suffix, options in _FORMATS.items():
                target = staging.path(Path(folder) / f"{kind}.{suffix}")
                figure.savefig(target, format=suffix, dpi=_PNG_DPI, bbox_inches=bounds, **options)
    return [*notices, *canvas.fonts.notices()]


def _pyplot_axes(size: tuple[float, float]) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def _windowless_axes(size: tuple[float, float]) -> Axes:
    figure = FigureCanvasAgg(Figure(size, _PNG_DPI)).figure
    figure.set_layout_engine("none")
    return figure.add_subplot()
