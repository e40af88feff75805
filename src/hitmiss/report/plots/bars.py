"""Charts with a row per class, error type or metric."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from hitmiss.base.arrays import Floats
from hitmiss.base.table import Table
from hitmiss.base.wording import metric_title
from hitmiss.report.plots.canvas import COLOURS, GREY, Canvas

MAX_BARS = 40

_FEWEST_CLASSES = 10
_MARKERS = "osD^vP"


def draw_class_ap(
    canvas: Canvas, labels: Sequence[object], models: Mapping[str, Sequence[float]], rule: str
) -> Axes:
    """Best first. With too many classes the best are left out, which need no attention."""
    values = np.array(list(models.values())).reshape(len(models), len(labels))
    defined = np.flatnonzero(~np.isnan(values).all(axis=0))
    ranked = defined[np.argsort(-np.nanmean(values[:, defined], axis=0), kind="stable")]
    shown = ranked[-(canvas.max_classes or max(MAX_BARS // len(models), _FEWEST_CLASSES)) :]
    ax = _rows(canvas, [labels[at] for at in shown], f"AP ({rule})", len(models))
    bars = {
        name: (row, [f"{value:.3f}" if value >= 0 else "" for value in row])
        for name, row in zip(models, values[:, shown], strict=True)
    }
    _draw_bars(canvas, ax, bars)
    ax.set(xlim=(0, 1.1), xticks=np.linspace(0, 1, 6))
    weakest = f"Showing the {len(shown):,} weakest of {len(ranked):,} classes."
    no_truth = f"Left out for lack of truth: {len(labels) - len(ranked):,}."
    notes = [weakest] * (len(shown) < len(ranked)) + [no_truth] * (len(ranked) < len(labels))
    canvas.title(ax, "AP per class", " ".join(notes))
    return ax


def draw_error_types(canvas: Canvas, models: Mapping[str, Table], iou: float) -> Axes:
    types = next(iter(models.values()))["type"].tolist()
    ax = _rows(canvas, types, f"AP at IoU {iou:g} that mending it would gain", len(models))
    bars = {
        name: (table["ap_gain"], [f"{row['ap_gain']:.3f} ({row['count']:,})" for row in table])
        for name, table in models.items()
    }
    _draw_bars(canvas, ax, bars)
    largest = max(np.nanmax(gains, initial=0) for gains, _ in bars.values())
    ax.set_xlim(0, 1.3 * largest or 1)
    canvas.title(ax, "Where AP is lost", "Over all scores. In brackets: how many errors.")
    return ax


def draw_differences(canvas: Canvas, differences: Table, beta: float) -> Axes:
    metrics = list(dict.fromkeys(differences["metric"]))
    models = list(dict.fromkeys(differences["model"]))
    titles = [metric_title(metric, beta) for metric in metrics]
    baseline = canvas.lettering.name(differences["baseline"][0])
    ax = _rows(canvas, titles, "", len(models))
    ax.set_xlabel(f"Difference from {baseline}", **canvas.lettering.font)
    ax.axvline(0, color=GREY, linewidth=1)
    for at, (model, offset) in enumerate(zip(models, _offsets(len(models)), strict=True)):
        rows = differences[differences["model"] == model]
        y = np.array([metrics.index(metric) for metric in rows["metric"]]) + offset
        # The first colour is the baseline's, as in the other plots.
        colour, marker = COLOURS[(at + 1) % len(COLOURS)], _MARKERS[at % len(_MARKERS)]
        ax.hlines(y, rows["low"], rows["high"], color=colour, linewidth=2)
        ax.plot(rows["value"], y, marker, color=colour, label=canvas.lettering.name(model))
    canvas.title(ax, "Differences", "A bootstrap interval that crosses 0 is too close to call.")
    canvas.legend(ax, beside=True)
    return ax


def _rows(canvas: Canvas, labels: Sequence[object], measure: str, models: int) -> Axes:
    height = 1.3 + max(1.6, len(labels) * (0.08 + 0.15 * models))
    ax = canvas.chart(measure, "", (6.4 if models == 1 else 7.8, height))
    names = list(map(canvas.lettering.name, labels))
    ax.set_yticks(range(len(names)), names, fontsize=9, **canvas.lettering.font)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    return ax


def _draw_bars(canvas: Canvas, ax: Axes, bars: Mapping[str, tuple[Floats, list[str]]]) -> None:
    offsets = _offsets(len(bars))
    for at, (name, (values, texts)) in enumerate(bars.items()):
        drawn = ax.barh(
            np.arange(len(values)) + offsets[at],
            np.nan_to_num(values),
            0.72 / len(bars),
            color=COLOURS[at % len(COLOURS)],
            label=canvas.lettering.name(name),
        )
        ax.bar_label(drawn, texts, padding=3, fontsize=8)
    if len(bars) > 1:
        canvas.legend(ax, beside=True)


def _offsets(models: int) -> Floats:
    return (np.arange(models) - (models - 1) / 2) * 0.78 / models
