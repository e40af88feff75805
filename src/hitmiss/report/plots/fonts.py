"""Text for matplotlib: never read as a formula, never drawn as empty boxes."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams

from hitmiss.base.errors import Notice, sample
from hitmiss.base.wording import printable
from hitmiss.report.locale import ENGLISH, _, current_language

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

    def notices(self) -> list[Notice]:
        message = (
            f"No installed font can draw {sample(self._undrawable, 3)}, so plots show character "
            f"codes. {_REMEDY}"
        )
        return [Notice("missing-font", message)] if self._undrawable else []

    def _can_draw(self, character: str) -> bool:
        if character.isascii():
            return True
        if any(ord(character) in _characters(_font_file(family)) for family in self._families):
            return True
        family = _family_with(character)
        if family is not None:
            self._families.append(family)
        return family is not None


def drawable_language() -> tuple[str, list[Notice]]:
    """The language in use, or English if no font has it: titles in codes would help nobody."""
    title = _("Confusion matrix")
    if Fonts().text(title) == title:
        return current_language(), []
    message = (
        f"No installed font can draw the report's language, so plots are in English. {_REMEDY}"
    )
    return ENGLISH, [Notice("missing-font", message)]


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
