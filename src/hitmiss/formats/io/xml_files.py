"""XML in the encoding that it declares, without entities and without the network."""

import re
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from lxml import etree

from hitmiss.base.errors import InputError
from hitmiss.formats.io.decoding import decode
from hitmiss.formats.origin import place_in

Element: TypeAlias = etree._Element

_TRUE_WORDS = ("1", "true", "yes", "1.0")
_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")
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


def parse_xml(data: bytes, place: str, encoding: str, root: str, format: str) -> Element:
    """Give a document's top element, which must be named `root`. `format` is for messages."""
    try:
        top = _parse(data, place, encoding)
    except etree.XMLSyntaxError as error:
        if "XML_PARSE_HUGE" in str(error):
            raise InputError(
                "{path}: is nested or long past the limit: 256 levels deep, or 10 MB in one text.",
                path=place,
            ) from None
        raise InputError(
            "{place}: the XML is truncated or malformed ({cause:.200}).",
            place=place_in(place, "line", error.lineno or 1),
            cause=error.msg.partition(", line ")[0].strip(),
        ) from None
    if next(top.iter(etree.Entity), None) is not None:
        raise InputError(
            "{path}: uses XML entities, which are refused. Write them out.", path=place
        )
    if top.tag != root:
        raise InputError(
            "{path}: is not {format}, which starts with <{root}>, not <{tag:.80}>.",
            path=place,
            format=format,
            root=root,
            tag=top.tag,
        )
    return top


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in _TRUE_WORDS


def _parse(data: bytes, place: str, encoding: str) -> Element:
    """Parse as declared, unless the user names an encoding."""
    if encoding == "utf-8":
        # A declaration may be wrong: .NET writes "utf-16" above UTF-8.
        with suppress(etree.XMLSyntaxError):
            return etree.fromstring(data, _AS_DECLARED)
    text = decode(data, place, encoding)
    if not text.strip():
        raise InputError("{path}: is empty.", path=place)
    # On Windows, lxml refuses an unknown encoding in the declaration, even if told another.
    text = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text)
    return etree.fromstring(text.encode(errors="replace"), _AS_UTF8)
