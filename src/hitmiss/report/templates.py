"""Filling the HTML templates, which escape all text."""

from functools import cache
from typing import Any

import jinja2

from hitmiss.base.language import LANGUAGES, _, current_language, ngettext, pgettext
from hitmiss.base.text import printable


def render(template: str, **context: Any) -> str:
    """`template` is a path inside this package."""
    language_tag = LANGUAGES[current_language()]
    return _environment().get_template(template).render(language_tag=language_tag, **context)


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
    environment.tests["a"] = lambda view, kind: type(view).__name__ == kind
    # They give plain text, so a translation is escaped like any other.
    environment.globals.update(_=_, ngettext=ngettext, pgettext=pgettext)
    return environment
