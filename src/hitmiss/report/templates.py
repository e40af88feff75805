"""Filling the HTML templates of the page and of notebooks, which escape all text."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import jinja2
from markupsafe import Markup, escape

from hitmiss.base.language import LANGUAGES, _, current_language, ngettext, pgettext
from hitmiss.base.text import printable
from hitmiss.report.heatmap import lay_out
from hitmiss.report.views import Layout, Section

_NOTEBOOK_ROWS = 100
_NOTEBOOK_CLASSES = 20
_FLAG = re.compile(r"(?<![\w-])--[a-z]+(?:-[a-z]+){0,2}", re.ASCII)


def render(template: str, **context: Any) -> str:
    """Fill a template, given by its path inside this package."""
    language_tag = LANGUAGES[current_language()]
    return _environment().get_template(template).render(language_tag=language_tag, **context)


def as_notebook_html(sections: Sequence[Section]) -> str:
    """Give sections as HTML with no script and no style sheet."""
    heatmap_of = partial(lay_out, layout=Layout(), max_classes=_NOTEBOOK_CLASSES)
    page = render(
        "notebook.html", sections=sections, heatmap_of=heatmap_of, max_rows=_NOTEBOOK_ROWS
    )
    # Only the template has line breaks, since text shows its own as codes.
    return "".join(line.strip() for line in page.split("\n"))


def _whole_flags(text: str) -> Markup:
    """Escape text, and keep a browser from breaking a flag in it at a hyphen."""
    if isinstance(text, Markup):
        return text
    return Markup(_FLAG.sub(r'<span class="flag">\g<0></span>', str(escape(printable(text)))))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hitmiss.report", "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["whole_flags"] = _whole_flags
    environment.tests["a"] = lambda view, kind: type(view).__name__ == kind
    # They give plain text, so a translation is escaped like any other.
    environment.globals.update(_=_, ngettext=ngettext, pgettext=pgettext)
    return environment
