"""The headline figures of a comparison's models, in the order given."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from rich.cells import cell_len

from hitmiss.report.locale import _
from hitmiss.report.plots.canvas import Canvas, series_style
from hitmiss.report.views.charts import ModelFigures

_MOST_NAMES = 40


def draw_model_figures(canvas: Canvas, figures: ModelFigures) -> Axes:
    models = len(figures.models)
    ax = canvas.chart("", "", (min(6.4 + 0.14 * models, 12), 4.8))
    for index, (title, values) in enumerate(figures.by_title.items()):
        style = series_style(index)
        style.update(marker=".", linewidth=1.2 if index else 2.2)
        ax.plot(values, label=canvas.fonts.text(title), gid="series", **style)
    deciding, values = next(iter(figures.by_title.items()))
    tied = [position for position in figures.tied if position != figures.best]
    mark = {"color": series_style(0)["color"], "zorder": 4}
    if not np.isnan(values[figures.best]):
        ax.scatter(tied, values[tied], 70, gid="tied", facecolors="white", **mark)
        ax.scatter(figures.best, values[figures.best], 220, marker="*", gid="best", **mark)
    named = range(0, models, -(-models // _MOST_NAMES))
    names = [canvas.fonts.name(figures.models[position]) for position in named]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    fits = len(names) * max(map(cell_len, names)) <= 60
    ax.set_xticks(named, names, fontsize=9, **({} if fits else slant), **canvas.fonts.font)
    ax.set_xlim(-0.5, models - 0.5)
    key = _(
        "A star marks the best {metric}, and a ring a model too close to tell from it.",
        metric=deciding,
    )
    canvas.title(ax, _("The models in the order given"), key)
    canvas.legend(ax, beside=True)
    return ax
