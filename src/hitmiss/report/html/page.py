"""The page that both sources share: the template, its script, and what no threshold changes."""

import base64
import gzip
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from hitmiss.base.errors import Notice
from hitmiss.base.options import option, option_name
from hitmiss.base.version import __version__
from hitmiss.report.heatmap import MEASURES, SHARE_TEXTS
from hitmiss.report.html import words
from hitmiss.report.html.image_list import ORDERS, outcomes_of
from hitmiss.report.html.model import PageModel
from hitmiss.report.html.names import short_names
from hitmiss.report.html.sections import bar_widths, interval_spans
from hitmiss.report.templates import render
from hitmiss.report.titles import metric_title
from hitmiss.report.views.matrix import Layout
from hitmiss.report.views.model import ReportView
from hitmiss.report.views.sections import ExampleList, Section

_FOLDER = files("hitmiss.report.html") / "page"
_MODEL_NAME_WIDTH = 20


class Page:
    def __init__(self, report: ReportView, layout: Layout) -> None:
        self.report, self._layout = report, layout
        self.models = [
            PageModel(name, model, len(report.models)) for name, model in report.models.items()
        ]
        self.short_names = short_names((model.name for model in self.models), _MODEL_NAME_WIDTH)
        for model in self.models:
            self.short_names |= model.matrix.short_names
        self._sections = report.sections()
        self._own_sections = [model.view.sections() for model in self.models]
        self.lists = list(self._lists())
        """Each list of examples, with the position of its model."""

    def data(self, stored: dict[str, Any] | None) -> str:
        """Packed, so that it leaves a mailed file room for pictures."""
        data = {
            "words": words.sentences(),
            "titles": words.titles(self.models[0].view.terms),
            "shareTexts": SHARE_TEXTS,
            "rows": self._layout.rows,
            "normalize": self._layout.normalize or "counts",
            "models": [model.describe() for model in self.models],
            "lists": [{"model": model} for _listed, model in self.lists],
            "stored": stored,
        }
        return base64.b64encode(gzip.compress(msgspec.json.encode(data), 3, mtime=0)).decode()

    def html(self, data: str, pictures: str | None, notices: Sequence[Notice] = ()) -> str:
        """`pictures` is None where a server answers."""
        report, first = self.report, self.models[0]
        has_images = report.images is not None and first.view.examples is not None
        numbers = {id(listed): number for number, (listed, _model) in enumerate(self.lists)}
        return render(
            "html/page/report.html",
            report=report,
            is_live=pictures is None,
            sections=self._sections,
            models=self.models,
            own_sections=self._own_sections,
            warnings=[*report.warnings, *notices],
            glossary={
                key: term for one in self.models for key, term in one.view.terms.items()
            }.values(),
            has_images=has_images,
            lacks_folder=report.images is not None and report.images.folder is None,
            images_option=option_name("images") if _is_command() else option("images"),
            serve_option="--serve" if _is_command() else "serve()",
            outcomes=outcomes_of(first.in_use.counts.matrix),
            orders=ORDERS,
            title_of=metric_title,
            list_number=lambda listed: numbers[id(listed)],
            bar_widths=bar_widths,
            interval_spans=interval_spans,
            measures=MEASURES,
            version=__version__,
            style=(_FOLDER / "style.css").read_text(encoding="utf-8"),
            import_map=_import_map(),
            data=data,
            pictures=pictures,
            plotly=plotly_script(),
        )

    def _lists(self) -> Iterator[tuple[ExampleList, int]]:
        names = list(self.report.models)
        for listed in _lists_in(self._sections):
            yield listed, 0 if listed.model is None else names.index(listed.model)
        for position, sections in enumerate(self._own_sections):
            yield from ((listed, position) for listed in _lists_in(sections))


def as_json(data: object) -> str:
    """With no `<` left, no name can end the script element that holds it."""
    return msgspec.json.encode(data).decode().replace("<", r"\u003c")


def plotly_script() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _is_command() -> bool:
    return option("serve", True) == "--serve"


def _lists_in(sections: Sequence[Section]) -> Iterator[ExampleList]:
    blocks = (block for section in sections for block in section.blocks)
    return (block for block in blocks if isinstance(block, ExampleList))


@cache
def _import_map() -> str:
    """Browsers load no module from a file beside the page, so each is a data URL of its own."""
    imports = {}
    for module in sorted((_FOLDER / "script").iterdir(), key=lambda module: module.name):
        if module.name.endswith(".js") and module.name != "types.js":
            text = module.read_bytes() + f"//# sourceURL=page/{module.name}".encode()
            url = f"data:text/javascript;charset=utf-8;base64,{base64.b64encode(text).decode()}"
            imports[f"page/{module.name}"] = url
    return as_json({"imports": imports})
