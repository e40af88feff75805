"""Drawing each kind of chart: bars, curves and the confusion matrix."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, to_rgb
from rich.cells import cell_len

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.language import N_, _, labelled, remarked, sentences
from hitmiss.base.text import is_undefined
from hitmiss.report.heatmap import MEASURES, Axis, Heatmap, lay_out
from hitmiss.report.plots.canvas import (
    BLUE,
    CHART_SIZE,
    COLOURS,
    GREY,
    LEGEND_INSIDE,
    VERMILLION,
    Canvas,
    bar_style,
    marker,
    next_style,
    series_style,
)
from hitmiss.report.plots.fonts import shortened
from hitmiss.report.titles import metric_title
from hitmiss.report.views import (
    Bars,
    CurveView,
    Differences,
    MatrixView,
    ModelFigures,
    Reliability,
    Trace,
)

_MAX_BARS = 40
_MIN_BARS = 10

_MAX_POINTS = 2000
_UNIT_RANGE = (-0.02, 1.02)
_HEADINGS = {
    "pr": (N_("Precision against recall"), N_("Recall"), N_("Precision")),
    "roc": (N_("ROC"), N_("False-positive rate"), N_("Recall (true-positive rate)")),
    "froc": (N_("FROC"), N_("False positives per image"), N_("Recall")),
    "overkill": (N_("Misses against overkill"), N_("Overkill rate"), N_("Miss rate")),
}

_MATRIX_CLASSES = 30

_DIGIT_WIDTH = 0.64
"""Of a font's size."""

_MAX_TICK_NAMES = 40

_BRIGHTNESS = np.array([0.299, 0.587, 0.114])
"""How much red, green and blue add to it."""


class Series(NamedTuple):
    name: object
    curve: CurveView
    score: float = math.nan
    """The threshold to mark, or NaN."""


def draw_matrix(canvas: Canvas, matrix: MatrixView, title: str = "") -> Axes:
    heatmap = lay_out(matrix, canvas.layout, canvas.max_classes or _MATRIX_CLASSES)
    filled = np.argwhere((heatmap.values > 0) & ~heatmap.blank)
    texts = {(row, column): heatmap.text(row, column, canvas.digits) for row, column in filled}
    digits = max(map(len, texts.values()), default=1)
    ax = canvas.make_axes(_figure_size(heatmap, digits))
    colours = _colours(heatmap, canvas.cmap)
    if heatmap.values.size:
        ax.imshow(colours, aspect="auto", interpolation="none")
    size = _font_size(ax, heatmap, digits)
    _write_numbers(ax, colours, texts, size)
    _name_axes(canvas, ax, heatmap, size)
    _draw_grid(ax, heatmap)
    key = _(MEASURES[heatmap.normalize]).capitalize()
    if canvas.cmap is None:
        key = _("{measure}. Blue is right, orange is wrong.", measure=key)
    canvas.title(ax, title or _("Confusion matrix"), key, *heatmap.notes)
    return ax


def draw_curves(canvas: Canvas, series: Sequence[Series], *notes: str) -> Axes:
    """Curves of one kind on one chart."""
    kind = series[0].curve.kind
    title, x, y = map(_, _HEADINGS[kind])
    ax = canvas.chart(x, y, _chart_size(series))
    for name, curve, score in series:
        text = canvas.fonts.name(name)
        if kind == "roc":
            auc = _("undefined") if math.isnan(curve.auc) else f"AUC {canvas.rate(curve.auc)}"
            text += canvas.fonts.text(remarked("", auc))
        _draw_trace(ax, curve.trace(), text, score)
    ax.set_ylim(_UNIT_RANGE)
    if kind == "froc":
        _scale_false_positives(ax)
    else:
        ax.set_xlim(_UNIT_RANGE)
    if kind == "roc":
        _draw_diagonal(ax)
    canvas.title(ax, title, *notes)
    canvas.legend(ax)
    return ax


def draw_against_score(canvas: Canvas, series: Sequence[Series], *notes: str) -> Axes:
    """Precision, recall and F of one curve, or the F of several."""
    rates = (_("Precision"), _("Recall"), metric_title("f_score", series[0].curve.beta))
    ax = canvas.chart(
        _("Score threshold"), _("Rate") if len(series) == 1 else rates[-1], _chart_size(series)
    )
    for name, curve, score in series:
        scores = curve.thresholds
        traces = [Trace(scores, values, scores) for values in curve.rates().values()]
        named = {_rate_name(canvas, rate): trace for rate, trace in zip(rates, traces, strict=True)}
        if len(series) > 1:
            named = {canvas.fonts.name(name): traces[-1]}
        for text, trace in named.items():
            _draw_trace(ax, trace, text, score, by_score=True)
    ax.set_ylim(_UNIT_RANGE)
    title = _("{metric} against the score", metric=rates[-1])
    if len(series) == 1:
        title = _("Precision, recall and {metric} against the score", metric=rates[-1])
    canvas.title(ax, title, *notes)
    canvas.legend(ax)
    return ax


def draw_reliability(canvas: Canvas, models: Mapping[str, Reliability], *notes: str) -> Axes:
    measure, *others = {bins.measure for bins in models.values()}
    ax = canvas.chart(_("Mean score"), measure if measure and not others else _("Observed share"))
    _draw_diagonal(ax)
    for name, bins in models.items():
        x, y = bins.mean_score, bins.hit_rate
        ece = remarked("", f"ECE {canvas.rate(bins.ece)}")
        error = "" if math.isnan(bins.ece) else canvas.fonts.text(ece)
        style = next_style(ax)
        ax.plot(x, y, label=canvas.fonts.name(name) + error, gid="series", **style)
        shares = bins.counts / bins.counts.sum()
        ax.scatter(x, y, 10 + 150 * shares, color=style["color"], zorder=3, clip_on=False)
    ax.set(xlim=_UNIT_RANGE, ylim=_UNIT_RANGE)
    key = _("Below the diagonal, scores are too high. Larger dots hold more predictions.")
    canvas.title(ax, _("Reliability"), key, *notes)
    canvas.legend(ax)
    return ax


def draw_bars(canvas: Canvas, models: Mapping[str, Bars]) -> Axes:
    first = next(iter(models.values()))
    # Models may differ in the classes that only their predictions have.
    names = list(dict.fromkeys(name for bars in models.values() for name in bars.names))
    by_name = [_values_and_texts(canvas, bars) for bars in models.values()]
    rows = [[bars.get(name, (np.nan, "")) for name in names] for bars in by_name]
    values = np.array([[value for value, _text in row] for row in rows], float)
    shown, left_out = np.arange(len(names)), ""
    if first.per_class:
        shown, left_out = _weakest(values, canvas.max_classes)
    ax = _horizontal_chart(canvas, [names[index] for index in shown], first.measure, len(models))
    for index, (model, offset) in enumerate(zip(models, _offsets(len(models)), strict=True)):
        drawn = ax.barh(
            np.arange(len(shown)) + offset,
            np.nan_to_num(values[index, shown]),
            0.72 / len(models),
            label=canvas.fonts.name(model),
            **bar_style(index),
        )
        ax.bar_label(drawn, [rows[index][bar][1] for bar in shown], padding=3, fontsize=8)
    if first.per_class:
        ax.set(xlim=(0, 1.1), xticks=np.linspace(0, 1, 6))
    else:
        ax.set_xlim(0, 1.3 * np.nanmax(values, initial=0) or 1)
    canvas.title(ax, first.title, first.note, left_out)
    if len(models) > 1:
        canvas.legend(ax, beside=True)
    return ax


def draw_boxes(canvas: Canvas, models: Mapping[str, Bars]) -> Axes:
    """Draw a box plot for each name, whose row of values may have gaps."""
    first = next(iter(models.values()))
    by_name = [
        {name: row[~np.isnan(row)] for name, row in zip(bars.names, bars.values, strict=True)}
        for bars in models.values()
    ]
    names = list(dict.fromkeys(name for rows in by_name for name in rows if len(rows[name])))
    means = [
        [rows[name].mean() if len(rows.get(name, ())) else np.nan for name in names]
        for rows in by_name
    ]
    # Of rates the lowest are the weakest, and of distances the highest.
    shown, left_out = _weakest(np.array(means) * (1 if first.per_class else -1), canvas.max_classes)
    names = [names[index] for index in shown]
    ax = _horizontal_chart(canvas, names, first.measure, len(models))
    for index, (model, offset) in enumerate(zip(models, _offsets(len(models)), strict=True)):
        rows = [by_name[index].get(name, np.empty(0)) for name in names]
        y, style = np.arange(len(rows)) + offset, bar_style(index)
        filled = [row if len(row) else [np.nan] for row in rows]
        ends = np.array([np.percentile(row, (0, 25, 50, 75, 100)) for row in filled]).T
        height, label = 0.6 / len(models), canvas.fonts.name(model)
        ax.hlines(y, ends[0], ends[4], style["color"], linewidth=0.8)
        ax.barh(y, ends[3] - ends[1], height, ends[1], alpha=0.35, label=label, **style)
        ax.vlines(ends[2], y - height / 2, y + height / 2, "black", gid="medians", zorder=4)
        dots = np.concatenate(rows), y.repeat(list(map(len, rows)))
        ax.scatter(*dots, 9, style["color"], linewidths=0, gid="cases", zorder=3)
    ax.set_xlim(*np.multiply(_UNIT_RANGE, 1 if first.per_class else ax.dataLim.x1 or 1))
    key = _("A dot is a case. A box holds the middle half, and its black line is the median.")
    canvas.title(ax, first.title, key, left_out)
    if len(models) > 1:
        canvas.legend(ax, beside=True)
    return ax


def draw_trials(canvas: Canvas, models: Mapping[str, Bars]) -> Axes:
    """Draw each column of values against the setting that was tried. `texts` name the lines."""
    first = next(iter(models.values()))
    ax = canvas.chart(first.measure, _("Rate"))
    for model, trials in models.items():
        tried = np.array(trials.names, float)
        for title, values in zip(trials.texts, trials.values.T, strict=True):
            name = labelled(shortened(model), title) if len(models) > 1 else title
            style: dict[str, Any] = {**next_style(ax), "marker": ".", "markevery": None}
            ax.plot(tried, values, label=canvas.fonts.text(name), gid="series", **style)
            best = np.argsort(values, kind="stable")[-1]
            ax.scatter(tried[best], values[best], 160, style["color"], marker="*", gid="best")
    canvas.title(ax, first.title, _("A star marks the best of each line."))
    canvas.legend(ax)
    return ax


def draw_differences(canvas: Canvas, differences: Differences) -> Axes:
    models = differences.by_model
    metrics = list(dict.fromkeys(metric for intervals in models.values() for metric in intervals))
    measure = _("Difference from {baseline}", baseline=shortened(differences.baseline))
    ax = _horizontal_chart(canvas, metrics, measure, len(models))
    ax.axvline(0, color=GREY, linewidth=1)
    for index, (model, offset) in enumerate(zip(models, _offsets(len(models)), strict=True)):
        y = np.array(list(map(metrics.index, models[model]))) + offset
        low, value, high = zip(*models[model].values(), strict=True)
        # The first colour is the baseline's, as in the other plots.
        lap, position = divmod(index + 1, len(COLOURS))
        colour, shape = COLOURS[position], marker(lap + index % len(COLOURS))
        ax.hlines(y, low, high, color=colour, linewidth=2)
        ax.plot(value, y, ls="", marker=shape, color=colour, label=canvas.fonts.name(model))
    canvas.title(
        ax, _("Differences"), _("A bootstrap interval that crosses 0 is too close to call.")
    )
    canvas.legend(ax, beside=True)
    return ax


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
    named = range(0, models, -(-models // _MAX_TICK_NAMES))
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


def _values_and_texts(canvas: Canvas, bars: Bars) -> dict[Key, tuple[float, str]]:
    values = bars.values.tolist()
    texts = bars.texts or ["" if is_undefined(value) else canvas.rate(value) for value in values]
    return dict(zip(bars.names, zip(values, texts, strict=True), strict=True))


def _weakest(values: Floats, max_classes: int | None) -> tuple[Ints, str]:
    """Choose the classes to draw, best first. If there are too many, the best are left out."""
    models, classes = values.shape
    defined = np.flatnonzero(~np.isnan(values).all(axis=0))
    ranked = defined[np.argsort(-np.nanmean(values[:, defined], axis=0), kind="stable")]
    shown = ranked[-(max_classes or max(_MAX_BARS // models, _MIN_BARS)) :]
    notes = []
    if len(shown) < len(ranked):
        notes.append(
            _(
                "Showing the {shown:,} weakest of {total:,} classes.",
                shown=len(shown),
                total=len(ranked),
            )
        )
    if len(ranked) < classes:
        notes.append(_("Left out for lack of truth: {count:,}.", count=classes - len(ranked)))
    return shown, sentences(notes)


def _horizontal_chart(canvas: Canvas, labels: Sequence[object], measure: str, models: int) -> Axes:
    height = 1.3 + max(1.6, len(labels) * (0.08 + 0.15 * models))
    ax = canvas.chart(measure, "", (6.4 if models == 1 else 7.8, height))
    names = list(map(canvas.fonts.name, labels))
    ax.set_yticks(range(len(names)), names, fontsize=9, **canvas.fonts.font)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    return ax


def _offsets(models: int) -> Floats:
    return (np.arange(models) - (models - 1) / 2) * 0.78 / models


def _rate_name(canvas: Canvas, rate: str) -> str:
    if canvas.label is None:
        return canvas.fonts.text(rate)
    return canvas.fonts.name(canvas.label) + canvas.fonts.text(labelled("", rate))


def _chart_size(series: Sequence[Series]) -> tuple[float, float]:
    return (7.8, 4.6) if len(series) > LEGEND_INSIDE else CHART_SIZE


def _draw_trace(ax: Axes, trace: Trace, text: str, score: float, by_score: bool = False) -> None:
    style: dict[str, Any] = next_style(ax)
    rows = trace.spaced_rows(_MAX_POINTS)
    x, y = trace.x[rows], trace.y[rows]
    if by_score and len(x) and score < x[-1]:
        x, y = np.append(x, score), np.append(y, y[-1])
    # A rate holds from one score down to the next, so against the score it is a staircase.
    steps = "steps-post" if by_score else "default"
    if np.count_nonzero(np.isfinite(y)) < 3:
        style = {"marker": ".", **style, "markevery": None}
    ax.plot(x, y, label=text, gid="series", drawstyle=steps, **style)
    if point := trace.point_at(score):
        dot = {"color": style["color"], "markeredgecolor": "white", "markersize": 8, "zorder": 4}
        ax.plot(score if by_score else point[0], point[1], "o", gid="operating point", **dot)


def _scale_false_positives(ax: Axes) -> None:
    """Use a log axis past a few per image, or the part that matters would be a sliver."""
    most = ax.dataLim.x1 if ax.dataLim.x1 > 0 else 1
    if most > 4:
        ax.set_xscale("symlog", base=2, linthresh=1 / 8, linscale=0.5)
        ticks = np.append(0, 2.0 ** np.arange(-3, math.log2(most), 1 if most < 200 else 2))
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.minorticks_off()
    # The axis ends with the data, but for a margin that shows a dot there whole.
    scale = ax.xaxis.get_transform()
    ax.set_xlim(*scale.inverted().transform(scale.transform(np.array([most])) * _UNIT_RANGE))


def _draw_diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=(0, (2, 3)), zorder=1)


def _figure_size(heatmap: Heatmap, digits: int) -> tuple[float, float]:
    rows, columns = heatmap.values.shape
    margin = 0.9 + 0.07 * min(28, max(map(cell_len, heatmap.rows.names), default=0))
    width = max(3.9, columns * max(0.3, 0.08 * digits))
    return width + margin, max(3.2, rows * 0.3) + margin * 0.7 + 0.9


def _font_size(ax: Axes, heatmap: Heatmap, digits: int) -> float:
    """Find the size in points that fits a cell. The axes may be the user's own, of any size."""
    rows, columns = np.maximum(heatmap.values.shape, 1)
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    return float(min(12, 0.6 * height / rows, 0.85 * width / columns / digits / _DIGIT_WIDTH))


def _colours(heatmap: Heatmap, cmap: str | Colormap | None) -> Array:
    """Colour the cells as RGBA bytes, which matplotlib enlarges with the least time and memory."""
    full = np.where(heatmap.right[..., None], to_rgb(BLUE), to_rgb(VERMILLION))
    strength = np.where(heatmap.values > 0, 0.04 + 0.96 * heatmap.shades, 0)[..., None]
    colours: Floats = 1 - strength * (1 - full)
    if cmap is not None:
        colours = colormaps.get_cmap(cmap)(heatmap.shades)[..., :3]
    colours[heatmap.blank | np.isnan(heatmap.values)] = 0.93
    return (255 * np.insert(colours, 3, 1, axis=2)).astype(np.uint8)


def _write_numbers(ax: Axes, colours: Array, texts: dict[Any, str], size: float) -> None:
    dark = colours[..., :3] @ _BRIGHTNESS < 135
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
        range(len(columns)), columns, **font, **({} if _names_fit(heatmap.columns) else slanted)
    )
    ax.set_yticks(range(len(rows)), rows, **font)
    canvas.axis_titles(ax, heatmap.columns.title, heatmap.rows.title)
    for axis, labels in (
        (heatmap.rows, ax.get_yticklabels()),
        (heatmap.columns, ax.get_xticklabels()),
    ):
        for label in labels[axis.classes :]:
            label.set_fontstyle("italic")


def _names_fit(axis: Axis) -> bool:
    """Whether the names fit side by side. In UTF-8 the wide characters are the long ones."""
    longest = max((len(name.encode(errors="replace")) for name in axis.names), default=0)
    return longest <= 3 or longest * len(axis.names) <= 48


def _draw_grid(ax: Axes, heatmap: Heatmap) -> None:
    """Faint lines between cells, and a firm one where the classes end."""
    ax.grid(False)
    ax.tick_params(length=0)
    ax.spines[:].set_color("#D1D5DB")
    for axis, draw in ((heatmap.rows, ax.axhline), (heatmap.columns, ax.axvline)):
        for edge in range(1, len(axis.names)):
            colour = GREY if edge == axis.classes else "#E5E7EB"
            draw(edge - 0.5, color=colour, linewidth=1 if edge == axis.classes else 0.5)
