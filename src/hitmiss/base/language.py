"""Messages in the user's language, with options spelt as the user gives them.

A message is a whole English sentence or title with `{named}` fields. `locale/<language>/` maps each
to its translation, in a JSON file per package. English loads nothing.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any, Self, TypeVar

from hitmiss.base.text import without_stray_bytes

Returned = TypeVar("Returned")

ENGLISH = "en"
LANGUAGES = {ENGLISH: "en", "zh": "zh-Hans"}
"""The values of `lang`, and their tags for HTML."""

_LANGUAGE = ContextVar("language", default="")
_AS_FLAGS = ContextVar("as_flags", default=False)

_FIELD = re.compile(r"(\{\{|\}\}|\{[^{}]*\})")
_FLAG = r"(?<![A-Za-z0-9-])--[a-z][a-z-]*[a-z](?:=(?:\{\w+\}|[A-Za-z0-9.-]*[A-Za-z0-9]))?"
FIELD_OR_FLAG = re.compile(f"({_FLAG}|{_FIELD.pattern[1:-1]})")
_HAN_PAIR = re.compile("[\u4e00-\u9fff，。；：（）、]{2}")


class Message(str):
    """English text that can be translated later, for errors and warnings.

    Users' text goes in the fields, never in the template. A field may hold another message, or an
    `InputError`. A flag in the template is spelt as a keyword for callers of the library.

    >>> Message("{name!r} is unknown. Give --pred-boxes={layout}.", name="cat", layout="xywh")
    '\\'cat\\' is unknown. Give pred_boxes="xywh".'
    >>> with spelled_as_flags():
    ...     Message("Give --subset, --resize=True or --protocol=voc. {hint}", hint="")
    'Give --subset, --resize or --protocol voc.'
    """

    template: str
    fields: Mapping[str, str]
    """The text of each field or flag, by how the template writes it."""

    def __new__(cls, template: str, /, **values: object) -> Self:
        template = without_stray_bytes(template)
        tokens = FIELD_OR_FLAG.findall(template)
        return cls._of(template, {token: _field_text(token, values) for token in tokens})

    @classmethod
    def _of(cls, template: str, fields: Mapping[str, str]) -> Self:
        message = str.__new__(cls, _fill(FIELD_OR_FLAG.split(template), fields))
        message.template, message.fields = template, fields
        return message

    def plain_fields(self) -> Iterator[str]:
        """Yield the text of each field, going into those that are messages."""
        for text in self.fields.values():
            yield from text.plain_fields() if isinstance(text, Message) else [text]

    def with_fields(self, change: Callable[[str], str]) -> Self:
        """Copy the message, with `change` applied to each of its `plain_fields`."""
        fields = {
            token: text.with_fields(change) if isinstance(text, Message) else change(text)
            for token, text in self.fields.items()
        }
        return self._of(self.template, fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self.template, self.fields)


def _(message: str, /, **values: object) -> str:
    """Translate a template and fill its fields, or translate a `Message`.

    >>> _("“{name}” has recall {recall:.2f}.", name="{cat}", recall=0.5)
    '“{cat}” has recall 0.50.'
    """
    if not isinstance(message, Message):
        return pgettext("", message, **values)
    template = _catalogue(current_language()).get(message.template, message.template)
    fields = {token: _translated(text) for token, text in message.fields.items()}
    return _fill(FIELD_OR_FLAG.split(template), fields)


def ngettext(singular: str, plural: str, count: float, /, **values: object) -> str:
    """Translate a template whose English depends on `count`, which also fills `{count}`.

    >>> ngettext("{count:,} cat", "{count:,} cats", 2000)
    '2,000 cats'
    """
    return _(singular if count == 1 else plural, **{"count": count} | values)


def pgettext(context: str, message: str, /, **values: object) -> str:
    """Translate a template whose English has several meanings. `context` says which.

    Without values the fields stay, for the page to fill with markup.
    """
    language = current_language()
    if language == ENGLISH:
        return message.format_map(values) if values else message
    template = _catalogue(language).get(catalogue_key(context, message), message)
    if not values:
        return template
    pieces, values = _FIELD.split(template), {k: _translated(v) for k, v in values.items()}
    return _fill(pieces, {token: token.format_map(values) for token in pieces[1::2]})


def N_(message: str) -> str:
    """Mark a constant for the catalogue. `_` translates it where it is shown."""
    return message


def NP_(context: str, message: str) -> tuple[str, str]:
    """Mark a constant for `pgettext`."""
    return context, message


def catalogue_key(context: str, message: str) -> str:
    return f"{context}|{message}" if context else message


def current_language() -> str:
    language = _LANGUAGE.get() or os.environ.get("HITMISS_LANG", "")[:2].lower()
    return language if language in LANGUAGES else ENGLISH


@contextmanager
def in_language(lang: str | None) -> Iterator[None]:
    """Use one of `LANGUAGES` in the block, or with None the current one.

    Views are lazy, so build and write them inside.
    """
    token = _LANGUAGE.set(lang or current_language())
    try:
        yield
    finally:
        _LANGUAGE.reset(token)


# Options, as flags for the command and as keywords for the library.


def option(keyword: str, value: object = None, *, flag: str = "") -> str:
    """Spell an option whose name varies. `flag` is for one that is not named after its keyword.

    >>> option("pred_boxes", "xyxy"), option("subset")
    ('pred_boxes="xyxy"', 'subset=')
    >>> with spelled_as_flags():
    ...     option("pred_boxes", "xyxy"), option("subset"), option("matrix", True)
    ('--pred-boxes xyxy', '--subset', '--matrix')
    """
    if not _AS_FLAGS.get():
        written = f'"{value}"' if isinstance(value, str) else value
        return f"{keyword}={'' if value is None else written}"
    flag = flag or flag_of(keyword)
    if value is None or value is True:
        return flag
    needs_quotes = not str(value) or any(mark in str(value) for mark in " ;|<>&*")
    return f'{flag} "{value}"' if needs_quotes else f"{flag} {value}"


def option_name(keyword: str, *, flag: str = "") -> str:
    """Spell an option as the subject of a sentence: `max_detections` or `--max-detections`."""
    return option(keyword, flag=flag).removesuffix("=")


def flag_of(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


@contextmanager
def spelled_as_flags() -> Iterator[None]:
    token = _AS_FLAGS.set(True)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)


def keep_flag_spelling(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Wrap a function for another thread or process, which would not inherit the spelling."""
    return partial(_call_with_flags, function) if _AS_FLAGS.get() else function


# Lists and sentences side by side, with the punctuation of the language in use.


def listed(items: Iterable[object]) -> str:
    """Join names or numbers: "a, b, c"."""
    return _join(NP_("items of a list", "{first}, {second}"), map(str, items))


def phrases(parts: Iterable[str]) -> str:
    """Join facts that each stand alone: "score ≥ 0.25, IoU ≥ 0.5". Empty ones are left out."""
    return _join(NP_("phrases", "{first}, {second}"), filter(None, parts))


def clauses(parts: Iterable[str]) -> str:
    """Join facts that have commas of their own, with semicolons."""
    return _join(NP_("clauses", "{first}; {second}"), filter(None, parts))


def sentences(parts: Iterable[str]) -> str:
    return _join(NP_("sentences", "{first} {second}"), filter(None, parts))


def first_few(names: Sequence[object], limit: int = 8) -> str:
    """List some names, and count the rest."""
    shown, more = listed(names[:limit]), len(names) - limit
    return _("{names} and {count:,} more", names=shown, count=more) if more > 0 else shown


def labelled(name: object, text: str) -> str:
    """Say something of one model or class: "name: text"."""
    return _("{name}: {text}", name=name, text=text)


def remarked(text: str, remark: str) -> str:
    """Add a remark in brackets, if there is one."""
    return _("{text} ({remark})", text=text, remark=remark) if remark else text


def _join(template: tuple[str, str], parts: Iterable[str]) -> str:
    first, *others = list(parts) or [""]
    return reduce(lambda text, part: pgettext(*template, first=text, second=part), others, first)


def _call_with_flags(function: Callable[..., Returned], *arguments: Any) -> Returned:
    with spelled_as_flags():
        return function(*arguments)


def _field_text(token: str, values: Mapping[str, object]) -> str:
    if token.startswith("--"):
        flag, _equals, written = token.partition("=")
        value = values.get(written[1:-1]) if written.startswith("{") else _literal(written)
        return option(flag[2:].replace("-", "_"), value)
    if not values:
        return token
    value = values.get(token[1:-1])
    value = getattr(value, "message", value)
    return value if isinstance(value, Message) else without_stray_bytes(token.format_map(values))


def _literal(text: str) -> object:
    if text.lstrip("-").isdecimal():
        return int(text)
    return True if text == "True" else text or None


def _translated(value: Any) -> Any:
    return _(value) if isinstance(value, Message) else value


def _fill(pieces: list[str], fields: Mapping[str, str]) -> str:
    """Join a split template, whose odd pieces are keys of `fields`.

    An empty field takes the space before it along. Chinese has a space beside a Latin word or a
    number, but none between its own characters.
    """
    for index in range(1, len(pieces), 2):
        before, text, after = pieces[index - 1], fields[pieces[index]], pieces[index + 1]
        previous = "".join(pieces[max(index - 2, 0) : index])[-2:-1]
        if before.endswith(" ") and (not text or _HAN_PAIR.fullmatch(previous + text[0])):
            before = before[:-1]
        if after.startswith(" ") and _HAN_PAIR.fullmatch(text[-1:] + after[1:2]):
            after = after[1:]
        pieces[index - 1 : index + 2] = before, text, after
    return "".join(pieces)


@cache
def _catalogue(language: str) -> dict[str, str]:
    files = (Path(__file__).parents[1] / "locale" / language).glob("*.json")
    return {key: text for file in files for key, text in json.loads(file.read_bytes()).items()}
