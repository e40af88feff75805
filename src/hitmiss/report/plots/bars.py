"""Charts with a row per class, error type or metric."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from hitmiss.base.arrays import Floats, Ints
from hitmiss.base.coded import Key
from hitmiss.base.wording import figure, is_undefined
from hitmiss.report.locale import _
from hitmiss.report.phrases import (
    sentences,
)
from hitmiss.report.plots.canvas import COLOURS, GREY, Canvas, bar_style, marker
from hitmiss.report.plots.fonts import shortened
from hitmiss.report.views.charts import Bars, Differences

MAX_BARS = 40

_FEWEST_CLASSES = 10


def draw_bars(canvas: Canvas, models: Mapping[str, Bars]) -> Axes:
    first = next(iter(models.values()))
    # Models may differ in the classes that only their predictions have.
    names = list(dict.fromkeys(name for bars in models.values() for name in bars.names))
    by_name = [_values_and_texts(bars) for bars in models.values()]
    rows = [[bars.get(name, (np.nan, "")) for name in names] for bars in by_name]
    values = np.array([[value for value, _text in row] for row in rows], float)
    shown, left_out = np.arange(len(names)), ""
    if first.per_class:
        shown, left_out = _weakest(values, canvas.max_classes)
    ax = _rows(canvas, [names[index] for index in shown], first.measure, len(models))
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


def draw_differences(canvas: Canvas, differences: Differences) -> Axes:
    models = differences.by_model
    metrics = list(dict.fromkeys(metric for intervals in models.values() for metric in intervals))
    measure = _("Difference from {baseline}", baseline=shortened(differences.baseline))
    ax = _rows(canvas, metrics, measure, len(models))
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


def _values_and_texts(bars: Bars) -> dict[Key, tuple[float, str]]:
    values = bars.values.tolist()
    texts = bars.texts or ["" if is_undefined(value) else figure(value) for value in values]
    return dict(zip(bars.names, zip(values, texts, strict=True), strict=True))


def _weakest(values: Floats, max_classes: int | None) -> tuple[Ints, str]:
    """Best first. With too many classes the best are left out, which need no attention."""
    models, classes = values.shape
    defined = np.flatnonzero(~np.isnan(values).all(axis=0))
    ranked = defined[np.argsort(-np.nanmean(values[:, defined], axis=0), kind="stable")]
    shown = ranked[-(max_classes or max(MAX_BARS // models, _FEWEST_CLASSES)) :]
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


def _rows(canvas: Canvas, labels: Sequence[object], measure: str, models: int) -> Axes:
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
