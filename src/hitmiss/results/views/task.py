"""What a task says in its reports. It reads the JSON document, so the two cannot disagree."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from hitmiss.base.coded import Key
from hitmiss.base.errors import Notice
from hitmiss.base.wording import count, figure
from hitmiss.report.locale import N_, _
from hitmiss.report.phrases import (
    clauses,
    listed,
    phrases,
    warning_line,
)
from hitmiss.report.table import Table, listing
from hitmiss.report.titles import code_title, metric_title
from hitmiss.report.views.matrix import MatrixView
from hitmiss.report.views.model import Term, Tile
from hitmiss.report.views.sections import Figures, Section, TextTable
from hitmiss.results.document import AVERAGES, Document
from hitmiss.results.views.glossary import common_terms

COUNT_KEYS = ("support", "tp", "fp", "fn", "tn", "negatives")

_LISTED = 8
_MOST_UNUSED_CLASSES = 20


class TaskViews(ABC):
    """A task fills in the first part, from the pieces in the second."""

    title: ClassVar[str]
    """Of the HTML page, in English and marked with `N_`."""
    shared_settings: ClassVar[tuple[str, ...]] = ()
    """Those in which the models of a comparison must not differ."""
    missed_sentence: ClassVar[str] = N_("“{name}” is missed in {amount} of {total} cases.")
    confused_sentence: ClassVar[str] = N_(
        "“{name}” is taken for “{other}” in {amount} of {total} cases."
    )

    def __init__(self, document: Document) -> None:
        self.document = document
        self.settings, self.summary = document["settings"], document["summary"]

    @abstractmethod
    def opening(self) -> str:
        """The printed report's first line: the task, and how much was evaluated."""

    @abstractmethod
    def truth_size(self) -> str:
        """The page's first line, which holds for every model of a comparison."""

    def facts(self) -> list[str]:
        """Further lines of every heading: how the input was read, and the options in use."""
        class_map = self.settings.get("class_map") or {}
        renamed = [
            _("{old} to {new}", old=old, new=new)
            for old, new in class_map.items()
            if new is not None
        ]
        dropped = [old for old, new in class_map.items() if new is None]
        facts = [_("Classes renamed: {classes}.", classes=first_few(renamed))] if renamed else []
        facts += [_("Classes dropped: {classes}.", classes=first_few(dropped))] * bool(dropped)
        return facts + self.cost_facts()

    def cost_facts(self) -> list[str]:
        facts = []
        if (miss_cost := self.settings.get("miss_cost")) is not None:
            cost, threshold = count(self.document["cost"]), in_ascii(self.threshold())
            message = N_("Cost: {cost}, as FP + {miss_cost:g} × FN.")
            if threshold:
                message = N_("Cost at {threshold}: {cost}, as FP + {miss_cost:g} × FN.")
            facts.append(_(message, threshold=threshold, cost=cost, miss_cost=miss_cost))
            if self._has_threshold_per_class:
                rows = sorted(self.document["classes"], key=lambda row: -row["cost"])
                costs = [f"{row['name']} {count(row['cost'])}" for row in rows]
                facts.append(_("Cost by class: {costs}.", costs=first_few(costs)))
        return facts

    @abstractmethod
    def sections(self, matrix: MatrixView, details: bool) -> Iterable[Section]:
        """The printed report below its heading."""

    @abstractmethod
    def tiles(self) -> Iterable[Tile]:
        """The headline figures of the page."""

    def terms(self) -> dict[str, Term]:
        """The glossary by metric. The page's class table has the metrics that have a term."""
        return common_terms(self.settings["beta"])

    def average_metrics(self, average: str) -> Mapping[str, float | None]:
        """The task's own class metrics, such as `ap`, in the row of one of the `AVERAGES`."""
        return {}

    def headline_class(self) -> int | None:
        """The class whose rates stand for the whole model, if it is no average."""
        return None

    def class_in_words(self, label: Key) -> Key:
        """What a sentence calls a class."""
        return label

    def conditions(self) -> list[str]:
        """What the counts depend on besides the threshold, such as "IoU ≥ 0.5"."""
        return []

    def ap_rule(self) -> str:
        """How AP is worked out, for a task with scores."""
        return code_title("ap_rule", self.settings.get("ap_rule", ""))

    def overall_metrics(self) -> Mapping[str, float | None]:
        """Every figure of the whole model, by key."""
        return {**self.summary, **{key: self.document[key] for key in ("accuracy", "error_rate")}}

    # The pieces.

    def setting(self) -> str:
        """Such as "score ≥ 0.25, IoU ≥ 0.5". Empty where nothing applies."""
        return phrases([self.threshold(), *self.conditions()])

    def threshold(self) -> str:
        """Such as "score ≥ 0.25". Empty where no threshold applies."""
        if (text := self.settings["score_text"]) is not None:
            return _("score ≥ {threshold}", threshold=text)
        return _("a threshold per class") if self._has_threshold_per_class else ""

    def score_text(self) -> str:
        """The threshold alone, such as "0.25", or a word where it is no single number."""
        without_score = _("per class") if self._has_threshold_per_class else _("as given")
        return self.settings["score_text"] or without_score

    def dash_note(self) -> str:
        return _(
            "A dash is undefined. An average of precision, recall or F counts it as 0, and any "
            "other average leaves it out."
        )

    def title_of(self, key: str) -> str:
        return metric_title(key, self.settings["beta"])

    def figures(self, values: Mapping[str, float | None]) -> Figures:
        return Figures({self.title_of(key): figure(value) for key, value in values.items()})

    def rate_tiles(self, rates: Document, whose: str) -> Iterator[Tile]:
        if self.settings["score_text"]:
            whose = phrases([whose, self.threshold().replace(" ", "\N{NO-BREAK SPACE}")])
        for key in ("precision", "recall", "f_score"):
            yield Tile(self.title_of(key).capitalize(), figure(rates[key]), whose)

    def summary_averages(self, average: str, keys: Sequence[str]) -> dict[str, float | None]:
        """For a summary in which `ap` is the macro average, and `ap_micro` another."""
        suffix = "" if average == "macro" else f"_{average}"
        return {key: self.summary[key + suffix] for key in keys if key + suffix in self.summary}

    def class_table(self, keys: Sequence[str]) -> TextTable:
        """Each class, and then the averages, in these columns of the document's `classes`."""
        keys = ["threshold_text"] * self._has_threshold_per_class + list(keys)
        averages = [
            {
                **self.document[name],
                **self.average_metrics(name),
                "name": f"({self.title_of(name)})",
            }
            for name in AVERAGES
        ]
        classes, totals = (
            [[row["name"], *(_class_cell(row, key) for key in keys)] for row in rows]
            for rows in (_with_unused_as_one(self.document["classes"]), averages)
        )
        header = [_("class"), *(self.title_of(key.removesuffix("_text")) for key in keys)]
        return TextTable(header, classes, totals=totals)

    def best_threshold_section(self) -> Iterator[Section]:
        if (best := self.document["best_threshold"]) is None:
            return
        f_name, remark = self.title_of("f_score"), _("the threshold in use")
        if self.settings["score"] != best["score"]:
            remark = _("in use: the given labels")
            if threshold := in_ascii(self.threshold()):
                remark = _("in use: {threshold}", threshold=threshold)
        text = _(
            "There, precision is {precision}, recall {recall} and {metric} {f_score}.",
            metric=f_name,
            **{key: figure(best[key]) for key in ("precision", "recall", "f_score")},
        )
        title = _(
            "Best {metric} at score >= {threshold}", metric=f_name, threshold=best["score_text"]
        )
        yield Section("best_threshold", title, [text], remark)

    def calibration_section(self, setting: str = "") -> Iterator[Section]:
        if calibration := self.document.get("calibration"):
            error = _("expected calibration error {ece}", ece=figure(calibration["ece"]))
            filled = [row for row in calibration["bins"] if row["count"]]
            blocks = listing(Table._from_rows(filled)) if filled else []
            remark = clauses([in_ascii(setting), error])
            yield Section("calibration", _("Calibration"), blocks, remark)

    @property
    def _has_threshold_per_class(self) -> bool:
        return any("threshold_text" in row for row in self.document["classes"][:1])


def warning_section(warnings: Iterable[Notice]) -> Section:
    return Section("warnings", "", list(map(warning_line, warnings)))


def first_few(names: Sequence[object]) -> str:
    """The JSON report's settings hold them all."""
    shown, more = listed(names[:_LISTED]), len(names) - _LISTED
    return _("{names} and {count:,} more", names=shown, count=more) if more > 0 else shown


def in_ascii(setting: str) -> str:
    """For the printed report, since not every console can show the sign."""
    return setting.replace("≥", ">=")


def _with_unused_as_one(classes: Sequence[Document]) -> Sequence[Document]:
    """A vocabulary such as LVIS's has a thousand classes with no truth and no prediction."""
    used = [row for row in classes if row["support"] or row["fp"]]
    if (unused := len(classes) - len(used)) <= _MOST_UNUSED_CLASSES:
        return classes
    name = _("({count:,} more)", count=unused)
    return [*used, {"name": name, **dict.fromkeys(("support", "tp", "fp", "fn"), 0)}]


def _class_cell(row: Document, key: str) -> str:
    if key not in row:
        return ""
    if key == "threshold_text":
        return str(row[key])
    return count(row[key]) if key in COUNT_KEYS else figure(row[key])
