"""What every plot shares: axes, titles, legends and colours."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from hitmiss.base.errors import InputError
from hitmiss.base.text import format_rate
from hitmiss.report.plots.fonts import Fonts
from hitmiss.report.views import Layout

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, VERMILLION, GREEN = "#0072B2", "#D55E00", "#009E73"
# Three of Paul Tol's follow. Nine colours and four dashes pair up in 36 ways.
COLOURS = (
    *(BLUE, VERMILLION, GREEN, "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#999933", "#882255"),
)
DASHES = ("-", "--", "-.", ":")
GREY = "#6B7280"

CHART_SIZE = (6.0, 4.6)
LEGEND_INSIDE = 4

_LEGEND_ROWS = 22
_MARKERS = "osD^vPX<>"
_HATCHES = "/\\.x|o"


@dataclass(frozen=True, kw_only=True)
class Canvas:
    """Where one plot goes, and the user's options for it."""

    make_axes: Callable[[tuple[float, float]], Axes]
    """Given the size in inches that the plot would like."""
    fonts: Fonts = field(default_factory=Fonts)
    layout: Layout = field(default_factory=Layout)
    max_classes: int | None = None
    label: str | None = None
    digits: int | None = None
    cmap: str | Colormap | None = None

    def __post_init__(self) -> None:
        limit = self.max_classes
        if limit is not None and (not isinstance(limit, int | np.integer) or limit < 1):
            raise InputError(
                "max_classes cannot be {value!r}. Give a whole number from 1 up.", value=limit
            )
        if (
            not isinstance(self.digits, int | np.integer | None)
            or not 0 <= (self.digits or 0) <= 10
        ):
            raise InputError(
                "digits cannot be {value!r}. Give a whole number from 0 to 10.", value=self.digits
            )
        if not isinstance(self.cmap, Colormap | None) and self.cmap not in list(colormaps):
            raise InputError(
                "cmap cannot be {value!r}. Give a colour map of Matplotlib, or its name, such as "
                '"Greens".',
                value=self.cmap,
            )

    def rate(self, value: float) -> str:
        return format_rate(value) if self.digits is None else format_rate(value, self.digits)

    def chart(self, x: str, y: str, size: tuple[float, float] = CHART_SIZE) -> Axes:
        ax = self.make_axes(size)
        self.axis_titles(ax, x, y)
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(True, color=GREY, alpha=0.18, linewidth=0.6)
        return ax

    def axis_titles(self, ax: Axes, x: str, y: str) -> None:
        ax.set_xlabel(self.fonts.text(x), **self.fonts.font)
        ax.set_ylabel(self.fonts.text(y), **self.fonts.font)

    def title(self, ax: Axes, title: str, *notes: str) -> None:
        """A heading, with a smaller line below it for each note."""
        lines = [self.fonts.text(note) for note in notes if note]
        # With `y` given, matplotlib does not measure every tick to find the title's place.
        place: dict[str, Any] = {"loc": "left", "y": 1, "pad": 8 + 11 * len(lines)}
        ax.set_title(self.fonts.text(title), **place, **self.fonts.font)
        for earlier in [text for text in ax.texts if text.get_gid() == "notes"]:
            earlier.remove()
        ax.annotate(
            "\n".join(lines),
            (0, 1),
            (0, 5),
            xycoords="axes fraction",
            textcoords="offset points",
            va="bottom",
            fontsize=8.5,
            color=GREY,
            gid="notes",
            **self.fonts.font,
        )

    def legend(self, ax: Axes, beside: bool = False) -> None:
        """Add the legend. More than a few entries go beside the axes, where they hide no curve."""
        entries = len(ax.get_legend_handles_labels()[0])
        if not entries:
            return
        earlier = ax.get_legend()
        in_use = earlier.get_texts()[0].get_fontfamily() if earlier and earlier.get_texts() else []
        families = list(dict.fromkeys([*in_use, *self.fonts.font["fontfamily"]]))
        place: dict[str, Any] = {"loc": "best", "edgecolor": "none"}
        if beside or entries > LEGEND_INSIDE:
            place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
            place["ncols"] = -(-entries // _LEGEND_ROWS)
        for text in ax.legend(prop={"family": families, "size": 9}, **place).get_texts():
            text.set(usetex=False, parse_math=True)


def next_style(ax: Axes) -> dict[str, Any]:
    return series_style(sum(line.get_gid() == "series" for line in ax.lines))


def series_style(index: int) -> dict[str, Any]:
    """Give a curve a style of its own. Dashes change too, so it differs in black and white."""
    lap, colour = divmod(index, len(COLOURS))
    style: dict[str, Any] = {"color": COLOURS[colour], "linestyle": DASHES[index % len(DASHES)]}
    if lap:
        # Not the first marker, a dot, which stands for the threshold.
        style |= {"marker": marker(lap), "markersize": 4.5, "markevery": (colour / 60, 0.15)}
    return style


def bar_style(index: int) -> dict[str, Any]:
    lap, colour = divmod(index, len(COLOURS))
    if not lap:
        return {"color": COLOURS[colour]}
    denser, pattern = divmod(lap - 1, len(_HATCHES))
    hatch = _HATCHES[pattern] * (4 + denser)
    return {"color": COLOURS[colour], "hatch": hatch, "edgecolor": "white", "linewidth": 0}


def marker(index: int) -> Any:
    """Give a marker of its own: the named ones, and then stars with ever more points."""
    return _MARKERS[index] if index < len(_MARKERS) else (index - len(_MARKERS) + 4, 1, 0)
