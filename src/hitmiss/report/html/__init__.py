"""The report as one HTML file that opens offline. Its template, style and script are in page/."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from hitmiss.base.errors import Notice, announce
from hitmiss.base.version import __version__
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import MEASURES, SHARE_TEXTS
from hitmiss.report.html.examples import example_columns
from hitmiss.report.html.gallery import Gallery
from hitmiss.report.html.model import describe_model
from hitmiss.report.html.sections import bar_widths, interval_spans
from hitmiss.report.templates import render
from hitmiss.report.views.matrix import Layout
from hitmiss.report.views.model import ReportView
from hitmiss.report.views.sections import ExampleList, Section

MAX_BYTES = 25_000_000

_RESERVE = 1_500_000
"""For the template, and for the picture that overshoots."""
_PAGE = files(__name__) / "page"
_SCRIPTS = ("state", "matrix", "examples", "classes", "charts", "main")
_AXIS_TITLES = {
    "precision": "Precision",
    "recall": "Recall",
    "threshold": "Score threshold",
    "false_positive_rate": "False-positive rate",
    "false_positives_per_image": "False positives per image",
}


def save_html(report: ReportView, path: str | PathLike[str], layout: Layout) -> None:
    with Staging() as staging:
        notices = write_html(report, Path(path), staging, layout)
    announce(notices)


def write_html(report: ReportView, path: Path, staging: Staging, layout: Layout) -> list[Notice]:
    """Write the report, and return the warnings that making it gave."""
    target = staging.path(path)
    gallery = None if report.images is None else Gallery(report.images)
    models = [
        describe_model(name, model, len(report.models), gallery)
        for name, model in report.models.items()
    ]
    sections = report.sections()
    lists = _example_lists([*sections, *(part for model in models for part in model.sections)])
    terms = {key: term for model in models for key, term in model.view.terms.items()}
    data: dict[str, Any] = {
        "rows": layout.rows,
        "normalize": layout.normalize,
        "titles": {key: term.title for key, term in terms.items()} | _AXIS_TITLES,
        "shareTexts": SHARE_TEXTS,
        "models": [model.data for model in models],
        "lists": [example_columns(listed.examples, gallery) for listed in lists],
    }
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    notices: list[Notice] = []
    if gallery is not None:
        used = len(_as_json(data | {"frames": gallery.describe()}).encode()) + len(plotly)
        gallery.add_pictures(MAX_BYTES - _RESERVE - used)
        data["frames"], notices = gallery.describe(), list(gallery.notices())
    page = render(
        "html/page/report.html",
        report=report,
        sections=sections,
        models=models,
        warnings=[*report.warnings, *notices],
        glossary=terms.values(),
        lacks_images=gallery is not None and gallery.lacks_images,
        list_number=lambda listed: list(map(id, lists)).index(id(listed)),
        bar_widths=bar_widths,
        interval_spans=interval_spans,
        measures=MEASURES,
        version=__version__,
        style=_page_file("style.css"),
        script="\n".join(_page_file(f"script/{name}.js") for name in _SCRIPTS),
        data=_as_json(data),
        plotly=plotly,
    )
    target.write_bytes(page.encode())
    return notices


def _example_lists(sections: Iterable[Section]) -> list[ExampleList]:
    blocks = (block for section in sections for block in section.blocks)
    return [block for block in blocks if isinstance(block, ExampleList)]


def _as_json(data: Mapping[str, Any]) -> str:
    """With no `<` left, no name can end the script element that holds it."""
    return msgspec.json.encode(data).decode().replace("<", r"\u003c")


def _page_file(name: str) -> str:
    return _PAGE.joinpath(*name.split("/")).read_text(encoding="utf-8")
