"""`summarize`: the mean and the spread of each figure over folds or seeds."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, Message, _, first_few, remarked
from hitmiss.base.text import UNDEFINED, format_rate, without_stray_bytes
from hitmiss.classification.options import LabelOptions
from hitmiss.comparison.plain_page import PlainPage
from hitmiss.detection.options import DetectionOptions
from hitmiss.inputs.options import CommonOptions, Options
from hitmiss.panoptic.options import PanopticOptions
from hitmiss.report.paths import shortest_endings
from hitmiss.report.table import Table
from hitmiss.report.titles import metric_title
from hitmiss.report.views import Section, TextTable
from hitmiss.results.document import (
    SCHEMA,
    Document,
    class_figures,
    class_title,
    main_figures,
    plain,
)
from hitmiss.results.stored import (
    Stored,
    all_figures,
    read_report,
    require_same_rules,
    require_same_threshold,
)
from hitmiss.segmentation.options import SegmentationOptions

_OPTIONS: dict[str, type[Options]] = {
    "detection": DetectionOptions,
    "segmentation": SegmentationOptions,
    "classification": LabelOptions,
    "panoptic": PanopticOptions,
}


def summarize(results_or_reports: Iterable[Any]) -> "Summary":
    """Give the mean and the standard deviation of each figure over folds or seeds.

    Args:
        results_or_reports: Two or more results of one task, their `to_dict()`, or the paths of
            their JSON reports. Or a dict of name to any of these.

    Returns:
        The figures of the whole model and of each class.

    Raises:
        InputError: The runs differ in task, geometry, protocol or a given option.

    Examples:
        >>> import hitmiss as hm
        >>> folds = [hm.evaluate_classification([0, 1], said) for said in ([0, 1], [1, 1])]
        >>> figures = hm.summarize(folds).figures
        >>> figures[figures["figure"] == "accuracy"][0]["mean"]
        0.75
    """
    runs = _read_runs(results_or_reports)
    options = _OPTIONS.get(runs[0].document["task"], CommonOptions)
    for first, second in combinations(runs, 2):
        require_same_rules(first, second, options, may_decide=True)
        require_same_threshold(first, second)
    values: dict[tuple[str | None, str], list[float]] = {}
    for run in runs:
        for key, value in all_figures(run.document).items():
            values.setdefault(key, []).extend([] if value is None else [value])
    rows = [
        {"class": label, "figure": figure, **_spread(own)}
        for (label, figure), own in values.items()
    ]
    overall = [{key: row[key] for key in list(row)[1:]} for row in rows if row["class"] is None]
    by_class = [row for row in rows if row["class"] is not None]
    return Summary(
        _runs=runs, figures=Table._from_rows(overall), classes=Table._from_rows(by_class)
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary(PlainPage):
    """What `summarize` returns.

    Attributes:
        figures: The columns `figure`, `mean`, `sd`, `min`, `max` and `runs`, which counts the runs
            in which the figure is defined. `sd` divides by `runs` − 1.
        classes: The same for each `class`.
    """

    _title = N_("Summary of runs")

    warnings: tuple[InputWarning, ...] = ()
    """None: each run has reported its own."""
    _runs: Sequence[Stored]
    figures: Table
    classes: Table

    def __repr__(self) -> str:
        return f"<Summary of {len(self._runs)} runs>"

    def _names(self) -> list[str]:
        """Name the runs with only the folders that tell them apart."""
        endings = shortest_endings(run.name for run in self._runs)
        return [
            run.name if isinstance(run.name, Message) else without_stray_bytes(endings[run.name])
            for run in self._runs
        ]

    def _document(self, *, details: bool = False, cells: bool = False) -> dict[str, Any]:
        first, *others = (run.document["settings"] for run in self._runs)
        shared = {key: one for key, one in first.items() if all(one == o.get(key) for o in others)}
        return {
            "schema": SCHEMA,
            "task": "summary",
            "settings": {"task": self._runs[0].document["task"], **shared},
            "runs": list(map(str, self._names())),
            **plain(dict(self._tables())),
        }

    def _tables(self) -> Iterator[tuple[str, Table]]:
        yield "figures", self.figures
        yield "classes", self.classes

    def _sections(self, document: Document, details: bool) -> list[Section]:
        first, beta = self._runs[0].document, document["settings"]["beta"]
        by_figure = {row["figure"]: row for row in document["figures"]}
        shown = [by_figure[key] for key in main_figures(first) if by_figure[key]["runs"]]
        rows = [
            [
                metric_title(row["figure"], beta),
                self._text(row),
                *(format_rate(row[key]) for key in ("min", "max")),
            ]
            for row in shown
        ]
        overall = TextTable(["", _("mean ± SD"), _("min"), _("max")], rows)
        keys = class_figures(first)
        cells = {(row["class"], row["figure"]): row for row in document["classes"]}
        occurring = dict.fromkeys(
            row["name"] for run in self._runs for row in run.document["classes"] if row["support"]
        )
        classes = TextTable(
            [_("class"), *(metric_title(key, beta) for key in keys)],
            [
                [class_title(first, name), *(self._text(cells.get((name, key))) for key in keys)]
                for name in occurring
            ],
        )
        remark = _("mean ± SD over {count:,} runs", count=len(self._runs))
        answer = _(
            "{figures}.",
            figures=remarked(first_few([" ".join(row[:2]) for row in rows[:2]]), remark),
        )
        is_partial = any(" (" in text for row in (*rows, *classes.rows) for text in row[1:])
        note = _("In brackets: the runs that have the figure, where some do not.")
        return [
            Section("heading", "", [answer, *self._facts(document)]),
            Section("summary", _("Summary"), [overall], remark),
            Section("classes", _("Classes"), [classes, *[note] * is_partial], remark),
        ]

    def _facts(self, document: Document) -> Iterator[str]:
        settings = document["settings"]
        names = [_(name) if isinstance(name, Message) else name for name in self._names()]
        yield _("Runs: {names}.", names=first_few(names))
        if "protocol" in settings:
            yield _(
                "Geometry {geometry}, by {protocol} rules, with counts at {iou:g} overlap.",
                geometry=settings.get("geometry", "box"),
                protocol=settings["protocol"],
                iou=settings["iou"],
            )
        if settings.get("score") is not None:
            yield _("The threshold is {score:g}.", score=settings["score"])
        elif any(row.get("threshold") is not None for row in self._runs[0].document["classes"]):
            yield _("Each run is at its own threshold.")
        if settings.get("positive") is not None:
            yield _(
                "The positive class is {name}.", name=class_title(document, settings["positive"])
            )
        yield from _OPTIONS.get(settings["task"], CommonOptions).heading(settings)

    def _text(self, row: Document | None) -> str:
        if row is None or not row["runs"]:
            return UNDEFINED
        text = " ± ".join(format_rate(row[key]) for key in ("mean", "sd") if row[key] is not None)
        return text if row["runs"] == len(self._runs) else f"{text} ({row['runs']})"


def _read_runs(sources: Any) -> list[Stored]:
    is_one = isinstance(sources, str) or not np.iterable(sources)
    if is_one or (isinstance(sources, Mapping) and "schema" in sources):
        sources = [sources]
    if not isinstance(sources, Mapping):
        sources = {Message("run {number}", number=n): one for n, one in enumerate(sources, 1)}
    if len(sources) < 2:
        raise InputError("A summary needs a list of two or more reports, one for each run.")
    paths = [Path(one).resolve() for one in sources.values() if isinstance(one, str | PathLike)]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError("{path}: is given twice. Give each run once.", path=twice[0])
    return [
        read_report(one, name if isinstance(name, str) else str(name))
        for name, one in sources.items()
    ]


def _spread(values: Sequence[float]) -> dict[str, float]:
    return {
        "mean": statistics.fmean(values) if values else math.nan,
        "sd": float(statistics.stdev(values)) if len(values) > 1 else math.nan,
        "min": float(min(values, default=math.nan)),
        "max": float(max(values, default=math.nan)),
        "runs": len(values),
    }
