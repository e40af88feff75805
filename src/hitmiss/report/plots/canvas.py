"""What every plot shares: its axes, colours and trim. Nothing here touches global style."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes

from hitmiss.report.heatmap import check_layout, checked_limit
from hitmiss.report.plots.lettering import Lettering

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, VERMILLION, GREEN = "#0072B2", "#D55E00", "#009E73"
COLOURS = (BLUE, VERMILLION, GREEN, "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ("-", "--", "-.", ":")
GREY = "#6B7280"

CHART_SIZE = (6.0, 4.6)
LEGEND_INSIDE = 4


@dataclass(frozen=True, kw_only=True)
class Canvas:
    """Where one plot goes, and the user's options for it."""

    make_axes: Callable[[tuple[float, float]], Axes]
    """Given the size in inches that the plot would like."""
    lettering: Lettering = field(default_factory=Lettering)
    rows: str = "truth"
    normalize: str | None = None
    max_classes: int | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        check_layout(self.rows, self.normalize)
        if self.max_classes is not None:
            checked_limit(self.max_classes)

    def chart(self, x: str, y: str, size: tuple[float, float] = CHART_SIZE) -> Axes:
        ax = self.make_axes(size)
        ax.set(xlabel=x, ylabel=y, axisbelow=True)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(True, color=GREY, alpha=0.18, linewidth=0.6)
        return ax

    def title(self, ax: Axes, title: str, *notes: str) -> None:
        """A heading, with a smaller line below it for each note."""
        lines = [note for note in notes if note]
        ax.set_title(title, loc="left", pad=8 + 11 * len(lines), **self.lettering.font)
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
            **self.lettering.font,
        )

    def legend(self, ax: Axes, beside: bool = False) -> None:
        """More than a few entries go beside the axes, where they hide no curve."""
        entries = len(ax.get_legend_handles_labels()[0])
        if not entries:
            return
        earlier = ax.get_legend()
        fonts = earlier.get_texts()[0].get_fontfamily() if earlier and earlier.get_texts() else []
        families = list(dict.fromkeys([*fonts, *self.lettering.font["fontfamily"]]))
        place: dict[str, Any] = {"loc": "best", "edgecolor": "none"}
        if beside or entries > LEGEND_INSIDE:
            place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        for text in ax.legend(prop={"family": families, "size": 9}, **place).get_texts():
            text.set(usetex=False, parse_math=True)


def next_style(ax: Axes) -> dict[str, Any]:
    """Colour and dashes both change, so that curves also differ in black and white."""
    drawn = sum(line.get_gid() == "series" for line in ax.lines)
    return {"color": COLOURS[drawn % len(COLOURS)], "linestyle": DASHES[drawn % len(DASHES)]}
