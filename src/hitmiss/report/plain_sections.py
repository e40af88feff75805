"""Sections reduced to paragraphs and tables, which is all that Markdown and LaTeX are given."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hitmiss.report.locale import _
from hitmiss.report.phrases import remarked
from hitmiss.report.terminal.matrix import matrix_section
from hitmiss.report.views.matrix import Layout, MatrixView
from hitmiss.report.views.sections import Figures, Section, TextTable

_MATRIX_WIDTH = 120
"""In characters. A wider matrix gives way to its largest confusions."""
# Views spell the sign in ASCII for consoles.
_AT_LEAST = re.compile(r" >= (?=-?\d)")


class PlainSection(NamedTuple):
    title: str
    """With its remark."""
    blocks: list[str | TextTable]


def plain_sections(sections: Iterable[Section], layout: Layout) -> Iterator[PlainSection]:
    for section in sections:
        blocks: list[str | TextTable] = []
        matrices = []
        for block in section.blocks:
            if isinstance(block, Figures):
                block = TextTable(list(block.by_title), [list(block.by_title.values())], names=0)
            if isinstance(block, MatrixView):
                matrices.append(matrix_section(block, layout, _MATRIX_WIDTH))
            elif isinstance(block, str) or (isinstance(block, TextTable) and block.header):
                blocks.append(block)
        title = _("Warnings") if section.key == "warnings" else section.title
        if blocks:
            yield PlainSection(remarked(title, _AT_LEAST.sub(" ≥ ", section.remark)), blocks)
        yield from plain_sections(matrices, layout)
