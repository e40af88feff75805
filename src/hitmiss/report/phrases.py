"""Putting whole items and sentences side by side, with the punctuation of the language in use."""

from collections.abc import Iterable
from functools import reduce

from hitmiss.base.errors import Notice
from hitmiss.report.locale import NP_, _, pgettext, warning_title


def listed(items: Iterable[object]) -> str:
    """Names or numbers: "a, b, c"."""
    return _joined(NP_("items of a list", "{first}, {second}"), map(str, items))


def phrases(parts: Iterable[str]) -> str:
    """Facts that each stand alone: "score ≥ 0.25, IoU ≥ 0.5". Empty ones are left out."""
    return _joined(NP_("phrases", "{first}, {second}"), filter(None, parts))


def clauses(parts: Iterable[str]) -> str:
    """The same with semicolons, for facts that have commas of their own."""
    return _joined(NP_("clauses", "{first}; {second}"), filter(None, parts))


def sentences(parts: Iterable[str]) -> str:
    return _joined(NP_("sentences", "{first} {second}"), filter(None, parts))


def labelled(name: object, text: str) -> str:
    """What is said of one model or class: "name: text"."""
    return _("{name}: {text}", name=name, text=text)


def remarked(text: str, remark: str) -> str:
    """The text, with the remark in brackets if there is one."""
    return _("{text} ({remark})", text=text, remark=remark) if remark else text


def warning_line(notice: Notice) -> str:
    """The message is in English, so another language has a title before it."""
    title = warning_title(notice.code)
    message = labelled(title, notice.message) if title else notice.message
    return _("warning [{code}]: {message}", code=notice.code, message=message)


def _joined(message: tuple[str, str], parts: Iterable[str]) -> str:
    first, *others = list(parts) or [""]
    return reduce(lambda text, part: pgettext(*message, first=text, second=part), others, first)
