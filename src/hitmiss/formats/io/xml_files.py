"""XML in the encoding that it declares, without entities and without the network."""

from contextlib import suppress
from functools import partial
from typing import TypeAlias

from lxml import etree

from hitmiss.base.errors import InputError
from hitmiss.formats.io.decoding import decode

Element: TypeAlias = etree._Element

_TRUE = ("1", "true", "yes", "1.0")
_LIMITS = "256 levels deep, or 10 MB in one text"
_make_parser = partial(
    etree.XMLParser,
    resolve_entities=False,
    no_network=True,
    remove_blank_text=True,
    remove_comments=True,
    remove_pis=True,
    collect_ids=False,
)
_AS_DECLARED, _AS_UTF8 = _make_parser(), _make_parser(encoding="utf-8")


def parse_xml(data: bytes, place: str, encoding: str, root: str, kind: str) -> Element:
    """The document's top element, which must be named `root`. Messages call the format `kind`."""
    try:
        top = _parse(data, place, encoding)
    except etree.XMLSyntaxError as error:
        if "XML_PARSE_HUGE" in str(error):
            raise InputError(f"{place}: is nested or long past the limit: {_LIMITS}.") from None
        raise InputError(
            f"{place}, line {error.lineno}: the XML is truncated or malformed "
            f"({error.msg.partition(', line ')[0].strip()[:200]})."
        ) from None
    if next(top.iter(etree.Entity), None) is not None:
        raise InputError(f"{place}: uses XML entities, which are refused. Write them out.")
    if top.tag != root:
        raise InputError(
            f"{place}: is not {kind}, which starts with <{root}>, not <{top.tag[:80]}>."
        )
    return top


def _parse(data: bytes, place: str, encoding: str) -> Element:
    """An encoding that the user names overrides the declaration."""
    if encoding == "utf-8":
        # A declaration may be wrong: .NET writes "utf-16" above UTF-8.
        with suppress(etree.XMLSyntaxError):
            return etree.fromstring(data, _AS_DECLARED)
    text = decode(data, place, encoding)
    if not (trimmed := text.lstrip()):
        raise InputError(f"{place}: is empty.")
    text = trimmed if trimmed.startswith("<?xml") else text
    return etree.fromstring(text.encode(errors="replace"), _AS_UTF8)


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in _TRUE


def size_of(text: str | None) -> float | None:
    """A width or height. Tools leave these blank or 0, and boxes in pixels do not need them."""
    try:
        return float(text or "")
    except ValueError:
        return None
