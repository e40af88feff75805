"""Line breaks for Chinese, which has no spaces between its words for Rich to break at."""

import re

from rich.cells import cell_len
from rich.text import Text

from hitmiss.report.locale import ENGLISH, current_language

_HAN, _OPENING, _CLOSING = "\u4e00-\u9fff", "（“", "，。、；：？）”"
# A character, a number with its counter, or a Latin word, with the marks that cling to it.
_UNBROKEN = re.compile(
    rf"[{_OPENING}]*(?:[{_HAN}]|[\d,]+ [{_HAN}]|[^ {_HAN}{_OPENING}{_CLOSING}]+)[{_CLOSING}]* *|."
)


def wrapped(text: Text, width: int) -> Text:
    if current_language() == ENGLISH:
        return text
    breaks, used = [], 0
    for piece in _UNBROKEN.finditer(text.plain):
        if used and used + cell_len(piece[0].rstrip()) > width:
            breaks.append(piece.start())
            used = 0
        used += cell_len(piece[0])
    lines = text.divide(breaks)
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines)
