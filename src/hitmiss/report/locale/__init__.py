"""The reports' words in the reader's language.

A message is a whole sentence or title in English, with `{placeholders}` for names and numbers.
Each language has a folder of gettext catalogues here, one for each part of the source. They are
compiled in memory on first use, so there is no compiled file to build or to go stale, and English
loads nothing.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from hitmiss.base.errors import require_choice
from hitmiss.base.options import option_name

if TYPE_CHECKING:
    from gettext import GNUTranslations

ENGLISH = "en"
LANGUAGES = {ENGLISH: "en", "zh": "zh-Hans"}
"""The values of `lang`, and their tags for HTML."""
WARNING_CONTEXT = "warning"

_LANGUAGE = ContextVar("language", default=ENGLISH)
_PLACEHOLDER = re.compile(r"(\{[^{}]*\})")
_HAN_PAIR = re.compile("[\u4e00-\u9fff]{2}")


@contextmanager
def in_language(lang: str) -> Iterator[None]:
    """Views are lazy, so build them and write them inside. A new thread starts in English."""
    require_choice(option_name("lang"), lang, LANGUAGES)
    token = _LANGUAGE.set(lang)
    try:
        yield
    finally:
        _LANGUAGE.reset(token)


def current_language() -> str:
    return _LANGUAGE.get()


def _(message: str, /, **values: object) -> str:
    """The message in the language in use. Users' text goes in `values`, never in `message`.

    >>> _("“{name}” has recall {recall:.2f}.", name="{cat}", recall=0.5)
    '“{cat}” has recall 0.50.'
    """
    translations = _translations(_LANGUAGE.get())
    return _filled(translations.gettext(message) if translations else message, values)


def ngettext(singular: str, plural: str, count: float, /, **values: object) -> str:
    """A message whose English depends on `count`, which also fills `{count}`.

    >>> ngettext("{count:,} cat", "{count:,} cats", 2000)
    '2,000 cats'
    """
    message = singular if count == 1 else plural
    if translations := _translations(_LANGUAGE.get()):
        message = translations.ngettext(singular, plural, 1 if count == 1 else 2)
    return _filled(message, {"count": count} | values)


def pgettext(context: str, message: str, /, **values: object) -> str:
    """A message whose English has several meanings. `context` says which."""
    translations = _translations(_LANGUAGE.get())
    return _filled(translations.pgettext(context, message) if translations else message, values)


def N_(message: str) -> str:
    """Marks a message in a constant for the catalogue. `_` translates it where it is shown."""
    return message


def NP_(context: str, message: str) -> tuple[str, str]:
    """The same for `pgettext`."""
    return context, message


def warning_title(code: str) -> str:
    """Warnings are in English, so other languages give each code a title. Nothing in English."""
    translations = _translations(_LANGUAGE.get())
    title = translations.pgettext(WARNING_CONTEXT, code) if translations else code
    return "" if title == code else title


def _filled(message: str, values: dict[str, object]) -> str:
    """Without values the placeholders stay, for a template to fill with markup."""
    if not values:
        return message
    if _LANGUAGE.get() == ENGLISH:
        return message.format_map(values)
    # Chinese has a space beside a Latin word or a number, but none between its own characters.
    pieces = _PLACEHOLDER.split(message)
    for index in range(1, len(pieces), 2):
        before, text, after = pieces[index - 1], pieces[index].format_map(values), pieces[index + 1]
        if before.endswith(" ") and _HAN_PAIR.fullmatch(before[-2:-1] + text[:1]):
            before = before[:-1]
        if after.startswith(" ") and _HAN_PAIR.fullmatch(text[-1:] + after[1:2]):
            after = after[1:]
        pieces[index - 1 : index + 2] = before, text, after
    return "".join(pieces)


@cache
def _translations(lang: str) -> "GNUTranslations | None":
    if lang == ENGLISH:
        return None
    from importlib.resources import files

    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po
    from babel.support import Translations

    merged = Translations()
    for file in (files(__name__) / lang).iterdir():
        if file.name.endswith(".po"):
            compiled = io.BytesIO()
            write_mo(compiled, read_po(io.BytesIO(file.read_bytes())))
            compiled.seek(0)
            merged = Translations(compiled).merge(merged)
    return merged
