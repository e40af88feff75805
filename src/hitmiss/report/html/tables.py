"""A page of sections alone, for a report that has no model to explore."""

from collections.abc import Sequence
from importlib.resources import files

from hitmiss.report.templates import render
from hitmiss.report.views import Section


def page_of_tables(title: str, subject: str, sections: Sequence[Section]) -> str:
    """Give paragraphs and tables in the report's style, with no script."""
    style = (files("hitmiss.report.html") / "page" / "style.css").read_text(encoding="utf-8")
    return render("html/tables.html", title=title, subject=subject, sections=sections, style=style)
