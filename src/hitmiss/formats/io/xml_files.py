"""XML without entities, and with a limit on nesting."""

from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from hitmiss.base.errors import InputError
from hitmiss.base.limits import MAX_NESTING
from hitmiss.formats.io.decoding import BLOCK_BYTES

_TRUE = ("1", "true", "yes", "1.0")


def parse_xml(text: str, place: str, root: str, kind: str) -> Element:
    """The document's top element, which must be named `root`."""
    if not (trimmed := text.lstrip()):
        raise InputError(f"{place}: is empty.")
    builder = TreeBuilder()
    # An element around the document shows how deep the parser is while it is still at work.
    holder = builder.start("holder", {})
    # Entities need a DOCTYPE (NUL could hide one), and the C parser is three times as fast.
    is_plain = "<!DOCTYPE" not in text and "\0" not in text
    parser = XMLParser(target=builder) if is_plain else DefusedXMLParser(target=builder)
    text = trimmed if trimmed.startswith("<?xml") else text
    try:
        for start in range(0, len(text), BLOCK_BYTES):
            parser.feed(text[start : start + BLOCK_BYTES])
            _limit_nesting(holder, place)
        parser.close()
    except ParseError as error:
        cause = str(error).partition(":")[0]
        raise InputError(
            f"{place}, line {error.position[0]}: the XML is truncated or malformed ({cause})."
        ) from None
    except DefusedXmlException:
        raise InputError(
            f"{place}: declares XML entities, which are refused. Remove them."
        ) from None
    if holder[0].tag != root:
        raise InputError(
            f"{place}: is not {kind}, which starts with <{root}>, not <{holder[0].tag[:80]}>."
        )
    return holder[0]


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in _TRUE


def size_of(text: str | None) -> float | None:
    """A width or height. Tools leave these blank or 0, and boxes in pixels do not need them."""
    try:
        return float(text or "")
    except ValueError:
        return None


def _limit_nesting(element: Element, place: str) -> None:
    for _ in range(MAX_NESTING + 1):
        if not len(element):
            return
        element = element[-1]
    raise InputError(f"{place}: is nested deeper than the limit of {MAX_NESTING} levels.")
