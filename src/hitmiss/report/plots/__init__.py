"""Plots with matplotlib: one on the user's axes, or all of a result's as files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hitmiss.base.errors import Notice, announce, require_choice
from hitmiss.report.files import Staging
from hitmiss.report.plots.canvas import Canvas
from hitmiss.report.plots.catalogue import plots_of

_OPTIONS = ("kind", "normalize", "rows", "max_classes", "label")
_PNG_DPI = 150


def plot(subject: object, ax: Axes | None, options: Mapping[str, Any]) -> Axes:
    for option in options:
        require_choice("An option of plot()", option, _OPTIONS)
    plots, settings = plots_of(subject), dict(options)
    kind = settings.pop("kind", None) or next(iter(plots))
    require_choice("kind", kind, plots)
    canvas = Canvas(make_axes=_pyplot_axes if ax is None else lambda _: ax, **settings)
    drawn = plots[kind](canvas)
    announce(canvas.lettering.notices())
    return drawn


def write_plots(
    subject: object,
    folder: Path,
    staging: Staging,
    *,
    rows: str = "truth",
    normalize: str | None = None,
) -> list[Notice]:
    """Every plot of a result or a comparison, as PNG and as SVG, named after its kind."""
    canvas = Canvas(make_axes=_windowless_axes, rows=rows, normalize=normalize)
    for kind, draw in plots_of(subject).items():
        figure = cast(Figure, draw(canvas).figure)
        for suffix in ("png", "svg"):
            target = staging.path(Path(folder) / f"{kind}.{suffix}")
            figure.savefig(target, format=suffix, dpi=_PNG_DPI, bbox_inches="tight")
    return canvas.lettering.notices()


def _pyplot_axes(size: tuple[float, float]) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def _windowless_axes(size: tuple[float, float]) -> Axes:
    return Figure(figsize=size, layout="constrained").add_subplot()
