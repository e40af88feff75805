"""Sections as HTML for a notebook: no script, and no style sheet."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

from rich.console import Console

from hitmiss.report.heatmap import lay_out
from hitmiss.report.templates import render
from hitmiss.report.terminal import as_text
from hitmiss.report.views import Layout, Section

_MAX_ROWS = 100
_MAX_CLASSES = 20


def in_notebook() -> bool:
    return Console().is_jupyter


def display(sections: Sequence[Section]) -> None:
    forms = {"text/html": as_html(sections), "text/plain": as_text(sections)}
    # A notebook has it, and hitmiss does not depend on it.
    import_module("IPython.display").display(forms, raw=True)


def as_html(sections: Sequence[Section]) -> str:
    heatmap_of = partial(lay_out, layout=Layout(), max_classes=_MAX_CLASSES)
    page = render("notebook.html", sections=sections, heatmap_of=heatmap_of, max_rows=_MAX_ROWS)
    # Only the template has line breaks, since text shows its own as codes.
    return "".join(line.strip() for line in page.split("\n"))
