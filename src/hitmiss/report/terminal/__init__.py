"""Sections as text in a terminal. Nothing that passes through is read as markup."""

import errno
import io
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from hitmiss.base.wording import printable
from hitmiss.report.phrases import remarked
from hitmiss.report.terminal.matrix import matrix_section
from hitmiss.report.terminal.tables import print_table
from hitmiss.report.terminal.wrapping import wrapped
from hitmiss.report.views.matrix import Layout, MatrixView
from hitmiss.report.views.sections import Figures, Section, TextTable

_TEXT_WIDTH = 80


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with the status of a failed `--require`."""
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def show(sections: Iterable[Section], layout: Layout) -> None:
    """Print on standard output, as wide as the terminal is."""
    _print(_Console(highlight=False), sections, layout)


def as_text(sections: Iterable[Section]) -> str:
    file = io.StringIO()
    console = Console(file=file, width=_TEXT_WIDTH, color_system=None, force_jupyter=False)
    _print(console, sections, Layout())
    return file.getvalue().strip("\n")


def _print(console: Console, sections: Iterable[Section], layout: Layout) -> None:
    for section in sections:
        if section.title:
            console.print(wrapped(_heading(section), console.width))
        for block in section.blocks:
            if isinstance(block, str):
                console.print(wrapped(Text(printable(block)), console.width))
            elif isinstance(block, TextTable):
                print_table(console, block)
            elif isinstance(block, Figures):
                titles, texts = list(block.by_title), list(block.by_title.values())
                print_table(console, TextTable(titles, [texts], names=0))
            elif isinstance(block, MatrixView):
                _print(console, [matrix_section(block, layout, console.width)], layout)


def _heading(section: Section) -> Text:
    """Starts with a blank line."""
    text = Text("\n").append(printable(section.title), "bold")
    return text.append(remarked("", printable(section.remark)))
