"""How names and numbers read, in every report."""

import math
import re
from typing import Any

UNDEFINED = "-"
MISSED = "missed"
FALSE_ALARM = "false alarm"

# Control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def printable(text: object) -> str:
    """Spell out the characters of users' text that would steer a terminal, or not show."""
    if (whole := str(text)).isprintable():
        return whole
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], whole)


def without_stray_bytes(name: str) -> str:
    """Write the bytes of a file name that are not UTF-8 as `%CD`. Unzipped GBK names have them."""
    if name.isascii():
        return name
    return _STRAY_BYTE.sub(lambda found: f"%{ord(found[0]) & 255:02X}", name)


def is_undefined(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def format_rate(value: float | None, places: int = 3, *, signed: bool = False) -> str:
    """Format a rate, or give a dash for an undefined one."""
    return UNDEFINED if is_undefined(value) else f"{value:{'+' if signed else ''}.{places}f}"


def format_count(value: float | None) -> str:
    """Format a count, which sample weights can make a fraction."""
    if value is None or is_undefined(value):
        return UNDEFINED
    return f"{int(value):,}" if value == int(value) or value >= 1e4 else f"{value:.5g}"
