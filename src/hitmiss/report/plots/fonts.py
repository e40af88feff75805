"""Text in plots: finding a font for each character, and shortening names."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams

from hitmiss.base.errors import InputWarning, format_some
from hitmiss.base.language import ENGLISH, Message, _, current_language
from hitmiss.base.text import printable

_LONGEST_NAME = 28

_FONT_REMEDY = Message(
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
        """Escape text. A character that no font has becomes its code, so that names differ."""
        words = printable(words)
        lacking = {character for character in words if not self._can_draw(character)}
        if lacking:
            self._undrawable[words] = None
        text = "".join(ascii(each)[1:-1] if each in lacking else each for each in words)
        return text.replace("$", r"\$")

    def warnings(self) -> list[InputWarning]:
        warning = InputWarning(
            "missing-font",
            "No installed font can draw {names}, so plots show character codes. {remedy}",
            names=format_some(self._undrawable, 3),
            remedy=_FONT_REMEDY,
        )
        return [warning] if self._undrawable else []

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
    """Give the language in use, or English with a warning if no font can draw it."""
    title = _("Confusion matrix")
    if Fonts().text(title) == title:
        return current_language(), []
    warning = InputWarning(
        "missing-font",
        "No installed font can draw the report's language, so plots are in English. {remedy}",
        remedy=_FONT_REMEDY,
    )
    return ENGLISH, [warning]


def shortened(label: object) -> str:
    """Cut the middle out of a long name, since names often differ only at the end."""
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
    """Add fonts that were installed after matplotlib made its list, as our warning advises."""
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
