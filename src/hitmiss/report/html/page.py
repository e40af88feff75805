"""The HTML page that the stored file and the server share, and the page of tables alone."""

import base64
import gzip
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hitmiss.base import __version__
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import N_, _, option, option_name
from hitmiss.report.heatmap import MEASURES, SHARE_TEXTS
from hitmiss.report.html.image_list import ORDERS, outcomes_of
from hitmiss.report.html.matrix import SHADES
from hitmiss.report.html.model import PageModel
from hitmiss.report.html.text import short_names
from hitmiss.report.templates import render
from hitmiss.report.titles import metric_title
from hitmiss.report.views import ExampleList, Interval, Layout, ReportView, Section, Term

_SENTENCES = {
    "show": N_("Show"),
    "class": N_("Class"),
    "examples": N_("Examples"),
    "nearest": N_("This file holds {shown}, and not {wanted}."),
    "notANumber": N_("“{text}” is not a number. Type one such as 0.5."),
    "sortedBy": N_("Sorted by {column}."),
    "moreColumns": N_("More columns →"),
    "takenFor": N_("What “{name}” is taken for"),
    "takenForIt": N_("What is taken for “{name}”"),
    "noMistake": N_("There are no mistakes."),
    "smaller": N_("Smaller mistakes: {amount} in all."),
    "chosenClass": N_("“{name}” is chosen."),
    "someClasses": N_("{shown} of {total} classes."),
    "closeUp": N_(
        "Showing {shown} of {total} classes: the chosen one and those it is most mixed up "
        "with. The other classes' cells are left out."
    ),
    "labelled": N_("{name}: {text}"),
    "cell": "{row} → {column}",
    "emptyCell": N_("Nothing is in this cell."),
    "countsOnly": N_("{total} in this cell. This result holds counts, and no samples."),
    "rightlyAbsent": N_("{total} in this cell. Samples that rightly lack a label are not listed."),
    "someOf": N_("{shown} of {total}"),
    "someOfSum": N_("{shown} shown of a cell that holds {total}"),
    "inOrder": N_("{amount}, {order}"),
    "position": N_("{number} of {total}"),
    "found": N_("found"),
    "notFound": N_("not found: {reason}"),
    "ignored": N_("ignored"),
    "dropped": N_("below the threshold"),
    "suspectLabel": N_("what the label says"),
    "suspectPrediction": N_("what the model says"),
    "right": N_("The label is right"),
    "wrong": N_("The label is wrong"),
    "marked": N_("Marked: {count}. This browser keeps the marks."),
    "markedOnly": N_("Marked: {count}. This browser cannot keep the marks, so download them."),
    "someObjects": N_(
        "Drawing {shown} of this image's {total} objects: those near its examples, then the "
        "truth, then the highest scores."
    ),
    "someListed": N_("The list stops at {shown}."),
    "rough": N_("To keep the report small, boxes stand in for some outlines."),
    "picture": N_("Image"),
    "noPicture": N_("No image was given"),
    "layerLeftOut": N_("left out for size"),
    "curvesOf": N_("Curves of “{name}”"),
    "noCurve": N_("This report holds no curve for this class."),
    "prChart": N_("Precision against recall"),
    "scoreChart": N_("Against the score"),
    "rocChart": N_("{title}, AUC {auc}"),
    "frocChart": "FROC",
    "overkillChart": N_("Misses against overkill"),
}

_FOLDER = files("hitmiss.report.html") / "page"
_MODEL_NAME_WIDTH = 20


class Page:
    """The parts of a report that the stored file and the server both need."""

    def __init__(self, report: ReportView, layout: Layout) -> None:
        self.report, self._layout = report, layout
        self.models = [
            PageModel(name, model, len(report.models)) for name, model in report.models.items()
        ]
        self.short_names = short_names((model.name for model in self.models), _MODEL_NAME_WIDTH)
        for model in self.models:
            self.short_names |= model.matrix.short_names
        self.item_names = report.item_names() if self.models[0].view.examples else {}
        self._sections = report.sections()
        self._own_sections = [model.view.sections() for model in self.models]
        self.lists = list(self._lists())
        """Each list of examples, with the position of its model."""

    def data(self, stored: dict[str, Any] | None) -> str:
        """Give the script's data, packed so that it leaves a stored file room for pictures."""
        models = msgspec.json.encode([model.describe() for model in self.models])
        data = {
            "words": {key: _(sentence) for key, sentence in _SENTENCES.items()},
            "titles": _titles(self.models[0].view.terms),
            "shareTexts": SHARE_TEXTS,
            "rows": self._layout.rows,
            "normalize": self._layout.normalize or "counts",
            "models": msgspec.Raw(models),
            # A browser may give all files one storage.
            "marksKey": f"hitmiss marks {hashlib.sha256(models).hexdigest()[:16]}",
            "lists": [
                {"model": model, "stays": listed.model is not None} for listed, model in self.lists
            ],
            "stored": stored,
        }
        return base64.b64encode(gzip.compress(msgspec.json.encode(data), 3, mtime=0)).decode()

    def html(self, data: str, pictures: str | None, warnings: Sequence[InputWarning] = ()) -> str:
        """Fill the template. `pictures` is None where a server answers."""
        report, first = self.report, self.models[0]
        has_images = report.images is not None and first.view.examples is not None
        numbers = {id(listed): number for number, (listed, _model) in enumerate(self.lists)}
        return _render_page(
            "report.html",
            report=report,
            is_live=pictures is None,
            sections=self._sections,
            models=self.models,
            own_sections=self._own_sections,
            warnings=[*report.warnings, *warnings],
            glossary={
                key: term for one in self.models for key, term in one.view.terms.items()
            }.values(),
            has_images=has_images,
            lacks_folder=report.images is not None and report.images.folder is None,
            images_option=option("images"),
            serve_option=option_name("serve()", flag="--serve"),
            outcomes=outcomes_of(first.in_use.counts.matrix),
            orders=ORDERS,
            title_of=metric_title,
            list_number=lambda listed: numbers[id(listed)],
            measures=MEASURES,
            shades=SHADES,
            version=__version__,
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


def page_of_tables(title: str, subject: str, sections: Sequence[Section]) -> str:
    """Give sections in the report's style, with no script, where there is no model to explore."""
    return _render_page("tables.html", title=title, subject=subject, sections=sections)


def as_json(data: object) -> str:
    """Encode data with no `<` left, so that no name can end the script element that holds it."""
    return msgspec.json.encode(data).decode().replace("<", r"\u003c")


def plotly_script() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _render_page(template: str, **context: Any) -> str:
    """Fill a page, given also the style and what the macros of its sections call."""
    return render(
        f"html/page/{template}",
        style=(_FOLDER / "style.css").read_text(encoding="utf-8"),
        stays_note=_stays_note,
        bar_widths=_bar_widths,
        interval_spans=_interval_spans,
        quartiles=lambda values: (100 * np.percentile(values, range(0, 101, 25))).round(1),
        **context,
    )


def _titles(terms: Mapping[str, Term]) -> dict[str, str]:
    """Give the titles of the charts' axes, and of the rates beside the slider."""
    return {key: term.title for key, term in terms.items()} | {
        "precision": _("Precision"),
        "recall": _("Recall"),
        "rate": _("Rate"),
        "threshold": _("Score threshold"),
        "false_positive_rate": _("False-positive rate"),
        "false_positives_per_image": _("False positives per image"),
        "miss_rate": _("Miss rate"),
        "overkill_rate": _("Overkill rate"),
        "mean_score": _("Mean score"),
        "predictions": _("Predictions"),
    }


def _stays_note(models: Sequence[PageModel], at_threshold: bool) -> str:
    """Say where a block stays while the slider moves. Every block that does not follow has this."""
    if not any(model.has_slider for model in models):
        return ""
    setting, *others = {model.view.setting for model in models}
    if not at_threshold:
        return _("The slider does not change this.")
    if others:
        return _("At each model's own threshold. The slider does not change this.")
    if not setting:
        return _("With the labels as given. The slider does not change this.")
    return _("At {setting}. The slider does not change this.", setting=setting)


class _Span(NamedTuple):
    side: str
    """The row's class in the style sheet: better, worse or close."""
    ends: Interval | None
    """On a scale that the rows share, with no change at 50. None if a figure is undefined."""


def _bar_widths(lengths: Sequence[float]) -> list[int]:
    defined = np.nan_to_num(lengths)
    return [round(100 * length / (defined.max() or 1)) for length in defined]


def _interval_spans(intervals: Sequence[Interval]) -> list[_Span]:
    reach = float(np.nanmax(np.abs(intervals), initial=0)) or 1
    return [
        _Span(
            "better" if interval.low > 0 else "worse" if interval.high < 0 else "close",
            None
            if np.isnan(interval).any()
            else Interval._make(50 + 46 * end / reach for end in interval),
        )
        for interval in intervals
    ]


def _lists_in(sections: Sequence[Section]) -> Iterator[ExampleList]:
    blocks = (block for section in sections for block in section.blocks)
    lists = (block for block in blocks if isinstance(block, ExampleList))
    return (one for listed in lists for one in (listed, *listed.kinds))


@cache
def _import_map() -> str:
    """Map each module to a data URL, since browsers load none from a file beside the page."""
    imports = {}
    for module in sorted((_FOLDER / "script").iterdir(), key=lambda module: module.name):
        if module.name.endswith(".js") and module.name != "types.js":
            text = module.read_bytes() + f"//# sourceURL=page/{module.name}".encode()
            url = f"data:text/javascript;charset=utf-8;base64,{base64.b64encode(text).decode()}"
            imports[f"page/{module.name}"] = url
    return as_json({"imports": imports})
