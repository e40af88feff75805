"""The report as one HTML file that opens offline. Its template, style and script are in page/."""

from collections.abc import Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from hitmiss import __version__
from hitmiss.base.errors import Notice, announce
from hitmiss.base.wording import metric_title, printable
from hitmiss.comparison.result import Comparison
from hitmiss.detection.result import DetectionResult
from hitmiss.report.files import Staging
from hitmiss.report.heatmap import MEASURES, check_layout
from hitmiss.report.html.album import Album
from hitmiss.report.html.boxes import describe_objects
from hitmiss.report.html.differences import describe_comparison
from hitmiss.report.html.examples import MOST_PER_CELL
from hitmiss.report.html.model import describe_model
from hitmiss.report.html.samples import describe_rows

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


def save_html(subject: Any, path: str | PathLike[str], *, rows: str, normalize: str | None) -> None:
    with Staging() as staging:
        notices = write_html(subject, Path(path), staging, rows=rows, normalize=normalize)
    announce(notices)


def write_html(
    subject: Any,
    path: Path,
    staging: Staging,
    *,
    rows: str = "truth",
    normalize: str | None = None,
) -> list[Notice]:
    """Write the report, and return the warnings that making it gave."""
    check_layout(rows, normalize)
    target = staging.path(path)
    results: Any = subject.results if isinstance(subject, Comparison) else {"model": subject}
    first = next(iter(results.values()))
    album = Album(first._match.scene) if isinstance(first, DetectionResult) else None
    models = [describe_model(name, one, len(results), album) for name, one in results.items()]
    if isinstance(subject, Comparison):
        for name, model in list(zip(results, models, strict=True))[1:]:
            model.data["changes"] = _changes(subject, name, album)
    titles = _AXIS_TITLES | {"f_score": metric_title("f_score", subject.beta)}
    data: dict[str, Any] = {"rows": rows, "normalize": normalize, "titles": titles}
    data |= {"models": [model.data for model in models]}
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    notices: list[Notice] = []
    if album is not None:
        used = len(_as_json(data | {"frames": album.describe()}).encode()) + len(plotly)
        album.add_pictures(MAX_BYTES - _RESERVE - used)
        data["frames"], notices = album.describe(), list(album.notices())
    page = _render(
        title="Comparison" if len(results) > 1 else f"{first.task.capitalize()} report",
        inputs=models[0].inputs,
        comparison=isinstance(subject, Comparison) and describe_comparison(subject),
        models=[model.words for model in models],
        warnings=[Notice(at.code, printable(at.message)) for at in (*subject.warnings, *notices)],
        glossary={name: term for model in models for name, term in model.terms.items()}.values(),
        lacks_images=album is not None and album.lacks_images,
        data=_as_json(data),
        plotly=plotly,
    )
    target.write_bytes(page.encode())
    return notices


def _changes(comparison: Comparison, model: str, album: Album | None) -> dict[str, Any]:
    tables = {"fixed": comparison.fixed(model), "broken": comparison.broken(model)}
    first = {change: table[:MOST_PER_CELL] for change, table in tables.items()}
    return {
        change: describe_rows(table) if album is None else describe_objects(table, album)
        for change, table in first.items()
    }


def _as_json(data: Mapping[str, Any]) -> str:
    """With no `<` left, no name can end the script element that holds it."""
    return msgspec.json.encode(data).decode().replace("<", r"\u003c")


def _render(**context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_page_file),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        style=_page_file("style.css"),
        script="\n".join(_page_file(f"script/{name}.js") for name in _SCRIPTS),
        measures=MEASURES,
        version=__version__,
        **context,
    )


def _page_file(name: str) -> str:
    return _PAGE.joinpath(*name.split("/")).read_text(encoding="utf-8")
