"""What every plot shares: axes, colours and fonts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes

from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import ENGLISH, _, current_language
from hitmiss.base.text import printable
from hitmiss.report.views import Layout

_LONGEST_NAME = 28
_REMEDY = (
    "For Chinese, Japanese or Korean install Noto Sans CJK: `apt install fonts-noto-cjk` on Debian "
    "and Ubuntu, or the language's optional fonts on Windows."
)

# What Windows, macOS and Linux usually have for Chinese, Japanese and Korean.
_PREFERRED_FONTS = (
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "WenQuanYi Micro Hei",
    "SimHei",
    "Microsoft JhengHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Apple SD Gothic Neo",
)


class Fonts:
    """Finds fonts for the text that it is given, and remembers what no font can draw."""

    def __init__(self) -> None:
        self._families: list[str] = list(rcParams["font.family"])
        self._undrawable: dict[str, None] = {}

    @property
    def font(self) -> dict[str, Any]:
        """Text properties for the names given so far."""
        return {"fontfamily": list(self._families), "usetex": False, "parse_math": True}

    def name(self, label: object) -> str:
        """A class or a model, short enough for a tick or a legend."""
        text = self.text(shortened(label))
        # Legends skip what starts with an underscore; a space of no width hides it from them.
        return "\u200b" * text.startswith("_") + text

    def text(self, words: str) -> str:
        """A character that no font has is written as its code, so that names still differ."""
        words = printable(words)
        lacking = {character for character in words if not self._can_draw(character)}
        if lacking:
            self._undrawable[words] = None
        text = "".join(ascii(each)[1:-1] if each in lacking else each for each in words)
        return text.replace("$", r"\$")

    def warnings(self) -> list[InputWarning]:
        message = (
            f"No installed font can draw {format_some(self._undrawable, 3)}, so plots show "
            f"character codes. {_REMEDY}"
        )
        return [InputWarning("missing-font", message)] if self._undrawable else []

    def _can_draw(self, character: str) -> bool:
        if character.isascii():
            return True
        if any(ord(character) in _characters(_font_file(family)) for family in self._families):
            return True
        family = _family_with(character)
        if family is not None:
            self._families.append(family)
        return family is not None


def drawable_language() -> tuple[str, list[InputWarning]]:
    """The language in use, or English if no font has it: titles in codes would help nobody."""
    title = _("Confusion matrix")
    if Fonts().text(title) == title:
        return current_language(), []
    message = (
        f"No installed font can draw the report's language, so plots are in English. {_REMEDY}"
    )
    return ENGLISH, [InputWarning("missing-font", message)]


def shortened(label: object) -> str:
    """Long names often differ only at the end, so the middle goes."""
    name = printable(label)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 11]}…{name[-10:]}"


@cache
def _family_with(character: str) -> str | None:
    having = (name for name in _families() if ord(character) in _characters(_font_file(name)))
    return next(having, None)


def _families() -> Iterator[str]:
    _register_new_fonts()
    regular = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight in (400, "normal")
    }
    yield from (name for name in _PREFERRED_FONTS if name in regular)
    # Last Resort has a box for every character, and pictures of emoji cannot be scaled.
    yield from sorted(name for name in regular if "Resort" not in name and "Emoji" not in name)


@cache
def _register_new_fonts() -> None:
    """Matplotlib lists the fonts once, and so misses one installed on our warning's advice."""
    known = {font.fname for font in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        try:
            font_manager.fontManager.addfont(path)
        except (OSError, RuntimeError, ValueError):
            continue


def _font_file(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))


@cache
def _characters(font_file: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(font_file).get_charmap())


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

    def __post_init__(self) -> None:
        limit = self.max_classes
        if limit is not None and (not isinstance(limit, int | np.integer) or limit < 1):
            raise InputError(f"max_classes cannot be {limit!r}. Give a whole number from 1 up.")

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
        """More than a few entries go beside the axes, where they hide no curve."""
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
    """No two are alike. Colour and dashes both change, so they differ in black and white too."""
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
    """Past the named ones, stars with ever more points."""
    return _MARKERS[index] if index < len(_MARKERS) else (index - len(_MARKERS) + 4, 1, 0)
