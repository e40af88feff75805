"""The confusion matrix as a picture, with a number in every cell that has one."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from rich.cells import cell_len

from hitmiss.base.arrays import Array, Floats
from hitmiss.report.heatmap import MEASURES, Axis, Heatmap, lay_out
from hitmiss.report.locale import _
from hitmiss.report.plots.canvas import BLUE, GREY, VERMILLION, Canvas
from hitmiss.report.views.matrix import MatrixView

MAX_CLASSES = 30

_DIGIT_WIDTH = 0.64
"""Of a font's size."""


def draw_matrix(canvas: Canvas, matrix: MatrixView, title: str = "") -> Axes:
    heatmap = lay_out(matrix, canvas.layout, canvas.max_classes or MAX_CLASSES)
    filled = np.argwhere((heatmap.values > 0) & ~heatmap.blank)
    texts = {(row, column): heatmap.text(row, column) for row, column in filled}
    digits = max(map(len, texts.values()), default=1)
    ax = canvas.make_axes(_figure_size(heatmap, digits))
    if heatmap.values.size:
        ax.imshow(_colours(heatmap), aspect="auto", interpolation="none")
    size = _font_size(ax, heatmap, digits)
    _write_numbers(ax, heatmap, texts, size)
    _name_axes(canvas, ax, heatmap, size)
    _rule(ax, heatmap)
    key = _(
        "{measure}. Blue is right, orange is wrong.",
        measure=_(MEASURES[heatmap.normalize]).capitalize(),
    )
    canvas.title(ax, title or _("Confusion matrix"), key, *heatmap.notes)
    return ax


def _figure_size(heatmap: Heatmap, digits: int) -> tuple[float, float]:
    rows, columns = heatmap.values.shape
    margin = 0.9 + 0.07 * min(28, max(map(cell_len, heatmap.rows.names), default=0))
    width = max(3.9, columns * max(0.3, 0.08 * digits))
    return width + margin, max(3.2, rows * 0.3) + margin * 0.7 + 0.9


def _font_size(ax: Axes, heatmap: Heatmap, digits: int) -> float:
    """What fits a cell, in points: the axes may be the user's own, of any size."""
    rows, columns = np.maximum(heatmap.values.shape, 1)
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    return float(min(12, 0.6 * height / rows, 0.85 * width / columns / digits / _DIGIT_WIDTH))


def _colours(heatmap: Heatmap) -> Array:
    """As bytes of RGBA, which matplotlib enlarges to pixels with the least time and memory."""
    full = np.where(heatmap.right[..., None], to_rgb(BLUE), to_rgb(VERMILLION))
    strength = np.where(heatmap.values > 0, 0.1 + 0.9 * heatmap.shades, 0)[..., None]
    colours: Floats = 1 - strength * (1 - full)
    colours[heatmap.blank | np.isnan(heatmap.values)] = 0.93
    return (255 * np.insert(colours, 3, 1, axis=2)).astype(np.uint8)


def _write_numbers(ax: Axes, heatmap: Heatmap, texts: dict[Any, str], size: float) -> None:
    dark = heatmap.shades > np.where(heatmap.right, 0.7, 0.9)
    for (row, column), text in texts.items():
        colour = "white" if dark[row, column] else "black"
        style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "usetex": False}
        ax.text(column, row, text, fontsize=size, color=colour, in_layout=False, **style)


def _name_axes(canvas: Canvas, ax: Axes, heatmap: Heatmap, size: float) -> None:
    rows, columns = (
        list(map(canvas.fonts.name, axis.names)) for axis in (heatmap.rows, heatmap.columns)
    )
    font: dict[str, Any] = canvas.fonts.font | {"fontsize": min(10, size + 1)}
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        range(len(columns)), columns, **font, **({} if _fit(heatmap.columns) else slanted)
    )
    ax.set_yticks(range(len(rows)), rows, **font)
    canvas.axis_titles(ax, heatmap.columns.title, heatmap.rows.title)
    for axis, labels in (
        (heatmap.rows, ax.get_yticklabels()),
        (heatmap.columns, ax.get_xticklabels()),
    ):
        for label in labels[axis.classes :]:
            label.set_fontstyle("italic")


def _fit(axis: Axis) -> bool:
    """Whether the names fit side by side. In UTF-8 the wide characters are the long ones."""
    longest = max((len(name.encode(errors="replace")) for name in axis.names), default=0)
    return longest <= 3 or longest * len(axis.names) <= 48


def _rule(ax: Axes, heatmap: Heatmap) -> None:
    """Faint lines between cells, and a firm one where the classes end."""
    ax.grid(False)
    ax.tick_params(length=0)
    ax.spines[:].set_color("#D1D5DB")
    for axis, draw in ((heatmap.rows, ax.axhline), (heatmap.columns, ax.axvline)):
        for edge in range(1, len(axis.names)):
            colour = GREY if edge == axis.classes else "#E5E7EB"
            draw(edge - 0.5, color=colour, linewidth=1 if edge == axis.classes else 0.5)
