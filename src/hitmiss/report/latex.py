r"""Sections as booktabs tables to `\input` in a paper. All text stays text.

A paper has prose of its own, so sentences become comments beside their tables.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from hitmiss.base.wording import UNDEFINED, printable
from hitmiss.report.locale import _
from hitmiss.report.plain_sections import PlainSection, plain_sections
from hitmiss.report.views.matrix import Layout
from hitmiss.report.views.sections import Section, TextTable

_ROWS_ON_A_PAGE = 36
"""A float cannot break, and `longtable` fails in two columns, so a long table becomes several."""

_SPELLINGS = str.maketrans(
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


def as_latex(sections: Iterable[Section], layout: Layout) -> str:
    parts = (part for section in plain_sections(sections, layout) for part in _parts(section))
    body = "\n\n".join(parts)
    needs = _("Needs {package}.", package=r"\usepackage{booktabs}")
    if any(cell_len(character) > 1 for character in set(body)):
        needs = _("Needs XeLaTeX and {package}.", package=r"\usepackage{booktabs,ctex}")
    return f"% {needs}\n{body}\n"


def _parts(section: PlainSection) -> Iterator[str]:
    """Without a title, a table stands bare, for the user's own float."""
    tables = [block for block in section.blocks if isinstance(block, TextTable)]
    if not section.title:
        yield from map(_tabular, tables)
    else:
        for number, page in enumerate(_pages(tables)):
            caption = _("{title}, continued", title=section.title) if number else section.title
            yield _float(caption, page)
    if notes := [block for block in section.blocks if isinstance(block, str)]:
        yield "\n".join(f"% {printable(note)}" for note in notes)


def _pages(tables: Sequence[TextTable]) -> Iterator[list[TextTable]]:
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


def _float(caption: str, tables: Sequence[TextTable]) -> str:
    opening = [
        r"\begin{table}[htbp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_text(caption)}}}",
    ]
    body = "\n\\par\\medskip\n".join(map(_tabular, tables))
    return "\n".join([*opening, r"\smallskip", body, r"\end{table}"])


def _tabular(table: TextTable) -> str:
    def line(cells: Sequence[str]) -> str:
        texts = [*map(_text, cells[: table.names]), *map(_number, cells[table.names :])]
        return " & ".join(texts) + r" \\"

    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    header = " & ".join(map(_text, table.header)) + r" \\"
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header]
    for rows in filter(None, (table.rows, table.totals)):
        lines += [r"\midrule", *map(line, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _number(text: str) -> str:
    return "--" if text == UNDEFINED else _NEGATIVE.sub("$-$", _text(text))


def _text(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", printable(text).translate(_SPELLINGS))
