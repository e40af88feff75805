"""Sections as Markdown for a pull request, or as LaTeX for a paper. All text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len

from hitmiss.base.language import _, remarked
from hitmiss.base.text import UNDEFINED, printable
from hitmiss.report.terminal import matrix_section
from hitmiss.report.views import Figures, Layout, MatrixView, Section, TextTable

_MATRIX_WIDTH = 120
"""In characters. A wider matrix gives way to its largest confusions."""
# Views spell the sign in ASCII for consoles.
_AT_LEAST = re.compile(r" >= (?=-?\d)")

# An underscore inside a word means nothing, and many names have one.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_A_BLOCK = re.compile(r"\A(?:[-+>]|\d+[.)](?= |\Z))")
# GitHub finds mentions, issue numbers, emoji and links after it has undone every backslash.
_LINKED = re.compile(
    r"((?:@[\w./-]+|(?:#|GH-)\d+|:[\w+-]+:|(?:://|www\.)[\w./-]*)+)", re.ASCII | re.IGNORECASE
)

_ROWS_ON_A_PAGE = 36
"""A float cannot break, and `longtable` fails in two columns, so a long table becomes several."""

_LATEX_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "{}$&#_%"},
        # At the start of a row, these would be options of the line break before it.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        # LaTeX's default encoding has a straight quote only in the typewriter font.
        '"': r"\texttt{\symbol{34}}",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
    }
)
_LIGATURE = re.compile(r"([-,])(?=\1)")
_NEGATIVE = re.compile(r"(?<!\S)-(?=\d)")


def as_markdown(sections: Iterable[Section], layout: Layout) -> str:
    """Write sections as GitHub's Markdown."""
    parts = (
        part for section in _plain_sections(sections, layout) for part in _markdown_parts(section)
    )
    return "\n\n".join(parts) + "\n"


def as_latex(sections: Iterable[Section], layout: Layout) -> str:
    """Write sections as booktabs tables.

    A paper has prose of its own, so sentences become comments beside their tables.
    """
    parts = (
        part for section in _plain_sections(sections, layout) for part in _latex_parts(section)
    )
    body = "\n\n".join(parts)
    needs = _("Needs {package}.", package=r"\usepackage{booktabs}")
    if any(cell_len(character) > 1 for character in set(body)):
        needs = _("Needs XeLaTeX and {package}.", package=r"\usepackage{booktabs,ctex}")
    return f"% {needs}\n{body}\n"


class _PlainSection(NamedTuple):
    title: str
    """With its remark."""
    blocks: list[str | TextTable]


def _plain_sections(sections: Iterable[Section], layout: Layout) -> Iterator[_PlainSection]:
    """Reduce sections to paragraphs and tables."""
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
            yield _PlainSection(remarked(title, _AT_LEAST.sub(" ≥ ", section.remark)), blocks)
        yield from _plain_sections(matrices, layout)


def _markdown_parts(section: _PlainSection) -> Iterator[str]:
    if section.title:
        yield f"### {_markdown_text(section.title)}"
    for is_text, run in groupby(section.blocks, lambda block: isinstance(block, str)):
        blocks = [
            _markdown_paragraph(block) if isinstance(block, str) else _markdown_table(block)
            for block in run
        ]
        if is_text and len(blocks) > 1:
            yield "\n".join(f"- {line}" for line in blocks)
        else:
            yield from blocks


def _markdown_table(table: TextTable) -> str:
    rows = [list(map(_markdown_text, row)) for row in (table.header, *table.rows, *table.totals)]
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


def _markdown_paragraph(text: str) -> str:
    return _STARTS_A_BLOCK.sub(
        lambda found: f"{found[0][:-1]}\\{found[0][-1]}", _markdown_text(text).strip()
    )


def _markdown_text(text: str) -> str:
    pieces = _LINKED.split(printable(text))
    return "".join(
        f"`{piece}`" if index % 2 else _MARKDOWN_SIGNS.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
    )


def _latex_parts(section: _PlainSection) -> Iterator[str]:
    """Yield a section's floats. Without a title, a table stands bare for the user's own float."""
    tables = [block for block in section.blocks if isinstance(block, TextTable)]
    if not section.title:
        yield from map(_tabular, tables)
    else:
        for number, page in enumerate(_latex_pages(tables)):
            caption = _("{title}, continued", title=section.title) if number else section.title
            yield _latex_float(caption, page)
    if notes := [block for block in section.blocks if isinstance(block, str)]:
        yield "\n".join(f"% {printable(note)}" for note in notes)


def _latex_pages(tables: Sequence[TextTable]) -> Iterator[list[TextTable]]:
    page: list[TextTable] = []
    for table in tables:
        for start in range(0, len(table.rows) or 1, _ROWS_ON_A_PAGE):
            rows = table.rows[start : start + _ROWS_ON_A_PAGE]
            if page and sum(len(part.rows) for part in page) + len(rows) > _ROWS_ON_A_PAGE:
                yield page
                page = []
            is_last = start + len(rows) == len(table.rows)
            page.append(table._replace(rows=rows, totals=table.totals if is_last else ()))
    if page:
        yield page


def _latex_float(caption: str, tables: Sequence[TextTable]) -> str:
    opening = [
        r"\begin{table}[htbp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_latex_text(caption)}}}",
    ]
    body = "\n\\par\\medskip\n".join(map(_tabular, tables))
    return "\n".join([*opening, r"\smallskip", body, r"\end{table}"])


def _tabular(table: TextTable) -> str:
    def line(cells: Sequence[str]) -> str:
        texts = [*map(_latex_text, cells[: table.names]), *map(_latex_number, cells[table.names :])]
        return " & ".join(texts) + r" \\"

    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    header = " & ".join(map(_latex_text, table.header)) + r" \\"
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header]
    for rows in filter(None, (table.rows, table.totals)):
        lines += [r"\midrule", *map(line, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _latex_number(text: str) -> str:
    return "--" if text == UNDEFINED else _NEGATIVE.sub("$-$", _latex_text(text))


def _latex_text(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", printable(text).translate(_LATEX_ESCAPES))
