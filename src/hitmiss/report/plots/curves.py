"""PR, ROC, FROC, overkill and reliability curves, and the rates against the score."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from hitmiss.report.locale import N_, _
from hitmiss.report.phrases import (
    labelled,
    remarked,
)
from hitmiss.report.plots.canvas import CHART_SIZE, GREY, LEGEND_INSIDE, Canvas, next_style
from hitmiss.report.titles import metric_title
from hitmiss.report.traces import Trace, rates_of, trace_of
from hitmiss.report.views.charts import CurveView, Reliability

_POINTS = 2000
_UNIT = (-0.02, 1.02)
_HEADINGS = {
    "pr": (N_("Precision against recall"), N_("Recall"), N_("Precision")),
    "roc": (N_("ROC"), N_("False-positive rate"), N_("Recall (true-positive rate)")),
    "froc": (N_("FROC"), N_("False positives per image"), N_("Recall")),
    "overkill": (N_("Misses against overkill"), N_("Overkill rate"), N_("Miss rate")),
}


class Series(NamedTuple):
    name: object
    curve: CurveView
    score: float = math.nan
    """The threshold to mark, or NaN."""


def draw_curves(canvas: Canvas, series: Sequence[Series], *notes: str) -> Axes:
    """Curves of one kind on one chart."""
    kind = series[0].curve.kind
    title, x, y = map(_, _HEADINGS[kind])
    ax = canvas.chart(x, y, _size(series))
    for name, curve, score in series:
        text = canvas.fonts.name(name)
        if kind == "roc":
            auc = _("undefined") if math.isnan(curve.auc) else f"AUC {curve.auc:.3f}"
            text += canvas.fonts.text(remarked("", auc))
        _draw_trace(ax, trace_of(curve), text, score)
    ax.set_ylim(_UNIT)
    if kind == "froc":
        _scale_false_positives(ax)
    else:
        ax.set_xlim(_UNIT)
    if kind == "roc":
        _draw_diagonal(ax)
    canvas.title(ax, title, *notes)
    canvas.legend(ax)
    return ax


def draw_against_score(canvas: Canvas, series: Sequence[Series], *notes: str) -> Axes:
    """Precision, recall and F of one curve, or the F of several."""
    rates = (_("Precision"), _("Recall"), metric_title("f_score", series[0].curve.beta))
    ax = canvas.chart(
        _("Score threshold"), _("Rate") if len(series) == 1 else rates[-1], _size(series)
    )
    for name, curve, score in series:
        scores = curve.thresholds
        traces = [Trace(scores, values, scores) for values in rates_of(curve).values()]
        named = {_rate_name(canvas, rate): trace for rate, trace in zip(rates, traces, strict=True)}
        if len(series) > 1:
            named = {canvas.fonts.name(name): traces[-1]}
        for text, trace in named.items():
            _draw_trace(ax, trace, text, score, by_score=True)
    ax.set_ylim(_UNIT)
    title = _("{metric} against the score", metric=rates[-1])
    if len(series) == 1:
        title = _("Precision, recall and {metric} against the score", metric=rates[-1])
    canvas.title(ax, title, *notes)
    canvas.legend(ax)
    return ax


def draw_reliability(canvas: Canvas, models: Mapping[str, Reliability], *notes: str) -> Axes:
    ax = canvas.chart(_("Mean score"), _("Share that is right"))
    _draw_diagonal(ax)
    for name, bins in models.items():
        x, y = bins.mean_score, bins.hit_rate
        error = (
            "" if math.isnan(bins.ece) else canvas.fonts.text(remarked("", f"ECE {bins.ece:.3f}"))
        )
        style = next_style(ax)
        ax.plot(x, y, label=canvas.fonts.name(name) + error, gid="series", **style)
        shares = bins.counts / bins.counts.sum()
        ax.scatter(x, y, 10 + 150 * shares, color=style["color"], zorder=3, clip_on=False)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    key = _("Below the diagonal, scores are too confident. Larger dots hold more predictions.")
    canvas.title(ax, _("Reliability"), key, *notes)
    canvas.legend(ax)
    return ax


def _rate_name(canvas: Canvas, rate: str) -> str:
    if canvas.label is None:
        return canvas.fonts.text(rate)
    return canvas.fonts.name(canvas.label) + canvas.fonts.text(labelled("", rate))


def _size(series: Sequence[Series]) -> tuple[float, float]:
    return (7.8, 4.6) if len(series) > LEGEND_INSIDE else CHART_SIZE


def _draw_trace(ax: Axes, trace: Trace, text: str, score: float, by_score: bool = False) -> None:
    style: dict[str, Any] = next_style(ax)
    rows = trace.spaced_rows(_POINTS)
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
    """Past a few per image the axis doubles at each tick, or the part that matters is a sliver."""
    most = ax.dataLim.x1
    if most > 4:
        ax.set_xscale("symlog", base=2, linthresh=1 / 8, linscale=0.5)
        ticks = np.append(0, 2.0 ** np.arange(-3, math.log2(most), 1 if most < 200 else 2))
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.set_xlim(-0.02, 1.2 * most)


def _draw_diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=(0, (2, 3)), zorder=1)
