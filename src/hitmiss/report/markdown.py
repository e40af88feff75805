"""Sections as GitHub's Markdown, for a pull request or a CI summary. All text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len

from hitmiss.base.wording import printable
from hitmiss.report.plain_sections import PlainSection, plain_sections
from hitmiss.report.views.matrix import Layout
from hitmiss.report.views.sections import Section, TextTable

# An underscore inside a word means nothing, and many names have one.
_MARKUP = re.compile(r"[\\`*\[\]<|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_A_BLOCK = re.compile(r"\A(?:[-+>]|\d+[.)](?= |\Z))")
# GitHub finds mentions, issue numbers, emoji and links after it has undone every backslash.
_LINKED = re.compile(
    r"((?:@[\w./-]+|(?:#|GH-)\d+|:[\w+-]+:|(?:://|www\.)[\w./-]*)+)", re.ASCII | re.IGNORECASE
)


def as_markdown(sections: Iterable[Section], layout: Layout) -> str:
    parts = (part for section in plain_sections(sections, layout) for part in _parts(section))
    return "\n\n".join(parts) + "\n"


def _parts(section: PlainSection) -> Iterator[str]:
    if section.title:
        yield f"### {_text(section.title)}"
    for is_text, run in groupby(section.blocks, lambda block: isinstance(block, str)):
        blocks = [_paragraph(block) if isinstance(block, str) else _table(block) for block in run]
        if is_text and len(blocks) > 1:
            yield "\n".join(f"- {line}" for line in blocks)
        else:
            yield from blocks


def _table(table: TextTable) -> str:
    rows = [list(map(_text, row)) for row in (table.header, *table.rows, *table.totals)]
    widths = [max(3, *map(cell_len, column)) for column in zip(*rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = []
        for index, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            gap = " " * (width - cell_len(cell))
            padded.append(cell + gap if index < table.names else gap + cell)
        return f"| {' | '.join(padded)} |"

    rule = [
        "-" * width if index < table.names else "-" * (width - 1) + ":"
        for index, width in enumerate(widths)
    ]
    return "\n".join(map(line, [rows[0], rule, *rows[1:]]))


def _paragraph(text: str) -> str:
    return _STARTS_A_BLOCK.sub(
        lambda found: f"{found[0][:-1]}\\{found[0][-1]}", _text(text).strip()
    )


def _text(text: str) -> str:
    pieces = _LINKED.split(printable(text))
    return "".join(
        f"`{piece}`" if index % 2 else _MARKUP.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
    )
